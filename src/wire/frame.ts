import type { Claim } from './claims.js';
import { copyBytes } from './copy.js';
import { type FixedText, type Item, NO_SLOT, type Reading } from './reading.js';
import type { Values } from './shapes.js';

/** Where a cumulative text stands in its channel. In UTF-16 units. */
export interface Repetition {
  origin: number;
  /** How much of it earlier frames had. */
  known: number;
}

/** One frame on its way through a stream. Its fields are `declare`d, which halves the cost of making one. */
export class Frame {
  declare bytes: Uint8Array;
  /** The bytes are the caller's, who may reuse them after the current push. */
  declare isBorrowed: boolean;
  declare readonly reading: Reading;
  declare readonly values: Values;
  /** Text outside the values that has findings. */
  declare fixed: readonly FixedText[] | undefined;
  /** By slot, in a cumulative stream. */
  declare repetitions: (Repetition | undefined)[] | undefined;
  /** The input ended before the frame's line break or blank line. */
  declare isUnterminated: boolean;
  /** A list of what the frame waits for and what may change it, latest first. */
  declare claims: Claim | undefined;
  /** How many of the reading's items were handled. Fewer than all only if the stream stopped here. */
  declare handled: number;
  declare next: Frame | undefined;

  constructor(bytes: Uint8Array, isBorrowed: boolean, reading: Reading, values: Values) {
    this.bytes = bytes;
    this.isBorrowed = isBorrowed;
    this.reading = reading;
    this.values = values;
    this.fixed = this.repetitions = this.claims = this.next = undefined;
    this.isUnterminated = false;
    this.handled = 0;
  }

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
