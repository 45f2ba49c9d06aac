import { CommitHorizonError } from '../core/errors.js';
import type { Shape } from '../core/shape.js';
import type { Fault, ServiceFailure, ServiceName } from './failure.js';

const MAX_REPLY_BYTES = 8 * 1024 * 1024;

export interface JsonService {
  named: ServiceName;
  url: URL;
  apiKey: string | undefined;
  /** Matches the body of a refusal that is about the input's length. */
  tooLong?: RegExp;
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

/** Names only the system's error code: the rest of a client's error may quote the request. */
export function networkFailure(named: ServiceName, thrown: unknown): ServiceFailure {
  const error = thrown as { code?: unknown; cause?: { code?: unknown } } | undefined;
  const code = error?.cause?.code ?? error?.code;
  const detail = typeof code === 'string' && /^[A-Z_]{4,40}$/.test(code) ? ` (${code})` : '';
  return named.failure(`got no reply${detail}`, 'busy');
}

export function malformedReply(named: ServiceName): ServiceFailure {
  return named.failure("got a reply that is not in the service's format", 'unknown');
}

function retryAfterMs(headers: Headers): number {
  const exact = Number.parseFloat(headers.get('retry-after-ms') ?? '');
  if (exact >= 0) return exact;
  const value = headers.get('retry-after') ?? '';
  const wait = Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000;
  return Math.max(wait || 0, 0);
}

/** Undefined if the body is larger than any real reply. */
async function readBody(response: Response): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Half a surrogate pair is legal in JSON, but strict parsers refuse the whole request for it. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '\ufffd');
}

export async function postJson(service: JsonService, body: object, signal?: AbortSignal): Promise<unknown> {
  const { named, url, apiKey, tooLong } = service;
  const headers: Record<string, string> = { 'content-type': 'application/json' };
  if (apiKey) headers.authorization = `Bearer ${apiKey.trim()}`;
  let response: Response;
  let text: string | undefined;
  try {
    response = await fetch(url, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
      signal,
      redirect: 'manual',
    });
    text = await readBody(response);
  } catch (thrown) {
    throw networkFailure(named, thrown);
  }
  if (response.status !== 200) {
    const failure = statusFailure(named, response.status, retryAfterMs(response.headers));
    if (failure.fault !== 'request' || !tooLong?.test(text ?? '')) throw failure;
    throw named.failure(`got HTTP ${response.status}: the input is too long`, 'length');
  }
  try {
    return JSON.parse(text ?? '');
  } catch {
    throw malformedReply(named);
  }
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
