import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http2';
import {
  BedrockRuntimeClient,
  ConverseCommand,
  ConverseStreamCommand,
  InvokeModelCommand,
  InvokeModelWithResponseStreamCommand,
} from '@aws-sdk/client-bedrock-runtime';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createAwsPlugin, createScanner } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { byWords } from '../moderation/engine-support.js';
import { converse, EVENT_STREAM, invoke } from '../support/event-stream.js';
import {
  cursors,
  eventually,
  JSON_TYPE,
  respond,
  send,
  stall,
  startPair,
  startUpstream,
} from '../support/upstream.js';
import { blockingScanner, SSN } from '../support/wire.js';
import { EMAIL, inPieces, KEY, PLACEHOLDERS } from '../vault/support.js';

vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');

const SIGV4 = {
  credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
  authSchemePreference: ['sigv4'],
};
const BEARER = { token: { token: 'dummy' }, authSchemePreference: ['httpBearerAuth'] };

function clientOf(endpoint, settings) {
  const client = new BedrockRuntimeClient({
    endpoint,
    region: 'us-east-1',
    defaultsMode: 'standard',
    maxAttempts: 1,
    requestHandler: new NodeHttpHandler(),
    ...settings,
  });
  onTestFinished(() => client.destroy());
  return client;
}

const ROUTES = {
  async proxy(handler, { scanner, ...options } = {}) {
    const { url, upstream } = await startPair(handler, { scanner, ...options });
    return { client: clientOf(url, BEARER), upstream };
  },
  async plugin(handler, { scanner, ...options } = {}) {
    const upstream = await startUpstream(handler);
    const client = clientOf(upstream.url, SIGV4);
    client.middlewareStack.use(createAwsPlugin(createScanner(scanner), options));
    return { client, upstream };
  },
};

const ask = (text) => ({
  modelId: 'arn:aws:bedrock:us-east-1:1:profile/m',
  messages: [{ role: 'user', content: [{ text }] }],
});
const events = (...texts) => [
  { messageStart: { role: 'assistant' } },
  ...texts.map((text) => ({ contentBlockDelta: { contentBlockIndex: 0, delta: { text } } })),
];
const STOP = { messageStop: { stopReason: 'end_turn' } };
const answer = (text) =>
  JSON.stringify({ output: { message: { role: 'assistant', content: [{ text }] } }, stopReason: 'end_turn' });

async function read(stream, open = (event) => event) {
  const result = { text: '', stop: undefined };
  for await (const event of stream) {
    const { contentBlockDelta, messageStop } = open(event);
    result.text += contentBlockDelta?.delta.text ?? '';
    result.stop = messageStop?.stopReason ?? result.stop;
  }
  return result;
}

const invoking = (text) => ({ modelId: 'm', body: JSON.stringify({ messages: ask(text).messages }) });
const APIS = {
  ConverseStream: [
    converse,
    async (client, text) => read((await client.send(new ConverseStreamCommand(ask(text)))).stream),
  ],
  InvokeModelWithResponseStream: [
    invoke,
    async (client, text) => {
      const { body } = await client.send(new InvokeModelWithResponseStreamCommand(invoking(text)));
      return read(body, ({ chunk }) => JSON.parse(Buffer.from(chunk.bytes)));
    },
  ],
};

describe.each(Object.entries(ROUTES))('the AWS SDK, through the %s,', (_, start) => {
  describe.each(Object.entries(APIS))('on %s', (_, [write, stream]) => {
    const split = write(...events('It is 412-', '55-', '7301.'), STOP);

    it('reads a redacted stream', async () => {
      const { client } = await start(respond(split, EVENT_STREAM));
      expect(await stream(client, 'Hi')).toEqual({ text: 'It is <US_SSN>.', stop: 'end_turn' });
    });

    it('reads a blocked stream', async () => {
      const { client } = await start(respond(split, EVENT_STREAM), {
        scanner: { operators: { US_SSN: 'block' } },
      });
      expect(await stream(client, 'Hi')).toEqual({ text: 'It is ', stop: 'content_filtered' });
    });

    it('throws when upstream breaks off between frames', async () => {
      const { client } = await start((response) =>
        response
          .writeHead(200, EVENT_STREAM)
          .write(write(...events('It is 412-')), () => setTimeout(() => response.destroy(), 50)),
      );
      await expect(stream(client, 'Hi')).rejects.toMatchObject({
        name: 'ModelStreamErrorException',
        message: expect.stringContaining('broke off'),
      });
    });

    it('skips keep-alives', async () => {
      const frames = [...events(...inPieces('ana@norvale.com', 2)), STOP].map((event) => write(event));
      const { client } = await start(
        async (response) => {
          response.writeHead(200, EVENT_STREAM);
          for (const frame of frames)
            await new Promise((resolve) => response.write(frame, () => setTimeout(resolve, 5)));
          response.end();
        },
        { keepAliveMs: 1 },
      );
      expect(await stream(client, 'Hi')).toEqual({ text: '<EMAIL_ADDRESS>', stop: 'end_turn' });
    });

    it('has its request masked and its stream restored', async () => {
      const echo = (response, { body }) =>
        respond(write(...events(...inPieces(body.match(PLACEHOLDERS)[0])), STOP), EVENT_STREAM)(response);
      const { client, upstream } = await start(echo, { mask: { key: KEY } });
      expect((await stream(client, `I am ${EMAIL}`)).text).toBe(EMAIL);
      const [{ body, headers }] = upstream.requests;
      expect(body).not.toContain(EMAIL);
      if (headers.authorization === 'Bearer dummy') return;
      expect(headers['x-amz-content-sha256']).toBe(createHash('sha256').update(body).digest('hex'));
      expect(headers.authorization).toMatch(/SignedHeaders=\S*content-length\S*x-amz-content-sha256/);
    });
  });

  it('reads whole responses', async () => {
    const { client } = await start(respond(answer(SSN), JSON_TYPE));
    expect((await client.send(new ConverseCommand(ask('Hi')))).output.message.content).toEqual([
      { text: '<US_SSN>' },
    ]);
    expect((await client.send(new InvokeModelCommand(invoking('Hi')))).body.transformToString()).toBe(
      answer('<US_SSN>'),
    );
  });

  it('throws the cause of a blocked request or body', async () => {
    const { client, upstream } = await start(respond(answer(SSN), JSON_TYPE), {
      scanner: { operators: { US_SSN: 'block' } },
      mask: { key: KEY },
    });
    await expect(client.send(new ConverseCommand(ask(SSN)))).rejects.toThrow('US_SSN');
    expect(upstream.requests).toEqual([]);
    await expect(client.send(new ConverseCommand(ask('Hi')))).rejects.toThrow('US_SSN');
  });

  it("keeps the name of upstream's error", async () => {
    const { client } = await start(
      respond(`{"message":"Bad ${SSN}"}`, { 'x-amzn-errortype': 'ValidationException' }, 400),
    );
    await expect(client.send(new ConverseStreamCommand(ask('Hi')))).rejects.toMatchObject({
      name: 'ValidationException',
      message: 'Bad <US_SSN>',
    });
  });

  it('cancels upstream when its caller aborts', async () => {
    const { client, upstream } = await start(stall(converse(...events('Hello. ', '412-')), EVENT_STREAM));
    const caller = new AbortController();
    const { stream } = await client.send(new ConverseStreamCommand(ask('Hi')), {
      abortSignal: caller.signal,
    });
    const reading = read(stream).catch((thrown) => thrown);
    caller.abort();
    expect(await reading).toBeInstanceOf(Error);
    await eventually(() => expect(upstream.requests[0].isCancelled).toBe(true));
    await cursors.freed();
  });
});

describe('the plugin', () => {
  it("moderates a stream over the SDK's own HTTP/2, with the user's turn", async () => {
    const server = createServer((_, response) =>
      respond(converse(...events('SL', 'IME'), STOP), EVENT_STREAM)(response),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const seen = [];
    const moderator = createModerator({
      scorer: {
        name: 'words',
        score: async (batch) => batch.map((each) => seen.push(each) && byWords(each)),
      },
    });
    const client = clientOf(`http://127.0.0.1:${server.address().port}`, {
      ...SIGV4,
      requestHandler: undefined,
    });
    client.middlewareStack.use(createAwsPlugin(blockingScanner, { moderator }));
    expect(await APIS.ConverseStream[1](client, 'Say it')).toEqual({ text: '', stop: 'content_filtered' });
    expect(JSON.stringify(seen)).toContain('Say it');
  });

  it('masks once for all attempts', async () => {
    const upstream = await startUpstream((response, { body }) =>
      (upstream.requests.length === 1
        ? respond('{}', JSON_TYPE, 503)
        : respond(answer(body.match(PLACEHOLDERS)[0]), JSON_TYPE))(response),
    );
    const client = clientOf(upstream.url, { ...SIGV4, maxAttempts: 2 });
    client.middlewareStack.use(createAwsPlugin(blockingScanner, { mask: { key: KEY } }));
    expect((await client.send(new ConverseCommand(ask(EMAIL)))).output.message.content).toEqual([
      { text: EMAIL },
    ]);
  });
});

describe('a SigV4 request to the proxy', () => {
  const whole = respond(answer('Hello'), JSON_TYPE);

  it('is told why it cannot be forwarded, unless upstream signs again', async () => {
    const { url, upstream } = await startPair(whole);
    await expect(clientOf(url, SIGV4).send(new ConverseCommand(ask('Hi')))).rejects.toThrow(
      /SigV4.*another host.*API key/,
    );
    expect(upstream.requests).toEqual([]);
    const forwarding = await startPair(whole, { forwardSigV4: true });
    expect((await clientOf(forwarding.url, SIGV4).send(new ConverseCommand(ask('Hi')))).stopReason).toBe(
      'end_turn',
    );
  });

  it.each([
    ['host', 'Hi', {}, 200, 'Hello'],
    ['host', EMAIL, {}, 400, 'masking changed'],
    ['accept-encoding;host', 'Hi', {}, 400, 'a header'],
    ['host', 'Hi', { basePath: '/base' }, 400, 'its path'],
  ])(
    "that signs the upstream's %s, with %s and %j, gets %i",
    async (signed, text, settings, status, cause) => {
      const { url, upstream } = await startPair(whole, { mask: { key: KEY }, ...settings });
      const authorization = `AWS4-HMAC-SHA256 Credential=dummy, SignedHeaders=${signed}, Signature=0`;
      const headers = { host: new URL(upstream.url).host, 'accept-encoding': 'gzip', authorization };
      const response = await send(`${url}/model/m/converse`, {
        method: 'POST',
        headers,
        body: JSON.stringify(ask(text)),
      });
      expect(response).toMatchObject({ status, text: expect.stringContaining(cause) });
    },
  );
});

describe('the plugin', () => {
  it.each([true, false])('reports each attempt with its request, with shadow %s', async (shadow) => {
    const replies = [respond('{"message":"busy"}', JSON_TYPE, 503), respond(answer(SSN), JSON_TYPE)];
    const upstream = await startUpstream((response) => replies.shift()(response));
    const client = clientOf(upstream.url, { ...SIGV4, maxAttempts: 2 });
    const onReport = vi.fn();
    client.middlewareStack.use(createAwsPlugin(createScanner(), { shadow, onReport, mask: { key: KEY } }));
    const { output } = await client.send(new ConverseCommand(ask(EMAIL)));
    expect(output.message.content[0].text).toBe(shadow ? SSN : '<US_SSN>');
    expect(upstream.requests.map(({ body }) => body.includes(EMAIL))).toEqual([shadow, shadow]);
    const asked = { direction: 'request', entity: 'EMAIL_ADDRESS' };
    expect(onReport.mock.calls).toMatchObject([
      [{ status: 503, findings: [asked] }],
      [{ status: 200, state: 'ended', findings: [asked, { entity: 'US_SSN' }] }],
    ]);
  });
});

it('a client with the plugin follows no redirect', async () => {
  const elsewhere = await startUpstream(respond(answer(SSN), JSON_TYPE));
  const { client } = await ROUTES.plugin(respond('', { location: elsewhere.url }, 307), {
    mask: { key: KEY },
  });
  await expect(client.send(new ConverseCommand(ask(EMAIL)))).rejects.toBeDefined();
  expect(elsewhere.requests).toEqual([]);
});
