// Our edits to a response that has signed blocks. When that turn comes back, they are undone, so that the provider
// gets it as it wrote it. They are saved under its signatures, so only whoever has the response can bring them back.

import { RecentMap } from '../../core/recent-map.js';
import { type JournalEdit, LEAD_LENGTH } from '../../stream/journal.js';
import type { Records } from '../stores/records.js';

/** A response's first signature has its edits, and each later one the name of that record. */
type Line = JournalEdit[] | string;

/** An edit where it stands in the client's text. */
export interface Undo {
  start: number;
  end: number;
  edit: JournalEdit;
}

const MAX_CACHED_EDITS = 16_384;

export class SignedEdits {
  /** A record is complete before its response is, so also its absence can be cached. */
  private readonly cache = new RecentMap<readonly JournalEdit[]>(
    MAX_CACHED_EDITS,
    ({ length }) => 1 + length,
  );

  constructor(private readonly records: Records) {}

  /** `first` is the response's first signature. */
  async add(scope: string, first: string, edits: JournalEdit[]): Promise<void> {
    await this.records.add(this.records.addressOf(scope, 'edits', first), edits);
  }

  async alias(scope: string, signature: string, first: string): Promise<void> {
    const { records } = this;
    await records.write(records.addressOf(scope, 'edits', signature), records.nameOf(scope, 'edits', first));
  }

  /** The same list for all signatures of one response. */
  load(scope: string, signature: string): Promise<readonly JournalEdit[]> {
    return this.read(this.records.nameOf(scope, 'edits', signature));
  }

  private async read(name: string): Promise<readonly JournalEdit[]> {
    const cached = this.cache.get(name);
    if (cached !== undefined) return cached;
    const lines = await this.records.read<Line>(name);
    const edits =
      typeof lines[0] === 'string'
        ? await this.read(lines[0])
        : (lines as JournalEdit[][]).flat().sort((a, b) => a.text - b.text);
    this.cache.set(name, edits);
    return edits;
  }
}

/** Finds the edits of one response in the texts of its turn. */
export class Undoer {
  /** By lead and replacement. Edits that look alike are taken in their order. */
  private readonly alike = new Map<string, { edits: JournalEdit[]; taken: number; marked: number }>();

  constructor(edits: readonly JournalEdit[]) {
    for (const edit of edits) {
      const key = edit.lead + edit.replacement;
      if (!this.alike.has(key)) this.alike.set(key, { edits: [], taken: 0, marked: 0 });
      this.alike.get(key)!.edits.push(edit);
    }
  }

  mark(): void {
    for (const each of this.alike.values()) each.marked = each.taken;
  }

  /** Goes back to the mark. */
  restart(): void {
    for (const each of this.alike.values()) each.taken = each.marked;
  }

  /** Sorted, and not overlapping. */
  findIn(text: string): Undo[] {
    const found: { start: number; key: string; isExact: boolean; isUsed: boolean }[] = [];
    for (const [key, { edits, taken }] of this.alike) {
      const { lead } = edits[0]!;
      const add = (start: number, isExact: boolean): number =>
        found.push({ start, key, isExact, isUsed: taken >= edits.length });
      if (lead.length < LEAD_LENGTH && text.startsWith(key)) add(lead.length, true);
      for (
        let at = lead.length < LEAD_LENGTH ? -1 : text.indexOf(key);
        at >= 0;
        at = text.indexOf(key, at + 1)
      )
        add(at + lead.length, true);
      // The client may have trimmed the text, or it may be a string in what the response had as one text.
      for (let cut = 1; cut <= lead.length && cut < key.length; cut++)
        if (text.charCodeAt(0) === key.charCodeAt(cut) && text.startsWith(key.slice(cut)))
          add(lead.length - cut, false);
    }
    found.sort(
      (a, b) =>
        a.start - b.start || Number(b.isExact) - Number(a.isExact) || Number(a.isUsed) - Number(b.isUsed),
    );
    const undos: Undo[] = [];
    for (const { start, key } of found) {
      const last = undos.at(-1);
      if (last !== undefined && (start < last.end || start === last.start)) continue;
      const alike = this.alike.get(key)!;
      // A client may send a text twice, in two fields.
      const edit = alike.edits[alike.taken++ % alike.edits.length]!;
      undos.push({ start, end: start + edit.replacement.length, edit });
    }
    return undos;
  }
}
