// The model reads adjacent text parts as one text. Each is masked by itself first, since joining them would hide
// a value that starts right after a word. What only shows across a seam is added here.

import { applyEdits, type Splice } from '../../core/edits.js';
import type { Range } from '../../core/offsets.js';
import { isDue, type Work } from '../../core/work.js';
import type { PendingFinding } from '../../detect/findings.js';
import type { Origin } from '../../json/document.js';
import type { JsonNode } from '../../json/node.js';
import type { Masker } from './masker.js';

export interface Part {
  text: string;
  /** Sorted. */
  edits: Splice[];
  origin: Origin;
}

/** The UTF-16 units that are read on each side of a seam. */
const REACH = 256;
const PLAIN_WORD = /^\P{L}?\p{Lu}?\p{Ll}{1,15}[.:]?$/u;
/** Providers refuse a part that is empty or white space. This is a word joiner, which is neither and has no width. */
export const FILLER = '\u2060';

/** Both are prose. The strings of a list such as `prompt` are texts of their own, and no parts. */
export function areAdjacent(first: JsonNode, second: JsonNode): boolean {
  const [a, b] = [first, second].map((node) => (node.key === undefined ? node : node.parent!));
  const list = a!.parent;
  if (first.key !== second.key || list?.type !== 'array' || list.start !== b!.parent?.start) return false;
  let next = a!.next;
  // The model does not read Bedrock's cache marker.
  while (next?.first?.key === 'cachePoint') next = next.next;
  return next?.start === b!.start && (first.key === 'text' || list.key === 'content');
}

/** Around the seams. Those that would overlap are one. */
function windowsOf(starts: readonly number[], length: number): Range[] {
  const windows: Range[] = [];
  for (const seam of starts.slice(1)) {
    const [start, end] = [Math.max(0, seam - REACH), Math.min(length, seam + REACH)];
    const last = windows.at(-1);
    if (last !== undefined && start <= last.end) last.end = end;
    else windows.push({ start, end });
  }
  return windows;
}

/** Adds to the parts' edits. */
export function* maskingAcrossSeams(parts: readonly Part[], masker: Masker): Work {
  const starts: number[] = [];
  let joined = '';
  for (const { text } of parts) {
    starts.push(joined.length);
    joined += text;
  }
  for (const window of windowsOf(starts, joined.length)) {
    for (const finding of yield* masker.valuesIn(joined.slice(window.start, window.end))) {
      const [start, end] = [finding.start + window.start, finding.end + window.start];
      // The window's own edge may have made it.
      if ((start === window.start && start > 0) || (end === window.end && end < joined.length)) continue;
      const pieces: Piece[] = [];
      for (let at = partAt(starts, start); at < parts.length && starts[at]! < end; at++) {
        const [part, base] = [parts[at]!, starts[at]!];
        if (part.text !== '')
          pieces.push({
            part,
            start: Math.max(0, start - base),
            end: Math.min(part.text.length, end - base),
          });
      }
      if (isNew(pieces, finding.isKnown)) replace(pieces, finding, joined.slice(start, end), masker);
      if (isDue(pieces[0]?.part.edits.length)) yield;
    }
  }
}

/** What one part has of a value. */
interface Piece extends Range {
  part: Part;
}

function partAt(starts: readonly number[], offset: number): number {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (starts[middle]! <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

const overlap = (a: Range, b: Range): boolean => a.start < b.end && a.end > b.start;

/** A value that is whole in its part is not made longer by a word of the next, as in `Write to` and an address. */
function isNew(pieces: readonly Piece[], isKnown = false): boolean {
  const isMasked = (piece: Piece): boolean =>
    piece.part.edits.some((edit) =>
      pieces.length === 1 ? overlap(edit, piece) : edit.start <= piece.start && edit.end >= piece.end,
    );
  const rest = pieces.filter((piece) => !isMasked(piece));
  const isWord = ({ part, start, end }: Piece): boolean => PLAIN_WORD.test(part.text.slice(start, end));
  return rest.length === pieces.length || !rest.every((piece) => !isKnown && isWord(piece));
}

function replace(pieces: readonly Piece[], finding: PendingFinding, value: string, masker: Masker): void {
  // No part has the value by itself, so only this shows that the request had it.
  masker.recording?.spoil();
  const edits = masker.apply([{ ...finding, start: 0, end: value.length }], value, pieces[0]!.part.origin);
  if (edits.length === 0) return;
  const isAll = ({ part: { text }, start, end }: Piece): boolean =>
    text.slice(0, start).trim() === '' && text.slice(end).trim() === '';
  const host = pieces.find(isAll) ?? pieces[0];
  for (const piece of pieces) {
    const { part, start, end } = piece;
    const replacement = piece === host ? applyEdits(value, 0, edits) : isAll(piece) ? FILLER : '';
    const outside = part.edits.flatMap((edit) => {
      if (!overlap(edit, piece)) return edit;
      if (edit.start < start) return { ...edit, end: start };
      return edit.end > end ? { ...edit, start: end } : [];
    });
    part.edits = [...outside, { start, end, replacement }].sort((a, b) => a.start - b.start);
  }
}
