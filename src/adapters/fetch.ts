import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import {
  type Client,
  type ClientOptions,
  checkClient,
  type ResponseOptions,
} from '../exchange/client-options.js';
import {
  forChangedBytes,
  type HeaderMap,
  HOP_BY_HOP,
  isAbort,
  isRouteAllowed,
  type Reply,
  resume,
  withoutHeaders,
} from '../exchange/http.js';
import { MASK_OPTIONS } from '../exchange/mask/options.js';
import { USER_TURN_FIELD } from '../exchange/moderation.js';
import { Transit } from '../exchange/transit.js';
import { fetchBody } from '../exchange/user-turn.js';
import type { Scanner } from '../scanner.js';
import { type FetchArguments, headOf, toClientRequest, toFetchArguments, withCopy } from './fetch-request.js';

export interface FetchOptions extends ClientOptions {
  /** Default: the global `fetch`. */
  fetch?: typeof fetch;
}

type Reader = ReadableStreamDefaultReader<Uint8Array>;
type Chunks = AsyncIterableIterator<Uint8Array>;

const DECODED = /^(?:(?:x-)?gzip|deflate|br|zstd|identity|[\s,])+$/i;
/** How data starts, in hex. */
const ZSTD = /^(?:28b52ffd|5.2a4d18)/;
const GZIP = /^1f8b/;
/** In shadow mode: how much of a whole body is read ahead, and for how long after its reader has cancelled. */
const READ_AHEAD_BYTES = 1024 * 1024;
const READ_ON_MS = 200;
/** Some servers put an error's message in the status line. */
const PLAIN_PHRASE = /^[A-Za-z' -]*$/;
/** `fetch` takes a higher status from a server, but `new Response` does not. */
const MAX_STATUS = 599;

/** `signal` is the caller's own. */
function readBody(reader: Reader, upstream: AbortController, signal?: AbortSignal | null): Chunks {
  upstream.signal.addEventListener('abort', () => reader.cancel().catch(() => {}));
  reader.closed.catch((thrown) => (signal?.aborted || isAbort(thrown)) && upstream.abort(thrown));
  return resume([], { next: () => reader.read() as Promise<IteratorResult<Uint8Array>> });
}

/** Only some versions of `fetch` know zstd, and one that does not decodes none of the codings. */
async function peek(body: Chunks, codings: string): Promise<{ body: Chunks; isDecoded: boolean }> {
  const seen: Uint8Array[] = [];
  // A reader repeats its failure at the next read.
  const next = () => body.next().catch(() => ({ done: true, value: undefined }) as const);
  while (Buffer.concat(seen).length < 4) {
    const { done, value } = await next();
    if (done) break;
    seen.push(value);
  }
  const isDecoded = !(/gzip\s*$/i.test(codings) ? GZIP : ZSTD).test(
    Buffer.concat(seen).toString('hex', 0, 4),
  );
  return { body: resume(seen, body), isDecoded };
}

/** `fetch` decompresses the codings that it knows, and leaves the headers of the compressed bytes. */
async function readMessage({ headers }: Response, chunks: Chunks | undefined) {
  const map = withoutHeaders(
    { ...Object.fromEntries(headers), 'set-cookie': headers.getSetCookie() },
    HOP_BY_HOP,
  );
  const codings = headers.get('content-encoding') ?? '';
  if (chunks === undefined || !DECODED.test(codings)) return { headers: map, body: chunks };
  const { body, isDecoded } = /zstd/i.test(codings)
    ? await peek(chunks, codings)
    : { body: chunks, isDecoded: true };
  return { headers: isDecoded ? forChangedBytes(map) : map, body };
}

function toHeaders(map: HeaderMap): Headers {
  const headers = new Headers();
  for (const [name, values = []] of Object.entries(map)) {
    for (const value of [values].flat()) headers.append(name, value);
  }
  return headers;
}

const looksWhole = ({ status, headers }: Response): boolean =>
  status >= 300 ||
  headers.has('content-length') ||
  /^application\/json/i.test(headers.get('content-type') ?? '');

/** Enforcing reads a whole body whether or not the client does. With `readsAhead`, so does shadow mode. */
function toWebBody(
  body: Reply['body'],
  upstream: AbortController,
  readsAhead: boolean,
): Uint8Array | ReadableStream | undefined {
  if (body === undefined || body instanceof Uint8Array) return body;
  const chunks = body[Symbol.asyncIterator]();
  const readOn = async (reason: unknown): Promise<void> => {
    const timer = setTimeout(() => upstream.abort(reason), READ_ON_MS);
    for (let size = 0; size < READ_AHEAD_BYTES; ) {
      const { done, value } = await chunks.next().catch(() => ({ done: true, value: undefined }));
      if (done) break;
      size += value!.length;
    }
    clearTimeout(timer);
    upstream.abort(reason);
  };
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: (reason) => (readsAhead ? void readOn(reason) : upstream.abort(reason)),
    },
    readsAhead ? new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES }) : { highWaterMark: 0 },
  );
}

function checkResponse(response: Response): void {
  if (typeof response?.headers?.getSetCookie !== 'function')
    throw wrongArgument('response', 'a Response', response);
  if (response.bodyUsed || response.body?.locked) {
    throw new CommitHorizonError('INVALID_ARGUMENT', "The response's body has already been read");
  }
}

async function redact(
  transit: Transit,
  response: Response,
  allowUnscanned: readonly string[],
  signal?: AbortSignal | null,
  sent?: string,
): Promise<Response> {
  checkResponse(response);
  const { status, statusText, url, redirected } = response;
  const upstream = new AbortController();
  const chunks = response.body ? readBody(response.body.getReader(), upstream, signal) : undefined;
  const exchange = {
    status,
    ...(await readMessage(response, chunks)),
    mayPassUnscanned: URL.canParse(url) && isRouteAllowed(allowUnscanned, new URL(url).pathname),
    upstream,
  };
  const reply = await transit.respond(exchange, sent);
  const isKept = transit.isShadow || (reply.status === status && PLAIN_PHRASE.test(statusText));
  const init = {
    status: Math.min(reply.status, MAX_STATUS),
    statusText: isKept ? statusText : '',
    headers: transit.isShadow ? response.headers : toHeaders(reply.headers),
  };
  return Object.defineProperties(
    new Response(toWebBody(reply.body, upstream, transit.isShadow && looksWhole(response)), init),
    {
      status: { value: reply.status },
      url: { value: url },
      redirected: { value: redirected },
    },
  );
}

/** Redacts a provider's response, streamed or whole. It resolves once the first bytes have shown which. */
export function redactResponse(
  scanner: Scanner,
  response: Response,
  options?: ResponseOptions,
): Promise<Response> {
  const { policy, allowUnscanned } = checkClient(scanner, options, USER_TURN_FIELD);
  const path = URL.parse(response?.url)?.pathname;
  return redact(new Transit(policy, { path }), response, allowUnscanned);
}

/** What upstream is to get, or the answer to a request that is refused. */
async function prepare(
  transit: Transit,
  request: FetchArguments,
  { policy: { vaults }, allowUnscanned }: Client<FetchOptions>,
): Promise<FetchArguments | Response> {
  if (vaults === undefined) return request;
  if (transit.isShadow) {
    const { sent, copy } = withCopy(request, vaults.scopeHeader);
    transit.rehearse(toClientRequest(copy, allowUnscanned));
    return sent;
  }
  const masked = await transit.mask(toClientRequest(request, allowUnscanned));
  if (!('error' in masked)) return toFetchArguments(request, masked);
  const { status, headers, body } = masked.reply;
  return new Response(body as Uint8Array, { status, headers: toHeaders(headers) });
}

/** A `fetch` whose responses are redacted, for the `fetch` option of a provider's client. */
export function createFetch(scanner: Scanner, options?: FetchOptions): typeof fetch {
  const client = checkClient(scanner, options, { fetch: { kind: 'function' }, mask: MASK_OPTIONS });
  // Taken now, so that the result can itself become the global `fetch`.
  const send = client.options.fetch ?? fetch;
  return async (input, given) => {
    // An iterator of headers can be read only once.
    const init =
      'next' in Object(given?.headers) && Symbol.iterator in given!.headers!
        ? { ...given, headers: new Headers(given!.headers) }
        : given;
    const signal = init?.signal ?? (input as Request).signal;
    const transit = new Transit(client.policy, headOf([input, init]));
    try {
      const sent = transit.needsBody ? await fetchBody(input, init) : undefined;
      const request = await prepare(transit, [input, init], client);
      if (request instanceof Response) return request;
      return await redact(transit, await send(...request), client.allowUnscanned, signal, sent);
    } catch (thrown) {
      transit.fail(thrown, signal?.aborted);
      throw thrown;
    }
  };
}
