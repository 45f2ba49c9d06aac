// A model may miss a name in one sentence that it has found in another.

import { CommitHorizonError } from '../core/errors.js';
import { lowerCase } from '../detect/context.js';
import { joins, KnownValues } from '../detect/known-values.js';
import type { Finding } from '../detect/types.js';

/** Spellings, of which a name has up to five. */
const MAX_KNOWN = 200_000;
/** An initial, or a word such as "Al", stands in too much other text. */
const TOO_SHORT = /^(?:.|[ -~]{2})$/su;

/** As in a login, a file's name or a query. Keeps the offsets. */
const loosely = (text: string): string => lowerCase(text).replace(/[^\S ]|[_.+-]/g, ' ');

/** The names that one exchange has had so far. */
export class KnownNames {
  private readonly values = new KnownValues();
  /** Those of several words. One word in another case is too often a common one, as "will" is. */
  private readonly loose = new KnownValues();

  add(name: string, entity: string): void {
    if (!TOO_SHORT.test(name)) this.values.add(name, entity);
    if (/\S\S\s\S\S/.test(name)) this.loose.add(loosely(name), entity);
    if (this.values.size + this.loose.size > MAX_KNOWN)
      throw new CommitHorizonError(
        'NER_FAILED',
        `The exchange has more than ${MAX_KNOWN} spellings of names`,
      );
  }

  findIn(text: string): Finding[] {
    const loose = this.loose.size === 0 ? [] : this.loose.findIn(loosely(text));
    return [...this.values.findIn(text), ...loose].filter(
      ({ start, end }) => !joins(text, start) && !joins(text, end),
    );
  }

  hiddenIn(name: string): string {
    return this.loose.findIn(loosely(name)).length > 0 ? '*' : this.values.hiddenIn(name);
  }
}
