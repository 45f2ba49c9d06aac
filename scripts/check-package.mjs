// Installs the committed project outside the checkout, as users would, and redacts a stream and does
// a round trip with it. `pack` needs Bun and Deno on the path, and reads PREBUILDS as `npm pack` does.
//
//   node scripts/check-package.mjs [pack] [git]
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const { peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'commit-horizon-'));
const run = (cwd, command, args, options) =>
  execFileSync(command, args, {
    cwd,
    ...options,
    encoding: 'utf8',
    stdio: ['pipe', 'pipe', 'inherit'],
    maxBuffer: 2 ** 26,
  });
const show = (cwd, command, args) => execFileSync(command, args, { cwd, stdio: 'inherit' });

const frame = (content) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`;
const STREAM = `${frame('SSN 412-55-')}${frame('7301 ok')}data: [DONE]\n\n`;
const REDACTED = `${frame('SSN <US_SSN>')}${frame(' ok')}data: [DONE]\n\n`;
const PROGRAM = `
  const wire = createScanner().wire('openai-chat');
  process.stdout.write(Buffer.concat([...wire.push(Buffer.from(${JSON.stringify(STREAM)})), ...wire.end()]));`;
const ROUND_TRIP = `
  import { createFetch, createScanner } from 'commit-horizon';
  async function echo(_, { body }) {
    const [{ content }] = JSON.parse(body).messages;
    console.log(content);
    return Response.json({ object: 'chat.completion', choices: [{ index: 0, message: { content } }] });
  }
  const send = createFetch(createScanner(), { fetch: echo, mask: { key: 'a key for this check and no other' } });
  const body = JSON.stringify({ messages: [{ role: 'user', content: 'SSN 412-55-7301' }] });
  const response = await send('http://127.0.0.1/v1/chat/completions', { method: 'POST', body });
  console.log((await response.json()).choices[0].message.content);`;

const MASKED_AND_RESTORED = /^SSN US_SSN_\w{12}\nSSN 412-55-7301\n$/;

/** An environment whose path has no compiler, make or Python. */
function withoutCompiler() {
  const PATH = join(scratch, 'bin');
  mkdirSync(PATH);
  for (const name of ['node', 'npm', 'sh'])
    symlinkSync(run(scratch, 'which', [name]).trim(), join(PATH, name));
  return { ...process.env, PATH };
}

function checkRuns(project, command, ...args) {
  assert.equal(run(project, command, [...args, 'import.mjs']), REDACTED);
  assert.equal(run(project, command, [...args, 'require.cjs']), REDACTED);
  assert.match(run(project, command, [...args, 'round-trip.mjs']), MASKED_AND_RESTORED);
  const cli = 'node_modules/commit-horizon/dist/cli/main.js';
  assert.equal(run(project, command, [...args, cli, 'redact'], { input: STREAM }), REDACTED);
}

function install(name, args, env) {
  console.log(`Installing: ${name}`);
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"private":true}');
  writeFileSync(join(project, 'import.mjs'), `import { createScanner } from 'commit-horizon';${PROGRAM}`);
  writeFileSync(
    join(project, 'require.cjs'),
    `const { createScanner } = require('commit-horizon');${PROGRAM}`,
  );
  writeFileSync(join(project, 'round-trip.mjs'), ROUND_TRIP);
  run(project, 'npm', ['install', '--loglevel=error', ...args], { env });

  checkRuns(project, process.execPath);
  assert.equal(run(project, 'npx', ['--no', 'commit-horizon', 'redact'], { input: STREAM }), REDACTED);
  checkHasNoPeers(project);
  const installed = join(project, 'node_modules/commit-horizon');
  assert(!existsSync(join(installed, 'build')), 'With a prebuild, nothing should be compiled');
  return { project, installed };
}

function checkHasNoPeers(project) {
  // prom-client brings OpenTelemetry's API with it.
  for (const peer of Object.keys(peerDependencies).filter((name) => name !== '@opentelemetry/api'))
    assert(!existsSync(join(project, 'node_modules', peer)), `${peer} is optional, and was installed`);
}

/** The published types must compile for a user who has none of the optional peers. */
function checkTypes(project) {
  writeFileSync(
    join(project, 'typed.mts'),
    `import { createScanner } from 'commit-horizon';
     export * as moderation from 'commit-horizon/moderation';
     export * as reducer from 'commit-horizon/moderation/reducer';
     export * as ner from 'commit-horizon/ner';
     export const safe: string = createScanner({ horizon: 'fixed' }).text().push('a');`,
  );
  const types = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];
  const options = ['--strict', '--noEmit', '--module', 'node20', '--lib', 'es2023', ...types];
  show(project, join(root, 'node_modules/.bin/tsc'), [...options, 'typed.mts']);
}

function checkSymbols(prebuilds) {
  const binaries = readdirSync(prebuilds, { recursive: true }).filter((name) => /^linux.*\.node$/.test(name));
  assert(binaries.length > 0);
  for (const binary of binaries) {
    const symbols = run(prebuilds, 'nm', ['--dynamic', '--demangle', binary]);
    assert.match(symbols, /napi_register_module_v1/);
    assert.doesNotMatch(symbols, /re2::|absl|std::__1::/i);
    assert.doesNotMatch(run(prebuilds, 'readelf', ['--dynamic', binary]), /RPATH|RUNPATH/);
  }
}

function clone(name) {
  run(scratch, 'git', ['clone', '--quiet', root, name]);
  return join(scratch, name);
}

function checkPack() {
  const packed = clone('packed');
  const tarball = join(packed, run(packed, 'npm', ['pack', '--loglevel=error']).trim().split('\n').at(-1));
  show(root, 'npx', ['--no', '--', 'publint', '--strict', tarball]);
  show(root, 'npx', ['--no', 'attw', tarball]);

  const { project, installed } = install('tarball', [tarball], withoutCompiler());
  checkTypes(project);
  if (process.platform === 'linux') checkSymbols(join(installed, 'prebuilds'));
  checkRuns(project, 'bun');
  checkRuns(project, 'deno', 'run', '--allow-ffi', '--allow-read', '--allow-env');

  const bare = install('ignore-scripts', [tarball, '--ignore-scripts']);
  rmSync(join(bare.installed, 'prebuilds'), { recursive: true });
  const { stderr } = spawnSync(process.execPath, ['require.cjs'], { cwd: bare.project, encoding: 'utf8' });
  assert.match(stderr, new RegExp(`${process.platform}-${process.arch}.*npm rebuild commit-horizon`));
  run(bare.project, 'npm', ['rebuild', 'commit-horizon', '--loglevel=error']);
  checkRuns(bare.project, process.execPath);
}

function checkGit() {
  const env = { ...process.env, PREBUILDS: '' };
  install('git', [`git+${pathToFileURL(root)}`], env);

  // npm deletes its own clone, so what it fetches there is seen by doing as it does.
  const prepared = clone('prepared');
  run(prepared, 'npm', ['install', '--include=dev', '--include=peer', '--include=optional'], { env });
  checkHasNoPeers(prepared);
  assert(!existsSync(join(prepared, 'node_modules/vitest')), 'A build should fetch no test tool');
}

const checks = { pack: checkPack, git: checkGit };
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(checks)) checks[name]();
  console.log('The package installs, redacts and masks.');
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
