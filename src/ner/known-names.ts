// A model may miss a name in one sentence that it has found in another.

import { CommitHorizonError } from '../errors.js';
import type { Finding } from '../recognizers/types.js';
import { joins, KnownValues } from '../stream/known-values.js';

/** Spellings, of which a name has up to five. */
const MAX_KNOWN = 200_000;
/** An initial, or a word such as "Al", stands in too much other text. */
const TOO_SHORT = /^(?:.|[ -~]{2})$/su;

/** The names that one exchange has had so far. */
export class KnownNames {
  private readonly values = new KnownValues();

  add(name: string, entity: string): void {
    if (!TOO_SHORT.test(name)) this.values.add(name, entity);
    if (this.values.size > MAX_KNOWN)
      throw new CommitHorizonError(
        'NER_FAILED',
        `The exchange has more than ${MAX_KNOWN} spellings of names`,
      );
  }

  findIn(text: string): Finding[] {
    return this.values.findIn(text).filter(({ start, end }) => !joins(text, start) && !joins(text, end));
  }

  hiddenIn(name: string): string {
    return this.values.hiddenIn(name);
  }
}
