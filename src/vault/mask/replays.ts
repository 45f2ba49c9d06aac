// The replays of one request: those that it is given for the turns left out, and those that it makes for later ones.

import type { Splice } from '../../core/edits.js';
import { userVerdicts } from '../../detect/rules.js';
import type { Stretch, Turn } from '../../formats/walk-request.js';
import type { ContainedCodes } from '../restore/foreign.js';
import type { Masker } from './masker.js';
import { Recording, type Replay } from './recording.js';

/** Of all its turns together, in UTF-16 units. They are sealed and opened in one step. */
const MAX_UNITS = 1024 * 1024;

/** The first of a list may tell the format, and a turn with no text may name history. */
const isSkippable = ({ node, values, isEntangled }: Turn): boolean =>
  !isEntangled &&
  values.length > 0 &&
  node?.parent?.type === 'array' &&
  node.position > 0 &&
  node.type !== 'number' &&
  node.end - node.start > 'null'.length;

export class Replays {
  /** For the turns that a later request need not read. See `Recording.write`. */
  readonly made = new Map<Turn, string>();
  /** Those of the turns that were left out, in bytes of all the request. */
  readonly edits: Splice[] = [];
  /** By turn: those that it was read with, in groups. */
  private readonly needs = new Map<Turn, readonly Iterable<Turn>[]>();
  private room: number;
  private unrecorded = 0;

  constructor(
    private readonly masker: Masker,
    private readonly contained: ContainedCodes,
    private readonly given: readonly string[],
  ) {
    // The cache tells vaults apart by their known values, and not by what else their entries have.
    this.room = masker.entries.size > 0 ? 0 : MAX_UNITS;
  }

  /** Does what masking the turn would do. Returns the units that it has read. */
  repeat({ start, line: index }: Stretch['replays'][number]): number {
    const line = this.given[index]!;
    const repeated = JSON.parse(line) as Replay;
    this.masker.repeat(repeated);
    for (const edit of repeated.edits) {
      edit.start += start;
      edit.end += start;
      this.edits.push(edit);
    }
    this.room -= line.length;
    return line.length;
  }

  /** Call before a turn is masked, and `finish` after. */
  start(turn: Turn): void {
    this.masker.recording = isSkippable(turn) ? new Recording(this.masker.entries) : undefined;
    this.unrecorded = this.countUnrecorded();
  }

  finish(turn: Turn, edits: readonly Splice[], needed: readonly Iterable<Turn>[]): void {
    if (needed.length > 0) this.needs.set(turn, needed);
    const { recording } = this.masker;
    this.masker.recording = undefined;
    if (this.countUnrecorded() !== this.unrecorded) return;
    const line = recording?.write(edits, turn.node!.start, this.room);
    if (line === undefined) return;
    this.made.set(turn, line);
    this.room -= line.length;
  }

  /** Adds to the turns that a later request must read those that they cannot be read without. */
  addNeeded(read: Set<Turn>): void {
    const added = new Set<Iterable<Turn>>();
    for (const turn of this.needs.size > 0 ? read : [])
      for (const group of this.needs.get(turn) ?? []) {
        if (!added.has(group)) for (const each of group) read.add(each);
        added.add(group);
      }
  }

  /** Goes up with what a turn may do, and no replay has. */
  private countUnrecorded(): number {
    return userVerdicts.count + this.contained.size;
  }
}
