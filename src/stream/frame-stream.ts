import { applyEdits } from '../core/edits.js';
import { tooManyChannels, wrongArgument } from '../core/errors.js';
import { FrameQueue, type Queued } from './frame-queue.js';
import { SessionStream } from './session.js';
import type { Edit, RedactionStream } from './types.js';
import { DROPPED, type Window } from './window.js';

export interface Delta {
  channel: string;
  text: string;
}

export interface ReleasedFrame<Frame> {
  frame: Frame;
  /** The frame's deltas in their order, with the text to send. */
  deltas: Delta[];
  /** The parts of edits that fall in this frame; empty if it is untouched. */
  edits: Edit[];
}

/** For a gateway that has parsed its frames itself. Frames leave whole and in order. */
export interface FrameStream<Frame> extends RedactionStream {
  push(frame: Frame, deltas?: readonly Delta[]): ReleasedFrame<Frame>[];
  /** Says that a channel will get no more text, so that it stops holding frames back. */
  endChannel(channel: string): ReleasedFrame<Frame>[];
  end(): ReleasedFrame<Frame>[];
}

interface Part {
  window: Window;
  /** UTF-16 units into the channel. */
  start: number;
  text: string;
}

interface HeldFrame<Frame> extends Queued<HeldFrame<Frame>> {
  frame: Frame;
  parts: Part[];
}

function checkDeltas(deltas: readonly Delta[]): void {
  if (!Array.isArray(deltas)) throw wrongArgument('deltas', 'an array', deltas);
  for (const delta of deltas) {
    if (typeof delta?.channel !== 'string') throw wrongArgument('delta.channel', 'a string', delta?.channel);
    if (typeof delta.text !== 'string') throw wrongArgument('delta.text', 'a string', delta.text);
  }
}

const isJudged = ({ window, start, text }: Part): boolean => start + text.length <= window.released;

function writeEdits<Frame>({ frame, parts }: HeldFrame<Frame>): ReleasedFrame<Frame> {
  let edits: Edit[] = [];
  const deltas = parts.map(({ window, start, text }) => {
    if (window.isClean(start + text.length)) return { channel: window.channel, text };
    const own = window.takeEdits(start + text.length);
    edits = edits.concat(own);
    return { channel: window.channel, text: applyEdits(text, start, own) };
  });
  return { frame, deltas, edits };
}

/** After a block or a failure, a frame from the first cut on leaves only for the safe text in it. */
function withoutEmptiedFrames<Frame>(released: ReleasedFrame<Frame>[]): ReleasedFrame<Frame>[] {
  const cut = released.findIndex(({ edits }) => edits.some(({ entity }) => entity === DROPPED));
  return released.filter(({ deltas }, index) => cut < 0 || index < cut || deltas.some(({ text }) => text));
}

export class FrameRedactor<Frame> extends SessionStream implements FrameStream<Frame> {
  /** It counts the text in held frames; a frame with none counts one byte, so that it is bounded. */
  private readonly queue = new FrameQueue<HeldFrame<Frame>>({ keep: ({ cost }) => cost || 1 });
  private readonly byChannel = new Map<string, Window>();
  /** Oldest first. They stay open in case they resume, until their place is needed. */
  private readonly settled = new Set<Window>();

  push(frame: Frame, deltas: readonly Delta[] = []): ReleasedFrame<Frame>[] {
    checkDeltas(deltas);
    return this.run(() => {
      const held: HeldFrame<Frame> = { frame, parts: [], cost: 0, next: undefined };
      try {
        for (const { channel, text } of deltas) {
          const window = this.open(channel);
          held.parts.push({ window, start: window.scanned, text });
          held.cost += Buffer.byteLength(text);
          window.push(text);
        }
      } finally {
        // A frame with a delta that was never scanned must not leave.
        if (held.parts.length === deltas.length) this.queue.push(held);
      }
    });
  }

  endChannel(channel: string): ReleasedFrame<Frame>[] {
    if (typeof channel !== 'string') throw wrongArgument('channel', 'a string', channel);
    return this.run(() => {
      const window = this.byChannel.get(channel);
      if (window === undefined) return;
      window.settle();
      this.settled.add(window);
    });
  }

  end(): ReleasedFrame<Frame>[] {
    return this.run(() => this.session.finish());
  }

  override abort(): void {
    super.abort();
    this.queue.clear();
  }

  private run(step: () => void): ReleasedFrame<Frame>[] {
    const { session } = this;
    if (!session.enter()) return [];
    const released: ReleasedFrame<Frame>[] = [];
    try {
      step();
      this.releaseInto(released);
      session.checkBuffer(this.queue.bytes, 'Text in held frames');
    } catch (thrown) {
      session.stop(thrown);
      this.releaseInto(released);
    }
    if (!session.leave()) return [];
    return session.error ? withoutEmptiedFrames(released) : released;
  }

  private open(channel: string): Window {
    const { session, settled, byChannel } = this;
    let window = byChannel.get(channel);
    if (window === undefined && byChannel.size >= session.settings.maxChannels) {
      const [oldest] = settled;
      if (oldest === undefined) throw tooManyChannels(session.settings.maxChannels);
      settled.delete(oldest);
      byChannel.delete(oldest.channel);
      session.closeWindow(oldest);
    }
    window ??= session.openWindow(channel);
    byChannel.set(channel, window);
    settled.delete(window);
    return window;
  }

  private releaseInto(released: ReleasedFrame<Frame>[]): void {
    const { queue } = this;
    for (; queue.first?.parts.every(isJudged); queue.shift()) released.push(writeEdits(queue.first));
  }
}
