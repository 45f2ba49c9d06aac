// What a store holds, sealed. It sees neither a value, nor a scope, nor the name of any history.
//
// A record is lines. Each is its version and a dot, and then the base64 of its nonce, its AES-256-GCM tag and its
// encrypted JSON. A record of version 1 is one line with no line break before it.

import { createHmac, hkdfSync } from 'node:crypto';
import { CommitHorizonError, describeThrown } from '../../core/errors.js';
import { seal, unseal } from '../../core/seal.js';
import { inSlices, isDue, type Work } from '../../core/work.js';
import { within } from './deadline.js';
import { appended, STORE_TIMEOUT_MS, storeFailed, storeIsLate, type VaultStore } from './store.js';

export type RecordKind = 'history' | 'values' | 'sent' | 'edits';

/** Where a record stands in the store. */
export interface Address {
  name: string;
  group: string;
}

const LINE = /^([12])\.(.*)$/;
const UNBOUNDED = 2 ** 29;
/** For a store with no `append`, whose writers may overwrite each other. */
const MAX_TRIES = 4;

/** A client's message may have the store's address and password, so only its class is named. */
async function ask<Answer>(call: () => Promise<Answer>): Promise<Answer> {
  try {
    return await within(STORE_TIMEOUT_MS, call(), storeIsLate);
  } catch (thrown) {
    throw thrown instanceof CommitHorizonError
      ? thrown
      : storeFailed(`failed with ${describeThrown(thrown)}`);
  }
}

/** Numbers, since a cache must not keep a store alive. */
const storeIds = new WeakMap<VaultStore, number>();
let stores = 0;

export class Records {
  readonly storeId: number;
  readonly #sealingKey: Buffer;
  readonly #namingKey: Buffer;
  /** By name: the last addition to a store with no `append`. */
  private readonly adding = new Map<string, Promise<unknown>>();

  constructor(
    key: string,
    private readonly store: VaultStore,
    readonly ttlMs: number,
  ) {
    if (!storeIds.has(store)) storeIds.set(store, stores++);
    this.storeId = storeIds.get(store)!;
    const derive = (use: string): Buffer => Buffer.from(hkdfSync('sha256', key, '', use, 32));
    this.#sealingKey = derive('saved vault 1');
    this.#namingKey = derive('name of a saved vault 1');
  }

  groupOf(scope: string, kind: RecordKind): string {
    return this.#hash([kind, [scope]]).slice(0, 22);
  }

  nameOf(scope: string, kind: RecordKind, id: string): string {
    return this.#hash(kind === 'history' ? [scope, id] : [scope, id, kind]);
  }

  addressOf(scope: string, kind: RecordKind, id: string): Address {
    return { name: this.nameOf(scope, kind, id), group: this.groupOf(scope, kind) };
  }

  /** None if it has expired, or was never saved under this key and scope. */
  async read<Line>(name: string): Promise<Line[]> {
    const sealed = await this.readSealed(name, 0);
    return sealed === '' ? [] : inSlices(this.opening<Line>(name, sealed));
  }

  async readSealed(name: string, offset: number): Promise<string> {
    const { store } = this;
    if (offset > 0 && store.getFrom) return String((await ask(() => store.getFrom!(name, offset))) ?? '');
    return String((await ask(() => store.get(name))) ?? '').slice(offset);
  }

  open<Line>(name: string, sealed: string): Line[] {
    return sealed.split('\n').flatMap((line) => (line === '' ? [] : [this.#unseal(name, line) as Line]));
  }

  async write({ name, group }: Address, json: unknown): Promise<void> {
    const line = this.#seal(name, json);
    await ask(() => this.store.set(name, line, this.ttlMs, group));
  }

  /** It also makes the record last for the whole time again. */
  async add(address: Address, json: unknown, maxLength = UNBOUNDED): Promise<void> {
    return this.addSealed(address, this.#seal(address.name, json), maxLength);
  }

  /** Each is a line, which is sealed and opened in one step. The store gets all of them or none. */
  async addAll(address: Address, lines: readonly unknown[]): Promise<void> {
    return this.addSealed(address, await inSlices(this.sealing(address.name, lines)), UNBOUNDED);
  }

  private *opening<Line>(name: string, sealed: string): Work<Line[]> {
    const lines: Line[] = [];
    for (const line of sealed.split('\n')) {
      lines.push(...this.open<Line>(name, line));
      if (isDue(line.length)) yield;
    }
    return lines;
  }

  private *sealing(name: string, lines: readonly unknown[]): Work<string> {
    let sealed = '';
    for (const json of lines) {
      const line = this.#seal(name, json);
      sealed += line;
      if (isDue(line.length)) yield;
    }
    return sealed;
  }

  private async addSealed(address: Address, line: string, maxLength: number): Promise<void> {
    const { store, adding } = this;
    const { name, group } = address;
    if (store.append) return void (await ask(() => store.append!(name, line, this.ttlMs, group, maxLength)));
    const add = (): Promise<void> => this.addByRewriting(address, line, maxLength);
    const own = adding.get(name)?.then(add, add) ?? add();
    adding.set(name, own);
    await own.finally(() => adding.get(name) === own && adding.delete(name));
  }

  async remove({ name, group }: Address): Promise<void> {
    const { store } = this;
    await ask(() => (store.delete ? store.delete(name) : store.set(name, '', this.ttlMs, group)));
  }

  get canCheckRoom(): boolean {
    return this.store.checkRoom !== undefined;
  }

  async checkRoom(): Promise<void> {
    await ask(() => this.store.checkRoom!());
  }

  private async addByRewriting({ name, group }: Address, line: string, maxLength: number): Promise<void> {
    let value = await this.readSealed(name, 0);
    for (let tries = 0; tries < MAX_TRIES && !value.includes(line); tries++) {
      await ask(() => this.store.set(name, appended(value, line, maxLength), this.ttlMs, group));
      value = await this.readSealed(name, 0);
    }
  }

  #seal(name: string, json: unknown): string {
    return `\n2.${seal(this.#sealingKey, name, JSON.stringify(json)).toString('base64')}`;
  }

  #unseal(name: string, line: string): unknown {
    const [, version, base64 = ''] = LINE.exec(line) ?? [];
    if (version === undefined) throw storeFailed(`has an entry of a version that is not known: ${name}`);
    try {
      return JSON.parse(unseal(this.#sealingKey, name, Buffer.from(base64, 'base64')));
    } catch {
      throw storeFailed(`has an entry that is damaged. To go on without it, delete ${name}`);
    }
  }

  #hash(parts: unknown[]): string {
    return createHmac('sha256', this.#namingKey).update(JSON.stringify(parts)).digest('base64url');
  }
}
