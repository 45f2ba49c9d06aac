import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readConfig } from '../../src/config/index.js';
import { proxyPlanOf } from '../../src/config/proxy.js';
import { addon } from '../../src/native.js';
import { startProxy } from '../../src/proxy/index.js';
import { cli, ROOT } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { auditLines, scratchPath } from '../support/adapters.js';
import { withCode } from '../support/scanners.js';
import {
  cursors,
  eventually,
  JSON_TYPE,
  latch,
  open,
  respond,
  SSE,
  send,
  startUpstream,
} from '../support/upstream.js';
import { CARD, CHAT_END, chat, chatText, SSN } from '../support/wire.js';
import { EMAIL, KEY, PLACEHOLDERS } from '../vault/support.js';

const save = scratchFiles();
const planOf = async (yaml, flags = {}) => proxyPlanOf(readConfig(save(yaml)), flags, {});
const VALUES = respond(`${SSN} ${EMAIL} TK-1 ZZ-1`);
vi.stubEnv('MASK_KEY', KEY);

async function proxyOf(yaml, flags = {}) {
  const log: string[] = [];
  const all = { port: 0, drainMs: 0, ...flags };
  const proxy = await startProxy(await planOf(yaml, all), (line) => log.push(line));
  onTestFinished(() => proxy.drain());
  return { url: proxy.url, log, reload: (next) => proxy.reload(() => planOf(next, all)) };
}

describe('routes', () => {
  it('go to their own upstream by the longest prefix, and nowhere without one', async () => {
    const [first, second] = [await startUpstream(VALUES), await startUpstream(VALUES)];
    const { url } = await proxyOf(`proxy:
  routes:
    - { prefix: /a, upstream: '${first.url}' }
    - { prefix: /a/b/, upstream: '${second.url}/base' }`);
    for (const path of ['/a', '/a?q', '/a/bc', '/a/b', '/a/b/c?q=/', '/a//b//c', '/%61/%62/c', '/a%2Fb/c'])
      await send(url, { path });
    for (const path of ['/', '/ab', '/b/a', '/A', '/?/a'])
      expect((await send(url, { path })).status).toBe(404);
    expect(first.requests.map(({ url }) => url)).toEqual(['/', '/?q', '/bc']);
    expect(second.requests.map(({ url }) => url)).toEqual([
      '/base',
      '/base/c?q=/',
      '/base/c',
      '/base/c',
      '/base/c',
    ]);
  });

  it('start from the top of the file', async () => {
    const upstream = await startUpstream(VALUES);
    const yaml = `operators: { US_SSN: remove }
recognizers: [{ entity: TICKET, patterns: ['TK-\\d'] }]
moderation: { scorer: { type: words, libraries: [{ name: n, words: [ZZ-1] }] } }
proxy:
  upstream: ${upstream.url}
  routes:
    - prefix: /more
      moderation: false
      operators: { ticket: keep }
      recognizers: [{ entity: OWN, patterns: ['ZZ-\\d'] }]
    - { prefix: /less, moderation: no, entities: [US_SSN], shadow: false }
    - { prefix: /dry, shadow: true }`;
    const { url } = await proxyOf(yaml);
    expect((await send(`${url}/more`)).text).toBe(' <EMAIL_ADDRESS> TK-1 <OWN>');
    expect((await send(`${url}/less`)).text).toBe(` ${EMAIL} <TICKET> ZZ-1`);
    expect((await send(`${url}/dry`)).text).toContain(SSN);
    expect((await send(`${url}/other`)).status).toBe(400);
    expect((await planOf(yaml, { shadow: true })).routes.map(({ shadow }) => shadow)).toEqual([
      true,
      true,
      true,
      true,
    ]);
  });

  it("add one of Presidio's predefined recognizers to the default preset", async () => {
    const upstream = await startUpstream(respond(`${SSN} PESEL 44051401359`));
    const { url } = await proxyOf(
      `proxy: { routes: [{ prefix: /a, upstream: '${upstream.url}', recognizers: [PlPeselRecognizer] }] }`,
    );
    expect((await send(`${url}/a`)).text).toBe('<US_SSN> PESEL <PL_PESEL>');
  });

  it('compile the same recognizers once, also over a reload', async () => {
    const compile = vi.spyOn(addon, 'compile');
    const yaml = `entities: [US_SSN, IBAN_CODE]
proxy:
  upstream: http://127.0.0.1:1
  routes:
    - { prefix: /a, operators: { US_SSN: block }, allowValues: [a], horizon: fixed }
    - { prefix: /b, entities: [IBAN_CODE] }
    - { prefix: /c, entities: [iban_code] }`;
    await (await proxyOf(yaml)).reload(yaml);
    expect(compile).toHaveBeenCalledTimes(2);
    compile.mockRestore();
  });

  it.each([
    ['{ prefix: /b }', 'routes[1].upstream is required'],
    ['{ prefix: /b, upstream: "ftp://x" }', 'routes[1].upstream is refused'],
    ['{ prefix: /a/, upstream: "http://x" }', 'routes[1].prefix is also that of an earlier route'],
    ['{ prefix: /metrics, upstream: "http://x" }', "routes[1].prefix is a path of the proxy's own"],
    ['{ prefix: /b/../c }', 'routes[1].prefix must be a path of plain segments'],
    ['{ prefix: /b, port: 1 }', 'routes[1].port is unknown'],
    ['{ prefix: /b, upstream: "http://x", mask: true }', 'routes[1].mask is true, but'],
    ['{ prefix: /b, upstream: "http://x", entities: [US_SNN] }', 'routes[1].entities[0] is refused'],
    ['{ prefix: /b, upstream: "http://x", moderation: {} }', 'routes[1].moderation.scorer is required'],
  ])('name the line of the mistake in %s', async (route, message) => {
    const planning = planOf(`proxy:\n  routes:\n    - { prefix: /a, upstream: "http://x" }\n    - ${route}`);
    await expect(planning).rejects.toEqual(withCode('INVALID_CONFIG'));
    await expect(planning).rejects.toThrow(`:4: proxy.${message}`);
  });

  it.each(['proxy', 'rollout'])('load from each example in docs/%s.md', async (page) => {
    const examples = [
      ...readFileSync(join(ROOT, `docs/${page}.md`), 'utf8').matchAll(/^```yaml\n(.*?)^```/gms),
    ];
    expect(examples).not.toEqual([]);
    for (const [, yaml] of examples) expect((await planOf(yaml)).routes).not.toEqual([]);
  });
});

describe('a reload', () => {
  it('keeps the old config if the new one is bad, and says why', async () => {
    const upstream = await startUpstream(respond(SSN));
    const top = `proxy:\n  upstream: ${upstream.url}\n`;
    const { url, log, reload } = await proxyOf(top);
    await reload(`${top}  shadow: true\nentities: [NO_SUCH]`);
    await reload(`${top}  shadow: true\n  audit: { file: /no/such/folder/audit.jsonl }`);
    expect(log).toEqual([
      expect.stringMatching(/^RELOAD_FAILED: .*:4: entities/),
      expect.stringMatching(/^RELOAD_FAILED: Cannot open the audit file/),
    ]);
    expect((await send(url)).text).toBe('<US_SSN>');
    expect((await send(`${url}/metrics`)).text).toContain('proxy_reloads_total{result="failed"} 2');
    await reload(`${top}  metrics: false`);
    expect(log.slice(2)).toEqual([expect.stringMatching(/^RESTART_NEEDED: proxy.metrics/), 'Reloaded']);
  });

  it('reopens the audit file even if it fails', async () => {
    const upstream = await startUpstream(respond(SSN));
    const file = await scratchPath('audit.jsonl');
    const { url, reload } = await proxyOf(
      `proxy: { upstream: '${upstream.url}', audit: { file: '${file}' } }`,
    );
    renameSync(file, `${file}.1`);
    await reload('proxy: [');
    await send(url);
    await eventually(() => expect(auditLines(file)).toHaveLength(1));
  });

  it('keeps the vaults of history that the provider has', async () => {
    let placeholder = '';
    const upstream = await startUpstream((response, { body }) => {
      placeholder ||= body.match(PLACEHOLDERS)[0];
      const output = [{ type: 'message', content: [{ type: 'output_text', text: placeholder }] }];
      response.end(JSON.stringify({ id: 'resp_1', object: 'response', output }));
    });
    const yaml = `proxy: { upstream: '${upstream.url}', mask: { key: { env: MASK_KEY } } }`;
    const { url, reload } = await proxyOf(yaml);
    const ask = (request) =>
      send(`${url}/v1/responses`, {
        method: 'POST',
        headers: JSON_TYPE,
        body: JSON.stringify({ model: 'm', ...request }),
      });
    await ask({ input: EMAIL });
    await reload(yaml);
    expect((await ask({ input: 'Again', previous_response_id: 'resp_1' })).text).toContain(EMAIL);
  });

  it('loses and mixes up nothing over 20 reloads with 500 open streams', async () => {
    const last = latch();
    const upstream = await startUpstream(async (response, { url }) => {
      response.writeHead(200, SSE).write(chat(`Client ${url}: `, CARD.slice(0, 9)));
      await last.opened;
      response.end(chat(CARD.slice(9), '.') + CHAT_END);
    });
    const file = await scratchPath('audit.jsonl');
    const yamlOf = (round) => `operators: { CREDIT_CARD: { type: replace, value: policy ${round} } }
proxy: { audit: { file: '${file}' }, routes: [{ prefix: /r, upstream: '${upstream.url}/${round}' }] }`;
    const { url, reload } = await proxyOf(yamlOf(0));
    const answers: Promise<string>[] = [];
    for (let round = 0; round < 20; round++) {
      const clients = Array.from({ length: 25 }, (_, at) => round * 25 + at);
      const opening = clients.map((client) =>
        open(`${url}/r/${client}`, { headers: { 'x-request-id': `c${client}` } }),
      );
      for (const response of await Promise.all(opening)) answers.push(text(response).then(chatText));
      await reload(yamlOf(round + 1));
    }
    expect(upstream.sockets.size).toBe(500);
    last.open();
    const expected = answers.map(
      (_, client) => `Client /${Math.floor(client / 25)}/${client}: policy ${Math.floor(client / 25)}.`,
    );
    expect(await Promise.all(answers)).toEqual(expected);
    await eventually(() => expect(auditLines(file)).toHaveLength(500));
    const summaries = auditLines(file).map(
      ({ requestId, state, findings }) => `${requestId} ${state} ${findings[0].count}`,
    );
    expect(summaries.sort()).toEqual(answers.map((_, client) => `c${client} ended 1`).sort());
    await eventually(() => expect(upstream.sockets.size).toBe(0));
    await cursors.freed();
  });
});

describe('commit-horizon check', () => {
  it('lists the routes of a valid file', async () => {
    const file = save('proxy: { upstream: "http://x", routes: [{ prefix: /a, shadow: true }] }');
    expect(await cli(['check', file])).toMatchObject({
      code: 0,
      stdout: `${file} is valid.\n  /a -> http://x (shadow)\n  / -> http://x (enforcing)\n`,
    });
  });

  it.each([
    ['entities: [NO_SUCH]', ':1: entities[0]'],
    ['moderation: { scorer: { type: openai } }', ':1: moderation.scorer.apiKey'],
    ['proxy: { upstream: nowhere }', ':1: proxy.upstream'],
    [`proxy: { mask: { key: '${KEY}', neverRestore: [NO_SUCH] } }`, 'neverRestore'],
  ])('exits with 2 for %s', async (yaml, message) => {
    expect(await cli(['check', save(yaml)])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});
