// The headers of a masked request.

import { createHash } from 'node:crypto';
import { bulkUnits, isDue, type Work } from '../../core/work.js';
import type { Vault } from '../../vault/vault.js';
import { forChangedBytes, type HeaderMap } from '../http.js';

/** How MCP writes a value that a header cannot have. */
const IN_BASE64 = /^=\?base64\?(.*)\?=$/i;

/** By header. */
const DIGESTS: Record<string, [algorithm: string, write: (digest: Buffer) => string]> = {
  'content-md5': ['md5', (digest) => digest.toString('base64')],
  digest: ['sha256', (digest) => `sha-256=${digest.toString('base64')}`],
  'content-digest': ['sha256', (digest) => `sha-256=:${digest.toString('base64')}:`],
  'repr-digest': ['sha256', (digest) => `sha-256=:${digest.toString('base64')}:`],
  'x-amz-content-sha256': ['sha256', (digest) => digest.toString('hex')],
};

/** For a changed body. Each digest that the client sent is made again. */
export function* headersFor(headers: HeaderMap, body: Uint8Array): Work<HeaderMap> {
  const fresh = { ...forChangedBytes(headers) };
  const step = bulkUnits();
  for (const [name, [algorithm, write]] of Object.entries(DIGESTS)) {
    if (headers[name] === undefined) continue;
    const hash = createHash(algorithm);
    for (let at = 0; at < body.length; at += step) {
      hash.update(body.subarray(at, at + step));
      if (isDue(step)) yield;
    }
    fresh[name] = write(hash.digest());
  }
  return fresh;
}

/** Call once the body is masked, so that a header that repeats a value gets the same placeholder. */
export function maskMirrors(headers: HeaderMap, mirrors: RegExp | undefined, vault: Vault): HeaderMap {
  const mask = (value: string): string => {
    const base64 = IN_BASE64.exec(value)?.[1];
    const text = base64 === undefined ? value : Buffer.from(base64, 'base64').toString();
    const masked = vault.mask(text);
    if (masked === text) return value;
    return base64 === undefined ? masked : `=?base64?${Buffer.from(masked).toString('base64')}?=`;
  };
  const repeating = Object.entries(headers).filter(([name]) => mirrors?.test(name));
  return { ...headers, ...Object.fromEntries(repeating.map(([name, value]) => [name, mask(String(value))])) };
}
