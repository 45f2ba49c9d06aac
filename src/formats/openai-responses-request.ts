import type { Work } from '../core/work.js';
import type { JsonNode } from '../json/node.js';
import { hasPrivateSource } from './private-sources.js';
import {
  ARGUMENTS,
  compactionName,
  FILE,
  type History,
  type HistoryRequest,
  hasAny,
  heldBy,
  historyOf,
  LATER_TOOLS,
  memberOf,
  messageTurn,
  NEVER,
  namesIn,
  never,
  openaiIdPaths,
  openaiRefusal,
  prose,
  type RequestFormat,
  type RequestPaths,
  type RequestRole,
  type RequestRule,
  SYSTEM_TURN,
  settings,
  stringOf,
  TOOLS,
} from './request.js';
import { compilePaths, each, elementOf, under } from './table.js';

const STORED =
  /\/(?:responses|conversations)\/(?!(?:input_tokens|compact)$)([^/]+)(?:\/[a-z_]+(?:\/[^/]+)?)?$/;

function itemTurn(at: JsonNode): RequestRole {
  const type = String(at.field('type'));
  if (type === 'item_reference') return NEVER;
  if (type.endsWith('_tools')) return { is: 'turn', by: 'system' };
  if (at.get('role') !== undefined || at.type !== 'object') return messageTurn(at);
  if (/_(?:output|response)$/.test(type)) return { is: 'turn', by: 'tool' };
  return { is: 'turn', by: /_(?:call|request)$/.test(type) ? 'call' : 'assistant' };
}

const inText =
  (edge: 'start' | 'end'): RequestRule =>
  (at) => ({ is: 'offset', edge, into: elementOf(at, 'content')?.get('text') });

const partPaths: RequestPaths = {
  ...prose('text refusal transcript'),
  ...each('image_url audio_url audio file_data file_url', FILE),
  ...never('type file_id buffer_id prompt_cache_breakpoint annotations[].file_id annotations[].container_id'),
  ...each('annotations[].start_index annotations[].index', inText('start')),
  'annotations[].end_index': inText('end'),
  logprobs: (at) => ({ is: 'tokens', of: at.parent?.get('text') }),
};

export const itemPaths: RequestPaths = {
  '': itemTurn,
  ...prose('content[] summary[].text'),
  ...under('content[]', partPaths),
  ...each('output outputs results error', heldBy('tool')),
  ...prose('output[] output[].stdout output[].stderr'),
  ...under('output[]', partPaths),
  ...each('arguments input code', ARGUMENTS),
  tools: LATER_TOOLS,
  result: (at) => (at.parent?.field('type') === 'image_generation_call' ? FILE : undefined),
  ...never('type role status id call_id approval_request_id caller container_id name namespace phase'),
  ...never('encrypted_content signature fingerprint server_label results[].file_id'),
};

/** A reference needs no type. */
const isReference = (item: JsonNode): boolean =>
  (stringOf(memberOf(item, 'type')) ?? (memberOf(item, 'role') ? 'message' : 'item_reference')) ===
  'item_reference';

const nameOfItem = (item: JsonNode): string | undefined =>
  isReference(item) ? stringOf(item.get('id')) : compactionName(item);

function* history(root: JsonNode | undefined, path: string, { method }: HistoryRequest): Work<History> {
  const inPath = STORED.exec(path)?.[1];
  if (method === 'DELETE' && /\/(?:responses|conversations)\/[^/]+$/.test(path))
    return historyOf({ removed: [inPath] });
  const conversation = stringOf(root?.get('conversation')) ?? stringOf(root?.get('conversation')?.get('id'));
  const isKept =
    root !== undefined && root.field('store') !== false && /^$|\/(?:responses|conversations)$/.test(path);
  const items = yield* namesIn(root?.get('input') ?? root?.get('items'), nameOfItem);
  return historyOf({
    earlier: [inPath, stringOf(root?.get('previous_response_id')), conversation, ...items],
    extended: [conversation, root?.get('items') && inPath],
    nameIn: isKept ? (response) => stringOf((response.get('response') ?? response).get('id')) : undefined,
  });
}

export const responsesRequest: RequestFormat<'openai-responses'> = {
  name: 'openai-responses',
  route: /\/(?:responses|conversations)(?:\/[^/]+){0,3}$/,
  isRouteEnough: true,
  detects: (root) =>
    (hasAny(root, 'input previous_response_id') || hasAny(root.get('prompt'), 'variables')) &&
    !hasAny(root, 'messages') &&
    root.get('prompt')?.type !== 'string',
  paths: compilePaths<RequestRule>(() => ({
    instructions: SYSTEM_TURN,
    ...under('input[]', itemPaths),
    ...under('items[]', itemPaths),
    ...openaiIdPaths('safety_identifier prompt_cache_key'),
    tools: TOOLS,
    ...settings('text tool_choice'),
    ...never('model previous_response_id conversation include prompt.id prompt.version'),
    ...never('prompt_cache_options prompt_cache_retention stream_id buffer_id'),
  })),
  hasPrivateSource,
  history,
  refusal: openaiRefusal,
};
