// What is remembered of one response. Its text must not leave before that is saved.

import type { HistoryName, Journal, JournalEdit, Said } from '../../stream/journal.js';
import { isDistinctive } from '../words.js';
import type { Memory } from './recall.js';
import { keyIn, placeOf, type ToRemember } from './scope-values.js';

export interface ResponseHost extends Memory {
  /** True for a value that needs no context. */
  standsAlone(value: string): boolean;
  /** The provider may keep history under that name. */
  named?(name: HistoryName): Promise<void> | undefined;
  /** The next request may answer these without repeating them. */
  said?(said: Said[]): Promise<void> | undefined;
}

/** In UTF-16 units. A response with more cannot come back as it was written. */
const MAX_EDITS_LENGTH = 1024 * 1024;
const EDIT_OVERHEAD = 96;
const MAX_NAMES = 1024;

export class ResponseMemory implements Journal {
  texts = 0;
  /** These four are not saved yet. Edits wait for a signature, which may come last or never. */
  #edits: JournalEdit[] = [];
  #restored: ToRemember[] = [];
  private names: HistoryName[] = [];
  #said: Said[] = [];
  /** By item: the JSON of what it said last. A stream has each item several times. */
  readonly #saidBy = new Map<string, string>();
  private editsLength = 0;
  private readonly seen = new Set<string>();
  private readonly signatures: string[] = [];
  /** How many of the signatures have a record. */
  private recorded = 0;
  private isDue = false;

  constructor(private readonly host: ResponseHost) {}

  edited(edit: JournalEdit): void {
    const { entity, lead, path, original, replacement, value } = edit;
    this.isDue = true;
    this.editsLength += original.length + replacement.length + EDIT_OVERHEAD;
    if (this.editsLength <= MAX_EDITS_LENGTH) this.#edits.push(edit);
    if (value === undefined || this.host.standsAlone(replacement)) return;
    if (isDistinctive(value, entity)) this.#restored.push({ entity, value }, { entity, value: replacement });
    else this.#restored.push({ entity, value: replacement, place: placeOf(lead, keyIn(path)) });
  }

  named(names: readonly HistoryName[]): void {
    for (const each of names) {
      if (each.said !== undefined && this.host.said !== undefined) this.noteSaid(each.name, each.said);
      if (this.seen.has(each.name) || this.seen.size >= MAX_NAMES) continue;
      this.seen.add(each.name);
      this.isDue = true;
      if (each.kind === 'signature') this.signatures.push(each.name);
      else this.names.push(each);
    }
  }

  /** Undefined if there is nothing to wait for. Rejects if the store fails. */
  save(): Promise<unknown> | undefined {
    if (!this.isDue) return undefined;
    this.isDue = false;
    const { host } = this;
    const saving = [
      this.#restored.length > 0 ? host.values?.keep(this.#restored.splice(0)) : undefined,
      ...this.names.splice(0).map((name) => host.named?.(name)),
      this.#said.length > 0 ? host.said!(this.#said.splice(0)) : undefined,
      ...this.saveEdits(),
    ].filter((each) => each !== undefined);
    return saving.length > 0 ? Promise.all(saving) : undefined;
  }

  private noteSaid(item: string, said: Said): void {
    const [json, last] = [JSON.stringify(said), this.#saidBy.get(item)];
    if (json === last || (last === undefined && this.#saidBy.size >= MAX_NAMES)) return;
    this.#saidBy.set(item, json);
    this.#said.push(said);
    this.isDue = true;
  }

  private saveEdits(): Promise<void>[] {
    const { scope, edits } = this.host;
    const [first] = this.signatures;
    if (first === undefined || this.editsLength === 0) return [];
    const aliases = this.signatures
      .slice(Math.max(1, this.recorded))
      .map((each) => edits.alias(scope, each, first));
    this.recorded = this.signatures.length;
    return this.#edits.length > 0 ? [...aliases, edits.add(scope, first, this.#edits.splice(0))] : aliases;
  }
}
