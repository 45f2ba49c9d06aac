// Joins two sockets of the `ws` package to a session. Neither is read faster than the other takes its messages.

import { CommitHorizonError, systemCode } from '../../core/errors.js';
import type { RelayedSocket } from './relayed-socket.js';
import { Close, type Peer, type SocketSession } from './session.js';

export interface RelayOptions {
  /** A side that takes nothing for this long is dropped. */
  stallMs: number;
  /** The forwarding of the opening request, if that is not over. */
  forwarding?: Promise<unknown>;
  onUnknown?: () => void;
}

const State = { connecting: 0, open: 1, closed: 3 } as const;
/** In bytes. A side is not read while more of its messages wait. */
const HIGH_WATER = 1024 * 1024;
const MAX_REASON_BYTES = 123;
const TEXT = { binary: false };
const BINARY = { binary: true };

const fitted = (reason: string): string =>
  reason.slice(0, new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES)).read);

class Side implements Peer {
  isPaused = false;
  private isClosing = false;
  private stall: NodeJS.Timeout | undefined = undefined;
  /** What is to be done once it has opened. */
  private early: (() => void)[] = [];
  private earlyBytes = 0;

  constructor(
    private readonly socket: RelayedSocket,
    private readonly stallMs: number,
    private readonly onMoved: () => void,
    private readonly onStall: () => void,
  ) {
    socket.binaryType = 'nodebuffer';
    socket.on('open', () => {
      this.earlyBytes = 0;
      for (const step of this.early.splice(0)) step();
      onMoved();
    });
    socket.on('close', () => {
      clearTimeout(this.stall);
      this.isClosing = true;
      this.early = [];
    });
  }

  /** In bytes. */
  get unsent(): number {
    return this.isClosing ? 0 : this.socket.bufferedAmount + this.earlyBytes;
  }

  readonly send = (message: Uint8Array, isBinary: boolean): void => {
    const { socket } = this;
    if (socket.readyState === State.connecting) {
      this.early.push(() => this.send(message, isBinary));
      this.earlyBytes += message.length;
    }
    if (socket.readyState !== State.open) return;
    socket.send(message, isBinary ? BINARY : TEXT, this.sent);
    if (this.stall === undefined && socket.bufferedAmount > 0)
      this.stall = setTimeout(this.onStall, this.stallMs);
  };

  close(code: number, reason: string): void {
    const { socket } = this;
    if (this.isClosing) return;
    if (socket.readyState === State.connecting && this.early.length > 0 && code !== Close.abnormal) {
      this.early.push(() => this.close(code, reason));
      return;
    }
    this.isClosing = true;
    // Its answer to the close must be read.
    this.setPaused(false);
    if (code === Close.abnormal) socket.terminate();
    else if (code === Close.noCode) socket.close();
    else socket.close(code, fitted(reason));
  }

  setPaused(wanted: boolean): void {
    const isPaused = wanted && !this.isClosing;
    if (isPaused === this.isPaused) return;
    this.isPaused = isPaused;
    if (isPaused) this.socket.pause();
    else this.socket.resume();
  }

  private readonly sent = (): void => {
    if (this.stall === undefined) return;
    if (this.socket.bufferedAmount > 0) this.stall.refresh();
    else this.stall = void clearTimeout(this.stall);
    this.onMoved();
  };
}

/** `ws` closes a socket by itself after these. Its messages quote nothing. */
function errorOf(thrown: Error, side: string): CommitHorizonError {
  const code = systemCode(thrown);
  if (code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH')
    return new CommitHorizonError('LIMIT_EXCEEDED', `The ${side}'s message passed the socket's limit`);
  const kind = code?.startsWith('WS_') ? 'MALFORMED_FRAME' : 'UPSTREAM_FAILED';
  return new CommitHorizonError(kind, `The ${side}'s socket failed${code ? ` (${code})` : ''}`);
}

/** Returns what must be called after anything else is sent to a side. */
export function relay(
  session: SocketSession,
  clientSocket: RelayedSocket,
  serverSocket: RelayedSocket,
  { stallMs, forwarding, onUnknown }: RelayOptions,
): () => void {
  const regulate = (): void => {
    // A client that is only refused gets messages too.
    client.setPaused(session.clientBacklog + server.unsent > HIGH_WATER || client.unsent > 128 * HIGH_WATER);
    server.setPaused(session.serverBacklog + client.unsent > HIGH_WATER);
  };
  const sideOf = (socket: RelayedSocket, name: string, direction: 'request' | 'response'): Side => {
    socket.on('error', (thrown) => session.fail(errorOf(thrown, name), direction));
    return new Side(socket, stallMs, regulate, () => {
      session.fail(
        new CommitHorizonError('LIMIT_EXCEEDED', `The ${name} read nothing for ${stallMs} ms`),
        direction,
        Close.internal,
      );
      socket.terminate();
    });
  };
  const client = sideOf(clientSocket, 'client', 'request');
  const server = sideOf(serverSocket, 'upstream', 'response');
  session.start({ client, server, onMoved: regulate, onUnknown }, forwarding);
  clientSocket.on('message', (message, isBinary) => {
    session.clientSent(message as Buffer, isBinary);
    regulate();
  });
  serverSocket.on('message', (message, isBinary) => {
    session.serverSent(message as Buffer, isBinary);
    regulate();
  });
  clientSocket.on('close', (code, reason) => session.clientClosed(code, String(reason)));
  serverSocket.on('close', (code, reason) => session.serverClosed(code, String(reason)));
  if (clientSocket.readyState === State.closed) session.clientClosed(Close.abnormal, '');
  if (serverSocket.readyState === State.closed) session.serverClosed(Close.abnormal, '');
  return regulate;
}
