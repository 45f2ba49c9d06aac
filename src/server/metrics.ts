import type { Registry } from 'prom-client';
import { PlainHistogram } from '../metrics/histogram.js';
import { type Instruments, moderationObserverOn, observerOn } from '../metrics/instruments.js';
import { instrumentsIn, PREFIX } from '../metrics/prometheus.js';
import type { ModerationObserver } from '../moderation/review/monitor.js';
import type { Observer } from '../stream/observer.js';

type Counter = ReturnType<Instruments['counter']>;

const DURATION_BUCKETS = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300];

/** One registry for the server's life, so that a reload resets no counter. */
export interface ServerMetrics {
  registry: Registry;
  observer: Observer;
  /** Its metrics appear with the first moderator. */
  moderationObserver(): ModerationObserver;
  error: Counter;
  reload: Counter;
  lostAuditLine: Counter;
  /** Returns what is called once the request is over. */
  request(route: string): (status: number) => void;
}

export function createServerMetrics(): ServerMetrics {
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
  const byRoute = { labelNames: ['route'], registers: [registry] };
  const requests = counter('proxy_requests', 'Requests that are over', 'route', 'status');
  const inFlight = new client.Gauge({
    ...byRoute,
    name: `${PREFIX}proxy_requests_in_flight`,
    help: 'Requests and WebSockets that are open',
  });
  const duration = new client.Histogram({
    ...byRoute,
    name: `${PREFIX}proxy_request_duration_seconds`,
    help: "Time from a request's headers to the end of its response",
    buckets: DURATION_BUCKETS,
  });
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
    request(route) {
      const since = performance.now();
      inFlight.inc({ route });
      return (status) => {
        inFlight.dec({ route });
        duration.observe({ route }, (performance.now() - since) / 1000);
        requests({ route, status: String(status) });
      };
    },
  };
}
