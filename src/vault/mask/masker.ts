// Puts placeholders in the place of findings, and of values that the vault knows or its scope remembers.

import type { Splice } from '../../core/edits.js';
import { firstAfter } from '../../core/offsets.js';
import type { PendingFinding } from '../../detect/findings.js';
import { unite } from '../../detect/known-values.js';
import { Strength } from '../../detect/operators.js';
import type { Finding, FindingPlace } from '../../detect/types.js';
import type { Holder } from '../../formats/request.js';
import type { Turn } from '../../formats/walk-request.js';
import type { Origin, ValueType } from '../../json/document.js';
import { JsonPlace } from '../../native.js';
import type { Session } from '../../stream/session.js';
import { ValueScanner } from '../../wire/redact/values.js';
import type { Entries } from '../entries.js';
import type { Recall } from '../memory/recall.js';
import { keyIn } from '../memory/scope-values.js';
import type { Undo } from '../memory/signed-edits.js';
import type { RequestProvenance } from '../provenance.js';
import { isPlainWord } from '../words.js';
import { Issuer } from './issuer.js';
import { isLabelledSecret, isSecret } from './secrets.js';

export interface MaskerHost {
  entries: Entries;
  provenance: RequestProvenance | undefined;
  recall: Recall | undefined;
  onMasked(entity: string): void;
}

const PLACEHOLDER = 'placeholder';

type Range = Pick<Finding, 'start' | 'end'>;

/** The first of the sorted ranges that overlaps another. */
function overlapping<Sorted extends Range>(
  sorted: readonly Sorted[],
  { start, end }: Range,
): Sorted | undefined {
  const first = sorted[firstAfter(sorted, start, 'end')];
  return first !== undefined && first.start < end ? first : undefined;
}

function isInside(sorted: readonly Range[], range: Range): boolean {
  const around = overlapping(sorted, range);
  return around !== undefined && around.start <= range.start && around.end >= range.end;
}

const undone = ({ start, end, edit }: Undo): Splice[] =>
  edit.original === edit.replacement ? [] : [{ start, end, replacement: edit.original }];

/** Where a value reaches past one of our own edits, it is masked and the edit stays. */
function withUndos(edits: readonly Splice[], undos: readonly Undo[]): Splice[] {
  const rest = edits.filter((edit) => !isInside(undos, edit));
  return [...rest, ...undos.filter((undo) => !overlapping(rest, undo)).flatMap(undone)].sort(
    (a, b) => a.start - b.start,
  );
}

export class Masker extends ValueScanner {
  private readonly issuer: Issuer;
  private readonly entries: Entries;
  private found: { ranges: Finding[]; text: string; place: FindingPlace; usesOperators: boolean }[] = [];
  /** How many values were known at the turn's first search. */
  private knownAtFirst: number | undefined = undefined;
  private isRerun = false;
  /** All secrets where they are meant for the provider, or the new ones that only a label shows. */
  leaves: 'secrets' | 'labelled secrets' | undefined = undefined;
  /** Values get their entity's operator, for text in which a placeholder could not be restored. */
  usesOperators = false;

  constructor(
    session: Session,
    private readonly host: MaskerHost,
  ) {
    super(session);
    this.entries = host.entries;
    this.issuer = new Issuer(host.entries);
  }

  /** Whose text is being masked. */
  set holder(holder: Holder) {
    this.issuer.holder = holder;
  }

  /** We have edited the response that this turn was. */
  get hasUndos(): boolean {
    return this.host.recall?.hasUndos === true && !this.session.detector.names?.isScout;
  }

  /** Runs `mask` once more if a value showed only after some of the turn's text had been searched. */
  turn<Result>(mask: () => Result, turn?: Turn): Result {
    const { recall, onMasked } = this.host;
    this.knownAtFirst = undefined;
    this.isRerun = false;
    recall?.enter(turn);
    let result = mask();
    if ((this.knownAtFirst ?? Number.POSITIVE_INFINITY) < this.entries.known.size) {
      this.found = [];
      this.isRerun = true;
      recall?.restart();
      result = mask();
    }
    for (const { ranges, text, place, usesOperators } of this.found.splice(0)) {
      for (const { entity, start, end, score } of ranges) {
        const operator = usesOperators ? this.session.detector.actionFor(entity).name : PLACEHOLDER;
        if (operator === PLACEHOLDER) onMasked(entity);
        this.session.report({ entity, start, end, score, ...place }, operator, text.slice(start, end));
      }
    }
    return result;
  }

  /** For a text that is signed, and so may only become what the provider wrote. */
  undo(text: string): Splice[] {
    return this.host.recall!.undosIn(text).flatMap(undone);
  }

  /** The findings and the known values in a text, with nothing noted or reported. */
  valuesIn(text: string): (PendingFinding & { isKnown?: true })[] {
    const found = this.find(text, undefined).filter(({ placeholder }) => !placeholder);
    return [
      ...found,
      ...this.knownIn(text).map((range) => ({ ...this.asFinding(range), isKnown: true as const })),
    ];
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
    if (this.isLearning || this.session.detector.names?.isScout) return [];
    const { provenance, recall } = this.host;
    if (!this.isRerun) provenance?.note(text, this.issuer.holder);
    const undos = recall?.undosIn(text) ?? [];
    // What the model wrote in the clear is no news to the provider.
    const written = undos.filter(({ edit }) => edit.value === undefined);
    const own = findings.filter(
      (found) =>
        !found.placeholder &&
        found.action.strength !== Strength.keep &&
        this.takes(found.entity, false) &&
        !isInside(written, found),
    );
    const blocking = own.find(({ action }) => action.strength === Strength.block);
    if (blocking !== undefined) this.session.edit([blocking], text, this.placeOf(origin), true);
    const again = this.unlabelledIn(text, own, origin).filter(({ entity }) => this.takes(entity, true));
    if (again.length === 0 && own.length === 0 && undos.length === 0) return [];
    const placeholders = findings.filter(({ placeholder }) => placeholder);
    const ranges = unite([
      ...own,
      ...again.filter((found) => !overlapping(placeholders, found) && !isInside(written, found)),
      ...undos.flatMap(({ start, end, edit }) =>
        edit.value ? { entity: edit.entity, start, end, score: 1 } : [],
      ),
    ]);
    const place = this.placeOf(origin);
    this.found.push({ ranges, text, place, usesOperators: this.usesOperators });
    this.hits++;
    if (this.usesOperators)
      return this.session.edit(
        ranges.map((range) => this.asFinding(range)),
        text,
        place,
        false,
      );
    const edits = this.issuer.replace(ranges, text, type, origin.path);
    return undos.length === 0 ? edits : withUndos(edits, undos);
  }

  /** Where the text has values again, beyond its `own` findings. */
  private unlabelledIn(text: string, own: readonly Finding[], origin: Origin): Finding[] {
    const { known } = this.entries;
    const { recall } = this.host;
    const { holder } = this.issuer;
    const keyOf = (): string | undefined =>
      holder === 'call' ? keyIn(origin.path?.()) : holder === 'assistant' ? '' : undefined;
    const recalled = recall?.valuesIn(text, keyOf) ?? [];
    for (const { entity, start, end } of own) {
      const value = text.slice(start, end);
      known.add(value, entity);
      recall?.note({ entity, value }, false);
    }
    for (const { remembered } of recalled) recall!.note(remembered, true);
    this.knownAtFirst ??= known.size;
    const again = this.knownIn(text, own);
    for (const found of recall ? again : [])
      if (!overlapping(own, found))
        recall!.note({ entity: found.entity, value: text.slice(found.start, found.end) }, true);
    return recalled.length === 0 ? again : [...again, ...recalled];
  }

  /** One that lies inside a finding adds nothing to it. */
  private knownIn(text: string, own: readonly Finding[] = []): Finding[] {
    return this.entries.known
      .findIn(text)
      .filter(
        (found) => !isInside(own, found) && !isPlainWord(text.slice(found.start, found.end), found.entity),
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
