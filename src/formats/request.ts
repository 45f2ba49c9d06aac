// What a table says of a request. A value that it does not list is masked unless it is plainly no text, so a
// new field of a provider's is safe from its first day.

import type { JsonNode } from '../json/parser.js';
import { each, type Failure, type JsonObject, type Paths, type PathTree } from './table.js';

/** Whose text a value stands in. A `call` is the assistant's arguments to a tool. */
export type Holder = 'system' | 'user' | 'assistant' | 'call' | 'tool';

export type RequestRole =
  /** It is masked as one, and never by what comes later. With `isFirst`, it comes before all others. */
  | { is: 'turn'; by: Holder; isFirst?: true }
  /** All text below is this holder's. */
  | { is: 'held'; by: Holder }
  /** A string here is prose, so its key is no context. A number here is a token id. */
  | { is: 'text' }
  /** JSON of the user's own, or a string that holds it. Its keys and numbers are masked too. */
  | { is: 'data'; by?: Holder }
  /** A name that may have no underscore. */
  | { is: 'name' }
  /** JSON in base64. */
  | { is: 'encoded' }
  /** Nothing here changes, but for the paths below that the table lists. A `file` is counted. */
  | { is: 'never' }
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
  /** What it adds to. */
  extended: string[];
  optional?: string[];
  removed?: string[];
  /** The name of what it starts, from the response or its first frame. */
  nameIn?: ((response: JsonNode) => string | undefined) | undefined;
}

export interface RequestFormat<Name extends string = string> {
  name: Name;
  /** The paths of its URLs. */
  route: RegExp;
  /** No other service has such a path, so the body need not name a model. */
  isRouteEnough?: true;
  detects(root: JsonNode): boolean;
  paths: PathTree<RequestRule>;
  /** A key in snake case is the table's key in camel case. */
  takesSnakeCase?: true;
  /** For a format that carries others: the table for this body. */
  variantFor?(root: JsonNode): RequestFormat<Name>;
  /** The names of headers that repeat values of the body. */
  mirrors?: RegExp;
  /** `root` is undefined for a request with no body. */
  history?(root: JsonNode | undefined, path: string): History;
  hasPrivateSource?(root: JsonNode): boolean;
  /** The body of an error, as the provider's clients read one. */
  refusal(failure: Failure, status: number): JsonObject;
}

export const NEVER: RequestRole = { is: 'never' };
export const FILE: RequestRole = { is: 'file' };
export const PROSE: RequestRole = { is: 'text' };
export const ARGUMENTS: RequestRole = { is: 'data', by: 'call' };
export const RESULT: RequestRole = { is: 'data', by: 'tool' };
export const SYSTEM_TURN: RequestRole = { is: 'turn', by: 'system', isFirst: true };
export const USER_TURN: RequestRole = { is: 'turn', by: 'user' };

export const heldBy = (by: Holder): RequestRole => ({ is: 'held', by });
export const never = (paths: string): RequestPaths => each(paths, NEVER);
export const prose = (paths: string): RequestPaths => each(paths, PROSE);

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
