import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createFetch, createRedisStore, createScanner } from '../../src/index.js';
import { FolderStore } from '../../src/vault/stores/folder.js';
import { MemoryStore } from '../../src/vault/stores/memory.js';
import { Records } from '../../src/vault/stores/records.js';
import { scratchFiles } from '../config/support.js';
import { scratchPath } from '../support/adapters.js';
import { startServer } from '../support/processes.js';
import { withCode } from '../support/scanners.js';
import { eventually, JSON_TYPE, respond, SSE, send, startPair, startUpstream } from '../support/upstream.js';
import { hasValkey, startValkey } from '../support/valkey.js';
import { defaultScanner, parseEvents, SSN } from '../support/wire.js';
import { EMAIL, KEY, remembering, responseStream, vaultOf } from './support.js';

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

  describe.each([
    { stream: false, history: { previous_response_id: 'resp_1' } },
    { stream: true, history: { previous_response_id: 'resp_1' } },
    { stream: true, history: { conversation: 'conv_1' } },
  ])('labels a bare value on another replica, with %j', ({ stream, history }) => {
    const result = [{ type: 'function_call_output', call_id: 'c', output: '536228145\n' }];

    it.each([
      [{ call: '{"command":"printenv DB_PASSWORD"}' }, result, false],
      [{ call: '{"command":"printenv BUILD"}' }, result, true],
      [{ text: 'What is your SSN?' }, 'sure, 536228145', false],
      [{ text: 'Which order was it?' }, 'sure, 536228145', true],
    ])('after %j', async (item, input, isSent) => {
      const events = responseStream('resp_1', item);
      const { url, requests } = await startUpstream(
        stream
          ? respond(events, SSE)
          : respond(JSON.stringify(parseEvents(events).at(-1).response), JSON_TYPE),
      );
      const mask = { key: KEY, store: new MemoryStore(), onExpired() {} };
      for (const request of [
        { input: 'Go', conversation: history.conversation },
        { input, ...history },
      ]) {
        const body = JSON.stringify({ model: 'm', stream, ...request });
        const fetch = createFetch(defaultScanner, { mask });
        await (await fetch(`${url}/responses`, { method: 'POST', headers: JSON_TYPE, body })).text();
      }
      expect(requests[1].body.includes('536228145')).toBe(isSent);
    });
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

  it('sends nothing while the store is down', async () => {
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
  });

  it('takes room in step with its length, and is read in few rounds', async () => {
    const records = new Map();
    let [rounds, open] = [0, 0];
    const get = async (name) => {
      if (open++ === 0) rounds++;
      await sleep(0);
      open--;
      return records.get(name);
    };
    const { responses } = await start({
      store: { get, set: async (name, value) => records.set(name, value) },
    });
    const sizes = [];
    let id: string | undefined;
    for (let turn = 0; turn < 60; turn++) {
      ({ id } = await responses.create({
        model: 'm',
        input: `a${turn}@norvale.com`,
        previous_response_id: id,
      }));
      sizes.push([...records.values()].join('').length);
    }
    expect(sizes[59] - sizes[39]).toBeLessThan(1.1 * (sizes[39] - sizes[19]));
    rounds = 0;
    expect(textOf(await responses.retrieve(id)).split('@')).toHaveLength(61);
    expect(rounds).toBeLessThan(8);
  });

  it('merges two requests that extend one conversation at once', async () => {
    const { responses } = await start({ onExpired() {} });
    await Promise.all(
      [EMAIL, SSN].map((input) => responses.create({ model: 'm', input, conversation: 'conv_1' })),
    );
    const text = textOf(await responses.create({ model: 'm', input: 'And?', conversation: 'conv_1' }));
    expect(text.split(' ').sort()).toEqual([SSN, 'Seen:', EMAIL]);
  });

  it('goes with its response', async () => {
    const { responses } = await start({ onExpired() {} });
    const { id } = await responses.create({ model: 'm', input: EMAIL });
    await responses.delete(id);
    expect(textOf(await responses.retrieve(id))).toBe('Seen: <EMAIL_ADDRESS>');
  });
});

describe('a saved vault', () => {
  const storeOf = (value) => ({ get: async () => value });
  const VERSION_1 =
    '1.sjVZ40v89hY6YDno7wQ7nUK4nJag/cRqJoui9BhYL343DO5LKTkmf2i1sZ2BvHYLAZqTUebCkA/wGtXCHO0HCDSloXwmUFLDAKwbt0aG0SALIo6lBNXIFESGvo1nBdBU+tdkJsQhbiwM+Yppa5EPcnefXEUQ78op2NNQxxuKB3L/TYUXvcfKQps/qEV3XDqX9RM=';

  it('of version 1 opens, also once it has been added to', async () => {
    const records = new Map([['VZ-360Fq_pbNJTvH88La9B1Ng_QPn9iYhC-xGpLEPG0', VERSION_1]]);
    const store = {
      get: async (name) => records.get(name),
      set: async (name, value) => records.set(name, value),
    };
    const output = [
      { type: 'message', content: [{ type: 'output_text', text: 'EMAIL_ADDRESS_wmyvcsff7ehc' }] },
    ];
    const fetch = createFetch(defaultScanner, {
      mask: { key: KEY, scope: 'tenant', store },
      fetch: async () => Response.json({ id: 'resp_2', object: 'response', output }),
    });
    const { responses } = clientOf('http://127.0.0.1', fetch);
    for (const history of [
      { previous_response_id: 'resp_1' },
      { conversation: 'resp_1' },
      { conversation: 'resp_1' },
    ])
      expect(textOf(await responses.create({ model: 'm', input: SSN, ...history }))).toBe(EMAIL);
  });

  it.each([
    ['under another name', VERSION_1, 'damaged'],
    ['cut short', '1.AAAA', 'damaged'],
    ['of a later version', '3.AAAA', 'version'],
  ])('%s is refused', async (_, value, message) => {
    await expect(new Records(KEY, storeOf(value), 1).read('other')).rejects.toEqual(
      withCode('STORE_FAILED', message),
    );
  });

  it('leaves a full store in memory, oldest first', async () => {
    const store = new MemoryStore(2600);
    for (const name of ['a', 'b', 'a', 'c']) await store.set(name, 'x'.repeat(1000), 60_000);
    expect(await Promise.all(['a', 'b', 'c'].map(async (name) => (await store.get(name))?.length))).toEqual([
      1000,
      undefined,
      1000,
    ]);
  });

  it('outlasts its process in a folder, which stays bounded', async () => {
    const folder = await scratchPath('records');
    const [one, other] = [new FolderStore(folder), new FolderStore(folder, 9000)];
    await one.set('first', 'x', 60_000);
    await one.set('expired', 'x', -60_000);
    await one.set('last', 'x', 80_000);
    for (const line of 'abcde') await one.append('log', `\n${line.repeat(9)}`, 70_000, '', 45);
    const read = () => Promise.all(['first', 'expired', 'log', 'last'].map((name) => other.get(name)));
    expect(await read()).toEqual(['x', undefined, '\nddddddddd\neeeeeeeee', 'x']);
    await other.sweep();
    expect(readdirSync(folder).sort()).toEqual(['last', 'log']);
  });

  it.each(['memory', 'folder'])('stays in a store in %s that another scope fills', async (kind) => {
    const store =
      kind === 'memory' ? new MemoryStore(30_000) : new FolderStore(await scratchPath('records'), 30_000);
    await store.append('small', '\nx', 60_000, 'one', 100);
    for (let at = 0; at < 50; at++)
      await store.set(`large ${at}`, 'x'.repeat(1000), 61_000 + at * 1000, 'other');
    await store.sweep?.();
    const kept = await Promise.all(['small', 'large 0', 'large 49'].map((name) => store.get(name)));
    expect(kept).toEqual(['\nx', undefined, 'x'.repeat(1000)]);
  });
});

describe.skipIf(!hasValkey)('replicas with one Valkey or Redis', () => {
  const save = scratchFiles();

  it('bound each scope, and cut a log at a line', async () => {
    const store = createRedisStore({ url: (await startValkey()).url, maxScopeBytes: 5000 });
    onTestFinished(store.close);
    await store.set('small', 'x', 60_000, 'one');
    for (let at = 10; at < 20; at++) await store.set(`large ${at}`, 'x'.repeat(1000), 60_000, 'other');
    const lengths = await Promise.all(
      ['small', 'large 16', 'large 17'].map(async (name) => (await store.get(name))?.length),
    );
    expect(lengths).toEqual([1, undefined, 1000]);
    for (const line of 'abcde') await store.append('log', `\n${line.repeat(9)}`, 60_000, 'one', 45);
    expect([await store.get('log'), await store.getFrom('log', 18)]).toEqual([
      '\nddddddddd\neeeeeeeee',
      'ee',
    ]);
  });

  it("continue each other's responses, after a restart too, and fail clearly without it", async () => {
    const { url, cli, child, restart } = await startValkey();
    const upstream = await startUpstream(remembering());
    const config = save(`proxy:\n  mask:\n    key: ${KEY}\n    store: { url: "${url}" }\n`);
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
    expect(names.length).toBeGreaterThan(3);
    for (const name of names) {
      const lines = cli('type', name) === 'string' ? cli('get', name).split('\n') : [];
      expect(name + lines.map((line) => atob(line.slice(2)))).not.toMatch(/norvale|7301|resp_|EMAIL/);
      expect(Number(cli('ttl', name))).toBeGreaterThan(29 * 86_400);
    }

    child.kill();
    await once(child, 'exit');
    await expect(other.responses.create(next)).rejects.toMatchObject({ status: 503, code: 'STORE_FAILED' });
    await restart();
    await eventually(async () =>
      expect(textOf(await other.responses.create({ model: 'm', input: EMAIL }))).toBe(`Seen: ${EMAIL}`),
    );
  });
});
