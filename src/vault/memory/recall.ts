// What memory means for one request: the values that each of its turns must mask, and the edits that it must undo.

import { createHash, type Hash } from 'node:crypto';
import type { Turn } from '../../formats/walk-request.js';
import { historyNamesIn } from '../../json/history-names.js';
import type { JournalEdit } from '../../stream/journal.js';
import { isDistinctive } from '../words.js';
import type { Recalled, ScopeValues, ToRemember } from './scope-values.js';
import type { SentTurns } from './sent-turns.js';
import { type SignedEdits, type Undo, Undoer } from './signed-edits.js';

/** Without `mask` there are only the edits. */
export interface Memory {
  scope: string;
  edits: SignedEdits;
  values?: ScopeValues;
  sent?: SentTurns;
}

/** Of the values that stood only beside their labels. A table of them would push all else out of the log. */
const MAX_LABELLED = 64;
const MAX_LOOKED_AT = 1024;
const SIGNED = ['ignature', 'ncrypted', 'edacted'];
const NO_UNDOS: readonly Undo[] = [];

const isModels = ({ by }: Turn): boolean => by === 'assistant' || by === 'call';

export const mayHaveSignature = (utf8: Buffer): boolean => SIGNED.some((part) => utf8.includes(part));

export class Recall {
  /** How much of the scope's log there was when the request came. */
  private readonly seen: number;
  /** By turn: the same for when it first went out, if that was less. */
  private readonly limits = new Map<Turn, number>();
  private readonly undoers = new Map<Turn, Undoer>();
  private turn: Turn | undefined = undefined;
  /** The digest of all its turns, unless the store has that already. */
  private unsent: string | undefined = undefined;
  /** By value, oldest first. */
  #masked = new Map<string, ToRemember & { isUnlabelled: boolean }>();

  private constructor(private readonly memory: Memory) {
    this.seen = memory.values?.seen ?? 0;
  }

  /** Throws if the store fails. */
  static async of(memory: Memory, turns: readonly Turn[], utf8: Buffer): Promise<Recall> {
    const recall = new Recall(memory);
    // What stands in no turn may differ from one request to the next.
    const own = turns.slice(0, -1);
    await Promise.all([recall.loadLimits(own, utf8), mayHaveSignature(utf8) && recall.loadEdits(own)]);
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

  /** Remembered values. A turn that has gone out with one in the clear keeps that form. */
  valuesIn(text: string, keyOf: () => string | undefined): Recalled[] {
    const { values } = this.memory;
    if (values === undefined || values.isEmpty) return [];
    const limit = this.limits.get(this.turn!) ?? this.seen;
    return values.findIn(text, keyOf).filter(({ remembered }) => remembered.at <= limit);
  }

  get hasUndos(): boolean {
    return this.undoers.has(this.turn!);
  }

  undosIn(text: string): readonly Undo[] {
    return this.undoers.get(this.turn!)?.findIn(text) ?? NO_UNDOS;
  }

  /** For each value that is masked. */
  note(value: ToRemember, isUnlabelled: boolean): void {
    const key = `${value.place}\0${value.value}`;
    if (isUnlabelled || !this.#masked.has(key)) this.#masked.set(key, { ...value, isUnlabelled });
    if (this.#masked.size < 4 * MAX_LOOKED_AT) return;
    // Only the last of each kind are saved, so a table's values need not all be kept.
    const all = [...this.#masked];
    const lastOf = (kind: boolean) =>
      all.filter(([, each]) => each.isUnlabelled === kind).slice(-MAX_LOOKED_AT);
    this.#masked = new Map([...lastOf(false), ...lastOf(true)]);
  }

  /** Call before the request goes out. `standsAlone` is true for a value that needs no context. */
  async save(standsAlone: (value: string) => boolean): Promise<void> {
    const { scope, values, sent } = this.memory;
    const due = (isUnlabelled: boolean): ToRemember[] =>
      [...this.#masked.values()]
        .filter((each) => each.isUnlabelled === isUnlabelled)
        .slice(-MAX_LOOKED_AT)
        .filter(
          ({ entity, value, place }) =>
            place !== undefined || (isDistinctive(value, entity) && !standsAlone(value)),
        );
    await values?.keep([...due(false).slice(-MAX_LABELLED), ...due(true)]);
    if (this.unsent !== undefined) sent!.add(scope, this.unsent, this.seen);
  }

  private async loadLimits(turns: readonly Turn[], utf8: Buffer): Promise<void> {
    const { scope, values, sent } = this.memory;
    if (values === undefined || sent === undefined || turns.every((turn) => turn.values.length === 0)) return;
    const hasValue = (turn: Turn): boolean =>
      turn.values.some(({ node }) => values.mayBeIn(node.type === 'string' ? node.text : node.raw));
    const first = values.isEmpty ? -1 : turns.findIndex(hasValue);
    const hash = createHash('sha256');
    const digests = turns.flatMap((turn, at) => {
      addTo(hash, turn, utf8);
      return (first >= 0 && at >= first) || at === turns.length - 1 ? hash.copy().digest('base64') : [];
    });
    const seenThen = first < 0 ? [] : await Promise.all(digests.map((digest) => sent.seenBy(scope, digest)));
    if (seenThen.at(-1) === undefined) this.unsent = digests.at(-1);
    let limit = this.seen;
    for (let at = seenThen.length - 1; at >= 0; at--) {
      limit = Math.min(limit, seenThen[at] ?? limit);
      this.limits.set(turns[first + at]!, limit);
    }
  }

  /** A response may come back as several turns in a row, of which only one has a signature. */
  private async loadEdits(turns: readonly Turn[]): Promise<void> {
    const { scope, edits } = this.memory;
    const runs: Turn[][] = [];
    for (const [at, turn] of turns.entries()) {
      if (isModels(turn) && (at === 0 || !isModels(turns[at - 1]!))) runs.push([]);
      if (isModels(turn)) runs.at(-1)!.push(turn);
    }
    const load = async (run: Turn[]): Promise<void> => {
      const signatures = run
        .flatMap(({ node }) => historyNamesIn(node!))
        .filter(({ kind }) => kind === 'signature');
      const lists = await Promise.all(signatures.map(({ name }) => edits.load(scope, name)));
      const all: JournalEdit[] = [...new Set(lists)].flat();
      const undoer = all.length > 0 ? new Undoer(all) : undefined;
      for (const turn of undoer ? run : []) this.undoers.set(turn, undoer!);
    };
    await Promise.all(runs.map(load));
  }
}

/** Only its values count, so a cache marker may move. Each is JSON, and so shows where it ends. */
function addTo(hash: Hash, { by, values }: Turn, utf8: Buffer): void {
  hash.update(`\0${by}`);
  for (const { node, role } of values)
    hash.update(
      role.is === 'key' ? utf8.subarray(node.keyStart, node.keyEnd) : utf8.subarray(node.start, node.end),
    );
}
