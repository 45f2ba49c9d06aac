// Installs what is missing, then builds the addon and dist/. Each step is skipped or incremental.
// Arguments choose the steps; `prebuild` makes the binary that the package ships.
import { execFileSync, execSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import vendor from './vendor.cjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const require = createRequire(import.meta.url);
// Progress goes to standard error, so that the output of `npm pack` stays readable.
const stdio = ['ignore', 2, 2];

// Most installs of Node carry its headers, which saves node-gyp a download.
const prefix = join(dirname(process.execPath), '..');
if (existsSync(join(prefix, 'include/node/common.gypi'))) process.env.npm_config_nodedir ??= prefix;
process.env.JOBS ??= 'max';

function runTool(script, ...args) {
  const PATH = `${resolve('node_modules/.bin')}${delimiter}${process.env.PATH}`;
  execFileSync(process.execPath, [join('node_modules', script), ...args], {
    stdio,
    env: { ...process.env, PATH },
  });
}

function install() {
  const { dependencies, devDependencies } = require('../package.json');
  const names = Object.keys({ ...dependencies, ...devDependencies });
  if (names.every((name) => existsSync(join('node_modules', name)))) return;
  // Only the sources of `re2` are needed, not the addon that its install script builds.
  execSync('npm ci --ignore-scripts --include=dev', { stdio });
}

function buildAddon() {
  vendor.writeUnits();
  const stamp = 'build/configured-for';
  const inputs = JSON.stringify([
    readFileSync('binding.gyp', 'utf8'),
    Object.values(vendor.lists).map((list) => list()),
  ]);
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== inputs) {
    console.error('Building the native addon. The first build takes a minute or two.');
    runTool('node-gyp/bin/node-gyp.js', 'configure', '--loglevel=error');
    writeFileSync(stamp, inputs);
  }
  runTool('node-gyp/bin/node-gyp.js', 'build', '--loglevel=error');
}

function buildPrebuild() {
  runTool('prebuildify/bin.js', '--napi', '--strip', '--tag-libc', `--target=${process.versions.node}`);
}

/**
 * An option's type is derived from its declaration, and editors show the comment of that. So each
 * declaration in a .d.ts file gets its `about` and `default` as a comment.
 */
function documentOptions() {
  const declaration = /^( +)readonly \w+: \{\n(?=((?:\1 .*\n)+))/gm;
  for (const name of readdirSync('dist', { recursive: true }).filter((name) => name.endsWith('.d.ts'))) {
    const types = readFileSync(join('dist', name), 'utf8');
    const documented = types.replace(declaration, (head, indent, body) => {
      const member = (key) =>
        body.match(new RegExp(`^${indent} {4}readonly ${key}: (?:readonly )?(.*);$`, 'm'))?.[1];
      const about = /^(['"])(.*)\1$/.exec(member('about'))?.[2].replace(/\\(['"\\])/g, '$1');
      const value = member('default');
      const isLiteral = value !== undefined && !/^(?:string|number)\b/.test(value);
      const text = [about, isLiteral && `Default: ${value}`].filter(Boolean).join(' ');
      return text ? `${indent}/** ${text} */\n${head}` : head;
    });
    if (documented !== types) writeFileSync(join('dist', name), documented);
  }
}

function buildScripts() {
  runTool('typescript/bin/tsc');
  documentOptions();
  chmodSync('dist/cli/main.js', 0o755);
  // The reducer once more as an ES module, which a browser loads without a bundler.
  const esm = ['--module', 'es2022', '--target', 'es2022', '--outDir', 'dist'];
  runTool('typescript/bin/tsc', 'src/moderation/reducer.ts', '--ignoreConfig', '--noCheck', ...esm);
  renameSync('dist/reducer.js', 'dist/moderation/reducer.mjs');
}

// tsc leaves the output of a deleted source behind, which must not be packed.
const clean = () => rmSync('dist', { recursive: true, force: true });

const steps = { install, clean, addon: buildAddon, dist: buildScripts, prebuild: buildPrebuild };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : ['install', 'addon', 'dist'];
try {
  for (const name of chosen) steps[name]();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
