import { type RequestListener, Server } from 'node:http';
import type { Socket } from 'node:net';

/** A connection that was only just accepted may have its first request on the way. */
const FIRST_REQUEST_MS = 500;

/**
 * An HTTP server whose `close` waits for exactly the responses that are open. Node's own cuts one that
 * has ended and is still being sent, and waits for a connection that has never been used.
 */
export class Listener extends Server {
  /** Open responses by connection; undefined until its first request. */
  private readonly responses = new Map<Socket, number | undefined>();

  constructor(handle: RequestListener) {
    super();
    this.on('connection', (socket) => {
      this.responses.set(socket, undefined);
      socket.once('close', () => this.responses.delete(socket));
    });
    this.on('request', (request, response) => {
      const { socket } = request;
      socket.setTimeout(0);
      this.count(socket, 1);
      const done = (): void => this.count(socket, -1);
      // Closing on a request that is still coming resets the connection, and may lose the answer.
      response.once('close', () => (request.complete ? done() : request.once('end', done)));
      handle(request, response);
    });
  }

  /** `close` calls this. */
  override closeIdleConnections(): void {
    for (const [socket, open] of this.responses) {
      if (open === undefined) socket.setTimeout(FIRST_REQUEST_MS);
      else if (open === 0) socket.destroy();
    }
  }

  private count(socket: Socket, change: number): void {
    if (!this.responses.has(socket)) return;
    const open = (this.responses.get(socket) ?? 0) + change;
    this.responses.set(socket, open);
    if (open === 0 && !this.listening) socket.destroy();
  }
}
