// Which string of a client's message may be a piece of a text that goes on in the next.

import { isFile, mediaTypeBeside } from '../../json/fields.js';
import type { JsonNode } from '../../json/node.js';
import { WHOLE } from '../table.js';
import { mayStream, unknownEventRoles } from '../unknown.js';

export interface Piece {
  /** A string. Those at one path are one text. */
  node: JsonNode;
  /** The provider may also take each message by itself. */
  isGuess: boolean;
}

export const pieceAt = (node: JsonNode | undefined, isGuess = false): Piece | undefined =>
  node?.type === 'string' ? { node, isGuess } : undefined;

/** Sound in base64 must not wait. */
const ENCODED = /^[\w+/=-]{128}/;
/** A larger object is data, and no event. */
const MAX_VALUES = 512;

function streamedIn(node: JsonNode, root: JsonNode): JsonNode | undefined {
  if (node.type === 'string') {
    if (!mayStream(node.key, node.parent?.key, root) || node.text === '') return undefined;
    return ENCODED.test(node.text) || isFile(node) || mediaTypeBeside(node) ? undefined : node;
  }
  // What stands in a list, such as a conversation, is whole.
  if (node.type !== 'object' || node.size > MAX_VALUES) return undefined;
  for (const member of node.children) {
    const found = streamedIn(member, root);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** By its keys, as the fallback does for a response. */
export function guessPiece(root: JsonNode): Piece | undefined {
  return unknownEventRoles(root) === WHOLE ? undefined : pieceAt(streamedIn(root, root), true);
}
