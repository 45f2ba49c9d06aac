// Between the arguments of `fetch` and a request as masking takes it.

import { type HeaderMap, isRouteAllowed, withoutHeaders } from '../exchange/http.js';
import type { ClientRequest, MaskedRequest } from '../exchange/mask/request.js';

export type FetchArguments = [input: Parameters<typeof fetch>[0], init: RequestInit | undefined];

/** Leaves the body alone. */
export function headOf([input, init]: FetchArguments): Pick<ClientRequest, 'path' | 'headers'> {
  const request = input instanceof Request ? input : undefined;
  // A custom `fetch` may take a URL that is only a path.
  const path = URL.parse(request?.url ?? String(input), 'http://localhost')?.pathname ?? '';
  return { path, headers: Object.fromEntries(new Headers(init?.headers ?? request?.headers)) };
}

export function toClientRequest(
  [input, init]: FetchArguments,
  allowUnscanned: readonly string[],
): ClientRequest {
  const request = input instanceof Request ? input : undefined;
  const { path, headers } = headOf([input, init]);
  const signal = init?.signal ?? request?.signal;
  // Only a stream can keep the caller waiting.
  const mayWait = signal && typeof init?.body !== 'string';
  const { body, headers: implied } = new Response(init?.body ?? request?.body);
  return {
    path,
    headers: { ...Object.fromEntries(implied), ...headers },
    body: (body && mayWait ? body.pipeThrough(new TransformStream(), { signal }) : body)?.[
      Symbol.asyncIterator
    ](),
    mayPassUnscanned: isRouteAllowed(allowUnscanned, path),
    signal,
  };
}

/** For shadow mode: the request as it came, but for the header that was meant for us, and a copy of it. */
export function withCopy(
  [input, init]: FetchArguments,
  scopeHeader: string | undefined,
): { sent: FetchArguments; copy: FetchArguments } {
  const headers = new Headers(init?.headers ?? (input as Request).headers);
  const hasScope = scopeHeader !== undefined && headers.has(scopeHeader);
  if (hasScope) headers.delete(scopeHeader);
  const sent = hasScope ? { ...init, headers } : init;
  const body = init?.body ?? undefined;
  if (Symbol.asyncIterator in Object(body)) {
    const [first, second] = new Response(body).body!.tee();
    return { sent: [input, { ...sent, body: first }], copy: [input, { ...init, body: second }] };
  }
  // Its type is all that masking would read, and Node 24 cannot give up a form that it is writing out.
  if (body instanceof FormData) {
    const form = new Blob(['-'], { type: 'multipart/form-data' });
    return { sent: [input, sent], copy: [input, { ...init, body: form }] };
  }
  const copied = body === undefined && input instanceof Request ? input.clone() : input;
  return { sent: [input, sent], copy: [copied, init] };
}

export function toFetchArguments(
  [input, init]: FetchArguments,
  { headers, body, json }: MaskedRequest,
): FetchArguments {
  const hasBody = (init?.body ?? (input as Request).body ?? undefined) !== undefined;
  const isStream = !(body instanceof Uint8Array);
  // Node 20 cannot send an array a second time, after a redirect.
  const bytes = input instanceof Request && !isStream ? new Blob([body]) : body;
  const sent: HeaderMap = isStream ? headers : withoutHeaders(headers, ['content-length']);
  return [
    input,
    {
      ...init,
      headers: sent as Record<string, string>,
      ...(hasBody && {
        body: typeof init?.body === 'string' && json !== undefined ? json.toString() : bytes,
      }),
      ...(isStream && { duplex: 'half' }),
    },
  ];
}
