// One budget for all that exchanges buffer.

import { once } from 'node:events';
import { request } from 'node:http';
import { performance } from 'node:perf_hooks';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { bufferedBytes, STALL } from '../../src/exchange/budget.js';
import { createFetch, createScanner, setProcessLimits } from '../../src/index.js';
import { auditLines, scratchPath } from '../support/adapters.js';
import {
  eventually,
  JSON_TYPE,
  latch,
  open,
  respond,
  SSE,
  send,
  stall,
  startPair,
} from '../support/upstream.js';
import { CHAT_END, chat, chatText, defaultScanner, SSN } from '../support/wire.js';
import { EMAIL, KEY } from '../vault/support.js';

const MIB = 2 ** 20;
const PATH = '/v1/chat/completions';
const MASK = { mask: { key: KEY } };
const MODERATION = { scorer: { name: 'none', score: (batch) => batch.map(() => ({ scores: {} })) } };

const filler = (bytes) => 'a b '.repeat(bytes / 4);
const ask = (content) => JSON.stringify({ messages: [{ role: 'user', content }] });
const answer = (content) =>
  JSON.stringify({ object: 'chat.completion', choices: [{ index: 0, message: { content } }] });
const post = (url, body, headers = {}) =>
  send(url + PATH, { method: 'POST', body, headers: { ...JSON_TYPE, ...headers } });
const buffers = (least) => eventually(() => expect(bufferedBytes()).toBeGreaterThanOrEqual(least));
const buffersNothing = () => eventually(() => expect(bufferedBytes()).toBe(0));

async function start(handler, settings = {}, maxTotalBufferBytes = 4 * MIB) {
  const pair = await startPair(handler, settings);
  setProcessLimits({ maxTotalBufferBytes });
  return pair;
}

/** Sends the bytes, and never the rest. */
function upload(url, bytes, length: number | undefined = bytes.length + 1) {
  const headers = { ...JSON_TYPE, connection: 'keep-alive', ...(length && { 'content-length': length }) };
  const outgoing = request(url + PATH, { method: 'POST', headers, agent: false }).on('error', () => {});
  onTestFinished(() => void outgoing.destroy());
  const written = new Promise((resolve) => outgoing.write(bytes, resolve));
  const answered = new Promise((resolve) =>
    outgoing.on('response', async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, text: await text(response) }),
    ),
  );
  return { outgoing, answered, settled: Promise.race([written, answered]) };
}

const REFUSED = {
  status: 503,
  headers: { 'retry-after': '5' },
  text: expect.stringContaining('maxTotalBufferBytes'),
};

const TOO_LARGE = {
  status: 413,
  headers: expect.not.objectContaining({ 'retry-after': expect.anything() }),
  text: expect.stringContaining(`maxTotalBufferBytes (${4 * MIB})`),
};

function letStall() {
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + STALL.ms);
}

afterEach(() => {
  vi.restoreAllMocks();
  setProcessLimits({});
});

it('bounds 60 unfinished uploads of 15 MB, unnoticed by a stream and a small request', {
  timeout: 120_000,
}, async () => {
  const last = latch();
  const { url } = await startPair(async (response, { method }) => {
    if (method === 'POST') return respond('{}', JSON_TYPE)(response);
    stall(chat('Before. '))(response);
    await last.opened;
    response.end(chat('After.') + CHAT_END);
  }, MASK);
  const stream = await open(url);
  const bytes = Buffer.alloc(15e6, ' ');
  const uploads = Array.from({ length: 60 }, () => upload(url, bytes));
  const refusals = [];
  for (const { answered } of uploads) void answered.then((refusal) => refusals.push(refusal));
  await Promise.all(uploads.map(({ settled }) => settled));
  await eventually(() => expect(refusals.length).toBeGreaterThanOrEqual(43));
  for (const refusal of refusals) expect(refusal).toMatchObject(REFUSED);
  expect(bufferedBytes()).toBeLessThanOrEqual(256 * MIB);
  expect((await post(url, ask(filler(MIB)))).status).toBe(200);
  last.open();
  expect(chatText(await text(stream))).toBe('Before. After.');
  for (const { outgoing } of uploads) outgoing.destroy();
  await buffersNothing();
});

describe('a request', () => {
  it('is refused by its Content-Length, which takes no room itself', async () => {
    const { url } = await start(respond('{}'), MASK);
    const liars = [1, 2, 3].map(() => upload(url, '{', 3 * MIB));
    await buffers(liars.length);
    expect((await post(url, ask(filler(2 * MIB)))).status).toBe(200);
    upload(url, filler(2 * MIB));
    await buffers(2 * MIB);
    expect(await upload(url, '{', 2 * MIB).answered).toMatchObject(REFUSED);
  });

  it('is not told to try again if it could never fit, with or without a Content-Length', async () => {
    const { url, upstream } = await start(respond('{}'), { ...MASK, allowUnscanned: [PATH] });
    expect(await upload(url, '{', 5 * MIB).answered).toMatchObject(TOO_LARGE);
    expect(await upload(url, filler(5 * MIB), 0).answered).toMatchObject(TOO_LARGE);
    const init = { method: 'POST', body: ask(filler(5 * MIB)) };
    const response = await createFetch(defaultScanner, MASK)(upstream.url + PATH, init);
    expect([response.status, (await response.json()).error.code]).toEqual([413, 'LIMIT_EXCEEDED']);
    expect(upstream.requests).toEqual([]);
    await buffersNothing();
  });

  it('takes the room of an upload that has stalled, or only trickles', async () => {
    const { url } = await start(respond('{}'), MASK);
    const stalled = upload(url, filler(3 * MIB), 0);
    await buffers(3 * MIB);
    stalled.outgoing.write(' ');
    await buffers(3 * MIB + 1);
    expect(await post(url, ask(filler(MIB)), { connection: 'keep-alive' })).toMatchObject(REFUSED);
    letStall();
    expect((await post(url, ask(filler(MIB)))).status).toBe(200);
    expect(await stalled.answered).toMatchObject(REFUSED);
    await buffersNothing();
  });

  it('counts decompressed, and never passes unscanned for want of room', async () => {
    const { url, upstream } = await start(respond('{}'), { ...MASK, allowUnscanned: [PATH] });
    const body = gzipSync(ask(EMAIL + filler(5 * MIB)));
    expect(await post(url, body, { 'content-encoding': 'gzip' })).toMatchObject(TOO_LARGE);
    expect(upstream.requests).toEqual([]);
    await buffersNothing();
  });

  it('goes on without its copy if only a moderator reads it', async () => {
    const { url, upstream } = await startPair(respond(answer('Hi')), { moderation: MODERATION });
    const { outgoing } = upload(url, filler(MIB));
    await buffers(MIB);
    outgoing.destroy();
    await buffersNothing();
    setProcessLimits({ maxTotalBufferBytes: MIB });
    const body = ask(filler(2 * MIB));
    expect((await post(url, body)).status).toBe(200);
    expect(upstream.requests.at(-1).body.length).toBe(body.length);
    await buffersNothing();
  });
});

it('refuses a whole response, in the proxy and in code', async () => {
  const { url, upstream } = await start(respond(answer(filler(3 * MIB))), { ...MASK, allowUnscanned: ['/'] });
  const { outgoing } = upload(url, filler(2 * MIB));
  await buffers(2 * MIB);
  expect(await send(url)).toMatchObject(REFUSED);
  const response = await createFetch(defaultScanner)(upstream.url);
  expect([response.status, (await response.json()).code]).toEqual([503, 'OVERLOADED']);
  outgoing.destroy();
  await buffersNothing();
  setProcessLimits({ maxTotalBufferBytes: 2 * MIB });
  expect(await send(url)).toMatchObject({ status: 502, text: REFUSED.text });
  await buffersNothing();
  expect(() => setProcessLimits({ maxTotalBufferBytes: -1 })).toThrow('maxTotalBufferBytes');
});

it.each(
  [
    ['request', filler(5 * MIB), 'Hi'],
    ['response', 'Hi', filler(5 * MIB)],
  ].map(([direction, ...texts]) => [direction, texts]),
)('in shadow mode passes a %s that has no room, and reports that', async (direction, [asked, said]) => {
  const file = await scratchPath('audit.jsonl');
  const { url, upstream } = await start(respond(answer(said)), { ...MASK, shadow: true, audit: { file } });
  const response = await post(url, ask(asked));
  expect([response.status, response.text === answer(said), upstream.requests[0].body === ask(asked)]).toEqual(
    [200, true, true],
  );
  // A response has two shares, for its copy and its body, and either may be the one without room.
  const code =
    direction === 'request' ? 'LIMIT_EXCEEDED' : expect.stringMatching(/^(?:LIMIT_EXCEEDED|OVERLOADED)$/);
  await eventually(async () =>
    expect(await auditLines(file)).toMatchObject([{ error: { code, direction } }]),
  );
  await buffersNothing();
});

describe.each([false, true])('with shadow %s, an exchange gives its bytes back', (shadow) => {
  const [REQUEST, ANSWER] = [ask(EMAIL + filler(MIB)), answer(filler(MIB))];
  const scanner = { operators: { US_SSN: 'block' }, maxBufferBytes: 2 * MIB };
  const LIST = JSON.stringify({ data: Array(3000).fill(filler(1000)) });
  const cutAfter = (start) => (response) => response.writeHead(200).write(start, () => response.destroy());
  const leave = async (leaving) => {
    await buffers(shadow ? 0 : MIB / 2);
    leaving.abort();
  };
  /** Upstream's handler, the request, and whether the client leaves. */
  const ENDINGS = {
    'it is answered whole': [respond(ANSWER)],
    'it is answered by a stream': [respond(chat('Hi') + CHAT_END, SSE)],
    'it is answered by a long list': [respond(LIST)],
    'it is answered with no body': [respond('', {}, 204)],
    'its request is blocked': [respond('{}'), ask(`${SSN} ${filler(MIB)}`)],
    'its request is broken': [respond('{}'), REQUEST.slice(0, -1)],
    'its request is too long': [respond('{}'), ask(filler(3 * MIB))],
    'its response is blocked': [respond(answer(`${SSN} ${filler(MIB)}`))],
    'its response is too long': [respond(answer(filler(3 * MIB)))],
    'its response is cut off': [cutAfter(ANSWER.slice(0, -9))],
    'its long list is cut off': [cutAfter(LIST.slice(0, -9))],
    'upstream hangs up': [(response) => response.destroy()],
    'the client leaves before the answer': [() => {}, REQUEST, leave],
    'the client leaves in the answer': [stall(ANSWER.slice(0, -9), JSON_TYPE), 'GET', leave],
    'the client leaves in a long list': [
      stall(LIST.slice(0, -9), JSON_TYPE),
      'GET',
      (leaving) => buffers(1).then(() => leaving.abort()),
    ],
  };

  it.each(Object.entries(ENDINGS))('when %s', async (_, [handler, body = REQUEST, during = undefined]) => {
    const { url, upstream } = await startPair(handler, { ...MASK, shadow, scanner });
    const inCode = createFetch(createScanner(scanner), { ...MASK, shadow });
    for (const [client, base] of [
      [fetch, url],
      [inCode, upstream.url],
    ]) {
      const leaving = new AbortController();
      const init = body === 'GET' ? {} : { method: 'POST', body };
      const read = client(base + PATH, { ...init, signal: leaving.signal }).then((response) =>
        response.arrayBuffer(),
      );
      await Promise.all([read.catch(() => {}), during?.(leaving)]);
      await buffersNothing();
    }
  });

  it('when its upload is given up, or times out', async () => {
    const { url } = await startPair(respond('{}'), { ...MASK, shadow, timeoutMs: 1500 });
    const [first, second] = [upload(url, filler(MIB)), upload(url, filler(MIB))];
    await buffers(MIB);
    first.outgoing.destroy();
    expect((await second.answered).status).toBe(408);
    await buffersNothing();
  });
});

it('counts a whole response until its client has read it or left', async () => {
  const { url } = await startPair(respond(answer(filler(12 * MIB))));
  const response = await open(url);
  expect(bufferedBytes()).toBeGreaterThan(MIB);
  await once(response.on('error', () => {}).destroy(), 'close').catch(() => {});
  await buffersNothing();
});
