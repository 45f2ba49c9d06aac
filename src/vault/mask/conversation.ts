// An agent sends its whole conversation in each request, and masking does nothing to most of its turns. A turn's
// masked form depends only on what stands before it. So where a request starts with the bytes of an earlier one,
// those idle turns are not read again: a `null` takes the place of each, and the rest is masked as ever. What is
// kept of them is offsets, and never any text.

import { Buffer } from 'node:buffer';
import { createHash } from 'node:crypto';
import type { Splice } from '../../core/edits.js';
import { bulkUnits, isDue, type Work } from '../../core/work.js';
import type { Detector } from '../../detect/detector.js';
import type { RequestTable } from '../../formats/request.js';
import { type RequestWalk, rangeOf, type SkippedTurn, type Turn } from '../../formats/walk-request.js';
import type { JsonNode } from '../../json/node.js';
import type { Recall } from '../memory/recall.js';
import { isModels, signedRuns } from '../memory/signed-parts.js';
import { codesIn } from '../restore/foreign.js';
import { KnownPrefixes, MIN_PREFIX_BYTES } from './known-prefixes.js';
import type { RequestMasking } from './request.js';

const STAND_IN = Buffer.from('null');
/** In turns, for each of a scanner's two generations. */
const MAX_WEIGHT = 131_072;
const PREFIX_WEIGHT = 8;
/** A client moves its cache markers along in the last turns, so a prefix ends before those. */
const MOVING_TURNS = 8;
const CACHE_MARKER = /^(?:cache_control|cacheControl|cachePoint|prompt_cache_breakpoint)$/;
const SHORT_COPY = 16;

export interface KnownTurn extends SkippedTurn {
  /** Pairs of a start and an end: what may be a placeholder's code. */
  codes: readonly number[];
}

interface Prefix {
  length: number;
  /** Stand for all that its turns depended on, apart from its own bytes. */
  stamp: string;
  paths: RequestTable['paths'];
  turns: readonly KnownTurn[];
}

const prefixesByDetector = new WeakMap<Detector, KnownPrefixes<Prefix>>();

function prefixesOf(detector: Detector): KnownPrefixes<Prefix> {
  if (!prefixesByDetector.has(detector))
    prefixesByDetector.set(
      detector,
      new KnownPrefixes(MAX_WEIGHT, ({ turns }) => PREFIX_WEIGHT + turns.length),
    );
  return prefixesByDetector.get(detector)!;
}

/** Whose cache it is. */
export interface CacheOwner {
  readonly detector: Detector;
  /** Stands for the key and the scope. */
  readonly owner: string;
}

function* abridging(utf8: Buffer, turns: readonly KnownTurn[]): Work<Buffer> {
  const saved = turns.reduce((sum, { start, end }) => sum + end - start - STAND_IN.length, 0);
  const abridged = Buffer.allocUnsafe(utf8.length - saved);
  let from = 0;
  let at = 0;
  for (const { start, end } of turns) {
    const length = start - from;
    if (length > SHORT_COPY) at += utf8.copy(abridged, at, from, start);
    else while (from < start) abridged[at++] = utf8[from++]!;
    for (let unit = 0; unit < STAND_IN.length; unit++) abridged[at++] = STAND_IN[unit]!;
    from = end;
    if (isDue(length >> 6)) yield;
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
  for (let at = count - 1; at >= Math.max(0, turns.length - MOVING_TURNS); at--)
    if (turns[at]!.node !== undefined && hasCacheMarker(turns[at]!.node!)) count = at;
  while (count > 0 && isModels(turns[count - 1]!)) count--;
  return count;
}

/** One request's bytes, and what is left of them to read. */
export class Conversation {
  /** Those that are left out, in their order. */
  readonly skipped: readonly KnownTurn[];
  private stamp: string | undefined = undefined;
  /** How many of `skipped` have been met in the walk, and the bytes that they took away. */
  private met = 0;
  private shift = 0;

  /** With no `cache`, it is not remembered. */
  constructor(
    readonly utf8: Buffer,
    private readonly cache?: CacheOwner,
    private readonly known?: Prefix,
    readonly abridged = utf8,
  ) {
    this.skipped = known?.turns ?? [];
  }

  static *of(utf8: Buffer, cache: CacheOwner): Work<Conversation> {
    if (utf8.length <= MIN_PREFIX_BYTES) return new Conversation(utf8);
    const known = yield* prefixesOf(cache.detector).finding(cache.owner, utf8);
    return new Conversation(utf8, cache, known, known && (yield* abridging(utf8, known.turns)));
  }

  /** The same with nothing left out. */
  get whole(): Conversation {
    return new Conversation(this.utf8, this.cache);
  }

  /** The turn that a `null` stands for, if any. The walk asks in the order of the text. */
  turnAt({ start }: JsonNode): Turn | undefined {
    const turn = this.skipped[this.met];
    if (turn?.start !== start + this.shift) return undefined;
    this.met++;
    this.shift += turn.end - turn.start - STAND_IN.length;
    return turn;
  }

  /**
   * False if the turns that were left out might not be idle now, so that `whole` must be read. `context` is all that
   * masking starts from beside the body, and undefined if that cannot be told.
   */
  *fitting(walk: RequestWalk, context: string | undefined, recall: Recall | undefined): Work<boolean> {
    const { known, skipped } = this;
    if (this.cache === undefined || context === undefined) return known === undefined;
    const hash = createHash('sha256').update(JSON.stringify([context, walk.isRendered]));
    for (const { start, end } of walk.leading)
      for (let from = start; from < end; from += bulkUnits()) {
        hash.update(this.abridged.subarray(from, Math.min(end, from + bulkUnits())));
        if (isDue(Math.min(end - from, bulkUnits()))) yield;
      }
    this.stamp = hash.digest('base64');
    if (known === undefined) return true;
    const isSame =
      known.stamp === this.stamp && known.paths === walk.format.paths && this.met === skipped.length;
    return isSame && (recall === undefined || skipped.every((turn) => recall.limitOf(turn) <= turn.seen));
  }

  /** Moves sorted edits of `abridged` onto `utf8`. */
  moved(edits: readonly Splice[]): readonly Splice[] {
    if (this.skipped.length === 0) return edits;
    const move = this.mover();
    return edits.map(({ start, end, replacement }) => {
      const shift = move(start) - start;
      return { start: start + shift, end: end + shift, replacement };
    });
  }

  /** Call once it is masked. Masking did nothing to the `idle` turns, and no other turn needed them. */
  *remembering(
    walk: RequestWalk,
    { idle, rounds }: Pick<RequestMasking, 'idle' | 'rounds'>,
    recall: Recall | undefined,
  ): Work {
    const { cache, stamp, known } = this;
    if (cache === undefined || stamp === undefined) return;
    const settled = walk.later.slice(0, settledCount(walk.later));
    const needed = new Set([
      ...(yield* signedRuns(settled)).flatMap(({ turns, signatures }) =>
        signatures.length > 0 ? turns : [],
      ),
      // A result after the prefix may answer one of its last calls.
      ...rounds.lastIn(settled),
      // What follows the prefix may answer the first, and have no user's text of its own.
      settled.findLast(({ values }) => values.some(isProse)),
      settled.findLast(({ values }) =>
        values.some(
          (value) => isProse(value) && value.holder === 'user' && value.node.end - value.node.start > 2,
        ),
      ),
    ]);
    const move = this.mover();
    const turns: KnownTurn[] = [];
    let length = 0;
    for (const [at, turn] of settled.entries()) {
      const { node } = turn;
      if (node === undefined) {
        turns.push(turn as KnownTurn);
        length = (turn as KnownTurn).end;
        continue;
      }
      const shift = move(node.start) - node.start;
      // An answer may be kept in pieces, and a value is told by what stands before it.
      const goesOn = turn.by === 'assistant' && settled[at + 1]?.by === 'assistant';
      if (idle.has(turn) && !needed.has(turn) && !goesOn)
        turns.push(yield* knowing(turn, shift, recall?.limitOf(turn) ?? 0));
      length = node.end + shift;
      if (isDue()) yield;
    }
    // A shorter prefix might lack the turns that made its last ones needless.
    if (length >= (known?.length ?? MIN_PREFIX_BYTES) && turns.length > this.skipped.length) {
      const prefix = { length, stamp, paths: walk.format.paths, turns };
      yield* prefixesOf(cache.detector).adding(cache.owner, this.utf8.subarray(0, length), prefix, known);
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

const isProse = ({ role, node }: Turn['values'][number]): boolean =>
  role.is === 'text' && node.type === 'string';

const NO_VALUES: Turn['values'] = [];

function* knowing({ by, node, values }: Turn, shift: number, seen: number): Work<KnownTurn> {
  const { start, end, source } = node!;
  const written = values.map((value) => {
    const [from, to] = rangeOf(value);
    return { start: from + shift, end: to + shift, holder: value.holder };
  });
  const codes = (yield* codesIn(source.text, start, end)).map((offset) => offset + shift);
  return { by, values: NO_VALUES, start: start + shift, end: end + shift, written, seen, codes };
}
