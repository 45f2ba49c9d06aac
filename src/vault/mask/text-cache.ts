// What the long strings of earlier requests came to, since a conversation sends them again in every turn. A record
// has offsets and digests, and never any text.

import { createHash, hash } from 'node:crypto';
import { mix } from '../../core/hash-index.js';
import { lazy } from '../../core/lazy.js';
import { RecentMap } from '../../core/recent-map.js';
import { bulkUnits, isDue, type Work } from '../../core/work.js';
import type { Detector } from '../../detect/detector.js';
import type { PendingFinding } from '../../detect/findings.js';
import type { KnownValues } from '../../detect/known-values.js';
import { sampleBefore } from './known-prefixes.js';

/** A shorter string is scanned about as quickly as it is looked up. */
export const MIN_CACHED_BYTES = 512;
/** In records and findings, for each of a scanner's two generations. */
const MAX_WEIGHT = 32_768;
const MAX_FINDINGS = 1024;
/** Past this many new values between two long strings, the request has no `state`. */
const MAX_NEW_VALUES = 4096;

export interface TextRecord {
  /** Of the patterns and terms, which depend on the text alone. */
  readonly findings: readonly PendingFinding[];
  /** The `state` in which it had no known value either. */
  cleanIn?: string | undefined;
}

/** Hashes of a few bytes of each string that has come. One that is mistaken or lost only costs time. */
const glimpses = lazy(() => new Int32Array(1 << 16));

const recordsByDetector = new WeakMap<Detector, RecentMap<TextRecord>>();

function recordsOf(detector: Detector): RecentMap<TextRecord> {
  if (!recordsByDetector.has(detector))
    recordsByDetector.set(detector, new RecentMap(MAX_WEIGHT, ({ findings }) => 1 + findings.length));
  return recordsByDetector.get(detector)!;
}

/** One vault's view. It finds only the records of its own scanner, key and scope. */
export class TextCache {
  readonly #key: string;
  readonly #scope: string;
  readonly #known: KnownValues;
  #owner: string | undefined = undefined;
  #seed: number | undefined = undefined;
  #state = '';
  /** The changes to the known values that `#state` stands for. */
  #changes = 0;

  constructor(
    /** The scanner's own, which knows no placeholders and no model. */
    readonly detector: Detector,
    key: string,
    scope: string,
    known: KnownValues,
  ) {
    this.#key = key;
    this.#scope = scope;
    this.#known = known;
  }

  /** Stands for all the values that the vault knows now. */
  get state(): string | undefined {
    const { changes } = this.#known;
    if (changes - this.#changes > MAX_NEW_VALUES) return undefined;
    if (changes > this.#changes) {
      const news = this.#known.changesAfter(this.#changes);
      this.#state = hash('sha256', JSON.stringify([this.owner, this.#state, news]), 'base64');
      this.#changes = changes;
    }
    return this.#state;
  }

  /** True if no string like it has come before. That takes no pass over it. */
  isNew(written: Uint8Array): boolean {
    this.#seed ??= Buffer.from(this.owner, 'base64').readInt32LE();
    const glimpse = mix(mix(this.#seed, written.length), sampleBefore(written, written.length >> 1)) | 0;
    const seen = glimpses();
    const isNew = seen[glimpse >>> 16] !== glimpse;
    seen[glimpse >>> 16] = glimpse;
    return isNew;
  }

  /** A collision would leak a value, so the hash is cryptographic. */
  *nameOf(written: Uint8Array): Work<string> {
    const step = bulkUnits();
    if (written.length <= step) return this.owner + hash('sha256', written, 'base64');
    const pieces = createHash('sha256');
    for (let from = 0; from < written.length; from += step) {
      pieces.update(written.subarray(from, from + step));
      if (isDue(step)) yield;
    }
    return this.owner + pieces.digest('base64');
  }

  get(name: string): TextRecord | undefined {
    return recordsOf(this.detector).get(name);
  }

  add(name: string, findings: readonly PendingFinding[]): TextRecord | undefined {
    if (findings.length > MAX_FINDINGS) return undefined;
    const record = { findings: findings.slice() };
    recordsOf(this.detector).set(name, record);
    return record;
  }

  /** Stands for the key and the scope. */
  get owner(): string {
    this.#owner ??= hash('sha256', JSON.stringify(['cache', this.#key, this.#scope]), 'base64');
    return this.#owner;
  }
}
