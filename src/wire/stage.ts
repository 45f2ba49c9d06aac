import { Buffer } from 'node:buffer';
import { performance } from 'node:perf_hooks';
import { asBuffer } from '../core/decode.js';
import { CommitHorizonError } from '../core/errors.js';
import { bothReady, ownCopy, type Stage, type Stop } from '../core/stage.js';
import { inSlices, isDue, pace, type Work } from '../core/work.js';
import { LARGE_BYTES } from '../stream/media.js';
import { Pacer, SLICE_FRAMES } from '../stream/pacer.js';
import { StreamStage, type StreamStageOptions } from '../stream/stage.js';
import type { WireStream } from './stream.js';

export interface WireStageOptions extends StreamStageOptions {
  /** 0 for none. */
  keepAliveMs: number;
  /** A failure of the input that is one of our errors ends the output in the provider's way. */
  tellsFailures?: boolean | undefined;
  /** Called once if text streams that no format knows. */
  onUnknown?: (() => void) | undefined;
  /** Called when frames have left outside any call to the stage. */
  onSlice?: (() => void) | undefined;
}

/** A wire stream as a stage: a chunk out for a chunk in or a slice of a long wait, and keep-alives. A large frame leaves alone. */
export class WireStage extends StreamStage<Uint8Array, WireStream> {
  private onUnknown: (() => void) | undefined;
  /** Its frames are a socket's messages, which must not be joined. */
  private readonly isDelimited: boolean;
  /** When the client last got bytes, in milliseconds. Its read timeout runs from then. */
  private silentSince = performance.now();
  private pacer: Pacer | undefined = undefined;
  working: Promise<void> | undefined = undefined;
  /** The input that has come while it is `working`. */
  private readonly waiting: (() => void)[] = [];

  constructor(
    wire: WireStream,
    next: Stage<Uint8Array>,
    private readonly options: WireStageOptions,
  ) {
    super(wire, next, options);
    this.onUnknown = options.onUnknown;
    this.isDelimited = wire.framing.codec?.isDelimited === true;
    wire.sliceBy(SLICE_FRAMES);
  }

  override get isBehind(): boolean {
    return this.stream.isBehind || this.stream.isPaused;
  }

  override push(chunk: Uint8Array): void {
    if (this.working === undefined) {
      super.push(chunk);
      if (this.stream.isPaused) this.startWork();
      return;
    }
    const own = ownCopy(chunk);
    this.waiting.push(() => super.push(own));
  }

  offer(message: Uint8Array): boolean {
    const frames = this.working === undefined ? this.stream.offer(message) : undefined;
    if (frames === undefined) return false;
    this.catchUp(() => this.send(frames));
    if (this.stream.isPaused) this.startWork();
    return true;
  }

  override end(stop?: Stop): void {
    if (this.working === undefined) {
      super.end(stop);
      if (this.stream.isPaused) this.startWork();
    } else this.waiting.push(() => super.end(stop));
  }

  override ready(): Promise<void> | undefined {
    if (this.working !== undefined) return this.working.then(() => this.ready());
    return bothReady(this.pacer?.running, this.next);
  }

  releaseSlice(): void {
    this.catchUp(() => {
      this.send(this.stream.releaseSlice());
      this.options.onSlice?.();
    });
  }

  protected override get hasToldClient(): boolean {
    return this.stream.hasToldClient;
  }

  protected read(chunk: Uint8Array): void {
    const frames = this.stream.push(chunk);
    this.send(frames.length > 0 ? frames : this.keepAliveIfDue(), chunk);
  }

  protected readEnd(stop: Stop | undefined): void {
    if (stop === undefined) this.send(this.stream.end());
    else if (this.options.tellsFailures && stop.error instanceof CommitHorizonError)
      this.send(this.stream.fail(stop.error.message));
  }

  private startWork(): void {
    let done!: () => void;
    this.working = new Promise((resolve) => {
      done = resolve;
    });
    void inSlices(this.resuming(done));
  }

  private *resuming(done: () => void): Work {
    const { stream, waiting } = this;
    try {
      while (stream.isPaused || waiting.length > 0) {
        this.catchUp(() => {
          if (stream.isPaused) this.send(stream.resume());
          else waiting.shift()!();
          this.options.onSlice?.();
        });
        if (stream.isPaused || (waiting.length > 0 && isDue(pace.pieceUnits))) yield;
      }
    } finally {
      this.working = undefined;
      done();
    }
  }

  /** Driven by upstream's chunks and not by a timer, so a dead upstream still looks dead to the client. */
  private keepAliveIfDue(): Uint8Array[] {
    const { keepAliveMs } = this.options;
    const isDue = keepAliveMs > 0 && performance.now() - this.silentSince >= keepAliveMs;
    const bytes = isDue ? this.stream.keepAlive() : undefined;
    return bytes === undefined ? [] : [bytes];
  }

  private send(frames: Uint8Array[], chunk?: Uint8Array): void {
    if (this.onUnknown !== undefined && this.stream.stats.unknownFrames > 0) {
      this.onUnknown();
      this.onUnknown = undefined;
    }
    if (this.stream.isBehind) {
      this.pacer ??= new Pacer(this, this.next);
      this.pacer.start();
    }
    if (frames.length === 0) return;
    if (this.isDelimited) {
      for (const frame of frames) this.next.push(frame);
      return;
    }
    this.silentSince = performance.now();
    let from = 0;
    for (let at = 0; at < frames.length; at++) {
      const frame = frames[at]!;
      const isWorthCopying = frame.length <= LARGE_BYTES && frames.length > 1;
      if (isWorthCopying || frame.buffer === chunk?.buffer) continue;
      if (at > from) this.next.push(Buffer.concat(frames.slice(from, at)));
      this.next.push(asBuffer(frame));
      from = at + 1;
    }
    // Also a copy: frames may alias a chunk that its writer reuses.
    if (from < frames.length) this.next.push(Buffer.concat(from === 0 ? frames : frames.slice(from)));
  }
}
