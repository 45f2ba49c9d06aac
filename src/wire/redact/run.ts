// Most of a response is frames that differ only in one delta. After the first of them, a run takes the rest in
// native code, which holds and releases them as the general path would. The channel is told of their text later,
// in one piece. A run never edits: where an edit lands, it ends, and its frames join the queue.

import type { Item } from '../../formats/item.js';
import type { FrameQueue } from '../../stream/frame-queue.js';
import type { Session } from '../../stream/session.js';
import type { Window } from '../../stream/window.js';
import type { Frame } from '../read/frame.js';
import type { FrameParser } from '../read/frame-parser.js';
import * as native from '../read/native-run.js';
import type { Plan } from '../read/plan.js';
import * as slabs from '../read/slab.js';
import type { Channel } from './channel.js';
import type { Dispatcher } from './dispatcher.js';
import { overheadOf } from './packer.js';
import { PendingText } from './pending.js';
import type { Progress } from './progress.js';

// V8 folds a module's own constants into the code for each frame, and looks up an import at each use.
const { Cell, nativeRun, Stop } = native;
const { slab } = slabs;
const { cells, take, takeWrapped, release, decide, read, listUnits, end } = nativeRun;

/** With more frames in the queue, those that a run hands back would be packed. */
const MAX_QUEUED = 4;
/** Enough for a word, and for a long key or URL if the stream's limit is far off. */
const SMALL_ROOM: native.RunRoom = { frames: 12, bytes: 8 * 1024 };
const LARGE_ROOM: native.RunRoom = { frames: 240, bytes: 60 * 1024 };

/** The limit is not checked within a run, so all that one can hold must fit: as frames, and as text. */
const costOf = ({ frames, bytes }: native.RunRoom, plan: Plan): number =>
  2 * bytes + frames * overheadOf(plan);

export interface RunHost {
  readonly session: Session;
  readonly parser: FrameParser;
  readonly dispatcher: Dispatcher;
  readonly progress: Progress;
  /** Its frames come before those that the run holds. */
  readonly queue: FrameQueue<Frame>;
  /** Frames that leave together may be one array. */
  readonly joinsFrames: boolean;
  drain(): void;
  put(bytes: Uint8Array): void;
  endRun(): void;
}

export class Run {
  /** No frame has fitted. */
  isUnused = true;
  private readonly session: Session;
  private readonly terms: Window['cursor'] | undefined;
  /** The window, as of the last text that the channel was told of. */
  private scanned = 0;
  private released = 0;
  private heldBytes = 0;
  /** As in `Cell`. A callback may run another stream, which writes the same cells. */
  unreadFrames = 0;
  private hasScannedAll = false;
  private decidedUnits = 0;
  private frames = 0;
  private frameBytes = 0;
  private frameUnits = 0;
  /** What `progress` has yet to hear of: frames that have left, and text from their start on, the held frames' too. */
  private unrecordedFrames = 0;
  private unrecordedText = '';

  private constructor(
    private readonly host: RunHost,
    private readonly plan: Plan,
    /** Those of its frames, but for the delta and the slots that `copies` has a bit for. */
    private readonly values: readonly string[],
    private readonly delta: Item,
    private readonly copies: number,
    private readonly channel: Channel,
    private readonly window: Window,
  ) {
    this.session = host.session;
    this.terms = window.termsCursor;
    this.noteWindow();
    this.decideIfQuiet();
  }

  /** For the frames after one that has just been accepted, if more of its kind would only add text. */
  static after(frame: Frame, host: RunHost): Run | undefined {
    const { plan, pending } = frame;
    if (!(pending instanceof PendingText && pending.isLoneDelta)) return undefined;
    const { channel, place } = pending;
    const window = channel.steadyWindow;
    if (window === undefined || !frame.isPlain || !host.queue.hasAtMost(MAX_QUEUED)) return undefined;
    const { queue, session, dispatcher, parser } = host;
    const free = session.settings.maxBufferBytes - queue.bytes - session.heldBytes;
    const room = costOf(LARGE_ROOM, plan) <= free ? LARGE_ROOM : SMALL_ROOM;
    if (costOf(room, plan) > free || !dispatcher.isSteady(frame, place, channel)) return undefined;
    const copies = parser.startRun(frame, place, window.cursor, channel.isJson, room);
    return copies === undefined
      ? undefined
      : new Run(host, plan, frame.values, place, copies, channel, window);
  }

  /** The memory of its frames, as the queue would count it. */
  get bytes(): number {
    return this.frameBytes + this.frames * overheadOf(this.plan);
  }

  /** Takes the frames from `from` on that fit, and returns the offset after them. */
  take(bytes: Uint8Array, from: number): number {
    this.offer(bytes, from);
    return this.takeRest(bytes);
  }

  /** The first step of that. True if all were taken, so that only `leaving` is left. Otherwise call `takeRest`. */
  offer(bytes: Uint8Array, from: number): boolean {
    cells[Cell.offset] = from;
    cells[Cell.slabUsed] = slab.used;
    if (this.terms === undefined) take(this.window.cursor, bytes, slab.buffer);
    else take(this.window.cursor, bytes, slab.buffer, this.terms);
    return this.receive() === Stop.end;
  }

  takeRest(bytes: Uint8Array): number {
    for (;;) {
      const [at, stop] = [cells[Cell.offset]!, cells[Cell.stop]!];
      this.passOn();
      if (stop === Stop.end || !this.goesOn(stop) || at === bytes.length) return at;
      this.offer(bytes, at);
    }
  }

  /** What the last native call has written. */
  leaving(): Uint8Array[] {
    const written = cells[Cell.written]!;
    this.frames = cells[Cell.frames]!;
    this.frameBytes = cells[Cell.frameBytes]!;
    this.frameUnits = cells[Cell.frameUnits]!;
    this.unrecordedFrames += written;
    if (written === 0) return [];
    if (written === 1 || this.host.joinsFrames) return [slab.take(cells[Cell.ends + written - 1]!)];
    const frames = new Array<Uint8Array>(written);
    for (let at = 0; at < written; at++) frames[at] = slab.take(cells[Cell.ends + at]!);
    return frames;
  }

  /** The same for one frame that has been cut out and checked. */
  takeWrapped(content: Uint8Array, frame: Uint8Array): boolean {
    for (;;) {
      cells[Cell.slabUsed] = slab.used;
      if (this.terms === undefined) takeWrapped(this.window.cursor, content, frame, slab.buffer);
      else takeWrapped(this.window.cursor, content, frame, slab.buffer, this.terms);
      const stop = this.receive();
      this.passOn();
      if (stop !== Stop.end) this.goesOn(stop);
      if (stop !== Stop.noRoom) return stop !== Stop.other;
    }
  }

  /** Tells the channel of the text so far. Throws what stops the stream. */
  catchUp(): void {
    const { unreadFrames, decidedUnits, channel, window } = this;
    if (unreadFrames === 0) return;
    const { parser, dispatcher } = this.host;
    const text = read(this.window.cursor);
    this.isUnused = false;
    this.unreadFrames = this.decidedUnits = 0;
    this.unrecordedText += text;
    // Only the last frame can have anything to say, so an error has its number.
    const last = parser.skip(unreadFrames - 1) + 1;
    if (decidedUnits > 0) {
      window.afterNext = { released: window.released, heldBytes: window.heldBytes };
      this.moveWindow(this.scanned, this.released, this.heldBytes);
      dispatcher.channels.push(channel, text.slice(0, decidedUnits), last);
    }
    if (decidedUnits < text.length) {
      window.hasScannedNext = this.hasScannedAll;
      dispatcher.channels.push(channel, text.slice(decidedUnits), last);
    }
    parser.skip(1);
    this.noteWindow();
    this.record();
  }

  /** Puts its frames in the queue. */
  end(): void {
    const { plan, delta, channel, host } = this;
    this.catchUp();
    this.record();
    const start = channel.received - this.frameUnits;
    if (this.frames > 0) listUnits(this.window.cursor);
    const count = this.frames === 0 ? 0 : this.write(0);
    end(this.window.cursor);
    for (let at = 0, offset = 0; at < count; at++) {
      const text = this.unrecordedText.slice(offset, offset + cells[Cell.units + at]!);
      const frame = host.parser.restore(slab.take(cells[Cell.ends + at]!), plan, this.valuesWith(text));
      frame.pending = new PendingText(delta, channel, start + offset, text, 0);
      host.queue.push(frame);
      offset += text.length;
    }
  }

  private valuesWith(text: string): string[] {
    const values = this.values.slice();
    values[this.delta.slot] = text;
    for (let slot = 0, left = this.copies; left !== 0; slot++, left >>= 1) if (left & 1) values[slot] = text;
    return values;
  }

  /** Notes how far the last native call has come, and returns why it stopped. */
  private receive(): number {
    this.unreadFrames = cells[Cell.unreadFrames]!;
    this.hasScannedAll = cells[Cell.hasScannedAll] === 1;
    this.decidedUnits = cells[Cell.decidedUnits]!;
    const scanned = this.scanned + this.decidedUnits;
    if (scanned > this.scanned)
      this.moveWindow(scanned, scanned - cells[Cell.heldUnits]!, cells[Cell.heldBytes]!);
    return cells[Cell.stop]!;
  }

  private passOn(): void {
    for (const frame of this.leaving()) this.host.put(frame);
  }

  /** Does what the native run has stopped for. False if it is not to be called for more. */
  private goesOn(stop: number): boolean {
    if (stop === Stop.noRoom) {
      // With frames written, it may be the list of their ends that is full.
      if (cells[Cell.written] === 0) slab.renew();
      return true;
    }
    this.catchUp();
    if (stop !== Stop.undecided) return stop === Stop.unread;
    const { channel, host } = this;
    const isClean =
      this.session.state === 'open' && !channel.touches(channel.received - this.frameUnits, channel.received);
    if (isClean) host.drain();
    // An edit in a frame that has just left may empty a part of the run's own.
    if (!isClean || host.dispatcher.empties(this.plan)) {
      host.endRun();
      host.drain();
      return false;
    }
    if (host.queue.first !== undefined) return true;
    this.write(channel.received - channel.judged);
    this.passOn();
    this.decideIfQuiet();
    return true;
  }

  /** Writes the frames before that much held text to the slab, and returns how many. */
  private write(heldUnits: number): number {
    if (slab.used + this.frameBytes > slab.bytes.length) slab.renew();
    cells[Cell.slabUsed] = slab.used;
    release(this.window.cursor, slab.buffer, heldUnits);
    return cells[Cell.written]!;
  }

  /** The patterns' horizon alone decides while nothing else holds text, or stands between that and the frames. */
  private decideIfQuiet(): void {
    const { window, channel } = this;
    const isLevel = channel.received - channel.judged === window.scanned - window.released;
    if (!isLevel || this.host.queue.first !== undefined || !window.isQuiet) return;
    const { starts } = window;
    const most = Math.min(this.session.settings.maxHoldBytes, SMALL_ROOM.bytes);
    decide(this.window.cursor, most, starts?.firsts, starts?.seconds, starts?.thirds, starts?.hasNumbers);
  }

  private noteWindow(): void {
    ({ scanned: this.scanned, released: this.released, heldBytes: this.heldBytes } = this.window);
  }

  /** Metrics and `heldBytes` must be right after each push. A tool's window does not count in the session by itself. */
  private moveWindow(scanned: number, released: number, heldBytes: number): void {
    const { window, session } = this;
    const total = session.heldBytes + heldBytes - window.heldBytes;
    window.moveTo(scanned, released, heldBytes);
    session.heldBytes = total;
  }

  private record(): void {
    const { progress } = this.host;
    progress.frameCount += this.unrecordedFrames;
    this.unrecordedFrames = 0;
    const sent = this.unrecordedText.length - this.frameUnits;
    if (sent <= 0) return;
    if (this.plan.format.endingsRepeatText)
      progress.addText(this.channel.name, this.unrecordedText.slice(0, sent));
    this.unrecordedText = this.unrecordedText.slice(sent);
  }
}
