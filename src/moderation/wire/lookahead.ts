// Side text has no windows. Its watermark is a lead: a frame leaves after a check that has also read what followed it.

import type { Place } from './side-text.js';

/** A frame with new side text. Lengths are UTF-16 units. */
interface Mark {
  /** The length of all deltas when it came. */
  flow: number;
  /** Its places that may go on, with their lengths then. */
  places: [place: Place, length: number][];
}

/** Numbers the frames that have side text from 1, and says how many of them a check would now cover. */
export class Lookahead {
  /** Enough has followed the frames up to this number. */
  ripe = 0;
  private readonly marks = new Map<number, Mark>();
  private flow = 0;

  /** `stride` is in UTF-16 units. */
  constructor(private readonly stride: number) {}

  /** Returns the frame's number. */
  mark(places: readonly Place[]): number {
    const number = this.ripe + this.marks.size + 1;
    this.marks.set(number, { flow: this.flow, places: places.map((place) => [place, place.length]) });
    return number;
  }

  countDelta(length: number): void {
    this.flow += length;
  }

  /** Waits for a lead of two strides and then gives up one, so that a check covers a stride of frames. */
  advance(): void {
    if (this.lead() >= 2 * this.stride) while (this.lead() >= this.stride) this.marks.delete(++this.ripe);
  }

  /** Nothing more is to be waited for. */
  end(): void {
    this.ripe += this.marks.size;
    this.marks.clear();
  }

  /** What has followed the oldest frame. Deltas count too, or a field that has stopped would hold the answer. */
  private lead(): number {
    const mark = this.marks.get(this.ripe + 1);
    if (mark === undefined) return 0;
    const own = mark.places.reduce((least, [place, then]) => Math.min(least, place.length - then), Infinity);
    return Math.max(own, this.flow - mark.flow);
  }
}
