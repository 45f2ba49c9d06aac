// The one list of native sources, read by binding.gyp, CMake and prebuild.mjs. RE2 and Abseil are taken
// from the pinned npm package `re2` into vendor/, which git ignores and the published package carries.
const { createHash } = require('node:crypto');
const { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } = require('node:fs');
const { basename, dirname, join } = require('node:path');

const root = join(__dirname, '..');
const vendor = join(root, 'vendor');

const inFolder = (folder, names) => names.split(/\s+/).map((name) => `${folder}/${name}.cc`);
const absl = (folder, names) => inFolder(`abseil-cpp/absl/${folder}`, names);

// Only what the linker needs. Most of the time that a small file takes is spent on its headers, so files
// are joined into units.
const units = {
  're2.cc': [
    ...inFolder(
      're2/re2',
      `bitmap256 bitstate compile dfa nfa onepass parse perl_groups prog re2 regexp simplify tostring
       unicode_casefold unicode_groups`,
    ),
    ...inFolder('re2/util', 'rune strutil'),
  ],
  'abseil.cc': [
    ...absl(
      'base/internal',
      `cycleclock low_level_alloc raw_logging spinlock spinlock_wait strerror sysinfo thread_identity
       throw_delegate unscaledcycleclock`,
    ),
    ...absl('container/internal', 'hashtablez_sampler hashtablez_sampler_force_weak_definition raw_hash_set'),
    ...absl('hash/internal', 'city hash'),
    ...absl('debugging', 'stacktrace symbolize'),
    ...absl(
      'debugging/internal',
      `address_is_readable borrowed_fixup_buffer decode_rust_punycode demangle demangle_rust elf_mem_image
       examine_stack utf8_for_code_point vdso_support`,
    ),
    ...absl('synchronization', 'mutex'),
    ...absl(
      'synchronization/internal',
      `create_thread_identity futex_waiter graphcycles kernel_timeout per_thread_sem pthread_waiter sem_waiter
       stdcpp_waiter waiter_base win32_waiter`,
    ),
    ...absl('log', 'globals log_sink'),
    ...absl('log/internal', 'globals log_format log_message log_sink_set nullguard proto structured_proto'),
    ...absl('numeric', 'int128'),
    ...absl('strings', 'ascii charconv match numbers str_cat'),
    ...absl('strings/internal', 'charconv_bigint charconv_parse memutil utf8'),
    ...absl('strings/internal/str_format', 'arg bind extension float_conversion output parser'),
    ...absl('time', 'clock duration time'),
    ...absl(
      'time/internal/cctz/src',
      `time_zone_fixed time_zone_if time_zone_impl time_zone_info time_zone_libc time_zone_posix
       zone_info_source time_zone_name_win time_zone_lookup`,
    ),
  ],
};

// A file's private name that another file in its unit has too.
const clashes = {
  dfa: /\b(ExtraDebug|Mark)\b/g,
  nfa: /\bExtraDebug\b/g,
  utf8_for_code_point: /\bkMaxCodePoint\b/g,
  charconv_parse: /\bkAsciiToInt\b/g,
  time_zone_posix: /\bkDigits\b/g,
};

function sourceInUnit(path, text) {
  const name = basename(path, '.cc');
  const renamed = clashes[name] ? text.replace(clashes[name], `$&_${name}`) : text;
  const source = `#line 1 "${path}"\n${renamed}\n`;
  if (path.endsWith('_win.cc')) return `#ifdef _WIN32\n${source}#endif\n`;
  // Nothing asks for the local time zone, and Apple's way to find it needs an SDK that zig lacks.
  if (path.endsWith('time_zone_lookup.cc')) return source.replaceAll('defined(__APPLE__)', '0');
  // Only RE2's own DFA reads the byte map, which takes a seventh of the time to compile a pattern.
  if (path.endsWith('re2/compile.cc')) return source.replace('prog_->ComputeByteMap();', '');
  return source;
}

/** Copies every header that `text` names, on any platform, and those that they name. */
function copyHeaders(text, from, folder) {
  for (const [, name] of text.matchAll(/^(?:#.*|\s*)"([\w/.-]+\.(?:h|inc))"/gm)) {
    const path = ['re2', 'abseil-cpp', folder]
      .map((base) => join(base, name))
      .find((candidate) => existsSync(join(from, candidate)));
    if (!path || existsSync(join(vendor, path))) continue;
    cpSync(join(from, path), join(vendor, path));
    copyHeaders(readFileSync(join(from, path), 'utf8'), from, dirname(path));
  }
}

const nativeFiles = (pattern) =>
  readdirSync(join(root, 'native'), { recursive: true })
    .map((name) => name.replaceAll('\\', '/'))
    .filter((name) => pattern.test(name) && !name.startsWith('fuzz/'))
    .sort()
    .map((name) => `native/${name}`);

function writeUnits() {
  const from = join(dirname(require.resolve('re2/package.json')), 'vendor');
  const stamp = join(vendor, 'VERSION');
  const recipe = createHash('sha256').update(readFileSync(__filename)).digest('hex');
  const wanted = `re2 ${require('re2/package.json').version} ${recipe}\n`;
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== wanted) {
    rmSync(vendor, { recursive: true, force: true });
    for (const file of ['re2/LICENSE', 'abseil-cpp/LICENSE']) cpSync(join(from, file), join(vendor, file));
    for (const [unit, paths] of Object.entries(units)) {
      const sources = paths.map((path) => {
        const text = readFileSync(join(from, path), 'utf8');
        copyHeaders(text, from, dirname(path));
        return sourceInUnit(path, text);
      });
      writeFileSync(join(vendor, unit), sources.join(''));
    }
    writeFileSync(stamp, wanted);
  }
  for (const file of nativeFiles(/\.(cc|h)$/)) copyHeaders(readFileSync(join(root, file), 'utf8'), from, '.');
}

const lists = {
  library: () => Object.keys(units).map((unit) => `vendor/${unit}`),
  // These are not joined: one file's private function would silently hide a shared one from the next file.
  core: () => nativeFiles(/^(?!binding).*\.cc$/),
  binding: () => nativeFiles(/^binding.*\.cc$/),
};

module.exports = { writeUnits, lists };

if (require.main === module) {
  // An installed package has vendor/ and not what it was made from. Only a checkout has build.mjs.
  if (existsSync(join(__dirname, 'build.mjs'))) writeUnits();
  for (const name of process.argv.slice(2)) console.log(lists[name]().join('\n'));
}
