import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { expectRedacted, scannerOf, withCode } from '../support/scanners.js';

describe('context words', () => {
  const weak = { patterns: ['\\d{4}'], score: 0.2, context: ['pin', 'kont*', '密码', 'access code'] };
  const scanner = scannerOf(weak, { minScore: 0.5 });

  it.each([
    'PIN: ',
    'my_pin=',
    'userPin ',
    'kontonummer ',
    '您的密码是',
    'Access\u00a0code ',
    `pin${'.'.repeat(61)}`,
  ])('count in %j', (before) => expectRedacted(scanner, `${before}1234`, `${before}<X>`));

  it.each(['', 'spin ', 'pine ', 'épin ', `pin${'.'.repeat(62)}`, `spin${'.'.repeat(61)}`])(
    'do not count in %j',
    (before) => expectRedacted(scanner, `${before}1234 pin`, `${before}1234 pin`),
  );

  it('raise the score by 0.35, to at least 0.4 and at most 1', () => {
    const scores = [0.01, 0.2, 0.9].map((score) => scannerOf({ ...weak, score }).scan('pin 1234')[0].score);
    expect(scores).toEqual([0.4, 0.55, 1]);
  });
});

describe('minScore', () => {
  it('does not drop a weak recognizer of your own unless it is set', () => {
    expect(scannerOf({ patterns: ['a'], score: 0.01 }).redact('a')).toBe('<X>');
  });

  it('holds nothing for a pattern that can never reach it', () => {
    expect(
      scannerOf({ patterns: ['ab'], score: 0.3 }, { minScore: 0.5 })
        .text()
        .push('a'),
    ).toBe('a');
  });
});

describe('allow lists', () => {
  it('spare exact values and full matches of a pattern', () => {
    const scanner = createScanner({ allow: ['help@norvale.com'], allowPatterns: ['.*@norvale\\.org'] });
    expectRedacted(
      scanner,
      'help@norvale.com ana@norvale.com bo@norvale.org bo@norvale.org.uk',
      'help@norvale.com <EMAIL_ADDRESS> bo@norvale.org <EMAIL_ADDRESS>',
    );
  });

  it('spare the shorter readings of an allowed value, but not another entity inside it', () => {
    const recognizers = [
      { entity: 'CODE', patterns: ['[a-z]\\d{2,4}'], validate: () => true, allow: ['a1234', 'b9911'] },
      { entity: 'SECRET', patterns: ['99'] },
    ];
    expectRedacted(
      createScanner({ entities: [], recognizers }),
      'a1234 b9911 c12',
      'a1234 b<SECRET>11 <CODE>',
    );
  });

  it('match whatever the typography', () => {
    expect(scannerOf('\\d-\\d', { allow: ['1\u20112'] }).redact('1-2 １-２ 1-3')).toBe('1-2 １-２ <X>');
  });
});

describe('validators', () => {
  it('must answer true or false', () => {
    const scanner = scannerOf({ patterns: ['a'], validate: async () => false });
    expect(() => scanner.scan('a')).toThrow(withCode('CALLBACK_FAILED', /true or false/));
  });
});
