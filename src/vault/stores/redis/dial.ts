// Opens one connection: to a server, to a cluster, or to the primary that sentinels name.

import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import { CommitHorizonError } from '../../../core/errors.js';
import { requireOptional } from '../../../core/optional.js';
import { storeFailed } from '../store.js';
import type { RedisStoreOptions } from './options.js';

/** The part of the optional client that is used here, which a cluster's has too. */
export interface Client {
  readonly isOpen: boolean;
  get(key: string): Promise<string | null>;
  getRange(key: string, start: number, end: number): Promise<string | null>;
  del(key: string): Promise<unknown>;
  eval(script: string, options: { keys: string[]; arguments?: string[] }): Promise<unknown>;
}

/** The signal closes the connection, also while it is being made. */
export type Dial = (signal: AbortSignal) => Promise<Client>;

interface Connectable {
  on(event: 'error', listener: (error: unknown) => void): unknown;
  connect(): Promise<unknown>;
  destroy(): void;
}

/** The client's own timers would take a stall of our event loop for the server's. */
const NO_TIMEOUT = { commandOptions: { timeout: undefined } };

const invalid = (problem: string): CommitHorizonError =>
  new CommitHorizonError('INVALID_OPTION', `Option ${problem}.`);

async function opened<Opened extends Connectable>(client: Opened, signal: AbortSignal): Promise<Opened> {
  signal.throwIfAborted();
  // A cluster's own error does not say why its nodes failed.
  let cause: unknown;
  client.on('error', (error) => {
    cause ??= error;
  });
  signal.addEventListener('abort', () => client.destroy());
  await client.connect().catch((thrown) => Promise.reject(cause ?? thrown));
  return client;
}

function addressOf({ hostname, port }: URL): { host: string; port: number } {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 6379) };
}

function loginOf({ username, password, pathname }: URL) {
  const database = Number(pathname.slice(1));
  if (!Number.isInteger(database)) throw invalid("url must have a database's number as its path");
  try {
    const [user, secret] = [username, password].map((each) => decodeURIComponent(each) || undefined);
    return { username: user, password: secret, database };
  } catch {
    throw invalid('url must have %25 for a % in its user or password');
  }
}

export function dialerFor({ url, tls, cluster, sentinel, otherHosts = [] }: RedisStoreOptions): Dial {
  const urls = [url, ...otherHosts.map((host) => `redis://${host}`)].map((each, at) => {
    if (URL.canParse(each)) return new URL(each);
    throw invalid(at === 0 ? 'url must be a valid URL' : 'otherHosts has an invalid host or port');
  });
  const [addresses, login, isSecure] = [urls.map(addressOf), loginOf(urls[0]!), url.startsWith('rediss:')];
  if (tls && !isSecure) throw invalid('tls needs a URL that starts with rediss://');
  if (cluster && sentinel) throw invalid('cluster cannot be set with sentinel');
  if (otherHosts.length > 0 && !cluster && !sentinel) throw invalid('otherHosts needs cluster or sentinel');
  const redis = requireOptional<typeof import('@redis/client')>('@redis/client', 'A Redis store');

  const socketTo = (signal: AbortSignal, address?: { host: string; port: number }) => {
    const plain = { ...address, signal, connectTimeout: 0, reconnectStrategy: false as const };
    // Node sends no server name unless it is given one.
    const servername = address && !isIP(address.host) ? address.host : undefined;
    return isSecure ? { ...plain, ...tls, servername, tls: true as const } : plain;
  };
  const dialServer = (signal: AbortSignal, address = addresses[0]!, as: object = login) =>
    opened(redis.createClient({ ...as, ...NO_TIMEOUT, socket: socketTo(signal, address) }), signal);

  if (cluster) {
    return (signal) => {
      const rootNodes = addresses.map((address) => ({ socket: socketTo(signal, address) }));
      const defaults = { ...login, ...NO_TIMEOUT, socket: socketTo(signal) };
      return opened(
        redis.createCluster({ rootNodes, defaults, ...NO_TIMEOUT, minimizeConnections: true }),
        signal,
      );
    };
  }
  if (sentinel === undefined) return (signal) => dialServer(signal);

  const { name, ...sentinelLogin } = sentinel;
  return async (signal) => {
    const asking = new AbortController();
    setMaxListeners(0, asking.signal);
    signal.addEventListener('abort', () => asking.abort());
    const answers = addresses.map(async (address) => {
      const client = await dialServer(asking.signal, address, sentinelLogin);
      const primary = await client.sendCommand<string[] | null>([
        'SENTINEL',
        'GET-MASTER-ADDR-BY-NAME',
        name,
      ]);
      if (primary === null) throw storeFailed('has no primary of the name in its option sentinel');
      return { host: primary[0]!, port: Number(primary[1]) };
    });
    const primary = await Promise.any(answers)
      .catch(({ errors }: AggregateError) => Promise.reject(errors[0]))
      .finally(() => asking.abort());
    return dialServer(signal, primary);
  };
}
