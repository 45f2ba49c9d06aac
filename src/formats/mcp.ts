// The Model Context Protocol. Each frame is one whole JSON-RPC message.

import type { JsonNode } from '../json/node.js';
import { jsonArray, ndjson, sse } from './codecs/codec.js';
import {
  ARGUMENTS,
  FILE,
  hasAny,
  historyOf,
  never,
  prose,
  type RequestFormat,
  type RequestRule,
  USER_TURN,
} from './request.js';
import {
  asObject,
  blockFor,
  compilePaths,
  DONE,
  each,
  type Failure,
  type Format,
  type JsonObject,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type OutFrame,
  type PathRule,
  type Paths,
  type Received,
  type ReplyTo,
  type Role,
  under,
  WHOLE,
} from './table.js';

const INVALID_REQUEST = -32600;
const INTERNAL_ERROR = -32603;
const ANSWERED = `${DONE}.0`;
const group = 'message';

/** A2A is JSON-RPC too, and streams its text in pieces. */
const isA2a = (result: JsonNode | undefined): boolean =>
  hasAny(result, 'kind artifact artifactUpdate statusUpdate contextId') ||
  [result?.get('task'), result?.get('message')].some((node) => hasAny(node, 'contextId'));

const isMessage = (root: JsonNode): boolean => hasAny(root, 'jsonrpc') && !isA2a(root.get('result'));

/** A tool's text is often JSON. */
const data: Role = { is: 'json', group };
const input: PathRule = (at) => ({ is: 'json', isInput: true, group, tool: at.parent?.get('name') });

const resourcePaths: Paths = {
  text: data,
  blob: (at) => (hasAny(at.parent, 'mimeType') ? undefined : OPAQUE),
};
const blockPaths: Paths = {
  ...each('id toolUseId', OPAQUE),
  text: data,
  input,
  ...under('resource', resourcePaths),
};
const contentPaths: Paths = { ...under('content', blockPaths), ...under('content[]', blockPaths) };

/** The user must reach this very URL, and the server checks the answer against this very schema. */
const elicitationPaths: Paths = {
  elicitationId: OPAQUE,
  url: (at) => (at.parent?.field('mode') === 'url' ? OPAQUE : undefined),
  requestedSchema: OPAQUE_VALUE,
};

/** What a request gets in place of its answer. */
export function stoppedAnswer(request: Partial<ReplyTo>, { code, message }: Failure): JsonObject {
  const outcome =
    code === 'BLOCKED' && request.method === 'tools/call'
      ? { result: { content: [{ type: 'text', text: message }], isError: true } }
      : { error: { code: INTERNAL_ERROR, message, data: { code } } };
  return { jsonrpc: '2.0', id: request.id, ...outcome };
}

/** The client waits for the answer to its request, whichever frame stopped the stream. */
function answer(received: Received, failure: Failure): OutFrame[] {
  const { id, method, result } = received.unsent();
  const asked = received.has(ANSWERED) ? undefined : received.replyTo;
  const isAnswer = method === undefined && id !== undefined;
  const shown = { id, method: Array.isArray(asObject(result).content) ? 'tools/call' : asked?.method };
  return [
    { lines: ['event: message'], data: stoppedAnswer(isAnswer ? (shown as ReplyTo) : { ...asked }, failure) },
  ];
}

export const mcp: Format<'mcp'> = {
  name: 'mcp',
  codecs: [sse, ndjson, jsonArray],
  hasNoDeltas: true,
  // Of the older transport, which has one stream for a session.
  openingEvent: 'endpoint',
  paths: compilePaths(() => ({
    '': (root) => (hasAny(root, 'method') ? WHOLE : [WHOLE, note(ANSWERED)]),
    ...each('jsonrpc id method', OPAQUE),
    ...under('result', {
      ...contentPaths,
      ...under('messages[]', contentPaths),
      ...under('contents[]', resourcePaths),
      structuredContent: { ...data, isCopy: true, hasSchema: true },
      ...each('protocolVersion nextCursor requestState taskId task.taskId', OPAQUE),
      ...each('tools[].inputSchema tools[].outputSchema', OPAQUE_VALUE),
    }),
    ...under('params', {
      ...under('messages[]', contentPaths),
      ...elicitationPaths,
      arguments: input,
      ...each('progressToken _meta.progressToken requestId taskId cursor', OPAQUE),
      'tools[].inputSchema': OPAQUE_VALUE,
    }),
    ...under('error.data.elicitations[]', elicitationPaths),
  })),
  detects: isMessage,
  block: (received) => answer(received, blockFor(received)),
  fail: answer,
};

export const mcpRequest: RequestFormat<'mcp'> = {
  name: 'mcp',
  route: /\/mcp\/?$/,
  detects: (root) => hasAny(root.type === 'array' ? root.first : root, 'jsonrpc'),
  paths: compilePaths<RequestRule>(() =>
    under('[]', {
      '': USER_TURN,
      'params.arguments': ARGUMENTS,
      ...prose('result.content[].text'),
      'result.content[].input': ARGUMENTS,
      'result.content[].data': (at) => (hasAny(at.parent, 'mimeType') ? FILE : undefined),
      ...never('jsonrpc id method result.model'),
      ...under(
        'params',
        never('name cursor requestId requestState taskId progressToken _meta.progressToken'),
      ),
      ...under('params', never('protocolVersion capabilities')),
    }),
  ),
  history(_root, _path, { method, headers }) {
    const session = [headers['mcp-session-id']?.toString()];
    // The server names a session in a header of its first response, when there is nothing to save.
    return historyOf(method === 'DELETE' ? { removed: session } : { optional: session, extended: session });
  },
  mirrors: /^mcp-(?:name$|param-)/,
  refusal: ({ code, message }, status) => ({
    jsonrpc: '2.0',
    error: { code: status < 500 ? INVALID_REQUEST : INTERNAL_ERROR, message, data: { code } },
  }),
};
