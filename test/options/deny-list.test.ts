import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';

const scannerFor = (denyList, rules = {}) =>
  createScanner({ entities: [], recognizers: [{ entity: 'X', denyList, ...rules }] });

describe('deny lists', () => {
  it.each([
    [
      ['Ann'],
      'Ann, ANN, Anna, Anné, Anne\u0301, Ann\u0301, Joann, Ann2',
      '<X>, <X>, Anna, Anné, Anne\u0301, Ann\u0301, Joann, Ann2',
    ],
    [['Ann'], "_Ann_ **Ann** Ann's ❤️Ann", "_<X>_ **<X>** <X>'s ❤️<X>"],
    [['Ann'], '我和Ann去了', '我和<X>去了'],
    [['Ann'], 'ユーザーAnnさん', 'ユーザー<X>さん'],
    [['Ann', 'Anna', 'Ann Lee'], 'Anna, Ann Lee, Ann Leeds', '<X>, <X>, <X> Leeds'],
    [['张伟'], '昨天张伟来了 a张伟b', '昨天<X>来了 a<X>b'],
    [['สมชาย'], 'คุณสมชายมา', 'คุณ<X>มา'],
    [['김철수'], '김철수는 왔다', '<X>는 왔다'],
    [['Иван'], 'ИВАН и Иванов', '<X> и Иванов'],
    [['محمد'], 'قال محمد محمدي', 'قال <X> محمدي'],
    [['राम'], 'राम रामायण', '<X> रामायण'],
    [['José'], 'José Jose\u0301 Jose', '<X> <X> Jose'],
    [['Jose\u0301'], 'JOSÉ', '<X>'],
    [['Straße', 'Işık'], 'STRASSE IŞIK', '<X> <X>'],
    [["O'Neil"], "O’Neil O'Neil", '<X> <X>'],
    [['Mr.', 'C++', '(a|b)'], 'Mr.Lee Mrs C++17 (a|b) a', '<X>Lee Mrs <X>17 <X> a'],
    [['Blue Heron'], 'Blue  Heron Blue\r\nHeron BlueHeron', '<X> <X> BlueHeron'],
    [['Ann'], 'print("Hi\\nAnn") nAnn', 'print("Hi\\n<X>") nAnn'],
    [['Blue Heron', 'X-1'], 'Blue\u00a0Heron Ｘ\u20111', '<X> <X>'],
    [['株式会社（仮）'], '株式会社（仮） 株式会社(仮)', '<X> <X>'],
    [['𠮷田', '𠮟田', '😀', '😁'], '𠮷田𠮟田😁😂', '<X><X><X>😂'],
    [[' padded '], 'a padded b', 'a <X> b'],
  ])('%j in %s', (terms, text, redacted) => {
    const scanner = scannerFor(terms);
    expect(scanner.redact(text)).toBe(redacted);
    const stream = scanner.text();
    expect(
      text
        .split('')
        .map((unit) => stream.push(unit))
        .join('') + stream.end(),
    ).toBe(redacted);
  });

  it('respects case when told to', () => {
    expect(scannerFor(['Bill'], { ignoreCase: false }).redact('Bill paid the bill')).toBe(
      '<X> paid the bill',
    );
  });

  it('finds exactly the listed words', () => {
    const word = fc.string({ unit: fc.constantFrom('a', 'b', 'é', 'ж', '1'), minLength: 1, maxLength: 4 });
    fc.assert(
      fc.property(
        fc.array(word, { minLength: 1, maxLength: 30, size: 'max' }),
        fc.array(word),
        (terms, others) => {
          const words = [...terms, ...others];
          const expected = words.map((each) => (terms.includes(each) ? '<X>' : each));
          expect(scannerFor(terms).redact(words.join(' '))).toBe(expected.join(' '));
        },
      ),
      { seed: 3, numRuns: 40 },
    );
  });

  it('takes 10,000 terms in several scripts', () => {
    const alphabets = [
      'abcdefghijklmnoé',
      'абвгдежзиклмнопр',
      '张王李赵陈刘杨黄周吴徐孙马朱胡郭',
      'αβγδεζηθικλμνξοπ',
    ];
    const term = (index) => {
      const digits = (Math.imul(index + 1, 2654435761) >>> 0).toString(16).padStart(8, '0');
      return Array.from(digits, (digit) => alphabets[index % 4][Number.parseInt(digit, 16)]).join('');
    };
    const terms = Array.from({ length: 10_000 }, (_, index) => term(index));
    const unlisted = Array.from({ length: 100 }, (_, index) => term(10_000 + index)).join(' ');
    expect(scannerFor(terms).redact(`${terms.join(' ')} ${unlisted}`)).toBe(
      `${'<X> '.repeat(10_000)}${unlisted}`,
    );
  }, 60_000);
});
