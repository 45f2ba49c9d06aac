// One WebSocket between a client and a provider: a series of exchanges with one vault. In shadow mode every message
// passes at once, and a copy takes the way that enforcing would.

import { asOwnError, CommitHorizonError, type ErrorCode } from '../../core/errors.js';
import { MAX_BYTES_WITH_MEDIA } from '../../stream/media.js';
import { Share } from '../budget.js';
import type { RequestHead } from '../http.js';
import type { Policy } from '../policy.js';
import { type Send, SessionContext } from './context.js';
import type { SocketExchange } from './exchange.js';
import { FromClient } from './from-client.js';
import { FromServer } from './from-server.js';
import { Sequence } from './sequence.js';

/** RFC 6455's. The last two are never sent: they stand for a close with no code, and for no close at all. */
export const Close = { goingAway: 1001, internal: 1011, noCode: 1005, abnormal: 1006 } as const;

const CLOSE_CODES: Partial<Record<ErrorCode, number>> = {
  UNSCANNABLE: 1003,
  MALFORMED_FRAME: 1007,
  BLOCKED: 1008,
  INVALID_ARGUMENT: 1008,
  LIMIT_EXCEEDED: 1009,
  OVERLOADED: 1013,
};

export interface Peer {
  send: Send;
  /** Called once at most. */
  close(code: number, reason: string): void;
}

export interface Peers {
  client: Peer;
  server: Peer;
  /** A backlog may have shrunk. */
  onMoved(): void;
  /** Text streams that no format knows. */
  onUnknown?: (() => void) | undefined;
}

export class SocketSession {
  /** The exchange of the request that opens the socket, and of the first response. */
  readonly opening: SocketExchange;
  private readonly context: SessionContext;
  private readonly clientSteps: Sequence;
  private readonly serverSteps: Sequence;
  private readonly fromClient: FromClient;
  private readonly fromServer: FromServer;
  private readonly share = new Share();
  private readonly left = new AbortController();
  readonly isShadow: boolean;
  /** Where the checked messages go. Nowhere in shadow mode. */
  private out: Peers | undefined = undefined;
  private peers: Peers | undefined = undefined;
  /** No more messages are read. */
  private isEnding = false;
  /** Set once the server's last message has been read: how the client is closed when all has left. */
  private closing: { code: number; reason: string; error?: CommitHorizonError | undefined } | undefined =
    undefined;
  private isOver = false;
  private isDraining = false;

  constructor(policy: Policy, head: RequestHead) {
    const onMoved = (): void => this.moved();
    const failIn = (direction: 'request' | 'response') => (thrown: unknown) =>
      this.fail(asOwnError(thrown), direction);
    const signal = AbortSignal.any([this.left.signal, ...(head.signal ? [head.signal] : [])]);
    this.isShadow = policy.isShadow;
    this.context = new SessionContext(
      policy,
      { ...head, signal },
      {
        toClient: (message, isBinary) => this.out?.client.send(message, isBinary),
        toServer: (message, isBinary) => this.out?.server.send(message, isBinary),
        fail: (error) => this.end(error),
      },
    );
    this.opening = this.context.exchange;
    this.clientSteps = new Sequence({ onMoved, onError: failIn('request') });
    this.serverSteps = new Sequence({ onMoved, onError: failIn('response') });
    this.fromClient = new FromClient(this.context, this.clientSteps);
    this.fromServer = new FromServer(this.context, {
      onMoved,
      isBehind: () => this.serverSteps.running !== undefined,
      onUnknown: () => this.peers?.onUnknown?.(),
    });
  }

  /** In bytes. Its side should not be read while there is much of it. */
  get clientBacklog(): number {
    return this.isShadow ? 0 : this.clientSteps.bytes;
  }

  get serverBacklog(): number {
    return this.isShadow ? 0 : this.serverSteps.bytes + this.fromServer.order.bytes;
  }

  /** No message is read until `forwarding`, which is that of the opening request, has resolved. */
  start(peers: Peers, forwarding?: Promise<unknown>): void {
    this.peers = peers;
    this.out = this.isShadow ? undefined : peers;
    const opened = (async () => {
      await forwarding;
      await this.opening.opened();
      const { error } = this.opening;
      if (error !== undefined) this.end(error);
    })();
    this.clientSteps.add(() => opened);
    this.serverSteps.add(() => opened);
  }

  /** The session keeps the bytes. */
  clientSent(message: Uint8Array, isBinary: boolean): void {
    if (this.isShadow) this.peers!.server.send(message, isBinary);
    if (this.isEnding) return;
    this.clientSteps.add(() => this.fromClient.take(message, isBinary), message.length);
    this.count();
  }

  serverSent(message: Uint8Array, isBinary: boolean): void {
    if (this.isShadow) this.peers!.client.send(message, isBinary);
    const { serverSteps, clientSteps, fromServer } = this;
    const isNext = serverSteps.running === undefined;
    if (this.isEnding || (isNext && fromServer.offer(message, isBinary))) return;
    // The copy of a request may be masked only after its answer has come.
    if (this.isShadow) serverSteps.add(() => clientSteps.running);
    serverSteps.add(
      () => (!isNext && fromServer.offer(message, isBinary) ? undefined : fromServer.take(message, isBinary)),
      message.length,
    );
    this.count();
  }

  /** What it has sent still goes to the server. */
  clientClosed(code: number, reason: string): void {
    if (this.isShadow) this.peers!.server.close(code, reason);
    if (this.isOver) return;
    // A client that answers the server's close repeats its reason.
    const own = this.isEnding ? '' : reason;
    this.isEnding = true;
    const leave = async (): Promise<void> => {
      const masked = await this.fromClient.end(own);
      this.out?.server.close(code, masked);
      if (!this.isShadow) return this.finish();
      // The copies of what the server has sent are still read.
      this.serverSteps.add(() => void this.finish());
    };
    this.clientSteps.add(leave);
  }

  serverClosed(code: number, reason: string): void {
    if (this.isShadow) this.peers!.client.close(code, reason);
    if (this.isEnding) return;
    this.isEnding = true;
    this.serverSteps.add(async () => {
      if (code === Close.abnormal)
        this.fail(new CommitHorizonError('UPSTREAM_FAILED', "The upstream's socket broke off"), 'response');
      const redacted = reason === '' ? reason : await this.fromServer.redactReason(reason);
      if (this.isOver) return;
      this.closing ??= { code, reason: redacted };
      this.fromServer.end(undefined);
      this.moved();
    });
  }

  /** Ends each open response as failed, and closes both sides. */
  fail(error: CommitHorizonError, direction: 'request' | 'response', code?: number): void {
    if (this.closing !== undefined || this.isOver) return;
    const { context, fromServer } = this;
    if (!fromServer.hasOpenStream && !context.awaitsResponse) context.exchange.stop(error, direction);
    this.end(error, code);
  }

  /** The process is to stop. A session that loses nothing by it is closed once it has answered all. */
  drain(): void {
    this.isDraining = true;
    this.moved();
  }

  private end(error: CommitHorizonError, code = CLOSE_CODES[error.code] ?? Close.internal): void {
    if (this.closing !== undefined || this.isOver) return;
    this.isEnding = true;
    this.closing = { code, reason: error.message, error };
    this.clientSteps.clear();
    this.serverSteps.clear();
    this.fromClient.abort();
    this.out?.server.close(Close.goingAway, '');
    this.fromServer.end(error);
    queueMicrotask(() => this.moved());
  }

  private count(): void {
    const { clientSteps, serverSteps, fromClient, fromServer } = this;
    const bytes = clientSteps.bytes + serverSteps.bytes + fromClient.heldBytes + fromServer.order.bytes;
    try {
      this.share.resize(bytes);
      if (this.isShadow && bytes > 2 * MAX_BYTES_WITH_MEDIA)
        throw new CommitHorizonError('LIMIT_EXCEEDED', 'Scanning fell 128 MiB behind in shadow mode');
    } catch (thrown) {
      this.fail(asOwnError(thrown), 'request');
    }
  }

  private moved(): void {
    if (this.isOver) return;
    const { context, fromServer, clientSteps, serverSteps } = this;
    this.count();
    this.peers?.onMoved();
    if (!fromServer.isIdle) return;
    if (this.closing !== undefined) {
      this.out?.client.close(this.closing.code, this.closing.reason);
      this.finish();
      return;
    }
    const isBusy = context.awaitsResponse || clientSteps.running || serverSteps.running;
    if (!this.isDraining || isBusy || context.protocol?.requestedKey === undefined) return;
    this.finish();
    for (const peer of [this.peers?.client, this.peers?.server]) peer?.close(Close.goingAway, '');
  }

  private finish(): void {
    if (this.isOver) return;
    this.isOver = this.isEnding = true;
    this.out = undefined;
    this.left.abort();
    this.clientSteps.clear();
    this.serverSteps.clear();
    this.fromClient.abort();
    this.fromServer.abort();
    this.context.finish(this.closing?.error);
    this.share.close();
  }
}
