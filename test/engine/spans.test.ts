import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { patterns, runs, texts } from '../support/arbitraries.js';
import { endsFrom, someNode, toSource } from '../support/reference.js';

const scannerFor = (pattern) =>
  createScanner({ entities: [], recognizers: [{ entity: 'X', patterns: [pattern] }] });
const longest = (strings) => strings.toSorted((a, b) => Buffer.byteLength(b) - Buffer.byteLength(a))[0];

function longestMatch(node) {
  if (node.type === 'sequence') return node.parts.map(longestMatch).join('');
  if (node.type === 'choice') return longest(node.parts.map(longestMatch));
  if (node.type === 'repeat') return longestMatch(node.part).repeat(node.max);
  return node.negated ? '🙂' : longest(node.characters);
}

describe('spans', () => {
  it.each([
    ['\\d{3}[- ]\\d{2}[- ]\\d{4}', 11],
    ['\\d{4}[- ]?\\d{4}[- ]?\\d{4}[- ]?\\d{1,5}', 20],
    ['[A-Z]{2}\\d{2}(?: ?[A-Z0-9]{4}){7} ?[A-Z0-9]{1,3}', 43],
    ['(?i)k', 3],
    ['(?i)s', 2],
    ['(?i)a', 1],
    ['[kK]', 1],
    ['.', 4],
    ['a+', 'unbounded'],
    ['x(?:a*){0}', 1],
    ['x(?:\\b)*', 1],
    ['x|[^\\x00-\\x{10FFFF}]a+', 1],
    ['１２', 2],
  ])('%s spans %s', (pattern, span) => {
    const scanner = scannerFor(pattern);
    expect(scanner.maxSpan).toBe(span);
    expect(scanner.recognizers).toEqual([{ entity: 'X', maxSpan: span }]);
  });

  it('gives a set the longest span in it, and an empty set 0', () => {
    const scanner = createScanner({ entities: ['US_SSN', 'EMAIL_ADDRESS', 'URL'] });
    expect(Object.fromEntries(scanner.recognizers.map(({ entity, maxSpan }) => [entity, maxSpan]))).toEqual({
      US_SSN: 70,
      EMAIL_ADDRESS: 'unbounded',
      URL: 'unbounded',
    });
    expect(scanner.maxSpan).toBe('unbounded');
    expect(createScanner({ entities: [] }).maxSpan).toBe(0);
  });

  it('is never exceeded by a match', () => {
    const property = fc.property(patterns(), texts, (tree, text) => {
      const { maxSpan } = scannerFor(toSource(tree));
      expect(maxSpan === 'unbounded').toBe(someNode(tree, ({ max }) => max === Infinity));
      const characters = [...text];
      for (const start of characters.keys()) {
        for (const end of endsFrom(tree, characters, start).filter(Number.isFinite)) {
          const bytes = Buffer.byteLength(characters.slice(start, end).join(''));
          expect(bytes).toBeLessThanOrEqual(maxSpan === 'unbounded' ? Infinity : maxSpan);
        }
      }
    });
    fc.assert(property, runs(500));
  });

  it('is reached by a match, if the pattern has no assertions', () => {
    const property = fc.property(patterns({ assertions: false, lazy: false, unbounded: false }), (tree) => {
      const scanner = scannerFor(toSource(tree));
      const text = longestMatch(tree);
      expect(Buffer.byteLength(text)).toBe(scanner.maxSpan);
      expect(scanner.redact(text)).toBe('<X>');
    });
    fc.assert(property, runs(500));
  });
});
