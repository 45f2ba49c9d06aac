// Finds values wherever they stand again. The list grows while a text is read, so it is a
// table of hashes, and no automaton.

import { applyEdits } from '../core/edits.js';
import { CommitHorizonError } from '../core/errors.js';
import type { Finding } from './types.js';

/** A value is looked up by this many UTF-16 units at its start. */
const HEAD = 3;
/** A text that has no value shorter than this is sampled only at every `STRIDE`th unit. */
const SAMPLED_LENGTH = 8;
const STRIDE = SAMPLED_LENGTH - 3;
/** A value like this is not a part of another word or number by chance. */
const TELLING = /^(?:\d{12,}|(?!\p{L}+$|\p{N}+$).{8,})$/su;
/** Looking for more short values one by one would cost more than sampling saves. */
const MAX_SHORT = 16;
const FILTER_BITS = 1 << 15;
/** The search stays linear: it may compare this many units for each of a text, and a fixed number more. */
const WORK_PER_UNIT = 256;
const FREE_WORK = 1 << 20;
/** A word of any other script may touch its neighbours. */
const SAME_WORD = /^(?:\d\d|[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}]{2})$/u;

const mix = (hash: number, code: number): number => (Math.imul(hash, 0x2c1b3c6d) + code) & 0x3fffffff;
const bitOf = (hash: number): number => (Math.imul(hash, 0x9e3779b1) >>> 17) & (FILTER_BITS - 1);

function headOf(text: string, at: number, length: number): number {
  let hash = length;
  for (let unit = 0; unit < length; unit++) hash = mix(hash, text.charCodeAt(at + unit));
  return hash;
}

const hasBit = (filter: Uint8Array, hash: number): boolean =>
  (filter[bitOf(hash) >> 3]! & (1 << (bitOf(hash) & 7))) !== 0;

function setBit(filter: Uint8Array, hash: number): void {
  filter[bitOf(hash) >> 3]! |= 1 << (bitOf(hash) & 7);
}

const sampleAt = (text: string, at: number): number =>
  (text.charCodeAt(at) << 21) ^
  (text.charCodeAt(at + 1) << 14) ^
  (text.charCodeAt(at + 2) << 7) ^
  text.charCodeAt(at + 3);

/** With the head, it tells most texts from a value before any is compared. */
const outlineOf = (head: number, text: string, end: number, length: number): number =>
  mix(mix(mix(head, length), text.charCodeAt(end - 1)), text.charCodeAt(end - 1 - (length >> 1)));

/** A written-out line break or a percent-encoded character ends a word too. */
export const joins = (text: string, at: number): boolean =>
  SAME_WORD.test(text.slice(Math.max(0, at - 1), at + 1)) &&
  !/(?:\\[nrt]|%[\dA-F]{2})$/i.test(text.slice(Math.max(0, at - 3), at));

const DIGITS = /^\d+$/;
const GROUPED_NUMBER = /^\+?(?:[ ().-]*\d){9,}$/;
const HTML_ESCAPES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
};

const isInDecimal = (text: string, start: number, end: number): boolean =>
  /^\d\.$/.test(text.slice(Math.max(0, start - 2), start)) || /^\.\d$/.test(text.slice(end, end + 2));

export const unicodeEscape = (unit: string): string =>
  `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

const componentOf = (value: string): string => encodeURIComponent(value.replace(/\p{Surrogate}/gu, '\ufffd'));

/** Also the marks that would end a Markdown link or a quoted string. */
export const percentEncoded = (value: string): string =>
  componentOf(value).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** How a tool may echo a value: in a URL, in HTML, in JSON from Python or Go, or as bare digits. */
function echoesOf(value: string): string[] {
  return [
    componentOf(value),
    percentEncoded(value),
    value.replace(/[&<>"]/g, (mark) => HTML_ESCAPES[mark]!),
    value.replace(/[\x80-\uffff]/g, unicodeEscape),
    value.replace(/[&<>]/g, unicodeEscape),
    GROUPED_NUMBER.test(value) ? value.replace(/\D/g, '') : value,
  ];
}

/** Sorted. Ranges that overlap become one, named after the longer. */
export function unite(ranges: Finding[]): Finding[] {
  const united: Finding[] = [];
  for (const { entity, start, end, score } of ranges.sort((a, b) => a.start - b.start)) {
    const last = united.at(-1);
    if (last === undefined || start >= last.end) united.push({ entity, start, end, score });
    else if (end - start > last.end - last.start) Object.assign(last, { entity, end });
    else last.end = Math.max(last.end, end);
  }
  return united;
}

export class KnownValues {
  readonly #entities = new Map<string, string>();
  /** Those that only `addForms` gave. */
  readonly #forms = new Set<string>();
  /** By the hash of a head: the lengths of the values that have it, longest first. */
  readonly #lengths = new Map<number, number[]>();
  readonly #headLengths: number[] = [];
  #filter: Uint8Array | undefined = undefined;
  #samples: Uint8Array | undefined = undefined;
  readonly #short: string[] = [];

  get size(): number {
    return this.#entities.size;
  }

  entityOf(value: string): string | undefined {
    return this.#forms.has(value) ? undefined : this.#entities.get(value);
  }

  add(value: string, entity: string): void {
    if (this.entityOf(value) !== undefined) return;
    for (const echo of [value, ...echoesOf(value)])
      if (this.#forms.delete(echo) || !this.#entities.has(echo)) this.#insert(echo, entity);
  }

  /** A value that restoring may write, and other forms of it. They are found, but decide no finding's entity. */
  addForms(value: string, others: readonly string[], entity: string): void {
    for (const form of this.#entities.has(value) ? others : [value, ...echoesOf(value), ...others]) {
      if (this.#entities.has(form)) continue;
      this.#forms.add(form);
      this.#insert(form, entity);
    }
  }

  /** They may overlap, and are in no order. */
  findIn(text: string, from = 0, to = text.length): Finding[] {
    const found: Finding[] = [];
    let work = FREE_WORK + WORK_PER_UNIT * (to - from);
    const piece = text.slice(from, to + SAMPLED_LENGTH);
    const mayHaveShort = this.#short.length > MAX_SHORT || this.#short.some((value) => piece.includes(value));
    const samples = mayHaveShort ? undefined : this.#samples;
    for (const headLength of this.#headLengths) {
      const filter = this.#filter!;
      for (let start = from; start < to && start + headLength <= text.length; start++) {
        // A value that starts here or in the next few units has one of its samples at the last of them.
        if (samples !== undefined && start % STRIDE === 0)
          while (
            start < to &&
            start + SAMPLED_LENGTH < text.length &&
            !hasBit(samples, sampleAt(text, start + STRIDE - 1))
          )
            start += STRIDE;
        if (start >= to) break;
        const head = headOf(text, start, headLength);
        if (!hasBit(filter, head)) continue;
        for (const length of this.#lengths.get(head) ?? []) {
          const end = start + length;
          const mayMatch = end <= text.length && hasBit(filter, outlineOf(head, text, end, length));
          work -= mayMatch ? length : 1;
          const entity = mayMatch ? this.#entityAt(text, start, end) : undefined;
          if (entity === undefined) continue;
          found.push({ entity, start, end, score: 1 });
          break;
        }
        if (work < 0)
          throw new CommitHorizonError('LIMIT_EXCEEDED', 'The text has too many near repeats of its values');
      }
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

  #insert(value: string, entity: string): void {
    this.#entities.set(value, entity);
    const { length } = value;
    const headLength = Math.min(HEAD, length);
    const head = headOf(value, 0, headLength);
    const lengths = this.#lengths.get(head) ?? [];
    if (!lengths.includes(length))
      this.#lengths.set(
        head,
        [...lengths, length].sort((a, b) => b - a),
      );
    if (!this.#headLengths.includes(headLength)) this.#headLengths.push(headLength);
    this.#filter ??= new Uint8Array(FILTER_BITS / 8);
    setBit(this.#filter, head);
    setBit(this.#filter, outlineOf(head, value, length, length));
    this.#samples ??= new Uint8Array(FILTER_BITS / 8);
    if (length < SAMPLED_LENGTH) this.#short.push(value);
    else for (let at = 0; at < STRIDE; at++) setBit(this.#samples, sampleAt(value, at));
  }

  #entityAt(text: string, start: number, end: number): string | undefined {
    const value = text.slice(start, end);
    const entity = this.#entities.get(value);
    if (entity === undefined || TELLING.test(value)) return entity;
    if (DIGITS.test(value) && isInDecimal(text, start, end)) return undefined;
    return joins(text, start) || joins(text, end) ? undefined : entity;
  }
}
