// Every adapter and the proxy, before one kind of upstream and behind one kind of client.

import { pipeline, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { BedrockRuntimeClient, ConverseStreamCommand } from '@aws-sdk/client-bedrock-runtime';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { onTestFinished, vi } from 'vitest';
import {
  createAiSdkMiddleware,
  createAwsPlugin,
  createFetch,
  createNodeTransform,
  createScanner,
  createWebTransform,
  redactIterable,
  redactResponse,
} from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { createNer } from '../../src/ner/described.js';
import { auditLines, scratchPath } from './adapters.js';
import { converse, EVENT_STREAM } from './event-stream.js';
import { SSE, startPair, startUpstream } from './upstream.js';
import { CHAT_END, chat } from './wire.js';

vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');

export const BLOCKED = Symbol('blocked');

const CHAT = { headers: SSE, start: '', delta: chat, end: CHAT_END };
const CONVERSE = {
  headers: EVENT_STREAM,
  start: converse({ messageStart: { role: 'assistant' } }),
  delta: (text) => converse({ contentBlockDelta: { contentBlockIndex: 0, delta: { text } } }),
  end: converse({ messageStop: { stopReason: 'end_turn' } }),
};

const post = (url, content, send = fetch) =>
  send(`${url}/v1/chat/completions`, {
    method: 'POST',
    body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content }] }),
  });

async function* readChat(body) {
  const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { data } of events) {
    const { choices: [choice] = [], error } = data === '[DONE]' ? {} : JSON.parse(data);
    if (error) throw new Error(error.message);
    if (choice?.delta.content) yield choice.delta.content;
    if (choice?.finish_reason === 'content_filter') yield BLOCKED;
  }
}

/** A model of the AI SDK's that asks upstream. */
const modelAt = (url) =>
  new MockLanguageModelV3({
    async doStream({ prompt }) {
      const { body } = await post(url, prompt[0].content[0].text);
      const toParts = new TransformStream({
        start: (parts) => parts.enqueue({ type: 'text-start', id: '0' }),
        transform({ data }, parts) {
          const delta = data === '[DONE]' ? undefined : JSON.parse(data).choices[0].delta.content;
          if (delta) parts.enqueue({ type: 'text-delta', id: '0', delta });
        },
        flush(parts) {
          parts.enqueue({ type: 'text-end', id: '0' });
          parts.enqueue({ type: 'finish', finishReason: { unified: 'stop' } });
        },
      });
      const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
      return { stream: events.pipeThrough(toParts) };
    },
  });

/** Each yields the pieces of the answer to a prompt and then, if that is blocked, `BLOCKED`. It throws on a failure. */
const CLIENTS = {
  async *createFetch(scanner, options, url, prompt) {
    yield* readChat((await post(url, prompt, createFetch(scanner, options))).body);
  },
  async *redactResponse(scanner, options, url, prompt) {
    yield* readChat((await redactResponse(scanner, await post(url, prompt), options)).body);
  },
  async *createWebTransform(scanner, options, url, prompt) {
    yield* readChat((await post(url, prompt)).body.pipeThrough(createWebTransform(scanner, options)));
  },
  async *createNodeTransform(scanner, options, url, prompt) {
    const source = Readable.fromWeb((await post(url, prompt)).body);
    const redacted = pipeline(source, createNodeTransform(scanner, options), () => {});
    try {
      yield* readChat(ReadableStream.from(redacted));
    } finally {
      redacted.destroy();
    }
  },
  async *redactIterable(scanner, options, url, prompt) {
    try {
      yield* redactIterable(scanner, readChat((await post(url, prompt)).body), options);
    } catch (error) {
      if (error.code !== 'BLOCKED') throw error;
      yield BLOCKED;
    }
  },
  async *createAiSdkMiddleware(scanner, options, url, text) {
    const model = wrapLanguageModel({
      model: modelAt(url),
      middleware: createAiSdkMiddleware(scanner, options),
    });
    const { stream } = await model.doStream({
      prompt: [{ role: 'user', content: [{ type: 'text', text }] }],
    });
    for await (const part of stream) {
      if (part.type === 'error') throw part.error;
      if (part.delta) yield part.delta;
      if (part.finishReason?.unified === 'content-filter') yield BLOCKED;
    }
  },
  async *createAwsPlugin(scanner, options, endpoint, text) {
    const client = new BedrockRuntimeClient({
      endpoint,
      region: 'us-east-1',
      defaultsMode: 'standard',
      maxAttempts: 1,
      requestHandler: new NodeHttpHandler(),
      credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
      authSchemePreference: ['sigv4'],
    });
    onTestFinished(() => client.destroy());
    client.middlewareStack.use(createAwsPlugin(scanner, options));
    const leaving = new AbortController();
    const command = new ConverseStreamCommand({
      modelId: 'm',
      messages: [{ role: 'user', content: [{ text }] }],
    });
    const { stream } = await client.send(command, { abortSignal: leaving.signal });
    try {
      for await (const { contentBlockDelta, messageStop } of stream) {
        if (contentBlockDelta?.delta.text) yield contentBlockDelta.delta.text;
        if (messageStop?.stopReason === 'content_filtered') yield BLOCKED;
      }
    } finally {
      leaving.abort();
    }
  },
};

/** `answer(request)` gives the pieces. `ending` is `end`, `go on`, or a promise after which the connection is cut. */
const answering = (dialect, answer, ending) => async (response, request) => {
  response.writeHead(200, { ...dialect.headers, 'x-amzn-requestid': 'from-upstream' }).write(dialect.start);
  for (const piece of answer(request)) response.write(dialect.delta(piece));
  if (ending === 'end') response.end(dialect.end);
  else if (ending !== 'go on') response.destroy(await ending);
  else while (!response.destroyed) await sleep(20, response.write(dialect.delta(' ok')));
};

const adapter = (client, dialect) =>
  async function start(answer, ending, { scanner = {}, moderation, ner, ...own }) {
    const upstream = await startUpstream(answering(dialect, answer, ending));
    const reports: object[] = [];
    const options = {
      ...own,
      moderator: moderation && createModerator(moderation),
      ner: ner && (await createNer(ner)),
      onReport: (report) => reports.push(report),
    };
    const ask = (prompt) => client(createScanner(scanner), options, upstream.url, prompt);
    return { upstream, reports: () => reports, ask };
  };

/** Each takes the settings of one of the proxy's routes. */
export const ENTRANCES = {
  ...Object.fromEntries(
    Object.entries(CLIENTS).map(([name, client]) => [
      name,
      adapter(client, name === 'createAwsPlugin' ? CONVERSE : CHAT),
    ]),
  ),
  async proxy(answer, ending, settings) {
    const file = await scratchPath('audit.jsonl');
    const { url, upstream } = await startPair(answering(CHAT, answer, ending), {
      ...settings,
      audit: { file },
    });
    async function* ask(prompt) {
      yield* readChat((await post(url, prompt)).body);
    }
    return { upstream, reports: () => auditLines(file), ask };
  },
};
