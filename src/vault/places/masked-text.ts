// A text that is being masked from its start on, and what the masked part says of the place that it has reached.

import type { Splice } from '../../core/edits.js';
import { JsonPosition } from './json-position.js';
import { LeadPlace, Leads } from './leads.js';
import { MAX_LEAD_LENGTH } from './places.js';
import { CONTEXT_LENGTH, depthAt } from './surroundings.js';

const LINE_FEED = 0x0a;
const QUOTE = 0x22;
const COLON = 0x3a;

export class MaskedText {
  readonly edits: Splice[] = [];
  readonly json = new JsonPosition();
  /** The offset in the text that it has reached. */
  copied = 0;
  private leads = new Leads();
  /** The line may have the key of a JSON member. */
  private mayHaveKey = false;

  constructor(readonly text: string) {}

  /** How many JSON strings are open. */
  get depth(): number {
    const { depth } = this.json;
    return depth === 0 && this.mayHaveKey ? depthAt(this.before, 0) : depth;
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

  /** Of a value that starts here. Its `before` has at least the line's last `MAX_LEAD_LENGTH` units. */
  placeUpTo(end: number): LeadPlace {
    return new LeadPlace(this.leads, this.leads.length, this.text[end] ?? '', this.depth);
  }

  /** Call at the end, so that no place keeps the text alive. */
  close(): void {
    this.leads.close();
  }

  copyTo(offset: number): void {
    const { text, copied } = this;
    if (offset === copied) return;
    this.json.follow(text, copied, offset);
    const least = Math.max(copied, offset - CONTEXT_LENGTH);
    let start = offset;
    let hasQuote = false;
    let hasKey = false;
    for (; start > least; start--) {
      const unit = text.charCodeAt(start - 1);
      if (unit === LINE_FEED) break;
      hasQuote ||= unit === QUOTE;
      hasKey ||= hasQuote && unit === COLON;
    }
    const goesOn = start === copied;
    this.mayHaveKey = hasKey || (goesOn && this.mayHaveKey);
    this.leads.add(text.slice(Math.max(goesOn ? start : start - 1, offset - MAX_LEAD_LENGTH), offset));
    this.copied = offset;
  }

  /** The edit starts where the text has been copied to, and its replacement is a placeholder, perhaps in quotes. */
  add(edit: Splice): void {
    const { replacement, end } = edit;
    if (this.json.isIdle) this.json.offset += replacement.length;
    else this.json.follow(replacement);
    this.mayHaveKey ||= !this.json.isIdle;
    this.leads.add(replacement);
    if (this.leads.isFull) {
      this.close();
      this.leads = new Leads(this.leads.before(this.leads.length));
    }
    this.edits.push(edit);
    this.copied = end;
  }
}
