// Gives the values in a request's text their placeholders, and notes how each was written there.

import type { Splice } from '../core/edits.js';
import { decodeJsonString, numberRestLength } from '../detect/operators.js';
import type { Finding } from '../detect/types.js';
import type { Holder } from '../formats/request.js';
import type { ValueType } from '../json/document.js';
import { JSON_NUMBER } from '../json/parser.js';
import type { Entries } from './entries.js';
import { JsonPosition } from './json-position.js';

export class Issuer {
  /** Whose text is being masked. */
  holder: Holder = 'user';

  constructor(private readonly entries: Entries) {}

  /** The ranges are sorted, and do not overlap. */
  replace(ranges: readonly Finding[], text: string, type: ValueType | undefined): Splice[] {
    const { entries, holder } = this;
    const [first] = ranges;
    if (first && (type === 'number' || (type === 'string' && first.end - first.start === text.length))) {
      const isNumber = JSON_NUMBER.test(text) ? type === 'number' : undefined;
      return [
        { start: 0, end: text.length, replacement: entries.issue(first.entity, text, { isNumber }, holder) },
      ];
    }
    const json = new JsonPosition();
    const edits: Splice[] = [];
    let copied = 0;
    for (const range of ranges) {
      if (range.end <= copied) continue;
      const edit = this.editAt({ ...range, start: Math.max(copied, range.start) }, text, copied, json);
      json.follow(edit.replacement);
      edits.push(edit);
      copied = edit.end;
    }
    return edits;
  }

  /** `json` has followed the masked text up to `copied`, and is brought up to the edit. */
  private editAt({ entity, start, end }: Finding, text: string, copied: number, json: JsonPosition): Splice {
    const { entries, holder } = this;
    const numberStart = start > copied && text[start - 1] === '-' ? start - 1 : start;
    json.follow(text, copied, numberStart);
    const numberEnd = json.isAtValue ? end + numberRestLength(text, end) : numberStart;
    const number = text.slice(numberStart, numberEnd);
    if (JSON_NUMBER.test(number)) {
      const placeholder = entries.issue(entity, number, { isNumber: true }, holder);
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
    return {
      start,
      end,
      replacement: entries.issue(entries.known.entityOf(value) ?? entity, value, form, holder),
    };
  }
}
