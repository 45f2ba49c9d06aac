// What a client may ask of Presidio's analyzer.

import {
  type Fields,
  listOf,
  type OptionsOf,
  type RecordShape,
  SCORE,
  TEXT,
  typeOf,
  WORDS,
} from '../core/shape.js';
import { ENTITY_NAME } from './json.js';

const FLAGS = { kind: 'number', min: 0, max: 511, integer: true } as const;
const LANGUAGE = {
  kind: 'string',
  pattern: /^[A-Za-z]{2,3}(?:[_-][A-Za-z]{2,4})?$/u,
  expected: 'a code such as "en"',
} as const;
const TERMS = { ...listOf(TEXT), max: 10_000 } as const;
const CONTEXT = {
  ...listOf({ kind: 'string', pattern: /^[\s\S]{0,256}$/u, expected: 'at most 256 characters' }),
  max: 100,
} as const;

const PATTERN = {
  kind: 'record',
  fields: { regex: WORDS, score: SCORE },
  required: ['regex', 'score'],
  type: typeOf<{ regex: string; score: number }>(),
} as const;

const RECOGNIZER_FIELDS = {
  supported_entity: ENTITY_NAME,
  supported_entities: listOf(ENTITY_NAME),
  supported_language: LANGUAGE,
  patterns: listOf(PATTERN),
  deny_list: TERMS,
  deny_list_score: SCORE,
  context: CONTEXT,
  global_regex_flags: FLAGS,
} as const satisfies Fields;

export interface AdHocRecognizer extends OptionsOf<typeof RECOGNIZER_FIELDS> {}

const RECOGNIZER = { kind: 'record', fields: RECOGNIZER_FIELDS, type: typeOf<AdHocRecognizer>() } as const;

export const TEXTS = { kind: 'either', shapes: [TEXT, { ...listOf(TEXT), max: 10_000 }] } as const;

const FIELDS = {
  text: TEXTS,
  language: LANGUAGE,
  entities: { ...listOf(ENTITY_NAME), max: 1000 },
  score_threshold: SCORE,
  context: CONTEXT,
  allow_list: TERMS,
  allow_list_match: { kind: 'choice', values: ['exact', 'regex'] },
  regex_flags: FLAGS,
  ad_hoc_recognizers: { ...listOf(RECOGNIZER), max: 100 },
  return_decision_process: { kind: 'boolean' },
  correlation_id: TEXT,
} as const satisfies Fields;

export interface AnalyzeRequest extends OptionsOf<typeof FIELDS, 'text'> {}

export const ANALYZE_REQUEST: RecordShape = { kind: 'record', fields: FIELDS, required: ['text'] };

export const isSameLanguage = (a: string | undefined, b: string | undefined): boolean =>
  a === undefined ||
  b === undefined ||
  a.split(/[_-]/)[0]!.toLowerCase() === b.split(/[_-]/)[0]!.toLowerCase();
