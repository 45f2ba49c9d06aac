// Messages reach the client in the order in which the server sent them, though each stream holds its own. Only a
// stream that is waiting for more input can be overtaken: the server may send that only after the client has acted.

import { performance } from 'node:perf_hooks';

/** How long a message waits for those of such a stream. */
const PATIENCE_MS = 100;

/** One stream's messages. It gives one for each that it gets, unless it stops or an edit leaves nothing of one. */
export class Track {
  isBinary = false;
  /** More input may come. */
  isOpen = true;
  /** No more output comes. */
  isOver = false;
  /** Messages that have come in, less those that have come out. */
  owed = 0;
  /** It was overtaken, and this many of its messages leave as soon as they are ready. */
  late = 0;
  readonly ready: Uint8Array[] = [];

  constructor(readonly deliver: (message: Uint8Array, isBinary: boolean) => void) {}
}

/** Messages of one track that came in a row. */
interface Stretch {
  track: Track;
  count: number;
  since: number;
}

export class Order {
  /** Of the messages that are ready, and wait for their turn. */
  bytes = 0;
  private stretches: Stretch[] = [];
  private timer: NodeJS.Timeout | undefined = undefined;

  /** `onMoved` is called when messages have left outside any call. */
  constructor(private readonly onMoved: () => void) {}

  /** Call before the track gets a message. */
  expect(track: Track): void {
    const { stretches } = this;
    const last = stretches.at(-1);
    track.owed++;
    if (track.late > 0) track.late++;
    else if (last?.track === track) last.count++;
    else stretches.push({ track, count: 1, since: performance.now() });
  }

  /** The track has not taken the message that was last expected. */
  retract(track: Track): void {
    track.owed--;
    if (track.late > 0) track.late--;
    else this.stretches.at(-1)!.count--;
  }

  put(track: Track, message: Uint8Array): void {
    // An ending answers no message.
    if (track.owed === 0) this.expect(track);
    track.owed--;
    const { stretches } = this;
    if (track.late > 0) track.late--;
    else if (stretches.length === 1 && stretches[0]!.track === track) stretches[0]!.count--;
    else {
      track.ready.push(message);
      this.bytes += message.length;
      this.flush();
      return;
    }
    track.deliver(message, track.isBinary);
  }

  /** The track gets no more input. What it still holds comes before all later messages. */
  endInput(track: Track): void {
    if (track.late > 0) this.stretches.push({ track, count: track.late, since: performance.now() });
    track.late = 0;
    track.isOpen = false;
  }

  end(track: Track): void {
    track.isOver = true;
    this.flush();
  }

  clear(): void {
    clearTimeout(this.timer);
    this.stretches = [];
    this.bytes = 0;
  }

  private flush(): void {
    for (let first = this.stretches[0]; first !== undefined; first = this.stretches[0]) {
      const { track } = first;
      for (const message of track.ready.splice(0, first.count)) {
        first.count--;
        this.bytes -= message.length;
        track.deliver(message, track.isBinary);
      }
      if (first.count === 0 || track.isOver) this.stretches.shift();
      else if (!this.overtake(track)) return;
    }
  }

  private overtake(track: Track): boolean {
    const next =
      this.bytes > 0 && track.isOpen ? this.stretches.find((each) => each.track !== track) : undefined;
    if (next === undefined) return false;
    const left = next.since + PATIENCE_MS - performance.now();
    if (left > 0) {
      this.timer ??= setTimeout(() => {
        this.timer = undefined;
        this.flush();
        this.onMoved();
      }, left);
      return false;
    }
    this.stretches = this.stretches.filter((each) => each.track !== track);
    track.late = track.owed;
    return true;
  }
}
