// Parses JSON to find where each value stands. One pass checks the text and writes a tape of offsets;
// a node is made only for a value that something looks at.

import { Buffer, isAscii, isUtf8 } from 'node:buffer';
import { asBuffer } from '../core/decode.js';
import { CommitHorizonError } from '../core/errors.js';
import { bulkUnits, isDue, pace, type Work } from '../core/work.js';
import { addon } from '../native.js';

export const MAX_DEPTH = 128;
/** These bound a document's tape, and the nodes that are kept. */
export const MAX_VALUES = 2_000_000;
const MAX_KEPT_NODES = 200_000;
/** A larger value is not kept merely because a rule looks into it. */
const MAX_CONSULTED_SIZE = 4096;
/** As it is written, with its escapes. */
const MAX_NAME_UNITS = 2048;
/** What a member is may be said by one of its object's first members, before it or this soon after it. */
export const BESIDE = { members: 16, units: 1024 } as const;

export const tooManyValues = (): CommitHorizonError =>
  new CommitHorizonError('LIMIT_EXCEEDED', `JSON has more than ${MAX_VALUES} values`);

export const tooDeep = (): CommitHorizonError =>
  new CommitHorizonError('LIMIT_EXCEEDED', `JSON is nested more than ${MAX_DEPTH} levels deep`);

export type JsonType = 'object' | 'array' | 'string' | 'number' | 'literal';
export type JsonScalar = string | number | boolean | null;

/** `bytes` is a Latin-1 view of UTF-8, in which offsets count bytes. In `text` they count UTF-16 units. */
export interface JsonSource {
  text: string;
  unit: 'bytes' | 'text';
  /** What `text` is a view of. With it, the addon reads the long strings. */
  bytes?: Uint8Array;
}

/** A value or key takes three cells: its start, its end, and the cell after all that it holds. */
const END = 1;
const NEXT = 2;
const CELLS = 3;
/** Up to this length a string is quicker read here than by a call to the addon. */
const SHORT_STRING = 32;
/** From this length a string that needs no decoding is not copied. It is a file, as a rule. */
const LONG_STRING = 1 << 16;
/** Parsing is this much quicker than scanning. */
const PARSE_FACTOR = 4;
const MAX_ESCAPE_LENGTH = 6;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** These are no label for their own string, so it can be a part of a frame's shape. */
const SHAPING_KEY = /^(?:name|key|path|type)$/i;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
export const JSON_NUMBER = new RegExp(`^${NUMBER.source}$`);
const LITERAL = /true|false|null/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them inside a string
const PLAIN_RUN = /[^"\\\x00-\x1f]*/y;
/** What is left of an escape, a number or a literal where a text is cut off. */
const STUB = /(?:\\(?:u[\da-f]{0,3})?|[.e][+-]?|-|t(?:ru?)?|f(?:a(?:ls?)?)?|n(?:ul?)?)?$/iy;
/** Between two characters of a string's content, and outside any escape or pair of escapes. */
const CONTENT_CUT = /(?<=[^\\]{6})[^\x80-\xbf\udc00-\udfff]|(?<=[^\\])\\(?=[^u]|u[^d]|ud[^c-f])/i;
const CUT_REACH = 64;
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

/** Puts a long part of a source through `decode` in pieces, each of which is whole. */
function* decoding(
  text: string,
  start: number,
  end: number,
  decode: (from: number, to: number) => string,
): Work<string> {
  const step = bulkUnits();
  let decoded = '';
  let from = start;
  for (let at = start + step; at + CUT_REACH < end; at += step) {
    const cut = text.slice(at, at + CUT_REACH).search(CONTENT_CUT);
    if (cut < 0 || at + cut <= from) continue;
    decoded += decode(from, at + cut);
    from = at + cut;
    if (isDue(step)) yield;
  }
  return decoded + decode(from, end);
}

function typeOf(first: string | undefined): JsonType {
  if (first === '"') return 'string';
  if (first === '{') return 'object';
  if (first === '[') return 'array';
  return first === '-' || (first !== undefined && first >= '0' && first <= '9') ? 'number' : 'literal';
}

/** A value and where it stands. The range of a string or key includes its quotes. */
export class JsonNode {
  readonly type: JsonType;
  readonly start: number;
  readonly end: number;
  /** Set on the members of an object. */
  readonly key: string | undefined;
  /** A table chose by this value, so a frame with another value here may read differently. */
  consulted = false;
  /** A label depends on this string, which is still a value with a label of its own. Its frame has no shape. */
  isName = false;
  /** For all of a frame's JSON: the name that its framing gives the event. */
  event: string | undefined = undefined;
  private content: string | undefined = undefined;
  private isHuge: boolean | undefined = undefined;
  private kept: JsonNode[] | undefined = undefined;
  /** An object's children by key. Of two with the same key, the later. */
  private members: Map<string, JsonNode> | undefined = undefined;

  constructor(
    private readonly tape: Tape,
    private readonly cell: number,
    readonly parent: JsonNode | undefined,
    readonly position: number,
  ) {
    this.start = tape.cells[cell]!;
    this.end = tape.cells[cell + END]!;
    this.type = this.start === this.end ? 'literal' : typeOf(tape.source.text[this.start]);
    this.key = parent?.type === 'object' ? tape.stringAt(cell - CELLS) : undefined;
  }

  get keyStart(): number {
    return this.tape.cells[this.cell - CELLS]!;
  }

  get keyEnd(): number {
    return this.tape.cells[this.cell - CELLS + END]!;
  }

  /** The values and keys inside it. */
  get size(): number {
    return (this.tape.cells[this.cell + NEXT]! - this.cell) / CELLS - 1;
  }

  /** `first` and `next` make nodes that nothing keeps, so a walk with them takes no memory. */
  get first(): JsonNode | undefined {
    return this.childAt(this.cell + CELLS, 0);
  }

  get next(): JsonNode | undefined {
    return this.parent?.childAt(this.tape.cells[this.cell + NEXT]!, this.position + 1);
  }

  /** The next node inside `root` in the order of the text. Without `enters`, that is none of this one's own. */
  following(root: JsonNode, enters = true): JsonNode | undefined {
    let next = enters ? this.first : undefined;
    for (let at: JsonNode = this; next === undefined && at !== root; at = at.parent!) next = at.next;
    return next;
  }

  /** The text that its offsets refer to. */
  get source(): JsonSource {
    return this.tape.source;
  }

  get children(): readonly JsonNode[] {
    if (this.kept !== undefined) return this.kept;
    const kept: JsonNode[] = [];
    for (let child = this.first; child !== undefined; child = child.next) {
      if (++this.tape.keptNodes > MAX_KEPT_NODES) {
        throw new CommitHorizonError(
          'LIMIT_EXCEEDED',
          `A format's fields hold more than ${MAX_KEPT_NODES} values`,
        );
      }
      kept.push(child);
    }
    this.kept = kept;
    return kept;
  }

  /** They are kept if this node is, so that what a table consults in them is remembered. */
  firstChildren(count: number): readonly JsonNode[] {
    if (
      this.kept === undefined &&
      this.size <= MAX_CONSULTED_SIZE &&
      this.parent?.kept?.[this.position] === this
    )
      return this.children.slice(0, count);
    if (this.kept !== undefined) return this.kept.slice(0, count);
    const children: JsonNode[] = [];
    for (let child = this.first; child !== undefined && child.position < count; child = child.next)
      children.push(child);
    return children;
  }

  /** A later member has the same key, so `JSON.parse` ignores this one. For one of `children`. */
  get shadowed(): boolean {
    return this.key !== undefined && this.parent?.get(this.key) !== this;
  }

  /** A string that the end of the text has cut off. */
  get isCut(): boolean {
    return this.cell === this.tape.cutString;
  }

  get raw(): string {
    return sliceSource(this.tape.source, this.start, this.end);
  }

  /** The content of a string. */
  get text(): string {
    this.content ??= this.tape.stringAt(this.cell);
    return this.content;
  }

  /** Reading its `text` or `raw` is more than one step. */
  get isBulky(): boolean {
    return this.end - this.start > bulkUnits();
  }

  /** Makes the `text` of a string ready. */
  *readingText(): Work {
    const { tape, start } = this;
    const end = this.isCut ? this.end : this.end - 1;
    this.content ??= tape.plainText(start + 1, end);
    this.content ??= yield* decoding(tape.source.text, start + 1, end, (from, to) => tape.decode(from, to));
  }

  *readingRaw(): Work<string> {
    const { source, start, end } = this;
    if (!this.isBulky || source.bytes === undefined || isAscii(source.bytes.subarray(start, end)))
      return this.raw;
    return yield* decoding(source.text, start, end, (from, to) => sliceSource(source, from, to));
  }

  get(key: string): JsonNode | undefined {
    if (this.type !== 'object') return undefined;
    if (this.members === undefined && this.size > MAX_KEPT_NODES)
      this.isHuge ??= this.hasMoreChildrenThan(MAX_KEPT_NODES / 2);
    // No format has such an object, so it has none of a format's members.
    if (this.isHuge) return undefined;
    this.members ??= new Map(this.children.map((child) => [child.key!, child]));
    return this.members.get(key);
  }

  /** The value of a scalar, for a table to choose by. */
  consult(): JsonScalar | undefined {
    if (this.type === 'object' || this.type === 'array') return undefined;
    this.consulted = true;
    return this.type === 'string' ? this.text : (JSON.parse(this.raw || 'null') as JsonScalar);
  }

  /** The text of a string that a label depends on. */
  readName(): string | undefined {
    const isLong = this.end - this.start > MAX_NAME_UNITS;
    if (!isLong && SHAPING_KEY.test(this.key ?? '')) this.consulted = true;
    else this.isName = true;
    return isLong ? undefined : this.text;
  }

  field(key: string): JsonScalar | undefined {
    return this.get(key)?.consult();
  }

  /** The positions that lead to it from the root. */
  get route(): number[] {
    return this.parent === undefined ? [] : [...this.parent.route, this.position];
  }

  /** The string under another key of its object. It makes no node be kept. */
  textBeside(key: string): string | undefined {
    const { parent } = this;
    if (parent?.type !== 'object') return undefined;
    let node = parent.kept === undefined ? parent.first : parent.get(key);
    while (node !== undefined && node.key !== key && node.position < BESIDE.members) node = node.next;
    if (node?.type !== 'string' || node.position >= BESIDE.members) return undefined;
    return this.reaches(node) ? (node.consult() as string) : undefined;
  }

  /** Frames of one shape differ in their lengths, so among kept nodes the distance does not count. */
  reaches({ end }: JsonNode): boolean {
    return this.parent?.kept !== undefined || end - this.end <= BESIDE.units;
  }

  private hasMoreChildrenThan(count: number): boolean {
    let child = this.first;
    while (child !== undefined && child.position < count) child = child.next;
    return child !== undefined;
  }

  private childAt(cell: number, position: number): JsonNode | undefined {
    if (cell >= this.tape.cells[this.cell + NEXT]!) return undefined;
    return new JsonNode(this.tape, this.type === 'object' ? cell + CELLS : cell, this, position);
  }
}

class Tape {
  cells = new Int32Array(64 * CELLS);
  keptNodes = 0;
  /** The cell of the string that has no closing quote. */
  cutString = -1;
  private used = 0;
  private values = 0;
  /** The innermost object or array that is open. Until it closes, its `NEXT` has the one around it. */
  private container = -1;
  private depth = 0;
  /** The cell of a string in which the parse has paused. */
  private pausedIn = -1;
  private readonly text: string;

  constructor(
    readonly source: JsonSource,
    private at: number,
  ) {
    this.text = source.text;
  }

  /**
   * Undefined if it has paused, after about `units` of the text, and must be called again. A parse that fails leaves
   * a tape of all that came before.
   */
  parse(mayBeCut: boolean, units: number): boolean | undefined {
    const isValid = this.read(Math.min(this.at + units, this.text.length + 1));
    if (isValid !== false) return isValid && this.peek() === undefined;
    while (this.container >= 0) this.leave();
    STUB.lastIndex = this.at;
    return mayBeCut && STUB.test(this.text);
  }

  stringAt(cell: number): string {
    const end = this.cells[cell + END]! - (cell === this.cutString ? 0 : 1);
    const start = this.cells[cell]! + 1;
    return this.plainText(start, end) ?? this.decode(start, end);
  }

  /** A string's content, if that is seen at a glance to need no decoding. */
  plainText(start: number, end: number): string | undefined {
    if (end - start < LONG_STRING)
      return this.plainEnd(start) === end ? this.text.slice(start, end) : undefined;
    const { bytes } = this.source;
    const written = this.text.slice(start, end);
    return bytes && !written.includes('\\') && isAscii(bytes.subarray(start, end)) ? written : undefined;
  }

  decode(start: number, end: number): string {
    const { bytes } = this.source;
    const decoded = bytes && addon.decodeJsonString(bytes, start, end);
    if (decoded !== undefined) return decoded;
    const content = sliceSource(this.source, start, end);
    return content.includes('\\') ? (JSON.parse(`"${content}"`) as string) : content;
  }

  /** Where the ASCII that needs no decoding ends, or a short string would have. */
  private plainEnd(start: number): number {
    const { text } = this;
    let at = start;
    for (const limit = Math.min(start + SHORT_STRING, text.length); at < limit; at++) {
      const code = text.charCodeAt(at);
      if (code < 0x20 || code > 0x7f || code === QUOTE || code === BACKSLASH) break;
    }
    return at;
  }

  private peek(): string | undefined {
    let next = this.text[this.at];
    while (next === ' ' || next === '\n' || next === '\r' || next === '\t') next = this.text[++this.at];
    return next;
  }

  private take(mark: string): boolean {
    if (this.peek() !== mark) return false;
    this.at++;
    return true;
  }

  private skip(token: RegExp): boolean {
    token.lastIndex = this.at;
    if (!token.test(this.text)) return false;
    this.at = token.lastIndex;
    return true;
  }

  private open(): number {
    if (this.used === this.cells.length) {
      const grown = new Int32Array(2 * this.used);
      grown.set(this.cells);
      this.cells = grown;
    }
    this.cells[this.used] = this.at;
    this.used += CELLS;
    return this.used - CELLS;
  }

  private close(cell: number): void {
    this.cells[cell + END] = this.at;
    this.cells[cell + NEXT] = this.used;
  }

  /** Undefined if it has paused at `limit`. */
  private string(cell: number, limit: number): boolean | undefined {
    const { text } = this;
    const { bytes } = this.source;
    if (this.pausedIn < 0) this.at = this.plainEnd(this.at + 1);
    if (bytes !== undefined && this.pausedIn < 0 && text[this.at] !== '"') {
      const reach = Math.min(bytes.length, limit + bulkUnits());
      this.at = Math.max(this.at, addon.jsonStringEnd(bytes, this.at, Math.max(this.at, reach)));
    }
    if (text[this.at] !== '"' && !this.skipContent(Math.max(limit, this.at + 1))) {
      this.pausedIn = cell;
      return undefined;
    }
    this.pausedIn = -1;
    if (text[this.at] !== '"') this.cutString = cell;
    else this.at++;
    return this.cutString < 0;
  }

  /** False if a string's content may go on past `limit`. */
  private skipContent(limit: number): boolean {
    const piece = this.text.slice(0, limit + MAX_ESCAPE_LENGTH);
    do {
      PLAIN_RUN.lastIndex = this.at;
      PLAIN_RUN.test(piece);
      this.at = PLAIN_RUN.lastIndex;
    } while (this.at < limit && piece[this.at] === '\\' && this.skip(ESCAPE));
    return this.at < limit;
  }

  /** Each round reads one value, and what stands between it and the next. */
  private read(limit: number): boolean | undefined {
    do {
      const isResumed = this.pausedIn >= 0;
      if (!isResumed && ++this.values > MAX_VALUES) throw tooManyValues();
      const type = isResumed ? 'string' : typeOf(this.peek());
      const cell = isResumed ? this.pausedIn : this.open();
      let hasMember = false;
      if (type === 'object' || type === 'array') {
        this.enter(cell);
        hasMember = !this.take(type === 'object' ? '}' : ']');
        if (!hasMember) this.leave();
      } else {
        const isValid =
          type === 'string' ? this.string(cell, limit) : this.skip(type === 'number' ? NUMBER : LITERAL);
        this.close(cell);
        if (!isValid) return isValid;
      }
      while (!hasMember) {
        if (this.container < 0) return true;
        if (this.take(',')) break;
        if (!this.take(this.isInObject ? '}' : ']')) return false;
        this.leave();
      }
      if (this.isInObject && !this.key()) return false;
    } while (this.at < limit);
    return undefined;
  }

  private get isInObject(): boolean {
    return this.text[this.cells[this.container]!] === '{';
  }

  private enter(cell: number): void {
    if (++this.depth > MAX_DEPTH) throw tooDeep();
    this.cells[cell + NEXT] = this.container;
    this.container = cell;
    this.at++;
  }

  private leave(): void {
    const cell = this.container;
    this.container = this.cells[cell + NEXT]!;
    this.depth--;
    this.close(cell);
  }

  private key(): boolean {
    if (this.peek() !== '"') return false;
    const cell = this.open();
    const isWhole = this.string(cell, this.text.length + 1);
    this.close(cell);
    if (isWhole && this.take(':')) return true;
    // Every key has a value, if only an empty one.
    this.close(this.open());
    return false;
  }
}

/**
 * The root of the text from `start`. Undefined if that is not one JSON document or, with `mayBeCut`,
 * the start of one. Throws past a limit.
 */
export function locateJson(source: JsonSource, start = 0, mayBeCut = false): JsonNode | undefined {
  const tape = new Tape(source, start);
  return tape.parse(mayBeCut, source.text.length + 1) ? new JsonNode(tape, 0, undefined, 0) : undefined;
}

/** The same, as work. */
export function* locatingJson(source: JsonSource, start = 0, mayBeCut = false): Work<JsonNode | undefined> {
  const tape = new Tape(source, start);
  const units = pace.pieceUnits * PARSE_FACTOR;
  for (;;) {
    const isValid = tape.parse(mayBeCut, units);
    if (isValid !== undefined) return isValid ? new JsonNode(tape, 0, undefined, 0) : undefined;
    if (isDue(units)) yield;
  }
}

/** The strings of a JSON text in their order, without its keys. */
export function stringsIn(json: string, isWanted: (node: JsonNode) => boolean = () => true): string[] {
  const strings: string[] = [];
  const visit = (node: JsonNode): void => {
    if (!isWanted(node)) return;
    if (node.type === 'string') strings.push(node.text);
    for (let child = node.first; child !== undefined; child = child.next) visit(child);
  };
  if (json.includes('"')) visit(locateJson({ text: json, unit: 'text' })!);
  return strings;
}
