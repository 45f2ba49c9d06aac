// The values of history that the provider keeps. A record has those that are new in it, and names its parents.

import { each, inSlices, type Work } from '../../core/work.js';
import type { Said } from '../../stream/journal.js';
import type { Entries, Entry } from '../entries.js';
import { Earlier } from '../mask/earlier.js';
import type { Records } from '../stores/records.js';

interface Line {
  entries?: Entry[];
  /** The names of records in the store, nearest first. */
  parents?: string[];
  /** By the response, for a later request that only answers it. */
  said?: Said[];
  /** The model had a source that the client cannot see. */
  isPrivate?: boolean;
  /** When it was written, in milliseconds since 1970. */
  at: number;
}

/** A record names this many ancestors besides its parents, so that a long chain is read in few rounds. */
const MAX_ANCESTORS = 16;
const MAX_ENTRIES_IN_LINE = 256;
/** Only the latest calls and messages can be answered. */
const MAX_SAID = 256;

/** A record that is still built on is made to last anew at most this often in its time. */
const REFRESHES = 32;

/** Version 1 is a list of all entries, and does not say what sources the model had. */
const lineOf = (saved: Line | Entry[]): Line =>
  Array.isArray(saved) ? { entries: saved, isPrivate: true, at: 0 } : saved;

/** The history of one request, or of all messages on one socket. */
export class SavedHistory {
  /** What is known of it shows a private source, or some of it is not known. */
  isPrivate = false;
  /** The records that were read and have entries, nearest first, each with the time of its last line. */
  private loaded = new Map<string, number>();
  /** Those that another of them names. */
  private ancestors = new Set<string>();
  /** By code: the JSON of each entry that the store has already. */
  private readonly saved = new Map<string, string>();
  /** The record that has this request's entries, for which its other names stand. */
  private own: string | undefined = undefined;
  /** A later request builds on what this one saves. */
  private lasts = false;
  /** What was loaded and not yet taken, oldest first. */
  #said: Said[] = [];

  constructor(
    private readonly records: Records,
    private readonly scope: string,
    private readonly entries: Entries,
  ) {}

  /** Adds the entries of that history. False if any of it is missing, but for `optional` names. */
  async load(earlier: readonly string[], optional: readonly string[]): Promise<boolean> {
    const { records, scope } = this;
    const nameOf = (id: string): string => records.nameOf(scope, 'history', id);
    const mayBeMissing = new Set(optional.map(nameOf));
    const seen = new Set([...earlier.map(nameOf), ...mayBeMissing]);
    const lines: Line[][] = [];
    let isWhole = true;
    for (let round = [...seen]; round.length > 0; ) {
      const read = await Promise.all(round.map((name) => records.read<Line | Entry[]>(name)));
      round = round.flatMap((name, at) => {
        const own = read[at]!.map(lineOf);
        isWhole &&= own.length > 0 || mayBeMissing.has(name);
        lines.push(own);
        return this.note(name, own).filter((parent) => !seen.has(parent) && seen.add(parent));
      });
    }
    if (lines.length > 0) await inSlices(this.taking(lines));
    this.isPrivate ||= !isWhole;
    return isWhole;
  }

  /** Call after each message of a socket. The next record has only what is new, and names the last. */
  goOn(): void {
    this.lasts = true;
    this.own = undefined;
  }

  /** Call once the request is masked. What the store has under that id stays. */
  async save(id: string, isPrivate: boolean): Promise<void> {
    const { records, scope, own } = this;
    const address = records.addressOf(scope, 'history', id);
    const at = Date.now();
    if (own === address.name) return;
    if (own !== undefined) return records.add(address, { parents: [own], at } satisfies Line);
    this.own = address.name;
    const [entries = [], ...more] = await inSlices(this.unsaved());
    const parents = this.parents().filter((name) => name !== address.name);
    const isKnown =
      this.loaded.has(address.name) && entries.length + parents.length === 0 && isPrivate === this.isPrivate;
    const aging = [...this.loaded].filter(([, then]) => at - then > records.ttlMs / REFRESHES);
    const lines: Line[] = [
      { entries, parents, isPrivate, at },
      ...more.map((rest) => ({ entries: rest, at })),
    ];
    const { lasts } = this;
    const states = new Map<string, string>();
    if (lasts)
      await inSlices(
        each([entries, ...more].flat(), (entry) => states.set(entry.code, JSON.stringify(entry))),
      );
    try {
      await Promise.all([
        isKnown || records.addAll(address, lines),
        // A record must last about as long as those that build on it.
        ...aging.map(([name]) => records.add({ ...address, name }, { at } satisfies Line)),
      ]);
    } catch (thrown) {
      if (this.own === address.name) this.own = undefined;
      throw thrown;
    }
    for (const [name] of aging) if (this.loaded.has(name)) this.loaded.set(name, at);
    if (states.size === 0) return;
    for (const [code, state] of states) this.saved.set(code, state);
    // The rest are reached through the new record.
    const isReached = (name: string): boolean => parents.includes(name) || this.ancestors.has(name);
    const nearest = [...this.loaded].filter(([name], place) => place < MAX_ANCESTORS || !isReached(name));
    this.ancestors = new Set(parents);
    this.loaded = new Map([[address.name, at], ...nearest]);
  }

  /** Call after `save`. */
  async saveSaid(said: Said[], isPrivate: boolean): Promise<void> {
    const { records, scope, own } = this;
    if (own === undefined) return;
    const address = { name: own, group: records.groupOf(scope, 'history') };
    await records.add(address, { said, isPrivate, at: Date.now() } satisfies Line);
  }

  /** What a bare reply or result may answer: that history's last calls and message, added to a socket's `earlier`. */
  takeEarlier(earlier = new Earlier()): Earlier {
    for (const said of this.#said.splice(0)) earlier.noteSaid(said);
    return earlier;
  }

  remove(id: string): Promise<void> {
    return this.records.remove(this.records.addressOf(this.scope, 'history', id));
  }

  private *taking(records: Line[][]): Work {
    const { entries, saved } = this;
    // Oldest first, since a value keeps the entity that it had first.
    const taken = records.reverse().flatMap((lines) => lines.flatMap((line) => line.entries ?? []));
    this.#said = records.flatMap((lines) => lines.flatMap((line) => line.said ?? [])).slice(-MAX_SAID);
    yield* each(taken, (entry) => entries.add(entry));
    yield* each(taken, ({ code }) => saved.set(code, JSON.stringify(entries.get(code))));
  }

  /** The entries that are new or have changed, line by line. */
  private *unsaved(): Work<Entry[][]> {
    const lines: Entry[][] = [];
    yield* each(this.entries, (entry) => {
      const saved = this.saved.get(entry.code);
      if (saved !== undefined && saved === JSON.stringify(entry)) return;
      if ((lines.at(-1)?.length ?? MAX_ENTRIES_IN_LINE) === MAX_ENTRIES_IN_LINE) lines.push([]);
      lines.at(-1)!.push(entry);
    });
    return lines;
  }

  /** Returns the record's parents. */
  private note(name: string, lines: readonly Line[]): string[] {
    const parents = lines.flatMap((line) => line.parents ?? []);
    this.isPrivate ||= lines.some(({ isPrivate }) => isPrivate);
    if (lines.some(({ entries }) => entries?.length)) {
      this.loaded.set(name, lines.at(-1)!.at);
      for (const parent of parents) this.ancestors.add(parent);
    }
    return parents;
  }

  private parents(): string[] {
    return [...this.loaded.keys()].filter((name, at) => at < MAX_ANCESTORS || !this.ancestors.has(name));
  }
}
