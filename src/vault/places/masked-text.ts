// A text that is being masked from its start on, and what the masked part says of the place that it has reached.

import type { Splice } from '../../core/edits.js';
import { JsonPosition } from './json-position.js';
import { CONTEXT_LENGTH, depthAt } from './surroundings.js';

const LINE_FEED = 0x0a;
const QUOTE = 0x22;

export class MaskedText {
  readonly edits: Splice[] = [];
  readonly json = new JsonPosition();
  /** The offset in the text that it has reached. */
  copied = 0;
  /** The end of the masked line: all of it, or at least `CONTEXT_LENGTH` units. It is joined, and seldom read. */
  line = '';
  private mayHaveQuote = false;

  constructor(readonly text: string) {}

  /** How many JSON strings are open. */
  get depth(): number {
    const { depth } = this.json;
    return depth === 0 && this.mayHaveQuote ? depthAt(this.line.slice(-CONTEXT_LENGTH), 0) : depth;
  }

  /** The last `CONTEXT_LENGTH` masked units, earlier lines included. */
  get before(): string {
    const { text, edits } = this;
    let before = '';
    for (let at = edits.length - 1, end = this.copied; before.length < CONTEXT_LENGTH && at >= -1; at--) {
      const edit = edits[at];
      before =
        (edit?.replacement ?? '') + text.slice(Math.max(edit?.end ?? 0, end - CONTEXT_LENGTH), end) + before;
      end = edit?.start ?? 0;
    }
    return before.slice(-CONTEXT_LENGTH);
  }

  copyTo(offset: number): void {
    const { text, copied } = this;
    if (offset === copied) return;
    this.json.follow(text, copied, offset);
    const least = Math.max(copied, offset - CONTEXT_LENGTH);
    let start = offset;
    let hasQuote = false;
    for (; start > least && text.charCodeAt(start - 1) !== LINE_FEED; start--)
      hasQuote ||= text.charCodeAt(start - 1) === QUOTE;
    const goesOn = start === copied;
    if (goesOn && this.line.length > 2 * CONTEXT_LENGTH) this.line = this.line.slice(-CONTEXT_LENGTH);
    this.line = (goesOn ? this.line : '') + text.slice(start, offset);
    this.mayHaveQuote = hasQuote || (goesOn && this.mayHaveQuote);
    this.copied = offset;
  }

  /** The edit starts where the text has been copied to, and its replacement is a placeholder, perhaps in quotes. */
  add(edit: Splice): void {
    const { replacement, end } = edit;
    if (this.json.isIdle) this.json.offset += replacement.length;
    else this.json.follow(replacement);
    this.mayHaveQuote ||= !this.json.isIdle;
    this.line += replacement;
    this.edits.push(edit);
    this.copied = end;
  }
}
