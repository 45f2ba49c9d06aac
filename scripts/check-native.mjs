// Checks the C++ through the CMake build. Needs clang, clang-tidy and clang-format.
//
//   node scripts/check-native.mjs format | tidy | fuzz [SECONDS [TARGET]]
//
// Without SECONDS each fuzzer makes a fixed number of runs from a fixed seed.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import vendor from './vendor.cjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const OUT = 'build-cmake';
const run = (command, ...args) => execFileSync(command, args, { stdio: 'inherit' });

function cmake(command, ...args) {
  const options = ['--out', OUT, '--cxx', 'clang++', '--cc', 'clang', '--CDFUZZ=ON', '--log-level', 'error'];
  run(process.execPath, 'node_modules/cmake-js/bin/cmake-js', command, ...options, ...args);
}

function format() {
  const files = readdirSync('native', { recursive: true }).filter((name) => /\.(cc|h)$/.test(name));
  run('clang-format', '--dry-run', '--Werror', ...files.map((name) => `native/${name}`));
}

function tidy() {
  cmake('configure');
  run('run-clang-tidy', '-quiet', '-p', OUT, ...vendor.lists.core(), ...vendor.lists.binding());
}

function fuzz(seconds, only) {
  cmake('configure');
  cmake('build', '--parallel', '2');
  for (const [name, seeds] of Object.entries(JSON.parse(readFileSync('native/fuzz/seeds.json', 'utf8')))) {
    if (only && name !== only) continue;
    const corpus = `${OUT}/corpus-${name}`;
    rmSync(corpus, { recursive: true, force: true });
    mkdirSync(corpus);
    for (const [index, seed] of seeds.entries()) writeFileSync(`${corpus}/seed-${index}`, seed);
    const length = seconds ? [`-max_total_time=${seconds}`] : ['-runs=20000', '-seed=1'];
    const limits = ['-max_len=160', '-timeout=60', '-verbosity=0', '-print_funcs=0', '-print_final_stats=1'];
    console.log(`Fuzzing ${name}`);
    run(`${OUT}/fuzz_${name}`, corpus, `-artifact_prefix=${OUT}/`, ...length, ...limits);
  }
  if (only && only !== 'binding') return;
  console.log('Fuzzing binding');
  const runtime = `-print-file-name=libclang_rt.asan-${machine()}.so`;
  const LD_PRELOAD = String(execFileSync('clang', [runtime])).trim();
  // Node itself does not free everything at its exit.
  const env = { ...process.env, LD_PRELOAD, ASAN_OPTIONS: 'detect_leaks=0' };
  const addon = resolve(OUT, 'Release/commit_horizon.node');
  execFileSync(process.execPath, ['native/fuzz/binding.cjs', addon, seconds ?? '0'], {
    stdio: 'inherit',
    env,
  });
}

const [name, ...args] = process.argv.slice(2);
const check = { format, tidy, fuzz }[name];
if (!check) throw new Error('Name a check: format, tidy or fuzz');
check(...args);
