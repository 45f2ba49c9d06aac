import type { Work } from '../core/work.js';
import type { JsonNode } from '../json/node.js';
import { sse } from './codecs/codec.js';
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
  PROSE,
  prose,
  type RequestFormat,
  type RequestPaths,
  type RequestRole,
  type RequestRule,
  SHORT_ID,
  SYSTEM_TURN,
  settings,
  someElement,
  stringOf,
  TOOLS,
} from './request.js';
import {
  asObject,
  compilePaths,
  DONE,
  END_ALL,
  each,
  elementOf,
  type Format,
  fileRole,
  indexIn,
  type JsonObject,
  note,
  OPAQUE,
  type OutFrame,
  type PathRule,
  type Paths,
  type Role,
  type Roles,
  rootOf,
  type TextKind,
  under,
  WHOLE,
} from './table.js';

/** Citations split a sentence over adjacent text blocks, so those share this channel. */
const TEXT = 'content.text';
const EVENTS = /^(message(_start|_delta|_stop)?|content_block_(start|delta|stop))$/;

const indexOf = (at: JsonNode): number => elementOf(at, 'content')?.position ?? indexIn(rootOf(at), 'index');
const blockOf = (at: JsonNode): string => `content.${indexOf(at)}`;

function inBlock(at: JsonNode, name: string, kind: TextKind): Role {
  const group = blockOf(at);
  return { is: 'text', channel: `${group}.${name}`, kind, group, isSigned: kind === 'reasoning' };
}

const text: Role = { is: 'text', channel: TEXT, kind: 'answer', group: TEXT };
const thinking: PathRule = (at, { keepThinking }) =>
  keepThinking ? OPAQUE : inBlock(at, 'thinking', 'reasoning');

const sourceOffset =
  (edge: 'start' | 'end'): PathRule =>
  (at, { hasVault }) =>
    hasVault ? { is: 'source offset', edge, document: indexIn(at.parent, 'document_index') } : undefined;
const citationPaths: Paths = { start_char_index: sourceOffset('start'), end_char_index: sourceOffset('end') };

function blockRoles(at: JsonNode): Roles {
  // After a fallback, another model goes on in mid-sentence.
  if (at.field('type') === 'text' || at.field('type') === 'fallback') return WHOLE;
  const tool = at.get('name');
  const call = tool && ({ ...inBlock(at, 'input', 'tool'), is: 'call', tool } as Role);
  return [WHOLE, { is: 'end', channel: TEXT, inPlace: true }, ...(call ? [call] : [])];
}

const blockPaths: Paths = {
  '': blockRoles,
  text,
  thinking,
  input: (at) => ({ is: 'json', isInput: true, group: blockOf(at), tool: at.parent?.get('name') }),
  content: (at, { hasVault }) =>
    hasVault && at.type === 'string' && at.parent?.field('type') === 'compaction'
      ? inBlock(at, 'compaction', 'reasoning')
      : undefined,
  ...under('citations[]', citationPaths),
  data: (at) => (at.parent?.field('type') === 'redacted_thinking' ? OPAQUE : undefined),
  ...each('type id tool_use_id file_id signature encrypted_content citations[].encrypted_index', OPAQUE),
  ...each(
    'content[].encrypted_content content.encrypted_content content.encrypted_stdout content.content[].file_id',
    OPAQUE,
  ),
  ...each('content[].source.data content.content.source.data', (at) =>
    at.parent?.field('type') === 'base64' ? fileRole(String(at.parent.field('media_type'))) : undefined,
  ),
};

const stopPaths: Paths = under('stop_details', each('resumption.token fallback_credit_token', OPAQUE));

const messagePaths: Paths = {
  ...each('id model role container.id', OPAQUE),
  ...stopPaths,
  ...under('content[]', blockPaths),
};

function eventRoles(root: JsonNode): Roles {
  switch (root.field('type')) {
    case 'message_start':
      return note('message', 'last');
    case 'content_block_start':
      return note(`block.${indexOf(root)}`);
    case 'content_block_stop':
      return [{ is: 'end', channel: blockOf(root) }, note(`block.${indexOf(root)}`, 'forget')];
    case 'message_delta':
      return END_ALL;
    case 'message_stop':
      return [END_ALL, note(DONE)];
    default:
      return undefined;
  }
}

const event = (type: string, rest: JsonObject = {}): OutFrame => ({
  lines: [`event: ${type}`],
  data: { type, ...rest },
});

export const anthropic: Format<'anthropic'> = {
  name: 'anthropic',
  codecs: [sse],
  isOneChoice: true,
  isPadded: true,
  keepAlive: 'event: ping\ndata: {"type": "ping"}\n\n',
  paths: compilePaths(() => ({
    ...messagePaths,
    ...under('message', messagePaths),
    ...under('content_block', blockPaths),
    '': eventRoles,
    type: (at) => (EVENTS.test(String(at.consult())) ? OPAQUE : undefined),
    ...each('index request_id', OPAQUE),
    ...under('delta', {
      text,
      thinking,
      ...under('citation', { ...citationPaths, '': WHOLE }),
      ...stopPaths,
      partial_json: (at) => inBlock(at, 'input', 'tool'),
      content: (at) => inBlock(at, 'compaction', 'reasoning'),
      ...each('type signature encrypted_content citation.encrypted_index container.id', OPAQUE),
    }),
  })),
  detects: (root) => {
    const type = String(root.field('type'));
    return EVENTS.test(type) && (type !== 'message' || root.get('content')?.type === 'array');
  },
  accepts: (root) => root.field('type') === 'ping',
  block: (received) => {
    const usage = { input_tokens: 0, output_tokens: 0 };
    const message = { id: '', type: 'message', role: 'assistant', model: '', content: [], usage };
    const { output_tokens = 0 } = asObject(asObject(received.frame('message').message).usage);
    return [
      ...(received.has('message') ? [] : [event('message_start', { message })]),
      // The client takes a block that has stopped for a whole call, and makes what it can of its JSON.
      ...(received.hasHalfSentCall ? [] : received.names('block.')).map((index) =>
        event('content_block_stop', { index: Number(index) }),
      ),
      event('message_delta', {
        delta: { stop_reason: 'refusal', stop_sequence: null },
        usage: { output_tokens },
      }),
      event('message_stop'),
    ];
  },
  fail: (_, { message }) => [event('error', { error: { type: 'api_error', message } })],
};

const OWN_BLOCKS = /^(?:\w*tool_(?:use|result)|redacted_thinking|document|search_result)$/;

function requestBlock(at: JsonNode): RequestRole {
  const type = String(at.field('type'));
  const isSigned = stringOf(at.get('signature') ?? at.get('encrypted_content')) !== undefined;
  if (type === 'redacted_thinking' || (isSigned && /thinking$|^compaction$/.test(type))) return NEVER;
  if (type === 'document') return { is: 'document', text: at.get('source')?.get('data') };
  return type.endsWith('tool_result') ? heldBy('tool') : PROSE;
}

const citedOffset =
  (edge: 'start' | 'end'): RequestRule =>
  (at) => ({ is: 'offset', edge, into: indexIn(at.parent, 'document_index') });

/** Results and documents hold blocks of their own, `depth` levels down. */
function requestBlockPaths(depth: number): RequestPaths {
  const inner = depth === 0 ? {} : requestBlockPaths(depth - 1);
  return {
    '': requestBlock,
    ...prose('text thinking'),
    ...each('tool tools', LATER_TOOLS),
    input: ARGUMENTS,
    'source.data': (at) => (at.parent?.field('type') === 'text' ? PROSE : FILE),
    'source.url': FILE,
    'citations[].start_char_index': citedOffset('start'),
    'citations[].end_char_index': citedOffset('end'),
    ...never('type id tool_use_id name tool_name server_name caller file_id source.file_id cache_control'),
    ...never('encrypted_content encrypted_stdout citations[].encrypted_index'),
    ...under('content[]', inner),
    ...under('source.content[]', inner),
  };
}

const requestPaths = (): RequestPaths => ({
  system: SYSTEM_TURN,
  ...under('system[]', requestBlockPaths(0)),
  'messages[]': messageTurn,
  ...under('messages[].content[]', requestBlockPaths(3)),
  metadata: heldBy('system'),
  'metadata.user_id': { is: 'limited', limit: { length: 256 } },
  tools: TOOLS,
  ...settings('tool_choice output_config output_format stop_sequences'),
  ...never('model messages[].role mcp_servers container cache_control fallback_credit_token'),
  ...never('resumption.token thread user_profile_id workspace_id'),
});

const isOwnBlock = (block: JsonNode): boolean =>
  OWN_BLOCKS.test(stringOf(memberOf(block, 'type')) ?? '') ||
  (memberOf(block, 'source') ?? memberOf(block, 'citations')) !== undefined ||
  memberOf(block, 'thinking')?.type === 'string';

const compactionsIn = (params: JsonNode | undefined): Work<string[]> =>
  namesIn(params?.get('messages'), (message) => namesIn(memberOf(message, 'content'), compactionName));

function* history(root: JsonNode | undefined, path: string, { method }: HistoryRequest): Work<History> {
  const [, batch, results] = /\/batches\/([^/]+)(\/results)?$/.exec(path) ?? [];
  if (method === 'DELETE') return historyOf({ removed: [batch] });
  const thread = root?.get('thread');
  const isKept = hasAny(root, 'requests') || (thread?.type === 'object' && !path.endsWith('/count_tokens'));
  return historyOf({
    earlier: [
      results && batch,
      stringOf(thread?.get('previous_message_id')),
      ...(yield* compactionsIn(root)),
      ...(yield* namesIn(root?.get('requests'), (request) => compactionsIn(request.get('params')))),
    ],
    nameIn: isKept ? (response) => stringOf((response.get('message') ?? response).get('id')) : undefined,
  });
}

export const anthropicRequest: RequestFormat<'anthropic'> = {
  name: 'anthropic',
  route: /\/messages(?:\/count_tokens|\/batches(?:\/[^/]+(?:\/results)?)?)?$/,
  detects: (root) =>
    hasAny(root.get('requests')?.first?.get('params'), 'messages') ||
    (hasAny(root, 'messages') &&
      (hasAny(root, 'system anthropic_version mcp_servers') ||
        (String(root.field('model')).startsWith('claude') && !hasAny(root.get('tools')?.first, 'function')) ||
        someElement(root.get('messages'), (message) =>
          someElement(memberOf(message, 'content'), isOwnBlock),
        ))),
  paths: compilePaths<RequestRule>(() => ({
    ...requestPaths(),
    ...under('requests[].params', requestPaths()),
    'requests[].custom_id': SHORT_ID,
  })),
  hasPrivateSource,
  history,
  refusal: ({ message }, status) => ({
    type: 'error',
    error: {
      type: status === 413 ? 'request_too_large' : status < 500 ? 'invalid_request_error' : 'api_error',
      message,
    },
  }),
};
