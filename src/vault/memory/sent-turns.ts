// How much its scope remembered when a request went out. Its turns must keep their form when the scope remembers
// more, or prompt caches and signed thinking break.

import { RecentMap } from '../../core/recent-map.js';
import type { Records } from '../stores/records.js';

const MAX_CACHED = 32_768;

export class SentTurns {
  /** By the record's name. Null if there is none: one that is written later has seen no less than its reader. */
  private readonly cache = new RecentMap<number | null>(MAX_CACHED);

  constructor(private readonly records: Records) {}

  /** `digest` is that of all of a request's turns. Undefined if no such request went out. */
  async seenBy(scope: string, digest: string): Promise<number | undefined> {
    const name = this.records.nameOf(scope, 'sent', digest);
    let seen = this.cache.get(name);
    if (seen === undefined) {
      [seen = null] = await this.records.read<number>(name);
      this.cache.set(name, seen);
    }
    return seen ?? undefined;
  }

  /** No one waits for it. If it is lost, a turn may only have more masked the next time. */
  add(scope: string, digest: string, seen: number): void {
    const address = this.records.addressOf(scope, 'sent', digest);
    this.cache.set(address.name, seen);
    this.records.write(address, seen).catch(() => {});
  }
}
