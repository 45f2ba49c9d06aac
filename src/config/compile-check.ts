import { CommitHorizonError } from '../core/errors.js';
import type { KeyPath } from '../core/shape.js';
import type { MatchRules, RecognizerDefinition } from '../detect/types.js';
import { createSharingScanner } from '../scanner.js';
import type { ScannerOptions } from '../scanner-options.js';
import type { Section } from './file.js';
import type { PlacedRecognizer } from './recognizers.js';

/** A small part of a config that can be compiled alone, and the key to blame if that fails. */
type Probe = readonly [path: KeyPath, options: ScannerOptions];

const HARMLESS_PATTERN = 'x';
const COMPILED_RULES = [
  'checksum',
  'precededBy',
  'notPrecededBy',
  'followedBy',
  'notFollowedBy',
  'context',
  'allowPatterns',
] as const;

function failureOf(options: ScannerOptions): CommitHorizonError | undefined {
  try {
    createSharingScanner(options);
    return undefined;
  } catch (error) {
    if (error instanceof CommitHorizonError && error.code !== 'ADDON_LOAD_FAILED') return error;
    throw error;
  }
}

/** Each key on its own, and before that each entry of a list on its own. */
function* partsOf<Owner extends object>(
  owner: Owner,
  keys: readonly (keyof Owner & string)[],
): Generator<[KeyPath, Partial<Owner>]> {
  for (const key of keys) {
    const value = owner[key];
    if (value === undefined) continue;
    const items = Array.isArray(value) ? value : [];
    for (const [index, item] of items.entries()) yield [[key, index], { [key]: [item] } as Partial<Owner>];
    yield [[key], { [key]: value } as Partial<Owner>];
  }
}

function* recognizerProbes({ definition, path }: PlacedRecognizer): Generator<Probe> {
  const base = { entity: definition.entity, name: definition.name, patterns: [HARMLESS_PATTERN] };
  const probe = (keys: KeyPath, part: Partial<RecognizerDefinition>): Probe => [
    [...path, ...keys],
    { entities: [], recognizers: [{ ...base, ...part }] },
  ];
  if (!failureOf(probe([], definition)[1])) return;
  yield probe(['entity'], {});
  for (const [keys, part] of partsOf(definition, COMPILED_RULES)) yield probe(keys, part);
  for (const [index, pattern] of (definition.patterns ?? []).entries()) {
    if (typeof pattern !== 'string') {
      yield probe(['patterns', index, 'regex'], { patterns: [{ name: pattern.name, regex: pattern.regex }] });
      for (const [keys, part] of partsOf<MatchRules & { allowPatterns?: never }>(pattern, COMPILED_RULES)) {
        yield probe(['patterns', index, ...keys], part);
      }
    }
    yield probe(['patterns', index], { ...definition, denyList: undefined, patterns: [pattern] });
  }
  yield probe([], definition);
}

function* probes(options: ScannerOptions, custom: readonly PlacedRecognizer[]): Generator<Probe> {
  const harmless = options.recognizers?.map(({ entity }) => ({
    entity,
    patterns: [HARMLESS_PATTERN],
  }));
  for (const [path, part] of partsOf(options, ['entities', 'phoneRegions', 'allowPatterns'])) {
    yield [path, { entities: ['US_SSN'], ...part }];
  }
  for (const recognizer of custom) yield* recognizerProbes(recognizer);
  for (const [entity, operator] of Object.entries(options.operators ?? {})) {
    yield [['operators', entity], { entities: [], recognizers: harmless, operators: { [entity]: operator } }];
  }
}

/**
 * Compiles the options, so that a bad regex or name is reported with its line. The scanner is the
 * only judge of those; when it refuses the whole, it is asked about each part to find the key.
 */
export function checkCompiles(
  file: Section,
  options: ScannerOptions,
  custom: readonly PlacedRecognizer[],
): void {
  const failure = failureOf(options);
  if (!failure) return;
  for (const [path, part] of probes(options, custom)) {
    const partFailure = failureOf(part);
    if (partFailure) throw file.mistake(path, `is refused. ${partFailure.message}`);
  }
  throw file.mistake([], `is refused. ${failure.message}`);
}
