import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { CommitHorizonError, describeThrown } from '../core/errors.js';
import { Share } from '../exchange/budget.js';
import { type Reply, upstreamFailed } from '../exchange/http.js';
import { errorReply, wholeReply } from '../exchange/replies.js';
import { isWebSocket, Listener, withOneSlash } from './listener.js';
import type { Route, Routed } from './route.js';
import type { RouteTable } from './routes.js';
import { confinedPath, routablePath } from './target.js';

/** Longer than load balancers keep an idle connection, so that they are the ones to close it. */
const IDLE_CONNECTION_MS = 75_000;
/** The time that clients get to read the error frames of streams that outlast a drain. */
const LAST_WRITE_MS = 1000;
const BACKLOG = 4096;

export interface ServerOptions {
  /** Those in force now. */
  routes(): RouteTable;
  /** Told of each request that the server itself refuses or cannot pass on. */
  onError(error: CommitHorizonError): void;
  metrics?: { contentType: string; metrics(): Promise<string> } | undefined;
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
export class ProxyServer {
  private readonly server = new Listener(
    (request, response) => void this.handle(request, response),
    (request) => isWebSocket(request) && this.route(request, withOneSlash(request.url!)) !== undefined,
  );
  private isDraining = false;

  constructor(private readonly options: ServerOptions) {
    this.server.keepAliveTimeout = IDLE_CONNECTION_MS;
  }

  /** Resolves to the proxy's URL. */
  async listen(host: string, port: number): Promise<string> {
    await once(this.server.listen({ host, port, backlog: BACKLOG }), 'listening');
    // Running out of file descriptors must not end the streams that are open.
    this.server.on('error', (error) =>
      this.options.onError(upstreamFailed('A connection was not accepted', error)),
    );
    const { address, family, port: bound } = this.server.address() as AddressInfo;
    return `http://${family === 'IPv6' ? `[${address}]` : address}:${bound}`;
  }

  /** Stops listening and lets open requests finish. After `drainMs`, `failAll` ends them with an error. */
  async drain(drainMs: number, failAll: () => void): Promise<void> {
    this.isDraining = true;
    let timer = setTimeout(() => {
      failAll();
      timer = setTimeout(() => this.server.closeAllConnections(), LAST_WRITE_MS);
    }, drainMs);
    await new Promise((resolve) => this.server.close(resolve));
    clearTimeout(timer);
  }

  private route(request: IncomingMessage, url = request.url!): (Routed & { route: Route }) | undefined {
    const path = routablePath(url);
    if (path === undefined) return undefined;
    const found = this.options.routes().find(url);
    return found && { ...found, request, path };
  }

  private async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const routed = this.route(request);
    const timeoutMs = routed?.route.timeoutMs ?? IDLE_CONNECTION_MS;
    const release = this.options.routes().use();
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
      const reply = await (routed ? routed.route.answer(routed, upstream) : this.answer(request));
      // A WebSocket has been and gone.
      if (reply === undefined) socket.destroy();
      else await this.send(reply, response, timeoutMs);
    } catch (thrown) {
      // Whatever throws one of our own errors has reported it.
      if (!(thrown instanceof CommitHorizonError || upstream.signal.aborted || socket.destroyed)) {
        const kind = describeThrown(thrown);
        this.options.onError(new CommitHorizonError('INTERNAL', `The proxy threw ${kind}`));
      }
      upstream.abort();
      // What was written still leaves, and the missing last chunk tells the client that more was due.
      // HTTP/1.0 has no chunks, and takes an orderly close for the end of the body.
      if (request.httpVersion === '1.0') socket.resetAndDestroy();
      else socket.destroySoon();
    }
    release();
    // The last bytes may still be waiting for the client.
    if (!response.writableFinished && !socket.destroyed)
      response.setTimeout(timeoutMs, () => this.dropStalled(socket, timeoutMs));
  }

  private dropStalled(socket: Socket, timeoutMs: number): void {
    const message = `The client read nothing for ${timeoutMs} ms`;
    this.options.onError(new CommitHorizonError('LIMIT_EXCEEDED', message));
    socket.destroy();
  }

  /** For a request that no route takes. */
  private async answer(request: IncomingMessage): Promise<Reply> {
    const { metrics } = this.options;
    const path = confinedPath(request.url!);
    if (path === undefined) {
      const message = 'The request target must be a path that starts with one slash and has no dot segments';
      return this.refuse(400, new CommitHorizonError('INVALID_ARGUMENT', message));
    }
    if (path === '/healthz') return this.isDraining ? textReply(503, 'draining\n') : textReply(200, 'ok\n');
    if (path !== '/metrics')
      return this.refuse(
        404,
        new CommitHorizonError('INVALID_ARGUMENT', "No route matches the request's path"),
      );
    if (metrics === undefined) return textReply(404, 'Metrics are off.\n');
    return textReply(200, await metrics.metrics(), metrics.contentType);
  }

  private refuse(status: number, error: CommitHorizonError): Reply {
    this.options.onError(error);
    return errorReply(status, error);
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
      const timer = setTimeout(() => this.dropStalled(socket, timeoutMs), timeoutMs);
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
