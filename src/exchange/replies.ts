// The replies that we make ourselves.

import type { CommitHorizonError, ErrorCode } from '../core/errors.js';
import { errorObject, type RequestFormat } from '../formats/request.js';
import { forChangedBytes, type HeaderMap, type Reply } from './http.js';

/** For a request, and for a response. Providers give 400 for their own filters, and clients do not retry it. */
const STATUSES: Partial<Record<ErrorCode, [request: number, response: number]>> = {
  BLOCKED: [400, 400],
  INVALID_ARGUMENT: [400, 502],
  MALFORMED_FRAME: [400, 502],
  LIMIT_EXCEEDED: [413, 502],
  UNSCANNABLE: [415, 502],
  STORE_FAILED: [503, 503],
  NER_FAILED: [503, 503],
};

export const NO_STORE: HeaderMap = { 'cache-control': 'no-store' };

export const statusOf = ({ code }: CommitHorizonError, direction: 'request' | 'response'): number =>
  (STATUSES[code] ?? [500, 502])[direction === 'request' ? 0 : 1];

export function wholeReply(status: number, headers: HeaderMap, body: Uint8Array): Reply {
  return { status, headers: { ...headers, 'content-length': String(body.length) }, body };
}

export function jsonReply(status: number, headers: HeaderMap, json: object): Reply {
  const labelled = { ...forChangedBytes(headers), 'content-type': 'application/json' };
  return wholeReply(status, labelled, Buffer.from(JSON.stringify(json)));
}

/** In the shapes that the providers' clients read a message from. */
export function errorReply(status: number, error: CommitHorizonError, headers: HeaderMap = {}): Reply {
  const { code, message } = error;
  return jsonReply(status, headers, { error: errorObject(error, status), message, code });
}

/** For a request that is not sent, in the way of its own provider. */
export function refusalReply(error: CommitHorizonError, format: Pick<RequestFormat, 'refusal'>): Reply {
  const status = statusOf(error, 'request');
  return jsonReply(status, NO_STORE, format.refusal(error, status));
}
