import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { systemReason } from '../../core/errors.js';
import { isRecord } from '../../core/shape.js';
import { nerFailed } from './failure.js';

const ABANDONED_AFTER_MS = 3_600_000;
const TEMPORARY = /\.[\da-f-]{36}\.part$/;

export function defaultCacheDir({ COMMIT_HORIZON_CACHE, XDG_CACHE_HOME } = process.env): string {
  return COMMIT_HORIZON_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'commit-horizon');
}

/** The object in a JSON file, or `undefined` if there is no such file. */
export function readJson(path: string): Record<string, unknown> | undefined {
  if (!existsSync(path)) return undefined;
  const text = readFileSync(path, 'utf8');
  try {
    const value: unknown = JSON.parse(text.replace(/^\uFEFF/, ''));
    if (isRecord(value)) return value;
  } catch {}
  throw nerFailed(`${path} does not hold a JSON object. Delete it and fetch the model again.`);
}

/** A process that was killed leaves its temporary file behind. */
function removeAbandoned(folder: string): void {
  for (const name of readdirSync(folder).filter((each) => TEMPORARY.test(each))) {
    const written = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - written > ABANDONED_AFTER_MS) rmSync(join(folder, name), { force: true });
  }
}

/** Lends a path beside `path` that no other process uses, and removes what is left there. */
export async function withTemporary<T>(path: string, use: (temporary: string) => Promise<T> | T): Promise<T> {
  try {
    mkdirSync(dirname(path), { recursive: true });
    removeAbandoned(dirname(path));
  } catch (thrown) {
    throw nerFailed(
      `cannot use ${dirname(path)}: ${systemReason(thrown)}. Set cacheDir to a writable folder.`,
    );
  }
  const temporary = `${path}.${randomUUID()}.part`;
  try {
    return await use(temporary);
  } finally {
    rmSync(temporary, { force: true });
  }
}

/** `path` appears whole or not at all. `write` may decline by writing nothing. */
export function writeAtomically(path: string, write: (temporary: string) => unknown): Promise<boolean> {
  return withTemporary(path, async (temporary) => {
    await write(temporary);
    if (!existsSync(temporary)) return false;
    renameSync(temporary, path);
    return true;
  });
}
