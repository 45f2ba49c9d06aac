import fc from 'fast-check';
import { expect, it } from 'vitest';
import { JsonPosition } from '../../src/vault/places/json-position.js';
import { runs } from '../support/arbitraries.js';

const pieces = fc.constantFrom(
  '{"a":',
  '["',
  '"',
  '}',
  ']',
  '{\\"b\\":\\"',
  '\n',
  '1,',
  'Plain words. '.repeat(6),
);
const seen = ({ offset, valueStart, depth, isAtValue, isIdle }) => ({
  offset,
  valueStart,
  depth,
  isAtValue,
  isIdle,
});

it('stands in the same place after a long text as after each of its units', () => {
  let inJson = 0;
  fc.assert(
    fc.property(
      fc.array(pieces, { minLength: 4, maxLength: 12 }),
      fc.nat(9),
      fc.nat(9),
      (parts, from, rest) => {
        const text = parts.join('');
        const to = Math.max(from, text.length - rest);
        const [atOnce, byUnits] = [new JsonPosition(), new JsonPosition()];
        atOnce.follow(text, from, to);
        for (let at = from; at < to; at++) byUnits.follow(text, at, at + 1);
        expect(seen(atOnce)).toEqual(seen(byUnits));
        if (to - from > 64 && atOnce.depth > 0) inJson++;
      },
    ),
    runs(1000),
  );
  expect(inJson).toBeGreaterThan(20);
});
