// A window's findings may come from more sources than its patterns. Its horizon is the least of theirs.

import type { Detector, Source } from '../detect/detector.js';
import type { FindingQueue, PendingFinding } from '../detect/findings.js';
import type { NameReader } from '../detect/names.js';
import type { PlaceholderReader } from '../detect/placeholders.js';
import { addon, type CursorHandle, Register } from '../native.js';

const { registers, pushAndRelease } = addon;

/** They keep no text for the window. Offsets are UTF-16 units of its channel. */
export class OtherSources {
  private readonly cursors: CursorHandle[];
  private readonly horizons: number[];
  private readonly sources: readonly Source[];
  private readonly reader: PlaceholderReader | undefined;
  private readonly names: NameReader | undefined;
  private scanned = 0;

  constructor(
    detector: Detector,
    private readonly findings: FindingQueue,
  ) {
    const { otherSources, placeholders, names } = detector;
    this.sources = otherSources;
    this.cursors = otherSources.map(({ engine }) => addon.open(engine));
    this.horizons = otherSources.map(() => 0);
    this.reader = placeholders?.open((match) => findings.addPlaceholder(match));
    this.names = names?.open(detector, (segment) => findings.addSegment(segment));
  }

  get horizon(): number {
    return Math.min(this.furthestCut, ...this.horizons);
  }

  /** The start of a placeholder is never forced out: it is of no use in halves. Nor is what a model has not judged. */
  get furthestCut(): number {
    return Math.min(this.reader?.horizon ?? this.scanned, this.names?.horizon ?? this.scanned);
  }

  /** True if they have nothing to say: no finding, and no text that may become one. */
  push(text: string): boolean {
    const { sources, cursors } = this;
    let isQuiet = this.reader === undefined || this.reader.push(text);
    this.scanned += text.length;
    if (this.names !== undefined) {
      this.names.push(text);
      isQuiet = false;
    }
    for (let at = 0; at < cursors.length; at++) {
      pushAndRelease(cursors[at]!, sources[at]!.prepare(text));
      isQuiet = !this.receive(at) && isQuiet && this.horizons[at] === this.scanned;
    }
    return isQuiet;
  }

  settle(): void {
    this.reader?.settle();
    this.names?.settle();
    for (const [at, cursor] of this.cursors.entries()) {
      addon.settle(cursor);
      this.receive(at);
    }
  }

  underway(): PendingFinding[] {
    return this.cursors.flatMap((cursor, at) => {
      const batch = addon.underway(cursor);
      return batch === undefined ? [] : this.findings.valuesUnderway(batch, this.sources[at]!.rules);
    });
  }

  force(offset: number): void {
    for (const [at, cursor] of this.cursors.entries()) {
      if (this.horizons[at]! >= offset) continue;
      addon.force(cursor, offset);
      this.receive(at);
    }
  }

  close(): void {
    for (const cursor of this.cursors) addon.close(cursor);
  }

  private receive(at: number): boolean {
    this.horizons[at] = this.scanned - registers[Register.unsettledUnits]!;
    if (registers[Register.hasCandidates] === 0) return false;
    this.findings.add(addon.take(this.cursors[at]!), this.sources[at]!.rules);
    return true;
  }
}
