import { type FieldsOf, listOf, type RecordShape, SCORE, type Shape, TEXT, WORDS } from '../core/shape.js';
import { WEIGHTED_CHECKSUM } from '../detect/checksums/weighted.js';
import { DEFAULT_REGIONS } from '../detect/phone.js';
import type {
  AllowRules,
  MatchRules,
  Overlay,
  PatternDefinition,
  RecognizerDefinition,
} from '../detect/types.js';
import { FORMAT } from '../formats/described/shape.js';
import type { ScannerOptions } from '../scanner-options.js';
import { STREAM_FIELDS } from '../stream/settings.js';

const REGEX: Shape = { kind: 'string', pattern: /[\s\S]/u, expected: 'a pattern, as a string' };

function guard(about: string): Shape {
  return { kind: 'either', shapes: [REGEX, listOf(REGEX)], about };
}

const MATCH_RULES: FieldsOf<MatchRules> = {
  score: { ...SCORE, about: 'Confidence of a match. Default 1.' },
  ignoreCase: { kind: 'boolean', about: 'Default: false for patterns, true for deny lists.' },
  checksum: {
    kind: 'either',
    shapes: [WORDS, WEIGHTED_CHECKSUM, listOf({ kind: 'either', shapes: [WORDS, WEIGHTED_CHECKSUM] })],
    about: 'A check that the value must pass.',
  },
  validate: { kind: 'function' },
  context: listOf(
    WORDS,
    'Words that raise the score when they stand shortly before a match. "card*" is a stem.',
  ),
  precededBy: guard('Patterns that must match just before the value.'),
  notPrecededBy: guard('Patterns that must not match just before the value.'),
  followedBy: guard('Bounded patterns that must match just after the value.'),
  notFollowedBy: guard('Bounded patterns that must not match just after the value.'),
};

const ALLOW_RULES: FieldsOf<AllowRules> = {
  allow: listOf(WORDS, 'Values that are never findings.'),
  allowPatterns: listOf(REGEX, 'A value that one of these matches in full is never a finding.'),
};

const PATTERN: RecordShape = {
  kind: 'record',
  fields: {
    regex: { ...REGEX, about: 'RE2 syntax. A group named "value" narrows what is redacted.' },
    name: TEXT,
    ...MATCH_RULES,
  } satisfies FieldsOf<PatternDefinition>,
  required: ['regex'],
};

export const RECOGNIZER = {
  kind: 'record',
  fields: {
    entity: { ...WORDS, about: 'The name that findings carry.' },
    name: { ...TEXT, about: 'Names the recognizer in error messages.' },
    description: TEXT,
    patterns: listOf({ kind: 'either', shapes: [REGEX, PATTERN] }),
    denyList: listOf(WORDS, 'Terms that are findings wherever they stand as whole words.'),
    ...MATCH_RULES,
    ...ALLOW_RULES,
  } satisfies FieldsOf<RecognizerDefinition>,
  required: ['entity'],
  needsOneOf: ['patterns', 'denyList'],
} satisfies RecordShape;

const NO_SETTINGS: RecordShape = { kind: 'record', fields: {} };

const OPERATOR: Shape = {
  kind: 'either',
  shapes: [
    { kind: 'choice', values: ['replace', 'remove', 'mask', 'keep', 'block'] },
    {
      kind: 'tagged',
      variants: {
        replace: { kind: 'record', fields: { value: { ...TEXT, about: 'Default: <ENTITY>.' } } },
        mask: {
          kind: 'record',
          fields: {
            keepLast: {
              kind: 'number',
              min: 0,
              integer: true,
              about: 'Characters left readable. Default 0.',
            },
            char: { kind: 'string', pattern: /^[\s\S]$/u, expected: 'one character', about: 'Default "*".' },
          },
        },
        hash: {
          kind: 'record',
          fields: {
            key: { kind: 'string', pattern: /[\s\S]/u, expected: 'a string that is not empty', secret: true },
            length: { kind: 'number', min: 8, max: 64, integer: true, about: 'Hex characters. Default 16.' },
          },
          required: ['key'],
        },
        remove: NO_SETTINGS,
        keep: NO_SETTINGS,
        block: NO_SETTINGS,
      },
    },
    { kind: 'function' },
  ],
};

const MAX_LIST = 10_000;

export const SCANNER_FIELDS: FieldsOf<Omit<ScannerOptions, symbol>> = {
  entities: {
    kind: 'list',
    item: WORDS,
    default: ['default'],
    valueName: 'A,B',
    about: 'Entity or preset names; -NAME takes one away.',
  },
  recognizers: listOf(RECOGNIZER, 'Your own recognizers, on top of "entities".'),
  minScore: {
    ...SCORE,
    about: 'Matches that score less are ignored. Omitted: 0.4 for the catalogue, 0 for your own recognizers.',
  },
  phoneRegions: {
    kind: 'list',
    item: { kind: 'string', pattern: /^[A-Za-z]{2}$/u, expected: 'a two-letter region code, such as "US"' },
    default: DEFAULT_REGIONS,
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
    value: OPERATOR,
    about: 'What to do with a finding, by entity. DEFAULT covers the rest.',
  },
  allowValues: {
    kind: 'list',
    item: WORDS,
    max: MAX_LIST,
    about: 'Values that are no finding: by their digits for cards and phones, in any letter case for emails.',
  },
  formats: listOf(FORMAT, 'Your own wire formats.'),
  observer: { kind: 'instance' },
  ...ALLOW_RULES,
  ...STREAM_FIELDS,
};

const TERM: Shape = {
  kind: 'string',
  pattern: /^(?=[\s\S]*\S)[\s\S]{1,256}$/u,
  expected: 'a term of 1 to 256 characters',
};

export const OVERLAY_FIELDS: FieldsOf<Overlay> = {
  allowValues: SCANNER_FIELDS.allowValues,
  deny: { kind: 'map', value: { kind: 'list', item: TERM, max: MAX_LIST } },
  operators: SCANNER_FIELDS.operators,
};
