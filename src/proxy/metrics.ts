import type { Registry } from 'prom-client';
import { PlainHistogram } from '../metrics/histogram.js';
import { type Instruments, moderationObserverOn, observerOn } from '../metrics/instruments.js';
import { instrumentsIn, PREFIX } from '../metrics/prometheus.js';
import type { ModerationObserver } from '../moderation/review/monitor.js';
import type { Observer } from '../stream/observer.js';

type Counter = ReturnType<Instruments['counter']>;

/** One registry for the proxy's life, so that a reload resets no counter. */
export interface ProxyMetrics {
  registry: Registry;
  observer: Observer;
  /** Its metrics appear with the first moderator. */
  moderationObserver(): ModerationObserver;
  error: Counter;
  reload: Counter;
  lostAuditLine: Counter;
}

export function createProxyMetrics(): ProxyMetrics {
  const client: typeof import('prom-client') = require('prom-client');
  const registry = new client.Registry();
  const { counter } = instrumentsIn(client, { registry });
  const instruments: Instruments = {
    counter,
    histogram(name, unit, help, buckets) {
      const histogram = new PlainHistogram(`${PREFIX}${name}_${unit}`, help, buckets);
      registry.registerMetric(histogram as never);
      return (value) => histogram.observe(value);
    },
  };
  let moderation: ModerationObserver | undefined;
  return {
    registry,
    observer: observerOn(instruments),
    moderationObserver() {
      moderation ??= moderationObserverOn(instruments);
      return moderation;
    },
    error: counter('proxy_errors', 'Requests that were refused, blocked or cut short', 'code'),
    reload: counter('proxy_reloads', 'Reloads of the config', 'result'),
    lostAuditLine: counter('proxy_audit_lines_lost', 'Reports that could not be written'),
  };
}
