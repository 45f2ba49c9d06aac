// What an operator sees of a proxy, and how it gets its certificate and secrets.
import { once } from 'node:events';
import { copyFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { readConfig } from '../../src/config/index.js';
import { createFetch } from '../../src/index.js';
import { startProxy } from '../../src/proxy/index.js';
import { cli } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { certificateFor, hasOpenssl } from '../support/certificate.js';
import {
  eventually,
  JSON_TYPE,
  latch,
  open,
  replay,
  respond,
  send,
  startPair,
  startUpstream,
} from '../support/upstream.js';
import { hasValkey, startValkey } from '../support/valkey.js';
import { CHAT_END, chat, defaultScanner, SSN } from '../support/wire.js';
import { KEY } from '../vault/support.js';

const save = scratchFiles();

async function start(plan) {
  const log: string[] = [];
  const full = { port: 0, drainMs: 0, ...plan };
  const proxy = await startProxy(full, (line) => log.push(line));
  onTestFinished(() => proxy.drain());
  return { proxy, url: proxy.url, log, plan: full };
}

describe('/readyz', () => {
  it("is the proxy's own", async () => {
    const { url, upstream } = await startPair(respond('no'), { mask: { key: KEY } });
    expect(await send(`${url}/readyz?probe=1`)).toMatchObject({ status: 200, text: 'ok\n' });
    expect(upstream.requests).toEqual([]);
  });

  it.skipIf(!hasValkey)(
    'fails while the store is down, unless only shadow routes have it',
    async () => {
      const valkey = await startValkey();
      const mask = { key: KEY, store: { url: valkey.url } };
      const [enforcing, shadow] = [
        await startPair(respond(''), { mask }),
        await startPair(respond(''), { mask, shadow: true }),
      ];
      expect((await send(`${enforcing.url}/readyz`)).status).toBe(200);
      valkey.child.kill();
      await once(valkey.child, 'exit');
      expect(await send(`${enforcing.url}/readyz`)).toMatchObject({
        status: 503,
        text: 'the store is down\n',
      });
      expect((await send(`${enforcing.url}/healthz`)).status).toBe(200);
      expect((await send(`${shadow.url}/readyz`)).status).toBe(200);
      await valkey.restart();
      expect((await send(`${enforcing.url}/readyz`)).status).toBe(200);
    },
    20_000,
  );

  it('fails while draining', async () => {
    const { url, proxy } = await startPair(respond(''), { drainMs: 5000 });
    const socket = connect(Number(new URL(url).port), '127.0.0.1');
    await once(socket, 'connect');
    await send(`${url}/readyz`);
    void proxy.drain();
    socket.write('GET /readyz HTTP/1.1\r\nhost: x\r\n\r\n');
    expect(await text(socket)).toMatch(/^HTTP\/1.1 503.*draining/s);
  });

  it('fails on new connections for as long as a drain lasts', async () => {
    const gate = latch();
    const upstream = await startUpstream(replay(chat({ content: 'Hi. ' }) + CHAT_END, { gate: gate.opened }));
    const { url, proxy } = await start({
      drainMs: 2000,
      routes: [{ prefix: '', upstream: upstream.url, scanner: {} }],
    });
    const ask = (path) => send(url + path, { agent: false });
    const responses = [await open(url)];
    const drained = proxy.drain();
    // A balancer needs a moment to hear of it.
    responses.push(await open(url, { agent: false }));
    await sleep(450);
    expect(await ask('/readyz')).toMatchObject({ status: 503, text: 'draining\n' });
    expect((await ask('/metrics')).status).toBe(200);
    // One that still sends requests does not probe, and turns elsewhere only if it is refused.
    responses.push(await open(url, { agent: false }));
    await expect(ask('/v1')).rejects.toThrow(/ECONNREFUSED/);
    gate.open();
    for (const response of responses) expect(await text(response)).toMatch(/Hi\. .*\[DONE\]/s);
    await drained;
  });
});

describe('the metrics of requests', () => {
  it('go by route, and leave out probes', async () => {
    const gate = latch();
    const upstream = await startUpstream(replay(chat({ content: 'Hi. ' }) + CHAT_END, { gate: gate.opened }));
    const { url } = await start({ routes: [{ prefix: '/a', upstream: upstream.url, scanner: {} }] });
    const lines = async () =>
      (await send(`${url}/metrics`)).text.match(
        /(?<=^commit_horizon_proxy_)request(?!.*_(?:bucket|sum)).*/gm,
      );
    const response = await open(`${url}/a/v1/x`);
    expect(await lines()).toEqual(['requests_in_flight{route="/a"} 1']);
    gate.open();
    await text(response);
    await Promise.all([send(`${url}/${SSN}`), send(`${url}/readyz`)]);
    expect((await lines()).sort()).toEqual([
      'request_duration_seconds_count{route="/a"} 1',
      'request_duration_seconds_count{route="none"} 1',
      'requests_in_flight{route="/a"} 0',
      'requests_in_flight{route="none"} 0',
      'requests_total{route="/a",status="200"} 1',
      'requests_total{route="none",status="404"} 1',
    ]);
  });
});

describe("a refusal's log line", () => {
  const refused = (url, headers = {}) =>
    send(`${url}/v1/files/${SSN}?key=secret`, {
      method: 'POST',
      headers: { ...JSON_TYPE, ...headers },
      body: '{',
    });

  it('has the path and an id that the client is told', async () => {
    const { url, log } = await startPair(respond(''), { mask: { key: KEY } });
    const { headers } = await refused(url);
    expect(log).toEqual([
      expect.stringContaining(` [path=/v1/files/* requestId=${headers['x-request-id']}]`),
    ]);
  });

  it("has the client's own id, scanned and in ASCII", async () => {
    const { url, log } = await startPair(respond(''), { mask: { key: KEY } });
    await refused(url, { 'x-request-id': `a\u009b ${SSN}` });
    await send(`${url}/a/../b`, { path: '/a/../b', headers: { 'x-request-id': 'r-2' } });
    expect(log[0]).toMatch(/requestId=a(?:\\u00c2)?\\u009b\\u0020<US_SSN>\]$/);
    expect(log[1]).toMatch(/^INVALID_ARGUMENT: .* \[path=\/a\/\*\/b requestId=r-2\]$/);
  });
});

describe.skipIf(!hasOpenssl)('TLS', () => {
  const fetchWith = async (url, { cert }) =>
    text((await once(get(url, { ca: cert, agent: false }), 'response'))[0]);

  async function startSecure(upstream?) {
    const first = certificateFor('IP:127.0.0.1');
    const routes = [
      { prefix: '', upstream: upstream ?? (await startUpstream(respond(SSN))).url, scanner: {} },
    ];
    return { first, ...(await start({ routes, tls: { cert: first.certFile, key: first.keyFile } })) };
  }

  it('serves HTTPS, and takes a new certificate on a reload', async () => {
    const { proxy, url, plan, first, log } = await startSecure();
    expect(await fetchWith(`${url}/x`, first)).toBe('<US_SSN>');
    const next = certificateFor('IP:127.0.0.1');
    await proxy.reload(() => ({ ...plan, tls: { cert: next.certFile, key: first.keyFile } }));
    expect(log.at(-1)).toMatch(/RELOAD_FAILED: .*belongs to another certificate/);
    expect(await fetchWith(`${url}/readyz`, first)).toBe('ok\n');
    await proxy.reload(() => ({ ...plan, tls: { cert: next.certFile, key: next.keyFile } }));
    expect(await fetchWith(`${url}/readyz`, next)).toBe('ok\n');
    await proxy.reload(() => ({ ...plan, tls: undefined }));
    expect(log.at(-2)).toContain('RESTART_NEEDED: proxy.tls');
  });

  it('takes files that have changed', async () => {
    const { url, first } = await startSecure();
    const next = certificateFor('IP:127.0.0.1');
    copyFileSync(next.certFile, first.certFile);
    copyFileSync(next.keyFile, first.keyFile);
    await eventually(async () => expect(await fetchWith(`${url}/readyz`, next)).toBe('ok\n'));
  }, 20_000);

  it('carries WebSockets', async () => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    onTestFinished(() => server.close());
    server.on('connection', (socket) => socket.send(`SSN ${SSN}. `));
    await once(server, 'listening');
    const { url, first } = await startSecure(`http://127.0.0.1:${server.address().port}`);
    const [message] = await once(new WebSocket(`${url}/x`, { ca: first.cert }), 'message');
    expect(String(message)).toBe('SSN <US_SSN>. ');
  });

  it('drains though a client never finishes its handshake', async () => {
    const { proxy, url } = await startSecure();
    const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    await once(socket, 'connect');
    await Promise.all([proxy.drain(), once(socket.resume(), 'close')]);
    expect(socket.destroyed).toBe(true);
  });

  it('is checked with the config, from whose folder it reads', async () => {
    const { cert, key, certFile } = certificateFor('IP:127.0.0.1');
    const config = `${dirname(certFile)}/pii.yaml`;
    const check = (tls) => {
      writeFileSync(config, `proxy:\n  tls: ${JSON.stringify(tls)}`);
      return cli(['check', config]);
    };
    writeFileSync(certFile, `\ufeff${cert.replaceAll('\n', '\r\n')}`);
    expect((await check({ cert: 'cert.pem', key: 'key.pem' })).code).toBe(0);
    expect((await check({ cert: 'key.pem', key: 'cert.pem' })).stderr).toMatch(
      /:2: proxy.tls .*holds no certificate/,
    );
    const pasted = await check({ cert: 'cert.pem', key });
    expect(pasted.stderr).toContain('must be the path of a file');
    expect(pasted.stderr).not.toContain(key.split('\n')[1].slice(0, 8));
  });
});

describe('a secret from a file', () => {
  const keyIn = (name, unused?) =>
    readConfig(save(`proxy: { mask: { key: { file: ${name} } } }`), unused).proxy.mask.key;

  it.each([KEY, `${KEY}\n`, `\ufeff${KEY} \r\n`, Buffer.from(`\ufeff${KEY}\r\n`, 'utf16le')])(
    'is the same however it was saved: %#',
    (contents) => {
      expect([keyIn(save(contents, 'key.txt')), keyIn('key.txt')]).toEqual([KEY, KEY]);
    },
  );

  it('must be there if it is used', () => {
    save('\n', 'empty.txt');
    expect(() => keyIn('empty.txt')).toThrow(/:1: proxy.mask.key reads empty.txt, which is empty/);
    expect(() => keyIn('missing.txt')).toThrow(/proxy.mask.key .*missing.txt: no such file/);
    expect(keyIn('missing.txt', ['proxy.mask'])).toBeTypeOf('string');
  });
});

it.each([
  ['proxy: { mask: true }', 'write mask: {}'],
  ['mask: true', 'Write proxy: { mask: {} }'],
  ['mask: { key: { env: MASK_KEY } }', 'Write proxy: { mask: {} }'],
  ['upstream: http://127.0.0.1:9', 'Write proxy: { upstream: ... }'],
  ['proxy: { routes: [{ prefix: /a, upstream: "http://127.0.0.1:9", mask: true }] }', 'write mask: {}'],
])('the error for %s says what to write', async (config, advice) => {
  expect(await cli(['check', save(config)])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(advice),
  });
});

it('the error for mask: true in code says what to write', () => {
  expect(() => createFetch(defaultScanner, { mask: true })).toThrow('write mask: { key }');
});
