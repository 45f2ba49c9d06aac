import type { Clock } from '../../services/clock.js';

interface Timer {
  at: number;
  /** Timers for the same moment fire in the order in which they were set. */
  order: number;
  call: (() => void) | undefined;
}

const isBefore = (a: Timer, b: Timer): boolean => a.at < b.at || (a.at === b.at && a.order < b.order);

/** A clock that jumps from timer to timer, so that minutes of traffic replay in milliseconds. */
export class VirtualClock implements Clock {
  private time = 0;
  private count = 0;
  /** A binary min-heap. */
  private readonly timers: Timer[] = [];

  now(): number {
    return this.time;
  }

  after(milliseconds: number, call: () => void): () => void {
    const timer: Timer = { at: this.time + Math.max(0, milliseconds), order: this.count++, call };
    const { timers } = this;
    let index = timers.length;
    for (; index > 0 && isBefore(timer, timers[(index - 1) >> 1]!); index = (index - 1) >> 1) {
      timers[index] = timers[(index - 1) >> 1]!;
    }
    timers[index] = timer;
    return () => {
      timer.call = undefined;
    };
  }

  /**
   * Fires the timers of the next `milliseconds`, or all of them. Time stands still until promises
   * have settled, and then until `idle` has: real work, such as a request, takes no virtual time.
   */
  async run(milliseconds = Number.POSITIVE_INFINITY, idle?: () => Promise<void>): Promise<void> {
    const end = this.time + milliseconds;
    for (;;) {
      await new Promise(setImmediate);
      await idle?.();
      while (this.timers[0] !== undefined && this.timers[0].call === undefined) this.pop();
      const at = this.timers[0]?.at;
      if (at === undefined || at > end) break;
      this.time = at;
      while (this.timers[0]?.at === at) this.pop().call?.();
    }
    if (Number.isFinite(end)) this.time = end;
  }

  private pop(): Timer {
    const { timers } = this;
    const first = timers[0]!;
    const last = timers.pop()!;
    if (timers.length === 0) return first;
    let index = 0;
    for (let child = 1; child < timers.length; child = 2 * index + 1) {
      if (child + 1 < timers.length && isBefore(timers[child + 1]!, timers[child]!)) child++;
      if (!isBefore(timers[child]!, last)) break;
      timers[index] = timers[child]!;
      index = child;
    }
    timers[index] = last;
    return first;
  }
}
