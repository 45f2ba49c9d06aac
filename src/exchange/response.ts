// One HTTP response on its way from upstream to the client. Its bytes say whether it is a stream or a whole body.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { CHARSET, Transcoder } from '../core/decode.js';
import { bufferExceeded, CommitHorizonError } from '../core/errors.js';
import type { Writer } from '../core/outlet.js';
import type { Input, Stage } from '../core/stage.js';
import { sourceOf } from '../formats/codecs/envelope.js';
import { FirstJson } from '../formats/codecs/first-json.js';
import type { Formats } from '../formats/index.js';
import { stoppedAnswer } from '../formats/mcp.js';
import type { JsonNode } from '../json/node.js';
import { locateJson } from '../json/parser.js';
import { type BufferLimits, isHuge, MediaMeter, sizeError } from '../stream/media.js';
import type { ReplyOption } from '../wire/options.js';
import { type BodyKind, Sniffer, startsUnknownJson } from '../wire/sniff.js';
import { type Chunks, joined, resume } from './bodies.js';
import type { Share } from './budget.js';
import { cannotScan, forChangedBytes, type HeaderMap, type Reply, type UpstreamResponse } from './http.js';
import { redactInPieces } from './long-body.js';
import type { Redaction } from './redaction.js';
import { errorReply, jsonReply, NO_STORE, statusOf, wholeReply } from './replies.js';

/** What an exchange lends the step. */
export interface ResponseContext {
  redaction: Redaction;
  formats: Formats;
  limits: BufferLimits;
  /** Counts what is kept of a body that is no stream. */
  share: Share;
  /** The response's route is allowed by name to pass what cannot be scanned. */
  mayPassUnscanned: boolean;
  /** Set if the request was MCP's. */
  mcp: ReplyOption | undefined;
  /** Gets a successful response, or its first frame with JSON. Nothing leaves until it resolves. */
  onJson: ((root: JsonNode) => Promise<void>) | undefined;
  onUnscanned(): void;
  onStop(error: CommitHorizonError): void;
  /** A body that passes through the stage which `build` makes, if any, and ends the exchange. */
  streamed(
    input: Input<Uint8Array>,
    build?: (next: Stage<Uint8Array>) => Stage<Uint8Array>,
  ): Writer<Uint8Array>;
}

const MEDIA_TYPE = /^\s*(?:audio|video|image)\//i;

/** So that the client decodes the bytes as they were scanned. */
const labelledUtf8 = (contentType: string): string =>
  contentType.replace(CHARSET, (whole, name: string) => (/^utf-?8$/i.test(name) ? whole : '; charset=utf-8'));

async function* transcoded(
  chunks: AsyncIterable<Uint8Array>,
  transcoder: Transcoder,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) yield transcoder.push(chunk);
  yield transcoder.push();
}

export class ResponseStep {
  /** Read ahead to tell what the body is. */
  private readonly seen: Uint8Array[] = [];
  private readonly seenAsUtf8: Uint8Array[] = [];
  private readonly chunks: Chunks;
  private readonly contentType: string;
  private readonly transcoder: Transcoder;
  private mayPassUnscanned: boolean;

  /** The response has a body, which is not compressed in any known way. */
  constructor(
    private readonly response: UpstreamResponse,
    private readonly context: ResponseContext,
  ) {
    this.chunks = response.body![Symbol.asyncIterator]() as Chunks;
    this.contentType = String(response.headers['content-type'] ?? '');
    this.transcoder = new Transcoder(this.contentType);
    this.mayPassUnscanned = context.mayPassUnscanned;
  }

  /** Rejects only if the client has left. */
  async reply(): Promise<Reply> {
    const { status, headers, upstream } = this.response;
    try {
      if (status === 206) throw this.unscannable('it is a part of a body, whose edges may cut a value');
      if (headers['content-encoding']) throw this.unscannable('its Content-Encoding is unknown');
      const kind = await this.sniff();
      upstream.signal.throwIfAborted();
      if (kind === 'binary')
        throw this.unscannable(
          this.contentType.includes('eventstream')
            ? "its first frame is damaged, or is no event of Bedrock's models"
            : 'it is not text',
        );
      return await (kind === 'stream' ? this.stream() : kind === 'long' ? this.long() : this.whole());
    } catch (thrown) {
      // A body that was cancelled because the client left is no failure of upstream's.
      if (thrown instanceof CommitHorizonError && !upstream.signal.aborted) return this.passOrRefuse(thrown);
      upstream.abort();
      throw thrown;
    }
  }

  private async sniff(): Promise<BodyKind | 'long'> {
    const { transcoder } = this;
    const { limits, share, mcp, formats } = this.context;
    // A session's stream may be silent for hours, and its client waits for the headers.
    if (mcp && /^\s*text\/event-stream\s*(?:;\s*charset=utf-8\s*)?$/i.test(this.contentType)) return 'stream';
    const sniffer = new Sniffer(this.contentType);
    const meter = new MediaMeter(this.seenAsUtf8);
    let error: CommitHorizonError | undefined;
    for (let size = 0; error === undefined; ) {
      const { done, value } = await this.chunks.next();
      if (!done) this.seen.push(value);
      const text = transcoder.push(done ? undefined : value);
      this.seenAsUtf8.push(text);
      // Samples of audio can start with the bytes of a byte order mark.
      if (transcoder.encoding !== 'utf-8' && MEDIA_TYPE.test(this.contentType)) return 'binary';
      const kind = sniffer.push(text);
      if (done || kind !== 'whole') return kind;
      size += value.length;
      this.response.upstream.signal.throwIfAborted();
      share.grow(value === text ? value.length : value.length + text.length);
      if (size > limits.maxBufferBytes) error = sizeError(limits, 'The body', size, meter.read());
    }
    if (!this.mayPassUnscanned && sniffer.isJson && startsUnknownJson(formats, sniffer.head)) return 'long';
    throw new CommitHorizonError(error.code, `${error.message}. Raise that limit`);
  }

  /** Passing JSON unscanned would send its text as it is, so that is advised only for other bodies. */
  private unscannable(why: string): CommitHorizonError {
    const advice = /json/i.test(this.contentType) ? '' : '. To pass it, list its route in allowUnscanned';
    return new CommitHorizonError('UNSCANNABLE', `The response cannot be scanned: ${why}${advice}`);
  }

  private changedHeaders(): HeaderMap {
    return forChangedBytes(this.labelledHeaders());
  }

  private labelledHeaders(): HeaderMap {
    const { headers } = this.response;
    return this.contentType ? { ...headers, 'content-type': labelledUtf8(this.contentType) } : headers;
  }

  /** All of the body as UTF-8, from its start. */
  private rest(): Chunks {
    const { chunks, transcoder } = this;
    this.seen.length = 0;
    return resume(
      this.seenAsUtf8,
      transcoder.encoding === 'utf-8' ? chunks : transcoded(resume([], chunks), transcoder),
    );
  }

  /** All of the body, once `onJson` has had its first frame with JSON. */
  private async announced(): Promise<Chunks> {
    const { status, upstream } = this.response;
    const { onJson, limits } = this.context;
    const chunks = this.rest();
    if (onJson === undefined || status >= 300) return chunks;
    const reader = new FirstJson();
    const ahead: Uint8Array[] = [];
    for (let size = 0; size <= limits.maxBytesWithMedia; size += ahead.at(-1)!.length) {
      const { done, value } = await chunks.next();
      if (done) break;
      ahead.push(value);
      const root = reader.push(value);
      if (root === undefined) continue;
      await onJson(root);
      break;
    }
    upstream.signal.throwIfAborted();
    return resume(ahead, chunks);
  }

  private async stream(): Promise<Reply> {
    const { status, onUnknown } = this.response;
    const { redaction, share, streamed } = this.context;
    share.close();
    const body = streamed(await this.announced(), (next) =>
      redaction.stream(next, { tellsFailures: true, onUnknown }),
    );
    return { status, headers: this.changedHeaders(), body };
  }

  private async whole(): Promise<Reply> {
    const received = await joined(this.seenAsUtf8.splice(0));
    if (this.transcoder.encoding === 'utf-8') this.seen.splice(0, this.seen.length, received);
    await this.pauseFor(received);
    const { body } = await this.redactDocument(received);
    await this.pauseFor(received);
    const { status } = this.response;
    const { onJson } = this.context;
    const root = onJson && status < 300 ? locateJson(sourceOf(received)) : undefined;
    if (root !== undefined) await onJson!(root);
    await this.context.redaction.save();
    const isSame = this.transcoder.encoding === 'utf-8' && (body === received || received.equals(body));
    return wholeReply(status, isSame ? this.labelledHeaders() : this.changedHeaders(), body);
  }

  private async pauseFor(body: Uint8Array): Promise<void> {
    if (!isHuge(body)) return;
    await nextTurn();
    this.response.upstream.signal.throwIfAborted();
  }

  private async long(): Promise<Reply> {
    const { limits, share, streamed } = this.context;
    const { status, upstream } = this.response;
    const pieces = redactInPieces(this.rest(), limits, share, async (document) => {
      const { body, isUnknown } = await this.redactDocument(document);
      // A format's copies and logprobs may stand in other pieces.
      if (!isUnknown) throw bufferExceeded('A body in a known format', limits.maxBufferBytes);
      await this.context.redaction.save();
      return body;
    });
    // A body that cannot be cut, or is refused, still gets a status that says so.
    const { value } = await pieces.next();
    upstream.signal.throwIfAborted();
    return { status, headers: this.changedHeaders(), body: streamed(resume([value], pieces)) };
  }

  private async redactDocument(bytes: Uint8Array): Promise<{ body: Uint8Array; isUnknown: boolean }> {
    const { redaction } = this.context;
    const { body, isUnknown } = await redaction.redactBody(bytes);
    // allowUnscanned is no licence to pass a text that moderation could not clear.
    this.mayPassUnscanned = false;
    return { body: await redaction.moderateBody(body), isUnknown };
  }

  private passOrRefuse(error: CommitHorizonError): Reply {
    const { status, headers } = this.response;
    const { mcp, onStop, onUnscanned, streamed } = this.context;
    if (this.mayPassUnscanned && cannotScan(error)) {
      onUnscanned();
      return { status, headers, body: streamed(resume(this.seen, this.chunks)) };
    }
    onStop(error);
    if (status < 300 && mcp?.replyTo) return jsonReply(200, headers, stoppedAnswer(mcp.replyTo, error));
    // An upstream's own error or redirect keeps its status and headers, even if its body is lost.
    return errorReply(status >= 300 ? status : statusOf(error, 'response'), error, {
      ...headers,
      ...NO_STORE,
    });
  }
}
