// Reads the whole body of a request, within the limits and the budget.

import { CommitHorizonError } from '../core/errors.js';
import { type BufferLimits, checkSize } from '../stream/media.js';
import { iterate, readUpTo } from './bodies.js';
import { isPastBudget, type Share } from './budget.js';
import { decompressed } from './decompress.js';
import type { HeaderMap } from './http.js';
import { UPLOAD } from './request-context.js';

export interface Upload {
  headers: HeaderMap;
  limits: BufferLimits;
  share: Share;
}

/** `seen` is as for `readUpTo`. */
export async function receive(
  { headers, limits, share }: Upload,
  chunks: AsyncIterator<Uint8Array>,
  type: string,
  seen?: Uint8Array[],
): Promise<Buffer> {
  if (UPLOAD.test(type)) throw new CommitHorizonError('UNSCANNABLE', 'The request is an upload');
  const length = Number(headers['content-length']) || 0;
  checkSize(limits, 'The request', length);
  share.expect(length);
  return readUpTo(chunks, limits.maxBytesWithMedia, share, seen);
}

export const isCompressed = ({ headers }: Upload, received: Buffer): boolean =>
  Boolean(headers['content-encoding']) && received.length > 0;

export async function decompress({ headers, limits, share }: Upload, received: Buffer): Promise<Buffer> {
  const message = { status: 200, headers, body: iterate([received]), upstream: new AbortController() };
  const plain = decompressed(message, Number.POSITIVE_INFINITY);
  if (plain.headers['content-encoding'])
    throw new CommitHorizonError('UNSCANNABLE', "The request's Content-Encoding is unknown");
  try {
    return await readUpTo(plain.body, limits.maxBytesWithMedia, share);
  } catch (thrown) {
    if ((thrown as CommitHorizonError).code === 'LIMIT_EXCEEDED' || isPastBudget(thrown)) throw thrown;
    throw new CommitHorizonError('MALFORMED_FRAME', 'The request does not decompress');
  } finally {
    await plain.body.return(undefined);
  }
}
