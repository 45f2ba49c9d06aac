// Puts placeholders in the place of findings, and of values that the vault knows already.

import type { Splice } from '../core/edits.js';
import type { PendingFinding } from '../detect/findings.js';
import { unite } from '../detect/known-values.js';
import { Strength } from '../detect/operators.js';
import type { ChannelFinding, Finding, FindingPlace } from '../detect/types.js';
import type { Holder } from '../formats/request.js';
import type { Origin, ValueType } from '../json/document.js';
import type { Session } from '../stream/session.js';
import { ValueScanner } from '../wire/redact/values.js';
import type { Entries } from './entries.js';
import { Issuer } from './issuer.js';

/** Both are sorted by their start. */
function clearOf(placeholders: readonly Finding[], ranges: Finding[]): Finding[] {
  let next = 0;
  return ranges.filter(({ start, end }) => {
    while (next < placeholders.length && placeholders[next]!.end <= start) next++;
    return next === placeholders.length || placeholders[next]!.start >= end;
  });
}

export class Masker extends ValueScanner {
  private readonly issuer: Issuer;
  private found: [finding: ChannelFinding, value: string][] = [];
  /** How many values were known at the turn's first search. */
  private knownAtFirst: number | undefined = undefined;

  constructor(
    session: Session,
    private readonly entries: Entries,
    private readonly onMasked: (entity: string) => void,
  ) {
    super(session);
    this.issuer = new Issuer(entries);
  }

  /** Whose text is being masked. */
  set holder(holder: Holder) {
    this.issuer.holder = holder;
  }

  /** Runs `mask` once more if a value showed only after some of the turn's text had been searched. */
  turn<Result>(mask: () => Result): Result {
    this.knownAtFirst = undefined;
    let result = mask();
    if ((this.knownAtFirst ?? Number.POSITIVE_INFINITY) < this.entries.known.size) {
      this.found = [];
      result = mask();
    }
    for (const [finding, value] of this.found.splice(0)) {
      this.onMasked(finding.entity);
      this.session.report(finding, 'placeholder', value);
    }
    return result;
  }

  /** A key may be a value that only an earlier context gave away. */
  override placeOf(origin: Origin): FindingPlace {
    const place = super.placeOf(origin);
    return place.path === undefined ? place : { ...place, path: this.entries.known.hiddenIn(place.path) };
  }

  override apply(
    findings: readonly PendingFinding[],
    text: string,
    origin: Origin,
    type?: ValueType,
  ): Splice[] {
    if (this.session.detector.names?.isScout) return [];
    const { known } = this.entries;
    const toMask = findings.filter(
      ({ action, placeholder }) => !placeholder && action.strength !== Strength.keep,
    );
    const blocking = toMask.find(({ action }) => action.strength === Strength.block);
    if (blocking !== undefined) this.session.edit([blocking], text, this.placeOf(origin), true);
    for (const { entity, start, end } of toMask) known.add(text.slice(start, end), entity);
    this.knownAtFirst ??= known.size;
    const again = known.findIn(text).sort((a, b) => a.start - b.start);
    if (again.length === 0 && toMask.length === 0) return [];
    const placeholders = findings.filter(({ placeholder }) => placeholder);
    const ranges = unite([...toMask, ...clearOf(placeholders, again)]);
    const place = this.placeOf(origin);
    for (const range of ranges) this.found.push([{ ...range, ...place }, text.slice(range.start, range.end)]);
    this.hits++;
    return this.issuer.replace(ranges, text, type);
  }
}
