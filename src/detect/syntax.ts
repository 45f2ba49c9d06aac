import { CommitHorizonError } from '../core/errors.js';
import type { Guards } from './options.js';

/*
 * Translates the regex dialects that users bring (Python, JavaScript, PCRE) to RE2. The parser
 * knows only as much structure as that takes; a malformed pattern is left for RE2 to report.
 */

type Term =
  /** `zeroWidth`: consumes no text, so a lookaround beside it still stands at the match's edge. */
  | { kind: 'text'; source: string; zeroWidth?: boolean; times?: number }
  | { kind: 'group'; opening: string; branches: Term[][]; repeated?: boolean }
  | { kind: 'look'; guard: keyof Guards; branches: Term[][]; flags: Flags; repeated?: boolean };

/** Inline flags in force, by letter. An absent letter is left to the recognizer. */
type Flags = Readonly<Record<string, boolean>>;

type Edge = 'start' | 'end';
type LiftedGuard = readonly [name: keyof Guards, pattern: string];

const MAX_NESTING = 1000;

const LOOKAROUNDS: Readonly<Record<string, keyof Guards>> = {
  '(?<=': 'precededBy',
  '(?<!': 'notPrecededBy',
  '(?=': 'followedBy',
  '(?!': 'notFollowedBy',
};

const ESCAPE =
  /\\(?:Q[\s\S]*?(?:\\E|$)|u[dD][89abAB]\p{AHex}{2}\\u[dD][c-fC-F]\p{AHex}{2}|u\p{AHex}{4}|U\p{AHex}{8}|[upPx]\{[^}]*\}|[pP][A-Z]|c[A-Za-z]|[0-7]{3}|[\s\S])/uy;
const CLASS_OPENING = /\[\^?\]?/y;
const CLASS_TEXT = /\[:\^?[a-z]+:\]|[^\\\]]/y;
const ANY_CHARACTER = /\[\^\](?![^[]*\])/y;
const COMMENT = /\(\?#[^)]*\)/y;
const VERBOSE_FILLER = /[ \t\n\r\f\v]+|#[^\n]*/y;
const FLAG_GROUP = /\(\?([aimsuxU]*)(?:-([imsxU]+))?([:)])/y;
const GROUP_OPENING = /\((?:\?(?:<?[=!]|P?<\w+>|'\w+'))?/y;
const REPEAT = /([*+?]|\{(?:\d+,?\d*|,\d+)\})([?+]?)/y;
const PLAIN_TEXT = /[^\\[()|*+?{^$#\s]+|[\s\S]/y;
const HORIZONTAL_SPACE = '\\t\\p{Zs}';

const BACKREFERENCE = 'Write out each alternative, or check the value with a validate function.';
const UNSUPPORTED_GROUPS: readonly [opening: RegExp, what: string, advice: string][] = [
  [/\(\?>/y, 'an atomic group', 'Use a plain group, (?:...): RE2 never backtracks.'],
  [/\(\?P=/y, 'a backreference', BACKREFERENCE],
  [/\(\?\(/y, 'a conditional group', 'Write each case as a pattern of its own.'],
  [/\(\?(?:R|[+-]?\d|&|P>)/y, 'recursion', 'Write the repeated part out, to a fixed depth.'],
];

function unsupported(what: string, advice: string): CommitHorizonError {
  return new CommitHorizonError('INVALID_PATTERN', `RE2 cannot express ${what}. ${advice}`);
}

function codePointEscape(codePoint: number): string {
  return `\\x{${codePoint.toString(16)}}`;
}

function translateEscape(sequence: string, inClass: boolean): string {
  const letter = sequence[1]!;
  if (sequence.length > 2 && (letter === 'u' || letter === 'U')) {
    const [first, second] = (sequence.match(/\p{AHex}+/gu) ?? []).map((hex) => Number.parseInt(hex, 16));
    if (first === undefined) return sequence;
    return codePointEscape(second === undefined ? first : String.fromCharCode(first, second).codePointAt(0)!);
  }
  if (letter === 'p' || letter === 'P') return sequence.replace(/\{(?:Script|sc|General_Category|gc)=/, '{');
  if (letter === 'c' && sequence.length === 3) return codePointEscape(sequence.charCodeAt(2) % 32);
  if (letter === 'e') return codePointEscape(0x1b);
  if (letter === 'h') return inClass ? HORIZONTAL_SPACE : `[${HORIZONTAL_SPACE}]`;
  if (letter > '\x7f') return sequence.slice(1);
  if (letter === 'N') throw unsupported('a character by name', 'Write the character itself, or \\x{...}.');
  if (inClass) return letter === 'b' ? codePointEscape(8) : sequence;
  if (/^\\[1-9gk]$/.test(sequence)) throw unsupported(`a backreference (${sequence})`, BACKREFERENCE);
  if (letter === 'K')
    throw unsupported('\\K', 'Put the part to redact in a group named value: (?P<value>...).');
  if (letter === 'Z') return '\\z';
  if (letter === 'H') return `[^${HORIZONTAL_SPACE}]`;
  if (letter === 'R') return '(?:\\r\\n|[\\n-\\r\\x{85}\\x{2028}\\x{2029}])';
  return sequence;
}

/** `i-s` and the like, with only the flags that RE2 has. */
function spellFlags(flags: Flags): string {
  const letters = (on: boolean): string => [...'imsU'].filter((letter) => flags[letter] === on).join('');
  return letters(false) ? `${letters(true)}-${letters(false)}` : letters(true);
}

class Parser {
  private position = 0;
  private balanced = true;

  constructor(private readonly source: string) {}

  /** The top-level alternatives, or undefined if the parentheses do not balance. */
  parse(): Term[][] | undefined {
    const branches = this.branches({}, 0);
    return this.balanced && this.position === this.source.length ? branches : undefined;
  }

  private take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.position;
    const match = token.exec(this.source);
    if (match) this.position = token.lastIndex;
    return match;
  }

  private branches(outerFlags: Flags, depth: number): Term[][] {
    if (depth > MAX_NESTING)
      throw unsupported(`groups nested over ${MAX_NESTING} deep`, 'Flatten the pattern.');
    let flags = outerFlags;
    let terms: Term[] = [];
    const branches = [terms];
    while (this.position < this.source.length && this.source[this.position] !== ')') {
      if (this.take(COMMENT) || (flags.x && this.take(VERBOSE_FILLER))) continue;
      if (this.source[this.position] === '|') {
        this.position++;
        terms = [];
        branches.push(terms);
        continue;
      }
      const flagGroup = this.take(FLAG_GROUP);
      if (!flagGroup) {
        terms.push(this.repeat(terms.at(-1)) ?? this.term(flags, depth));
        continue;
      }
      const [, on = '', off = '', ending] = flagGroup;
      const changes = Object.fromEntries([...on, ...off].map((letter) => [letter, !off.includes(letter)]));
      const spelled = spellFlags(changes);
      if (ending === ':') {
        terms.push({
          kind: 'group',
          opening: `(?${spelled}:`,
          branches: this.body({ ...flags, ...changes }, depth),
        });
      } else {
        flags = { ...flags, ...changes };
        if (spelled) terms.push({ kind: 'text', source: `(?${spelled})`, zeroWidth: true });
      }
    }
    return branches;
  }

  private body(flags: Flags, depth: number): Term[][] {
    const branches = this.branches(flags, depth + 1);
    if (this.position < this.source.length) this.position++;
    else this.balanced = false;
    return branches;
  }

  private repeat(operand: Term | undefined): Term | undefined {
    const match = this.take(REPEAT);
    if (!match) return undefined;
    if (match[2] === '+') {
      throw unsupported(`a possessive repeat (${match[0]})`, 'Drop the last +: RE2 never backtracks.');
    }
    if (operand && operand.kind !== 'text') operand.repeated = true;
    const times = Math.max(1, ...(match[0].match(/\d+/g) ?? []).map(Number));
    // RE2 would take {,3} for literal text.
    return { kind: 'text', source: match[0].replace('{,', '{0,'), times };
  }

  private term(flags: Flags, depth: number): Term {
    const next = this.source[this.position];
    if (next === '(') return this.group(flags, depth);
    if (next === '[') return { kind: 'text', source: this.characterClass() };
    const sequence = this.take(ESCAPE);
    const source = sequence ? translateEscape(sequence[0], false) : this.take(PLAIN_TEXT)![0];
    return { kind: 'text', source, zeroWidth: /^(?:[$^]|\\[bBAz])$/.test(source) };
  }

  private group(flags: Flags, depth: number): Term {
    for (const [opening, what, advice] of UNSUPPORTED_GROUPS) {
      if (this.take(opening)) throw unsupported(what, advice);
    }
    const opening = this.take(GROUP_OPENING)![0];
    const branches = this.body(flags, depth);
    const guard = LOOKAROUNDS[opening];
    if (guard) return { kind: 'look', guard, branches, flags };
    return { kind: 'group', opening: opening.replace(/^\(\?[<'](\w+).$/, '(?P<$1>'), branches };
  }

  private characterClass(): string {
    if (this.take(ANY_CHARACTER)) return '[\\s\\S]';
    let source = this.take(CLASS_OPENING)![0];
    while (this.position < this.source.length) {
      const sequence = this.take(ESCAPE);
      if (sequence) source += translateEscape(sequence[0], true);
      else if (this.source[this.position] === ']') return source + this.source[this.position++];
      else source += this.take(CLASS_TEXT)?.[0] ?? this.source[this.position++];
    }
    return source;
  }
}

function print(branches: readonly Term[][]): string {
  return branches.map((terms) => terms.map(printTerm).join('')).join('|');
}

function printTerm(term: Term): string {
  if (term.kind === 'text') return term.source;
  if (term.kind === 'group') return `${term.opening}${print(term.branches)})`;
  throw unsupported(
    edgeOf(term.guard) === 'start'
      ? 'a lookbehind anywhere but at the start of the pattern'
      : 'a lookahead anywhere but at the end of the pattern',
    'Move it there, or exclude values with allowPatterns or a validate function.',
  );
}

function edgeOf(guard: keyof Guards): Edge {
  return guard === 'precededBy' || guard === 'notPrecededBy' ? 'start' : 'end';
}

function guardPattern(look: Term & { kind: 'look' }): string {
  const flags = spellFlags(look.flags);
  return flags ? `(?${flags}:${print(look.branches)})` : print(look.branches);
}

/** `(?:^|(?<=\s))` and `(?:(?=a)|(?=b))` are one positive guard with alternatives. */
function guardOfAlternatives(branches: readonly Term[][], edge: Edge): LiftedGuard | undefined {
  const name = edge === 'start' ? 'precededBy' : 'followedBy';
  const only = branches.map((terms) => (terms.length === 1 ? terms[0] : undefined));
  const look = only.find((term) => term?.kind === 'look');
  if (!look) return undefined;
  const flags = spellFlags(look.flags);
  const patterns = only.map((term) => {
    if (term?.kind === 'look' && term.guard === name) return print(term.branches);
    return term?.kind === 'text' && term.zeroWidth ? term.source : undefined;
  });
  return patterns.includes(undefined) ? undefined : [name, `(?${flags}:${patterns.join('|')})`];
}

/** Removes the lookarounds that stand at one edge of a sequence, and returns them in written order. */
function liftFromTerms(terms: Term[], edge: Edge): LiftedGuard[] {
  const lifted: LiftedGuard[][] = [];
  for (const term of edge === 'start' ? [...terms] : terms.toReversed()) {
    if (term.kind === 'text') {
      if (term.zeroWidth) continue;
      break;
    }
    if (term.repeated) break;
    let guard: LiftedGuard | undefined;
    if (term.kind === 'look') {
      if (edgeOf(term.guard) !== edge) continue;
      guard = [term.guard, guardPattern(term)];
    } else {
      guard = guardOfAlternatives(term.branches, edge);
    }
    if (!guard) {
      lifted.push(lift(term.branches, edge));
      break;
    }
    lifted.push([guard]);
    terms.splice(terms.indexOf(term), 1);
  }
  return (edge === 'start' ? lifted : lifted.reverse()).flat();
}

/** A guard holds for the whole pattern, so every alternative must ask for the same ones. */
function lift(branches: readonly Term[][], edge: Edge): LiftedGuard[] {
  const [first = [], ...others] = branches.map((terms) => liftFromTerms(terms, edge));
  if (others.some((guards) => JSON.stringify(guards) !== JSON.stringify(first))) {
    throw unsupported(
      'a lookaround that applies to only some alternatives',
      'Write each alternative as a pattern of its own, or group them: (?<!x)(?:a|b)(?!y).',
    );
  }
  return first;
}

/** Such a class is the bytes of hundreds of ranges. */
const UNICODE_CLASS_SIZE = 1500;

function sizeOf(branches: readonly Term[][]): number {
  let [sum, last] = [0, 0];
  for (const term of branches.flat()) {
    if (term.kind !== 'text') last = sizeOf(term.branches);
    else if (term.times !== undefined) last *= term.times - 1;
    else last = term.source.length + UNICODE_CLASS_SIZE * (term.source.match(/\\p/gi)?.length ?? 0);
    sum += last;
  }
  return sum;
}

/** About the instructions that a pattern compiles to, with its repeats written out. It compiles nothing. */
export const expandedSize = (regex: string): number => sizeOf(new Parser(regex).parse() ?? []);

/** Rewrites a pattern in RE2's syntax. Leading lookbehinds and trailing lookaheads become guards. */
export function toRe2(regex: string): { regex: string } & Guards {
  const branches = new Parser(regex).parse();
  if (!branches) return { regex };
  const guards: { [Name in keyof Guards]: string[] } = {};
  for (const [name, pattern] of [...lift(branches, 'start'), ...lift(branches, 'end')]) {
    guards[name] = [...(guards[name] ?? []), pattern];
  }
  return { regex: print(branches), ...guards };
}
