// A table from hashes to numbers, for more keys than a Map should have: it stands outside the heap, keeps no key,
// and grows a part at a time. Its user compares the keys.

/** Unknown to whoever writes the keys, so that they cannot be chosen to collide. */
export const EMPTY_HASH = (Math.random() * 2 ** 32) | 0;

export function mix(hash: number, unit: number): number {
  const product = Math.imul(hash ^ unit, 0x2c1b3c6d);
  return product ^ (product >>> 15);
}

export function hashOf(text: string, from = 0, to = text.length): number {
  let hash = EMPTY_HASH;
  for (let at = from; at < to; at++) hash = mix(hash, text.charCodeAt(at));
  return hash;
}

/** In numbers, two to a slot. A table that would outgrow the second becomes `PARTS` tables. */
const FIRST_LENGTH = 16;
const WHOLE_LENGTH = 1 << 15;
const PARTS = 64;
const NO_SLOTS = new Int32Array(2);

const slotOf = (hash: number, slots: Int32Array): number => (hash << 1) & (slots.length - 1);

/** Items are positive 31-bit numbers, and several may have one hash. */
export class HashIndex {
  /** Each has pairs of a hash and an item, and is at most half full. */
  private readonly parts: Int32Array[] = [NO_SLOTS];
  private readonly counts = [0];
  /** Where the search stands. */
  private hash = 0;
  private part = 0;
  private slot = 0;

  /** Starts a search. Zero if no item has the hash. */
  first(hash: number): number {
    this.hash = hash;
    this.part = (hash >>> 26) & (this.parts.length - 1);
    return this.seek(hash << 1);
  }

  /** Goes on with a search that has found an item. */
  next(): number {
    return this.seek(this.slot + 2);
  }

  /** Ends a search: replaces the item that it found last, or adds one if it found no more. */
  put(item: number): void {
    const { part, slot, hash } = this;
    const slots = this.parts[part]!;
    if (slots[slot + 1] === 0 && ++this.counts[part]! * 4 > slots.length) {
      this.grow(part);
      this.place(hash, item);
    } else {
      slots[slot] = hash;
      slots[slot + 1] = item;
    }
  }

  add(hash: number, item: number): void {
    for (let found = this.first(hash); found !== 0; ) found = this.next();
    this.put(item);
  }

  private seek(from: number): number {
    const slots = this.parts[this.part]!;
    const last = slots.length - 1;
    let slot = from & last;
    while (slots[slot + 1] !== 0 && slots[slot] !== this.hash) slot = (slot + 2) & last;
    this.slot = slot;
    return slots[slot + 1]!;
  }

  private grow(part: number): void {
    const old = this.parts[part]!;
    if (this.parts.length === 1 && old.length >= WHOLE_LENGTH) {
      // The lists stay the same ones, since a list of another make would undo the compiled code of all its users.
      for (let each = 0; each < PARTS; each++) {
        this.parts[each] = new Int32Array(WHOLE_LENGTH / 8);
        this.counts[each] = 0;
      }
    } else {
      this.parts[part] = new Int32Array(
        Math.max(FIRST_LENGTH, old.length * (old.length <= WHOLE_LENGTH / 4 ? 4 : 2)),
      );
      this.counts[part] = 0;
    }
    for (let slot = 0; slot < old.length; slot += 2)
      if (old[slot + 1] !== 0) this.place(old[slot]!, old[slot + 1]!);
  }

  /** There is room for it. */
  private place(hash: number, item: number): void {
    const part = (hash >>> 26) & (this.parts.length - 1);
    const slots = this.parts[part]!;
    let slot = slotOf(hash, slots);
    while (slots[slot + 1] !== 0) slot = (slot + 2) & (slots.length - 1);
    slots[slot] = hash;
    slots[slot + 1] = item;
    this.counts[part]!++;
  }
}
