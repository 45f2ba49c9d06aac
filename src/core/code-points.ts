import { eachPiece, type Work } from './work.js';

const PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

/** Presidio counts code points, and JavaScript UTF-16 units. */
export class CodePoints {
  length = 0;
  /** The unit at which each character of two units starts. */
  private readonly pairs: number[] = [];

  constructor(text: string) {
    this.append(text);
  }

  /** For a text that may be long. */
  static *of(text: string): Work<CodePoints> {
    const points = new CodePoints('');
    yield* eachPiece(text, (from, to) => points.append(text.slice(from, to)));
    return points;
  }

  fromUnit(unit: number): number {
    return unit - this.pairsBefore((start) => start < unit);
  }

  toUnit(point: number): number {
    return point + this.pairsBefore((start, index) => start - index < point);
  }

  private append(text: string): void {
    const { pairs } = this;
    const base = this.length + pairs.length;
    for (PAIR.lastIndex = 0; PAIR.test(text); ) pairs.push(base + PAIR.lastIndex - 2);
    this.length = base + text.length - pairs.length;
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
