// An agent sends its whole conversation in each request, and a turn's masked form depends only on what stands before
// it. So where a request starts with the bytes of an earlier one, those turns are not read again: a `null` takes the
// place of each stretch of them, and what masking did there is replayed. Of a turn with no value, only offsets are kept.

import { Buffer } from 'node:buffer';
import { createHash } from 'node:crypto';
import type { Splice } from '../../core/edits.js';
import type { Range } from '../../core/offsets.js';
import { bulkUnits, isDue, type Work } from '../../core/work.js';
import type { Detector } from '../../detect/detector.js';
import type { RequestTable } from '../../formats/request.js';
import { isStretch, type RequestWalk, type Stretch, type Turn } from '../../formats/walk-request.js';
import type { JsonNode } from '../../json/node.js';
import type { Recall } from '../memory/recall.js';
import { isModels } from '../memory/signed-parts.js';
import type { Rounds } from './calls.js';
import { type Found, KnownPrefixes, MIN_PREFIX_BYTES } from './known-prefixes.js';
import type { Replays } from './replays.js';
import { Stretches } from './stretches.js';

const STAND_IN = Buffer.from('null');
/** For each of a scanner's two generations. */
const MAX_BYTES = 24 * 1024 * 1024;
/** About what is kept of each. */
const PREFIX_BYTES = 1536;
const TURN_BYTES = 256;
/** A client moves its cache markers along in the last turns, so a prefix ends before those. */
const MARKED_TURNS = 32;
const CACHE_MARKER = /^(?:cache_control|cacheControl|cachePoint|prompt_cache_breakpoint)$/;

interface Prefix {
  length: number;
  /** Stand for all that its turns depended on, apart from its own bytes. */
  stamp: string;
  paths: RequestTable['paths'];
  stretches: readonly Stretch[];
}

const turnsIn = (stretches: readonly Stretch[]): number =>
  stretches.reduce((sum, { turns }) => sum + turns.length, 0);

const prefixesByDetector = new WeakMap<Detector, KnownPrefixes<Prefix>>();

function prefixesOf(detector: Detector): KnownPrefixes<Prefix> {
  if (!prefixesByDetector.has(detector))
    prefixesByDetector.set(
      detector,
      new KnownPrefixes(MAX_BYTES, ({ stretches }) => PREFIX_BYTES + turnsIn(stretches) * TURN_BYTES),
    );
  return prefixesByDetector.get(detector)!;
}

/** Whose cache it is. */
export interface CacheOwner {
  readonly detector: Detector;
  /** Stands for the key and the scope. */
  readonly owner: string;
}

function* abridging(utf8: Buffer, stretches: readonly Stretch[]): Work<Buffer> {
  const saved = stretches.reduce((sum, { start, end }) => sum + end - start - STAND_IN.length, 0);
  const abridged = Buffer.allocUnsafe(utf8.length - saved);
  let from = 0;
  let at = 0;
  for (const { start, end } of stretches) {
    at += utf8.copy(abridged, at, from, start);
    at += STAND_IN.copy(abridged, at);
    if (isDue((start - from) >> 6)) yield;
    from = end;
  }
  utf8.copy(abridged, at, from);
  return abridged;
}

function hasCacheMarker(node: JsonNode): boolean {
  let at: JsonNode | undefined = node;
  for (let left = 256; at !== undefined && left > 0; left--, at = at.following(node))
    if (at.key !== undefined && CACHE_MARKER.test(at.key)) return true;
  return false;
}

/** How many of the turns a later request is likely to repeat. A model's turns in a row are one response, and stay together. */
function settledCount(turns: readonly Turn[]): number {
  let count = turns.length - 1;
  for (let at = count - 1, left = MARKED_TURNS - 1; at >= 0 && left > 0; at--) {
    const turn = turns[at]!;
    left -= isStretch(turn) ? turn.turns.length : 1;
    if (turn.node !== undefined && hasCacheMarker(turn.node)) count = at;
  }
  while (count > 0 && isModels(turns[count - 1]!)) count--;
  return count;
}

/** One request's bytes, and what is left of them to read. */
export class Conversation {
  /** Those that are left out, in their order. */
  readonly skipped: readonly Stretch[];
  /** Of the turns that have one. Undefined if nothing is kept of this request. */
  readonly replays: readonly string[] | undefined;
  private stamp: string | undefined = undefined;
  /** How many of `skipped` have been met in the walk, and the bytes that they took away. */
  private met = 0;
  private shift = 0;

  /** With no `cache`, it is not remembered. */
  constructor(
    readonly utf8: Buffer,
    private readonly cache?: CacheOwner,
    private readonly found?: Found<Prefix>,
    readonly abridged = utf8,
  ) {
    this.skipped = found?.value.stretches ?? [];
    this.replays = cache && (found?.secret ? found.secret.split('\n') : []);
  }

  static *of(utf8: Buffer, cache: CacheOwner): Work<Conversation> {
    if (utf8.length <= MIN_PREFIX_BYTES) return new Conversation(utf8);
    const found = yield* prefixesOf(cache.detector).finding(cache.owner, utf8);
    return new Conversation(utf8, cache, found, found && (yield* abridging(utf8, found.value.stretches)));
  }

  /** The same with nothing left out. */
  get whole(): Conversation {
    return new Conversation(this.utf8, this.cache);
  }

  /** The turns that a `null` stands for, if any. The walk asks in the order of the text. */
  stretchAt({ start }: JsonNode): Stretch | undefined {
    const stretch = this.skipped[this.met];
    if (stretch?.start !== start + this.shift) return undefined;
    this.met++;
    this.shift += stretch.end - stretch.start - STAND_IN.length;
    return stretch;
  }

  /**
   * False if the turns that were left out might be masked in another way now, so that `whole` must be read. `context` is all that
   * masking starts from beside the body, and undefined if that cannot be told.
   */
  *fitting(walk: RequestWalk, context: string | undefined, recall: Recall | undefined): Work<boolean> {
    const { skipped } = this;
    const known = this.found?.value;
    if (this.cache === undefined || context === undefined) return known === undefined;
    const hash = createHash('sha256').update(
      JSON.stringify([context, walk.isRendered, recall === undefined]),
    );
    for (const { start, end } of walk.leading)
      for (let from = start; from < end; from += bulkUnits()) {
        hash.update(this.abridged.subarray(from, Math.min(end, from + bulkUnits())));
        if (isDue(Math.min(end - from, bulkUnits()))) yield;
      }
    this.stamp = hash.digest('base64');
    if (known === undefined) return true;
    const isSame =
      known.stamp === this.stamp && known.paths === walk.format.paths && this.met === skipped.length;
    return (
      isSame &&
      (recall === undefined || skipped.every(({ turns }) => turns.every((turn) => recall.fits(turn))))
    );
  }

  /** The sorted edits of `abridged` and those of the turns left out, as one list in bytes of `utf8`. */
  editsOf(edits: readonly Splice[], repeatedEdits: readonly Splice[]): readonly Splice[] {
    if (this.skipped.length === 0) return edits;
    const move = this.mover();
    return edits
      .map(({ start, end, replacement }) => {
        const shift = move(start) - start;
        return { start: start + shift, end: end + shift, replacement };
      })
      .concat(repeatedEdits)
      .sort((a, b) => a.start - b.start);
  }

  /** Call once it is masked. `codes` are those of `abridged`. */
  *remembering(
    walk: RequestWalk,
    replays: Replays,
    rounds: Rounds,
    codes: readonly Range[],
    recall: Recall | undefined,
  ): Work {
    const { cache, stamp, found } = this;
    if (cache === undefined || stamp === undefined) return;
    const settled = walk.later.slice(0, settledCount(walk.later));
    const read = new Set([
      ...walk.later.slice(settled.length),
      ...walk.turns.filter((turn) => !replays.made.has(turn) || recall?.isEdited(turn)),
      // An answer may be kept in pieces, and a value is told by what stands before it.
      ...settled.filter(({ by }, at) => by === 'assistant' && firstOf(settled[at + 1])?.by === 'assistant'),
      // A result after the prefix may answer one of its last calls.
      ...rounds.lastIn(settled),
      // What follows the prefix may answer the first, and have no user's text of its own.
      ...[isProse, isUsersProse].flatMap((test) => settled.findLast(({ values }) => values.some(test)) ?? []),
    ]);
    replays.addNeeded(read);
    const move = this.mover();
    const stretches = new Stretches(this.utf8, codes);
    const lines = this.replays!.slice();
    let length = 0;
    for (const turn of settled) {
      if (isStretch(turn)) {
        stretches.addKnown(turn);
        length = turn.end;
        continue;
      }
      const node = turn.node!;
      const shift = move(node.start) - node.start;
      const line = read.has(turn) ? undefined : replays.made.get(turn);
      if (line !== undefined)
        stretches.addRead(turn, shift, recall?.basisOf(turn), line === '' ? undefined : lines.push(line) - 1);
      length = node.end + shift;
      if (isDue()) yield;
    }
    // A shorter prefix might lack the turns that made its last ones needless.
    if (
      length >= (found?.value.length ?? MIN_PREFIX_BYTES) &&
      turnsIn(stretches.list) > turnsIn(this.skipped)
    ) {
      const kept = {
        value: { length, stamp, paths: walk.format.paths, stretches: stretches.list },
        secret: lines.join('\n'),
      };
      yield* prefixesOf(cache.detector).adding(cache.owner, this.utf8.subarray(0, length), kept, found);
    }
  }

  /** From offsets in `abridged` to those in `utf8`. They must not go back. */
  private mover(): (offset: number) => number {
    const { skipped } = this;
    let passed = 0;
    let shift = 0;
    return (offset) => {
      for (; passed < skipped.length && skipped[passed]!.start < offset + shift; passed++)
        shift += skipped[passed]!.end - skipped[passed]!.start - STAND_IN.length;
      return offset + shift;
    };
  }
}

const firstOf = (turn: Turn | undefined): Turn | undefined =>
  turn && isStretch(turn) ? turn.turns[0] : turn;

const isProse = ({ role, node }: Turn['values'][number]): boolean =>
  role.is === 'text' && node.type === 'string';

const isUsersProse = (value: Turn['values'][number]): boolean =>
  isProse(value) && value.holder === 'user' && value.node.end - value.node.start > 2;
