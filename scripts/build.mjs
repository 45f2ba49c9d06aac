// Installs what is missing, then builds the addon and dist/. Each step is skipped or incremental.
// Arguments choose the steps: `tools` installs what the tests need too, and `prebuilds` makes the
// binaries that a package ships.
import { execFileSync, execSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import vendor from './vendor.cjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const require = createRequire(import.meta.url);
// Progress goes to standard error, so that the output of `npm pack` stays readable.
const stdio = ['ignore', 2, 2];
const TSC = 'typescript/bin/tsc';

// Most installs of Node carry its headers, which saves node-gyp a download.
const prefix = join(dirname(process.execPath), '..');
if (existsSync(join(prefix, 'include/node/common.gypi'))) process.env.npm_config_nodedir ??= prefix;
process.env.JOBS ??= 'max';

function runTool(script, ...args) {
  execFileSync(process.execPath, [join('node_modules', script), ...args], { stdio });
}

function install(...workspaces) {
  const manifests = ['.', ...workspaces].map((folder) => require(`../${folder}/package.json`));
  const names = manifests.flatMap((each) => Object.keys({ ...each.dependencies, ...each.devDependencies }));
  if (names.every((name) => existsSync(join('node_modules', name)))) return;
  // Only the sources of `re2` are needed, not the addon that its install script builds.
  const flags = '--ignore-scripts --include=dev --no-dry-run --workspaces --include-workspace-root';
  execSync(`npm ci ${flags} ${workspaces.map((folder) => `--workspace=${folder}`).join(' ')}`, { stdio });
}

function buildAddon() {
  vendor.writeUnits();
  const stamp = 'build/configured-for';
  const inputs = JSON.stringify([
    readFileSync('binding.gyp', 'utf8'),
    Object.values(vendor.lists).map((list) => list()),
  ]);
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== inputs) {
    console.error('Building the native addon. The first build takes up to a minute.');
    runTool('node-gyp/bin/node-gyp.js', 'configure', '--loglevel=error');
    writeFileSync(stamp, inputs);
  }
  runTool('node-gyp/bin/node-gyp.js', 'build', '--loglevel=error');
}

/**
 * With PREBUILDS, which names targets of prebuild.mjs, that script makes them. Otherwise the local addon is
 * the prebuild, so that an install from git compiles once and not again in the project.
 */
function buildPrebuilds() {
  rmSync('prebuilds', { recursive: true, force: true });
  const targets = process.env.PREBUILDS?.match(/\S+/g);
  if (targets) {
    install('tools/build', 'tools/prebuild');
    execFileSync(process.execPath, ['scripts/prebuild.mjs', ...targets], { stdio });
  } else {
    buildAddon();
    const folder = `prebuilds/${process.platform}-${process.arch}`;
    cpSync('build/Release/commit_horizon.node', `${folder}/commit-horizon.node`);
  }
}

/** Removes the declarations that no entry point leads to, which a user cannot import. */
function pruneDeclarations() {
  const entries = Object.values(require('../package.json').exports).flatMap(({ types }) => types ?? []);
  const options = ['--ignoreConfig', '--listFilesOnly', '--module', 'node20'];
  const listed = execFileSync(process.execPath, [`node_modules/${TSC}`, ...entries, ...options]);
  const used = new Set(Array.from(String(listed).match(/.+/g), (path) => resolve(path)));
  for (const name of readdirSync('dist', { recursive: true })) {
    if (name.endsWith('.d.ts') && !used.has(resolve('dist', name))) rmSync(join('dist', name));
  }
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
  // A check would need the optional peers' types, so it is left to `npm run typecheck`.
  runTool(TSC, '--noCheck');
  pruneDeclarations();
  documentOptions();
  chmodSync('dist/cli/main.js', 0o755);
  // The reducer once more as an ES module, which a browser loads without a bundler.
  const esm = ['--module', 'es2022', '--target', 'es2022', '--outDir', 'dist'];
  runTool(TSC, 'src/moderation/reducer.ts', '--ignoreConfig', '--noCheck', ...esm);
  renameSync('dist/reducer.js', 'dist/moderation/reducer.mjs');
}

// tsc leaves the output of a deleted source behind, which must not be packed.
const clean = () => rmSync('dist', { recursive: true, force: true });

const steps = {
  install: () => install('tools/build'),
  tools: () => install(...require('../package.json').workspaces),
  clean,
  addon: buildAddon,
  dist: buildScripts,
  prebuilds: buildPrebuilds,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : ['install', 'addon', 'dist'];
try {
  for (const name of chosen) steps[name]();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
