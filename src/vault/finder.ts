// Follows one text of a response, reports its placeholders, and says how much may still become one.

import type { Source } from '../detect/sources.js';
import type { Entry } from './entries.js';
import { type Issued, MAX_WRITTEN_LENGTH } from './issued.js';
import { JsonPosition } from './json-position.js';
import { CODE_LENGTH } from './placeholder.js';

const PART = 1;
const UNDERSCORE = 2;
/** By ASCII code: the characters that a placeholder may be written with. */
const KINDS = Uint8Array.from({ length: 128 }, (_, code) =>
  code === 0x5f ? UNDERSCORE : /[A-Za-z\d\\]/.test(String.fromCharCode(code)) ? PART : 0,
);
const CODE = new RegExp(`_[a-zA-Z\\d]{${CODE_LENGTH}}`, 'g');
const CODE_HERE = new RegExp(CODE.source, 'y');

export function hasCode(text: string): boolean {
  for (let at = text.indexOf('_'); at >= 0; at = text.indexOf('_', at + 1)) {
    CODE_HERE.lastIndex = at;
    if (CODE_HERE.test(text)) return true;
  }
  return false;
}

/** A `quoted` placeholder is all of a JSON string that was a number, and its range has the quotes. */
export type Quoting = 'plain' | 'in string' | 'quoted';
/** Offsets are UTF-16 units of the text. */
export type OnPlaceholder = (start: number, end: number, entry: Entry | undefined, quoting: Quoting) => void;

export class PlaceholderFinder implements Source {
  horizon = 0;
  private scanned = 0;
  /** What stands before this offset has left. */
  private settled = 0;
  /** The characters at the end that a placeholder may have, and the one before them. */
  private tail = ' ';
  private tailHasUnderscore = false;
  private readonly json = new JsonPosition();

  constructor(
    private readonly issued: Issued,
    private readonly onPlaceholder: OnPlaceholder,
  ) {}

  push(text: string): boolean {
    let lastBreak = -1;
    let hasUnderscore = this.tailHasUnderscore;
    for (let at = 0; at < text.length; at++) {
      const kind = KINDS[Math.min(text.charCodeAt(at), 0x7f)];
      if (kind === UNDERSCORE) hasUnderscore = true;
      else if (kind !== PART) lastBreak = at;
    }
    // The usual delta ends the word before it, and has no placeholder.
    const joined = hasUnderscore || lastBreak < 0 ? this.tail + text : text;
    this.scanned += text.length;
    const base = this.scanned - joined.length;
    const consumed = hasUnderscore ? this.report(joined, base, false) : 0;
    this.json.follow(joined, this.json.offset - base);

    const afterBreak = lastBreak < 0 ? 1 : joined.length - text.length + lastBreak + 1;
    const run = Math.max(afterBreak, consumed, joined.length - MAX_WRITTEN_LENGTH);
    this.tail = run <= 1 ? joined : joined.slice(run - 1);
    this.tailHasUnderscore = hasUnderscore && this.tail.includes('_');
    const live = base + this.issued.liveStart(joined, Math.max(run, this.settled - base));
    this.horizon = this.mayOpenNumber(live) ? live - 1 : live;
    return consumed === 0 && this.horizon === this.scanned;
  }

  /** Judges what it holds, and then a last text, as they stand. */
  settle(text = ''): void {
    const joined = this.tail + text;
    const base = this.scanned - this.tail.length;
    this.horizon = this.scanned += text.length;
    const consumed = this.report(joined, base, true);
    this.json.follow(joined, this.json.offset - base);
    this.tail = joined.slice(Math.max(0, consumed - 1));
    this.settled = this.scanned;
  }

  private mayOpenNumber(offset: number): boolean {
    return offset === this.json.valueStart && offset > this.settled && this.issued.entries.hasNumbers;
  }

  /** Returns the index after the last placeholder. */
  private report(joined: string, base: number, isAtEnd: boolean): number {
    const { json } = this;
    let consumed = 0;
    for (const { index } of joined.matchAll(CODE)) {
      const found = this.issued.endingAt(joined, index);
      // The first character is only there as context.
      if (found === undefined || found.start < Math.max(1, consumed)) continue;
      const start = base + found.start;
      const end = index + 1 + CODE_LENGTH;
      const entry = start < this.settled ? undefined : found.entry;
      json.follow(joined, json.offset - base, end);
      const mayBeQuoted = entry?.isNumber === true && this.mayOpenNumber(start);
      // Only the next character tells whether it is all of the string.
      if (mayBeQuoted && end === joined.length && !isAtEnd) break;
      if (mayBeQuoted && joined[end] === '"') this.onPlaceholder(start - 1, base + end + 1, entry, 'quoted');
      else this.onPlaceholder(start, base + end, entry, json.inString ? 'in string' : 'plain');
      consumed = end;
    }
    return consumed;
  }
}
