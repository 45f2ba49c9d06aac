import { addon, type CursorHandle, type Progress } from '../native.js';
import type { Detector } from '../recognizers/detector.js';
import { FindingQueue, type PendingFinding } from '../recognizers/findings.js';
import { replacementFor, Strength } from '../recognizers/operators.js';
import type { ChannelFinding } from '../recognizers/types.js';
import type { Edit, StreamSettings, StreamStats, WindowInfo } from './types.js';
import { prefixUnits, utf8Length } from './utf8.js';

export interface WindowHost {
  readonly detector: Detector;
  readonly settings: StreamSettings;
  readonly stats: StreamStats;
  heldBytes: number;
  report(finding: ChannelFinding): void;
  checkBuffer(bytes: number, what: string): void;
}

/** The `entity` of the edit that drops held text when a stream is blocked or fails. */
export const DROPPED = 'DROPPED';

const { push: scanMore } = addon;

/** One channel's growing text: its horizon and its queued edits. Offsets are UTF-16 units. */
export class Window {
  scanned = 0;
  /** The commit horizon. Every edit that starts before it is queued, and none will be added. */
  released = 0;
  /** If set, released text is appended here with its edits written in, and no edits are queued. */
  output: string | undefined = undefined;

  /** The text from `released` to `scanned`. */
  private held = '';
  private heldBytes = 0;
  /** True while the native horizon alone decides: it is adaptive, and no finding is pending. */
  private unhindered: boolean;
  private overflowing = false;
  private readonly cursor: CursorHandle;
  private readonly findings: FindingQueue;
  /** Those before `firstEdit` have been taken. */
  private edits: Edit[] = [];
  private firstEdit = 0;
  /** The last finding committed. After a forced release, later matches may continue it. */
  private last: { end: number; strength: number; isPartial: boolean } | undefined = undefined;

  constructor(
    private readonly host: WindowHost,
    readonly channel: string,
  ) {
    this.cursor = addon.open(host.detector.engine);
    this.findings = new FindingQueue(host.detector.rules);
    this.unhindered = host.settings.horizon === 'adaptive';
  }

  /** Scans more text. Throws a CommitHorizonError on a blocking finding or a failure. */
  push(text: string): void {
    const progress = scanMore(this.cursor, text);
    this.scanned += text.length;
    const safe = text.length - (progress >> 1);
    if (this.unhindered && (progress & 1) === 0 && safe >= 0) {
      // The usual push: nothing was found, and all that was held before may leave.
      if (this.output !== undefined) this.output += this.held + text.slice(0, safe);
      this.held = text.slice(safe);
      this.released = this.scanned - this.held.length;
      this.setHeldBytes(utf8Length(this.held));
    } else {
      this.held += text;
      this.setHeldBytes(this.heldBytes + utf8Length(text));
      this.advance(progress);
    }

    const { host } = this;
    if (this.heldBytes > host.settings.maxHoldBytes) this.overflow(this.scanned - (progress >> 1));
    else this.overflowing = false;
    host.checkBuffer(host.heldBytes, 'Held text');
  }

  /** Judges held text as it stands, so that `released` reaches `scanned`. The channel may resume. */
  settle(): void {
    if (this.released === this.scanned) return;
    this.receive(addon.settle(this.cursor));
    this.commitBefore(this.scanned);
  }

  /** Queues a DROPPED edit over the held text and moves `released` to `scanned`. */
  cutOff(): void {
    this.findings.pending.length = 0;
    this.replaceTo(this.scanned, DROPPED, '');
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
    addon.close(this.cursor);
    this.held = '';
    this.setHeldBytes(0);
  }

  describe(): WindowInfo {
    const { channel, scanned, released, heldBytes } = this;
    const pendingEdits = this.edits.length - this.firstEdit + this.findings.pending.length;
    return { channel, scanned, released, heldBytes, pendingEdits };
  }

  private setHeldBytes(bytes: number): void {
    this.host.heldBytes += bytes - this.heldBytes;
    this.heldBytes = bytes;
  }

  /** Queues new candidates, and returns the native horizon. */
  private receive(progress: Progress): number {
    if (progress & 1) this.findings.add(addon.take(this.cursor));
    return this.scanned - (progress >> 1);
  }

  private advance(progress: Progress): void {
    const { findings, host } = this;
    let limit = findings.boundaryBefore(this.receive(progress));
    if (host.settings.horizon === 'fixed' && limit > this.released) {
      const excess = this.heldBytes - host.detector.fixedHold;
      const cut = this.released + prefixUnits(this.held, excess, 'down', limit - this.released);
      limit = cut > this.released ? findings.boundaryBefore(cut) : 0;
    }
    this.commitBefore(limit);
  }

  private overflow(horizon: number): void {
    const { settings, stats } = this.host;
    if (!this.overflowing) stats.overflows++;
    this.overflowing = true;
    if (settings.onHoldOverflow === 'buffer') return;

    const excess = this.heldBytes - settings.maxHoldBytes;
    const cut = this.released + prefixUnits(this.held, excess, 'up', this.held.length);
    if (cut <= horizon) {
      this.commitBefore(cut);
    } else {
      const forced = this.receive(addon.force(this.cursor, cut));
      this.commitBefore(Math.max(Math.min(cut, forced), this.findings.boundaryBefore(forced)));
    }
  }

  /** Commits the findings that start before `limit`, and releases the text up to it. */
  private commitBefore(limit: number): void {
    const { findings } = this;
    if (findings.pending.length > 0) {
      for (const finding of findings.takeBefore(limit)) this.commit(finding);
    }
    this.releaseTo(limit);
    this.unhindered = findings.pending.length === 0 && this.host.settings.horizon === 'adaptive';
  }

  private commit({ entity, start, end, score, action, jsonPlace, unsure }: PendingFinding): void {
    const { last, host, channel } = this;
    const isPartial = unsure || start < this.released;
    const continues = last !== undefined && start < last.end && action.strength <= last.strength;
    if (isPartial && !(continues && last.isPartial)) host.stats.partialRedactions++;
    this.last = { end: Math.max(end, last?.end ?? 0), strength: action.strength, isPartial };

    this.releaseTo(start);
    const finding = { entity, channel, start, end, score };
    if (!continues) host.report(finding);
    if (action.strength === Strength.keep) {
      this.releaseTo(end);
    } else {
      const rest = this.held.slice(0, Math.max(0, end - this.released));
      this.replaceTo(end, entity, continues ? '' : replacementFor(action, rest, finding, jsonPlace));
    }
  }

  private releaseTo(offset: number): void {
    if (offset <= this.released) return;
    const text = this.consumeTo(offset);
    if (this.output !== undefined) this.output += text;
  }

  private replaceTo(end: number, entity: string, replacement: string): void {
    if (end <= this.released) return;
    if (this.output !== undefined) this.output += replacement;
    else this.edits.push({ channel: this.channel, start: this.released, end, entity, replacement });
    this.consumeTo(end);
  }

  private consumeTo(offset: number): string {
    const text = this.held.slice(0, offset - this.released);
    this.held = this.held.slice(text.length);
    this.released = offset;
    this.setHeldBytes(this.heldBytes - utf8Length(text));
    return text;
  }
}
