// The values of one vault. They stand in private fields, so that no log of a vault or a stream shows one.

import { detached } from '../core/detached.js';
import { CommitHorizonError } from '../core/errors.js';
import { HashIndex, hashOf } from '../core/hash-index.js';
import { escapeJson } from '../core/offsets.js';
import { KnownValues, valueNumberOf } from '../detect/known-values.js';
import type { Holder } from '../formats/request.js';
import { type Entry, type JsonForm, LiveEntry } from './entry.js';
import { EntryRows } from './entry-rows.js';
import { CODE_LENGTH, PlaceholderMaker } from './placeholder.js';
import { decodedValue, HAS_ONE_FORM, MAY_BE_ENCODED, restoredForms } from './places/encodings.js';
import { mayBeNumber } from './places/json-types.js';
import type { LeadPlace } from './places/leads.js';
import { NEEDS_NO_ENCODING } from './places/places.js';
import type { Surroundings } from './places/surroundings.js';

export type { Entry };

/** The text that has a value, where that starts. Few values ask. */
type TextAround = Pick<Surroundings, 'before' | 'depth'>;

/** One edit leaves one of a code's ends as it was. */
const END_LENGTH = 5;
/** Of one and of two characters. */
const ALL_HEADS = 32 + 32 * 32;

const sharedPlaceholder = (): Error => new CommitHorizonError('INTERNAL', 'Two values have one placeholder');

const agrees = (earlier: unknown, later: unknown): boolean =>
  earlier === undefined || later === undefined || earlier === later;

const only = (holder: Holder): readonly Holder[] => Object.freeze([holder]);

/** Entries share these until they have a second holder or a relative. */
const ONLY: Readonly<Record<Holder, readonly Holder[]>> = {
  system: only('system'),
  user: only('user'),
  assistant: only('assistant'),
  call: only('call'),
  tool: only('tool'),
};

function ownHolders(entry: LiveEntry): Holder[] {
  if (Object.isFrozen(entry.holders)) entry.holders = [...entry.holders];
  return entry.holders as Holder[];
}

/** The first one or two characters of a code. */
const headAt = (text: string, start: number, length: number): number =>
  text.charCodeAt(start) | (length > 1 ? text.charCodeAt(start + 1) << 16 : 0);

export class Entries {
  readonly known = new KnownValues();
  hasNumbers = false;
  /** Of its placeholders. */
  readonly names = new Set<string>();
  readonly #maker: PlaceholderMaker;
  /** Undefined for one that is only a row so far. An index has an entry's position here, plus one. */
  readonly #all: (LiveEntry | undefined)[] = [];
  readonly #rows = new EntryRows();
  readonly #byCodeStart = new HashIndex();
  /** Only a miscopied code needs it, so it catches up with the entries then. */
  readonly #byCodeEnd = new HashIndex();
  #codeEnds = 0;
  readonly #heads = new Set<number>();
  /** Only the first entry of each value: by its number among the known ones, or by its item if it is an echo. */
  #byNumber = new Uint32Array(16);
  readonly #byEcho = new Map<number, number>();
  readonly #laterVariants = new Map<LiveEntry, LiveEntry[]>();
  /** By the decoded value: the first entry that has it in some encoding. */
  #byDecoded: HashIndex | undefined = undefined;

  constructor(key: string, scope: string) {
    this.#maker = new PlaceholderMaker(key, scope);
  }

  get size(): number {
    return this.#all.length;
  }

  /** In the order in which they were issued, also those that are issued meanwhile. */
  *[Symbol.iterator](): Iterator<Entry> {
    for (let position = 0; position < this.size; position++) yield this.#at(position);
  }

  get(code: string): Entry | undefined {
    return this.#withCode(code);
  }

  placeholderOf(entry: Entry): string {
    return entry instanceof LiveEntry
      ? entry.placeholder
      : this.#maker.seriesOf(entry.entity).prefix + entry.code;
  }

  /** A code starts with the first two characters of the text, or with its only one. */
  hasCodeLike(text: string): boolean {
    return text !== '' && this.#heads.has(headAt(text, 0, text.length));
  }

  /** All whose code may be one edit away, some of them twice. */
  near(code: string): Entry[] {
    for (; this.#codeEnds < this.size; this.#codeEnds++)
      this.#byCodeEnd.add(this.#rows.codeEndAt(this.#codeEnds), this.#codeEnds + 1);
    const near: Entry[] = [];
    for (const [index, from] of [
      [this.#byCodeStart, 0],
      [this.#byCodeEnd, code.length - END_LENGTH],
    ] as const)
      for (let item = index.first(hashOf(code, from, from + END_LENGTH)); item !== 0; item = index.next())
        near.push(this.#at(item - 1));
    return near;
  }

  /**
   * A value keeps the entity that it had first, so that history comes back as the model wrote it. One with a
   * `source` is a part of a text. Nothing keeps the strings that are given. `item` spares a caller who has it a
   * look-up among the known values.
   */
  issue(
    found: string,
    value: string,
    form: JsonForm,
    holder: Holder,
    source?: TextAround,
    item = this.known.itemOf(value),
  ): LiveEntry {
    const first = this.#firstOf(item, value);
    let entry = first && this.#variantOf(first, form);
    if (entry === undefined) {
      const entity = first?.entity ?? (source && item !== 0 ? this.known.entityAt(item) : found);
      const ownItem = item === 0 ? this.known.add(value, entity) : item;
      const hasOneForm = HAS_ONE_FORM.test(value);
      const variant = first === undefined ? '' : JSON.stringify([form.isNumber, form.spelling]);
      const series = this.#maker.seriesOf(entity);
      const { name } = series;
      let decoded = first?.decoded;
      if (first === undefined && !hasOneForm && MAY_BE_ENCODED.test(value)) {
        const isEscaped = source !== undefined && source.depth > Number(form.spelling !== undefined);
        decoded = decodedValue(name, value, source?.before ?? '', isEscaped);
        decoded = decoded === value ? undefined : detached(decoded);
      }
      entry = new LiveEntry(
        entity,
        this.known,
        ownItem,
        name,
        series.placeholderOf(hasOneForm ? value : escapeJson(value), variant),
        ONLY[holder],
        decoded,
        !NEEDS_NO_ENCODING.test(value),
      );
      const relative = first ?? this.#relativeOf(value, decoded);
      if (relative !== undefined) entry.holders = ownHolders(relative);
      if (!this.#insert(entry, first)) throw sharedPlaceholder();
      if (first === undefined) this.#setFirst(ownItem);
      if (!hasOneForm || decoded !== undefined || valueNumberOf(ownItem) === 0) this.#knowForms(entry, value);
    }
    entry.isNumber ??= form.isNumber;
    if (form.spelling !== undefined) entry.spelling ??= detached(form.spelling);
    this.hasNumbers ||= form.isNumber === true;
    // A call that repeats a value does not show it to the user.
    const isRepeat = holder === 'call' && entry.holders.length > 0;
    if (!isRepeat && entry.holders[0] !== holder && !entry.holders.includes(holder))
      ownHolders(entry).push(holder);
    return entry;
  }

  /**
   * What `issue` and `note` do for a known value outside JSON, if it has one form and is new. Gives its
   * placeholder, and makes no object. For any other value it does nothing.
   */
  issuePlain(value: string, item: number, holder: Holder, place: LeadPlace): string | undefined {
    if (valueNumberOf(item) === 0 || this.#positionOf(item) !== 0) return undefined;
    const needsPlace = !NEEDS_NO_ENCODING.test(value);
    if ((needsPlace && !HAS_ONE_FORM.test(value)) || this.#withDecoded(value) !== undefined) return undefined;
    const series = this.#maker.seriesOf(this.known.entityAt(item));
    const placeholder = series.placeholderOf(value, '');
    if (!this.#register(placeholder, series.name, undefined)) throw sharedPlaceholder();
    this.#rows.fill(item, holder, needsPlace ? place : undefined);
    this.#setFirst(item);
    return placeholder;
  }

  /** Notes that the request has `text` for the entry, in these surroundings. A caller may have the `value` at hand. */
  note(entry: LiveEntry, text: string, surroundings: Surroundings, value = entry.value): void {
    if (entry.note(text, surroundings, value)) this.#know(text, entry.entity);
  }

  /** For an entry that was saved. */
  add(saved: Entry): void {
    const { value, entity } = saved;
    this.#withCode(saved.code)?.learnTypes(saved);
    const entry = this.#adopt(saved, this.known.add(value, entity));
    if (entry === undefined) return;
    this.#knowForms(entry, value);
    for (const { text } of saved.writings ?? []) if (text !== undefined) this.#know(text, entity);
  }

  /** For an entry as a turn left it in another vault, which had been like this one. All its forms are known. */
  repeat(later: Entry): void {
    if (this.#adopt(later, this.known.itemOf(later.value)) === undefined)
      this.#withCode(later.code)!.become(later);
  }

  /** Undefined if its code is here already, and then only its holders are added. */
  #adopt(saved: Entry, item: number): LiveEntry | undefined {
    const { value, entity, decoded } = saved;
    const entry = LiveEntry.from(saved, this.#maker.seriesOf(entity).prefix);
    const first = this.#firstOf(item);
    const holders = ownHolders(first ?? this.#relativeOf(value, decoded) ?? entry);
    for (const holder of saved.holders) if (!holders.includes(holder)) holders.push(holder);
    entry.holders = holders;
    this.hasNumbers ||= mayBeNumber(saved);
    if (!this.#insert(entry, first)) return undefined;
    if (first === undefined) this.#setFirst(item);
    return entry;
  }

  /** Of the first entry of the value that has this item, plus one. */
  #positionOf(item: number): number {
    const number = valueNumberOf(item);
    if (number === 0) return this.#byEcho.get(item) ?? 0;
    return number < this.#byNumber.length ? this.#byNumber[number]! : 0;
  }

  #firstOf(item: number, value?: string): LiveEntry | undefined {
    const position = this.#positionOf(item);
    return position === 0 ? undefined : this.#at(position - 1, value);
  }

  /** The latest entry is the first of the value that has this item. */
  #setFirst(item: number): void {
    const number = valueNumberOf(item);
    if (number >= this.#byNumber.length) {
      const grown = new Uint32Array(2 * number);
      grown.set(this.#byNumber);
      this.#byNumber = grown;
    }
    if (number === 0) this.#byEcho.set(item, this.#all.length);
    else this.#byNumber[number] = this.#all.length;
  }

  #find(index: HashIndex, hash: number, key: 'code' | 'decoded', text: string): LiveEntry | undefined {
    for (let item = index.first(hash); item !== 0; item = index.next())
      if (this.#at(item - 1)[key] === text) return this.#at(item - 1);
    return undefined;
  }

  #withCode(code: string): LiveEntry | undefined {
    return this.#find(this.#byCodeStart, hashOf(code, 0, END_LENGTH), 'code', code);
  }

  #withDecoded(decoded: string): LiveEntry | undefined {
    return this.#byDecoded && this.#find(this.#byDecoded, hashOf(decoded), 'decoded', decoded);
  }

  /** A number and a string share an entry, since prose could not tell them apart. Saved history may have one for each. */
  #variantOf(first: LiveEntry, form: JsonForm): LiveEntry | undefined {
    if (agrees(first.isNumber, form.isNumber) && agrees(first.spelling, form.spelling)) return first;
    const alike = [first, ...(this.#laterVariants.get(first) ?? [])].filter(({ spelling }) =>
      agrees(spelling, form.spelling),
    );
    return alike.find(({ isNumber }) => agrees(isNumber, form.isNumber)) ?? alike[0];
  }

  /** An entry that has the same value in another encoding. */
  #relativeOf(value: string, decoded: string | undefined): LiveEntry | undefined {
    const plain = decoded === undefined ? undefined : this.#firstOf(this.known.itemOf(decoded));
    return plain !== undefined && plain.decoded === undefined ? plain : this.#withDecoded(decoded ?? value);
  }

  /** Makes an object of a row, the first time that it is asked for. A caller may have its value at hand. */
  #at(position: number, given?: string): LiveEntry {
    let entry = this.#all[position];
    if (entry !== undefined) return entry;
    const { item, holder, place } = this.#rows.at(position);
    const entity = this.known.entityAt(item);
    const value = given ?? this.known.spellingAt(item);
    const series = this.#maker.seriesOf(entity);
    const placeholder = series.placeholderOf(value, '');
    entry = new LiveEntry(
      entity,
      this.known,
      item,
      series.name,
      placeholder,
      ONLY[holder],
      undefined,
      place !== undefined,
    );
    if (place !== undefined) entry.note(value, place, value);
    this.#all[position] = entry;
    return entry;
  }

  /** Gives a placeholder the next position, and a row. False if its code is taken. */
  #register(placeholder: string, name: string, entry: LiveEntry | undefined): boolean {
    const { length } = placeholder;
    const start = length - CODE_LENGTH;
    const index = this.#byCodeStart;
    for (let old = index.first(hashOf(placeholder, start, start + END_LENGTH)); old !== 0; old = index.next())
      if (this.#at(old - 1).code === placeholder.slice(start)) return false;
    // This ends the search for its code.
    index.put(this.#all.push(entry));
    this.#rows.add(hashOf(placeholder, length - END_LENGTH, length));
    if (this.#heads.size < ALL_HEADS)
      this.#heads.add(headAt(placeholder, start, 1)).add(headAt(placeholder, start, 2));
    this.names.add(name);
    return true;
  }

  /** False if its code is taken. `first` is the first entry of its value. */
  #insert(entry: LiveEntry, first: LiveEntry | undefined): boolean {
    const { placeholder, name, decoded } = entry;
    if (!this.#register(placeholder, name, entry)) return false;
    if (first !== undefined)
      this.#laterVariants.set(first, [...(this.#laterVariants.get(first) ?? []), entry]);
    if (decoded !== undefined) {
      this.#byDecoded ??= new HashIndex();
      if (this.#withDecoded(decoded) === undefined) this.#byDecoded.put(this.size);
    }
    return true;
  }

  /** The value itself is known already. */
  #knowForms({ entity, decoded, spelling, hasWritings }: LiveEntry, value: string): void {
    const escaped = spelling ?? escapeJson(value);
    if (escaped !== value) this.known.add(escaped, entity);
    if (decoded !== undefined) this.#know(decoded, entity);
    if (hasWritings) this.#know(value, entity);
  }

  #know(text: string, entity: string): void {
    this.known.addForms(text, restoredForms(text), entity);
  }
}
