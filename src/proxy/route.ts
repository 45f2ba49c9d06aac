// One route of the proxy: its upstream, and what happens to a request on the way there and back.

import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { CommitHorizonError } from '../core/errors.js';
import {
  errorReply,
  type HeaderMap,
  isRouteAllowed,
  type Reply,
  upstreamFailed,
  withoutHeaders,
} from '../exchange/http.js';
import type { MaskedRequest } from '../exchange/mask/request.js';
import { ShadowCopy } from '../exchange/shadow-copy.js';
import { type Policy, Transit } from '../exchange/transit.js';
import { copyBody } from '../exchange/user-turn.js';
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
import { Upstream, type UpstreamResponse } from './upstream.js';

export interface RouteOptions {
  /** With no slash at its end, so '' takes every path. */
  prefix: string;
  upstream: URL;
  timeoutMs: number;
  allowUnscanned: readonly string[];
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

/** Masking gave the headers for decoded bytes, and these are the request's own if nothing changed. */
function headersOf(masked: MaskedRequest, { headers: own }: IncomingMessage): HeaderMap {
  const { headers, body, isChanged } = masked;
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
    this.isShadow = policy.options.shadow ?? false;
  }

  /** Rejects only if the client has left. */
  async answer(routed: Routed, upstream: AbortController): Promise<Reply> {
    const transit = this.transitFor(routed);
    try {
      return await this.forward(transit, routed, upstream);
    } catch (thrown) {
      transit.fail(thrown, true);
      throw thrown;
    }
  }

  /** For a WebSocket in shadow mode. */
  tunnel(routed: Routed, client: Duplex): void {
    const { request, target } = routed;
    refuse(this.transitFor(routed), 426, noWebSocket());
    const { upgrade } = request.headers;
    const headers = { ...this.shadowHeaders(request), connection: 'upgrade', upgrade };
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
    const protections = ({ options: { policy } }: Route) => [
      policy.vaults,
      policy.moderator,
      policy.options.ner,
    ];
    const own = protections(this);
    return this.isShadow === other.isShadow && protections(other).every((each, at) => !each || own[at]);
  }

  private transitFor({ request, path, target }: Routed): Transit {
    const upstreamPath = basePathOf(this.options.upstream) + withoutQuery(target);
    return new Transit(this.options.policy, { path, upstreamPath, headers: request.headers });
  }

  private async forward(transit: Transit, routed: Routed, upstream: AbortController): Promise<Reply> {
    const { request, path, target } = routed;
    const { options, isShadow } = this;
    // Any other upgrade is only an offer, and the request goes on without it.
    if (isWebSocket(request)) return refuse(transit, 426, noWebSocket());
    const mayPassUnscanned = [path, withoutQuery(target)].some((each) =>
      isRouteAllowed(options.allowUnscanned, each),
    );
    let body: MaskedRequest['body'] = request;
    let masked: MaskedRequest | undefined;
    if (options.policy.vaults !== undefined) {
      const chunks = request.iterator({ destroyOnReturn: false });
      const head = {
        path: transit.upstreamPath,
        headers: withOneEncoding(request.headers),
        mayPassUnscanned,
      };
      if (isShadow) {
        const copy = copyOfBody(request);
        body = copy.taking(chunks);
        transit.rehearse({ ...head, body: copy });
      } else {
        const result = await this.whileUploading(
          request,
          transit.mask({ ...head, body: chunks, signal: upstream.signal }),
        );
        if (result === undefined) return this.refuseSilent(transit);
        if ('error' in result) {
          // What is left of the body would block the client's connection.
          await chunks.return?.();
          request.resume();
          return result.reply;
        }
        masked = result;
        body = masked.body;
      }
    }
    const enforced = requestHeaders(masked ? headersOf(masked, request) : request.headers);
    const wrongSignature = !options.forwardSigV4 && voidSignature(request, options, enforced, masked);
    const refusal = wrongSignature && refuse(transit, 400, wrongSignature);
    if (refusal && !isShadow) return refusal;

    const headers = isShadow ? this.shadowHeaders(request) : enforced;
    const takeBody = transit.needsBody ? copyBody(request) : undefined;
    upstream.signal.throwIfAborted();
    let response: UpstreamResponse;
    try {
      response = await this.upstream.send(
        { method: request.method!, target, headers },
        body,
        upstream.signal,
      );
    } catch (thrown) {
      if (request.socket.destroyed) upstream.abort();
      upstream.signal.throwIfAborted();
      if (thrown === this.upstream.clientTimeout) return this.refuseSilent(transit);
      const status = thrown === this.upstream.timeout ? 504 : 502;
      return refuse(transit, status, upstreamFailed('The request cannot be passed on', thrown));
    }
    const onUnknown = (): void => options.onUnknown(path);
    const confined = confineLocation(response, {
      requested: this.upstream.urlOf(target),
      mayLeave: mayPassUnscanned,
      targetOf: (url) => options.redirectTarget(url, this),
    });
    return transit.respond({ ...confined, mayPassUnscanned, upstream, onUnknown }, takeBody?.());
  }

  private shadowHeaders({ headers }: IncomingMessage): HeaderMap {
    return requestHeaders(this.options.policy.vaults?.withoutScope(headers) ?? headers, true);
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

  private refuseSilent(transit: Transit): Reply {
    const error = this.upstream.clientTimeout;
    return transit.refuse(error, errorReply(408, error, { connection: 'close' }));
  }
}

/** Once a request has its answer, Node does not tell its reader that the connection has closed. */
function copyOfBody(request: IncomingMessage): ShadowCopy {
  const copy = new ShadowCopy();
  const { socket } = request;
  const giveUp = (): void => void (request.complete || copy.return());
  socket.once('close', giveUp);
  request.once('end', () => socket.off('close', giveUp));
  return copy;
}

function refuse(transit: Transit, status: number, error: CommitHorizonError): Reply {
  return transit.refuse(error, errorReply(status, error));
}
