import { createHash } from 'node:crypto';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { readConfig } from '../../src/config/index.js';
import { createFetch, createScanner } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { scratchFiles } from '../config/support.js';
import { byWords } from '../moderation/engine-support.js';
import { cursors, JSON_TYPE, respond, SSE, send, startPair, startUpstream } from '../support/upstream.js';
import { CHAT_END, chat, chatText, defaultScanner, SSN } from '../support/wire.js';
import { EMAIL, inPieces, KEY, PLACEHOLDERS, vaultOf } from './support.js';

const PATH = '/v1/chat/completions';
const ask = (content, more = {}) =>
  JSON.stringify({ model: 'm', messages: [{ role: 'user', content }], ...more });

function echo(response, { body }) {
  const content = body.match(PLACEHOLDERS)?.join(' ') ?? 'nothing';
  if (body.includes('"stream"')) respond(chat(...inPieces(content)) + CHAT_END, SSE)(response);
  else respond(JSON.stringify({ choices: [{ message: { content } }] }), JSON_TYPE)(response);
}

const ROUTES = {
  async proxy({ mask, scanner, ...options }) {
    const { url, upstream } = await startPair(echo, { scanner, mask: { key: KEY, ...mask }, ...options });
    return { requests: upstream.requests, call: (path, init) => fetch(url + path, init) };
  },
  async fetch({ mask, scanner, ...options }) {
    const { url, requests } = await startUpstream(echo);
    const masking = createFetch(createScanner(scanner), { mask: { key: KEY, ...mask }, ...options });
    return { requests, call: (path, init) => masking(url + path, init) };
  },
};

describe.each(Object.entries(ROUTES))('mask in the %s', (_, route) => {
  async function start(options = {}) {
    const { requests, call } = await route(options);
    const post = (body, headers = {}, path = PATH) =>
      call(path, { method: 'POST', body, headers, duplex: 'half' });
    return { requests, call, post };
  }

  it('masks personal values in the query and headers, and no secret', async () => {
    const { requests, post } = await start();
    const masked = vaultOf().mask(EMAIL);
    const authorization = 'Bearer Xk2z9aLm4Qw8Rt6Yu1Io';
    await (await post(ask('Hi'), { 'x-user': EMAIL, authorization }, `${PATH}?a=%2f&user=${EMAIL}`)).text();
    expect(requests[0]).toMatchObject({
      url: `${PATH}?a=%2f&user=${masked}`,
      headers: { 'x-user': masked, authorization },
    });
  });

  it('masks a request and restores its response, whole or streamed', async () => {
    const { requests, post } = await start();
    expect((await (await post(ask(EMAIL))).json()).choices[0].message.content).toBe(EMAIL);
    expect(chatText(await (await post(ask(EMAIL, { stream: true }))).text())).toBe(EMAIL);
    expect(requests[0].body).toBe(ask(vaultOf().mask(EMAIL)));
    await cursors.freed();
  });

  it('sends a clean request, or one with no body, as it came', async () => {
    const { requests, post, call } = await start();
    const body = ' {"messages" : [ ],"é":1.0}\n';
    await post(body, { digest: 'theirs' });
    await call('/v1/models');
    expect(requests).toMatchObject([
      { body, headers: { digest: 'theirs' } },
      { method: 'GET', body: '' },
    ]);
    expect(Object.keys(requests[1].headers).filter((name) => /^content|^transfer/.test(name))).toEqual([]);
  });

  it('corrects the length and the digests', async () => {
    const { requests, post } = await start();
    await post(ReadableStream.from([Buffer.from(ask(`é ${EMAIL}`))]), {
      'content-md5': 'x',
      'content-digest': 'x',
    });
    const [{ body, headers }] = requests;
    const hash = (name) => createHash(name).update(body).digest('base64');
    expect(headers).toMatchObject({
      'content-length': String(Buffer.byteLength(body)),
      'content-md5': hash('md5'),
      'content-digest': `sha-256=:${hash('sha256')}:`,
    });
  });

  it.each([
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
  ])('decodes %s', async (coding, compress) => {
    const { requests, post } = await start();
    await post(compress(ask(EMAIL)), { 'content-encoding': coding });
    expect(requests[0].body).toBe(ask(vaultOf().mask(EMAIL)));
    expect(requests[0].headers['content-encoding']).toBeUndefined();
  });

  const form = new FormData();
  form.append('file', new Blob([EMAIL]));
  const UNMASKABLE = [
    ['broken JSON', 400, ask(EMAIL).slice(0, -1)],
    ['not JSON', 415, `to=${EMAIL}`],
    ['an upload', 415, form],
    ['token ids', 415, JSON.stringify({ messages: [{ content: [1, 2] }] })],
    ['maxBufferBytes', 413, ask('a '.repeat(200_000))],
    ['maxBufferBytes', 413, gzipSync(ask('a '.repeat(200_000))), { 'content-encoding': 'gzip' }],
    ['does not decompress', 400, ask(EMAIL), { 'content-encoding': 'gzip' }],
    ['Content-Encoding is unknown', 415, ask(EMAIL), { 'content-encoding': 'other' }],
  ];

  it.each(UNMASKABLE)('refuses a request, and says "%s"', async (cause, status, body, headers = {}) => {
    const { requests, post } = await start({ scanner: { maxBufferBytes: 100_000 } });
    const response = await post(body, headers);
    expect([response.status, (await response.json()).error.message]).toEqual([
      status,
      expect.stringContaining(cause),
    ]);
    expect(requests).toEqual([]);
    expect((await post(ask('Next'))).status).toBe(200);
  });

  it('passes those on a route that is allowed by name, and still masks the others', async () => {
    const { requests, post } = await start({ scanner: { maxBufferBytes: 100_000 }, allowUnscanned: [PATH] });
    const long = ask('a '.repeat(200_000));
    for (const body of [
      form,
      `to=${EMAIL}`,
      long,
      ReadableStream.from(inPieces(long, 9000).map((piece) => Buffer.from(piece))),
      ask(EMAIL),
    ])
      expect((await post(body)).status).toBe(200);
    expect(requests.map(({ body }) => body)).toEqual([
      expect.stringContaining(EMAIL),
      `to=${EMAIL}`,
      long,
      long,
      ask(vaultOf().mask(EMAIL)),
    ]);
  });

  it("blocks a request in its provider's shape, also on an allowed route", async () => {
    const { requests, post } = await start({
      scanner: { operators: { US_SSN: 'block' } },
      allowUnscanned: ['/v1/messages'],
    });
    const response = await post(ask(SSN), {}, '/v1/messages');
    expect([response.status, await response.json(), requests]).toEqual([
      400,
      { type: 'error', error: { type: 'invalid_request_error', message: 'Blocked by a finding of US_SSN' } },
      [],
    ]);
  });

  it('takes the scope from a header, which upstream does not get', async () => {
    const { requests, post } = await start({ mask: { scopeHeader: 'X-Tenant' } });
    await post(ask(EMAIL), { 'x-tenant': 'one' });
    expect(requests[0].body).toBe(ask(vaultOf({ scope: 'one' }).mask(EMAIL)));
    expect(requests[0].headers['x-tenant']).toBeUndefined();
    const response = await post(ask(EMAIL));
    expect([response.status, (await response.json()).error.message]).toEqual([
      400,
      'The request has no x-tenant header',
    ]);
  });
});

describe('mask', () => {
  it("restores a batch's results", async () => {
    const { url, requests } = await startUpstream((response, { method }) => {
      const [text] = requests[0].body.match(PLACEHOLDERS);
      const result = JSON.stringify({ result: { message: { content: [{ text }] } } });
      respond(method === 'POST' ? '{"id":"b1"}' : `${result}\n${result}\n`)(response);
    });
    const masking = createFetch(defaultScanner, { mask: { key: KEY } });
    await masking(`${url}/v1/messages/batches`, {
      method: 'POST',
      body: `{"requests":[{"params":${ask(EMAIL)}}]}`,
    });
    const results = await masking(`${url}/v1/messages/batches/b1/results`);
    expect((await results.text()).split(EMAIL)).toHaveLength(3);
  });

  it('stops waiting for a body when its caller aborts', async () => {
    const masking = createFetch(defaultScanner, { mask: { key: KEY }, fetch: () => expect.unreachable() });
    const init = { method: 'POST', body: new ReadableStream(), signal: AbortSignal.timeout(10) };
    await expect(masking(PATH, init)).rejects.toMatchObject({ name: 'TimeoutError' });
  });

  it.each([() => '', async () => 'one'])('refuses the scope of %s', async (scope) => {
    const masking = createFetch(defaultScanner, {
      mask: { key: KEY, scope },
      fetch: () => expect.unreachable(),
    });
    expect((await masking(PATH, { method: 'POST', body: ask(EMAIL) })).status).toBe(400);
  });

  it('takes a Request, and a scope from a function', async () => {
    const { url, requests } = await startUpstream(echo);
    const masking = createFetch(defaultScanner, { mask: { key: KEY, scope: () => 'one' } });
    await masking(
      new Request(url + PATH, { method: 'POST', body: ask(EMAIL), headers: { authorization: 'a' } }),
    );
    expect(requests).toMatchObject([
      { body: ask(vaultOf({ scope: 'one' }).mask(EMAIL)), headers: { authorization: 'a' } },
    ]);
  });

  it.each([{}, { stream: true }])(
    'lets moderation see placeholders, and restores after it: %j',
    async (more) => {
      const judged = [];
      const scorer = {
        name: 'recorder',
        score: (batch) => batch.map((request) => judged.push(request) && byWords(request)),
      };
      const counts = { closed: 0, restored: 0 };
      const observer = { closed: () => counts.closed++, restored: () => counts.restored++ };
      const masking = createFetch(createScanner({ observer }), {
        mask: { key: KEY },
        moderator: createModerator({ scorer }),
      });
      const response = await masking((await startUpstream(echo)).url + PATH, {
        method: 'POST',
        body: ask(EMAIL, more),
      });
      expect(await response.text()).toContain(EMAIL);
      expect(judged.at(-1)).toMatchObject({ text: vaultOf().mask(EMAIL), userTurn: vaultOf().mask(EMAIL) });
      expect(JSON.stringify(judged)).not.toContain('norvale');
      expect(counts).toEqual({ closed: 1, restored: 1 });
    },
  );

  it("shows in the proxy's metrics", async () => {
    const { url } = await startPair(echo, { mask: { key: KEY } });
    await send(url + PATH, {
      method: 'POST',
      body: ask(`${EMAIL} ${vaultOf({ scope: 'other' }).mask(SSN)}`),
    });
    const { text } = await send(`${url}/metrics`);
    for (const line of [
      'masked_total{entity="EMAIL_ADDRESS"} 1',
      'restored_total 1',
      'unknown_placeholders_total 1',
    ])
      expect(text).toContain(`commit_horizon_${line}`);
  });

  it.each([
    [{}, 'mask.key is required'],
    [{ key: 'short' }, 'at least 16 characters'],
    [{ key: KEY, store: {} }, 'get and set'],
  ])('refuses %j at once', (mask, message) => {
    expect(() => createFetch(defaultScanner, { mask })).toThrow(message);
  });

  const save = scratchFiles();
  it('has its key checked in a config', () => {
    expect(() => readConfig(save('proxy:\n  mask: { key: { env: NOT_SET_ANYWHERE } }\n'))).toThrow(
      'NOT_SET_ANYWHERE',
    );
    expect(() => readConfig(save('proxy:\n  mask: { key: short }\n'))).toThrow('at least 16 characters');
    expect(readConfig(save('proxy:\n  mask:\n')).proxy.mask).toEqual({});
  });
});

it('follows a redirect with a masked Request', async () => {
  const upstream = await startUpstream((response, { url }) =>
    response.writeHead(url === '/' ? 307 : 200, { location: '/next' }).end(),
  );
  const request = new Request(upstream.url, { method: 'POST', body: JSON.stringify({ text: EMAIL }) });
  expect((await createFetch(defaultScanner, { mask: { key: KEY } })(request)).status).toBe(200);
  expect(upstream.requests[1].body).toMatch(PLACEHOLDERS);
});
