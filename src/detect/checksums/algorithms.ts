// Check-digit schemes that many identifiers share. Each takes text without its separators.

export type Check = (value: string) => boolean;

/** The value's ASCII letters and digits, in upper case. */
export const compact = (value: string): string => value.replace(/[^0-9A-Za-z]+/g, '').toUpperCase();

export const digitAt = (text: string, index: number): number => text.charCodeAt(index) - 48;

const SHORT_LENGTH = 64;

/** For a short value a loop is much quicker than a regular expression. */
export function digitsOf(value: string): string {
  if (value.length > SHORT_LENGTH) return value.replace(/\D+/g, '');
  const codes: number[] = [];
  for (let at = 0; at < value.length; at++) {
    const digit = digitAt(value, at);
    if (digit >= 0 && digit <= 9) codes.push(digit + 48);
  }
  return String.fromCharCode(...codes);
}

const DOUBLED = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];

/** It passes over all but digits by itself, because tables of numbers call it for every few bytes. */
export function luhn(value: string): boolean {
  let sum = 0;
  let count = 0;
  for (let i = value.length - 1; i >= 0; i--) {
    const digit = digitAt(value, i);
    if (digit >= 0 && digit <= 9) sum += count++ & 1 ? DOUBLED[digit]! : digit;
  }
  return count > 1 && sum % 10 === 0;
}

const VERHOEFF_PERMUTATION = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];

/** The product in the dihedral group of order 10: 0 to 4 rotate, 5 to 9 reflect. */
function dihedral(a: number, b: number): number {
  const turn = (a < 5 ? a + b : a - b + 10) % 5;
  return a < 5 === b < 5 ? turn : turn + 5;
}

export function verhoeff(digits: string): boolean {
  if (digits.length < 2) return false;
  let product = 0;
  for (let place = 0; place < digits.length; place++) {
    let digit = digitAt(digits, digits.length - 1 - place);
    for (let round = place % 8; round > 0; round--) digit = VERHOEFF_PERMUTATION[digit]!;
    product = dihedral(product, digit);
  }
  return product === 0;
}

/** The text as a number modulo 97, with A to Z written out as 10 to 35. */
export function remainder97(text: string): number {
  let left = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    left = (code < 65 ? left * 10 + code - 48 : left * 100 + code - 55) % 97;
  }
  return left;
}

/** ISO 7064 MOD 11,10. */
export function mod11And10(digits: string): boolean {
  if (digits.length < 2) return false;
  let carry = 10;
  for (let i = 0; i < digits.length - 1; i++) {
    carry = (((carry + digitAt(digits, i)) % 10 || 10) * 2) % 11;
  }
  return (carry + digitAt(digits, digits.length - 1)) % 10 === 1;
}
