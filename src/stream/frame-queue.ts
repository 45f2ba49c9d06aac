// Frames leave in order, so one that waits holds all that follow. Most waits are a frame or two long.
// In a long one, the frames behind the first few are packed.

import { LARGE_BYTES } from './media.js';
import { PackedRecords } from './packed-records.js';

/** Frames that wait as objects before packing starts. */
const BRIEF_WAIT = 16;
const NO_BYTES = new Uint8Array(0);

export interface Queued<Entry> {
  next: Entry | undefined;
  /** Bytes of memory. The queue sets it. */
  cost: number;
}

export interface FramePacker<Entry> {
  /** Makes an entry fit to wait as it is, and returns its memory in bytes. */
  keep(entry: Entry, isBrief: boolean): number;
  /** How much of that memory is media. */
  mediaIn?(entry: Entry): number;
  /** One or more offsets or indexes, and bytes, that `unpack` makes the entry from, if that can be done. */
  pack?(entry: Entry): [fields: readonly number[], bytes: Uint8Array] | undefined;
  unpack?(fields: readonly number[], bytes: Uint8Array): Entry;
}

export class FrameQueue<Entry extends Queued<Entry>> {
  /** The part of `bytes` that is media. */
  mediaBytes = 0;
  private media: Map<Entry, number> | undefined = undefined;
  /** A list of the entries that are objects. */
  private head: Entry | undefined = undefined;
  private tail: Entry | undefined = undefined;
  private listed = 0;
  private listedBytes = 0;
  /** How many of the list come before `packed`. Each later one has an empty record in its place. */
  private leading = 0;
  private packed: PackedRecords | undefined = undefined;

  constructor(private readonly packer: FramePacker<Entry>) {}

  get first(): Entry | undefined {
    return this.head;
  }

  /** The memory in use. */
  get bytes(): number {
    return this.listedBytes + (this.packed?.bytes ?? 0);
  }

  hasAtMost(count: number): boolean {
    return this.listed <= count && this.packed === undefined;
  }

  push(entry: Entry): void {
    const isBrief = this.listed < BRIEF_WAIT && this.packed === undefined;
    const record = isBrief ? undefined : this.packer.pack?.(entry);
    if (record !== undefined) {
      this.packed ??= new PackedRecords();
      this.packed.push(record[0], record[1]);
      return;
    }
    if (this.packed === undefined) this.leading++;
    else this.packed.push([], NO_BYTES);
    entry.cost = this.packer.keep(entry, isBrief);
    this.listedBytes += entry.cost;
    if (entry.cost > LARGE_BYTES) this.addMedia(entry);
    this.listed++;
    if (this.tail === undefined) this.head = entry;
    else this.tail.next = entry;
    this.tail = entry;
  }

  /** Removes `first`. */
  shift(): void {
    const entry = this.head!;
    this.head = entry.next;
    if (this.head === undefined) this.tail = undefined;
    // An entry that has reached the old generation would keep every later one alive.
    entry.next = undefined;
    this.listedBytes -= entry.cost;
    if (entry.cost > LARGE_BYTES) this.removeMedia(entry);
    this.listed--;
    if (--this.leading === 0 && this.packed !== undefined) this.unpackNext(this.packed);
  }

  clear(): void {
    this.head = this.tail = this.packed = this.media = undefined;
    this.listed = this.listedBytes = this.leading = this.mediaBytes = 0;
  }

  private addMedia(entry: Entry): void {
    const bytes = this.packer.mediaIn?.(entry) ?? 0;
    this.media = (this.media ?? new Map()).set(entry, bytes);
    this.mediaBytes += bytes;
  }

  private removeMedia(entry: Entry): void {
    this.mediaBytes -= this.media!.get(entry)!;
    this.media!.delete(entry);
  }

  private unpackNext(packed: PackedRecords): void {
    const { fields, bytes } = packed.shift();
    if (packed.length === 0) this.packed = undefined;
    this.leading = 1;
    if (fields.length === 0) return;
    const entry = this.packer.unpack!(fields, bytes);
    entry.next = this.head;
    this.head = entry;
    this.tail ??= entry;
    this.listed++;
  }
}
