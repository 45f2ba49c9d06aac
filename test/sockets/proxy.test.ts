import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as connectTcp } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { bufferedBytes } from '../../src/exchange/budget.js';
import { KEY, PATHS, SCRIPTS, startGateway } from '../support/sockets.js';
import { cursors, eventually, JSON_TYPE, respond, startPair } from '../support/upstream.js';
import { SSN } from '../support/wire.js';

const { responses, realtime } = SCRIPTS;

async function refusalOf(url, options = {}) {
  const socket = new WebSocket(url, options).on('error', () => {});
  const [, response] = await once(socket, 'unexpected-response');
  return { status: response.statusCode, headers: response.headers, body: await json(response) };
}

describe('the handshake', () => {
  it.each([false, true])(
    'passes on credentials, subprotocols and headers, with shadow %s',
    async (shadow) => {
      const settings = { shadow, mask: { key: KEY, scopeHeader: 'x-tenant' } };
      const { connect, upstream, url } = await startGateway('proxy', settings, {
        handleProtocols: () => 'realtime',
      });
      upstream.sockets.on('headers', (lines) => lines.push('x-turn-state: abc'));
      const protocols = ['openai-insecure-api-key.sk-dummy', 'realtime'];
      const options = { headers: { authorization: 'Bearer dummy', 'x-tenant': 'acme' } };
      const { client, server } = await connect(
        `${PATHS.realtime}&key=dummy&user=ana%40norvale.com`,
        protocols,
        options,
      );
      expect(client.socket.protocol).toBe('realtime');
      expect(server.request.url).toMatch(
        shadow ? /&key=dummy&user=ana%40norvale.com$/ : /&key=dummy&user=EMAIL_ADDRESS_\w+$/,
      );
      expect(server.request.headers).toMatchObject({
        authorization: 'Bearer dummy',
        'sec-websocket-protocol': protocols.join(),
      });
      expect(server.request.headers['x-tenant']).toBeUndefined();
      const second = new WebSocket(url + PATHS.realtime, options).on('error', () => {});
      expect((await once(second, 'upgrade'))[0].headers['x-turn-state']).toBe('abc');
      second.terminate();
    },
  );

  it("gives the client upstream's refusal, redacted", async () => {
    const error = JSON.stringify({ error: { message: `No account for ${SSN}` } });
    const { url } = await startPair(respond(error, { ...JSON_TYPE, 'retry-after': '3' }, 401));
    expect(await refusalOf(url + PATHS.responses)).toMatchObject({
      status: 401,
      headers: { 'retry-after': '3' },
      body: { error: { message: 'No account for <US_SSN>' } },
    });
  });

  it('is refused if upstream is gone or silent, or the scope is missing', async () => {
    const silent = await startPair(() => {}, { timeoutMs: 100 });
    expect((await refusalOf(silent.url)).status).toBe(504);
    silent.upstream.close();
    expect((await refusalOf(silent.url)).status).toBe(502);
    const scoped = await startPair(() => {}, { mask: { key: KEY, scopeHeader: 'x-tenant' } });
    expect((await refusalOf(scoped.url)).status).toBe(400);
    expect(scoped.upstream.requests).toEqual([]);
  });

  it('is given up when the client leaves first', async () => {
    const { url, upstream } = await startPair(() => {});
    const socket = new WebSocket(url).on('error', () => {});
    await eventually(() => expect(upstream.requests).toHaveLength(1));
    socket.terminate();
    await eventually(() => expect(upstream.sockets.size).toBe(0));
  });

  it('goes through an outbound proxy by a tunnel', async () => {
    const targets = [];
    const outbound = createServer().on('connect', ({ url }, socket) => {
      targets.push(url);
      const far = connectTcp(Number(url.split(':')[1]), '127.0.0.1', () =>
        socket.write('HTTP/1.1 200 OK\r\n\r\n'),
      );
      far
        .on('error', () => {})
        .pipe(socket.on('error', () => {}))
        .pipe(far);
    });
    await once(outbound.listen(0, '127.0.0.1'), 'listening');
    for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy', 'npm_config_proxy'])
      vi.stubEnv(name, '');
    for (const name of ['http_proxy', 'npm_config_http_proxy'])
      vi.stubEnv(name, `http://127.0.0.1:${outbound.address().port}`);
    onTestFinished(() => void vi.unstubAllEnvs() || void outbound.close());
    const { connect, upstream } = await startGateway('proxy');
    const { client, server } = await connect(PATHS.responses);
    server.send(responses.answer([SSN]));
    expect(responses.textOf((await client.until(responses.isLast)).messages)).toBe('<US_SSN>');
    expect(targets).toEqual([new URL(upstream.url).host]);
  });
});

describe('an open socket', () => {
  it('has its pings answered by the other side, which gets none of their data', async () => {
    const { client, server } = await (await startGateway('proxy')).connect(PATHS.realtime);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from.socket.ping(SSN);
      const events = await Promise.all([once(to.socket, 'ping'), once(from.socket, 'pong')]);
      expect(events.map(String)).toEqual(['1', SSN]);
      from.socket.pong(SSN);
      expect(String(await once(to.socket, 'pong'))).toBe('');
    }
  });

  it('has each ping answered in turn, and none while the other side is silent', async () => {
    const { client, server } = await (await startGateway('proxy')).connect(PATHS.realtime);
    const pongs = [];
    client.socket.on('pong', (data) => pongs.push(String(data)));
    server.socket.pause();
    for (const data of ['a', 'b', 'c']) client.socket.ping(data);
    await sleep(50);
    expect(pongs).toEqual([]);
    server.socket.resume();
    await eventually(() => expect(pongs).toEqual(['a', 'b', 'c']));
  });

  it('keeps its policy over a reload, and a new one gets the new', async () => {
    const { connect, gateway, upstream } = await startGateway('proxy');
    const old = await connect(PATHS.responses);
    const scanner = { operators: { US_SSN: 'remove' } };
    await gateway.reload(() => ({
      port: 0,
      drainMs: 0,
      routes: [{ prefix: '', upstream: upstream.url, scanner }],
    }));
    const texts = [];
    for (const { client, server } of [old, await connect(PATHS.responses)]) {
      server.send(responses.answer([`It is ${SSN}.`]));
      texts.push(responses.textOf((await client.until(responses.isLast)).messages));
    }
    expect(texts).toEqual(['It is <US_SSN>.', 'It is .']);
  });

  it('of Responses is closed by a drain once it has its answer', async () => {
    const { connect, gateway } = await startGateway('proxy', { drainMs: 60_000 });
    const [idle, busy] = [await connect(PATHS.responses), await connect(PATHS.responses)];
    busy.client.send(responses.say('Hi'));
    await busy.server.until(1);
    const drained = gateway.drain();
    expect(await idle.client.closed).toEqual([1001, '']);
    await sleep(600);
    busy.server.send(responses.answer(['Done.']));
    await drained;
    expect(busy.client.messages).toEqual(responses.answer(['Done.']));
    expect(await busy.client.closed).toEqual([1001, '']);
  });

  it.each([false, true])(
    'of a call goes on for drainMs, and is then closed, with shadow %s',
    async (shadow) => {
      const { connect, gateway } = await startGateway('proxy', { drainMs: 300, shadow });
      const { client, server } = await connect(PATHS.realtime);
      const drained = gateway.drain();
      await sleep(50);
      server.send(realtime.answer(['Still ', 'here']).slice(0, 5));
      await drained;
      expect(await client.closed).toEqual([1001, 'The proxy is shutting down']);
      expect(client.messages.at(-1)).toMatchObject(
        shadow ? { delta: 'here' } : { response: { status: 'failed' } },
      );
      await server.closed;
      await cursors.freed();
    },
  );

  it('is closed after timeoutMs of silence', async () => {
    const { client, server } = await (await startGateway('proxy', { timeoutMs: 200 })).connect(
      PATHS.realtime,
    );
    expect(await client.closed).toEqual([1001, 'The socket was silent for 200 ms']);
    await server.closed;
  });

  it('is dropped if its client reads nothing for timeoutMs', async () => {
    const { client, server } = await (await startGateway('proxy', { timeoutMs: 400 })).connect(
      PATHS.realtime,
    );
    client.socket.pause();
    const talking = setInterval(() => client.send({ type: 'input_audio_buffer.clear' }), 50);
    onTestFinished(() => clearInterval(talking));
    for (let count = 0; count < 200; count++)
      server.send({ type: 'rate_limits.updated', note: 'word '.repeat(20_000) });
    await server.closed;
    await cursors.freed();
  });

  it('counts a message that is still arriving against the budget', async () => {
    const { client } = await (await startGateway('proxy')).connect(PATHS.responses);
    client.socket.send('x'.repeat(1e6), { fin: false });
    await eventually(() => expect(bufferedBytes()).toBeGreaterThan(1e6));
    client.socket.terminate();
    await eventually(() => expect(bufferedBytes()).toBe(0));
  });
});
