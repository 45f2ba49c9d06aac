// What stood before the values of a masked text. Many values share one string, so that none needs its own.

import { MAX_LEAD_LENGTH } from './places.js';
import type { Surroundings } from './surroundings.js';

const MAX_PARTS = 256;

/** A stretch of masked text, without what lies further than `MAX_LEAD_LENGTH` before a value. */
export class Leads {
  length: number;
  private parts: string[];

  /** It starts with two parts, since joining only one would not copy it. */
  constructor(earlier = '') {
    this.parts = ['\n', earlier];
    this.length = 1 + earlier.length;
  }

  get isFull(): boolean {
    return this.parts.length >= MAX_PARTS;
  }

  add(part: string): void {
    this.parts.push(part);
    this.length += part.length;
  }

  /** Lets go of the text that the parts were cut from. */
  close(): void {
    this.parts = [this.parts.join('')];
  }

  before(offset: number): string {
    const from = Math.max(0, offset - MAX_LEAD_LENGTH);
    let lead = '';
    for (let at = this.parts.length - 1, end = this.length; end > from; at--) {
      const part = this.parts[at]!;
      end -= part.length;
      if (end < offset) lead = part.slice(Math.max(0, from - end), offset - end) + lead;
    }
    return lead;
  }
}

/** Surroundings whose text is cut out only if it is asked for. */
export class LeadPlace implements Surroundings {
  constructor(
    readonly leads: Leads,
    readonly offset: number,
    readonly after: string,
    readonly depth: number,
  ) {}

  get before(): string {
    return this.leads.before(this.offset);
  }
}
