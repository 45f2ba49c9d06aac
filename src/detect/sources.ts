// Findings come from more than a scanner's patterns: from a request's denied terms, a vault's placeholders and a
// model's names. A stream releases only the text that all of them have judged.

import type { CursorHandle } from '../native.js';
import type { PendingFinding } from './findings.js';
import type { PlaceholderMatch } from './placeholders.js';

/**
 * Where a placeholder may start: at capitals that an underscore or a backslash follows, or with such a first and
 * second letter, unless a small letter that is no such third follows a small second. A letter's bit is its low five bits.
 */
export interface Starts {
  readonly firsts: number;
  readonly seconds: number;
  readonly thirds: number;
  /** A quote at the end of the text may open a string that becomes a number. */
  readonly hasNumbers: boolean;
}

/** A run has `scanned` a text with the source's cursor, or has also `decided` that nothing comes of it. */
export type ByRun = 'scanned' | 'decided';

/** Follows one text, and reports its findings to whoever opened it. Offsets are UTF-16 units of that text. */
export interface Source {
  /** No finding that it has yet to report starts before this. */
  readonly horizon: number;
  /** True if it has nothing to say: no finding, and no text that may become one. */
  push(text: string, byRun?: ByRun): boolean;
  /** Set if this alone finds its findings, so that a native run can feed it. */
  readonly cursor?: CursorHandle;
  /** Set while it has nothing open. Text that is held, or has none of these starts, can be pushed late. */
  readonly starts?: Starts | undefined;
  /** Judges what it holds as it stands. */
  settle(): void;
  /**
   * Moves the horizon to `offset`, on an overflow. Without this, its text is never forced out: half a
   * placeholder is of no use, and what a model has not judged may be a name.
   */
  force?(offset: number): void;
  /** The values that the text ends well into. */
  underway?(): PendingFinding[];
  close?(): void;
}

/** What a detector knows of a vault. */
export interface PlaceholderSource {
  /** If not, no placeholder gets its value. */
  readonly restores: boolean;
  /** Its horizon waits only for placeholders that may be replaced. */
  open(report: (match: PlaceholderMatch) => void): Source;
  /** The placeholders in a complete text. */
  findIn(text: string): PlaceholderMatch[];
  /** False if a complete text has none. */
  mayBeIn(text: string): boolean;
  /** True if a JSON string that starts so may have to become a number. */
  mayBeNumber(start: string): boolean;
  /** From an offset in a masked document of the request, in code points, to one in the client's own. */
  offsetInDocument(document: number, offset: number, edge: 'start' | 'end'): number;
}

/** The one source that a run feeds, if any. */
export const fedByRun = (sources: readonly Source[]): Source | undefined =>
  sources.find(({ cursor }) => cursor !== undefined);

/** Gives each source the text. True if none has anything to say. */
export function pushToAll(sources: readonly Source[], text: string, byRun?: ByRun): boolean {
  const fed = byRun && fedByRun(sources);
  let isQuiet = true;
  for (let at = 0; at < sources.length; at++)
    isQuiet = sources[at]!.push(text, sources[at] === fed ? byRun : undefined) && isQuiet;
  return isQuiet;
}

/** The last offset, up to `limit`, that all the sources have judged. */
export function leastHorizon(sources: readonly Source[], limit: number): number {
  let least = limit;
  for (let at = 0; at < sources.length; at++) least = Math.min(least, sources[at]!.horizon);
  return least;
}

/** The last offset, up to `limit`, that all the sources have judged or can be forced to. */
export function furthestCut(sources: readonly Source[], limit: number): number {
  let cut = limit;
  for (const source of sources) if (source.force === undefined) cut = Math.min(cut, source.horizon);
  return cut;
}
