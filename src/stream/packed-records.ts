// Frames that wait for a long tool call differ in a few bytes each, so they are stored deflated.

import { Buffer } from 'node:buffer';
import { zlib } from '../core/built-ins.js';

const HEADER_BYTES = 8;
const FIRST_BYTES = 4 * 1024;
const BLOCK_BYTES = 64 * 1024;
/** A block's objects. */
const BLOCK_OVERHEAD = 256;
/** One call may unpack every record, so a block counts at least this much, however well it deflates. */
const MAX_RATIO = 16;
const MIN_RECORD_BYTES = 32;

const EMPTY: Buffer = Buffer.alloc(0);

/** A first-in, first-out store of bytes, each with a few JSON values. */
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
    return this.blockBytes + this.writing.length + this.reading.length;
  }

  push(fields: unknown, bytes: Uint8Array): void {
    const json = JSON.stringify(fields);
    const jsonBytes = Buffer.byteLength(json);
    const size = HEADER_BYTES + jsonBytes + bytes.length;
    if (this.written + size > BLOCK_BYTES && this.written > 0) this.seal();
    const at = this.written;
    if (at + size > this.writing.length) {
      const room = Math.min(BLOCK_BYTES, Math.max(FIRST_BYTES, 2 * this.writing.length));
      const grown = Buffer.allocUnsafeSlow(Math.max(room, at + size));
      this.writing.copy(grown, 0, 0, at);
      this.writing = grown;
    }
    const { writing } = this;
    writing.writeUInt32LE(jsonBytes, at);
    writing.writeUInt32LE(bytes.length, at + 4);
    writing.write(json, at + HEADER_BYTES);
    writing.set(bytes, at + HEADER_BYTES + jsonBytes);
    this.written += size;
    this.writtenRecords++;
    this.length++;
  }

  /** Only while `length` is above 0. */
  shift(): [fields: unknown, bytes: Uint8Array] {
    if (this.readAt === this.reading.length) this.openNextBlock();
    const { reading, readAt } = this;
    const start = readAt + HEADER_BYTES + reading.readUInt32LE(readAt);
    this.readAt = start + reading.readUInt32LE(readAt + 4);
    this.length--;
    const bytes = new Uint8Array(reading.buffer, reading.byteOffset + start, this.readAt - start);
    return [JSON.parse(reading.toString('utf8', readAt + HEADER_BYTES, start)), bytes];
  }

  private seal(): void {
    // A copy, since zlib's result is a view of a larger buffer.
    const deflated = new Uint8Array(
      zlib().deflateRawSync(this.writing.subarray(0, this.written), { level: 1 }),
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
      this.reading = zlib().inflateRawSync(block.deflated, { chunkSize: BLOCK_BYTES + 1 });
      return;
    }
    this.reading = this.writing.subarray(0, this.written);
    this.writing = EMPTY;
    this.written = this.writtenRecords = 0;
  }
}
