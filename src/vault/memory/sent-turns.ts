// How much its scope remembered when a request went out. Its turns must keep their form when the scope remembers
// more, or prompt caches and signed thinking break.

import { RecentMap } from '../../core/recent-map.js';
import type { Records } from '../stores/records.js';

/** In records and their values. */
const MAX_CACHED = 32_768;

/** How much of the log the request had seen, and the ids of the values in that which it masked. */
export type Sent = [seen: number, ...masked: string[]];

export class SentTurns {
  /** By the record's name. Null if there is none: one that is written later has seen no less than its reader. */
  readonly #cache = new RecentMap<Sent | null>(MAX_CACHED, (sent) => sent?.length ?? 1);

  constructor(private readonly records: Records) {}

  /** `digest` is that of all of a request's turns. Undefined if no such request went out. */
  async get(scope: string, digest: string): Promise<Sent | undefined> {
    const name = this.records.nameOf(scope, 'sent', digest);
    let sent = this.#cache.get(name);
    if (sent === undefined) {
      const lines = await this.records.read<Sent>(name);
      sent = lines.length === 0 ? null : (lines.flat() as Sent);
      this.#cache.set(name, sent);
    }
    return sent ?? undefined;
  }

  /** No one waits for it. If it is lost, a turn may only have more masked the next time. */
  add(scope: string, digest: string, sent: Sent): void {
    const address = this.records.addressOf(scope, 'sent', digest);
    this.#cache.set(address.name, sent);
    this.records.write(address, sent).catch(() => {});
  }
}
