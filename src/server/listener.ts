import { IncomingMessage, type RequestListener, Server, ServerResponse } from 'node:http';
import type * as https from 'node:https';
import type { Socket } from 'node:net';
import type { Certificate } from './certificate.js';

/** A connection that was only just accepted may have its first request on the way. */
const FIRST_REQUEST_MS = 500;

const HANDSHAKE_MS = 10_000;

export const isWebSocket = ({ headers }: IncomingMessage): boolean =>
  /websocket/i.test(headers.upgrade ?? '');

export const withOneSlash = (target: string): string => target.replace(/^\/+/, '/');

/** Node gives a listener every upgrade, and before version 24 only this property can choose among them. */
function upgradingIf(accepts: (request: IncomingMessage) => boolean): typeof IncomingMessage {
  const offers = new WeakMap<IncomingMessage, boolean | undefined>();
  class Message extends IncomingMessage {}
  Object.defineProperty(Message.prototype, 'upgrade', {
    set(this: IncomingMessage, isOffered: boolean) {
      if (isOffered && !offers.has(this)) offers.set(this, undefined);
    },
    get(this: IncomingMessage) {
      if (!offers.has(this)) return false;
      offers.set(this, offers.get(this) ?? (this.method === 'CONNECT' || accepts(this)));
      return offers.get(this);
    },
  });
  return Message;
}

/**
 * An HTTP or HTTPS server whose `drain` waits for exactly the responses that are open. Node's `close` cuts one that
 * has ended and is still being sent, and waits for a connection that has never been used.
 */
export class Listener {
  readonly server: Server;
  /** Open responses by connection; undefined until its first request. */
  private readonly responses = new Map<Socket, number | undefined>();
  /** Also those that are upgraded, or still in their TLS handshake. */
  private readonly connections = new Set<Socket>();
  private readonly closed: Promise<void>;
  private isDraining = false;

  /** An upgrade that `acceptsUpgrade` declines is an ordinary request. The response to any other closes its connection. */
  constructor(
    handle: RequestListener,
    acceptsUpgrade: (request: IncomingMessage) => boolean,
    certificate?: Certificate,
  ) {
    const options = { IncomingMessage: upgradingIf(acceptsUpgrade) };
    const server: Server = certificate
      ? new (require('node:https') as typeof https).Server({
          ...options,
          ...certificate,
          handshakeTimeout: HANDSHAKE_MS,
        })
      : new Server(options);
    this.server = server;
    this.closed = new Promise((resolve) => server.once('close', resolve));
    // An upload may take any time, as long as it is not silent.
    server.requestTimeout = 0;
    // `close` calls this.
    server.closeIdleConnections = () => this.closeIdleConnections();
    server.on('connection', (socket) => {
      this.connections.add(socket);
      socket.once('close', () => this.connections.delete(socket));
    });
    server.on(certificate ? 'secureConnection' : 'connection', (socket: Socket) => {
      this.responses.set(socket, undefined);
      socket.once('close', () => {
        this.responses.delete(socket);
        this.stopIfIdle();
      });
      if (this.isDraining) socket.setTimeout(FIRST_REQUEST_MS);
    });
    server.on('request', (request, response) => {
      const { socket } = request;
      socket.setTimeout(0);
      this.count(socket, 1);
      const done = (): void => this.count(socket, -1);
      // Closing on a request that is still coming resets the connection, and may lose the answer.
      response.once('close', () => (request.complete ? done() : request.once('end', done)));
      handle(request, response);
    });
    server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
      socket.on('error', () => {}).setTimeout(0);
      socket.once('end', () => socket.destroySoon());
      // Google's client adds a slash to that of its base URL.
      request.url = withOneSlash(request.url!);
      // Its answer would come in the middle of an earlier request's.
      if (this.responses.get(socket)) return void socket.destroy();
      this.count(socket, 1);
      socket.unshift(head);
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      response.assignSocket(socket);
      response.once('finish', () => socket.resume().destroySoon());
      handle(request, response);
    });
  }

  /** For later connections. */
  useCertificate(certificate: Certificate): void {
    (this.server as https.Server).setSecureContext(certificate);
  }

  /** Resolves once all connections have closed. It listens on for as long as any response is open. */
  drain(): Promise<void> {
    this.isDraining = true;
    this.closeIdleConnections();
    this.stopIfIdle();
    return this.closed;
  }

  stopListening(): void {
    if (this.server.listening) this.server.close();
  }

  closeAllConnections(): void {
    for (const socket of this.connections) socket.destroy();
  }

  private count(socket: Socket, change: number): void {
    if (!this.responses.has(socket)) return;
    const open = (this.responses.get(socket) ?? 0) + change;
    this.responses.set(socket, open);
    if (open === 0 && this.isDraining) socket.destroy();
  }

  private closeIdleConnections(): void {
    for (const [socket, open] of this.responses) {
      if (open === undefined) socket.setTimeout(FIRST_REQUEST_MS);
      else if (open === 0) socket.destroy();
    }
  }

  private stopIfIdle(): void {
    if (!this.isDraining) return;
    for (const open of this.responses.values()) if (open) return;
    this.stopListening();
  }
}
