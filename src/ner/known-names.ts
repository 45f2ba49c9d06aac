// A model may miss a name in one sentence that it has found in another.

import { detached } from '../core/detached.js';
import { CommitHorizonError } from '../core/errors.js';
import { wordSet } from '../core/word-set.js';
import { lowerCase } from '../detect/context.js';
import { joins, KnownValues } from '../detect/known-values.js';
import type { Finding } from '../detect/types.js';

/** Spellings, of which a name has up to five. */
const MAX_KNOWN = 200_000;
/** An initial, or a word such as "Al", stands in too much other text. */
const TOO_SHORT = /^(?:.|[ -~]{2})$/su;

/** Names that are everyday words too, above all at the start of a sentence. Only the model can tell which is meant. */
const EVERYDAY =
  wordSet(`amber april art august baker ben best bill black bob brown bush cash chase chip cliff cook dawn
  day dean don drew earl faith field ford frank gene grace grant gray green guy hall hill holly hope hunter jack jan joy
  june king lane long love major mark mason max may miles nick page park pat penny porter price ray read reading rich
  rob rock rose ruby sandy sky small spring stone strong sue summer sunny victor violet wade ward wells west white will
  winter wood young`);

/** As in a login, a file's name or a query. Keeps the offsets. */
const loosely = (text: string): string => lowerCase(text).replace(/[^\S ]|[_.+-]/g, ' ');

/** The names that one exchange has had so far. */
export class KnownNames {
  private readonly values = new KnownValues();
  /** Those of several words. One word in another case is too often a common one, as "will" is. */
  private readonly loose = new KnownValues();

  add(name: string, entity: string): void {
    if (!TOO_SHORT.test(name) && !EVERYDAY.has(name.toLowerCase())) this.values.add(detached(name), entity);
    if (/\S\S\s\S\S/.test(name)) this.loose.add(detached(loosely(name)), entity);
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
