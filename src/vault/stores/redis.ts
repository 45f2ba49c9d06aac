import { CommitHorizonError } from '../../core/errors.js';
import { requireOptional } from '../../core/optional.js';
import { COUNT, type Fields, type OptionsOf, TEXT, withDefaults } from '../../core/shape.js';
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
  maxScopeBytes: {
    ...COUNT,
    default: 1_073_741_824,
    about: 'The most that one scope keeps of each kind of record. Past it, its oldest go.',
  },
} as const satisfies Fields;

export interface RedisStoreOptions extends OptionsOf<typeof REDIS_FIELDS, 'url'> {}

const MAX_RETRY_MS = 1000;

/**
 * Sets a record or, with a length above 0, appends to it. A group's records are listed by when they expire, with
 * their sizes in a hash, so that the group loses only its own.
 */
const WRITE = `
local name, listed, sizes = KEYS[1], KEYS[2], KEYS[3]
local text, ttl, maxLength, now, maxBytes = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
if maxLength == 0 then
  redis.call('SET', name, text)
elseif redis.call('APPEND', name, text) > maxLength then
  local half = redis.call('GETRANGE', name, -math.floor(maxLength / 2), -1)
  local cut = string.find(half, '\\n', 1, true)
  redis.call('SET', name, cut and string.sub(half, cut) or text)
end
local size = redis.call('STRLEN', name) + 256
local total = redis.call('HINCRBY', sizes, '', size - (redis.call('HGET', sizes, name) or 0))
redis.call('HSET', sizes, name, size)
redis.call('ZADD', listed, now + ttl, name)
for _ = 1, 64 do
  local oldest = redis.call('ZRANGE', listed, 0, 0, 'WITHSCORES')
  if oldest[1] == name or (total <= maxBytes and tonumber(oldest[2]) > now) then break end
  total = redis.call('HINCRBY', sizes, '', 0 - (redis.call('HGET', sizes, oldest[1]) or 0))
  if tonumber(oldest[2]) > now then redis.call('DEL', oldest[1]) end
  redis.call('ZREM', listed, oldest[1])
  redis.call('HDEL', sizes, oldest[1])
end
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ttl) end`;

/** A store in Redis or Valkey, for replicas to share. It connects when first used, and again whenever it must. */
export function createRedisStore(options: RedisStoreOptions): RedisStore {
  const { url, prefix, maxScopeBytes } = withDefaults(
    REDIS_FIELDS,
    checkOptions<RedisStoreOptions>(REDIS_FIELDS, options),
  );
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
  const write = (name: string, text: string, ttlMs: number, group = '', maxLength = 0): Promise<unknown> =>
    connected().eval(WRITE, {
      keys: [prefix + name, `${prefix}listed:${group}`, `${prefix}sizes:${group}`],
      arguments: [text, ...[ttlMs, maxLength, Date.now(), maxScopeBytes].map(String)],
    });
  return {
    get: (name) => connected().get(prefix + name),
    getFrom: (name, offset) => connected().getRange(prefix + name, offset, -1),
    set: (name, value, ttlMs, group) => write(name, value, ttlMs, group),
    append: write,
    delete: (name) => connected().del(prefix + name),
    close: () => void (client.isOpen && client.destroy()),
  };
}
