import {
  type Fields,
  type FieldsOf,
  listOf,
  type OptionsOf,
  type RecordShape,
  SCORE,
  type Shape,
  TEXT,
  typeOf,
  WORDS,
  withoutDefaults,
} from '../core/shape.js';
import { RECOGNIZER, type RecognizerDefinition } from '../detect/options.js';
import { POLICY_FIELDS, type PolicySettings } from '../proxy/settings.js';
import { SCANNER_FIELDS } from '../scanner-options.js';
import { PROCESS_FIELDS, type ProcessSettings } from '../server/settings.js';

/** One of `proxy.routes`. It may also have the scanner's options. */
export interface RouteEntry extends Omit<PolicySettings, 'mask'> {
  prefix: string;
  mask?: PolicySettings['mask'] | boolean;
  moderation?: unknown;
  ner?: unknown;
}

/** Settings for the layers above the scanner, each under a top-level key of its own. */
export interface ConfigSections {
  proxy?: PolicySettings & ProcessSettings & { routes?: RouteEntry[] };
  /** As the file has it. moderation.ts reads it, so that redaction alone loads none of that. */
  moderation?: unknown;
  /** The same, for ner.ts. */
  ner?: unknown;
}

const REGEX_FLAGS = {
  kind: 'number',
  min: 0,
  integer: true,
  about: "Presidio: the sum of Python's flags. 2 ignores case, 8 is multiline, 16 dot-all, 64 verbose.",
} as const;

/** A mistyped code would match nothing, and so switch recognizers off. */
const CODE = {
  kind: 'string',
  pattern: /^[A-Za-z]{2}(?:-[A-Za-z]{2})?$/u,
  expected: 'a two-letter code, such as "es"',
} as const;

const LANGUAGE = {
  kind: 'record',
  fields: { language: CODE, context: listOf(WORDS) },
  required: ['language'],
  type: typeOf<{ language: string; context?: readonly string[] }>(),
} as const;

/** What a file may say about one recognizer, besides what the API takes. The names are Presidio's. */
const ENTRY_FIELDS = {
  enabled: { kind: 'boolean', about: 'false skips the recognizer.' },
  type: {
    kind: 'choice',
    values: ['custom', 'predefined'],
    about: 'Presidio: predefined selects a built-in entity.',
  },
  className: { ...WORDS, about: 'Presidio: the class of a predefined recognizer, if "name" is not.' },
  supportedEntity: { ...WORDS, about: 'Presidio: the entity. Patterns then follow global_regex_flags.' },
  supportedEntities: listOf(WORDS, 'Presidio: the same as a list, whose first entry counts.'),
  supportedLanguage: CODE,
  supportedLanguages: listOf({ kind: 'either', shapes: [CODE, LANGUAGE] }),
  countryCode: CODE,
  denyListScore: { ...SCORE, about: 'Score of a deny-list term, if it differs from "score".' },
  globalRegexFlags: REGEX_FLAGS,
  version: TEXT,
} as const satisfies Fields;

export type RecognizerEntry = Partial<RecognizerDefinition> & OptionsOf<typeof ENTRY_FIELDS>;

/** What Presidio's registry files may say about all their recognizers. */
export const REGISTRY_FIELDS = {
  globalRegexFlags: REGEX_FLAGS,
  supportedLanguages: listOf(CODE, 'Presidio: recognizers that name only other languages are skipped.'),
  supportedCountries: listOf(CODE, 'Presidio: recognizers of other countries are skipped.'),
} as const satisfies Fields;

export type RegistryKeys = OptionsOf<typeof REGISTRY_FIELDS>;

const FILE_FIELDS: Fields = {
  $schema: TEXT,
  version: { kind: 'number', min: 1, max: 1, integer: true, about: 'The version of this file format.' },
};

const RECOGNIZERS = listOf(
  { kind: 'either', shapes: [WORDS, { kind: 'record', fields: { ...RECOGNIZER.fields, ...ENTRY_FIELDS } }] },
  SCANNER_FIELDS.recognizers.about,
);

const PREFIX: Shape = {
  kind: 'string',
  pattern: /^(?=\/)(?:\/(?!\.\.?(?:\/|$))[\w.~:@-]+)*\/?$/u,
  expected: 'a path of plain segments, such as "/openai"',
  about: 'Paths that start with it take this route, and reach its upstream without it.',
};

const SWITCH: Shape = { kind: 'boolean', about: 'false switches off what the top of the file sets.' };

/** `format` may name one of the file's own formats. `moderation` and `ner` are those sections' shapes, if they are to be checked. */
export function configWith(format: Shape, moderation?: Shape, ner?: Shape): RecordShape {
  const { formats: _formats, ...scanner } = { ...SCANNER_FIELDS, recognizers: RECOGNIZERS };
  const policy = { ...POLICY_FIELDS, format };
  const route: Shape = {
    kind: 'record',
    fields: {
      prefix: PREFIX,
      ...withoutDefaults({ ...policy, ...scanner }),
      mask: { kind: 'either', shapes: [SWITCH, POLICY_FIELDS.mask] },
      moderation: moderation ? { kind: 'either', shapes: [SWITCH, moderation] } : { kind: 'any' },
      ner: ner ? { kind: 'either', shapes: [SWITCH, ner] } : { kind: 'any' },
    },
    required: ['prefix'],
  };
  const routes = listOf(route, 'Path prefixes, each with its own upstream and policy.');
  const sections: FieldsOf<ConfigSections> = {
    proxy: {
      kind: 'record',
      fields: { ...policy, ...PROCESS_FIELDS, routes },
      about: 'Settings of "commit-horizon proxy", and those that "serve" shares.',
    },
    moderation: moderation ?? { kind: 'any' },
    ner: ner ?? { kind: 'any' },
  };
  return {
    kind: 'record',
    fields: { ...FILE_FIELDS, ...SCANNER_FIELDS, recognizers: RECOGNIZERS, ...REGISTRY_FIELDS, ...sections },
  };
}
