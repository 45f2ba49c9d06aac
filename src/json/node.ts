// A value of parsed JSON. It reads the tape, and is made only for a value that something looks at.

import { isAscii } from 'node:buffer';
import { CommitHorizonError } from '../core/errors.js';
import { bulkUnits, isDue, type Work } from '../core/work.js';
import { type JsonSource, sliceSource } from './source.js';

export type JsonType = 'object' | 'array' | 'string' | 'number' | 'literal';
export type JsonScalar = string | number | boolean | null;

/** On the tape, a value or key takes three cells: its start, its end, and the cell after all that it holds. */
export const END = 1;
export const NEXT = 2;
export const CELLS = 3;

/** What the parser has written, for its nodes to read. */
export interface Tape {
  readonly source: JsonSource;
  readonly cells: Int32Array;
  readonly cutString: number;
  keptNodes: number;
  stringAt(cell: number): string;
  plainText(start: number, end: number): string | undefined;
  decode(start: number, end: number): string;
}

const MAX_KEPT_NODES = 200_000;
/** A larger value is not kept merely because a rule looks into it. */
const MAX_CONSULTED_SIZE = 4096;
/** As it is written, with its escapes. */
const MAX_NAME_UNITS = 2048;
const MAX_PREVIOUS_UNITS = 256;
/** What a member is may be said by one of its object's first members, before it or this soon after it. */
export const BESIDE = { members: 16, units: 1024 } as const;

/** These are no label for their own string, so it can be a part of a frame's shape. */
const SHAPING_KEY = /^(?:name|key|path|type)$/i;
/** Between two characters of a string's content, and outside any escape or pair of escapes. */
const CONTENT_CUT = /(?<=[^\\]{6})[^\x80-\xbf\udc00-\udfff]|(?<=[^\\])\\(?=[^u]|u[^d]|ud[^c-f])/i;
const CUT_REACH = 64;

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

export function typeOf(first: string | undefined): JsonType {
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
  /** A label depends on this string or the one before, and it is still a value. Its frame has no shape. */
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
    private readonly previousCell = -1,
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
    return this.parent?.childAt(this.tape.cells[this.cell + NEXT]!, this.position + 1, this.cell);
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

  /** The text of a short string just before it. Its own label depends on that, so its frame has no shape. */
  readPrevious(): string | undefined {
    const { tape, previousCell } = this;
    const start = previousCell < 0 ? undefined : tape.cells[previousCell]!;
    if (start === undefined || tape.source.text[start] !== '"') return undefined;
    this.isName = true;
    return tape.cells[previousCell + END]! - start > MAX_PREVIOUS_UNITS
      ? undefined
      : tape.stringAt(previousCell);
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

  private childAt(cell: number, position: number, previousCell?: number): JsonNode | undefined {
    if (cell >= this.tape.cells[this.cell + NEXT]!) return undefined;
    return new JsonNode(
      this.tape,
      this.type === 'object' ? cell + CELLS : cell,
      this,
      position,
      previousCell,
    );
  }
}
