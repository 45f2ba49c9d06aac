// Finds the longest start of a request that an earlier one had too, before anything of it is parsed.

import { createCipheriv, hash, randomBytes } from 'node:crypto';
import { EMPTY_HASH, mix } from '../../core/hash-index.js';
import { RecentMap } from '../../core/recent-map.js';
import { seal, unseal } from '../../core/seal.js';
import { bulkUnits, isDue, type Work } from '../../core/work.js';

/** In bytes. A shorter start is read as quickly as it is looked up. */
export const MIN_PREFIX_BYTES = 512;
const SAMPLE_BYTES = 48;
/** Conversations with one system prompt share their first samples. */
const MAX_PER_SAMPLE = 8;
const NONCE = Buffer.alloc(12);

let macKey: Buffer | undefined;

/** A prefix is tagged in parts, so that a longer one need not read all of it again. */
interface Part {
  end: number;
  tag: string;
}

interface Entry<Value> {
  /** Of its parts. */
  ends: readonly number[];
  /** Of its last bytes. It spares most wrong ones their tags. */
  sample: number;
  name: string;
  value: Value;
  /** Under a key that only the prefix's own bytes give. */
  sealed: Buffer | undefined;
}

/** What is kept for a prefix. The `secret` cannot be read without the prefix. */
export interface Kept<Value> {
  value: Value;
  secret: string;
}

export interface Found<Value> extends Kept<Value> {
  parts: readonly Part[];
}

export function sampleBefore(bytes: Uint8Array, end: number): number {
  let sample = EMPTY_HASH;
  for (let at = end - SAMPLE_BYTES; at < end; at++) sample = mix(sample, bytes[at]!);
  return sample;
}

/** The greatest offset up to `length` that has four significant bits at most. A prefix is filed under the bytes before it. */
const markOf = (length: number): number => length & (-1 << (28 - Math.clz32(length)));

/**
 * A collision would leak a value. This is GMAC, four times as quick as SHA-256. Its key and its tags never leave the
 * process, so no one can aim at a collision, and one nonce is enough.
 */
function* tagOf(bytes: Uint8Array): Work<string> {
  macKey ??= randomBytes(16);
  const mac = createCipheriv('aes-128-gcm', macKey, NONCE);
  const step = 4 * bulkUnits();
  for (let from = 0; from < bytes.length; from += step) {
    mac.setAAD(bytes.subarray(from, from + step));
    if (isDue(Math.min(step, bytes.length - from) >> 6)) yield;
  }
  mac.final();
  return mac.getAuthTag().toString('hex');
}

/** Neither tells anything of the other. */
function identify(parts: readonly Part[]): { name: string; key: Buffer } {
  const digest = hash('sha512', parts.map(({ tag }) => tag).join(''), 'buffer');
  return { name: digest.toString('latin1', 0, 32), key: digest.subarray(32) };
}

/** An `owner` finds only what it has added. */
export class KnownPrefixes<Value> {
  private readonly bySample: RecentMap<Entry<Value>[]>;

  /** `limit` is for each of two generations, in bytes, as `weigh` is. */
  constructor(limit: number, weigh: (value: Value) => number) {
    this.bySample = new RecentMap(limit, (entries) =>
      entries.reduce((sum, { value, sealed }) => sum + weigh(value) + (sealed?.length ?? 0), 0),
    );
  }

  *finding(owner: string, bytes: Uint8Array): Work<Found<Value> | undefined> {
    for (let mark = markOf(bytes.length); mark >= MIN_PREFIX_BYTES; mark = markOf(mark - 1))
      for (const { ends, sample, name, value, sealed } of this.bySample.get(keyOf(owner, bytes, mark)) ??
        []) {
        const length = ends.at(-1)!;
        if (length >= bytes.length || sampleBefore(bytes, length) !== sample) continue;
        const parts: Part[] = [];
        for (const end of ends)
          parts.push({ end, tag: yield* tagOf(bytes.subarray(parts.at(-1)?.end, end)) });
        const own = identify(parts);
        if (own.name === name) return { value, secret: sealed ? unseal(own.key, owner, sealed) : '', parts };
      }
    return undefined;
  }

  /** The prefix has `MIN_PREFIX_BYTES` at least. It takes the place of `outgrown`, which it starts with. */
  *adding(owner: string, prefix: Uint8Array, { value, secret }: Kept<Value>, outgrown?: Found<Value>): Work {
    const { length } = prefix;
    const parts = outgrown?.parts.slice() ?? [];
    // Each part is longer than all after it, so they stay few.
    while (parts.length > 0 && 2 * parts.at(-1)!.end - (parts.at(-2)?.end ?? 0) <= length) parts.pop();
    const from = parts.at(-1)?.end ?? 0;
    if (from < length) parts.push({ end: length, tag: yield* tagOf(prefix.subarray(from)) });
    const { name, key } = identify(parts);
    const sealed = secret === '' ? undefined : seal(key, owner, secret);
    const added = {
      ends: parts.map(({ end }) => end),
      sample: sampleBefore(prefix, length),
      name,
      value,
      sealed,
    };
    const place = keyOf(owner, prefix, markOf(length));
    const others = this.bySample
      .get(place)
      ?.filter((each) => each.name !== name && each.value !== outgrown?.value);
    this.bySample.set(place, [added, ...(others ?? [])].slice(0, MAX_PER_SAMPLE));
  }
}

const keyOf = (owner: string, bytes: Uint8Array, mark: number): string =>
  `${owner}${mark} ${sampleBefore(bytes, mark)}`;
