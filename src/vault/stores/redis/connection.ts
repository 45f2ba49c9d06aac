// Keeps one working connection. It is made when a call needs it, and replaced when it closes, goes silent or leads to
// a server that is no longer the primary.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { systemCode } from '../../../core/errors.js';
import { within } from '../deadline.js';
import { STORE_TIMEOUT_MS, storeFailed, storeIsLate } from '../store.js';
import type { Client, Dial } from './dial.js';
import { isTurnedAway, redisFailure } from './failure.js';

type Command<Answer> = (client: Client) => Promise<Answer>;

/** They bridge a quick restart or failover, and leave time to name the cause. */
const RETRY_WAITS_MS = [0, 100, 300, 600];
/** A read leaves half its time for a new connection, since a firewall may drop an idle one and tell no one. */
const FIRST_READ_MS = STORE_TIMEOUT_MS / 2;
const FULL = /^OOM /;

class Link {
  /** Set once it is connected. */
  client: Client | undefined = undefined;
  /** It takes no more calls, and closes after those that it has. */
  isRetired = false;
  private calls = 0;
  private readonly closing = new AbortController();
  private readonly connecting: Promise<Client>;

  constructor(
    dial: Dial,
    private readonly onClose: () => void,
  ) {
    // Each node of a cluster listens.
    setMaxListeners(0, this.closing.signal);
    this.connecting = dial(this.closing.signal).then((client) => (this.client = client));
  }

  async run<Answer>(command: Command<Answer>, ms: number): Promise<Answer> {
    this.calls++;
    try {
      return await within(ms, this.connecting.then(command), storeIsLate);
    } catch (thrown) {
      // A full store may stay so for long, and a new connection would not help.
      this.isRetired ||= !FULL.test(Object(thrown).message);
      throw thrown;
    } finally {
      if (--this.calls === 0 && this.isRetired) this.close();
    }
  }

  close(): void {
    this.closing.abort();
    this.onClose();
  }
}

export class Connection {
  private current: Link | undefined = undefined;
  private readonly links = new Set<Link>();
  private isClosed = false;

  constructor(private readonly dial: Dial) {}

  /** For a command that may run twice. */
  read<Answer>(command: Command<Answer>): Promise<Answer> {
    return this.run(command, true);
  }

  /** It is sent again only if it surely has not run. */
  write<Answer>(command: Command<Answer>): Promise<Answer> {
    return this.run(command, false);
  }

  close(): void {
    this.isClosed = true;
    for (const link of this.links) link.close();
  }

  private async run<Answer>(command: Command<Answer>, mayRepeat: boolean): Promise<Answer> {
    for (let tries = 0; ; tries++) {
      const link = this.link();
      const mayBeStale = mayRepeat && tries === 0 && link.client !== undefined;
      try {
        return await link.run(command, mayBeStale ? FIRST_READ_MS : STORE_TIMEOUT_MS);
      } catch (thrown) {
        const isDown = link.client === undefined && systemCode(thrown) === 'ECONNREFUSED';
        const isWorthIt = link.isRetired && (mayBeStale || isDown || isTurnedAway(thrown));
        if (!isWorthIt || tries === RETRY_WAITS_MS.length) throw redisFailure(thrown);
      }
      await sleep(RETRY_WAITS_MS[tries]);
    }
  }

  private link(): Link {
    if (this.isClosed) throw storeFailed('is closed');
    const { current } = this;
    if (current?.client?.isOpen === false) current.close();
    else if (current?.isRetired === false) return current;
    const link: Link = new Link(this.dial, () => this.links.delete(link));
    this.links.add(link);
    this.current = link;
    return link;
  }
}
