// The text that JSON is read from, which may be a view of bytes.

import { Buffer, isAscii, isUtf8 } from 'node:buffer';
import { asBuffer } from '../core/decode.js';

/** `bytes` is a Latin-1 view of UTF-8, in which offsets count bytes. In `text` they count UTF-16 units. */
export interface JsonSource {
  text: string;
  unit: 'bytes' | 'text';
  /** What `text` is a view of. With it, the addon reads the long strings. */
  bytes?: Uint8Array;
}

/** From this length a string that needs no decoding is not copied. It is a file, as a rule. */
export const LONG_STRING = 1 << 16;
const NOT_ASCII = /[\x80-\xff]/;
const HIGH_BYTES = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}/g;

/** A byte that is no part of a UTF-8 character keeps its Latin-1 meaning: U+FFFD would cut a value in two. */
export function decodeLatin1View(view: string): string {
  if (!NOT_ASCII.test(view)) return view;
  const bytes = Buffer.from(view, 'latin1');
  return isUtf8(bytes)
    ? bytes.toString()
    : view.replace(HIGH_BYTES, (char) => Buffer.from(char, 'latin1').toString());
}

export function sliceSource(source: JsonSource, start: number, end: number): string {
  const raw = source.text.slice(start, end);
  const bytes = end - start >= LONG_STRING ? source.bytes?.subarray(start, end) : undefined;
  if (bytes !== undefined && isAscii(bytes)) return raw;
  if (bytes !== undefined && isUtf8(bytes)) return asBuffer(bytes).toString();
  return source.unit === 'bytes' ? decodeLatin1View(raw) : raw;
}
