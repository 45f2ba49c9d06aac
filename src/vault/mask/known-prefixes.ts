// Finds the longest start of a request that an earlier one had too, before anything of it is parsed.

import { createCipheriv, randomBytes } from 'node:crypto';
import { EMPTY_HASH, mix } from '../../core/hash-index.js';
import { RecentMap } from '../../core/recent-map.js';
import { bulkUnits, isDue, type Work } from '../../core/work.js';

/** In bytes. A shorter start is read as quickly as it is looked up. */
export const MIN_PREFIX_BYTES = 512;
const SAMPLE_BYTES = 48;
/** Conversations with one system prompt share their first samples. */
const MAX_PER_SAMPLE = 8;
const NONCE = Buffer.alloc(12);

let secret: Buffer | undefined;

interface Entry<Value> {
  length: number;
  /** Of its last bytes. It spares most wrong ones a tag. */
  sample: number;
  tag: string;
  value: Value;
}

function sampleBefore(bytes: Uint8Array, end: number): number {
  let hash = EMPTY_HASH;
  for (let at = end - SAMPLE_BYTES; at < end; at++) hash = mix(hash, bytes[at]!);
  return hash;
}

/** The greatest offset up to `length` that has four significant bits at most. A prefix is filed under the bytes before it. */
const markOf = (length: number): number => length & (-1 << (28 - Math.clz32(length)));

/**
 * A collision would leak a value. This is GMAC, four times as quick as SHA-256. Its key and its tags never leave the
 * process, so no one can aim at a collision, and one nonce is enough.
 */
function* tagOf(bytes: Uint8Array): Work<string> {
  secret ??= randomBytes(16);
  const mac = createCipheriv('aes-128-gcm', secret, NONCE);
  const step = 4 * bulkUnits();
  for (let from = 0; from < bytes.length; from += step) {
    mac.setAAD(bytes.subarray(from, from + step));
    if (isDue(Math.min(step, bytes.length - from) >> 6)) yield;
  }
  mac.final();
  return mac.getAuthTag().toString('latin1');
}

/** An `owner` finds only what it has added. */
export class KnownPrefixes<Value> {
  private readonly bySample: RecentMap<Entry<Value>[]>;

  /** `limit` is for each of two generations, in the units of `weigh`. */
  constructor(limit: number, weigh: (value: Value) => number) {
    this.bySample = new RecentMap(limit, (entries) =>
      entries.reduce((sum, { value }) => sum + weigh(value), 0),
    );
  }

  *finding(owner: string, bytes: Uint8Array): Work<Value | undefined> {
    for (let mark = markOf(bytes.length); mark >= MIN_PREFIX_BYTES; mark = markOf(mark - 1))
      for (const { length, sample, tag, value } of this.bySample.get(keyOf(owner, bytes, mark)) ?? []) {
        const mayFit = length < bytes.length && sampleBefore(bytes, length) === sample;
        if (mayFit && (yield* tagOf(bytes.subarray(0, length))) === tag) return value;
      }
    return undefined;
  }

  /** The prefix has `MIN_PREFIX_BYTES` at least. It takes the place of `outgrown`. */
  *adding(owner: string, prefix: Uint8Array, value: Value, outgrown: Value | undefined): Work {
    const { length } = prefix;
    const added = { length, sample: sampleBefore(prefix, length), tag: yield* tagOf(prefix), value };
    const key = keyOf(owner, prefix, markOf(length));
    const others = this.bySample
      .get(key)
      ?.filter((each) => each.tag !== added.tag && each.value !== outgrown);
    this.bySample.set(key, [added, ...(others ?? [])].slice(0, MAX_PER_SAMPLE));
  }
}

const keyOf = (owner: string, bytes: Uint8Array, mark: number): string =>
  `${owner}${mark} ${sampleBefore(bytes, mark)}`;
