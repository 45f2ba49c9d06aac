import {
  COUNT,
  type Fields,
  listOf,
  type OptionsOf,
  type RecordShape,
  SCORE,
  type Shape,
  TEXT,
  typeOf,
  type ValueOf,
  WORDS,
} from '../core/shape.js';
import type { ChecksumSpec } from './checksums/index.js';
import { WEIGHTED_CHECKSUM } from './checksums/weighted.js';
import type { OperatorFunction } from './types.js';

const REGEX = { kind: 'string', pattern: /[\s\S]/u, expected: 'a pattern, as a string' } as const;

const GUARD = { kind: 'either', shapes: [REGEX, listOf(REGEX)] } as const;

const GUARD_FIELDS = {
  precededBy: { ...GUARD, about: 'Patterns that must match just before the value.' },
  notPrecededBy: { ...GUARD, about: 'Patterns that must not match just before the value.' },
  followedBy: { ...GUARD, about: 'Bounded patterns that must match just after the value.' },
  notFollowedBy: { ...GUARD, about: 'Bounded patterns that must not match just after the value.' },
} as const satisfies Fields;

/**
 * Conditions on the text around a match, as RE2 patterns. Every guard listed must hold.
 * Guards before a match may have any length and cost no hold. Guards after it must be bounded.
 */
export interface Guards extends OptionsOf<typeof GUARD_FIELDS> {}

const CHECKSUMS: readonly Shape[] = [WORDS, WEIGHTED_CHECKSUM];

/** What a recognizer states for all its patterns, and a pattern may state for itself. */
export const MATCH_FIELDS = {
  score: { ...SCORE, default: 1, about: 'Confidence of a match, from 0 to 1.' },
  ignoreCase: {
    kind: 'boolean',
    about: 'Applies to the pattern and its guards. Default: false for patterns, true for deny lists.',
  },
  checksum: {
    kind: 'either',
    shapes: [...CHECKSUMS, listOf({ kind: 'either', shapes: CHECKSUMS })] as readonly Shape[],
    type: typeOf<ChecksumSpec>(),
    about: 'A check that the value must pass.',
  },
  validate: {
    kind: 'function',
    type: typeOf<(value: string) => boolean>(),
    about: 'Gets the value with its typography folded to ASCII; false rejects it.',
  },
  context: listOf(
    WORDS,
    'Words that raise the score when they stand shortly before a match. card* is a stem.',
  ),
  ...GUARD_FIELDS,
} as const satisfies Fields;

const PATTERN_FIELDS = {
  regex: { ...REGEX, about: 'RE2 syntax. A group named "value" narrows what is redacted.' },
  name: TEXT,
  ...MATCH_FIELDS,
} as const satisfies Fields;

/** A pattern's guards add to its recognizer's. Its other rules replace the recognizer's. */
export interface PatternDefinition extends OptionsOf<typeof PATTERN_FIELDS, 'regex'> {}

const PATTERN: RecordShape = { kind: 'record', fields: PATTERN_FIELDS, required: ['regex'] };

const ALLOW_FIELDS = {
  allow: listOf(WORDS, 'Values that are never findings.'),
  allowPatterns: listOf(REGEX, 'RE2 patterns. A value that one matches in full is never a finding.'),
} as const satisfies Fields;

export interface AllowRules extends OptionsOf<typeof ALLOW_FIELDS> {}

const RECOGNIZER_FIELDS = {
  entity: { ...WORDS, about: 'The name that findings carry.' },
  name: { ...TEXT, about: 'Names the recognizer in error messages.' },
  description: TEXT,
  patterns: listOf({ kind: 'either', shapes: [REGEX, { ...PATTERN, type: typeOf<PatternDefinition>() }] }),
  denyList: listOf(WORDS, 'Terms that are findings wherever they stand as whole words.'),
  ...MATCH_FIELDS,
  ...ALLOW_FIELDS,
} as const satisfies Fields;

export interface RecognizerDefinition extends OptionsOf<typeof RECOGNIZER_FIELDS, 'entity'> {}

export const RECOGNIZER: RecordShape = {
  kind: 'record',
  fields: RECOGNIZER_FIELDS,
  required: ['entity'],
  needsOneOf: ['patterns', 'denyList'],
};

const OPERATOR_NAME = { kind: 'choice', values: ['replace', 'remove', 'mask', 'keep', 'block'] } as const;

const REPLACE_FIELDS = { value: { ...TEXT, about: 'Default: <ENTITY>.' } } as const satisfies Fields;

export const MASK_FIELDS = {
  keepLast: { ...COUNT, min: 0, default: 0, about: 'Characters left readable.' },
  char: { kind: 'string', pattern: /^[\s\S]$/u, expected: 'one character', default: '*' },
} as const satisfies Fields;

export const HASH_FIELDS = {
  key: { kind: 'string', pattern: /[\s\S]/u, expected: 'a string that is not empty', secret: true },
  length: { ...COUNT, min: 8, max: 64, default: 16, about: 'Hex characters.' },
} as const satisfies Fields;

export type Operator =
  | ValueOf<typeof OPERATOR_NAME>
  | ({ type: 'replace' } & OptionsOf<typeof REPLACE_FIELDS>)
  | ({ type: 'mask' } & OptionsOf<typeof MASK_FIELDS>)
  | ({ type: 'hash' } & OptionsOf<typeof HASH_FIELDS, 'key'>)
  | { type: 'remove' | 'keep' | 'block' }
  | OperatorFunction;

const NO_SETTINGS: RecordShape = { kind: 'record', fields: {} };

const OPERATOR: Shape = {
  kind: 'either',
  shapes: [
    OPERATOR_NAME,
    {
      kind: 'tagged',
      variants: {
        replace: { kind: 'record', fields: REPLACE_FIELDS },
        mask: { kind: 'record', fields: MASK_FIELDS },
        hash: { kind: 'record', fields: HASH_FIELDS, required: ['key'] },
        remove: NO_SETTINGS,
        keep: NO_SETTINGS,
        block: NO_SETTINGS,
      },
    },
    { kind: 'function' },
  ],
};

const MAX_LIST = 10_000;

export const DETECTION_FIELDS = {
  entities: {
    ...listOf(WORDS, 'Entity or preset names; -NAME takes one away. In code or a file, [] selects none.'),
    default: ['default'],
  },
  recognizers: {
    ...listOf(RECOGNIZER, 'Your own recognizers, on top of "entities".'),
    type: typeOf<readonly RecognizerDefinition[]>(),
  },
  minScore: {
    ...SCORE,
    about: 'Matches that score less are ignored. Default: 0.4 for the catalogue, 0 for your own recognizers.',
  },
  phoneRegions: {
    kind: 'list',
    item: { kind: 'string', pattern: /^[A-Za-z]{2}$/u, expected: 'a two-letter region code, such as "US"' },
    default: ['US', 'GB', 'CA'],
    about: 'Regions whose national phone formats need no context word.',
  },
  samples: {
    kind: 'choice',
    values: ['redact', 'keep'],
    default: 'redact',
    about: 'keep leaves reserved domains, placeholder addresses, 555-01xx numbers and test cards.',
  },
  operators: {
    kind: 'map',
    value: OPERATOR as Shape,
    type: typeOf<Readonly<Record<string, Operator>>>(),
    about: 'What to do with a finding, by entity. DEFAULT covers the rest.',
  },
  allowValues: {
    kind: 'list',
    item: WORDS,
    max: MAX_LIST,
    about: 'Values that are no finding: by their digits for cards and phones, in any letter case for emails.',
  },
  ...ALLOW_FIELDS,
} as const satisfies Fields;

export interface DetectionOptions extends OptionsOf<typeof DETECTION_FIELDS> {}

export const DEFAULT_ENTITIES: readonly string[] = DETECTION_FIELDS.entities.default;

const TERM = {
  kind: 'string',
  pattern: /^(?=[\s\S]*\S)[\s\S]{1,256}$/u,
  expected: 'a term of 1 to 256 characters',
} as const;

export const OVERLAY_FIELDS = {
  allowValues: DETECTION_FIELDS.allowValues,
  deny: {
    kind: 'map',
    value: { kind: 'list', item: TERM, max: MAX_LIST },
    about: 'By entity: terms to find as whole words, in any letter case, with or without accents.',
  },
  operators: DETECTION_FIELDS.operators,
} as const satisfies Fields;

/** What `scanner.with` lays over a scanner, as for one request. */
export interface Overlay extends OptionsOf<typeof OVERLAY_FIELDS> {}
