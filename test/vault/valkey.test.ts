import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createFetch, createRedisStore } from '../../src/index.js';
import { SavedHistory } from '../../src/vault/memory/history.js';
import { within } from '../../src/vault/stores/deadline.js';
import { MemoryStore } from '../../src/vault/stores/memory.js';
import { Records } from '../../src/vault/stores/records.js';
import { certificateFor, hasOpenssl } from '../support/certificate.js';
import { withCode } from '../support/scanners.js';
import { eventually, startUpstream } from '../support/upstream.js';
import { freePort, hasValkey, startValkey } from '../support/valkey.js';
import { defaultScanner } from '../support/wire.js';
import { EMAIL, KEY, remembering, vaultOf } from './support.js';

const QUICK_SYNC = 'repl-diskless-sync-delay 0';

function storeAt(url, options = {}) {
  const store = createRedisStore({ url, ...options });
  onTestFinished(store.close);
  return store;
}

async function start(store, mask = {}) {
  const { url, requests } = await startUpstream(remembering());
  const fetch = createFetch(defaultScanner, { mask: { key: KEY, store, ...mask } });
  const { responses } = new OpenAI({ baseURL: url, apiKey: 'test', maxRetries: 0, fetch });
  const say = (input, more = {}) => responses.create({ model: 'm', input, ...more });
  return { requests, responses, say };
}

async function expectWorking(store) {
  const { say } = await start(store);
  const { id } = await say(EMAIL);
  expect((await say('And?', { previous_response_id: id })).output_text).toBe(`Seen: ${EMAIL}`);
}

/** The message is whole, so it has no address, user or password. */
async function expectRefused(store, cause) {
  const { say, requests } = await start(store);
  await expect(say(EMAIL)).rejects.toMatchObject({
    status: 503,
    code: 'STORE_FAILED',
    message: `503 The store of vaults ${cause}`,
  });
  expect(requests).toEqual([]);
}

/** Stands for a name or a balancer: new connections go to `port`, and old ones stay where they are. */
async function startRelay(port) {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(relay.port, '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    relay.open++;
    near
      .on('close', () => relay.open--)
      .pipe(far)
      .pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const silence = () => {
    for (const socket of sockets) socket.unpipe().resume();
  };
  const relay = { port, open: 0, silence, url: `redis://127.0.0.1:${server.address().port}` };
  return relay;
}

const stallFor = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

it('a deadline passes for an answer that never comes', () =>
  expect(within(200, new Promise(() => {}), () => new Error('late'))).rejects.toThrow('late'));

it.each([
  [{ url: 'redis://a/b' }, "database's number"],
  [{ url: 'redis://:100%@a' }, '%25'],
  [{ tls: {} }, 'rediss://'],
  [{ url: 'rediss://a', tls: { ca: './ca.pem' } }, 'PEM text'],
  [{ cluster: true, sentinel: { name: 'a' } }, 'cannot be set with'],
  [{ otherHosts: ['a:1'] }, 'needs cluster or sentinel'],
])('a Redis store refuses the options %j', (options, message) => {
  expect(() => createRedisStore({ url: 'redis://a', ...options })).toThrow(
    withCode('INVALID_OPTION', message),
  );
});

describe.skipIf(!hasValkey)('a connection to Valkey or Redis', () => {
  it('is replaced when it goes silent, and the request does not notice', async () => {
    const relay = await startRelay((await startValkey()).port);
    const store = storeAt(relay.url);
    await store.get('a');
    relay.silence();
    await expectWorking(store);
    await eventually(() => expect(relay.open).toBe(1));
    store.close();
    await expect(store.get('a')).rejects.toEqual(withCode('STORE_FAILED', 'is closed'));
    await eventually(() => expect(relay.open).toBe(0));
  });

  it('is replaced when its server has become a replica', async () => {
    const [old, promoted] = await Promise.all([startValkey(), startValkey([QUICK_SYNC])]);
    const relay = await startRelay(old.port);
    const store = storeAt(relay.url);
    await store.get('a');
    old.cli('replicaof', '127.0.0.1', promoted.port);
    await expectRefused(store, 'is a replica, which cannot be written to (READONLY)');
    await store.get('a');
    relay.port = promoted.port;
    await store.append('log', '\nonce', 60_000, 'one', 100);
    expect(await store.get('log')).toBe('\nonce');
    await expectWorking(store);
  });

  it('outlasts a stall of our own event loop, open or not yet', async () => {
    const { url } = await startValkey();
    const [warm, cold] = [storeAt(url), storeAt(url)].map((store) => new Records(KEY, store, 60_000));
    await warm.read('a');
    const calls = [warm, cold].flatMap((records) => [records.read('a'), records.checkRoom()]);
    stallFor(3200);
    await Promise.all(calls);
  });
});

describe.skipIf(!hasValkey)('before upstream is paid, a request is refused by Valkey or Redis', () => {
  const FULL = 'is full (OOM). Raise its maxmemory, or lower ttlMs or maxScopeBytes';

  it('that is full, if its response may have to be saved', async () => {
    const { url, cli } = await startValkey();
    const store = storeAt(url);
    const { say, responses } = await start(store);
    const { id } = await say(EMAIL);
    cli('config', 'set', 'maxmemory', '1');
    await expectRefused(store, FULL);
    await expect(say('And?', { previous_response_id: id })).rejects.toThrow(FULL);
    await expect(say('Hi', { reasoning: { effort: 'low' } })).rejects.toThrow(FULL);
    await say('Hi');
    await responses.delete(id);
    cli('acl', 'setuser', 'default', '-info');
    await expectRefused(store, FULL);
    cli('config', 'set', 'maxmemory', '0');
    await expectWorking(store);
  });

  it('that fills up, while every response that was paid for is saved', async () => {
    const { url, cli } = await startValkey();
    const store = storeAt(url);
    await expectWorking(store);
    cli('setrange', 'ballast', '20000000', 'x');
    const used = Number(/used_memory:(\d+)/.exec(cli('info', 'memory'))[1]);
    cli('config', 'set', 'maxmemory', String(Math.round((used + 100_000) / 0.98)));
    const { say, requests } = await start(store);
    let answered = 0;
    const fill = async () => {
      for (; answered < 2000; answered++)
        await say(Array.from({ length: 20 }, (_, at) => `a${answered}.${at}@norvale.com`).join(' '));
    };
    await expect(fill()).rejects.toThrow(FULL);
    expect(answered).toBeGreaterThan(0);
    expect(requests).toHaveLength(answered);
  });

  it('that does not let it in, with the cause', async () => {
    const { url } = await startValkey([
      'user default off',
      'user plain on >secret ~* +@all -eval',
      'user reader on >secret ~* +@all -@write',
    ]);
    const as = (login) => storeAt(url.replace('//', `//${login}`));
    await expectRefused(as(''), 'refused the user or password');
    await expectRefused(as('plain:wrong@'), 'refused the user or password');
    await expectRefused(as('plain:secret@'), 'does not allow EVAL, which saving needs');
    await expectRefused(
      as('reader:secret@'),
      'does not allow its user a command or key that it needs (NOPERM)',
    );
    await expectRefused(storeAt(`${url.replace('//', '//plain:secret@')}/99`), 'has no such database');
  });

  it('that is down', async () => {
    const { url, child } = await startValkey();
    child.kill();
    await once(child, 'exit');
    await expectRefused(storeAt(url.replace('//', '//:secret@')), 'refused the connection (ECONNREFUSED)');
  });
});

describe.skipIf(!hasValkey)('Valkey or Redis works', () => {
  it.skipIf(!hasOpenssl)("over TLS, with a private authority and a client's certificate", async () => {
    const { cert, key, certFile, keyFile } = certificateFor('IP:127.0.0.1');
    const port = await freePort();
    await startValkey([
      `tls-port ${port}`,
      `tls-cert-file "${certFile}"`,
      `tls-key-file "${keyFile}"`,
      `tls-ca-cert-file "${certFile}"`,
    ]);
    const url = `rediss://127.0.0.1:${port}`;
    await expectWorking(storeAt(url, { tls: { ca: cert, cert, key } }));
    await expectRefused(storeAt(url), 'failed in TLS (DEPTH_ZERO_SELF_SIGNED_CERT). Check its option tls');
  });

  it("as a cluster, through any node, and after the URL's node has failed over", async () => {
    const buses = [await freePort(), await freePort()];
    const nodes = await Promise.all(
      buses.map((bus) => startValkey(['cluster-enabled yes', `cluster-port ${bus}`, QUICK_SYNC])),
    );
    const [replica, primary] = nodes;
    primary.cli('cluster', 'addslotsrange', '0', '16383');
    replica.cli('cluster', 'meet', '127.0.0.1', primary.port, buses[1]);
    for (const { cli } of nodes)
      await eventually(() => expect(cli('cluster', 'info')).toMatch(/state:ok.*known_nodes:2/s));
    replica.cli('cluster', 'replicate', primary.cli('cluster', 'myid'));
    await eventually(() => expect(replica.cli('info', 'replication')).toContain('master_link_status:up'));
    await expectWorking(storeAt(replica.url, { cluster: true }));
    await expectRefused(storeAt(replica.url), 'is a cluster. Set its option cluster');

    const { say } = await start(
      storeAt(primary.url, { cluster: true, otherHosts: [`127.0.0.1:${replica.port}`] }),
    );
    const { id } = await say(EMAIL);
    primary.child.kill();
    await once(primary.child, 'exit');
    replica.cli('cluster', 'failover', 'takeover');
    await eventually(() => expect(replica.cli('cluster', 'info')).toContain('state:ok'));
    expect((await say('And?', { previous_response_id: id })).output_text).toBe(`Seen: ${EMAIL}`);
    await expectRefused(
      storeAt((await startValkey()).url, { cluster: true }),
      'is no cluster. Remove its option cluster',
    );
  });

  it('behind sentinels, with one of them down, and after a failover', async () => {
    const primary = await startValkey([QUICK_SYNC]);
    const replica = await startValkey([`replicaof 127.0.0.1 ${primary.port}`]);
    await eventually(() => expect(replica.cli('info', 'replication')).toContain('master_link_status:up'));
    const [sentinel, down] = await Promise.all([
      startValkey(
        [`sentinel monitor vaults 127.0.0.1 ${primary.port} 1`, 'user asker on >secret +@all'],
        ['--sentinel'],
      ),
      startValkey(),
    ]);
    down.child.kill();
    const store = storeAt(down.url, {
      sentinel: { name: 'vaults', username: 'asker', password: 'secret' },
      otherHosts: [`127.0.0.1:${sentinel.port}`],
    });
    await once(down.child, 'exit');
    const { say } = await start(store);
    const { id } = await say(EMAIL);
    await eventually(() => expect(sentinel.cli('sentinel', 'failover', 'vaults')).toBe('OK'));
    await eventually(() =>
      expect(sentinel.cli('sentinel', 'get-master-addr-by-name', 'vaults')).toContain(replica.port),
    );
    primary.child.kill();
    await once(primary.child, 'exit');
    expect((await say('And?', { previous_response_id: id })).output_text).toBe(`Seen: ${EMAIL}`);
    await expectRefused(
      storeAt(sentinel.url),
      'lacks a command that it needs. For a sentinel, set its option sentinel',
    );
    await expectRefused(
      storeAt(sentinel.url, { sentinel: { name: 'other' } }),
      'has no primary of the name in its option sentinel',
    );
  });
});

describe.each(['memory', 'Valkey or Redis'])('in %s', (kind) => {
  const isMemory = kind === 'memory';
  const test = it.skipIf(!isMemory && !hasValkey);
  const bounded = async (bytes) =>
    isMemory ? new MemoryStore(bytes) : storeAt((await startValkey()).url, { maxScopeBytes: bytes });

  test('a chain of 200 responses takes room in step with its length', async () => {
    const store = await bounded(10_000_000);
    const names = new Set();
    const noting =
      (method) =>
      (name, ...rest) =>
        names.add(name) && store[method](name, ...rest);
    // Long enough that no record is refreshed on a slow machine.
    const ttlMs = 86_400_000;
    const records = new Records(KEY, { get: (name) => store.get(name), append: noting('append') }, ttlMs);
    const sizes = [];
    for (let turn = 0; turn < 200; turn++) {
      const vault = vaultOf();
      const history = new SavedHistory(records, '', vault.entries);
      expect(await history.load(turn === 0 ? [] : [`resp_${turn - 1}`], [])).toBe(true);
      expect(vault.entries.size).toBe(turn);
      vault.mask(`a${turn}@norvale.com`);
      await history.save(`resp_${turn}`, false);
      if (turn % 100 === 99)
        sizes.push((await Promise.all([...names].map((name) => store.get(name)))).join('').length);
    }
    expect(sizes[1]).toBeLessThan(Math.min(2.2 * sizes[0], 300_000));
  });

  test("a scope that overflows loses its own history, and no other's", async () => {
    let scope = 'quiet';
    const { say } = await start(await bounded(20_000), { scope: () => scope, onExpired() {} });
    const recalled = async ({ id }) => (await say('And?', { previous_response_id: id })).output_text;
    const quiet = await say(EMAIL);
    scope = 'busy';
    const busy = await say(EMAIL);
    for (let turn = 0; turn < 60; turn++) await say(`a${turn}@norvale.com`);
    expect(await recalled(busy)).toBe('Seen: <EMAIL_ADDRESS>');
    scope = 'quiet';
    expect(await recalled(quiet)).toBe(`Seen: ${EMAIL}`);
  });
});
