// Frames that wait for a long tool call differ in a few bytes each, so they are stored deflated.

import { Buffer } from 'node:buffer';
import { zlib } from '../core/built-ins.js';
import { viewOf } from '../core/decode.js';
import { unboxed } from '../core/offsets.js';

/** A record starts with how many numbers it has, and then how many bytes. */
const HEADER_BYTES = 5;
const NUMBER_BYTES = 8;
const FIRST_BYTES = 4 * 1024;
const BLOCK_BYTES = 64 * 1024;
/** A block's objects. */
const BLOCK_OVERHEAD = 256;
/** One call may unpack every record, so a block counts at least this much, however well it deflates. */
const MAX_RATIO = 16;
const MIN_RECORD_BYTES = 32;

/** A view reads and writes numbers several times as fast as a Buffer's methods. */
class Block {
  readonly numbers: DataView;

  constructor(readonly bytes: Uint8Array) {
    this.numbers = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}

const EMPTY = new Block(new Uint8Array(0));

/** A first-in, first-out store of bytes, each with a few numbers. */
export class PackedRecords {
  length = 0;
  private readonly blocks: { deflated: Uint8Array; cost: number }[] = [];
  private blockBytes = 0;
  private writing = EMPTY;
  private written = 0;
  private writtenRecords = 0;
  /** Never reused: the bytes that `shift` returns are views of it. */
  private reading = EMPTY;
  private readAt = 0;

  /** The memory in use. */
  get bytes(): number {
    return this.blockBytes + this.writing.bytes.length + this.reading.bytes.length;
  }

  push(fields: readonly number[], bytes: Uint8Array): void {
    const size = HEADER_BYTES + fields.length * NUMBER_BYTES + bytes.length;
    if (this.written + size > BLOCK_BYTES && this.written > 0) this.seal();
    const at = this.written;
    const old = this.writing.bytes;
    if (at + size > old.length) {
      const room = Math.min(BLOCK_BYTES, Math.max(FIRST_BYTES, 2 * old.length));
      this.writing = new Block(Buffer.allocUnsafeSlow(Math.max(room, at + size)));
      this.writing.bytes.set(old);
    }
    const { numbers } = this.writing;
    numbers.setUint8(at, fields.length);
    numbers.setUint32(at + 1, bytes.length, true);
    let next = at + HEADER_BYTES;
    for (const field of fields) {
      numbers.setFloat64(next, field, true);
      next += NUMBER_BYTES;
    }
    this.writing.bytes.set(bytes, next);
    this.written += size;
    this.writtenRecords++;
    this.length++;
  }

  /** Only while `length` is above 0. */
  shift(): { fields: number[]; bytes: Uint8Array } {
    if (this.readAt === this.reading.bytes.length) this.openNextBlock();
    const { readAt } = this;
    const { bytes, numbers } = this.reading;
    const start = readAt + HEADER_BYTES + numbers.getUint8(readAt) * NUMBER_BYTES;
    const fields: number[] = [];
    for (let at = readAt + HEADER_BYTES; at < start; at += NUMBER_BYTES)
      fields.push(unboxed(numbers.getFloat64(at, true)));
    this.readAt = start + numbers.getUint32(readAt + 1, true);
    this.length--;
    return { fields, bytes: viewOf(bytes, start, this.readAt) };
  }

  private seal(): void {
    // A copy, since zlib's result is a view of a larger buffer.
    const deflated = new Uint8Array(
      zlib().deflateRawSync(this.writing.bytes.subarray(0, this.written), { level: 1 }),
    );
    const least = Math.max(this.written / MAX_RATIO, this.writtenRecords * MIN_RECORD_BYTES);
    const cost = Math.ceil(Math.max(deflated.length + BLOCK_OVERHEAD, least));
    this.blocks.push({ deflated, cost });
    this.blockBytes += cost;
    this.written = this.writtenRecords = 0;
  }

  private openNextBlock(): void {
    const block = this.blocks.shift();
    this.readAt = 0;
    if (block !== undefined) {
      this.blockBytes -= block.cost;
      this.reading = new Block(zlib().inflateRawSync(block.deflated, { chunkSize: BLOCK_BYTES + 1 }));
      return;
    }
    this.reading = new Block(this.writing.bytes.subarray(0, this.written));
    this.writing = EMPTY;
    this.written = this.writtenRecords = 0;
  }
}
