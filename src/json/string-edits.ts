// Turns the edits of a decoded string into edits of the JSON that holds it. Only the edited parts are spelled anew.

import { isUtf8 } from 'node:buffer';
import type { Splice } from '../core/edits.js';
import { moverOnto } from '../core/offsets.js';
import { rewriting } from '../core/rewrite.js';
import { bulkUnits, isDue, type Work } from '../core/work.js';
import type { JsonNode } from './node.js';
import { sliceSource } from './source.js';

const BACKSLASH = 0x5c;
const LETTER_U = 0x75;
/** A string up to this length is quicker spelled anew as a whole. */
const SHORT_BYTES = 256;

/** Goes through the UTF-8 of a JSON string, by the UTF-16 units of its decoded text. */
class ByteCursor {
  units = 0;

  constructor(
    private readonly bytes: Uint8Array,
    public at: number,
  ) {}

  *seeking(offset: number): Work {
    const step = bulkUnits();
    while (this.units < offset) {
      const before = this.units;
      this.seek(Math.min(offset, before + step));
      if (isDue(this.units - before)) yield;
    }
  }

  private seek(offset: number): void {
    const { bytes } = this;
    let { at, units } = this;
    for (; units < offset; units++) {
      const byte = bytes[at]!;
      if (byte === BACKSLASH) at += bytes[at + 1] === LETTER_U ? 6 : 2;
      else if (byte < 0x80) at++;
      else if (byte < 0xf0) at += byte < 0xe0 ? 2 : 3;
      else {
        at += 4;
        units++;
      }
    }
    this.at = at;
    this.units = units;
  }
}

/** One edit for those that stand near each other. The text between is never copied, which could not be sliced. */
function* editsOfLong({ source, start }: JsonNode, edits: readonly Splice[]): Work<Splice[]> {
  const cursor = new ByteCursor(source.bytes!, start + 1);
  const joined: Splice[] = [];
  for (let first = 0, next = 0; first < edits.length; first = next) {
    yield* cursor.seeking(edits[first]!.start);
    const { at: from, units: base } = cursor;
    let { end } = edits[next++]!;
    for (; next < edits.length && edits[next]!.start <= Math.max(end, base + bulkUnits()); next++)
      end = Math.max(end, edits[next]!.end);
    yield* cursor.seeking(end);
    const raw = sliceSource(source, from, cursor.at);
    const move = moverOnto(raw, -1);
    const replacement = yield* rewriting(raw, edits.slice(first, next), ({ start, end, replacement }) =>
      move({ start: start - base, end: end - base, replacement }),
    );
    joined.push({ start: from, end: cursor.at, replacement });
  }
  return joined;
}

/** The edits are sorted. */
export function* editsOfString(node: JsonNode, edits: readonly Splice[]): Work<Splice[]> {
  if (edits.length === 0) return [];
  const { start, end, source } = node;
  if (end - start > SHORT_BYTES && source.bytes !== undefined && isUtf8(source.bytes.subarray(start, end)))
    return yield* editsOfLong(node, edits);
  const raw = yield* node.readingRaw();
  return [{ start, end, replacement: yield* rewriting(raw, edits, moverOnto(raw, 0)) }];
}
