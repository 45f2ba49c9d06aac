import { lazy } from '../core/lazy.js';
import { addon, CONTEXT_UNITS } from '../native.js';
import { escapeRegex } from './deny-list.js';

const BOOST = 0.35;
const LEAST_SCORE_IN_CONTEXT = 0.4;

// Scripts that separate words with spaces. A word in another script may touch its neighbours.
const SPACED_SCRIPTS = ['Latin', 'Greek', 'Cyrillic', 'Armenian', 'Arabic', 'Hebrew'];
const spacedLetter = lazy(
  () => new RegExp(`[${SPACED_SCRIPTS.map((name) => `\\p{sc=${name}}`).join('')}]`, 'u'),
);

function isLetter(character: string | undefined): boolean {
  if (character === undefined) return false;
  return character < '\x80' ? /[a-z]/i.test(character) : spacedLetter().test(character);
}

export function scoreInContext(score: number): number {
  return Math.round(Math.min(1, Math.max(score + BOOST, LEAST_SCORE_IN_CONTEXT)) * 1e4) / 1e4;
}

// Keeps offsets: U+0130 is the only character whose lower case is longer.
export const lowerCase = (text: string): string =>
  (text.includes('İ') ? text.replaceAll('İ', 'i') : text).toLowerCase();

function toTerm(word: string) {
  const isStem = word.endsWith('*');
  const text = lowerCase(addon.fold(isStem ? word.slice(0, -1) : word));
  return { text, opensWord: isLetter(text[0]), closesWord: !isStem && isLetter(text.at(-1)) };
}

/** Matches the phrases in lower case, also as names in code: `tool call`, `tool_call` and `toolcall`. */
function anyPhrase(phrases: readonly string[]): RegExp {
  const sources = phrases.map((phrase) => toTerm(phrase).text.split(' ').map(escapeRegex).join('[ _-]?'));
  return new RegExp(`(?:${sources.join('|')})(?![a-z])`, 'g');
}

const blank = (text: string): string => ' '.repeat(text.length);

/** These say nothing of what follows. */
const UNRELATED = new RegExp(
  [
    // A role in a page's snapshot, and a tool call's id.
    /- '?cell(?= ["[]|:?\n)|\bcall_(?=\w*\d)\w{6,}/,
    // A Markdown table that has ended.
    /^.*\|\r?\n\r?\n(?=[^\s|])/,
    // A word that has had its number, before a record's id. Another field, such as `spouse_id`, may hold the same kind.
    /^.*\d{3}[ -]?\d{2,3}[ -]?\d{4}(?=\D*(?:\b|msg|message|employee|order|user|request)_?id["']? ?[:=] ?["']?$)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gs',
);
const ONLY_NUMBERS = /^[\d\s+,.-]*$/;

/**
 * Tells whether the text before a match holds one of the words. `card*` is a stem, and no word counts inside a
 * phrase that is listed as `!tool call`, unless it holds all of that phrase.
 */
export function contextTest(words: readonly string[]): (before: string) => boolean {
  // Made on first use, to keep the scripts' tables out of start-up. The caller may change its list by then.
  const isPhrase = (word: string): boolean => /^!\S+ /.test(word);
  const ownWords = words.filter((word) => !isPhrase(word));
  const phrases = words.filter(isPhrase).map((phrase) => phrase.slice(1));
  let ignored: RegExp | undefined;
  let needsText: boolean | undefined;
  let terms: ReturnType<typeof toTerm>[] | undefined;
  let anyTerm: RegExp | undefined;

  return (before) => {
    terms ??= ownWords.map(toTerm);
    anyTerm ??= new RegExp(terms.map(({ text }) => escapeRegex(text)).join('|'));
    needsText ??= !terms.some(({ text }) => ONLY_NUMBERS.test(text));
    if (needsText && ONLY_NUMBERS.test(before)) return false;
    const lower = lowerCase(before);
    if (!anyTerm.test(lower)) return false;
    if (phrases.length > 0) ignored ??= anyPhrase(phrases);
    const counted = (ignored ? lower.replace(ignored, blank) : lower).replace(UNRELATED, blank);
    // The change of case in `userSsn` separates words too.
    const insideWord = (at: number): boolean =>
      isLetter(before[at - 1]) &&
      isLetter(before[at]) &&
      !(before[at - 1] === lower[at - 1] && before[at] !== lower[at]);
    const first = before.length === CONTEXT_UNITS ? 1 : 0;
    return terms.some(({ text, opensWord, closesWord }) => {
      const within = ignored && text.includes(' ') && text.search(ignored) >= 0 ? lower : counted;
      for (let at = within.indexOf(text, first); at >= 0 && text; at = within.indexOf(text, at + 1)) {
        if (!(opensWord && insideWord(at)) && !(closesWord && insideWord(at + text.length))) return true;
      }
      return false;
    });
  };
}
