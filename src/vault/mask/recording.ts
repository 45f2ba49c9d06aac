// What masking one turn did, written down so that a later request can do the same without reading the turn. It holds
// the turn's values, and so it is only kept sealed.

import type { Splice } from '../../core/edits.js';
import type { KnownChange } from '../../detect/known-values.js';
import type { ChannelFinding } from '../../detect/types.js';
import type { Entries, Entry } from '../entries.js';
import type { ToRemember } from '../memory/scope-values.js';
import { CODE_LENGTH } from '../placeholder.js';

/** A turn with more is masked again. Writing it down would take longer than one step may. */
const MAX_VALUES = 512;
/** About what one value takes in a replay. */
const VALUE_UNITS = 512;

export interface Replay {
  known: KnownChange[];
  /** Those that the turn has, as it left them. */
  entries: Entry[];
  noted: [value: ToRemember, isUnlabelled: boolean][];
  reported: [finding: ChannelFinding, value: string][];
  /** In bytes from the turn's start. */
  edits: Splice[];
}

export class Recording {
  /** It has all that the turn has done so far. */
  isWhole = true;
  private readonly placeholders = new Set<string>();
  private readonly noted: Replay['noted'] = [];
  private readonly reported: Replay['reported'] = [];
  private readonly changes: number;

  constructor(private readonly entries: Entries) {
    this.changes = entries.known.changes;
  }

  addPlaceholder(placeholder: string): void {
    if (this.hasRoom(this.placeholders.size)) this.placeholders.add(placeholder);
  }

  addNoted({ entity, value, place }: ToRemember, isUnlabelled: boolean): void {
    if (this.hasRoom(this.noted.length)) this.noted.push([{ entity, value, place }, isUnlabelled]);
  }

  addReported(finding: ChannelFinding, value: string): void {
    if (this.hasRoom(this.reported.length)) this.reported.push([{ ...finding }, value]);
  }

  /** For what might go another way the next time, such as a user's function. */
  spoil(): void {
    this.isWhole = false;
  }

  /** A `Replay` as one line of JSON. Empty if the turn did nothing, and undefined if it must be masked again. */
  write(edits: readonly Splice[], turnStart: number, maxUnits: number): string | undefined {
    const { entries, placeholders, noted, reported } = this;
    const units = edits.reduce((sum, { replacement }) => sum + replacement.length, 0);
    const changed = entries.known.changes - this.changes;
    if (!this.hasRoom(changed) || units + placeholders.size * VALUE_UNITS > maxUnits) return undefined;
    if (edits.length + changed + placeholders.size + noted.length + reported.length === 0) return '';
    const replay: Replay = {
      known: entries.known.changesAfter(this.changes),
      entries: Array.from(placeholders, (placeholder) => entries.get(placeholder.slice(-CODE_LENGTH))!),
      noted,
      reported,
      edits: edits.map(({ start, end, replacement }) => ({
        start: start - turnStart,
        end: end - turnStart,
        replacement,
      })),
    };
    const line = JSON.stringify(replay);
    return line.length <= maxUnits ? line : undefined;
  }

  private hasRoom(count: number): boolean {
    this.isWhole &&= count < MAX_VALUES;
    return this.isWhole;
  }
}
