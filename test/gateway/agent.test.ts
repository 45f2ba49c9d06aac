// A scripted coding agent, through the proxy.

import Anthropic from '@anthropic-ai/sdk';
import { expect, it } from 'vitest';
import { respond, SSE, startPair } from '../support/upstream.js';
import { typedSse } from '../support/wire.js';

const FILE = 'const TEST_CARD = 4242424242424242;\nconst OWNER = "ana@norvale.com";\n';
const THINKING = 'The test needs 4242424242424242 and ana@norvale.com.';
const EDIT = {
  path: 'a.js',
  old_string: 'TEST_CARD = 4242424242424242',
  new_string: 'TEST_CARD = 4000056655665556',
};

const inPieces = (text) => text.match(/[\s\S]{1,5}/g);
const block = (content_block, deltas) => ({ content_block, deltas });
const call = (name, input) =>
  block(
    { type: 'tool_use', id: `t_${name}`, name, input: {} },
    inPieces(JSON.stringify(input)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
  );
const say = (text) =>
  block(
    { type: 'text', text: '' },
    inPieces(text).map((piece) => ({ type: 'text_delta', text: piece })),
  );
const think = block({ type: 'thinking', thinking: '' }, [
  ...inPieces(THINKING).map((thinking) => ({ type: 'thinking_delta', thinking })),
  { type: 'signature_delta', signature: 'c2ln' },
]);

const turn = (stop_reason, ...blocks) =>
  typedSse(
    { type: 'message_start', message: { id: 'm', role: 'assistant', content: [], usage: {} } },
    ...blocks.flatMap(({ content_block, deltas }, index) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  );

/** Like the real service, it refuses a thinking block that has changed. */
function upstream(response, { body }) {
  const [, earlier] = JSON.parse(body).messages;
  const calls = [
    call('write_file', { path: 'a.js', content: FILE }),
    call('edit_file', EDIT),
    call('web_search', { query: 'ana@norvale.com' }),
  ];
  if (earlier === undefined)
    return respond(turn('tool_use', think, say('I will write the file.'), ...calls), SSE)(response);
  const isIntact = earlier.content[0].thinking === THINKING && earlier.content[0].signature === 'c2ln';
  return isIntact
    ? respond(turn('end_turn', say('Done, for ana@norvale.com.')), SSE)(response)
    : respond('{}', {}, 400)(response);
}

it.each([
  ['with mask', { mask: { key: 'k'.repeat(32) } }, 'ana@norvale.com'],
  [
    'with its file tools passed',
    { thinking: 'keep', tools: { '*': 'stream', write_file: 'pass', edit_file: 'pass' } },
    '<EMAIL_ADDRESS>',
  ],
])('writes and edits a file byte for byte, and takes a second turn, %s', async (_, settings, query) => {
  const { url } = await startPair(upstream, settings);
  const client = new Anthropic({ baseURL: url, apiKey: 'test', maxRetries: 0 });
  const messages = [{ role: 'user', content: 'Write a test' }];
  const ask = () => client.messages.stream({ model: 'm', max_tokens: 99, messages }).finalMessage();

  const { content } = await ask();
  const [write, edit, search] = content.flatMap(({ input }) => input ?? []);
  expect(write.content.replace(edit.old_string, edit.new_string)).toBe(
    FILE.replace('4242424242424242', '4000056655665556'),
  );
  expect(search).toEqual({ query });
  messages.push({ role: 'assistant', content }, { role: 'user', content: 'Done' });
  expect((await ask()).content[0].text).toBe('Done, for <EMAIL_ADDRESS>.');
});
