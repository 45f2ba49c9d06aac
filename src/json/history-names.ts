// The strings by which a part of a response is known when it comes back in a request, in any format.

import type { HistoryName } from '../stream/journal.js';
import type { JsonNode } from './node.js';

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

export function historyNameAt(node: JsonNode): HistoryName | undefined {
  const kind = mayBeHistoryName(node) && node.text !== '' ? kindOf(node) : undefined;
  return kind && { kind, name: node.text };
}

/** In their order. */
export function historyNamesIn(root: JsonNode): HistoryName[] {
  const found: HistoryName[] = [];
  for (let at: JsonNode | undefined = root; at !== undefined; at = at.following(root)) {
    const name = historyNameAt(at);
    if (name !== undefined) found.push(name);
  }
  return found;
}
