import type { FieldsOf } from '../core/shape.js';
import { checkOptions } from '../options/index.js';

export interface BatchOptions {
  /** Requests in one call. Default 32, and never more than the scorer takes. */
  maxBatchSize?: number;
  /** How long a request waits for its batch to fill. Default 5. */
  maxWaitMs?: number;
  /** Calls under way at once. Default 64. */
  concurrency?: number;
  /** Default: the scorer's own limit, if it has one. */
  callsPerSecond?: number;
  /** For each call. Default 5000. */
  timeoutMs?: number;
  /** Further attempts after a failure that may pass. Default 2. */
  retries?: number;
  /** The wait before the first retry. It doubles for each further one. Default 100. */
  backoffMs?: number;
  /** Requests waiting or under way, beyond which new ones fail. Default 100,000. */
  maxQueued?: number;
}

/** Timers take at most 2^31 - 1 ms, and fire at once beyond that. */
const HOUR_MS = 3_600_000;

export const BATCH_FIELDS: FieldsOf<BatchOptions> = {
  maxBatchSize: { kind: 'number', min: 1, integer: true, about: 'Requests in one call. Default 32.' },
  maxWaitMs: { kind: 'number', min: 0, max: HOUR_MS, about: 'The wait for a batch to fill. Default 5.' },
  concurrency: { kind: 'number', min: 1, integer: true, about: 'Calls under way at once. Default 64.' },
  callsPerSecond: { kind: 'number', min: 0.001, about: "Default: the scorer's own limit, if it has one." },
  timeoutMs: { kind: 'number', min: 1, max: HOUR_MS, about: 'For each call. Default 5000.' },
  retries: { kind: 'number', min: 0, max: 100, integer: true, about: 'Further attempts. Default 2.' },
  backoffMs: { kind: 'number', min: 0, max: HOUR_MS, about: 'The first wait before a retry. Default 100.' },
  maxQueued: {
    kind: 'number',
    min: 1,
    integer: true,
    about: 'More requests than this fail. Default 100000.',
  },
};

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
  const given = checkOptions<BatchOptions>(BATCH_FIELDS, options);
  return {
    maxBatchSize: Math.min(given.maxBatchSize ?? 32, limits.maxBatchSize ?? Infinity),
    maxWaitMs: given.maxWaitMs ?? 5,
    concurrency: given.concurrency ?? 64,
    callsPerSecond: given.callsPerSecond ?? limits.callsPerSecond ?? Infinity,
    timeoutMs: given.timeoutMs ?? 5000,
    retries: given.retries ?? 2,
    backoffMs: given.backoffMs ?? 100,
    maxQueued: given.maxQueued ?? 100_000,
    ordered: limits.ordered ?? false,
    metered: limits.metered ?? false,
  };
}
