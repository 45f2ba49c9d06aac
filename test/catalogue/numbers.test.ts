import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { readJsonLines } from '../support/corpus.js';
import { expectAtEverySplit, randomBelow } from './support.js';

describe('cards, phones, SSNs, ITINs and IBANs in documents, whole and at every split', () => {
  const scanner = createScanner({ operators: { default: { type: 'replace', value: '<*>' } } });
  const rows = readJsonLines(join(import.meta.dirname, '../fixtures/numbers.jsonl'));

  it.each(rows)('$kind: $text', ({ text, redacted }) => {
    expectAtEverySplit(scanner, text, redacted);
  });
});

describe('of 2,000 random lines', () => {
  const scanner = createScanner();
  const below = randomBelow(23);
  const padded = (limit, length) => String(below(limit)).padStart(length, '0');
  const time = () => padded(24, 2) + padded(60, 2) + padded(60, 2);

  it.each([
    ['63-bit ids', 0, () => `id=${(BigInt(below(2 ** 31)) << 32n) | BigInt(below(2 ** 32))}`],
    ['eight four-digit numbers', 10, () => Array.from({ length: 8 }, () => padded(10_000, 4)).join(' ')],
    ['a time and a thread id', 1, () => `260114 ${time()} ${below(40_000)} started`],
    ['a tool call and its id', 0, () => `tool call ${1e9 + below(9e9)} failed`],
  ])('with %s, at most %d are flagged', (_, most, line) => {
    const flagged = Array.from({ length: 2000 }, line).filter((text) => scanner.scan(text).length > 0);
    expect(flagged.length).toBeLessThanOrEqual(most);
  });
});

it('a context word does not count inside a phrase that is listed with an exclamation mark', () => {
  const patterns = [{ regex: '\\d{6}', score: 0.1 }];
  const recognizers = [{ entity: 'BADGE', context: ['badge', '!build badge'], patterns }];
  const scanner = createScanner({ entities: [], recognizers, minScore: 0.4 });
  const texts = ['badge 482177', 'build badge 482177', 'buildBadge 482177', 'build badge of badge 482177'];
  expect(texts.map((text) => scanner.scan(text).length)).toEqual([1, 0, 0, 1]);
});
