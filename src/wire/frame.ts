import type { Claim } from './claims.js';
import { type FixedText, type Item, NO_SLOT, type Reading } from './reading.js';
import type { Values } from './shapes.js';

/** Where a cumulative text stands in its channel. In UTF-16 units. */
export interface Repetition {
  origin: number;
  /** How much of it earlier frames had. */
  known: number;
}

export function copyBytes(bytes: Uint8Array): Uint8Array {
  const copy = Buffer.allocUnsafe(bytes.length);
  copy.set(bytes);
  return copy;
}

/** One frame on its way through a stream. */
export class Frame {
  /** Text outside the values that has findings. */
  fixed: readonly FixedText[] | undefined = undefined;
  /** By slot, in a cumulative stream. */
  repetitions: (Repetition | undefined)[] | undefined = undefined;
  /** The input ended before the frame's line break or blank line. */
  isUnterminated = false;
  /** A list of what the frame waits for and what may change it, latest first. */
  claims: Claim | undefined = undefined;
  /** How many of the reading's items were handled. Fewer than all only if the stream stopped here. */
  handled = 0;
  next: Frame | undefined = undefined;

  constructor(
    public bytes: Uint8Array,
    /** The bytes are the caller's, who may reuse them after the current push. */
    public isBorrowed: boolean,
    readonly reading: Reading,
    readonly values: Values,
  ) {}

  own(): void {
    if (!this.isBorrowed) return;
    this.bytes = copyBytes(this.bytes);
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

export const NO_ECHO = -1;

/**
 * Finds the deltas that stand in a later field of their channel, as OpenRouter's `reasoning_details`
 * follow `reasoning`. For one that repeats the first field, gives how far from the end of that it starts.
 */
export function findEchoes({ reading, values }: Frame): Map<Item, number> {
  const firsts = new Map<string, { field: string | undefined; text: string }>();
  const cursors = new Map<string, number>();
  const echoes = new Map<Item, number>();
  for (const item of reading.items) {
    const text = item.is === 'text' ? values[item.slot]! : '';
    if (text === '') continue;
    const { field } = item.role;
    const first = firsts.get(item.channel) ?? { field, text: '' };
    firsts.set(item.channel, first);
    if (first.field === field) {
      first.text += text;
      continue;
    }
    const name = `${item.channel}.${field}`;
    const cursor = cursors.get(name) ?? 0;
    echoes.set(item, first.text.startsWith(text, cursor) ? first.text.length - cursor : NO_ECHO);
    cursors.set(name, cursor + text.length);
  }
  return echoes;
}
