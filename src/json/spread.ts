import type { PendingFinding } from '../detect/findings.js';
import { JsonPlace } from '../native.js';

/** Hands the findings in a JSON text to the keys and values that they lie in. Ask in the order of the text. */
export class FindingSpread {
  private next = 0;

  constructor(
    private readonly json: string,
    private readonly findings: readonly PendingFinding[],
  ) {}

  /** Those in the string or number between these offsets, cut to it, with the offsets of its decoded text. */
  within(from: number, to: number): PendingFinding[] | undefined {
    const { json, findings } = this;
    const quote = json[from] === '"' ? 1 : 0;
    const [first, last] = [from + quote, to - quote];
    while (this.next < findings.length && findings[this.next]!.end <= first) this.next++;
    let [at, decoded] = [first, 0];
    const decodedAt = (offset: number): number => {
      for (; at < Math.min(offset, last); decoded++)
        at += json[at] !== '\\' ? 1 : json[at + 1] === 'u' ? 6 : 2;
      return decoded;
    };
    const own: PendingFinding[] = [];
    for (let index = this.next; index < findings.length && findings[index]!.start < last; index++) {
      const found = findings[index]!;
      const [start, end] = [decodedAt(found.start), decodedAt(found.end)];
      if (start < end) own.push({ ...found, start, end, jsonPlace: JsonPlace.outside });
    }
    return own.length > 0 ? own : undefined;
  }
}
