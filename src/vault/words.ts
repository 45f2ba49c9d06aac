// Which values may be masked wherever they stand, with no label beside them.

const PLAIN_WORD = /^(?:\p{Lu}?\p{Ll}{1,14}|\p{Lu}{1,15})$/u;
/** No word has this, but a generated password may. */
const UNSPEAKABLE = /[b-df-hj-np-tv-xz]{6}/i;
const DATE = /^\d{1,4}[./-]\d{1,2}[./-]\d{1,4}$|^(?:\d{1,2}\S* )?\p{L}{3,9}\.?(?: \d{1,2}\S*)? \d{4}$/u;
/** Such as `my-project` or `PostgreSQL`. */
const TWO_WORDS = /^\p{Lu}?\p{Ll}{2,15}(?:[-_.]\p{Lu}?\p{Ll}{2,15}|\p{Lu}\p{Ll}{2,15}|\p{Lu}{2,4})$/u;
const TRIVIAL_NUMBER = /^(?:0?1234\d*|(\d)\1+|[1-9]0+)$/;
const MAX_REMEMBERED_LENGTH = 4096;

/**
 * Such as `test`, `Will` or `New York`. It is masked only where its label or a model finds it, and where we
 * restored it.
 */
export const isPlainWord = (value: string, entity: string): boolean =>
  entity === 'LOCATION' ? !/\d/.test(value) : PLAIN_WORD.test(value) && !UNSPEAKABLE.test(value);

/** It does not turn up by chance, even in all the conversations of a scope. */
export function isDistinctive(value: string, entity: string): boolean {
  const least = /[^\p{L}\s_./-]/u.test(value) && /\p{L}/u.test(value) ? 6 : 8;
  return (
    value.length >= least &&
    value.length <= MAX_REMEMBERED_LENGTH &&
    !isPlainWord(value, entity) &&
    ![DATE, TRIVIAL_NUMBER].some((pattern) => pattern.test(value)) &&
    !(TWO_WORDS.test(value) && !UNSPEAKABLE.test(value))
  );
}
