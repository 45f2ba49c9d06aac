import { CommitHorizonError } from '../../core/errors.js';
import { requireOptional } from '../../core/optional.js';
import { type Fields, type OptionsOf, TEXT, withDefaults } from '../../core/shape.js';
import { checkOptions } from '../../options/index.js';
import { STORE_TIMEOUT_MS, type VaultStore } from './store.js';

export interface RedisStore extends VaultStore {
  /** Drops the connection, which would keep the process alive. */
  close(): void;
}

export const REDIS_FIELDS = {
  url: {
    kind: 'string',
    pattern: /^rediss?:\/\/\S+$/u,
    expected: 'a URL that starts with redis:// or rediss://',
    secret: true,
    about:
      'The Redis or Valkey server: redis:// or rediss://, with the user, password and database if there are any.',
  },
  prefix: { ...TEXT, default: 'commit-horizon:', about: 'Starts each key.' },
} as const satisfies Fields;

export interface RedisStoreOptions extends OptionsOf<typeof REDIS_FIELDS, 'url'> {}

const MAX_RETRY_MS = 1000;

/** A store in Redis or Valkey, for replicas to share. It connects when first used, and again whenever it must. */
export function createRedisStore(options: RedisStoreOptions): RedisStore {
  const { url, prefix } = withDefaults(REDIS_FIELDS, checkOptions<RedisStoreOptions>(REDIS_FIELDS, options));
  if (!URL.canParse(url)) throw new CommitHorizonError('INVALID_OPTION', 'Option url must be a valid URL.');
  const { createClient } = requireOptional<typeof import('@redis/client')>('@redis/client', 'A Redis store');
  const client = createClient({
    url,
    commandOptions: { timeout: STORE_TIMEOUT_MS },
    socket: { reconnectStrategy: (retries) => Math.min(50 * 2 ** retries, MAX_RETRY_MS) },
  });
  // A request that needs the store reports its failure.
  client.on('error', () => {});
  let hasStarted = false;
  const connected = (): typeof client => {
    if (!hasStarted) client.connect().catch(() => {});
    hasStarted = true;
    return client;
  };
  return {
    get: (name) => connected().get(prefix + name),
    set: (name, value, ttlMs) =>
      connected().set(prefix + name, value, { expiration: { type: 'PX', value: ttlMs } }),
    close: () => void (client.isOpen && client.destroy()),
  };
}
