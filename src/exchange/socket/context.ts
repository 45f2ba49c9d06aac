// What the two directions of a socket's session have in common: its protocol, its exchanges and how it ends.

import { isUtf8 } from 'node:buffer';
import { CommitHorizonError } from '../../core/errors.js';
import type { Work } from '../../core/work.js';
import { locatingMessage, sourceOf } from '../../formats/codecs/envelope.js';
import { protocolOfMessage, protocolOfRoute } from '../../formats/sockets/index.js';
import type { Protocol } from '../../formats/sockets/protocol.js';
import type { JsonObject } from '../../formats/table.js';
import type { JsonNode } from '../../json/node.js';
import { checkingWhole } from '../../stream/media.js';
import type { RequestHead } from '../http.js';
import type { Policy } from '../policy.js';
import { statusOf } from '../replies.js';
import { SocketExchange } from './exchange.js';
import { SocketState } from './shared.js';

/** Requests that the server has not begun to answer. */
const MAX_REQUESTS = 1024;

export type Send = (message: Uint8Array, isBinary: boolean) => void;

export interface SessionHost {
  toClient: Send;
  toServer: Send;
  /** Ends the session for a cause. */
  fail(error: CommitHorizonError): void;
}

export const asMessage = (json: JsonObject): Buffer => Buffer.from(JSON.stringify(json));

export class SessionContext {
  readonly state = new SocketState();
  protocol: Protocol | undefined;
  /** Its path is in `allowUnscanned`. */
  readonly mayPassUnscanned: boolean;
  /** It gathers what belongs to the next response. */
  private next: SocketExchange | undefined = undefined;
  /** Oldest first, each with the key that its response will have. */
  private readonly requests: { key: string; exchange: SocketExchange }[] = [];
  private hasReported = false;

  constructor(
    readonly policy: Policy,
    private readonly head: RequestHead,
    readonly host: SessionHost,
  ) {
    this.protocol = protocolOfRoute(head.upstreamPath ?? head.path ?? '');
    this.mayPassUnscanned = this.exchange.mayPassUnscanned;
  }

  get exchange(): SocketExchange {
    this.next ??= new SocketExchange(this.policy, this.head, this.state);
    return this.next;
  }

  get awaitsResponse(): boolean {
    return this.requests.length > 0;
  }

  /** The next response must not be reported as stopped for what came before it. */
  finishIfStopped(): void {
    if (this.next?.error !== undefined) this.take().finish('ended');
  }

  /** The exchange has a request, which one response with that key will answer. */
  noteRequest(exchange: SocketExchange, key: string): void {
    if (exchange !== this.next) return;
    if (this.requests.push({ key, exchange: this.take() }) > MAX_REQUESTS)
      throw new CommitHorizonError(
        'LIMIT_EXCEEDED',
        `More than ${MAX_REQUESTS} requests await their response`,
      );
  }

  /** For a response that begins. */
  exchangeFor(key: string | undefined): SocketExchange {
    const at = this.requests.findIndex((request) => request.key === key);
    if (at >= 0) return this.requests.splice(at, 1)[0]!.exchange;
    const { exchange } = this;
    this.take();
    return exchange;
  }

  /** The root of a message. Undefined for text that is no JSON, and `binary` for other bytes. Throws past a limit. */
  *reading(message: Uint8Array, isBinary: boolean): Work<JsonNode | 'binary' | undefined> {
    const { limits } = this.policy;
    const root = isUtf8(message) ? yield* locatingMessage(sourceOf(message)) : undefined;
    if (root === undefined && isBinary) return 'binary';
    if (message.length > limits.maxBufferBytes) yield* checkingWhole(limits, 'A message', message);
    if (root === undefined) return undefined;
    this.protocol ??= protocolOfMessage(root);
    if (this.policy.vaults)
      for (const call of this.protocol?.callsIn(root) ?? []) this.state.earlier.noteCall(call);
    return root;
  }

  /** Throws unless a binary message that is no JSON may pass. */
  allowBinary(side: 'client' | 'upstream'): void {
    const message = `The ${side}'s binary message is not JSON, and cannot be scanned. To pass it, list its path in allowUnscanned`;
    if (!this.mayPassUnscanned) throw new CommitHorizonError('UNSCANNABLE', message);
    this.exchange.countUnscanned();
  }

  /** Tells the client in the protocol's way. If it has none, the session ends. */
  tell(
    error: CommitHorizonError,
    direction: 'request' | 'response',
    send: (message: Buffer) => void,
    cause?: JsonNode,
  ): void {
    const refusal = this.protocol?.refusal?.(error, statusOf(error, direction), cause);
    if (refusal === undefined) this.host.fail(error);
    else send(asMessage(refusal));
  }

  /** Files the reports that no response will. A session has one at least. */
  finish(error: CommitHorizonError | undefined): void {
    for (const { exchange } of this.requests.splice(0)) {
      if (error !== undefined) exchange.stop(error, 'response');
      exchange.finish('aborted');
    }
    if (this.next !== undefined && !(this.next.isBlank && this.hasReported)) this.take().finish('ended');
  }

  private take(): SocketExchange {
    const exchange = this.next!;
    this.next = undefined;
    this.hasReported = true;
    return exchange;
  }
}
