// The replies that we make ourselves.

import { CommitHorizonError, type ErrorCode } from '../core/errors.js';
import { errorObject, type RequestFormat } from '../formats/request.js';
import { STALL } from './budget.js';
import { forChangedBytes, type HeaderMap, type Reply } from './http.js';

/** For a request, and for a response. Providers give 400 for their own filters, and clients do not retry it. */
const STATUSES: Partial<Record<ErrorCode, [request: number, response: number]>> = {
  BLOCKED: [400, 400],
  INVALID_ARGUMENT: [400, 502],
  INVALID_PATTERN: [400, 502],
  UNKNOWN_ENTITY: [400, 502],
  MALFORMED_FRAME: [400, 502],
  LIMIT_EXCEEDED: [413, 502],
  UNSCANNABLE: [415, 502],
  STORE_FAILED: [503, 503],
  NER_FAILED: [503, 503],
  OVERLOADED: [503, 503],
};

export const NO_STORE: HeaderMap = { 'cache-control': 'no-store' };

/** By then an upload that has stalled gives way. */
const RETRY_AFTER: HeaderMap = { 'retry-after': String(STALL.ms / 1000) };

export const withRetry = (headers: HeaderMap, error: CommitHorizonError): HeaderMap =>
  error.code === 'OVERLOADED' ? { ...RETRY_AFTER, ...headers } : headers;

/** Passing JSON unscanned would send its text as it is, so that is advised only for other bodies. */
export function unmaskable(
  { code, message }: CommitHorizonError,
  type: string,
  body?: Buffer,
): CommitHorizonError {
  const isJson = /json/i.test(type) || /^\s*[{[]/.test(body?.toString('utf8', 0, 64) ?? '');
  let advice = '';
  if (message.includes('maxBufferBytes')) advice = '. Raise maxBufferBytes';
  else if (!isJson) advice = '. To pass it, list its route in allowUnscanned';
  return new CommitHorizonError(code, `${message}, so it cannot be masked${advice}`);
}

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
  return jsonReply(status, withRetry(headers, error), { error: errorObject(error, status), message, code });
}

/** For a request that is not sent, in the way of its own provider. */
export function refusalReply(error: CommitHorizonError, format: Pick<RequestFormat, 'refusal'>): Reply {
  const status = statusOf(error, 'request');
  return jsonReply(status, withRetry(NO_STORE, error), format.refusal(error, status));
}
