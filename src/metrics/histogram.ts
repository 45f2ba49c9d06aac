// A histogram without labels, for a prom-client registry. The library's own validates and hashes labels for each
// value, and the proxy has three values for every frame.

interface Sample {
  metricName: string;
  labels: { le?: number | '+Inf' };
  value: number;
}

export class PlainHistogram {
  /** By bucket, then those above the last, and then the sum of all values. */
  private readonly cells: Float64Array;

  constructor(
    readonly name: string,
    private readonly help: string,
    private readonly bounds: readonly number[],
  ) {
    this.cells = new Float64Array(bounds.length + 2);
  }

  observe(value: number): void {
    const { bounds, cells } = this;
    let at = 0;
    while (at < bounds.length && value > bounds[at]!) at++;
    cells[at]!++;
    cells[bounds.length + 1]! += value;
  }

  get(): { name: string; help: string; type: 'histogram'; values: Sample[] } {
    const { name, help, cells } = this;
    let count = 0;
    const values = [...this.bounds, '+Inf' as const].map((le, at): Sample => {
      count += cells[at]!;
      return { metricName: `${name}_bucket`, labels: { le }, value: count };
    });
    values.push({ metricName: `${name}_sum`, labels: {}, value: cells.at(-1)! });
    values.push({ metricName: `${name}_count`, labels: {}, value: count });
    return { name, help, type: 'histogram', values };
  }
}
