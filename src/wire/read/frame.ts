import type { Detector } from '../../detect/detector.js';
import { type Item, NO_SLOT } from '../../formats/item.js';
import type { TextKind } from '../../formats/table.js';
import { MAX_COPY_SLOTS } from './native-run.js';
import type { FixedText, Plan } from './plan.js';
import type { Values } from './shapes.js';
import { copyBytes } from './slab.js';

/** Bytes of the objects that a waiting frame has. */
export const FRAME_OVERHEAD = 384;

/** Where a cumulative text stands in its channel. In UTF-16 units. */
export interface CumulativeCopy {
  origin: number;
  /** How much of it earlier frames had. */
  known: number;
}

/** A value in a frame that may have to change. The frame leaves when all of these are ready. */
export interface Pending {
  readonly place: Item | FixedText;
  next: Pending | undefined;
  isReady(): boolean;
  /** The JSON that takes the value's place, or undefined if it stays. Only once ready. */
  replacement(): string | undefined;
}

export interface ChannelEnd {
  channel: string;
  kind: TextKind;
  /** If not, the text may go on. */
  isFinal: boolean;
}

/** One frame on its way through a stream. */
export class Frame {
  /** From 1. */
  number: number;
  bytes: Uint8Array;
  /** The bytes are the caller's, who may reuse them after the current push. */
  isBorrowed: boolean;
  readonly plan: Plan;
  readonly values: Values;
  /** Text outside the values that has findings. */
  fixed: readonly FixedText[] | undefined;
  /** By slot, in a cumulative stream. */
  cumulativeCopies: (CumulativeCopy | undefined)[] | undefined;
  /** The input ended before the frame's line break or blank line. */
  isUnterminated: boolean;
  /** A list of what the frame waits for and what may change it, latest first. */
  pending: Pending | undefined;
  /** Those before this one are known to be ready. */
  awaited: Pending | undefined;
  /** How many of the plan's items were handled. Fewer than all only if the stream stopped here. */
  handled: number;
  /** For a listener: the channels that end here, and the whole values that are copies of streamed text. */
  ends: ChannelEnd[] | undefined;
  exactCopies: Set<Item> | undefined;
  next: Frame | undefined;
  cost: number;

  constructor(bytes: Uint8Array, isBorrowed: boolean, plan: Plan, values: Values) {
    this.bytes = bytes;
    this.isBorrowed = isBorrowed;
    this.plan = plan;
    this.values = values;
    this.fixed = this.cumulativeCopies = this.pending = this.awaited = this.next = undefined;
    this.ends = this.exactCopies = undefined;
    this.isUnterminated = false;
    this.number = this.handled = this.cost = 0;
  }

  /** It can be rebuilt from its bytes, its plan and what is pending. */
  get isPlain(): boolean {
    const isHandled = this.handled === this.plan.items.length;
    return (
      isHandled &&
      !(this.fixed || this.cumulativeCopies || this.ends || this.exactCopies || this.isUnterminated)
    );
  }

  /** Only a brief wait may use a shared slab: a long one would pin a slab for each frame. */
  own(isBrief: boolean): void {
    if (!this.isBorrowed) return;
    this.bytes = isBrief ? copyBytes(this.bytes) : new Uint8Array(this.bytes);
    this.isBorrowed = false;
  }

  keyOf(item: Item): string | undefined {
    return item.keySlot === NO_SLOT ? undefined : this.values[item.keySlot];
  }

  toolOf(item: Item): string | undefined {
    return item.toolSlot === NO_SLOT ? item.role.builtIn : this.values[item.toolSlot];
  }

  /** The name of an item's channel or note, with its key. */
  nameOf(item: Item): string {
    const key = this.keyOf(item);
    return key === undefined ? item.channel : `${item.channel}:${key}`;
  }
}

/** Takes frames that need no reading. */
export interface RunInput {
  /** Those that it has taken, and has yet to count with `FrameParser.skip`. */
  readonly unreadFrames: number;
  /** Returns the offset after those from `from` on. */
  take(bytes: Uint8Array, from: number): number;
  /** For one frame that has been cut out and checked. */
  takeWrapped(content: Uint8Array, frame: Uint8Array): boolean;
}

export interface FrameSink {
  /** Those with the same base share frame shapes. */
  readonly detector: Detector;
  readonly maxChannels: number;
  /** Throws if a frame of this many bytes is too long, whatever it holds. */
  checkFrameLength(bytes: number): void;
  accept(frame: Frame): void;
  /** If set, it is offered the bytes first. */
  readonly run: RunInput | undefined;
}

/** Keeps `isCopyOfDelta` linear. Past it, a copy is scanned and counted too. */
const MAX_COMPARED_DELTAS = 16;

/** True if a string with no role is one of its frame's deltas again, and so gets that delta's edits. */
export function isCopyOfDelta({ plan: { deltas }, values }: Frame, loose: Item): boolean {
  if (deltas.length > MAX_COMPARED_DELTAS) return false;
  for (const { slot } of deltas) if (values[slot] === values[loose.slot]) return true;
  return false;
}

/** In a frame with one delta: such a copy that a run can take for granted, since nothing else depends on it. */
export const followsDelta = (frame: Frame, item: Item): boolean =>
  item.is === 'loose' &&
  !item.isKey &&
  item.slot < MAX_COPY_SLOTS &&
  frame.values[item.slot] !== '' &&
  isCopyOfDelta(frame, item);

export const NO_COPY = -1;

/**
 * A delta may stand in a later field of its channel, as OpenRouter's `reasoning_details` follow
 * `reasoning`. Gives how far before the end of the first field's text such a delta starts if it
 * is a copy of that, and NO_COPY if not. Undefined for the delta that the channel takes: that of the first
 * field or, where the two differ, of the field that the channel has taken so far, its `owner`.
 */
export function findFieldCopy(
  { plan, values }: Frame,
  delta: Item,
  owner: string | undefined,
): number | undefined {
  if (!plan.hasFieldCopies) return undefined;
  const { field } = delta.role;
  const own = plan.deltas.filter(({ channel, slot }) => channel === delta.channel && values[slot] !== '');
  const textOf = (items: readonly Item[], name: string | undefined): string =>
    items.reduce((text, { role, slot }) => (role.field === name ? text + values[slot] : text), '');
  const first = own[0]!.role.field;
  const firstText = textOf(own, first);
  const ownerText = owner === first ? '' : textOf(own, owner);
  if (!firstText.startsWith(ownerText)) return field === owner ? undefined : NO_COPY;
  if (field === first) return undefined;
  const cursor = textOf(own.slice(0, own.indexOf(delta)), field).length;
  return firstText.startsWith(values[delta.slot]!, cursor) ? firstText.length - cursor : NO_COPY;
}
