// The values of one scope that only their context gave away. They come back in summaries and trimmed history with
// no label, so they stay masked. The store has them as a log, which each replica follows.

import { KnownValues } from '../../detect/known-values.js';
import type { Finding } from '../../detect/types.js';
import { LEAD_LENGTH } from '../../stream/journal.js';
import type { Address, Records } from '../stores/records.js';

export interface Remembered {
  entity: string;
  value: string;
  /** Set if it could be any word or number. It is then masked only in this place, where we restored it. */
  place?: string;
  /** It orders the log: a request that had seen less went out without this. */
  at: number;
  /** When it was last written, in milliseconds since 1970. */
  usedAt: number;
}

export type ToRemember = Pick<Remembered, 'entity' | 'value' | 'place'>;

export interface Recalled extends Finding {
  remembered: Remembered;
}

/** Of the sealed log. Past it, the older half goes. */
const MAX_LOG_LENGTH = 1024 * 1024;
const MAX_VALUES_IN_LINE = 128;
/** The end of what was read is read again, which shows whether the log is still the same. */
const OVERLAP = 32;

/** A shorter lead says too little, unless it starts its text. */
const TELLING_LEAD = /\S.*\S.*\S.*\S/s;
/** Where a quoted answer starts. */
const QUOTE_START = /(?:^|\n[ \t>]*|\\n|: "?)$/;
const MAX_SHORT_PLACES = 32;

/** Near the start of a text, little stands before a value. The `key` of a call's argument then counts too. */
export const placeOf = (lead: string, key: string): string =>
  lead.length < LEAD_LENGTH ? `${key}\0${lead}` : lead;

/** The text may stand in another, as in a transcript or a summary. `keyOf` gives that of the argument which it is. */
function isAtShortPlace(place: string, before: string, keyOf: () => string): boolean {
  const [key, lead] = place.split('\0') as [string, string];
  if (!before.endsWith(lead)) return false;
  const head = before.slice(0, before.length - lead.length);
  if (TELLING_LEAD.test(lead)) return true;
  if (key === '') return QUOTE_START.test(head) && keyOf() === '';
  if (head === '') return key === keyOf();
  // A call that was written out as JSON.
  return key.startsWith('[')
    ? /[[,] ?\\*"$/.test(head)
    : /"([^"\\]+)\\*": ?\\*"$/.exec(head)?.[1] === key.slice(1);
}

/** The last step of a JSON path. An answer has no path. */
export const keyIn = (path: string | undefined): string => /[.[][^.[]*$/.exec(path ?? '')?.[0] ?? '';

export const idOf = ({ value, place }: Pick<Remembered, 'value' | 'place'>): string =>
  place === undefined ? value : `${place}\0${value}`;

let copies = 0;

/** One replica's copy of the log. It only grows: if the log is cut or has expired, a new copy takes its place. */
export class ScopeValues {
  /** No other copy in the process has it. */
  readonly id = ++copies;
  /** The highest `at` so far. */
  seen = 0;
  /** The lowest `at` of each line that came after one as high, as a slow writer's does. */
  readonly late: number[] = [];
  /** How much of the sealed log it has. */
  length = 0;
  private tail = '';
  /** Each value is its own entity, so that a match of any of its spellings names it. */
  readonly #known = new KnownValues();
  /** Each with how long the log was once it had that. */
  readonly #byKey = new Map<string, Remembered & { end: number }>();

  /** By value: its places near the start of a text. */
  readonly #shortPlaces = new Map<string, string[]>();

  constructor(
    private readonly records: Records,
    private readonly address: Address,
  ) {}

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  /** The copy that is up to date, which is this one as a rule. */
  async follow(): Promise<ScopeValues> {
    const { records, address, length, tail } = this;
    const read = await records.readSealed(address.name, length - tail.length);
    if (!read.startsWith(tail)) return new ScopeValues(records, address).follow();
    // Another request may have got further meanwhile.
    const added = read.slice(tail.length + this.length - length);
    for (const line of added.split(/(?=\n)/)) {
      const [values = []] = records.open<Remembered[]>(address.name, line);
      this.length += line.length;
      this.tail = (this.tail + line).slice(-OVERLAP);
      const { seen } = this;
      const lowest = Math.min(...values.map((each) => this.take(each)));
      if (lowest <= seen) this.late.push(lowest);
    }
    return this;
  }

  /** A client may keep an answer in pieces, so `earlier` is the end of the text that this one may go on from. */
  findIn(text: string, from: number, to: number, earlier: string, keyOf: () => string): Recalled[] {
    const inPlace = (value: string, start: number): Remembered | undefined => {
      const own = text.slice(Math.max(0, start - 2 * LEAD_LENGTH), start);
      const befores = start < LEAD_LENGTH && earlier !== '' ? [own, earlier + own] : [own];
      const places = befores.flatMap((before) => [
        before.slice(-LEAD_LENGTH),
        ...(this.#shortPlaces.get(value) ?? []).filter((place) => isAtShortPlace(place, before, keyOf)),
      ]);
      return places.map((place) => this.#byKey.get(idOf({ value, place }))).find(Boolean);
    };
    return this.#known.findIn(text, from, to).flatMap(({ entity: value, ...found }) => {
      const remembered = this.#byKey.get(value) ?? inPlace(value, found.start);
      return remembered === undefined ? [] : [{ ...found, entity: remembered.entity, remembered }];
    });
  }

  /** The `at` of the value with that id. Undefined if the log has none. */
  atOf(id: string): number | undefined {
    return this.#byKey.get(id)?.at;
  }

  /** True if it has any of its values, in whatever place. */
  mayBeIn(text: string, from: number, to: number): boolean {
    return this.#known.findIn(text, from, to).length > 0;
  }

  /** Adds those that are new, and writes again those that would soon be lost. */
  async keep(values: readonly ToRemember[]): Promise<void> {
    const usedAt = Date.now();
    const due = new Map<string, Remembered>();
    for (const { entity, value, place } of values) {
      const key = idOf({ value, place });
      const old = this.#byKey.get(key);
      if (old !== undefined && !this.isAging(old, usedAt)) continue;
      due.set(key, {
        entity: old?.entity ?? entity,
        value,
        place,
        at: old?.at ?? Math.max(usedAt, this.seen + 1),
        usedAt,
      });
    }
    const all = [...due.values()];
    for (let from = 0; from < all.length; from += MAX_VALUES_IN_LINE)
      await this.records.add(this.address, all.slice(from, from + MAX_VALUES_IN_LINE), MAX_LOG_LENGTH);
  }

  private isAging({ usedAt, end }: Remembered & { end: number }, now: number): boolean {
    const isNextToGo = this.length > MAX_LOG_LENGTH * 0.75 && end < MAX_LOG_LENGTH * 0.6;
    return isNextToGo || now - usedAt > this.records.ttlMs / 2;
  }

  /** Returns from when on it applies, if that is news. */
  private take(remembered: Remembered): number {
    const key = idOf(remembered);
    const old = this.#byKey.get(key);
    this.seen = Math.max(this.seen, remembered.at);
    if (Date.now() - remembered.usedAt > this.records.ttlMs) return Infinity;
    const first = old !== undefined && old.at <= remembered.at ? old : remembered;
    this.#byKey.set(key, { ...first, usedAt: remembered.usedAt, end: this.length });
    const { value, place } = remembered;
    this.#known.add(value, value);
    if (old === undefined && place?.includes('\0'))
      this.#shortPlaces.set(value, [...(this.#shortPlaces.get(value) ?? []), place].slice(-MAX_SHORT_PLACES));
    return first === old ? Infinity : remembered.at;
  }
}
