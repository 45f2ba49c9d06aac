// Gives the values in a request's text their placeholders, and notes how each was written there.

import type { Splice } from '../../core/edits.js';
import { isDue, type Work } from '../../core/work.js';
import { decodeJsonString, numberRestLength } from '../../detect/operators.js';
import type { Finding } from '../../detect/types.js';
import type { Holder } from '../../formats/request.js';
import type { ValueType } from '../../json/document.js';
import { JSON_NUMBER } from '../../json/parser.js';
import type { Entries, Entry } from '../entries.js';
import { JsonPosition } from '../places/json-position.js';
import { CONTEXT_LENGTH, depthAt } from '../places/surroundings.js';

const placeholderOf = ({ name, code }: Entry): string => `${name}_${code}`;

export class Issuer {
  /** Whose text is being masked. */
  holder: Holder = 'user';

  constructor(private readonly entries: Entries) {}

  /** The ranges are sorted, and do not overlap. */
  *replace(ranges: readonly Finding[], text: string, type: ValueType | undefined): Work<Splice[]> {
    const { entries, holder } = this;
    const [first] = ranges;
    if (first && (type === 'number' || (type === 'string' && first.end - first.start === text.length))) {
      const isNumber = JSON_NUMBER.test(text) ? type === 'number' : undefined;
      const entry = entries.issue(first.entity, text, { isNumber }, holder);
      return [this.editFor(entry, 0, text.length, 0)];
    }
    const json = new JsonPosition();
    const edits: Splice[] = [];
    let copied = 0;
    let masked = '';
    for (const range of ranges) {
      if (range.end <= copied) continue;
      const start = Math.max(copied, range.start);
      const between = text.slice(Math.max(copied, start - CONTEXT_LENGTH), start);
      const before = between.length === CONTEXT_LENGTH ? between : (masked + between).slice(-CONTEXT_LENGTH);
      const edit = this.editAt({ ...range, start }, text, copied, json, before);
      json.follow(edit.replacement);
      masked = before + edit.replacement;
      edits.push(edit);
      if (isDue(edit.end - copied)) yield;
      copied = edit.end;
    }
    return edits;
  }

  /** `json` has followed the masked text up to `copied`, and is brought up to the edit. `before` is that text up to the range. */
  private editAt(
    { entity, start, end }: Finding,
    text: string,
    copied: number,
    json: JsonPosition,
    before: string,
  ): Splice {
    const { entries, holder } = this;
    const numberStart = start > copied && text[start - 1] === '-' ? start - 1 : start;
    json.follow(text, copied, numberStart);
    const numberEnd = json.isAtValue ? end + numberRestLength(text, end) : numberStart;
    const number = text.slice(numberStart, numberEnd);
    if (JSON_NUMBER.test(number)) {
      const placeholder = placeholderOf(entries.issue(entity, number, { isNumber: true }, holder));
      return { start: numberStart, end: numberEnd, replacement: `"${placeholder}"` };
    }
    json.follow(text, numberStart, start);
    const written = text.slice(start, end);
    const isWhole = json.valueStart === json.offset && text[end] === '"';
    const value = json.inString ? decodeJsonString(written) : written;
    const form = {
      spelling: json.inString ? written : undefined,
      isNumber: isWhole && JSON_NUMBER.test(value) ? false : undefined,
    };
    const source = { before, after: text[end] ?? '', depth: depthAt(before, json.depth) };
    const entry = entries.issue(entries.known.entityOf(value) ?? entity, value, form, holder, source);
    entries.note(entry, written, source);
    return this.editFor(entry, start, end, source.depth);
  }

  /** The text may be a decoded string, and the edit then notes how the JSON around it had the value. */
  private editFor(entry: Entry, start: number, end: number, depthInText: number): Splice {
    let depth = depthInText;
    const respell = (before: string, written: string, after: string): undefined => {
      this.entries.note(entry, written, { before, after, depth: ++depth });
    };
    return { start, end, replacement: placeholderOf(entry), respell };
  }
}
