// Saves a vault under the name of history that the provider keeps. A store sees neither a value nor that name.

import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import { CommitHorizonError, describeThrown } from '../../core/errors.js';
import type { Entry } from '../entries.js';

/** Keeps strings by name, each for a time. */
export interface VaultStore {
  get(name: string): Promise<string | null | undefined>;
  set(name: string, value: string, ttlMs: number): Promise<unknown>;
}

export const STORE_TIMEOUT_MS = 3000;
/** A saved vault is this, and then the base64 of its nonce, its AES-256-GCM tag and its encrypted JSON. */
const VERSION = '1.';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const storeFailed = (why: string): CommitHorizonError =>
  new CommitHorizonError('STORE_FAILED', `The store of vaults ${why}`);

/** A client's message may have the store's address and password, so only its class is named. */
async function ask<Answer>(call: () => Promise<Answer>): Promise<Answer> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(storeFailed(`did not answer in ${STORE_TIMEOUT_MS} ms`)),
      STORE_TIMEOUT_MS,
    );
  });
  try {
    return await Promise.race([call(), late]);
  } catch (thrown) {
    throw thrown instanceof CommitHorizonError
      ? thrown
      : storeFailed(`failed with ${describeThrown(thrown)}`);
  } finally {
    clearTimeout(timer);
  }
}

export class SavedVaults {
  readonly #sealingKey: Buffer;
  readonly #namingKey: Buffer;

  constructor(
    key: string,
    private readonly store: VaultStore,
    private readonly ttlMs: number,
  ) {
    const derive = (use: string): Buffer => Buffer.from(hkdfSync('sha256', key, '', use, 32));
    this.#sealingKey = derive('saved vault 1');
    this.#namingKey = derive('name of a saved vault 1');
  }

  async save(scope: string, history: string, entries: readonly Entry[]): Promise<void> {
    const name = this.#nameOf(scope, history);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#sealingKey, nonce).setAAD(Buffer.from(name));
    const sealed = [cipher.update(JSON.stringify(entries)), cipher.final()];
    const value = VERSION + Buffer.concat([nonce, cipher.getAuthTag(), ...sealed]).toString('base64');
    await ask(() => this.store.set(name, value, this.ttlMs));
  }

  /** Undefined if it has expired, or was never saved under this key and scope. */
  async load(scope: string, history: string): Promise<Entry[] | undefined> {
    const name = this.#nameOf(scope, history);
    const value = await ask(() => this.store.get(name));
    if (value === null || value === undefined) return undefined;
    if (!String(value).startsWith(VERSION)) throw storeFailed('has an entry of a version that is not known');
    try {
      const bytes = Buffer.from(value.slice(VERSION.length), 'base64');
      const decipher = createDecipheriv('aes-256-gcm', this.#sealingKey, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(name)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      const json = Buffer.concat([
        decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)),
        decipher.final(),
      ]);
      return JSON.parse(json.toString()) as Entry[];
    } catch {
      throw storeFailed('has an entry that is damaged');
    }
  }

  #nameOf(scope: string, history: string): string {
    return createHmac('sha256', this.#namingKey)
      .update(JSON.stringify([scope, history]))
      .digest('base64url');
  }
}
