import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import { Outlet } from '../core/outlet.js';
import { type Chunks, resume } from '../exchange/bodies.js';
import { Exchange } from '../exchange/exchange.js';
import {
  forChangedBytes,
  type HeaderMap,
  HOP_BY_HOP,
  isAbort,
  type Reply,
  type UpstreamResponse,
  withoutHeaders,
} from '../exchange/http.js';
import type { OptionsFor, ResponseOptions } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';
import { isHuge } from '../stream/media.js';
import { bodyOf, type FetchArguments, headOf, toFetchArguments } from './fetch-request.js';
import { toReadableStream } from './readable-stream.js';

export interface FetchOptions extends OptionsFor<'createFetch'> {}

type Reader = ReadableStreamDefaultReader<Uint8Array>;

const DECODED = /^(?:(?:x-)?gzip|deflate|br|zstd|identity|[\s,])+$/i;
/** How data starts, in hex. */
const ZSTD = /^(?:28b52ffd|5.2a4d18)/;
const GZIP = /^1f8b/;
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
async function readMessage(
  { headers }: Response,
  chunks: Chunks | undefined,
): Promise<Pick<UpstreamResponse, 'headers' | 'body'>> {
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

function toWebBody({ body }: Reply): Uint8Array | ReadableStream | undefined {
  // `Response` would copy an array, in one step.
  if (body instanceof Uint8Array) return isHuge(body) ? ReadableStream.from([body]) : body;
  return body && toReadableStream(new Outlet(body));
}

function checkResponse(response: Response): void {
  if (typeof response?.headers?.getSetCookie !== 'function')
    throw wrongArgument('response', 'a Response', response);
  if (response.bodyUsed || response.body?.locked) {
    throw new CommitHorizonError('INVALID_ARGUMENT', "The response's body has already been read");
  }
}

async function redact(
  exchange: Exchange,
  response: Response,
  signal?: AbortSignal | null,
): Promise<Response> {
  checkResponse(response);
  const { status, statusText, url, redirected } = response;
  const upstream = new AbortController();
  const chunks = response.body ? readBody(response.body.getReader(), upstream, signal) : undefined;
  const message = await readMessage(response, chunks);
  const reply = await exchange.respond({ status, ...message, upstream, path: URL.parse(url)?.pathname });
  const isKept = reply.isUntouched || (reply.status === status && PLAIN_PHRASE.test(statusText));
  const init = {
    status: Math.min(reply.status, MAX_STATUS),
    statusText: isKept ? statusText : '',
    headers: reply.isUntouched ? response.headers : toHeaders(reply.headers),
  };
  return Object.defineProperties(new Response(toWebBody(reply), init), {
    status: { value: reply.status },
    url: { value: url },
    redirected: { value: redirected },
  });
}

/** Redacts a provider's response, streamed or whole. It resolves once the first bytes have shown which. */
export function redactResponse(
  scanner: Scanner,
  response: Response,
  options?: ResponseOptions,
): Promise<Response> {
  const policy = Policy.of('redactResponse', scanner, options);
  return redact(new Exchange(policy, { path: URL.parse(response?.url)?.pathname }), response);
}

/** A `fetch` whose responses are redacted, for the `fetch` option of a provider's client. */
export function createFetch(scanner: Scanner, options?: FetchOptions): typeof fetch {
  const policy = Policy.of('createFetch', scanner, options);
  // Taken now, so that the result can itself become the global `fetch`.
  const send = options?.fetch ?? fetch;
  return async (input, given) => {
    // An iterator of headers can be read only once.
    const init =
      'next' in Object(given?.headers) && Symbol.iterator in given!.headers!
        ? { ...given, headers: new Headers(given!.headers) }
        : given;
    const request: FetchArguments = [input, init];
    const head = headOf(request);
    const exchange = new Exchange(policy, head);
    try {
      const body = bodyOf(request, head.signal);
      const forward = await exchange.forward(body);
      if ('error' in forward) {
        const { status, headers } = forward.reply;
        return new Response(toWebBody(forward.reply), { status, headers: toHeaders(headers) });
      }
      return await redact(exchange, await send(...toFetchArguments(request, forward, body)), head.signal);
    } catch (thrown) {
      exchange.fail(thrown, head.signal?.aborted);
      throw thrown;
    }
  };
}
