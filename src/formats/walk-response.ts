// Walks a frame's JSON beside its format's table, and gives each value a use.

import { isConstant, isMeasure, isWord } from '../json/fields.js';
import { labelOf } from '../json/labels.js';
import type { JsonNode } from '../json/node.js';
import { Item, type RoleFields } from './item.js';
import { type Outcome, outcomeOf } from './outcome.js';
import { type Format, indexIn, type PathTree, type ReadOptions, type Role, type Roles } from './table.js';
import {
  isDeltaEvent,
  isTextKey,
  isTextLabel,
  laneOf,
  mayStream,
  namesNoText,
  unknownRole,
} from './unknown.js';

/** Unknown JSON is read value by value up to these sizes. Past them it is scanned as one value. */
const MAX_UNKNOWN_VALUES = 20_000;
const MAX_SCALARS_IN_LIST = 64;
/** Past this many in a frame, strings are a list of results and not pieces of texts. */
const MAX_PIECES = 16;
/** Logprobs of this size are a whole answer's, and are not read token by token. */
const MAX_TOKEN_VALUES = 50_000;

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
  depth: number;
  label: string | undefined;
  parentLabel: string | undefined;
  isWhole: boolean;
  isRequest: boolean;
  isInTokens: boolean;
}

const USAGE = /(?:^|\.)usage(?:_?metadata)?\./i;

const isContainer = (node: JsonNode): boolean => node.type === 'object' || node.type === 'array';
const join = (path: string, step: string | number): string => (path === '' ? `${step}` : `${path}.${step}`);

/** The same for each element of a list, since a text may run on through them. */
const listPath = ({ path }: Scope): string => path.replace(/(?<=^|\.)\d+(?=\.|$)/g, '');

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
    this.visit(root, this.format.paths(), {
      channel: '',
      path: '',
      depth: 0,
      label: undefined,
      parentLabel: undefined,
      isWhole,
      isRequest: false,
      isInTokens: false,
    });
  }

  place(is: Item['is'], role: RoleFields, node: JsonNode | undefined): void {
    this.placed.push({ item: new Item(is, role), node, role });
  }

  placeOutcome(outcome: Outcome, group: string): void {
    // Otherwise a call that the frame repeats would show that the model went on after the text before.
    if (outcome === 'cut') this.place('outcome', { group, outcome, isEarly: true }, undefined);
    this.place('outcome', { group, outcome }, undefined);
  }

  /** Call once the walk is over and it is known which strings the table chose by. */
  placeLoose(node: JsonNode, scope: Scope): void {
    const { channel, label, parentLabel, isWhole, isRequest, isInTokens } = scope;
    if (isRequest) {
      this.place('loose', { channel: channel || '*', isRequest }, node);
    } else if (!isWhole && this.pieces < MAX_PIECES && mayStream(label, parentLabel, this.root!)) {
      this.pieces++;
      this.place('piece', this.inLane(node, scope, scope.path), node);
    } else if (isWhole && isTextLabel(label)) {
      const mayBeCut = isTextKey(label) && !/error/i.test(scope.path);
      this.place(
        'loose',
        { ...this.inLane(node, scope, listPath(scope)), isWhole, mayBeCut, isInTokens },
        node,
      );
    } else if (this.options.whole) {
      this.place('loose', { channel: channel || '*', label }, node);
    } else {
      const role = this.inLane(node, scope, scope.path);
      this.place('loose', { ...role, isWhole: isWhole || namesNoText(label), isInTokens }, node);
    }
  }

  /** The role of a value that may be a piece of the text at `path`. */
  private inLane(node: JsonNode, { channel, label }: Scope, path: string): RoleFields {
    const group = this.format.groupOf?.(node) ?? '';
    const { name, key } = this.options.whole ? { name: '', key: undefined } : laneOf(node);
    return {
      channel: channel || '*',
      label,
      kind: 'answer',
      group,
      path: `${join(group, path)}:${name}`,
      key,
    };
  }

  private visit(node: JsonNode, tree: PathTree | undefined, scope: Scope): void {
    const hasPathsBelow = node.type === 'array' ? !!tree?.elements : !!tree?.members.size;
    const roles = this.rolesOf(node, tree, hasPathsBelow);
    const outcome = scope.isRequest ? undefined : outcomeOf(node, scope.depth);
    if (outcome !== undefined) this.placeOutcome(outcome, this.format.groupOf?.(node) ?? '');
    let use: Leaf['use'] | undefined;
    for (const role of roles === undefined ? [] : 'is' in roles ? [roles] : roles) {
      if (role.is === 'whole')
        scope = {
          ...scope,
          isWhole: true,
          isRequest: scope.isRequest || !!role.isRequest,
          isInTokens: scope.isInTokens || !!role.isInTokens,
        };
      else if (role.is === 'ahead') this.isAhead = true;
      else if (role.is === 'outcome') this.placeOutcome(role.outcome, role.group);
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
    const { channel, path, label, isWhole, isRequest, isInTokens } = scope;
    const index =
      key === undefined && node.get('index')?.type === 'number' ? indexIn(node, 'index') : position;
    return {
      channel: channel.endsWith('*') ? channel : join(channel, isKnown ? (key ?? position) : '*'),
      path: join(path, key?.slice(0, 64) ?? index),
      depth: scope.depth + 1,
      label: (isKnown ? key : labelOf(node, label)) ?? label,
      parentLabel: key === undefined ? scope.parentLabel : label,
      isWhole,
      isRequest,
      isInTokens,
    };
  }

  /** Undefined for a value with nothing to scan, or one to walk into. */
  private useOfUnknown(node: JsonNode, scope: Scope): Leaf['use'] | undefined {
    const { type, size } = node;
    this.unknownValues++;
    // As a part of the frame's shape, it is scanned once for all streams.
    if (type === 'string' && (scope.isRequest ? isWord(node.text) : isConstant(scope.label, node.text)))
      node.consult();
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
    const mayBePiece = type === 'number' && !scope.isWhole && isTextLabel(label);
    const role = mayBePiece ? this.inLane(node, scope, scope.path) : { channel: channel || '*', label };
    const isText = mayBePiece && (/^(?:text|content)$/.test(label!) || isDeltaEvent(this.root!));
    this.place('data', { ...role, isRequest, isText }, node);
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
      case 'tokens': {
        if (isContainer(node) && node.size === 0) return undefined;
        const isHuge = node.size > MAX_TOKEN_VALUES;
        if (role.ids && !role.cumulative && !isHuge && (type === 'number' || type === 'array')) {
          this.place(role.is, { ...role, isRaw: true }, node);
          return 'json';
        }
        this.place(role.is, isHuge ? { ...role, cumulative: true } : role, node);
        return isHuge || (role.ids && type === 'array') ? 'any' : undefined;
      }
      case 'audio':
        this.place(
          role.is,
          { isWhole: scope.isWhole || type !== 'string', blank: type === 'string' ? '""' : 'null' },
          node,
        );
        return type === 'string' ? 'opaque' : undefined;
      case 'file':
      case 'part':
      case 'loose copy': {
        if (type !== 'string') return this.applyToOtherType(role, node, hasPathsBelow);
        const is = role.is !== 'part' ? role.is : role.isResult ? 'piece' : 'loose';
        const lane = this.inLane(node, scope, role.is === 'file' ? scope.path : listPath(scope));
        this.place(
          is,
          { ...role, ...lane, mayBeCut: true, isWhole: role.is !== 'part' && scope.isWhole },
          node,
        );
        return 'text';
      }
      case 'loose tokens': {
        const path = this.options.whole || this.pieces++ >= MAX_PIECES ? undefined : `${scope.path}:tokens`;
        const label = node.key && scope.label;
        this.place(role.is, { ...role, channel: scope.channel, kind: 'answer', path, label }, node);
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
          this.place(role.is, role, node);
          return 'text';
        }
        // A piece of text that is all digits may be written as a number.
        if (type === 'number' && role.is === 'text' && !this.options.whole) {
          this.place(role.is, { ...role, isRaw: true }, node);
          return 'json';
        }
        return this.applyToOtherType(role, node, hasPathsBelow);
    }
  }

  /** Text of the wrong type, such as arguments that are an object, is still the model's. */
  private applyToOtherType(role: Role, node: JsonNode, hasPathsBelow: boolean): Leaf['use'] | undefined {
    // The strings inside a delta may be pieces of its text.
    if (isContainer(node) && (hasPathsBelow || (role.is === 'text' && role.kind !== 'tool')))
      return undefined;
    this.place(
      'json',
      {
        group: 'group' in role ? role.group : '',
        hasLaterCopies: role.is === 'copy',
        isInput: 'kind' in role && role.kind === 'tool' && !role.isResult,
        isLaterCopy: role.is === 'copy' && role.mayBeMoved,
        tool: 'tool' in role ? role.tool : undefined,
      },
      node,
    );
    return 'json';
  }
}
