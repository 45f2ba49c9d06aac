// Gives the values in a request's text their placeholders, and notes how each was written there.

import type { Splice } from '../../core/edits.js';
import { bulkUnits, isDue, type Work } from '../../core/work.js';
import { decodeJsonString, numberRestLength } from '../../detect/operators.js';
import type { Finding } from '../../detect/types.js';
import type { Holder } from '../../formats/request.js';
import type { ValueType } from '../../json/document.js';
import { JSON_NUMBER } from '../../json/parser.js';
import type { Entries } from '../entries.js';
import type { JsonForm, LiveEntry } from '../entry.js';
import { keyAt } from '../places/json-types.js';
import { MaskedText } from '../places/masked-text.js';
import type { Recording } from './recording.js';

/** The findings of a text whose values are known, and their items in that list. */
export interface Learned {
  own: readonly Finding[];
  items: Uint32Array;
}

/** Brings `masked` near each range, and gives that to `step`, which returns the units that it has read. */
function* reaching(ranges: readonly Finding[], masked: MaskedText, step: (range: Finding) => number): Work {
  const piece = bulkUnits();
  for (const range of ranges) {
    while (range.start - masked.copied > 2 * piece) {
      masked.copyTo(masked.copied + piece);
      if (isDue(piece)) yield;
    }
    if (isDue(step(range))) yield;
  }
}

export class Issuer {
  /** Whose text is being masked. */
  holder: Holder = 'user';
  recording: Recording | undefined = undefined;

  constructor(private readonly entries: Entries) {}

  /** The ranges are sorted, and do not overlap. `path` is asked only for a number that is a string too. */
  *replace(
    ranges: readonly Finding[],
    text: string,
    type: ValueType | undefined,
    path: (() => string) | undefined,
    { own, items }: Learned,
  ): Work<Splice[]> {
    const [first] = ranges;
    if (first && (type === 'number' || (type === 'string' && first.end - first.start === text.length))) {
      const isNumber = JSON_NUMBER.test(text) ? type === 'number' : undefined;
      const entry = this.issue(first.entity, text, { isNumber });
      if (isNumber !== undefined && isNumber !== entry.isNumber) entry.noteOtherType(keyAt('', path?.()));
      return [this.editFor(entry, 0, text.length, 0)];
    }
    const masked = new MaskedText(text);
    let ownAt = 0;
    yield* reaching(ranges, masked, (range) => {
      const { entity, start, end } = range;
      const { copied } = masked;
      if (end <= copied) return 0;
      while (ownAt < own.length && own[ownAt]!.start < start) ownAt++;
      const item = ownAt < own.length && own[ownAt] === range && start >= copied ? items[ownAt] : undefined;
      masked.add(this.editAt(entity, Math.max(copied, start), end, masked, type, item));
      return end - copied;
    });
    masked.close();
    return masked.edits;
  }

  /** Brings `masked` up to the edit. `item` is that of the text in the range. */
  private editAt(
    entity: string,
    start: number,
    end: number,
    masked: MaskedText,
    type: ValueType | undefined,
    item: number | undefined,
  ): Splice {
    const { entries, holder } = this;
    const { text, json } = masked;
    const numberStart = start > masked.copied && text[start - 1] === '-' ? start - 1 : start;
    masked.copyTo(numberStart);
    if (json.isAtValue) {
      const numberEnd = end + numberRestLength(text, end);
      const number = text.slice(numberStart, numberEnd);
      if (JSON_NUMBER.test(number)) {
        const entry = this.issue(entity, number, { isNumber: true });
        if (!entry.isNumber) entry.noteOtherType(keyAt(masked.before, undefined));
        return { start: numberStart, end: numberEnd, replacement: `"${entry.placeholder}"` };
      }
    }
    masked.copyTo(start);
    const written = text.slice(start, end);
    const here = masked.placeUpTo(end);
    // A recording would ask for the entry's object at once.
    if (item !== undefined && type === undefined && !json.inString && !this.recording?.isWhole) {
      const replacement = entries.issuePlain(written, item, holder, here);
      if (replacement !== undefined) return { start, end, replacement };
    }
    const isWhole = json.valueStart === json.offset && text[end] === '"';
    const value = json.inString ? decodeJsonString(written) : written;
    const form = {
      spelling: json.inString ? written : undefined,
      isNumber: isWhole && JSON_NUMBER.test(value) ? false : undefined,
    };
    const entry = this.issue(entity, value, form, masked, value === written ? item : undefined);
    entries.note(entry, written, here, value);
    if (form.isNumber === false && entry.isNumber) entry.noteOtherType(keyAt(masked.before, undefined));
    if (type === undefined) return { start, end, replacement: entry.placeholder };
    return this.editFor(entry, start, end, here.depth);
  }

  private issue(
    entity: string,
    value: string,
    form: JsonForm,
    source?: MaskedText,
    item?: number,
  ): LiveEntry {
    const entry = this.entries.issue(entity, value, form, this.holder, source, item);
    this.recording?.addPlaceholder(entry.placeholder);
    return entry;
  }

  /** For a decoded string: the edit notes how the JSON around it had the value. */
  private editFor(entry: LiveEntry, start: number, end: number, depthInText: number): Splice {
    let depth = depthInText;
    const respell = (before: string, written: string, after: string): undefined => {
      this.entries.note(entry, written, { before, after, depth: ++depth });
    };
    return { start, end, replacement: entry.placeholder, respell };
  }
}
