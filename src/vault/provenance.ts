// With `responses: 'auto'`, where a value in a response came from decides whether it is redacted.

import { viewOf } from '../core/decode.js';
import { encoding, joiningBytes, toUtf8 } from '../core/rewrite.js';
import { atOnce, bulkUnits, isDue, type Work } from '../core/work.js';
import { joins } from '../detect/known-values.js';
import type { Leaving, Provenance, ToolInput } from '../detect/provenance.js';
import type { Holder } from '../formats/request.js';
import type { Stretch } from '../formats/walk-request.js';
import { ENCLOSED, locatingInString, MAX_LAYERS } from '../json/document.js';
import type { JsonNode } from '../json/node.js';
import { locateJson } from '../json/parser.js';
import { VAULT_FIELDS, type VaultOptions } from './options.js';

/** Each is searched for in all the request, so the answers are kept. */
const MAX_ANSWERS = 1024;
/** Decoding more when a response first asks would stall other streams. */
const MAX_WRITTEN_BYTES = 2 * 1024 * 1024;
/** What a socket's vault keeps of its earlier messages. */
const MAX_KEPT_BYTES = 2 * 1024 * 1024;
/** Shorter ones are joined, since each would keep a pool of buffers alive. */
const LEAST_PACK_BYTES = 8192;
/** The allocator takes a larger block from the system, whose new pages cost ten times what filling them does. */
const PIECE_BYTES = 64 * 1024;
const SEPARATOR = Buffer.alloc(1);
const COMMA = Buffer.from(',');
/** Holds the three characters on each side that show whether a value is part of a word. */
const CONTEXT_BYTES = 16;

export class RequestProvenance implements Provenance {
  /** The texts that were shown, with NUL between them. As UTF-8 they take no more than they did in the request. */
  readonly #packed: Buffer[] = [];
  /** Those that are not packed yet. Each may keep all of the request alive. */
  #short: string[] = [];
  #shortUnits = 0;
  readonly #long: string[] = [];
  /** Texts as JSON values with a comma before each. They are decoded only if a response asks. */
  #written: Uint8Array[] = [];
  /** The same for turns that were left out, with a copy of their bytes. */
  readonly #unread: { stretch: Stretch; pieces: Buffer[] }[] = [];
  #writtenBytes = 0;
  readonly #answers = new Map<string, boolean>();
  private readonly roles: readonly string[];

  constructor(
    private readonly options: Pick<
      VaultOptions,
      'restoreRoles' | 'restoreTools' | 'neverRestore'
    > /** The model has a source that the client cannot see. */,
    private readonly isPrivate: () => boolean,
  ) {
    this.roles = options.restoreRoles ?? VAULT_FIELDS.restoreRoles.default;
  }

  /** For each text of the request. A call may repeat a value of the system prompt, which shows it to no one. */
  note(text: string, holder: Holder): void {
    if (!this.shows(holder)) return;
    if (this.#answers.size > 0) this.#answers.clear();
    if (text.length > bulkUnits()) {
      this.#long.push(text);
      return;
    }
    this.#short.push(text);
    this.#shortUnits += text.length + 1;
    if (this.#shortUnits > bulkUnits()) this.packShort();
  }

  /** The same for a string as the request has it. False if it must be given as text. */
  noteWritten(json: Uint8Array, holder: Holder): boolean {
    if (!this.shows(holder)) return true;
    if (this.#writtenBytes + json.length > MAX_WRITTEN_BYTES) return false;
    if (this.#answers.size > 0) this.#answers.clear();
    this.#written.push(COMMA, json);
    this.#writtenBytes += json.length;
    return true;
  }

  /** For turns of the request, of which no text has been read. */
  *notingUnread(utf8: Buffer, stretch: Stretch): Work {
    const { start, end } = stretch;
    if (this.#writtenBytes + end - start <= MAX_WRITTEN_BYTES) {
      const pieces: Buffer[] = [];
      for (let from = start; from < end; from += PIECE_BYTES)
        pieces.push(Buffer.from(viewOf(utf8, from, Math.min(end, from + PIECE_BYTES))));
      this.#answers.clear();
      this.#unread.push({ stretch, pieces });
      this.#writtenBytes += end - start;
      if (isDue((end - start) >> 6)) yield;
      return;
    }
    for (const { written } of stretch.turns)
      for (const { start, end, holder } of written) {
        const json = viewOf(utf8, start, end);
        if (!this.noteWritten(json, holder))
          for (const text of textsIn([COMMA, json])) this.note(text, holder);
        if (isDue(json.length >> 3)) yield;
      }
  }

  /** Call once a request is masked, to let go of it. */
  *packing(): Work {
    this.packShort();
    if (this.#written.length > 1) this.#written = [yield* joiningBytes(this.#written)];
    for (const text of this.#long.splice(0)) {
      const parts: Uint8Array[] = [];
      yield* encoding(text, parts);
      this.#packed.push(yield* joiningBytes(parts));
    }
  }

  /** Between a socket's messages. A value that only the oldest of them showed then counts as new. */
  forgetOld(): void {
    this.decodeWritten();
    this.#writtenBytes = 0;
    this.packShort();
    const packed = this.#packed;
    const short = packed.splice(packed.findLastIndex(({ length }) => length >= LEAST_PACK_BYTES) + 1);
    if (short.length > 0)
      packed.push(Buffer.concat(short.flatMap((each, at) => (at === 0 ? [each] : [SEPARATOR, each]))));
    let bytes = packed.reduce((sum, { length }) => sum + length, 0);
    while (packed.length > 1 && bytes - packed[0]!.length >= MAX_KEPT_BYTES) bytes -= packed.shift()!.length;
  }

  leaves(entity: string, value: string, input: ToolInput | undefined): Leaving | undefined {
    const { restoreTools, neverRestore = [] } = this.options;
    if (neverRestore.some((name) => name.toUpperCase() === entity.toUpperCase())) return undefined;
    if (input !== undefined && restoreTools?.includes(input.tool!) === false) return undefined;
    if (this.wasShown(value)) return 'shown';
    return input === undefined || input.hasOwnMode || this.isPrivate() ? undefined : 'made up';
  }

  private shows(holder: Holder): boolean {
    return holder !== 'call' && this.roles.includes(holder);
  }

  private decodeWritten(): void {
    for (const { stretch, pieces } of this.#unread.splice(0)) {
      const bytes = Buffer.concat(pieces);
      for (const { start, end, holder } of stretch.turns.flatMap(({ written }) => written))
        if (this.shows(holder))
          this.#written.push(COMMA, viewOf(bytes, start - stretch.start, end - stretch.start));
    }
    if (this.#written.length === 0) return;
    this.#short.push(textsIn(this.#written.splice(0)).join('\0'));
  }

  private packShort(): void {
    if (this.#short.length > 0) this.#packed.push(toUtf8(this.#short));
    this.#short = [];
    this.#shortUnits = 0;
  }

  private wasShown(value: string): boolean {
    if (this.#answers.size >= MAX_ANSWERS) this.#answers.clear();
    let isShown = this.#answers.get(value);
    if (isShown === undefined) {
      this.decodeWritten();
      atOnce(this.packing());
      const bytes = Buffer.from(value);
      isShown = value !== '' && this.#packed.some((texts) => standsIn(texts, bytes, value));
      this.#answers.set(value, isShown);
    }
    return isShown;
  }
}

/** Of JSON values with a comma before each. */
function textsIn(written: readonly Uint8Array[]): string[] {
  const json = `[${Buffer.concat(written).toString('utf8', COMMA.length)}]`;
  const texts: string[] = [];
  const add = (root: JsonNode, layer: number): void => {
    for (let node: JsonNode | undefined = root; node !== undefined; node = node.following(root)) {
      if (node.key !== undefined) texts.push(node.key);
      if (node.type === 'number') texts.push(node.raw);
      if (node.type !== 'string') continue;
      // JSON in a string was read by its own strings. With no escape, those stand in it as they are.
      const { text } = node;
      const mayBeJson = layer < MAX_LAYERS && ENCLOSED.test(text) && text.includes('\\');
      const inner = mayBeJson ? atOnce(locatingInString(text, true)) : undefined;
      if (inner === undefined) texts.push(text);
      else add(inner, layer + 1);
    }
  };
  add(locateJson({ text: json, unit: 'text' })!, 0);
  return texts;
}

/** As a whole, and not as a part of a word or number. */
function standsIn(texts: Buffer, bytes: Buffer, value: string): boolean {
  for (let at = texts.indexOf(bytes); at >= 0; at = texts.indexOf(bytes, at + 1)) {
    const before = texts.toString('utf8', Math.max(0, at - CONTEXT_BYTES), at);
    const around =
      before + value + texts.toString('utf8', at + bytes.length, at + bytes.length + CONTEXT_BYTES);
    if (!joins(around, before.length) && !joins(around, before.length + value.length)) return true;
  }
  return false;
}
