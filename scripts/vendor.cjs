// The one list of native sources, read by binding.gyp and by CMake. RE2 and Abseil are copied out of
// the pinned npm package `re2` into vendor/, which git ignores and the published package carries.
const { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } = require('node:fs');
const { dirname, join } = require('node:path');

const root = join(__dirname, '..');
const vendor = join(root, 'vendor');

const inFolder = (folder, names) => names.split(/\s+/).map((name) => `vendor/${folder}/${name}.cc`);
const absl = (folder, names) => inFolder(`abseil-cpp/absl/${folder}`, names);

// Only what the linker needs.
const librarySources = [
  ...inFolder(
    're2/re2',
    `bitmap256 bitstate compile dfa nfa onepass parse perl_groups prog re2 regexp simplify tostring
     unicode_casefold unicode_groups`,
  ),
  ...inFolder('re2/util', 'rune strutil'),
  ...absl(
    'base/internal',
    `cycleclock low_level_alloc raw_logging spinlock spinlock_wait strerror sysinfo thread_identity
     throw_delegate unscaledcycleclock`,
  ),
  ...absl('container/internal', 'hashtablez_sampler hashtablez_sampler_force_weak_definition raw_hash_set'),
  ...absl('debugging', 'stacktrace symbolize'),
  ...absl(
    'debugging/internal',
    `address_is_readable borrowed_fixup_buffer decode_rust_punycode demangle demangle_rust elf_mem_image
     examine_stack utf8_for_code_point vdso_support`,
  ),
  ...absl('hash/internal', 'city hash'),
  ...absl('log', 'globals log_sink'),
  ...absl('log/internal', 'globals log_format log_message log_sink_set nullguard proto structured_proto'),
  ...absl('numeric', 'int128'),
  ...absl('strings', 'ascii charconv match numbers str_cat'),
  ...absl('strings/internal', 'charconv_bigint charconv_parse memutil utf8'),
  ...absl('strings/internal/str_format', 'arg bind extension float_conversion output parser'),
  ...absl('synchronization', 'mutex'),
  ...absl(
    'synchronization/internal',
    `create_thread_identity futex_waiter graphcycles kernel_timeout per_thread_sem pthread_waiter sem_waiter
     stdcpp_waiter waiter_base win32_waiter`,
  ),
  ...absl('time', 'clock duration time'),
  ...absl(
    'time/internal/cctz/src',
    `time_zone_fixed time_zone_if time_zone_impl time_zone_info time_zone_libc time_zone_lookup
     time_zone_posix zone_info_source`,
  ),
];
const windowsSources = absl('time/internal/cctz/src', 'time_zone_name_win');

function copyLibraries() {
  const pinned = require('../package.json').devDependencies.re2;
  const stamp = join(vendor, 'VERSION');
  const wanted = [pinned, ...librarySources, ...windowsSources].join('\n');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;

  const from = join(dirname(require.resolve('re2/package.json')), 'vendor');
  rmSync(vendor, { recursive: true, force: true });
  const isHeaderOrFolder = (path) =>
    /\.(h|inc)$/.test(path) || (statSync(path).isDirectory() && !/test(ing|data)$/.test(path));
  for (const folder of ['re2/re2', 're2/util', 'abseil-cpp/absl']) {
    cpSync(join(from, folder), join(vendor, folder), {
      recursive: true,
      preserveTimestamps: true,
      filter: isHeaderOrFolder,
    });
  }
  const files = [...librarySources, ...windowsSources].map((path) => path.slice('vendor/'.length));
  for (const file of [...files, 're2/LICENSE', 'abseil-cpp/LICENSE']) {
    cpSync(join(from, file), join(vendor, file), { preserveTimestamps: true });
  }
  writeFileSync(stamp, wanted);
}

const nativeSources = (isWanted) =>
  readdirSync(join(root, 'native'))
    .filter((name) => name.endsWith('.cc') && isWanted(name))
    .map((name) => `native/${name}`);

const lists = {
  library: () => [...librarySources, ...(process.platform === 'win32' ? windowsSources : [])],
  core: () => nativeSources((name) => !name.startsWith('binding')),
  binding: () => nativeSources((name) => name.startsWith('binding')),
};

module.exports = { copyLibraries, lists };

if (require.main === module) {
  copyLibraries();
  for (const name of process.argv.slice(2)) console.log(lists[name]().join('\n'));
}
