// Walks a request's JSON beside its table, and lists the values that may change, turn by turn.

import { isUtf8 } from 'node:buffer';
import { asBuffer, Transcoder } from '../core/decode.js';
import { CommitHorizonError } from '../core/errors.js';
import { asWork, isDue, type Work } from '../core/work.js';
import { isFile, isReadByProvider, isSignedReasoning, isText } from '../json/fields.js';
import { labelOf } from '../json/labels.js';
import type { JsonNode } from '../json/node.js';
import { locatingJson } from '../json/parser.js';
import { sourceOf } from './codecs/envelope.js';
import { isRendered } from './rendered.js';
import {
  FILE,
  type Holder,
  type Limit,
  type RequestRole,
  type RequestRule,
  type RequestTable,
} from './request.js';
import { contentOf } from './request-files.js';
import { settingRole } from './request-settings.js';
import type { PathTree } from './table.js';

/**
 * A value that the table does not list is `loose`, and has its key as context. A `key` is that of its node.
 * `numbers` is a long list of loose numbers, which would take too much memory one by one.
 */
export interface RequestValue {
  node: JsonNode;
  role: RequestRole | { is: 'loose' | 'key' | 'numbers' };
  holder: Holder;
  label: string | undefined;
  limit: Limit | undefined;
}

export interface Turn {
  by: Holder;
  /** Undefined for the tools, and for what stands in no turn. */
  node?: JsonNode;
  values: RequestValue[];
  /** It holds more than texts of its own, such as a file or a document, or stands in another turn. */
  isEntangled?: true;
}

/** What of its scope's remembered values a turn was masked with. */
export interface MemoryBasis {
  /** The copy of their log, and how many late lines that had. */
  copy: number;
  late: number;
  /** With any limit on the log from the one to the other, the turn has the same values. */
  least: number;
  most: number;
  /** For a turn of a signed response: the store that had no edits of ours to it. */
  store: number | undefined;
}

/** A turn that was left out of what is parsed, and so has no node and no `values`. Offsets are bytes of all the request. */
export interface SkippedTurn extends Turn {
  /** Where its values stand. */
  written: readonly { start: number; end: number; holder: Holder }[];
  /** Undefined if it was read with no memory. */
  basis: MemoryBasis | undefined;
}

/** Such turns in a row, which the walk lists as one. It is `by` the author of the last. */
export interface Stretch extends Turn {
  readonly start: number;
  readonly end: number;
  readonly turns: readonly SkippedTurn[];
  /** Calls and results as they take turns in it. */
  readonly sides: readonly Holder[];
  /** For each turn that masking does something to: its line among the conversation's replays, and where it starts. */
  readonly replays: readonly { line: number; start: number }[];
  /** Pairs of a start and an end: what may be a placeholder's code. */
  readonly codes: readonly number[];
}

export const isSkipped = (turn: Turn): turn is SkippedTurn => 'written' in turn;
export const isStretch = (turn: Turn): turn is Stretch => 'turns' in turn;

/** Where a value's JSON stands. */
export const rangeOf = ({ node, role }: RequestValue): [start: number, end: number] =>
  role.is === 'key' ? [node.keyStart, node.keyEnd] : [node.start, node.end];

interface Scope {
  turn: Turn;
  holder: Holder;
  label: string | undefined;
  limit: Limit | undefined;
  settings: 'tools' | 'options' | undefined;
}

/** An object or array whose members are being visited. */
interface Level {
  next: JsonNode | undefined;
  tree: PathTree<RequestRule> | undefined;
  scope: Scope;
  isProse: boolean;
  isClosed: boolean;
  /** The items so far that a list had, and that what is parsed lacks. */
  missing: number;
}

export interface RequestJson {
  /** With its byte order mark, if it has one. Offsets are its bytes. */
  utf8: Buffer;
  /** Gives an edited text in the request's own encoding. */
  encode(utf8: Buffer): Uint8Array;
}

const MARK = '\xef\xbb\xbf';
const LOOSE = { is: 'loose' } as const;
const KEY = { is: 'key' } as const;
const NUMBERS = { is: 'numbers' } as const;
const MANY_NUMBERS = 4096;
/** The values that are listed, and the objects and arrays around them. Each takes some 300 bytes while it is masked. */
const MAX_HELD_NODES = 400_000;
const TEXT_ROLES: readonly string[] = ['text', 'loose', 'data', 'key'];
const WORD = /^[A-Za-z_]*$/;

const toCamelCase = (key: string): string =>
  key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());

export function* parsingRequest(utf8: Uint8Array): Work<JsonNode> {
  if (isDue(utf8.length)) yield;
  const source = sourceOf(utf8);
  if (isDue(utf8.length)) yield;
  const start = source.text.startsWith(MARK) ? MARK.length : 0;
  const root = yield* locatingJson(source, start);
  if (root !== undefined) return root;
  throw /^\s*[{[]/.test(source.text.slice(start))
    ? new CommitHorizonError('MALFORMED_FRAME', 'The request is broken JSON')
    : new CommitHorizonError('UNSCANNABLE', 'The request is not JSON');
}

export function decodeRequest(bytes: Uint8Array, contentType?: string): RequestJson {
  const transcoder = new Transcoder(contentType, true);
  const [most, rest] = [transcoder.push(bytes), transcoder.push()];
  const utf8 = rest.length === 0 ? asBuffer(most) : Buffer.concat([most, rest]);
  if (!isUtf8(utf8)) throw new CommitHorizonError('UNSCANNABLE', 'The request is not UTF-8 text');
  return { utf8, encode: (edited) => transcoder.encodeBack(edited) };
}

const scopeOfTurn = (turn: Turn, holder: Holder): Scope => ({
  turn,
  holder,
  label: undefined,
  limit: undefined,
  settings: undefined,
});

const isNumberList = ({ type, size, source, start, end }: JsonNode): boolean =>
  type === 'array' && size >= MANY_NUMBERS && !source.text.slice(start, end).includes('"');

/** A string there has no label, whatever stands beside it. */
function isAlwaysProse({ rule, elements }: PathTree<RequestRule>): boolean {
  if (elements !== undefined) return rule === undefined && isAlwaysProse(elements);
  return typeof rule === 'object' && rule.is === 'text';
}

function unlistedRole(node: JsonNode, { settings }: Scope): RequestRole | undefined {
  if (isFile(node)) return FILE;
  return settings && settingRole(node);
}

interface Skipped {
  /** The turns that a literal stands for, if any. */
  stretchAt(node: JsonNode): Stretch | undefined;
}

export class RequestWalk {
  /** The files that have no content in the request. */
  files = 0;
  hasTokenIds = false;
  readonly isRendered: boolean;
  /** The text of each document that a citation may point into, if it has one. */
  readonly documents: (JsonNode | undefined)[] = [];
  private readonly tools: Turn = { by: 'system', values: [] };
  private readonly first: Turn[] = [];
  /** The conversation, in the order of the text. */
  readonly later: Turn[] = [];
  /** What the model reads before that: the nodes of the tools and the first turns. */
  readonly leading: JsonNode[] = [];
  /** What stands in no turn may differ from one request to the next, so it comes last. */
  private readonly rest: Turn = { by: 'system', values: [] };
  private readonly levels: Level[] = [];
  /** By their start, the items that follow a stretch: their index in the list as it was sent. */
  private readonly indexes = new Map<number, number>();
  private heldNodes = 0;
  /** Of the latest value. A node that starts no later is counted already. */
  private lastStart = -1;

  private constructor(
    readonly root: JsonNode,
    readonly format: RequestTable,
    private readonly isClean: (key: string) => boolean,
    private readonly skipped: Skipped | undefined,
  ) {
    this.isRendered = format.isRendered ?? isRendered(root);
  }

  /** A key that is a plain word and passes `isClean` belongs to the request's structure. */
  static *of(
    root: JsonNode,
    format: RequestTable,
    isClean: (key: string) => boolean,
    skipped?: Skipped,
  ): Work<RequestWalk> {
    const walk = new RequestWalk(root, format, isClean, skipped);
    const { levels } = walk;
    walk.visit(root, format.paths(), scopeOfTurn(walk.rest, 'user'), false);
    while (levels.length > 0) {
      const level = levels[levels.length - 1]!;
      const child = level.next;
      if (child === undefined) {
        levels.pop();
        continue;
      }
      level.next = child.next;
      if (child.type === 'string' && child.isBulky) yield* child.readingText();
      walk.visitChild(child, level);
      if (isDue(child.type === 'string' ? child.end - child.start : 0)) yield;
    }
    return walk;
  }

  /** In the order in which the model reads them, whatever the order of the keys. */
  get turns(): Turn[] {
    return [this.tools, ...this.first, ...this.later, this.rest];
  }

  /** Its place in a list of the request, with the turns that were left out. */
  indexOf({ start, position }: JsonNode): number {
    return this.indexes.get(start) ?? position;
  }

  private visit(
    node: JsonNode,
    tree: PathTree<RequestRule> | undefined,
    outer: Scope,
    isClosed: boolean,
  ): void {
    if (node.type === 'literal') return;
    const listed = typeof tree?.rule === 'function' ? tree.rule(node) : tree?.rule;
    const role = listed ?? (isClosed ? undefined : unlistedRole(node, outer));
    const scope = this.scopeOf(node, role, outer);
    if (role?.is === 'document' || role?.is === 'file') scope.turn.isEntangled = true;
    if (role?.is === 'document') this.documents.push(role.text);
    if (role?.is === 'file') {
      this.visitFile(node, scope);
      return;
    }
    if (role?.is === 'never' && role !== tree?.rule) return;
    const takesString =
      (role?.is === 'grammar' || role?.is === 'encoded' || role?.is === 'quote') && node.type === 'string';
    if (
      role?.is === 'data' ||
      role?.is === 'schema' ||
      role?.is === 'tokens' ||
      takesString ||
      (role?.is === 'offset' && node.type === 'number')
    ) {
      this.add(node, role, scope);
      return;
    }
    const closes = role === undefined ? isClosed : role.is === 'never';
    // One value may stand for a list of it.
    if (node.type !== 'array' && tree?.elements !== undefined) this.visit(node, tree.elements, scope, closes);
    else if (node.type === 'object' || node.type === 'array')
      this.visitChildren(node, tree, role, scope, closes);
    else if (!closes) this.visitScalar(node, role?.is === 'text' || role?.is === 'turn', scope);
  }

  private visitChildren(
    node: JsonNode,
    tree: PathTree<RequestRule> | undefined,
    role: RequestRole | undefined,
    scope: Scope,
    isClosed: boolean,
  ): void {
    if (role === undefined && isSignedReasoning(node)) return;
    const isProse = role?.is === 'text' || role?.is === 'turn';
    const isLoose = role === undefined && tree === undefined && !isClosed && scope.settings === undefined;
    if (isLoose && isNumberList(node)) this.add(node, NUMBERS, scope);
    else this.levels.push({ next: node.first, tree, scope, isProse, isClosed, missing: 0 });
  }

  private visitChild(child: JsonNode, level: Level): void {
    const { tree, scope, isProse, isClosed } = level;
    const { key } = child;
    if (key === undefined) {
      const stretch = child.type === 'literal' ? this.skipped?.stretchAt(child) : undefined;
      if (stretch !== undefined) {
        this.later.push(stretch);
        level.missing += stretch.turns.length - 1;
        return;
      }
      if (level.missing > 0) this.indexes.set(child.start, child.position + level.missing);
      this.hasTokenIds ||= isProse && child.type === 'number';
      if (isClosed && !tree?.elements) return;
      const label = tree === undefined ? labelOf(child, scope.label) : scope.label;
      this.visit(child, tree?.elements, label === scope.label ? scope : { ...scope, label }, isClosed);
      return;
    }
    const known = tree?.members.get(this.format.takesSnakeCase ? toCamelCase(key) : key);
    if (known === undefined && isClosed) return;
    if (known === undefined && !(WORD.test(key) && this.isClean(key))) this.add(child, KEY, scope);
    if (known !== undefined && child.type === 'string' && isAlwaysProse(known))
      this.visit(child, known, scope, isClosed);
    else {
      const label = labelOf(child, known === undefined ? scope.label : undefined);
      this.visit(child, known, { ...scope, label }, isClosed);
    }
  }

  private visitFile(node: JsonNode, scope: Scope): void {
    const content = contentOf(node);
    if (content === undefined) this.files++;
    else this.add(content, FILE, scope);
  }

  private visitScalar(node: JsonNode, isProse: boolean, scope: Scope): void {
    const isInList = node.parent?.type === 'array';
    if (isProse && node.type === 'number' && isInList) this.hasTokenIds = true;
    else if (isProse) this.add(node, { is: 'text' }, { ...scope, label: undefined });
    else if (isText(node, scope.label) && !isReadByProvider(node, scope.label)) this.add(node, LOOSE, scope);
  }

  private scopeOf(node: JsonNode, role: RequestRole | undefined, scope: Scope): Scope {
    if (role === undefined) return scope;
    // The answer has to repeat the values that its schema lists, so they are restored there.
    if (role.is === 'schema') return scope.settings === 'tools' ? scope : { ...scope, holder: 'user' };
    if (role.is === 'limited')
      return { ...scope, holder: role.by ?? scope.holder, limit: role.limit, settings: undefined };
    if (role.is === 'settings') {
      const turn = role.isFirst ? this.tools : scope.turn;
      if (turn !== scope.turn) this.leading.push(node);
      scope.turn.isEntangled = true;
      // What stands in a message is its author's, such as the title of a file.
      const holder = role.ofTools || turn === this.rest ? role.by : scope.holder;
      return { ...scope, turn, holder, settings: role.ofTools ? 'tools' : 'options' };
    }
    if (!('by' in role) || role.by === undefined) return scope;
    if (role.is !== 'turn') return { ...scope, holder: role.by, settings: undefined };
    const turn: Turn = { by: role.by, node, values: [] };
    (role.isFirst ? this.first : this.later).push(turn);
    if (role.isFirst) this.leading.push(node);
    if (scope.turn !== this.rest) turn.isEntangled = scope.turn.isEntangled = true;
    return scopeOfTurn(turn, role.by);
  }

  private add(node: JsonNode, role: RequestValue['role'], { turn, holder, label, limit }: Scope): void {
    for (let at: JsonNode | undefined = node; at && at.start > this.lastStart; at = at.parent)
      this.heldNodes++;
    this.lastStart = node.start;
    if (this.heldNodes > MAX_HELD_NODES)
      throw new CommitHorizonError('LIMIT_EXCEEDED', `The request has more than ${MAX_HELD_NODES} fields`);
    turn.values.push({ node, role, holder, label, limit });
    if (!TEXT_ROLES.includes(role.is)) turn.isEntangled = true;
  }
}

/** The last user message that has text. One with only a tool's result has none. */
export function* lastUserText(
  { turns }: RequestWalk,
  read = (node: JsonNode): Work<string> => asWork(() => node.text),
): Work<string> {
  for (const { values } of turns.reverse()) {
    const texts: string[] = [];
    for (const { node, role, holder } of values) {
      const text = role.is === 'text' && holder === 'user' && node.type === 'string' ? yield* read(node) : '';
      if (text !== '') texts.push(text);
      if (isDue(text.length)) yield;
    }
    if (texts.length > 0) return texts.join('\n');
  }
  return '';
}
