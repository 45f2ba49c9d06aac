import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { CommitHorizonError, describeThrown } from '../core/errors.js';
import { Share } from '../exchange/budget.js';
import { type Reply, upstreamFailed } from '../exchange/http.js';
import { errorReply, wholeReply } from '../exchange/replies.js';
import { clientIdIn } from '../exchange/state.js';
import type { Certificate } from './certificate.js';
import { isWebSocket, Listener, withOneSlash } from './listener.js';
import type { ServerMetrics } from './metrics.js';
import { confinedPath, OWN_PATHS, routablePath, withoutQuery } from './paths.js';
import type { Handler, Routed, Table } from './table.js';

/** Longer than load balancers keep an idle connection, so that they are the ones to close it. */
const IDLE_CONNECTION_MS = 75_000;
/** The time that clients get to read the error frames of streams that outlast a drain. */
const LAST_WRITE_MS = 1000;
const BACKLOG = 4096;
/** The part of a drain in which a load balancer may not have heard of it yet. */
const NOTICE_SHARE = 0.2;

/** As nginx counts a client that leaves before its response. */
const CLIENT_LEFT = 499;

export interface ServerOptions {
  /** The one in force now. */
  table(): Table;
  metrics: ServerMetrics | undefined;
  certificate: Certificate | undefined;
}

const textReply = (status: number, text: string, type = 'text/plain'): Reply =>
  wholeReply(status, { 'content-type': type, 'cache-control': 'no-store' }, Buffer.from(text));

/** A whole body stays in memory until its client has read it. */
function countUntilSent(response: ServerResponse): void {
  const { socket } = response.req;
  if (socket.destroyed) return;
  const share = new Share();
  share.count(response.writableLength);
  const close = (): void => {
    socket.off('close', close);
    share.close();
  };
  response.once('close', close);
  // A pipelined response that has no socket yet never closes.
  if (response.socket === null) socket.once('close', close);
}

/** HTTP in and out. It keeps nothing from one request to the next but connections. */
export class HttpServer {
  private readonly listener: Listener;
  private isDraining = false;
  /** From then on, a request closes the port. */
  private noticeEnd = Number.POSITIVE_INFINITY;

  constructor(private readonly options: ServerOptions) {
    this.listener = new Listener(
      (request, response) => void this.handle(request, response),
      (request) =>
        options.table().forwards &&
        isWebSocket(request) &&
        this.route(request, withOneSlash(request.url!)) !== undefined,
      options.certificate,
    );
    this.listener.server.keepAliveTimeout = IDLE_CONNECTION_MS;
  }

  /** Resolves to its URL. */
  async listen(host: string, port: number): Promise<string> {
    const { server } = this.listener;
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
    // Running out of file descriptors must not end the streams that are open.
    server.on('error', (error) =>
      this.options.table().logError(upstreamFailed('A connection was not accepted', error)),
    );
    const { address, family, port: bound } = server.address() as AddressInfo;
    return `${this.options.certificate ? 'https' : 'http'}://${family === 'IPv6' ? `[${address}]` : address}:${bound}`;
  }

  useCertificate(certificate: Certificate): void {
    this.listener.useCertificate(certificate);
  }

  /** Lets open requests finish, and fails `/readyz` meanwhile. After `drainMs`, `failAll` ends them with an error. */
  async drain(drainMs: number, failAll: () => void): Promise<void> {
    this.isDraining = true;
    this.noticeEnd = performance.now() + NOTICE_SHARE * drainMs;
    let timer = setTimeout(() => {
      this.listener.stopListening();
      failAll();
      timer = setTimeout(() => this.listener.closeAllConnections(), LAST_WRITE_MS);
    }, drainMs);
    await this.listener.drain();
    clearTimeout(timer);
  }

  private route(request: IncomingMessage, url = request.url!): (Routed & { handler: Handler }) | undefined {
    const path = routablePath(url);
    if (path === undefined) return undefined;
    const found = this.options.table().find(url);
    return found && { ...found, request, path };
  }

  private async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!this.options.table().forwards) request.url = withOneSlash(request.url!);
    const routed = this.route(request);
    const timeoutMs = routed?.handler.timeoutMs ?? IDLE_CONNECTION_MS;
    const release = this.options.table().use();
    const isCounted = routed !== undefined || !OWN_PATHS.includes(withoutQuery(request.url!));
    const count = isCounted ? this.options.metrics?.request(routed?.handler.name ?? 'none') : undefined;
    // Its load balancer does not probe. It tries another replica after a refused connection, but not after a 503.
    if (isCounted && performance.now() >= this.noticeEnd) this.listener.stopListening();
    let status = CLIENT_LEFT;
    const upstream = new AbortController();
    const { socket } = request;
    // A pipelined response that has no socket yet never closes, so the socket is watched too.
    const onClose = (): void => {
      socket.off('close', onClose);
      if (!response.writableFinished || !request.complete) upstream.abort();
    };
    response.once('close', onClose);
    if (response.socket === null) socket.once('close', onClose);
    try {
      const reply = await (routed ? routed.handler.answer(routed, upstream) : this.answer(request));
      status = reply?.status ?? 101;
      // A WebSocket has been and gone.
      if (reply === undefined) socket.destroy();
      else await this.send(reply, response, timeoutMs);
    } catch (thrown) {
      // Whatever throws one of our own errors has reported it.
      if (!(thrown instanceof CommitHorizonError || upstream.signal.aborted || socket.destroyed)) {
        const kind = describeThrown(thrown);
        this.log(request, new CommitHorizonError('INTERNAL', `The server threw ${kind}`));
        if (!response.headersSent) status = 500;
      }
      upstream.abort();
      // What was written still leaves, and the missing last chunk tells the client that more was due.
      // HTTP/1.0 has no chunks, and takes an orderly close for the end of the body.
      if (request.httpVersion !== '1.0') socket.destroySoon();
      else if (this.options.certificate) socket.destroy();
      else socket.resetAndDestroy();
    }
    release();
    count?.(status);
    // The last bytes may still be waiting for the client.
    if (!response.writableFinished && !socket.destroyed)
      response.setTimeout(timeoutMs, () => this.dropStalled(response.req, timeoutMs));
  }

  private dropStalled(request: IncomingMessage, timeoutMs: number): void {
    this.log(
      request,
      new CommitHorizonError('LIMIT_EXCEEDED', `The client read nothing for ${timeoutMs} ms`),
    );
    request.socket.destroy();
  }

  /** Returns the id that it is logged under. */
  private log({ url, headers }: IncomingMessage, error: CommitHorizonError): string {
    const id = clientIdIn(headers) ?? randomUUID();
    this.options.table().logRefusal(error, withoutQuery(url!), id);
    return id;
  }

  /** For a request that no handler takes. */
  private async answer(request: IncomingMessage): Promise<Reply> {
    const registry = this.options.metrics?.registry;
    switch (confinedPath(request.url!)) {
      case undefined:
        return this.refuse(
          request,
          400,
          'The request target must be a path that starts with one slash and has no dot segments',
        );
      case '/healthz':
        return this.health([]);
      case '/readyz':
        return this.health(this.isDraining ? [] : await this.options.table().readiness.check());
      case '/metrics':
        if (registry === undefined) return textReply(404, 'Metrics are off.\n');
        return textReply(200, await registry.metrics(), registry.contentType);
      default:
        return this.refuse(request, 404, "No route matches the request's path");
    }
  }

  private health(down: readonly string[]): Reply {
    if (this.isDraining) return textReply(503, 'draining\n');
    return down.length === 0
      ? textReply(200, 'ok\n')
      : textReply(503, down.map((name) => `the ${name} is down\n`).join(''));
  }

  private refuse(request: IncomingMessage, status: number, message: string): Reply {
    const error = new CommitHorizonError('INVALID_ARGUMENT', message);
    return errorReply(status, error, { 'x-request-id': this.log(request, error) });
  }

  private async send(
    { status, headers, body }: Reply,
    response: ServerResponse,
    timeoutMs: number,
  ): Promise<void> {
    if (this.isDraining) response.setHeader('connection', 'close');
    if (body === undefined || body instanceof Uint8Array) {
      response.writeHead(status, headers).end(body);
      if (response.writableLength > response.writableHighWaterMark) countUntilSent(response);
      return;
    }
    // nginx would otherwise collect the frames.
    response.writeHead(status, { ...headers, 'x-accel-buffering': 'no' }).flushHeaders();
    await new Promise<void>((resolve, reject) =>
      body.pipeTo({
        push: (chunk) => void response.write(chunk),
        end: (stop) => (stop === undefined || stop.isTold ? resolve() : reject(stop.error)),
        abort: reject,
        ready: () => (response.writableNeedDrain ? this.drained(response, timeoutMs) : undefined),
      }),
    );
    response.end();
  }

  /** Also resolves if the client leaves. One that reads nothing for `timeoutMs` is dropped. */
  private drained(response: ServerResponse, timeoutMs: number): Promise<void> | undefined {
    const { socket } = response.req;
    if (socket.destroyed) return undefined;
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.dropStalled(response.req, timeoutMs), timeoutMs);
      const settle = (): void => {
        clearTimeout(timer);
        response.off('drain', settle);
        socket.off('close', settle);
        resolve();
      };
      response.on('drain', settle);
      socket.on('close', settle);
    });
  }
}
