// The option `splitFrames`. A frame that waits only for the end of its delta leaves without that end, which moves
// to the channel's next frame. If something else comes first, the end gets a copy of its frame to itself.

import { Frame } from '../read/frame.js';
import type { FrameParser } from '../read/frame-parser.js';
import { PendingMoved, PendingText } from './pending.js';

/** UTF-16 units. Less is not worth an edit to a frame. */
const LEAST_READY = 8;

/** The frame's one delta, if the frame could be sent twice with no harm. */
function soleDelta({ pending, cumulativeCopies, fixed, isUnterminated }: Frame): PendingText | undefined {
  const isSole =
    pending instanceof PendingText && pending.next === undefined && pending.known === 0 && !pending.isSide;
  return isSole &&
    !cumulativeCopies &&
    !fixed &&
    !isUnterminated &&
    pending.place.isSplittable &&
    pending.channel.kind !== 'tool'
    ? pending
    : undefined;
}

export class FrameSplitter {
  /** The copy of the latest split frame, with the text that was cut from it. */
  private rest: Frame | undefined = undefined;

  constructor(private readonly parser: FrameParser) {}

  /** Call for each frame once it is dispatched. Returns a frame that must come before it, if there is one. */
  joinTo(frame: Frame): Frame | undefined {
    if (this.rest === undefined || (frame.plan.verdict === 'none' && frame.plan.items.length === 0))
      return undefined;
    const rest = this.rest.pending as PendingText;
    const delta = soleDelta(frame);
    if (delta?.channel !== rest.channel || delta.start !== rest.end) return this.take();
    frame.pending = new PendingMoved(delta.place, delta.channel, rest.start, rest.text + delta.text, 0);
    this.rest = undefined;
    return undefined;
  }

  /** For a frame that is not ready and has none before it. True if it has been cut to what is. */
  split(frame: Frame): boolean {
    const delta = soleDelta(frame);
    // A copy of a list's first frame would open the list again.
    if (delta === undefined || (this.parser.codec?.isList && frame.number === 1)) return false;
    const { place, channel, start, text } = delta;
    const ready = channel.judged - start;
    if (ready < LEAST_READY) return false;
    const rest = new Frame(frame.bytes, true, frame.plan, frame.values);
    rest.own(true);
    rest.handled = frame.handled;
    rest.pending = new PendingMoved(place, channel, channel.judged, text.slice(ready), 0);
    frame.pending = new PendingMoved(place, channel, start, text.slice(0, ready), 0);
    this.rest = rest;
    return true;
  }

  take(): Frame | undefined {
    const { rest } = this;
    this.rest = undefined;
    return rest;
  }
}
