// Puts placeholders in the place of findings, and of values that the vault knows already.

import type { Splice } from '../core/edits.js';
import type { PendingFinding } from '../detect/findings.js';
import { unite } from '../detect/known-values.js';
import { Strength } from '../detect/operators.js';
import type { ChannelFinding, Finding, FindingPlace } from '../detect/types.js';
import type { Holder } from '../formats/request.js';
import type { Origin, ValueType } from '../json/document.js';
import { JsonPlace } from '../native.js';
import type { Session } from '../stream/session.js';
import { ValueScanner } from '../wire/redact/values.js';
import type { Entries } from './entries.js';
import { Issuer } from './issuer.js';
import { isLabelledSecret, isSecret } from './secrets.js';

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
  private found: [finding: ChannelFinding, value: string, operator?: string][] = [];
  /** How many values were known at the turn's first search. */
  private knownAtFirst: number | undefined = undefined;
  /** All secrets where they are meant for the provider, or the new ones that only a label shows. */
  leaves: 'secrets' | 'labelled secrets' | undefined = undefined;
  /** Values get their entity's operator, for text in which a placeholder could not be restored. */
  usesOperators = false;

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
    for (const [finding, value, operator] of this.found.splice(0)) {
      if (operator === undefined) this.onMasked(finding.entity);
      this.session.report(finding, operator ?? 'placeholder', value);
    }
    return result;
  }

  /** The findings and the known values in a text, with nothing noted or reported. */
  valuesIn(text: string): (PendingFinding & { isKnown?: true })[] {
    const found = this.find(text, undefined).filter(({ placeholder }) => !placeholder);
    const known = this.entries.known.findIn(text);
    return [...found, ...known.map((range) => ({ ...this.asFinding(range), isKnown: true as const }))];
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
      ({ entity, action, placeholder }) =>
        !placeholder && action.strength !== Strength.keep && this.takes(entity, false),
    );
    const blocking = toMask.find(({ action }) => action.strength === Strength.block);
    if (blocking !== undefined) this.session.edit([blocking], text, this.placeOf(origin), true);
    for (const { entity, start, end } of toMask) known.add(text.slice(start, end), entity);
    this.knownAtFirst ??= known.size;
    const again = known
      .findIn(text)
      .filter(({ entity }) => this.takes(entity, true))
      .sort((a, b) => a.start - b.start);
    if (again.length === 0 && toMask.length === 0) return [];
    const placeholders = findings.filter(({ placeholder }) => placeholder);
    const ranges = unite([...toMask, ...clearOf(placeholders, again)]);
    const place = this.placeOf(origin);
    for (const range of ranges) {
      const operator = this.usesOperators ? this.asFinding(range).action.name : undefined;
      this.found.push([{ ...range, ...place }, text.slice(range.start, range.end), operator]);
    }
    this.hits++;
    if (!this.usesOperators) return this.issuer.replace(ranges, text, type);
    return this.session.edit(
      ranges.map((range) => this.asFinding(range)),
      text,
      place,
      false,
    );
  }

  private takes(entity: string, isKnown: boolean): boolean {
    if (this.leaves === 'labelled secrets') return isKnown || !isLabelledSecret(entity);
    return this.leaves === undefined || !isSecret(entity);
  }

  private asFinding(range: Finding): PendingFinding {
    const action = this.session.detector.actionFor(range.entity);
    return { ...range, action, nameLength: 0, jsonPlace: JsonPlace.outside, unsure: false };
  }
}
