// Walks a frame's JSON beside its format's table, and gives each value a use.

import {
  type Format,
  indexIn,
  type PathTree,
  type ReadOptions,
  type Role,
  type Roles,
} from '../formats/table.js';
import { isConstant, isMeasure, labelOf, laneOf, mayStream, unknownRole } from '../formats/unknown.js';
import type { JsonNode } from '../json/parser.js';
import { Item, type RoleFields } from './item.js';

/** Unknown JSON is read value by value up to these sizes. Past them it is scanned as one value. */
const MAX_UNKNOWN_VALUES = 20_000;
const MAX_SCALARS_IN_LIST = 64;
/** Past this many in a frame, strings are a list of results and not pieces of texts. */
const MAX_PIECES = 16;
/** Logprobs of this size are a whole answer's, and are not read token by token. */
const MAX_SPELLING_VALUES = 50_000;

/** A value that may differ between frames of one shape. `loose` is a string with no role. */
export interface Leaf {
  node: JsonNode;
  use: 'text' | 'loose' | 'json' | 'opaque' | 'number' | 'any';
  /** For `loose`. */
  scope?: Scope;
}

export interface Placed {
  item: Item;
  node: JsonNode | undefined;
  /** With the nodes that the item has left out. */
  role: RoleFields;
}

/** What a value inherits from those around it. */
interface Scope {
  /** The steps that the table knows, with `*` for the rest: any other key could be the model's text. */
  channel: string;
  path: string;
  label: string | undefined;
  parentLabel: string | undefined;
  isWhole: boolean;
  isRequest: boolean;
  isSpelling: boolean;
}

const USAGE = /(?:^|\.)usage(?:_?metadata)?\./i;

const isContainer = (node: JsonNode): boolean => node.type === 'object' || node.type === 'array';
const join = (path: string, step: string | number): string => (path === '' ? `${step}` : `${path}.${step}`);

export class Walk {
  readonly placed: Placed[] = [];
  readonly leaves: Leaf[] = [];
  /** Members whose keys the table does not know. */
  readonly unknownMembers: JsonNode[] = [];
  isAhead = false;
  private root: JsonNode | undefined = undefined;
  private unknownValues = 0;
  private pieces = 0;

  constructor(
    private readonly format: Format,
    private readonly options: ReadOptions,
  ) {}

  /** With `isWhole`, no unknown string in it is a piece of a longer text. */
  visitFrame(root: JsonNode, isWhole: boolean): void {
    this.root = root;
    this.visit(root, this.format.paths, {
      channel: '',
      path: '',
      label: undefined,
      parentLabel: undefined,
      isWhole,
      isRequest: false,
      isSpelling: false,
    });
  }

  place(is: Item['is'], role: RoleFields, node: JsonNode | undefined): void {
    this.placed.push({ item: new Item(is, role), node, role });
  }

  /** Call once the walk is over and it is known which strings the table chose by. */
  placeLoose(
    node: JsonNode,
    { channel, path, label, parentLabel, isWhole, isRequest, isSpelling }: Scope,
  ): void {
    const root = this.root!;
    const role: RoleFields = {
      channel: channel || '*',
      path,
      label: isRequest ? undefined : label,
      isRequest,
    };
    if (isWhole || this.pieces >= MAX_PIECES || !mayStream(label, parentLabel, root)) {
      this.place('loose', Object.assign(role, isRequest ? { path: undefined } : { isSpelling }), node);
      return;
    }
    this.pieces++;
    const group = this.format.groupOf?.(node) ?? '';
    const index = laneOf(root);
    const name = `${join(group, path)}:${index?.consulted ? index.raw : ''}`;
    this.place(
      'piece',
      { ...role, kind: 'answer', group, path: name, key: index?.consulted ? undefined : index },
      node,
    );
  }

  private visit(node: JsonNode, tree: PathTree | undefined, scope: Scope): void {
    const hasPathsBelow = node.type === 'array' ? !!tree?.elements : !!tree?.members.size;
    const roles = this.rolesOf(node, tree, hasPathsBelow);
    let use: Leaf['use'] | undefined;
    for (const role of roles === undefined ? [] : 'is' in roles ? [roles] : roles) {
      if (role.is === 'whole')
        scope = {
          ...scope,
          isWhole: true,
          isRequest: scope.isRequest || !!role.isRequest,
          isSpelling: scope.isSpelling || !!role.isSpelling,
        };
      else if (role.is === 'ahead') this.isAhead = true;
      else use = this.apply(role, node, hasPathsBelow, scope) ?? use;
    }
    if (!hasPathsBelow || !isContainer(node)) use ??= this.useOfUnknown(node, scope);
    if (use !== undefined) {
      this.leaves.push({ node, use, scope });
      return;
    }
    for (const child of node.children) {
      const known = child.key === undefined ? tree?.elements : tree?.members.get(child.key);
      if (child.key !== undefined && known === undefined) this.unknownMembers.push(child);
      this.visit(child, child.shadowed ? undefined : known, this.scopeOf(child, scope, known !== undefined));
    }
  }

  private rolesOf(node: JsonNode, tree: PathTree | undefined, hasPathsBelow: boolean): Roles {
    const roles = typeof tree?.rule === 'function' ? tree.rule(node, this.options) : tree?.rule;
    if (roles !== undefined || hasPathsBelow) return roles;
    return this.format.otherwise?.(node) ?? unknownRole(node);
  }

  private scopeOf(node: JsonNode, scope: Scope, isKnown: boolean): Scope {
    const { key, position } = node;
    const { channel, path, label, isWhole, isRequest, isSpelling } = scope;
    // In a body, the same field of a list's elements is one place, since a text may run on through them.
    const index = this.options.whole
      ? ''
      : node.get('index')?.type === 'number' && key === undefined
        ? indexIn(node, 'index')
        : position;
    return {
      channel: channel.endsWith('*') ? channel : join(channel, isKnown ? (key ?? position) : '*'),
      path: join(path, key?.slice(0, 64) ?? index),
      label: (isKnown ? key : labelOf(node)) ?? label,
      parentLabel: key === undefined ? scope.parentLabel : label,
      isWhole,
      isRequest,
      isSpelling,
    };
  }

  /** Undefined for a value with nothing to scan, or one to walk into. */
  private useOfUnknown(node: JsonNode, scope: Scope): Leaf['use'] | undefined {
    const { type, size } = node;
    this.unknownValues++;
    // As a part of the frame's shape, it is scanned once for all streams.
    if (type === 'string' && isConstant(scope.label, node.text, scope.isRequest)) node.consult();
    if (type === 'string') return 'loose';
    if (type === 'number' && (scope.isRequest || isMeasure(scope.label) || USAGE.test(scope.path)))
      return 'number';
    const isLong =
      type === 'array' &&
      (size > MAX_UNKNOWN_VALUES || (size > MAX_SCALARS_IN_LIST && !isContainer(node.first!)));
    const isPastBudget =
      size > 0 && (this.unknownValues > MAX_UNKNOWN_VALUES || size > 10 * MAX_UNKNOWN_VALUES);
    if (type !== 'number' && !isLong && !isPastBudget) return undefined;
    const { channel, label, isRequest } = scope;
    this.place('data', { channel: channel || '*', label, isRequest }, node);
    return 'json';
  }

  /** Returns the use of the node if the role takes its value. */
  private apply(role: Role, node: JsonNode, hasPathsBelow: boolean, scope: Scope): Leaf['use'] | undefined {
    const { type } = node;
    if (role.is === 'opaque') {
      if (type === 'string') return 'opaque';
      return type === 'number' ? 'number' : role.deep && isContainer(node) ? 'any' : undefined;
    }
    if (role.is === 'end' || role.is === 'note' || role.is === 'call' || role.is === 'lane') {
      this.place(role.is, role, node);
      return undefined;
    }
    if (type === 'literal') return undefined;
    switch (role.is) {
      case 'spelling': {
        if (isContainer(node) && node.size === 0) return undefined;
        const isHuge = node.size > MAX_SPELLING_VALUES;
        this.place(role.is, isHuge ? { ...role, cumulative: true } : role, node);
        if (role.ids && type === 'number') return 'number';
        return isHuge || (role.ids && type === 'array') ? 'any' : undefined;
      }
      case 'audio':
        this.place(role.is, {}, node);
        return type === 'string' ? 'opaque' : undefined;
      case 'respelling': {
        const path = this.options.whole || this.pieces++ >= MAX_PIECES ? undefined : `${scope.path}:spelling`;
        this.place(role.is, { ...role, channel: scope.channel, kind: 'answer', path }, node);
        return 'json';
      }
      case 'offset':
      case 'source offset':
      case 'json':
        if (role.is !== 'json' && type !== 'number') return undefined;
        this.place(role.is, role, node);
        return 'json';
      default:
        if (type === 'string') {
          this.place(role.is, role.is === 'file' ? { ...role, channel: scope.channel } : role, node);
          return 'text';
        }
        if (isContainer(node) && hasPathsBelow) return undefined;
        // Text of the wrong type, such as arguments that are an object, is still the model's.
        this.place(
          'json',
          {
            group: 'group' in role ? role.group : '',
            isRepeated: role.is === 'copy',
            isInput: 'kind' in role && role.kind === 'tool' && !role.isResult,
            isEcho: role.is === 'copy' && role.mayBeMoved,
            tool: 'tool' in role ? role.tool : undefined,
          },
          node,
        );
        return 'json';
    }
  }
}
