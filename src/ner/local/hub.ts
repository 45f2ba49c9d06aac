// Asks the hub for a file, and reads what its headers promise of it.

import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { send } from '../../services/send.js';

export interface HubFile {
  model: string;
  revision: string;
  file: string;
}

export interface HubAnswer {
  response: IncomingMessage;
  /** In hex: the SHA-256 of a large file, or Git's SHA-1 of a small one. A mirror may give neither this nor the size. */
  hash?: string | undefined;
  size?: number | undefined;
}

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Only the hub's own ETag is a hash of the file. That of a mirror or of its storage may look like one. */
function hashIn(headers: IncomingHttpHeaders, isRedirect: boolean): string | undefined {
  const tag = headers['x-linked-etag'] ?? (headers['x-repo-commit'] && !isRedirect ? headers.etag : '');
  return /^(?:W\/)?"?([\da-f]{40}|[\da-f]{64})"?$/.exec(String(tag))?.[1];
}

/** For the bytes from `offset` on, though a server may send them all. */
export async function askHub(
  { model, revision, file }: HubFile,
  offset: number,
  signal: AbortSignal,
): Promise<HubAnswer> {
  const { HF_ENDPOINT, HF_TOKEN } = process.env;
  const hub = (HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  let url = new URL(`${hub}/${model}/resolve/${encodeURIComponent(revision)}/${file}`);
  const { origin } = url;
  let hash: string | undefined;
  let size: number | undefined;
  for (let redirects = 0; ; redirects++) {
    const isHub = url.origin === origin;
    const headers = {
      ...(offset > 0 && { range: `bytes=${offset}-` }),
      ...(isHub && HF_TOKEN && { authorization: `Bearer ${HF_TOKEN.trim()}` }),
    };
    const response = await send(url, { headers, signal });
    const location = REDIRECTS.includes(response.statusCode!) ? response.headers.location : undefined;
    if (isHub) {
      hash ??= hashIn(response.headers, location !== undefined);
      size ??= Number(response.headers['x-linked-size']) || undefined;
    }
    if (location === undefined || redirects === MAX_REDIRECTS) return { response, hash, size };
    response.destroy();
    url = new URL(location, url);
  }
}
