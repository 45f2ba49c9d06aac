import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer, text } from 'node:stream/consumers';
import { expect, onTestFinished, vi } from 'vitest';
import { scratchPath } from '../support/adapters.js';
import { eventually } from '../support/upstream.js';

vi.setConfig({ testTimeout: 60_000 });

export const ROOT = join(import.meta.dirname, '..', '..');
export const streamFixture = (name) => join(ROOT, 'test', 'fixtures', 'streams', name);

export function start(args, options = {}) {
  const child = spawn(process.execPath, [join(ROOT, 'dist', 'cli', 'main.js'), ...args], options);
  // The command may exit without reading all its input.
  child.stdin?.on('error', () => {});
  return child;
}

export async function exitOf(child) {
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  return { code, stderr };
}

export async function cli(args, input = '') {
  const child = start(args);
  child.stdin.end(input);
  const [bytes, exit] = await Promise.all([buffer(child.stdout), exitOf(child)]);
  return { ...exit, bytes, stdout: bytes.toString() };
}

/** The environment of a user who has no key yet, and whose home lasts for the current test. */
export async function scratchUser() {
  const home = await scratchPath('home');
  const { MASK_KEY: _key, ...inherited } = process.env;
  const env = {
    ...inherited,
    HOME: home,
    USERPROFILE: home,
    XDG_STATE_HOME: home,
    NO_PROXY: '*',
    no_proxy: '*',
  };
  return { env, keyFile: join(home, 'commit-horizon', 'mask-key') };
}

/** Resolves once it has said what is on. `lines` is its standard output, and `log` its standard error. */
export async function startServerCommand(name, args, env = process.env) {
  const child = start([name, '--port', '0', ...args], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [lines, log]: string[][] = [[], []];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  createInterface(child.stderr).on('line', (line) => log.push(line));
  await eventually(() =>
    expect([...lines, ...log].join('\n')).toMatch(
      name === 'proxy' ? /^Listening on .*Entities/s : /^Listening on .*Model/s,
    ),
  );
  return { child, lines, log, url: lines[0].replace('Listening on ', '') };
}

export const startProxyCommand = (...given) => startServerCommand('proxy', ...given);

export function chatFrame(delta, finishReason = null) {
  const choices = [{ index: 0, delta, finish_reason: finishReason }];
  return `data: ${JSON.stringify({ object: 'chat.completion.chunk', choices })}\n\n`;
}

export function chatStream(...texts) {
  return `${texts.map((content) => chatFrame({ content })).join('')}${chatFrame({}, 'stop')}data: [DONE]\n\n`;
}
