import { asBuffer } from '../../core/decode.js';
import { CommitHorizonError } from '../../core/errors.js';
import { atOnce, type Work } from '../../core/work.js';
import type { JsonNode } from '../../json/node.js';
import { locateJson, locatingJson } from '../../json/parser.js';
import { type JsonSource, sliceSource } from '../../json/source.js';

/** Text of a frame that stands outside its JSON. Offsets are bytes of the frame. */
export interface Line {
  /** `other` is a line that is not SSE at all. */
  field: 'comment' | 'data' | 'event' | 'id' | 'retry' | 'other';
  text: string;
  start: number;
  end: number;
}

export interface Envelope {
  root: JsonNode | undefined;
  lines: Line[];
  /** `[DONE]`, or the bracket that closes an array. */
  isLast: boolean;
  /** It is `PAUSE`. */
  isPause?: true;
}

/**
 * These stand among a socket's messages: for a silence, after which no text should stay held, and for the complete end
 * of a response that has no last message. No message can be like them, since they are not UTF-8.
 */
export const PAUSE: Uint8Array = Uint8Array.of(0xff);
export const FINISH: Uint8Array = Uint8Array.of(0xfe);

export const isMarker = (message: Uint8Array): boolean => message.length === 1 && message[0]! >= FINISH[0]!;

const MAX_LINES = 50_000;
const BARE_START = /(?:\xef\xbb\xbf|[ \t\r\n])*/y;
/** A comma counts only before an element. Any other is left to be refused as broken JSON. */
const ELEMENT_START = /(?:\xef\xbb\xbf|[ \t\r\n])*(?:\[[ \t\r\n]*|,[ \t\r\n]*(?=\{))?/y;
// Some clients drop a byte order mark or spaces from the start of a line, so those hide no field.
const FIELD = /(?:\xef\xbb\xbf|[ \t])*(?:(data|event|id|retry|)(?:: ?|(?=[\r\n]|$)))?/y;

/** Text such as `[Errno 111] refused`, `[10:15] up` or `[1] note`, which no JSON array starts like. */
const TAGGED_TEXT = /^\[(?:(?!true|false|null|NaN|Infinity)[A-Za-z]|\d+[-:/]|[\d.]+(?: +[^\s,\]]|\] *\S))/;

export const isTaggedText = (text: string, start: number): boolean =>
  TAGGED_TEXT.test(text.slice(start, start + 32));

/** One character for each byte. */
export function latin1View(bytes: Uint8Array): string {
  return asBuffer(bytes).toString('latin1');
}

export const sourceOf = (bytes: Uint8Array): JsonSource => ({
  text: latin1View(bytes),
  unit: 'bytes',
  bytes,
});

function skipped(pattern: RegExp, text: string): number {
  pattern.lastIndex = 0;
  pattern.test(text);
  return pattern.lastIndex;
}

const brokenJson = (): Error => new CommitHorizonError('MALFORMED_FRAME', 'A frame holds broken JSON');

function locate(source: JsonSource, start: number): JsonNode {
  const root = locateJson(source, start);
  if (root === undefined) throw brokenJson();
  return root;
}

function splitLines(source: JsonSource): Line[] {
  const lines: Line[] = [];
  const { text } = source;
  const next = (mark: string, from: number): number => (text.indexOf(mark, from) + 1 || text.length + 1) - 1;
  let hasData = false;
  for (let at = 0, lf = -1, cr = -1; at < text.length; ) {
    FIELD.lastIndex = at;
    const [lead, name] = FIELD.exec(text)!;
    const start = at + lead.length;
    if (lf < start) lf = next('\n', start);
    if (cr < start) cr = next('\r', start);
    const end = Math.min(lf, cr);
    at = end + (lf === end + 1 ? 2 : 1);
    if (end === start) continue;
    if (lines.length === MAX_LINES)
      throw new CommitHorizonError('LIMIT_EXCEEDED', `An event has more than ${MAX_LINES} lines`);
    const field = (name === '' ? 'comment' : (name ?? 'other')) as Line['field'];
    // Data that starts so is parsed where it stands, and its text is never read.
    const opensJson = field === 'data' && !hasData && text[start] === '{';
    hasData ||= field === 'data';
    lines.push({ field, text: opensJson ? '{' : sliceSource(source, start, end), start, end });
  }
  return lines;
}

/** The data lines alone, each at its own offset, with line breaks in place of all else. */
function joinData(source: JsonSource, data: readonly Line[]): JsonSource {
  let text = '';
  for (const line of data)
    text += '\n'.repeat(line.start - text.length) + source.text.slice(line.start, line.end);
  return { text, unit: 'bytes' };
}

function openFields(source: JsonSource): Envelope {
  const lines = splitLines(source);
  const data = lines.filter((line) => line.field === 'data');
  const others = lines.filter((line) => line.field !== 'data');
  const payload = data.map((line) => line.text).join('\n');
  if (payload.trim() === '[DONE]') return { root: undefined, lines: others, isLast: true };
  if (/^\s*[{[]/.test(payload)) {
    const [{ start, end }] = data as [Line];
    const line = { ...source, text: source.text.slice(0, end), bytes: source.bytes?.subarray(0, end) };
    const root = data.length === 1 ? locate(line, start) : locate(joinData(source, data), 0);
    root.event = others.findLast(({ field }) => field === 'event')?.text;
    return { root, lines: others, isLast: false };
  }
  const quoted = /^\s*"/.test(payload) ? locateJson(joinData(source, data)) : undefined;
  return { root: quoted, lines: quoted ? others : lines, isLast: false };
}

const EMPTY: Envelope = { root: undefined, lines: [], isLast: false };

function open(
  frame: Uint8Array,
  lead: RegExp,
  other?: (source: JsonSource, start: number) => Envelope | undefined,
): Envelope {
  const source = sourceOf(frame);
  const start = skipped(lead, source.text);
  if (start === source.text.length) return EMPTY;
  return other?.(source, start) ?? { ...EMPTY, root: locate(source, start) };
}

export const openDocument = (frame: Uint8Array): Envelope => open(frame, BARE_START);

/** How an object starts, alone or in a list. A token of plain text may be a bracket too. */
export const startsLikeJson = (text: string): boolean => /^(?:\xef\xbb\xbf)?[\s[]*\{\s*"/.test(text);

/** Undefined unless all of the message is a JSON object, array or string. A number alone is a piece of text. */
export function* locatingMessage(source: JsonSource): Work<JsonNode | undefined> {
  const start = skipped(BARE_START, source.text);
  return '{["'.includes(source.text[start] ?? ' ') ? yield* locatingJson(source, start) : undefined;
}

/** A message is one document, the marker that ends a chat, or plain text. */
export function openMessage(frame: Uint8Array): Envelope {
  if (isMarker(frame))
    return frame[0] === PAUSE[0] ? { ...EMPTY, isPause: true } : { ...EMPTY, isLast: true };
  const source = sourceOf(frame);
  if (source.text === '[DONE]') return { ...EMPTY, isLast: true };
  const root = atOnce(locatingMessage(source));
  if (root !== undefined) return { ...EMPTY, root };
  if (startsLikeJson(source.text)) throw brokenJson();
  const end = frame.length;
  return { ...EMPTY, lines: [{ field: 'data', text: sliceSource(source, 0, end), start: 0, end }] };
}

export const openElement = (frame: Uint8Array): Envelope =>
  open(frame, ELEMENT_START, ({ text }, start) =>
    text[start] === ']' ? { ...EMPTY, isLast: true } : undefined,
  );

/** An event or a bare line of JSON: a provider's error may be either, in a stream of the other. */
export const openEvent = (frame: Uint8Array): Envelope =>
  open(frame, BARE_START, (source, start) =>
    '{['.includes(source.text[start]!) && !isTaggedText(source.text, start) ? undefined : openFields(source),
  );
