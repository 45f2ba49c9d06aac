import http, { type Agent, type ClientRequest, IncomingMessage } from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { CommitHorizonError } from '../core/errors.js';
import { type HeaderMap, type UpstreamResponse, upstreamFailed } from '../exchange/http.js';
import { silentClient } from '../server/upload.js';
import { createAgent } from '../services/agent.js';
import { ResponseBody } from './response-body.js';
import { type Accepted, dial, type OpenSocket } from './sockets.js';
import { basePathOf, responseHeaders } from './target.js';

export type Received = Pick<UpstreamResponse, 'status' | 'headers' | 'body'>;

export interface UpstreamRequest {
  method: string;
  /** What follows the route's prefix, with the query. It never chooses the host. */
  target: string;
  headers: HeaderMap;
}

/** It lasts as long as the response, so it must let go of bytes once they are sent. `Readable.from` would not. */
function readableOf(body: Uint8Array | AsyncIterable<Uint8Array>): Readable {
  if (body instanceof Readable) return body;
  if (!(body instanceof Uint8Array)) return Readable.from(body, { objectMode: false });
  const source = new Readable({ read() {} });
  source.push(body);
  source.push(null);
  return source;
}

/** The server of one route. */
export class Upstream {
  private readonly agent: Agent;
  private socketAgent: Agent | undefined = undefined;
  private readonly sockets = new Set<OpenSocket>();
  private isDraining = false;
  /** Each ends an open request with an error. */
  private readonly open = new Set<(error: CommitHorizonError) => void>();
  /** The error of a request that upstream left unanswered, or of a response that stalled. */
  readonly timeout: CommitHorizonError;
  /** The error of a request whose own body stalled. */
  readonly clientTimeout: CommitHorizonError;

  constructor(
    private readonly url: URL,
    private readonly timeoutMs: number,
    log: (line: string) => void,
  ) {
    this.timeout = new CommitHorizonError('UPSTREAM_FAILED', `The upstream sent nothing for ${timeoutMs} ms`);
    this.agent = createAgent(url, { ms: timeoutMs, error: this.timeout }, log);
    this.clientTimeout = silentClient(timeoutMs);
  }

  async send(
    request: UpstreamRequest,
    body: Uint8Array | AsyncIterable<Uint8Array>,
    signal: AbortSignal,
  ): Promise<Received> {
    const source = readableOf(body);
    // Each round uses up a kept connection, and a new one is never tried twice.
    for (;;) {
      const received = await this.attempt(request, source, signal);
      if (received !== undefined) return received;
      signal.throwIfAborted();
    }
  }

  /**
   * Undefined if a kept connection proves closed before anything is written to it. After that, a close may mean that
   * upstream has acted on the request, so it is not sent again.
   */
  private attempt(
    request: UpstreamRequest,
    source: Readable,
    signal: AbortSignal,
  ): Promise<Received | undefined> {
    const outgoing = this.start(request);
    return new Promise((resolve, reject) => {
      let incoming: IncomingMessage | undefined;
      let isUntouched = true;
      let isStale = false;
      const giveUpIfStale = (): boolean => {
        if (isUntouched && outgoing.reusedSocket) {
          isStale = true;
          outgoing.destroy();
          resolve(undefined);
        }
        return isStale;
      };
      const unreachable = (thrown?: unknown): void => {
        if (!giveUpIfStale()) reject(upstreamFailed('The upstream cannot be reached', thrown));
      };
      // What is left of the request's body would block the client's connection.
      const dropRest = (): void => void (isStale || source.unpipe(outgoing).resume());
      // An early response may be over while the request is still being sent.
      const fail = (error: Error): void => {
        isUntouched = false;
        incoming?.destroy(error);
        outgoing.destroy(error);
        // One that has no connection yet would not say so.
        unreachable(error);
        dropRest();
      };
      const forget = this.watch(outgoing, fail);
      signal.addEventListener('abort', () => fail(signal.reason));
      outgoing.on('error', unreachable);
      outgoing.on('close', () => {
        if (incoming === undefined) unreachable();
        forget();
        dropRest();
      });
      outgoing.on('response', (response) => {
        // Some servers say 408 as they close an idle connection.
        if (giveUpIfStale()) return;
        incoming = response;
        resolve(this.receive(response, request));
      });
      // The agent of an outbound proxy sends the head twice if it is written before there is a socket.
      source.on('error', fail).pause();
      const write = (): void => {
        if (outgoing.destroyed || outgoing.socket?.destroyed) return;
        isUntouched = false;
        source.pipe(outgoing);
      };
      // A close that came while the process was busy is seen only when sockets are polled, as between these two.
      outgoing.once('socket', () =>
        outgoing.reusedSocket ? setImmediate(() => setImmediate(write)) : write(),
      );
    });
  }

  /** Opens a WebSocket, or gives the response with which upstream refuses it. */
  async connect(
    request: UpstreamRequest,
    maxPayload: number,
    left: AbortSignal,
  ): Promise<Accepted | Received> {
    const timeout = { ms: this.timeoutMs, error: this.timeout };
    this.socketAgent ??= createAgent(this.url, timeout, () => {}, true);
    const failed = new AbortController();
    const fail = (error: CommitHorizonError): void => failed.abort(error);
    const forward = (): void => failed.abort(left.reason);
    this.open.add(fail);
    left.addEventListener('abort', forward);
    try {
      const url = this.urlOf(request.target).replace(/^http/, 'ws');
      const { headers } = request;
      const answer = await dial({
        url,
        headers,
        agent: this.socketAgent,
        maxPayload,
        timeout,
        signal: failed.signal,
      });
      if (answer instanceof IncomingMessage) return this.receive(answer, request);
      left.removeEventListener('abort', forward);
      return answer;
    } finally {
      this.open.delete(fail);
    }
  }

  /** Resolves once it has closed. Until then `drain` and `failAll` reach it. */
  async keep(socket: OpenSocket): Promise<void> {
    this.sockets.add(socket);
    if (this.isDraining) socket.drain();
    await socket.closed;
    this.sockets.delete(socket);
  }

  drain(): void {
    this.isDraining = true;
    for (const socket of this.sockets) socket.drain();
  }

  urlOf(target: string): string {
    return this.url.origin + this.pathOf(target);
  }

  failAll(error: CommitHorizonError): void {
    for (const fail of this.open) fail(error);
    for (const socket of this.sockets) socket.fail(error);
  }

  close(): void {
    this.agent.destroy();
    this.socketAgent?.destroy();
  }

  private start({ method, target, headers }: UpstreamRequest): ClientRequest {
    const { url, agent, timeoutMs: timeout } = this;
    const path = this.pathOf(target);
    return (url.protocol === 'https:' ? https : http).request(url, { method, path, headers, agent, timeout });
  }

  private pathOf(target: string): string {
    return (basePathOf(this.url) + target).replace(/^(?!\/)/, '/');
  }

  /** Returns what ends the watch. */
  private watch(outgoing: ClientRequest, fail: (error: Error) => void): () => void {
    let hasResponse = false;
    outgoing.once('response', () => {
      hasResponse = true;
    });
    outgoing.on('timeout', () => {
      const awaitsBody =
        outgoing.socket?.connecting === false && !outgoing.writableEnded && outgoing.writableLength === 0;
      fail(awaitsBody && !hasResponse ? this.clientTimeout : this.timeout);
    });
    this.open.add(fail);
    return () => this.open.delete(fail);
  }

  private receive(response: IncomingMessage, { method }: UpstreamRequest): Received {
    const status = response.statusCode!;
    const headers = responseHeaders(response.headers);
    // The reader gets the error. Until there is one, it must not be an uncaught exception.
    response.on('error', () => {});
    if (method === 'HEAD' || status === 204 || status === 304) {
      response.resume();
      return { status, headers, body: undefined };
    }
    return { status, headers, body: new ResponseBody(response) };
  }
}
