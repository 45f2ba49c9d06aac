// Writes placeholders so that a field with limits takes them.

import { createHash } from 'node:crypto';
import { applyEdits, type Splice } from '../../core/edits.js';
import type { Limit } from '../../formats/request.js';
import { CODE_LENGTH } from '../placeholder.js';

const NAME = new RegExp(`[A-Z][A-Z\\d_]*_(?=[a-z\\d]{${CODE_LENGTH}})`, 'g');
const DIGEST_LENGTH = 16;

/** If the text gets too long, placeholders lose their names. If it still is, a digest takes the place of its end. */
export function fitted(text: string, edits: Splice[], { length, spelling }: Limit): Splice[] {
  if (edits.length === 0) return edits;
  const respelled = (change: (placeholder: string) => string): Splice[] =>
    edits.map((edit) => ({ ...edit, replacement: change(edit.replacement) }));
  const spell = (placeholder: string): string =>
    spelling === 'lower case'
      ? placeholder.toLowerCase()
      : spelling === 'hyphens'
        ? placeholder.replaceAll('_', '-')
        : placeholder;
  // A label's key must start with a letter.
  const short = respelled((placeholder) => placeholder.replace(NAME, 'x'));
  const fitting = [respelled(spell), short].find((each) => applyEdits(text, 0, each).length <= length);
  if (fitting !== undefined) return fitting;
  const masked = applyEdits(text, 0, short);
  const digest = createHash('sha256').update(masked).digest('hex').slice(0, DIGEST_LENGTH);
  const head = masked.slice(0, length - DIGEST_LENGTH).replace(/\p{Surrogate}$/u, '');
  return [{ start: 0, end: text.length, replacement: head + digest }];
}
