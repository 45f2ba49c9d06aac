// The addon's side of a run. `Shapes.startRun` starts one on a cursor, and it ends with that cursor at the latest.

import { addon, type CursorHandle } from '../../native.js';

/** Indexes into `cells`, which describe a run after `take`, `takeWrapped` or `release`. */
export const Cell = {
  /** In and out: where in the bytes the next frame starts. */
  offset: 0,
  /** In: where in the slab to write. */
  slabUsed: 1,
  stop: 2,
  /** How many frames were written. Their ends in the slab follow from `ends` on. */
  written: 3,
  /** The frames taken since the last `read`, and whether the cursor has had an undecided last one. */
  unreadFrames: 4,
  hasScannedAll: 5,
  /** The UTF-16 units of their text that it has decided by itself, and what the cursor held after those. */
  decidedUnits: 6,
  heldUnits: 7,
  heldBytes: 8,
  /** The frames that the run holds, their bytes, and the units of their deltas. */
  frames: 9,
  frameBytes: 10,
  frameUnits: 11,
  ends: 12,
  /** After `listUnits`. */
  units: 256,
} as const;

/** Mirrors `FrameRun::Stop` in native/frames/frame_run.h. */
export const Stop = { end: 0, other: 1, noRoom: 2, undecided: 3, unread: 4 } as const;

/** How much a run may hold: less than a slab, and fewer frames than there are cells for their ends. */
export interface RunRoom {
  frames: number;
  bytes: number;
}

/** Where the frames of a run differ. */
export interface RunDelta {
  slot: number;
  /** A bit for each slot below `MAX_COPY_SLOTS` that has the same text again. */
  copies: number;
  /** The text is the content of a JSON string. */
  isJson: boolean;
}

export const MAX_COPY_SLOTS = 31;

interface NativeRun {
  readonly cells: Int32Array;
  /** `terms` is a second cursor that gets the same text, and may hold it too. It is left out, and never undefined. */
  take(cursor: CursorHandle, bytes: Uint8Array, slab: ArrayBufferLike, terms?: CursorHandle): void;
  /** For one whole frame, whose JSON is `content`. */
  takeWrapped(
    cursor: CursorHandle,
    content: Uint8Array,
    frame: Uint8Array,
    slab: ArrayBufferLike,
    terms?: CursorHandle,
  ): void;
  /** Writes the frames that have no part in the last `heldUnits` of the text. */
  release(cursor: CursorHandle, slab: ArrayBufferLike, heldUnits: number): void;
  /** Lets it scan and release by itself, until it next stops as `undecided`. The last four are those of `Starts`. */
  decide(
    cursor: CursorHandle,
    maxHoldBytes: number,
    firsts: number | undefined,
    seconds: number | undefined,
    thirds: number | undefined,
    hasNumbers: boolean | undefined,
  ): void;
  /** The deltas that it has taken since the last call. */
  read(cursor: CursorHandle): string;
  /** Writes the UTF-16 units of each held frame's delta to the cells. */
  listUnits(cursor: CursorHandle): void;
  end(cursor: CursorHandle): void;
}

export const nativeRun: NativeRun = (addon as unknown as { run: NativeRun }).run;
