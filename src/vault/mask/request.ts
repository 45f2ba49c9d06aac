// Masks a request, turn by turn. The masked form of a turn never depends on a later one.

import { applyEdits, type Splice } from '../../core/edits.js';
import { CommitHorizonError } from '../../core/errors.js';
import { OffsetMap, ontoEncoded } from '../../core/offsets.js';
import type { Finding } from '../../detect/types.js';
import { isRendered } from '../../formats/rendered.js';
import type { RequestRole } from '../../formats/request.js';
import { isBareText, readTextFile } from '../../formats/request-files.js';
import { lastUserText, type RequestValue, type RequestWalk, type Turn } from '../../formats/walk-request.js';
import { editNumber, ObjectKeys, type Origin, pathStep } from '../../json/document.js';
import { mediaTypeBeside } from '../../json/fields.js';
import { type JsonNode, locateJson } from '../../json/parser.js';
import { fitted } from './fit.js';
import type { Masker } from './masker.js';
import { maskSchema } from './schema.js';
import { areAdjacent, maskAcrossSeams, type Part } from './seams.js';

export const REQUEST_CHANNEL = 'request';

/** In UTF-16 units: a longer text is no bare reply, and more of a question is no context. */
const MAX_REPLY_LENGTH = 80;
const SIGNED_TEXT = /^(?:thinking|text|content|summary)$/;
const LAST_SENTENCE = /([^\n.?!]+?)(?: is)?[\s.?!:*]*$/;

/** One edit of all the string, in which only the edited parts are spelled anew. */
function editsOfString(node: JsonNode, edits: readonly Splice[]): Splice[] {
  if (edits.length === 0) return [];
  const { start, end, raw } = node;
  return [{ start, end, replacement: applyEdits(raw, 0, ontoEncoded(raw, 0, edits)) }];
}

export class RequestMasking {
  /** In bytes of the request, sorted. */
  readonly edits: Splice[] = [];
  /** By the number that a citation gives. Undefined for one in which nothing changed. */
  readonly documents: (OffsetMap | undefined)[];
  /** Images, sound and other files that are no text. */
  readonly files: number;
  /** The starts of those with content in the request. */
  private readonly unread = new Set<number>();
  private readonly isRendered: boolean;
  /** By the start of each string that was edited: how offsets into it move, made when first needed. */
  private readonly edited = new Map<number, { text: string; edits: Splice[]; offsets?: OffsetMap }>();
  /** The prose before the value that is being masked. */
  private earlier: JsonNode | undefined = undefined;
  /** The string that was quoted last, with the UTF-16 offset of each of its code points. */
  private quoted: { of: JsonNode; text: string; units: number[] } | undefined = undefined;

  constructor(
    private readonly walk: RequestWalk,
    private readonly masker: Masker,
  ) {
    this.isRendered = walk.format.isRendered ?? isRendered(walk.root);
    if (walk.hasTokenIds)
      throw new CommitHorizonError('UNSCANNABLE', 'The request has token ids in place of text');
    const { turns, documents, files } = this.walk;
    for (const turn of turns) {
      const { earlier } = this;
      const mask = (): Splice[] => [
        ...this.undoSigned(turn),
        ...masker.together(() => this.maskTurn(turn, earlier)),
      ];
      for (const edit of masker.turn(mask, turn)) this.edits.push(edit);
    }
    for (const { values } of this.edits.length > 0 ? turns : [])
      for (const value of values) this.follow(value);
    this.edits.sort((a, b) => a.start - b.start);
    this.documents = documents.map((text) => this.offsetsOf(text));
    this.files = files + this.unread.size;
  }

  /** The last user message, as the provider gets it. */
  userText(): string {
    return lastUserText(this.walk, ({ start, text }) =>
      applyEdits(text, 0, this.edited.get(start)?.edits ?? []),
    );
  }

  /** The texts that are never masked, since they are signed, still lose our own edits. */
  private undoSigned({ node, values }: Turn): Splice[] {
    if (node === undefined || !this.masker.hasUndos) return [];
    const masked = new Set(values.flatMap((value) => (value.role.is === 'key' ? [] : value.node.start)));
    const visit = (at: JsonNode): Splice[] => {
      if (masked.has(at.start)) return [];
      const isText = at.type === 'string' && SIGNED_TEXT.test(at.key ?? '');
      return isText ? editsOfString(at, this.masker.undo(at.text)) : at.children.flatMap(visit);
    };
    return visit(node);
  }

  private maskTurn({ values }: Turn, earlier: JsonNode | undefined): Splice[] {
    this.earlier = earlier;
    const keys = new Map<JsonNode, ObjectKeys>();
    const edits: Splice[][] = [];
    const runs: RequestValue[][] = [];
    const quotes: RequestValue[] = [];
    for (const value of values) {
      const { node, role } = value;
      this.enter(value);
      if (role.is === 'text' && node.type === 'string') {
        this.maskProse(value);
        const run = runs.at(-1);
        if (run !== undefined && areAdjacent(run.at(-1)!.node, node)) run.push(value);
        else runs.push([value]);
      } else if (role.is === 'quote') quotes.push(value);
      else edits.push(role.is === 'key' ? this.maskKey(value, keys) : this.maskOther(value));
    }
    for (const parts of runs) {
      if (parts.length > 1) this.maskSeams(parts);
      for (const { node } of parts) edits.push(editsOfString(node, this.edited.get(node.start)?.edits ?? []));
    }
    // A quote needs the edits of its text.
    for (const quote of quotes) {
      this.enter(quote);
      edits.push(this.maskOther(quote));
    }
    return edits.flat();
  }

  private enter({ role, holder }: RequestValue): void {
    const { masker } = this;
    masker.holder = holder;
    masker.leaves = role.is === 'grammar' ? 'labelled secrets' : undefined;
    // Ids and metadata are not rendered, and have to stay apart.
    masker.usesOperators = this.isRendered && (holder !== 'system' || role.is === 'text');
  }

  private maskProse({ node, holder }: RequestValue): void {
    const question = holder === 'user' ? this.questionFor(node) : undefined;
    this.earlier = node;
    const origin = this.originOf(node);
    // Our edits to an answer were made in its text, even if that is JSON.
    const edits = this.masker.hasUndos
      ? this.masker.editText(node.text, question, origin)
      : this.editsOfText(node, origin, question);
    this.note(node, edits);
  }

  private maskSeams(run: readonly RequestValue[]): void {
    const parts = run.map(
      ({ node }): Part => ({
        text: node.text,
        edits: this.edited.get(node.start)?.edits ?? [],
        origin: this.originOf(node),
      }),
    );
    this.enter(run[0]!);
    maskAcrossSeams(parts, this.masker);
    for (const [at, { node }] of run.entries()) this.note(node, parts[at]!.edits);
  }

  private maskOther({ node, role, label, limit }: RequestValue): Splice[] {
    if (role.is === 'offset' || role.is === 'tokens') return [];
    if (role.is === 'quote') return this.maskQuote(node, role);
    if (role.is === 'file') return this.maskFile(node);
    if (role.is === 'schema') return this.maskSchemaAt(node);
    const origin = this.originOf(node, role.is === 'loose' ? 'words' : undefined);
    if (node.type !== 'string') return this.maskValue(node, origin, label);
    const mediaType = role.is === 'encoded' ? 'application/json' : undefined;
    const found = this.editsOfText(node, origin, role.is === 'data' ? undefined : label, mediaType);
    const edits = limit === undefined ? found : fitted(node.text, found, limit);
    this.note(node, edits);
    return editsOfString(node, edits);
  }

  private maskFile(node: JsonNode): Splice[] {
    const origin = this.originOf(node);
    const file = readTextFile(node);
    if (file === undefined) {
      this.unread.add(node.start);
      return isBareText(node) ? this.maskValue(node, origin, undefined) : [];
    }
    const edits = this.masker.editArguments(file.text, origin, false);
    if (edits.length === 0) return edits;
    const replacement = JSON.stringify(file.write(applyEdits(file.text, 0, edits)));
    return [{ start: node.start, end: node.end, replacement }];
  }

  private maskSchemaAt(node: JsonNode): Splice[] {
    const inner = node.type === 'string' ? locateJson({ text: node.text, unit: 'text' }) : undefined;
    const edits = maskSchema(inner ?? node, (at, label) =>
      this.maskValue(at, this.originOf(inner ? node : at, 'words'), label),
    );
    return inner
      ? editsOfString(
          node,
          edits.sort((a, b) => a.start - b.start),
        )
      : edits;
  }

  /** The sentence before a short reply, if that makes a value of it. One with no digit could be any word. */
  private questionFor(reply: JsonNode): string | undefined {
    // The limit is on `raw`. `text` is never longer, and is decoded already.
    if (
      this.earlier === undefined ||
      reply.text.length > MAX_REPLY_LENGTH ||
      reply.raw.length > MAX_REPLY_LENGTH
    )
      return undefined;
    const { text } = reply;
    if (!/\d/.test(text)) return undefined;
    const question = LAST_SENTENCE.exec(this.earlier.text.slice(-MAX_REPLY_LENGTH))?.[1];
    const findings = question === undefined ? [] : this.masker.find(text, question);
    // Any sentence passes for a password.
    const isValue = ({ entity, start, end }: Finding): boolean =>
      /\d/.test(text.slice(start, end)) && !(entity === 'PASSWORD' && /\s/.test(text.slice(start, end)));
    return findings.some(isValue) ? question : undefined;
  }

  /** A quote may cut a value, or lack its context. So one that matches its source gets the source's edits. */
  private maskQuote(node: JsonNode, role: RequestRole & { is: 'quote' }): Splice[] {
    if (this.quoted?.of !== role.of) {
      const { text } = role.of;
      const units = [0];
      for (const character of text) units.push(units.at(-1)! + character.length);
      this.quoted = { of: role.of, text, units };
    }
    const { text, units } = this.quoted;
    const [from = 0, to = 0] = role.range.map((edge) => units[Number(edge?.raw)]);
    if (text.slice(from, to) !== node.text) return this.maskValue(node, this.originOf(node), undefined);
    const edits = this.edited.get(role.of.start)?.edits ?? [];
    const inside = edits
      .filter(({ start, end }) => start < to && end > from)
      .map((edit) => ({
        ...edit,
        start: Math.max(edit.start, from) - from,
        end: Math.min(edit.end, to) - from,
      }));
    return editsOfString(node, inside);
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

  private maskValue(node: JsonNode, origin: Origin, label: string | undefined): Splice[] {
    const { masker } = this;
    const { start, end, type } = node;
    if (type === 'number') {
      const replacement = editNumber(node.raw, label, masker, origin);
      return replacement === undefined ? [] : [{ start, end, replacement }];
    }
    if (type !== 'string') {
      const { raw } = node;
      const edits = masker.editJson(raw, origin)!;
      return edits.length === 0 ? [] : [{ start, end, replacement: applyEdits(raw, 0, edits) }];
    }
    return editsOfString(node, this.editsOfText(node, origin, label));
  }

  /** In the string's decoded text. */
  private editsOfText(
    node: JsonNode,
    origin: Origin,
    label: string | undefined,
    mediaType = mediaTypeBeside(node),
  ): Splice[] {
    const { text } = node;
    const file = mediaType === undefined ? undefined : this.masker.editFile(text, mediaType, origin);
    return file ?? this.masker.editArguments(text, origin, false, label);
  }

  private note({ start, text }: JsonNode, edits: Splice[]): void {
    if (edits.length > 0) this.edited.set(start, { text, edits });
    else this.edited.delete(start);
  }

  /** Offsets into a string move with it, and its logprobs are emptied. */
  private follow({ node, role }: RequestValue): void {
    const { start, end } = node;
    if (role.is === 'tokens' && role.of && this.edited.has(role.of.start))
      this.edits.push({ start, end, replacement: '[]' });
    if (role.is !== 'offset') return;
    const text = typeof role.into === 'number' ? this.walk.documents[role.into] : role.into;
    const offset = Number(node.raw);
    const moved = this.offsetsOf(text)?.toEdited(offset, role.edge) ?? offset;
    if (moved !== offset) this.edits.push({ start, end, replacement: String(moved) });
  }

  private offsetsOf(text: JsonNode | undefined): OffsetMap | undefined {
    const known = text && this.edited.get(text.start);
    if (known !== undefined) known.offsets ??= new OffsetMap(known.text, known.edits, 'codePoints');
    return known?.offsets;
  }

  private originOf(node: JsonNode, modelReads?: 'words'): Origin {
    const pathOf = ({ parent, key, position }: JsonNode): string =>
      parent === undefined ? '$' : pathOf(parent) + pathStep(key ?? position, this.masker);
    return { channel: REQUEST_CHANNEL, counted: true, path: () => pathOf(node), modelReads };
  }
}
