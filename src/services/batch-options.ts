import { COUNT, type Fields, type OptionsOf, replaceDefaults, typeOf, withDefaults } from '../core/shape.js';
import { checkOptions } from '../options/index.js';

/** Timers take at most 2^31 - 1 ms, and fire at once beyond that. */
const HOUR_MS = 3_600_000;

const WAIT = { kind: 'number', min: 0, max: HOUR_MS } as const;

export const BATCH_FIELDS = {
  maxBatchSize: {
    ...COUNT,
    default: 32,
    about: 'Requests in one call, and never more than the service takes.',
  },
  maxWaitMs: { ...WAIT, default: 5, about: 'How long a request waits for its batch to fill.' },
  concurrency: { ...COUNT, default: 64, about: 'Calls under way at once.' },
  callsPerSecond: { kind: 'number', min: 0.001, about: "Default: the scorer's own limit, if it has one." },
  timeoutMs: { ...WAIT, min: 1, default: 5000, about: 'For each call.' },
  retries: {
    ...COUNT,
    min: 0,
    max: 100,
    default: 2,
    about: 'Further attempts after a failure that may pass.',
  },
  backoffMs: {
    ...WAIT,
    default: 100,
    about: 'The wait before the first retry. It doubles for each further one.',
  },
  maxQueued: {
    ...COUNT,
    default: 100_000,
    about: 'Requests waiting or under way, beyond which new ones fail.',
  },
} as const satisfies Fields;

export interface BatchOptions extends OptionsOf<typeof BATCH_FIELDS> {}

/** An option that holds `BatchOptions`. `defaults` are those in which its owner differs. */
export const batchField = (defaults: BatchOptions = {}) =>
  ({
    kind: 'record',
    fields: replaceDefaults(BATCH_FIELDS, defaults),
    type: typeOf<BatchOptions>(),
    about: 'How requests from many streams become calls.',
  }) as const;

/** What a service says of itself. */
export interface ServiceLimits extends Pick<BatchOptions, 'maxBatchSize' | 'callsPerSecond'> {
  /** Requests with the same id are sent one at a time, in order. */
  ordered?: boolean;
  /** It awaits its `Meter` before each call that it makes. */
  metered?: boolean;
}

export type BatchSettings = Required<BatchOptions & ServiceLimits>;

/** Checks the options, and fills in the defaults. */
export function batchSettings(options: BatchOptions | undefined, limits: ServiceLimits = {}): BatchSettings {
  const given = withDefaults(BATCH_FIELDS, checkOptions<BatchOptions>(BATCH_FIELDS, options));
  return {
    ...given,
    maxBatchSize: Math.min(given.maxBatchSize, limits.maxBatchSize ?? Infinity),
    callsPerSecond: given.callsPerSecond ?? limits.callsPerSecond ?? Infinity,
    ordered: limits.ordered ?? false,
    metered: limits.metered ?? false,
  };
}
