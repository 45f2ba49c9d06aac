// One route of the proxy: its upstream, and what happens to a request on the way there and back.

import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { CommitHorizonError } from '../core/errors.js';
import { Exchange } from '../exchange/exchange.js';
import {
  type Forward,
  type HeaderMap,
  type Reply,
  upstreamFailed,
  withoutHeaders,
} from '../exchange/http.js';
import type { Policy } from '../exchange/policy.js';
import { errorReply } from '../exchange/replies.js';
import { isWebSocket } from './listener.js';
import { confineLocation } from './location.js';
import { voidSignature } from './signature.js';
import {
  afterUpstream,
  basePathOf,
  hasTransferCoding,
  requestHeaders,
  withOneEncoding,
  withoutQuery,
} from './target.js';
import { type Received, Upstream } from './upstream.js';

export interface RouteOptions {
  /** With no slash at its end, so '' takes every path. */
  prefix: string;
  upstream: URL;
  timeoutMs: number;
  forwardSigV4: boolean;
  policy: Policy;
  log(line: string): void;
  /** Told of each response that streams text which no format knows. */
  onUnknown(path: string): void;
  /** Where a client that this route redirects finds a URL on the proxy. */
  redirectTarget(url: URL, from: Route): string | undefined;
}

/** A request that has found its route. */
export interface Routed {
  request: IncomingMessage;
  /** As the client wrote it. */
  path: string;
  /** What follows the prefix, with the query. */
  target: string;
}

const noWebSocket = (): CommitHorizonError =>
  new CommitHorizonError('UNSCANNABLE', 'A WebSocket cannot be scanned. Send the request over HTTP');

/** The exchange had the headers for decoded bytes. The request keeps its own codings if nothing changed. */
function headersOf({ headers, body, isChanged }: Forward, { headers: own }: IncomingMessage): HeaderMap {
  if (headers === undefined) return own;
  if (!isChanged && hasTransferCoding(own)) {
    const codings = Object.entries(own).filter(([name]) => /^(?:content|transfer)-encoding$/.test(name));
    return { ...withoutHeaders(headers, ['content-encoding']), ...Object.fromEntries(codings) };
  }
  if (!(body instanceof Uint8Array) || body.length === 0) return headers;
  return { ...withoutHeaders(headers, ['transfer-encoding']), 'content-length': String(body.length) };
}

export class Route {
  readonly upstream: Upstream;
  readonly timeoutMs: number;
  readonly isShadow: boolean;

  constructor(private readonly options: RouteOptions) {
    const { upstream, timeoutMs, log, policy } = options;
    this.upstream = new Upstream(upstream, timeoutMs, log);
    this.timeoutMs = timeoutMs;
    this.isShadow = policy.isShadow;
  }

  /** Rejects only if the client has left. */
  async answer(routed: Routed, upstream: AbortController): Promise<Reply> {
    const exchange = this.open(routed, upstream.signal);
    try {
      return await this.forward(exchange, routed, upstream);
    } catch (thrown) {
      exchange.fail(thrown, true);
      throw thrown;
    }
  }

  /** For a WebSocket in shadow mode. */
  tunnel(routed: Routed, client: Duplex): void {
    const { request, target } = routed;
    const exchange = this.open(routed);
    refuse(exchange, 426, noWebSocket());
    const { upgrade } = request.headers;
    const own = exchange.withoutScope(request.headers) ?? request.headers;
    const headers = { ...requestHeaders(own, true), connection: 'upgrade', upgrade };
    this.upstream.tunnel({ method: request.method!, target, headers }, client);
  }

  /** The request target under this route's prefix that stands for a URL, if that is under its upstream. */
  targetOf(url: URL): string | undefined {
    const { prefix, upstream } = this.options;
    const rest = afterUpstream(url, upstream);
    return rest === undefined ? undefined : (prefix + rest).replace(/^(?!\/)/, '/');
  }

  /** It has each protection that `other` has. A dry run neither starts nor ends by a redirect. */
  canStandIn(other: Route): boolean {
    const protections = ({ options: { policy } }: Route) => [policy.vaults, policy.moderator, policy.ner];
    const own = protections(this);
    return this.isShadow === other.isShadow && protections(other).every((each, at) => !each || own[at]);
  }

  private open({ request, path, target }: Routed, signal?: AbortSignal): Exchange {
    const routePath = withoutQuery(target);
    const upstreamPath = basePathOf(this.options.upstream) + routePath;
    const headers = withOneEncoding(request.headers);
    const query = target.slice(routePath.length + 1);
    return new Exchange(this.options.policy, {
      method: request.method,
      query,
      path,
      routePath,
      upstreamPath,
      headers,
      signal,
    });
  }

  private async forward(exchange: Exchange, routed: Routed, upstream: AbortController): Promise<Reply> {
    const { request, path } = routed;
    const { options, isShadow } = this;
    // Any other upgrade is only an offer, and the request goes on without it.
    if (isWebSocket(request)) return refuse(exchange, 426, noWebSocket());
    let chunks: NodeJS.AsyncIterator<Uint8Array> | undefined;
    const open = (): AsyncIterable<Uint8Array> => {
      chunks = chunksOf(request);
      return chunks;
    };
    const forward = await this.whileUploading(request, exchange.forward({ open, isReusable: false }));
    if (forward === undefined) return this.refuseSilent(exchange);
    if ('error' in forward) {
      // What is left of the body would block the client's connection. A read may be waiting for it.
      void Promise.resolve(chunks?.return?.()).then(
        () => request.resume(),
        () => {},
      );
      return forward.reply;
    }
    const target =
      forward.query === undefined ? routed.target : `${withoutQuery(routed.target)}?${forward.query}`;
    const own = headersOf(forward, request);
    const enforced = requestHeaders(own);
    const wrongSignature = !options.forwardSigV4 && voidSignature(request, options, enforced, forward);
    const refusal = wrongSignature && refuse(exchange, 400, wrongSignature);
    if (refusal && !isShadow) return refusal;

    const headers = isShadow ? requestHeaders(own, true) : enforced;
    upstream.signal.throwIfAborted();
    let response: Received;
    try {
      response = await this.upstream.send(
        { method: request.method!, target, headers },
        forward.body ?? request,
        upstream.signal,
      );
    } catch (thrown) {
      if (request.socket.destroyed) upstream.abort();
      upstream.signal.throwIfAborted();
      if (thrown === this.upstream.clientTimeout) return this.refuseSilent(exchange);
      const status = thrown === this.upstream.timeout ? 504 : 502;
      return refuse(exchange, status, upstreamFailed('The request cannot be passed on', thrown));
    }
    const onUnknown = (): void => options.onUnknown(path);
    const confined = confineLocation(response, {
      requested: this.upstream.urlOf(target),
      mayLeave: exchange.mayPassUnscanned,
      targetOf: (url) => options.redirectTarget(url, this),
    });
    return exchange.respond({ ...confined, upstream, onUnknown });
  }

  /** For a body that is read here, where no connection to upstream times out. Undefined if the client went silent. */
  private async whileUploading<Result>(
    request: IncomingMessage,
    reading: Promise<Result>,
  ): Promise<Result | undefined> {
    const { socket } = request;
    const silence = new Promise<undefined>((resolve) => {
      if (!request.complete)
        request.once('end', () => socket.setTimeout(0)).setTimeout(this.timeoutMs, () => resolve(undefined));
    });
    try {
      return await Promise.race([reading, silence]);
    } finally {
      request.removeAllListeners('timeout');
      socket.setTimeout(0);
    }
  }

  private refuseSilent(exchange: Exchange): Reply {
    const error = this.upstream.clientTimeout;
    return exchange.refuse(error, errorReply(408, error, { connection: 'close' }));
  }
}

/** Once a request has its answer, Node does not tell its reader that the connection has closed. */
function chunksOf(request: IncomingMessage): NodeJS.AsyncIterator<Uint8Array> {
  const { socket } = request;
  const giveUp = (): void => void (request.complete || request.destroy());
  socket.once('close', giveUp);
  request.once('end', () => socket.off('close', giveUp));
  return request.iterator({ destroyOnReturn: false });
}

function refuse(exchange: Exchange, status: number, error: CommitHorizonError): Reply {
  return exchange.refuse(error, errorReply(status, error));
}
