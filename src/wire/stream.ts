import { isUint8Array } from 'node:util/types';
import { applyEdits } from '../core/edits.js';
import { CommitHorizonError, wrongArgument } from '../core/errors.js';
import type { Work } from '../core/work.js';
import type { WireFormat } from '../formats/index.js';
import { type Session, SessionStream } from '../stream/session.js';
import type { RedactionStream, WindowInfo, WireStats } from '../stream/types.js';
import type { Reading } from './options.js';
import type { FrameParser } from './read/frame-parser.js';
import { PausingRedactor } from './redact/pausing.js';
import { codecOf, keepAlive } from './redact/progress.js';
import type { FrameListener } from './redact/released.js';
import { ValueScanner } from './redact/values.js';

/** Provider bytes in, redacted provider bytes out. */
export interface WireStream extends RedactionStream {
  readonly stats: Readonly<WireStats>;
  /** The format that was named or, once a frame has shown it, detected. */
  readonly format: WireFormat | undefined;
  /** The media type of the framing in use, once the format is known. */
  readonly contentType: string | undefined;
  /** Returns the frames that may leave, one array each. A chunk may end anywhere. */
  push(chunk: Uint8Array): Uint8Array[];
  /** Judges held text as it stands, and returns the remaining frames. */
  end(): Uint8Array[];
  /**
   * Fails the stream from outside, as when upstream resets. Held text is dropped. Returns what was
   * safe, then the provider's error frames, which show `message` to the client.
   */
  fail(message: string): Uint8Array[];
  /** Bytes that the client ignores, to send while frames are held. Undefined if none are safe now. */
  keepAlive(): Uint8Array | undefined;
  /** @internal The stream stopped, and its output says so in the provider's way. */
  readonly hasToldClient: boolean;
  /** @internal The format's last frame has left. */
  readonly isFinished: boolean;
  /** @internal */
  readonly framing: Pick<FrameParser, 'format' | 'codec' | 'settings'>;
  /** @internal For a socket's response that has ended: the end of its answer, as the provider wrote it. */
  readonly endOfAnswer: string | undefined;
  /** @internal Its latest frame stops well into a value, and nothing has said that the text is over. */
  awaitsRestOfValue(): boolean;
  /** @internal As `push`, for a socket's message that differs from the last only in its delta. Undefined for any other. */
  offer(message: Uint8Array): Uint8Array[] | undefined;
  /** @internal Frames go to the listener, and calls return none. */
  listen(listener: FrameListener): void;
  /** @internal From now on a call releases a slice of this many waiting frames at most, an array may have several, and it may pause. */
  sliceBy(frames: number): void;
  /** @internal Frames that may leave wait for `releaseSlice`, as does the end or the ending after them. */
  readonly isBehind: boolean;
  /** @internal */
  releaseSlice(): Uint8Array[];
  /** @internal Long work is undone. It takes no input until `resume` has done that. */
  readonly isPaused: boolean;
  /** @internal Goes on until the slice of work that it is called in is over. */
  resume(): Uint8Array[];
  /** @internal Redacts JSON that stands outside the stream and may quote it. Throws what stops the stream. */
  redactQuote(json: string): string;
}

export function checkBytes(name: string, bytes: Uint8Array): void {
  if (!(bytes instanceof Uint8Array || isUint8Array(bytes))) throw wrongArgument(name, 'a Uint8Array', bytes);
}

function inFrame(thrown: unknown, frame: number | undefined): unknown {
  if (!(thrown instanceof CommitHorizonError) || frame === undefined) return thrown;
  return new CommitHorizonError(thrown.code, `${thrown.message} (frame ${frame})`, frame);
}

class RedactingWireStream extends SessionStream implements WireStream {
  private readonly redactor: PausingRedactor;
  private work: Work | undefined = undefined;
  private isBusy = false;
  private hasInputEnded = false;
  hasToldClient = false;

  constructor(session: Session, reading: Reading) {
    super(session);
    this.redactor = new PausingRedactor(session, reading, false);
  }

  override get stats(): Readonly<WireStats> {
    return this.redactor.stats;
  }

  get format(): WireFormat | undefined {
    return this.redactor.parser.format?.name;
  }

  get contentType(): string | undefined {
    const { format, codec } = this.redactor.parser;
    return format && codecOf(format, codec).contentType;
  }

  get isFinished(): boolean {
    return this.redactor.progress.isFinished;
  }

  get framing(): FrameParser {
    return this.redactor.parser;
  }

  get endOfAnswer(): string | undefined {
    return this.redactor.endOfAnswer;
  }

  awaitsRestOfValue(): boolean {
    const { run, dispatcher, parser } = this.redactor;
    run?.catchUp();
    return dispatcher.channels.awaitsRestOfValue(parser.position - 1);
  }

  offer(message: Uint8Array): Uint8Array[] | undefined {
    const { run } = this.redactor;
    if (run === undefined || !this.enter()) return undefined;
    let isTaken: boolean;
    try {
      isTaken = run.takeWrapped(message, message);
    } catch (thrown) {
      return this.stopInFrame(thrown);
    }
    const output = this.leave();
    return isTaken ? output : undefined;
  }

  listen(listener: FrameListener): void {
    this.redactor.listen(listener);
  }

  sliceBy(frames: number): void {
    this.redactor.sliceFrames = frames;
    this.redactor.joinsFrames = !this.framing.codec?.isDelimited;
    this.redactor.allowPauses();
  }

  get isPaused(): boolean {
    return this.redactor.isPaused;
  }

  resume(): Uint8Array[] {
    const { redactor } = this;
    if (!this.enter()) return [];
    try {
      this.work ??= redactor.resuming();
      if (this.work.next().done) this.work = undefined;
      if (this.hasInputEnded) this.finishUnlessBehind();
    } catch (thrown) {
      return this.stop(inFrame(thrown, redactor.frameAtWork));
    }
    return this.leave();
  }

  get isBehind(): boolean {
    return this.redactor.isBehind;
  }

  releaseSlice(): Uint8Array[] {
    if (this.session.error !== undefined) {
      this.releaseAfterStop();
      return this.redactor.takeOutput();
    }
    if (!this.enter()) return [];
    try {
      this.redactor.drain();
      if (this.hasInputEnded) this.finishUnlessBehind();
    } catch (thrown) {
      return this.stop(thrown);
    }
    return this.leave();
  }

  push(chunk: Uint8Array): Uint8Array[] {
    checkBytes('chunk', chunk);
    if (!this.enter()) return [];
    let output: Uint8Array[] | undefined;
    try {
      output = this.redactor.push(chunk);
    } catch (thrown) {
      return this.stopInFrame(thrown);
    }
    return this.leave(output);
  }

  end(): Uint8Array[] {
    if (!this.enter()) return [];
    try {
      this.redactor.parser.end();
    } catch (thrown) {
      return this.stopInFrame(thrown);
    }
    try {
      this.redactor.inTurn(() => {
        this.hasInputEnded = true;
        this.redactor.endInput();
      });
      this.finishUnlessBehind();
    } catch (thrown) {
      return this.stop(thrown);
    }
    return this.leave();
  }

  fail(message: string): Uint8Array[] {
    if (typeof message !== 'string') throw wrongArgument('message', 'a string', message);
    if (this.state !== 'open' || !this.enter()) return [];
    return this.stop(new CommitHorizonError('UPSTREAM_FAILED', message));
  }

  redactQuote(json: string): string {
    const { session } = this;
    if (this.state !== 'open')
      throw session.error ?? new CommitHorizonError('STREAM_CLOSED', 'The stream was given up');
    session.enter();
    try {
      this.redactor.endRun();
      // It mostly repeats the answer, so its findings count only if there was none before.
      const origin = { channel: 'metadata', counted: session.stats.findings === 0, isUnknown: true };
      return applyEdits(json, 0, new ValueScanner(session).editJson(json, origin)!);
    } catch (thrown) {
      session.stop(thrown);
      throw session.error;
    } finally {
      session.leave();
    }
  }

  keepAlive(): Uint8Array | undefined {
    const { format, codec } = this.redactor.parser;
    return this.state === 'open' ? keepAlive(format, codec) : undefined;
  }

  override windows(): WindowInfo[] {
    this.redactor.run?.catchUp();
    return [...super.windows(), ...this.redactor.dispatcher.channels.describeTools()];
  }

  override abort(): void {
    if (!this.isBusy) this.redactor.endRun();
    super.abort();
    if (!this.isBusy) this.redactor.discard();
  }

  private finishUnlessBehind(): void {
    if (this.redactor.isBehind || this.isPaused) return;
    this.redactor.finish();
    this.session.finish();
  }

  private enter(): boolean {
    this.isBusy = this.session.enter();
    return this.isBusy;
  }

  private leave(output = this.redactor.takeOutput()): Uint8Array[] {
    this.isBusy = false;
    if (this.session.leave()) return output;
    this.redactor.discard();
    return [];
  }

  /** The frames before the one that the parser is at are judged first. */
  private stopInFrame(thrown: unknown): Uint8Array[] {
    const error = inFrame(thrown, this.redactor.parser.position);
    if (!this.isPaused) return this.stop(error);
    this.redactor.inTurn(() => {
      throw error;
    });
    return this.leave();
  }

  private stop(thrown: unknown): Uint8Array[] {
    const { session, redactor } = this;
    redactor.endRun();
    session.stop(thrown);
    if (session.error === undefined) return this.leave();
    redactor.cutOff();
    this.releaseAfterStop();
    return this.leave();
  }

  private releaseAfterStop(): void {
    const { session, redactor } = this;
    redactor.releaseSafeText();
    if (redactor.isBehind) return;
    this.hasToldClient = redactor.releaseEnding(session.state === 'failed' ? session.error : undefined);
  }
}

export function createWireStream(session: Session, reading: Reading): WireStream {
  return new RedactingWireStream(session, reading);
}
