import type { Splice } from '../core/edits.js';
import { measure } from '../wire/redact/channel.js';

type Range = [start: number, end: number];

/** Moves offsets, in code points, between a text and its masked form. */
export class OffsetMap {
  /** For each edit: its range in the text, and in the masked text. */
  private readonly ranges: [plain: Range, masked: Range][] = [];

  constructor(text: string, edits: readonly Splice[]) {
    const points = (part: string): number => measure(part, 'codePoints');
    let [copied, plain, masked] = [0, 0, 0];
    for (const { start, end, replacement } of edits) {
      const gap = points(text.slice(copied, start));
      const from: Range = [plain + gap, plain + gap + points(text.slice(start, end))];
      const to: Range = [masked + gap, masked + gap + points(replacement)];
      this.ranges.push([from, to]);
      [copied, plain, masked] = [end, from[1], to[1]];
    }
  }

  /** A range that cuts a value grows to hold all of it. */
  move(offset: number, edge: 'start' | 'end', towards: 'masked' | 'plain'): number {
    const [from, to] = towards === 'masked' ? [0, 1] : [1, 0];
    const { ranges } = this;
    let low = 0;
    for (let high = ranges.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (ranges[middle]![from]![0] < offset) low = middle + 1;
      else high = middle;
    }
    if (low === 0) return offset;
    const [source, target] = [ranges[low - 1]![from]!, ranges[low - 1]![to]!];
    return offset >= source[1] ? offset - source[1] + target[1] : target[edge === 'start' ? 0 : 1];
  }
}
