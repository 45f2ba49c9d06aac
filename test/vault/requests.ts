// Random requests, and what masking makes of them.

import fc from 'fast-check';
import { createFetch, createScanner } from '../../src/index.js';
import { EMAIL, KEY, PLACEHOLDERS, vaultOf } from './support.js';

export const scanner = createScanner().with({ deny: { PROJECT: ['Blue Héron'] } });
export const user = (content) => ({ role: 'user', content });
const base64 = (text) => Buffer.from(text).toString('base64');

const PARTS = [
  EMAIL,
  'ana%40norvale.com',
  'bo&#64;norvale.com',
  vaultOf().mask(EMAIL),
  'PHONE_NUMBER_k3f9a2bc7dq4',
  '(415) 867-5309',
  '4158675309',
  'SSN: 412557301',
  '412557301',
  '412-55-7301',
  '4539 1488 0343 6467',
  'password=Xk9#mP2vL',
  'Xk9#mP2vL',
  'Blue Heron',
  'Ysolde Marwick',
  'name,ssn\nA,412557302\n',
  'Please write to',
  'é😀中',
  '"',
  '\\',
  '. ',
];
export const texts = fc
  .array(fc.tuple(fc.constantFrom(...PARTS), fc.constantFrom(' ', ' ', '\n', ', ', '')), { maxLength: 14 })
  .map((parts) => parts.flat().join(''));
const data = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    texts,
    fc.constantFrom(412557301, 4539148803436467, 7, null),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('ssn', 'note', EMAIL), tie('value')),
    tie('value').map((value) => JSON.stringify(value)),
  ),
})).value;
export const messages = fc.oneof(
  texts.map(user),
  fc.array(texts, { maxLength: 3 }).map((parts) => user(parts.map((text) => ({ type: 'text', text })))),
  texts.map((text) => user([{ type: 'file', file: { file_data: `data:text/csv;base64,${base64(text)}` } }])),
  data.map((value) => ({ role: 'tool', tool_call_id: 'c', content: JSON.stringify(value) })),
  data.map((value) => ({
    role: 'assistant',
    tool_calls: [
      { id: 'c', type: 'function', function: { name: 'f', arguments: JSON.stringify({ value }) } },
    ],
  })),
);
const tools = fc.tuple(texts, texts).map(([description, choice]) => ({
  type: 'function',
  function: {
    name: 'f',
    description,
    parameters: { properties: { to: { enum: [choice], format: 'email' } } },
  },
}));
export const inAscii = (json) =>
  json.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
export const bodies = fc
  .tuple(fc.array(messages, { minLength: 1, maxLength: 4 }), fc.array(tools, { maxLength: 2 }), fc.boolean())
  .map(([messages, tools, isAscii]) =>
    (isAscii ? inAscii : String)(JSON.stringify({ model: 'm', messages, tools })),
  );

/** Upstream answers with all the placeholders that it got. The second request meets what the scope remembers. */
export async function exchanges(requests, options, own = scanner) {
  const seen = { sent: [], answers: [], reports: [] };
  const send = createFetch(own, {
    mask: { key: KEY },
    onReport: ({ state, findings, counts }) => seen.reports.push({ state, findings, counts }),
    async fetch(_, { body }) {
      seen.sent.push(body);
      const content = (body.match(PLACEHOLDERS) ?? []).join(' ');
      return Response.json({ object: 'chat.completion', choices: [{ index: 0, message: { content } }] });
    },
    ...options,
  });
  for (const body of requests) {
    const response = await send('http://upstream.invalid/v1/chat/completions', { method: 'POST', body });
    seen.answers.push(await response.text());
  }
  return seen;
}
