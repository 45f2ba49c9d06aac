// Finds values wherever they stand again. The list grows while a text is read, so it is a
// table of hashes, and no automaton.

import { applyEdits } from '../core/edits.js';
import { CommitHorizonError } from '../core/errors.js';
import { HashFilter, hasBit } from '../core/hash-filter.js';
import { EMPTY_HASH, HashIndex, hashOf, mix } from '../core/hash-index.js';
import { echoesOf, echoOf, SpelledEcho } from './echoes.js';
import type { Finding } from './types.js';

/** In UTF-16 units. For values of this length or more, a text is sampled only at every `STRIDE`th unit. */
const HEAD = 8;
const STRIDE = HEAD - 3;
/** A value like this is not a part of another word or number by chance. */
const TELLING = /^(?:\d{12,}|(?!\p{L}+$|\p{N}+$).{8,})$/su;
/** Looking for more short values one by one would cost more than reading the text for them. */
const MAX_SHORT = 16;
/** The search stays linear: it may read this many units for each of a text, and a fixed number more. */
const WORK_PER_UNIT = 64;
const FREE_WORK = 1 << 20;
/** A word of any other script may touch its neighbours. */
const SAME_WORD = /^(?:\d\d|[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}]{2})$/u;
const DIGITS = /^\d+$/;
const FULL_STOP = 0x2e;

/** An item has an echo's number in its lowest bits, then this one, and then its value's number. */
const IS_FORM = 8;
const ECHO_BITS = IS_FORM - 1;
const VALUE_SHIFT = 4;

/** A prefix has a bit for each length, modulo this, by which a value ends before twice its own. */
const LENGTH_BITS = 16;
const GOES_ON = 1 << LENGTH_BITS;

const lengthBit = (length: number): number => 1 << (length & (LENGTH_BITS - 1));

const sampleOf = (a: number, b: number, c: number, d: number): number =>
  Math.imul((a << 21) ^ (b << 14) ^ (c << 7) ^ d, 0x9e3779b1) >>> 8;

/** The first offset in strides from `from` at which the filter may have the text's sample, or else one past `to`. */
function nextSample(text: string, from: number, to: number, { bytes }: HashFilter): number {
  let at = from;
  for (; at < to; at += STRIDE) {
    const sample = sampleOf(
      text.charCodeAt(at),
      text.charCodeAt(at + 1),
      text.charCodeAt(at + 2),
      text.charCodeAt(at + 3),
    );
    if (hasBit(bytes, sample)) break;
  }
  return at;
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

/** Sorted. Ranges that overlap become one, named after the longer. */
export function unite(ranges: Finding[]): Finding[] {
  const united: Finding[] = [];
  let last: Finding | undefined;
  for (const { entity, start, end, score } of ranges.sort((a, b) => a.start - b.start)) {
    if (last === undefined || start >= last.end) {
      last = { entity, start, end, score };
      united.push(last);
    } else if (end - start > last.end - last.start) Object.assign(last, { entity, end });
    else last.end = Math.max(last.end, end);
  }
  return united;
}

/** Made with the first value, since most lists stay empty. */
class Tables {
  /** By the hash of each spelling. An echo is not kept, but spelled again when its hash is met. */
  readonly items = new HashIndex();
  /** By the hash of a spelling's first 8, 16, 32 and so on units. A search stops at one that is missing. */
  readonly prefixes = new HashIndex();
  readonly samples = new HashFilter();
  /** The hash of each head, and of each shorter spelling and its first unit. */
  readonly heads = new HashFilter();
}

export class KnownValues {
  /** Of spellings. */
  size = 0;
  /** Told of each change. Two lists that have told the same find the same. */
  onInsert: ((value: string, entity: string, spellings: number) => void) | undefined = undefined;
  /** By their number, which is never zero. */
  readonly #values = [''];
  readonly #entities = [''];
  #tables: Tables | undefined = undefined;
  /** The spellings that are shorter than a head, until there are too many to list. */
  readonly #short: string[] = [];
  #shortLengths = 0;
  #longest = 0;

  /** `hash` spares a caller who has it the second hashing. */
  entityOf(value: string, hash = hashOf(value)): string | undefined {
    const item = this.#itemAt(value, 0, value.length, hash);
    return item === 0 || item & IS_FORM ? undefined : this.#entities[item >> VALUE_SHIFT];
  }

  add(value: string, entity: string, hash = hashOf(value)): void {
    if (this.entityOf(value, hash) === undefined) this.#insert(value, entity, echoesOf(value), 0);
  }

  /** A value that restoring may write, and other forms of it. They are found, but decide no finding's entity. */
  addForms(value: string, others: readonly string[], entity: string, hash = hashOf(value)): void {
    const item = this.#itemAt(value, 0, value.length, hash);
    // Only one that was added as a value is sure to have its echoes.
    if (item === 0 || item & (IS_FORM | ECHO_BITS)) this.#insert(value, entity, echoesOf(value), IS_FORM);
    for (const form of others) if (!this.#has(form)) this.#insert(form, entity, 1, IS_FORM);
  }

  /** Those that start at `from` or later, and before `to`. They may overlap, and are in no order. */
  findIn(text: string, from = 0, to = text.length): Finding[] {
    const found: Finding[] = [];
    if (this.#tables === undefined) return found;
    if (this.#longest >= HEAD) this.#findLong(this.#tables, text, from, to, found);
    if (this.#short.length === 0) return found;
    const part = text.slice(from, to + HEAD);
    if (this.#short.length > MAX_SHORT || this.#short.some((value) => part.includes(value)))
      this.#findShort(this.#tables, text, from, to, found);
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

  #findLong(tables: Tables, text: string, from: number, to: number, found: Finding[]): void {
    const { samples, heads } = tables;
    const limit = Math.min(to, text.length - HEAD + 1);
    let work = FREE_WORK + WORK_PER_UNIT * (limit - from) + 2 * this.#longest;
    // A value that starts in a stride has one of its samples at the last unit of that.
    for (let at = from + STRIDE - 1; at - STRIDE + 1 < limit; at += STRIDE) {
      at = nextSample(text, at, limit + STRIDE - 1, samples);
      for (let start = at - STRIDE + 1; start <= at && start < limit; start++) {
        const head = hashOf(text, start, start + HEAD);
        if (heads.mayHave(head)) work -= this.#findAt(tables, text, start, head, found);
        if (work < 0)
          throw new CommitHorizonError('LIMIT_EXCEEDED', 'The text has too many near repeats of its values');
      }
    }
  }

  /** Adds the longest value that starts there, and returns how many units that took to read. */
  #findAt({ prefixes }: Tables, text: string, start: number, head: number, found: Finding[]): number {
    const most = text.length - start;
    let hash = head;
    let length = HEAD;
    let compared = 0;
    let best = 0;
    let end = start;
    for (let lengths = prefixes.first(hash); lengths !== 0; lengths = prefixes.first(hash)) {
      const next = length * 2;
      for (; length < next && lengths !== 0; length++) {
        if (lengths & lengthBit(length)) {
          if (next - length <= LENGTH_BITS) lengths ^= lengthBit(length);
          const item = this.#itemAt(text, start, start + length, hash);
          if (item !== 0) compared += length >> 3;
          if (item !== 0 && !isPartOfMore(text, start, start + length)) {
            best = item;
            end = start + length;
          }
        }
        if (length === most) lengths = 0;
        else hash = mix(hash, text.charCodeAt(start + length));
      }
      if ((lengths & GOES_ON) === 0) break;
    }
    if (best !== 0) found.push({ entity: this.#entities[best >> VALUE_SHIFT]!, start, end, score: 1 });
    return length + compared;
  }

  #findShort({ heads }: Tables, text: string, from: number, to: number, found: Finding[]): void {
    for (let start = from; start < to && start < text.length; start++) {
      let hash = mix(EMPTY_HASH, text.charCodeAt(start));
      if (!heads.mayHave(hash)) continue;
      for (let end = start + 1, lengths = this.#shortLengths >> 1; lengths !== 0; end++, lengths >>= 1) {
        const item = lengths & 1 && heads.mayHave(hash) ? this.#itemAt(text, start, end, hash) : 0;
        if (item !== 0 && !isPartOfMore(text, start, end))
          found.push({ entity: this.#entities[item >> VALUE_SHIFT]!, start, end, score: 1 });
        if (end === text.length) break;
        hash = mix(hash, text.charCodeAt(end));
      }
    }
  }

  #has(value: string): boolean {
    return this.#itemAt(value, 0, value.length, hashOf(value)) !== 0;
  }

  #spellingOf(item: number): string {
    const value = this.#values[item >> VALUE_SHIFT]!;
    return item & ECHO_BITS ? echoOf(value, item & ECHO_BITS) : value;
  }

  /** Zero if that part of the text is no spelling. */
  #itemAt(text: string, start: number, end: number, hash: number): number {
    if (this.#tables === undefined) return 0;
    const { items } = this.#tables;
    let item = items.first(hash);
    while (item !== 0 && this.#spellingOf(item) !== text.slice(start, end)) item = items.next();
    return item;
  }

  #insert(value: string, entity: string, echoes: number, isForm: number): void {
    this.#tables ??= new Tables();
    const { items } = this.#tables;
    const first = ((this.#values.push(value) - 1) << VALUE_SHIFT) | isForm;
    this.#entities.push(entity);
    this.onInsert?.(value, entity, (echoes << VALUE_SHIFT) | isForm);
    for (let echo = 0; echoes >> echo !== 0; echo++) {
      if ((echoes & (1 << echo)) === 0) continue;
      const spelled = new SpelledEcho(value, echo);
      let old = items.first(this.#lay(this.#tables, spelled));
      while (old !== 0 && this.#spellingOf(old) !== echoOf(value, echo)) old = items.next();
      if (old === 0 || (old & IS_FORM) > isForm) items.put(first | echo);
      if (old !== 0) continue;
      this.size++;
      if (spelled.length < HEAD && this.#short.length <= MAX_SHORT) this.#short.push(echoOf(value, echo));
    }
  }

  /** Lays the way by which a search gets to a spelling, and returns its hash. */
  #lay({ prefixes, samples, heads }: Tables, { units, length }: SpelledEcho): number {
    this.#longest = Math.max(this.#longest, length);
    let hash = EMPTY_HASH;
    let at = 0;
    for (let prefix = HEAD; prefix <= length; prefix *= 2) {
      for (; at < prefix; at++) hash = mix(hash, units[at]!);
      const old = prefixes.first(hash);
      prefixes.put(old | (length < prefix * 2 ? lengthBit(length) : GOES_ON));
      if (prefix > HEAD) continue;
      heads.add(hash);
      for (let unit = 0; unit < STRIDE; unit++)
        samples.add(sampleOf(units[unit]!, units[unit + 1]!, units[unit + 2]!, units[unit + 3]!));
    }
    for (; at < length; at++) hash = mix(hash, units[at]!);
    if (length < HEAD) {
      this.#shortLengths |= 1 << length;
      heads.add(hash);
      heads.add(mix(EMPTY_HASH, units[0]!));
    }
    return hash;
  }
}
