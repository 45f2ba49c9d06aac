// Moves offsets between two forms of one text: before and after edits, decoded and escaped, or in two units.

import { Buffer } from 'node:buffer';
import type { Splice } from './edits.js';

/** What offsets count. Undefined for UTF-16 units. */
export type Unit = 'codePoints' | 'bytes' | undefined;
/** Which end of a range an offset is. A range that cuts an edit grows to hold all of it. */
export type Edge = 'start' | 'end';

export interface Range {
  start: number;
  end: number;
}

/** V8 boxes what is read from a list of floats, and then that field of every object of the same shape. */
export const unboxed = (offset: number): number => (offset < 2 ** 30 ? offset | 0 : offset);

const PAIR = /[\ud800-\udbff][\udc00-\udfff]/g;

function pairsIn(text: string): number {
  let pairs = 0;
  while (PAIR.test(text)) pairs++;
  return pairs;
}

export function measure(text: string, unit: Unit): number {
  if (unit === 'bytes') return Buffer.byteLength(text);
  return unit === 'codePoints' ? text.length - pairsIn(text) : text.length;
}

/** An edit as offsets see it: `from` to `to` becomes `size` long. Lists of them are sorted. */
export interface Move {
  from: number;
  to: number;
  size: number;
  /** What the edits before this one add to an offset. */
  shift: number;
}

/** What all the edits add to an offset after them. */
export function totalShift(moves: readonly Move[]): number {
  const last = moves.at(-1);
  return last === undefined ? 0 : last.shift + last.size - (last.to - last.from);
}

/** The index of the first range that ends after the offset. `end` is the key of a range's end. */
export function firstAfter<Key extends string>(
  ranges: readonly Record<NoInfer<Key>, number>[],
  offset: number,
  end: Key,
): number {
  let low = 0;
  for (let high = ranges.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (ranges[middle]![end] > offset) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Where an offset stands after the edits. */
export function moveOffset(moves: readonly Move[], offset: number, edge: Edge): number {
  const move = moves[firstAfter(moves, offset, 'to')];
  if (move === undefined) return offset + totalShift(moves);
  if (offset <= move.from) return Math.max(0, offset + move.shift);
  return move.from + move.shift + (edge === 'end' ? move.size : 0);
}

/** For a complete text: moves offsets across its edits, both ways and in any order. */
export class OffsetMap {
  private readonly forward: Move[] = [];
  private readonly backward: Move[] = [];
  private copied = 0;

  /** The edits are in UTF-16 units, and the offsets to move in `unit`. */
  constructor(
    text: string,
    edits: readonly Splice[],
    private readonly unit?: Unit,
  ) {
    for (const edit of edits) this.add(text, edit);
  }

  /** The next edit of the same text. */
  add(text: string, { start, end, replacement }: Splice): void {
    const { forward, unit } = this;
    const from = (forward.at(-1)?.to ?? 0) + measure(text.slice(this.copied, start), unit);
    const to = from + measure(text.slice(start, end), unit);
    const [size, shift] = [measure(replacement, unit), totalShift(forward)];
    this.copied = end;
    forward.push({ from, to, size, shift });
    this.backward.push({ from: from + shift, to: from + shift + size, size: to - from, shift: 0 - shift });
  }

  toEdited(offset: number, edge: Edge): number {
    return moveOffset(this.forward, offset, edge);
  }

  toOriginal(offset: number, edge: Edge): number {
    return moveOffset(this.backward, offset, edge);
  }
}

/**
 * For a growing text, some of whose characters take more or less room in its other form, as an escape does.
 * Offsets must not go back, since it forgets the characters that they have passed.
 */
export class OffsetCursor {
  /** Pairs of the offset after such a character, and the room that it takes beyond one. */
  private steps: number[] = [];
  private passed = 0;

  /** `shift` is where the text starts in its other form. */
  constructor(private shift = 0) {}

  add(end: number, extra: number): void {
    this.steps.push(end, extra);
  }

  move(offset: number): number {
    const { steps } = this;
    for (; this.passed < steps.length && steps[this.passed]! <= offset; this.passed += 2)
      this.shift += steps[this.passed + 1]!;
    if (this.passed > 0 && this.passed * 2 >= steps.length) {
      this.steps = steps.slice(this.passed);
      this.passed = 0;
    }
    return offset + this.shift;
  }
}

/** JSON leaves any other text as it is. */
export const MAY_BE_ESCAPED = /[^ !#-[\]-\ud7ff]/;

/** A text as it stands between the quotes of a JSON string. */
export const escapeJson = (text: string): string =>
  MAY_BE_ESCAPED.test(text) ? JSON.stringify(text).slice(1, -1) : text;

/** A search for an escape reads this many units at least, which serves the next edits too. */
const LEAST_SEARCHED = 256;

/** Moves edits of a decoded string, in their order, onto its JSON form, whose opening quote is at `quote`. */
export function moverOnto(json: string, quote: number): (edit: Splice) => Splice {
  let encoded = quote + 1;
  let decoded = 0;
  /** There is no escape from `encoded` up to here. */
  let plainTo = encoded;
  const seek = (offset: number): number => {
    while (decoded < offset) {
      if (encoded < plainTo) {
        const step = Math.min(offset - decoded, plainTo - encoded);
        encoded += step;
        decoded += step;
      } else if (json[encoded] === '\\') {
        encoded += json[encoded + 1] === 'u' ? 6 : 2;
        decoded++;
      } else {
        const searched = Math.max(offset - decoded, LEAST_SEARCHED);
        const plain = json.slice(encoded, encoded + searched).indexOf('\\');
        plainTo = encoded + (plain < 0 ? searched : plain);
      }
    }
    return encoded;
  };
  return ({ start, end, replacement }) => ({
    start: seek(start),
    end: seek(end),
    replacement: escapeJson(replacement),
  });
}
