// The terms that one request denies. They get a small engine of their own, so they are read through markup
// and held like any pattern. Accents are taken off the text before it, which keeps that engine quick to build.

import {
  addon,
  type CandidateBatch,
  type CursorHandle,
  type EngineHandle,
  type NativePattern,
  Register,
} from '../native.js';
import { denyListPatterns, escapeText, type TermSyntax } from './deny-list.js';
import type { FindingQueue } from './finding-queue.js';
import type { PendingFinding } from './findings.js';
import type { Rule } from './rules.js';
import type { ByRun, Source } from './sources.js';

/** Stands for any combining accent. A reader does not see it, and neither does the engine. */
const ACCENT = '\u034f';
const ACCENTED = /[\u00c0-\u052f\u1e00-\u1fff]/g;
const STROKED = 'ØøŁłĐđĦħıŦŧ';
const UNSTROKED = 'OoLlDdHhiTt';
/** The letters and digits of scripts that use spaces, as ranges: a Unicode class takes milliseconds to compile. */
const WORD = '0-9a-z\\x{c0}-\\x{d6}\\x{d8}-\\x{f6}\\x{f8}-\\x{dff}\\x{10a0}-\\x{10ff}\\x{1e00}-\\x{1fff}';

const bareLetters = new Map<string, string>();

function toBare(letter: string): string {
  let bare = bareLetters.get(letter);
  if (bare === undefined) {
    const [base, mark] = letter.normalize('NFD');
    bare = /[\u0300-\u036f]/.test(letter)
      ? ACCENT
      : (UNSTROKED[STROKED.indexOf(letter)] ?? (mark ? base! : letter));
    bareLetters.set(letter, bare);
  }
  return bare;
}

/** Keeps every UTF-16 offset. */
function withoutAccents(text: string): string {
  for (let at = 0; at < text.length; at++)
    if (text.charCodeAt(at) >= 0xc0) return text.replace(ACCENTED, toBare);
  return text;
}

const SYNTAX: TermSyntax = {
  // The accented letter itself is for an escape, such as %C3%A9, which only the engine decodes.
  escape: (text) =>
    escapeText(text).replace(ACCENTED, (letter) =>
      toBare(letter) === letter
        ? letter
        : toBare(letter) === ACCENT
          ? `${ACCENT}?`
          : `[${toBare(letter)}${letter}]`,
    ),
  wordStart: `^|[^${WORD}]|\\\\[nrt]`,
  wordCharacter: `[${WORD}]`,
  forms: ['NFC'],
};

export function termPatterns(terms: readonly string[]): NativePattern[] {
  const guard = (regex: unknown, mustMatch: boolean) =>
    regex === undefined ? [] : [{ regex: regex as string, ignoreCase: true, mustMatch }];
  return denyListPatterns(terms, true, SYNTAX).map(({ regex, precededBy, notFollowedBy }) => ({
    regex,
    ignoreCase: true,
    before: guard(precededBy, true),
    after: guard(notFollowedBy, false),
    allow: [],
    validated: false,
    wantsContext: false,
  }));
}

const { registers, pushAndRelease } = addon;

/** The compiled terms of one overlay. */
export class Terms {
  constructor(
    readonly engine: EngineHandle,
    readonly rules: readonly Rule[],
  ) {}

  /** The candidates in a complete text. */
  scan(text: string): CandidateBatch | undefined {
    return addon.scan(this.engine, withoutAccents(text));
  }

  scanUnderway(text: string): CandidateBatch | undefined {
    return addon.scanUnderway(this.engine, withoutAccents(text));
  }
}

/** Its cursor releases text at once, since the window's own keeps what is held. */
export class TermSource implements Source {
  horizon = 0;
  private scanned = 0;
  readonly cursor: CursorHandle;
  private readonly rules: readonly Rule[];

  constructor(
    { engine, rules }: Terms,
    private readonly findings: FindingQueue,
  ) {
    this.cursor = addon.open(engine);
    this.rules = rules;
  }

  push(text: string, byRun?: ByRun): boolean {
    this.scanned += text.length;
    // The cursor may be further on, and the next push tells the horizon.
    if (byRun === 'decided') return true;
    pushAndRelease(this.cursor, byRun === 'scanned' ? '' : withoutAccents(text));
    return !this.receive() && this.horizon === this.scanned;
  }

  settle(): void {
    addon.settle(this.cursor);
    this.receive();
  }

  force(offset: number): void {
    if (this.horizon >= offset) return;
    addon.force(this.cursor, offset);
    this.receive();
  }

  underway(): PendingFinding[] {
    const batch = addon.underway(this.cursor);
    return batch === undefined ? [] : this.findings.valuesUnderway(batch, this.rules);
  }

  close(): void {
    addon.close(this.cursor);
  }

  /** Reads the result of the last native call. True if it had candidates. */
  private receive(): boolean {
    this.horizon = this.scanned - registers[Register.unsettledUnits]!;
    if (registers[Register.hasCandidates] === 0) return false;
    this.findings.add(addon.take(this.cursor), this.rules);
    return true;
  }
}
