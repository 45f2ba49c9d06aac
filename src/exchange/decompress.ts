import { pipeline, Readable, type Transform } from 'node:stream';
import { zlib } from '../core/built-ins.js';
import { CommitHorizonError } from '../core/errors.js';
import { resume } from './bodies.js';
import { forChangedBytes, isAbort, type UpstreamResponse, upstreamFailed, withoutHeaders } from './http.js';

type Decoder = (firstByte: number) => Transform;

const MAX_CODINGS = 3;
const DECODERS = new Map<string, Decoder>([
  ['gzip', () => zlib().createGunzip()],
  ['x-gzip', () => zlib().createGunzip()],
  ['br', () => zlib().createBrotliDecompress()],
  // Some servers leave out the zlib header, whose first byte names method 8.
  ['deflate', (firstByte) => ((firstByte & 0x0f) === 8 ? zlib().createInflate() : zlib().createInflateRaw())],
]);

export const canDecode = (coding: string): boolean => coding === 'identity' || DECODERS.has(coding);

async function* decode(
  body: AsyncIterable<Uint8Array>,
  decoder: Decoder,
  maxBytes: number,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  const source = Readable.from(resume([first.value], chunks), { objectMode: false, signal });
  let size = 0;
  try {
    for await (const chunk of pipeline(source, decoder(first.value[0]!), () => {})) {
      size += chunk.length;
      if (size > maxBytes) {
        throw new CommitHorizonError(
          'UPSTREAM_FAILED',
          `The response expands past maxDecompressedBytes (${maxBytes})`,
        );
      }
      yield chunk;
    }
  } catch (thrown) {
    throw isAbort(thrown) ? thrown : upstreamFailed('The response cannot be decompressed', thrown);
  }
}

/** One in a coding that is not known comes back as it is, with its Content-Encoding. */
export function decompressed<Given extends UpstreamResponse>(message: Given, maxBytes: number): Given {
  const { headers, upstream } = message;
  let { body } = message;
  if (body === undefined || headers['content-encoding'] === undefined) return message;
  const codings = String(headers['content-encoding'])
    .toLowerCase()
    .split(/[\s,]+/)
    .filter((name) => name !== '' && name !== 'identity');
  if (codings.length === 0) return { ...message, headers: withoutHeaders(headers, ['content-encoding']) };
  const isKnown = codings.length <= MAX_CODINGS && codings.every((name) => DECODERS.has(name));
  if (!isKnown || message.status === 206) return message;
  for (const name of codings.reverse()) body = decode(body, DECODERS.get(name)!, maxBytes, upstream.signal);
  return { ...message, headers: forChangedBytes(headers), body };
}
