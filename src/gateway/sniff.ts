import { isUtf8 } from 'node:buffer';

export type BodyKind = 'stream' | 'whole' | 'binary' | 'utf-16le' | 'utf-16be';

const HEAD_LENGTH = 64;
const LEADING_FILLER = /^[\s\xef\xbb\xbf]+/;
const SSE_START = /^(?:data|event|id|retry)?:/;
/** YAML can start like an event too, and its values may span lines, so it must be scanned whole. */
const JSON_DATA_LINE = /(?:^|[\r\n\xbf])data:[ \t]*[{[]/;
const GEMINI_ARRAY = /^\[\s*\{\s*"(?:candidates|usageMetadata|promptFeedback|modelVersion|responseId)"/;
/** One JSON document never has this outside a string, and a string has no line break. */
const NEXT_JSON_LINE = /\}[ \t\r]*\n\s*\{/;
const STREAM_TYPE = /^\s*(?:text\/event-stream|application\/(?:x-)?(?:ndjson|jsonl))/i;
const CHARSET = /;\s*charset\s*=\s*"?([^\s;"]*)"?/gi;

function charsetOf(contentType: string): string | undefined {
  return [...contentType.matchAll(CHARSET)][0]?.[1]?.toLowerCase();
}

/** So that the client decodes the bytes as they were scanned. */
export function labelledUtf8(contentType: string): string {
  return contentType.replace(CHARSET, (whole, name: string) =>
    /^utf-?8$/i.test(name) ? whole : '; charset=utf-8',
  );
}

/** A body that is not UTF-8, converted from the charset that it declares if that can be done. */
export function toUtf8(body: Buffer, contentType: string): Buffer {
  const charset = charsetOf(contentType);
  if (charset === undefined || charset.startsWith('utf') || isUtf8(body)) return body;
  try {
    return Buffer.from(new TextDecoder(charset, { fatal: true }).decode(body));
  } catch {
    return body;
  }
}

/** Tells what a body is from its first bytes, since servers mislabel them. A label alone decides nothing. */
export class Sniffer {
  /** The first two bytes, the first significant ones and the latest ones, as Latin-1. */
  private mark = '';
  private head = '';
  private tail = '';

  constructor(private readonly contentType: string) {}

  /** `whole` stands until a later chunk shows otherwise. */
  push(chunk: Uint8Array): BodyKind {
    const text = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString('latin1');
    if (this.mark.length < 2) this.mark = (this.mark + text).slice(0, 2);
    if (this.mark === '\xff\xfe') return 'utf-16le';
    if (this.mark === '\xfe\xff') return 'utf-16be';
    if (
      this.mark.length === 2 &&
      this.mark.includes('\0') &&
      charsetOf(this.contentType)?.startsWith('utf-16')
    ) {
      return this.mark[0] === '\0' ? 'utf-16be' : 'utf-16le';
    }
    const recent = this.tail + text;
    this.tail = recent.slice(-HEAD_LENGTH);
    if (this.head.length < HEAD_LENGTH) {
      this.head = (this.head + text).replace(LEADING_FILLER, '').slice(0, HEAD_LENGTH);
    }
    const { head } = this;
    if (head === '' || this.mark.length < 2) return 'whole';
    const isLabelledStream = STREAM_TYPE.test(this.contentType);
    const signs = [isLabelledStream, SSE_START.test(head), JSON_DATA_LINE.test(recent)];
    if (signs.filter(Boolean).length >= 2 || GEMINI_ARRAY.test(head)) return 'stream';
    if (text.includes('\0')) return 'binary';
    if (head[0] === '{') return isLabelledStream || NEXT_JSON_LINE.test(recent) ? 'stream' : 'whole';
    return head[0] === '[' || this.mayBeText(chunk) ? 'whole' : 'binary';
  }

  private mayBeText(chunk: Uint8Array): boolean {
    if (charsetOf(this.contentType) !== undefined) return true;
    // A character may be cut at either end of the chunk.
    const start = chunk.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80);
    if (start < 0) return chunk.length < 4;
    return [0, 1, 2, 3].some((cut) => isUtf8(chunk.subarray(start, Math.max(start, chunk.length - cut))));
  }
}
