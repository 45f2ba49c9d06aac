// The patterns that a request brings. They are compiled while other requests wait, hence the limits.

import { IGNORE_CASE, inlineFlags, PRESIDIO_DEFAULT_FLAGS, readRegistry } from '../config/recognizers.js';
import { atKey, CommitHorizonError, type KeyPath } from '../core/errors.js';
import { formatPath } from '../core/shape.js';
import type { RecognizerDefinition } from '../detect/options.js';
import { toRe2 } from '../detect/syntax.js';
import { type AdHocRecognizer, type AnalyzeRequest, isSameLanguage } from './analyze-request.js';
import { badRequest } from './json.js';

const MAX_PATTERNS = 256;
/** In UTF-16 units, of all patterns and terms together. */
const MAX_SOURCE_LENGTH = 65_536;

export const entityOf = (recognizer: AdHocRecognizer): string | undefined =>
  recognizer.supported_entity ?? recognizer.supported_entities?.[0];

const allowedRegexes = ({ allow_list = [], allow_list_match }: AnalyzeRequest): string[] =>
  allow_list_match === 'regex' ? allow_list.filter(Boolean) : [];

export function checkSize(request: AnalyzeRequest): void {
  const recognizers = request.ad_hoc_recognizers ?? [];
  const regexes = [
    ...recognizers.flatMap(({ patterns = [] }) => patterns.map(({ regex }) => regex)),
    ...allowedRegexes(request),
  ];
  const sources = [...regexes, ...recognizers.flatMap(({ deny_list = [] }) => deny_list)];
  if (
    regexes.length <= MAX_PATTERNS &&
    sources.reduce((sum, { length }) => sum + length, 0) <= MAX_SOURCE_LENGTH
  )
    return;
  throw new CommitHorizonError(
    'INVALID_PATTERN',
    `A request may bring ${MAX_PATTERNS} patterns, and ${MAX_SOURCE_LENGTH} characters of patterns and deny lists. Put more in the config`,
  );
}

/** Those of the request's language, with their entities in upper case. */
export function adHocRecognizers({
  ad_hoc_recognizers = [],
  language,
}: AnalyzeRequest): RecognizerDefinition[] {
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
      patterns: recognizer.patterns,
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
    atKey([], () => searching(regex, request.regex_flags), `allow_list[${index}]`),
  );
}

function searching(regex: string, flags = PRESIDIO_DEFAULT_FLAGS): string {
  const { regex: translated, ...guards } = toRe2(inlineFlags(flags) + regex);
  if (Object.values(guards).flat().length > 0)
    throw new CommitHorizonError('INVALID_PATTERN', 'Lookaround is not supported in an allow list');
  return `(?s:.*)(?${flags & IGNORE_CASE ? 'i' : ''}:${translated})(?s:.*)`;
}
