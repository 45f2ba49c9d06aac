// Tells a stream from a body, and JSON from other text, by the bytes: servers mislabel them.

import { isUtf8 } from 'node:buffer';
import { CONVERSE_EVENTS } from '../formats/bedrock-converse.js';
import { wholeBody } from '../formats/codecs/codec.js';
import { isTaggedText, latin1View } from '../formats/codecs/envelope.js';
import { mayStartMessage, messageSniffer } from '../formats/codecs/event-stream.js';
import { detectFormat, FORMATS, type Formats, guessFormat } from '../formats/index.js';
import { locateJson } from '../json/parser.js';

export type BodyKind = 'stream' | 'whole' | 'binary';

const HEAD_LENGTH = 4096;
const TAIL_LENGTH = 64;
const LEADING_FILLER = /^[\s\xef\xbb\xbf]+/;
const SSE_START = /^(?:data|event|id|retry)?:/;
/** YAML can start like an event too, and its values may span lines, so it must be scanned whole. */
const JSON_DATA_LINE = /(?:^|[\r\n\xbf])data:[ \t]*[{[]/;
/** A few lines that a server or proxy printed first, and then an event. A fence starts a quoted example. */
const EVENT_AFTER_JUNK =
  /^(?:(?!```)[^\r\n]+[\r\n]+){1,32}?data:[ \t]*\{[^\r\n]*(?:\}\s*?(?:\n\r?\n|\r\r)|[^\r\n]{2048}$)/;
const PLAIN_EVENTS = /^(?:(?:(?:event|id):.*\r?\n)*data:.*\r?\n\r?\n){2}/;
/** One JSON document never has this outside a string, and a string has no line break. */
const NEXT_JSON_LINE = /\}[ \t\r]*\n\s*\{/;
const STREAM_TYPE = /^\s*(?:text\/event-stream|application\/(?:x-)?(?:ndjson|jsonl))/i;

const sniffBinary = messageSniffer(CONVERSE_EVENTS, HEAD_LENGTH);

/** A character may be cut at either end of the chunk. */
function mayBeUtf8(chunk: Uint8Array): boolean {
  const start = chunk.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80);
  if (start < 0) return chunk.length < 4;
  return [0, 1, 2, 3].some((cut) => isUtf8(chunk.subarray(start, Math.max(start, chunk.length - cut))));
}

/** Takes UTF-8. A label alone decides nothing. */
export class Sniffer {
  /** The first significant bytes and the latest ones, as Latin-1. */
  head = '';
  private tail = '';

  constructor(private readonly contentType = '') {}

  /** It starts like a JSON object or array. */
  get isJson(): boolean {
    return /^[{[]/.test(this.head) && !isTaggedText(this.head, 0);
  }

  /** `whole` stands until a later chunk shows otherwise. */
  push(chunk: Uint8Array): BodyKind {
    const text = latin1View(chunk);
    const recent = this.tail + text;
    this.tail = recent.slice(-TAIL_LENGTH);
    if (this.head.length < HEAD_LENGTH) {
      this.head = (this.head + text).replace(LEADING_FILLER, '').slice(0, HEAD_LENGTH);
    }
    const { head } = this;
    if (head === '') return 'whole';
    if (mayStartMessage(head.charCodeAt(0))) return sniffBinary(head, this.contentType);
    const isLabelledStream = STREAM_TYPE.test(this.contentType);
    const signs = Number(isLabelledStream) + Number(SSE_START.test(head));
    if (
      signs === 2 ||
      (signs === 1 && JSON_DATA_LINE.test(recent)) ||
      (!this.isJson && (EVENT_AFTER_JUNK.test(head) || PLAIN_EVENTS.test(head))) ||
      FORMATS.some(({ opening }) => opening?.test(head))
    )
      return 'stream';
    if (text.includes('\0')) return 'binary';
    if (head[0] === '{')
      return isLabelledStream || (recent.includes('\n') && NEXT_JSON_LINE.test(recent)) ? 'stream' : 'whole';
    return head[0] === '[' || mayBeUtf8(chunk) ? 'whole' : 'binary';
  }
}

/** Whether the start of a JSON body shows no provider's format. */
export function startsUnknownJson(formats: Formats, head: string): boolean {
  const root = locateJson({ text: head, unit: 'bytes' }, 0, true);
  const frame = root?.type === 'array' ? root.first : root;
  return (
    frame !== undefined &&
    (detectFormat(formats, frame, wholeBody) ?? guessFormat(formats, frame, wholeBody)) === undefined
  );
}

/** A sniffer that has seen enough of a response for `head` and `isJson`. */
export function sniffStart(bytes: Uint8Array): Pick<Sniffer, 'head' | 'isJson'> {
  const sniffer = new Sniffer();
  for (let at = 0; at < bytes.length && sniffer.head.length < HEAD_LENGTH; at += HEAD_LENGTH)
    sniffer.push(bytes.subarray(at, at + HEAD_LENGTH));
  return sniffer;
}

/** A sniffer that has seen all of a response. */
export function sniffWhole(bytes: Uint8Array): { kind: BodyKind; head: string } {
  const sniffer = new Sniffer();
  return { kind: sniffer.push(bytes), head: sniffer.head };
}
