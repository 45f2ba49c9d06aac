// Masks a request, turn by turn. The masked form of a turn never depends on a later one.

import { applyEdits, type Splice } from '../core/edits.js';
import { CommitHorizonError } from '../core/errors.js';
import { OffsetMap, ontoEncoded } from '../core/offsets.js';
import type { Finding } from '../detect/types.js';
import type { RequestFormat, RequestRole } from '../formats/request.js';
import { lastUserText, type RequestValue, RequestWalk, type Turn } from '../formats/walk-request.js';
import { editNumber, ObjectKeys, type Origin, pathStep } from '../json/document.js';
import { mediaTypeBeside } from '../json/fields.js';
import type { JsonNode } from '../json/parser.js';
import type { Masker } from './masker.js';

export const REQUEST_CHANNEL = 'request';

/** In UTF-16 units: a longer text is no bare reply, and more of a question is no context. */
const MAX_REPLY_LENGTH = 80;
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
  readonly files: number;
  /** By the start of each string that was edited: how offsets into it move, made when first needed. */
  private readonly edited = new Map<number, { text: string; edits: Splice[]; offsets?: OffsetMap }>();
  private readonly walk: RequestWalk;
  /** The prose before the value that is being masked. */
  private earlier: JsonNode | undefined = undefined;
  /** The string that was quoted last, with the UTF-16 offset of each of its code points. */
  private quoted: { of: JsonNode; text: string; units: number[] } | undefined = undefined;

  constructor(
    root: JsonNode,
    format: Pick<RequestFormat, 'paths' | 'takesSnakeCase'>,
    private readonly masker: Masker,
  ) {
    const cleanKeys = new Set<string>();
    this.walk = new RequestWalk(
      root,
      format,
      (key) => cleanKeys.has(key) || (masker.isClean(key) && !!cleanKeys.add(key)),
    );
    if (this.walk.hasTokenIds)
      throw new CommitHorizonError('UNSCANNABLE', 'The request has token ids in place of text');
    const { turns, documents, files } = this.walk;
    for (const turn of turns) {
      const { earlier } = this;
      const mask = (): Splice[] => masker.together(() => this.maskTurn(turn, earlier));
      for (const edit of masker.turn(mask)) this.edits.push(edit);
    }
    for (const { values } of this.edits.length > 0 ? turns : [])
      for (const value of values) this.follow(value);
    this.edits.sort((a, b) => a.start - b.start);
    this.documents = documents.map((text) => this.offsetsOf(text));
    this.files = files;
  }

  /** The last user message, as the provider gets it. */
  userText(): string {
    return lastUserText(this.walk, ({ start, text }) =>
      applyEdits(text, 0, this.edited.get(start)?.edits ?? []),
    );
  }

  private maskTurn({ values }: Turn, earlier: JsonNode | undefined): Splice[] {
    this.earlier = earlier;
    const keys = new Map<JsonNode, ObjectKeys>();
    // A quote needs the edits of its text.
    const ordered = values.toSorted((a, b) => Number(a.role.is === 'quote') - Number(b.role.is === 'quote'));
    return ordered.flatMap(({ node, role, holder, label }) => {
      this.masker.holder = holder;
      if (role.is === 'key') return this.maskKey(node, keys);
      if (role.is === 'text' && node.type === 'string') {
        const question = holder === 'user' ? this.questionFor(node) : undefined;
        this.earlier = node;
        return this.maskValue(node, role, question);
      }
      if (role.is === 'quote') return this.maskQuote(node, role);
      return role.is === 'offset' || role.is === 'tokens' ? [] : this.maskValue(node, role, label);
    });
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
    if (text.slice(from, to) !== node.text) return this.maskValue(node, role, undefined);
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

  private maskKey({ key, keyStart, keyEnd, parent }: JsonNode, keys: Map<JsonNode, ObjectKeys>): Splice[] {
    if (!keys.has(parent!)) keys.set(parent!, new ObjectKeys());
    const { name } = keys.get(parent!)!.add(key!, this.masker, this.originOf(parent!));
    return name === key ? [] : [{ start: keyStart, end: keyEnd, replacement: JSON.stringify(name) }];
  }

  private maskValue(node: JsonNode, role: RequestValue['role'], label: string | undefined): Splice[] {
    const { masker } = this;
    const { start, end, type } = node;
    const origin = this.originOf(node, role.is === 'loose' ? 'words' : undefined);
    if (type === 'number') {
      const replacement = editNumber(node.raw, label, masker, origin);
      return replacement === undefined ? [] : [{ start, end, replacement }];
    }
    if (type !== 'string') {
      const { raw } = node;
      const edits = masker.editJson(raw, origin)!;
      return edits.length === 0 ? [] : [{ start, end, replacement: applyEdits(raw, 0, edits) }];
    }
    const { text } = node;
    const mediaType = role.is === 'encoded' ? 'application/json' : mediaTypeBeside(node);
    const file = mediaType === undefined ? undefined : masker.editFile(text, mediaType, origin);
    const edits = file ?? masker.editArguments(text, origin, false, role.is === 'data' ? undefined : label);
    if (role.is === 'name')
      for (const edit of edits) edit.replacement = edit.replacement.replaceAll('_', '-');
    if (edits.length > 0) this.edited.set(start, { text, edits });
    return editsOfString(node, edits);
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
