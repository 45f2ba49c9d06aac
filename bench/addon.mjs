import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Compiles and loads one C++ file as an addon. Undefined, with a note, if `needs` is missing. */
export function buildAddon(url, needs, ...libraries) {
  const source = fileURLToPath(url);
  const addon = fileURLToPath(new URL(`../build/bench/${basename(source, '.cc')}.node`, import.meta.url));
  const headers = join(dirname(process.execPath), '../include/node');
  mkdirSync(dirname(addon), { recursive: true });
  const flags = ['-O3', '-std=c++20', '-shared', '-fPIC', '-fno-plt', `-I${headers}`];
  try {
    execFileSync('c++', [...flags, source, ...libraries, '-o', addon], { stdio: 'pipe' });
  } catch {
    console.log(`${basename(source)} is skipped: it needs ${needs}.`);
    return undefined;
  }
  return createRequire(import.meta.url)(addon);
}
