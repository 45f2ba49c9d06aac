// The pieces that a placeholder is read from. Indexes are UTF-16 units.

/** The text ends in what may become a placeholder. */
export const MORE = 'more';

const BACKSLASH = 0x5c;
const UNDERSCORE = 0x5f;
const HYPHEN = 0x2d;
const SPACE = 0x20;
/** Two underscores, each with Markdown's backslash, which JSON doubles. */
const MAX_SEPARATOR_LENGTH = 6;

export const isUpperCase = (code: number): boolean => code >= 0x41 && code <= 0x5a;
export const isLetter = (code: number): boolean => isUpperCase(code & ~0x20);
export const isDigit = (code: number): boolean => code >= 0x30 && code <= 0x39;

/** After what stands for an underscore, which may be nothing. */
export function separatorEnd(text: string, start: number): number {
  if (text.charCodeAt(start) === SPACE) return start + 1;
  let end = start;
  for (let at = start; at < start + MAX_SEPARATOR_LENGTH; at++) {
    if (at >= text.length) return text.length;
    const code = text.charCodeAt(at);
    if (code === UNDERSCORE || code === HYPHEN) end = at + 1;
    else if (code !== BACKSLASH) break;
  }
  return end;
}

/** After the letters and digits at `start`, or after `most` of them. */
export function wordEnd(text: string, start: number, most: number): number {
  const limit = Math.min(text.length, start + most);
  let at = start;
  while (at < limit && (isLetter(text.charCodeAt(at)) || isDigit(text.charCodeAt(at)))) at++;
  return at;
}

/** One character is changed, dropped or added, or two neighbours are swapped. */
export function isWithinOneEdit(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const restsMatch = (inA: number, inB: number): boolean => a.slice(at + inA) === b.slice(at + inB);
  const isSwap = a[at] === b[at + 1] && a[at + 1] === b[at] && restsMatch(2, 2);
  return isSwap || restsMatch(1, 1) || restsMatch(1, 0) || restsMatch(0, 1);
}
