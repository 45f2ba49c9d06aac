// A response may send a text again in a form of its own, before or after the text itself. So a value counts as often
// as the texts have it or as any one copy does, whichever is more.

const MAX_VALUES = 4096;

interface Count {
  reported: number;
  inTexts: number;
  /** The latest copy that had the value, and how often. */
  copy: string;
  inCopy: number;
}

/** A collision only miscounts, so a short hash stands for the value. */
function hashOf(value: string): number {
  let hash = 0;
  for (let at = 0; at < value.length; at++)
    hash = (Math.imul(hash, 0x2c1b3c6d) + value.charCodeAt(at)) & 0x3fffffff;
  return hash;
}

export class Tally {
  private readonly counts = new Map<number, Count>();

  /** True if this is one more finding. `copy` names the copy that has it, if it is no text of its own. */
  add(value: string, copy: string | undefined): boolean {
    const hash = hashOf(value);
    let count = this.counts.get(hash);
    if (count === undefined) {
      // Past the limit, a copy's value may have been counted.
      if (this.counts.size >= MAX_VALUES) return copy === undefined;
      count = { reported: 0, inTexts: 0, copy: '', inCopy: 0 };
      this.counts.set(hash, count);
    }
    if (copy !== undefined && copy !== count.copy) Object.assign(count, { copy, inCopy: 0 });
    if ((copy === undefined ? ++count.inTexts : ++count.inCopy) <= count.reported) return false;
    count.reported++;
    return true;
  }
}
