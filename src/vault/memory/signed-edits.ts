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

  /** Tells its store from others. */
  get store(): number {
    return this.records.storeId;
  }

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

/** Edits that look the same in the client's text. They are taken in their order. */
interface Alike {
  edits: JournalEdit[];
  taken: number;
  marked: number;
  /** The text that had the last of them. */
  text?: string;
}

/** A text that the client keeps in pieces is read on from this many before. */
const MAX_PIECES = LEAD_LENGTH;

/** Finds the edits of one response in the texts of its turn. Each must have all its lead, so none lands elsewhere. */
export class Undoer {
  private readonly alike = new Map<string, Alike>();
  /** The ends of the last texts, each from the start of one of them. */
  private earlier: string[] = [];
  private markedEarlier: string[] = [];

  constructor(edits: readonly JournalEdit[]) {
    for (const edit of edits) {
      const key = JSON.stringify([edit.path, edit.lead, edit.replacement]);
      if (!this.alike.has(key)) this.alike.set(key, { edits: [], taken: 0, marked: 0 });
      this.alike.get(key)!.edits.push(edit);
    }
  }

  mark(): void {
    this.markedEarlier = this.earlier;
    for (const each of this.alike.values()) each.marked = each.taken;
  }

  /** Goes back to the mark. */
  restart(): void {
    this.earlier = this.markedEarlier;
    for (const each of this.alike.values()) each.taken = each.marked;
  }

  /** Sorted, and not overlapping. `pathOf` is given for a value in a call's JSON, and gives its path in the request. */
  findIn(text: string, pathOf?: () => string): Undo[] {
    const found: [start: number, alike: Alike][] = [];
    const earlier = pathOf ? [] : this.earlier;
    for (const alike of this.alike.values()) {
      const edit = alike.edits[0]!;
      if ((edit.path === undefined) !== (pathOf === undefined)) continue;
      const starts = startsOf(edit, text, earlier);
      if (starts.length > 0 && pathOf?.().endsWith(edit.path!.slice(1)) !== false)
        for (const start of starts) found.push([start, alike]);
    }
    if (!pathOf)
      this.earlier = [...earlier, '']
        .slice(-MAX_PIECES)
        .map((end) => (end + text.slice(-2 * LEAD_LENGTH)).slice(-2 * LEAD_LENGTH));
    const isUsed = ({ taken, edits }: Alike): number => Number(taken >= edits.length);
    const undos: Undo[] = [];
    for (const [start, alike] of found.sort(
      ([a, first], [b, second]) => a - b || isUsed(first) - isUsed(second),
    )) {
      const last = undos.at(-1);
      if (last !== undefined && (start < last.end || start === last.start)) continue;
      // A client may send a text twice, in two fields.
      if (isUsed(alike) && alike.text !== text) continue;
      alike.text = text;
      const edit = alike.edits[alike.taken++ % alike.edits.length]!;
      undos.push({ start, end: start + edit.replacement.length, edit });
    }
    return undos;
  }
}

/** Where the text has the replacement after its lead, some of which may stand in `earlier` pieces. */
function startsOf({ lead, replacement }: JournalEdit, text: string, earlier: readonly string[]): number[] {
  const starts = new Set<number>();
  const isAtStart = lead.length < LEAD_LENGTH;
  const whole = lead + replacement;
  for (let at = isAtStart ? -1 : text.indexOf(whole); at >= 0; at = text.indexOf(whole, at + 1))
    starts.add(at + lead.length);
  // The client may have trimmed it.
  for (const own of [lead, lead.trimStart()]) if (text.startsWith(own + replacement)) starts.add(own.length);
  for (let at = 0; at < lead.length && earlier.length > 0; at++) {
    if (!text.startsWith(replacement, at) || !lead.endsWith(text.slice(0, at))) continue;
    const rest = lead.slice(0, lead.length - at);
    if (earlier.some((end) => (isAtStart ? end === rest : end.endsWith(rest)))) starts.add(at);
  }
  return [...starts];
}
