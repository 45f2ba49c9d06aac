// `responses: 'auto'`, for values that are no placeholders.

import { describe, expect, it } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { NAME, standIn } from '../ner/support.js';
import { JSON_TYPE, SSE } from '../support/upstream.js';
import { CHAT_END, chatArguments, parseEvents, sse, toolChunk } from '../support/wire.js';
import { KEY, responseStream } from './support.js';

const MADE_UP = 'nora.vik@kelt.org';
/** It is a finding only after its label. */
const SHOWN = 'Tr4vel9Kite';
const PRIVATE = { tools: [{ type: 'file_search', vector_store_ids: ['vs_1'] }] };
const answer = (text) => ({ text });
const call = (input) => ({ call: JSON.stringify(input) });

describe.each([
  ['whole', false],
  ['streamed', true],
])('%s', (_, stream) => {
  async function exchange(request, output, { mask = {}, scanner = {}, ...options } = {}) {
    const events = responseStream('resp_1', output);
    const body = stream ? events : JSON.stringify(parseEvents(events).at(-1).response);
    const findings = [];
    const fetch = createFetch(createScanner(scanner), {
      mask: { key: KEY, ...mask },
      fetch: async () => new Response(body, { headers: stream ? SSE : JSON_TYPE }),
      onFinding: (finding) => findings.push(finding),
      ...options,
    });
    const init = {
      method: 'POST',
      body: JSON.stringify({ model: 'm', input: `Sign in as mira / ${SHOWN}`, ...request }),
    };
    const got = await (await fetch('http://127.0.0.1/v1/responses', init)).text();
    const [item] = (stream ? parseEvents(got).at(-1).response : JSON.parse(got)).output ?? [];
    return { text: item?.arguments ?? item?.content[0].text ?? got, got, findings };
  }

  it.each([
    ['a shown value in an answer', {}, answer(`The password is ${SHOWN}.`), {}],
    ['a shown value in a call', PRIVATE, call({ password: SHOWN }), {}],
    [
      'a shown value in a call that streams',
      {},
      call({ text: `password: ${SHOWN} ok` }),
      { tools: 'stream' },
    ],
    ['a made-up value in a call', {}, call({ to: MADE_UP }), {}],
    [
      'a made-up value, where only another tool has a mode',
      {},
      call({ to: MADE_UP }),
      { tools: { other: 'hold' } },
    ],
    ['a name, with no private source', {}, answer(`Ask ${NAME}.`), { ner: standIn() }],
  ])('leaves %s', async (_, request, output, options) => {
    const { text, got } = await exchange(request, output, options);
    expect(text).toBe(output.text ?? output.call);
    expect(got).not.toContain('<');
  });

  it.each([
    ['a new value in an answer', {}, answer(MADE_UP), {}],
    [
      'a value that only the system prompt shows',
      { input: 'Hi', instructions: SHOWN },
      answer(`password: ${SHOWN}`),
      {},
    ],
    ['a part of a shown word', { input: `x${SHOWN}` }, answer(`password: ${SHOWN}`), {}],
    ['a new value in a call, with a private source', PRIVATE, call({ to: MADE_UP }), {}],
    [
      'the same, after history that is not known',
      { previous_response_id: 'r' },
      call({ to: MADE_UP }),
      { mask: { onExpired() {} } },
    ],
    ['the same, with a mode for the tool', {}, call({ to: MADE_UP }), { tools: { send_email: 'hold' } }],
    ['the same, with a mode for all tools', {}, call({ to: MADE_UP }), { tools: 'stream' }],
    ['the same, with responses: redact', {}, call({ to: MADE_UP }), { mask: { responses: 'redact' } }],
    [
      'what restoreTools withholds',
      {},
      call({ password: SHOWN, to: MADE_UP }),
      { mask: { restoreTools: ['other'] } },
    ],
    ['what neverRestore withholds', {}, call({ password: SHOWN }), { mask: { neverRestore: ['password'] } }],
    ['a name, with a private source', PRIVATE, answer(`Ask ${NAME}.`), { ner: standIn() }],
  ])('redacts %s', async (_, request, output, options) => {
    const { text } = await exchange(request, output, options);
    expect(text).toMatch(/<[A-Z_]+>/);
    for (const value of [MADE_UP, SHOWN, NAME]) expect(text).not.toContain(value);
  });

  it('reports a made-up value once, and a shown one not at all', async () => {
    const { findings } = await exchange({}, call({ to: MADE_UP, password: SHOWN }));
    expect(findings).toMatchObject([{ entity: 'EMAIL_ADDRESS', tool: 'send_email', isLeft: true }]);
  });

  it('does not leave a denied term as made up', () => {
    const scanner = createScanner().with({ deny: { PROJECT: ['Blue Heron'] } });
    const vault = scanner.vault({ key: KEY });
    vault.request(Buffer.from('{"messages":[{"role":"user","content":"Hi"}]}'), 'openai-chat');
    const input = sse(toolChunk(JSON.stringify({ q: 'blue heron', to: MADE_UP }))) + CHAT_END;
    const wire = scanner.wire('openai-chat', { vault });
    const output = String(Buffer.concat([...wire.push(Buffer.from(input)), ...wire.end()]));
    expect(JSON.parse(chatArguments(output))).toEqual({ q: '<PROJECT>', to: MADE_UP });
  });

  it('still blocks', async () => {
    const { got } = await exchange({}, call({ to: MADE_UP }), {
      scanner: { operators: { EMAIL_ADDRESS: 'block' } },
    });
    expect([got.includes('content_filter'), got.includes(MADE_UP)]).toEqual([true, false]);
  });
});

it('masks a name that is an everyday word only where the model finds it', async () => {
  const judge = (text) =>
    text.startsWith('I am Will') ? [{ entity: 'PERSON', start: 5, end: 9, score: 1 }] : [];
  const fetch = createFetch(createScanner(), {
    mask: { key: KEY },
    ner: standIn({ judge }),
    fetch: async (_, { body }) => new Response(btoa(body.replace(/PERSON_\w+/g, '*'))),
  });
  const messages = ['I am Will.', 'Will it rain?'].map((content) => ({ role: 'user', content }));
  const sent = await fetch('http://127.0.0.1/v1/chat/completions', {
    method: 'POST',
    body: JSON.stringify({ model: 'm', messages }),
  });
  expect(JSON.parse(atob(await sent.text())).messages.map(({ content }) => content)).toEqual([
    'I am *.',
    'Will it rain?',
  ]);
});
