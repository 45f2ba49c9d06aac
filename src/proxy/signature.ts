// An AWS signature covers the host, the path, some headers and the body, so few survive a proxy.

import type { IncomingMessage } from 'node:http';
import { CommitHorizonError } from '../core/errors.js';
import type { Forward, HeaderMap } from '../exchange/http.js';
import { basePathOf } from './target.js';

interface Destination {
  upstream: URL;
  prefix: string;
}

function signedHeaders({ headers, url }: IncomingMessage): string[] | undefined {
  const list =
    /^AWS4-.*SignedHeaders=([^\s,]+)/.exec(headers.authorization ?? '')?.[1] ??
    /[?&]X-Amz-SignedHeaders=([^&]+)/.exec(url!)?.[1];
  return list?.toLowerCase().split(/;|%3b/);
}

function causeOf(
  request: IncomingMessage,
  signed: string[],
  { upstream, prefix }: Destination,
  sent: HeaderMap,
  { isChanged: isBodyChanged, query }: Forward,
): string | undefined {
  if (request.headers.host?.toLowerCase() !== upstream.host)
    return "it signs another host than the upstream's";
  if (basePathOf(upstream) !== prefix)
    return prefix === '' ? "the upstream's URL adds to its path" : 'its route changes its path';
  if (isBodyChanged) return 'masking changed its body';
  if (query !== undefined) return 'masking changed its query';
  const isChanged = signed.some((name) => name !== 'host' && sent[name] !== request.headers[name]);
  return isChanged ? 'it signs a header that the proxy changes' : undefined;
}

/** Undefined unless the request has a SigV4 signature that would be wrong upstream. */
export function voidSignature(
  request: IncomingMessage,
  destination: Destination,
  sent: HeaderMap,
  forward: Forward,
): CommitHorizonError | undefined {
  const signed = signedHeaders(request);
  const cause = signed && causeOf(request, signed, destination, sent, forward);
  if (cause === undefined) return undefined;
  return new CommitHorizonError(
    'INVALID_ARGUMENT',
    `The request's SigV4 signature would be wrong upstream: ${cause}. Use a Bedrock API key, or createAwsPlugin in the client. If upstream signs again, set forwardSigV4`,
  );
}
