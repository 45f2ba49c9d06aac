import { describe, expect, it } from 'vitest';
import { IBAN_LENGTHS } from '../../src/detect/checksums/banking.js';
import { checksumNames, resolveChecksum } from '../../src/detect/checksums/index.js';
import { createScanner } from '../../src/index.js';

// Specimens that standards and registries publish: they check the arithmetic from outside.
const SPECIMENS = [
  ['luhn', '7992 7398 713', '7992 7398 710'],
  ['verhoeff', '2363', '2364'],
  ['mod11-10', '079 45', '079 46'],
  ['mod97-10', '794 44', '794 45'],
  ['card', '3782 822463 10005', '7992 7398 713'],
  ['iban', 'gb82 west 1234 5698 7654 32', 'GB82 WEST 1234 5698 7654 33'],
  ['ipv6', '2001:db8::1/64', '2001::db8::1'],
  ['base58check', '1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa', '1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNb'],
  ['bech32', 'A12UEL5L', 'A12UEL5M'],
  ['bech32', 'a1lqfn3a', 'a1lqfn3c'],
  ['de-health-insurance', 'A123456780', 'A123456781'],
  ['de-pension', '15 070649 C 103', '15 070649 C 104'],
  ['es-id', '12345678Z', '12345678A'],
  ['es-id', 'X1234567L', 'Y1234567L'],
  ['fi-id', '131052-308T', '131052-308U'],
  ['fr-nir', '2 69 05 49 588 157 80', '2 69 05 49 588 157 81'],
  ['in-gstin', '27AAPFU0939F1ZV', '27AAPFU0939F1ZW'],
  ['it-fiscal-code', 'RSSMRA85T10A562S', 'RSSMRA85T10A562T'],
  ['kr-business', '220-81-62517', '220-81-62518'],
  ['se-id', '19811218-9876', '19811218-9877'],
  ['sg-id', 'S1234567D', 'T1234567D'],
  ['us-npi', '1234567893', '1234567890'],
];

describe('named checksums', () => {
  it.each(SPECIMENS)('%s accepts %s and rejects %s', (name, valid, invalid) => {
    expect([valid, invalid, '', '-', '😀'].map(resolveChecksum(name))).toEqual([
      true,
      ...Array(4).fill(false),
    ]);
  });

  it('each have a specimen', () => {
    expect(new Set(SPECIMENS.map(([name]) => name))).toEqual(new Set(checksumNames()));
  });
});

describe('weighted sums', () => {
  const isbn13 = { weights: [1, 3], modulus: 10 };
  const isbn10 = { weights: [1, 2, 3, 4, 5, 6, 7, 8, 9], modulus: 11, checkCharacters: '0123456789X' };
  const third = { weights: [7, -9], modulus: 10, checkCharacters: '0123456789', checkAt: 2 };

  it.each([
    [isbn13, '978-0-306-40615-7', '978-0-306-40615-8'],
    [isbn10, '0-8044-2957-x', '0-8044-2957-1'],
    [third, '1295', '1215'],
    [third, '129', '12'],
    [{ weights: [1], modulus: 3, remainder: 2, alphabet: 'xyz' }, 'yy', 'yya'],
    [['luhn', { weights: [1], modulus: 9 }], '18', '26'],
  ])('%j accepts %s and rejects %s', (spec, valid, invalid) => {
    expect([valid, invalid, ''].map(resolveChecksum(spec))).toEqual([true, false, false]);
  });

  it.each([
    ['BR_CPF', '529.982.247-25'],
    ['BR_CNPJ', '11.222.333/0001-81'],
    ['BR_CNPJ', '12.ABC.345/01DE-35'],
    ['CN_RESIDENT_ID', '11010519491231002X'],
    ['JP_MY_NUMBER', '123456789018'],
    ['NL_BSN', '111222333'],
  ])('%s accepts the specimen %s', (entity, value) => {
    expect(createScanner({ entities: [entity], minScore: 0 }).redact(value)).toBe(`<${entity}>`);
  });

  it.each([
    ['lunh', 'Did you mean "luhn"?'],
    ['toString', 'Unknown checksum'],
    [7, 'received number'],
    [[], 'non-empty list'],
    [{ ...isbn13, modulos: 3 }, 'Did you mean "modulus"?'],
    [{ modulus: 10 }, 'checksum.weights'],
    [{ ...isbn13, weights: [1.5] }, 'checksum.weights'],
    [{ ...isbn13, modulus: 1 }, 'checksum.modulus'],
    [{ ...isbn13, remainder: 10 }, 'checksum.remainder'],
    [{ ...isbn13, alphabet: 5 }, 'checksum.alphabet'],
    [{ ...isbn13, checkAt: 3 }, 'needs checkCharacters'],
    [{ ...isbn10, remainder: 0 }, 'cannot be combined'],
    [{ ...isbn10, checkCharacters: '012' }, '11 characters'],
    [{ ...isbn10, checkAt: 0 }, 'checksum.checkAt'],
  ])('refuses %j', (spec, message) => {
    expect(() => resolveChecksum(spec)).toThrow(
      expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(message) }),
    );
  });
});

it('finds an IBAN of every country in the table of lengths, in each layout', () => {
  const scanner = createScanner({ entities: ['IBAN_CODE'] });
  for (const [country, length] of IBAN_LENGTHS) {
    const ibans = ['9182', 'MADE'].map((bank) => {
      const account = (bank + '7364550'.repeat(5)).slice(0, length - 4);
      const number = `${account}${country}00`.replace(/[A-Z]/g, (letter) => Number.parseInt(letter, 36));
      return country + String(98n - (BigInt(number) % 97n)).padStart(2, '0') + account;
    });
    for (const separator of ['', ' ', '-']) {
      const outputs = ibans.map((iban) => scanner.redact(`${iban.match(/.{1,4}/g).join(separator)} ok`));
      expect(outputs, country).toContain('<IBAN_CODE> ok');
    }
  }
});
