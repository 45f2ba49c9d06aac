// Which strings that no table knows may be pieces of a streamed text, and which pieces belong to one text.

import { wordSet } from '../core/word-set.js';
import {
  isMeasure,
  isNestedToken,
  lastWord,
  mediaTypeBeside,
  namesContinuation,
  tokensAt,
} from '../json/fields.js';
import type { JsonNode } from '../json/node.js';
import { OPAQUE, type Role, type Roles, WHOLE } from './table.js';

/** By a key's last word. */
const TEXT_WORDS =
  wordSet(`text content delta token piece chunk fragment word value v data answer reply response
  completion generation output result refusal thinking thought thoughts reasoning summary plan transcript
  transcription translation arguments args input json markdown stdout stderr`);
const EVENT_KEYS = ['type', 'event', 'event_type', 'object'];
const DELTA_EVENT = /delta|chunk|token|stream/i;
const LAST_EVENT = /(?:^|[._ -])(?:done|completed?|end|stop|finish(?:ed)?|final)$/i;
const WHOLE_EVENT = /(?:^|[._ -])(?:status|progress|log|info|notification|warning|snapshot)$/i;
/** Numbers that stay the same all through a text. A plain `index` may count frames. */
const POSITION_KEY = /^(?:output|content|summary|command|item|part|choice)_?index$/i;
const ID_KEYS = ['item_id', 'itemId', 'toolCallId', 'tool_call_id', 'call_id', 'messageId', 'message_id'];
const PART_KEY = /(?:message|msg|line|part|segment|sentence|paragraph)$/i;
const NO_TEXT_KEY = /(?:(?:^|[_-])(?:id|ID)|[a-z]I[dD]|uid|hash|sha\d*|fingerprint|etag|version|date)s?$/;
const MAX_POSITION = 1e6;
/** A larger object is data, and no event. */
const MAX_EVENT_VALUES = 512;

const eventNames = (root: JsonNode): string[] =>
  EVENT_KEYS.flatMap((key) => (root.get(key)?.type === 'string' ? [String(root.field(key))] : []));

export const isDeltaEvent = (root: JsonNode): boolean =>
  eventNames(root).some((name) => DELTA_EVENT.test(name));

export const isTextKey = (key = ''): boolean => TEXT_WORDS.has(lastWord(key));

/** The key says that a string, or each in a list, is text. */
export function isTextLabel(label = ''): boolean {
  const singular = label.slice(-32).replace(/s$/, '');
  return isTextKey(label) || isTextKey(singular) || PART_KEY.test(singular);
}

/** The key says that its string is an id, a time or a count. */
export const namesNoText = (label: string | undefined): boolean =>
  label !== undefined && (isMeasure(label) || NO_TEXT_KEY.test(label.slice(-32)));

/** True if the strings at this place in successive frames may be pieces of one text. */
export function mayStream(key: string | undefined, parentKey: string | undefined, root: JsonNode): boolean {
  if (key === undefined) return true;
  // A message is whole, unless something says that it is not.
  if (key === 'message' || key === 'msg') return DELTA_EVENT.test(parentKey ?? '') || isDeltaEvent(root);
  return isTextKey(key) && !namesContinuation(key);
}

/** The same for lines of plain data, by the name of their event. MCP's `endpoint` must not wait. */
export const mayStreamLines = (eventName: string | undefined): boolean =>
  eventName === undefined || eventName === 'message' || DELTA_EVENT.test(eventName) || isTextKey(eventName);

export function unknownRole(at: JsonNode): Role | undefined {
  if (isNestedToken(at)) return OPAQUE;
  const mediaType = mediaTypeBeside(at);
  if (mediaType !== undefined)
    return mediaType.startsWith('audio/') ? { is: 'audio' } : { is: 'file', mediaType };
  const tokens = tokensAt(at);
  return tokens && { is: 'loose tokens', ...tokens };
}

/** The roles of a whole frame in no known format. */
export function unknownEventRoles(root: JsonNode): Roles {
  // A2A streams an artifact in pieces.
  const result = root.get('result');
  if (result?.get('artifact') ?? result?.get('artifactUpdate')) return undefined;
  if (root.get('jsonrpc') !== undefined || eventNames(root).some((name) => WHOLE_EVENT.test(name)))
    return WHOLE;
  return eventNames(root).some((name) => LAST_EVENT.test(name))
    ? { is: 'end', channel: '', how: 'block' }
    : undefined;
}

/** What tells a text from others at its path: a `name` that is a part of the frame's shape, and a `key` that is not. */
export interface Lane {
  name: string;
  key: JsonNode | undefined;
}

function laneIn(object: JsonNode): Lane | undefined {
  // Beside a token, an index counts the tokens.
  if (object.size > MAX_EVENT_VALUES || object.get('token')?.type === 'object') return undefined;
  const positions = object.children.filter(({ key, type }) => type === 'number' && POSITION_KEY.test(key!));
  const name = positions.map((at) => Math.min(Number(at.consult()), MAX_POSITION)).join('.');
  // An element's own index is in its path.
  const index = object.parent?.type === 'array' ? undefined : object.get('index');
  // Some servers give each event of an item another id.
  const id = positions.some(({ key }) => /^(?:output|item)/.test(key!))
    ? undefined
    : ID_KEYS.map((key) => object.get(key)).find((node) => node?.type === 'string');
  const key = index?.type === 'number' ? index : id;
  if (key?.consulted) return { name: `${name}:${key.raw}`, key: undefined };
  return name === '' && key === undefined ? undefined : { name, key };
}

/** From the nearest object around the value that says so. */
export function laneOf(at: JsonNode): Lane {
  for (let object = at.parent; object !== undefined; object = object.parent) {
    const lane = object.type === 'object' ? laneIn(object) : undefined;
    // An id does not tell its own values apart.
    if (lane !== undefined) return lane.key === at ? { name: lane.name, key: undefined } : lane;
  }
  return { name: '', key: undefined };
}
