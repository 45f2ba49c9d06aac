import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratchPath } from './support/adapters.js';

const ROOT = join(import.meta.dirname, '..');

async function failureAwayFromAddon(...files) {
  const folder = await scratchPath('app');
  for (const file of ['dist/native.js', 'dist/core/errors.js', ...files])
    cpSync(join(ROOT, file), join(folder, file));
  return spawnSync(process.execPath, [join(folder, 'dist/native.js')], { encoding: 'utf8' }).stderr;
}

const failureIn = (...args) => spawnSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' }).stderr;

it('points a Cloudflare Worker to the proxy', () => {
  const worker = `
    Object.defineProperty(globalThis, 'navigator', { value: { userAgent: 'Cloudflare-Workers' } });
    console.error(require.resolve('commit-horizon'));
    require('commit-horizon');`;
  const failure = failureIn('--conditions=workerd', '-e', worker);
  expect(failure).toMatch(/^.*native\.js\n/);
  expect(failure).toMatch(/Error: commit-horizon needs .* Workers cannot load.*commit-horizon proxy/);
});

it('names the flag that forbids addons', () => {
  expect(failureIn('--no-addons', '-e', `require('commit-horizon')`)).toMatch(
    /Error: commit-horizon needs a native addon, which this process may not load.*--no-addons/,
  );
});

it('tells an app that has bundled the package to mark it external', async () => {
  expect(await failureAwayFromAddon()).toMatch(
    /Error: commit-horizon has been bundled.*serverExternalPackages/,
  );
});

it('tells an install with no addon how to build it', async () => {
  expect(await failureAwayFromAddon('package.json')).toMatch(
    /Error: commit-horizon could not load.*npm rebuild/,
  );
});

it('has every name that a section of the benchmark imports', () => {
  const files = readFileSync(join(ROOT, 'bench/run.mjs'), 'utf8').match(/(?<=file: '\.\/)[^']+/g);
  const script = files.map((file) => `import './bench/${file}';`).join('');
  const { status, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', script], {
    cwd: ROOT,
  });
  expect([status, String(stderr)]).toEqual([0, '']);
});
