import client from 'prom-client';
import { expect, it } from 'vitest';
import { PlainHistogram } from '../../src/metrics/histogram.js';

it.each([[[]], [[0, 1e-6, 2e-6, 4, 4.5, 1e9]]])(
  "writes what prom-client's histogram does for %j",
  async (values) => {
    const buckets = [0, 1e-6, 4];
    const [ours, theirs] = [new client.Registry(), new client.Registry()];
    const plain = new PlainHistogram('held_bytes', 'Held', buckets);
    ours.registerMetric(plain);
    const usual = new client.Histogram({ name: 'held_bytes', help: 'Held', buckets, registers: [theirs] });
    for (const value of values) for (const histogram of [plain, usual]) histogram.observe(value);
    expect(await ours.metrics()).toBe(await theirs.metrics());
  },
);
