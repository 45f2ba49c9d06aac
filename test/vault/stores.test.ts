import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { MemoryStore } from '../../src/vault/stores/memory.js';
import { SavedVaults } from '../../src/vault/stores/store.js';
import { scratchFiles } from '../config/support.js';
import { launch, startServer } from '../support/processes.js';
import { withCode } from '../support/scanners.js';
import { eventually, JSON_TYPE, respond, send, startPair, startUpstream } from '../support/upstream.js';
import { defaultScanner, SSN } from '../support/wire.js';
import { EMAIL, KEY, remembering, vaultOf } from './support.js';

const clientOf = (baseURL, fetch?) => new OpenAI({ baseURL, apiKey: 'test', maxRetries: 0, fetch });
const textOf = ({ output }) => output[0].content[0].text;

async function start(mask = {}, scanner = defaultScanner) {
  const { url, requests } = await startUpstream(remembering());
  return {
    requests,
    responses: clientOf(url, createFetch(scanner, { mask: { key: KEY, ...mask } })).responses,
  };
}

describe('history that the provider keeps', () => {
  it('is restored along a chain of responses, whole or streamed, and when one is fetched again', async () => {
    const { responses } = await start();
    const first = await responses.create({ model: 'm', input: EMAIL });
    const second = await responses
      .stream({ model: 'm', input: SSN, previous_response_id: first.id })
      .finalResponse();
    const third = await responses.create({ model: 'm', input: 'And?', previous_response_id: second.id });
    expect([third, await responses.retrieve(third.id)].map(textOf)).toEqual(
      Array(2).fill(`Seen: ${EMAIL} ${SSN}`),
    );
  });

  it('keeps a value masked that has lost its context', async () => {
    const { responses, requests } = await start();
    const { id } = await responses.create({ model: 'm', input: 'password: Tr0ub4dor&3x' });
    await responses.create({ model: 'm', input: 'Tr0ub4dor&3x', previous_response_id: id });
    expect(requests[1].body).not.toContain('Tr0ub4dor');
  });

  it('is restored in a conversation', async () => {
    const { responses } = await start({ onExpired() {} });
    await responses.create({ model: 'm', input: EMAIL, conversation: 'conv_1' });
    expect(textOf(await responses.create({ model: 'm', input: 'And?', conversation: 'conv_1' }))).toBe(
      `Seen: ${EMAIL}`,
    );
  });

  it("is restored from Gemini's cache", async () => {
    const answer = {
      name: 'projects/1/cachedContents/abc',
      candidates: [{ content: { parts: [{ text: vaultOf().mask(EMAIL) }] } }],
    };
    const { url } = await startPair(respond(JSON.stringify(answer), JSON_TYPE), { mask: { key: KEY } });
    const post = (path, request) => send(url + path, { method: 'POST', body: JSON.stringify(request) });
    await post('/v1beta/cachedContents', { contents: [{ parts: [{ text: EMAIL }] }] });
    const { text } = await post('/v1beta/models/m:generateContent', {
      cachedContent: 'cachedContents/abc',
      contents: [],
    });
    expect(text).toContain(EMAIL);
  });

  it('reveals nothing to another scope', async () => {
    let scope = 'one';
    const { responses } = await start({ scope: () => scope, onExpired() {} });
    const { id } = await responses.create({ model: 'm', input: EMAIL });
    scope = 'other';
    expect(textOf(await responses.create({ model: 'm', input: 'And?', previous_response_id: id }))).toBe(
      'Seen: <EMAIL_ADDRESS>',
    );
  });

  it('is counted and logged once it has expired', async () => {
    const { url, log } = await startPair(remembering(), { mask: { key: KEY, ttlMs: 1 } });
    const { responses } = clientOf(url);
    const { id } = await responses.create({ model: 'm', input: EMAIL });
    await sleep(5);
    expect(textOf(await responses.create({ model: 'm', input: 'And?', previous_response_id: id }))).toBe(
      'Seen: <EMAIL_ADDRESS>',
    );
    expect(log).toEqual([expect.stringMatching(/^EXPIRED_VAULT/)]);
    expect((await send(`${url}/metrics`)).text).toContain('expired_vaults_total 1');
  });

  it('fails only the requests that need a store which is down', async () => {
    const down = () => Promise.reject(new TypeError(`redis://:${KEY}@host`));
    const { responses, requests } = await start({ store: { get: down, set: down } }, createScanner());
    const failure = {
      status: 503,
      code: 'STORE_FAILED',
      message: '503 The store of vaults failed with TypeError',
    };
    await expect(
      responses.create({ model: 'm', input: 'Hi', previous_response_id: 'r' }),
    ).rejects.toMatchObject(failure);
    for (const stream of [false, true])
      await expect(responses.create({ model: 'm', input: EMAIL, stream })).rejects.toMatchObject(failure);
    expect(requests).toEqual([]);
    expect(textOf(await responses.create({ model: 'm', input: EMAIL, store: false }))).toBe(`Seen: ${EMAIL}`);
    expect(textOf(await responses.create({ model: 'm', input: 'Hi' }))).toBe('Seen: ');
  });
});

describe('a saved vault', () => {
  const storeOf = (value) => ({ get: async () => value });
  const VERSION_1 =
    '1.sjVZ40v89hY6YDno7wQ7nUK4nJag/cRqJoui9BhYL343DO5LKTkmf2i1sZ2BvHYLAZqTUebCkA/wGtXCHO0HCDSloXwmUFLDAKwbt0aG0SALIo6lBNXIFESGvo1nBdBU+tdkJsQhbiwM+Yppa5EPcnefXEUQ78op2NNQxxuKB3L/TYUXvcfKQps/qEV3XDqX9RM=';

  it('of version 1 opens', async () => {
    const store = {
      get: async (name) => (name === 'VZ-360Fq_pbNJTvH88La9B1Ng_QPn9iYhC-xGpLEPG0' ? VERSION_1 : undefined),
    };
    const vault = vaultOf({ scope: 'tenant' });
    for (const entry of await new SavedVaults(KEY, store, 1).load('tenant', 'resp_1'))
      vault.entries.add(entry);
    expect(vault.restore('EMAIL_ADDRESS_wmyvcsff7ehc')).toBe(EMAIL);
  });

  it.each([
    ['under another name', VERSION_1, 'damaged'],
    ['cut short', '1.AAAA', 'damaged'],
    ['of a later version', '2.AAAA', 'version'],
  ])('%s is refused', async (_, value, message) => {
    await expect(new SavedVaults(KEY, storeOf(value), 1).load('', 'other')).rejects.toEqual(
      withCode('STORE_FAILED', message),
    );
  });

  it('leaves a full store in memory, oldest first', async () => {
    const store = new MemoryStore(2500);
    for (const name of ['a', 'b', 'a', 'c']) await store.set(name, 'x'.repeat(1000), 60_000);
    expect(await Promise.all(['a', 'b', 'c'].map(async (name) => (await store.get(name))?.length))).toEqual([
      1000,
      undefined,
      1000,
    ]);
  });
});

const server = ['valkey', 'redis'].find((name) => spawnSync(`${name}-server`, ['--version']).status === 0);

describe.skipIf(!server)('replicas with one Valkey or Redis', () => {
  const save = scratchFiles();

  it("continue each other's responses, after a restart too, and fail clearly without it", async () => {
    const free = await startUpstream(respond(''));
    const { port } = new URL(free.url);
    free.close();
    const cli = (...args) =>
      execFileSync(`${server}-cli`, ['-p', port, ...args], { encoding: 'utf8', stdio: 'pipe' }).trim();
    const startStore = async () => {
      const store = launch(`${server}-server`, ['--bind', '127.0.0.1', '--port', port, '--save', '']);
      await eventually(() => expect(cli('ping')).toBe('PONG'));
      return store;
    };
    const store = await startStore();
    const upstream = await startUpstream(remembering());
    const config = save(
      `proxy:\n  mask:\n    key: ${KEY}\n    store: { url: "redis://127.0.0.1:${port}" }\n`,
    );
    const startReplica = async () => {
      const replica = await startServer(
        join(__dirname, '../../dist/cli/main.js'),
        'proxy',
        '--config',
        config,
        '--upstream',
        upstream.url,
        '--port',
        '0',
      );
      return { ...replica, responses: clientOf(replica.url).responses };
    };
    const [one, other] = [await startReplica(), await startReplica()];
    const first = await one.responses.stream({ model: 'm', input: EMAIL }).finalResponse();
    const second = await other.responses.create({ model: 'm', input: SSN, previous_response_id: first.id });
    one.child.kill();
    expect(await one.exit).toEqual([0, null]);
    const next = { model: 'm', input: 'And?', previous_response_id: second.id };
    expect(textOf(await (await startReplica()).responses.create(next))).toBe(`Seen: ${EMAIL} ${SSN}`);

    const names = cli('keys', '*').split('\n');
    expect(names).toHaveLength(3);
    for (const name of names) {
      const value = cli('get', name);
      expect(name + value + atob(value.slice(2))).not.toMatch(/norvale|7301|resp_|EMAIL/);
      expect(Number(cli('ttl', name))).toBeGreaterThan(29 * 86_400);
    }

    store.child.kill();
    await once(store.child, 'exit');
    await expect(other.responses.create(next)).rejects.toMatchObject({ status: 503, code: 'STORE_FAILED' });
    await startStore();
    await eventually(async () =>
      expect(textOf(await other.responses.create({ model: 'm', input: EMAIL }))).toBe(`Seen: ${EMAIL}`),
    );
  });
});
