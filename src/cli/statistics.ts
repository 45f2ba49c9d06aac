export interface Summary {
  mean: number;
  median: number;
  p99: number;
  max: number;
}

export function round(value: number): number {
  return Math.round(value * 1000) / 1000;
}

/** By nearest rank. */
export function percentile(sorted: Float64Array, share: number): number {
  return round(sorted[Math.ceil(share * sorted.length) - 1] ?? 0);
}

/** Without samples, every figure is 0. */
export function summarize(samples: ArrayLike<number>): Summary {
  const sorted = Float64Array.from(samples).sort();
  const mean = round(sorted.reduce((sum, sample) => sum + sample, 0) / (sorted.length || 1));
  return { mean, median: percentile(sorted, 0.5), p99: percentile(sorted, 0.99), max: percentile(sorted, 1) };
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
