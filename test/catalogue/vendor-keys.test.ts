import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { readJsonLines } from '../support/corpus.js';
import { expectAtEverySplit, joined, randomBelow, unmarked } from './support.js';

const DIGITS = '0123456789';
const LOWER = `abcdefghijklmnopqrstuvwxyz${DIGITS}`;
const ALNUM = `ABCDEFGHIJKLMNOPQRSTUVWXYZ${LOWER}`;
const ALPHABETS = {
  a: ALNUM,
  b: `${ALNUM}+/`,
  u: `${ALNUM}_-`,
  l: LOWER,
  U: LOWER.toUpperCase(),
  h: `abcdef${DIGITS}`,
  H: `ABCDEF${DIGITS}`,
  d: DIGITS,
  x: 'x',
};

/** `{h32}` becomes 32 random characters of the alphabet `h`, so that no file holds a whole key. */
function filled(template, below) {
  const random = (_, name, length) =>
    Array.from({ length }, () => ALPHABETS[name][below(ALPHABETS[name].length)]).join('');
  return joined(template)
    .replaceAll('{uuid}', '{h8}-{h4}-4{h3}-a{h3}-{h12}')
    .replace(/\{(\w)(\d+)\}/g, random);
}

const redactedAs = (placeholder, text) => text.replace(/«[^»]*»/g, placeholder);

// Findings stand between « and ». A row with an entity gives one vendor's form.
const rows = readJsonLines(join(import.meta.dirname, '../fixtures/vendor-keys.jsonl'));
const scanner = createScanner();

describe('model-written cases, whole and at every split', () => {
  const anyEntity = createScanner({ operators: { DEFAULT: { type: 'replace', value: '<*>' } } });

  it.each(rows)('$kind: $text', ({ text, entity }) => {
    const example = filled(text, randomBelow(31));
    expectAtEverySplit(
      entity ? scanner : anyEntity,
      unmarked(example),
      redactedAs(`<${entity ?? '*'}>`, example),
    );
  });
});

it("a random key of a vendor's form is found whole, 999 times in 1,000", () => {
  const below = randomBelow(37);
  const keys = rows
    .filter(({ entity }) => entity)
    .flatMap(({ text, entity }) => Array.from({ length: 100 }, () => [filled(text, below), entity]));
  const missed = keys.filter(
    ([text, entity]) => scanner.redact(unmarked(text)) !== redactedAs(`<${entity}>`, text),
  );
  expect(missed.length, missed.join('\n')).toBeLessThanOrEqual(keys.length / 1000);
});

it.each([
  ['ANTHROPIC_API_KEY', 'sk-ant-api03-{u95}'],
  ['OPENROUTER_API_KEY', 'sk-or-v1-{h64}'],
  ['STRIPE_SECRET_KEY', 'sk_live_{a99}'],
])('no wider form takes a key when %s is kept', (entity, form) => {
  const key = filled(form, randomBelow(41));
  expect(createScanner({ operators: { [entity]: 'keep' } }).redact(key)).toBe(key);
});

it('no key is found in hashes, UUIDs or random base64', () => {
  const below = randomBelow(43);
  const line = '{h32} {h40} {h64} {uuid} sha512-{b86}== {b43}= {u43} {b64}\n';
  const text = filled(line.repeat(5000), below);
  expect(createScanner({ entities: ['secrets', '-PASSWORD'] }).scan(text)).toEqual([]);
});
