// What each adapter takes.

import type { CommitHorizonError } from '../core/errors.js';
import { type Fields, type OptionsOf, TEXT, typeOf } from '../core/shape.js';
import type { Moderator } from '../moderation/moderator.js';
import type { Ner } from '../ner/model.js';
import { STREAM_FIELDS, type StreamOptions } from '../stream/settings.js';
import { VAULT_FIELD } from '../vault/field.js';
import { RELAY_FIELDS, REPLY_FIELD } from '../wire/options.js';
import { MASK_OPTIONS } from './mask/options.js';
import { REPORT_FIELDS } from './report/report.js';

/** How long a side may be silent, or read nothing. A model may think for minutes. */
export const DEFAULT_TIMEOUT_MS = 600_000;

export const ROUTE_FIELDS = {
  allowUnscanned: {
    kind: 'list',
    item: { kind: 'string', pattern: /^\/[^\s?#]*$/u, expected: 'a path, such as "/v1/audio/speech"' },
    default: [],
    about:
      'Paths whose responses and requests pass as they are when they cannot be scanned. * stands for one segment.',
  },
} as const satisfies Fields;

/** Where an exchange has a whole HTTP response, which may be anything that the provider serves. */
export const UNKNOWN_IN_HTTP = { ...RELAY_FIELDS.unknown, default: 'scan' } as const;

const INSTANCE_OR_OFF = { kind: 'either', shapes: [{ kind: 'instance' }, { kind: 'boolean' }] } as const;

const COMMON = {
  ...REPORT_FIELDS,
  ner: {
    ...INSTANCE_OR_OFF,
    type: typeOf<Ner | false | undefined>(),
    about:
      "A model that finds names and places, from commit-horizon/ner. Default: that of the scanner's config, which false switches off.",
  },
  moderator: {
    ...INSTANCE_OR_OFF,
    type: typeOf<Moderator | false | undefined>(),
    about:
      "From createModerator in commit-horizon/moderation. It judges the redacted text. Default: that of the scanner's config, which false switches off.",
  },
} as const satisfies Fields;

const ON_STOP = {
  onStop: {
    kind: 'function',
    type: typeOf<(error: CommitHorizonError) => void>(),
    about:
      'Called when a response is blocked, fails or is refused. The client is told in any case. Not in shadow mode.',
  },
} as const satisfies Fields;

const MASK = { mask: { ...MASK_OPTIONS, about: 'Masks each request, and restores its response.' } } as const;
const USER_TURN = {
  userTurn: { ...TEXT, about: "Context for the moderator's scorers, passed as it is." },
} as const;

const BYTES = { ...COMMON, ...RELAY_FIELDS, ...REPLY_FIELD, ...VAULT_FIELD, ...ON_STOP } as const;
const HTTP = { ...BYTES, ...ROUTE_FIELDS, unknown: UNKNOWN_IN_HTTP } as const;
const { format, audio, thinking, tools, splitFrames } = RELAY_FIELDS;

const OWN_FIELDS = {
  createFetch: {
    ...HTTP,
    ...MASK,
    fetch: { kind: 'function', type: typeOf<typeof fetch>(), about: 'Default: the global fetch.' },
  },
  createAwsPlugin: { ...HTTP, ...MASK },
  createAiSdkMiddleware: { ...COMMON, ...ON_STOP, ...MASK, thinking, tools, splitFrames },
  redactResponse: { ...HTTP, ...USER_TURN },
  transform: { ...BYTES, ...USER_TURN },
  createSocketRelay: {
    ...COMMON,
    ...ON_STOP,
    ...MASK,
    ...ROUTE_FIELDS,
    ...{ format, tools, audio, thinking, unknown: UNKNOWN_IN_HTTP },
  },
  redactIterable: { ...COMMON, ...VAULT_FIELD, ...USER_TURN },
} as const satisfies Record<string, Fields>;

export type Adapter = keyof typeof OWN_FIELDS;

export const fieldsOf = (adapter: Adapter): Fields => ({ ...STREAM_FIELDS, ...OWN_FIELDS[adapter] });

export type OptionsFor<Name extends Adapter> = StreamOptions & OptionsOf<(typeof OWN_FIELDS)[Name]>;

export interface AdapterOptions extends OptionsFor<'transform'> {}
export interface ResponseOptions extends OptionsFor<'redactResponse'> {}
