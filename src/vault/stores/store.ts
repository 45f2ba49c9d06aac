import { CommitHorizonError } from '../../core/errors.js';

/** Keeps strings by name, each for a time. Only `get` and `set` are needed. */
export interface VaultStore {
  get(name: string): Promise<string | null | undefined>;
  /** Records of one scope and kind have the same `group`, by which a store may bound them. */
  set(name: string, value: string, ttlMs: number, group?: string): Promise<unknown>;
  /**
   * Adds a line, which starts with its line break, in one step. If the value is then longer than `maxLength`, the
   * lines of its older half go. Without it, replicas that add to one record at the same moment may lose a line.
   */
  append?(name: string, line: string, ttlMs: number, group: string, maxLength: number): Promise<unknown>;
  /** The value from an offset on. Without it, every request gets all that its scope remembers. */
  getFrom?(name: string, offset: number): Promise<string | null | undefined>;
  delete?(name: string): Promise<unknown>;
  /** Rejects if a write would fail. Without it, a full store may show only once the provider has answered. */
  checkRoom?(): Promise<unknown>;
}

export const STORE_TIMEOUT_MS = 3000;

export const storeFailed = (why: string): CommitHorizonError =>
  new CommitHorizonError('STORE_FAILED', `The store of vaults ${why}`);

export const storeIsLate = (): CommitHorizonError => storeFailed(`did not answer in ${STORE_TIMEOUT_MS} ms`);

/** What `append` makes of a value. */
export function appended(value: string, line: string, maxLength: number): string {
  const all = value + line;
  if (all.length <= maxLength) return all;
  const cut = all.indexOf('\n', all.length - (maxLength >> 1));
  return cut < 0 ? line : all.slice(cut);
}
