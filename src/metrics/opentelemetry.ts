import { CommitHorizonError } from '../core/errors.js';
import { requireOptional } from '../core/optional.js';
import type { ModerationObserver } from '../moderation/review/monitor.js';
import { checkOptions } from '../options/index.js';
import type { Observer } from '../stream/observer.js';
import { type Instruments, moderationObserverOn, observerOn } from './instruments.js';

type Api = typeof import('@opentelemetry/api');

export interface OpenTelemetryOptions {
  /** Default: the global one, which must be registered first. */
  meterProvider?: { getMeter(name: string): unknown };
  /** Default `commit_horizon.`. */
  prefix?: string;
}

const UNITS = { seconds: 's', bytes: 'By', tokens: '{token}' };

function instrumentsIn(options: OpenTelemetryOptions | undefined): Instruments {
  const { meterProvider, prefix = 'commit_horizon.' } = checkOptions<OpenTelemetryOptions>(
    { meterProvider: { kind: 'instance' }, prefix: { kind: 'string' } },
    options,
  );
  if (meterProvider !== undefined && typeof meterProvider.getMeter !== 'function')
    throw new CommitHorizonError('INVALID_OPTION', 'Option meterProvider must have the method getMeter.');
  const { metrics, createNoopMeter } = requireOptional<Api>(
    '@opentelemetry/api',
    'The OpenTelemetry observer',
  );
  const meter = ((meterProvider ?? metrics) as Api['metrics']).getMeter('commit-horizon');
  // Unlike a tracer, a meter does not pick up a provider that is registered later.
  if (meter === createNoopMeter())
    process.emitWarning(
      'No OpenTelemetry meter provider is registered, so nothing is recorded. Start the SDK first, or pass meterProvider.',
      'CommitHorizonWarning',
    );
  return {
    counter(name, description) {
      const counter = meter.createCounter(prefix + name, { description });
      return (labels) => counter.add(1, labels);
    },
    histogram(name, unit, description, explicitBucketBoundaries) {
      // Two lags differ in their unit alone, and a name must be unique.
      const histogram = meter.createHistogram(prefix + name + (unit === 'tokens' ? '_tokens' : ''), {
        description,
        unit: UNITS[unit],
        advice: { explicitBucketBoundaries },
      });
      return (value) => histogram.record(value);
    },
  };
}

/** An observer that records into OpenTelemetry's metrics. It needs the package `@opentelemetry/api`. */
export function openTelemetryObserver(options?: OpenTelemetryOptions): Observer {
  return observerOn(instrumentsIn(options));
}

/** The same for a moderator's `observer`. */
export function openTelemetryModerationObserver(options?: OpenTelemetryOptions): ModerationObserver {
  return moderationObserverOn(instrumentsIn(options));
}
