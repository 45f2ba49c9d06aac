import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** Undefined, with a note, if it cannot be built. */
export function loadCerberust() {
  const cwd = fileURLToPath(new URL('cerberust', import.meta.url));
  const target = fileURLToPath(new URL('../../build/bench/cerberust', import.meta.url));
  const addon = { exports: {} };
  try {
    execFileSync('cargo', ['build', '--release', '--locked', '--target-dir', target], { cwd, stdio: 'pipe' });
    process.dlopen(addon, `${target}/release/libcerberust_peer.so`);
  } catch {
    console.log('cerberust is skipped: it needs Linux and Rust 1.88 or later.');
    return undefined;
  }
  return { open: () => addon.exports };
}
