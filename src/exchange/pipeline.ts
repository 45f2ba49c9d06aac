import { CHARSET, Transcoder } from '../core/decode.js';
import { bufferExceeded, CommitHorizonError, type ErrorCode } from '../core/errors.js';
import { drive } from '../core/stage.js';
import { sourceOf } from '../formats/codecs/envelope.js';
import { FirstJson } from '../formats/codecs/first-json.js';
import { stoppedAnswer } from '../formats/mcp.js';
import { locateJson } from '../json/parser.js';
import type { Moderator } from '../moderation/moderator.js';
import type { Scanner } from '../scanner.js';
import { type BodyKind, Sniffer, startsUnknownJson } from '../wire/sniff.js';
import {
  CANNOT_SCAN,
  type Exchange,
  errorReply,
  forChangedBytes,
  type HeaderMap,
  type Reply,
  resume,
  wholeReply,
} from './http.js';
import { redactInPieces } from './long-body.js';
import { AFTER_GATE, aroundGate, ModerationStage } from './moderation.js';
import { openStage, readWhole } from './names.js';
import { type AdapterOptions, wireArguments } from './options.js';
import { Relay, scoutRelay } from './relay.js';

type Chunks = AsyncIterator<Uint8Array>;

/** A client does not retry it, and providers use it for their own content filters. */
const BLOCKED_STATUS = 400;
const UNAVAILABLE: readonly ErrorCode[] = ['STORE_FAILED', 'NER_FAILED'];
const MEDIA_TYPE = /^\s*(?:audio|video|image)\//i;

/** So that the client decodes the bytes as they were scanned. */
const labelledUtf8 = (contentType: string): string =>
  contentType.replace(CHARSET, (whole, name: string) => (/^utf-?8$/i.test(name) ? whole : '; charset=utf-8'));

const unscannable = (why: string): CommitHorizonError =>
  new CommitHorizonError(
    'UNSCANNABLE',
    `The response cannot be scanned: ${why}. To pass it, list its route in allowUnscanned`,
  );

async function* transcoded(
  chunks: AsyncIterable<Uint8Array>,
  transcoder: Transcoder,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) yield transcoder.push(chunk);
  yield transcoder.push();
}

/** One response on its way from upstream to the client. */
class Passage {
  /** Read ahead to tell what the body is. */
  private readonly seen: Uint8Array[] = [];
  private readonly seenAsUtf8: Uint8Array[] = [];
  private readonly contentType: string;
  private readonly transcoder: Transcoder;
  private readonly limit: number;
  private readonly options: AdapterOptions;
  private readonly restoring: AdapterOptions | undefined;
  private mayPassUnscanned: boolean;

  constructor(
    private readonly scanner: Scanner,
    private readonly exchange: Exchange,
    options: AdapterOptions,
    private readonly chunks: Chunks,
    private readonly moderation: ModerationStage | undefined,
  ) {
    this.contentType = String(exchange.headers['content-type'] ?? '');
    this.transcoder = new Transcoder(this.contentType);
    this.limit = options.maxBufferBytes ?? scanner.maxBufferBytes;
    this.mayPassUnscanned = exchange.mayPassUnscanned;
    const { redacting, restoring } = moderation
      ? aroundGate(options)
      : { redacting: options, restoring: undefined };
    this.options = redacting;
    this.restoring = restoring && { ...restoring, ...AFTER_GATE };
  }

  async reply(): Promise<Reply> {
    const { exchange } = this;
    try {
      if (exchange.status === 206) throw unscannable('it is a part of a body, whose edges may cut a value');
      if (exchange.headers['content-encoding']) throw unscannable('its Content-Encoding is unknown');
      const kind = await this.sniff();
      exchange.upstream.signal.throwIfAborted();
      if (kind === 'binary')
        throw unscannable(
          this.contentType.includes('eventstream')
            ? "its first frame is damaged, or is no event of Bedrock's models"
            : 'it is not text',
        );
      return await (kind === 'stream' ? this.stream() : kind === 'long' ? this.long() : this.whole());
    } catch (thrown) {
      // A body that was cancelled because the client left is no failure of upstream's.
      if (thrown instanceof CommitHorizonError && !exchange.upstream.signal.aborted) return this.stop(thrown);
      exchange.upstream.abort();
      throw thrown;
    }
  }

  private async sniff(): Promise<BodyKind | 'long'> {
    const { transcoder, limit } = this;
    // A session's stream may be silent for hours, and its client waits for the headers.
    if (this.exchange.mcp && /^\s*text\/event-stream\s*(?:;\s*charset=utf-8\s*)?$/i.test(this.contentType))
      return 'stream';
    const sniffer = new Sniffer(this.contentType);
    for (let size = 0; size <= limit; ) {
      const { done, value } = await this.chunks.next();
      if (!done) this.seen.push(value);
      const text = transcoder.push(done ? undefined : value);
      this.seenAsUtf8.push(text);
      // Samples of audio can start with the bytes of a byte order mark.
      if (transcoder.encoding !== 'utf-8' && MEDIA_TYPE.test(this.contentType)) return 'binary';
      const kind = sniffer.push(text);
      if (done || kind !== 'whole') return kind;
      size += value.length;
    }
    if (!this.mayPassUnscanned && sniffer.isJson && startsUnknownJson(this.scanner.formats, sniffer.head))
      return 'long';
    throw bufferExceeded('The body', limit);
  }

  private changedHeaders(): HeaderMap {
    return forChangedBytes(this.labelledHeaders());
  }

  private labelledHeaders(): HeaderMap {
    const { headers } = this.exchange;
    return this.contentType ? { ...headers, 'content-type': labelledUtf8(this.contentType) } : headers;
  }

  /** All of the body as UTF-8, from its start. */
  private rest(): AsyncIterable<Uint8Array> {
    const { chunks, transcoder } = this;
    this.seen.length = 0;
    return resume(
      this.seenAsUtf8,
      transcoder.encoding === 'utf-8' ? chunks : transcoded(resume([], chunks), transcoder),
    );
  }

  /** All of the body, once `onResponse` has had its first frame with JSON. */
  private async announced(): Promise<AsyncIterable<Uint8Array>> {
    const { onResponse, status, upstream } = this.exchange;
    if (onResponse === undefined || status >= 300) return this.rest();
    const chunks = this.rest()[Symbol.asyncIterator]();
    const reader = new FirstJson();
    const ahead: Uint8Array[] = [];
    for (let size = 0; size <= this.limit; size += ahead.at(-1)!.length) {
      const { done, value } = await chunks.next();
      if (done) break;
      ahead.push(value);
      const root = reader.push(value);
      if (root === undefined) continue;
      await onResponse(root);
      break;
    }
    upstream.signal.throwIfAborted();
    return resume(ahead, chunks);
  }

  private async stream(): Promise<Reply> {
    const { status, upstream } = this.exchange;
    const source = await this.announced();
    const { audit, onUnknown, names } = this.exchange;
    let relay!: Relay;
    const stage = openStage(this.scanner, names, (scanner, isScout) => {
      if (isScout) return scoutRelay(scanner, this.options);
      relay = new Relay(scanner, this.options, this.moderation !== undefined, audit, onUnknown);
      return relay;
    });
    upstream.signal.addEventListener('abort', () => stage.abort());
    const body = drive(stage, source, upstream);
    const gated = this.moderation?.stream(relay.wire, this.scanner.formats, body, (error) => {
      upstream.abort();
      this.options.onStop?.(error);
    });
    // A redactor that stops cancels upstream too, and its last frames must still pass the gate.
    if (gated)
      upstream.signal.addEventListener('abort', () => relay.error ?? gated.throw!(upstream.signal.reason));
    const restored = gated && this.restoring && drive(new Relay(this.scanner, this.restoring), gated);
    return { status, headers: this.changedHeaders(), body: restored ?? gated ?? body };
  }

  private async whole(): Promise<Reply> {
    const received = Buffer.concat(this.seenAsUtf8);
    const { body } = await this.redactDocument(received);
    const { onResponse, status } = this.exchange;
    const root = onResponse && status < 300 ? locateJson(sourceOf(received)) : undefined;
    if (root !== undefined) await onResponse!(root);
    const isSame = this.transcoder.encoding === 'utf-8' && received.equals(body);
    return wholeReply(this.exchange.status, isSame ? this.labelledHeaders() : this.changedHeaders(), body);
  }

  private async long(): Promise<Reply> {
    const { limit, exchange } = this;
    const pieces = redactInPieces(this.rest(), limit, async (document) => {
      const { body, isUnknown } = await this.redactDocument(document);
      // A format's copies and logprobs may stand in other pieces.
      if (!isUnknown) throw bufferExceeded('A body in a known format', limit);
      return body;
    });
    // A body that cannot be cut, or is refused, still gets a status that says so.
    const { value } = await pieces.next();
    exchange.upstream.signal.throwIfAborted();
    return {
      status: exchange.status,
      headers: this.changedHeaders(),
      body: this.reportingStop(resume([value], pieces)),
    };
  }

  private async redactDocument(bytes: Uint8Array): Promise<{ body: Uint8Array; isUnknown: boolean }> {
    const { body, error, stats, format } = await readWhole(this.scanner, this.exchange.names, (scanner) =>
      scanner.body(bytes, ...wireArguments(this.options)),
    );
    if (this.exchange.audit && format) this.exchange.audit.format = format;
    if (error !== undefined) throw error;
    // allowUnscanned is no licence to pass a text that moderation could not clear.
    this.mayPassUnscanned = false;
    await this.moderation?.checkBody(body, this.scanner.formats);
    const restored = this.restoring && this.scanner.body(body, ...wireArguments(this.restoring));
    if (restored?.error !== undefined) throw restored.error;
    return { body: restored?.body ?? body, isUnknown: stats.unknownFrames > 0 };
  }

  private stop(error: CommitHorizonError): Reply {
    const { status, headers } = this.exchange;
    const passes = this.mayPassUnscanned && CANNOT_SCAN.includes(error.code);
    if (!passes) return this.refuse(error);
    this.exchange.audit?.count('unscannedBodies');
    return { status, headers, body: this.reportingStop(resume(this.seen, this.chunks)) };
  }

  private async *reportingStop(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const { upstream } = this.exchange;
    try {
      yield* chunks;
    } catch (thrown) {
      if (thrown instanceof CommitHorizonError && !upstream.signal.aborted) this.options.onStop?.(thrown);
      upstream.abort();
      throw thrown;
    }
  }

  /** An upstream's own error or redirect keeps its status and headers, even if its body is lost. */
  private refuse(error: CommitHorizonError): Reply {
    const { status, headers, upstream } = this.exchange;
    upstream.abort();
    this.options.onStop?.(error);
    const request = status < 300 ? this.exchange.mcp?.replyTo : undefined;
    if (request !== undefined) {
      const answer = Buffer.from(JSON.stringify(stoppedAnswer(request, error)));
      return wholeReply(200, { ...forChangedBytes(headers), 'content-type': 'application/json' }, answer);
    }
    const ownStatus =
      error.code === 'BLOCKED' ? BLOCKED_STATUS : UNAVAILABLE.includes(error.code) ? 503 : 502;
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
  const settings = { ...options, ...exchange.mcp, unknown: options.unknown ?? 'scan' };
  const requestId = (headers['x-request-id'] ?? headers['request-id'])?.toString();
  const moderation = moderator && new ModerationStage(moderator, userTurn, requestId, settings);
  const named = moderation ? { ...exchange, headers: { ...headers, ...moderation.headers } } : exchange;
  return new Passage(scanner, named, settings, body[Symbol.asyncIterator](), moderation).reply();
}
