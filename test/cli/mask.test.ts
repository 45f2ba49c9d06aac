import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { keyFilePath, keyFromFile } from '../../src/cli/mask-key.js';
import { scratchFiles } from '../config/support.js';
import { scratchPath } from '../support/adapters.js';
import { eventually, JSON_TYPE, respond, send, startUpstream } from '../support/upstream.js';
import { KEY, vaultOf } from '../vault/support.js';
import { cli, exitOf, scratchUser, start, startProxyCommand, streamFixture } from './support.js';

const save = scratchFiles();
const isPosix = process.platform !== 'win32';
const EMAIL = 'ana@norvale.com';
const HEX = 'c0ffee42'.repeat(8);

/** An upstream that repeats the prompt, and a client that tells what the upstream saw of it. */
async function startEcho() {
  const upstream = await startUpstream((response, { body }) => {
    const message = { content: JSON.parse(body).messages[0].content };
    respond(
      JSON.stringify({ object: 'chat.completion', choices: [{ index: 0, message }] }),
      JSON_TYPE,
    )(response);
  });
  async function seenThrough(url, content = EMAIL) {
    const body = JSON.stringify({ messages: [{ role: 'user', content }] });
    const { text } = await send(`${url}/v1/chat/completions`, {
      method: 'POST',
      headers: JSON_TYPE,
      body,
    });
    expect(JSON.parse(text).choices[0].message.content).toBe(content);
    return JSON.parse(upstream.requests.at(-1).body).messages[0].content;
  }
  return { flags: ['--upstream', upstream.url, '--mask'], url: upstream.url, seenThrough };
}

describe('proxy --mask', () => {
  it('makes one private key, also for proxies that start at once, and says what is on', async () => {
    const [{ env, keyFile }, echo] = [await scratchUser(), await startEcho()];
    const proxies = await Promise.all([0, 1, 2].map(() => startProxyCommand(echo.flags, env)));
    const [, key] = /^v1:([\da-f]{64})\n$/.exec(readFileSync(keyFile, 'utf8'));
    for (const { url } of proxies) expect(await echo.seenThrough(url)).toBe(vaultOf({ key }).mask(EMAIL));
    expect(readdirSync(dirname(keyFile)).filter((name) => name !== 'records')).toEqual(['mask-key']);
    if (isPosix)
      expect([keyFile, dirname(keyFile)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
    const [older, , newer] = proxies.toSorted((a, b) => a.log[2].length - b.log[2].length);
    expect(newer.log[2]).toContain(`${keyFile} (new)`);
    expect([...older.lines, ...older.log]).toEqual([
      `Listening on ${older.url}`,
      `/ -> ${echo.url} (enforcing, masks requests)`,
      `  Base URL    ${older.url}, or ${older.url}/v1 for OpenAI's clients`,
      `  Masking     on, with the key from ${keyFile}`,
      `  Store       ${join(dirname(keyFile), 'records')}`,
      '  Model       off: names and places are not found',
      '  Moderation  off',
      '  Shadow      off',
      expect.stringMatching(/^ {2}Entities {4}\d+, /),
    ]);
  });

  it("takes the config's key before MASK_KEY, and then makes no key file", async () => {
    const [{ env, keyFile }, echo] = [await scratchUser(), await startEcho()];
    const config = save(`proxy:
  mask: { scope: a }
  routes:
    - { prefix: /own, mask: { key: '${HEX}' }, entities: [EMAIL_ADDRESS] }
    - { prefix: /off, mask: false, upstream: '${echo.url}/v1' }
    - { prefix: /kept, mask: { store: { url: 'redis://user:${HEX}@${new URL(echo.url).host}' } } }`);
    const { url, log } = await startProxyCommand([...echo.flags, '--config', config], {
      ...env,
      MASK_KEY: KEY,
    });
    expect(await echo.seenThrough(url)).toBe(vaultOf({ key: KEY, scope: 'a' }).mask(EMAIL));
    expect(await echo.seenThrough(`${url}/own`)).toBe(vaultOf({ key: HEX }).mask(EMAIL));
    expect(log.filter((line) => line.includes('Masking')).map((line) => line.slice(14))).toEqual([
      'on, with the key from the config',
      'off: requests go out as they are',
      'on, with the key from MASK_KEY',
      'on, with the key from MASK_KEY',
    ]);
    expect(log).toEqual(expect.arrayContaining([`  Base URL    ${url}/off`, '  Entities    EMAIL_ADDRESS']));
    expect(log.join()).not.toMatch(new RegExp(`${KEY}|${HEX}`));
    expect(existsSync(keyFile)).toBe(false);
  });

  it.each([{}, { MASK_KEY: KEY }])('remembers a password over a restart, with %j', async (more) => {
    const [{ env }, echo] = [await scratchUser(), await startEcho()];
    const seenAfterStart = async (content) => {
      const { url, child } = await startProxyCommand(echo.flags, { ...env, ...more });
      return echo.seenThrough(url, content).finally(() => child.kill());
    };
    const placeholder = (await seenAfterStart('password: Tr4vel9Kite')).slice(10);
    expect(await seenAfterStart('Log in with Tr4vel9Kite')).toBe(`Log in with ${placeholder}`);
    expect(placeholder).toMatch(/^PASSWORD_/);
  });

  it('works with a key of your own where nothing can be written, and says so', async () => {
    const [{ env }, echo] = [await scratchUser(), await startEcho()];
    const { url, log } = await startProxyCommand(echo.flags, {
      ...env,
      MASK_KEY: KEY,
      XDG_STATE_HOME: save(''),
    });
    expect(await echo.seenThrough(url)).toBe(vaultOf({ key: KEY }).mask(EMAIL));
    expect(log.join()).toContain('memory, until the proxy stops');
  });

  it.runIf(isPosix)('keeps masking, and its key, over a reload', async () => {
    const [{ env, keyFile }, echo] = [await scratchUser(), await startEcho()];
    const { child, url, log } = await startProxyCommand([...echo.flags, '--config', save('version: 1')], env);
    const before = await echo.seenThrough(url);
    rmSync(keyFile);
    save('entities: [EMAIL_ADDRESS]');
    child.kill('SIGHUP');
    await eventually(() => expect(log.at(-1)).toContain('Reloaded'));
    expect([await echo.seenThrough(url), existsSync(keyFile)]).toEqual([before, false]);
    expect(before).not.toBe(EMAIL);
  });

  it.each(['', 'tiny'])('refuses the MASK_KEY %j', async (MASK_KEY) => {
    const [{ env }, echo] = [await scratchUser(), await startEcho()];
    const { code, stderr } = await exitOf(
      start(['proxy', '--port', '0', ...echo.flags], { env: { ...env, MASK_KEY } }),
    );
    expect([code, stderr]).toEqual([2, expect.stringContaining('MASK_KEY must be a secret of at least 16')]);
  });

  it('leaves the key file to the proxy when a config is only checked', async () => {
    const { env, keyFile } = await scratchUser();
    const { code } = await exitOf(start(['check', save('proxy:\n  mask:\n')], { env }));
    expect([code, existsSync(keyFile)]).toEqual([0, false]);
  });
});

describe('the key file', () => {
  async function fileWith(contents) {
    const path = await scratchPath('mask-key');
    writeFileSync(path, contents, { mode: 0o600 });
    return path;
  }

  it.each([
    `v1:${HEX}`,
    `v1:${HEX}\n\n`,
    `\ufeffv1:${HEX}\r\n`,
    Buffer.from(`\ufeffv1:${HEX}\r\n`, 'utf16le'),
  ])('gives the same key however an editor saved it (%#)', async (contents) =>
    expect(keyFromFile(await fileWith(contents)).key).toBe(HEX),
  );

  it.each([
    ['', 'is damaged'],
    [HEX, 'is damaged'],
    [`v1:${HEX.slice(0, 40)}`, 'is damaged'],
    [`v1:${HEX}\nv1:${HEX}`, 'is damaged'],
    ['\0'.repeat(68), 'is damaged'],
    [`v2:${HEX}`, 'is from a newer commit-horizon'],
  ])('is refused, and left as it is (%#)', async (contents, problem) => {
    const path = await fileWith(contents);
    expect(() => keyFromFile(path)).toThrow(`${path} ${problem}`);
    expect(() => keyFromFile(path)).not.toThrow('c0ffee');
    expect(readFileSync(path, 'utf8')).toBe(contents);
  });

  it('names MASK_KEY as the way out if it cannot be made or read', async () => {
    const file = await fileWith('');
    mkdirSync(`${file}.d`);
    for (const path of [join(file, 'mask-key'), `${file}.d`])
      expect(() => keyFromFile(path)).toThrow(/^Cannot use the key file .* set MASK_KEY/);
  });

  it.runIf(isPosix)('gets a warning if others can read it', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const path = await fileWith(`v1:${HEX}`);
    chmodSync(path, 0o644);
    keyFromFile(path);
    expect(warn.mock.calls[0][0]).toContain('chmod 600');
  });

  it.each([
    ['linux', {}, '.local/state'],
    ['linux', { XDG_STATE_HOME: 'relative' }, '.local/state'],
    ['linux', { XDG_STATE_HOME: '/state' }, '/state'],
    ['darwin', {}, 'Library/Application Support'],
    ['win32', { LOCALAPPDATA: '/local' }, '/local'],
  ])('is in the usual folder of %s, with %j', (platform, env, folder) => {
    expect(keyFilePath(env, platform)).toContain(join(folder, 'commit-horizon', 'mask-key'));
  });
});

describe('secrets that are not set', () => {
  const PROXY = `proxy:
  mask: { key: { env: UNSET_KEY }, store: { url: { env: UNSET_URL } } }
  audit: { file: '-', fingerprintKey: { env: UNSET_KEY } }
  routes: [{ prefix: /a, operators: { US_SSN: { type: hash, key: { env: UNSET_KEY } } } }]\n`;
  const HASH = 'operators: { EMAIL_ADDRESS: { type: hash, key: { env: UNSET_HASH } } }\n';

  it.each([
    [['redact', '--format', 'text'], PROXY],
    [['tune', streamFixture('openai-chat/prose.sse'), '--entities', 'EMAIL_ADDRESS'], PROXY + HASH],
    [['bench', '--seconds', '0.1'], PROXY + HASH],
    [['explain'], PROXY + HASH],
  ])('do not stop %j, which never uses them', async (args, config) => {
    expect(await cli([...args, '--config', save(config)])).toMatchObject({ code: 0, stderr: '' });
  });

  it.each([
    [['redact', '--format', 'text', '--config'], PROXY + HASH, 'UNSET_HASH'],
    [['check'], PROXY, 'UNSET_KEY'],
    [['proxy', '--mask', '--config'], PROXY, 'UNSET_KEY'],
  ])('stop %j, which does', async (args, config, name) => {
    expect(await cli([...args, save(config)])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(name),
    });
  });
});
