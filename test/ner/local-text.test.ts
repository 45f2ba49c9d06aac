import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { findingsOf } from '../../src/ner/local/findings.js';
import { entityOfLabel } from '../../src/ner/local/labels.js';
import { tokenize } from '../../src/ner/local/tokenizer.js';
import { readVocabulary } from '../../src/ner/local/vocabulary.js';
import { windowsOver } from '../../src/ner/local/windows.js';
import { folderOf, found, open, tinyModel } from './support-local.js';

describe('the tokenizer', () => {
  const entries = ['[UNK]', '[CLS]', '[SEP]', 'jose', 'José', 'i', 'play', '##ing', '##in', '李', '!', 'οσ'];
  const asJson = (lowercase) =>
    JSON.stringify({
      normalizer: { type: 'BertNormalizer', lowercase, strip_accents: null },
      pre_tokenizer: { type: 'BertPreTokenizer' },
      model: { type: 'WordPiece', vocab: Object.fromEntries(entries.map((entry, id) => [entry, id])) },
    });
  const split = (files, text) =>
    tokenize(text, readVocabulary(folderOf(files))).map(({ start, end, ids }) => [
      text.slice(start, end),
      ids.map((id) => entries[id]).join(' '),
    ]);

  it.each([{ 'vocab.txt': entries.join('\r\n') }, { 'tokenizer.json': asJson(true) }])(
    'lower-cases and strips accents, with the offsets of the original (%#)',
    (files) => {
      expect(split(files, '😀JOSE\u0301 İ\u00a0Play\u200bing!李李 \u200bplayx ΟΣ\ud800')).toEqual([
        ['😀', '[UNK]'],
        ['JOSE\u0301', 'jose'],
        ['İ', 'i'],
        ['Play\u200bing', 'play ##ing'],
        ['!', '!'],
        ['李', '李'],
        ['李', '李'],
        ['playx', '[UNK]'],
        ['ΟΣ', 'οσ'],
      ]);
    },
  );

  it('reads both forms of an accent alike when it keeps case', () => {
    expect(split({ 'tokenizer.json': asJson(false) }, 'José Jose\u0301 Play')).toEqual([
      ['José', 'José'],
      ['Jose\u0301', 'José'],
      ['Play', '[UNK]'],
    ]);
  });
});

it('windows keep each token once, with context on both sides', () => {
  fc.assert(
    fc.property(fc.nat(3000), fc.integer({ min: 1, max: 300 }), (count, size) => {
      let kept = 0;
      for (const { from, to, keepTo } of windowsOver(count, size)) {
        expect(to - from).toBeLessThanOrEqual(size);
        expect(keepTo).toBeGreaterThan(kept);
        expect(kept - from).toBe(Math.min(kept, size >> 3));
        expect(to - keepTo).toBe(keepTo === count ? 0 : size >> 3);
        kept = keepTo;
      }
      expect(kept).toBe(count);
    }),
    { seed: 1, numRuns: 50 },
  );
});

it.each([
  ['PERSON', 'B-PER I-PERSON U-PER L-PERSON S-PER I-GIVENNAME1 B-FIRST_NAME SURNAME last_name B-NAME'],
  ['LOCATION', 'B-LOC E-GPE LOCATION I-CITY B-STATE country B-ZIP_CODE'],
  ['STREET_ADDRESS', 'B-STREET I-BUILDINGNUM BUILDING_NUMBER street_address B-SECONDARYADDRESS'],
  [undefined, 'O B-ORG I-MISC B-USERNAME COMPANY_NAME B-IP_ADDRESS EMAIL_ADDRESS B-PERCENT LABEL_1'],
])('maps labels to %s', (entity, labels) => {
  expect(labels.split(' ').filter((label) => entityOfLabel(label) !== entity)).toEqual([]);
});

describe('findings', () => {
  it.each([
    ['Ada Lovelace met Jean in Paris.', ['PERSON:Ada Lovelace', 'PERSON:Jean', 'LOCATION:Paris']],
    ['12 Elm Road, London', ['STREET_ADDRESS:12 Elm Road', 'LOCATION:London']],
    ["O'Brien's and Ada’s and Jean'll", ["PERSON:O'Brien", 'PERSON:Ada', 'PERSON:Jean']],
    ["Jean-Luc and 'Ada' and London-based", ['PERSON:Jean-Luc', 'PERSON:Ada', 'LOCATION:London']],
    ['Adason and the_Ada_s', ['PERSON:Adason', 'PERSON:the_Ada_s']],
    ['Ada, Jean\nAda - Jean', ['PERSON:Ada', 'PERSON:Jean', 'PERSON:Ada', 'PERSON:Jean']],
    ['👩‍👩‍👧Jose\u0301❤️ A\u200bda', ['PERSON:Jose\u0301', 'PERSON:A\u200bda']],
    ['我是李和Adaさん', ['PERSON:李', 'PERSON:Ada']],
    ['Acme', []],
    [' \u200b', []],
    ['', []],
  ])('in %j', async (text, expected) => {
    expect(await found(await open({ model: folderOf(tinyModel()) }), text)).toEqual(expected);
  });

  it('holds a name at every place in a window, and after 10,000 tokens', async () => {
    const ner = await open({ model: folderOf(tinyModel()) });
    for (const count of [...Array(70).keys(), 10_000]) {
      expect(await found(ner, `${'the '.repeat(count)}Adason Lovelace`)).toEqual(['PERSON:Adason Lovelace']);
    }
    expect(await found(ner, `Ada${'son'.repeat(20)} ${'x'.repeat(1e6)} Paris`)).toHaveLength(2);
  });

  it('follows entities and minScore', async () => {
    const model = folderOf(tinyModel());
    expect(await found(await open({ model, entities: ['LOCATION'] }), 'Ada in Paris')).toEqual([
      'LOCATION:Paris',
    ]);
    expect(await found(await open({ model, minScore: 0.99 }), 'Ada in Paris')).toEqual([]);
  });

  it('keeps the less certain word of a name under a high minScore', () => {
    const pieces = [
      { entity: 'PERSON', start: 0, end: 3, score: 0.6 },
      { entity: 'PERSON', start: 4, end: 12, score: 0.95 },
    ];
    expect(findingsOf('Ada Lovelace', pieces, 0.9)).toEqual([
      { entity: 'PERSON', start: 0, end: 12, score: 0.95 },
    ]);
  });
});
