import fc from 'fast-check';
import { afterEach, expect, it } from 'vitest';
import { atOnce, pace } from '../../src/core/work.js';
import { codesIn } from '../../src/vault/restore/foreign.js';
import { runs } from '../support/arbitraries.js';

const { pieceUnits } = pace;
afterEach(() => {
  pace.pieceUnits = pieceUnits;
});

const pieces = fc.constantFrom('_', '-', 'k3v9q', 'x7m2ab', '0', 'Q', ' ', 'é', '_k3v9qx7m2ab0');

it('finds every word that may be a code, wherever the steps end', () => {
  let found = 0;
  fc.assert(
    fc.property(
      fc.array(pieces, { maxLength: 60, size: 'max' }),
      fc.constantFrom(1, 4096),
      (parts, units) => {
        pace.pieceUnits = units;
        const bytes = Buffer.from(parts.join(''));
        const body = bytes.toString('latin1');
        const expected = Array.from(body.matchAll(/(?<=[_-])[a-z\d]{11,13}/g), ({ index, 0: code }) => ({
          start: index,
          end: index + code.length,
        }));
        expect(atOnce(codesIn(bytes, body))).toEqual(expected);
        found += expected.length;
      },
    ),
    runs(300),
  );
  expect(found).toBeGreaterThan(300);
});
