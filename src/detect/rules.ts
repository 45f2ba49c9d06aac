import { atKey, CommitHorizonError, callbackFailed, describeType, type KeyPath } from '../core/errors.js';
import { lazyFunction } from '../core/lazy.js';
import { addon, type NativeGuard, type NativePattern } from '../native.js';
import { areTwoCards } from './checksums/banking.js';
import { resolveChecksum } from './checksums/index.js';
import { contextTest, scoreInContext } from './context.js';
import { NOT_IN_BINARY_DATA } from './data-url.js';
import { denyListPatterns } from './deny-list.js';
import type { Exemption } from './exemptions.js';
import {
  type AllowRules,
  type Guards,
  MATCH_FIELDS,
  type PatternDefinition,
  type RecognizerDefinition,
} from './options.js';
import type * as syntax from './syntax.js';

const toRe2 = lazyFunction((): typeof syntax => require('./syntax.js'), 'toRe2');

/** One regex of a rule, with the option that it belongs to. */
export interface RulePart {
  key: 'regex' | 'allowPatterns' | keyof Guards;
  regex: string;
}

/** One pattern: its native half, and what TypeScript decides about its candidates. */
export interface Rule {
  native: NativePattern;
  entity: string;
  /** Names the recognizer and the pattern in an error. */
  label: string;
  /** Where the options have a part of this rule. Absent for a built-in rule. */
  pathOf?: (part: RulePart) => KeyPath;
  score: number;
  minScore: number;
  passesChecksum: ((value: string) => boolean) | undefined;
  /** A validator may be slow, so it comes after the checksum and any context word that is needed. */
  isValid: ((value: string) => boolean) | undefined;
  hasContext: ((before: string) => boolean) | undefined;
  /** A request has named the term, so no allowed value excuses it. */
  isDenied?: true;
  /** Its matches are never findings. */
  isShield?: boolean;
  /** Its matches are never findings either. One that is valid is context for the shorter ones from its start. */
  opensList?: boolean;
  allowed: readonly Pick<ReadonlySet<string>, 'has'>[];
}

/** The validator of a pattern that only shows an exemption the text around a value. */
export const SHIELD = (): boolean => false;

export interface Allowance {
  values: ReadonlySet<string>;
  patterns: readonly string[];
}

export interface RuleSettings {
  minScore: number;
  allowance: Allowance;
  exemptions: readonly Exemption[];
  /** Users' patterns may be in another dialect; the catalogue's are RE2 already. */
  translate: boolean;
  /** Where the options have the recognizer. Absent for a built-in one. */
  path?: KeyPath;
}

export function toAllowance({ allow = [], allowPatterns = [] }: AllowRules): Allowance {
  return { values: new Set(allow.map((value) => addon.fold(value))), patterns: allowPatterns };
}

/** Plain loops: this runs cold for every pattern, where `flatMap` and spreads show in start-up. */
function guards(
  levels: readonly Guards[],
  keys: readonly [must: keyof Guards, mustNot: keyof Guards],
  ignoreCase: boolean,
): NativeGuard[] {
  const found: NativeGuard[] = [];
  for (const key of keys) {
    for (const level of levels) {
      const sources = level[key] ?? [];
      for (const regex of typeof sources === 'string' ? [sources] : sources) {
        found.push({ regex, ignoreCase, mustMatch: key === keys[0] });
      }
    }
  }
  return found;
}

/** How often a user's validator has been asked. It may answer otherwise next time, so no cache may keep what came of that. */
export const userVerdicts = { count: 0 };

function callValidator(entity: string, validate: (value: string) => boolean, value: string): boolean {
  let verdict: unknown;
  try {
    verdict = validate(value);
  } catch (thrown) {
    throw callbackFailed('validator', entity, thrown);
  }
  // A forgotten `return` must not pass for a rejection, nor a promise for an acceptance.
  if (typeof verdict === 'boolean') return verdict;
  throw new CommitHorizonError(
    'CALLBACK_FAILED',
    `The validator for ${entity} must return true or false, returned ${describeType(verdict)}`,
  );
}

/** Undefined if `owner` does not have the part. */
function pathIn(
  owner: Partial<Record<RulePart['key'], string | readonly string[]>>,
  ownerPath: KeyPath,
  { key, regex }: RulePart,
): KeyPath | undefined {
  const sources = owner[key] ?? [];
  if (typeof sources === 'string') return sources === regex ? [...ownerPath, key] : undefined;
  return sources.includes(regex) ? [...ownerPath, key, sources.indexOf(regex)] : undefined;
}

/** The recognizer's rules, less those that can never reach `minScore` and would only hold text. */
export function toRules(recognizer: RecognizerDefinition, settings: RuleSettings): Rule[] {
  const { entity, patterns = [], denyList = [] } = recognizer;
  const { minScore, path = [] } = settings;
  const allowances = [settings.allowance, toAllowance(recognizer)];
  const allowed = [
    ...allowances.map(({ values }) => values).filter((values) => values.size > 0),
    ...settings.exemptions.map((has) => ({ has })),
  ];
  const allow = allowances.flatMap(({ patterns }) => patterns).map((regex) => ({ regex, ignoreCase: false }));
  const name = `Recognizer ${recognizer.name ?? entity}`;
  const testFor = (words: readonly string[] = []) => (words.length > 0 ? contextTest(words) : undefined);
  const sharedTest = testFor(recognizer.context);

  /** `key` is where the recognizer has the pattern. A listed term is a finding as it stands, so it gets no checks. */
  function toRule(entry: string | PatternDefinition, label: string, key: KeyPath): Rule {
    const pattern = typeof entry === 'string' ? { regex: entry } : entry;
    const isTerm = key[0] === 'denyList';
    const patternPath = [...path, ...key];
    const regexPath = isTerm || typeof entry === 'string' ? patternPath : [...patternPath, 'regex'];
    const translated: PatternDefinition =
      settings.translate && !isTerm
        ? atKey(regexPath, () => toRe2(pattern.regex), label)
        : { regex: pattern.regex };
    const levels = [recognizer, pattern, translated];
    const ignoreCase = pattern.ignoreCase ?? recognizer.ignoreCase ?? false;
    const hasContext = pattern.context ? testFor(pattern.context) : sharedTest;
    const checksum = isTerm ? undefined : (pattern.checksum ?? recognizer.checksum);
    const validate = isTerm ? undefined : (pattern.validate ?? recognizer.validate);
    const passesChecksum =
      checksum === undefined
        ? undefined
        : atKey(
            [...(pattern.checksum ? patternPath : path), 'checksum'],
            () => resolveChecksum(checksum),
            label,
          );
    const isValid =
      validate &&
      ((value: string) => {
        if (settings.path !== undefined) userVerdicts.count++;
        return callValidator(entity, validate, value);
      });
    return {
      native: {
        regex: translated.regex,
        ignoreCase,
        before: guards(levels, ['precededBy', 'notPrecededBy'], ignoreCase).concat(NOT_IN_BINARY_DATA),
        after: guards(levels, ['followedBy', 'notFollowedBy'], ignoreCase),
        allow,
        validated: (passesChecksum ?? isValid) !== undefined,
        wantsContext: hasContext !== undefined,
      },
      entity,
      label,
      // A guard that neither has was translated from the regex's lookaround.
      pathOf:
        settings.path &&
        ((part) =>
          part.key === 'regex'
            ? regexPath
            : (pathIn(recognizer, path, part) ?? pathIn(pattern, patternPath, part) ?? regexPath)),
      score: pattern.score ?? recognizer.score ?? MATCH_FIELDS.score.default,
      minScore,
      passesChecksum,
      isValid,
      isShield: validate === SHIELD,
      opensList: validate === areTwoCards,
      hasContext,
      allowed,
    };
  }

  const fromPatterns = patterns.map((entry, index) => {
    const patternName = typeof entry === 'string' ? undefined : entry.name;
    return toRule(entry, `${name}, pattern ${patternName ?? index + 1}`, ['patterns', index]);
  });
  const fromTerms = (
    denyList.length > 0 ? denyListPatterns(denyList, recognizer.ignoreCase ?? true) : []
  ).map((pattern) => toRule(pattern, `${name}, deny list`, ['denyList']));
  return [...fromPatterns, ...fromTerms].filter(
    ({ score, hasContext }) => (hasContext ? scoreInContext(score) : score) >= minScore,
  );
}
