// A client's messages on their way to the server. One that cannot be masked is refused, and is not sent.

import { asBuffer } from '../../core/decode.js';
import { CommitHorizonError } from '../../core/errors.js';
import { atOnce, inSlices, resultOf, type Work } from '../../core/work.js';
import { latin1View, startsLikeJson } from '../../formats/codecs/envelope.js';
import { choosingRequestFormat, unknownRequest } from '../../formats/requests.js';
import { guessPiece } from '../../formats/sockets/pieces.js';
import type { JsonNode } from '../../json/node.js';
import { LARGE_BYTES } from '../../stream/media.js';
import type { JsonRequest } from '../exchange.js';
import type { SessionContext } from './context.js';
import type { SocketExchange } from './exchange.js';
import { type ClientMessage, type End, HeldPieces, type PieceMessage } from './held-pieces.js';
import type { Sequence } from './sequence.js';

/** Nothing need mark the end of a text in pieces, and the client may be waiting for its answer. */
const SILENCE_MS = 500;

const isBrokenJson = ({ bytes, root }: ClientMessage): boolean =>
  root === undefined && startsLikeJson(latin1View(bytes.subarray(0, LARGE_BYTES)));

export class FromClient {
  private readonly pieces: HeldPieces;
  private silence: NodeJS.Timeout | undefined = undefined;
  private isAborted = false;

  /** All calls but `abort` must be steps of `steps`. */
  constructor(
    private readonly session: SessionContext,
    private readonly steps: Sequence,
  ) {
    this.pieces = new HeldPieces(session);
  }

  get heldBytes(): number {
    return this.pieces.bytes;
  }

  /** Undefined if it has been dealt with at once. Throws what ends the session. */
  take(bytes: Uint8Array, isBinary: boolean): Promise<void> | undefined {
    const { session } = this;
    const reading = session.reading(bytes, isBinary);
    const take = (root: JsonNode | 'binary' | undefined): Promise<void> | undefined => {
      if (root === 'binary') session.allowBinary('client');
      else if (root !== undefined && session.protocol?.isMedia(root)) session.exchange.countMedia();
      else return this.takeText({ bytes: asBuffer(bytes), isBinary, root });
      session.host.toServer(bytes, isBinary);
      return undefined;
    };
    return bytes.length > LARGE_BYTES ? inSlices(reading).then(take) : take(atOnce(reading));
  }

  /** The client has closed. Sends what waits, and gives the reason as the server may get it. */
  async end(reason: string): Promise<string> {
    const { session } = this;
    if (session.policy.vaults === undefined) return reason;
    if (this.pieces.first !== undefined) await this.release('cut');
    if (reason === '') return reason;
    const { exchange } = session;
    try {
      return (await maskText(exchange, reason)) ?? reason;
    } catch (thrown) {
      exchange.stop(thrown, 'request');
      return '';
    }
  }

  /** What waits is never sent. */
  abort(): void {
    this.isAborted = true;
    clearTimeout(this.silence);
  }

  private async takeText(message: ClientMessage): Promise<void> {
    const { session, pieces } = this;
    if (session.policy.vaults === undefined) return this.forward(message);
    const piece = this.pieceIn(message);
    const isLast = message.root !== undefined && session.protocol?.endsText?.(message.root) === true;
    if (piece === undefined) {
      if (isLast || pieces.first !== undefined) await this.release(isLast ? 'complete' : 'cut');
      return this.forward(message);
    }
    if (pieces.first !== undefined && pieces.isOther(piece)) await this.release(isLast ? 'complete' : 'cut');
    pieces.add(piece);
    await this.release(isLast ? 'complete' : undefined);
  }

  private pieceIn(message: ClientMessage): PieceMessage | undefined {
    const { protocol } = this.session;
    const { root, bytes } = message;
    if (root === undefined) {
      const isText = protocol === undefined && bytes.length > 0 && !isBrokenJson(message);
      return isText ? { ...message, text: bytes.toString(), node: undefined, isGuess: true } : undefined;
    }
    const piece = protocol ? protocol.pieceIn?.(root) : guessPiece(root);
    return piece?.node.text ? { ...message, ...piece, text: piece.node.text } : undefined;
  }

  private async release(end: End | undefined): Promise<void> {
    const { pieces } = this;
    const { first } = pieces;
    clearTimeout(this.silence);
    this.silence = undefined;
    const messages = await pieces.take(end).catch((thrown) => this.refuse(thrown, first?.root));
    for (const message of messages ?? []) if (!this.isAborted) await this.forward(message);
    if (pieces.first === undefined || this.isAborted) return;
    // A piece that was waiting for its step has ended the silence.
    const step = (): Promise<void> | undefined => (this.silence === timer ? this.release('cut') : undefined);
    const timer = setTimeout(() => this.steps.add(step), SILENCE_MS);
    this.silence = timer;
  }

  private async forward(message: ClientMessage): Promise<void> {
    const { session } = this;
    const { exchange, protocol, host } = session;
    const { bytes, isBinary, root } = message;
    let masked: Buffer | undefined;
    try {
      masked = await (root
        ? maskJson(session, exchange, message, root)
        : maskPlain(session, exchange, message));
    } catch (thrown) {
      return this.refuse(thrown, root, exchange);
    }
    const key = root && protocol?.requestedKey?.(root);
    if (key !== undefined) session.noteRequest(exchange, key);
    host.toServer(masked ?? bytes, isBinary);
  }

  private refuse(thrown: unknown, root: JsonNode | undefined, exchange?: SocketExchange): void {
    const { session } = this;
    const error = (exchange ?? session.exchange).stop(thrown, 'request');
    session.finishIfStopped();
    session.tell(error, 'request', (refusal) => session.host.toClient(refusal, false), root);
  }
}

function* describing({ protocol, policy }: SessionContext, bytes: Buffer, root: JsonNode): Work<JsonRequest> {
  const table =
    protocol?.request ?? (yield* choosingRequestFormat(policy.scanner.formats.requests, root, ''));
  const history = protocol?.history ? yield* resultOf(protocol.history(root)) : {};
  // Its placeholders are needed back in calls and transcripts, even if the answer is spoken.
  return { read: () => bytes, format: { ...table, isRendered: false }, history };
}

async function maskJson(
  session: SessionContext,
  exchange: SocketExchange,
  { bytes, readText }: ClientMessage,
  root: JsonNode,
): Promise<Buffer | undefined> {
  const request = await inSlices(describing(session, bytes, root));
  const startsAnew = session.protocol?.requestedKey !== undefined && !request.history.earlier?.length;
  return exchange.forwardMessage(request, { goesOn: !startsAnew, root, readText });
}

async function maskPlain(
  { policy }: SessionContext,
  exchange: SocketExchange,
  message: ClientMessage,
): Promise<Buffer | undefined> {
  if (policy.vaults === undefined) return undefined;
  if (isBrokenJson(message))
    throw new CommitHorizonError('MALFORMED_FRAME', 'The message is broken JSON, so it cannot be masked');
  const masked = await maskText(exchange, message.bytes.toString());
  return masked === undefined ? undefined : Buffer.from(masked);
}

/** Undefined if nothing changes. */
async function maskText(exchange: SocketExchange, text: string): Promise<string | undefined> {
  const json = Buffer.from(JSON.stringify({ messages: [text] }));
  const request = { read: () => json, format: unknownRequest, history: {} };
  const masked = await exchange.forwardMessage(request, { goesOn: true });
  return masked && JSON.parse(masked.toString()).messages[0];
}
