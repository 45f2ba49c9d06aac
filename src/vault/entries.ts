// The values of one vault. They stand in private fields, so that no log of a vault or a stream shows one.

import type { KeyObject } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import { escapeJson } from '../core/offsets.js';
import { KnownValues } from '../detect/known-values.js';
import type { Holder } from '../formats/request.js';
import { codeOf, nameOf } from './placeholder.js';
import { decodedValue, restoredForms } from './places/encodings.js';
import { NEEDS_NO_ENCODING, notePlace, type WrittenValue } from './places/places.js';
import type { Surroundings } from './places/surroundings.js';

/** How JSON had a value. Undefined says nothing. */
export interface JsonForm {
  /** As a whole value: a number, or a string. */
  isNumber?: boolean | undefined;
  /** Inside a string, with its escapes. */
  spelling?: string | undefined;
}

export interface Entry extends JsonForm, WrittenValue {
  entity: string;
  name: string;
  code: string;
  /** Whose messages have the value. All its variants and encodings share the list. */
  holders: Holder[];
}

const agrees = (earlier: unknown, later: unknown): boolean =>
  earlier === undefined || later === undefined || earlier === later;

export class Entries {
  readonly known = new KnownValues();
  hasNumbers = false;
  readonly #key: KeyObject;
  readonly #scope: string;
  readonly #byCode = new Map<string, Entry>();
  readonly #byValue = new Map<string, Entry[]>();
  /** By the decoded value. */
  readonly #holders = new Map<string, Holder[]>();

  constructor(key: KeyObject, scope: string) {
    this.#key = key;
    this.#scope = scope;
  }

  get size(): number {
    return this.#byCode.size;
  }

  /** In the order in which they were issued. */
  all(): Entry[] {
    return [...this.#byCode.values()];
  }

  get(code: string): Entry | undefined {
    return this.#byCode.get(code);
  }

  /** A value keeps the entity that it had first, so that history comes back as the model wrote it. */
  issue(found: string, value: string, form: JsonForm, holder: Holder, source?: Surroundings): Entry {
    const variants = this.#byValue.get(value) ?? [];
    let entry = variants.find(
      ({ isNumber, spelling }) => agrees(isNumber, form.isNumber) && agrees(spelling, form.spelling),
    );
    if (entry === undefined) {
      const entity = variants[0]?.entity ?? found;
      const variant = variants.length === 0 ? '' : JSON.stringify([form.isNumber, form.spelling]);
      const code = codeOf(this.#key, this.#scope, entity, value, variant);
      if (this.#byCode.has(code)) throw new CommitHorizonError('INTERNAL', 'Two values have one placeholder');
      const name = nameOf(entity);
      const isEscaped = source !== undefined && source.depth > Number(form.spelling !== undefined);
      const decoded =
        variants[0] === undefined
          ? decodedValue(name, value, source?.before ?? '', isEscaped)
          : (variants[0].decoded ?? value);
      entry = this.add({
        entity,
        value,
        name,
        code,
        holders: [],
        ...(decoded !== value && { decoded }),
        ...(!NEEDS_NO_ENCODING.test(value) && { writings: [] }),
      });
    }
    entry.isNumber ??= form.isNumber;
    entry.spelling ??= form.spelling;
    this.hasNumbers ||= entry.isNumber === true;
    // A call that repeats a value does not show it to the user.
    const isRepeat = holder === 'call' && entry.holders.length > 0;
    if (!isRepeat && !entry.holders.includes(holder)) entry.holders.push(holder);
    return entry;
  }

  /** A value that has no entry yet will count as the user's, whoever has it. */
  show(value: string): void {
    if (!this.#holders.has(value)) this.#holders.set(value, ['user']);
  }

  /** Notes that the request has `text` for the entry, in these surroundings. */
  note(entry: Entry, text: string, surroundings: Surroundings): void {
    if (text === entry.value && NEEDS_NO_ENCODING.test(text)) return;
    if (notePlace(entry, text, surroundings) && text !== entry.value) this.#know(text, entry.entity);
  }

  add(entry: Entry): Entry {
    const { code, value, entity, decoded = value } = entry;
    const variants = this.#byValue.get(value) ?? [];
    const holders = variants[0]?.holders ?? this.#holders.get(decoded) ?? [];
    this.#holders.set(decoded, holders);
    for (const holder of entry.holders) if (!holders.includes(holder)) holders.push(holder);
    entry.holders = holders;
    if (this.#byCode.has(code)) return entry;
    this.#byCode.set(code, entry);
    this.#byValue.set(value, [...variants, entry]);
    this.hasNumbers ||= entry.isNumber === true;
    for (const spelling of [value, entry.spelling ?? escapeJson(value)]) this.known.add(spelling, entity);
    if (decoded !== value) this.#know(decoded, entity);
    if (entry.writings !== undefined) this.#know(value, entity);
    for (const { text } of entry.writings ?? []) if (text !== undefined) this.#know(text, entity);
    return entry;
  }

  #know(text: string, entity: string): void {
    this.known.addForms(text, restoredForms(text), entity);
  }
}
