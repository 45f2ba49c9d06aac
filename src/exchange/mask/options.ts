import { type FieldsOf, type RecordShape, TEXT } from '../../core/shape.js';
import { VAULT_FIELDS, type VaultOptions } from '../../vault/options.js';
import { REDIS_FIELDS, type RedisStoreOptions } from '../../vault/stores/redis.js';
import type { VaultStore } from '../../vault/stores/store.js';

interface CommonSettings extends Omit<VaultOptions, 'scope'> {
  /** A request header that has the scope. Upstream does not get it. Without it, `scope` counts, if set. */
  scopeHeader?: string;
  /** How long a saved vault lasts. Default 30 days. */
  ttlMs?: number;
}

export interface MaskOptions extends CommonSettings {
  /** A function is called for each request. */
  scope?: string | (() => string);
  /** For history that the provider keeps. Default: 64 MiB of this process's memory. */
  store?: VaultStore;
  /** Called when a request names history of which the store has no vault. Default: one process warning. */
  onExpired?: () => void;
}

/** The proxy's, as a config file has them. */
export interface MaskSettings extends CommonSettings {
  scope?: string;
  store?: RedisStoreOptions;
}

const COMMON_FIELDS: FieldsOf<CommonSettings & Pick<VaultOptions, 'scope'>> = {
  ...VAULT_FIELDS,
  scopeHeader: {
    kind: 'string',
    pattern: /^[\w-]+$/u,
    expected: 'the name of a header',
    about: 'A request header that has the scope. Upstream does not get it.',
  },
  ttlMs: { kind: 'number', min: 1, integer: true, about: 'How long a saved vault lasts. Default 30 days.' },
};

export const MASK_OPTIONS: RecordShape = {
  kind: 'record',
  fields: {
    ...COMMON_FIELDS,
    scope: { kind: 'either', shapes: [TEXT, { kind: 'function' }] },
    store: { kind: 'instance' },
    onExpired: { kind: 'function' },
  } satisfies FieldsOf<MaskOptions>,
  required: ['key'],
};

export const MASK_SETTINGS: RecordShape = {
  kind: 'record',
  fields: {
    ...COMMON_FIELDS,
    store: {
      kind: 'record',
      fields: REDIS_FIELDS,
      required: ['url'],
      about: "Redis or Valkey, for history that the provider keeps. Default: this process's memory.",
    },
  } satisfies FieldsOf<MaskSettings>,
  required: ['key'],
};
