// Scans the values of a stream that arrive whole: strings, JSON and text files.

import { Buffer } from 'node:buffer';
import { hasBase64Form } from '../../core/base64.js';
import { Transcoder } from '../../core/decode.js';
import type { Splice } from '../../core/edits.js';
import { rewriting } from '../../core/rewrite.js';
import { atOnce, isDue, pace, type Work } from '../../core/work.js';
import type { Detector } from '../../detect/detector.js';
import { mergeAll } from '../../detect/finding-queue.js';
import type { PendingFinding } from '../../detect/findings.js';
import { labelPrefixes, NO_LABEL } from '../../detect/label-names.js';
import { addingNames, finding } from '../../detect/long-text.js';
import type { ToolInput } from '../../detect/provenance.js';
import type { FindingPlace } from '../../detect/types.js';
import { latin1View } from '../../formats/codecs/envelope.js';
import { isTextType } from '../../formats/table.js';
import {
  ENCLOSED,
  editingJson,
  isShortText,
  type Origin,
  type TextEditor,
  type ValueType,
} from '../../json/document.js';
import { MAX_LABELLED_LENGTH, namesIn, nearestName } from '../../json/labels.js';
import { decodeLatin1View } from '../../json/source.js';
import { JsonPlace } from '../../native.js';
import type { DeferredWork } from '../../stream/deferred.js';
import type { Session } from '../../stream/session.js';
import { isSampleLiteral } from './tools/literals.js';

/** Bounds what a stream remembers of strings with findings, in UTF-16 units. */
const MAX_REMEMBERED_UNITS = 256 * 1024;
/** The findings whose operators run in one step. */
const STEP_FINDINGS = 64;
const DATA_URL = /^data:([a-z]+\/[\w.+-]+(?:; ?[\w-]+="?[\w.+-]+"?){0,8})?; ?base64,/i;
/** Several words, a word with a capital, such words joined, or one that is not in ASCII. */
const WORDS = /\S\s+\S|^\s*[A-Z](?:[a-z'-]+|[a-z']+(?:[_.-][A-Z]?[a-z']+)+)[\s.,]*$|(?![a-zA-Z])\p{L}/u;

const dataUrlOf = (text: string): RegExpExecArray | undefined =>
  (text.charCodeAt(4) === 0x3a && DATA_URL.exec(text)) || undefined;

/** It is scanned as it stands, and not as JSON or a file. */
export const isPlainText = (text: string): boolean => !ENCLOSED.test(text) && dataUrlOf(text) === undefined;

/** Keeps the offsets. */
export const inQuotes = (text: string): string => text.replace(/["\\]/g, '/');

export const mayBecomeDataUrl = (start: string): boolean =>
  DATA_URL.test(start) || /^d(?:a(?:t(?:a(?::(?:\S|(?<=;) ){0,256})?)?)?)?$/i.test(start);

/** The `transcoder` writes text back in the file's encoding. */
export function decodeFile(base64: string, mediaType: string): { text: string; transcoder: Transcoder } {
  const transcoder = new Transcoder(mediaType, true);
  const utf8 = Buffer.concat([transcoder.push(Buffer.from(base64, 'base64')), transcoder.push()]);
  return { text: decodeLatin1View(latin1View(utf8)), transcoder };
}

/** Those that lie in none of the `others`. */
const outside = (findings: PendingFinding[], others: readonly PendingFinding[]): PendingFinding[] =>
  others.length === 0
    ? findings
    : findings.filter(({ start, end }) => !others.some((other) => other.start <= start && other.end >= end));

export class ValueScanner implements TextEditor {
  /** How many scans have found something, counted or not, or have asked a model. */
  hits = 0;
  /** Frames copy strings such as instructions and sources. The copies get the same edits, and count once. */
  private remembered: Map<string, { redacted: string; frame: number }> | undefined = undefined;
  private rememberedUnits = 0;
  private firstFrame = -1;
  /** While set, texts are only shown to the model's reader, and get no edits. */
  protected isLearning = false;

  /** `hasOwnMode` says whether the option `tools` covers a tool. */
  constructor(
    protected readonly session: Session,
    private readonly hasOwnMode: (tool: string | undefined) => boolean = () => false,
  ) {}

  get deferred(): DeferredWork | undefined {
    return this.session.deferred;
  }

  isClean(text: string): boolean {
    return this.session.detector.isClean(text);
  }

  /** A short value is scanned again after its key, which may be the context that it needs, or a part of it does. */
  find(text: string, label: string | undefined, isCut = false): PendingFinding[] {
    return this.andAfterLabel(this.session.detector.find(text, isCut), text, label, isCut);
  }

  protected finding(detector: Detector, text: string): Work<PendingFinding[]> {
    return finding(detector, text);
  }

  protected andAfterLabel(
    findings: PendingFinding[],
    text: string,
    label: string | undefined,
    isCut: boolean,
  ): PendingFinding[] {
    if (label === undefined || text === '' || text.length > MAX_LABELLED_LENGTH) return findings;
    // What stands beside a placeholder was left there when the request was masked.
    if (findings.some(({ start, end, placeholder }) => placeholder || end - start === text.length))
      return findings;
    for (const name of this.labellingNames(label).reverse()) {
      for (const isQuoted of [true, false]) {
        let more = outside(this.afterName(text, name, isQuoted, isCut), findings);
        // What any name would add comes from reading the text in another form, as when its quotes are taken for a part.
        if (more.length > 0) more = outside(more, this.afterName(text, NO_LABEL, isQuoted, isCut));
        if (more.length > 0) return mergeAll(this.session.detector, [...findings, ...more]);
      }
    }
    return findings;
  }

  /** Those of a label after which a value may have more findings. */
  labellingNames(label: string): string[] {
    const { detector } = this.session;
    return namesIn(label).filter((name) => name.length <= MAX_LABELLED_LENGTH && detector.mayLabel(name));
  }

  private afterName(text: string, name: string, isQuoted: boolean, isCut: boolean): PendingFinding[] {
    const prefix = labelPrefixes(name)[isQuoted ? 0 : 1];
    return this.session.detector
      .find(prefix + (isQuoted ? inQuotes(text) + (isCut ? '' : '"') : text), isCut)
      .filter(
        ({ start, end, placeholder }) =>
          !placeholder && end > prefix.length && start < prefix.length + text.length,
      )
      .map((found) => ({
        ...found,
        start: Math.max(0, found.start - prefix.length),
        end: Math.min(text.length, found.end - prefix.length),
        jsonPlace: JsonPlace.outside,
      }));
  }

  /** What `find` gives, with a model's findings. */
  findAll(text: string, label: string | undefined, origin: Origin, type?: ValueType): PendingFinding[] {
    const findings = this.withFound(this.find(text, label, origin.isCut), text, origin);
    return this.addNames(findings, text, label, origin, type);
  }

  private withFound(own: PendingFinding[], text: string, { found }: Origin): PendingFinding[] {
    if (found === undefined) return own;
    // A number may be scanned in a shorter spelling.
    const within = found.map((each) => ({
      ...each,
      start: Math.min(each.start, text.length - 1),
      end: Math.min(each.end, text.length),
    }));
    return mergeAll(this.session.detector, [...own, ...within]);
  }

  /** For fields that are held together: with a model, `edit` first runs dry, so that a name in one is found in all. */
  workingTogether<Result>(edit: () => Work<Result>): Work<Result> {
    return this.session.detector.names === undefined ? edit() : this.afterDryRun(edit);
  }

  private *afterDryRun<Result>(edit: () => Work<Result>): Work<Result> {
    this.isLearning = true;
    try {
      yield* edit();
    } finally {
      this.isLearning = false;
    }
    return yield* edit();
  }

  private addNames(
    findings: PendingFinding[],
    text: string,
    label: string | undefined,
    origin: Origin,
    type?: ValueType,
  ): PendingFinding[] {
    if (!this.asksModel(text, origin, type)) return findings;
    return this.session.detector.addNames(findings, text, this.labelForModel(text, label));
  }

  private asksModel(text: string, origin: Origin, type: ValueType | undefined): boolean {
    if (this.session.detector.names === undefined || type === 'number') return false;
    const reads = origin.modelReads ?? (origin.isUnknown || type === 'key' ? 'words' : 'all');
    if (reads === 'nothing' || (reads === 'words' && !WORDS.test(text))) return false;
    // A scout must not remember as clean what the model has yet to judge.
    this.hits++;
    return true;
  }

  private labelForModel(text: string, label: string | undefined): string | undefined {
    const name = label && nearestName(label);
    return name !== undefined && text.length <= MAX_LABELLED_LENGTH && this.isClean(name) ? name : undefined;
  }

  /** A path that a frame has given, unless it holds a value. */
  reportable(path: string): () => string {
    return () => (path.length <= MAX_LABELLED_LENGTH && this.isClean(path) ? path : '$.*');
  }

  /** What a finding says of where it is. */
  placeOf({ channel, tool, path }: Origin): FindingPlace {
    const isNamed = tool !== undefined && tool.length <= MAX_LABELLED_LENGTH && this.isClean(tool);
    return {
      channel,
      ...(isNamed && { tool }),
      ...(path && { path: this.session.detector.names?.hiddenIn(path()) ?? path() }),
    };
  }

  /** Reports the findings, and runs their operators. */
  apply(findings: readonly PendingFinding[], text: string, origin: Origin, type?: ValueType): Splice[] {
    return findings.length === 0 ? [] : this.applierFor(text, origin, type)(findings);
  }

  /** The same, for any number of findings. They are its own to drop. */
  protected *applying(
    findings: PendingFinding[],
    text: string,
    origin: Origin,
    type?: ValueType,
  ): Work<Splice[]> {
    if (findings.length <= STEP_FINDINGS) return this.apply(findings, text, origin, type);
    const apply = this.applierFor(text, origin, type);
    const edits: Splice[] = [];
    for (let at = 0; at < findings.length; at += STEP_FINDINGS) {
      edits.push(...apply(findings.slice(at, at + STEP_FINDINGS)));
      if (isDue(pace.pieceUnits)) yield;
    }
    return edits;
  }

  /** It takes the findings of one text, in their order. */
  private applierFor(
    text: string,
    origin: Origin,
    type: ValueType | undefined,
  ): (findings: readonly PendingFinding[]) => Splice[] {
    this.hits++;
    const { session } = this;
    const [place, input] = [this.placeOf(origin), this.inputOf(origin)];
    const trail = session.openTrail(origin.counted, type === 'number');
    return (findings) => {
      const rest = origin.isInput
        ? findings.filter((finding) => !isSampleLiteral(session.detector, origin, finding, text))
        : findings;
      return session.edit(rest, text, place, origin.counted, input, trail);
    };
  }

  inputOf({ isInput, isBrokenInput, tool }: Origin): ToolInput | undefined {
    return isInput || isBrokenInput ? { tool, hasOwnMode: this.hasOwnMode(tool) } : undefined;
  }

  editText(text: string, label: string | undefined, origin: Origin, type?: ValueType): Splice[] {
    if (dataUrlOf(text) !== undefined) return atOnce(this.editingText(text, label, origin, type));
    if (this.needsPatterns) return this.apply(this.findAll(text, label, origin, type), text, origin, type);
    this.addNames([], text, label, origin, type);
    return [];
  }

  *editingText(text: string, label: string | undefined, origin: Origin, type?: ValueType): Work<Splice[]> {
    const [head, mediaType = 'text/plain'] = dataUrlOf(text) ?? [];
    const file =
      head === undefined ? undefined : yield* this.editingFile(text.slice(head.length), mediaType, origin);
    if (file !== undefined)
      return file.map(({ replacement }) => ({ start: head!.length, end: text.length, replacement }));
    const { detector } = this.session;
    let findings: PendingFinding[] = [];
    if (this.needsPatterns && origin.isCut) findings = this.find(text, label, true);
    else if (this.needsPatterns)
      findings = this.withFound(
        this.andAfterLabel(yield* this.finding(detector, text), text, label, false),
        text,
        origin,
      );
    if (this.asksModel(text, origin, type))
      findings = yield* addingNames(detector, findings, text, this.labelForModel(text, label));
    return this.isLearning ? [] : yield* this.applying(findings, text, origin, type);
  }

  /** If not, texts are only shown to the model's reader. */
  protected get needsPatterns(): boolean {
    return !this.isLearning;
  }

  /** At most one edit, over all of it. A file that is no text has none. Undefined if it is not base64. */
  editFile(base64: string, mediaType: string, origin: Origin): Splice[] | undefined {
    return atOnce(this.editingFile(base64, mediaType, origin));
  }

  *editingFile(base64: string, mediaType: string, origin: Origin): Work<Splice[] | undefined> {
    if (origin.found !== undefined) {
      // It has a finding as it stands, so it is text unless it has one when decoded too.
      const edits = yield* this.editingFile(base64, mediaType, { ...origin, found: undefined });
      return edits?.length ? edits : undefined;
    }
    if (!(yield* hasBase64Form(base64)) || !this.isEncoded(base64)) return undefined;
    if (!isTextType(mediaType)) return [];
    const { text, transcoder } = decodeFile(base64, mediaType);
    if (isDue(text.length)) yield;
    const edits = yield* this.editingArguments(text, origin, false);
    if (edits.length === 0) return edits;
    const edited = yield* rewriting(text, edits);
    const replacement = transcoder.encodeBack(Buffer.from(edited)).toString('base64');
    return [{ start: 0, end: base64.length, replacement }];
  }

  /** What should be a file, and may be plain text. */
  editFileOrText(base64: string, mediaType: string, origin: Origin): Splice[] {
    return this.editFile(base64, mediaType, origin) ?? this.editText(base64, undefined, origin);
  }

  /** Undefined if the text is not JSON. */
  editJson(text: string, origin: Origin, label?: string): Splice[] | undefined {
    return atOnce(editingJson(text, this, origin, 0, false, label));
  }

  /** Edits for JSON text, also if it is cut off, or for any other text as it stands. */
  editArguments(text: string, origin: Origin, mayBeNumber: boolean, label?: string): Splice[] {
    if (!mayBeNumber && isShortText(text)) return this.editText(text, label, origin);
    return atOnce(this.editingArguments(text, origin, mayBeNumber, label));
  }

  *editingArguments(text: string, origin: Origin, mayBeNumber: boolean, label?: string): Work<Splice[]> {
    const edits = yield* editingJson(text, this, origin, mayBeNumber ? 0 : 1, true, label);
    if (edits !== undefined) return edits;
    // Arguments that are broken JSON look like code, and are none.
    const isBroken = mayBeNumber && /^\s*\{/.test(text);
    return yield* this.editingText(
      text,
      label,
      isBroken ? { ...origin, isInput: false, isBrokenInput: origin.isInput } : origin,
    );
  }

  /** A tool's whole arguments, redacted. */
  *redactingArguments(text: string, origin: Origin, label: string | undefined): Work<string> {
    return yield* rewriting(
      text,
      yield* this.workingTogether(() => this.editingArguments(text, origin, true, label)),
    );
  }

  /** What `redact` gives, unless a frame before number `frame` had findings under the same key. Most streams need no key. */
  once(keyOf: () => string, frame: number, redact: () => string): string {
    // Looking a long key up means hashing it.
    const earlier = frame === this.firstFrame ? undefined : this.remembered?.get(keyOf());
    if (earlier !== undefined && earlier.frame !== frame) {
      this.hits++;
      return earlier.redacted;
    }
    const { stats } = this.session;
    const count = (): number => stats.findings + (stats.restored ?? 0) + (stats.unknownPlaceholders ?? 0);
    const before = count();
    const redacted = redact();
    if (count() !== before) this.remember(keyOf(), redacted, frame);
    return redacted;
  }

  /** Digits, hyphens and line breaks are in its alphabets too, so a value that is not encoded at all may fit. */
  private isEncoded(text: string): boolean {
    if ((text.includes('-') && text.includes('\n')) || !/[A-Za-z]/.test(text)) return false;
    return text.length > MAX_LABELLED_LENGTH || this.isClean(text);
  }

  private remember(text: string, redacted: string, frame: number): void {
    const units = text.length + redacted.length + 64;
    if (units > MAX_REMEMBERED_UNITS) return;
    this.rememberedUnits += units;
    if (this.remembered === undefined || this.rememberedUnits > MAX_REMEMBERED_UNITS) {
      this.remembered = new Map();
      this.rememberedUnits = units;
      this.firstFrame = frame;
    }
    this.remembered.set(text, { redacted, frame });
  }
}
