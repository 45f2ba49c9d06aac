import { CODECS, type Codec } from '../../formats/codecs/codec.js';
import type { Format, ReadOptions } from '../../formats/table.js';
import type { Leaf } from '../../formats/walk-response.js';
import { addon, type CursorHandle } from '../../native.js';
import { nativeRun, type RunDelta, type RunRoom } from './native-run.js';
import type { ParsedFrame, Plan } from './plan.js';

type Matcher = { readonly brand: 'matcher' };

interface NativeShapes {
  /** In: the offset to match at. Out: the frame's end, its shape or -1, and each value's length and range. */
  readonly cells: Int32Array;
  create(multiline: boolean): Matcher;
  /** Returns the values joined. */
  match(matcher: Matcher, bytes: Uint8Array): string | undefined;
  /** `holes` lists a kind, a start and an end for each. Returns the shape, or -1. */
  learn(matcher: Matcher, frame: Uint8Array, holes: Uint32Array): number;
  /** Returns the frame's shape, or -1 if no run has started. */
  startRun(
    matcher: Matcher,
    frame: Uint8Array,
    cursor: CursorHandle,
    slot: number,
    copies: number,
    isJson: boolean,
    maxFrames: number,
    maxBytes: number,
  ): number;
}

const { cells, create, match, learn, startRun } = (addon as unknown as { shapes: NativeShapes }).shapes;

const OFFSET_CELL = 0;
const SHAPE_CELL = 1;
const LENGTH_CELLS = 2;
const RANGE_CELLS = LENGTH_CELLS + 512;

/** Mirrors `Hole` in native/frames/frame_shapes.h. */
const HOLES = { text: 0, json: 1, opaque: 2, number: 3, any: 4, spaces: 5, counter: 6 } as const;
/** Mirrors `kMaxSkippedDepth`: a hole may add this much nesting. */
const HOLE_DEPTH = 32;
const MAX_LITERAL_BYTES = 16 * 1024;
const MAX_LEAVES = 500;
const CR = 0x0d;
const SPACE = 0x20;

/** A frame's values by slot. */
export type Values = string[];

type Hole = [kind: number, start: number, end: number];

function isShallow({ node }: Leaf): boolean {
  let depth = 0;
  for (let above = node.parent; above !== undefined; above = above.parent) depth++;
  return depth <= HOLE_DEPTH;
}

/**
 * The frame shapes that one scanner has seen in one format, shared by its streams. A frame of a
 * known shape is read by one native call. Keys and other literal text were clean when it was learned.
 */
export class Shapes {
  /** Results of the last successful `match`. */
  end = 0;
  values: Values = [];
  private readonly matcher: Matcher;
  private readonly plans: Plan[] = [];

  /** With `multiline`, a line break does not end a frame, so a value may hold one. */
  constructor(multiline: boolean) {
    this.matcher = create(multiline);
  }

  /** The plan of the frame at `start`, if all of it is there and its shape is known. */
  match(bytes: Uint8Array, start: number): Plan | undefined {
    cells[OFFSET_CELL] = start;
    const joined = match(this.matcher, bytes) ?? '';
    const shape = cells[SHAPE_CELL]!;
    if (shape < 0) return undefined;
    const plan = this.plans[shape]!;
    const values: Values = new Array(plan.slots.length);
    for (let slot = 0, at = 0; slot < values.length; slot++) {
      const length = cells[LENGTH_CELLS + slot]!;
      values[slot] = length === joined.length ? joined : joined.slice(at, at + length);
      at += length;
    }
    this.end = cells[OFFSET_CELL]!;
    this.values = values;
    return plan;
  }

  /** The bytes of a value in the last frame that any shapes matched, without the quotes of a string. */
  rangeOf(slot: number): [start: number, end: number] {
    return [cells[RANGE_CELLS + 2 * slot]!, cells[RANGE_CELLS + 2 * slot + 1]!];
  }

  /** Starts a native run of frames that have all of this one's values, but for the text of `delta`. */
  startRun(cursor: CursorHandle, frame: Uint8Array, plan: Plan, delta: RunDelta, room: RunRoom): boolean {
    const { slot, copies, isJson } = delta;
    const shape = startRun(this.matcher, frame, cursor, slot, copies, isJson, room.frames, room.bytes);
    if (shape < 0) return false;
    if (this.plans[shape] !== plan) nativeRun.end(cursor);
    return this.plans[shape] === plan;
  }

  /** The frame must be complete, and its fixed texts clean. */
  learn(frame: Uint8Array, full: ParsedFrame): void {
    const { leaves, root } = full;
    // Its shape would also match a frame that ends in CRLF, short of the LF.
    if (frame.at(-1) === CR || full.plan.items.some(({ role }) => role.isLine)) return;
    if (leaves.length > MAX_LEAVES || (root !== undefined && root.type !== 'object')) return;
    if (leaves.some((leaf) => leaf.node.consulted || leaf.node.isName || !isShallow(leaf))) return;
    const holes = leaves.map(({ node, use }): Hole => {
      if (use === 'json' || use === 'any' || use === 'number') return [HOLES[use], node.start, node.end];
      return [HOLES[use === 'opaque' ? use : 'text'], node.start + 1, node.end - 1];
    });
    if (root !== undefined && full.plan.format.isPadded) {
      let start = root.end - 1;
      while (frame[start - 1] === SPACE) start--;
      holes.push([HOLES.spaces, start, root.end - 1]);
    }
    for (const line of full.counters) holes.push([HOLES.counter, line.start, line.end]);
    holes.sort((a, b) => a[1] - b[1]);
    if (holes.reduce((bytes, [, start, end]) => bytes - (end - start), frame.length) > MAX_LITERAL_BYTES)
      return;
    const shape = learn(this.matcher, frame, Uint32Array.from(holes.flat()));
    // Ids start again from 0 when the matcher has outgrown its memory and forgotten every shape.
    if (shape >= 0) this.plans[shape] = full.plan;
  }
}

const shapesByOwner = new WeakMap<object, Map<Format, Shapes[]>>();

/** `owner` stands for what counts as clean. The other arguments are all else that a plan depends on. */
export function shapesFor(owner: object, format: Format, codec: Codec, options: ReadOptions): Shapes {
  if (!shapesByOwner.has(owner)) shapesByOwner.set(owner, new Map());
  const formats = shapesByOwner.get(owner)!;
  if (!formats.has(format)) formats.set(format, []);
  const variants = formats.get(format)!;
  const variant = CODECS.indexOf(codec) * 4 + Number(options.keepThinking) * 2 + Number(options.hasVault);
  variants[variant] ??= new Shapes(codec.isMultiline);
  return variants[variant];
}
