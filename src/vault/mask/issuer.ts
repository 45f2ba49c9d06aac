// Gives the values in a request's text their placeholders, and notes how each was written there.

import { detached } from '../../core/detached.js';
import type { Splice } from '../../core/edits.js';
import { isDue, type Work } from '../../core/work.js';
import { decodeJsonString, numberRestLength } from '../../detect/operators.js';
import type { Finding } from '../../detect/types.js';
import type { Holder } from '../../formats/request.js';
import type { ValueType } from '../../json/document.js';
import { JSON_NUMBER } from '../../json/parser.js';
import type { Entries } from '../entries.js';
import type { LiveEntry } from '../entry.js';
import { MAY_BE_ENCODED } from '../places/encodings.js';
import { keyAt } from '../places/json-types.js';
import { MaskedText } from '../places/masked-text.js';

export class Issuer {
  /** Whose text is being masked. */
  holder: Holder = 'user';

  constructor(private readonly entries: Entries) {}

  /** The ranges are sorted, and do not overlap. `path` is asked only for a number that is a string too. */
  *replace(
    ranges: readonly Finding[],
    text: string,
    type: ValueType | undefined,
    path?: () => string,
  ): Work<Splice[]> {
    const { entries, holder } = this;
    const [first] = ranges;
    if (first && (type === 'number' || (type === 'string' && first.end - first.start === text.length))) {
      const isNumber = JSON_NUMBER.test(text) ? type === 'number' : undefined;
      const entry = entries.issue(first.entity, detached(text), { isNumber }, holder);
      if (isNumber !== undefined && isNumber !== entry.isNumber) entry.noteOtherType(keyAt('', path?.()));
      return [this.editFor(entry, 0, text.length, 0)];
    }
    const masked = new MaskedText(text);
    for (const { entity, start, end } of ranges) {
      if (isDue(Math.max(0, end - masked.copied))) yield;
      if (end > masked.copied)
        masked.add(this.editAt(entity, Math.max(masked.copied, start), end, masked, type));
    }
    return masked.edits;
  }

  /** Brings `masked` up to the edit. */
  private editAt(
    entity: string,
    start: number,
    end: number,
    masked: MaskedText,
    type: ValueType | undefined,
  ): Splice {
    const { entries, holder } = this;
    const { text, json } = masked;
    const numberStart = start > masked.copied && text[start - 1] === '-' ? start - 1 : start;
    masked.copyTo(numberStart);
    if (json.isAtValue) {
      const numberEnd = end + numberRestLength(text, end);
      const number = text.slice(numberStart, numberEnd);
      if (JSON_NUMBER.test(number)) {
        const entry = entries.issue(entity, detached(number), { isNumber: true }, holder);
        if (!entry.isNumber) entry.noteOtherType(keyAt(masked.before, undefined));
        return { start: numberStart, end: numberEnd, replacement: `"${entries.placeholderOf(entry)}"` };
      }
    }
    masked.copyTo(start);
    const written = detached(text.slice(start, end));
    const isWhole = json.valueStart === json.offset && text[end] === '"';
    const value = json.inString ? decodeJsonString(written) : written;
    const form = {
      spelling: json.inString ? written : undefined,
      isNumber: isWhole && JSON_NUMBER.test(value) ? false : undefined,
    };
    const here = { before: masked.line, after: text[end] ?? '', depth: masked.depth };
    // Only decoding looks past the start of the line.
    const source = MAY_BE_ENCODED.test(value) ? { ...here, before: masked.before } : here;
    const entry = entries.issue(entity, value, form, holder, source);
    entries.note(entry, written, here);
    if (form.isNumber === false && entry.isNumber) entry.noteOtherType(keyAt(masked.before, undefined));
    if (type === undefined) return { start, end, replacement: entries.placeholderOf(entry) };
    return this.editFor(entry, start, end, here.depth);
  }

  /** For a decoded string: the edit notes how the JSON around it had the value. */
  private editFor(entry: LiveEntry, start: number, end: number, depthInText: number): Splice {
    let depth = depthInText;
    const respell = (before: string, written: string, after: string): undefined => {
      this.entries.note(entry, detached(written), { before, after, depth: ++depth });
    };
    return { start, end, replacement: this.entries.placeholderOf(entry), respell };
  }
}
