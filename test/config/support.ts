import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

export const fixture = (name) => join(import.meta.dirname, '..', 'fixtures', 'config', name);

/** Returns a function that saves a file in a folder which lasts as long as the test file. */
export function scratchFiles() {
  const folder = mkdtempSync(join(tmpdir(), 'commit-horizon-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return (contents, name = 'config.yaml') => {
    writeFileSync(join(folder, name), contents);
    return join(folder, name);
  };
}
