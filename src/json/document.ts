// Redacts a JSON text by its decoded strings, keys and numbers, and leaves it valid.

import { applyEdits, type Splice } from '../core/edits.js';
import { CommitHorizonError } from '../core/errors.js';
import { moverOnto } from '../core/offsets.js';
import { atOnce, bulkUnits, isDue, isLong, type Work } from '../core/work.js';
import type { PendingFinding } from '../detect/findings.js';
import type { Counted } from '../stream/session.js';
import { isText, mediaTypeBeside, tokensAt } from './fields.js';
import { keepForm, keepNumber } from './forms.js';
import { labelOf } from './labels.js';
import type { JsonNode } from './node.js';
import { locatingJson } from './parser.js';
import { FindingSpread } from './spread.js';

/** JSON inside strings is decoded this many times over; what is deeper is scanned as text. */
export const MAX_LAYERS = 8;
/** In a document of this many values, strings that were clean are remembered, up to as many. */
const MANY_VALUES = 1024;
const CLOSERS = /^\s*[\]}][\s\]}]*$/;
export const ENCLOSED = /^\s*[{["]/;
/** A redacted key is kept apart from this many clean keys before it. */
const MAX_COMPARED_KEYS = 256;

/** Where a value comes from. Its findings report that. */
export interface Origin {
  channel: string;
  counted: Counted;
  /** Set in a response: whether its end was cut off. JSON that is left open shows that by itself. */
  isCut?: boolean | undefined;
  tool?: string | undefined;
  /** The JSON path of the value, for arguments. */
  path?: (() => string) | undefined;
  /** The JSON is a provider's, and not a tool's arguments: its keys may show a value to be no text. */
  isUnknown?: boolean;
  /** What a model reads of it. Default: all, or with `isUnknown`, `words`. Ids and constants are no words. */
  modelReads?: 'words' | 'nothing' | undefined;
  /** It is a tool's input, which may hold code. */
  isInput?: boolean | undefined;
  /** It is a tool's input that is broken JSON, and so no code. */
  isBrokenInput?: boolean | undefined;
  /** It is in JSON that a string of such an input holds, where every value is a literal. */
  isFixture?: boolean;
  /** The client checks the JSON against a schema, so its values keep their types and formats. */
  hasSchema?: boolean | undefined;
  /** What a scan of the text around it has found in it. */
  found?: readonly PendingFinding[] | undefined;
}

export type ValueType = 'string' | 'number' | 'key';

export interface TextEditor {
  /** Goes up with each scan that finds something. */
  readonly hits: number;
  isClean(text: string): boolean;
  /** `label` is the key that the text stands under. With a `type`, it is all of a JSON value or key. */
  editText(text: string, label: string | undefined, origin: Origin, type?: ValueType): Splice[];
  /** The same, for a text that may be long. */
  editingText(text: string, label: string | undefined, origin: Origin, type?: ValueType): Work<Splice[]>;
  editingFile(base64: string, mediaType: string, origin: Origin): Work<Splice[] | undefined>;
}

/** Redacts the keys of one object in their order, and keeps apart those that come out alike. */
export class ObjectKeys {
  /** The first clean keys, and all that were renamed. */
  private readonly taken: string[] = [];
  private renamed:
    | { names: Set<string>; byKey: Map<string, string>; counts: Map<string, number> }
    | undefined = undefined;

  add(key: string, editor: TextEditor, origin: Origin): { name: string; hasFinding: boolean } {
    const edits = editor.editText(key, undefined, origin, 'key');
    // By patterns alone: what a model is asked of the value must not depend on its answer for the key.
    const hasFinding = edits.length > 0 && !editor.isClean(key);
    return { name: this.nameFor(key, applyEdits(key, 0, edits)), hasFinding };
  }

  nameFor(key: string, redacted: string): string {
    if (redacted === key && !this.renamed?.names.has(key)) {
      if (this.taken.length < MAX_COMPARED_KEYS) this.taken.push(key);
      return key;
    }
    this.renamed ??= { names: new Set(), byKey: new Map(), counts: new Map() };
    const { names, byKey, counts } = this.renamed;
    let name = byKey.get(key);
    if (name !== undefined) return name;
    let count = counts.get(redacted) ?? 1;
    for (name = redacted; names.has(name) || this.taken.includes(name); name = `${redacted}_${count}`)
      count++;
    counts.set(redacted, count);
    names.add(name);
    byKey.set(key, name);
    return name;
  }
}

/** One step of a JSON path. A key with a finding shows as `*`, since a finding holds no scanned text. */
export function pathStep(step: string | number, editor: TextEditor): string {
  if (typeof step === 'number') return `[${step}]`;
  const name = step.length <= 64 && editor.isClean(step) ? step : '*';
  return /^(?:[\w$-]+|\*)$/.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;
}

/** The edits for a decoded string, which may be a file or hold JSON. It stands `layer` strings deep. */
function* editingString(
  text: string,
  label: string | undefined,
  mediaType: string | undefined,
  editor: TextEditor,
  origin: Origin,
  layer: number,
  isCut: boolean,
): Work<Splice[]> {
  const file = mediaType === undefined ? undefined : yield* editor.editingFile(text, mediaType, origin);
  const inner =
    file ??
    (layer < MAX_LAYERS ? yield* editingJson(text, editor, origin, layer + 1, isCut, label) : undefined);
  return inner ?? (yield* editor.editingText(text, label, origin, 'string'));
}

export const editString = (...given: Parameters<typeof editingString>): Splice[] =>
  atOnce(editingString(...given));

/** Such a string is one step, and most are. It holds no JSON. */
export const isShortText = (text: string): boolean => !isLong(text) && !ENCLOSED.test(text);

/** The number that takes the place of a string and its quotes, if its edits restore one and nothing else. */
export function restoredNumber(text: string, [edit]: readonly Splice[]): string | undefined {
  return edit?.isNumber && edit.start === 0 && edit.end === text.length ? edit.replacement : undefined;
}

/** The JSON string that a number with a finding becomes. */
export function editNumber(
  raw: string,
  label: string | undefined,
  editor: TextEditor,
  origin: Origin,
): string | undefined {
  const text = /e/i.test(raw) ? String(Number(raw)) : raw;
  const edits = editor.editText(text, label, origin, 'number');
  return edits.length > 0 ? JSON.stringify(applyEdits(text, 0, edits)) : undefined;
}

/** True if a string that starts so may turn out to hold JSON. */
export function mayBecomeJson(start: string): boolean {
  if (!ENCLOSED.test(start)) return start.trim() === '';
  return atOnce(locatingInString(start, true)) !== undefined;
}

/** What passes the parser's limits is text like any other. */
export function* locatingInString(text: string, mayBeCut: boolean): Work<JsonNode | undefined> {
  try {
    return yield* locatingJson({ text, unit: 'text' }, 0, mayBeCut);
  } catch (thrown) {
    if (thrown instanceof CommitHorizonError) return undefined;
    throw thrown;
  }
}

/** An object or array whose members are being read. */
interface Level {
  label: string | undefined;
  keys: ObjectKeys | undefined;
}

class DocumentScan {
  edits: Splice[] = [];
  private readonly blanks: Splice[] = [];
  /** By label. */
  private clean: Map<string | undefined, Set<string>> | undefined = undefined;
  private cleanCount = 0;
  private node: JsonNode;
  private readonly origin: Origin;
  private readonly keepsTypes: boolean;
  private readonly spread: FindingSpread | undefined;

  constructor(
    private readonly json: string,
    root: JsonNode,
    private readonly editor: TextEditor,
    private readonly outer: Origin,
    private readonly layer: number,
  ) {
    this.node = root;
    this.spread = outer.found && new FindingSpread(json, outer.found);
    let origin = outer.isCut ? { ...outer, isCut: false } : outer;
    if (outer.found) origin = { ...origin, found: undefined };
    this.origin = outer.isUnknown ? origin : { ...origin, path: () => this.pathOf(this.node) };
    if (outer.isInput && layer > 0 && root.size > 0 && !outer.isUnknown) this.origin.isFixture = true;
    this.keepsTypes = outer.hasSchema === true && layer === 0;
    if (root.size > MANY_VALUES) this.clean = new Map();
  }

  *run(outerLabel: string | undefined): Work<Splice[]> {
    const root = this.node;
    const levels: Level[] = [];
    for (let node: JsonNode | undefined = root; node !== undefined; ) {
      const label = node === root ? outerLabel : this.visitKey(node, levels.at(-1)!);
      this.node = node;
      const isScalar = node.type === 'string' || node.type === 'number';
      if (node.type === 'string' && node.isBulky) yield* node.readingText();
      const rest = isScalar ? this.visitScalar(node, label) : undefined;
      if (rest !== undefined) yield* rest;
      const blank = this.origin.isUnknown && node.key !== undefined ? tokensAt(node)?.blank : undefined;
      if (blank !== undefined) this.blanks.push({ start: node.start, end: node.end, replacement: blank });
      if (isDue(isScalar ? node.end - node.start : 0)) yield;
      let next: JsonNode | undefined = node.first;
      if (next !== undefined)
        levels.push({ label, keys: node.type === 'object' ? new ObjectKeys() : undefined });
      for (let at: JsonNode = node; next === undefined && at !== root; at = at.parent!) {
        next = at.next;
        if (next === undefined) levels.pop();
      }
      node = next;
    }
    if (this.edits.length === 0 || this.blanks.length === 0) return this.edits;
    // Stable, so a list comes before the edits inside it, which then only remove.
    return [...this.blanks, ...this.edits].sort((a, b) => a.start - b.start);
  }

  /** Returns the member's label. */
  private visitKey(member: JsonNode, { label, keys }: Level): string | undefined {
    if (keys === undefined) return labelOf(member, label);
    this.node = member.parent!;
    const { name, hasFinding } = keys.add(
      member.key!,
      this.editor,
      this.originOf(member.keyStart, member.keyEnd),
    );
    if (name !== member.key)
      this.edits.push({ start: member.keyStart, end: member.keyEnd, replacement: this.quoted(name, member) });
    return labelOf(member, label, hasFinding);
  }

  private originOf(start: number, end: number): Origin {
    const found = this.spread?.within(start, end);
    return found === undefined ? this.origin : { ...this.origin, found };
  }

  /** A key that is cut off stays open. */
  private quoted(name: string, { keyEnd, keyStart }: JsonNode): string {
    const isOpen = keyEnd === keyStart + 1 || this.json[keyEnd - 1] !== '"';
    return JSON.stringify(name).slice(0, isOpen ? -1 : undefined);
  }

  /** Returns what is left to do, for the few values that take more than a step. */
  private visitScalar(node: JsonNode, label: string | undefined): Work | undefined {
    const { editor } = this;
    const isString = node.type === 'string';
    const origin = this.endsInCut(node)
      ? { ...this.origin, isCut: true }
      : this.originOf(node.start, node.end);
    const text = isString ? node.text : node.raw;
    if (origin.isUnknown && !isText(node, label)) return undefined;
    const mediaType = mediaTypeBeside(node);
    const clean = origin.isCut || origin.found || mediaType !== undefined ? undefined : this.clean;
    if (clean?.get(label)?.has(text)) return undefined;
    if (isString && (mediaType !== undefined || !isShortText(text)))
      return this.visitingString(node, label, mediaType, origin, clean !== undefined);
    const { hits } = editor;
    const edits = isString ? editor.editText(text, label, origin, 'string') : undefined;
    const quoted = isString ? undefined : editNumber(text, label, editor, origin);
    const replacement = this.keepsTypes && quoted !== undefined ? keepNumber(quoted) : quoted;
    if (replacement !== undefined) this.edits.push({ start: node.start, end: node.end, replacement });
    if (clean !== undefined && editor.hits === hits) this.noteClean(text, label);
    return edits?.length ? this.adding(node, edits) : undefined;
  }

  private *visitingString(
    node: JsonNode,
    label: string | undefined,
    mediaType: string | undefined,
    origin: Origin,
    notesClean: boolean,
  ): Work {
    const { editor } = this;
    const { hits } = editor;
    const edits = yield* editingString(node.text, label, mediaType, editor, origin, this.layer, node.isCut);
    if (notesClean && editor.hits === hits) this.noteClean(node.text, label);
    if (edits.length > 0) yield* this.adding(node, edits);
  }

  private noteClean(text: string, label: string | undefined): void {
    const clean = this.clean!;
    if (this.cleanCount++ < MANY_VALUES) clean.set(label, (clean.get(label) ?? new Set<string>()).add(text));
  }

  private endsInCut(node: JsonNode): boolean {
    const { isCut, isInput } = this.outer;
    if (isCut === undefined) return false;
    // A server may close the JSON of a call that it has cut off.
    if (isCut && (node.parent === undefined || (isInput && CLOSERS.test(this.json.slice(node.end)))))
      return true;
    if (node.parent === undefined) return node.isCut;
    return node.type === 'string' ? node.isCut : node.end === this.json.length;
  }

  /** The edits are those of the string's decoded text. */
  private *adding(node: JsonNode, decoded: Splice[]): Work {
    const { json, keepsTypes } = this;
    const staysString = keepsTypes || node.isCut || node.parent === undefined;
    const number = staysString ? undefined : restoredNumber(node.text, decoded);
    if (number !== undefined) {
      this.edits.push({ start: node.start, end: node.end, replacement: number });
      return;
    }
    const move = moverOnto(json, node.start);
    const step = bulkUnits();
    const kept = keepsTypes ? keepForm(node.text, decoded) : decoded;
    for (let at = 0; at < kept.length; at++) {
      // The way to a far edit takes several steps.
      for (let near = (kept[at - 1]?.end ?? 0) + step; near < kept[at]!.start; near += step) {
        move({ start: near, end: near, replacement: '' });
        if (isDue(step)) yield;
      }
      const edit = move(kept[at]!);
      const { start, end } = edit;
      // The spelling of the outermost document is the provider's, and no reader sees it.
      const respell = this.layer > 0 ? decoded[at]!.respell : undefined;
      const spelled = respell?.(
        json.slice(this.edits.at(-1)?.end ?? 0, start),
        json.slice(start, end),
        json[end] ?? '',
      );
      this.edits.push(respell ? { start, end, replacement: spelled ?? edit.replacement, respell } : edit);
      if (isDue()) yield;
    }
  }

  private pathOf({ parent, key, position }: JsonNode): string {
    return parent === undefined
      ? (this.outer.path?.() ?? '$')
      : this.pathOf(parent) + pathStep(key ?? position, this.editor);
  }
}

/**
 * The edits for a JSON text, or undefined if it is none. Inside a string (`layer` above 0), a bare
 * number is not JSON.
 */
export function* editingJson(
  json: string,
  editor: TextEditor,
  origin: Origin,
  layer: number,
  mayBeCut: boolean,
  label?: string,
): Work<Splice[] | undefined> {
  const isEnclosed = ENCLOSED.test(json);
  if (layer > 0 && !isEnclosed) return undefined;
  const root =
    layer > 0
      ? yield* locatingInString(json, mayBeCut)
      : yield* locatingJson({ text: json, unit: 'text' }, 0, mayBeCut && isEnclosed);
  return root && (yield* new DocumentScan(json, root, editor, origin, layer).run(label));
}

/** The same for a whole text that is parsed already. */
export const editingDocument = (root: JsonNode, editor: TextEditor, origin: Origin): Work<Splice[]> =>
  new DocumentScan(root.source.text, root, editor, origin, 0).run(undefined);

/** True if `copy` is `json` as it stands, or as `JSON.stringify` writes it. */
export function isSameJson(json: string, copy: string): boolean {
  if (json === copy) return true;
  try {
    return JSON.stringify(JSON.parse(json)) === copy;
  } catch {
    return false;
  }
}
