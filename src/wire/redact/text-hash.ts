// Stands for a channel's text so far, which is not kept, and tells whether a copy starts with that.

import { randomInt } from 'node:crypto';
import { addon } from '../../native.js';
import { extendsText } from '../read/cumulative.js';

const SEED = randomInt(2 ** 48 - 1);
/** Mirrors `kHashedUnits` in native/text/text_hash.h. */
const GROUP_UNITS = 4;
/** Text waits until it is worth a call. */
const MAX_WAITING_UNITS = 64;

export class TextHash {
  private hash = SEED;
  private hashedUnits = 0;
  private waiting = '';
  /** The latest snapshot that was the text so far. Only what the next adds needs hashing. */
  private snapshot: { text: string; hash: number; hashedUnits: number } | undefined = undefined;

  add(text: string): void {
    const waiting = this.waiting + text;
    const units = waiting.length > MAX_WAITING_UNITS ? waiting.length - (waiting.length % GROUP_UNITS) : 0;
    if (units > 0) this.hash = addon.hashText(this.hash, waiting);
    this.hashedUnits += units;
    this.waiting = units > 0 ? waiting.slice(units) : waiting;
  }

  isStartOf(copy: string, isSnapshot: boolean): boolean {
    const { hash, hashedUnits, snapshot } = this;
    if (copy.length < hashedUnits || !copy.startsWith(this.waiting, hashedUnits)) return false;
    const known = snapshot && extendsText(copy, snapshot.text) ? snapshot : undefined;
    if (addon.hashText(known?.hash ?? SEED, copy.slice(known?.hashedUnits, hashedUnits)) !== hash)
      return false;
    if (isSnapshot) this.snapshot = { text: copy, hash, hashedUnits };
    return true;
  }
}
