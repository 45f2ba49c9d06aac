import { CommitHorizonError } from '../core/errors.js';
import { addon, type CompiledSet, Field, type NativePattern } from '../native.js';
import type { Rule } from './rules.js';

export function compile(rules: readonly Pick<Rule, 'native' | 'label'>[], cacheBytes?: number): CompiledSet {
  const compiled = addon.compile(
    rules.map((rule) => rule.native),
    cacheBytes,
  );
  if (!('error' in compiled)) return compiled;
  throw new CommitHorizonError('INVALID_PATTERN', `${rules[compiled.pattern]!.label}: ${compiled.error}`);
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

/** Every rule carries the scanner's allow patterns, so a bad one would be blamed on the first rule. */
export function checkAllowPatterns(patterns: readonly string[]): void {
  for (const [index, regex] of patterns.entries())
    compile([{ label: `allowPatterns[${index}]`, native: carrierOf([regex]) }]);
}

/** The allow patterns' test, for a value that no pattern has found. */
export function allowPatternTest(patterns: readonly string[]): (value: string) => boolean {
  if (patterns.length === 0) return () => false;
  const { engine } = compile([{ label: 'allowPatterns', native: carrierOf(patterns) }]);
  return (value) => addon.scan(engine, value)?.[0][Field.allowed] === 1;
}
