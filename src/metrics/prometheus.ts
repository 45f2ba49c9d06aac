import { wrongArgument } from '../core/errors.js';
import type { ModerationObserver } from '../moderation/review/monitor.js';
import { checkOptions } from '../options/index.js';
import type { Observer } from '../stream/observer.js';
import { type Instruments, moderationObserverOn, observerOn } from './instruments.js';

export const PREFIX = 'commit_horizon_';

interface MetricConfig {
  name: string;
  help: string;
  labelNames: string[];
  /** Typed so that prom-client's registries fit without this package naming them. */
  registers?: never[];
}

/** The part of the prom-client module that is used. */
export interface PromClient {
  Counter: new (config: MetricConfig) => { inc(labels: Record<string, string>): void };
  Histogram: new (config: MetricConfig & { buckets: number[] }) => { observe(value: number): void };
}

export interface PrometheusOptions {
  /** Default: prom-client's global registry. */
  registry?: object;
  /** Default `commit_horizon_`. */
  prefix?: string;
}

export function instrumentsIn(client: PromClient, options: PrometheusOptions | undefined): Instruments {
  if (typeof client?.Histogram !== 'function')
    throw wrongArgument('client', 'the prom-client module', client);
  const { registry, prefix = PREFIX } = checkOptions<PrometheusOptions>(
    { registry: { kind: 'instance' }, prefix: { kind: 'string' } },
    options,
  );
  const config = (name: string, help: string, ...labelNames: string[]): MetricConfig => ({
    name: prefix + name,
    help,
    labelNames,
    ...(registry && { registers: [registry as never] }),
  });
  return {
    counter(name, help, ...labelNames) {
      const counter = new client.Counter(config(`${name}_total`, help, ...labelNames));
      return (labels = {}) => counter.inc(labels);
    },
    histogram(name, unit, help, buckets) {
      const histogram = new client.Histogram({ ...config(`${name}_${unit}`, help), buckets });
      return (value) => histogram.observe(value);
    },
  };
}

/**
 * An observer that records into prom-client. Pass the module, so that the metrics land in your own copy
 * of it. Label values are entity names, stream states and error codes, so they are bounded.
 */
export function prometheusObserver(client: PromClient, options?: PrometheusOptions): Observer {
  return observerOn(instrumentsIn(client, options));
}

/** The same for a moderator's `observer`. */
export function prometheusModerationObserver(
  client: PromClient,
  options?: PrometheusOptions,
): ModerationObserver {
  return moderationObserverOn(instrumentsIn(client, options));
}
