// The patterns that a request brings. They are compiled while other requests wait, hence the limits.

import { IGNORE_CASE, inlineFlags, PRESIDIO_DEFAULT_FLAGS, readRegistry } from '../config/recognizers.js';
import { atKey, CommitHorizonError, type KeyPath } from '../core/errors.js';
import { formatPath } from '../core/shape.js';
import { checkAllowPattern } from '../detect/compile.js';
import type { RecognizerDefinition } from '../detect/options.js';
import { expandedSize, toRe2 } from '../detect/syntax.js';
import { type AdHocRecognizer, type AnalyzeRequest, isSameLanguage } from './analyze-request.js';
import { badRequest } from './json.js';

const MAX_PATTERNS = 128;
/** Compiling this takes about a tenth of a second. */
const MAX_EXPANDED_SIZE = 200_000;
/** In UTF-16 units, of all patterns and terms together. */
const MAX_SOURCE_LENGTH = 65_536;

export const entityOf = (recognizer: AdHocRecognizer): string | undefined =>
  recognizer.supported_entity ?? recognizer.supported_entities?.[0];

const allowedRegexes = ({ allow_list = [], allow_list_match }: AnalyzeRequest): string[] =>
  allow_list_match === 'regex' ? allow_list.filter(Boolean) : [];

const pastLimit = (what: string): CommitHorizonError =>
  new CommitHorizonError('INVALID_PATTERN', `The request has ${what}. Put large recognizers in the config`);

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

function checkSize(request: AnalyzeRequest): void {
  const recognizers = request.ad_hoc_recognizers ?? [];
  const own = recognizers.flatMap(({ patterns = [] }) => patterns.map(({ regex }) => regex));
  const regexes = [...own, ...allowedRegexes(request)];
  const terms = recognizers.flatMap(({ deny_list = [] }) => deny_list);
  if (regexes.length > MAX_PATTERNS) throw pastLimit(`more than ${MAX_PATTERNS} patterns`);
  if (sum([...regexes, ...terms].map(({ length }) => length)) > MAX_SOURCE_LENGTH)
    throw pastLimit(`more than ${MAX_SOURCE_LENGTH} characters of patterns and deny lists`);
  const sizes = regexes.map((regex) => {
    try {
      return expandedSize(regex);
    } catch {
      // Compiling it fails in the same way, and names the pattern.
      return 0;
    }
  });
  if (sum(sizes) > MAX_EXPANDED_SIZE)
    throw pastLimit('patterns that are too large once their repeats are written out');
}

/** The letters of most scripts, in few ranges. */
const LETTERS = String.raw`\w\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1FFF}\x{3040}-\x{D7FF}`;

/** Python's `\w` and `\b` know all letters, and RE2's only ASCII. This gives a second pattern for the others. */
function beyondAscii<Pattern extends { regex: string }>(pattern: Pattern): Pattern[] {
  const widened = pattern.regex.replace(/\[\^?\]?(?:\\[\s\S]|[^\\\]])*\]|\\[\s\S]/g, (part) =>
    part === '\\w'
      ? `[${LETTERS}]`
      : part.replace(/\\[\s\S]/g, (escaped) => (escaped === '\\w' ? LETTERS : escaped)),
  );
  if (widened === pattern.regex && !/[^\0-\x7f]/.test(widened)) return [];
  const guarded = widened.replace(/^\\b/, `(?<![${LETTERS}])`).replace(/(?<!\\)\\b$/, `(?![${LETTERS}])`);
  try {
    toRe2(guarded);
    return [{ ...pattern, regex: guarded }];
  } catch {
    // Its alternatives have different edges.
    return [{ ...pattern, regex: widened }];
  }
}

/** Those of the request's language, with their entities in upper case. */
export function adHocRecognizers(request: AnalyzeRequest): RecognizerDefinition[] {
  const { ad_hoc_recognizers = [], language } = request;
  checkSize(request);
  const notBlank = (terms: readonly string[] | undefined): string[] | undefined =>
    terms?.filter((term) => term.trim() !== '');
  const entries = ad_hoc_recognizers.map((recognizer, index) => {
    const name = `ad_hoc_recognizers[${index}]`;
    const denyList = notBlank(recognizer.deny_list);
    if (entityOf(recognizer) === undefined) throw badRequest(`${name}.supported_entity is required.`);
    if (!recognizer.patterns?.length && !denyList?.length)
      throw badRequest(`${name} needs patterns or a deny_list.`);
    return {
      name,
      enabled: isSameLanguage(recognizer.supported_language, language),
      supportedEntity: entityOf(recognizer),
      patterns: recognizer.patterns?.concat(recognizer.patterns.flatMap(beyondAscii)),
      denyList,
      denyListScore: recognizer.deny_list_score,
      context: notBlank(recognizer.context),
      globalRegexFlags: recognizer.global_regex_flags,
    };
  });
  const section = {
    mistake: (path: KeyPath, message: string) => badRequest(`ad_hoc_${formatPath(path)} ${message}`),
    warn() {},
  };
  return readRegistry(section, entries, {}).custom.map(({ definition }) => definition);
}

/** Presidio allows a value if a pattern matches anywhere in it, and ours must match all of it. */
export function allowPatterns(request: AnalyzeRequest): string[] {
  return allowedRegexes(request).map((regex, index) =>
    searching(regex, `allow_list[${index}]`, request.regex_flags),
  );
}

function searching(regex: string, label: string, flags = PRESIDIO_DEFAULT_FLAGS): string {
  const { regex: translated, ...guards } = atKey([], () => toRe2(inlineFlags(flags) + regex), label);
  if (Object.values(guards).flat().length > 0)
    throw new CommitHorizonError('INVALID_PATTERN', `${label}: An allow list cannot have lookaround`);
  checkAllowPattern(translated, label, []);
  return `(?s:.*)(?${flags & IGNORE_CASE ? 'i' : ''}:${translated})(?s:.*)`;
}
