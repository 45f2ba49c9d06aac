import { type KeyPath, optionError } from '../core/errors.js';
import { addon, type CompiledSet, Field, type NativePattern } from '../native.js';
import type { Rule, RulePart } from './rules.js';

/** The engine names only the pattern that it refuses, so that pattern's guards are tried one by one. */
function refusedPart(native: NativePattern): RulePart {
  const bare = { ...native, before: [], after: [], allow: [] };
  const isRefused = (part: Partial<NativePattern>): boolean =>
    'error' in addon.compile([{ ...bare, ...part }]);
  const whole: RulePart = { key: 'regex', regex: native.regex };
  if (isRefused({})) return whole;
  const before = native.before.find((guard) => isRefused({ before: [guard] }));
  if (before) return { key: before.mustMatch ? 'precededBy' : 'notPrecededBy', regex: before.regex };
  const after = native.after.find((guard) => isRefused({ after: [guard] }));
  if (after) return { key: after.mustMatch ? 'followedBy' : 'notFollowedBy', regex: after.regex };
  const allow = native.allow.find((source) => isRefused({ allow: [source] }));
  return allow ? { key: 'allowPatterns', regex: allow.regex } : whole;
}

export function compile(
  rules: readonly Pick<Rule, 'native' | 'label' | 'pathOf'>[],
  cacheBytes?: number,
): CompiledSet {
  const compiled = addon.compile(
    rules.map((rule) => rule.native),
    cacheBytes,
  );
  if (!('error' in compiled)) return compiled;
  const { native, label, pathOf } = rules[compiled.pattern]!;
  throw optionError('INVALID_PATTERN', `${label}: ${compiled.error}`, pathOf?.(refusedPart(native)) ?? []);
}

/** A pattern that takes a whole text, for its allow patterns to judge. */
const carrierOf = (patterns: readonly string[]): NativePattern => ({
  regex: '(?s).+',
  ignoreCase: false,
  before: [],
  after: [],
  allow: patterns.map((regex) => ({ regex, ignoreCase: false })),
  validated: false,
  wantsContext: false,
});

export function checkAllowPattern(regex: string, label: string, path: KeyPath): void {
  compile([{ label, native: carrierOf([regex]), pathOf: () => path }]);
}

/** Every rule carries the scanner's allow patterns, so a bad one would be blamed on the first rule. */
export function checkAllowPatterns(patterns: readonly string[]): void {
  for (const [index, regex] of patterns.entries())
    checkAllowPattern(regex, `allowPatterns[${index}]`, ['allowPatterns', index]);
}

/** The allow patterns' test, for a value that no pattern has found. */
export function allowPatternTest(patterns: readonly string[]): (value: string) => boolean {
  if (patterns.length === 0) return () => false;
  const { engine } = compile([{ label: 'allowPatterns', native: carrierOf(patterns) }]);
  return (value) => addon.scan(engine, value)?.[0][Field.allowed] === 1;
}
