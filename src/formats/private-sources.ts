// Whether a request gives the model a source that the client cannot see. Providers name these alike, and
// gateways pass one's on in another's format, so one rule serves all formats.

import { isDue, type Work } from '../core/work.js';
import type { JsonNode } from '../json/node.js';
import { isSchema, toSnakeCase } from './request-settings.js';

const SOURCE_KEY =
  /^(?:(?:file|vector_store|connector|container|environment|skill|agent|app|assistant|memory|memory_store|knowledge_base|pipeline)_ids?|file_search|mcp_servers?|connectors|data_sources|retrieval|vertex_rag_store|rag_options|memory_stores?|s3_location|prompt_variables|agent|agent_reference)$/;
/** The type of a tool, an item or a part. The AI SDK has a tool's in its id, after the provider's name. */
const SOURCE_TYPE =
  /^(?:\w+\.)?(?:file_search\w*|mcp(?:_\w+)?|retrieval(?:_\w+)?|vertex_(?:rag_store|ai_search)|document_library|container_\w+|skill_reference|memory_search\w*|(?:image-)?file-(?:id|reference)|reference)$/;
const FILE_KEY = /^(?:(?:file_)?ur[il]|data|image|audio|video|file)$/;
const IN_STORAGE =
  /^(?:(?:gs|s3|oss|fileid):\/\/|files\/|file[-_]\w+$|https:\/\/generativelanguage\.googleapis\.com\/)/;
/** The user's own JSON, whose keys mean nothing to the provider. */
const DATA_KEY = /^(?:arguments|args|json|response|metadata|labels|documents|input_examples)$/;
const MAX_NAME_BYTES = 2048;

function isData(at: JsonNode, key: string): boolean {
  const parent = at.parent!;
  if (DATA_KEY.test(key) || isSchema(at, key)) return true;
  if (key === 'input') return parent.parent !== undefined && parent.key !== 'input';
  if (key === 'data') return parent.key === 'document';
  if (key === 'result') return at.type === 'object';
  return key === 'value' && parent.field('type') !== 'content';
}

function isSource(at: JsonNode, key: string): boolean {
  if (at.type === 'literal' || (at.type === 'array' && at.size === 0)) return false;
  if (SOURCE_KEY.test(key)) return true;
  if (key === 'prompt' || key === 'container') {
    if (at.get('id') !== undefined) return true;
  }
  if (at.type !== 'string' || at.end - at.start > MAX_NAME_BYTES) return false;
  if (key === 'container') return at.text !== 'auto';
  if (key === 'environment') return at.parent!.parent === undefined && at.text !== 'remote';
  if (key === 'type' || (key === 'id' && at.text.includes('.'))) return SOURCE_TYPE.test(at.text);
  return FILE_KEY.test(key) && IN_STORAGE.test(at.text);
}

export function* hasPrivateSource(root: JsonNode): Work<boolean> {
  for (let at = root.first; at !== undefined; ) {
    const key = at.key && (/[A-Z]/.test(at.key) ? toSnakeCase(at.key) : at.key);
    if (key && isSource(at, key)) return true;
    at = at.following(root, at.size > 0 && !(key && isData(at, key)));
    if (isDue()) yield;
  }
  return false;
}
