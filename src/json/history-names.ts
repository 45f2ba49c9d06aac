// The strings by which a part of a response is known when it comes back in a request, in any format.

import type { HistoryName } from '../stream/journal.js';
import type { JsonNode } from './parser.js';

const SIGNATURE_KEY = /(?:^s|_s|S)ignature$|^(?:reasoningEncryptedContent|redactedContent|redactedData)$/;
const ENCRYPTED_KEY = /^(?:encrypted_?content|data)$/i;
const SEALED_TYPE = /^(?:reasoning|redacted_thinking|compaction)/;

const isItem = ({ key, parent }: JsonNode): boolean =>
  key === 'item' || (parent?.key === 'output' && parent.type === 'array');

/** By keys alone, so it holds for all frames of one shape. */
export function mayBeHistoryName({ key, type, parent }: JsonNode): boolean {
  if (type !== 'string' || key === undefined) return false;
  if (key === 'id') return isItem(parent!);
  return (
    key === 'itemId' ||
    SIGNATURE_KEY.test(key) ||
    (ENCRYPTED_KEY.test(key) && parent!.get('type') !== undefined)
  );
}

function kindOf({ key, parent }: JsonNode): HistoryName['kind'] | undefined {
  const type = String(parent!.field('type'));
  if (type.startsWith('compaction')) return 'compaction';
  if (key === 'id' || key === 'itemId') return 'item';
  return SIGNATURE_KEY.test(key!) || SEALED_TYPE.test(type) ? 'signature' : undefined;
}

/** In their order. */
export function historyNamesIn(node: JsonNode, found: HistoryName[] = []): HistoryName[] {
  const kind = mayBeHistoryName(node) && node.text !== '' ? kindOf(node) : undefined;
  if (kind !== undefined) found.push({ kind, name: node.text });
  for (let child = node.first; child !== undefined; child = child.next) historyNamesIn(child, found);
  return found;
}
