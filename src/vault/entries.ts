// The values of one vault. They stand in private fields, so that no log of a vault or a stream shows one.

import type { KeyObject } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import { HashIndex, hashOf } from '../core/hash-index.js';
import { escapeJson } from '../core/offsets.js';
import { KnownValues } from '../detect/known-values.js';
import type { Holder } from '../formats/request.js';
import { type Entry, type JsonForm, LiveEntry } from './entry.js';
import { CODE_LENGTH, PlaceholderMaker } from './placeholder.js';
import { decodedValue, restoredForms } from './places/encodings.js';
import { mayBeNumber } from './places/json-types.js';
import type { Surroundings } from './places/surroundings.js';

export type { Entry };

/** One edit leaves one of a code's ends as it was. */
const END_LENGTH = 5;

const agrees = (earlier: unknown, later: unknown): boolean =>
  earlier === undefined || later === undefined || earlier === later;

const frozenLists = new Map<Holder, readonly Holder[]>();

/** Entries share it until they have a second holder or a relative. */
function onlyHolder(holder: Holder): readonly Holder[] {
  if (!frozenLists.has(holder)) frozenLists.set(holder, Object.freeze([holder]));
  return frozenLists.get(holder)!;
}

function ownHolders(entry: LiveEntry): Holder[] {
  if (Object.isFrozen(entry.holders)) entry.holders = [...entry.holders];
  return entry.holders as Holder[];
}

/** The first one or two characters of a code. */
const headOf = (code: string, length: number): number =>
  code.charCodeAt(0) | (length > 1 ? code.charCodeAt(1) << 16 : 0);

export class Entries {
  readonly known = new KnownValues();
  hasNumbers = false;
  /** Of its placeholders. */
  readonly names = new Set<string>();
  readonly #maker: PlaceholderMaker;
  /** An index has an entry's position here, plus one. */
  readonly #all: LiveEntry[] = [];
  readonly #byCodeStart = new HashIndex();
  readonly #byCodeEnd = new HashIndex();
  readonly #heads = new Set<number>();
  /** Only the first entry of each value. */
  readonly #byValue = new HashIndex();
  readonly #laterVariants = new Map<LiveEntry, LiveEntry[]>();
  /** By the decoded value: the first entry that has it in some encoding. */
  readonly #byDecoded = new HashIndex();

  constructor(key: KeyObject, scope: string) {
    this.#maker = new PlaceholderMaker(key, scope);
  }

  get size(): number {
    return this.#all.length;
  }

  /** In the order in which they were issued. It is no copy, and so grows. */
  all(): readonly Entry[] {
    return this.#all;
  }

  get(code: string): Entry | undefined {
    return this.#withCode(code);
  }

  placeholderOf({ entity, code }: Entry): string {
    return this.#maker.prefixOf(entity) + code;
  }

  /** A code starts with the first two characters of the text, or with its only one. */
  hasCodeLike(text: string): boolean {
    return text !== '' && this.#heads.has(headOf(text, text.length));
  }

  /** All whose code may be one edit away, some of them twice. */
  near(code: string): Entry[] {
    const near: Entry[] = [];
    for (const [index, from] of [
      [this.#byCodeStart, 0],
      [this.#byCodeEnd, code.length - END_LENGTH],
    ] as const)
      for (let item = index.first(hashOf(code, from, from + END_LENGTH)); item !== 0; item = index.next())
        near.push(this.#all[item - 1]!);
    return near;
  }

  /**
   * A value keeps the entity that it had first, so that history comes back as the model wrote it. One with a
   * `source` is a part of a text.
   */
  issue(found: string, value: string, form: JsonForm, holder: Holder, source?: Surroundings): LiveEntry {
    const hash = hashOf(value);
    const first = this.#find(this.#byValue, hash, 'value', value);
    let entry = first && this.#variantOf(first, form);
    if (entry === undefined) {
      const knownAs = this.known.entityOf(value, hash);
      const entity = first?.entity ?? (source && knownAs) ?? found;
      const variant = first === undefined ? '' : JSON.stringify([form.isNumber, form.spelling]);
      const code = this.#maker.codeOf(entity, value, variant);
      const name = this.#maker.nameOf(entity);
      const isEscaped = source !== undefined && source.depth > Number(form.spelling !== undefined);
      const decoded =
        first === undefined ? decodedValue(name, value, source?.before ?? '', isEscaped) : first.decoded;
      entry = new LiveEntry(
        entity,
        value,
        name,
        code,
        onlyHolder(holder),
        decoded === value ? undefined : decoded,
      );
      const relative = first ?? this.#relativeOf(entry, hash);
      if (relative !== undefined) entry.holders = ownHolders(relative);
      if (!this.#insert(entry, first, hash))
        throw new CommitHorizonError('INTERNAL', 'Two values have one placeholder');
      if (knownAs === undefined) this.known.add(value, entity, hash);
      this.#knowForms(entry, hash);
    }
    entry.isNumber ??= form.isNumber;
    entry.spelling ??= form.spelling;
    this.hasNumbers ||= form.isNumber === true;
    // A call that repeats a value does not show it to the user.
    const isRepeat = holder === 'call' && entry.holders.length > 0;
    if (!isRepeat && !entry.holders.includes(holder)) ownHolders(entry).push(holder);
    return entry;
  }

  /** Notes that the request has `text` for the entry, in these surroundings. */
  note(entry: LiveEntry, text: string, surroundings: Surroundings): void {
    if (entry.note(text, surroundings) && text !== entry.value) this.#know(text, entry.entity);
  }

  /** For an entry that was saved. */
  add(saved: Entry): void {
    const entry = LiveEntry.from(saved);
    const { value, entity } = entry;
    const hash = hashOf(value);
    const first = this.#find(this.#byValue, hash, 'value', value);
    const holders = ownHolders(first ?? this.#relativeOf(entry, hash) ?? entry);
    for (const holder of saved.holders) if (!holders.includes(holder)) holders.push(holder);
    entry.holders = holders;
    this.hasNumbers ||= mayBeNumber(saved);
    this.#withCode(entry.code)?.learnTypes(saved);
    if (!this.#insert(entry, first, hash)) return;
    this.known.add(value, entity, hash);
    this.#knowForms(entry, hash);
    for (const { text } of saved.writings ?? []) if (text !== undefined) this.#know(text, entity);
  }

  #find(
    index: HashIndex,
    hash: number,
    key: 'code' | 'value' | 'decoded',
    text: string,
  ): LiveEntry | undefined {
    for (let item = index.first(hash); item !== 0; item = index.next())
      if (this.#all[item - 1]![key] === text) return this.#all[item - 1];
    return undefined;
  }

  #withCode(code: string): LiveEntry | undefined {
    return this.#find(this.#byCodeStart, hashOf(code, 0, END_LENGTH), 'code', code);
  }

  /** A number and a string share an entry, since prose could not tell them apart. Saved history may have one for each. */
  #variantOf(first: LiveEntry, form: JsonForm): LiveEntry | undefined {
    if (agrees(first.isNumber, form.isNumber) && agrees(first.spelling, form.spelling)) return first;
    const alike = [first, ...(this.#laterVariants.get(first) ?? [])].filter(({ spelling }) =>
      agrees(spelling, form.spelling),
    );
    return alike.find(({ isNumber }) => agrees(isNumber, form.isNumber)) ?? alike[0];
  }

  /** An entry that has the same value in another encoding. `hash` is that of the value. */
  #relativeOf({ decoded, value }: LiveEntry, hash: number): LiveEntry | undefined {
    if (decoded === undefined) return this.#find(this.#byDecoded, hash, 'decoded', value);
    const decodedHash = hashOf(decoded);
    const plain = this.#find(this.#byValue, decodedHash, 'value', decoded);
    if (plain !== undefined && plain.decoded === undefined) return plain;
    return this.#find(this.#byDecoded, decodedHash, 'decoded', decoded);
  }

  /** False if its code is taken. `first` is the first entry of its value, and `hash` that value's. */
  #insert(entry: LiveEntry, first: LiveEntry | undefined, hash: number): boolean {
    const { code, decoded } = entry;
    if (this.#withCode(code) !== undefined) return false;
    const item = this.#all.push(entry);
    // This ends the search for its code.
    this.#byCodeStart.put(item);
    this.#byCodeEnd.add(hashOf(code, CODE_LENGTH - END_LENGTH), item);
    this.#heads.add(headOf(code, 1)).add(headOf(code, 2));
    this.names.add(entry.name);
    if (first === undefined) this.#byValue.add(hash, item);
    else this.#laterVariants.set(first, [...(this.#laterVariants.get(first) ?? []), entry]);
    if (decoded !== undefined && !this.#find(this.#byDecoded, hashOf(decoded), 'decoded', decoded))
      this.#byDecoded.put(item);
    return true;
  }

  /** The value itself is known already. */
  #knowForms({ value, entity, decoded, spelling, hasWritings }: LiveEntry, hash: number): void {
    const escaped = spelling ?? escapeJson(value);
    if (escaped !== value) this.known.add(escaped, entity);
    if (decoded !== undefined) this.#know(decoded, entity);
    if (hasWritings) this.known.addForms(value, restoredForms(value), entity, hash);
  }

  #know(text: string, entity: string): void {
    this.known.addForms(text, restoredForms(text), entity);
  }
}
