import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import examples from 'libphonenumber-js/examples.mobile.json';
import { getCountries, getExampleNumber, isPossiblePhoneNumber } from 'libphonenumber-js/max';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';

const phones = (phoneRegions) => createScanner({ entities: ['PHONE_NUMBER'], phoneRegions });
const numbers = getCountries().map((region) => getExampleNumber(region, examples));
const missedBy = (scanner, before, values) =>
  values.filter((value) => scanner.redact(`${before}${value}, thanks`) !== `${before}<PHONE_NUMBER>, thanks`);

describe('PHONE_NUMBER', () => {
  it("finds every region's example in international form", () => {
    const values = numbers.flatMap((number) => [number.number, number.formatInternational()]);
    expect(missedBy(phones(), 'try ', values)).toEqual([]);
  });

  it('finds national forms of seven digits or more after a context word, whatever the region', () => {
    const values = numbers.map((number) => number.formatNational());
    const longEnough = values.filter((value) => value.replace(/\D/g, '').length >= 7);
    expect(missedBy(phones(), 'Phone: ', longEnough)).toEqual([]);
  });

  it.each('US CA GB DE FR PL ES IT NL SE BR MX IN CN JP KR AU RU TR SG'.split(' '))(
    'finds the national form of %s with no context word once the region is configured',
    (region) => {
      const value = getExampleNumber(region, examples).formatNational();
      expect(missedBy(phones([region.toLowerCase()]), 'try ', [value])).toEqual([]);
      expect(missedBy(phones([]), 'try ', [value])).toEqual([value]);
    },
  );

  it('leaves dates, amounts and addresses alone in any region', () => {
    const text = 'On 03.04.2026 10:15 (2019-2024) 192.168.100.200 paid 512 345 678,90 and 30.123456.';
    expect(phones(['DE', 'PL', 'DK', 'IT']).redact(text)).toBe(text);
  });

  it('loads the phone library once a program with such a scanner waits, so that no stream waits for that', () => {
    const script = `
      const isLoaded = () => Object.keys(require.cache).some((file) => file.includes('libphonenumber'));
      require('./dist').createScanner({ entities: [process.argv[1]] });
      console.log(String(isLoaded()));
      setTimeout(() => setImmediate(() => console.log(String(isLoaded()))));`;
    const cwd = join(import.meta.dirname, '../..');
    const run = (entity) => execFileSync(process.execPath, ['-e', script, entity], { cwd, encoding: 'utf8' });
    expect([run('US_SSN'), run('PHONE_NUMBER')]).toEqual(['false\nfalse\n', 'false\ntrue\n']);
  });

  it('takes a long international number just when the library holds it possible', () => {
    const scanner = phones();
    const values = numbers.flatMap(({ countryCallingCode, nationalNumber }) =>
      [0, 1, 2, 3].map(
        (more) => `+${countryCallingCode}${nationalNumber.slice(0, -1)}${'739'.slice(0, more)}`,
      ),
    );
    const long = values.filter(({ length }) => length > 11 && length <= 16);
    expect(missedBy(scanner, 'try ', long)).toEqual(long.filter((value) => !isPossiblePhoneNumber(value)));
  });

  it.each([
    [['UK'], '"GB"'],
    [['Germany'], 'two-letter'],
    [[49], 'phoneRegions'],
    [['XX'], '"XX" is not one'],
    ['DE', 'phoneRegions'],
  ])('refuses the regions %j', (regions, message) => {
    expect(() => phones(regions)).toThrow(
      expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(message) }),
    );
  });
});
