// A call whose arguments leave as they are judged. Joined, they are what a held call gives: each string, key and
// number goes through the same functions, with the same context. From where it stops being JSON, it is text.

import { BASE64 } from '../../../core/base64.js';
import { applyEdits, type Splice } from '../../../core/edits.js';
import { CommitHorizonError } from '../../../core/errors.js';
import { escapeJson, OffsetCursor } from '../../../core/offsets.js';
import { eachPiece, isLong, type Work } from '../../../core/work.js';
import {
  editNumber,
  editString,
  ObjectKeys,
  type Origin,
  pathStep,
  restoredNumber,
} from '../../../json/document.js';
import { FILE_KEY } from '../../../json/fields.js';
import { MAX_LABELLED_LENGTH, mayAwaitColumns, mayEndEntry } from '../../../json/labels.js';
import { JsonLexer, Token } from '../../../json/lexer.js';
import type { JsonNode, JsonType } from '../../../json/node.js';
import { Outline } from '../../../json/outline.js';
import { JSON_NUMBER, MAX_DEPTH } from '../../../json/parser.js';
import type { Window } from '../../../stream/window.js';
import { AwaitedLabels, namingObject } from './awaited-labels.js';
import type { Call, CallContext } from './call.js';
import { HeldRest } from './held-rest.js';
import { StreamedString } from './streamed-string.js';

/** A longer run outside a string is no number. */
const MAX_SCALAR_LENGTH = 1024;
/** UTF-16 units before broken JSON that are read with it. */
const CONTEXT = 64;
const NEEDS_LEXING = /["\\]/;

/** An open object or list. */
interface Level {
  /** Undefined for a list. */
  keys: ObjectKeys | undefined;
  key: string;
  position: number;
  /** The current key has a finding. */
  hasFinding: boolean;
  outline: Outline;
  /** Once the rest of the call is known: the current member. */
  ahead: JsonNode | undefined;
}

/** The string that is being read. Input that is no JSON is read as one too. */
interface OpenString {
  scan: StreamedString;
  /** From its decoded text to the call's input. */
  offsets: OffsetCursor;
  isJson: boolean;
  start: number;
  origin: Origin;
  /** Undefined for input that is no JSON. */
  outline?: Outline;
}

const ontoInput = ({ offsets, isJson }: OpenString, { start, end, replacement }: Splice): Splice => ({
  start: offsets.move(start),
  end: offsets.move(end),
  replacement: isJson ? escapeJson(replacement) : replacement,
});

export class StreamedCall implements Call {
  readonly text = '';
  private readonly lexer = new JsonLexer();
  private readonly levels: Level[] = [];
  private expects: 'root' | 'value' | 'key' | 'colon' | 'comma' | 'text' = 'root';
  /** A bracket may close: nothing stands in it yet. */
  private isEmpty = false;
  /** UTF-16 units of the input that have come, that were read, and that were judged. */
  private received = 0;
  private length = 0;
  private judged = 0;
  /** The end of the input, as context for where it stops being JSON. */
  private recent = '';
  private isInKey = false;
  /** A key, or a number with the spaces after it, as written. In a string: its open escape. */
  private raw = '';
  private string: OpenString | undefined = undefined;
  private decoded = '';
  private readonly awaited = new AwaitedLabels((edits) => this.add(edits));
  private edits: Splice[] = [];
  private rest: HeldRest | undefined = undefined;
  /** All of the input has come, so nothing waits for more. */
  private isKnown = false;

  constructor(private readonly context: CallContext) {}

  get heldBytes(): number {
    return this.length - this.judged + (this.string?.scan.extraBytes ?? 0) + (this.rest?.bytes ?? 0);
  }

  /** That of the open string, if nothing else holds text back and it is read as `isJson` says. */
  steadyWindow(isJson: boolean): Window | undefined {
    const isAlone = this.awaited.start === undefined && this.string?.isJson === isJson;
    return isAlone ? this.string!.scan.steadyWindow : undefined;
  }

  push(text: string): void {
    if (this.rest !== undefined) this.rest.append(text);
    else this.readPiece(text);
  }

  private readPiece(text: string): void {
    const isPlain =
      this.expects === 'text' || (this.string !== undefined && this.raw === '' && !NEEDS_LEXING.test(text));
    this.recent += text;
    this.received += text.length;
    let at = 0;
    for (; !isPlain && at < text.length && this.rest === undefined && this.read(text[at]!); at++)
      this.length++;
    if (this.rest === undefined) this.length += text.length - at;
    else this.putBack(text.slice(at));
    if (this.string !== undefined)
      this.scanString(at === 0 ? this.decoded + text : this.decoded + text.slice(at), false);
    this.awaited.reach(this.length);
    const needed = CONTEXT + Math.min(this.raw.length, MAX_SCALAR_LENGTH);
    if (this.recent.length > 4 * needed) this.recent = this.recent.slice(-needed);
    this.emit();
  }

  complete(): boolean {
    if (this.rest === undefined) return this.expects !== 'text';
    const nodes = this.rest.parse(false);
    if (nodes !== undefined) this.readRest(nodes);
    return nodes !== undefined;
  }

  end(isCut: boolean): void {
    if (this.rest === undefined) this.finish(isCut);
    else this.readRest(this.rest.parse(true) ?? [], () => this.finish(isCut));
  }

  drop(): void {
    this.string?.scan.drop();
  }

  private putBack(text: string): void {
    this.rest!.append(text);
    this.recent = this.recent.slice(0, this.recent.length - text.length);
    this.received -= text.length;
  }

  /** `nodes` has one for each open level, if the rest is JSON. */
  private readRest(nodes: readonly JsonNode[], then?: () => void): void {
    const { text } = this.rest!;
    this.rest = undefined;
    this.isKnown = true;
    for (const [at, level] of this.levels.entries()) {
      level.outline.ahead = nodes[at];
      level.ahead = nodes[at + 1] ?? nodes[at]?.first;
    }
    this.context.inTurn(this.readingAll(text, then), isLong(text));
  }

  private *readingAll(text: string, then: (() => void) | undefined): Work {
    try {
      yield* eachPiece(text, (from, to) => this.readPiece(text.slice(from, to)));
      then?.();
    } finally {
      this.drop();
    }
  }

  private finish(isCut: boolean): void {
    const { raw } = this;
    if (this.string === undefined && raw !== '' && !JSON_NUMBER.test(raw.trimEnd())) this.startText();
    if (this.string !== undefined) this.endString(this.expects !== 'text' || isCut);
    else if (raw !== '') this.endScalar(raw.trimEnd() === raw);
    this.raw = '';
    this.awaited.end();
    this.emit();
  }

  /** False if the character is text, as all after it will be. */
  private read(char: string): boolean {
    const token = this.lexer.step(char.charCodeAt(0));
    if (this.string !== undefined) this.readInString(token, char);
    else if (this.isInKey) return this.readKey(token, char);
    else if (!this.readBetween(token, char)) this.startText();
    return this.expects !== 'text';
  }

  private readInString(token: number, char: string): void {
    if (token === Token.closeQuote) {
      this.endString(false);
    } else if (token === Token.inEscape) {
      this.raw += char;
    } else {
      const { raw, string } = this;
      this.decoded +=
        token === Token.badEscape || raw === '' ? raw + char : String.fromCharCode(this.lexer.unit);
      if (token === Token.text && raw !== '')
        string!.offsets.add(string!.scan.length + this.decoded.length, raw.length);
      this.raw = '';
    }
  }

  private readKey(token: number, char: string): boolean {
    if (token === Token.badEscape || char < ' ') {
      this.startText();
      return false;
    }
    this.raw += char;
    if (token !== Token.closeQuote) return true;
    const level = this.levels.at(-1)!;
    const key = JSON.parse(this.raw) as string;
    const { name, hasFinding } = level.keys!.add(
      key,
      this.context.values,
      this.originAt(this.levels.length - 1),
    );
    const start = this.length + 1 - this.raw.length;
    if (name !== key) this.edits.push({ start, end: this.length + 1, replacement: JSON.stringify(name) });
    level.key = key;
    level.hasFinding = hasFinding;
    this.raw = '';
    this.isInKey = false;
    this.expects = 'colon';
    return true;
  }

  /** False if the character cannot stand here. */
  private readBetween(token: number, char: string): boolean {
    if (this.raw !== '') {
      if (token === Token.space || (token === Token.scalar && this.raw.at(-1)! > ' ')) {
        if (this.raw.length >= MAX_SCALAR_LENGTH) return false;
        this.raw += char;
        return true;
      }
      if ((token !== Token.comma && token !== Token.close) || !this.endScalar()) return false;
    }
    if (token === Token.space) return this.expects !== 'root' || this.context.path === undefined;
    const { expects, isEmpty } = this;
    const level = this.levels.at(-1);
    this.isEmpty = false;
    if (token === Token.close)
      return (isEmpty || expects === 'comma') && (char === '}') === !!level?.keys && this.close();
    if (token === Token.colon || token === Token.comma) {
      if (expects !== (token === Token.colon ? 'colon' : 'comma') || level === undefined) return false;
      this.expects = token === Token.comma && level.keys ? 'key' : 'value';
      if (token === Token.comma) {
        level.position++;
        level.ahead = level.ahead?.next;
      }
      return true;
    }
    if (
      expects === 'root'
        ? token !== Token.open || this.context.path !== undefined
        : expects !== 'value' && (expects !== 'key' || token !== Token.openQuote)
    )
      return false;
    this.isInKey = expects === 'key';
    if (token === Token.open) this.open(char);
    else if (token === Token.scalar || expects === 'key') this.raw = char;
    else this.startString();
    return true;
  }

  private open(char: string): void {
    const keys = char === '{' ? new ObjectKeys() : undefined;
    const outline = this.outlineOf(keys ? 'object' : 'array');
    const ahead = this.levels.at(-1)?.ahead;
    outline.ahead = ahead;
    if (
      this.levels.push({ keys, key: '', position: 0, hasFinding: false, outline, ahead: ahead?.first }) >
      MAX_DEPTH
    ) {
      throw new CommitHorizonError('LIMIT_EXCEEDED', `JSON is nested more than ${MAX_DEPTH} levels deep`);
    }
    this.expects = keys ? 'key' : 'value';
    this.isEmpty = true;
    // A stream that only restores has no use for a label.
    const { rules, terms, names } = this.context.session.detector;
    const readsLabels = rules.length + terms.length > 0 || names !== undefined;
    if (keys === undefined && !this.isKnown && readsLabels && mayAwaitColumns(outline))
      this.rest = new HeldRest(this.levels.map((level) => level.outline));
  }

  private close(): true {
    const { outline } = this.levels.pop()!;
    this.awaited.reach(this.length, outline);
    outline.close(this.length + 1);
    this.expects = 'comma';
    return true;
  }

  /** False if it is no number or literal. */
  private endScalar(isCut = false): boolean {
    const raw = this.raw.trimEnd();
    const isNumber = JSON_NUMBER.test(raw);
    if (!isNumber && !/^(?:true|false|null)$/.test(raw)) return false;
    const start = this.length - this.raw.length;
    const origin = { ...this.originAt(this.levels.length), isCut };
    const outline = this.outlineOf(isNumber ? 'number' : 'literal');
    outline.close(start + raw.length);
    if (isNumber) {
      this.awaited.judge(start, outline, (label) => {
        const replacement = editNumber(raw, label, this.context.values, origin);
        return replacement === undefined ? [] : [{ start, end: start + raw.length, replacement }];
      });
    }
    this.raw = '';
    this.expects = 'comma';
    return true;
  }

  private startString(): void {
    const { session, values } = this.context;
    const origin = this.originAt(this.levels.length);
    const outline = this.outlineOf('string');
    const waits = (start: string): boolean =>
      this.mayBeNumber(start) ||
      (FILE_KEY.test(outline.key ?? '') && BASE64.test(start)) ||
      (start.length <= MAX_LABELLED_LENGTH &&
        (mayEndEntry(outline) || namingObject(outline, start) !== undefined));
    const start = this.length + 1;
    this.string = {
      scan: new StreamedString(session, values, origin, outline.label, waits),
      offsets: new OffsetCursor(start),
      isJson: true,
      start,
      origin,
      outline,
    };
  }

  /** A string that starts so may be a placeholder for a number, which would take its quotes too. */
  private mayBeNumber(start: string): boolean {
    return this.context.session.detector.placeholders?.mayBeNumber(start) === true;
  }

  /** All from the pending key or number on is one text. At the root, that may still be a JSON scalar. */
  private startText(): void {
    const { session, values, path } = this.context;
    // Arguments that are broken JSON look like code, and are none.
    const origin = this.levels[0]?.keys
      ? { ...this.context.origin, isInput: false, isBrokenInput: this.context.origin.isInput }
      : this.context.origin;
    const isRoot = this.expects === 'root';
    const waits = isRoot
      ? (text: string): boolean => path === undefined && /^[\d.eE+-]*\s*$/.test(text)
      : undefined;
    const start = this.length - this.raw.length;
    const scan = new StreamedString(session, values, origin, path ?? this.labelOfText, waits);
    this.awaited.end();
    const end = Math.max(0, this.recent.length - (this.received - start));
    // The context's own findings have been edited already, so they are blanked.
    const context = this.recent.slice(Math.max(0, end - CONTEXT), end);
    const blanks = session.detector
      .find(context)
      .map((found) => ({ ...found, replacement: ' '.repeat(found.end - found.start) }));
    this.string = { scan, offsets: new OffsetCursor(start - context.length), isJson: false, start, origin };
    this.decoded = applyEdits(context, 0, blanks) + this.raw;
    this.raw = '';
    this.expects = 'text';
  }

  private scanString(text: string, isLast: boolean): void {
    const string = this.string!;
    const { scan } = string;
    this.decoded = '';
    if (text !== '') for (const edit of scan.push(text, isLast)) this.add([ontoInput(string, edit)]);
  }

  private endString(isCut: boolean): void {
    this.scanString(this.decoded, true);
    const string = this.string!;
    const { scan, start } = string;
    const origin = { ...this.string!.origin, isCut };
    const { values, path } = this.context;
    const level = this.levels.at(-1);
    const text = scan.text ?? ' '.repeat(MAX_LABELLED_LENGTH + 1);
    string.outline?.close(this.length + 1, text.slice(0, MAX_LABELLED_LENGTH + 1));
    const encode = (edits: readonly Splice[]): Splice[] => edits.map((edit) => ontoInput(string, edit));
    if (!scan.isWaiting) this.add(encode(scan.end(isCut)));
    else if (this.expects === 'text')
      this.add(
        encode(
          values.editArguments(
            text,
            origin,
            level === undefined && path === undefined,
            path ?? this.labelOfText,
          ),
        ),
      );
    else {
      const end = this.length + 1;
      this.awaited.judge(this.mayBeNumber('') ? start - 1 : start, string.outline!, (label, mediaType) => {
        const edits = editString(text, label, mediaType, values, origin, 0, isCut);
        const number = isCut ? undefined : restoredNumber(text, edits);
        return number === undefined ? encode(edits) : [{ start: start - 1, end, replacement: number }];
      });
    }
    this.string = undefined;
    if (this.expects !== 'text') this.expects = 'comma';
  }

  /** For the value that starts here. */
  private outlineOf(type: JsonType): Outline {
    const level = this.levels.at(-1);
    return new Outline(
      type,
      level?.outline,
      level?.keys && level.key,
      level?.position ?? 0,
      level?.hasFinding === true,
    );
  }

  /** Where the input stops being JSON, the last key is the label of the rest. */
  private get labelOfText(): string | undefined {
    const level = this.levels.at(-1);
    return level?.hasFinding ? undefined : level?.key || level?.outline.label;
  }

  private add(edits: readonly Splice[]): void {
    const from = this.expects === 'text' && this.awaited.start === undefined ? this.judged : 0;
    for (const edit of edits) {
      // It began in the context, which has left.
      if (edit.start < from) this.context.session.stats.partialRedactions++;
      if (edit.end > from) this.edits.push({ ...edit, start: Math.max(from, edit.start) });
    }
  }

  /** The origin of a value that stands inside that many levels. */
  private originAt(depth: number): Origin {
    const { origin, values } = this.context;
    const steps = this.levels.slice(0, depth).map(({ keys, key, position }) => (keys ? key : position));
    return { ...origin, path: () => `$${steps.map((step) => pathStep(step, values)).join('')}` };
  }

  private emit(): void {
    const { string, edits } = this;
    let judged =
      string === undefined ? this.length - this.raw.length : string.offsets.move(string.scan.judged);
    if (string?.scan.isWaiting && this.expects !== 'text' && this.mayBeNumber('')) judged--;
    judged = Math.max(this.judged, Math.min(judged, this.awaited.start ?? judged));
    this.judged = judged;
    if (edits.length === 0) {
      this.context.emit(edits, judged);
      return;
    }
    edits.sort((a, b) => a.start - b.start);
    this.edits = edits.filter(({ start }) => start >= judged);
    this.context.emit(edits.slice(0, edits.length - this.edits.length), judged);
  }
}
