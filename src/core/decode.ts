// The one place where bytes in another encoding become UTF-8.

import { Buffer } from 'node:buffer';
import { CommitHorizonError } from './errors.js';

const MARKS: Readonly<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be', efbb: 'utf-8' };

export const CHARSET = /;\s*charset\s*=\s*["']?([^\s;,"']+)["']?/gi;
/** They name no encoding beyond ASCII, or misspell UTF-8. */
const AS_UTF8 = /^(?:utf.?8|(?:us-)?ascii|binary)$/i;

/** With no copy. */
export const asBuffer = (bytes: Uint8Array): Buffer =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** Quicker than `subarray` on a Buffer. */
export const viewOf = (bytes: Uint8Array, start: number, end: number): Uint8Array =>
  new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start);

function decoderFor(label: string, keepsMark = false): InstanceType<typeof TextDecoder> {
  try {
    return new TextDecoder(label, { fatal: true, ignoreBOM: keepsMark });
  } catch {
    throw new CommitHorizonError('UNSCANNABLE', 'The declared charset is unknown');
  }
}

/** What a byte order mark in the first two bytes or else a media type's charset names. Default UTF-8. */
export function encodingOf(head: Uint8Array, mediaType = ''): string {
  const mark = Buffer.from(head.subarray(0, 2));
  const [[, declared = 'utf-8'] = []] = mediaType.matchAll(CHARSET);
  const { encoding } = decoderFor(
    MARKS[mark.toString('hex')] ?? (AS_UTF8.test(declared) ? 'utf-8' : declared),
  );
  if (!encoding.startsWith('utf-16') || mark.toString('hex') in MARKS) return encoding;
  // Without a mark, the first character's NUL gives the byte order. UTF-8 under this label has none,
  // and read as UTF-16 it would show no value.
  return ['utf-16be', 'utf-16le'][mark.indexOf(0)] ?? 'utf-8';
}

/** Chunks in, UTF-8 out. UTF-8 itself passes as it is. */
export class Transcoder {
  /** Known once two bytes have come. */
  encoding = 'utf-8';
  private head: Uint8Array | undefined = new Uint8Array(0);
  private decoder: InstanceType<typeof TextDecoder> | undefined = undefined;

  /** With `keepsMark`, another encoding's byte order mark becomes UTF-8's. */
  constructor(
    private readonly mediaType = '',
    private readonly keepsMark = false,
  ) {}

  /** Without a chunk, it ends the text. Throws UNSCANNABLE on bytes that the encoding does not have. */
  push(chunk?: Uint8Array): Uint8Array {
    let bytes = chunk ?? new Uint8Array(0);
    if (this.head !== undefined) {
      if (this.head.length > 0) bytes = Buffer.concat([this.head, bytes]);
      this.head = bytes.length < 2 && chunk !== undefined ? bytes : undefined;
      if (this.head !== undefined) return new Uint8Array(0);
      this.encoding = encodingOf(bytes, this.mediaType);
      if (this.encoding !== 'utf-8') this.decoder = decoderFor(this.encoding, this.keepsMark);
    }
    try {
      return this.decoder ? Buffer.from(this.decoder.decode(bytes, { stream: chunk !== undefined })) : bytes;
    } catch {
      const name = this.encoding.toUpperCase();
      throw new CommitHorizonError('UNSCANNABLE', `The text is marked as ${name} and is not`);
    }
  }

  /** Whole UTF-8 characters, in the encoding that the input came in. */
  encodeBack(utf8: Buffer): Buffer {
    const { encoding } = this;
    if (encoding === 'utf-8') return utf8;
    const text = utf8.toString();
    if (encoding === 'utf-16be') return Buffer.from(text, 'utf16le').swap16();
    const bytes = Buffer.from(text, encoding === 'utf-16le' ? 'utf16le' : 'latin1');
    if (decoderFor(encoding, true).decode(bytes) === text) return bytes;
    throw new CommitHorizonError('UNSCANNABLE', `Redacted text cannot be written in ${encoding}`);
  }
}
