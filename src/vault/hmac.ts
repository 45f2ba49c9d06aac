// HMAC-SHA-256 (RFC 2104, FIPS 180-4) of many short messages under one key. Node's takes several times as long to
// set up as to hash, and reads the key's two pads anew each time.

import { createHash, type KeyObject } from 'node:crypto';

const BLOCK = 64;
/** What padding adds to a message at most. */
export const PADDING = BLOCK + 8;

const PRIMES: number[] = [];
for (let number = 2; PRIMES.length < 64; number++)
  if (PRIMES.every((prime) => number % prime)) PRIMES.push(number);

const fractionOf = (root: number): number => (root % 1) * 2 ** 32;
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fractionOf(Math.cbrt(prime)));
const INITIAL_STATE = Int32Array.from(PRIMES.slice(0, 8), (prime) => fractionOf(Math.sqrt(prime)));

/** The block, and the schedule that is made of it. */
const words = new Int32Array(64);
const state = new Int32Array(8);

/** Sets `state` to what follows `from` after the block in `words`. */
function compress(from: Int32Array): void {
  for (let at = 16; at < 64; at++) {
    const x = words[at - 15]!;
    const y = words[at - 2]!;
    const low = ((x >>> 7) | (x << 25)) ^ ((x >>> 18) | (x << 14)) ^ (x >>> 3);
    const high = ((y >>> 17) | (y << 15)) ^ ((y >>> 19) | (y << 13)) ^ (y >>> 10);
    words[at] = (words[at - 16]! + low + words[at - 7]! + high) | 0;
  }
  let a = from[0]!;
  let b = from[1]!;
  let c = from[2]!;
  let d = from[3]!;
  let e = from[4]!;
  let f = from[5]!;
  let g = from[6]!;
  let h = from[7]!;
  for (let at = 0; at < 64; at++) {
    const ofE = ((e >>> 6) | (e << 26)) ^ ((e >>> 11) | (e << 21)) ^ ((e >>> 25) | (e << 7));
    const ofA = ((a >>> 2) | (a << 30)) ^ ((a >>> 13) | (a << 19)) ^ ((a >>> 22) | (a << 10));
    const sum = (h + ofE + (g ^ (e & (f ^ g))) + ROUND_CONSTANTS[at]! + words[at]!) | 0;
    const majority = (a & b) | (c & (a | b));
    h = g;
    g = f;
    f = e;
    e = (d + sum) | 0;
    d = c;
    c = b;
    b = a;
    a = (sum + ofA + majority) | 0;
  }
  state[0] = from[0]! + a;
  state[1] = from[1]! + b;
  state[2] = from[2]! + c;
  state[3] = from[3]! + d;
  state[4] = from[4]! + e;
  state[5] = from[5]! + f;
  state[6] = from[6]! + g;
  state[7] = from[7]! + h;
}

function readBlock(bytes: Uint8Array, start: number): void {
  for (let word = 0, at = start; word < 16; word++, at += 4)
    words[word] = (bytes[at]! << 24) | (bytes[at + 1]! << 16) | (bytes[at + 2]! << 8) | bytes[at + 3]!;
}

function stateAfter(key: Uint8Array, pad: number): Int32Array {
  readBlock(
    new Uint8Array(BLOCK).map((_, at) => (key[at] ?? 0) ^ pad),
    0,
  );
  compress(INITIAL_STATE);
  return state.slice();
}

export class Hmac {
  readonly #inner: Int32Array;
  readonly #outer: Int32Array;

  constructor(key: KeyObject) {
    const given = key.export();
    const bytes = given.length > BLOCK ? createHash('sha256').update(given).digest() : given;
    this.#inner = stateAfter(bytes, 0x36);
    this.#outer = stateAfter(bytes, 0x5c);
  }

  /** Of the first `length` bytes, after which it overwrites `PADDING`. The big-endian words last until the next call. */
  digest(bytes: Uint8Array, length: number): Readonly<Int32Array> {
    const end = (length + PADDING) & -BLOCK;
    bytes[length] = 0x80;
    for (let at = length + 1; at < end; at++) bytes[at] = 0;
    for (let start = 0; start < end; start += BLOCK) {
      readBlock(bytes, start);
      if (start + BLOCK === end) {
        words[14] = (BLOCK + length) >>> 29;
        words[15] = (BLOCK + length) << 3;
      }
      compress(start === 0 ? this.#inner : state);
    }
    for (let at = 0; at < 8; at++) {
      words[at] = state[at]!;
      words[at + 8] = 0;
    }
    words[8] = 1 << 31;
    words[15] = (BLOCK + 32) * 8;
    compress(this.#outer);
    return state;
  }
}
