// A store in a folder, for a proxy on its user's own machine: what it remembers must outlast a restart, as its key does.

import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { appendFile, mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { appended, STORE_TIMEOUT_MS, type VaultStore } from './store.js';

const MAX_BYTES = 256 * 1024 * 1024;
/** What a file takes at least. */
const BLOCK_BYTES = 4096;
const WRITES_BETWEEN_SWEEPS = 1000;
const PRIVATE = { mode: 0o600 };

function unlessMissing(thrown: NodeJS.ErrnoException): undefined {
  if (thrown.code !== 'ENOENT') throw thrown;
}

/** One that is being added to has the present time for a moment. */
const hasExpired = ({ mtimeMs }: Stats): boolean => mtimeMs < Date.now() - STORE_TIMEOUT_MS;

/** A file for each record. Its time of modification is when it expires. Several processes may share the folder. */
export class FolderStore implements VaultStore {
  private writes = 0;

  constructor(
    private readonly folder: string,
    private readonly maxBytes = MAX_BYTES,
  ) {}

  async get(name: string): Promise<string | undefined> {
    const path = join(this.folder, name);
    const file = await stat(path).catch(unlessMissing);
    return file === undefined || hasExpired(file) ? undefined : readFile(path, 'latin1').catch(unlessMissing);
  }

  async set(name: string, value: string, ttlMs: number): Promise<void> {
    const path = await this.pathToWrite(name);
    // No reader sees half of it.
    const draft = `${path}.${randomBytes(8).toString('hex')}`;
    await writeFile(draft, value, PRIVATE);
    await keepFor(draft, ttlMs);
    await rename(draft, path);
  }

  async append(name: string, line: string, ttlMs: number, _group: string, maxLength: number): Promise<void> {
    const path = await this.pathToWrite(name);
    await appendFile(path, line, PRIVATE);
    await keepFor(path, ttlMs);
    if ((await stat(path)).size > maxLength)
      await this.set(name, appended((await this.get(name)) ?? '', '', maxLength), ttlMs);
  }

  delete(name: string): Promise<void> {
    return rm(join(this.folder, name), { force: true });
  }

  /** Removes what has expired, and then what expires first until the rest fits. */
  async sweep(): Promise<void> {
    const files: [name: string, file: Stats][] = [];
    for (const name of (await readdir(this.folder).catch(unlessMissing)) ?? []) {
      const file = await stat(join(this.folder, name)).catch(unlessMissing);
      if (file !== undefined) files.push([name, file]);
    }
    let bytes = 0;
    for (const [name, file] of files.sort(([, a], [, b]) => b.mtimeMs - a.mtimeMs)) {
      bytes += file.size + BLOCK_BYTES;
      if (hasExpired(file) || (bytes > this.maxBytes && file.mtimeMs > Date.now())) await this.delete(name);
    }
  }

  private async pathToWrite(name: string): Promise<string> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    if (this.writes++ % WRITES_BETWEEN_SWEEPS === 0) this.sweep().catch(() => {});
    return join(this.folder, name);
  }
}

const keepFor = (path: string, ttlMs: number): Promise<void> =>
  utimes(path, new Date(), new Date(Date.now() + ttlMs));
