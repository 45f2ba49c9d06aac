// The validators of PHONE_NUMBER. libphonenumber-js takes microseconds for a number, so each
// validator decides what it can before it asks the library.

import type { CountryCode, PhoneNumber } from 'libphonenumber-js';
import { optionError } from '../core/errors.js';
import { lazy } from '../core/lazy.js';
import { digitAt, digitsOf } from './checksums/algorithms.js';
import { isValidNational, judgeByLength, judgeInternational } from './numbering-plans.js';
import { DETECTION_FIELDS, type PatternDefinition } from './options.js';

/** How a catalogue pattern depends on the configured regions, and which validator it gets. */
export type PhoneRule =
  | 'international'
  | 'announced'
  | 'north-american-shape'
  | 'north-american'
  | 'british'
  | 'other-regions'
  | 'other-regions-unformatted';

const library = lazy((): typeof import('libphonenumber-js/max') => require('libphonenumber-js/max'));

const DEFAULT_REGIONS: readonly CountryCode[] = DETECTION_FIELDS.phoneRegions.default;

const isDefaultRegion = (region: string): boolean => DEFAULT_REGIONS.includes(region as CountryCode);

function isNorthAmerican(region: CountryCode): boolean {
  return isDefaultRegion(region) ? region !== 'GB' : library().getCountryCallingCode(region) === '1';
}

export function resolveRegions(regions: readonly string[] = DEFAULT_REGIONS): CountryCode[] {
  return regions.map((region, index) => {
    const code = region.toUpperCase();
    if (isDefaultRegion(code) || library().isSupportedCountry(code)) return code as CountryCode;
    const hint = code === 'UK' ? ' Did you mean "GB"?' : '';
    throw optionError(
      'INVALID_OPTION',
      `Option phoneRegions takes two-letter ISO 3166 codes; "${region}" is not one.${hint}`,
      ['phoneRegions', index],
    );
  });
}

const groupsOf = (text: string): string[] => text.match(/\d+/g) ?? [];

/** As in +33 (0)1 23 45 67 89. */
const MAX_GROUPS = 7;
const MAX_DIGITS = 15;
/** A shorter start of a match is never taken for the whole number. */
const LEAST_WHOLE_DIGITS = 9;
const DATE = /^(?:(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d)(?: |$)/;
/** It starts an id or a time, as in `20250304-0042`. */
const UNBROKEN_DATE = /^20[0-3]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -]\d{4}/;
const YEAR_RANGE = /^(?:19|20)\d\d-(?:19|20)\d\d$/;
const AMOUNT_OR_IP = /^\+?\d+\.\d+$|^\d\d?\.\d{3}\.\d{3}$|^(?:(?:[01]?\d?\d|2[0-4]\d|25[0-5])(?:\.|$)){4}$/;
/** Registries write a number as +1.4158670132. */
const REGISTRY_FORM = /^\+[1-9]\d{0,2}\.\d{9,10}$/;

const isDigitAt = (text: string, at: number): boolean => digitAt(text, at) >= 0 && digitAt(text, at) <= 9;

const [OPENS, CLOSES, POINT, LETTER] = [1, 2, 4, 8];

/** What one pass tells of a written number. */
interface Outline {
  /** In digits. */
  length: number;
  /** The first four. */
  lead: number;
  groups: number;
  marks: number;
  /** A space follows enough digits for a whole number. */
  mayRunOn: boolean;
}

function outlineOf(value: string): Outline {
  let length = 0;
  let lead = 0;
  let groups = 0;
  let marks = 0;
  let wasDigit = false;
  let mayRunOn = false;
  for (let at = 0; at < value.length; at++) {
    const code = value.charCodeAt(at);
    const isDigit = code >= 0x30 && code <= 0x39;
    if (isDigit) {
      if (length++ < 4) lead = lead * 10 + code - 0x30;
      if (!wasDigit) groups++;
    } else if (code === 0x20) mayRunOn ||= length >= LEAST_WHOLE_DIGITS;
    else
      marks |=
        code === 0x28 ? OPENS : code === 0x29 ? CLOSES : code === 0x2e ? POINT : code > 0x40 ? LETTER : 0;
    wasDigit = isDigit;
  }
  return { length, lead, groups, marks, mayRunOn };
}

function couldBePhone(value: string, minDigits: number, outline = outlineOf(value)): boolean {
  const { length, groups, marks } = outline;
  const brackets = marks & (OPENS | CLOSES);
  if (length < minDigits || length > MAX_DIGITS || brackets === OPENS || brackets === CLOSES) return false;
  if (groups > MAX_GROUPS) return false;
  if (marks & POINT && AMOUNT_OR_IP.test(value)) return REGISTRY_FORM.test(value);
  return value[0] === '+' || !(DATE.test(value) || UNBROKEN_DATE.test(value) || YEAR_RANGE.test(value));
}

const EXTENSION = / ?(?:x|ext\.? ?)\d+$/;
/** Widths and buffer sizes, as in `320 768 1024`. */
const ROUND_SIZES =
  /^(?:(?:\d[024568]0|256|384|512|768) ){2}(?:\d\d00|1024|1080|1280|1440|1536|1920|2048|4096|8192)$/;
const BRITISH_MOBILE = /^07\d{3} \d{6}$/;
/** With fewer digits, a signed amount would too often have a possible length. */
const DIGITS_TO_TRUST_LENGTH = 11;

/** The library reads nothing of it but its digits. */
const PLAIN = /^\+?[\d ().-]+$/;

/** With `trustsLength`, a long number after a plus need not be valid: ranges open faster than metadata ships. */
function isInternational(written: string, trustsLength = true, asWritten = outlineOf(written)): boolean {
  const value = asWritten.marks & LETTER ? written.replace(EXTENSION, '').replace('%2B', '+') : written;
  const outline = value === written ? asWritten : outlineOf(value);
  if (!couldBePhone(value, 7, outline)) return false;
  const hasPlus = value[0] === '+';
  const trusted =
    trustsLength && (hasPlus || value[1] === '+') ? DIGITS_TO_TRUST_LENGTH : Number.POSITIVE_INFINITY;
  const plainly = hasPlus ? judgeByLength(outline.lead, outline.length, trusted) : undefined;
  if (plainly !== undefined) return plainly;
  const dialled = hasPlus ? value : value.replace(/^(?:\(\+|00|011[ -])/, '+');
  if (dialled[0] === '+' && PLAIN.test(dialled)) {
    const verdict = judgeInternational(digitsOf(dialled), trusted);
    if (verdict !== undefined) return verdict;
  }
  const number = library().parsePhoneNumberFromString(dialled, { extract: false });
  if (!number) return false;
  return digitsOf(number.number).length >= trusted ? number.isPossible() : number.isValid();
}

const DIALS_ABROAD = /^(?:\(?\+|%2B|00|011[ -])/;
/** Nobody writes a number so, and then its last digits after a space. */
const CLOSED_FORM = /\d{9}$|\d[-.]\d{3,4}[-.]\d{4}$|\) ?\d{3,5}-\d{4}$/;
/** North American, British and French. */
const NATIONAL_FORM =
  /^(?:(?:1 )?\(?[2-9]\d\d\)? \d{3}[ -]\d{4}|0\d\d \d{4} \d{4}|0\d{3} \d{3} \d{4}|0\d{4} \d{6}|0\d(?:[ .]\d\d){4})$/;
const MAX_NATIONAL_DIGITS = 12;
/** Where numbers have no fixed length: an area code, and the subscriber's number in one block. */
const AREA_AND_BLOCK = /^(?:\D*(?:00)?[1-9]\d{0,2}(?: \(0\) ?|\D+)|\(?0)\d{1,5}\D+\d{6,}$/;
/** An extension is shorter than a postcode, and seldom looks like a year. */
const YEAR_OR_POSTCODE = /^ (?:(?:19|20)\d\d|\d{5})(?!\d)/;

/** Whether `head`, the part of `value` before a space, is a number to which the rest does not belong. */
function endsNumber(head: string, value: string): boolean {
  const { length } = digitsOf(head);
  const isClosed =
    CLOSED_FORM.test(head) || (YEAR_OR_POSTCODE.test(value.slice(head.length)) && AREA_AND_BLOCK.test(head));
  if (!DIALS_ABROAD.test(head)) {
    const isTooLong = length >= 10 && digitsOf(value).length > MAX_NATIONAL_DIGITS;
    return (isTooLong || isClosed || NATIONAL_FORM.test(head)) && couldBePhone(head, LEAST_WHOLE_DIGITS);
  }
  if (length < 10 || !isInternational(head)) return false;
  if (isClosed || !isInternational(value)) return true;
  return length >= DIGITS_TO_TRUST_LENGTH && isInternational(head, false) && !isInternational(value, false);
}

/** True if the match goes on into the next number. Its shorter reading is a candidate too. */
function runsOn(value: string, { mayRunOn }: Outline): boolean {
  if (!mayRunOn) return false;
  let digits = 0;
  for (let at = 0; at < value.length; at++) {
    if (isDigitAt(value, at)) digits++;
    else if (digits >= LEAST_WHOLE_DIGITS && value[at] === ' ' && isDigitAt(value, at - 1)) {
      if (isDigitAt(value, at + 1) && endsNumber(value.slice(0, at), value)) return true;
    }
  }
  return false;
}

const unlessItRunsOn = (accepts: (value: string, outline: Outline) => boolean) => ({
  validate(value: string): boolean {
    const outline = outlineOf(value);
    return accepts(value, outline) && !runsOn(value, outline);
  },
});

/** In a log, `014932 18204` is a time and a thread. Few area codes have six digits. */
const TIME_AND_NUMBER = /^0\d[0-5]\d[0-5]\d /;

const quickVerdict = (region: CountryCode, value: string): boolean | undefined =>
  value[0] !== '+' && PLAIN.test(value) ? isValidNational(digitsOf(value), region) : undefined;

function parseValid(value: string, defaultCountry: CountryCode): PhoneNumber | undefined {
  const number = library().parsePhoneNumberFromString(value, { defaultCountry, extract: false });
  return number?.isValid() ? number : undefined;
}

/** Valid, and written much as the region writes it; most rows of numbers are valid somewhere. */
function isWrittenAsIn(region: CountryCode, value: string): boolean {
  const number = quickVerdict(region, value) !== false && parseValid(value, region);
  if (!number) return false;
  const groups = groupsOf(value);
  const national = groupsOf(number.formatNational());
  const hasAllDigits = groups.join('') === national.join('');
  if (groups.length === 1) return hasAllDigits && value[0] === '0' && number.getType() === 'MOBILE';
  // A leading zero sets a number apart from an amount; without one, the area code must stand alone.
  const opensRight = (groups[0]![0] === '0' && !TIME_AND_NUMBER.test(value)) || groups[0] === national[0];
  if (hasAllDigits) return opensRight && groups.length <= national.length + 1;
  return groups.join(' ') === groupsOf(number.formatInternational()).slice(1).join(' ');
}

/** What a pattern with this rule gains, or `undefined` if none of the regions needs the pattern. */
export function phoneValidator(
  rule: PhoneRule,
  regions: readonly CountryCode[],
): Pick<PatternDefinition, 'validate'> | undefined {
  const within = (
    chosen: readonly CountryCode[],
    minDigits: number,
    accepts: (region: CountryCode, value: string) => boolean,
  ): Pick<PatternDefinition, 'validate'> | undefined =>
    chosen.length === 0
      ? undefined
      : { validate: (value) => couldBePhone(value, minDigits) && chosen.some((r) => accepts(r, value)) };
  const isValidIn = (region: CountryCode, value: string): boolean =>
    quickVerdict(region, value) ?? !!parseValid(value, region);
  // The default regions have patterns of their own, which spares them the loosest ones.
  const others = regions.filter((region) => region !== 'GB' && !isNorthAmerican(region));

  switch (rule) {
    case 'international':
      library.soon();
      return unlessItRunsOn((value, outline) => isInternational(value, true, outline));
    case 'announced':
      return unlessItRunsOn((value, outline) => couldBePhone(value, 7, outline));
    case 'north-american-shape':
      return regions.some(isNorthAmerican) ? {} : undefined;
    case 'north-american':
      // The plan is shared, so any one of its regions validates the numbers of all.
      return within(
        regions.filter(isNorthAmerican).slice(0, 1),
        10,
        (region, value) => !ROUND_SIZES.test(value) && isValidIn(region, value),
      );
    case 'british':
      return within(
        regions.includes('GB') ? ['GB'] : [],
        10,
        (region, value) => BRITISH_MOBILE.test(value) || isWrittenAsIn(region, value),
      );
    case 'other-regions':
      return within(others, 8, isWrittenAsIn);
    case 'other-regions-unformatted':
      return within(others, 8, isValidIn);
  }
}
