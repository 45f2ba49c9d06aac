// Finds values and their echoes wherever they stand again. The tables are in native/vault/known_values.h.

import { applyEdits } from '../core/edits.js';
import { CommitHorizonError } from '../core/errors.js';
import { firstAfter, type Range } from '../core/offsets.js';
import { addon, type KnownHandle, type KnownPlaces } from '../native.js';
import type { Finding } from './types.js';

/** A value like this is not a part of another word or number by chance. */
const TELLING = /^(?:\d{12,}|(?!\p{L}+$|\p{N}+$).{8,})$/su;
/** A word of any other script may touch its neighbours. */
const SAME_WORD = /^(?:\d\d|[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}]{2})$/u;
const DIGITS = /^\d+$/;
const FULL_STOP = 0x2e;

/** An item stands for a spelling. It has an echo's number in its lowest bits, then this one, then its value's number. */
const IS_FORM = 8;
const NUMBER_SHIFT = 4;
const Kind = { value: 0, formWithEchoes: 1, form: 2 } as const;
const Count = { values: 0, spellings: 1, longest: 2, length: 3 } as const;
const Outcome = { done: 0, needsMoreText: 1, tooManyNearRepeats: 2 } as const;
/** In UTF-16 units. Of the spellings that have this many or more, only the longest at each start is found. */
const HEAD = 8;
/** A search first reads this many units past its end, which most values do not outlast. */
const FIRST_REACH = 512;
/** Unknown to whoever writes the values, so that they cannot be chosen to collide. */
const SEED = [Math.random() * 2 ** 32, Math.random() * 2 ** 32] as const;

export type KnownChange = [value: string, entity: string, kind: number];

/** The number of the value that the item is, or zero if it is only an echo or a form of one. */
export const valueNumberOf = (item: number): number =>
  item & ((1 << NUMBER_SHIFT) - 1) ? 0 : item >>> NUMBER_SHIFT;

let sharedPlaces = new Uint32Array(0);

/** Some of the ranges, cut to the part of their text from `from` to `to`. They last until the next call. */
function placesOf(
  ranges: readonly Range[],
  first: number,
  last: number,
  from: number,
  to: number,
): KnownPlaces {
  const length = 3 * (last - first);
  if (sharedPlaces.length < length) sharedPlaces = new Uint32Array(2 * length);
  for (let index = first, at = 0; index < last; index++, at += 3) {
    const { start, end } = ranges[index]!;
    sharedPlaces[at] = Math.max(start, from) - from;
    sharedPlaces[at + 1] = Math.min(end, to) - from;
  }
  return sharedPlaces.subarray(0, length);
}

/** A space, a mark or the outside of the text. */
const isBreak = (unit: number): boolean => !(unit > 0x40 || (unit >= 0x30 && unit <= 0x39));

/** A written-out line break or a percent-encoded character ends a word too. */
export const joins = (text: string, at: number): boolean =>
  at > 0 &&
  at < text.length &&
  !isBreak(text.charCodeAt(at - 1)) &&
  !isBreak(text.charCodeAt(at)) &&
  SAME_WORD.test(text.slice(at - 1, at + 1)) &&
  !/(?:\\[nrt]|%[\dA-F]{2})$/i.test(text.slice(Math.max(0, at - 3), at));

const isInDecimal = (text: string, start: number, end: number): boolean =>
  (start > 1 && text.charCodeAt(start - 1) === FULL_STOP && DIGITS.test(text[start - 2]!)) ||
  (end + 1 < text.length && text.charCodeAt(end) === FULL_STOP && DIGITS.test(text[end + 1]!));

/** The value is there by chance, as a part of a longer word or number. */
function isPartOfMore(text: string, start: number, end: number): boolean {
  const isPart =
    joins(text, start) ||
    joins(text, end) ||
    (isInDecimal(text, start, end) && DIGITS.test(text.slice(start, end)));
  return isPart && !TELLING.test(text.slice(start, end));
}

/** Sorted. Ranges that overlap become a new one, named after the longer. */
export function unite(ranges: Finding[]): Finding[] {
  const united: Finding[] = [];
  let last: Finding | undefined;
  for (const range of ranges.sort((a, b) => a.start - b.start)) {
    if (last === undefined || range.start >= last.end) {
      last = range;
      united.push(last);
      continue;
    }
    const { entity }: Finding = range.end - range.start > last.end - last.start ? range : last;
    last = { entity, start: last.start, end: Math.max(last.end, range.end), score: last.score };
    united[united.length - 1] = last;
  }
  return united;
}

/** Made with the first value, since most lists stay empty. */
class Tables {
  readonly blocks: ArrayBuffer[] = [];
  readonly handle: KnownHandle = addon.openKnown(this.blocks, ...SEED);
  readonly counts = new Uint32Array(this.handle, 0, Count.length);
}

export class KnownValues {
  /** By a value's number, which is never zero. */
  readonly #entities = [''];
  /** The same, for those that were added as forms. */
  #kinds: Map<number, number> | undefined = undefined;
  #tables: Tables | undefined = undefined;

  /** Of spellings. */
  get size(): number {
    return this.#tables?.counts[Count.spellings] ?? 0;
  }

  /** How many additions have changed it. */
  get changes(): number {
    return this.#entities.length - 1;
  }

  /** Those after the first `count`. Two lists that have had the same changes find the same. */
  changesAfter(count: number): KnownChange[] {
    return this.#entities.slice(count + 1).map((entity, at) => {
      const number = count + 1 + at;
      return [this.spellingAt(number << NUMBER_SHIFT), entity, this.#kinds?.get(number) ?? Kind.value];
    });
  }

  /** Makes changes that another list had after the same ones as this. */
  repeat(changes: readonly KnownChange[]): void {
    for (const [value, entity, kind] of changes) this.#add(value, entity, kind);
  }

  /** Stands for a value or an echo of one, for as long as the list lives. Zero for any other text. */
  itemOf(text: string): number {
    const item = this.#tables === undefined ? 0 : addon.knownItem(this.#tables.handle, text);
    return item & IS_FORM ? 0 : item;
  }

  entityOf(value: string): string | undefined {
    const item = this.itemOf(value);
    return item === 0 ? undefined : this.entityAt(item);
  }

  entityAt(item: number): string {
    return this.#entities[item >>> NUMBER_SHIFT]!;
  }

  spellingAt(item: number): string {
    return addon.knownSpelling(this.#tables!.handle, item);
  }

  /** Returns its item. The list keeps a copy, so the value may be a part of a longer string. */
  add(value: string, entity: string): number {
    return this.#add(value, entity, Kind.value);
  }

  /** What `add` does for the sorted findings from `first` up to `last`, in one call. It sets their `items`. */
  addAll(text: string, findings: readonly Finding[], first: number, last: number, items: Uint32Array): void {
    this.#tables ??= new Tables();
    const [from, to] = [findings[first]!.start, findings[last - 1]!.end];
    const places = placesOf(findings, first, last, from, to);
    addon.addAllKnown(this.#tables.handle, this.#tables.blocks, text.slice(from, to), places);
    for (let index = first, at = 2; index < last; index++, at += 3) {
      const item = places[at]!;
      items[index] = item;
      if (item >>> NUMBER_SHIFT === this.#entities.length) this.#entities.push(findings[index]!.entity);
    }
  }

  /** A value that restoring may write, and other forms of it. They are found, but decide no finding's entity. */
  addForms(value: string, others: readonly string[], entity: string): void {
    this.#add(value, entity, Kind.formWithEchoes);
    for (const form of others) this.#add(form, entity, Kind.form);
  }

  /**
   * Those that start at `from` or later, and before `to`. They may overlap, and are in no order. One that lies
   * inside one of the `covered` ranges, which are sorted and apart, is left out.
   */
  findIn(text: string, from = 0, to = text.length, covered: readonly Range[] = []): Finding[] {
    const found: Finding[] = [];
    const places = this.#tables && this.#placesIn(this.#tables, text, from, to, covered);
    if (places === undefined) return found;
    for (let at = 0; at < places.length; at += 3) {
      const [start, end] = [from + places[at]!, from + places[at + 1]!];
      if (isPartOfMore(text, start, end)) continue;
      if (end - start >= HEAD && found.at(-1)?.start === start) found.pop();
      found.push({ entity: this.entityAt(places[at + 2]!), start, end, score: 1 });
    }
    return found;
  }

  /** For a name in a log, such as a JSON path: `*` takes the place of each value. */
  hiddenIn(name: string): string {
    try {
      return applyEdits(
        name,
        0,
        unite(this.findIn(name)).map((range) => ({ ...range, replacement: '*' })),
      );
    } catch {
      return '*';
    }
  }

  #add(value: string, entity: string, kind: number): number {
    this.#tables ??= new Tables();
    const { handle, blocks, counts } = this.#tables;
    const item = addon.addKnown(handle, blocks, value, kind);
    if (counts[Count.values] === this.#entities.length) {
      this.#entities.push(entity);
      if (kind !== Kind.value) {
        this.#kinds ??= new Map();
        this.#kinds.set(this.changes, kind);
      }
    }
    return item;
  }

  /** Counted from `from`. */
  #placesIn(
    { handle, counts }: Tables,
    text: string,
    from: number,
    to: number,
    covered: readonly Range[],
  ): KnownPlaces | undefined {
    const first = firstAfter(covered, from, 'end');
    const last = firstAfter(covered, to - 1, 'start');
    for (let reach = FIRST_REACH; ; reach *= 4) {
      const end = Math.min(text.length, to + Math.min(reach, counts[Count.longest]!));
      const part = text.slice(from, end);
      const isCut = end < text.length && reach < counts[Count.longest]!;
      const result =
        first < last
          ? addon.findKnown(handle, part, to - from, isCut, placesOf(covered, first, last, from, end))
          : addon.findKnown(handle, part, to - from, isCut);
      if (typeof result !== 'number') return result;
      if (result === Outcome.done) return undefined;
      if (result === Outcome.tooManyNearRepeats)
        throw new CommitHorizonError('LIMIT_EXCEEDED', 'The text has too many near repeats of its values');
    }
  }
}
