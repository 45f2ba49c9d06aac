import fc from 'fast-check';
import { expect, it } from 'vitest';
import { KnownValues } from '../../src/detect/known-values.js';
import { runs } from '../support/arbitraries.js';

it('finds a known value at any offset, whether or not the text is sampled', () => {
  const value = fc.stringMatching(/^-[a-c1中]{1,12}-$/);
  const gap = fc.nat(12).map((length) => ' '.repeat(length));
  const property = fc.property(
    fc.array(fc.tuple(gap, value), { minLength: 1, maxLength: 3 }),
    gap,
    (parts, last) => {
      const known = new KnownValues();
      let text = '';
      const expected = parts.map(([before, each]) => {
        known.add(each, 'E');
        text += before + each;
        return { entity: 'E', start: text.length - each.length, end: text.length, score: 1 };
      });
      expect(known.findIn(text + last).sort((a, b) => a.start - b.start)).toEqual(expected);
    },
  );
  fc.assert(property, runs(2000));
});
