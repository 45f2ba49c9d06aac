import { withDefaults } from '../../../core/shape.js';
import { checkOptions } from '../../../options/index.js';
import type { VaultStore } from '../store.js';
import { Connection } from './connection.js';
import { dialerFor } from './dial.js';
import { REDIS_FIELDS, type RedisStoreOptions } from './options.js';
import { CHECK_ROOM, WRITE } from './scripts.js';

export interface RedisStore extends VaultStore {
  /** Drops the connection, which would keep the process alive. */
  close(): void;
}

/** A write touches its scope's other records, and a script's keys must share a slot. */
const HASH_TAG = '{vaults}:';

/** A store in Redis or Valkey, for replicas to share. It connects when first used, and again whenever it must. */
export function createRedisStore(options: RedisStoreOptions): RedisStore {
  const settings = withDefaults(REDIS_FIELDS, checkOptions<RedisStoreOptions>(REDIS_FIELDS, options));
  const prefix = settings.prefix + (settings.cluster ? HASH_TAG : '');
  const connection = new Connection(dialerFor(settings));
  const write = (name: string, text: string, ttlMs: number, group = '', maxLength = 0): Promise<unknown> =>
    connection.write((client) =>
      client.eval(WRITE, {
        keys: [prefix + name, `${prefix}listed:${group}`, `${prefix}sizes:${group}`],
        arguments: [text, ...[ttlMs, maxLength, Date.now(), settings.maxScopeBytes].map(String)],
      }),
    );
  return {
    get: (name) => connection.read((client) => client.get(prefix + name)),
    getFrom: (name, offset) => connection.read((client) => client.getRange(prefix + name, offset, -1)),
    set: (name, value, ttlMs, group) => write(name, value, ttlMs, group),
    append: write,
    delete: (name) => connection.write((client) => client.del(prefix + name)),
    checkRoom: () => connection.write((client) => client.eval(CHECK_ROOM, { keys: [`${prefix}room`] })),
    close: () => connection.close(),
  };
}
