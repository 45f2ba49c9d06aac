import fc from 'fast-check';
import { expect, it } from 'vitest';
import { KnownValues } from '../../src/detect/known-values.js';
import { runs } from '../support/arbitraries.js';
import { echoesOf } from '../support/echoes.js';

const sorted = (found) => found.sort((a, b) => a.start - b.start || a.end - b.end);

function knowing(values) {
  const known = new KnownValues();
  for (const value of values) known.add(value, 'E');
  return known;
}

it('finds every place of values that share their starts, whole and in slices', () => {
  const value = fc
    .tuple(fc.nat(70), fc.stringMatching(/^[-_]{1,4}$/))
    .map(([run, end]) => '-'.repeat(run) + end);
  const values = fc.array(value, { minLength: 1, maxLength: 30, size: 'max' });
  const property = fc.property(
    values,
    fc.array(value),
    fc.integer({ min: 1, max: 40 }),
    (list, others, size) => {
      const known = knowing(list);
      const text = [...others, ...list.slice(0, 3)].join('');
      const found = sorted(known.findIn(text));
      const longest = Array.from(text, (_, at) =>
        Math.max(0, ...list.map((each) => (text.startsWith(each, at) ? each.length : 0))),
      );
      const seen = longest.map(() => 0);
      for (const { start, end } of found) seen[start] = end - start;
      expect(seen).toEqual(longest);
      const slices = [];
      for (let from = 0; from < text.length; from += size)
        slices.push(...known.findIn(text, from, from + size));
      expect(sorted(slices)).toEqual(found);
    },
  );
  fc.assert(property, runs(300));
});

it('finds each echo of a value, and knows no other', () => {
  const value = fc.oneof(
    fc.string({ minLength: 1 }),
    fc.string({ unit: 'grapheme', minLength: 1 }),
    fc.string({ unit: fc.constantFrom('\ud83d', '\ude00', '\x7f', '\x80', '\0', '&'), minLength: 1 }),
    fc.string({ unit: fc.constantFrom(...'0123456789+ ().-'), minLength: 9, maxLength: 18 }),
    fc.constant('+1 (415) 867-0132'),
  );
  const property = fc.property(value, (each) => {
    const known = knowing([each]);
    for (const echo of echoesOf(each))
      expect(known.findIn(echo)).toContainEqual({ entity: 'E', start: 0, end: echo.length, score: 1 });
    expect(known.size).toBe(echoesOf(each).size);
  });
  fc.assert(property, runs(2000));
});

it.each([511, 512, 513, 2048, 9000])(
  'finds a value of %i units from a slice that has only its start',
  (length) => {
    const value = Array.from({ length }, (_, at) => 'abcdefg'[(at * at) % 7])
      .join('')
      .replace('a', '#');
    const known = knowing([value, `${value}, and much more${'!'.repeat(3000)}`]);
    expect(known.findIn(`see ${value}, and less${' '.repeat(9000)}`, 0, 5)).toEqual([
      { entity: 'E', start: 4, end: 4 + length, score: 1 },
    ]);
  },
);

it('leaves out a value inside a covered range, but not one that reaches past it', () => {
  const known = knowing(['a-1', 'ab-12-cd-34']);
  const text = 'a-1 ab-12-cd-34';
  const startsOutside = (...covered) =>
    sorted(known.findIn(text, 0, text.length, covered)).map(({ start }) => start);
  expect(startsOutside({ start: 0, end: 15 })).toEqual([]);
  expect(startsOutside({ start: 0, end: 14 })).toEqual([4]);
  expect(startsOutside({ start: 0, end: 2 }, { start: 2, end: 15 })).toEqual([0]);
});

it.each([
  ['URLs of one site', (at) => `https://shop.norvale.com/orders/${at}/${'item/'.repeat(at % 40)}?page=${at}`],
  ['tokens with one start', (at) => `eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOi${at}.${'x'.repeat(at % 90)}.${at}z`],
])('finds 10,000 %s', (_, valueAt) => {
  const values = Array.from({ length: 10_000 }, (_, at) => valueAt(at));
  const text = values.join('\n');
  expect(
    knowing(values)
      .findIn(text)
      .map(({ start, end }) => text.slice(start, end)),
  ).toEqual(values);
});

it('refuses near repeats in a slice too', () => {
  const known = knowing([`${'-'.repeat(5000)}a`]);
  expect(() => known.findIn('-'.repeat(100_000), 10_000, 20_000)).toThrow('near repeats');
});
