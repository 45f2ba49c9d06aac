// Tells placeholders that a vault did not issue: another vault's, or ones that a model made up.

import { detached } from '../../core/detached.js';
import { firstAfter, type Range } from '../../core/offsets.js';
import { bulkUnits, each, isDue, type Work } from '../../core/work.js';
import { addon } from '../../native.js';
import { CODE_LENGTH } from '../placeholder.js';
import { MORE, wordEnd } from './reading.js';

interface Node {
  next: (Node | undefined)[];
  /** Set after the underscore that ends a name. */
  name?: string;
}

export interface ForeignReading {
  end: number;
  name: string;
  code: string;
}

const BACKSLASH = 0x5c;
const UNDERSCORE = 0x5f;
const FIRST = 0x30;
const MAX_JOINED = 4096;
const MAX_KEPT = 8192;
const LOWER_CASE = /^[a-z\d]*$/;
const CODE = new RegExp(`[a-z\\d]{${CODE_LENGTH - 1},${CODE_LENGTH + 1}}`, 'y');

/** A name in code may end in twelve letters or digits too, as `PASSWORD_requirements` does. */
export function looksRandom(code: string): boolean {
  if (/\d[a-z]+\d/.test(code)) return true;
  return !/[ilou]|^\d+$/.test(code) && (/\d/.test(code) || code.replace(/[^ae]/g, '').length <= 2);
}

/** The names of all entities that a placeholder may have. */
export class ForeignNames {
  readonly #root: Node = { next: [] };

  constructor(names: Iterable<string>) {
    for (const name of names) {
      let node = this.#root;
      for (const char of `${name}_`) node = node.next[char.charCodeAt(0) - FIRST] ??= { next: [] };
      node.name = name;
    }
  }

  /** The name and code that start at `start`, whatever follows. MORE if only more text can tell. */
  readAt(text: string, start: number): ForeignReading | typeof MORE | undefined {
    let node: Node | undefined = this.#root;
    for (let at = start; node !== undefined; at++) {
      // Markdown has a backslash before an underscore, and JSON doubles it.
      for (
        let count = 0;
        count < 2 && node.next[UNDERSCORE - FIRST] && text.charCodeAt(at) === BACKSLASH;
        count++
      )
        at++;
      if (at >= text.length) return MORE;
      const code = text.charCodeAt(at);
      if (code < FIRST || code > UNDERSCORE) return undefined;
      node = node.next[code - FIRST];
      if (node?.name === undefined) continue;
      const end = wordEnd(text, at + 1, CODE_LENGTH);
      const written = text.slice(at + 1, end);
      if (!LOWER_CASE.test(written)) continue;
      if (written.length === CODE_LENGTH) return { end, name: node.name, code: written };
      if (end === text.length) return MORE;
    }
    return undefined;
  }
}

/** The words in a body that may be a placeholder's code, in their order. `body` is the Latin-1 view of `bytes`. */
export function* codesIn(bytes: Uint8Array, body: string): Work<Range[]> {
  const ranges: Range[] = [];
  for (let from = 0; from < bytes.length; ) {
    const to = from + bulkUnits();
    const mark = addon.nextCodeMark(bytes, from, Math.min(bytes.length, to + CODE_LENGTH));
    CODE.lastIndex = mark + 1;
    if (mark >= 0 && CODE.test(body)) ranges.push({ start: mark + 1, end: CODE.lastIndex });
    const next = mark < 0 ? to : mark + 1;
    if (isDue((next - from) >> 4)) yield;
    from = next;
  }
  return ranges;
}

/** A code in a signed part is a placeholder of ours that could not be restored there, so a tool must not get it as if it were data. */
export function* codesOutside(codes: readonly Range[], signed: readonly Range[]): Work<Range[]> {
  const outside: Range[] = [];
  yield* each(codes, (code) => {
    if ((signed[firstAfter(signed, code.start, 'end')]?.start ?? code.end) > code.start) outside.push(code);
  });
  return outside;
}

/** The codes of placeholders that a request had before it was masked. */
export class ContainedCodes {
  #codes = new Set<string>();
  /** Codes with spaces between them. Few responses ask, so they are told apart only then. */
  #unread: string[] = [];

  add(code: string): void {
    this.#codes.add(detached(code));
  }

  /** Covers the fields that are not masked. Nothing of the body is kept but its codes. */
  *addingBody(body: string, ranges: readonly Range[]): Work {
    for (let from = 0; from < ranges.length; from += MAX_JOINED) {
      const codes = ranges.slice(from, from + MAX_JOINED).map(({ start, end }) => body.slice(start, end));
      this.#unread.push(detached(codes.join(' ')));
      if (isDue(MAX_JOINED * CODE_LENGTH)) yield;
    }
  }

  /** For pairs of a start and an end that `codesIn` has found in those bytes before. */
  addFrom(body: Buffer, ranges: readonly number[]): void {
    for (let at = 0; at < ranges.length; at += 2)
      this.#unread.push(body.toString('latin1', ranges[at], ranges[at + 1]));
  }

  get size(): number {
    return this.#codes.size;
  }

  has(code: string): boolean {
    this.read();
    return this.#codes.has(code);
  }

  /** Between a socket's messages, whose ids may all look like codes. */
  forgetOld(): void {
    this.read();
    if (this.#codes.size > 2 * MAX_KEPT) this.#codes = new Set([...this.#codes].slice(-MAX_KEPT));
  }

  private read(): void {
    for (const codes of this.#unread.splice(0)) for (const each of codes.split(' ')) this.#codes.add(each);
  }
}
