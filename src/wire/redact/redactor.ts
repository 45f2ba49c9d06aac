// The path of one response: the parser delivers frames, the dispatcher sends their values to be scanned,
// and each frame leaves, in order and edited, once nothing in it is pending.

import { CommitHorizonError } from '../../core/errors.js';
import type { Detector } from '../../detect/detector.js';
import { DONE, type Failure } from '../../formats/table.js';
import { historyNamesIn } from '../../json/history-names.js';
import { FrameQueue } from '../../stream/frame-queue.js';
import { checkSize, checkWhole } from '../../stream/media.js';
import type { Session } from '../../stream/session.js';
import type { WireStats } from '../../stream/types.js';
import type { Reading } from '../options.js';
import type { Frame, FrameSink } from '../read/frame.js';
import { FrameParser } from '../read/frame-parser.js';
import { Dispatcher } from './dispatcher.js';
import { WireFramePacker } from './packer.js';
import { PendingText } from './pending.js';
import { Progress } from './progress.js';
import { describeFrame, type FrameListener } from './released.js';
import { collectReplacements, type Replacements, render, salvage } from './render.js';
import { Run, type RunHost } from './run.js';
import { FrameSplitter } from './splitter.js';

/** Past this many frames from one call, those with no JSON share arrays, which cost more than their bytes. */
const MANY_FRAMES = 4096;

const UNSLICED = 2 ** 30 - 1;
/** After runs that no frame fitted, the next starts this many deltas later at most. */
const MAX_RUN_PAUSE = 64;

function isReady(frame: Frame): boolean {
  for (let pending = frame.awaited ?? frame.pending; pending !== undefined; pending = pending.next) {
    if (!pending.isReady()) return false;
    if (pending.next !== undefined) frame.awaited = pending.next;
  }
  return true;
}

/** The usual frame: one delta, in which no edit landed and of which nothing need be kept. */
function isPlainlyClean({ pending, plan }: Frame): boolean {
  return (
    pending instanceof PendingText &&
    pending.isLoneDelta &&
    !pending.isEdited() &&
    !plan.format.endingsRepeatText
  );
}

export class Redactor implements FrameSink, RunHost {
  readonly parser: FrameParser;
  readonly dispatcher: Dispatcher;
  readonly stats: WireStats;
  readonly progress: Progress;
  /** The most frames that leave the queue at a time. With more it `isBehind`: it scans on, and they wait. */
  sliceFrames = UNSLICED;
  isBehind = false;
  joinsFrames = false;
  /** Once it has finished: the end of the answer, as the provider wrote it. */
  endOfAnswer: string | undefined = undefined;
  readonly queue: FrameQueue<Frame>;
  run: Run | undefined = undefined;
  private mayRun: boolean;
  private runPause = 0;
  private runPauseLeft = 0;
  /** The parser's, kept here so that a run's frame touches less memory. */
  private isAtInlineFrame = false;
  private readonly splitter: FrameSplitter | undefined;
  private listener: FrameListener | undefined = undefined;
  private output: Uint8Array[] | undefined = undefined;
  private lastMayShare = false;
  private readonly maxBufferBytes: number;

  constructor(
    readonly session: Session,
    reading: Reading,
    private readonly whole: boolean,
  ) {
    const { options } = reading;
    this.progress = new Progress('privacy', options.replyTo);
    this.maxBufferBytes = session.settings.maxBufferBytes;
    this.stats = session.countFrames();
    this.parser = new FrameParser(reading, this, whole);
    this.dispatcher = new Dispatcher(session, options, this.stats);
    this.splitter = options.splitFrames && !whole ? new FrameSplitter(this.parser) : undefined;
    this.queue = new FrameQueue(new WireFramePacker(this.parser));
    // A model holds whole sentences, which are too many frames for a run.
    this.mayRun = !(whole || this.splitter || session.detector.names || reading.withoutRuns);
  }

  get detector(): Detector {
    return this.session.detector;
  }

  get maxChannels(): number {
    return this.session.settings.maxChannels;
  }

  checkFrameLength(bytes: number): void {
    checkSize(this.session.settings, 'A frame', bytes);
  }

  /** Frames go to the listener from now on, in place of the output. */
  listen(listener: FrameListener): void {
    this.listener = listener;
    this.dispatcher.describes = true;
    this.mayRun = false;
  }

  /** Returns the output if a run has had nothing to say of the chunk. Keeping it here would slow such a call. */
  push(chunk: Uint8Array): Uint8Array[] | undefined {
    const run = this.isAtInlineFrame ? this.run : undefined;
    if (run?.offer(chunk, 0)) return run.leaving();
    const from = run?.takeRest(chunk) ?? 0;
    if (from === chunk.length) return undefined;
    const { parser } = this;
    parser.push(chunk, from);
    this.isAtInlineFrame = parser.isAtInlineFrame;
    this.checkMemory(parser.bufferedBytes);
    return undefined;
  }

  accept(frame: Frame): void {
    // A callback aborted the stream.
    if (this.session.state !== 'open') return;
    this.endRun();
    if (frame.bytes.length > this.maxBufferBytes) checkWhole(this.session.settings, 'A frame', frame.bytes);
    try {
      if (frame.plan.mayHaveNames)
        this.session.settings.journal?.named(historyNamesIn(this.parser.rootOf(frame)));
      this.dispatcher.accept(frame);
      if (this.splitter !== undefined) this.enqueue(this.splitter.joinTo(frame));
      if (!this.isBehind) this.drain();
    } catch (thrown) {
      // Its safe text still leaves.
      this.enqueue(this.splitter?.take());
      this.queue.push(frame);
      throw thrown;
    }
    if (this.queue.first === undefined && (isReady(frame) || this.splitter?.split(frame))) {
      this.release(frame, undefined);
    } else {
      this.queue.push(frame);
      this.checkMemory(0);
    }
    if (frame.plan.mayRun && this.mayRun) this.startRun(frame);
  }

  /** Call before anything but a run's own frame changes the stream. */
  endRun(): void {
    const { run } = this;
    if (run === undefined) return;
    this.run = undefined;
    run.end();
    this.runPause = this.runPauseLeft = run.isUnused ? Math.min(MAX_RUN_PAUSE, 2 * this.runPause + 1) : 0;
  }

  /** The input has ended. A stream's text that nothing has called complete may have been cut off. */
  endInput(): void {
    this.endRun();
    this.enqueue(this.splitter?.take());
    this.dispatcher.end('', this.whole ? 'hard' : 'stops');
    if (!this.isBehind) this.drain();
  }

  /** After `endInput`, once it is not behind. */
  finish(): void {
    if (this.parser.isStream && !this.progress.isFinished) this.stats.cutShort = 1;
    if (this.queue.first !== undefined && this.session.state === 'open') {
      throw new CommitHorizonError('INTERNAL', 'A frame is still held after the end');
    }
    if (this.parser.codec?.isDelimited)
      this.endOfAnswer = this.dispatcher.channels.latestAnswer?.joined?.recent;
    this.dispatcher.channels.cutOff();
  }

  /** After the session has stopped: drops held text. */
  cutOff(): void {
    this.progress.hasHalfSentCall = this.dispatcher.channels.hasHalfSentCall;
    this.dispatcher.channels.cutOff();
  }

  /** After `cutOff`: releases a slice of what is safe of the queued frames. After the last, it drops the rest. */
  releaseSafeText(): void {
    const { queue } = this;
    let left = this.sliceFrames;
    try {
      for (let frame = queue.first; frame !== undefined; frame = queue.first) {
        this.isBehind = left-- === 0;
        if (this.isBehind) return;
        const replacements = salvage(frame);
        if (replacements === undefined) break;
        this.release(frame, replacements);
        queue.shift();
      }
    } catch {
      // The frame that cannot be edited is what stopped the stream, and the session has that error.
    }
    this.progress.firstUnsent = queue.first?.bytes;
    this.discard();
  }

  /** Ends the output as blocked or, with a `failure`, as failed. False if the format has no way to. */
  releaseEnding(failure: Failure | undefined): boolean {
    const ending = this.progress.ending(this.parser.format, this.parser.codec, failure);
    for (const bytes of ending) {
      if (this.listener === undefined) this.put(bytes);
      else this.listener({ bytes, deltas: [], sideTexts: [], ends: [], step: { notes: [[DONE, 'name']] } });
    }
    return ending.length > 0;
  }

  discard(): void {
    this.run = undefined;
    this.dispatcher.channels.cutOff();
    this.parser.discard();
    this.queue.clear();
    this.isBehind = false;
    this.splitter?.take();
  }

  takeOutput(): Uint8Array[] {
    const output = this.output ?? [];
    this.output = undefined;
    return output;
  }

  private startRun(frame: Frame): void {
    if (this.runPauseLeft > 0) this.runPauseLeft--;
    else if (!this.isBehind && !(frame.plan.mayHaveNames && this.session.settings.journal))
      this.run = Run.after(frame, this);
  }

  private enqueue(frame: Frame | undefined): void {
    if (frame !== undefined) this.queue.push(frame);
  }

  private checkMemory(otherBytes: number): void {
    const bytes = this.queue.bytes + (this.run?.bytes ?? 0) + this.session.heldBytes + otherBytes;
    if (bytes <= this.maxBufferBytes) return;
    if (this.isBehind) {
      // Frames that may leave are not held, so they must not fail the stream.
      this.drain(UNSLICED);
      this.checkMemory(otherBytes);
      return;
    }
    const media = this.queue.mediaBytes + otherBytes;
    checkSize(this.session.settings, 'The frames that the stream holds', bytes, media);
  }

  /** Releases the frames that are ready, up to `most`. */
  drain(most = this.sliceFrames): void {
    const { queue } = this;
    let left = most;
    this.isBehind = false;
    for (let frame = queue.first; frame !== undefined && isReady(frame); frame = queue.first) {
      if (left-- === 0) {
        this.isBehind = true;
        return;
      }
      this.release(frame, undefined);
      queue.shift();
    }
  }

  /** `salvaged` is set once the stream has stopped. */
  private release(frame: Frame, salvaged: Replacements | undefined): void {
    const { listener, progress } = this;
    const isUndone = salvaged !== undefined;
    if (
      !isUndone &&
      listener === undefined &&
      isPlainlyClean(frame) &&
      !this.dispatcher.empties(frame.plan)
    ) {
      this.put(frame.bytes);
      progress.record(frame, frame.bytes, false);
      return;
    }
    const replacements = collectReplacements(frame, this.dispatcher, salvaged);
    const bytes = replacements?.size ? render(frame, replacements, this.parser) : frame.bytes;
    if (listener !== undefined)
      listener(describeFrame(frame, bytes, replacements, progress.stepOf(frame, isUndone)));
    else if (bytes.length > 0)
      this.put(bytes, frame.plan.verdict === 'none' && !this.parser.codec?.isDelimited);
    progress.record(frame, bytes, isUndone);
    for (let pending = frame.pending; pending !== undefined; pending = pending.next) {
      if (!(pending instanceof PendingText)) continue;
      const { channel } = pending;
      if (pending.known > 0) channel.queuedCopies--;
      else if (frame.plan.format.endingsRepeatText && !pending.isSide)
        progress.addText(channel.name, pending.newText());
      if (replacements !== undefined) channel.forgetBefore(pending.start);
    }
  }

  put(bytes: Uint8Array, mayShare = false): void {
    const { output } = this;
    const last =
      mayShare && this.lastMayShare && output && output.length > MANY_FRAMES ? output.at(-1)! : undefined;
    this.lastMayShare = mayShare;
    if (output === undefined) this.output = [bytes];
    else if (
      last === undefined ||
      last.buffer !== bytes.buffer ||
      last.byteOffset + last.length !== bytes.byteOffset
    )
      output.push(bytes);
    else output[output.length - 1] = new Uint8Array(last.buffer, last.byteOffset, last.length + bytes.length);
  }
}
