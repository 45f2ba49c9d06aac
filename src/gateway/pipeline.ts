import { CommitHorizonError, type ErrorCode } from '../errors.js';
import type { Moderator } from '../moderation/moderator.js';
import type { Scanner } from '../scanner.js';
import {
  type Exchange,
  errorReply,
  forChangedBytes,
  type HeaderMap,
  type Reply,
  wholeReply,
} from './exchange.js';
import { ModerationStage } from './moderation.js';
import { type AdapterOptions, wireArguments } from './options.js';
import { Relay } from './relay.js';
import { type BodyKind, labelledUtf8, Sniffer, toUtf8 } from './sniff.js';

type Chunks = AsyncIterator<Uint8Array>;

/** A client does not retry it, and providers use it for their own content filters. */
const BLOCKED_STATUS = 400;
const CANNOT_SCAN: readonly ErrorCode[] = [
  'UNSCANNABLE',
  'MALFORMED_FRAME',
  'UNKNOWN_FORMAT',
  'LIMIT_EXCEEDED',
];

const unscannable = (why: string): CommitHorizonError =>
  new CommitHorizonError(
    'UNSCANNABLE',
    `The response cannot be scanned: ${why}. To pass it, list its route in allowUnscanned`,
  );

/** The chunks that were read ahead, then the rest. */
export function resume(seen: Uint8Array[], rest: Chunks): AsyncIterableIterator<Uint8Array> {
  let first = seen.length > 0 ? Buffer.concat(seen.splice(0)) : undefined;
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next() {
      const value = first;
      first = undefined;
      return value === undefined ? rest.next() : Promise.resolve({ value, done: false });
    },
  };
}

async function* fromUtf16(chunks: AsyncIterable<Uint8Array>, charset: string): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder(charset, { fatal: true });
  const decode = (chunk?: Uint8Array): Uint8Array => {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
    } catch {
      throw new CommitHorizonError('UNSCANNABLE', 'The response starts as UTF-16 and is not');
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}

async function* relayStream(
  relay: Relay,
  chunks: AsyncIterable<Uint8Array>,
  upstream: AbortController,
): AsyncGenerator<Uint8Array> {
  let last: Uint8Array[] = [];
  let isComplete = false;
  try {
    for await (const chunk of chunks) {
      upstream.signal.throwIfAborted();
      const output = relay.push(chunk);
      if (relay.error !== undefined) {
        last = output;
        break;
      }
      if (output[0] !== undefined) yield output[0];
    }
    // A cancelled body ends like a whole one, but its held text must not be judged as it stands.
    upstream.signal.throwIfAborted();
    isComplete = relay.error === undefined;
    if (isComplete) last = relay.end();
  } catch (thrown) {
    if (upstream.signal.aborted || !(thrown instanceof CommitHorizonError)) throw thrown;
    last = relay.fail(thrown.message);
  } finally {
    if (!isComplete) upstream.abort();
  }
  yield* last;
  if (relay.error !== undefined && !relay.hasToldClient) throw relay.error;
}

/** One response on its way from upstream to the client. */
class Passage {
  /** Read ahead to tell what the body is. */
  private readonly seen: Uint8Array[] = [];
  private readonly contentType: string;

  constructor(
    private readonly scanner: Scanner,
    private readonly exchange: Exchange,
    private readonly options: AdapterOptions,
    private readonly chunks: Chunks,
    private readonly moderation: ModerationStage | undefined,
  ) {
    this.contentType = String(exchange.headers['content-type'] ?? '');
  }

  async reply(): Promise<Reply> {
    const { exchange } = this;
    try {
      if (exchange.status === 206) throw unscannable('it is a part of a body, whose edges may cut a value');
      if (exchange.headers['content-encoding']) throw unscannable('its Content-Encoding is unknown');
      const kind = await this.sniff();
      exchange.upstream.signal.throwIfAborted();
      if (kind === 'binary') throw unscannable('it is not text');
      if (kind === 'stream') return this.stream();
      return await (kind === 'whole' ? this.whole() : this.converted(kind));
    } catch (thrown) {
      // A body that was cancelled because the client left is no failure of upstream's.
      if (thrown instanceof CommitHorizonError && !exchange.upstream.signal.aborted) return this.stop(thrown);
      exchange.upstream.abort();
      throw thrown;
    }
  }

  private async sniff(): Promise<BodyKind> {
    const limit = this.options.maxBufferBytes ?? this.scanner.maxBufferBytes;
    const sniffer = new Sniffer(this.contentType);
    let size = 0;
    for (let next = await this.chunks.next(); !next.done; next = await this.chunks.next()) {
      this.seen.push(next.value);
      const kind = sniffer.push(next.value);
      if (kind !== 'whole') return kind;
      size += next.value.length;
      if (size > limit)
        throw new CommitHorizonError('LIMIT_EXCEEDED', `The body passed maxBufferBytes (${limit})`);
    }
    return 'whole';
  }

  private changedHeaders(): HeaderMap {
    return forChangedBytes(this.labelledHeaders());
  }

  private labelledHeaders(): HeaderMap {
    const { headers } = this.exchange;
    return this.contentType ? { ...headers, 'content-type': labelledUtf8(this.contentType) } : headers;
  }

  private stream(): Reply {
    const { status, upstream } = this.exchange;
    const relay = new Relay(this.scanner, this.options);
    upstream.signal.addEventListener('abort', () => relay.abort());
    const body = relayStream(relay, resume(this.seen, this.chunks), upstream);
    const gated = this.moderation?.stream(body, (error) => {
      upstream.abort();
      this.options.onStop?.(error);
    });
    // A redactor that stops cancels upstream too, and its last frames must still pass the gate.
    if (gated)
      upstream.signal.addEventListener('abort', () => relay.error ?? gated.throw!(upstream.signal.reason));
    return { status, headers: this.changedHeaders(), body: gated ?? body };
  }

  private async whole(): Promise<Reply> {
    const received = Buffer.concat(this.seen);
    const { body, error } = this.scanner.body(
      toUtf8(received, this.contentType),
      ...wireArguments(this.options),
    );
    if (error !== undefined) throw error;
    try {
      await this.moderation?.checkBody(body);
    } catch (thrown) {
      // Not through `stop`: allowUnscanned is no licence to pass a text that moderation could not clear.
      return this.refuse(thrown as CommitHorizonError);
    }
    const headers = received.equals(body) ? this.labelledHeaders() : this.changedHeaders();
    return wholeReply(this.exchange.status, headers, body);
  }

  private converted(charset: string): Promise<Reply> {
    // Samples of audio can start with the bytes of a byte order mark.
    if (/^\s*(?:audio|video|image)\//i.test(this.contentType)) throw unscannable('it is not text');
    const exchange = { ...this.exchange, headers: this.changedHeaders(), mayPassUnscanned: false };
    return new Passage(
      this.scanner,
      exchange,
      this.options,
      fromUtf16(resume(this.seen, this.chunks), charset),
      this.moderation,
    ).reply();
  }

  private stop(error: CommitHorizonError): Reply {
    const { status, headers, mayPassUnscanned } = this.exchange;
    const passes = mayPassUnscanned && CANNOT_SCAN.includes(error.code);
    return passes ? { status, headers, body: this.unscanned() } : this.refuse(error);
  }

  private async *unscanned(): AsyncGenerator<Uint8Array> {
    try {
      yield* resume(this.seen, this.chunks);
    } catch (thrown) {
      const hasBrokenOff = thrown instanceof CommitHorizonError && !this.exchange.upstream.signal.aborted;
      if (hasBrokenOff) this.options.onStop?.(thrown);
      throw thrown;
    }
  }

  /** An upstream's own error or redirect keeps its status and headers, even if its body is lost. */
  private refuse(error: CommitHorizonError): Reply {
    const { status, headers, upstream } = this.exchange;
    upstream.abort();
    this.options.onStop?.(error);
    const ownStatus = error.code === 'BLOCKED' ? BLOCKED_STATUS : 502;
    return errorReply(status >= 300 ? status : ownStatus, error, { ...headers, 'cache-control': 'no-store' });
  }
}

/** What the client gets for an upstream's response, streamed or whole. Rejects only if the client has left. */
export async function redactExchange(
  scanner: Scanner,
  exchange: Exchange,
  options: AdapterOptions,
  moderator?: Moderator,
  userTurn?: string,
): Promise<Reply> {
  const { status, headers, body } = exchange;
  // The answer to HEAD describes bytes that a GET might not get. A 304 needs its validator.
  if (body === undefined)
    return { status, headers: status === 304 ? headers : forChangedBytes(headers), body };
  const settings = { ...options, unknown: options.unknown ?? 'scan' };
  const moderation = moderator && new ModerationStage(moderator, userTurn, exchange, settings);
  const named = moderation ? { ...exchange, headers: { ...headers, ...moderation.headers } } : exchange;
  return new Passage(scanner, named, settings, body[Symbol.asyncIterator](), moderation).reply();
}
