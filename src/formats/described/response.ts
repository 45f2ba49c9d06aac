// Makes the table of a format's responses from its description.

import type { JsonNode } from '../../json/node.js';
import { ndjson, sse } from '../codecs/codec.js';
import {
  blockFor,
  compilePaths,
  DONE,
  END_ALL,
  type Format,
  fileRole,
  keyed,
  note,
  OPAQUE_VALUE,
  type Paths,
  type ReadOptions,
  type Role,
  type Roles,
  type Target,
  WHOLE,
} from '../table.js';
import type {
  CitationRule,
  DeltaRule,
  EndRule,
  FormatDefinition,
  InChannel,
  SpellingRule,
  ToolRule,
} from './definition.js';
import { anyMatcher, ELEMENT, finder, listed, placed, ROOT, RuleList } from './paths.js';
import { dataOf, FIRST, toFrames } from './templates.js';

type Lane = Pick<Target, 'channel' | 'key' | 'inheritsKey'>;

/** Several of these may stand on one value. Of the others, the first that fits has it. */
const SHARED_ROLES: readonly Role['is'][] = ['whole', 'end', 'note', 'call', 'ahead', 'lane'];

const MAX_KEY_LENGTH = 128;

const isKey = (node: JsonNode | undefined): boolean => node?.type === 'number' || node?.type === 'string';

export const channelOfDelta = ({ channel, kind }: DeltaRule): string => channel ?? kind ?? 'answer';
export const channelOfTool = ({ channel }: ToolRule): string => channel ?? 'tool';

/** The list whose elements an end is judged in, or all of the frame. */
function anchorOf({ key }: EndRule): string {
  const path = listed(key).at(-1) ?? '';
  return path.includes(ELEMENT) ? path.slice(0, path.lastIndexOf(ELEMENT) + ELEMENT.length) : ROOT;
}

const isPosition = ({ key }: InChannel): boolean => listed(key).at(-1)?.endsWith(ELEMENT) === true;

const positionsOf = ({ parent, position }: JsonNode): number[] =>
  parent === undefined ? [] : [...positionsOf(parent), ...(parent.type === 'array' ? [position] : [])];

function laneFinder(from: string, name: string, { key }: InChannel): (at: JsonNode) => Lane {
  const keys = listed(key).map((path) => ({ find: finder(from, path), isPosition: path.endsWith(ELEMENT) }));
  const inner = keys.pop();
  return (at) => {
    // A frame's shape has the outer keys, and a hole for the inner one.
    const outer = keys.map(({ find, isPosition }) =>
      isPosition ? find(at)[0]?.position : find(at)[0]?.consult(),
    );
    const channel = [
      name,
      ...outer.map((each) => String(each).slice(0, MAX_KEY_LENGTH).replace(/[.:]/g, '_')),
    ].join('.');
    if (inner === undefined) return { channel };
    const [node] = inner.find(at);
    if (node && inner.isPosition) return { channel: `${channel}:${positionsOf(node).join('.')}` };
    return isKey(node) ? keyed(channel, node) : { channel, inheritsKey: true };
  };
}

class Table {
  private readonly rules = new RuleList<[ReadOptions], Roles>();

  constructor(private readonly definition: FormatDefinition) {
    const { rules } = this;
    for (const rule of definition.deltas ?? []) {
      this.addLane(channelOfDelta(rule), rule);
      // A list of pieces may stand for one.
      for (const path of [rule.path, rule.path + ELEMENT]) this.addDelta({ ...rule, path });
    }
    for (const rule of definition.tools ?? []) this.addTool(rule);
    for (const rule of definition.ends ?? []) this.addEnd(rule);
    for (const rule of definition.citations ?? []) this.addCitation(rule);
    for (const place of definition.copies ?? [])
      rules.add(place, ({ key }) => ({ is: 'loose copy', isInput: key === 'arguments' }));
    for (const place of definition.results ?? []) rules.add(place, () => ({ is: 'json', group: 'data' }));
    for (const place of definition.whole ?? []) rules.add(place, () => WHOLE);
    for (const place of definition.opaque ?? []) rules.add(place, () => OPAQUE_VALUE);
    for (const rule of definition.files ?? []) {
      const findType = finder(rule.path, rule.mediaType);
      rules.add(rule, (at) => fileRole(String(findType(at)[0]?.consult() ?? 'text/plain')));
    }
    for (const place of definition.spellings ?? []) {
      const { blank = 'null' } = placed<SpellingRule>(place);
      rules.add(place, () => [
        { is: 'whole', isInTokens: true },
        { is: 'tokens', group: '', blank, cumulative: true },
      ]);
    }
    this.addFrameRoles();
  }

  get paths(): Paths {
    const rolesAt = (at: JsonNode, options: ReadOptions, path: string): Roles => {
      const roles = this.rules.byPath.get(path)!.flatMap((rule) => rule(at, options) ?? []);
      const taker = roles.find(({ is }) => !SHARED_ROLES.includes(is));
      if (roles.length === 0) return undefined;
      // Several rules may name one key.
      const isFirstLane = (role: Role): boolean =>
        role.is !== 'lane' ||
        role === roles.find((other) => other.is === 'lane' && other.channel === role.channel);
      return roles.filter((role) => role === taker || (SHARED_ROLES.includes(role.is) && isFirstLane(role)));
    };
    return Object.fromEntries(
      [...this.rules.byPath.keys()].map((path) => [path, (at, options) => rolesAt(at, options, path)]),
    );
  }

  /** A text that has an end of its own settles only there. Any other settles when something else comes. */
  private targetOf(channel: string): Pick<Target, 'kind' | 'group'> {
    const { deltas = [], ends = [] } = this.definition;
    const hasEnd = ends.some((end) => (end.channel ?? channel) === channel);
    const { kind = 'answer' } = deltas.find((delta) => channelOfDelta(delta) === channel)!;
    return { kind, group: hasEnd ? channel : '' };
  }

  private addLane(name: string, rule: InChannel): void {
    const path = listed(rule.key).at(-1);
    if (path === undefined || isPosition(rule)) return;
    const laneOf = laneFinder(path, name, rule);
    this.rules.add({ path, when: rule.when }, (at) => {
      const { channel, key } = laneOf(at);
      return key && { is: 'lane', channel, key };
    });
  }

  private addDelta(rule: DeltaRule): void {
    const target = this.targetOf(channelOfDelta(rule));
    const laneOf = laneFinder(rule.path, channelOfDelta(rule), rule);
    this.rules.add(rule, (at, { whole }) => {
      // An object is not as described, so it gets the fallback.
      if (at.size > 0) return undefined;
      const text: Role = { is: 'text', settlesWhenIdle: rule.settlesWhenIdle, ...target, ...laneOf(at) };
      // A value may run on from one part of a whole response into the next.
      const isPart = whole && isPosition(rule);
      return isPart ? [text, { is: 'end', how: 'part', inPlace: true, ...laneOf(at) }] : text;
    });
  }

  private addTool(rule: ToolRule): void {
    const { when, name, delta, input } = rule;
    const add = (path: string, roles: (call: Target, at: JsonNode) => Roles): void => {
      const laneOf = laneFinder(path, channelOfTool(rule), rule);
      const findName = name === undefined ? undefined : finder(path, name);
      this.rules.add({ path, when }, (at) =>
        roles({ kind: 'tool', group: '', tool: findName?.(at)[0], ...laneOf(at) }, at),
      );
    };
    this.addLane(channelOfTool(rule), rule);
    if (delta !== undefined) add(delta, (call) => ({ is: 'text', ...call }));
    if (input !== undefined)
      add(input, (call) => [
        ...(rule.key === undefined ? [] : [{ is: 'call', ...call } as const]),
        { is: 'json', isInput: true, isEncoded: true, ...call },
      ]);
    if (name === undefined) return;
    // Where there is input beside the name, that starts the call.
    const beside = [delta, input].flatMap((path) => (path === undefined ? [] : [finder(name, path)]));
    add(name, (call, at) =>
      beside.some((find) => find(at).some(({ type }) => type !== 'literal'))
        ? undefined
        : { is: 'call', ...call },
    );
  }

  private addEnd(rule: EndRule): void {
    const { deltas = [], tools = [] } = this.definition;
    const all = new Set([...deltas.map(channelOfDelta), ...tools.map(channelOfTool)]);
    const path = anchorOf(rule);
    for (const channel of rule.channel === undefined ? all : [rule.channel]) {
      const laneOf = laneFinder(path, channel, rule);
      this.rules.add({ path, when: rule.when }, (at) => ({ is: 'end', ...laneOf(at) }));
    }
  }

  private addCitation(rule: CitationRule): void {
    const { when, channel = 'answer' } = rule;
    const add = (path: string, role: (target: Target, at: JsonNode) => Role): void => {
      const laneOf = laneFinder(path, channel, rule);
      const target = this.targetOf(channel);
      this.rules.add({ path, when }, (at) => role({ ...target, ...laneOf(at) }, at));
    };
    for (const edge of ['start', 'end'] as const)
      add(rule[edge], (target) => ({ is: 'offset', edge, ...target }));
    if (rule.text === undefined) return;
    const edges = [finder(rule.text, rule.start), finder(rule.text, rule.end)];
    add(rule.text, (target, at) => ({ is: 'quote', range: edges.map((find) => find(at)[0]), ...target }));
  }

  private addFrameRoles(): void {
    const { detect, last, ahead, block = [], fail = [] } = this.definition;
    const detects = anyMatcher(detect, true);
    // Frames of one shape must all be the format's, or none.
    this.rules.add(ROOT, (root) => void detects(root));
    if (last) this.rules.add({ path: ROOT, when: last }, () => [END_ALL, note(DONE)]);
    if (ahead) this.rules.add({ path: ROOT, when: ahead }, () => ({ is: 'ahead' }));
    if ([...block, ...fail].some((template) => dataOf(template).includes(FIRST)))
      this.rules.add(ROOT, () => note('first', 'first'));
  }
}

/** The description has passed `contradictionIn`. */
export function describedFormat<Name extends string>(
  definition: FormatDefinition & { name: Name },
): Format<Name> {
  const { name, framing, detect, citations = [], copies = [], fail = [], block = fail } = definition;
  const { offsetUnit = 'codePoints' } = definition;
  return {
    name,
    codecs: [framing === 'ndjson' ? ndjson : sse],
    paths: compilePaths(() => new Table(definition).paths),
    detects: anyMatcher(detect, false),
    ...(citations.length > 0 && offsetUnit !== 'utf16' && { offsetUnit }),
    // A citation may come after its text has ended, as a copy does.
    ...(copies.length + citations.length > 0 && { hasCopies: true }),
    block: (received) => toFrames(block, blockFor(received), received.frame('first')),
    fail: (received, failure) => toFrames(fail, failure, received.frame('first')),
  };
}
