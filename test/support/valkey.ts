import { execFileSync, spawnSync } from 'node:child_process';
import { expect } from 'vitest';
import { launch } from './processes.js';
import { eventually, respond, startUpstream } from './upstream.js';

const server = ['valkey', 'redis'].find((name) => spawnSync(`${name}-server`, ['--version']).status === 0);

export const hasValkey = server !== undefined;

/** A server on loopback that lasts for the current test. `restart` starts another on the same port. */
export async function startValkey() {
  const free = await startUpstream(respond(''));
  const { port } = new URL(free.url);
  free.close();
  const cli = (...args) =>
    execFileSync(`${server}-cli`, ['-p', port, ...args], { encoding: 'utf8', stdio: 'pipe' }).trim();
  const restart = async () => {
    const { child } = launch(`${server}-server`, ['--bind', '127.0.0.1', '--port', port, '--save', '']);
    await eventually(() => expect(cli('ping')).toBe('PONG'));
    return child;
  };
  return { url: `redis://127.0.0.1:${port}`, cli, restart, child: await restart() };
}
