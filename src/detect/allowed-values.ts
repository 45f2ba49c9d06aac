import { addon } from '../native.js';

/** A shorter ending of a phone number could be another's. */
const LEAST_NATIONAL_DIGITS = 8;
const NUMBER = /^[\d\s()+./-]+$/;

/** What a number or an IBAN is, whichever way it is written. */
export function identityOf(seen: string): string {
  if (/^\d{1,3}(?:\.\d{1,3}){3}$/.test(seen)) return seen;
  if (NUMBER.test(seen)) return seen.replace(/\D/g, '');
  return /^[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z\d]){11,30}$/.test(seen)
    ? seen.replace(/[ -]/g, '').toUpperCase()
    : seen;
}

/** An international number without a country code of each length, or a national one without its trunk prefix. */
function nationalForms(phone: string): { isInternational: boolean; forms: string[] } {
  const isInternational = /^\(?(?:\+|00)/.test(phone);
  const digits = phone.replace('(0)', '').replace(/\D/g, '').replace(/^0+/, '');
  const forms = isInternational ? [1, 2, 3].map((length) => digits.slice(length)) : [digits];
  return { isInternational, forms: forms.filter(({ length }) => length >= LEAST_NATIONAL_DIGITS) };
}

/** The option `allowValues`. */
export class AllowedValues {
  private readonly keys = new Set<string>();

  constructor(
    values: readonly string[],
    private readonly inherited?: AllowedValues,
  ) {
    for (const value of values) {
      const seen = addon.fold(value).trim();
      this.keys.add(`is ${identityOf(seen)}`);
      if (seen.includes('@')) this.keys.add(`email ${seen.toLowerCase()}`);
      if (!NUMBER.test(seen) || /^\d{3}-\d\d-\d{4}$/.test(seen)) continue;
      const { isInternational, forms } = nationalForms(seen);
      for (const form of forms) this.keys.add(`phone ${isInternational} ${form}`);
    }
  }

  has(value: string, entity: string): boolean {
    const { keys } = this;
    const seen = addon.fold(value).trim();
    if (keys.has(`is ${identityOf(seen)}`) || this.inherited?.has(value, entity)) return true;
    if (entity === 'EMAIL_ADDRESS') return keys.has(`email ${seen.toLowerCase()}`);
    if (entity !== 'PHONE_NUMBER') return false;
    const { isInternational, forms } = nationalForms(seen);
    return forms.some((form) => keys.has(`phone ${!isInternational} ${form}`));
  }
}
