import { CommitHorizonError, type ErrorCode } from '../core/errors.js';
import { errorType } from '../formats/request.js';
import type { JsonNode } from '../json/parser.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { ReplyOption } from '../wire/options.js';
import type { Audit } from './report/audit.js';

/** By lower-case name. */
export type HeaderMap = Record<string, string | string[] | undefined>;

/** An upstream's response, as the `fetch` wrapper and the proxy both hand it over. */
export interface Exchange {
  status: number;
  headers: HeaderMap;
  /**
   * Undefined if the response has no body. For `redactExchange` it is decompressed, and throws a
   * CommitHorizonError if upstream fails, which the client is told, and anything else if the client has left.
   */
  body: AsyncIterable<Uint8Array> | undefined;
  /** The response's route is allowed by name to pass what cannot be scanned. */
  mayPassUnscanned: boolean;
  /** Why the client must get none of the response, not even its status and headers. */
  refusal?: CommitHorizonError;
  /** Called once if the response streams text that no format knows. */
  onUnknown?: () => void;
  /** Gets a successful response, or its first frame with JSON. Nothing leaves until it resolves. */
  onResponse?: ((root: JsonNode) => Promise<void>) | undefined;
  /** Set if the request was MCP's. */
  mcp?: ReplyOption | undefined;
  audit?: Audit | undefined;
  names?: NamesExchange | undefined;
  /** Aborting it cancels the upstream request. The caller does that when the client leaves. */
  upstream: AbortController;
}

export interface Reply {
  status: number;
  headers: HeaderMap;
  /** If an iterable throws, the client's connection must be cut, or the answer would look whole. */
  body: Uint8Array | AsyncIterable<Uint8Array> | undefined;
}

/** What a route that is allowed by name passes in spite of. */
export const CANNOT_SCAN: readonly ErrorCode[] = [
  'UNSCANNABLE',
  'MALFORMED_FRAME',
  'UNKNOWN_FORMAT',
  'LIMIT_EXCEEDED',
];

export const HOP_BY_HOP = [
  'connection',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
];

/** They describe upstream's bytes, so they are wrong after any change, and hint at what was removed. */
const BYTE_HEADERS = ['content-length', 'etag', 'content-md5', 'digest', 'content-digest', 'repr-digest'];

export function withoutHeaders(headers: HeaderMap, names: readonly string[]): HeaderMap {
  const rest = { ...headers };
  for (const name of names) delete rest[name];
  return rest;
}

export const inLowerCase = (headers: HeaderMap): HeaderMap =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

export function forChangedBytes(headers: HeaderMap): HeaderMap {
  return withoutHeaders(headers, [...BYTE_HEADERS, 'content-encoding', 'content-range']);
}

export function wholeReply(status: number, headers: HeaderMap, body: Uint8Array): Reply {
  return { status, headers: { ...headers, 'content-length': String(body.length) }, body };
}

/** In the shapes that the providers' clients read a message from. */
export function errorReply(status: number, error: CommitHorizonError, headers: HeaderMap = {}): Reply {
  const { code, message } = error;
  const body = Buffer.from(
    JSON.stringify({ error: { message, type: errorType(code, status), code }, message, code }),
  );
  return wholeReply(status, { ...forChangedBytes(headers), 'content-type': 'application/json' }, body);
}

/** Names the cause by its code alone: a message may quote the request or the response. */
export function upstreamFailed(what: string, thrown: unknown): CommitHorizonError {
  if (thrown instanceof CommitHorizonError) return thrown;
  const { code, cause } = Object(thrown) as { code?: unknown; cause?: { code?: unknown } };
  const known = [code, cause?.code].find((each) => typeof each === 'string' && /^[A-Z_\d]{1,64}$/.test(each));
  return new CommitHorizonError('UPSTREAM_FAILED', known ? `${what} (${known})` : what);
}

export const isAbort = (thrown: unknown): boolean =>
  ['AbortError', 'TimeoutError'].includes(Object(thrown).name);

export function brokeOff(thrown: unknown): CommitHorizonError {
  return upstreamFailed("The upstream's response broke off", thrown);
}

/** `*` in a route stands for one segment, and so for no escaped separator. */
export function isRouteAllowed(routes: readonly string[], path: string): boolean {
  const segments = path.split('/');
  const fits = (part: string, at: number): boolean =>
    part === '*' ? segments[at] !== '' && !/%2f|%5c|%25|\\/i.test(segments[at]!) : part === segments[at];
  return routes
    .map((route) => route.split('/'))
    .some((parts) => parts.length === segments.length && parts.every(fits));
}

interface Watcher {
  read?(chunk: Uint8Array): void;
  ended?(): void | Promise<void>;
  /** Throws what the reader is to get. */
  failed(thrown: unknown): Promise<never>;
}

/** The same chunks. A generator would add turns to each. */
export function watching(
  body: AsyncIterable<Uint8Array>,
  watcher: Watcher,
): AsyncIterableIterator<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  const look = (result: IteratorResult<Uint8Array>): typeof result | Promise<typeof result> => {
    if (result.done) return Promise.resolve(watcher.ended?.()).then(() => result);
    watcher.read?.(result.value);
    return result;
  };
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next: () => chunks.next().then(look, watcher.failed),
    return: async () => (await chunks.return?.()) ?? { done: true, value: undefined },
  };
}

/** The chunks that were read ahead, then the rest. */
export function resume(
  seen: Uint8Array[],
  rest: AsyncIterator<Uint8Array>,
): AsyncIterableIterator<Uint8Array> {
  let first = seen.length > 0 ? Buffer.concat(seen.splice(0)) : undefined;
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next() {
      const value = first;
      first = undefined;
      return value === undefined ? rest.next() : Promise.resolve({ value, done: false });
    },
  };
}
