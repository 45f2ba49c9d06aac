// One request's vault, from before it is masked until its response is over.

import { setTimeout as sleep } from 'node:timers/promises';
import { inSlices, type Signal } from '../../core/work.js';
import type { History } from '../../formats/request.js';
import type { Turn } from '../../formats/walk-request.js';
import type { JsonNode } from '../../json/node.js';
import type { SavedHistory } from '../../vault/memory/history.js';
import { type Memory, Recall } from '../../vault/memory/recall.js';
import { ResponseMemory } from '../../vault/memory/response-memory.js';
import { includesAny, SIGNED } from '../../vault/memory/signed-parts.js';
import type { Records } from '../../vault/stores/records.js';
import type { Vault } from '../../vault/vault.js';

/** A response waits this long for an empty vault, which is saved only so that it does not count as expired. */
const EMPTY_SAVE_MS = 100;
/** A request that asks for reasoning, or has some. */
const ANSWERED_SIGNED = ['"thinking', '"reasoning', ...SIGNED];

export class OpenVault {
  /** The request names history of which the store has no vault. */
  hasExpired = false;
  private recalled: Recall | undefined = undefined;
  /** The provider keeps the response, and so its items too. */
  private isKept = false;
  /** Our edits to its response may have to be saved. It is found out only for a store that can be full. */
  private mayBeSigned = false;

  /** In shadow mode it has no memory and no history. */
  constructor(
    readonly vault: Vault,
    readonly scope: string,
    private readonly names: Partial<History>,
    private readonly memory?: Memory,
    private readonly history?: SavedHistory,
    private readonly records?: Records,
  ) {}

  /** Set if the provider keeps the response under a name that its first JSON has. */
  get saveUnderNameIn(): ((response: JsonNode) => Promise<void>) | undefined {
    const { nameIn } = this.names;
    return nameIn && (async (response) => this.save(nameIn(response)));
  }

  /** Turns that are `sentOnce` need not keep their form. */
  async recall(
    turns: readonly Turn[],
    utf8: Buffer,
    signal: Signal,
    sentOnce = false,
  ): Promise<Recall | undefined> {
    if (this.records?.canCheckRoom)
      this.mayBeSigned = await inSlices(includesAny(utf8, ANSWERED_SIGNED), signal);
    const memory = this.memory && sentOnce ? { ...this.memory, sent: undefined } : this.memory;
    this.recalled = memory && (await Recall.of(memory, turns, utf8, signal));
    return this.recalled;
  }

  /** Call once the request is masked, before it goes out. */
  async masked(): Promise<void> {
    const { vault, history, names, recalled } = this;
    if (history?.isPrivate) vault.isPrivate = true;
    await Promise.all([this.checkRoom(), recalled?.save((value) => vault.standsAlone(value))]);
    this.recalled = undefined;
    for (const name of names.extended ?? []) await this.save(name);
  }

  /** Call once the provider has answered with success. */
  async accepted(): Promise<void> {
    for (const name of this.names.removed ?? []) await this.history?.remove(name);
  }

  /** The provider keeps the request and its response as history under this name. */
  async save(name: string | undefined): Promise<void> {
    if (name === undefined) return;
    this.isKept = true;
    await this.saveAs(name);
  }

  openResponse(): ResponseMemory | undefined {
    return (
      this.memory &&
      new ResponseMemory({
        ...this.memory,
        standsAlone: (value) => this.vault.standsAlone(value),
        named: ({ kind, name }) => (kind === 'compaction' || this.isKept ? this.saveAs(name) : undefined),
        said: (said) =>
          this.isKept ? this.waitFor(this.history?.saveSaid(said, this.vault.isPrivate)) : undefined,
      })
    );
  }

  /** A response that cannot be saved is paid for and lost. A deletion makes room, so it always goes out. */
  private checkRoom(): Promise<void> | undefined {
    const { records, vault, names } = this;
    const maySave = (vault.entries.size > 0 || this.mayBeSigned) && !names.removed?.length;
    return maySave && records?.canCheckRoom ? records.checkRoom() : undefined;
  }

  private saveAs(name: string): Promise<void> | undefined {
    return this.waitFor(this.history?.save(name, this.vault.isPrivate));
  }

  private waitFor(saving: Promise<void> | undefined): Promise<void> | undefined {
    if (saving === undefined || this.vault.entries.size > 0) return saving;
    return Promise.race([saving.catch(() => {}), sleep(EMPTY_SAVE_MS, undefined, { ref: false })]);
  }
}
