// A long JSON body in no known format, such as a batch of embeddings, is redacted piece by piece. So it
// need not fit in the buffer, and other streams run between its pieces.

import { Buffer } from 'node:buffer';
import { setImmediate } from 'node:timers/promises';
import { bufferExceeded } from '../core/errors.js';
import { JsonSplitter, type Piece } from '../json/splitter.js';
import { type BufferLimits, checkSize } from '../stream/media.js';
import type { Share } from './budget.js';

const PIECE_BYTES = 256 * 1024;

/** `redact` takes one JSON document. */
export async function* redactInPieces(
  chunks: AsyncIterable<Uint8Array>,
  limits: BufferLimits,
  share: Share,
  redact: (document: Uint8Array) => Promise<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  const limit = limits.maxBufferBytes;
  const pieceBytes = Math.ceil(Math.min(PIECE_BYTES, limit / 4));
  const splitter = new JsonSplitter(pieceBytes);
  const unwrapped = async ({ bytes, opening, closing, separator }: Piece): Promise<Uint8Array> => {
    const redacted = await redact(bytes);
    const end = redacted.length - closing.length;
    // An edit reached what the piece stands in, and the pieces before it have left.
    if (!opening.equals(redacted.subarray(0, opening.length)) || !closing.equals(redacted.subarray(end))) {
      throw bufferExceeded('A list that must be redacted whole', limit);
    }
    return Buffer.concat([redacted.subarray(opening.length, end), Buffer.from(separator)]);
  };
  for await (const chunk of chunks) {
    share.resize(splitter.keptBytes + chunk.length);
    for (let at = 0; at < chunk.length; at += pieceBytes) {
      for (const piece of splitter.push(chunk.subarray(at, at + pieceBytes))) {
        yield await unwrapped(piece);
        await setImmediate();
      }
      checkSize(limits, 'The body', splitter.keptBytes);
      // A long string gives no piece to pause after.
      if (at > 0) await setImmediate();
    }
  }
  yield await unwrapped(splitter.end());
}
