import { once } from 'node:events';
import { createServer } from 'node:http';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import { DefaultChatTransport, readUIMessageStream } from 'ai';
import { Ollama } from 'ollama';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { FrameDecoder } from '../../src/wire/index.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import {
  blockingScanner,
  defaultScanner,
  parseEvents,
  run,
  SSN,
  samples,
  serialize,
} from '../support/wire.js';
import { plant } from '../support/wire-plant.js';

let served: Uint8Array;
let url: string;
const server = createServer((request, response) => {
  request.resume();
  response.writeHead(200, { 'content-type': 'text/event-stream' }).end(served);
});

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${server.address().port}`;
});
afterAll(() => {
  server.closeAllConnections();
  server.close();
});

async function collect(stream) {
  const items = [];
  for await (const item of await stream) items.push(item);
  return items;
}

const joined = (items, pick) => items.map((item) => pick(item) ?? '').join('');
const openai = () => new OpenAI({ baseURL: url, apiKey: 'test', maxRetries: 0 });
const question = { model: 'm', messages: [{ role: 'user' as const, content: 'hi' }] };

/** What each official client makes of the served stream. */
const CLIENTS = {
  async 'openai-chat'() {
    const { choices } = await openai().chat.completions.stream(question).finalChatCompletion();
    const [{ message, finish_reason }] = choices;
    const calls = (message.tool_calls ?? []).map((call) => JSON.parse(call.function.arguments || 'null'));
    return { text: message.content ?? '', calls: calls.filter(Boolean), stop: finish_reason };
  },
  async 'openai-completions'() {
    const chunks = await collect(openai().completions.create({ model: 'm', prompt: 'hi', stream: true }));
    return {
      text: joined(chunks, ({ choices }) => choices[0].text),
      calls: [],
      stop: chunks.at(-1).choices[0].finish_reason,
    };
  },
  async 'openai-responses'() {
    const response = await openai().responses.stream({ model: 'm', input: 'hi' }).finalResponse();
    const output = response.output;
    return {
      text: joined(output, (item) => item.content?.[0]?.text),
      calls: output.filter((item) => item.arguments).map((item) => JSON.parse(item.arguments)),
      stop: response.incomplete_details?.reason ?? response.status,
    };
  },
  async anthropic() {
    const client = new Anthropic({ baseURL: url, apiKey: 'test', maxRetries: 0 });
    const { content, stop_reason } = await client.messages
      .stream({ ...question, max_tokens: 9 })
      .finalMessage();
    const calls = content.flatMap((block) => block.input ?? []);
    return { text: joined(content, (block) => block.text), calls, stop: stop_reason };
  },
  async gemini() {
    const client = new GoogleGenAI({ apiKey: 'test', vertexai: false, httpOptions: { baseUrl: url } });
    const chunks = await collect(client.models.generateContentStream({ model: 'm', contents: 'hi' }));
    const parts = chunks.flatMap(({ candidates }) => candidates[0].content.parts);
    return {
      text: joined(parts, (part) => (part.thought ? '' : part.text)),
      calls: parts.flatMap((part) => part.functionCall?.args ?? []),
      stop: chunks.at(-1).candidates[0].finishReason,
    };
  },
  async ollama() {
    const chunks = await collect(new Ollama({ host: url }).chat({ ...question, stream: true }));
    const calls = chunks
      .flatMap(({ message }) => message.tool_calls ?? [])
      .map((call) => call.function.arguments);
    return { text: joined(chunks, ({ message }) => message.content), calls, stop: chunks.at(-1).done_reason };
  },
  async 'ai-sdk-ui'() {
    const request = { chatId: 'c', trigger: 'submit-message', messages: [] };
    const [stream, copy] = (await new DefaultChatTransport({ api: url }).sendMessages(request)).tee();
    const [messages, chunks] = await Promise.all(
      [readUIMessageStream({ stream, terminateOnError: true }), copy].map(collect),
    );
    const parts = messages.at(-1)?.parts ?? [];
    expect(parts.filter(({ state }) => state === 'streaming')).toEqual([]);
    return {
      text: joined(parts, (part) => (part.type === 'text' ? part.text : '')),
      calls: parts.flatMap((part) => part.input ?? []),
      stop: chunks.at(-1).finishReason,
    };
  },
};

function readWith(format, bytes) {
  served = bytes;
  return CLIENTS[format]();
}

const planted = (stream, pieces) =>
  Buffer.from(serialize(plant(stream, parseEvents(stream.bytes), pieces).events, stream.bytes));

async function expectRedacted(stream) {
  const input = planted(stream, ['412-', '55-', '7301']);
  const unredacted = JSON.stringify(await readWith(stream.format, input));
  const redacted = await readWith(stream.format, run(stream.format, input, { size: 100 }).output);
  expect(redacted).toEqual(JSON.parse(unredacted.replaceAll(SSN, '<US_SSN>')));
  return redacted;
}

describe.for([
  ['openai-chat/reasoning-tool.sse', 'content_filter', 'weather'],
  ['openai-completions/prose.sse', 'content_filter', 'plan'],
  ['openai-responses/reasoning-text-tool.sse', 'content_filter', 'plan'],
  ['anthropic/thinking-text-tool.sse', 'refusal', 'plan'],
  ['gemini/thought-text-tool.sse', 'SPII', 'plan'],
  ['ollama/chat.ndjson', 'content_filter', 'plan'],
  ['ai-sdk-ui/reasoning-text-tool.sse', 'content-filter', 'plan'],
])('the official client, on %s,', ([name, blockReason, word]) => {
  const stream = samples().find((sample) => sample.name === name)!;
  const { format, bytes } = stream;
  const frames = new FrameDecoder(format).push(bytes).map((frame) => frame.bytes);
  const blocking = (text) =>
    createScanner({
      entities: [],
      recognizers: [{ entity: 'X', patterns: [text] }],
      operators: { X: 'block' },
    });

  it('reads redacted text and tool calls', async () => {
    const { text, calls } = await expectRedacted(stream);
    expect(text).toContain('SSN <US_SSN> and');
    expect(calls.map(({ memo }) => memo)).toEqual(format === 'openai-completions' ? [] : ['a\n<US_SSN>']);
  });

  it('reads the safe text and the reason of a blocked answer', async () => {
    const { text } = await readWith(format, bytes);
    const blocked = await readWith(format, run(format, bytes, { scanner: blocking(word) }).output);
    expect(blocked).toEqual({ text: text.slice(0, text.indexOf(word)), calls: [], stop: blockReason });
  });

  it('reads a stream that is blocked at once', async () => {
    const first = format === 'ollama' ? `{"error":"${SSN}"}\n` : `: ${SSN}\n\n`;
    const blocked = await readWith(format, run(format, first, { scanner: blockingScanner }).output);
    expect(blocked).toEqual({ text: '', calls: [], stop: blockReason });
  });

  it.skipIf(format === 'openai-completions')('gets no arguments of a blocked tool call', async () => {
    const { calls, stop } = await readWith(
      format,
      run(format, bytes, { scanner: blocking('Lisbon') }).output,
    );
    expect([calls.flatMap(Object.keys), stop]).toEqual([[], blockReason]);
  });

  it('throws the cause of a failure', async () => {
    const broken = Buffer.concat([
      ...frames.slice(0, 9),
      Buffer.from(format === 'ollama' ? '{,\n' : 'data: {,\n\n'),
    ]);
    await expect(readWith(format, run(format, broken).output)).rejects.toThrow('broken JSON');
  });

  it('ignores keep-alives', async () => {
    const wire = defaultScanner.wire(format);
    const kept = frames.flatMap((frame) => [wire.keepAlive() ?? new Uint8Array(), ...wire.push(frame)]);
    expect(await readWith(format, Buffer.concat([...kept, ...wire.end()]))).toEqual(
      await readWith(format, bytes),
    );
  });
});

describeCorpus('the openai client, on recordings,', () => {
  // The client throws on these with or without redaction: they end in an error or lack a role or a finish.
  const unreadable = /error|audio|mistral|edited/;
  it.for(recordings('openai-chat').filter(({ name }) => !unreadable.test(name)))(
    'reads $name redacted',
    async (stream) => {
      await expectRedacted(stream);
    },
  );
});

describe('splitFrames', () => {
  const last = (items, pick) => items.map(pick).findLast(Boolean);
  /** All that a client puts together, with citations and usage. */
  const WHOLE = {
    ...CLIENTS,
    'openai-chat': () => openai().chat.completions.stream(question).finalChatCompletion(),
    'openai-responses': () => openai().responses.stream({ model: 'm', input: 'hi' }).finalResponse(),
    anthropic: () =>
      new Anthropic({ baseURL: url, apiKey: 'test' }).messages
        .stream({ ...question, max_tokens: 9 })
        .finalMessage(),
    async gemini() {
      const client = new GoogleGenAI({ apiKey: 'test', vertexai: false, httpOptions: { baseUrl: url } });
      const chunks = await collect(client.models.generateContentStream({ model: 'm', contents: 'hi' }));
      const candidates = chunks.flatMap((each) => each.candidates ?? []);
      const parts = candidates.flatMap(({ content }) => content?.parts ?? []);
      return {
        texts: [true, false].map((isThought) =>
          joined(parts, (part) => (Boolean(part.thought) === isThought ? part.text : '')),
        ),
        others: parts.filter((part) => part.text === undefined || part.thoughtSignature),
        citations: candidates
          .flatMap((each) => each.groundingMetadata ?? each.citationMetadata ?? [])
          .filter((each) => Object.keys(each).length > 0),
        usage: last(chunks, (each) => each.usageMetadata),
      };
    },
  };

  async function expectSame(stream) {
    const read = (splitFrames) => {
      served = run(stream.format, planted(stream, ['412-', '55-', '7301']), { splitFrames }).output;
      // An error is the same with and without it, and some clients add a random id.
      return WHOLE[stream.format]().then(
        (result) => JSON.stringify(result).replace(/call_[\w-]+/g, ''),
        String,
      );
    };
    expect(await read(true)).toBe(await read(false));
  }

  // The official clients read no JSON array, and DashScope has none.
  const isReadable = ({ format, name }) => format in WHOLE && !name.endsWith('.json');
  it.for(samples().filter(isReadable))('changes nothing for the client on $name', expectSame);
  describeCorpus('on recordings', () => {
    it.for(recordings().filter(isReadable))('changes nothing for the client on $name', expectSame);
  });
});
