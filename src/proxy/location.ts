// A client that followed upstream's `Location` would send its request again unmasked, and read a raw answer.

import { CommitHorizonError } from '../core/errors.js';
import type { UpstreamResponse } from '../exchange/http.js';

type Head = Pick<UpstreamResponse, 'status' | 'headers' | 'refusal'>;

export interface Surroundings {
  /** The URL that upstream answered. */
  requested: string;
  /** The request's path is in `allowUnscanned`. */
  mayLeave: boolean;
  /** The target at which the proxy serves a URL, if it does. */
  targetOf(url: URL): string | undefined;
}

/** The message leaves the URL out, since it may hold a key or the request's text. */
const leadsAround = (status: number): CommitHorizonError =>
  new CommitHorizonError(
    'UNSCANNABLE',
    `The upstream's redirect (${status}) would take the client around the proxy. Make its target the upstream, give that a route with the same protection, or list the request's path in allowUnscanned`,
  );

/** The response with a `Location` that leads back to the proxy, or else with a refusal if it is a redirect. */
export function confineLocation<Response extends Head>(
  response: Response,
  { requested, mayLeave, targetOf }: Surroundings,
): Response {
  const { status, headers } = response;
  if (headers.location === undefined) return response;
  const leadingTo = (location: string): Response => ({ ...response, headers: { ...headers, location } });
  const url = URL.parse(String(headers.location), requested);
  const target = url === null ? undefined : targetOf(url);
  if (target !== undefined) return leadingTo(target);
  if (status < 300 || status >= 400 || status === 304) return response;
  // The client would resolve a relative one against the proxy.
  const leaving = url === null ? response : leadingTo(url.href);
  return mayLeave ? leaving : { ...leaving, refusal: leadsAround(status) };
}
