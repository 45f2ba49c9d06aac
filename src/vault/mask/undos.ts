// Takes our own edits out of a signed turn, beside those that mask it.

import type { Splice } from '../../core/edits.js';
import type { Undo } from '../memory/signed-edits.js';
import { isInside, overlapping } from './ranges.js';

export const undone = ({ start, end, edit }: Undo): Splice[] =>
  edit.original === edit.replacement
    ? []
    : [{ start, end, replacement: edit.original, isNumber: edit.isNumber }];

/** Where a value reaches past one of our own edits, it is masked and the edit stays. */
export function withUndos(edits: readonly Splice[], undos: readonly Undo[]): Splice[] {
  const rest = edits.filter((edit) => !isInside(undos, edit));
  return [...rest, ...undos.filter((undo) => !overlapping(rest, undo)).flatMap(undone)].sort(
    (a, b) => a.start - b.start,
  );
}
