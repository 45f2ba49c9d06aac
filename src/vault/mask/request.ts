// Masks a request, turn by turn. The masked form of a turn never depends on a later one.

import { CodePoints } from '../../core/code-points.js';
import { applyEdits, type Splice } from '../../core/edits.js';
import { CommitHorizonError } from '../../core/errors.js';
import { firstAfter, OffsetMap } from '../../core/offsets.js';
import { rewriting } from '../../core/rewrite.js';
import { each, eachOf, isDue, type Work } from '../../core/work.js';
import type { RequestRole } from '../../formats/request.js';
import { isBareText, readingTextFile } from '../../formats/request-files.js';
import {
  isStretch,
  lastUserText,
  type RequestValue,
  type RequestWalk,
  type Turn,
} from '../../formats/walk-request.js';
import {
  editingJson,
  editNumber,
  isShortText,
  ObjectKeys,
  type Origin,
  pathStep,
} from '../../json/document.js';
import { isText, mediaTypeBeside } from '../../json/fields.js';
import type { JsonNode } from '../../json/node.js';
import { locatingJson } from '../../json/parser.js';
import { editsOfString } from '../../json/string-edits.js';
import { Rounds } from './calls.js';
import type { Earlier, Prose } from './earlier.js';
import { fitted } from './fit.js';
import type { Masker } from './masker.js';
import { askingPart, lastSentence, MAX_REPLY_LENGTH, type Question } from './questions.js';
import type { Replays } from './replays.js';
import { maskingSchema, type SchemaMasks } from './schema.js';
import { areAdjacent, maskingAcrossSeams, type Part } from './seams.js';

export const REQUEST_CHANNEL = 'request';

/** A longer text is no bare reply. An escape takes six bytes. */
const MAX_REPLY_BYTES = 6 * MAX_REPLY_LENGTH;
const MAX_STEPS = 64;
/** The next request may read so many of the last turns again. */
const MOVING_TURNS = 8;
const IDENTIFIER = /^(?!.*\d{4})[\w.$-]*$/;
const SIGNED_TEXT = /^(?:thinking|text|content|summary)$/;

export class RequestMasking {
  /** In bytes of the request, sorted. */
  readonly edits: Splice[] = [];
  /** By the number that a citation gives. Undefined for one in which nothing changed. */
  readonly documents: (OffsetMap | undefined)[] = [];
  /** The starts of the files with content in the request that is no text. */
  private readonly unread = new Set<number>();
  readonly rounds = new Rounds();
  /** By the start of each string that was edited: how offsets into it move, made when first needed. */
  private readonly edited = new Map<number, { text: string; edits: Splice[]; offsets?: OffsetMap }>();
  /** The prose before the value that is being masked. */
  private earlier: RequestValue | undefined = undefined;
  private earlierTurn: Turn | undefined = undefined;
  /** The turn has a short reply, which is read with the prose before it. */
  private hasReply = false;
  /** The turn is not among the last, and a later request may leave it out. */
  private isOld = false;
  /** By key, since most paths have the same few and each takes a scan. */
  private readonly steps = new Map<string, string>();
  /** The string that was quoted last. */
  private quoted: { of: JsonNode; text: string; points: CodePoints } | undefined = undefined;

  private constructor(
    private readonly walk: RequestWalk,
    private readonly masker: Masker,
    private readonly before: Earlier | undefined,
    private readonly replays: Replays | undefined,
  ) {}

  /** There are no `replays` if nothing is kept of the request. */
  static *of(
    walk: RequestWalk,
    masker: Masker,
    before: Earlier | undefined,
    replays: Replays | undefined,
  ): Work<RequestMasking> {
    const masking = new RequestMasking(walk, masker, before, replays);
    yield* masking.run();
    return masking;
  }

  /** Images, sound and other files that are no text. */
  get files(): number {
    return this.walk.files + this.unread.size;
  }

  /** The last that is not the system's. */
  get lastProse(): Prose | undefined {
    const { earlier } = this;
    if (earlier === undefined || earlier.holder === 'system') return undefined;
    return { text: earlier.node.text, holder: earlier.holder };
  }

  /** The last user message, as the provider gets it. */
  userText(): Work<string> {
    return lastUserText(this.walk, ({ start, text }) => rewriting(text, this.edited.get(start)?.edits ?? []));
  }

  private *run(): Work {
    const { turns, documents, hasTokenIds } = this.walk;
    const { replays } = this;
    if (hasTokenIds)
      throw new CommitHorizonError('UNSCANNABLE', 'The request has token ids in place of text');
    let left = turns.length;
    for (const turn of turns) {
      left--;
      this.rounds.enter(turn);
      if (isStretch(turn)) {
        yield* eachOf(turn.replays, (replay) => replays!.repeat(replay));
        continue;
      }
      const { earlier } = this;
      this.hasReply = false;
      replays?.start(turn);
      this.isOld = left > MOVING_TURNS && this.masker.recording !== undefined;
      const edits = yield* this.masker.turn(() => this.editsOfTurn(turn, earlier), turn);
      const { needed } = this.rounds;
      if (this.hasReply && this.earlierTurn !== undefined) needed.push([this.earlierTurn]);
      replays?.finish(turn, edits, needed);
      for (const edit of edits) this.edits.push(edit);
      if (this.earlier !== earlier) this.earlierTurn = turn;
      if (isDue()) yield;
    }
    for (const { values } of this.edits.length > 0 ? turns : [])
      for (const value of values) {
        if (value.role.is === 'tokens' || value.role.is === 'offset') yield* this.follow(value);
        if (isDue()) yield;
      }
    this.edits.sort((a, b) => a.start - b.start);
    for (const text of documents) this.documents.push(yield* this.offsetsOf(text));
  }

  private editsOfTurn(turn: Turn, earlier: RequestValue | undefined): Work<Splice[]> {
    const masking = this.masker.workingTogether(() => this.maskTurn(turn, earlier));
    return turn.node !== undefined && this.masker.hasUndos ? this.undoSigned(turn, masking) : masking;
  }

  /** The texts that are never masked, since they are signed, still lose our own edits. That comes before `masking`. */
  private *undoSigned({ node, values }: Turn, masking: Work<Splice[]>): Work<Splice[]> {
    const masked = new Set(values.flatMap((value) => (value.role.is === 'key' ? [] : value.node.start)));
    const edits: Splice[] = [];
    for (let at = node; at !== undefined; at = at.following(node!, !masked.has(at.start))) {
      const isSigned = at.type === 'string' && !masked.has(at.start) && SIGNED_TEXT.test(at.key ?? '');
      if (isSigned) edits.push(...(yield* editsOfString(at, this.masker.undo(at.text))));
      if (isDue(isSigned ? at.end - at.start : 0)) yield;
    }
    return edits.concat(yield* masking);
  }

  private *maskTurn({ values }: Turn, earlier: RequestValue | undefined): Work<Splice[]> {
    this.earlier = earlier;
    let keys: Map<JsonNode, ObjectKeys> | undefined;
    const edits: Splice[] = [];
    const add = (more: readonly Splice[]): void => {
      for (const edit of more) edits.push(edit);
    };
    const runs: RequestValue[][] = [];
    const quotes: RequestValue[] = [];
    for (const value of values) {
      const { node, role } = value;
      this.enter(value);
      this.masker.question = this.questionFor(value);
      if (role.is === 'text' && node.type === 'string') {
        this.earlier = value;
        // What an earlier run of the turn made is not kept while this one makes it again.
        this.edited.delete(node.start);
        const origin = this.originOf(node);
        // Our edits to an answer were made in its text, even if that is JSON.
        const editing = this.masker.hasUndos
          ? this.masker.editingText(node.text, undefined, origin)
          : this.editsOfText(node, origin, undefined);
        this.note(node, yield* editing);
        const run = runs.at(-1);
        if (run !== undefined && areAdjacent(run.at(-1)!.node, node)) run.push(value);
        else runs.push([value]);
      } else if (role.is === 'quote') quotes.push(value);
      else if (role.is === 'key') {
        keys ??= new Map();
        add(this.maskKey(value, keys));
      } else add(yield* this.maskOther(value));
      this.masker.question = undefined;
      if (isDue(node.end - node.start)) yield;
    }
    for (const parts of runs) {
      if (parts.length > 1) yield* this.maskSeams(parts);
      for (const { node } of parts) {
        const known = this.edited.get(node.start);
        if (known !== undefined) add(yield* editsOfString(node, known.edits));
      }
    }
    // A quote needs the edits of its text.
    for (const quote of quotes) {
      this.enter(quote);
      add(yield* this.maskOther(quote));
      if (isDue(quote.node.end - quote.node.start)) yield;
    }
    return edits;
  }

  private enter({ role, holder }: RequestValue): void {
    const { masker } = this;
    masker.holder = holder;
    masker.leaves = role.is === 'grammar' ? 'labelled secrets' : undefined;
    // Ids and metadata are not rendered, and have to stay apart.
    masker.usesOperators = this.walk.isRendered && (holder !== 'system' || role.is === 'text');
  }

  private *maskSeams(run: readonly RequestValue[]): Work {
    const parts = run.map(
      ({ node }): Part => ({
        text: node.text,
        edits: this.edited.get(node.start)?.edits ?? [],
        origin: this.originOf(node),
      }),
    );
    this.enter(run[0]!);
    yield* maskingAcrossSeams(parts, this.masker);
    for (const [at, { node }] of run.entries()) this.note(node, parts[at]!.edits);
  }

  private *maskOther({ node, role, label, limit }: RequestValue): Work<Splice[]> {
    if (role.is === 'offset' || role.is === 'tokens') return [];
    if (role.is === 'quote') return yield* this.maskQuote(node, role);
    if (role.is === 'file') return yield* this.maskFile(node);
    if (role.is === 'schema') return yield* this.maskSchemaAt(node);
    if (role.is === 'numbers') return yield* this.maskNumbers(node, label);
    const origin = this.originOf(node, role.is === 'loose' ? 'words' : undefined);
    if (node.type !== 'string') return yield* this.maskValue(node, origin, label);
    const mediaType = role.is === 'encoded' ? 'application/json' : undefined;
    const found = yield* this.editsOfText(node, origin, role.is === 'data' ? undefined : label, mediaType);
    const edits = limit === undefined ? found : fitted(node.text, found, limit);
    this.note(node, edits);
    return yield* editsOfString(node, edits);
  }

  private *maskNumbers(list: JsonNode, label: string | undefined): Work<Splice[]> {
    const edits: Splice[] = [];
    for (let at: JsonNode | undefined = list; at !== undefined; at = at.following(list)) {
      if (at.type === 'number' && isText(at, label))
        edits.push(...(yield* this.maskValue(at, this.originOf(at, 'words'), label)));
      if (isDue()) yield;
    }
    return edits;
  }

  private *maskFile(node: JsonNode): Work<Splice[]> {
    const origin = this.originOf(node);
    const file = yield* readingTextFile(node);
    if (file === undefined) {
      this.unread.add(node.start);
      return isBareText(node) ? yield* this.maskValue(node, origin, undefined) : [];
    }
    const edits = yield* this.masker.editingArguments(file.text, origin, false);
    if (edits.length === 0) return edits;
    const replacement = yield* file.writing(yield* rewriting(file.text, edits));
    return [{ start: node.start, end: node.end, replacement }];
  }

  private *maskSchemaAt(node: JsonNode): Work<Splice[]> {
    const inner = node.type === 'string' ? yield* locatingJson({ text: node.text, unit: 'text' }) : undefined;
    const edits: Splice[] = [];
    const mask: SchemaMasks = {
      value: (at, label) => this.maskValue(at, this.originOf(inner ? node : at, 'words'), label),
      // An identifier is the tool's own word, whatever known value it may look like.
      name: (text) =>
        IDENTIFIER.test(text)
          ? text
          : applyEdits(text, 0, this.masker.editText(text, undefined, this.originOf(node), 'key')),
    };
    yield* maskingSchema(inner ?? node, mask, edits);
    return inner
      ? yield* editsOfString(
          node,
          edits.sort((a, b) => a.start - b.start),
        )
      : edits;
  }

  private questionFor(value: RequestValue): Question | undefined {
    const { node, role, holder } = value;
    const { earlier, before } = this;
    const bytes = node.end - node.start;
    const round = this.rounds.of(value);
    if (round !== undefined) return round.questionFor(value, (ids) => before?.wordsOfCall(ids));
    if (holder !== 'user' || role.is !== 'text' || bytes > MAX_REPLY_BYTES) return undefined;
    const prose =
      this.lastProse ?? before?.prose ?? (earlier && { text: earlier.node.text, holder: 'system' });
    if (prose === undefined) return undefined;
    const read = (): string => {
      this.hasReply = true;
      return (prose.holder === 'assistant' ? askingPart : lastSentence)(prose.text);
    };
    return { kind: 'reply', read };
  }

  /** A quote may cut a value, or lack its context. So one that matches its source gets the source's edits. */
  private *maskQuote(node: JsonNode, role: RequestRole & { is: 'quote' }): Work<Splice[]> {
    if (this.quoted?.of !== role.of) {
      const { text } = role.of;
      this.quoted = { of: role.of, text, points: yield* CodePoints.of(text) };
    }
    const { text, points } = this.quoted;
    const [from = 0, to = 0] = role.range.map((edge) => points.toUnit(Math.max(0, Number(edge?.raw) | 0)));
    if (text.slice(from, to) !== node.text)
      return yield* this.maskValue(node, this.originOf(node), undefined);
    const edits = this.edited.get(role.of.start)?.edits ?? [];
    const inside = edits
      .slice(firstAfter(edits, from, 'end'), firstAfter(edits, to - 1, 'start'))
      .map((edit) => ({
        ...edit,
        start: Math.max(edit.start, from) - from,
        end: Math.min(edit.end, to) - from,
      }));
    return yield* editsOfString(node, inside);
  }

  private maskKey({ node, limit }: RequestValue, keys: Map<JsonNode, ObjectKeys>): Splice[] {
    const [key, parent] = [node.key!, node.parent!];
    if (!keys.has(parent)) keys.set(parent, new ObjectKeys());
    const found = this.masker.editText(key, undefined, this.originOf(parent), 'key');
    const edits = limit ? fitted(key, found, { ...limit, length: limit.keyLength ?? limit.length }) : found;
    const name = keys.get(parent)!.nameFor(key, applyEdits(key, 0, edits));
    return name === key
      ? []
      : [{ start: node.keyStart, end: node.keyEnd, replacement: JSON.stringify(name) }];
  }

  private *maskValue(node: JsonNode, origin: Origin, label: string | undefined): Work<Splice[]> {
    const { masker } = this;
    const { start, end, type } = node;
    if (type === 'number') {
      const replacement = editNumber(node.raw, label, masker, origin);
      return replacement === undefined ? [] : [{ start, end, replacement }];
    }
    if (type !== 'string') {
      const raw = yield* node.readingRaw();
      const edits = (yield* editingJson(raw, masker, origin, 0, false))!;
      return edits.length === 0 ? [] : [{ start, end, replacement: yield* rewriting(raw, edits) }];
    }
    return yield* editsOfString(node, yield* this.editsOfText(node, origin, label));
  }

  /** In the string's decoded text. */
  private editsOfText(
    node: JsonNode,
    origin: Origin,
    label: string | undefined,
    mediaType = mediaTypeBeside(node),
  ): Work<Splice[]> {
    const { masker } = this;
    return mediaType === undefined && node.source.bytes !== undefined && masker.mayCache(node)
      ? masker.editingCached(node, origin, label, this.isOld)
      : this.editingAnew(node.text, origin, label, mediaType);
  }

  private *editingAnew(
    text: string,
    origin: Origin,
    label: string | undefined,
    mediaType?: string,
  ): Work<Splice[]> {
    const { masker } = this;
    const file = mediaType === undefined ? undefined : yield* masker.editingFile(text, mediaType, origin);
    if (file !== undefined) return file;
    return isShortText(text)
      ? masker.editText(text, label, origin)
      : yield* masker.editingArguments(text, origin, false, label);
  }

  private note(node: JsonNode, edits: Splice[]): void {
    if (edits.length > 0) this.edited.set(node.start, { text: node.text, edits });
    else this.edited.delete(node.start);
  }

  /** Offsets into a string move with it, and its logprobs are emptied. */
  private *follow({ node, role }: RequestValue): Work {
    const { start, end } = node;
    if (role.is === 'tokens' && role.of && this.edited.has(role.of.start))
      this.edits.push({ start, end, replacement: '[]' });
    if (role.is !== 'offset') return;
    const text = typeof role.into === 'number' ? this.walk.documents[role.into] : role.into;
    const offset = Number(node.raw);
    const moved = (yield* this.offsetsOf(text))?.toEdited(offset, role.edge) ?? offset;
    if (moved !== offset) this.edits.push({ start, end, replacement: String(moved) });
  }

  private *offsetsOf(text: JsonNode | undefined): Work<OffsetMap | undefined> {
    const known = text && this.edited.get(text.start);
    if (known === undefined || known.offsets !== undefined) return known?.offsets;
    const offsets = new OffsetMap(known.text, [], 'codePoints');
    yield* each(known.edits, (edit) => offsets.add(known.text, edit));
    known.offsets = offsets;
    return offsets;
  }

  private stepTo(key: string | number): string {
    if (typeof key === 'number' || this.steps.size >= MAX_STEPS) return pathStep(key, this.masker);
    if (!this.steps.has(key)) this.steps.set(key, pathStep(key, this.masker));
    return this.steps.get(key)!;
  }

  private originOf(node: JsonNode, modelReads?: 'words'): Origin {
    return { channel: REQUEST_CHANNEL, counted: true, path: () => this.pathOf(node), modelReads };
  }

  private pathOf(node: JsonNode): string {
    const { parent, key } = node;
    return parent === undefined ? '$' : this.pathOf(parent) + this.stepTo(key ?? this.walk.indexOf(node));
  }
}
