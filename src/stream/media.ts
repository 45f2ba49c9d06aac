// Photos and other media come as base64 in JSON. They are passed on and not held as text, so they have a limit of
// their own.

import { asBuffer } from '../core/decode.js';
import { bufferExceeded, type CommitHorizonError } from '../core/errors.js';

/** The default for one frame or body, or the frames that wait, with their media. */
export const MAX_BYTES_WITH_MEDIA = 64 * 1024 * 1024;

const BLOCK_BYTES = 1024;
/** Some writers of JSON escape a slash, and some break base64 into lines. */
const NOT_BASE64 = /[^\w+/=\\-]/;
/** Small enough to be read as a young string. */
const VIEW_BYTES = 64 * BLOCK_BYTES;

export interface BufferLimits {
  maxBufferBytes: number;
  /** The same as `maxBufferBytes` if a user has set that. */
  maxBytesWithMedia: number;
}

/** The bytes in blocks of nothing but base64. It decides which limit they count against, never what is scanned. */
export function mediaBytesIn(bytes: Uint8Array): number {
  let media = 0;
  for (let start = 0; start < bytes.length; start += VIEW_BYTES) {
    const view = asBuffer(bytes).toString('latin1', start, start + VIEW_BYTES);
    for (let at = 0; at + BLOCK_BYTES <= view.length; at += BLOCK_BYTES)
      if (!NOT_BASE64.test(view.slice(at, at + BLOCK_BYTES))) media += BLOCK_BYTES;
  }
  return media;
}

/** The same for a list of chunks that grows. Each is read once, and small ones together. */
export class MediaMeter {
  private media = 0;
  private counted = 0;
  private rest: Uint8Array = new Uint8Array(0);

  constructor(private readonly chunks: readonly Uint8Array[]) {}

  read(): number {
    for (; this.counted < this.chunks.length; this.counted++) {
      const chunk = this.chunks[this.counted]!;
      const bytes = this.rest.length === 0 ? chunk : Buffer.concat([this.rest, chunk]);
      this.media += mediaBytesIn(bytes);
      this.rest = bytes.subarray(bytes.length - (bytes.length % BLOCK_BYTES));
    }
    return this.media;
  }
}

/** Undefined if `size` bytes, of which `media` are media, are within both limits. */
export function sizeError(
  limits: BufferLimits,
  what: string,
  size: number,
  media: number,
): CommitHorizonError | undefined {
  if (size > limits.maxBytesWithMedia) return bufferExceeded(what, limits.maxBytesWithMedia);
  return size - media > limits.maxBufferBytes ? bufferExceeded(what, limits.maxBufferBytes) : undefined;
}

/** Throws that error. Bytes that are still arriving may all be media. */
export function checkSize(limits: BufferLimits, what: string, size: number, media = size): void {
  const error = sizeError(limits, what, size, media);
  if (error !== undefined) throw error;
}

/** Throws if a whole frame or body passes a limit. */
export function checkWhole(limits: BufferLimits, what: string, bytes: Uint8Array): void {
  if (bytes.length <= limits.maxBufferBytes) return;
  checkSize(limits, what, bytes.length);
  checkSize(limits, what, bytes.length, mediaBytesIn(bytes));
}
