// Writes edits into a text or into bytes of any length, as work that may pause.

import { Buffer } from 'node:buffer';
import { viewOf } from './decode.js';
import type { Splice } from './edits.js';
import { bulkUnits, eachOf, eachPiece, isDue, type Work } from './work.js';

/** A string that is added to for each edit would keep every part until it is read. */
const MAX_PARTS = 1024;
const MAX_BYTES_PER_UNIT = 3;
/** Shorter texts are quicker joined than written one by one. */
const LEAST_WRITTEN_UNITS = 128;
const SCRATCH_BYTES = 1 << 21;

let scratch: Buffer | undefined;

/** What `applyEdits` gives, with each edit put through `move` first. */
export function* rewriting<Edit = Splice>(
  text: string,
  edits: readonly Edit[],
  move = (edit: Edit): Splice => edit as Splice,
): Work<string> {
  let parts: string[] = [];
  let result = '';
  let copied = 0;
  yield* eachOf(edits, (edit) => {
    const { start, end, replacement } = move(edit);
    if (start >= copied) parts.push(text.slice(copied, start), replacement);
    if (parts.length >= MAX_PARTS) {
      result += parts.join('');
      parts = [];
    }
    const read = Math.max(0, end - copied);
    copied += read;
    return read;
  });
  return result + parts.join('') + text.slice(copied);
}

export function* joiningBytes(parts: readonly Uint8Array[]): Work<Buffer> {
  const joined = Buffer.allocUnsafe(parts.reduce((sum, { length }) => sum + length, 0));
  const step = bulkUnits();
  let at = 0;
  for (const part of parts) {
    for (let from = 0; from < part.length; from += step) {
      const piece = part.length <= step ? part : part.subarray(from, from + step);
      joined.set(piece, at);
      at += piece.length;
      if (isDue(piece.length)) yield;
    }
  }
  return joined;
}

/** The edits are in bytes, and sorted. One inside an earlier one is left out. */
export function* patching(utf8: Buffer, edits: readonly Splice[]): Work<Buffer> {
  const parts: Uint8Array[] = [];
  let copied = 0;
  for (const { start, end, replacement } of edits) {
    if (start < copied) continue;
    parts.push(viewOf(utf8, copied, start));
    if (replacement.length > bulkUnits()) yield* encoding(replacement, parts);
    else parts.push(Buffer.from(replacement));
    copied = end;
    if (isDue(replacement.length >> 6)) yield;
  }
  parts.push(viewOf(utf8, copied, utf8.length));
  return yield* joiningBytes(parts);
}

/** With NUL between them. Joining and measuring them would take several times as long as writing does. */
export function toUtf8(texts: readonly string[]): Buffer {
  const units = texts.reduce((sum, { length }) => sum + length + 1, 0);
  if (units * MAX_BYTES_PER_UNIT > SCRATCH_BYTES || units < texts.length * LEAST_WRITTEN_UNITS)
    return Buffer.from(texts.join('\0'));
  scratch ??= Buffer.allocUnsafeSlow(SCRATCH_BYTES);
  let end = 0;
  for (const text of texts) {
    end += scratch.write(text, end);
    scratch[end++] = 0;
  }
  return Buffer.from(scratch.subarray(0, end - 1));
}

/** Adds the text to `parts`, as UTF-8. */
export function encoding(text: string, parts: Uint8Array[]): Work {
  return eachPiece(text, (from, to) => parts.push(toUtf8([text.slice(from, to)])), bulkUnits());
}
