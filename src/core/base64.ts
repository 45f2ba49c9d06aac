import { bulkUnits, isDue, type Work } from './work.js';

export const BASE64 = /^[\w+/\r\n-]*={0,2}\s*$/;
const ALPHABET = /^[\w+/\r\n-]*$/;

/** What `BASE64` says of a text of any length. */
export function* hasBase64Form(text: string): Work<boolean> {
  const step = bulkUnits();
  let at = 0;
  for (; at + step < text.length && ALPHABET.test(text.slice(at, at + step)); at += step)
    if (isDue(step)) yield;
  return BASE64.test(text.slice(at));
}
