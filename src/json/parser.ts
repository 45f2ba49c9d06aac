// Parses JSON to find where each value stands. One pass checks the text and writes a tape of offsets.

import { isAscii } from 'node:buffer';
import { CommitHorizonError } from '../core/errors.js';
import { bulkUnits, isDue, pace, type Work } from '../core/work.js';
import { addon } from '../native.js';
import { CELLS, END, JsonNode, NEXT, type Tape, typeOf } from './node.js';
import { type JsonSource, LONG_STRING, sliceSource } from './source.js';

export const MAX_DEPTH = 128;
/** It bounds a document's tape. */
export const MAX_VALUES = 2_000_000;

export const tooManyValues = (): CommitHorizonError =>
  new CommitHorizonError('LIMIT_EXCEEDED', `JSON has more than ${MAX_VALUES} values`);

export const tooDeep = (): CommitHorizonError =>
  new CommitHorizonError('LIMIT_EXCEEDED', `JSON is nested more than ${MAX_DEPTH} levels deep`);

/** Up to this length a string is quicker read here than by a call to the addon. */
const SHORT_STRING = 32;
/** Parsing is this much quicker than scanning. */
const PARSE_FACTOR = 4;
/** The addon finds a string's end this much quicker than it is decoded. */
const SEARCH_FACTOR = 16;
const MAX_ESCAPE_LENGTH = 6;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
export const JSON_NUMBER = new RegExp(`^${NUMBER.source}$`);
const LITERAL = /true|false|null/y;
const ESCAPE = /\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them inside a string
const PLAIN_RUN = /[^"\\\x00-\x1f]*/y;
/** What is left of an escape, a number or a literal where a text is cut off. */
const STUB = /(?:\\(?:u[\da-f]{0,3})?|[.e][+-]?|-|t(?:ru?)?|f(?:a(?:ls?)?)?|n(?:ul?)?)?$/iy;

const FIRST_CELLS = 64 * CELLS;
const TAPES_PER_BLOCK = 32;
let block = new Int32Array(0);
let blockUsed = 0;

/** Memory of its own would cost a short text more than parsing it does. No part of a block is given out twice. */
function firstCells(): Int32Array {
  if (blockUsed === block.length) [block, blockUsed] = [new Int32Array(TAPES_PER_BLOCK * FIRST_CELLS), 0];
  blockUsed += FIRST_CELLS;
  return block.subarray(blockUsed - FIRST_CELLS, blockUsed);
}

class Parser implements Tape {
  cells = firstCells();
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
    public at: number,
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
      const reach = Math.min(bytes.length, limit + SEARCH_FACTOR * bulkUnits());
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
  const tape = new Parser(source, start);
  return tape.parse(mayBeCut, source.text.length + 1) ? new JsonNode(tape, 0, undefined, 0) : undefined;
}

/** The same, as work. */
export function* locatingJson(source: JsonSource, start = 0, mayBeCut = false): Work<JsonNode | undefined> {
  const tape = new Parser(source, start);
  const units = pace.pieceUnits * PARSE_FACTOR;
  for (;;) {
    const isValid = tape.parse(mayBeCut, units);
    if (isValid !== undefined) return isValid ? new JsonNode(tape, 0, undefined, 0) : undefined;
    if (isDue(units)) yield;
  }
}

/** The JSON at `start` in other text, as far as it goes. It has no root if it passes a limit. */
export function* locatingStart(text: string, start: number): Work<{ root?: JsonNode; end: number }> {
  const tape = new Parser({ text, unit: 'text' }, start);
  const units = pace.pieceUnits * PARSE_FACTOR;
  try {
    while (tape.parse(false, units) === undefined) if (isDue(units)) yield;
    return { root: new JsonNode(tape, 0, undefined, 0), end: tape.at };
  } catch (thrown) {
    if (thrown instanceof CommitHorizonError) return { end: tape.at };
    throw thrown;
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
