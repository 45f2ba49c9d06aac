// What the exchanges of one socket share.

import { createHash } from 'node:crypto';
import { CommitHorizonError } from '../../core/errors.js';
import { RecentMap } from '../../core/recent-map.js';
import type { History } from '../../formats/request.js';
import type { NamesExchange } from '../../ner/exchange.js';
import type { KnownNames } from '../../ner/known-names.js';
import type { Scanner } from '../../scanner.js';
import { Earlier } from '../../vault/mask/earlier.js';
import type { OpenVault } from '../mask/open-vault.js';
import type { ScopedVault } from '../mask/vaults.js';
import type { Policy } from '../policy.js';

const MAX_NAMES = 2048;
/** About as many as the largest request can have. */
const MAX_VALUES = 1_000_000;

const digestOf = (name: string): string => createHash('sha256').update(name).digest('base64');

export class SocketState {
  readonly earlier = new Earlier();
  /** As the latest message has left it. A response to speech has no message of its own. */
  opened: OpenVault | undefined = undefined;
  /** The user's latest text, for the moderator. */
  userTurn: string | undefined = undefined;
  private scoped: ScopedVault | undefined = undefined;
  private knownNames: KnownNames | undefined = undefined;
  private readonly names = new RecentMap<true>(MAX_NAMES);

  /** The one vault, for a message that `scanner` reports. */
  vaultFor(scanner: Scanner, open: () => ScopedVault): ScopedVault {
    this.scoped ??= open();
    const { vault } = this.scoped;
    if (vault.entries.size > MAX_VALUES)
      throw new CommitHorizonError('LIMIT_EXCEEDED', `The session has more than ${MAX_VALUES} values`);
    vault.goOn(scanner);
    return this.scoped;
  }

  /** For one message or response. A name that any of them has had is found again in all later ones. */
  openNames(policy: Policy, readText?: string): NamesExchange | undefined {
    const names = policy.openNames({ known: this.knownNames, readText });
    if (names === undefined) return undefined;
    this.knownNames = names.known;
    names.questions.scope = this.scoped?.scope ?? '';
    return names;
  }

  noteResponse(name: string): void {
    this.names.set(digestOf(name), true);
  }

  /** The vault has the values of this socket's own responses, whether or not the store does. */
  stillToLoad(history: Partial<History>): Partial<History> {
    return { ...history, earlier: history.earlier?.filter((name) => !this.names.get(digestOf(name))) ?? [] };
  }
}
