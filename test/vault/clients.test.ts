// A support bot's three turns on the official clients: it asks for a mail to be sent, gives the tool's result,
// and asks once more.

import Anthropic from '@anthropic-ai/sdk';
import { generateText, jsonSchema, stepCountIs, streamText, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { createAiSdkMiddleware, createFetch } from '../../src/index.js';
import { withCode } from '../support/scanners.js';
import { respond, SSE, startPair, startUpstream } from '../support/upstream.js';
import {
  blockingScanner,
  CARD,
  chunk,
  defaultScanner,
  SSN,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { EMAIL, inPieces, KEY, PLACEHOLDERS, responseStream } from './support.js';

const ASKED = `Send the receipt for ${CARD} to ${EMAIL}`;
const ANSWER = `Sent to ${EMAIL}.`;
const mask = { key: KEY, scope: 'customer' };

function sendEmail({ to }) {
  if (!/^[^@\s]+@[^@\s]+\.[a-z]+$/.test(to)) throw new Error('"to" is no email address');
  return JSON.stringify({ deliveredTo: to });
}

/** Plays the model. It never sees a value, and what it saw or wrote before comes back unchanged. */
function script() {
  let history = [];
  const turns = [];
  const next = (messages) => {
    const json = JSON.stringify(messages);
    expect(json).not.toMatch(/norvale|4929/);
    expect(messages.slice(0, history.length)).toEqual(history);
    for (const { call, text } of turns) expect(json.replaceAll('\\', '')).toContain(call ?? text);
    history = messages;
    const to = json.match(PLACEHOLDERS).find((each) => each.startsWith('EMAIL'));
    turns.push(turns.length === 0 ? { call: JSON.stringify({ to }), to } : { text: `Sent to ${to}.`, to });
    return turns.at(-1);
  };
  return { next, turns };
}

const ROUTES = {
  proxy: async (handler) => ({ baseURL: (await startPair(handler, { mask })).url }),
  fetch: async (handler) => ({
    baseURL: (await startUpstream(handler)).url,
    fetch: createFetch(defaultScanner, { mask, tools: 'stream' }),
  }),
};

describe.each(Object.entries(ROUTES))('through the %s', (_, route) => {
  async function connect(Client, field, write) {
    const model = script();
    const handler = (response, { body }) =>
      respond(write(model.next(JSON.parse(body)[field])), SSE)(response);
    return new Client({ ...(await route(handler)), apiKey: 'test', maxRetries: 0 });
  }

  it("OpenAI's chat", async () => {
    const start = { index: 0, id: 'c', type: 'function', function: { name: 'send_email', arguments: '' } };
    const client = await connect(OpenAI, 'messages', ({ call, text }) =>
      sse(
        chunk({ role: 'assistant', ...(call && { tool_calls: [start] }) }),
        ...inPieces(call ?? text).map((piece) => (call ? toolChunk(piece) : chunk({ content: piece }))),
        chunk({}, { finish_reason: call ? 'tool_calls' : 'stop' }),
        '[DONE]',
      ),
    );
    const messages = [];
    const say = async (message) => {
      messages.push(message);
      messages.push(await client.chat.completions.stream({ model: 'm', messages }).finalMessage());
      return messages.at(-1);
    };
    const { tool_calls } = await say({ role: 'user', content: ASKED });
    const content = sendEmail(JSON.parse(tool_calls[0].function.arguments));
    expect((await say({ role: 'tool', tool_call_id: 'c', content })).content).toBe(ANSWER);
    expect((await say({ role: 'user', content: 'Where to?' })).content).toBe(ANSWER);
  });

  it("OpenAI's Responses", async () => {
    const client = await connect(OpenAI, 'input', (turn) => responseStream('resp_1', turn));
    const input = [];
    const say = async (item) => {
      input.push(item);
      input.push(
        ...(await client.responses.stream({ model: 'm', input, store: false }).finalResponse()).output,
      );
      return input.at(-1);
    };
    const output = sendEmail(JSON.parse((await say({ role: 'user', content: ASKED })).arguments));
    expect((await say({ type: 'function_call_output', call_id: 'c', output })).content[0].text).toBe(ANSWER);
    expect((await say({ role: 'user', content: 'Where to?' })).content[0].text).toBe(ANSWER);
  });

  it("Anthropic's messages, with signed thinking", async () => {
    const blockOf = (index, content_block, deltas) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
    const client = await connect(Anthropic, 'messages', ({ call, text, to }) =>
      typedSse(
        { type: 'message_start', message: { id: 'm', role: 'assistant', content: [], usage: {} } },
        ...blockOf(0, { type: 'thinking', thinking: '' }, [
          { type: 'thinking_delta', thinking: `It goes to ${to}` },
          { type: 'signature_delta', signature: 'c2ln' },
        ]),
        ...(call
          ? blockOf(
              1,
              { type: 'tool_use', id: 'c', name: 'send_email', input: {} },
              inPieces(call).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
            )
          : blockOf(
              1,
              { type: 'text', text: '' },
              inPieces(text).map((piece) => ({ type: 'text_delta', text: piece })),
            )),
        { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1 } },
        { type: 'message_stop' },
      ),
    );
    const messages = [];
    const say = async (asked) => {
      messages.push({ role: 'user', content: asked });
      const { content } = await client.messages
        .stream({ model: 'm', max_tokens: 9, messages })
        .finalMessage();
      messages.push({ role: 'assistant', content });
      expect(content[0].thinking).toMatch(/^It goes to EMAIL_ADDRESS_\w{12}$/);
      return content[1];
    };
    const content = sendEmail((await say(ASKED)).input);
    expect((await say([{ type: 'tool_result', tool_use_id: 'c', content }])).text).toBe(ANSWER);
    expect((await say('Where to?')).text).toBe(ANSWER);
  });
});

describe("the AI SDK's middleware", () => {
  const usage = { inputTokens: {}, outputTokens: {} };
  const ending = (unified) => ({ finishReason: { unified, raw: undefined }, usage });

  function modelOf(answer, options = { mask }, scanner = defaultScanner) {
    const generate = (params) => {
      const { call, text, id } = answer(params);
      const part = call
        ? { type: 'tool-call', toolCallId: 'c', toolName: 'send_email', input: call }
        : { type: 'text', text };
      return { content: [part], warnings: [], response: { id }, ...ending(call ? 'tool-calls' : 'stop') };
    };
    const stream = (params) => {
      const {
        content: [part],
        response,
        finishReason,
      } = generate(params);
      const deltas = inPieces(part.text ?? ' ').map((delta) => ({ type: 'text-delta', id: '0', delta }));
      const parts = part.text
        ? [{ type: 'text-start', id: '0' }, ...deltas, { type: 'text-end', id: '0' }]
        : [part];
      return {
        stream: ReadableStream.from([
          { type: 'response-metadata', ...response },
          ...parts,
          { type: 'finish', finishReason, usage },
        ]),
      };
    };
    const model = new MockLanguageModelV3({
      doGenerate: async (params) => generate(params),
      doStream: async (params) => stream(params),
    });
    return wrapLanguageModel({ model, middleware: createAiSdkMiddleware(scanner, options) });
  }

  describe.each([generateText, streamText])('in $name', (run) => {
    it('holds the conversation', async () => {
      const { next, turns } = script();
      const model = modelOf(({ prompt }) => next(JSON.parse(JSON.stringify(prompt))));
      const validate = (value) => (sendEmail(value) ? { success: true, value } : { success: false });
      const tools = {
        send_email: { inputSchema: jsonSchema({ type: 'object' }, { validate }), execute: sendEmail },
      };
      const messages = [{ role: 'user', content: ASKED }];
      const first = await run({ model, tools, messages, stopWhen: stepCountIs(2) });
      expect(await first.text).toBe(ANSWER);
      expect((await first.steps)[0].toolResults[0].output).toContain(EMAIL);
      messages.push(...(await (first.responseMessages ?? (await first.response).messages)), {
        role: 'user',
        content: 'Where to?',
      });
      expect(await (await run({ model, tools, messages })).text).toBe(ANSWER);
      expect(turns).toHaveLength(3);
    });

    it('restores history that the provider keeps', async () => {
      let kept = '';
      const model = modelOf(({ prompt }) => {
        kept ||= JSON.stringify(prompt).match(PLACEHOLDERS)[0];
        return { id: 'resp_1', text: kept };
      });
      await (await run({ model, prompt: EMAIL })).text;
      const providerOptions = { openai: { previousResponseId: 'resp_1' } };
      expect(await (await run({ model, prompt: 'Again', providerOptions })).text).toBe(EMAIL);
    });
  });

  it('does not call the model with a prompt that is blocked', async () => {
    const model = modelOf(() => expect.unreachable(), { mask }, blockingScanner);
    await expect(generateText({ model, prompt: SSN })).rejects.toEqual(withCode('BLOCKED'));
  });

  it('leaves images and signed reasoning as they are', async () => {
    const content = [
      { type: 'reasoning', text: EMAIL, providerOptions: { anthropic: { signature: 'c2ln' } } },
      { type: 'file', mediaType: 'image/png', data: new Uint8Array([1, 2]) },
    ];
    let seen = {};
    const model = modelOf((given) => {
      seen = given;
      return { text: 'ok' };
    });
    // AI SDK 7 tags a file's data, and takes the tag off for an older model.
    const [signed, file] = content;
    const isTagged = model.specificationVersion === 'v4';
    const sent = isTagged ? { ...file, data: { type: 'data', data: file.data } } : file;
    const params = {
      prompt: [{ role: 'assistant', content: [signed, sent, { type: 'reasoning', text: EMAIL }] }],
      tools: [{ description: EMAIL }],
    };
    await model.doGenerate(params);
    expect(seen.tools).toEqual([{ description: expect.stringMatching(PLACEHOLDERS) }]);
    expect(seen.prompt[0].content).toEqual([
      ...content,
      { type: 'reasoning', text: expect.stringMatching(PLACEHOLDERS) },
    ]);
  });
});
