// Installs the committed project outside the checkout, as users would, and redacts a stream and does
// a round trip with it.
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
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const { peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'commit-horizon-'));
const run = (cwd, command, args, input) =>
  execFileSync(command, args, {
    cwd,
    input,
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

function install(name, spec, ...flags) {
  console.log(`Installing: ${name}`);
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"private":true}');
  writeFileSync(join(project, 'import.mjs'), `import { createScanner } from 'commit-horizon';${PROGRAM}`);
  writeFileSync(
    join(project, 'require.cjs'),
    `const { createScanner } = require('commit-horizon');${PROGRAM}`,
  );
  run(project, 'npm', ['install', '--loglevel=error', spec, ...flags]);

  assert.equal(run(project, process.execPath, ['import.mjs']), REDACTED);
  assert.equal(run(project, process.execPath, ['require.cjs']), REDACTED);
  assert.equal(run(project, 'npx', ['--no', 'commit-horizon', 'redact'], STREAM), REDACTED);
  assert.match(
    run(project, process.execPath, ['--input-type=module'], ROUND_TRIP),
    /^SSN US_SSN_\w{12}\nSSN 412-55-7301\n$/,
  );
  // prom-client brings OpenTelemetry's API with it.
  for (const peer of Object.keys(peerDependencies).filter((name) => name !== '@opentelemetry/api'))
    assert(!existsSync(join(project, 'node_modules', peer)), `${peer} is optional, and was installed`);
  return { project, installed: join(project, 'node_modules/commit-horizon') };
}

/** The published types must compile for a user who has none of the optional peers. */
function checkTypes(project) {
  writeFileSync(
    join(project, 'typed.mts'),
    `import { createScanner } from 'commit-horizon';
     export const safe: string = createScanner({ horizon: 'fixed' }).text().push('a');`,
  );
  const types = ['--types', 'node', '--typeRoots', join(root, 'node_modules/@types')];
  const options = ['--strict', '--noEmit', '--module', 'node20', '--lib', 'es2023', ...types];
  show(project, join(root, 'node_modules/.bin/tsc'), [...options, 'typed.mts']);
}

function checkSymbols(prebuilds) {
  const binaries = readdirSync(prebuilds, { recursive: true }).filter((name) => name.endsWith('.node'));
  assert.equal(binaries.length, 1);
  const symbols = run(prebuilds, 'nm', ['--dynamic', '--demangle', binaries[0]]);
  assert.match(symbols, /napi_register_module_v1/);
  assert.doesNotMatch(symbols, /re2::|absl/i);
}

function checkPack() {
  const clone = join(scratch, 'clone');
  run(scratch, 'git', ['clone', '--quiet', root, clone]);
  const filename = run(clone, 'npm', ['pack', '--loglevel=error']).trim().split('\n').at(-1);
  const tarball = join(clone, filename);
  show(root, 'npx', ['--no', '--', 'publint', '--strict', tarball]);
  show(root, 'npx', ['--no', 'attw', tarball]);

  const { project, installed } = install('tarball', tarball);
  assert(!existsSync(join(installed, 'build')), 'With a prebuild, nothing should be compiled');
  checkTypes(project);
  if (process.platform === 'linux') checkSymbols(join(installed, 'prebuilds'));

  const bare = install('ignore-scripts', tarball, '--ignore-scripts');
  rmSync(join(bare.installed, 'prebuilds'), { recursive: true });
  const { stderr } = spawnSync(process.execPath, ['require.cjs'], { cwd: bare.project, encoding: 'utf8' });
  assert.match(stderr, new RegExp(`${process.platform}-${process.arch}.*npm rebuild commit-horizon`));
}

// npm packs a git dependency without `prepack`, so this is also the install with no prebuild.
function checkGit() {
  const { installed } = install('git', `git+${pathToFileURL(root)}`);
  assert(existsSync(join(installed, 'build')), 'Without a prebuild, the sources should be compiled');
}

const checks = { pack: checkPack, git: checkGit };
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(checks)) checks[name]();
  console.log('The package installs, redacts and masks.');
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
