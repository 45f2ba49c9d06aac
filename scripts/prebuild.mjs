// Compiles the addon for other systems into prebuilds/, in the layout that node-gyp-build reads. It runs
// on Linux x64, and installs its compilers in .cache/ through pip and micromamba.
//
//   node scripts/prebuild.mjs all | TARGET...
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import addonApi from 'node-addon-api';
import nodeApi from 'node-api-headers';
import vendor from './vendor.cjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 2, 2] });

const ZIG = '.cache/zig/ziglang';
const GCC = '.cache/gcc/bin/x86_64-conda-linux-gnu-g++';

function zig(...args) {
  if (!existsSync(`${ZIG}/zig`))
    run('python3', '-m', 'pip', 'install', '--quiet', '--target', dirname(ZIG), 'ziglang==0.17.1');
  run(`${ZIG}/zig`, ...args);
}

function gcc(...args) {
  const options = ['--yes', '--quiet', '--prefix', resolve('.cache/gcc'), '--channel', 'conda-forge'];
  if (!existsSync(GCC))
    run('micromamba', 'create', ...options, 'gxx_impl_linux-64=16', 'sysroot_linux-64=2.28');
  // Conda's own specs would have the addon look for libraries in this folder.
  run(GCC, '-specs=builtin.specs', '-pthread', '-static-libstdc++', '-static-libgcc', ...args);
}

const zigFor =
  (triple) =>
  (...args) =>
    zig('c++', '-target', triple, ...args);

const COMPILERS = {
  // Most servers run this one, so it gets the compiler whose code scans fastest.
  'linux-x64-glibc': gcc,
  'linux-x64-musl': zigFor('x86_64-linux-musl'),
  'linux-arm64-glibc': zigFor('aarch64-linux-gnu.2.28'),
  'linux-arm64-musl': zigFor('aarch64-linux-musl'),
  'win32-x64': zigFor('x86_64-windows-gnu'),
  'darwin-arm64': zigFor('aarch64-macos.11.0'),
  'darwin-x64': zigFor('x86_64-macos.11.0'),
};

const FLAGS = [
  ...['-std=c++20', '-fno-exceptions', '-fno-rtti', '-fPIC', '-fvisibility=hidden', '-g0', '-w'],
  ...['-ffunction-sections', '-fdata-sections', '-DNDEBUG', '-DNOMINMAX', '-DNAPI_VERSION=8'],
  ...['-DNAPI_DISABLE_CPP_EXCEPTIONS', '-DNODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS'],
  ...['native', 'vendor/re2', 'vendor/abseil-cpp', addonApi.include_dir, nodeApi.include_dir].map(
    (dir) => `-I${dir}`,
  ),
];

/** zig links in its own memcmp and the like, which are far slower, unless a call names glibc's version. */
function useGlibcMemoryFunctions(scratch) {
  const names = ['bcmp', 'memcmp', 'memcpy', 'memmove', 'memset', 'strlen'];
  const lines = names.map((name) => `__asm__(".symver ${name}, ${name}@GLIBC_2.17");\n`);
  writeFileSync(`${scratch}/glibc.h`, lines.join(''));
  return ['-include', `${scratch}/glibc.h`];
}

/** What each system needs to leave Node-API's functions for Node to supply, and to export only the entry. */
const platformFlags = {
  linux(scratch, name) {
    // A C++ library is linked in, which must not be mixed with Node's.
    writeFileSync(`${scratch}/exports`, '{ global: napi_register_module_v1; node_api_module_*; local: *; };');
    const flags = ['-fno-plt', '-Wl,--gc-sections', `-Wl,--version-script=${scratch}/exports`];
    return name === 'linux-arm64-glibc' ? [...flags, ...useGlibcMemoryFunctions(scratch)] : flags;
  },
  darwin: () => ['-Wl,-undefined,dynamic_lookup', '-Wl,-dead_strip'],
  win32(scratch) {
    zig('dlltool', '-m', 'i386:x86-64', '-d', nodeApi.def_paths.node_api_def, '-l', `${scratch}/node.lib`);
    return [`${scratch}/node.lib`, '-ldbghelp'];
  },
};

function build(name) {
  console.error(`Building ${name}`);
  const [platform, arch, libc] = name.split('-');
  const scratch = `build/prebuild/${name}`;
  mkdirSync(scratch, { recursive: true });
  const compile = (...args) => COMPILERS[name](...FLAGS, ...args);

  const libraries = vendor.lists.library().map((source, index) => {
    compile('-O2', '-c', source, '-o', `${scratch}/${index}.o`);
    return `${scratch}/${index}.o`;
  });
  const sources = [...vendor.lists.core(), ...vendor.lists.binding()];
  const inputs = [...sources, ...libraries, ...platformFlags[platform](scratch, name)];
  compile('-O3', '-shared', '-s', ...inputs, '-o', `${scratch}/addon`);

  const file = `prebuilds/${platform}-${arch}/commit-horizon${libc ? `.${libc}` : ''}.node`;
  mkdirSync(dirname(file), { recursive: true });
  copyFileSync(`${scratch}/addon`, file);
  // The licences of what zig links in, which NOTICE names.
  if (COMPILERS[name] !== gcc) copyFileSync(`${ZIG}/LICENSE`, 'prebuilds/LICENSE-zig');
  if (platform === 'win32') copyFileSync(`${ZIG}/lib/libc/mingw/COPYING`, 'prebuilds/LICENSE-mingw-w64');
}

const names = process.argv[2] === 'all' ? Object.keys(COMPILERS) : process.argv.slice(2);
if (names.length === 0 || !names.every((name) => Object.hasOwn(COMPILERS, name))) {
  console.error(`Name "all", or some of: ${Object.keys(COMPILERS).join(', ')}`);
  process.exit(2);
}
vendor.writeUnits();
for (const name of names) build(name);
