import { describe, expect, it } from 'vitest';
import { defaultScanner } from '../support/wire.js';
import { maskRequest, PLACEHOLDERS, vaultOf } from './support.js';

const CARD = 4532015112830366;
const call = (input) => ({ role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'pay', input }] });

function restored(vault, content) {
  const body = Buffer.from(JSON.stringify({ type: 'message', role: 'assistant', content }));
  return JSON.parse(Buffer.from(defaultScanner.body(body, 'anthropic', { vault }).body).toString()).content;
}

describe.each([
  ['a number first', { card: CARD, label: `${CARD}` }],
  ['a string first', { label: `${CARD}`, card: CARD }],
])('a value that a request has as %s, and then as the other', (_, record) => {
  it.each([
    ['a call', call(record)],
    ['a JSON text', { role: 'user', content: JSON.stringify(record) }],
    ['JSON in prose', { role: 'user', content: `See ${JSON.stringify(record)}` }],
  ])('goes back as the model wrote it, after %s', (_, first) => {
    const vault = vaultOf();
    const sent = maskRequest(vault, { messages: [first] }, 'anthropic').json;
    for (const placeholder of JSON.stringify(sent).match(PLACEHOLDERS)) {
      const answer = (card, label) => [
        { type: 'text', text: `It is ${label}, as in ${JSON.stringify({ card, label })}` },
        ...call({ card, label, note: `Card ${label}` }).content,
      ];
      const content = restored(vault, answer(placeholder, placeholder));
      expect(content).toEqual(answer(CARD, `${CARD}`));
      const next = maskRequest(vaultOf(), { messages: [first, { role: 'assistant', content }] }, 'anthropic');
      expect(next.json.messages[1].content).toEqual(answer(placeholder, placeholder));
    }
  });

  it('keeps both types when it is saved', () => {
    const vault = vaultOf();
    const { input } = maskRequest(vault, { messages: [call(record)] }, 'anthropic').json.messages[0]
      .content[0];
    const later = vaultOf();
    for (const entry of JSON.parse(JSON.stringify([...vault.entries]))) later.entries.add(entry);
    expect(restored(later, call(input).content)[0].input).toEqual(record);
  });
});

it('keeps the two placeholders of saved history that has one for each type', () => {
  const vault = vaultOf();
  const entry = { entity: 'CREDIT_CARD', name: 'CREDIT_CARD', value: `${CARD}`, holders: ['user'] };
  vault.entries.add({ ...entry, code: 'a1b2c3d4e5f6', isNumber: false });
  vault.entries.add({ ...entry, code: 'g7h8j9k1m2n3', isNumber: true });
  const masked = '{"a":"CREDIT_CARD_g7h8j9k1m2n3","b":"CREDIT_CARD_a1b2c3d4e5f6"}';
  expect(vault.restore(masked)).toBe(`{"a":${CARD},"b":"${CARD}"}`);
  expect(vault.mask(`{"a":${CARD},"b":"${CARD}"}`)).toBe(masked);
});

it('masks a long list of numbers in an unknown field as it does a short one', () => {
  const masked = (length) => {
    const rows = [[4539148803436467, 0.25], Array.from({ length }, (_, at) => at)];
    return maskRequest(vaultOf(), { messages: [], rows }, 'openai-chat').json.rows[0];
  };
  expect(masked(5000)).toEqual(masked(5));
  expect(masked(5000)).toEqual([expect.stringMatching(/^CREDIT_CARD_/), 0.25]);
});
