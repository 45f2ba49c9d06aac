import type { Detector } from '../../detect/detector.js';
import { type Item, NO_SLOT } from '../../formats/item.js';
import type { TextKind } from '../../formats/table.js';
import { copyBytes } from './copy.js';
import type { FixedText, Plan } from './plan.js';
import type { Values } from './shapes.js';

/** Bytes of the objects that a waiting frame has. */
export const FRAME_OVERHEAD = 384;

/** Where a cumulative text stands in its channel. In UTF-16 units. */
export interface Repetition {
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
  repetitions: (Repetition | undefined)[] | undefined;
  /** The input ended before the frame's line break or blank line. */
  isUnterminated: boolean;
  /** A list of what the frame waits for and what may change it, latest first. */
  pending: Pending | undefined;
  /** Those before this one are known to be ready. */
  awaited: Pending | undefined;
  /** How many of the reading's items were handled. Fewer than all only if the stream stopped here. */
  handled: number;
  /** For a listener: the channels that end here, and the whole values that repeat streamed text. */
  ends: ChannelEnd[] | undefined;
  repeated: Set<Item> | undefined;
  next: Frame | undefined;
  cost: number;

  constructor(bytes: Uint8Array, isBorrowed: boolean, plan: Plan, values: Values) {
    this.bytes = bytes;
    this.isBorrowed = isBorrowed;
    this.plan = plan;
    this.values = values;
    this.fixed = this.repetitions = this.pending = this.awaited = this.next = undefined;
    this.ends = this.repeated = undefined;
    this.isUnterminated = false;
    this.number = this.handled = this.cost = 0;
  }

  /** Its bytes, its plan and what is pending say all there is. */
  get isPlain(): boolean {
    const isHandled = this.handled === this.plan.items.length;
    return (
      isHandled && !(this.fixed || this.repetitions || this.ends || this.repeated || this.isUnterminated)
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

  /** The name of an item's channel or note, with its key. */
  nameOf(item: Item): string {
    const key = this.keyOf(item);
    return key === undefined ? item.channel : `${item.channel}:${key}`;
  }
}

export interface FrameSink {
  /** Those with the same base share frame shapes. */
  readonly detector: Detector;
  readonly maxChannels: number;
  checkBuffer(bytes: number, what: string): void;
  accept(frame: Frame): void;
}

/** Keeps `mirrorsDelta` linear. Past it, a mirror is scanned and counted too. */
const MAX_MIRRORED_DELTAS = 16;

/** True if a string with no role is one of its frame's deltas again, and so gets that delta's edits. */
export function mirrorsDelta({ plan: { deltas }, values }: Frame, loose: Item): boolean {
  if (deltas.length > MAX_MIRRORED_DELTAS) return false;
  for (const { slot } of deltas) if (values[slot] === values[loose.slot]) return true;
  return false;
}

export const NO_ECHO = -1;

/**
 * A delta may stand in a later field of its channel, as OpenRouter's `reasoning_details` follow
 * `reasoning`. Gives how far before the end of the first field's text such a delta starts if it
 * repeats that, and NO_ECHO if not. Undefined for the delta that the channel takes: that of the first
 * field or, where the two differ, of the field that the channel has taken so far, its `owner`.
 */
export function findEcho(
  { plan, values }: Frame,
  delta: Item,
  owner: string | undefined,
): number | undefined {
  if (!plan.hasEchoes) return undefined;
  const { field } = delta.role;
  const own = plan.deltas.filter(({ channel, slot }) => channel === delta.channel && values[slot] !== '');
  const textOf = (items: readonly Item[], name: string | undefined): string =>
    items.reduce((text, { role, slot }) => (role.field === name ? text + values[slot] : text), '');
  const first = own[0]!.role.field;
  const firstText = textOf(own, first);
  const ownerText = owner === first ? '' : textOf(own, owner);
  if (!firstText.startsWith(ownerText)) return field === owner ? undefined : NO_ECHO;
  if (field === first) return undefined;
  const cursor = textOf(own.slice(0, own.indexOf(delta)), field).length;
  return firstText.startsWith(values[delta.slot]!, cursor) ? firstText.length - cursor : NO_ECHO;
}
