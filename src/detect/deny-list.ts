import { lazy } from '../core/lazy.js';
import type { PatternDefinition } from './options.js';

/**
 * Scripts in which a word's edge is not marked by a space. Korean has spaces, but its particles
 * attach to the name before them. The last entries are kana marks that belong to no one script.
 */
const UNSPACED_SCRIPTS = [
  'Han',
  'Hiragana',
  'Katakana',
  'Bopomofo',
  'Hangul',
  'Thai',
  'Lao',
  'Khmer',
  'Myanmar',
  'Tibetan',
];
const UNSPACED_MARKS = '\u3006\u3031-\u3035\u3099\u309a\u30fc\uff70\uff9e\uff9f';
/** Unicode counts these as marks, but they end an emoji, not a word. */
const EMOJI_MARKS = '\u20e3\ufe00-\ufe0f';

function notWordCharacters(scriptPrefix: string): string {
  return `${UNSPACED_SCRIPTS.map((name) => `\\p{${scriptPrefix}${name}}`).join('')}${UNSPACED_MARKS}${EMOJI_MARKS}`;
}

/** A letter, mark or digit of a script that uses spaces. RE2 subtracts classes only by double negation. */
const WORD_CHARACTER = `(?:[^\\P{L}${notWordCharacters('')}]|[^\\P{M}${notWordCharacters('')}]|\\p{Nd})`;
/** Anything but a word character. The `n` of a written-out `\n` is none. */
const WORD_START = `^|[^\\p{L}\\p{M}\\p{Nd}]|[${notWordCharacters('')}]|\\\\[nrt]`;

/** UTF-16 units of terms in one pattern; far below the engine's limit even when every one is escaped. */
const UNITS_PER_PATTERN = 50_000;

/** For RE2 and for JavaScript. */
export const escapeRegex = (text: string): string => text.replace(/[\\^$.|?*+()[\]{}]/g, '\\$&');

export function escapeText(text: string): string {
  return escapeRegex(text).replaceAll("'", "['\u2019]").replaceAll(' ', '\\s\\s?');
}

/** How terms are written as patterns. */
export interface TermSyntax {
  escape(text: string): string;
  wordStart: string;
  wordCharacter: string;
  /** The normal forms that a term is matched in. Undefined is the term as it was given. */
  forms: readonly ('NFC' | 'NFD' | undefined)[];
}

const EXACT: TermSyntax = {
  escape: escapeText,
  wordStart: WORD_START,
  wordCharacter: WORD_CHARACTER,
  forms: ['NFC', 'NFD', undefined],
};

/** Every way of writing a term that RE2's one-to-one case folding does not already cover. */
function spellings(term: string, ignoreCase: boolean, { forms }: TermSyntax): string[] {
  const plain = term.trim().replaceAll('\u2019', "'");
  const cased = [plain];
  // Straße is STRASSE in capitals, and Turkish pairs i with İ and ı with I.
  if (ignoreCase && /[ßİı]/.test(plain)) {
    cased.push(plain.toUpperCase(), plain.toLocaleUpperCase('tr'), plain.toLocaleLowerCase('tr'));
  }
  return cased
    .flatMap((text) => forms.map((form) => (form ? text.normalize(form) : text)))
    .map((text) => (ignoreCase ? text.replace(/[A-Z]+/g, (capitals) => capitals.toLowerCase()) : text));
}

/** The whole character at `index`, or '' past the end. */
function characterAt(text: string, index: number): string {
  return index < text.length ? String.fromCodePoint(text.codePointAt(index)!) : '';
}

/** An alternation of sorted, distinct terms that agree on their first `shared` units, shaped as a trie. */
function trie(terms: readonly string[], shared: number, syntax: TermSyntax): string {
  const first = terms[0]!;
  const last = terms.at(-1)!;
  let fork = shared;
  while (fork < first.length && characterAt(first, fork) === characterAt(last, fork)) {
    fork += characterAt(first, fork).length;
  }
  const stem = syntax.escape(first.slice(shared, fork));
  if (terms.length === 1) return stem;
  const endsHere = fork === first.length;
  const branches: string[] = [];
  for (let start = endsHere ? 1 : 0, end = start; start < terms.length; start = end) {
    const character = characterAt(terms[start]!, fork);
    while (end < terms.length && terms[end]!.startsWith(character, fork)) end++;
    branches.push(trie(terms.slice(start, end), fork, syntax));
  }
  return `${stem}(?:${branches.join('|')})${endsHere ? '?' : ''}`;
}

function* batches(sortedTerms: readonly string[]): Generator<string[]> {
  let batch: string[] = [];
  let units = 0;
  for (const term of sortedTerms) {
    if (units >= UNITS_PER_PATTERN) {
      yield batch;
      batch = [];
      units = 0;
    }
    batch.push(term);
    units += term.length;
  }
  if (batch.length > 0) yield batch;
}

const WORD_EDGE = `(?![${notWordCharacters('sc=')}])[\\p{L}\\p{M}\\p{Nd}]`;
const startsWord = lazy(() => new RegExp(`^${WORD_EDGE}`, 'u'));
const endsWord = lazy(() => new RegExp(`${WORD_EDGE}$`, 'u'));

/** Patterns that find each term as a whole word, where its script has such a thing. */
export function denyListPatterns(
  terms: readonly string[],
  ignoreCase: boolean,
  syntax = EXACT,
): PatternDefinition[] {
  // Indexed by the edges that need a guard: bit 0 for the start, bit 1 for the end.
  const groups: string[][] = [[], [], [], []];
  for (const spelling of new Set(terms.flatMap((term) => spellings(term, ignoreCase, syntax)))) {
    if (spelling)
      groups[Number(startsWord().test(spelling)) + 2 * Number(endsWord().test(spelling))]!.push(spelling);
  }
  return groups.flatMap((group, edges) =>
    Array.from(batches(group.sort()), (batch) => ({
      regex: trie(batch, 0, syntax),
      ignoreCase,
      ...(edges & 1 ? { precededBy: syntax.wordStart } : {}),
      ...(edges & 2 ? { notFollowedBy: syntax.wordCharacter } : {}),
    })),
  );
}
