import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { toRe2 } from '../../src/detect/syntax.js';
import { createScanner } from '../../src/index.js';

const r = String.raw;
const scannerFor = (regex) =>
  createScanner({ entities: [], recognizers: [{ entity: 'X', patterns: [regex] }] });

describe('toRe2', () => {
  it.each([
    r`\b\d{3}[- ]\d{2}\b`,
    r`(?i)a|(?-i:b)+?`,
    r`[(?<=\]a][]x][^]y][[:alpha:]]`,
    r`\(?=a\)\\Z`,
    r`\Q(?=a)\E\x{41}\x41\101\pL\p{Han}`,
    r`(?P<value>a b#c){2,}x{y}`,
    '(unclosed',
    'unopened)',
    'dangling\\',
  ])('leaves %s as it is', (regex) => {
    expect(toRe2(regex)).toEqual({ regex });
  });

  it.each([
    ['\\u00e9[\\u4E00-\\u9fff]', r`\x{e9}[\x{4e00}-\x{9fff}]`],
    ['\\uD83D\\uDE00\\u{1F600}\\U0001F600', r`\x{1f600}\x{1f600}\x{1f600}`],
    [r`a\Z`, r`a\z`],
    [r`a{,3}`, 'a{0,3}'],
    [r`(?<value>a)(?'b'c)`, '(?P<value>a)(?P<b>c)'],
    [r`\p{Script=Greek}[\b]\cJ\e\é[^]`, r`\p{Greek}[\x{8}]\x{a}\x{1b}é[\s\S]`],
    ['(?u)a(?#note)b(?ai)c', 'ab(?i)c'],
    ['(?x) a \\d {2} # (?=note\n [ #] \\  (?-x: b)', r`a\d{2}[ #]\ (?: b)`],
  ])('translates %s', (written, regex) => {
    expect(toRe2(written)).toEqual({ regex });
  });

  it.each([
    [r`(?<!\d)x(?!\d)`, { regex: 'x', notPrecededBy: [r`\d`], notFollowedBy: [r`\d`] }],
    ['(?<=a)(?<!ba)(?<!ca)x', { regex: 'x', precededBy: ['a'], notPrecededBy: ['ba', 'ca'] }],
    [r`\b(?<=a|b)x(?!y)(?!z)\b`, { regex: r`\bx\b`, precededBy: ['a|b'], notFollowedBy: ['y', 'z'] }],
    ['(?i)(?<=id )x(?-i)(?=Y)', { regex: '(?i)x(?-i)', precededBy: ['(?i:id )'], followedBy: ['(?-i:Y)'] }],
    ['((?<!a)(x(?!b)))', { regex: '((x))', notPrecededBy: ['a'], notFollowedBy: ['b'] }],
    ['(?<!a)x|(?<!a)y', { regex: 'x|y', notPrecededBy: ['a'] }],
    [r`(?:^|(?<=\s))x`, { regex: 'x', precededBy: [r`(?:^|\s)`] }],
  ])('makes guards of %s', (written, expected) => {
    expect(toRe2(written)).toEqual(expected);
  });

  it.each([
    ['a(?=b)c', 'a lookahead anywhere but at the end'],
    [r`(?!000)\d{3}`, 'allowPatterns'],
    ['a(?<!b)', 'a lookbehind anywhere but at the start'],
    ['((?<!a)b)+', 'a lookbehind anywhere but'],
    ['x(?=a(?!b))', 'a lookahead anywhere but'],
    ['(?<!a)x|y', 'only some alternatives'],
    ['x|y(?!a)', 'only some alternatives'],
    [r`(a)\1`, 'a backreference'],
    ['(?P<q>a)(?P=q)', 'a backreference'],
    [r`(?<q>a)\k<q>`, 'a backreference'],
    ['a++', 'a possessive repeat'],
    ['(?>a)', 'an atomic group'],
    ['(a)?(?(1)b)', 'a conditional group'],
    ['a(?R)', 'recursion'],
    [r`id \K\d`, 'a group named value'],
    [`${'('.repeat(50_000)}a`, 'nested over'],
  ])('refuses pattern %#', (regex, message) => {
    expect(() => toRe2(regex)).toThrow(
      expect.objectContaining({ code: 'INVALID_PATTERN', message: expect.stringContaining(message) }),
    );
  });
});

describe('translated patterns in a scanner', () => {
  it.each([
    [r`(?<=id: )\d+`, 'id: 12 no: 12', 'id: <X> no: 12'],
    [r`(?i)(?<=ID )x\d(?!Y)`, 'id X1 id x2y', 'id <X> id x2y'],
    [r`(?:^|(?<=\s))a\d(?=\s|$)`, 'a1 ba2 a3b a4', '<X> ba2 a3b <X>'],
    [r`(?<!\S)a\d(?:$|(?=,))`, 'a1, a2 a3', '<X>, a2 <X>'],
    [r`a\h\d\R`, 'a\t1\r\nb', '<X>b'],
  ])('%s', (regex, text, redacted) => {
    expect(scannerFor(regex).redact(text)).toBe(redacted);
  });

  it("names the recognizer of a pattern that RE2 can't express", () => {
    expect(() => scannerFor(r`(a)\1`)).toThrow(/X.*backreference/);
  });

  it("agrees with JavaScript's own lookaround", () => {
    const piece = fc.constantFrom('a', 'b', '1', '[ab]', r`\d`, 'a|1b', ' ');
    const looks = (...openings) =>
      fc
        .array(fc.tuple(fc.constantFrom(...openings), piece), { maxLength: 2 })
        .map((pairs) => pairs.map(([opening, body]) => `${opening}${body})`).join(''));
    const body = fc.constantFrom('a', r`\d\d`, '(?:ab|1a)', r`\b[ab]`);
    const text = fc.string({ unit: fc.constantFrom('a', 'b', '1', ' '), maxLength: 24, size: 'max' });
    fc.assert(
      fc.property(looks('(?<=', '(?<!'), body, looks('(?=', '(?!'), text, (before, match, after, input) => {
        const regex = before + match + after;
        expect(scannerFor(regex).redact(input)).toBe(input.replace(new RegExp(regex, 'g'), '<X>'));
      }),
      { seed: 7, numRuns: 300 },
    );
  });
});
