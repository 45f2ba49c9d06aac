// One route of the proxy: its upstream, and what happens to a request on the way there and back.

import type { IncomingMessage } from 'node:http';
import type { CommitHorizonError } from '../core/errors.js';
import { Exchange } from '../exchange/exchange.js';
import {
  type Forward,
  type HeaderMap,
  type Reply,
  type RequestHead,
  upstreamFailed,
  withoutHeaders,
} from '../exchange/http.js';
import type { Policy } from '../exchange/policy.js';
import { errorReply } from '../exchange/replies.js';
import { SocketSession } from '../exchange/socket/session.js';
import { isWebSocket } from '../server/listener.js';
import { withoutQuery } from '../server/paths.js';
import type { Handler, Routed } from '../server/table.js';
import { chunksOf, discardRest, whileUploading } from '../server/upload.js';
import { confineLocation } from './location.js';
import { voidSignature } from './signature.js';
import { type Accepted, handshakeError, join } from './sockets.js';
import { afterUpstream, basePathOf, hasTransferCoding, requestHeaders, withOneEncoding } from './target.js';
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

/** Shadow mode passes a message that is too long to be scanned. */
const MAX_PAYLOAD_IN_SHADOW = 2 ** 30;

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

export class Route implements Handler {
  readonly name: string;
  readonly upstream: Upstream;
  readonly timeoutMs: number;
  readonly isShadow: boolean;

  constructor(private readonly options: RouteOptions) {
    const { upstream, timeoutMs, log, policy } = options;
    this.upstream = new Upstream(upstream, timeoutMs, log);
    this.name = options.prefix || '/';
    this.timeoutMs = timeoutMs;
    this.isShadow = policy.isShadow;
  }

  /** Undefined for a WebSocket, once that has closed. Rejects only if the client has left. */
  async answer(routed: Routed, upstream: AbortController): Promise<Reply | undefined> {
    const { policy } = this.options;
    const head = this.headOf(routed);
    // Any other upgrade is only an offer, and the request goes on without it.
    const session = isWebSocket(routed.request) ? new SocketSession(policy, head) : undefined;
    const exchange = session?.opening ?? new Exchange(policy, { ...head, signal: upstream.signal });
    try {
      return await this.forward(exchange, routed, upstream, session);
    } catch (thrown) {
      exchange.fail(thrown, true);
      throw thrown;
    }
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

  private headOf({ request, path, target }: Routed): RequestHead {
    const routePath = withoutQuery(target);
    const upstreamPath = basePathOf(this.options.upstream) + routePath;
    const headers = withOneEncoding(request.headers);
    const query = target.slice(routePath.length + 1);
    return { method: request.method, query, path, routePath, upstreamPath, headers };
  }

  private async forward(
    exchange: Exchange,
    routed: Routed,
    upstream: AbortController,
    session: SocketSession | undefined,
  ): Promise<Reply | undefined> {
    const { request, path } = routed;
    const { options, isShadow, timeoutMs } = this;
    const badHandshake = session && handshakeError(request);
    if (badHandshake) return refuse(exchange, 400, badHandshake);
    let chunks: NodeJS.AsyncIterator<Uint8Array> | undefined;
    const open = (): AsyncIterable<Uint8Array> => {
      chunks = chunksOf(request);
      return chunks;
    };
    const forward = await (session
      ? exchange.forward(undefined)
      : whileUploading(request, timeoutMs, exchange.forward({ open, isReusable: false })));
    if (forward === undefined) return this.refuseSilent(exchange);
    if ('error' in forward) {
      discardRest(request, chunks);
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
    const outgoing = { method: request.method!, target, headers };
    const maxPayload = isShadow ? MAX_PAYLOAD_IN_SHADOW : options.policy.limits.maxBytesWithMedia;
    let response: Received | Accepted;
    try {
      response = await (session
        ? this.upstream.connect(outgoing, maxPayload, upstream.signal)
        : this.upstream.send(outgoing, forward.body ?? request, upstream.signal));
    } catch (thrown) {
      if (request.socket.destroyed) upstream.abort();
      upstream.signal.throwIfAborted();
      if (thrown === this.upstream.clientTimeout) return this.refuseSilent(exchange);
      const status = thrown === this.upstream.timeout ? 504 : 502;
      return refuse(exchange, status, upstreamFailed('The request cannot be passed on', thrown));
    }
    const onUnknown = (): void => options.onUnknown(path);
    if ('socket' in response) {
      const socket = join(request, response, { session: session!, maxPayload, timeoutMs, onUnknown });
      if (socket === undefined) exchange.fail(undefined, true);
      else await this.upstream.keep(socket);
      return undefined;
    }
    const confined = confineLocation(response, {
      requested: this.upstream.urlOf(target),
      mayLeave: exchange.mayPassUnscanned,
      targetOf: (url) => options.redirectTarget(url, this),
    });
    return exchange.respond({ ...confined, upstream, onUnknown });
  }

  private refuseSilent(exchange: Exchange): Reply {
    const error = this.upstream.clientTimeout;
    return exchange.refuse(error, errorReply(408, error, { connection: 'close' }));
  }
}

function refuse(exchange: Exchange, status: number, error: CommitHorizonError): Reply {
  return exchange.refuse(error, errorReply(status, error));
}
