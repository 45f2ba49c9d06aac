import { Buffer } from 'node:buffer';
import { applyEdits, type Splice } from '../../core/edits.js';
import {
  firstAfter,
  type Move,
  measure,
  moveOffset,
  OffsetCursor,
  totalShift,
  type Unit,
} from '../../core/offsets.js';
import type { Outcome } from '../../formats/outcome.js';
import type { Format, TextKind } from '../../formats/table.js';
import type { Counted } from '../../stream/session.js';
import type { Window } from '../../stream/window.js';
import { TextHash } from './text-hash.js';

/** A channel remembers at least this many edits for the copies and citations that may follow. */
const MAX_HISTORY = 4096;
/** From this length, measuring a text shows sooner than a search that it is ASCII. */
const LEAST_MEASURED = 128;
/** Up to this length, looking at each unit is quicker than starting a search. */
const MOST_UNSEARCHED = 16;
const NOT_ASCII = /[\x80-\uffff]/;
const SURROGATE = /[\udc00-\udfff]/;

/** An edit in UTF-16 units, with its `Move` in the format's own unit. */
export interface Change extends Splice, Move {}

/** Units that a UTF-16 unit outside ASCII takes beyond one. */
function surplus(code: number, unit: Unit): number {
  if (unit === 'bytes') return code < 0x800 || (code & 0xf800) === 0xd800 ? 1 : 2;
  return unit === 'codePoints' && (code & 0xfc00) === 0xdc00 ? -1 : 0;
}

export interface ChannelInfo {
  name: string;
  /** The name in findings. It has no key that may be the model's text. */
  label: string;
  group: string;
  kind: TextKind;
  counted: Counted;
}

/** One growing text of a response, and the edits made to it. It keeps a hash in place of the text. */
export abstract class Channel implements ChannelInfo {
  readonly name: string;
  readonly label: string;
  readonly group: string;
  readonly kind: TextKind;
  readonly counted: Counted;
  /** UTF-16 units. No edit will be added before `judged`. */
  received = 0;
  judged = 0;
  isClosed = false;
  /** Its text stands beside the model's own, as a copy that differs does. */
  isSide = false;
  /** An end came after the latest text. */
  hasEnded = false;
  /** What is known of its latest text, should no more come. */
  outcome: Outcome | undefined = undefined;
  /** It was well into a value at an end that may be none. */
  isWaiting = false;
  /** Frames since its latest text, while something counts them. */
  idleFrames = 0;
  /** The number of the frame that brought the latest text. */
  lastFrame = -1;
  /** Queued frames that repeat the text from its start, and so need all of `changes`. */
  queuedCopies = 0;
  /** The text so far, for a channel that copies feed. */
  latestCopy = '';
  changes: Change[] = [];
  readonly unit: Unit;
  /** In a format that has copies. */
  private readonly hash: TextHash | undefined;
  /** In the format's unit, what the edits span that are no longer in `changes`. */
  private forgotten: { from: number; to: number } | undefined = undefined;
  /** From UTF-16 units to the format's unit, once the two have differed. */
  private toUnit: OffsetCursor | undefined = undefined;
  private surplusInAll = 0;

  constructor({ name, label, group, kind, counted }: ChannelInfo, format: Format) {
    this.name = name;
    this.label = label;
    this.group = group;
    this.kind = kind;
    this.counted = counted;
    this.unit = kind === 'tool' ? undefined : format.offsetUnit;
    this.hash = format.hasCopies ? new TextHash() : undefined;
  }

  push(text: string): void {
    this.hash?.add(text);
    if (this.unit !== undefined) this.noteWideIn(text);
    this.received += text.length;
    this.hasEnded = this.isWaiting = false;
    this.outcome = undefined;
    this.scan(text);
  }

  /** The text so far, in the format's unit. */
  get size(): number {
    return this.received + this.surplusInAll;
  }

  /** The window that its next text goes to as it is, and that stays open through that. */
  get steadyWindow(): Window | undefined {
    return undefined;
  }

  /** That holds only for text with no quote, and with a backslash the window gets other text. */
  get isJson(): boolean {
    return false;
  }

  /** Its held text is well into a value. */
  abstract get isInValue(): boolean;
  /** Judges held text as it stands. If it `isCut`, a value that it is well into is redacted too. */
  abstract settle(isCut: boolean): void;
  /** Drops what is held, after the stream has stopped. */
  abstract cutOff(): void;
  protected abstract scan(text: string): void;

  /** True if a copy begins with the text so far, and the edits to that are all known. */
  isStartOf(copy: string, isSnapshot: boolean): boolean {
    if (this.forgotten !== undefined) return false;
    return this.hash?.isStartOf(copy, isSnapshot) ?? this.received === 0;
  }

  touches(start: number, end: number): boolean {
    const changes = this.changes;
    return changes.length > 0 && (changes[firstAfter(changes, start, 'end')]?.start ?? end) < end;
  }

  /** One edit covers all of the range. */
  hasFound(start: number, end: number): boolean {
    const change = this.changes[firstAfter(this.changes, start, 'end')];
    return change !== undefined && change.start <= start && change.end >= end;
  }

  /** A replacement goes where its value starts; later texts lose their part of the value. */
  rewrite(text: string, offset: number): string {
    return applyEdits(text, offset, this.changesBetween(offset, offset + text.length));
  }

  /** Lets old edits go, so that memory stays flat. Nothing before `offset` may be rewritten later. */
  forgetBefore(offset: number): void {
    if (this.changes.length < 2 * MAX_HISTORY || this.queuedCopies > 0) return;
    const count = firstAfter(this.changes, offset, 'end') - MAX_HISTORY;
    if (count < MAX_HISTORY) return;
    const dropped = this.changes.splice(0, count);
    this.forgotten = { from: this.forgotten?.from ?? dropped[0]!.from, to: dropped.at(-1)!.to };
  }

  /** An offset or a range in the format's unit lies among the edits that were let go. */
  hasLost(from: number, to = from): boolean {
    return this.forgotten !== undefined && to > this.forgotten.from && from < this.forgotten.to;
  }

  /** True if no edit will be added before an offset in the format's unit. */
  hasJudged(offset: number): boolean {
    return offset <= this.convert(this.judged) || (this.hasEnded && this.judged === this.received);
  }

  /** Where an offset in the format's unit stands after the edits. A range grows to hold a replacement. */
  move(offset: number, edge: 'start' | 'end'): number {
    if (this.forgotten !== undefined && offset <= this.forgotten.from) return offset;
    return moveOffset(this.changes, offset, edge);
  }

  /** The changes that touch a range, in UTF-16 units or in the format's unit. */
  changesBetween(start: number, end: number, inUnit = false): Change[] {
    const { changes } = this;
    const edge = inUnit ? 'to' : 'end';
    return changes
      .slice(firstAfter(changes, start, edge), firstAfter(changes, end, edge) + 1)
      .filter((change) => (inUnit ? change.from : change.start) < end);
  }

  protected record(edits: readonly Splice[]): void {
    for (const { start, end, replacement } of edits) {
      const [size, shift] = [measure(replacement, this.unit), totalShift(this.changes)];
      this.changes.push({
        start,
        end,
        replacement,
        from: this.convert(start),
        to: this.convert(end),
        size,
        shift,
      });
    }
  }

  protected advance(judged: number): void {
    this.judged = judged;
    // Lets it forget the judged text.
    this.toUnit?.move(judged);
  }

  dropHeld(): void {
    if (this.judged < this.received)
      this.record([{ start: this.judged, end: this.received, replacement: '' }]);
    this.advance(this.received);
    this.hasEnded = this.isClosed = true;
  }

  private noteWideIn(text: string): void {
    if (text.length > LEAST_MEASURED && Buffer.byteLength(text) === text.length) return;
    const first =
      text.length <= MOST_UNSEARCHED ? 0 : text.search(this.unit === 'bytes' ? NOT_ASCII : SURROGATE);
    for (let at = first; first >= 0 && at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code > 0x7f) this.noteWide(this.received + at, surplus(code, this.unit));
    }
  }

  private noteWide(offset: number, extra: number): void {
    if (extra === 0) return;
    this.surplusInAll += extra;
    this.toUnit ??= new OffsetCursor();
    this.toUnit.add(offset + 1, extra);
  }

  /** From UTF-16 units to the format's unit. Offsets must not go back. */
  private convert(offset: number): number {
    return this.toUnit?.move(offset) ?? offset;
  }
}
