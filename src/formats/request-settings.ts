// What a value is in a request's tool definitions and options. Every provider lays them out in its own way, and
// names their parts alike, so these rules go by keys.

import { isId, PAIR_VALUE_KEY } from '../json/fields.js';
import type { JsonNode } from '../json/node.js';
import { FILE, heldBy, NEVER, type RequestRole, SCHEMA, stringOf } from './request.js';

/** What the provider logs in with, or checks. */
const CREDENTIAL =
  /(?:^|_)(?:auth(?:orization|entication|_config)?|headers|secrets?|credentials?|token|api_?key\w*|connection_string|transform|env|signature|encrypted_\w+|redacted_(?:data|content))$/;
/** What a call, or the provider, finds a thing by. */
const NAME =
  /^(?:name|namespace|key|version|container|engine|data_?stores?)$|(?:tool|function|server|store|model|index)_(?:names?|label)$|(?:^|(?<!user)_)(?:tools|functions|domains?|ids?)$/;
const ADDRESS = /(?:^|_)(?:ur[il]s?|uri_prefix|endpoint|source|base)$/;
const URL_START = /^[a-z][a-z\d+.-]*:\/\//i;
const SCHEMA_KEY = /(?:^|_)schema$|^guided_json$/;
const GRAMMAR = /(?:^|_)(?:grammar|regex|definition)$/;

export const toSnakeCase = (key: string): string => key.replace(/(?<=[a-z\d])[A-Z]/g, '_$&').toLowerCase();

/** `key` is the node's, in snake case. */
export const isSchema = (at: JsonNode, key: string): boolean =>
  SCHEMA_KEY.test(key) ||
  ((key === 'parameters' || key === 'response') && at.parent!.get('name') !== undefined);

/** Undefined for what is masked like any value that no table lists. */
export function settingRole(at: JsonNode): RequestRole | undefined {
  const key = toSnakeCase(at.key ?? at.parent?.key ?? '');
  // Bedrock has the schema in a string, inside what is called one.
  if (at.key !== undefined && isSchema(at, key)) return stringOf(at.get('schema')) ? undefined : SCHEMA;
  if (CREDENTIAL.test(key) || key === 'logit_bias') return NEVER;
  if (key === 'input_examples') return { is: 'data' };
  // The response repeats the one that ended it.
  if (key === 'stop_sequences') return heldBy('user');
  if (key === 'metadata') return heldBy('system');
  if (key === 'reasoning_details' && (stringOf(at.get('signature')) || at.get('data'))) return NEVER;
  // Any other number is a limit or a weight, and must stay a number.
  if (at.type === 'number') return PAIR_VALUE_KEY.test(key) ? undefined : NEVER;
  if (at.type !== 'string') return undefined;
  if (key === 'content' && at.textBeside('encoding') === 'base64') return FILE;
  if (GRAMMAR.test(key)) return { is: 'grammar' };
  const isKept = (NAME.test(key) && isId(at.text)) || (ADDRESS.test(key) && URL_START.test(at.text));
  return isKept ? NEVER : undefined;
}
