// A plan is what a table makes of a frame, apart from its values: which items to handle, in which order.
// All frames of one shape share it.

import { CommitHorizonError } from '../../core/errors.js';
import type { Envelope, Line } from '../../formats/codecs/envelope.js';
import { mayBeList } from '../../formats/index.js';
import { Item, NO_SLOT } from '../../formats/item.js';
import type { Format, ReadOptions } from '../../formats/table.js';
import { mayStreamLines } from '../../formats/unknown.js';
import { type Leaf, Walk } from '../../formats/walk-response.js';
import { mayBeHistoryName } from '../../json/history-names.js';
import type { JsonNode } from '../../json/node.js';

/**
 * `own`: the format's. `error`: a provider's error. `unclaimed`: data that no format knows.
 * `alien`: lines that are no framing's. `none`: no JSON.
 */
export type Verdict = 'own' | 'error' | 'unclaimed' | 'alien' | 'none';

export interface Plan {
  format: Format;
  verdict: Verdict;
  /** In the order in which they must be handled. */
  items: readonly Item[];
  /** Those of the items that are deltas. */
  deltas: readonly Item[];
  notes: readonly Item[];
  /**
   * One of the items: tokens that may spell any text so far, and are tied to none in their frame. They wait for
   * nothing, and are emptied once a text has been edited.
   */
  spelling: Item | undefined;
  /** Where each value stands, and whether it is taken as JSON text. */
  slots: readonly { route: readonly number[]; isJson: boolean }[];
  tokenFieldCount: number;
  /** Deltas of one channel stand in several fields, so one may be a copy of another. */
  hasFieldCopies: boolean;
  isLast: boolean;
  /** It has the role `ahead`. */
  isAhead: boolean;
  /** It may have a signature, or the id of an item. */
  mayHaveNames: boolean;
  /** A second such frame adds nothing but its deltas, if its other values are the same and were clean. */
  mayRun: boolean;
  /** Nothing but line breaks and spaces. */
  isBlank: boolean;
  /** The frame's fixed texts, one a line. */
  fixedText: string;
}

/** Text with no slot that must be scanned: a key, a line or a value that a table chose by. In bytes. */
export interface FixedText {
  text: string;
  start: number;
  end: number;
  quoted: boolean;
  /** For a key: its object. */
  object?: JsonNode;
}

/** Byte offsets of a value in its frame, and of its key if that may change. */
export type Place = Pick<JsonNode, 'start' | 'end'> & Partial<Pick<JsonNode, 'keyStart' | 'keyEnd'>>;

/** A frame read in full, with the places that editing it and learning its shape need. */
export interface ParsedFrame {
  plan: Plan;
  values: string[];
  leaves: Leaf[];
  fixed: FixedText[];
  counters: Line[];
  root: JsonNode | undefined;
}

/** Finding copies among fields is quadratic in a frame's deltas. */
const MAX_DELTAS_WITH_COPIES = 1024;
/** A longer list that no format knows is one frame's data. */
const MAX_UNKNOWN_LIST_VALUES = 1000;
/** A larger frame is never split, since that sends the rest of it twice. */
const MAX_SPLIT_VALUES = 256;
/** All values that detection may choose by. A frame must read the same whether or not that has run. */
const DETECTION_KEYS = ['type', 'object', 'event', 'event_type'];

/** What tokens are tied to, in their group. */
const TIED: readonly Item['is'][] = ['text', 'copy', 'json', 'tokens', 'token text'];
/** What a frame may have beside the delta of a run. */
const REPEATABLE: readonly Item['is'][] = ['text', 'loose', 'data', 'lane'];

/** Whole values come first, so that a frame with one that cannot be judged has added to no channel. */
function phaseOf({ is, role }: Item): number {
  if (is === 'outcome') return role.isEarly ? -1 : 2.5;
  if (is === 'loose' || is === 'data' || is === 'file' || is === 'audio' || is === 'lane') return 0;
  if (role.isCopy) return 2;
  if (is === 'text' || is === 'json' || is === 'call' || role.inPlace) return 1;
  if (is === 'copy' || is === 'piece') return 2;
  return is === 'end' ? 4 : 3;
}

function hasFieldCopies(deltas: readonly Item[]): boolean {
  const fields = new Map<string, string | undefined>();
  const found = deltas.some(({ channel, role }) => {
    if (!fields.has(channel)) fields.set(channel, role.field);
    return fields.get(channel) !== role.field;
  });
  if (found && deltas.length > MAX_DELTAS_WITH_COPIES) {
    throw new CommitHorizonError(
      'LIMIT_EXCEEDED',
      `A frame repeats its text in more than ${MAX_DELTAS_WITH_COPIES} pieces`,
    );
  }
  return found;
}

function spellingAmong(items: readonly Item[]): Item | undefined {
  const tokens = items.find(({ is }) => is === 'tokens');
  if (!tokens?.role.cumulative) return undefined;
  const isTied = (item: Item): boolean =>
    item !== tokens && item.group === tokens.group && TIED.includes(item.is);
  return items.some(isTied) ? undefined : tokens;
}

const isCounter = (line: Line): boolean =>
  (line.field === 'id' || line.field === 'retry') && /^\d{1,7}$/.test(line.text);
const isContent = ({ field }: Line): boolean => field === 'data' || field === 'other';

/** Around the value stand only scalars and counts, which a client overwrites. A signature belongs to its text. */
function standsAlone(node: JsonNode): boolean {
  const { parent } = node;
  if (parent === undefined) return true;
  // A client may keep each element of such a list as a part of its own.
  if (parent.type === 'array' && parent.key === 'content') return false;
  const isHarmless = ({ key, size }: JsonNode): boolean =>
    key !== undefined && (size === 0 ? !/signature/i.test(key) : /usage|safety|filter/i.test(key));
  return (
    parent.size < MAX_SPLIT_VALUES &&
    parent.children.every((child) => child === node || isHarmless(child)) &&
    standsAlone(parent)
  );
}

/** Plain data may be a text in pieces, as it is from servers that send no JSON. */
function lineItem({ field }: Line, eventName: string | undefined): Item {
  return new Item(field === 'data' && mayStreamLines(eventName) ? 'piece' : 'loose', {
    channel: '*',
    path: `${field}:line`,
    isWhole: true,
    kind: 'answer',
    isLine: true,
  });
}

function walkFrames(
  { root, isLast, isPause }: Envelope,
  format: Format,
  verdict: Verdict,
  options: ReadOptions,
): Walk {
  const walk = new Walk(format, options);
  const isList =
    root?.type === 'array' &&
    mayBeList(format) &&
    (verdict === 'own' || root.size <= MAX_UNKNOWN_LIST_VALUES);
  for (const frame of isList ? root.children : root ? [root] : []) {
    for (const key of DETECTION_KEYS) frame.field(key);
    walk.visitFrame(frame, options.whole || verdict === 'error');
  }
  if (verdict === 'error') walk.placeOutcome('cut', '');
  if (isPause) walk.place('end', { channel: '', how: 'pause' }, undefined);
  if (isLast) walk.place('end', { channel: '' }, undefined);
  return walk;
}

/** Reads a frame by its format's table. */
export function readFrame(
  envelope: Envelope,
  format: Format,
  verdict: Verdict,
  options: ReadOptions,
): ParsedFrame {
  const { root, lines, isLast } = envelope;
  const walk = walkFrames(envelope, format, verdict, options);
  const fixed: FixedText[] = walk.unknownMembers.map(({ key, keyStart, keyEnd, parent }) => ({
    text: key!,
    start: keyStart,
    end: keyEnd,
    quoted: true,
    object: parent,
  }));
  for (const line of lines) {
    const namesType =
      line.field === 'event' && /^[a-z_.]+$/.test(line.text) && line.text === root?.field('type');
    if (!namesType && !isCounter(line) && !isContent(line)) fixed.push({ ...line, quoted: false });
  }

  const keysOf = (): Set<JsonNode | undefined> =>
    new Set(
      walk.placed.map(({ role: { key } }) =>
        key?.type === 'string' || key?.type === 'number' ? key : undefined,
      ),
    );
  let keys = keysOf();
  for (const { node, use, scope } of walk.leaves) {
    if (use !== 'loose') continue;
    if (keys.has(node)) walk.place('loose', { channel: scope!.channel }, node);
    else if (!node.consulted) walk.placeLoose(node, scope!);
  }
  keys = keysOf();
  const placedNodes = new Set(
    walk.placed.map(({ item, node }) => (item.is === 'end' || item.is === 'note' ? undefined : node)),
  );
  const slots = new Map<JsonNode | undefined, number>();
  const routes: Plan['slots'][number][] = [];
  const leaves: Leaf[] = [];
  const values: string[] = [];
  for (const { node, use } of walk.leaves) {
    if (use === 'loose' && !placedNodes.has(node)) {
      fixed.push({ text: node.text, start: node.start, end: node.end, quoted: true });
    } else if (keys.has(node) || use === 'text' || use === 'loose' || use === 'json') {
      const isJson = use === 'json' || node.type !== 'string';
      slots.set(node, values.push(isJson ? node.raw : node.text) - 1);
      routes.push({ route: node.route, isJson });
      leaves.push({ node, use: isJson ? 'json' : 'text' });
    } else if (!node.consulted) {
      leaves.push({ node, use });
    }
  }
  const isPlain = walk.placed.every(
    ({ item: { is, role } }) =>
      is === 'text' ||
      is === 'loose' ||
      is === 'data' ||
      is === 'piece' ||
      is === 'lane' ||
      role.keep === 'first',
  );
  const slotOf = (node: JsonNode | undefined): number => slots.get(node) ?? NO_SLOT;
  for (const { item, node, role } of walk.placed) {
    item.slot = slotOf(node);
    item.route = routes[item.slot]?.route ?? node?.route ?? [];
    item.keySlot = role.key && keys.has(role.key) ? slotOf(role.key) : NO_SLOT;
    item.isKey = node !== undefined && keys.has(node);
    item.toolSlot = role.tool?.type === 'string' ? slotOf(role.tool) : NO_SLOT;
    item.isSplittable = item.is === 'text' && isPlain && standsAlone(node!);
    item.rangeSlots = role.range?.map(slotOf);
  }

  const eventName = lines.find(({ field }) => field === 'event')?.text;
  const items = walk.placed.map(({ item }) => item).filter(({ is }) => is !== 'note');
  for (const [at, line] of lines.entries()) {
    if (isContent(line))
      items.push(Object.assign(lineItem(line, eventName), { slot: values.push(line.text) - 1, route: [at] }));
  }
  items.sort((a, b) => phaseOf(a) - phaseOf(b));
  const deltas = items.filter(({ is }) => is === 'text');
  const notes = walk.placed.filter(({ item }) => item.is === 'note').map(({ item }) => item);
  const mayHaveNames = walk.leaves.some(({ node }) => mayBeHistoryName(node));
  const spelling = walk.isAhead ? undefined : spellingAmong(items);
  const isRepeatable =
    items.every((item) => REPEATABLE.includes(item.is) || item === spelling) &&
    notes.every(({ role }) => role.keep === 'first' || role.keep === 'name');
  const plan: Plan = {
    format,
    verdict,
    items,
    deltas,
    notes,
    spelling,
    slots: routes,
    tokenFieldCount: items.filter(({ is }) => is === 'tokens').length,
    hasFieldCopies: hasFieldCopies(deltas),
    isLast,
    isAhead: walk.isAhead,
    mayHaveNames,
    mayRun: isRepeatable && deltas.length > 0 && verdict === 'own' && !isLast && !walk.isAhead,
    fixedText: fixed.map(({ text }) => text).join('\n'),
    isBlank: root === undefined && lines.length === 0 && !isLast,
  };
  return {
    plan,
    values,
    leaves,
    fixed,
    counters: lines.filter(isCounter),
    root,
  };
}
