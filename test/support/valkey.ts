import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { launch } from './processes.js';
import { eventually, respond, startUpstream } from './upstream.js';

const server = ['valkey', 'redis'].find((name) => spawnSync(`${name}-server`, ['--version']).status === 0);

export const hasValkey = server !== undefined;

export async function freePort() {
  const free = await startUpstream(respond(''));
  free.close();
  return new URL(free.url).port;
}

/**
 * A server on loopback that lasts for the current test. `settings` are lines of its config file. `restart` starts
 * another on the same port.
 */
export async function startValkey(settings: string[] = [], flags: string[] = []) {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'valkey-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const config = join(folder, 'server.conf');
  writeFileSync(
    config,
    ['bind 127.0.0.1', `port ${port}`, `dir "${folder}"`, 'save ""', ...settings].join('\n'),
  );
  const cli = (...args) =>
    execFileSync(`${server}-cli`, ['-p', port, ...args], { encoding: 'utf8', stdio: 'pipe' }).trim();
  const restart = async () => {
    const { child } = launch(`${server}-server`, [config, ...flags]);
    await eventually(() => expect(cli('ping')).toMatch(/PONG|NOAUTH/));
    return child;
  };
  return { url: `redis://127.0.0.1:${port}`, port, cli, restart, child: await restart() };
}
