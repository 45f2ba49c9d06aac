import type { IncomingHttpHeaders } from 'node:http';
import { CommitHorizonError } from '../../errors.js';
import { type HeaderMap, HOP_BY_HOP, withoutHeaders } from '../exchange.js';

/** A dot segment in any spelling that some server resolves. */
const DOT_SEGMENT = /(?:[/\\]|%(?:25)*(?:2f|5c))(?:\.|%(?:25)*2e){1,2}(?:$|[/\\;#]|%(?:25)*(?:2f|5c|3b|00))/i;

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

/** The path of a request's target, or undefined if appending the target could leave the upstream's URL. */
export function confinedPath(target: string): string | undefined {
  const path = target.split('?', 1)[0]!;
  return /^\/(?![/\\])[^#]*$/.test(path) && !DOT_SEGMENT.test(path) ? path : undefined;
}

function endToEnd(headers: IncomingHttpHeaders, ...others: string[]): HeaderMap {
  // A body keeps its length and its coding, whatever the Connection header lists.
  const listed = (headers.connection ?? '')
    .toLowerCase()
    .split(/\s*,\s*/)
    .filter((name) => !name.startsWith('content-'));
  return withoutHeaders(headers, [...HOP_BY_HOP, ...listed, ...others]);
}

export function requestHeaders(headers: IncomingHttpHeaders): HeaderMap {
  return {
    // A range could cut a value in two, so the whole body is asked for.
    ...endToEnd(headers, 'host', 'expect', 'range', 'if-range'),
    // A compressor holds frames back.
    'accept-encoding': 'identity',
    ...(headers['transfer-encoding'] && { 'transfer-encoding': 'chunked' }),
  };
}

/** `requested` is the URL that upstream answered. */
export function responseHeaders(headers: IncomingHttpHeaders, upstream: URL, requested: string): HeaderMap {
  const kept = endToEnd(headers, 'accept-ranges', 'alt-svc');
  if (headers.location === undefined || !URL.canParse(headers.location, requested)) return kept;
  // A client that followed a redirect to the upstream's own address would go round the proxy.
  const { href } = new URL(headers.location, requested);
  const base = upstream.origin + basePathOf(upstream);
  const target = href.slice(base.length);
  return href.startsWith(base) && /^\/(?!\/)/.test(target) ? { ...kept, location: target } : kept;
}
