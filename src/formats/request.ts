// What a table says of a request. A value that it does not list is masked unless it is plainly no text, so a
// new field of a provider's is safe from its first day.

import { detached } from '../core/detached.js';
import { isDue, type MayBeWork, resultOf, type Work } from '../core/work.js';
import type { JsonNode } from '../json/node.js';
import { each, type Failure, type JsonObject, type Paths, type PathTree } from './table.js';

/** Whose text a value stands in. A `call` is the assistant's arguments to a tool. */
export type Holder = 'system' | 'user' | 'assistant' | 'call' | 'tool';

/** What a field takes. The length is in UTF-16 units. */
export interface Limit {
  length: number;
  /** Of a key below it, if that differs. */
  keyLength?: number;
  spelling?: 'lower case' | 'hyphens';
}

export type RequestRole =
  /** It is masked as one, and never by what comes later. With `isFirst`, it comes before all others. */
  | { is: 'turn'; by: Holder; isFirst?: true }
  /** All text below is this holder's. */
  | { is: 'held'; by: Holder }
  /** A string here is prose, so its key is no context. A number here is a token id. */
  | { is: 'text' }
  /** JSON of the user's own, or a string that holds it. Its keys and numbers are masked too. */
  | { is: 'data'; by?: Holder }
  /** Placeholders here and below are written to fit. */
  | { is: 'limited'; limit: Limit; by?: Holder }
  /** Options or definitions, which go by their keys. Those that are `isFirst` are the turn before all others. */
  | { is: 'settings'; by: 'system'; ofTools?: true; isFirst?: true }
  /** A JSON Schema, or a string that holds one. */
  | { is: 'schema' }
  /** Its rules look like assignments of secrets, so a label alone makes no finding of one. */
  | { is: 'grammar' }
  /** JSON in base64. */
  | { is: 'encoded' }
  /** Nothing here changes, but for the paths below that the table lists. */
  | { is: 'never' }
  /** One that is text is masked, and any other is counted. */
  | { is: 'file' }
  /** Citations count these, and point into the `text` of each. */
  | { is: 'document'; text: JsonNode | undefined }
  /** In code points of a string of the request, or of a document by its number. */
  | { is: 'offset'; edge: 'start' | 'end'; into: JsonNode | number | undefined }
  /** The part of a string between two offsets in code points. */
  | { is: 'quote'; of: JsonNode; range: (JsonNode | undefined)[] }
  /** A string's logprobs. It is emptied if that is edited. */
  | { is: 'tokens'; of: JsonNode | undefined };

export type RequestRule = RequestRole | ((at: JsonNode) => RequestRole | undefined);
export type RequestPaths = Paths<RequestRule>;

/** The names of history that the provider keeps. */
export interface History {
  /** What the request goes on from. */
  earlier: string[];
  /** The same, but it may never have been saved, so its absence is no expiry. */
  optional: string[];
  /** What it adds to. */
  extended: string[];
  /** What it deletes. */
  removed: string[];
  /** The name of what it starts, from the response or its first frame. */
  nameIn?: ((response: JsonNode) => string | undefined) | undefined;
}

export interface HistoryRequest {
  /** In capitals. */
  method?: string | undefined;
  /** By lower-case name. */
  headers: Readonly<Record<string, string | string[] | undefined>>;
}

export interface RequestFormat<Name extends string = string> {
  name: Name;
  /** The paths of its URLs. */
  route: RegExp;
  /** No other service has such a path, so the body need not name a model. */
  isRouteEnough?: true;
  /** Work if it looks through a list, as with `history`. */
  detects(root: JsonNode): MayBeWork<boolean>;
  paths(): PathTree<RequestRule>;
  /** A key in snake case is the table's key in camel case. */
  takesSnakeCase?: true;
  /** For a format that carries others: the table for this body. */
  variantFor?(root: JsonNode): Work<RequestFormat<Name>>;
  /** The names of headers that repeat values of the body. */
  mirrors?: RegExp;
  /** `root` is undefined for a request with no body. */
  history?(root: JsonNode | undefined, path: string, request: HistoryRequest): MayBeWork<History>;
  /** Whether the model gets a source that the client cannot see. Undefined where the server always has one. */
  hasPrivateSource?(root: JsonNode): Work<boolean>;
  /** The body of an error, as the provider's clients read one. */
  refusal(failure: Failure, status: number): JsonObject;
}

/** What masking needs of a format. */
export interface RequestTable extends Pick<RequestFormat, 'paths' | 'takesSnakeCase' | 'hasPrivateSource'> {
  /** Whether the request's text is to be spoken or drawn, if more than its body is known. */
  isRendered?: boolean | undefined;
}

export const NEVER: RequestRole = { is: 'never' };
export const FILE: RequestRole = { is: 'file' };
export const PROSE: RequestRole = { is: 'text' };
export const ARGUMENTS: RequestRole = { is: 'data', by: 'call' };
export const RESULT: RequestRole = { is: 'data', by: 'tool' };
export const SYSTEM_TURN: RequestRole = { is: 'turn', by: 'system', isFirst: true };
export const USER_TURN: RequestRole = { is: 'turn', by: 'user' };
export const SCHEMA: RequestRole = { is: 'schema' };
export const SETTINGS: RequestRole = { is: 'settings', by: 'system' };
export const TOOLS: RequestRole = { is: 'settings', by: 'system', ofTools: true, isFirst: true };
/** Those that a conversation adds on its way belong to the turn that has them. */
export const LATER_TOOLS: RequestRole = { is: 'settings', by: 'system', ofTools: true };
export const SHORT_ID: RequestRole = { is: 'limited', by: 'system', limit: { length: 64 } };
export const GOOGLE_LABELS: RequestRole = {
  is: 'limited',
  by: 'system',
  limit: { length: 63, spelling: 'lower case' },
};

export const heldBy = (by: Holder): RequestRole => ({ is: 'held', by });
export const never = (paths: string): RequestPaths => each(paths, NEVER);
export const prose = (paths: string): RequestPaths => each(paths, PROSE);
export const settings = (paths: string): RequestPaths => each(paths, SETTINGS);

/** What OpenAI's APIs know a request and its user by. */
export const openaiIdPaths = (ids: string): RequestPaths => ({
  metadata: { is: 'limited', by: 'system', limit: { length: 512, keyLength: 64 } },
  user: heldBy('system'),
  ...each(ids, SHORT_ID),
});

type Names = readonly (string | undefined)[];

/** A name that is undefined is left out, and one that stands twice counts once. */
export function historyOf(
  given: Partial<Record<Exclude<keyof History, 'nameIn'>, Names>> & Pick<History, 'nameIn'>,
): History {
  const present = (names: Names = []): string[] => [
    ...new Set(names.flatMap((name) => (name ? detached(name) : []))),
  ];
  return {
    earlier: present(given.earlier),
    optional: present(given.optional),
    extended: present(given.extended),
    removed: present(given.removed),
    nameIn: given.nameIn,
  };
}

const firstIn = (list: JsonNode | undefined): JsonNode | undefined =>
  list?.type === 'array' ? list.first : undefined;

/** No node is kept, so the list may have any length. */
export function* someElement(
  list: JsonNode | undefined,
  test: (element: JsonNode) => MayBeWork<boolean>,
): Work<boolean> {
  for (let at = firstIn(list); at !== undefined; at = at.next) {
    const fits = test(at);
    if (typeof fits === 'boolean' ? fits : yield* fits) return true;
    if (isDue()) yield;
  }
  return false;
}

/** The names that `read` gives for the elements of a list. No node is kept. */
export function* namesIn(
  list: JsonNode | undefined,
  read: (element: JsonNode) => string | undefined | Work<string[]>,
): Work<string[]> {
  const names: string[] = [];
  for (let at = firstIn(list); at !== undefined; at = at.next) {
    const found = read(at);
    if (typeof found === 'string') names.push(found);
    else if (found !== undefined) for (const name of yield* found) names.push(name);
    if (isDue()) yield;
  }
  return names;
}

/** The first of the formats that takes the body for its own. */
export function* detecting<Format extends Pick<RequestFormat, 'detects'>>(
  formats: readonly Format[],
  root: JsonNode,
): Work<Format | undefined> {
  for (const format of formats) if (yield* resultOf(format.detects(root))) return format;
  return undefined;
}

/** Like `get`, but no node is kept. */
export function memberOf(node: JsonNode, key: string): JsonNode | undefined {
  let member = node.type === 'object' ? node.first : undefined;
  while (member !== undefined && member.key !== key) member = member.next;
  return member;
}

/** The name of a compaction item or block. Undefined for anything else. */
export const compactionName = (at: JsonNode): string | undefined =>
  stringOf(memberOf(at, 'type')) === 'compaction'
    ? (stringOf(at.get('encrypted_content')) ?? stringOf(at.get('signature')) ?? stringOf(at.get('id')))
    : undefined;

const HOLDERS = new Map<string, Holder>([
  ['system', 'system'],
  ['developer', 'system'],
  ['assistant', 'assistant'],
  ['model', 'assistant'],
  ['tool', 'tool'],
  ['function', 'tool'],
]);

/** A message with no role, or one that is not known, is the user's. */
export const messageTurn = (at: JsonNode): RequestRole => ({
  is: 'turn',
  by: HOLDERS.get(String(at.field('role')).toLowerCase()) ?? 'user',
});

/** `keys` has spaces between them. */
export const hasAny = (node: JsonNode | undefined, keys: string): boolean =>
  keys.split(' ').some((key) => node?.get(key) !== undefined);

export function stringOf(node: JsonNode | undefined): string | undefined {
  return node?.type === 'string' && node.text !== '' ? node.text : undefined;
}

/** What stands under `error` in a reply of our own. */
export const errorObject = ({ code, message }: Failure, status: number): JsonObject => ({
  message,
  type: errorType(code, status),
  code,
});

export const openaiRefusal = (failure: Failure, status: number): JsonObject => ({
  error: { ...errorObject(failure, status), param: null },
});

export function errorType(code: string, status: number): string {
  return code === 'BLOCKED' ? 'content_filter' : status < 500 ? 'invalid_request_error' : 'server_error';
}
