import type { Item } from '../../formats/item.js';
import type { FramePacker } from '../../stream/frame-queue.js';
import { mediaBytesIn } from '../../stream/media.js';
import { FRAME_OVERHEAD, type Frame } from '../read/frame.js';
import type { FrameParser } from '../read/frame-parser.js';
import type { Plan } from '../read/plan.js';
import type { Channel } from './channel.js';
import { PendingText } from './pending.js';

/** Bytes that each item adds to a waiting frame. */
const ITEM_OVERHEAD = 128;
const MAX_PACKED_BYTES = 16 * 1024;

/** What a waiting frame takes beside its bytes. */
export const overheadOf = ({ items }: Plan): number => FRAME_OVERHEAD + ITEM_OVERHEAD * items.length;

type Fields = [plan: number] | [plan: number, item: number, channel: number, start: number];

/** Holds frames in a queue. One that waits for at most one delta is packed as its bytes and four numbers. */
export class WireFramePacker implements FramePacker<Frame> {
  /**
   * The objects that packed frames refer to by index. The first frame to use one stays unpacked, so that its
   * larger cost against `maxBufferBytes` covers the object too.
   */
  private shared: { list: (Plan | Item | Channel)[]; indexes: Map<unknown, number> } | undefined = undefined;

  constructor(private readonly parser: FrameParser) {}

  keep(frame: Frame, isBrief: boolean): number {
    // No frame is packed while a wait is brief.
    if (isBrief) this.shared = undefined;
    frame.own(isBrief);
    return frame.bytes.length + overheadOf(frame.plan);
  }

  mediaIn(frame: Frame): number {
    return mediaBytesIn(frame.bytes);
  }

  pack(frame: Frame): [Fields, Uint8Array] | undefined {
    const { pending, bytes } = frame;
    if (bytes.length > MAX_PACKED_BYTES || !frame.isPlain) return undefined;
    if (pending !== undefined && !(pending instanceof PendingText && pending.isLoneDelta)) return undefined;
    const plan = this.indexOf(frame.plan);
    if (pending === undefined) return plan < 0 ? undefined : [[plan], bytes];
    const fields: Fields = [plan, this.indexOf(pending.place), this.indexOf(pending.channel), pending.start];
    return fields.includes(-1) ? undefined : [fields, bytes];
  }

  unpack(fields: readonly number[], bytes: Uint8Array): Frame {
    // By index, since an array pattern would go through an iterator for each frame.
    const { 0: plan, 1: item, 2: channel, 3: start } = fields as Fields;
    const { list } = this.shared!;
    const frame = this.parser.restore(bytes, list[plan] as Plan);
    if (item === undefined) return frame;
    const delta = list[item] as Item;
    frame.pending = new PendingText(delta, list[channel!] as Channel, start!, frame.values[delta.slot]!, 0);
    return frame;
  }

  /** -1 the first time. */
  private indexOf(value: Plan | Item | Channel): number {
    this.shared ??= { list: [], indexes: new Map() };
    const { list, indexes } = this.shared;
    const index = indexes.get(value);
    if (index === undefined) indexes.set(value, list.push(value) - 1);
    return index ?? -1;
  }
}
