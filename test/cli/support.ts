import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { vi } from 'vitest';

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

export function chatFrame(delta, finishReason = null) {
  const choices = [{ index: 0, delta, finish_reason: finishReason }];
  return `data: ${JSON.stringify({ object: 'chat.completion.chunk', choices })}\n\n`;
}

export function chatStream(...texts) {
  return `${texts.map((content) => chatFrame({ content })).join('')}${chatFrame({}, 'stop')}data: [DONE]\n\n`;
}
