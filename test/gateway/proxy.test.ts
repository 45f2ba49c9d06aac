import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  cursors,
  eventually,
  JSON_TYPE,
  latch,
  open,
  replay,
  respond,
  SSE,
  send,
  stall,
  startPair,
  startUpstream,
} from '../support/upstream.js';
import {
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  parseEvents,
  SSN,
  sse,
  toolChunk,
} from '../support/wire.js';

const OK = respond('{}', JSON_TYPE);
const HELD = chat('SSN ', '412-55');
const errorOf = (stream) => parseEvents(stream).at(-1).error;
const openSockets = () => process.getActiveResourcesInfo().filter((name) => name === 'TCPSocketWrap').length;

describe('a request', () => {
  it('reaches upstream under its base path, without hop-by-hop headers', async () => {
    const { url, upstream } = await startPair(OK, { basePath: '/base/' });
    const hops = {
      connection: 'x-hop',
      'x-hop': '1',
      te: 'trailers',
      'proxy-authorization': 'p',
      range: 'bytes=4-',
    };
    const headers = { ...hops, authorization: 'Bearer k', host: 'other.invalid', 'accept-encoding': 'zstd' };
    await send(url, { method: 'POST', path: '/v1/a%20b..c?q=../x', headers, body: SSN });
    expect(upstream.requests).toMatchObject([{ method: 'POST', url: '/base/v1/a%20b..c?q=../x', body: SSN }]);
    expect(upstream.requests[0].headers).toEqual({
      authorization: 'Bearer k',
      host: new URL(upstream.url).host,
      'accept-encoding': 'identity',
      'content-length': '11',
      connection: 'keep-alive',
    });
  });

  it.each([{ 'transfer-encoding': 'chunked' }, { 'content-length': 4, connection: 'content-length' }])(
    'keeps its body framed with %j',
    async (headers) => {
      const { url, upstream } = await startPair(OK);
      await send(url, { method: 'DELETE', headers, body: 'body' });
      expect(upstream.requests).toMatchObject([{ body: 'body' }]);
    },
  );

  it('is refused if its target could leave the upstream', async () => {
    const other = await startUpstream(OK);
    const { host } = new URL(other.url);
    const { url, upstream } = await startPair(OK, { basePath: '/base' });
    const hosts = [`${other.url}/x`, `//${host}/x`, `/\\${host}/x`, '*'];
    const dots = [
      '/../x',
      '/a/..',
      '/a/%2e%2E/x',
      '/a/..%2fx',
      '/a%2F../x',
      '/..;/x',
      '/a\\..\\x',
      '/%252e%252e/x',
    ];
    for (const path of [...hosts, ...dots])
      expect([path, (await send(url, { path })).status]).toEqual([path, 400]);
    expect([upstream.requests, other.requests]).toEqual([[], []]);
  });

  it('is refused as half a WebSocket handshake, and goes on without any other upgrade', async () => {
    const { url, upstream } = await startPair(OK);
    expect((await send(url, { headers: { connection: 'upgrade', upgrade: 'WebSocket' } })).status).toBe(400);
    expect((await send(url, { headers: { connection: 'upgrade', upgrade: 'h2c' } })).status).toBe(200);
    expect(upstream.requests.map(({ headers }) => headers.upgrade)).toEqual([undefined]);
  });

  it('reuses the connection to upstream', async () => {
    const { url, upstream } = await startPair(replay(chat('Hi') + CHAT_END));
    for (let count = 0; count < 3; count++) await send(url);
    expect(upstream.sockets.size).toBe(1);
  });
});

describe('a response', () => {
  it('loses its hop-by-hop headers', async () => {
    const sent = {
      connection: 'x-hop',
      'x-hop': '1',
      'accept-ranges': 'bytes',
      'set-cookie': ['a=1', 'b=2'],
    };
    const { headers } = await send((await startPair(respond('ok', sent))).url);
    expect([headers['x-hop'], headers['accept-ranges'], headers['set-cookie']]).toEqual([
      undefined,
      undefined,
      ['a=1', 'b=2'],
    ]);
  });

  it('keeps the connection alive while a tool call is held', async () => {
    const pieces = ['{"ssn"', ':"412', '-55', '-7301', '"}'].map((piece) => toolChunk(piece));
    const { url } = await startPair(replay(sse(...pieces) + CHAT_END, { paceMs: 40 }), { keepAliveMs: 1 });
    const reply = await send(url);
    expect(reply.text).toMatch(/^: keep-alive\n\n/);
    expect(chatArguments(reply.text)).toBe('{"ssn":"<US_SSN>"}');
  });

  it.each([
    ['expands too far', gzipSync(`"${'a'.repeat(5_000_000)}"`), /maxDecompressedBytes/],
    ['is cut short', gzipSync(`Text ${SSN}`).subarray(0, -9), /decompressed \(Z_BUF_ERROR\)/],
    ['is not gzip', SSN, /decompressed \(Z_DATA_ERROR\)/],
  ])('that %s gives 502', async (_, body, message) => {
    const { url } = await startPair(respond(body, { 'content-encoding': 'gzip' }), {
      maxDecompressedBytes: 100_000,
    });
    expect(await send(url)).toMatchObject({ status: 502, text: expect.stringMatching(message) });
  });

  it('in no known format is cut when it is blocked', async () => {
    const scanner = { operators: { US_SSN: 'block' } };
    const { url } = await startPair(replay(sse({ a: 'ok' }, { a: SSN })), { scanner });
    await expect(send(url)).rejects.toThrow('aborted');
  });

  it('that is cut is reset for HTTP/1.0, where a close would end it in order', async () => {
    const { url, upstream } = await startPair(stall(sse({ a: 'ok' })));
    const socket = connect(new URL(url).port, '127.0.0.1');
    socket.write('GET / HTTP/1.0\r\n\r\n');
    let received = '';
    socket.on('data', (chunk) => {
      received += chunk;
      if (received.includes('"ok"')) upstream.close();
    });
    await expect(once(socket, 'end')).rejects.toThrow('ECONNRESET');
  });

  it('that breaks off on an allowed route is cut, and logged', async () => {
    const { url, upstream, log } = await startPair(stall(Buffer.of(0, 1), {}), { allowUnscanned: ['/'] });
    const response = await open(url);
    upstream.close();
    await expect(text(response)).rejects.toThrow('aborted');
    expect(log).toEqual([expect.stringMatching(/^UPSTREAM_FAILED/)]);
  });

  it('is not read faster than the client reads it', async () => {
    const frame = chat('Some plain words. '.repeat(3000));
    const total = 256 * 2 ** 20;
    let written = 0;
    const { url } = await startPair(async (response) => {
      response.writeHead(200, SSE);
      for (; written < total; written += frame.length)
        if (!response.write(frame)) await once(response, 'drain');
    });
    const response = await open(url);
    for (let before = -1; before < written; await sleep(300)) before = written;
    // The four socket buffers on the way hold tens of megabytes on some kernels.
    expect(written).toBeLessThan(total / 2);
    const stalledAt = written;
    response.resume();
    await eventually(() => expect(written).toBeGreaterThan(stalledAt));
    response.destroy();
  });
});

describe('an upstream that fails before its headers', () => {
  it('gives 502 with the cause when it is down', async () => {
    const { url, upstream } = await startPair(OK);
    upstream.close();
    const reply = await send(url, {
      method: 'POST',
      body: 'x'.repeat(5_000_000),
      headers: { connection: 'keep-alive' },
    });
    expect([reply.status, JSON.parse(reply.text).error.message]).toEqual([
      502,
      'The upstream cannot be reached (ECONNREFUSED)',
    ]);
  });

  it.each([
    ['is silent', 504, () => {}, 100],
    ['does not speak HTTP', 502, (response) => response.socket.end('hello\r\n\r\n'), 60_000],
    ['switches protocols', 502, respond('', { connection: 'upgrade', upgrade: 'x' }, 101), 60_000],
  ])('and %s gives %i', async (_, status, handler, timeoutMs) => {
    const { url, upstream } = await startPair(handler, { timeoutMs });
    expect((await send(url)).status).toBe(status);
    await eventually(() => expect(upstream.sockets.size).toBe(0));
  });
});

describe('no socket or native state is left', () => {
  async function expectNothingLeft(handler, settings, act) {
    await eventually(() => expect(openSockets()).toBe(0));
    const pair = await startPair(handler, settings);
    await act(pair);
    await cursors.freed();
    await eventually(() => expect([pair.upstream.sockets.size, openSockets()]).toEqual([0, 0]));
    return pair.log;
  }

  it('after a client abort', () =>
    expectNothingLeft(stall(HELD), {}, async ({ url }) => {
      const response = await open(url);
      await cursors.opened();
      expect(openSockets()).toBe(4);
      response.destroy();
    }));

  it.each([
    ['the headers', () => {}, 1],
    ['the end of a whole body', stall('{"a":', JSON_TYPE), 1],
    ['pipelined responses', stall(HELD), 3],
  ])('after a client leaves before %s, which is no error', (_, handler, count) =>
    expect(
      expectNothingLeft(handler, {}, async ({ url, upstream }) => {
        const socket = connect(new URL(url).port, '127.0.0.1').resume();
        socket.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(count));
        await eventually(() => expect(upstream.requests).toHaveLength(count));
        // Lets the proxy read what upstream has written.
        await send(`${url}/healthz`);
        socket.destroy();
      }),
    ).resolves.toEqual([]),
  );

  it('after an answer that comes before the end of the request', async () => {
    const early = createServer((socket) => {
      socket.once('data', () => socket.write('HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\n{}'));
    });
    await once(early.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void early.close());
    await expectNothingLeft(OK, { upstream: `http://127.0.0.1:${early.address().port}` }, async ({ url }) => {
      const socket = connect(new URL(url).port, '127.0.0.1');
      socket.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n\r\nstart');
      expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 413/);
      socket.destroy();
    });
  });

  it('after an upstream reset in mid-frame', () =>
    expectNothingLeft(
      stall(`${HELD}data: {"choices":[{"delta":{"content":"-73`),
      {},
      async ({ url, upstream }) => {
        const response = await open(url);
        for (const socket of upstream.sockets) socket.resetAndDestroy();
        const stream = await text(response);
        expect([chatText(stream), errorOf(stream).code]).toEqual(['SSN ', 'UPSTREAM_FAILED']);
      },
    ));

  it('after an upstream timeout', () =>
    expectNothingLeft(stall(HELD), { timeoutMs: 3000 }, async ({ url }) => {
      const stream = (await send(url)).text;
      expect([chatText(stream), errorOf(stream).message]).toEqual([
        'SSN ',
        'The upstream sent nothing for 3000 ms',
      ]);
    }));

  it('after a block', () =>
    expectNothingLeft(
      stall(chat(SSN, ' and')),
      { scanner: { operators: { US_SSN: 'block' } } },
      async ({ url }) => {
        expect((await send(url)).text).toContain('content_filter');
      },
    ));

  it('after a client stops reading', () =>
    expectNothingLeft(
      stall(chat('Words. '.repeat(5000)).repeat(1000)),
      { timeoutMs: 1000 },
      async ({ url }) => {
        const response = await open(url);
        response.on('error', () => {});
        // The client's own socket cannot see the close until it reads.
        await eventually(() => expect(openSockets()).toBeLessThanOrEqual(1));
        response.destroy();
      },
    ));
});

describe('the proxy itself', () => {
  it('answers /healthz and /metrics, and logs no key or text', async () => {
    const broken = `${chat(`${SSN} ok. `)}data: {"secret-text\n\n`;
    const { url, upstream, log } = await startPair(respond(broken, SSE));
    await send(`${url}/secret-2f9a?key=secret-key`, { headers: { authorization: 'Bearer secret-key' } });
    await send(url, { path: '/secret-2f9a/../x' });
    expect((await send(`${url}/healthz`)).text).toBe('ok\n');
    const metrics = (await send(`${url}/metrics`)).text;
    expect(metrics).toContain('commit_horizon_findings_total{entity="US_SSN"} 1');
    expect(metrics).toContain('commit_horizon_proxy_errors_total{code="MALFORMED_FRAME"} 1');
    expect([upstream.requests.length, log.length]).toEqual([1, 2]);
    expect(log.join() + metrics).not.toMatch(/secret|412-55/);
  });

  it('has no /metrics when they are off', async () => {
    expect((await send(`${(await startPair(OK, { metrics: false })).url}/metrics`)).status).toBe(404);
  });

  it('ends a stream that outlasts the drain with an error', async () => {
    const { url, proxy } = await startPair(stall(HELD), { drainMs: 50 });
    const [stream] = await Promise.all(await open(url).then((response) => [text(response), proxy.drain()]));
    expect([chatText(stream), errorOf(stream).message]).toEqual(['SSN ', 'The proxy is shutting down']);
  });

  it('lets a slow client read the rest of a whole body in a drain', async () => {
    const body = 'Words. '.repeat(2_000_000);
    const { url, proxy } = await startPair(respond(body), {
      drainMs: 100_000,
      scanner: { entities: ['US_SSN'] },
    });
    const response = await open(url, { headers: { connection: 'keep-alive' } });
    const [received] = await Promise.all([text(response), proxy.drain()]);
    expect(received.length).toBe(body.length);
  });

  it('does not wait out a drain for a connection that was never used', async () => {
    const { url, proxy } = await startPair(OK, { drainMs: 1_000_000 });
    const socket = connect(new URL(url).port, '127.0.0.1').resume();
    await once(socket, 'connect');
    // Connections are accepted in order.
    await send(`${url}/healthz`);
    await Promise.all([proxy.drain(), once(socket, 'end')]);
    expect(socket.bytesRead).toBe(0);
  });

  it('drops a client that stops reading a whole body, and logs it', async () => {
    const scanner = { entities: ['US_SSN'], maxBufferBytes: 2 ** 26 };
    const { url, log } = await startPair(respond(Buffer.alloc(2 ** 25, 'Words. ')), {
      timeoutMs: 3000,
      scanner,
    });
    const response = await open(url);
    await eventually(() =>
      expect(log).toEqual([
        expect.stringContaining('LIMIT_EXCEEDED: The client read nothing for 3000 ms [path=/'),
      ]),
    );
    await expect(text(response)).rejects.toThrow('aborted');
  });

  it('keeps concurrent streams apart', async () => {
    const count = 100;
    const all = latch();
    const { url, upstream } = await startPair(async (response, { url }) => {
      response.writeHead(200, SSE).write(chat(`Client ${url} has `, '412-'));
      if (upstream.requests.length === count) all.open();
      await all.opened;
      response.end(chat(url.length % 2 ? '55-7301.' : 'none.') + CHAT_END);
    });
    const paths = Array.from({ length: count }, (_, client) => `/${'x'.repeat(client + 1)}`);
    const texts = await Promise.all(paths.map(async (path) => chatText((await send(url + path)).text)));
    expect(texts).toEqual(
      paths.map((path) => `Client ${path} has ${path.length % 2 ? '<US_SSN>' : '412-none'}.`),
    );
  });
});
