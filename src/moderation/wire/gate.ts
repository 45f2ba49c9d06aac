// Holds a provider's frames until the texts in them may leave. A wire stream says what those texts are
// and where they end. Frames leave whole, unchanged and in order.

import { Buffer } from 'node:buffer';
import type { CommitHorizonError } from '../../core/errors.js';
import { bothReady, DISCARD, type Stage, type Stop } from '../../core/stage.js';
import { BUILT_IN_FORMATS, type Formats } from '../../formats/index.js';
import { DONE, type Format } from '../../formats/table.js';
import { FrameQueue } from '../../stream/frame-queue.js';
import { Pacer, SLICE_FRAMES } from '../../stream/pacer.js';
import { redactBody } from '../../wire/body.js';
import { DEFAULT_KEEP_ALIVE_MS, type RelaySettings, readingOf } from '../../wire/options.js';
import { readingSession } from '../../wire/reader.js';
import { keepAlive, Progress } from '../../wire/redact/progress.js';
import type { WireFrame } from '../../wire/redact/released.js';
import { sniffStart } from '../../wire/sniff.js';
import { WireStage, type WireStageOptions } from '../../wire/stage.js';
import { createWireStream, type WireStream } from '../../wire/stream.js';
import { type Engine, type Outcome, Review, type ReviewContext } from '../review/review.js';
import { HELD_FRAME_KEEPER, heldFrame, type Terms } from './held-frames.js';
import { ResponseTexts } from './texts.js';

/** Released frames are joined up to this size. */
const MAX_OUTPUT_BYTES = 1024 * 1024;

export interface WireModerationOptions extends ReviewContext, RelaySettings {
  /** Called if the response is blocked or fails. Cancel the upstream request here. */
  onStop?: (error: CommitHorizonError) => void;
}

/** The stream whose frames a gate holds. The gate's input goes to it. */
export interface GatedStream {
  wire: WireStream;
  options: WireStageOptions;
}

const readingFor = (formats: Formats, { format = 'auto', incremental, thinking, unknown }: RelaySettings) =>
  readingOf(formats, format, { incremental, thinking, unknown });

/** The final check of a response that was not streamed. `read` adds its texts, and returns why it could not. */
function checkWhole(
  engine: Engine,
  options: WireModerationOptions,
  read: (texts: ResponseTexts) => CommitHorizonError | undefined,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const review = new Review(engine, options, {
      canRetract: false,
      advanced() {},
      held() {},
      closed({ error }) {
        if (error === undefined) return resolve();
        reject(error);
        review.monitor.guard(() => options.onStop?.(error));
      },
    });
    const texts = new ResponseTexts(review, true);
    const error = read(texts);
    if (error !== undefined) review.fail(error);
    texts.checkSideText();
    review.end();
  });
}

/** Text that is not JSON is judged as it stands. */
export function checkBody(
  engine: Engine,
  body: Uint8Array,
  options: WireModerationOptions,
  formats: Formats,
): Promise<void> {
  return checkWhole(engine, options, (texts) => {
    const read = () =>
      redactBody(readingSession(), readingFor(formats, options), body, (frame) => texts.add(frame));
    const result = sniffStart(body).isJson ? read() : undefined;
    if (result !== undefined && result.error?.code !== 'MALFORMED_FRAME') return result.error;
    texts.addPlain(new TextDecoder().decode(body));
    return undefined;
  });
}

/** For frames that no provider sends, and so no format detects. */
export function checkFrames(
  engine: Engine,
  frames: readonly Uint8Array[],
  options: WireModerationOptions,
  format: Format,
): Promise<void> {
  return checkWhole(engine, options, (texts) => {
    const wire = createWireStream(readingSession(), { ...readingFor(BUILT_IN_FORMATS, options), format });
    wire.listen((frame) => texts.add(frame));
    for (const frame of frames) if (wire.error === undefined) wire.push(frame);
    if (wire.error === undefined) wire.end();
    return wire.error;
  });
}

export class WireGate implements Stage<Uint8Array> {
  readonly canRetract = false;
  isBehind = false;
  private readonly pacer: Pacer;
  private readonly review: Review;
  private readonly texts: ResponseTexts;
  /** It describes the frames: the redaction's own, or one that only reads. */
  private readonly stream: WireStream;
  private readonly ownsStream: boolean;
  private readonly queue = new FrameQueue(HELD_FRAME_KEEPER);
  /** Follows the frames that were sent, which may be far behind those that were read. */
  private readonly progress: Progress;
  private readonly redacting: Stage<Uint8Array> | undefined;
  /** Why the input has ended early. It is passed on after the frames before it. */
  private stop: Stop | undefined = undefined;
  private queueBytes = 0;
  private queueMedia = 0;
  private lastOutputAt: number;

  constructor(
    engine: Engine,
    private readonly options: WireModerationOptions,
    private readonly next: Stage<Uint8Array>,
    gated?: GatedStream,
  ) {
    this.pacer = new Pacer(this, next);
    this.review = new Review(engine, options, this);
    this.texts = new ResponseTexts(this.review, false);
    const wire = gated?.wire;
    this.ownsStream = wire === undefined;
    this.stream =
      wire ?? createWireStream(readingSession(engine.settings), readingFor(BUILT_IN_FORMATS, options));
    this.progress = new Progress('safety', wire?.framing.settings.replyTo);
    this.stream.listen((frame) => this.accept(frame));
    // Keep-alives are the gate's, since only it knows when the client last got bytes.
    const toGate = {
      ...DISCARD,
      end: (stop?: Stop) => this.endFrames(stop, gated!.wire.error !== undefined),
    };
    const own = { keepAliveMs: 0, onSlice: () => this.review.changed() };
    this.redacting = gated && new WireStage(gated.wire, toGate, { ...gated.options, ...own });
    this.lastOutputAt = engine.clock.now();
  }

  get working(): Promise<void> | undefined {
    return this.redacting?.working;
  }

  push(chunk: Uint8Array): void {
    if (!this.review.isOpen || this.review.isEnding) return;
    if (this.redacting) this.redacting.push(chunk);
    else this.read(() => this.stream.push(chunk));
    this.review.changed();
    const { keepAliveMs = DEFAULT_KEEP_ALIVE_MS } = this.options;
    const isDue = keepAliveMs > 0 && this.review.clock.now() - this.lastOutputAt >= keepAliveMs;
    const { format, codec } = this.stream.framing;
    const filler =
      isDue &&
      this.review.isOpen &&
      !this.review.isEnding &&
      !this.progress.has(DONE) &&
      keepAlive(format, codec);
    if (filler) this.send([filler]);
  }

  ready(): Promise<void> | undefined {
    const slices = this.redacting?.ready() ?? this.pacer.running;
    return slices === undefined ? bothReady(this.review.ready(), this.next) : slices.then(() => this.ready());
  }

  end(stop?: Stop): void {
    if (this.redacting) this.redacting.end(stop);
    else this.endFrames(stop, false);
  }

  abort(): void {
    this.stop = undefined;
    this.review.abort();
    this.dropQueue();
    this.next.abort();
  }

  releaseSlice(): void {
    const { outcome } = this.review;
    this.isBehind = false;
    try {
      if (outcome === undefined) this.advanced();
      else this.closed(outcome);
    } catch (error) {
      this.endFrames({ error }, false);
      this.dropQueue();
      if (outcome !== undefined) this.next.end({ error });
    }
  }

  held(): void {}

  advanced(): void {
    const { review, texts } = this;
    // With no format, nothing says which strings are the answer, so all of them wait for the end.
    const { format } = this.stream.framing;
    const waitsForEnd = format === undefined || (review.rules.mode === 'hold' && !format.hasNoDeltas);
    if (!waitsForEnd) this.release((terms) => texts.haveMet(terms));
    // The review passes once no check is open, so none may wait for a later slice to start it.
    if (review.isEnding && (waitsForEnd || this.isBehind)) texts.checkSideText();
  }

  closed({ closing, error }: Outcome): void {
    if (closing === 'pass') this.release(() => true);
    if (closing === 'pass' && this.isBehind) return;
    // What stops between two slices most likely stops inside a tool call.
    this.progress.hasHalfSentCall ||= this.isBehind;
    this.progress.firstUnsent = this.queue.first?.bytes;
    this.dropQueue();
    if (this.ownsStream) this.stream.abort();
    this.redacting?.abort();
    if (error === undefined) {
      if (closing === 'pass' || this.stop !== undefined) this.next.end(this.stop);
      return;
    }
    const { format, codec } = this.stream.framing;
    const hadEnded = format !== undefined && this.progress.has(DONE);
    const ending = this.progress.ending(format, codec, closing === 'blocked' ? undefined : error);
    this.send(ending);
    this.next.end({ error, isTold: hadEnded || ending.length > 0 });
    this.review.monitor.guard(() => this.options.onStop?.(error));
  }

  /** The last frames of a redaction that has stopped must still pass. After any other failure, nothing does. */
  private endFrames(stop: Stop | undefined, isRedactionsOwn: boolean): void {
    if (this.review.isEnding) return;
    this.stop = stop;
    if (stop !== undefined && !isRedactionsOwn) {
      this.review.abort();
      return;
    }
    this.read(() => this.stream.end());
    this.review.end();
  }

  private read(step: () => void): void {
    if (!this.ownsStream || !this.review.isOpen) return;
    step();
    if (this.stream.error !== undefined) this.review.fail(this.stream.error);
  }

  private accept(frame: WireFrame): void {
    if (!this.review.isOpen || (this.ownsStream && this.stream.error !== undefined)) return;
    const terms = this.texts.add(frame);
    if (!this.review.isOpen) return;
    if (this.stream.framing.format?.endingsRepeatText)
      terms.texts = frame.deltas.map(({ channel, text }) => [channel, text]);
    this.queue.push(heldFrame(terms, frame.bytes));
    this.countQueue();
  }

  private release(mayLeave: (terms: Terms) => boolean): void {
    if (this.isBehind) return;
    const { queue, progress } = this;
    const leaving: Uint8Array[] = [];
    let size = 0;
    let left = SLICE_FRAMES;
    for (let frame = queue.first; frame !== undefined && mayLeave(frame.terms); frame = queue.first) {
      if (left-- === 0) {
        this.isBehind = true;
        this.pacer.start();
        break;
      }
      queue.shift();
      progress.follow(frame.terms.step, frame.bytes);
      for (const [channel, text] of frame.terms.texts ?? []) progress.addText(channel, text);
      leaving.push(frame.bytes);
      size += frame.bytes.length;
      if (size < MAX_OUTPUT_BYTES) continue;
      this.send(leaving.splice(0));
      size = 0;
    }
    this.send(leaving);
    this.countQueue();
  }

  private dropQueue(): void {
    this.queue.clear();
    this.isBehind = false;
  }

  private countQueue(): void {
    const added = this.queue.bytes - this.queueBytes;
    const addedMedia = this.queue.mediaBytes - this.queueMedia;
    this.queueBytes += added;
    this.queueMedia += addedMedia;
    this.review.keep(added, addedMedia);
  }

  private send(frames: Uint8Array[]): void {
    if (frames.length === 0) return;
    this.lastOutputAt = this.review.clock.now();
    const chunks = this.stream.framing.codec?.isDelimited ? frames : [Buffer.concat(frames)];
    for (const chunk of chunks) this.next.push(chunk);
  }
}
