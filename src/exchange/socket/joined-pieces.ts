// The pieces of a client's text, read as the one text that the provider makes of them. Each is masked by itself too,
// so this deals only with the values that no piece shows alone. Offsets are UTF-16 units.

import type { Splice } from '../../core/edits.js';
import { firstAfter, type Range } from '../../core/offsets.js';
import { isDue, type Work } from '../../core/work.js';
import type { Detector } from '../../detect/detector.js';
import { mergeAll } from '../../detect/finding-queue.js';
import type { PendingFinding } from '../../detect/findings.js';
import { addingNames } from '../../detect/long-text.js';
import type { NameSource } from '../../detect/names.js';
import { Strength } from '../../detect/operators.js';
import type { Vault } from '../../vault/vault.js';
import { isPlainWord } from '../../vault/words.js';

/** The most of a value that is kept in view while it goes on. */
export const MAX_VALUE_LENGTH = 65_536;
/** What is read on each side of a break, for labels, names and known values. */
const CONTEXT = 256;
/** Around a seam. A full stop alone may be inside an address. */
const BEFORE_BREAK = /(?:[\n!?。！？]|\.\s)\s*$/;
const AFTER_FULL_STOP = /^\.\s/;

/** What one part has of a value, in that part's offsets. Part 0 has been sent. */
interface Slice extends Range {
  part: number;
}

const movedBy = (shift: number) => (found: PendingFinding) => ({
  ...found,
  start: found.start + shift,
  end: found.end + shift,
});

export class JoinedPieces {
  private readonly text: string;
  private readonly parts: Range[] = [];
  private values: PendingFinding[] = [];
  /** By part: the values that it shows alone. */
  private readonly own = new Map<number, Range[]>();

  /** `sent` is the end of what has left before the pieces. */
  constructor(
    private readonly detector: Detector,
    private readonly sent: string,
    pieces: readonly string[],
  ) {
    let end = 0;
    for (const { length } of [sent, ...pieces]) {
      this.parts.push({ start: end, end: end + length });
      end += length;
    }
    this.text = sent + pieces.join('');
  }

  /**
   * How many pieces could leave though more may come, best first. The patterns must be done with them. A name or a
   * known value has no horizon, so they must also end a sentence, or have enough text after them.
   */
  breaks(): number[] {
    const { text, parts, sent } = this;
    const isLong = text.length - sent.length >= 2 * CONTEXT;
    const settled = this.settledBefore(text.length);
    const [atSentence, atWord, others]: [number[], number[], number[]] = [[], [], []];
    for (let count = parts.length - 1; count > 0; count--) {
      const { end } = parts[count]!;
      if (end > settled) continue;
      const around = text.slice(end - 1, end + 1);
      if (BEFORE_BREAK.test(text.slice(Math.max(0, end - 8), end)) || AFTER_FULL_STOP.test(around))
        atSentence.push(count);
      else if (isLong && text.length - end >= CONTEXT) (/\s/.test(around) ? atWord : others).push(count);
    }
    return [...atSentence, ...atWord, ...others];
  }

  /** What a model finds in the pieces. */
  *findingNames(names: NameSource): Work<PendingFinding[]> {
    const { detector, text, sent } = this;
    const found = yield* addingNames(detector.withNames(names), [], text.slice(sent.length));
    return found.map(movedBy(sent.length));
  }

  /** Call before the methods below. If the text `isCut`, a value that it is well into counts too. */
  *reading(vault: Vault, names: readonly PendingFinding[], isCut: boolean): Work {
    const { text, detector } = this;
    const united = (values: PendingFinding[]): PendingFinding[] =>
      mergeAll(
        detector,
        values.filter(({ action }) => action.strength !== Strength.keep),
      );
    const whole = united([...(yield* vault.valuesIn(text)), ...names]);
    const from = Math.max(0, text.length - MAX_VALUE_LENGTH);
    const begun = isCut ? detector.underway(text.slice(from)).map(movedBy(from)) : [];
    // A full stop after a whole address is no part of it.
    const wholeEnd = whole.at(-1)?.end ?? 0;
    const addsMore = ({ start, end }: Range): boolean =>
      start >= wholeEnd || /[\p{L}\p{N}]/u.test(text.slice(wholeEnd, end));
    this.values = united([...whole, ...begun.filter(addsMore)]);
    for (const value of this.values)
      for (const { part } of this.slicesOf(value)) {
        if (this.own.has(part)) continue;
        const own = this.textOf(part);
        this.own.set(part, own === text ? whole : yield* vault.valuesIn(own));
        if (isDue(own.length)) yield;
      }
  }

  /** No value runs on after that many pieces. */
  canBreakAfter(count: number): boolean {
    const { end } = this.parts[count]!;
    return (this.values[firstAfter(this.values, end, 'end')]?.start ?? end) >= end;
  }

  /** The edits of the first pieces. A placeholder goes where its value starts. Throws on a blocking value. */
  *masking(vault: Vault, count: number, isGuess: boolean): Work<Splice[][]> {
    const edits = Array.from({ length: count }, (): Splice[] => []);
    for (const value of this.values) {
      if (value.start >= this.parts[count]!.end) break;
      const slices = this.slicesOf(value);
      const unsent = slices.filter(({ part }) => part > 0);
      if (!this.isNew(slices, unsent, isGuess)) continue;
      const rest = this.text.slice(Math.max(value.start, this.sent.length), value.end);
      const placeholder = vault.maskValue(rest, value);
      for (const [at, { part, start, end }] of unsent.entries())
        edits[part - 1]!.push({ start, end, replacement: at === 0 ? placeholder : '' });
      if (isDue(rest.length)) yield;
    }
    return edits;
  }

  /** What later pieces need of the text up to the end of that many. */
  contextAfter(count: number): string {
    const { end } = this.parts[count]!;
    return this.text.slice(Math.max(0, this.settledBefore(end) - CONTEXT, end - MAX_VALUE_LENGTH), end);
  }

  private settledBefore(end: number): number {
    const from = Math.max(0, end - MAX_VALUE_LENGTH);
    return from + this.detector.settledLength(this.text.slice(from, end));
  }

  private textOf(part: number): string {
    return this.text.slice(this.parts[part]!.start, this.parts[part]!.end);
  }

  private slicesOf(value: Range): Slice[] {
    const { parts } = this;
    const slices: Slice[] = [];
    for (let part = firstAfter(parts, value.start, 'end'); part < parts.length; part++) {
      const { start, end } = parts[part]!;
      if (start >= value.end) break;
      slices.push({
        part,
        start: Math.max(value.start, start) - start,
        end: Math.min(value.end, end) - start,
      });
    }
    return slices;
  }

  /** Where the pieces may be texts of their own, a value that is whole in one is not made longer by a word of the next. */
  private isNew(slices: readonly Slice[], unsent: readonly Slice[], isGuess: boolean): boolean {
    const isWhole = ({ part, start, end }: Slice): boolean =>
      this.own.get(part)!.some((value) => value.start <= start && value.end >= end);
    const isWord = ({ part, start, end }: Slice): boolean =>
      isPlainWord(
        this.textOf(part)
          .slice(start, end)
          .replace(/[.,:!?]$/, ''),
        '',
      );
    if (unsent.length === 0 || (unsent.length === 1 && isWhole(unsent[0]!))) return false;
    const mayBeApart = isGuess || unsent.length < slices.length;
    return !(mayBeApart && slices.some(isWhole) && slices.every((slice) => isWhole(slice) || isWord(slice)));
  }
}
