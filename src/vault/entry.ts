// One value of a vault, with its placeholder.

import { detached } from '../core/detached.js';
import type { Holder } from '../formats/request.js';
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
export interface Entry extends JsonForm, WrittenValue {
  entity: string;
  name: string;
  code: string;
  /** Whose messages have the value. All its variants and encodings share the list. */
  holders: readonly Holder[];
}

/** Most values stand in one place and are never restored, so their writings are made only when asked for. */
export class LiveEntry implements Entry {
  isNumber: boolean | undefined = undefined;
  spelling: string | undefined = undefined;
  #writings: Writing[] | undefined;
  /** Until there are writings: the one place in which the value stood, as it is. */
  #before: string | undefined = undefined;
  #after = '';
  #depth = 0;
  #hasWritings: boolean;

  constructor(
    readonly entity: string,
    readonly value: string,
    readonly name: string,
    readonly code: string,
    public holders: readonly Holder[],
    readonly decoded: string | undefined,
  ) {
    this.#hasWritings = !NEEDS_NO_ENCODING.test(value);
  }

  static from({ entity, value, name, code, decoded, isNumber, spelling, writings }: Entry): LiveEntry {
    const entry = new LiveEntry(entity, value, name, code, [], decoded);
    entry.isNumber = isNumber;
    entry.spelling = spelling;
    entry.#writings = writings;
    entry.#hasWritings = writings !== undefined;
    return entry;
  }

  get hasWritings(): boolean {
    return this.#hasWritings;
  }

  get writings(): Writing[] | undefined {
    if (this.#hasWritings) this.#writings ??= this.#firstWritings();
    return this.#writings;
  }

  /** Notes that the request has `text` for it there. False if it had the text in that form already. */
  note(text: string, surroundings: Surroundings): boolean {
    const isAsItIs = text === this.value;
    if (isAsItIs && this.#hasWritings && this.#writings === undefined && this.#before === undefined) {
      this.#before = detached(surroundings.before.slice(-MAX_LEAD_LENGTH));
      this.#after = surroundings.after;
      this.#depth = surroundings.depth;
      return true;
    }
    if (isAsItIs && NEEDS_NO_ENCODING.test(text)) return false;
    this.#hasWritings = true;
    return notePlace(this.writings!, this.value, text, surroundings);
  }

  toJSON(): Entry {
    const { entity, value, name, code, holders, decoded, isNumber, spelling } = this;
    const writings = this.#hasWritings ? (this.#writings ?? this.#firstWritings()) : undefined;
    return { entity, value, name, code, holders, decoded, writings, isNumber, spelling };
  }

  #firstWritings(): Writing[] {
    const writings: Writing[] = [];
    const before = this.#before;
    if (before !== undefined)
      notePlace(writings, this.value, this.value, { before, after: this.#after, depth: this.#depth });
    return writings;
  }
}
