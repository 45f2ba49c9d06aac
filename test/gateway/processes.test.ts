import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { launch, startServer } from '../support/processes.js';
import { eventually, latch, open, replay, respond, send, startUpstream } from '../support/upstream.js';
import { CHAT_END, chat, chatText, SSN } from '../support/wire.js';

const ROOT = join(import.meta.dirname, '../..');
const CLI = join(ROOT, 'dist/cli/main.js');
const STREAM = chat('SSN ', '412-', '55-7301.') + CHAT_END;
const hasNginx = spawnSync('nginx', ['-v']).status === 0;

const node = (...args) => execFileSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' });

const startReplica = (upstream) => startServer(CLI, 'proxy', '--upstream', upstream.url, '--port', '0');

function scratchFile(name, contents) {
  const folder = mkdtempSync(join(tmpdir(), 'commit-horizon-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), contents);
  return { folder, path: join(folder, name) };
}

describe('commit-horizon proxy', () => {
  it('binds loopback, and on SIGTERM finishes open streams and exits', async () => {
    const gate = latch();
    const { url, child, exit } = await startReplica(
      await startUpstream(replay(STREAM, { gate: gate.opened })),
    );
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    const response = await fetch(url);
    child.kill('SIGTERM');
    await eventually(async () => expect((await send(`${url}/readyz`)).status).toBe(503));
    gate.open();
    expect(await response.text()).toMatch(/<US_SSN>.*\[DONE\]/s);
    expect(await exit).toEqual([0, null]);
  });

  it('takes its settings from the config', async () => {
    const upstream = await startUpstream(respond(SSN));
    const { path } = scratchFile(
      'pii.yaml',
      `operators: { US_SSN: mask }\nproxy:\n  upstream: ${upstream.url}\n  port: 0\n  keep_alive_ms: 0\n`,
    );
    expect((await send((await startServer(CLI, 'proxy', '--config', path)).url)).text).toMatch(/^\*[*-]+$/);
  });

  it('names each mistake, and echoes no key', async () => {
    const { url } = await startUpstream(respond(''));
    const config = (yaml) => ['--config', scratchFile('pii.yaml', yaml).path];
    for (const [args, status, message] of [
      [[], 2, /needs --upstream/],
      [['--upstream', 'localhost:1'], 2, /starts with http/],
      [['--upstream', `${url}/?key=secret`], 2, /no credentials, query/],
      [['--upstream', url, '--port', '70000'], 2, /--port must be/],
      [['--upstream', url, '--port', new URL(url).port], 1, /Cannot listen.*already in use/],
      [config('proxy:\n  allowUnscanned: [speech]\n'), 2, /:2: .*must be a path/],
      [config('observer: { finding: log }\n'), 2, /only be set in code/],
    ]) {
      const result = spawnSync(process.execPath, [CLI, 'proxy', ...args], {
        encoding: 'utf8',
        timeout: 30_000,
      });
      expect([result.status, result.stderr]).toEqual([status, expect.stringMatching(message)]);
      expect(result.stderr).not.toContain('secret');
    }
  });

  it.skipIf(!hasNginx)('runs as two replicas behind nginx, and loses no request when one stops', async () => {
    const gate = latch();
    const upstream = await startUpstream(replay(STREAM, { gate: gate.opened }));
    const replicas = await Promise.all([startReplica(upstream), startReplica(upstream)]);
    const { folder, path } = scratchFile('nginx.conf', '');
    const socketPath = join(folder, 'nginx.sock');
    const site = readFileSync(join(ROOT, 'examples/nginx.conf'), 'utf8')
      .replace(/127\.0\.0\.1:878([78])/g, (_, digit) => new URL(replicas[digit - 7].url).host)
      .replace('127.0.0.1:8080', `unix:${socketPath}`);
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
      (name) => `${name}_temp_path ${name};`,
    );
    writeFileSync(
      path,
      `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${temporary.join('')}\n${site} }`,
    );
    launch('nginx', ['-p', folder, '-c', path, '-e', join(folder, 'error.log')]);
    const viaNginx = { socketPath, method: 'POST', body: '{}' };
    await eventually(() => send('http://localhost/healthz', { socketPath }));

    const responses = await Promise.all(
      Array.from({ length: 8 }, () => open('http://localhost/v1', viaNginx)),
    );
    await Promise.all(responses.map((response) => once(response, 'readable')));
    for (const { url } of replicas) {
      await eventually(async () =>
        expect((await send(`${url}/metrics`)).text).toContain('{entity="US_SSN"} 4'),
      );
    }
    replicas[0].child.kill('SIGTERM');
    gate.open();
    const streams = await Promise.all(responses.map((response) => text(response)));
    expect(await replicas[0].exit).toEqual([0, null]);
    for (let count = 0; count < 4; count++) streams.push((await send('http://localhost/v1', viaNginx)).text);
    expect(streams.map((stream) => chatText(stream))).toEqual(Array(12).fill('SSN <US_SSN>.'));
  });
});

describe('the examples', () => {
  const ANSWER = 'Your card <CREDIT_CARD> is on file.';

  it.each(['node-http', 'hono'])('%s redacts a stream', async (name) => {
    const { url } = await startServer(join(ROOT, `examples/${name}.mjs`));
    expect(chatText((await send(`${url}/v1/chat/completions`, { method: 'POST', body: '{}' })).text)).toBe(
      ANSWER,
    );
  });

  it('ai-sdk redacts a stream', () => {
    expect(node('examples/ai-sdk.mjs')).toBe(`${ANSWER}\n`);
  });
});

describe('the package', () => {
  const loadedBy = (program) =>
    node(
      '-p',
      `const { createFetch, createScanner } = require('commit-horizon'); ${program};
      [...process.moduleLoadList, ...Object.keys(require.cache)].join('\\n')`,
    );

  it('loads no adapter, format or vault for text alone', () => {
    const loaded = loadedBy("createScanner().text({ maxHoldBytes: 64 }).push('a')");
    expect(loaded).toContain('text-stream.js');
    expect(loaded).not.toMatch(/dist.(?:adapters|exchange|wire|formats.index|vault.vault)/);
  });

  it('loads no HTTP stack, prom-client or AI SDK', () => {
    const loaded = loadedBy('createFetch(createScanner())');
    expect(loaded).toContain('fetch.js');
    expect(loaded).not.toMatch(/undici|NativeModule (https?|zlib)$|node_modules.(prom-client|ai|@ai-sdk)\b/m);
  });

  it("has types that fit the libraries' own", () => {
    const flags = '--ignoreConfig --strict --noEmit --skipLibCheck --module node20 --types node'.split(' ');
    expect(node('node_modules/typescript/bin/tsc', ...flags, 'test/gateway/typed.mts')).toBe('');
  });
});
