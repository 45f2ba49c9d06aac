// What memory means for one request: the values that each of its turns must mask, and the edits that it must undo.

import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { detached } from '../../core/detached.js';
import { bulkUnits, each, inSlices, isDue, pieceEnd, type Signal, type Work } from '../../core/work.js';
import {
  isSkipped,
  isStretch,
  type MemoryBasis,
  rangeOf,
  type SkippedTurn,
  type Turn,
} from '../../formats/walk-request.js';
import { type JournalEdit, LEAD_LENGTH } from '../../stream/journal.js';
import { isDistinctive } from '../words.js';
import { idOf, type Recalled, type ScopeValues, type ToRemember } from './scope-values.js';
import type { Sent, SentTurns } from './sent-turns.js';
import { type SignedEdits, type Undo, Undoer } from './signed-edits.js';
import { type SignedRun, signedRuns } from './signed-parts.js';

/** Without `mask` there are only the edits. */
export interface Memory {
  scope: string;
  edits: SignedEdits;
  values?: ScopeValues;
  sent?: SentTurns | undefined;
}

/** Of the values that stood only beside their labels. A table of them would push all else out of the log. */
const MAX_LABELLED = 64;
const MAX_LOOKED_AT = 1024;
/** Past this many noted values, those go that would not be looked at. */
const MAX_NOTED = 8 * MAX_LOOKED_AT;
/** Reads of the store that are open at once. Starting each takes the event loop. */
const MAX_READS = 256;
const NO_UNDOS: readonly Undo[] = [];

type Noted = ToRemember & { isUnlabelled: boolean };

export class Recall {
  /** How much of the scope's log there was when the request came. */
  private readonly seen: number;
  /** By turn: the same for when it first went out, if that was less. */
  private readonly limits = new Map<Turn, number>();
  /** The same for its late lines. */
  private readonly late: number;
  /** By turn: the highest `at` of the values that it has masked. */
  private readonly needs = new Map<Turn, number>();
  private readonly undoers = new Map<Turn, Undoer>();
  private readonly signed = new Set<Turn>();
  private indexes: Map<Turn, number> | undefined = undefined;
  private turn: Turn | undefined = undefined;
  /** The digest of all its turns, unless the store has that already. */
  private unsent: string | undefined = undefined;
  /** By value, oldest first. */
  #masked = new Map<string, Noted>();

  private constructor(
    private readonly memory: Memory,
    private readonly turns: readonly Turn[],
    private readonly signal: Signal,
  ) {
    this.seen = memory.values?.seen ?? 0;
    this.late = memory.values?.late.length ?? 0;
  }

  /** Throws if the store fails. */
  static async of(memory: Memory, listed: readonly Turn[], utf8: Buffer, signal?: Signal): Promise<Recall> {
    const turns = listed.flatMap((turn): readonly Turn[] => (isStretch(turn) ? turn.turns : [turn]));
    const recall = new Recall(memory, turns, signal);
    // What stands in no turn may differ from one request to the next.
    const own = turns.slice(0, -1);
    await Promise.all([recall.loadLimits(own, utf8), recall.loadEdits(own)]);
    return recall;
  }

  get hasEdits(): boolean {
    return this.undoers.size > 0;
  }

  /** Before a turn is read. */
  enter(turn: Turn | undefined): void {
    this.turn = turn;
    this.undoers.get(turn!)?.mark();
  }

  /** Before the same turn is read again. */
  restart(): void {
    this.undoers.get(this.turn!)?.restart();
  }

  /** Remembered values in a piece of the text. A turn that has gone out with one in the clear keeps that form. */
  valuesIn(text: string, from: number, to: number, keyOf: () => string): Recalled[] {
    const { values } = this.memory;
    if (values === undefined || values.isEmpty) return [];
    const turn = this.turn!;
    const limit = this.limitOf(turn);
    const recalled = values
      .findIn(text, from, to, this.earlierText(), keyOf)
      .filter(({ remembered }) => remembered.at <= limit);
    for (const { remembered } of recalled)
      this.needs.set(turn, Math.max(this.needs.get(turn) ?? 0, remembered.at));
    return recalled;
  }

  /** Call once the turn is masked. */
  basisOf(turn: Turn): MemoryBasis {
    const copy = this.memory.values?.id ?? 0;
    const store = this.signed.has(turn) ? this.memory.edits.store : undefined;
    return { copy, late: this.late, least: this.needs.get(turn) ?? 0, most: this.limitOf(turn), store };
  }

  /** True if the turn would mask the same remembered values as when it was read, and still has no edit to undo. */
  fits(turn: SkippedTurn): boolean {
    const { store } = this.memory.edits;
    if ((turn.basis?.store ?? store) !== store || this.isEdited(turn)) return false;
    return stillHolds(turn.basis, this.memory.values, this.limitOf(turn));
  }

  get hasValues(): boolean {
    return this.memory.values?.isEmpty === false;
  }

  /** It belongs to a signed response that we have edited. */
  isEdited(turn: Turn): boolean {
    return this.undoers.has(turn);
  }

  get hasUndos(): boolean {
    return this.isEdited(this.turn!);
  }

  undosIn(text: string, pathOf?: () => string): readonly Undo[] {
    return this.undoers.get(this.turn!)?.findIn(text, pathOf) ?? NO_UNDOS;
  }

  /** For each value that is masked. */
  note(value: ToRemember, isUnlabelled: boolean): void {
    const key = `${value.place}\0${value.value}`;
    if (isUnlabelled || !this.#masked.has(key)) this.#masked.set(key, { ...value, isUnlabelled });
    if (this.#masked.size <= MAX_NOTED) return;
    const kept = new Set([...this.latest(false), ...this.latest(true)]);
    this.#masked = new Map([...this.#masked].filter(([, noted]) => kept.has(noted)));
  }

  /** Call before the request goes out. `standsAlone` is true for a value that needs no context. */
  async save(standsAlone: (value: string) => boolean): Promise<void> {
    const { scope, values, sent } = this.memory;
    const { labelled, unlabelled } = await inSlices(this.choosing(standsAlone), this.signal);
    const recalled = this.latest(true)
      .map(idOf)
      .filter((id) => (values?.atOf(id) ?? Number.POSITIVE_INFINITY) <= this.seen);
    await values?.keep([...labelled.slice(-MAX_LABELLED), ...unlabelled]);
    if (this.unsent !== undefined) sent!.add(scope, this.unsent, [this.seen, ...recalled.map(detached)]);
  }

  /** How much of the scope's log applies to a turn. */
  private limitOf(turn: Turn): number {
    return this.limits.get(turn) ?? this.seen;
  }

  private latest(isUnlabelled: boolean): Noted[] {
    return [...this.#masked.values()]
      .filter((noted) => noted.isUnlabelled === isUnlabelled)
      .slice(-MAX_LOOKED_AT);
  }

  /** Those that only their context or their place gave away. */
  private *choosing(
    standsAlone: (value: string) => boolean,
  ): Work<Record<'labelled' | 'unlabelled', Noted[]>> {
    const chosen = { labelled: [] as Noted[], unlabelled: [] as Noted[] };
    for (const noted of [...this.latest(false), ...this.latest(true)]) {
      const { entity, value, place, isUnlabelled } = noted;
      if (place !== undefined || (isDistinctive(value, entity) && !standsAlone(value)))
        chosen[isUnlabelled ? 'unlabelled' : 'labelled'].push(noted);
      if (isDue(value.length)) yield;
    }
    return chosen;
  }

  /** Reads the store for each item. Answers from its cache come with no turn of the event loop between them. */
  private async readAll<Item, Result>(
    items: readonly Item[],
    read: (item: Item) => Promise<Result>,
  ): Promise<Result[]> {
    const results: Result[] = [];
    for (let from = 0; from < items.length; from += MAX_READS) {
      if (from > 0) await nextTurn();
      if (from > 0) this.signal?.throwIfAborted();
      results.push(...(await Promise.all(items.slice(from, from + MAX_READS).map(read))));
    }
    return results;
  }

  /** The end of the answer so far, if the model's turns before this one are pieces of it. */
  private earlierText(): string {
    const { turn, turns } = this;
    let text = '';
    if (turn?.by !== 'assistant') return text;
    this.indexes ??= new Map(turns.map((each, at) => [each, at]));
    const index = this.indexes.get(turn)!;
    for (
      let at = index - 1;
      turns[at]?.by === 'assistant' && text.length < LEAD_LENGTH && index - at <= LEAD_LENGTH;
      at--
    ) {
      const last = turns[at]!.values.findLast(
        ({ node, role }) => role.is === 'text' && node.type === 'string',
      );
      text = (last?.node.text.slice(-LEAD_LENGTH) ?? '') + text;
    }
    return text;
  }

  private async loadLimits(turns: readonly Turn[], utf8: Buffer): Promise<void> {
    const { scope, values, sent } = this.memory;
    if (values === undefined || sent === undefined || turns.every((turn) => turn.values.length === 0)) return;
    const { first, digests } = await inSlices(digesting(turns, utf8, values), this.signal);
    const seenBy = async (digest: string): Promise<number | undefined> => {
      const record = await sent.get(scope, digest);
      return record && limitOfSent(record, values);
    };
    const seenThen = first < 0 ? [] : await this.readAll(digests, seenBy);
    if (seenThen.at(-1) === undefined) this.unsent = digests.at(-1);
    let limit = this.seen;
    for (let at = seenThen.length - 1; at >= 0; at--) {
      limit = Math.min(limit, seenThen[at] ?? limit);
      if (limit < this.seen) this.limits.set(turns[first + at]!, limit);
    }
  }

  private async loadEdits(turns: readonly Turn[]): Promise<void> {
    const { scope, edits } = this.memory;
    const runs = await inSlices(signedRuns(turns), this.signal);
    const signatures = runs.flatMap((run) => run.signatures);
    for (const run of runs)
      if (run.signatures.length > 0) for (const turn of run.turns) this.signed.add(turn);
    const lists = await this.readAll(signatures, ({ text }) => edits.load(scope, text));
    if (lists.every(({ length }) => length === 0)) return;
    let taken = 0;
    const addUndoer = (run: SignedRun): void => {
      const all: JournalEdit[] = [...new Set(lists.slice(taken, taken + run.signatures.length))].flat();
      const undoer = all.length > 0 ? new Undoer(all) : undefined;
      taken += run.signatures.length;
      for (const turn of undoer ? run.turns : []) this.undoers.set(turn, undoer!);
    };
    await inSlices(each(runs, addUndoer), this.signal);
  }
}

/** A value that the log has lost and learned again is later than the request that masked it, and still applies. */
const limitOfSent = ([seen, ...masked]: Sent, values: ScopeValues): number =>
  Math.max(seen, ...masked.map((id) => values.atOf(id) ?? 0));

function stillHolds(basis: MemoryBasis | undefined, values: ScopeValues | undefined, limit: number): boolean {
  if (basis === undefined || limit < basis.least || limit > basis.most) return false;
  if (values === undefined || limit === 0) return true;
  for (let at = basis.late; at < values.late.length; at++) if (values.late[at]! <= limit) return false;
  return values.id === basis.copy;
}

/** The first turn that has a remembered value, or was skipped and so may have a new one. -1 if there is none. */
function* firstWithValue(turns: readonly Turn[], values: ScopeValues): Work<number> {
  for (const [at, turn] of turns.entries()) {
    if (isSkipped(turn) && (turn.basis?.least !== 0 || !stillHolds(turn.basis, values, values.seen)))
      return at;
    for (const { node } of turn.values) {
      const text = node.type === 'string' ? node.text : yield* node.readingRaw();
      for (let from = 0, to = 0; from < text.length; from = to) {
        to = pieceEnd(text, from);
        if (values.mayBeIn(text, from, to)) return at;
        if (isDue(to - from)) yield;
      }
    }
  }
  return -1;
}

/**
 * A digest of the turns up to each one from the `first`, or else only of all. Only their values count, so a cache
 * marker may move. Each is JSON, and so shows where it ends.
 */
function* digesting(
  turns: readonly Turn[],
  utf8: Buffer,
  values: ScopeValues,
): Work<{ first: number; digests: string[] }> {
  const first = values.isEmpty ? -1 : yield* firstWithValue(turns, values);
  const hash = createHash('sha256');
  const digests: string[] = [];
  const step = bulkUnits();
  for (const [at, turn] of turns.entries()) {
    hash.update(`\0${turn.by}`);
    const bytes = turn.values[0]?.node.source.bytes ?? utf8;
    const ranges = isSkipped(turn)
      ? turn.written.map(({ start, end }) => [start, end] as const)
      : turn.values.map(rangeOf);
    for (const [start, end] of ranges) {
      for (let from = start; from < end; from += step) {
        const piece = bytes.subarray(from, Math.min(end, from + step));
        hash.update(piece);
        if (isDue(piece.length)) yield;
      }
    }
    if ((first >= 0 && at >= first) || at === turns.length - 1) digests.push(hash.copy().digest('base64'));
    if (isDue()) yield;
  }
  return { first, digests };
}
