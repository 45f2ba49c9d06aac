// A model knows "José", and neither "Jos\u00e9" nor "Jos&eacute;". All offsets are UTF-16 units.

import { applyEdits, type Splice } from '../core/edits.js';
import { OffsetMap } from '../core/offsets.js';
import { decodeJsonString } from '../detect/operators.js';
import { addon } from '../native.js';

const ESCAPE =
  /\\(?:[nrt"\\]|u[\da-fA-F]{4})|&#?\w{2,16};|%[0-7][\dA-F]|%[C-F][\dA-F](?:%[89AB][\dA-F]){1,3}/g;
const SHORT_ESCAPES: Readonly<Record<string, string>> = { n: '\n', '"': '"' };

function decode(sequence: string): string {
  if (sequence[0] !== '\\') return addon.fold(sequence);
  return sequence[1] === 'u' ? decodeJsonString(sequence) : (SHORT_ESCAPES[sequence[1]!] ?? ' ');
}

/** The text that a model reads. It is the edited one of `offsets`. */
export function seenText(written: string): { text: string; offsets: OffsetMap } {
  const edits: Splice[] = [];
  for (const { 0: sequence, index: start } of written.matchAll(ESCAPE)) {
    const replacement = decode(sequence);
    if (replacement !== sequence) edits.push({ start, end: start + sequence.length, replacement });
  }
  return { text: applyEdits(written, 0, edits), offsets: new OffsetMap(written, edits) };
}
