// The strings by which a part of a response is known when it comes back in a request, in any format.

import { detached } from '../core/detached.js';
import type { HistoryName, Said } from '../stream/journal.js';
import type { JsonNode } from './node.js';

const SIGNATURE_KEY = /(?:^s|_s|S)ignature$|^(?:reasoningEncryptedContent|redactedContent|redactedData)$/;
const ENCRYPTED_KEY = /^(?:encrypted_?content|data)$/i;
const SEALED_TYPE = /^(?:reasoning|redacted_thinking|compaction)/;

/** In UTF-16 units. No label is taken from more. */
const MAX_INPUT = 4096;
const MAX_PROSE = 1024;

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

function saidBy(item: JsonNode): Said | undefined {
  if (item.field('status') === 'in_progress') return undefined;
  const id = item.field('call_id');
  const input = item.get('arguments') ?? item.get('input') ?? item.get('action');
  if (typeof id === 'string' && input !== undefined) {
    const name = String(item.field('name') ?? '').slice(0, MAX_PROSE);
    return {
      id: detached(id.slice(0, MAX_PROSE)),
      name: detached(name),
      input: input.end - input.start > MAX_INPUT ? '""' : detached(input.raw),
    };
  }
  const text =
    item.field('role') === 'assistant' ? item.get('content')?.children.at(-1)?.field('text') : undefined;
  return typeof text === 'string' && text !== '' ? { prose: detached(text.slice(-MAX_PROSE)) } : undefined;
}

/** In their order. */
export function historyNamesIn(root: JsonNode): HistoryName[] {
  const found: HistoryName[] = [];
  for (let at: JsonNode | undefined = root; at !== undefined; at = at.following(root)) {
    const name = historyNameAt(at);
    if (name !== undefined)
      found.push(name.kind === 'item' && at.key === 'id' ? { ...name, said: saidBy(at.parent!) } : name);
  }
  return found;
}
