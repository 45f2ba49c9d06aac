// National check digits that a plain weighted sum cannot state. Each takes compacted text.
import { digitAt, luhn, remainder97 } from './algorithms.js';

function sumOfProducts(digits: string, weights: readonly number[], fold = (n: number): number => n): number {
  return weights.reduce((sum, weight, i) => sum + fold(digitAt(digits, i) * weight), 0);
}

/** German schemes write a letter as its place in the alphabet and add up each product's digits. */
function germanCheck(text: string, weights: readonly number[]): boolean {
  const digits = text.replace(/[A-Z]/, (letter) => String(letter.charCodeAt(0) - 64).padStart(2, '0'));
  const sum = sumOfProducts(digits, weights, (product) => Math.floor(product / 10) + (product % 10));
  return digits.length === weights.length + 1 && sum % 10 === digitAt(digits, weights.length);
}

export const germanHealthInsurance = (text: string): boolean =>
  germanCheck(text, [1, 2, 1, 2, 1, 2, 1, 2, 1, 2]);

export const germanPension = (text: string): boolean =>
  germanCheck(text, [2, 1, 2, 5, 7, 1, 2, 1, 2, 1, 2, 1]);

/** DNI and NIE. The X, Y or Z that opens a foreigner's number counts as 0, 1 or 2. */
export function spanishId(text: string): boolean {
  const number = Number(text.slice(0, -1).replace(/^[XYZ]/, (letter) => String('XYZ'.indexOf(letter))));
  return text.length > 1 && 'TRWAGMYFPDXBNJZSQVHLCKE'[number % 23] === text.at(-1);
}

/** The century sign after the date takes no part. */
export function finnishId(text: string): boolean {
  const number = Number(text.slice(0, 6) + text.slice(-4, -1));
  return text.length >= 10 && '0123456789ABCDEFHJKLMNPRSTUVWXY'[number % 31] === text.at(-1);
}

/** Corsica's departments 2A and 2B count as 19 and 18. */
export function frenchNir(text: string): boolean {
  const body = text.slice(0, 13).replace('2A', '19').replace('2B', '18');
  return text.length === 15 && 97 - remainder97(body) === Number(text.slice(13));
}

/** Luhn in base 36. */
export function indianGstin(text: string): boolean {
  let sum = 0;
  for (let i = 0; i < text.length; i++) {
    const product = Number.parseInt(text[i]!, 36) * (1 + (i % 2));
    sum += Math.floor(product / 36) + (product % 36);
  }
  return text.length === 15 && sum % 36 === 0;
}

/** Each letter's index here is its worth in the first, third, fifth... place of a fiscal code. */
const ITALIAN_ODD_PLACES = 'BAKPLCQDREVOSFTGUHMINJWZYX';

export function italianFiscalCode(text: string): boolean {
  if (text.length !== 16) return false;
  let sum = 0;
  for (let i = 0; i < 15; i++) {
    const code = text.charCodeAt(i);
    const rank = code - (code < 65 ? 48 : 65);
    sum += i % 2 ? rank : ITALIAN_ODD_PLACES.indexOf(String.fromCharCode(65 + rank));
  }
  return text.charCodeAt(15) === 65 + (sum % 26);
}

export function koreanBusiness(digits: string): boolean {
  const sum = sumOfProducts(digits, [1, 3, 7, 1, 3, 7, 1, 3, 5, 1]) + Math.floor(digitAt(digits, 8) / 2);
  return digits.length === 10 && sum % 10 === 0;
}

/** The check letter for each remainder, by series. */
const SINGAPORE_LETTERS: Readonly<Record<string, string>> = {
  S: 'JZIHGFEDCBA',
  T: 'GFEDCBAJZIH',
  F: 'XWUTRQPNMLK',
  G: 'RQPNMLKXWUT',
  M: 'TRQPNJLKXWU',
};

export function singaporeId(text: string): boolean {
  const left = sumOfProducts(text.slice(1), [2, 7, 6, 5, 4, 3, 2]) % 11;
  return text.length === 9 && SINGAPORE_LETTERS[text[0]!]?.[left] === text[8];
}

/** The century, where it is written, takes no part. */
export const swedishId = (digits: string): boolean => luhn(digits.slice(-10));

/** An NPI is the tail of a card number under the prefix for US health care. */
export const usProvider = (digits: string): boolean => digits.length === 10 && luhn(`80840${digits}`);
