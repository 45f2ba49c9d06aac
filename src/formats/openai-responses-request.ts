import type { JsonNode } from '../json/parser.js';
import {
  ARGUMENTS,
  FILE,
  type History,
  hasAny,
  heldBy,
  messageTurn,
  NEVER,
  never,
  openaiRefusal,
  prose,
  type RequestFormat,
  type RequestPaths,
  type RequestRole,
  type RequestRule,
  SYSTEM_TURN,
  stringOf,
} from './request.js';
import { compilePaths, each, elementOf, under } from './table.js';

const STORED =
  /\/(?:responses|conversations)\/(?!(?:input_tokens|compact)$)([^/]+)(?:\/[a-z_]+(?:\/[^/]+)?)?$/;

function itemTurn(at: JsonNode): RequestRole {
  const type = String(at.field('type'));
  if (/^(?:mcp_list_tools|additional_tools|item_reference)$/.test(type)) return NEVER;
  if (at.get('role') !== undefined || at.type !== 'object') return messageTurn(at);
  if (/_(?:output|response)$/.test(type)) return { is: 'turn', by: 'tool' };
  return { is: 'turn', by: /_(?:call|request)$/.test(type) ? 'call' : 'assistant' };
}

const inText =
  (edge: 'start' | 'end'): RequestRule =>
  (at) => ({ is: 'offset', edge, into: elementOf(at, 'content')?.get('text') });

const partPaths: RequestPaths = {
  ...prose('text refusal'),
  ...each('image_url file_data file_url', FILE),
  ...never('type file_id prompt_cache_breakpoint annotations[].file_id annotations[].container_id'),
  ...each('annotations[].start_index annotations[].index', inText('start')),
  'annotations[].end_index': inText('end'),
  logprobs: (at) => ({ is: 'tokens', of: at.parent?.get('text') }),
};

const itemPaths: RequestPaths = {
  '': itemTurn,
  ...prose('content[] summary[].text'),
  ...under('content[]', partPaths),
  ...each('output outputs results error', heldBy('tool')),
  ...prose('output[] output[].stdout output[].stderr'),
  ...under('output[]', partPaths),
  ...each('arguments input', ARGUMENTS),
  code: (at) => (at.parent?.get('fingerprint') ? NEVER : ARGUMENTS),
  result: (at) => (at.parent?.field('type') === 'image_generation_call' ? FILE : undefined),
  ...never('type role status id call_id approval_request_id caller container_id name namespace phase'),
  ...never('encrypted_content signature fingerprint server_label tools results[].file_id'),
};

function history(root: JsonNode | undefined, path: string): History {
  const inPath = STORED.exec(path)?.[1];
  const conversation = stringOf(root?.get('conversation')) ?? stringOf(root?.get('conversation')?.get('id'));
  const isKept =
    root !== undefined && root.field('store') !== false && /^$|\/(?:responses|conversations)$/.test(path);
  const present = (...names: (string | undefined)[]): string[] => names.flatMap((name) => name ?? []);
  return {
    earlier: present(inPath, stringOf(root?.get('previous_response_id')), conversation),
    extended: present(conversation, root?.get('items') && inPath),
    nameIn: isKept ? (response) => stringOf((response.get('response') ?? response).get('id')) : undefined,
  };
}

export const responsesRequest: RequestFormat<'openai-responses'> = {
  name: 'openai-responses',
  route: /\/(?:responses|conversations)(?:\/[^/]+){0,3}$/,
  isRouteEnough: true,
  detects: (root) =>
    (hasAny(root, 'input previous_response_id') || hasAny(root.get('prompt'), 'variables')) &&
    !hasAny(root, 'messages') &&
    root.get('prompt')?.type !== 'string',
  paths: compilePaths<RequestRule>({
    instructions: SYSTEM_TURN,
    ...under('input[]', itemPaths),
    ...under('items[]', itemPaths),
    ...each('metadata user safety_identifier', heldBy('system')),
    ...never(
      'model previous_response_id conversation include text tools tool_choice prompt.id prompt.version',
    ),
    ...never('prompt_cache_key prompt_cache_options prompt_cache_retention'),
  }),
  history,
  refusal: openaiRefusal,
};
