// The addon says which patterns a text's end is far into. Some of that is still only prose.

const WORD = /^[^\p{L}\p{N}@]*\p{Lu}?\p{Ll}*(?:['’]\p{Ll}+)?$/u;
const SHORT_NUMBER = /^[^\p{L}\p{N}]*(?:\d{0,7}|\d{1,5}\.\d{1,2})$/u;
const IN_VALUE = /[\p{L}\p{N}@]/u;
const MAX_MARKS = 8;

/** A space or a full stop after it may be a part of the value, and more often is not. */
export function withoutLastMarks(text: string): string {
  let end = text.length;
  while (end > Math.max(0, text.length - MAX_MARKS) && !IN_VALUE.test(text[end - 1]!)) end--;
  return text.slice(0, end);
}

/** A word that `lacksOnlyGuard` may be a whole value, as a password is before its URL's `@`. */
export const isOrdinary = (text: string, lacksOnlyGuard: boolean): boolean =>
  SHORT_NUMBER.test(text) || (!lacksOnlyGuard && WORD.test(text));

/** Digits that end a UUID or the name of a version. */
export const endsIdentifier = (text: string, before: string): boolean =>
  /^\d{1,12}$/.test(text) && /[A-Za-z\d]-$/.test(before.slice(-2));
