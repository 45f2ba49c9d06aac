// Requests and responses as the adapters and the proxy hand them over, and their headers.

import { CommitHorizonError, type ErrorCode, systemCode } from '../core/errors.js';
import type { Writer } from '../core/outlet.js';
import type { Input } from '../core/stage.js';
import { isPastBudget } from './budget.js';

/** By lower-case name. */
export type HeaderMap = Record<string, string | string[] | undefined>;

export interface RequestHead {
  /** In capitals. */
  method?: string | undefined;
  path?: string | undefined;
  /** As the URL has it, without the `?`. */
  query?: string | undefined;
  headers?: HeaderMap | undefined;
  /** For a proxy: the path within its route, and the path that upstream gets, which shows the format. */
  routePath?: string;
  upstreamPath?: string;
  /** Aborts when the client has left. It stops the model's work on the request, and then its reason is thrown. */
  signal?: AbortSignal | null | undefined;
}

export interface RequestBody {
  /** Called once at most. */
  open(): Input<Uint8Array>;
  /** Opening it leaves it fit to be sent. */
  isReusable: boolean;
  /** The media type that it gets if the request has none. */
  type?: string | undefined;
}

/** What upstream is to get. What is undefined goes as it came. */
export interface Forward {
  headers: HeaderMap | undefined;
  body: Uint8Array | AsyncIterable<Uint8Array> | undefined;
  query?: string | undefined;
  /** The bytes of the body differ from the client's. */
  isChanged: boolean;
}

export const AS_IT_CAME: Forward = { headers: undefined, body: undefined, isChanged: false };

export interface UpstreamResponse {
  status: number;
  headers: HeaderMap;
  /** Undefined if it has none. One with `feed` names its own failures, as `blamed` does. */
  body: (AsyncIterable<Uint8Array> & Pick<Input<Uint8Array>, 'feed'>) | undefined;
  /** Aborting it cancels the upstream request. The caller does that when the client leaves. */
  upstream: AbortController;
  /** The path that answered, if that may differ from the request's. */
  path?: string;
  /** Why the client must get none of it, not even its status and headers. */
  refusal?: CommitHorizonError;
  /** Called once if it streams text that no format knows. */
  onUnknown?: () => void;
}

export interface Reply {
  status: number;
  headers: HeaderMap;
  body: Uint8Array | Writer<Uint8Array> | undefined;
  /** Its status line and headers are upstream's own. */
  isUntouched?: true;
}

const CANNOT_SCAN: readonly ErrorCode[] = [
  'UNSCANNABLE',
  'MALFORMED_FRAME',
  'UNKNOWN_FORMAT',
  'LIMIT_EXCEEDED',
];

/** What a route that is allowed by name passes in spite of. Want of room is no such cause. */
export const cannotScan = (thrown: unknown): thrown is CommitHorizonError =>
  thrown instanceof CommitHorizonError && CANNOT_SCAN.includes(thrown.code) && !isPastBudget(thrown);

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

/** Names the cause by its code alone: a message may quote the request or the response. */
export function upstreamFailed(what: string, thrown: unknown): CommitHorizonError {
  if (thrown instanceof CommitHorizonError) return thrown;
  const known = systemCode(thrown);
  return new CommitHorizonError('UPSTREAM_FAILED', known ? `${what} (${known})` : what);
}

export const isAbort = (thrown: unknown): boolean =>
  ['AbortError', 'TimeoutError'].includes(Object(thrown).name);

export const brokeOff = (thrown: unknown): CommitHorizonError =>
  upstreamFailed("The upstream's response broke off", thrown);

/** What a response's body has thrown. The client's own abort is no fault of upstream's, so its reason stays. */
export const blamed = (thrown: unknown, hasClientLeft = false): unknown =>
  hasClientLeft || isAbort(thrown) ? thrown : brokeOff(thrown);
