// Questions about the sorted ranges of one text.

import { firstAfter, type Range } from '../../core/offsets.js';

/** The first of the sorted ranges that overlaps another. */
export function overlapping<Sorted extends Range>(
  sorted: readonly Sorted[],
  { start, end }: Range,
): Sorted | undefined {
  const first = sorted[firstAfter(sorted, start, 'end')];
  return first !== undefined && first.start < end ? first : undefined;
}

export function isInside(sorted: readonly Range[], range: Range): boolean {
  const around = overlapping(sorted, range);
  return around !== undefined && around.start <= range.start && around.end >= range.end;
}

/** Those of the sorted ranges that start in a piece of the text. */
export function startingIn<Sorted extends Range>(
  sorted: readonly Sorted[],
  from: number,
  to: number,
): Sorted[] {
  return sorted.slice(firstAfter(sorted, from - 1, 'start'), firstAfter(sorted, to - 1, 'start'));
}
