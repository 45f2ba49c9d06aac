// Ties a tool's result to the call that it answers. Providers lay these out in their own ways and name their parts
// alike, so this goes by keys.

import type { Holder } from '../../formats/request.js';
import { isStretch, type RequestValue, type Turn } from '../../formats/walk-request.js';
import { BESIDE, type JsonNode } from '../../json/node.js';
import { locateJson } from '../../json/parser.js';
import { MAX_QUESTION_LENGTH, namingPart, type Question } from './questions.js';

const ID_KEY = /^(?:(?:tool_?)?(?:call|use)_?)?id$/i;
const NAME_KEY = /^(?:tool_?)?name$/i;
/** An argument that is written or explained, and says nothing of what is read. */
const PROSE_KEY =
  /^(?:description|explanation|justification|reason|contents?|text|body|message|cwd|workdir)$/;
/** In bytes. Longer arguments are a program or a document. */
const MAX_ARGUMENTS = 4 * MAX_QUESTION_LENGTH;
/** Of the values in one round, only so many calls and results are tied. */
const MAX_VALUES = 1024;
/** In bytes. Agents send many longer results, so each is read line by line only if a call hints at a secret. */
const MAX_SHORT_RESULT = 1024;
const HINT = /pass|pwd|secret|token|key|credential|auth|ssn|phone|card/i;
/** A long result with more bare values is a listing, and each would be scanned after every word of its call. */
const MAX_ASKED = 16;

/** The words of a call that the request lacks, by its ids. */
type Elsewhere = (ids: readonly string[]) => string | undefined;

/** A call or a result. */
interface Side {
  /** Where the innermost object with its id or name starts, or else its turn. */
  start: number;
  ids: string[];
  name: string | undefined;
  nodes: JsonNode[];
  hasHint?: boolean;
}

function sideOf(node: JsonNode, turn: Turn): Side {
  const side: Side = { start: -1, ids: [], name: undefined, nodes: [node] };
  const top = turn.node?.start ?? node.start;
  for (let at = node.parent; at !== undefined && at.start >= top; at = at.parent) {
    for (const member of at.type === 'object' ? at.firstChildren(BESIDE.members) : []) {
      if (member.type !== 'string') continue;
      if (ID_KEY.test(member.key!)) side.ids.push(member.text);
      else if (NAME_KEY.test(member.key!)) side.name ??= member.text;
      else continue;
      if (side.start < 0) side.start = at.start;
    }
  }
  if (side.start < 0) side.start = top;
  return side;
}

/** The strings of a call's arguments, which may be JSON in a string. */
function argumentsIn(node: JsonNode): string[] {
  if (node.end - node.start > MAX_ARGUMENTS) return [];
  // So few brackets cannot pass the parser's limit of depth.
  const mayParse = node.type === 'string' && /^\s*\{/.test(node.text) && node.text.split(/[[{]/).length < 64;
  const root = (mayParse && locateJson({ text: node.text, unit: 'text' })) || node;
  const strings: string[] = [];
  for (let at: JsonNode | undefined = root; at !== undefined; at = at.following(root))
    if (at.type === 'string' && !PROSE_KEY.test(at.key ?? '')) strings.push(at.text);
  return strings;
}

export const wordsOfCall = (name = '', inputs: readonly JsonNode[] = []): string =>
  [name, inputs.flatMap(argumentsIn).join(' ')].join('\n');

function hasHint(call: Side): boolean {
  call.hasHint ??= HINT.test(wordsOfCall(call.name, call.nodes));
  return call.hasHint;
}

/** Calls that were made together, and the results that follow them. A result answers no call of an earlier round. */
export class Round {
  readonly turns = new Set<Turn>();
  hasResults = false;
  /** A result of the latest turn has asked for its call. */
  isNeeded = false;
  /** Most rounds are never asked, so values are only listed until one is. */
  private readonly unread: [RequestValue, Turn][] = [];
  private count = 0;
  private readonly calls: Side[] = [];
  private readonly results: Side[] = [];
  private readonly resultOf = new Map<RequestValue, Side>();

  add(value: RequestValue, turn: Turn): void {
    if (value.role.is !== 'key' && this.count++ < MAX_VALUES) this.unread.push([value, turn]);
  }

  /** What a value of a result answers. Undefined if that cannot be its label. */
  questionFor(value: RequestValue, elsewhere: Elsewhere): Question | undefined {
    const read = (): string => {
      this.isNeeded = true;
      return namingPart(this.wordsFor(value, elsewhere));
    };
    if (value.node.end - value.node.start <= MAX_SHORT_RESULT) return { kind: 'result', read };
    const words = this.wordsFor(value, elsewhere);
    // Were some of the calls left unread, a result without an id might be tied to another.
    this.isNeeded ||= this.calls.some(hasHint);
    if (!HINT.test(words)) return undefined;
    let asked = 0;
    return { kind: 'long result', read: () => (asked++ < MAX_ASKED ? read() : '') };
  }

  private wordsFor(value: RequestValue, elsewhere: Elsewhere): string {
    for (const [each, turn] of this.unread.splice(0)) this.read(each, turn);
    const result = this.resultOf.get(value);
    if (result === undefined) return '';
    const call = this.callFor(result);
    const earlier = call === undefined ? elsewhere(result.ids) : undefined;
    return earlier ?? wordsOfCall(call?.name ?? result.name, call?.nodes);
  }

  private read(value: RequestValue, turn: Turn): void {
    const sides = value.holder === 'call' ? this.calls : this.results;
    const side = sideOf(value.node, turn);
    if (sides.at(-1)?.start === side.start) sides.at(-1)!.nodes.push(value.node);
    else sides.push(side);
    this.resultOf.set(value, sides.at(-1)!);
  }

  /** Without ids, results come in the order of their calls. Some servers give all calls one id. */
  private callFor(result: Side): Side | undefined {
    const sharesId = ({ ids }: Side): boolean => ids.some((id) => result.ids.includes(id));
    const fits = this.calls.some(sharesId)
      ? sharesId
      : ({ name }: Side): boolean => result.name === undefined || name === result.name;
    const calls = this.calls.filter(fits);
    return calls[this.results.filter(fits).indexOf(result)] ?? (fits === sharesId ? calls[0] : undefined);
  }
}

/** The rounds of one request. A turn that was left unread divides them as it would if it were read. */
export class Rounds {
  private readonly all: Round[] = [];
  private readonly byResult = new Map<RequestValue, Round>();

  enter(turn: Turn): void {
    for (const round of this.byResult.values()) round.isNeeded = false;
    this.byResult.clear();
    if (isStretch(turn)) for (const holder of turn.sides) this.roundFor(holder, turn);
    for (const value of turn.values) {
      const round = this.roundFor(value.holder, turn);
      round?.add(value, turn);
      if (value.holder === 'tool') this.byResult.set(value, round!);
    }
  }

  /** For a value of the latest turn. Undefined if it is no result. */
  of(value: RequestValue): Round | undefined {
    return this.byResult.get(value);
  }

  /** Call once the latest turn is masked: the turns of each round that it cannot be read without. */
  get needed(): Iterable<Turn>[] {
    if (this.byResult.size === 0) return [];
    return [...new Set(this.byResult.values())].filter(({ isNeeded }) => isNeeded).map(({ turns }) => turns);
  }

  /** The turns of the last round that has begun in these. */
  lastIn(turns: readonly Turn[]): Iterable<Turn> {
    if (this.all.length === 0) return [];
    const given = new Set(turns);
    return this.all.findLast((round) => [...round.turns].some((turn) => given.has(turn)))?.turns ?? [];
  }

  private roundFor(holder: Holder, turn: Turn): Round | undefined {
    if (holder !== 'call' && holder !== 'tool') return undefined;
    if (this.all.length === 0 || (holder === 'call' && this.all.at(-1)!.hasResults))
      this.all.push(new Round());
    const round = this.all.at(-1)!;
    round.hasResults ||= holder === 'tool';
    round.turns.add(turn);
    return round;
  }
}
