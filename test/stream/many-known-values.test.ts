import fc from 'fast-check';
import { expect, it } from 'vitest';
import { echoesOf, echoOf } from '../../src/detect/echoes.js';
import { KnownValues } from '../../src/detect/known-values.js';
import { runs } from '../support/arbitraries.js';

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

it('finds each echo of a value', () => {
  const value = fc.oneof(fc.string({ minLength: 1 }), fc.string({ unit: 'grapheme', minLength: 1 }));
  const property = fc.property(fc.oneof(value, fc.constant('+1 (415) 867-0132')), (each) => {
    const known = knowing([each]);
    for (let echo = 0; echo < 7; echo++)
      if (echo < 6 || echoesOf(each) >> 6)
        expect(known.findIn(echoOf(each, echo))).toContainEqual({
          entity: 'E',
          start: 0,
          end: echoOf(each, echo).length,
          score: 1,
        });
  });
  fc.assert(property, runs(1000));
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
