// A client's message on its way to the server. One that cannot be masked is refused, and is not sent.

import { asBuffer } from '../../core/decode.js';
import { CommitHorizonError } from '../../core/errors.js';
import { atOnce, inSlices, resultOf, type Work } from '../../core/work.js';
import { latin1View, startsLikeJson } from '../../formats/codecs/envelope.js';
import { choosingRequestFormat, unknownRequest } from '../../formats/requests.js';
import type { JsonNode } from '../../json/node.js';
import { LARGE_BYTES } from '../../stream/media.js';
import type { JsonRequest } from '../exchange.js';
import type { SessionContext } from './context.js';
import type { SocketExchange } from './exchange.js';

/** Undefined if it has been dealt with at once. Throws what ends the session. */
export function fromClient(
  session: SessionContext,
  message: Uint8Array,
  isBinary: boolean,
): Promise<void> | undefined {
  const reading = session.reading(message, isBinary);
  const take = (root: JsonNode | 'binary' | undefined): Promise<void> | undefined => {
    if (root === 'binary') session.allowBinary('client');
    else if (root !== undefined && session.protocol?.isMedia(root)) session.exchange.countMedia();
    else return forward(session, asBuffer(message), isBinary, root);
    session.host.toServer(message, isBinary);
    return undefined;
  };
  return message.length > LARGE_BYTES ? inSlices(reading).then(take) : take(atOnce(reading));
}

async function forward(
  session: SessionContext,
  message: Buffer,
  isBinary: boolean,
  root: JsonNode | undefined,
): Promise<void> {
  const { exchange, protocol, host } = session;
  let masked: Buffer | undefined;
  try {
    masked = root
      ? await maskJson(session, exchange, message, root)
      : await maskText(session, exchange, message);
  } catch (thrown) {
    const error = exchange.stop(thrown, 'request');
    session.finishIfStopped();
    session.tell(error, 'request', (refusal) => host.toClient(refusal, false), root);
    return;
  }
  const key = root && protocol?.requestedKey?.(root);
  if (key !== undefined) session.noteRequest(exchange, key);
  host.toServer(masked ?? message, isBinary);
}

function* describing(
  { protocol, policy }: SessionContext,
  message: Buffer,
  root: JsonNode,
): Work<JsonRequest> {
  const table =
    protocol?.request ?? (yield* choosingRequestFormat(policy.scanner.formats.requests, root, ''));
  const history = protocol?.history ? yield* resultOf(protocol.history(root)) : {};
  // Its placeholders are needed back in calls and transcripts, even if the answer is spoken.
  return { read: () => message, format: { ...table, isRendered: false }, history };
}

async function maskJson(
  session: SessionContext,
  exchange: SocketExchange,
  message: Buffer,
  root: JsonNode,
): Promise<Buffer | undefined> {
  const request = await inSlices(describing(session, message, root));
  const startsAnew = session.protocol?.requestedKey !== undefined && !request.history.earlier?.length;
  return exchange.forwardMessage(request, !startsAnew);
}

async function maskText(
  { policy }: SessionContext,
  exchange: SocketExchange,
  message: Buffer,
): Promise<Buffer | undefined> {
  if (policy.vaults === undefined) return undefined;
  if (startsLikeJson(latin1View(message.subarray(0, LARGE_BYTES))))
    throw new CommitHorizonError('MALFORMED_FRAME', 'The message is broken JSON, so it cannot be masked');
  const json = Buffer.from(JSON.stringify({ messages: [message.toString()] }));
  const masked = await exchange.forwardMessage(
    { read: () => json, format: unknownRequest, history: {} },
    true,
  );
  return masked && Buffer.from(JSON.parse(masked.toString()).messages[0]);
}
