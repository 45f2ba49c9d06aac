// What the text before a value says of its place. A request and a response are read by the same rules.

import { decodeJsonString } from '../../detect/operators.js';

/** UTF-16 units before a value that are looked at. */
export const CONTEXT_LENGTH = 512;

export interface Surroundings {
  before: string;
  /** The next character. Empty at the end, and where nothing depends on it. */
  after: string;
  /** How many JSON strings are open around it. */
  depth: number;
}

export type UrlPart = 'user' | 'password' | 'host' | 'path' | 'query';

const URL_START = /:\/\/|\b(?:mailto|tel|sms):/i;
const PARAMETER = /[?&][\w.%[\]-]+=[^&]*$/;
/** A member cut out of its object, as an edit or a search has it. */
const OPEN_MEMBER = /"[ \t]*:[ \t]*"(?:[^"\\]|\\.)*$/;

export const lineOf = (before: string): string => before.slice(before.lastIndexOf('\n') + 1);

/** `depth` is that of the JSON that was followed from its first bracket. */
export const depthAt = (before: string, depth: number): number =>
  depth === 0 && before.includes('"') && OPEN_MEMBER.test(lineOf(before)) ? 1 : depth;

/** The surroundings in the decoded text of the outermost open string. */
export function insideString({ before, after, depth }: Surroundings): Surroundings {
  let start = 0;
  for (let at = 0; at < before.length; at++) {
    if (before[at] === '\\') at++;
    else if (before[at] === '"') start = at + 1;
  }
  const decoded = before.slice(start).replace(/\\(?:u[\da-f]{4}|.)/gi, decodeJsonString);
  return { before: decoded, after: after === '"' ? '' : after, depth: depthAt(decoded, depth - 1) };
}

export function urlPartAt(before: string): UrlPart | undefined {
  let start = before.length;
  while (start > 0 && !/[\s"'<>`|]/.test(before[start - 1]!)) start--;
  // A bracket that closes what it did not open ends a Markdown link.
  const word = before.slice(start).replace(/^.*(?:\]\(|\\n)/, '');
  const scheme = URL_START.exec(word);
  if (scheme === null) return PARAMETER.test(word) ? 'query' : undefined;
  const rest = word.slice(scheme.index + scheme[0].length);
  if (/^[^(]*\)|^[^?#]*,$/.test(rest)) return undefined;
  if (/[?#]/.test(rest)) return 'query';
  if (scheme[0] !== '://' || rest.includes('/')) return 'path';
  // After a host, a semicolon starts a driver's options, which are not encoded.
  if (/[@;]/.test(rest)) return 'host';
  return rest.includes(':') ? 'password' : 'user';
}
