// One decoded string of a streamed call. It gets the edits that it would get whole. So it waits while it may
// still be JSON or a file, and while it is short, it holds what its key could make a finding.

import type { Splice } from '../../../core/edits.js';
import { labelPrefixes } from '../../../detect/label-names.js';
import { mayBecomeJson, type Origin } from '../../../json/document.js';
import { MAX_LABELLED_LENGTH } from '../../../json/labels.js';
import { addon, type CursorHandle, Register } from '../../../native.js';
import { GrowingText } from '../../../stream/growing-text.js';
import type { Session } from '../../../stream/session.js';
import { Window, type WindowHost } from '../../../stream/window.js';
import { inQuotes, mayBecomeDataUrl, type ValueScanner } from '../values.js';
import { isSampleLiteral, LITERAL_CONTEXT } from './literals.js';

const NO_EDITS: readonly Splice[] = [];

export class StreamedString {
  /** UTF-16 units. No edit will be added before `judged`. */
  length = 0;
  judged = 0;
  /** All of it, while it waits or is short. */
  private kept: GrowingText | undefined = new GrowingText();
  private nextLook = 1;
  private window: Window | undefined = undefined;
  private host: WindowHost | undefined = undefined;
  /** Cursors that scan it with its key in front, until one has a match or the key no longer matters. */
  private labelled: CursorHandle[] | undefined = undefined;
  private labelLimit = Number.POSITIVE_INFINITY;
  /** What has come since such a match. The window gets it only if the string grows too long for its key. */
  private withheld: string | undefined = undefined;
  /** Its text from `recentStart` on: what the window holds, and what may show that to be a literal. */
  recent = '';
  private recentStart = 0;

  constructor(
    private readonly session: Session,
    private readonly values: ValueScanner,
    private readonly origin: Origin,
    private readonly label: string | undefined,
    /** True for a start that must wait for another reason. Undefined if it never waits. */
    private readonly waits: ((start: string) => boolean) | undefined,
  ) {}

  /** Nothing of it has been scanned, so `text` is to be judged whole. */
  get isWaiting(): boolean {
    return this.window === undefined;
  }

  /** Undefined if it is long and has streamed. */
  get text(): string | undefined {
    return this.kept?.slice();
  }

  /** Once it is too long for its key to matter. */
  get steadyWindow(): Window | undefined {
    return this.kept === undefined ? this.window : undefined;
  }

  /** What the held text takes in UTF-8, beyond one byte for each unit. */
  get extraBytes(): number {
    return this.window === undefined
      ? 0
      : this.host!.heldBytes - (this.window.scanned - this.window.released);
  }

  /** With `isLast`, a string that has not begun to stream stays whole. Returns new edits. */
  push(text: string, isLast: boolean): readonly Splice[] {
    this.length += text.length;
    this.kept?.append(text);
    if (this.window !== undefined) return this.scan(text);
    if (isLast || this.mustWait()) return NO_EDITS;
    this.open();
    return this.scan(this.kept!.slice());
  }

  /** For one that has begun to stream. */
  end(isCut: boolean): readonly Splice[] {
    const { window, text, judged } = this;
    const isWhole = text !== undefined && !window!.hasMatched;
    if (!isWhole) window!.settle(isCut);
    this.judged = this.length;
    this.drop();
    if (!isWhole) return window!.takeEdits(this.length);
    const edits = this.values.editText(text, this.label, { ...this.origin, isCut });
    if (edits.some(({ start }) => start < judged)) this.session.stats.partialRedactions++;
    return edits
      .filter(({ end }) => end > judged)
      .map((edit) => ({ ...edit, start: Math.max(judged, edit.start) }));
  }

  drop(): void {
    this.window?.close();
    this.closeLabelled();
  }

  private mustWait(): boolean {
    if (this.waits === undefined) return false;
    // A model's findings or denied terms, and those that need the key, are merged only in a whole string.
    const { names, terms } = this.session.detector;
    if (
      (names !== undefined || (terms.length > 0 && this.label !== undefined)) &&
      this.length <= MAX_LABELLED_LENGTH
    )
      return true;
    if (this.length < this.nextLook) return true;
    // Each check reads the whole string, so checks get rarer as it grows.
    this.nextLook = this.length + 1 + (this.length >> 2);
    const start = this.kept!.slice();
    return mayBecomeJson(start) || mayBecomeDataUrl(start) || this.waits(start);
  }

  private open(): void {
    const { session, origin, label } = this;
    const host = session.unreported(typeof origin.counted === 'string' ? origin.counted : undefined);
    this.host = {
      ...host,
      settings: origin.counted === true ? session.settings : host.settings,
      input: this.values.inputOf(origin),
      stats: origin.counted === true ? session.stats : host.stats,
      report: origin.counted === true ? session.report.bind(session) : host.report,
      leaves: (finding) =>
        origin.isInput === true &&
        isSampleLiteral(session.detector, origin, finding, this.recent, this.recentStart),
    };
    this.window = new Window(this.host, origin.channel, () => this.values.placeOf(origin));
    this.window.journalWith(this);
    const names = label === undefined ? [] : this.values.labellingNames(label);
    if (names.length === 0 || this.length > MAX_LABELLED_LENGTH) return;
    // The first has no key. It sees what the window would, before that reports a part of a longer value.
    this.labelled = ['', ...names.flatMap(labelPrefixes)].map((prefix) => {
      const cursor = addon.open(session.detector.engine);
      addon.pushAndHold(cursor, prefix);
      return cursor;
    });
  }

  private scan(text: string): readonly Splice[] {
    const window = this.window!;
    const unneeded = window.released - LITERAL_CONTEXT - this.recentStart;
    if (unneeded > 4 * LITERAL_CONTEXT) {
      this.recent = this.recent.slice(unneeded);
      this.recentStart += unneeded;
    }
    if (this.kept !== undefined) this.watchLabel(text);
    const due = (this.withheld ?? '') + text;
    if (this.withheld !== undefined) {
      this.withheld = this.kept === undefined ? undefined : due;
      if (this.kept !== undefined) return NO_EDITS;
    }
    this.recent += due;
    window.push(due);
    if (window.hasMatched) this.ignoreLabel();
    const { released } = window;
    this.judged = Math.min(released, this.labelLimit);
    return window.isClean(released) ? NO_EDITS : window.takeEdits(released);
  }

  private watchLabel(text: string): void {
    if (this.length > MAX_LABELLED_LENGTH) {
      this.kept = undefined;
      this.ignoreLabel();
    }
    if (this.labelled === undefined) return;
    let limit = this.length;
    let hasMatch = false;
    for (const [at, cursor] of this.labelled.entries()) {
      addon.pushAndHold(cursor, at % 2 === 1 ? inQuotes(text) : text);
      hasMatch ||= addon.registers[Register.hasCandidates] === 1;
      limit = Math.min(limit, this.length - addon.registers[Register.unsettledUnits]!);
    }
    this.labelLimit = hasMatch ? this.judged : Math.max(this.judged, limit);
    if (!hasMatch) return;
    this.withheld = '';
    this.closeLabelled();
  }

  private ignoreLabel(): void {
    this.labelLimit = Number.POSITIVE_INFINITY;
    this.closeLabelled();
  }

  private closeLabelled(): void {
    for (const cursor of this.labelled ?? []) addon.close(cursor);
    this.labelled = undefined;
  }
}
