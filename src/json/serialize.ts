// Writes a caller's value as JSON. What `JSON.stringify` would lose without a word is refused, and its error for a
// cycle would quote keys.

import { CommitHorizonError } from '../core/errors.js';
import { classOf, isRecord } from '../core/shape.js';
import { MAX_DEPTH, MAX_VALUES, tooDeep, tooManyValues } from './parser.js';

const notJson = (what: string): CommitHorizonError =>
  new CommitHorizonError('INVALID_ARGUMENT', `The value has ${what}, which JSON cannot hold`);

const kindOf = (value: unknown): string =>
  typeof value === 'number' ? 'a number that is not finite' : `a part of type ${classOf(value)}`;

/** `toJSON` is called, and a member that is `undefined` is left out. */
export function toJson(root: unknown): string {
  const open: unknown[] = [];
  let values = 0;

  function write(given: unknown): string {
    if (++values > MAX_VALUES) throw tooManyValues();
    // A Buffer's own JSON is a list of bytes, in which no pattern would find its text.
    const convert = ArrayBuffer.isView(given) ? undefined : (given as { toJSON?: unknown } | null)?.toJSON;
    const value: unknown = typeof convert === 'function' ? convert.call(given) : given;
    if (Object.is(value, -0)) return '-0';
    if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value))
      return JSON.stringify(value);
    if (!Array.isArray(value) && !isRecord(value)) throw notJson(kindOf(value));
    if (open.includes(given)) throw notJson('a cycle');
    if (open.push(given) > MAX_DEPTH) throw tooDeep();
    const json = Array.isArray(value)
      ? `[${Array.from(value, (item) => write(item ?? null)).join()}]`
      : `{${Object.entries(value)
          .filter(([, item]) => item !== undefined)
          .map(([key, item]) => `${JSON.stringify(key)}:${write(item)}`)
          .join()}}`;
    open.pop();
    return json;
  }

  return write(root);
}
