// Which metrics there are, for any library that records them.

import { COUNTERS } from '../core/counters.js';
import type { ModerationObserver } from '../moderation/review/monitor.js';
import type { Observer } from '../stream/observer.js';

/** Names come without a prefix, a unit or `_total`. */
export interface Instruments {
  counter(name: string, help: string, ...labelNames: string[]): (labels?: Record<string, string>) => void;
  histogram(
    name: string,
    unit: 'seconds' | 'bytes' | 'tokens',
    help: string,
    buckets: number[],
  ): (value: number) => void;
}

const PROCESSING_BUCKETS = [1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 1e-4, 1e-3, 1e-2, 0.1];
const HOLD_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30];
const LAG_SECOND_BUCKETS = [0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30];
const LAG_TOKEN_BUCKETS = [0, 16, 32, 48, 64, 80, 128, 256, 1024];
const BYTE_BUCKETS = [0, 4, 8, 16, 32, 64, 256, 1024, 16_384];

export function observerOn({ counter, histogram }: Instruments): Observer {
  const processing = histogram(
    'processing',
    'seconds',
    'Time inside one call on a stream',
    PROCESSING_BUCKETS,
  );
  const heldBytes = histogram('held', 'bytes', 'Text that a stream holds after a call', BYTE_BUCKETS);
  const holdTime = histogram('hold', 'seconds', 'Time that held text waited', HOLD_BUCKETS);
  const findings = counter('findings', 'Findings', 'entity');
  const counters = COUNTERS.map(({ event, metric, help }) => [event, counter(metric, help)]);
  const masked = counter('masked', 'Values in requests that got a placeholder', 'entity');
  const streams = counter('streams', 'Streams and whole bodies, by how they closed', 'state');
  const failures = counter('failures', 'Streams and whole bodies that failed', 'code');
  return {
    processed(seconds, bytes) {
      processing(seconds);
      heldBytes(bytes);
    },
    held: (seconds) => holdTime(seconds),
    finding: (entity) => findings({ entity }),
    ...Object.fromEntries(counters),
    masked: (entity) => masked({ entity }),
    closed(state, code) {
      streams({ state });
      if (state === 'failed') failures({ code: code! });
    },
  };
}

export function moderationObserverOn({ counter, histogram }: Instruments): ModerationObserver {
  const lag = "How far a release's oldest token was behind generation";
  const lagTokens = histogram('moderation_lag', 'tokens', lag, LAG_TOKEN_BUCKETS);
  const lagSeconds = histogram('moderation_lag', 'seconds', lag, LAG_SECOND_BUCKETS);
  const stalls = counter('moderation_stalls', 'Times that release or generation stopped', 'reason');
  const retractions = counter('moderation_retractions', 'Streams whose text was taken back');
  const failedOpen = counter('moderation_failed_open', 'Failed checks whose text passed');
  const streams = counter('moderation_streams', 'Streams and whole bodies, by how they closed', 'state');
  return {
    released(tokens, seconds) {
      lagTokens(tokens);
      lagSeconds(seconds);
    },
    stalled: (reason) => stalls({ reason }),
    retracted: () => retractions(),
    failedOpen: () => failedOpen(),
    closed: (state) => streams({ state }),
  };
}
