// One value of a vault, with its placeholder.

import { detached } from '../core/detached.js';
import type { KnownValues } from '../detect/known-values.js';
import type { Holder } from '../formats/request.js';
import { CODE_LENGTH } from './placeholder.js';
import type { JsonTypes } from './places/json-types.js';
import { LeadPlace, type Leads } from './places/leads.js';
import {
  MAX_LEAD_LENGTH,
  NEEDS_NO_ENCODING,
  notePlace,
  type Writing,
  type WrittenValue,
} from './places/places.js';
import type { Surroundings } from './places/surroundings.js';

/** How JSON had a value. Undefined says nothing. */
export interface JsonForm {
  /** As a whole value: a number, or a string. */
  isNumber?: boolean | undefined;
  /** Inside a string, with its escapes. */
  spelling?: string | undefined;
}

/** As JSON has it. */
export interface Entry extends JsonForm, JsonTypes, WrittenValue {
  entity: string;
  name: string;
  code: string;
  /** Whose messages have the value. All its variants and encodings share the list. */
  holders: readonly Holder[];
}

const MAX_KEYS = 32;
const MAX_LATER_PLACES = 7;

/**
 * Most values stand in one place, and no response asks for them. So an entry only points at its value and at that
 * place, and its writings are made whenever they are asked for.
 */
export class LiveEntry implements Entry {
  isNumber: boolean | undefined = undefined;
  spelling: string | undefined = undefined;
  declare otherTypeKeys?: string[];
  /** The list that has the value as `#item`, until it is asked for. */
  #value: string | KnownValues;
  readonly #item: number;
  #writings: Writing[] | undefined;
  /** Until there are writings: the first place in which the value stood, as it is, and the next few. */
  #before: string | Leads | undefined = undefined;
  #offset = 0;
  #after = '';
  #depth = 0;
  #later: LeadPlace[] | undefined = undefined;
  #hasWritings: boolean;

  constructor(
    readonly entity: string,
    value: string | KnownValues,
    item: number,
    readonly name: string,
    readonly placeholder: string,
    public holders: readonly Holder[],
    readonly decoded: string | undefined,
    hasWritings: boolean,
  ) {
    this.#value = value;
    this.#item = item;
    this.#hasWritings = hasWritings;
  }

  /** `prefix` is what stands before its code. */
  static from(saved: Entry, prefix: string): LiveEntry {
    const { entity, value, name, code, decoded } = saved;
    const entry = new LiveEntry(entity, value, 0, name, prefix + code, [], decoded, false);
    entry.become(saved);
    return entry;
  }

  get value(): string {
    if (typeof this.#value !== 'string') this.#value = this.#value.spellingAt(this.#item);
    return this.#value;
  }

  get code(): string {
    return this.placeholder.slice(-CODE_LENGTH);
  }

  get hasWritings(): boolean {
    return this.#hasWritings;
  }

  get writings(): Writing[] | undefined {
    return this.#hasWritings ? (this.#writings ?? this.#firstWritings()) : undefined;
  }

  /** Notes that the request has `text` for its `value` there. True if the text is not the value, and new in that form. */
  note(text: string, surroundings: Surroundings, value: string): boolean {
    const isAsItIs = text === value;
    if (isAsItIs && this.#hasWritings && this.#writings === undefined && this.#putOff(surroundings))
      return false;
    if (isAsItIs && NEEDS_NO_ENCODING.test(text)) return false;
    this.#hasWritings = true;
    this.#writings ??= this.#firstWritings();
    this.#before = this.#later = undefined;
    return notePlace(this.#writings, value, text, surroundings) && !isAsItIs;
  }

  /** It stood under that key as a string though it is a number, or the other way round. */
  noteOtherType(key: string): void {
    this.otherTypeKeys ??= [];
    const keys = this.otherTypeKeys;
    if (!keys.includes(key) && keys.push(detached(key)) > MAX_KEYS) keys.shift();
  }

  /** From a saved state of the same entry. */
  learnTypes({ isNumber, otherTypeKeys = [] }: JsonTypes): void {
    this.isNumber ??= isNumber;
    for (const key of otherTypeKeys) this.noteOtherType(key);
  }

  /** Takes on what it came to later, in another vault. */
  become({ isNumber, otherTypeKeys, spelling, writings }: Entry): void {
    this.isNumber = isNumber;
    if (otherTypeKeys !== undefined) this.otherTypeKeys = otherTypeKeys;
    this.spelling = spelling;
    this.#hasWritings = writings !== undefined;
    this.#writings = writings;
    this.#before = this.#later = undefined;
  }

  toJSON(): Entry {
    const { entity, value, name, code, holders, decoded, isNumber, spelling, otherTypeKeys, writings } = this;
    return { entity, value, name, code, holders, decoded, writings, isNumber, spelling, otherTypeKeys };
  }

  /** False if the place must go into the writings now. */
  #putOff(place: Surroundings): boolean {
    if (this.#before === undefined) {
      if (place instanceof LeadPlace) {
        this.#before = place.leads;
        this.#offset = place.offset;
      } else this.#before = detached(place.before.slice(-MAX_LEAD_LENGTH));
      this.#after = place.after;
      this.#depth = place.depth;
      return true;
    }
    const later = this.#later;
    if (!(place instanceof LeadPlace) || later?.length === MAX_LATER_PLACES) return false;
    this.#later = later === undefined ? [place] : later.concat(place);
    return true;
  }

  #firstWritings(): Writing[] {
    const writings: Writing[] = [];
    const before = typeof this.#before === 'object' ? this.#before.before(this.#offset) : this.#before;
    if (before !== undefined)
      notePlace(writings, this.value, this.value, { before, after: this.#after, depth: this.#depth });
    for (const place of this.#later ?? []) notePlace(writings, this.value, this.value, place);
    return writings;
  }
}
