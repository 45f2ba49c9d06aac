// Between the arguments of `fetch` and a request as an exchange takes it.

import { isUtf8 } from 'node:buffer';
import { asBuffer } from '../core/decode.js';
import { encoding } from '../core/rewrite.js';
import { bulkUnits, inSlices } from '../core/work.js';
import { type Forward, type RequestBody, type RequestHead, withoutHeaders } from '../exchange/http.js';

export type FetchArguments = [input: Parameters<typeof fetch>[0], init: RequestInit | undefined];

export function headOf([input, init]: FetchArguments): RequestHead {
  const request = input instanceof Request ? input : undefined;
  // A custom `fetch` may take a URL that is only a path.
  const url = URL.parse(request?.url ?? String(input), 'http://localhost');
  return {
    method: (init?.method ?? request?.method ?? 'GET').toUpperCase(),
    path: url?.pathname ?? '',
    query: url?.search.slice(1),
    headers: Object.fromEntries(new Headers(init?.headers ?? request?.headers)),
    signal: init?.signal ?? request?.signal,
  };
}

async function* inPieces(text: string): AsyncGenerator<Uint8Array> {
  const pieces: Uint8Array[] = [];
  await inSlices(encoding(text, pieces));
  yield* pieces.splice(0);
}

/** Nothing is read until it is opened. */
export function bodyOf(
  [input, init]: FetchArguments,
  signal: RequestHead['signal'],
): RequestBody | undefined {
  const body = init?.body ?? undefined;
  // A stream may keep the caller waiting.
  const abortable = (stream: ReadableStream): ReadableStream =>
    signal ? stream.pipeThrough(new TransformStream(), { signal }) : stream;
  if (body === undefined) {
    const hasBody = input instanceof Request && input.body !== null;
    return hasBody ? { open: () => abortable(input.clone().body!), isReusable: true } : undefined;
  }
  if (typeof body === 'string')
    return {
      open: () => (body.length > bulkUnits() ? inPieces(body) : [Buffer.from(body)]),
      isReusable: true,
      type: 'text/plain;charset=UTF-8',
    };
  // Its type is all that counts, and Node 24 cannot give up a form that it is writing out.
  if (body instanceof FormData)
    return { open: () => [Buffer.from('-')], isReusable: true, type: 'multipart/form-data' };
  if (Symbol.asyncIterator in Object(body))
    return { open: () => abortable(new Response(body).body!), isReusable: false };
  return {
    open: () => new Response(body).body!,
    isReusable: true,
    get type() {
      return new Response(body).headers.get('content-type') ?? undefined;
    },
  };
}

function withQuery(input: FetchArguments[0], query: string): FetchArguments[0] {
  const url = (input instanceof Request ? input.url : String(input)).replace(/\?[^#]*/, () => `?${query}`);
  if (input instanceof Request) return new Request(url, input);
  return input instanceof URL ? new URL(url) : url;
}

export function toFetchArguments(
  [target, init]: FetchArguments,
  { headers, query, body }: Forward,
  given: RequestBody | undefined,
): FetchArguments {
  const input = query === undefined ? target : withQuery(target, query);
  const sent = headers ? { ...init, headers: headers as Record<string, string> } : init;
  if (given === undefined || body === undefined) return [input, sent];
  if (!(body instanceof Uint8Array)) return [input, { ...sent, body, duplex: 'half' }];
  const labelled = {
    ...(given.type && { 'content-type': given.type }),
    ...withoutHeaders(headers!, ['content-length']),
  };
  const isText = typeof init?.body === 'string' && isUtf8(body);
  // Node 20 cannot send an array a second time, after a redirect.
  const bytes = input instanceof Request ? new Blob([body]) : body;
  return [input, { ...init, headers: labelled, body: isText ? asBuffer(body).toString() : bytes }];
}
