// Tells that a hash was never added, from far less memory than a table needs.

const FIRST_BYTES = 1 << 12;
const MAX_BYTES = 1 << 21;
const GROWTH = 8;
/** It grows once this share of its bits has been set since it last did. */
const SHARE = 1 / 32;

/** For a loop that reads a filter's bytes once. */
export const hasBit = (bytes: Uint8Array, hash: number): boolean =>
  (bytes[(hash >>> 3) & (bytes.length - 1)]! & (1 << (hash & 7))) !== 0;

export class HashFilter {
  bytes = new Uint8Array(FIRST_BYTES);
  private added = 0;

  mayHave(hash: number): boolean {
    return hasBit(this.bytes, hash);
  }

  add(hash: number): void {
    if (this.mayHave(hash)) return;
    const { bytes } = this;
    bytes[(hash >>> 3) & (bytes.length - 1)]! |= 1 << (hash & 7);
    if (++this.added > bytes.length * 8 * SHARE && bytes.length < MAX_BYTES) this.grow();
  }

  /** A hash's low bits pick its byte, so copies side by side have every hash that the original had. */
  private grow(): void {
    const old = this.bytes;
    this.bytes = new Uint8Array(old.length * GROWTH);
    for (let at = 0; at < this.bytes.length; at += old.length) this.bytes.set(old, at);
    this.added = 0;
  }
}
