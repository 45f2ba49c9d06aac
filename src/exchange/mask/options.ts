import { COUNT, type Fields, type OptionsOf, type Shape, TEXT, typeOf } from '../../core/shape.js';
import { VAULT_FIELDS } from '../../vault/options.js';
import { REDIS_FIELDS, type RedisStoreOptions } from '../../vault/stores/redis/options.js';
import type { VaultStore } from '../../vault/stores/store.js';

const COMMON_FIELDS = {
  ...VAULT_FIELDS,
  scopeHeader: {
    kind: 'string',
    pattern: /^[\w-]+$/u,
    expected: 'the name of a header',
    about: 'A request header that has the scope. Upstream does not get it. Without it, scope counts, if set.',
  },
  // 30 days, as long as OpenAI keeps a response.
  ttlMs: { ...COUNT, default: 2_592_000_000, about: 'How long a saved vault lasts.' },
} as const satisfies Fields;

export const DEFAULT_TTL_MS: number = COMMON_FIELDS.ttlMs.default;

const CODE_FIELDS = {
  ...COMMON_FIELDS,
  scope: {
    kind: 'either',
    shapes: [TEXT, { kind: 'function', type: typeOf<() => string>() }],
    about: 'A tenant or user. Two scopes never share a placeholder. A function is called for each request.',
  },
  store: {
    kind: 'instance',
    type: typeOf<VaultStore>(),
    about: "For history that the provider keeps. Default: 64 MiB of this process's memory.",
  },
  onExpired: {
    kind: 'function',
    type: typeOf<() => void>(),
    about:
      'Called when a request names history of which the store has no vault. Default: one process warning.',
  },
} as const satisfies Fields;

export interface MaskOptions extends OptionsOf<typeof CODE_FIELDS, 'key'> {}

export const MASK_OPTIONS = {
  kind: 'record',
  fields: CODE_FIELDS as Fields,
  required: ['key'],
  advice:
    'To mask, write mask: { key }, with a secret of at least 16 characters. To go without, leave it out.',
  type: typeOf<MaskOptions>(),
} as const satisfies Shape;

const FILE_FIELDS = {
  ...COMMON_FIELDS,
  store: {
    kind: 'record',
    fields: REDIS_FIELDS as Fields,
    required: ['url'],
    type: typeOf<RedisStoreOptions>(),
    about: "Redis or Valkey, for history that the provider keeps. Default: this process's memory.",
  },
} as const satisfies Fields;

/** The proxy's, as a config file has them. */
export interface MaskSettings extends OptionsOf<typeof FILE_FIELDS, 'key'> {}

export const MASK_SETTINGS = {
  kind: 'record',
  fields: FILE_FIELDS as Fields,
  required: ['key'],
  type: typeOf<MaskSettings>(),
} as const satisfies Shape;
