// Tells the placeholders of one vault in a text, as a model may write them: in another letter case, with other
// separators, or with one character miscopied. Indexes are UTF-16 units.

import type { Starts } from '../../detect/sources.js';
import type { Entries, Entry } from '../entries.js';
import { CODE_LENGTH } from '../placeholder.js';
import { isLetter, isUpperCase, isWithinOneEdit, MORE, separatorEnd, wordEnd } from './reading.js';

export interface Reading {
  end: number;
  entry: Entry;
}

const UNDERSCORE = 0x5f;

export class Issued {
  #indexed = 0;
  /** By the low five bits of their first letter. */
  readonly #names: string[][] = [];
  #firsts = 0;
  #seconds: number | undefined = 0;
  #thirds = 0;

  constructor(readonly entries: Entries) {}

  /** The letters that a placeholder may start with, as bits. */
  get firsts(): number {
    if (this.#indexed !== this.entries.names.size) this.#index();
    return this.#firsts;
  }

  /** Undefined if a name has no second letter. */
  get starts(): Starts | undefined {
    const { firsts } = this;
    return this.#seconds === undefined
      ? undefined
      : { firsts, seconds: this.#seconds, thirds: this.#thirds, hasNumbers: this.entries.hasNumbers };
  }

  /** The placeholder that starts at the letter at `start`. MORE if only more text can tell. */
  readAt(text: string, start: number, isAtEnd: boolean): Reading | typeof MORE | undefined {
    const names = this.#names[text.charCodeAt(start) & 31];
    let result: typeof MORE | undefined;
    for (let index = 0; names !== undefined && index < names.length; index++) {
      const reading = this.#readName(text, start + 1, names[index]!, 1, true, isAtEnd);
      if (reading === MORE) result = isAtEnd ? undefined : MORE;
      else if (reading !== undefined) return reading;
    }
    return result;
  }

  /** Goes on at `unit` of the name. Only among capitals may one be miscopied, or most words would be held. */
  #readName(
    text: string,
    from: number,
    name: string,
    firstUnit: number,
    mayEdit: boolean,
    isAtEnd: boolean,
  ): Reading | typeof MORE | undefined {
    let at = from;
    for (let unit = firstUnit; unit < name.length; unit++) {
      if (at >= text.length) return MORE;
      const wanted = name.charCodeAt(unit);
      const code = text.charCodeAt(at);
      if (wanted === UNDERSCORE) {
        at = separatorEnd(text, at);
      } else if ((isLetter(code) ? code & ~0x20 : code) === wanted) {
        at++;
      } else {
        if (
          !mayEdit ||
          unit < 2 ||
          !isUpperCase(text.charCodeAt(at - 1) === UNDERSCORE ? code : text.charCodeAt(at - 1))
        )
          return undefined;
        const dropped = this.#readName(text, at, name, unit + 1, false, isAtEnd);
        if (!isUpperCase(code) || typeof dropped === 'object') return dropped;
        const others = [unit + 1, unit].map((next) =>
          this.#readName(text, at + 1, name, next, false, isAtEnd),
        );
        return others.find((each) => typeof each === 'object') ?? dropped ?? others[0] ?? others[1];
      }
    }
    const reading = this.#readCode(text, at, name, mayEdit, isAtEnd);
    if (reading !== undefined || !mayEdit || !isUpperCase(text.charCodeAt(at))) return reading;
    return this.#readCode(text, at + 1, name, false, isAtEnd);
  }

  #readCode(
    text: string,
    nameEnd: number,
    name: string,
    mayEdit: boolean,
    isAtEnd: boolean,
  ): Reading | typeof MORE | undefined {
    const start = separatorEnd(text, nameEnd);
    if (start === text.length) return MORE;
    const end = wordEnd(text, start, CODE_LENGTH + 2);
    const written = text.slice(start, end).toLowerCase();
    const entry = written.length < CODE_LENGTH ? undefined : this.entries.get(written.slice(0, CODE_LENGTH));
    if (entry !== undefined) return entry.name === name ? { end: start + CODE_LENGTH, entry } : undefined;
    if (written.length > CODE_LENGTH + 1) return undefined;
    // Prose has a name before a space or more letters too, so there the code must start right.
    const isMarked = start > nameEnd && text[start - 1] !== ' ';
    if (!(isMarked && mayEdit) && !this.entries.hasCodeLike(written)) return undefined;
    if (end === text.length && !isAtEnd) return MORE;
    const meant = mayEdit ? this.#miscopied(written, name) : undefined;
    return meant && { end, entry: meant };
  }

  #miscopied(written: string, name: string): Entry | undefined {
    if (written.length < CODE_LENGTH - 1) return undefined;
    const near = this.entries
      .near(written)
      .filter((entry) => entry.name === name && isWithinOneEdit(written, entry.code));
    return near.every((entry) => entry === near[0]) ? near[0] : undefined;
  }

  #index(): void {
    for (const name of this.entries.names) {
      const first = name.charCodeAt(0) & 31;
      const names = this.#names[first] ?? [];
      if (!names.includes(name)) this.#names[first] = [...names, name];
      this.#firsts |= 1 << first;
      // A separator may be left out, so after a name of two letters any may come.
      const third = name.replace('_', '').charCodeAt(2);
      this.#thirds |= Number.isNaN(third) ? -1 : 1 << (third & 31);
      const second = name.charCodeAt(1);
      if (this.#seconds !== undefined)
        this.#seconds = isLetter(second) ? this.#seconds | (1 << (second & 31)) : undefined;
    }
    this.#indexed = this.entries.names.size;
  }
}
