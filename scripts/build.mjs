// Installs what is missing, then builds the addon and dist/. Each step is skipped or incremental.
import { execFileSync, execSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import vendor from './vendor.cjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const require = createRequire(import.meta.url);
// Progress goes to standard error, so that `npm pack --json` stays readable.
const stdio = ['ignore', 2, 2];

function runTool(name, bin, ...args) {
  const script = join(dirname(require.resolve(`${name}/package.json`)), 'bin', bin);
  execFileSync(process.execPath, [script, ...args], { stdio });
}

function install() {
  const { dependencies, devDependencies } = require('../package.json');
  const names = Object.keys({ ...dependencies, ...devDependencies });
  if (names.every((name) => existsSync(join('node_modules', name)))) return;
  // Only the sources of `re2` are needed, not the addon that its install script builds.
  execSync('npm ci --ignore-scripts --include=dev', { stdio });
}

function buildAddon() {
  vendor.copyLibraries();
  const stamp = 'build/configured-for';
  const inputs = JSON.stringify([
    readFileSync('binding.gyp', 'utf8'),
    Object.values(vendor.lists).map((list) => list()),
  ]);
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== inputs) {
    console.error('Building the native addon. The first build takes a minute or two.');
    // Most installs of Node carry its headers, which saves a download.
    const prefix = join(dirname(process.execPath), '..');
    const headers = existsSync(join(prefix, 'include/node/common.gypi')) ? [`--nodedir=${prefix}`] : [];
    runTool('node-gyp', 'node-gyp.js', 'configure', '--loglevel=error', ...headers);
    writeFileSync(stamp, inputs);
  }
  process.env.MAKEFLAGS = '-s';
  runTool('node-gyp', 'node-gyp.js', 'build', '--jobs=max', '--loglevel=error');
}

function buildScripts() {
  runTool('typescript', 'tsc');
  if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);
}

const steps = { install, addon: buildAddon, dist: buildScripts };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(steps);
try {
  for (const name of chosen) steps[name]();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
