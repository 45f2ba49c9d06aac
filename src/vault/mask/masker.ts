// Puts placeholders in the place of findings, and of values that the vault knows or its scope remembers.

import { viewOf } from '../../core/decode.js';
import { detached } from '../../core/detached.js';
import type { Splice } from '../../core/edits.js';
import { firstAfter } from '../../core/offsets.js';
import {
  atOnce,
  each,
  eachOf,
  eachPiece,
  isDue,
  isLong,
  pace,
  pieceEnd,
  type Work,
} from '../../core/work.js';
import type { Detector } from '../../detect/detector.js';
import type { PendingFinding } from '../../detect/findings.js';
import { finding, mayHavePlaceholder } from '../../detect/long-text.js';
import { Strength } from '../../detect/operators.js';
import { userVerdicts } from '../../detect/rules.js';
import { isLabelledSecret, isSecret } from '../../detect/secrets.js';
import type { ChannelFinding, Finding, FindingPlace } from '../../detect/types.js';
import type { Holder } from '../../formats/request.js';
import type { Turn } from '../../formats/walk-request.js';
import type { Origin, ValueType } from '../../json/document.js';
import { addingEmbedded, mayEmbedJson } from '../../json/embedded.js';
import type { JsonNode } from '../../json/node.js';
import { JsonPlace } from '../../native.js';
import type { Session } from '../../stream/session.js';
import { isPlainText, ValueScanner } from '../../wire/redact/values.js';
import type { Entries } from '../entries.js';
import type { Recall } from '../memory/recall.js';
import { keyIn, type ToRemember } from '../memory/scope-values.js';
import type { Undo } from '../memory/signed-edits.js';
import type { RequestProvenance } from '../provenance.js';
import { isPlainWord } from '../words.js';
import { Issuer, type Learned } from './issuer.js';
import { addingListed } from './listings.js';
import { type Question, withAnswers } from './questions.js';
import { isInside, overlapping, startingIn } from './ranges.js';
import type { Recording, Replay } from './recording.js';
import { MIN_CACHED_BYTES, type TextCache } from './text-cache.js';
import { undone, withUndos } from './undos.js';
import { UnitedRanges } from './united-ranges.js';

export interface MaskerHost {
  entries: Entries;
  provenance: RequestProvenance | undefined;
  recall: Recall | undefined;
  cache: TextCache;
  onMasked(entity: string): void;
}

const PLACEHOLDER = 'placeholder';

const NOTHING_LEARNED: Learned = { own: [], items: new Uint32Array(0) };

/** The values that were masked in one text, until they are reported. */
interface Masked {
  ranges: readonly Finding[];
  text: string;
  place: FindingPlace;
  usesOperators: boolean;
}

export class Masker extends ValueScanner {
  private readonly issuer: Issuer;
  readonly entries: Entries;
  private found: Masked[] = [];
  /** How many values were known at the turn's first search. */
  private knownAtFirst: number | undefined = undefined;
  private isRerun = false;
  /** By their start: the findings of the turn's strings that the cache has not taken, should the turn run again. */
  private readonly scanned = new Map<number, readonly PendingFinding[]>();
  /** All secrets where they are meant for the provider, or the new ones that only a label shows. */
  leaves: 'secrets' | 'labelled secrets' | undefined = undefined;
  /** Values get their entity's operator, for text in which a placeholder could not be restored. */
  usesOperators = false;
  /** What the text that is being masked answers. */
  question: Question | undefined = undefined;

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

  /** What is masked from now on is written down there. */
  get recording(): Recording | undefined {
    return this.issuer.recording;
  }

  set recording(recording: Recording | undefined) {
    this.issuer.recording = recording;
  }

  /** Does all that masking the turn would do, but for its edits. */
  repeat({ known, entries, noted, reported }: Replay): void {
    this.entries.known.repeat(known);
    for (const entry of entries) this.entries.repeat(entry);
    for (const [value, isUnlabelled] of noted) this.noteMasked(value, isUnlabelled);
    for (const [finding, value] of reported) this.report(finding, PLACEHOLDER, value);
  }

  override editingFile(base64: string, mediaType: string, origin: Origin): Work<Splice[] | undefined> {
    this.recording?.spoil();
    return super.editingFile(base64, mediaType, origin);
  }

  /** A key answers nothing. */
  override editText(text: string, label: string | undefined, origin: Origin, type?: ValueType): Splice[] {
    const { question } = this;
    if (type === 'key') this.question = undefined;
    const edits = super.editText(text, label, origin, type);
    this.question = question;
    return edits;
  }

  override find(text: string, label: string | undefined, isCut = false): PendingFinding[] {
    if (!mayEmbedJson(text)) return super.find(text, label, isCut);
    return this.andAfterLabel(atOnce(this.findingWithJson(this.session.detector, text)), text, label, isCut);
  }

  /** A request's texts are whole, so the JSON in them can be parsed, which a stream's cannot. */
  protected override finding(detector: Detector, text: string): Work<PendingFinding[]> {
    return mayEmbedJson(text) ? this.findingWithJson(detector, text) : finding(detector, text);
  }

  private *findingWithJson(detector: Detector, text: string): Work<PendingFinding[]> {
    return yield* addingEmbedded(yield* finding(detector, text), text, (value, label) =>
      this.labellingNames(label).length > 0
        ? super.andAfterLabel(detector.find(value), value, label, false)
        : [],
    );
  }

  protected override andAfterLabel(
    findings: PendingFinding[],
    text: string,
    label: string | undefined,
    isCut: boolean,
  ): PendingFinding[] {
    const own = super.andAfterLabel(findings, text, label, isCut);
    return this.question ? withAnswers(this.session.detector, own, text, label, this.question) : own;
  }

  /** Runs `mask` once more if a value showed only after some of the turn's text had been searched. */
  *turn<Result>(mask: () => Work<Result>, turn?: Turn): Work<Result> {
    const { recall } = this.host;
    this.knownAtFirst = undefined;
    this.isRerun = false;
    recall?.enter(turn);
    let result: Result | undefined = yield* mask();
    if ((this.knownAtFirst ?? Number.POSITIVE_INFINITY) < this.entries.known.size) {
      this.found = [];
      this.isRerun = true;
      recall?.restart();
      // The first result is not kept while the second is made.
      result = undefined;
      result = yield* mask();
    }
    if (this.scanned.size > 0) this.scanned.clear();
    if (this.found.length > 0) for (const masked of this.found.splice(0)) yield* this.reporting(masked);
    return result;
  }

  private reporting({ ranges, text, place, usesOperators }: Masked): Work {
    return eachOf(ranges, ({ entity, start, end, score }) => {
      const operator = usesOperators ? this.session.detector.actionFor(entity).name : PLACEHOLDER;
      this.report({ entity, start, end, score, ...place }, operator, text.slice(start, end));
      return 0;
    });
  }

  private report(finding: ChannelFinding, operator: string, value: string): void {
    if (operator === PLACEHOLDER) this.host.onMasked(finding.entity);
    this.recording?.addReported(finding, value);
    this.session.report(finding, operator, value);
  }

  private noteMasked(value: ToRemember, isUnlabelled: boolean): void {
    this.recording?.addNoted(value, isUnlabelled);
    this.host.recall!.note(value, isUnlabelled);
  }

  /** For a text that is signed, and so may only become what the provider wrote. */
  undo(text: string): Splice[] {
    return this.host.recall!.undosIn(text).flatMap(undone);
  }

  /** The findings and the known values in a text, with nothing noted or reported. */
  *valuesIn(text: string): Work<(PendingFinding & { isKnown?: true })[]> {
    const all = yield* finding(this.session.detector, text);
    const found: (PendingFinding & { isKnown?: true })[] = all.filter(({ placeholder }) => !placeholder);
    yield* eachPiece(text, (from, to) => {
      for (const range of this.knownIn(text, from, to))
        found.push({ ...this.asFinding(range), isKnown: true });
    });
    return found;
  }

  /** A model's findings and our own edits depend on more than the string. */
  mayCache({ start, end }: JsonNode): boolean {
    return end - start >= MIN_CACHED_BYTES && this.session.detector.names === undefined && !this.hasUndos;
  }

  /** What `editingArguments` gives for a string of the request, with no scan that an earlier request has made. */
  *editingCached(node: JsonNode, origin: Origin, label: string | undefined, isOld: boolean): Work<Splice[]> {
    const { cache, provenance, recall } = this.host;
    const { detector } = this.session;
    const written = viewOf(node.source.bytes!, node.start, node.end);
    // The next request leaves an old turn out as a rule, so a record must be seen to be needed.
    const name = cache.isNew(written) && isOld ? undefined : yield* cache.nameOf(written);
    // Under a label or after a question, a short text may have more findings.
    const isAlone = label === undefined && !this.question && this.leaves === undefined && !recall?.hasValues;
    let record = name === undefined ? undefined : cache.get(name);
    // Most strings never come by themselves again, so their first time does not pay for the state.
    const state = isAlone && record !== undefined ? cache.state : undefined;
    const note = (): boolean =>
      this.isRerun || provenance?.noteWritten(written, this.issuer.holder) !== false;
    if (state !== undefined && record?.cleanIn === state && note()) {
      this.knownAtFirst ??= this.entries.known.size;
      return [];
    }
    const { text } = node;
    // What counts as a placeholder depends on the vault.
    if (!isPlainText(text) || (yield* mayHavePlaceholder(detector.placeholders!, text)))
      return yield* this.editingArguments(text, origin, false, label);
    const { hits } = this;
    const verdicts = userVerdicts.count;
    const earlier = this.scanned.get(node.start);
    const found = (record?.findings ?? earlier)?.slice() ?? (yield* this.finding(cache.detector, text));
    if (userVerdicts.count === verdicts && earlier === undefined) {
      if (name !== undefined) record ??= cache.add(name, found);
      if (record === undefined) this.scanned.set(node.start, found.slice());
    }
    const own = this.andAfterLabel(found, text, label, false);
    const isNoted = note();
    const edits =
      isNoted && !isLong(text) && this.passes(own, text, origin)
        ? []
        : yield* this.applying(own, text, origin, undefined, isNoted);
    const isClean = this.hits === hits && userVerdicts.count === verdicts;
    if (record !== undefined && state !== undefined && isClean) record.cleanIn = state;
    return edits;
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
    if (!this.passes(findings, text, origin))
      return atOnce(this.applying(findings.slice(), text, origin, type));
    if (!this.isRerun) this.host.provenance?.note(text, this.issuer.holder);
    return [];
  }

  /** True if a short text has nothing to mask. Most have not, and are spared the cost of work. */
  private passes(findings: readonly PendingFinding[], text: string, origin: Origin): boolean {
    if (findings.length > 0 || !this.needsPatterns || this.hasUndos) return false;
    if (this.unlabelledIn(text, 0, text.length, findings, origin).length > 0) return false;
    this.knownAtFirst ??= this.entries.known.size;
    return true;
  }

  /** A scout's edits are dropped, and no question to the model depends on them. */
  protected override get needsPatterns(): boolean {
    return !this.isLearning && !this.session.detector.names?.isScout;
  }

  override *applying(
    found: PendingFinding[],
    text: string,
    origin: Origin,
    type?: ValueType,
    isNoted = this.isRerun,
  ): Work<Splice[]> {
    if (!this.needsPatterns) return [];
    const isResult = this.question !== undefined && this.question.kind !== 'reply';
    const findings = isResult ? yield* addingListed(found, text) : found;
    const { provenance, recall } = this.host;
    if (!isNoted) provenance?.note(text, this.issuer.holder);
    const undos = recall?.undosIn(text, type && origin.path) ?? [];
    // What the model wrote in the clear is no news to the provider.
    const written = undos.filter(({ edit }) => edit.value === undefined);
    const placeholders = findings.filter(({ placeholder }) => placeholder);
    const learned =
      findings.length === 0 ? NOTHING_LEARNED : yield* this.learning(findings, written, text, origin);
    const { own } = learned;
    this.knownAtFirst ??= this.entries.known.size;
    const united = new UnitedRanges(own);
    let hasAny = own.length > 0 || undos.length > 0;
    let from = 0;
    do {
      const to = pieceEnd(text, from);
      const again = this.unlabelledIn(text, from, to, own, origin);
      hasAny ||= again.length > 0;
      if (hasAny) {
        // An edit that removed the end of the text starts there.
        const restored = startingIn(undos, from, to === text.length ? to + 1 : to);
        united.addPiece(from, to, [
          ...again.filter((found) => !overlapping(placeholders, found) && !isInside(written, found)),
          ...restored.flatMap(({ start, end, edit }) =>
            edit.value ? { entity: edit.entity, start, end, score: 1 } : [],
          ),
        ]);
      }
      if (isDue(to - from)) yield;
      from = to;
    } while (from < text.length);
    if (!hasAny) return [];
    const ranges = united.all();
    const { usesOperators } = this;
    const place = this.placeOf(origin);
    this.found.push({ ranges, text, place, usesOperators });
    this.hits++;
    if (usesOperators) return yield* this.operating(ranges, text, place);
    const edits = yield* this.issuer.replace(ranges, text, type, origin.path, learned);
    return undos.length === 0 ? edits : withUndos(edits, undos);
  }

  /** Leaves in the list only the findings that are to be masked, and makes their values known. */
  private *learning(
    findings: PendingFinding[],
    written: readonly Undo[],
    text: string,
    origin: Origin,
  ): Work<Learned> {
    const own = findings;
    let count = 0;
    yield* eachOf(findings, (found) => {
      const { placeholder, action, entity } = found;
      if (placeholder || action.strength === Strength.keep) return 0;
      if (!this.takes(entity, false) || (written.length > 0 && isInside(written, found))) return 0;
      if (action.strength === Strength.block) this.session.edit([found], text, this.placeOf(origin), true);
      own[count++] = found;
      return 0;
    });
    own.length = count;
    const { recall } = this.host;
    const items = new Uint32Array(own.length);
    for (let first = 0, last = 0; first < own.length; first = last) {
      const { start } = own[first]!;
      last = Math.max(first + 1, firstAfter(own, start + pace.pieceUnits, 'end'));
      this.entries.known.addAll(text, own, first, last, items);
      for (const found of recall ? own.slice(first, last) : [])
        this.noteMasked({ entity: found.entity, value: detached(text.slice(found.start, found.end)) }, false);
      if (isDue(own[last - 1]!.end - start)) yield;
    }
    return { own, items };
  }

  private *operating(ranges: readonly Finding[], text: string, place: FindingPlace): Work<Splice[]> {
    const edits: Splice[] = [];
    this.recording?.spoil();
    yield* each(ranges, (range) =>
      edits.push(...this.session.edit([this.asFinding(range)], text, place, false)),
    );
    return edits;
  }

  /** The values that start in a piece of the text again, beyond its `own` findings. */
  private unlabelledIn(
    text: string,
    from: number,
    to: number,
    own: readonly Finding[],
    origin: Origin,
  ): Finding[] {
    const { recall } = this.host;
    if (recall === undefined && this.entries.known.size === 0) return [];
    const keyOf = (): string => (this.issuer.holder === 'call' ? keyIn(origin.path?.()) : '');
    const { detector } = this.session;
    // The policy may have changed since a value was remembered.
    const recalled = (recall?.valuesIn(text, from, to, keyOf) ?? []).filter(
      ({ entity, start, end }) =>
        detector.actionFor(entity).strength !== Strength.keep &&
        !detector.allows(text.slice(start, end), entity),
    );
    for (const { remembered } of recalled) this.noteMasked(remembered, true);
    const again = this.knownIn(text, from, to, own);
    for (const found of recall ? again : [])
      if (!overlapping(own, found))
        this.noteMasked({ entity: found.entity, value: text.slice(found.start, found.end) }, true);
    const all = recalled.length === 0 ? again : [...again, ...recalled];
    return all.filter(({ entity }) => this.takes(entity, true));
  }

  /** One that lies inside a finding adds nothing to it. */
  private knownIn(text: string, from: number, to: number, own: readonly Finding[] = []): Finding[] {
    return this.entries.known
      .findIn(text, from, to, own)
      .filter(({ entity, start, end }) => !isPlainWord(text.slice(start, end), entity));
  }

  private takes(entity: string, isKnown: boolean): boolean {
    if (this.leaves === 'labelled secrets') return isKnown || !isLabelledSecret(entity);
    return this.leaves === undefined || !isSecret(entity);
  }

  private asFinding({ entity, start, end, score }: Finding): PendingFinding {
    const action = this.session.detector.actionFor(entity);
    return { entity, start, end, score, action, nameLength: 0, jsonPlace: JsonPlace.outside, unsure: false };
  }
}
