import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { cut, pieceSizes, pushAll, runs } from '../support/arbitraries.js';
import { expectRedacted, scannerOf, withCode } from '../support/scanners.js';

describe('what matches', () => {
  it.each([
    ['the longest match', 'a|ab|abc', 'abcd ab', '<X>d <X>'],
    ['a lazy repeat stops early', 'BEGIN[\\s\\S]*?END', 'BEGIN a END b END', '<X> b END'],
    ['a linked start outlives its leader', 'ba(aab)?|a+1', 'baaaaa1', '<X><X>'],
    ['a match resumes at its end', 'aa', 'aaaaa', '<X><X>a'],
    ['a match that the next byte undoes', 'ab\\b', 'abc ab', 'abc <X>'],
    ['a boundary before the held text', '\\b12', 'x12 12', 'x12 <X>'],
    ['the start of the text', '^a', 'aa', '<X>a'],
    ['the end of the text', 'a$', 'aa', 'a<X>'],
    ['a value group', 'key=(?P<value>\\w+);', 'é key=abc; k', 'é key=<X>; k'],
    ['a value group among wide characters', '😀(?P<value>中+)é', '😀中中é', '😀<X>é'],
    ['an empty value group', 'key=(?P<value>\\w*);', 'key=;', 'key=;'],
    ['a value group that took no part', 'a(?P<value>b)|c', 'ab c', 'a<X> <X>'],
    ['the Kelvin sign', '(?i)k', 'K\u212a', '<X><X>'],
    ['lone surrogates', 'x', '\ud83dx\ude00\ud83d', '\ud83d<X>\ude00\ud83d'],
  ])('%s', (_name, pattern, text, redacted) => expectRedacted(scannerOf(pattern), text, redacted));

  it('merges overlapping findings, named after the longest and then the higher score', () => {
    const recognizers = [
      { entity: 'SHORT', patterns: ['ab'] },
      { entity: 'WEAK', patterns: ['b11'], score: 0.5 },
      { entity: 'STRONG', patterns: ['b11'], score: 0.9 },
    ];
    const scanner = createScanner({ entities: [], recognizers });
    expect(scanner.scan('ab11')).toEqual([{ entity: 'STRONG', start: 0, end: 4, score: 0.9 }]);
    expectRedacted(scanner, 'ab11 ab', '<STRONG> <SHORT>');
  });

  it('tries every start and end of a bounded pattern with a validator', () => {
    expectRedacted(
      scannerOf({ patterns: ['\\d{2,4}'], validate: (value) => value === '234' }),
      '123456',
      '1<X>56',
    );
  });

  it('shows a validator only the selected match of an unbounded pattern', () => {
    const seen = [];
    const scanner = scannerOf({
      patterns: ['\\d+'],
      validate: (value) => seen.push(value) && value === '234',
    });
    expect(scanner.redact('123456 234')).toBe('123456 <X>');
    expect(seen).toEqual(['123456', '234']);
  });

  it('falls back to a shorter match that its guard accepts', () => {
    expectRedacted(scannerOf({ patterns: ['a+'], notFollowedBy: 'b' }), 'aaab', '<X>ab');
  });

  it('checks a guard before a match however far back it begins', () => {
    const scanner = scannerOf({ patterns: ['\\d+'], precededBy: 'pin: *' });
    expect(pushAll(scanner.text(), cut(`pin:${' '.repeat(5000)}12 34`, [3]))).toMatch(/^pin: +<X> 34$/);
  });
});

describe('typography', () => {
  it('folds text for patterns and releases it unfolded', () => {
    expectRedacted(scannerOf('AB \\d-\\d'), 'ｘ\u00a0ＡＢ\u202f１\u2011２！', 'ｘ\u00a0<X>！');
  });

  it.each([
    ['a\u00a0b', 'a\u00a0b'],
    ['[０-９]+円', '１２円'],
    ['1[\\x{2010}-\\x{2015}]2', '1\u20112'],
    ['(?i)ａ：', 'Ａ：'],
  ])('keeps %s matching', (pattern, text) => expectRedacted(scannerOf(pattern), text, '<X>'));

  it('folds Arabic-Indic digits', () => expectRedacted(scannerOf('0909'), '٠٩۰۹ ٩', '<X> ٩'));

  it('does not widen a negated class', () => {
    expectRedacted(scannerOf('k[^ ]+'), 'kab cd', '<X> cd');
  });
});

describe('an answer that is JSON', () => {
  const scanner = createScanner({ entities: ['US_SSN', 'EMAIL_ADDRESS', 'CREDIT_CARD'] });

  it.each([
    ['{"a":"x\\n412-55-7301"}', '{"a":"x\\n<US_SSN>"}'],
    ['{"a":"to\\nana@norvale.com\\n"}', '{"a":"to\\n<EMAIL_ADDRESS>\\n"}'],
    ['["jos\\u00e9\\u0040norvale.com"]', '["<EMAIL_ADDRESS>"]'],
    ['{"a":"\\\\ana@norvale.com"}', '{"a":"\\\\<EMAIL_ADDRESS>"}'],
    ['{"a":"\\ud83d\\ude00412-55-7301\\""}', '{"a":"\\ud83d\\ude00<US_SSN>\\""}'],
    ['{ "card": 4929182736455011 } is 4929182736455011', '{ "card": "<CREDIT_CARD>" } is <CREDIT_CARD>'],
    ['{"a":"cut off \\u00', '{"a":"cut off \\u00'],
  ])('%s', (text, redacted) => expectRedacted(scanner, text, redacted));

  it('leaves backslashes outside JSON as they are', () => {
    expectRedacted(scannerOf('C:\\\\temp'), '{"a":1} "C:\\temp"', '{"a":1} "<X>"');
  });

  it('redacts each string as it would the decoded text, whatever the replacement', () => {
    const options = { operators: { X: { type: 'replace', value: '"\\\n$&' } } };
    const redactor = scannerOf({ patterns: ['[n\\né😀]{2,}'], notPrecededBy: 'u' }, options);
    const strings = fc.string({ unit: fc.constantFrom('n', 'u', '\n', '\\', '"', 'é', '😀', ' ') });
    const toAscii = (json) =>
      json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
    const property = fc.property(fc.array(strings, { minLength: 1 }), pieceSizes, (values, sizes) => {
      const output = pushAll(redactor.text(), cut(toAscii(JSON.stringify(values)), sizes));
      expect(JSON.parse(output)).toEqual(values.map((value) => redactor.redact(value)));
    });
    fc.assert(property, runs(500));
  });
});

describe('patterns that are refused', () => {
  it('blames no recognizer for an allow pattern of the scanner', () => {
    expect(() => createScanner({ allowPatterns: ['a', '('] })).toThrow(
      withCode('INVALID_PATTERN', /^allowPatterns\[1\]/),
    );
  });

  it.each([
    ['(a', /Recognizer X, pattern 1: .*missing \)/],
    ['a{1001}', /repetition size/],
    ['a*', /empty string/],
    ['a*\\b', /empty string/],
    ['[^\\x00-\\x{10FFFF}]', /never match/],
    ['a\\C', /split a character/],
    [{ patterns: ['a'], notFollowedBy: 'b+' }, /unbounded/],
    [{ patterns: ['a'], notPrecededBy: '[' }, /guard before/],
    [{ patterns: ['a'], allowPatterns: ['('] }, /allow pattern/],
  ])('%j', (recognizer, message) => {
    expect(() => scannerOf(recognizer)).toThrow(withCode('INVALID_PATTERN', message));
  });
});
