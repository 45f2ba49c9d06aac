import type { JsonNode } from '../json/node.js';
import type { Codec } from './codecs/codec.js';
import type { Outcome } from './outcome.js';

export type TextKind = 'answer' | 'reasoning' | 'tool';

/** Where a text belongs. Channel names are dotted paths, and an end names a prefix of them. */
export interface Target {
  channel: string;
  kind: TextKind;
  /** The choice. Its reasoning settles when it moves on, and its logprobs follow its texts. */
  group: string;
  /** A string or number in the frame that tells apart channels of one name, such as a part's id. */
  key?: JsonNode | undefined;
  /** It lacks its key, and so has that of the channel's latest `lane`. */
  inheritsKey?: boolean;
  /** For a call: the string in the frame that names its tool. */
  tool?: JsonNode | undefined;
  /** What a tool gave back, which no mode of its input covers. */
  isResult?: boolean;
}

/** What a note keeps: only its name, or its first or last frame. `forget` takes it back. */
export type Keep = 'name' | 'first' | 'last' | 'forget';

/**
 * After a `soft` end more text may come. After a `hard` one none does. A `part` is over too, but a value
 * may run on into the next part, so its held text waits for that. `ended parts` only ends that wait.
 * A `block` is a hard end after which the response may go on. A stream that `stops` has said nothing.
 * A `pause` is a soft end that has said nothing either.
 */
export type EndKind = 'soft' | 'hard' | 'part' | 'ended parts' | 'block' | 'stops' | 'pause';

/** What a value in a frame is. For one with no role, see unknown.ts. */
export type Role =
  /** An id, a signature or binary data. `deep` covers a value of any type. */
  | { is: 'opaque'; deep?: true }
  /** A delta. Those in different fields of one frame may repeat each other, if they name the `field`. */
  | ({
      is: 'text';
      field?: string;
      notJson?: true;
      /** It may have a signature, and so goes back as it came: no value is restored in it. */
      isSigned?: boolean;
      /** It has no index, so it belongs to the call that is under way, if any. */
      mayContinue?: boolean;
      settlesWhenIdle?: boolean | undefined;
      /** The position of its part in the frame, for citations that count from there. */
      part?: number;
    } & Target)
  /** The key that a channel's texts have from now on, if they name none. */
  | { is: 'lane'; channel: string; key: JsonNode }
  /** A tool call starts. `builtIn` names a tool of the provider's own. */
  | ({ is: 'call'; builtIn?: string } & Target)
  /** A channel's text from its start. `final` ends it; a `snapshot` stands beside deltas that go on. */
  | ({
      is: 'copy';
      final?: boolean;
      snapshot?: boolean;
      /** Its place in a list names its channel, and a server may have reordered that list. */
      mayBeMoved?: boolean;
    } & Target)
  /** Whole tool arguments, as JSON. With a channel, they repeat its deltas. */
  | {
      is: 'json';
      group: string;
      channel?: string;
      key?: JsonNode | undefined;
      tool?: JsonNode | undefined;
      /** A tool's input, and not its result or other data. With `isLaterCopy`, an earlier frame had it. */
      isInput?: boolean;
      isLaterCopy?: boolean;
      builtIn?: string;
      keyIfString?: string;
      /** A string here holds the JSON. */
      isEncoded?: true;
      /** Other frames may hold the same JSON again. */
      hasLaterCopies?: boolean;
      /** Other values of its frame may say the same. */
      isCopy?: boolean;
      /** The key that it stands under, as context. */
      label?: string | undefined;
      /** The client checks it against a schema. */
      hasSchema?: boolean;
    }
  /** A text that is whole as a rule, but may go on in the next one at its place. A result may be JSON. */
  | { is: 'part'; isResult?: boolean }
  /** What the frame says of a choice's texts. One that `isEarly` is handled before the frame's own. */
  | { is: 'outcome'; group: string; outcome: Outcome; isEarly?: true }
  /** A string that may be a copy of the answer, in a form of its own. It names no channel. */
  | { is: 'loose copy'; isInput?: boolean }
  /** The group's text as logprobs or token ids. It cannot be edited, so it becomes `blank` if the text is. */
  | { is: 'tokens'; group: string; blank: string; ids?: true; cumulative?: true }
  /**
   * The same in a field that no table knows. It goes once anything is edited. With a `joiner`, its words are
   * scanned joined too.
   */
  | { is: 'loose tokens'; blank: string; joiner?: string }
  /** The text of one token among those. */
  | { is: 'token text'; group: string }
  /** A position in a channel, in the format's `offsetUnit`. */
  | ({ is: 'offset'; edge: 'start' | 'end'; part?: number } & Target)
  /** A position in a document of the request, in code points. */
  | { is: 'source offset'; edge: 'start' | 'end'; document: number }
  /** The part of a channel between two such positions. A missing one is 0. */
  | ({ is: 'quote'; range: (JsonNode | undefined)[]; part?: number } & Target)
  | { is: 'audio' }
  /** A text file in base64. */
  | { is: 'file'; mediaType: string }
  /**
   * No string in it is a piece of a longer text. With `isRequest`, it is a copy of the request; with `isInTokens`,
   * a delta's tokens.
   */
  | { is: 'whole'; isRequest?: boolean; isInTokens?: boolean }
  /** The frame's tokens may be of the text in the next frame that is not ahead. */
  | { is: 'ahead' }
  /**
   * Ends the channels under a prefix ('' for all), after the frame's texts or, `inPlace`, between them.
   * `undo` is the JSON that makes this value no end.
   */
  | { is: 'end'; channel: string; key?: JsonNode | undefined; how?: EndKind; inPlace?: true; undo?: string }
  /** Tells `Progress` what the client has now seen. */
  | { is: 'note'; name: string; key?: JsonNode | undefined; keep: Keep };

export interface ReadOptions {
  /** The frame is a whole response. */
  whole: boolean;
  keepThinking: boolean;
  hasVault: boolean;
}

export type Roles = Role | readonly Role[] | undefined;

/** A rule must look at values only through `consult` and `field`, so that frame shapes stay sound. */
export type PathRule = Roles | ((at: JsonNode, options: ReadOptions) => Roles);

/** Rules by path: `a.b` for members, `a[]` for elements, '' for the root. */
export type Paths<Rule = PathRule> = Readonly<Record<string, Rule>>;

export interface PathTree<Rule = PathRule> {
  rule: Rule | undefined;
  members: Map<string, PathTree<Rule>>;
  elements: PathTree<Rule> | undefined;
}

/** The JSON-RPC request that a response answers. */
export interface ReplyTo {
  id: string | number;
  method?: string;
}

/** What a client has received, for an ending to build on. */
export interface Received {
  /** What a block would be for. */
  readonly concern: 'privacy' | 'safety';
  /** Frames that held JSON. */
  readonly frameCount: number;
  /** A part of a tool call's input has left, and the rest never will. */
  readonly hasHalfSentCall: boolean;
  readonly replyTo: ReplyTo | undefined;
  /** The JSON of the first frame that will not leave, or an empty object. Only its ids may be used. */
  unsent(): JsonObject;
  has(name: string): boolean;
  /** What follows the prefix in the names of the notes that have it. */
  names(prefix: string): string[];
  /** The JSON of the frame that a note kept, or an empty object. */
  frame(name: string): JsonObject;
  text(channel: string): string;
}

export type JsonObject = Record<string, unknown>;

/** A frame to write: JSON data, or a marker such as `[DONE]`, with the `fields` of `Codec.wrap`. */
export interface OutFrame {
  data: JsonObject | string;
  lines?: readonly string[];
}

export interface Failure {
  code: string;
  message: string;
}

export interface Format<Name extends string = string> {
  name: Name;
  codecs: readonly Codec[];
  /** How a stream starts that could be taken for one JSON document. */
  opening?: RegExp;
  /** The name of an SSE event with no JSON that only this format starts with. */
  openingEvent?: string;
  paths(): PathTree;
  /** True for a frame that only this format sends. Of its values, it may consult `DETECTION_KEYS`. */
  detects(root: JsonNode): boolean;
  /** True for a frame that this format sends, but others might too. */
  accepts?(root: JsonNode): boolean;
  /** For a format that carries others: the table for a response that starts with this frame. */
  variantFor?(root: JsonNode): Format;
  /** The roles of a value that `paths` has none for. */
  otherwise?(at: JsonNode): Roles;
  /** The choice that such a value belongs to, if any. */
  groupOf?(at: JsonNode): string;
  offsetUnit?: 'codePoints' | 'bytes';
  /** The table has the role `copy`. */
  hasCopies?: true;
  /** Frames have a random number of spaces before their last brace. */
  isPadded?: true;
  /** A response is one choice, whatever its groups. */
  isOneChoice?: true;
  endingsRepeatText?: true;
  /** Each frame is a whole message, and the sender may wait for a reply to it. */
  hasNoDeltas?: true;
  /** Texts are either deltas or all text so far, and nothing says which. */
  mayBeCumulative?: true;
  /** An SSE frame that clients skip, if not a comment. */
  keepAlive?: string;
  block(received: Received): OutFrame[];
  fail(received: Received, failure: Failure): OutFrame[];
}

export const OPAQUE: Role = { is: 'opaque' };
export const OPAQUE_VALUE: Role = { is: 'opaque', deep: true };
export const WHOLE: Role = { is: 'whole' };
export const END_ALL: Role = { is: 'end', channel: '' };
/** Noted by a format's last frame, after which no ending is added. `done.N` says that a choice is finished. */
export const DONE = 'done';

export const note = (name: string, keep: Keep = 'name'): Role => ({
  is: 'note',
  name,
  keep,
});

/** For the id by which a socket's message finds its response. A run takes only the messages that have the same. */
export const routingId = (at: JsonNode): Roles => [OPAQUE, { is: 'lane', channel: `${at.key}`, key: at }];

/** What a format that has only errors says of a block. */
export const blockFor = ({ concern }: Received): Failure => ({
  code: 'BLOCKED',
  message: `The response was blocked for ${concern}`,
});

export const isTextType = (mediaType: string): boolean =>
  /^\s*text\b|[/+](?:x-)?(?:json|ndjson|jsonl|xml|yaml|toml|csv|sql|javascript|sh|rtf)\b|^\s*message\//i.test(
    mediaType,
  );

/** The role of a file in base64. */
export function fileRole(mediaType: string): Role {
  if (mediaType.startsWith('audio/')) return { is: 'audio' };
  return isTextType(mediaType) ? { is: 'file', mediaType } : OPAQUE;
}

/** The same rule for several paths, given as one string with spaces between them. */
export function each<Rule = PathRule>(paths: string, rule: NoInfer<Rule>): Paths<Rule> {
  return Object.fromEntries(paths.split(' ').map((path) => [path, rule]));
}

export function under<Rule = PathRule>(prefix: string, paths: Paths<NoInfer<Rule>>): Paths<Rule> {
  const join = (path: string): string =>
    path === '' || path.startsWith('[') ? prefix + path : `${prefix}.${path}`;
  return Object.fromEntries(Object.entries(paths).map(([path, rule]) => [join(path), rule]));
}

export const stepsOf = (path: string): string[] => path.match(/\[\]|[^.[]+/g) ?? [];

/** The tree is built when it is first needed, since a process uses few of the formats. */
export function compilePaths<Rule = PathRule>(paths: () => Paths<NoInfer<Rule>>): () => PathTree<Rule> {
  return once(() => treeOf(paths()));
}

export function once<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= make();
    return value;
  };
}

function treeOf<Rule>(paths: Paths<Rule>): PathTree<Rule> {
  const newTree = (): PathTree<Rule> => ({ rule: undefined, members: new Map(), elements: undefined });
  const root = newTree();
  for (const [path, rule] of Object.entries(paths)) {
    let tree = root;
    for (const step of stepsOf(path)) {
      const next = (step === '[]' ? tree.elements : tree.members.get(step)) ?? newTree();
      if (step === '[]') tree.elements = next;
      else tree.members.set(step, next);
      tree = next;
    }
    tree.rule = rule;
  }
  return root;
}

/** The nearest element, around `at` or `at` itself, of an array that is the member `name`. */
export function elementOf(at: JsonNode, name: string): JsonNode | undefined {
  let node: JsonNode | undefined = at;
  while (node !== undefined && !(node.parent?.type === 'array' && node.parent.key === name))
    node = node.parent;
  return node;
}

export function isInside(at: JsonNode, name: string): boolean {
  return at.parent !== undefined && (at.parent.key === name || isInside(at.parent, name));
}

export function rootOf(at: JsonNode): JsonNode {
  return at.parent === undefined ? at : rootOf(at.parent);
}

/** A number that names a channel. Anything else there could carry text into findings and errors. */
export function indexIn(node: JsonNode | undefined, key: string, fallback = 0): number {
  const value = node?.field(key);
  const index = typeof value === 'string' && value !== '' ? Number(value) : value;
  return typeof index === 'number' && Number.isInteger(index) && index >= 0 && index < 1e6 ? index : fallback;
}

/** The `index` of a list's element is a part of the frame's shape already. */
export function keyed(channel: string, key: JsonNode | undefined): Pick<Target, 'channel' | 'key'> {
  const isFixed = key?.type === 'number' && key.key === 'index' && key.parent!.parent?.type === 'array';
  return isFixed ? { channel: `${channel}:${indexIn(key.parent, 'index')}` } : { channel, key };
}

export function asObject(value: unknown): JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as JsonObject) : {};
}
