// Photos and other media come as base64 in JSON. They are passed on and not held as text, so they have a limit of
// their own.

import { bufferExceeded, type CommitHorizonError } from '../core/errors.js';
import { atOnce, bulkUnits, isDue, type Work } from '../core/work.js';

/** The default for one frame or body, or the frames that wait, with their media. */
export const MAX_BYTES_WITH_MEDIA = 64 * 1024 * 1024;

/** A frame or body with more bytes than this may have media, and is worth not copying. */
export const LARGE_BYTES = 64 * 1024;

/** Each pass over so many bytes takes a while, so other streams run between them. */
export const isHuge = (bytes: Uint8Array): boolean => bytes.length > bulkUnits();

const BLOCK_BYTES = 1024;
const STEP_BYTES = 1024 * BLOCK_BYTES;
/** Text has a space or a mark well within this many bytes. */
const SAMPLE_BYTES = 64;
/** By byte. Some writers of JSON escape a slash, and some break base64 into lines. */
const IS_BASE64 = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[\w+/=\\-]/.test(String.fromCharCode(byte))),
);

export interface BufferLimits {
  maxBufferBytes: number;
  /** The same as `maxBufferBytes` if a user has set that. */
  maxBytesWithMedia: number;
}

/** The bytes in blocks that start as base64. It decides which limit they count against, never what is scanned. */
export function mediaBytesIn(bytes: Uint8Array): number {
  let media = 0;
  for (let start = 0; start + BLOCK_BYTES <= bytes.length; start += BLOCK_BYTES) {
    let run = 0;
    while (run < SAMPLE_BYTES && IS_BASE64[bytes[start + run]!] === 1) run++;
    if (run === SAMPLE_BYTES) media += BLOCK_BYTES;
  }
  return media;
}

/** The same for a list of chunks that grows. Each is read once. */
export class MediaMeter {
  private media = 0;
  private counted = 0;
  private rest: Uint8Array = new Uint8Array(0);

  constructor(private readonly chunks: readonly Uint8Array[]) {}

  read(): number {
    for (; this.counted < this.chunks.length; this.counted++) {
      const chunk = this.chunks[this.counted]!;
      const lacking = BLOCK_BYTES - this.rest.length;
      const first = Buffer.concat([this.rest, chunk.subarray(0, lacking)]);
      const others = chunk.subarray(lacking);
      this.media += mediaBytesIn(first) + mediaBytesIn(others);
      this.rest =
        chunk.length < lacking ? first : others.subarray(others.length - (others.length % BLOCK_BYTES));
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
  if (bytes.length > limits.maxBufferBytes) atOnce(checkingWhole(limits, what, bytes));
}

export function* checkingWhole(limits: BufferLimits, what: string, bytes: Uint8Array): Work {
  checkSize(limits, what, bytes.length);
  let media = 0;
  for (let at = 0; at < bytes.length && bytes.length - media > limits.maxBufferBytes; at += STEP_BYTES) {
    media += mediaBytesIn(bytes.subarray(at, at + STEP_BYTES));
    if (isDue(STEP_BYTES)) yield;
  }
  checkSize(limits, what, bytes.length, media);
}
