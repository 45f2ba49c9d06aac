import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, existsSync, openSync, readSync, renameSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync, gzipSync, constants as zlibConstants } from 'node:zlib';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { AuditLog } from '../../src/server/audit-log.js';
import { Listener } from '../../src/server/listener.js';
import { startProxyCommand } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { auditLines, scratchPath } from '../support/adapters.js';
import {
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
  startRoute,
  startUpstream,
} from '../support/upstream.js';
import { CHAT_END, chat, chatText, SSN } from '../support/wire.js';
import { KEY, PLACEHOLDERS } from '../vault/support.js';

const save = scratchFiles();
const isPosix = process.platform !== 'win32';
afterEach(() => vi.unstubAllEnvs());

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

async function routeTo(upstream, settings = {}) {
  const log: string[] = [];
  const proxy = await startRoute({}, { upstream, ...settings }, (line) => log.push(line));
  onTestFinished(() => proxy.drain());
  return { url: proxy.url, log };
}

const launch = (...args) => startProxyCommand(args);

describe('the command', () => {
  it.runIf(isPosix)('reloads and reopens its audit file on SIGHUP, while a stream goes on', async () => {
    const last = latch();
    const upstream = await startUpstream(replay(chat('Hi. ', SSN) + CHAT_END, { gate: last.opened }));
    const file = await scratchPath('audit.jsonl');
    const configOf = (shadow) => save(`proxy: { upstream: '${upstream.url}', shadow: ${shadow} }`);
    const { child, url, log } = await launch('--config', configOf(true), '--audit', file);
    const early = await open(url);
    configOf(false);
    renameSync(file, `${file}.1`);
    child.kill('SIGHUP');
    await eventually(() => expect(log.at(-1)).toMatch(/Reloaded$/));
    last.open();
    expect([chatText(await text(early)), chatText((await send(url)).text)]).toEqual([
      `Hi. ${SSN}`,
      'Hi. <US_SSN>',
    ]);
    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([0, null]);
    expect(auditLines(file).map(({ shadow }) => shadow)).toEqual([true, false]);
  });

  it('writes reports to standard output, in ASCII', async () => {
    const upstream = await startUpstream(respond(SSN));
    const { url, lines } = await launch('--upstream', upstream.url, '--shadow', '--audit', '-');
    expect((await send(url, { headers: { 'x-request-id': 'a\u0085\u009bb' } })).text).toBe(SSN);
    await eventually(() => expect(lines[1]).toMatch(/^[ -~]+$/));
    expect(JSON.parse(lines[1])).toMatchObject({
      route: '/',
      shadow: true,
      findings: [{ entity: 'US_SSN' }],
    });
  });
});

describe('the audit log', () => {
  it.each([false, true])(
    'blames no upstream if a client leaves a gzip stream; shadow: %s',
    async (shadow) => {
      const file = await scratchPath('audit.jsonl');
      const start = gzipSync(chat('Hello. '), { finishFlush: zlibConstants.Z_SYNC_FLUSH });
      const { url, log } = await startPair(stall(start, { ...SSE, 'content-encoding': 'gzip' }), {
        shadow,
        audit: { file },
      });
      const [response] = await once(request(url).end(), 'response');
      await once(response, 'data');
      response.destroy();
      await eventually(() => expect(auditLines(file)).toMatchObject([{ state: 'aborted' }]));
      expect(log.join()).not.toContain('UPSTREAM_FAILED');
    },
  );

  it.runIf(existsSync('/dev/full'))('counts what a full disk loses, and stops no answer', async () => {
    const { url, log } = await startPair(respond(SSN), { audit: { file: '/dev/full' } });
    for (const _ of [1, 2, 3]) expect((await send(url)).text).toBe('<US_SSN>');
    await eventually(async () =>
      expect((await send(`${url}/metrics`)).text).toContain('audit_lines_lost_total 3'),
    );
    expect(log).toEqual(['AUDIT_LOST: The audit log lost 1 line: no space left on device']);
  });

  it.runIf(isPosix)(
    'keeps a bounded number of lines for a slow reader, and writes or counts each',
    async () => {
      const fifo = await scratchPath('fifo');
      execFileSync('mkfifo', [fifo]);
      const reader = openSync(fifo, constants.O_RDONLY | constants.O_NONBLOCK);
      onTestFinished(() => closeSync(reader));
      let lost = 0;
      const auditLog = new AuditLog(
        () => {},
        () => lost++,
      );
      await auditLog.open(fifo);
      // Each line is longer than a pipe takes in one piece.
      const padding = 'x'.repeat(100_000);
      for (let number = 0; number < 100; number++) auditLog.add({ number, padding });
      expect(lost).toBe(59);
      let written = '';
      const piece = Buffer.alloc(65_536);
      await eventually(() => {
        written += piece.toString('latin1', 0, readSync(reader, piece));
        expect(written.split('\n').length).toBe(42);
      });
      expect(
        written
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line).number),
      ).toEqual([...Array(41).keys()]);
    },
  );
});

describe('an outbound proxy', () => {
  const clearEnvironment = () => {
    for (const name of ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'])
      vi.stubEnv(name, undefined).stubEnv(name.toUpperCase(), undefined);
  };

  it('carries requests, unless NO_PROXY names their host', async () => {
    const [upstream, outbound] = [await startUpstream(respond('direct')), await startUpstream(respond(SSN))];
    clearEnvironment();
    vi.stubEnv('HTTP_PROXY', outbound.url.replace('//', '//user:hidden@'));
    const through = await routeTo(upstream.url);
    expect((await send(`${through.url}/a?b`, { method: 'POST', body: 'body' })).text).toBe('<US_SSN>');
    expect(outbound.requests).toMatchObject([
      {
        url: `${upstream.url}/a?b`,
        body: 'body',
        headers: { 'proxy-authorization': `Basic ${btoa('user:hidden')}` },
      },
    ]);
    expect(through.log).toEqual([
      expect.stringMatching(/^OUTBOUND_PROXY: [\d.:]+ is reached through [\d.:]+$/),
    ]);
    vi.stubEnv('NO_PROXY', 'other.invalid,127.0.0.1');
    expect((await send((await routeTo(upstream.url)).url)).text).toBe('direct');
  });

  it('is asked for a tunnel to an https upstream, and may not keep it waiting', async () => {
    const asked: string[] = [];
    const sockets = new Set();
    const outbound = await listening(
      createServer().on('connect', ({ url }, socket) => {
        asked.push(url);
        sockets.add(socket.on('close', () => sockets.delete(socket)));
        socket.resume().on('end', () => socket.destroy());
      }),
    );
    const { host } = new URL((await startUpstream(respond(''))).url);
    clearEnvironment();
    vi.stubEnv('HTTPS_PROXY', outbound);
    expect((await send((await routeTo(`https://${host}`, { timeoutMs: 500 })).url)).status).toBe(504);
    expect(asked).toEqual([host]);
    await eventually(() => expect(sockets.size).toBe(0));
  });

  it('is named if it refuses the tunnel', async () => {
    const outbound = await listening(
      createServer().on('connect', (_, socket) => socket.end('HTTP/1.1 403 No\r\n\r\n')),
    );
    const { host } = new URL((await startUpstream(respond(''))).url);
    clearEnvironment();
    vi.stubEnv('HTTPS_PROXY', `http://${outbound}`);
    const { url, log } = await routeTo(`https://${host}`);
    expect((await send(url)).status).toBe(502);
    expect(log.at(-1)).toContain('UPSTREAM_FAILED: The outbound proxy refused the tunnel with HTTP 403');
  });
});

describe('an upload', () => {
  it("has no limit of Node's on its whole time, but one on its headers", () => {
    expect(
      new Listener(
        () => {},
        () => false,
      ).server,
    ).toMatchObject({ requestTimeout: 0, headersTimeout: 60_000 });
  });

  it.each([{}, { mask: { key: KEY } }, { mask: { key: KEY }, shadow: true }])(
    'may outlast timeoutMs, but not be silent that long, with %j',
    async (settings) => {
      const file = await scratchPath('audit.jsonl');
      const { url, upstream } = await startPair(respond('{}'), {
        ...settings,
        timeoutMs: 1000,
        audit: { file },
      });
      const slow = request(url, { method: 'POST', agent: false });
      for (const piece of '{"a":"b"}') await sleep(150, slow.write(piece));
      expect((await once(slow.end(), 'response'))[0].statusCode).toBe(200);
      expect(upstream.requests[0].body).toBe('{"a":"b"}');
      const silent = connect(Number(new URL(url).port), '127.0.0.1');
      silent.write('POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{');
      expect(await text(silent)).toMatch(/^HTTP\/1.1 408/);
      const error = { message: 'The client sent nothing for 1000 ms' };
      await eventually(() => expect(auditLines(file)).toMatchObject([{ state: 'ended' }, { error }]));
    },
  );
});

describe('Transfer-Encoding: gzip, chunked', () => {
  const headers = { ...JSON_TYPE, 'transfer-encoding': 'gzip, chunked' };

  async function received(settings, json) {
    const seen = latch();
    const host = await listening(
      createServer(async (incoming, response) => {
        seen.open({ headers: incoming.headers, body: await buffer(incoming) });
        response.end();
      }),
    );
    await send((await routeTo(`http://${host}`, settings)).url, {
      method: 'POST',
      headers,
      body: gzipSync(json),
    });
    return seen.opened;
  }

  it.each([{}, { mask: { key: KEY } }, { mask: { key: KEY }, shadow: true }])(
    'stays on an unchanged request, with %j',
    async (settings) => {
      const seen = await received(settings, '{"a":1}');
      expect([seen.headers['transfer-encoding'], seen.headers['content-encoding']]).toEqual([
        'gzip, chunked',
        undefined,
      ]);
      expect(String(gunzipSync(seen.body))).toBe('{"a":1}');
    },
  );

  it('is undone for masking', async () => {
    const seen = await received({ mask: { key: KEY } }, `{"a":"${SSN}"}`);
    expect(JSON.parse(seen.body).a).toMatch(PLACEHOLDERS);
    expect([seen.headers['transfer-encoding'], seen.headers['content-encoding']]).toEqual([
      undefined,
      undefined,
    ]);
  });

  it('is undone in a response', async () => {
    const { url } = await startPair(respond(gzipSync(`{"a":"${SSN}"}`), headers));
    expect((await send(url)).text).toBe('{"a":"<US_SSN>"}');
  });
});
