import { digitsOf, luhn, remainder97 } from './algorithms.js';

/** First and last four-digit prefix, and the lengths issued under them. */
const ISSUERS: readonly (readonly [number, number, readonly number[]])[] = [
  [1000, 1999, [15]], // UATP
  [2200, 2205, [16, 17, 18, 19]], // Mir, Borica
  [2221, 2720, [16]], // Mastercard
  [3000, 3059, [14, 16]], // Diners Club
  [3095, 3095, [14, 16]],
  [3400, 3499, [15]], // American Express
  [3528, 3589, [16, 17, 18, 19]], // JCB
  [3600, 3699, [14, 16]], // Diners Club
  [3700, 3799, [15]], // American Express
  [3800, 3999, [14]], // Diners Club
  [4000, 4999, [13, 16, 19]], // Visa
  [5000, 5099, [16, 18, 19]], // Maestro, Dankort, Verve, Elo
  [5100, 5599, [16]], // Mastercard
  [5600, 5899, [16, 18, 19]], // Maestro
  [6000, 6099, [16, 19]], // Discover, RuPay, Hipercard
  [6200, 6599, [16, 17, 18, 19]], // UnionPay, Maestro, Discover
  [6700, 6799, [16, 18, 19]], // Maestro
  [8100, 8171, [16, 19]], // UnionPay
  [8600, 8600, [16]], // Uzcard
  [9112, 9112, [16]], // Belkart
  [9704, 9704, [16, 19]], // Napas
  [9792, 9792, [16]], // Troy
  [9860, 9860, [16]], // Humo
];

function isIssued(digits: string): boolean {
  const prefix = Number(digits.slice(0, 4));
  return ISSUERS.some(
    ([first, last, lengths]) => prefix >= first && prefix <= last && lengths.includes(digits.length),
  );
}

export const paymentCard = (value: string): boolean => luhn(value) && isIssued(digitsOf(value));

/** Four groups of four, each with its separator. */
const FIRST_CARD_LENGTH = 20;

export const areTwoCards = (value: string): boolean =>
  paymentCard(value.slice(0, FIRST_CARD_LENGTH)) && paymentCard(value.slice(FIRST_CARD_LENGTH));

/** The check digit is lost, so only the issuer and the length can be checked. */
const isRoundedCard = (value: string): boolean =>
  isIssued(/e/i.test(value) ? Number(value).toFixed(0) : digitsOf(value));

export const CARD_CHECKS = { 'two-cards': areTwoCards, 'rounded-card': isRoundedCard };

/** The registry's countries, and those that use the format without being in it. */
const IBAN_COUNTRIES_BY_LENGTH = {
  15: 'NO',
  16: 'BE',
  18: 'DK FI FK FO GL NL SD',
  19: 'MK SI',
  20: 'AT BA EE KZ LT LU MN XK',
  21: 'CH HR LI LV',
  22: 'BG BH CR DE GB GE IE ME RS VA',
  23: 'AE GI IL IQ OM SO TL',
  24: 'AD CZ ES MD PK RO SA SE SK TN VG',
  25: 'AO CV GW LY MZ PT ST',
  26: 'DZ IR IS TR',
  27: 'BI CF CG CM DJ FR GA GQ GR IT KM MC MG MR SM TD',
  28: 'AL AZ BF BJ BY CI CY DO GT HN HU LB MA ML NE NI PL SN SV TG',
  29: 'BR EG PS QA UA',
  30: 'JO KW MU YE',
  31: 'MT SC',
  32: 'LC',
  33: 'RU',
};

export const IBAN_LENGTHS: ReadonlyMap<string, number> = new Map(
  Object.entries(IBAN_COUNTRIES_BY_LENGTH).flatMap(([length, countries]) =>
    countries.split(' ').map((country) => [country, Number(length)] as const),
  ),
);

export function iban(text: string): boolean {
  return (
    IBAN_LENGTHS.get(text.slice(0, 2)) === text.length && remainder97(text.slice(4) + text.slice(0, 4)) === 1
  );
}
