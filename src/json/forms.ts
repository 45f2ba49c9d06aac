// A client that checks JSON against a schema throws all of it away if one value has lost its type or format.

import { Buffer } from 'node:buffer';
import { applyEdits, type Splice } from '../core/edits.js';
import { JSON_NUMBER } from './parser.js';

/** Longer than any string of the forms below, so that their expressions stay quick. */
const MAX_FORM_LENGTH = 320;
const URI = /^[a-z][a-z\d+.-]*:[\w!#-/:;=?@[\]~]+$/i;
const NOT_IN_URI = /[^\w!#-/:;=?@~]/gu;

/** What an operator wrote, such as a hash, goes on telling addresses apart. */
const asAddress = (redacted: string): string =>
  `${redacted.match(/\w+/g)?.join('.') ?? 'redacted'}@redacted.invalid`;

/** JSON Schema's formats, each with a string of that format which is plainly no one's. */
const FORMS: readonly [form: RegExp, standIn: (redacted: string) => string][] = [
  [/^[^\s@<>:/*]+@[\p{L}\d-]+(?:\.[\p{L}\d-]+)+$/u, asAddress],
  [/^\d{4}-\d\d-\d\d$/, () => '0001-01-01'],
  [/^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)$/, () => '0001-01-01T00:00:00Z'],
  [/^\d{1,3}(?:\.\d{1,3}){3}$/, () => '0.0.0.0'],
  [/^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i, () => '00000000-0000-0000-0000-000000000000'],
];

/** Edits that hide as much as these, and leave the string in the format that it had. */
export function keepForm(text: string, edits: Splice[]): Splice[] {
  if (edits.length === 0) return edits;
  const [form, standIn] = (text.length <= MAX_FORM_LENGTH && FORMS.find(([each]) => each.test(text))) || [];
  if (form !== undefined) {
    const redacted = applyEdits(text, 0, edits);
    return form.test(redacted) ? edits : [{ start: 0, end: text.length, replacement: standIn!(redacted) }];
  }
  if (!URI.test(text)) return edits;
  const encode = (char: string): string =>
    Buffer.from(char).toString('hex').toUpperCase().replace(/../g, '%$&');
  return edits.map((edit) => ({ ...edit, replacement: edit.replacement.replace(NOT_IN_URI, encode) }));
}

/** The number in place of one that would become the JSON string `quoted`. */
export function keepNumber(quoted: string): string {
  const inner = quoted.slice(1, -1);
  return JSON_NUMBER.test(inner) ? inner : '0';
}
