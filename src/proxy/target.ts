import type { IncomingHttpHeaders } from 'node:http';
import { CommitHorizonError } from '../core/errors.js';
import { canDecode } from '../exchange/decompress.js';
import { type HeaderMap, HOP_BY_HOP, withoutHeaders } from '../exchange/http.js';

/** The message leaves the URL out, since it may hold a key. */
export function parseUpstream(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new CommitHorizonError(
      'INVALID_OPTION',
      'The upstream must be a URL that starts with http:// or https://.',
    );
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new CommitHorizonError(
      'INVALID_OPTION',
      'The upstream URL must have no credentials, query or fragment. Clients send their own keys.',
    );
  }
  return url;
}

export const basePathOf = (upstream: URL): string => upstream.pathname.replace(/\/+$/, '');

const decoded = (segment: string): string =>
  segment.replace(/%([2-7][\da-f])/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));

/**
 * What follows a route's prefix in a request's target, or undefined if that has another. Escapes and
 * doubled slashes count as a server would read them, so that no spelling reaches a laxer route.
 */
export function afterPrefix(target: string, prefix: string): string | undefined {
  let rest = target;
  for (const wanted of prefix.split('/').slice(1)) {
    const [taken, segment] = /^(?:[/\\]|%2f)+((?:(?!%2f)[^/\\?])*)/i.exec(rest) ?? [];
    if (taken === undefined || decoded(segment!) !== wanted) return undefined;
    rest = rest.slice(taken.length);
  }
  return prefix === '' ? rest : rest.replace(/^(?:[/\\]|%2f)+/i, '/');
}

const listIn = (header: HeaderMap[string]): string[] =>
  String(header ?? '')
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);

function endToEnd(headers: HeaderMap, ...others: string[]): HeaderMap {
  // A body keeps its length and its coding, whatever the Connection header lists.
  const listed = listIn(headers.connection)
    .map((name) => name.toLowerCase())
    .filter((name) => !name.startsWith('content-'));
  return withoutHeaders(headers, [...HOP_BY_HOP, ...listed, ...others]);
}

/** Node undoes `chunked`, and leaves any other. */
const transferCodings = (headers: HeaderMap): string[] =>
  listIn(headers['transfer-encoding']).filter((name) => !/^(?:chunked|identity)$/i.test(name));

export const hasTransferCoding = (headers: HeaderMap): boolean => transferCodings(headers).length > 0;

/** With all that is still to be undone of the body listed in Content-Encoding. */
export function withOneEncoding(headers: HeaderMap): HeaderMap {
  if (!hasTransferCoding(headers)) return headers;
  const codings = [...listIn(headers['content-encoding']), ...transferCodings(headers)];
  return { ...headers, 'content-encoding': codings.join(', '), 'transfer-encoding': 'chunked' };
}

/** Shadow mode asks for what the client asked for, in a coding that can be scanned. */
function readableCodings(accepted: HeaderMap[string]): HeaderMap {
  if (accepted === undefined) return {};
  const offers = listIn(accepted);
  const readable = offers.filter((offer) => canDecode(offer.split(';', 1)[0]!.trim().toLowerCase()));
  return {
    'accept-encoding': readable.length === offers.length ? accepted : readable.join(', ') || 'identity',
  };
}

export function requestHeaders(headers: HeaderMap, isShadow = false): HeaderMap {
  const kept = endToEnd(headers, 'host', 'expect');
  if (headers['transfer-encoding'])
    kept['transfer-encoding'] = [...transferCodings(headers), 'chunked'].join(', ');
  if (isShadow) return { ...kept, ...readableCodings(headers['accept-encoding']) };
  // A range could cut a value in two, and a compressor holds frames back.
  return { ...withoutHeaders(kept, ['range', 'if-range']), 'accept-encoding': 'identity' };
}

export const responseHeaders = (headers: IncomingHttpHeaders): HeaderMap =>
  endToEnd(withOneEncoding(headers), 'accept-ranges', 'alt-svc');

/** What follows an upstream's URL in `url`, or undefined if that is not under it. */
export function afterUpstream({ href }: URL, upstream: URL): string | undefined {
  const base = upstream.origin + basePathOf(upstream);
  const rest = href.slice(base.length);
  return href.startsWith(base) && /^(?:$|[?#]|\/(?!\/))/.test(rest) ? rest : undefined;
}
