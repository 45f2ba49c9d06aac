import type { Detector } from '../detect/detector.js';
import { FindingQueue } from '../detect/finding-queue.js';
import type { PendingFinding } from '../detect/findings.js';
import { numberRestLength, replacementFor, Strength, takesNumberRest } from '../detect/operators.js';
import type { Placeholder } from '../detect/placeholders.js';
import { leavingOf, type ToolInput } from '../detect/provenance.js';
import {
  type ByRun,
  fedByRun,
  furthestCut,
  leastHorizon,
  pushToAll,
  type Source,
  type Starts,
} from '../detect/sources.js';
import type { FindingPlace } from '../detect/types.js';
import { addon, type CursorHandle, Register } from '../native.js';
import { EditTrail, LEAD_LENGTH } from './journal.js';
import { resolvePlaceholder } from './restoring.js';
import type { FindingSink, StreamSettings } from './settings.js';
import type { Edit, StreamStats, WindowInfo } from './types.js';

export interface WindowHost {
  readonly detector: Detector;
  readonly settings: StreamSettings;
  readonly stats: StreamStats;
  heldBytes: number;
  report: FindingSink;
  checkBuffer(bytes: number, what: string): void;
  /** True for a match that is no finding where it stands. */
  leaves?(finding: PendingFinding): boolean;
  /** Set if the text is in a tool's input. */
  readonly input?: ToolInput | undefined;
}

/** The `entity` of the edit that drops held text when a stream is blocked or fails. */
export const DROPPED = 'DROPPED';

const { registers, pushAndHold, pushAndRelease, pushAndReturn } = addon;
const { heldUnits, heldBytes, unsettledUnits, hasCandidates } = Register;

/** The collector must finalize each handle, which costs more than all else in opening a window. So they are used again. */
const spareCursors: CursorHandle[] = [];
const MAX_SPARE_CURSORS = 64;
/** Every call refuses it. */
const NO_CURSOR = {} as CursorHandle;

/** One channel's growing text: its horizon and its queued edits. Offsets are UTF-16 units. */
export class Window {
  scanned = 0;
  /** The commit horizon. Every edit that starts before it is queued, and none will be added. */
  released = 0;
  /** If set, released text is appended here with its edits written in, and no edits are queued. */
  output: string | undefined = undefined;
  /** Its text must go back to the provider as it came, so no value is restored in it. */
  isSigned = false;
  /** A finding or a placeholder has been committed. */
  hasMatched = false;

  /** Of the text from `released` to `scanned`, which the cursor keeps. */
  heldBytes = 0;
  /** A run has given the cursor the text of the next `push`. With `afterNext`, it has also seen all that comes of it. */
  hasScannedNext = false;
  afterNext: { released: number; heldBytes: number } | undefined = undefined;
  /** Read it for each use: once the window is closed, another has it. */
  cursor: CursorHandle;
  /** True while the native horizon alone decides: it is adaptive, and no finding is pending. */
  private nativeMayRelease: boolean;
  private overflowing = false;
  /** The entity of a JSON number that became a string, until the rest of that number is removed. */
  private numberEntity: string | undefined = undefined;
  /** A match may then lie wholly in released text, and must still be counted. */
  private wasForced = false;
  /** Beside the patterns. Most windows have none. */
  private readonly sources: readonly Source[] | undefined;
  private readonly findings: FindingQueue;
  /** Those before `firstEdit` have been taken. */
  private edits: Edit[] = [];
  private firstEdit = 0;
  private trail: EditTrail | undefined = undefined;
  private recentIn: { readonly recent: string } | undefined = undefined;
  /** The last finding committed. After a forced release, later matches may continue it. */
  private last: { end: number; strength: number; isPartial: boolean } | undefined = undefined;

  constructor(
    private readonly host: WindowHost,
    readonly channel: string,
    private readonly placeOf?: () => FindingPlace,
  ) {
    this.cursor = addon.open(host.detector.engine, spareCursors.pop());
    this.findings = new FindingQueue(host.detector);
    this.sources = host.detector.hasOwnSources ? host.detector.openSources(this.findings) : undefined;
    this.nativeMayRelease = host.settings.horizon === 'adaptive';
  }

  /**
   * Scans more text. Throws a CommitHorizonError on a blocking finding or a failure. With `output`
   * set, the usual push returns the text that it releases instead of appending it there.
   */
  push(text: string): string {
    const { host, sources } = this;
    const nativeMayRelease =
      (sources === undefined || pushToAll(sources, text, this.byRun)) && this.nativeMayRelease;
    if (this.afterNext !== undefined) {
      this.moveTo(this.scanned + text.length, this.afterNext.released, this.afterNext.heldBytes);
      this.afterNext = undefined;
      return '';
    }
    const { cursor } = this;
    let safe: string | undefined;
    const unscanned = this.hasScannedNext ? '' : text;
    this.hasScannedNext = false;
    if (!nativeMayRelease) pushAndHold(cursor, unscanned);
    else if (this.output === undefined) pushAndRelease(cursor, unscanned);
    else safe = pushAndReturn(cursor, unscanned);
    this.scanned += text.length;
    this.readHold();

    const { maxHoldBytes, maxBufferBytes } = host.settings;
    const withinLimits = this.heldBytes <= maxHoldBytes && host.heldBytes <= maxBufferBytes;
    if (nativeMayRelease && withinLimits && registers[hasCandidates] === 0) {
      this.overflowing = false;
      return safe ?? '';
    }
    if (safe !== undefined) this.output += safe;
    this.advance();
    return '';
  }

  /** Its cursor and `termsCursor` alone decide what leaves, for as long as text has none of `starts`. */
  get isQuiet(): boolean {
    const followed = Number(this.starts !== undefined) + Number(this.termsCursor !== undefined);
    return this.nativeMayRelease && !this.overflowing && (this.sources?.length ?? 0) === followed;
  }

  get starts(): Starts | undefined {
    return this.sources?.[0]?.starts;
  }

  get termsCursor(): CursorHandle | undefined {
    return this.sources && fedByRun(this.sources)?.cursor;
  }

  private get byRun(): ByRun | undefined {
    return this.afterNext !== undefined ? 'decided' : this.hasScannedNext ? 'scanned' : undefined;
  }

  /** Follows a run that moves the cursor. It must be moved back before the next `push`. */
  moveTo(scanned: number, released: number, heldBytes: number): void {
    this.scanned = scanned;
    this.released = released;
    this.setHeldBytes(heldBytes);
  }

  /** Gives its edits to the journal, if there is one. `owner` keeps the end of the text, from well before `released`. */
  journalWith(owner: { readonly recent: string }): void {
    const { journal } = this.host.settings;
    this.recentIn = owner;
    this.trail = journal && new EditTrail(journal);
  }

  /** The held text is well into a value, so it must not leave as it stands unless the text is complete. */
  get isInValue(): boolean {
    return this.released < this.scanned && this.underway().length > 0;
  }

  /**
   * Judges held text as it stands, so that `released` reaches `scanned`. The channel may resume.
   * If the text `isCut`, a value that it is well into is redacted too.
   */
  settle(isCut = false): void {
    if (this.released === this.scanned && !this.wasForced) return;
    this.wasForced = false;
    if (this.sources !== undefined) for (const source of this.sources) source.settle();
    addon.settle(this.cursor);
    this.receive();
    if (isCut) this.findings.addCut(this.underway());
    this.commitBefore(this.scanned);
  }

  /** Queues a DROPPED edit over the held text and moves `released` to `scanned`. */
  cutOff(): void {
    this.findings.clear();
    const start = this.released;
    this.consumeTo(this.scanned);
    this.replaceFrom(start, DROPPED, '');
  }

  /** All of its text has left, and the end of that was a pattern's value or a placeholder. */
  get endsInValue(): boolean {
    return this.released === this.scanned && this.findings.valuesEnd === this.scanned;
  }

  /** True if no queued edit starts before `end`. */
  isClean(end: number): boolean {
    return this.firstEdit === this.edits.length || this.edits[this.firstEdit]!.start >= end;
  }

  /**
   * Removes the edits before `end` (at most `released`) from the queue. One that crosses `end` is
   * split: the first part keeps the replacement, the rest stays queued with an empty one.
   * `applyEdits(text, offsetOfText, edits)` writes them into a delta.
   */
  takeEdits(end: number): Edit[] {
    const taken: Edit[] = [];
    while (!this.isClean(end)) {
      const edit = this.edits[this.firstEdit]!;
      if (edit.end > end) this.edits[this.firstEdit] = { ...edit, start: end, replacement: '' };
      else this.firstEdit++;
      edit.end = Math.min(edit.end, end);
      taken.push(edit);
    }
    if (this.firstEdit * 2 > this.edits.length) {
      this.edits = this.edits.slice(this.firstEdit);
      this.firstEdit = 0;
    }
    return taken;
  }

  /** Frees the native state and forgets the held text. Queued edits can still be taken. */
  close(): void {
    const { cursor } = this;
    if (cursor === NO_CURSOR) return;
    this.cursor = NO_CURSOR;
    addon.close(cursor);
    if (spareCursors.length < MAX_SPARE_CURSORS) spareCursors.push(cursor);
    if (this.sources !== undefined) for (const source of this.sources) source.close?.();
    this.setHeldBytes(0);
  }

  describe(): WindowInfo {
    const { channel, scanned, released } = this;
    const pendingEdits = this.edits.length - this.firstEdit + this.findings.size;
    return { channel, scanned, released, heldBytes: this.heldBytes, pendingEdits };
  }

  private underway(): PendingFinding[] {
    const batch = addon.underway(this.cursor);
    const found = batch === undefined ? [] : this.findings.valuesUnderway(batch);
    for (const source of this.sources ?? []) found.push(...(source.underway?.() ?? []));
    return found.filter(({ end }) => end > this.released);
  }

  private setHeldBytes(bytes: number): void {
    this.host.heldBytes += bytes - this.heldBytes;
    this.heldBytes = bytes;
  }

  private readHold(): void {
    this.released = this.scanned - registers[heldUnits]!;
    this.setHeldBytes(registers[heldBytes]!);
  }

  /** Queues the candidates of the last native call, and returns the native horizon. */
  private receive(): number {
    // Read first: a validator may run another stream, which writes the same registers.
    const horizon = this.scanned - registers[unsettledUnits]!;
    if (registers[hasCandidates] === 1) this.findings.add(addon.take(this.cursor));
    return this.sources === undefined ? horizon : leastHorizon(this.sources, horizon);
  }

  private advance(): void {
    const { findings, host } = this;
    const horizon = this.receive();
    let limit = findings.boundaryBefore(horizon);
    if (host.settings.horizon === 'fixed' && limit > this.released) {
      const excess = Math.max(0, this.heldBytes - host.detector.fixedHold);
      const cut = this.released + addon.prefixWithin(this.cursor, excess, limit - this.released);
      limit = cut > this.released ? findings.boundaryBefore(cut) : 0;
    }
    this.commitBefore(limit);

    if (this.heldBytes > host.settings.maxHoldBytes) this.overflow(horizon);
    else this.overflowing = false;
    host.checkBuffer(host.heldBytes, 'Held text');
  }

  private overflow(horizon: number): void {
    const { settings, stats } = this.host;
    if (!this.overflowing) stats.overflows++;
    this.overflowing = true;
    if (settings.onHoldOverflow === 'buffer') return;

    const excess = this.heldBytes - settings.maxHoldBytes;
    const wanted = this.released + addon.prefixCovering(this.cursor, excess, this.scanned - this.released);
    const cut = this.sources === undefined ? wanted : furthestCut(this.sources, wanted);
    if (cut <= horizon) {
      this.commitBefore(cut);
    } else {
      if (this.sources !== undefined) for (const source of this.sources) source.force?.(cut);
      addon.force(this.cursor, cut);
      this.wasForced = true;
      const forced = this.receive();
      this.commitBefore(Math.max(Math.min(cut, forced), this.findings.boundaryBefore(forced)));
    }
  }

  /** Commits the findings that start before `limit`, and releases the text up to it. */
  private commitBefore(limit: number): void {
    const { findings } = this;
    if (findings.size > 0) {
      for (const finding of findings.takeBefore(limit)) {
        this.hasMatched = true;
        if (this.host.leaves?.(finding)) continue;
        if (finding.placeholder === undefined) this.commit(finding);
        else this.commitPlaceholder(finding, finding.placeholder);
      }
    }
    this.releaseTo(limit);
    this.nativeMayRelease =
      findings.size === 0 && this.numberEntity === undefined && this.host.settings.horizon === 'adaptive';
  }

  private commit(found: PendingFinding): void {
    const { entity, start, end, score, action, jsonPlace, unsure } = found;
    const { last, host, channel } = this;
    const isPartial = unsure || start < this.released;
    const continues = last !== undefined && start < last.end && action.strength <= last.strength;
    if (isPartial && !(continues && last.isPartial)) host.stats.partialRedactions++;
    this.last = { end: Math.max(end, last?.end ?? 0), strength: action.strength, isPartial };

    this.releaseTo(start);
    const finding = { entity, channel, ...this.placeOf?.(), start, end, score };
    if (action.strength === Strength.keep) {
      const kept = this.releaseTo(end);
      if (!continues) host.report(finding, action.name, kept);
      return;
    }
    const from = this.released;
    const rest = this.consumeTo(end);
    const leaving = isPartial ? undefined : leavingOf(host.detector, found, rest, host.input);
    try {
      if (leaving === 'made up') host.report({ ...finding, isLeft: true }, 'keep', rest);
      else if (!continues && !leaving) host.report(finding, action.name, rest);
      const own = leaving ? rest : continues ? '' : replacementFor(action, rest, finding, jsonPlace);
      // It goes with the rest of a number that has become a string.
      const replacement = this.numberEntity !== undefined && numberRestLength(rest, 0) > 0 ? '' : own;
      this.trail?.add({ ...finding, start: from }, this.leadAt(from), rest, replacement);
      // As an edit, the same text would still move into the first of its deltas.
      if (replacement !== rest || this.output !== undefined) this.replaceFrom(from, entity, replacement);
      if (replacement !== rest && takesNumberRest(rest, jsonPlace)) this.numberEntity = entity;
    } catch (thrown) {
      // The value is no longer held, so `cutOff` would not cover it.
      this.replaceFrom(from, DROPPED, '');
      throw thrown;
    }
  }

  private commitPlaceholder({ entity, start, end, score }: PendingFinding, placeholder: Placeholder): void {
    if (this.isSigned || (placeholder.isHeld && start < this.released)) return;
    if (placeholder.isHeld) this.releaseTo(start);
    const finding = { entity, channel: this.channel, ...this.placeOf?.(), start, end, score };
    const resolved = resolvePlaceholder(placeholder, finding, this.host);
    this.trail?.addPlaceholder(
      finding,
      this.leadAt(start),
      this.recentText(start, end),
      placeholder,
      resolved?.replacement,
    );
    if (resolved === undefined) return;
    this.consumeTo(end);
    this.replaceFrom(start, entity, resolved.replacement);
  }

  private recentText(start: number, end: number): string {
    const { recent } = this.recentIn!;
    const base = this.scanned - recent.length;
    return recent.slice(Math.max(0, start - base), Math.max(0, end - base));
  }

  private leadAt(start: number): string {
    return this.recentText(start - LEAD_LENGTH, start);
  }

  private releaseTo(offset: number): string {
    const start = this.released;
    let text = this.consumeTo(offset);
    if (this.numberEntity !== undefined && text !== '') {
      const end = start + numberRestLength(text, 0);
      if (end > start && this.output === undefined) {
        this.edits.push({ channel: this.channel, start, end, entity: this.numberEntity, replacement: '' });
      }
      text = text.slice(end - start);
      if (text !== '') this.numberEntity = undefined;
    }
    if (this.output !== undefined) this.output += text;
    return text;
  }

  /** Puts `replacement` in place of what was consumed since `start`. */
  private replaceFrom(start: number, entity: string, replacement: string): void {
    if (start === this.released) return;
    if (this.output !== undefined) this.output += replacement;
    else this.edits.push({ channel: this.channel, start, end: this.released, entity, replacement });
  }

  private consumeTo(offset: number): string {
    if (offset <= this.released) return '';
    const text = addon.release(this.cursor, offset - this.released);
    this.readHold();
    return text;
  }
}
