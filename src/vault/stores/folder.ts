// A store in a folder, for a proxy that names no other: what it remembers must outlast a restart, as its key does.

import { randomBytes } from 'node:crypto';
import { createReadStream, type Stats } from 'node:fs';
import { appendFile, mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { appended, STORE_TIMEOUT_MS, type VaultStore } from './store.js';

const MAX_BYTES = 256 * 1024 * 1024;
/** What a file takes at least. */
const BLOCK_BYTES = 4096;
const WRITES_BETWEEN_SWEEPS = 1000;
const PRIVATE = { mode: 0o600 };
/** A file starts with its group between tabs. Processes that begin it at the same moment each write that. */
const GROUP_MARKS = /\t[^\t]*\t/g;
const MAX_MARK_BYTES = 64;

const marked = (group: string, value: string): string => `\t${group}\t${value}`;

interface File {
  name: string;
  bytes: number;
  expiresAt: number;
}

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
    if (file === undefined || hasExpired(file)) return undefined;
    return (await readFile(path, 'latin1').catch(unlessMissing))?.replace(GROUP_MARKS, '');
  }

  async set(name: string, value: string, ttlMs: number, group = ''): Promise<void> {
    const path = await this.pathToWrite(name);
    // No reader sees half of it.
    const draft = `${path}.${randomBytes(8).toString('hex')}`;
    await writeFile(draft, marked(group, value), PRIVATE);
    await keepFor(draft, ttlMs);
    await rename(draft, path);
  }

  async append(name: string, line: string, ttlMs: number, group: string, maxLength: number): Promise<void> {
    const path = await this.pathToWrite(name);
    const size = (await stat(path).catch(unlessMissing))?.size ?? 0;
    await appendFile(path, size === 0 ? marked(group, line) : line, PRIVATE);
    await keepFor(path, ttlMs);
    if (size + line.length <= maxLength) return;
    await this.set(name, appended((await this.get(name)) ?? '', '', maxLength), ttlMs, group);
  }

  delete(name: string): Promise<void> {
    return rm(join(this.folder, name), { force: true });
  }

  /** Removes what has expired. If the rest does not fit, the largest groups lose their oldest records. */
  async sweep(): Promise<void> {
    const files: File[] = [];
    for (const name of (await readdir(this.folder).catch(unlessMissing)) ?? []) {
      const file = await stat(join(this.folder, name)).catch(unlessMissing);
      if (file === undefined) continue;
      if (hasExpired(file)) await this.delete(name);
      else files.push({ name, bytes: file.size + BLOCK_BYTES, expiresAt: file.mtimeMs });
    }
    let excess = files.reduce((sum, { bytes }) => sum + bytes, -this.maxBytes);
    if (excess <= 0) return;
    for (const { name, bytes, expiresAt } of await this.firstToGo(files)) {
      // Otherwise it is being written.
      if (expiresAt <= Date.now()) continue;
      await this.delete(name);
      excess -= bytes;
      if (excess <= 0) return;
    }
  }

  /** By how much of its group stands in a file and in newer ones. */
  private async firstToGo(files: File[]): Promise<File[]> {
    const totals = new Map<string | undefined, number>();
    const ranked: (File & { total: number })[] = [];
    for (const file of files.toSorted((a, b) => b.expiresAt - a.expiresAt)) {
      const start = createReadStream(join(this.folder, file.name), { end: MAX_MARK_BYTES });
      const group = (await text(start).catch(unlessMissing))?.split('\t', 2)[1];
      const total = (totals.get(group) ?? 0) + file.bytes;
      totals.set(group, total);
      ranked.push({ ...file, total });
    }
    return ranked.sort((a, b) => b.total - a.total);
  }

  private async pathToWrite(name: string): Promise<string> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    if (this.writes++ % WRITES_BETWEEN_SWEEPS === 0) this.sweep().catch(() => {});
    return join(this.folder, name);
  }
}

const keepFor = (path: string, ttlMs: number): Promise<void> =>
  utimes(path, new Date(), new Date(Date.now() + ttlMs));
