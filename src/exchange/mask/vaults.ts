// Gives each request of an adapter its vault, with what the store remembers for it.

import { CommitHorizonError } from '../../core/errors.js';
import { RecentMap } from '../../core/recent-map.js';
import type { History } from '../../formats/request.js';
import type { Scanner } from '../../scanner.js';
import { SavedHistory } from '../../vault/memory/history.js';
import { ScopeValues } from '../../vault/memory/scope-values.js';
import { SentTurns } from '../../vault/memory/sent-turns.js';
import { SignedEdits } from '../../vault/memory/signed-edits.js';
import type { VaultOptions } from '../../vault/options.js';
import { MemoryStore } from '../../vault/stores/memory.js';
import { Records } from '../../vault/stores/records.js';
import type { Vault } from '../../vault/vault.js';
import type { HeaderMap } from '../http.js';
import { OpenVault } from './open-vault.js';
import { DEFAULT_TTL_MS, type MaskOptions } from './options.js';

/** For the copies of scopes' logs, by their sealed length. */
const MAX_COPIED_LENGTH = 8 * 1024 * 1024;
const COPY_OVERHEAD = 2048;

export const EXPIRED = 'A request names history of which the store has no vault, so its values are lost';

export interface ScopedVault {
  vault: Vault;
  scope: string;
  /** Set once it has been opened. A socket's vault is opened for each message. */
  history?: SavedHistory;
}

export class Vaults {
  /** In lower case. */
  private readonly scopeHeader: string | undefined;
  readonly #options: VaultOptions;
  private readonly scope: MaskOptions['scope'];
  private readonly records: Records;
  private readonly edits: SignedEdits;
  private readonly sent: SentTurns;
  private readonly copies = new RecentMap<ScopeValues>(
    MAX_COPIED_LENGTH,
    ({ length }) => length + COPY_OVERHEAD,
  );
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
    this.records = new Records(options.key, store, ttlMs);
    this.edits = new SignedEdits(this.records);
    this.sent = new SentTurns(this.records);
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

  /** `headers` are the request's. Throws if there is no scope. */
  vaultFor(scanner: Scanner, headers: HeaderMap): ScopedVault {
    const scope = this.scopeOf(headers);
    return { scope, vault: scanner.vault({ ...this.#options, scope }) };
  }

  /** Gives the vault what the store has for it. Throws if the store fails. */
  async open(scoped: ScopedVault, names: Partial<History>): Promise<OpenVault> {
    const { vault, scope } = scoped;
    if (this.isShadow) return new OpenVault(vault, scope, names);
    const { records, edits, sent } = this;
    scoped.history ??= new SavedHistory(records, scope, vault.entries);
    const { history } = scoped;
    const [isWhole, values] = await Promise.all([
      history.load(names.earlier ?? [], names.optional ?? []),
      this.valuesOf(scope),
    ]);
    const opened = new OpenVault(vault, scope, names, { scope, edits, sent, values }, history, records);
    opened.hasExpired = !isWhole;
    return opened;
  }

  /** Call once for a request whose history `hasExpired`. */
  reportExpiry(scanner: Scanner): void {
    scanner.observer?.expiredVault();
    this.onExpired();
  }

  private async valuesOf(scope: string): Promise<ScopeValues> {
    const { records, copies } = this;
    const known = copies.get(scope);
    const { length } = known ?? {};
    const values = await (known ?? new ScopeValues(records, records.addressOf(scope, 'values', ''))).follow();
    if (values !== known || values.length !== length) copies.set(scope, values);
    return values;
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
