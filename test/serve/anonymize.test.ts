import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { serve } from './support.js';

const span = (entity_type, start, end, score = 0.5) => ({ entity_type, start, end, score });
const KEY = 'a key of 16 byte';
const TEXT = '😀 Ana Lee 请 𠮷野';

async function anonymize(analyzer_results, anonymizers?, text = TEXT) {
  return (await serve()).post('/anonymize', { text, analyzer_results, anonymizers });
}

describe('/anonymize', () => {
  it('lists its items from the last, with code points of the new text', async () => {
    expect(
      (await anonymize([span('A', 2, 5), span('B', 12, 14, 1)], { A: { type: 'replace', new_value: '🙈' } }))
        .body,
    ).toEqual({
      text: '😀 🙈 Lee 请 <B>',
      items: [
        { start: 10, end: 13, entity_type: 'B', text: '<B>', operator: 'replace', score: 1 },
        { start: 2, end: 3, entity_type: 'A', text: '🙈', operator: 'replace', score: 0.5 },
      ],
    });
  });

  it.each([
    ['unites one entity across spaces', [span('A', 2, 5), span('A', 6, 9)], '😀 <A> 请 𠮷野'],
    ['unites overlaps of one entity', [span('A', 4, 9), span('A', 2, 7)], '😀 <A> 请 𠮷野'],
    ['drops a span inside another', [span('B', 6, 9, 1), span('A', 2, 9)], '😀 <A> 请 𠮷野'],
    ['takes the best of equal spans', [span('B', 2, 9, 1), span('A', 2, 9)], '😀 <B> 请 𠮷野'],
    ['replaces both of two that overlap', [span('A', 2, 7), span('B', 4, 9)], '😀 <A><B> 请 𠮷野'],
    ['leaves a text without spans', [], TEXT],
  ])('%s', async (_, spans, text) => {
    expect((await anonymize(spans)).body.text).toBe(text);
  });

  it.each([
    [{ type: 'redact' }, ''],
    [{ type: 'keep' }, '𠮷野'],
    [{ type: 'mask', masking_char: '*', chars_to_mask: 1, from_end: false }, '*野'],
    [{ type: 'mask', masking_char: '*', chars_to_mask: 9, from_end: true }, '**'],
    [{ type: 'hash', salt: KEY }, createHash('sha256').update(`𠮷野${KEY}`).digest('hex')],
  ])('has the operator %j', async (DEFAULT, text) => {
    expect((await anonymize([span('A', 12, 14)], { DEFAULT })).body.text).toBe(`😀 Ana Lee 请 ${text}`);
  });

  it('salts a hash that has no salt', async () => {
    const { body } = await anonymize([span('A', 0, 1), span('B', 1, 2)], { DEFAULT: { type: 'hash' } }, 'aa');
    expect(new Set(body.items.map(({ text }) => text)).size).toBe(2);
  });

  it('encrypts what /deanonymize decrypts, also in a batch', async () => {
    const { post } = await serve();
    const { body } = await post('/anonymize', {
      text: [TEXT, 'clean'],
      analyzer_results: [[span('A', 2, 9), span('B', 12, 14)], []],
      anonymizers: { DEFAULT: { type: 'encrypt', key: KEY } },
    });
    expect(body[0].text).not.toContain('Ana');
    const back = (key) =>
      post('/deanonymize', {
        text: body.map(({ text }) => text),
        anonymizer_results: body.map(({ items }) => items),
        deanonymizers: { DEFAULT: { type: 'decrypt', key } },
      });
    expect((await back(KEY)).body.map(({ text }) => text)).toEqual([TEXT, 'clean']);
    expect(await back(KEY.toUpperCase())).toMatchObject({
      status: 422,
      body: { error: expect.stringContaining('does not decrypt') },
    });
  });

  it.each([
    [undefined, undefined, /analyzer_results is required/],
    [[span('A', 2, 15)], undefined, /analyzer_results\[0\] is not within the text, which has 14/],
    [[span('A', 5, 2)], undefined, /not within/],
    [[{ start: 1, end: 2 }], undefined, /entity_type is required/],
    [[], { DEFAULT: { type: 'custom', lambda: 'x' } }, /anonymizers.DEFAULT.type must be one of/],
    [[], { A: { type: 'mask', masking_char: '**' } }, /masking_char must be one character/],
    [[], { A: { type: 'encrypt', key: 'short' } }, /128, 192 or 256 bits/],
    [[], { 'ana@norvale.com': { type: 'constructor' } }, /anonymizers.<EMAIL_ADDRESS>.type/],
  ])('refuses %j with %j', async (spans, operators, message) => {
    expect(await anonymize(spans, operators)).toMatchObject({
      status: 422,
      body: { error: expect.stringMatching(message) },
    });
  });

  it('refuses to write an answer many times its limit', async () => {
    const { post } = await serve({ scanner: { maxBufferBytes: 65_536 } });
    const analyzer_results = Array.from({ length: 500 }, (_, at) => span('A', at, at + 1));
    const anonymizers = { A: { type: 'replace', new_value: 'x'.repeat(10_000) } };
    expect((await post('/anonymize', { text: 'a'.repeat(500), analyzer_results, anonymizers })).status).toBe(
      413,
    );
  });
});
