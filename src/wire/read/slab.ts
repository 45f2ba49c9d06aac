// Small frames share slabs, like small Buffers but at half the cost. Nothing in a slab is ever overwritten.

import { Buffer } from 'node:buffer';
import { markAsUntransferable } from 'node:worker_threads';

const SLAB_BYTES = 64 * 1024;
const MAX_SHARED_BYTES = 4096;

class Slab {
  bytes: Uint8Array = new Uint8Array(0);
  buffer = this.bytes.buffer;
  used = 0;

  renew(): void {
    this.bytes = Buffer.allocUnsafeSlow(SLAB_BYTES);
    this.buffer = this.bytes.buffer;
    // A consumer that took the slab over would empty other streams' frames.
    markAsUntransferable(this.buffer);
    this.used = 0;
  }

  /** What has been written since the last call, up to `end`. */
  take(end: number): Uint8Array {
    const start = this.used;
    this.used = end;
    return new Uint8Array(this.buffer, start, end - start);
  }
}

export const slab = new Slab();

export function copyBytes(bytes: Uint8Array): Uint8Array {
  const size = bytes.length;
  if (size > MAX_SHARED_BYTES) return new Uint8Array(bytes);
  if (slab.used + size >= slab.bytes.length) slab.renew();
  slab.bytes.set(bytes, slab.used);
  return slab.take(slab.used + size);
}
