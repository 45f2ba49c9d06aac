// Finds values by the structure of JSON that stands in other text, as in a code block or after a log line's start.

import { moverOnto } from '../core/offsets.js';
import { each, isDue, type Work } from '../core/work.js';
import type { PendingFinding } from '../detect/findings.js';
import { MAX_LAYERS } from './document.js';
import { labelOf, MAX_LABELLED_LENGTH } from './labels.js';
import type { JsonNode } from './node.js';
import { locatingStart } from './parser.js';

/** After a name, a bracket is an index. The search is quicker with the bracket first. */
const START = /[{[](?<![\w\])].)(?:\s*"|(?<=\[)\s*[[{])/g;
/** A longer string is too long for a label, even if all of it is escapes. */
const MAX_WRITTEN_LENGTH = 6 * MAX_LABELLED_LENGTH;

export type FindAfterLabel = (value: string, label: string) => PendingFinding[];

export const mayEmbedJson = (text: string): boolean => text.includes('":');

function* findingIn(root: JsonNode, find: FindAfterLabel, all: PendingFinding[], layer: number): Work {
  const labels = new Map<number, string | undefined>();
  for (let node = root.following(root); node !== undefined; node = node.following(root)) {
    const { type, start, end } = node;
    const label = labelOf(node, labels.get(node.parent!.start));
    let inside: PendingFinding[] = [];
    if (type === 'object' || type === 'array') labels.set(start, label);
    // The patterns read a value's own key.
    else if (
      type !== 'literal' &&
      label !== undefined &&
      label !== node.key &&
      end - start <= MAX_WRITTEN_LENGTH
    )
      inside = find(type === 'string' ? node.text : node.raw, label);
    if (inside.length === 0 && type === 'string' && layer < MAX_LAYERS && node.raw.includes('\\"'))
      inside = yield* addingEmbedded([], node.text, find, layer + 1);
    if (inside.length > 0) {
      const move = moverOnto(root.source.text, type === 'string' ? start : start - 1);
      yield* each(inside, (found) => {
        const moved = move({ ...found, replacement: '' });
        all.push({ ...found, start: moved.start, end: moved.end });
      });
    }
    if (isDue()) yield;
  }
}

/** A text's `own` findings, and those beside them that only its JSON shows. JSON that breaks off counts as far as it goes. */
export function* addingEmbedded(
  own: PendingFinding[],
  text: string,
  find: FindAfterLabel,
  layer = 0,
): Work<PendingFinding[]> {
  const more: PendingFinding[] = [];
  for (let from = 0; ; ) {
    START.lastIndex = from;
    const start = START.exec(text)?.index;
    if (start === undefined) break;
    if (isDue(start - from)) yield;
    const { root, end } = yield* locatingStart(text, start);
    if (root !== undefined) yield* findingIn(root, find, more, layer);
    from = Math.max(start + 1, end);
  }
  if (more.length === 0) return own;
  const all: PendingFinding[] = [];
  let next = 0;
  yield* each(more, (found) => {
    while (next < own.length && own[next]!.start < found.end) all.push(own[next++]!);
    if (!found.placeholder && (all.at(-1)?.end ?? 0) <= found.start) all.push(found);
  });
  return all.concat(own.slice(next));
}
