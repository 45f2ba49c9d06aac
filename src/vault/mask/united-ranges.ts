// A text's findings, united piece by piece with the other values in it. Most texts have no others, and then the
// findings are not even copied.

import { firstAfter } from '../../core/offsets.js';
import { unite } from '../../detect/known-values.js';
import type { Finding } from '../../detect/types.js';

export class UnitedRanges {
  /** Sorted and apart. */
  private readonly ranges: Finding[] = [];
  /** How many of the findings `ranges` covers. */
  private taken = 0;

  /** The findings are sorted and apart. */
  constructor(private readonly findings: readonly Finding[]) {}

  /** Pieces come in their order, each with the `others` that start in it. */
  addPiece(from: number, to: number, others: readonly Finding[]): void {
    const { findings, ranges } = this;
    if (others.length === 0 && (ranges.at(-1)?.end ?? 0) <= from) return;
    this.takeUpTo(firstAfter(findings, from - 1, 'start'));
    const last = firstAfter(findings, to - 1, 'start');
    for (const range of unite([...ranges.splice(-1), ...findings.slice(this.taken, last), ...others]))
      ranges.push(range);
    this.taken = last;
  }

  all(): readonly Finding[] {
    if (this.ranges.length === 0) return this.findings;
    this.takeUpTo(this.findings.length);
    return this.ranges;
  }

  private takeUpTo(count: number): void {
    while (this.taken < count) this.ranges.push(this.findings[this.taken++]!);
  }
}
