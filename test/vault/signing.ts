// A provider in Anthropic's format that signs its thinking, and refuses a turn or a prefix that has changed.

import { createHash } from 'node:crypto';
import Anthropic from '@anthropic-ai/sdk';
import { JSON_TYPE, SSE } from '../support/upstream.js';
import { typedSse } from '../support/wire.js';
import { inPieces } from './support.js';

const blocksOf = ({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);

/** What the model reads of a turn. */
export const readOf = (message) =>
  JSON.stringify(
    blocksOf(message).map(({ thinking, text, input, content }) => thinking ?? text ?? input ?? content),
  );

const sign = (before, turn) =>
  createHash('sha256')
    .update([...before, turn].map(readOf).join('\n'))
    .digest('base64');

function* eventsOf(block, index) {
  const delta = (fields) => ({ type: 'content_block_delta', index, delta: fields });
  const empty = { thinking: { thinking: '', signature: '' }, text: { text: '' }, tool_use: { input: {} } };
  yield { type: 'content_block_start', index, content_block: { ...block, ...empty[block.type] } };
  for (const piece of inPieces(block.thinking ?? block.text ?? JSON.stringify(block.input), 7))
    yield delta(
      block.input
        ? { type: 'input_json_delta', partial_json: piece }
        : { type: `${block.type}_delta`, [block.type]: piece },
    );
  if (block.signature) yield delta({ type: 'signature_delta', signature: block.signature });
  yield { type: 'content_block_stop', index };
}

/** A `fetch`. `answer(request)` gives the blocks of its response. */
export function signingProvider(answer) {
  const requests = [];
  async function provider(url, init) {
    const request = JSON.parse(await new Request(url, init).text());
    const { messages, stream } = request;
    requests.push(request);
    for (const [at, message] of messages.entries()) {
      const { signature } = blocksOf(message).find(({ type }) => type === 'thinking') ?? {};
      if (signature === undefined || signature === sign(messages.slice(0, at), message)) continue;
      const error = { type: 'invalid_request_error', message: `Turn ${at} is not as it was signed` };
      return Response.json({ type: 'error', error }, { status: 400 });
    }
    const content = answer(request);
    for (const block of content) if (block.type === 'thinking') block.signature = sign(messages, { content });
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = { id: 'msg_1', type: 'message', role: 'assistant', model: 'm', content, usage };
    if (!stream)
      return new Response(JSON.stringify({ ...message, stop_reason: 'end_turn' }), { headers: JSON_TYPE });
    const events = typedSse(
      { type: 'message_start', message: { ...message, content: [] } },
      ...content.flatMap((block, index) => [...eventsOf(block, index)]),
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage },
      { type: 'message_stop' },
    );
    return new Response(events, { headers: SSE });
  }
  return Object.assign(provider, { requests });
}

/** The blocks of the answer, through the official client. */
export async function ask(fetch, messages, stream = false, headers = {}, baseURL = 'http://127.0.0.1') {
  const client = new Anthropic({ baseURL, apiKey: 'dummy', maxRetries: 0, fetch, defaultHeaders: headers });
  const request = { model: 'm', max_tokens: 99, messages };
  const { content } = await (stream
    ? client.messages.stream(request).finalMessage()
    : client.messages.create(request));
  return JSON.parse(JSON.stringify(content));
}
