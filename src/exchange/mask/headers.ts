// The headers of a masked request.

import { createHash } from 'node:crypto';
import type { Vault } from '../../vault/vault.js';
import { forChangedBytes, type HeaderMap } from '../http.js';

/** How MCP writes a value that a header cannot have. */
const IN_BASE64 = /^=\?base64\?(.*)\?=$/i;

/** For a changed body. Each digest that the client sent is made again. */
export function headersFor(headers: HeaderMap, body: Uint8Array): HeaderMap {
  const hash = (algorithm: string, encoding: 'hex' | 'base64' = 'base64'): string =>
    createHash(algorithm).update(body).digest(encoding);
  const fresh: Record<string, () => string> = {
    'content-md5': () => hash('md5'),
    digest: () => `sha-256=${hash('sha256')}`,
    'content-digest': () => `sha-256=:${hash('sha256')}:`,
    'repr-digest': () => `sha-256=:${hash('sha256')}:`,
    'x-amz-content-sha256': () => hash('sha256', 'hex'),
  };
  const sent = Object.entries(fresh).filter(([name]) => headers[name] !== undefined);
  return { ...forChangedBytes(headers), ...Object.fromEntries(sent.map(([name, make]) => [name, make()])) };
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
