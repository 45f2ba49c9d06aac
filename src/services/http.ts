import type { IncomingHttpHeaders } from 'node:http';
import { CommitHorizonError, systemCode } from '../core/errors.js';
import type { Shape } from '../core/shape.js';
import type { Fault, ServiceFailure, ServiceName } from './failure.js';
import { type Outgoing, send } from './send.js';

const MAX_REPLY_BYTES = 8 * 1024 * 1024;

export interface JsonService {
  named: ServiceName;
  url: URL;
  apiKey: string | undefined;
  /** Matches the body of a refusal that is about the input's length. */
  tooLong?: RegExp;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  /** Undefined if the body is larger than any real reply, or is no JSON. */
  json: unknown;
  text: string;
}

/** What an HTTP status other than 200 says. */
export function statusFailure(named: ServiceName, status: number, retryAfterMs = 0): ServiceFailure {
  const fail = (fault: Fault, hint = ''): ServiceFailure =>
    named.failure(`got HTTP ${status}${hint}`, fault, retryAfterMs);
  if (status >= 300 && status < 400) return fail('setup', ', a redirect, which it does not follow');
  if (status === 401 || status === 403) return fail('setup', ': check its key');
  if (status === 404 || status === 405) return fail('setup', ': check its endpoint and model');
  if (status === 413) return fail('length', ': the input is too long');
  if ([408, 409, 429, 502, 503, 504].includes(status)) return fail('busy');
  return fail(status >= 400 && status < 500 && status !== 424 ? 'request' : 'unknown');
}

/** Of others' errors it names only the code: the rest may quote the request. */
function networkFailure(named: ServiceName, thrown: unknown): ServiceFailure {
  const cause = thrown instanceof CommitHorizonError ? thrown.message : systemCode(thrown);
  return named.failure(cause ? `got no reply (${cause})` : 'got no reply', 'busy');
}

export function malformedReply(named: ServiceName): ServiceFailure {
  return named.failure("got a reply that is not in the service's format", 'unknown');
}

export function retryAfterMs(headers: IncomingHttpHeaders): number {
  const exact = Number.parseFloat(String(headers['retry-after-ms']));
  if (exact >= 0) return exact;
  const value = headers['retry-after'] ?? '';
  const wait = Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000;
  return Math.max(wait || 0, 0);
}

/** Empty if the body is larger than any real reply. */
async function readBody(body: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) return '';
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export async function post(named: ServiceName, url: URL, outgoing: Outgoing): Promise<Reply> {
  try {
    const response = await send(url, outgoing);
    const text = await readBody(response);
    return { status: response.statusCode!, headers: response.headers, json: jsonIn(text), text };
  } catch (thrown) {
    throw networkFailure(named, thrown);
  }
}

/** Half a surrogate pair is legal in JSON, but strict parsers refuse the whole request for it. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '\ufffd');
}

export async function postJson(service: JsonService, body: object, signal?: AbortSignal): Promise<unknown> {
  const { named, url, apiKey, tooLong } = service;
  const headers: Record<string, string> = { 'content-type': 'application/json' };
  if (apiKey) headers.authorization = `Bearer ${apiKey.trim()}`;
  const reply = await post(named, url, { headers, body: JSON.stringify(body), signal });
  if (reply.status !== 200) {
    const failure = statusFailure(named, reply.status, retryAfterMs(reply.headers));
    if (failure.fault !== 'request' || !tooLong?.test(reply.text)) throw failure;
    throw named.failure(`got HTTP ${reply.status}: the input is too long`, 'length');
  }
  if (reply.json === undefined) throw malformedReply(named);
  return reply.json;
}

export const KEY = {
  kind: 'string',
  // A key that was read from a file ends with a line break.
  pattern: /^\s*[!-~]+\s*$/u,
  expected: 'a key of printable ASCII characters',
  secret: true,
} as const satisfies Shape;

export const ENDPOINT = {
  kind: 'string',
  pattern: /^https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/u,
  expected: 'an http or https URL without a user, query or fragment',
} as const satisfies Shape;

/** `path` below the endpoint, unless the endpoint ends with it already. */
export function urlOf(endpoint: string, path: string, option = 'scorer.endpoint'): URL {
  const base = endpoint.replace(/\/+$/, '');
  if (!URL.canParse(base)) {
    throw new CommitHorizonError('INVALID_OPTION', `Option ${option} has an invalid host or port.`);
  }
  const url = new URL(base);
  return url.pathname.endsWith(path) ? url : new URL(base + path);
}
