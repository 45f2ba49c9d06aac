const PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

/** Presidio counts code points, and JavaScript UTF-16 units. */
export class CodePoints {
  readonly length: number;
  /** The unit at which each character of two units starts. */
  private readonly pairs: number[] = [];

  constructor(text: string) {
    for (PAIR.lastIndex = 0; PAIR.test(text); ) this.pairs.push(PAIR.lastIndex - 2);
    this.length = text.length - this.pairs.length;
  }

  fromUnit(unit: number): number {
    return unit - this.pairsBefore((start) => start < unit);
  }

  toUnit(point: number): number {
    return point + this.pairsBefore((start, index) => start - index < point);
  }

  private pairsBefore(isBefore: (start: number, index: number) => boolean): number {
    let [low, high] = [0, this.pairs.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isBefore(this.pairs[middle]!, middle)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
