import fc from 'fast-check';
import examples from 'libphonenumber-js/examples.mobile.json';
import { getCountries, getCountryCallingCode, parsePhoneNumberFromString } from 'libphonenumber-js/max';
import { expect, it } from 'vitest';
import { isValidNational, judgeByLength, judgeInternational } from '../../src/detect/numbering-plans.js';
import { runs } from '../support/arbitraries.js';

/** The start of a region's example, with a prefix or none, and other digits to about its length. */
const dialled = fc
  .tuple(
    fc.constantFrom(...getCountries()),
    fc.constantFrom('', '', '', '0', '1', '8', '00'),
    fc.nat(8),
    fc.constantFrom(0, 0, 0, 0, -1, 1, -2, 2),
    fc.stringMatching(/^\d{14}$/),
  )
  .map(([region, prefix, kept, longer, rest]) => {
    const example = examples[region];
    return { region, digits: prefix + (example.slice(0, kept) + rest).slice(0, example.length + longer) };
  });

function expectAgreement(verdicts) {
  let [asked, decided, accepted] = [0, 0, 0];
  const property = fc.property(dialled, (number) => {
    const [quick, full] = verdicts(number);
    asked++;
    if (quick === undefined) return true;
    decided++;
    accepted += Number(quick);
    return quick === (full === true);
  });
  fc.assert(property, runs(8000));
  expect(decided / asked).toBeGreaterThan(0.6);
  expect(accepted / asked).toBeGreaterThan(0.1);
}

const JUDGES = {
  'its digits': judgeInternational,
  'its length first': (all, trusted) =>
    judgeByLength(Number(all.slice(0, 4)), all.length, trusted) ?? judgeInternational(all, trusted),
};

it.each(
  Object.keys(JUDGES).flatMap((by) => [
    ['valid', by],
    ['possible', by],
  ]),
)('says as the library does whether a number after a plus is %s, by %s', (wanted, by) =>
  expectAgreement(({ region, digits }) => {
    // One in ten has digits in the place of a code.
    const all = (digits.endsWith('7') ? '' : getCountryCallingCode(region)) + digits;
    const number = parsePhoneNumberFromString(`+${all}`, { extract: false });
    return wanted === 'valid'
      ? [JUDGES[by](all, Number.POSITIVE_INFINITY), number?.isValid()]
      : [JUDGES[by](all, 0), number?.isPossible()];
  }),
);

it('says as the library does whether a national number is valid', () =>
  expectAgreement(({ region, digits }) => [
    isValidNational(digits, region),
    parsePhoneNumberFromString(digits, { defaultCountry: region, extract: false })?.isValid(),
  ]));
