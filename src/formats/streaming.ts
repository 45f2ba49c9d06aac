// Which strings that no table knows belong to one text, by their keys and the ids around them.

import type { JsonNode } from '../json/parser.js';
import { isMeasure, isTextKey } from './unknown.js';

/** Numbers that stay the same all through a text. A plain `index` may count frames. */
const POSITION_KEY = /^(?:output|content|summary|command|item|part|choice)_?index$/i;
const ID_KEYS = ['item_id', 'itemId', 'toolCallId', 'tool_call_id', 'call_id', 'messageId', 'message_id'];
const PART_KEY = /(?:message|msg|line|part|segment|sentence|paragraph)$/i;
const NO_TEXT_KEY = /(?:(?:^|[_-])(?:id|ID)|[a-z]I[dD]|uid|hash|sha\d*|fingerprint|etag|version|date)s?$/;
const MAX_POSITION = 1e6;
/** A larger object is data, and no event. */
const MAX_EVENT_VALUES = 512;

/** The key says that a string, or each in a list, is text. */
export function isTextLabel(label = ''): boolean {
  const singular = label.slice(-32).replace(/s$/, '');
  return isTextKey(label) || isTextKey(singular) || PART_KEY.test(singular);
}

/** The key says that its string is an id, a time or a count. */
export const namesNoText = (label: string | undefined): boolean =>
  label !== undefined && (isMeasure(label) || NO_TEXT_KEY.test(label.slice(-32)));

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
