// Gives each request of an adapter its vault, with the values of the history that it goes on from.

import { setTimeout as sleep } from 'node:timers/promises';
import { CommitHorizonError } from '../../core/errors.js';
import type { Scanner } from '../../scanner.js';
import type { VaultOptions } from '../../vault/options.js';
import { MemoryStore } from '../../vault/stores/memory.js';
import { SavedVaults } from '../../vault/stores/store.js';
import type { Vault } from '../../vault/vault.js';
import type { HeaderMap } from '../http.js';
import { DEFAULT_TTL_MS, type MaskOptions } from './options.js';

/** A response waits this long for an empty vault, which is saved only so that it does not count as expired. */
const EMPTY_SAVE_MS = 100;

export const EXPIRED = 'A request names history of which the store has no vault, so its placeholders stay';

export interface OpenVault {
  vault: Vault;
  scope: string;
  /** Call once the request is masked. */
  save(history: string): Promise<void>;
  /** Throws if a later `save` is bound to, so that upstream is not paid for an answer that cannot leave. */
  checkStore(): Promise<void>;
}

export class Vaults {
  /** In lower case. */
  private readonly scopeHeader: string | undefined;
  readonly #options: VaultOptions;
  private readonly scope: MaskOptions['scope'];
  private readonly saved: SavedVaults;
  private readonly onExpired: () => void;

  constructor(
    scanner: Scanner,
    {
      scope,
      scopeHeader,
      store = new MemoryStore(),
      ttlMs = DEFAULT_TTL_MS,
      onExpired,
      ...options
    }: MaskOptions,
    /** Shadow mode. The provider's history has no placeholders, so the store is left alone. */
    private readonly isShadow = false,
  ) {
    if (typeof store.get !== 'function' || typeof store.set !== 'function')
      throw new CommitHorizonError('INVALID_OPTION', 'Option mask.store must have the methods get and set.');
    // A mistake must not wait for the first request.
    scanner.vault(options);
    this.#options = options;
    this.scope = scope;
    this.scopeHeader = scopeHeader?.toLowerCase();
    this.saved = new SavedVaults(options.key, store, ttlMs);
    let hasWarned = false;
    const warnOnce = (): void => {
      if (!hasWarned) process.emitWarning(EXPIRED, 'CommitHorizonWarning');
      hasWarned = true;
    };
    this.onExpired = onExpired ?? warnOnce;
  }

  /** Undefined if they have no scope. Names are in any letter case. */
  withoutScope<Value>(headers: Record<string, Value>): Record<string, Value> | undefined {
    const all = Object.entries(headers);
    const kept = all.filter(([name]) => name.toLowerCase() !== this.scopeHeader);
    return kept.length < all.length ? Object.fromEntries(kept) : undefined;
  }

  /** `headers` are the request's. Throws if there is no scope, or the store fails. */
  async open(scanner: Scanner, headers: HeaderMap, earlier: readonly string[]): Promise<OpenVault> {
    const scope = this.scopeOf(headers);
    const vault = scanner.vault({ ...this.#options, scope });
    if (this.isShadow) return { vault, scope, save: async () => {}, checkStore: async () => {} };
    for (const history of earlier) {
      const entries = await this.saved.load(scope, history);
      for (const entry of entries ?? []) vault.entries.add(entry);
      if (entries !== undefined) continue;
      scanner.observer?.expiredVault();
      this.onExpired();
    }
    const save = (history: string): Promise<void> => {
      const saving = this.saved.save(scope, history, vault.entries.all());
      if (vault.entries.size > 0) return saving;
      return Promise.race([saving.catch(() => {}), sleep(EMPTY_SAVE_MS, undefined, { ref: false })]);
    };
    const checkStore = async (): Promise<void> => {
      if (vault.entries.size > 0 && earlier.length === 0) await this.saved.load(scope, '');
    };
    return { vault, scope, save, checkStore };
  }

  private scopeOf(headers: HeaderMap): string {
    const { scope, scopeHeader } = this;
    const header = scopeHeader && headers[scopeHeader]?.toString();
    const found = header || (typeof scope === 'function' ? scope() : scope);
    if (typeof found === 'string' && (found !== '' || scope === '')) return found;
    if (scope === undefined && scopeHeader === undefined) return '';
    const cause =
      scope === undefined
        ? `The request has no ${scopeHeader} header`
        : 'mask.scope must return a string that is not empty, and no promise';
    throw new CommitHorizonError('INVALID_ARGUMENT', cause);
  }
}
