import { requestMessagePaths } from './chat-requests.js';
import { tokenPaths } from './choices.js';
import { ndjson } from './codecs/codec.js';
import { hasPrivateSource } from './private-sources.js';
import {
  FILE,
  hasAny,
  heldBy,
  never,
  type RequestFormat,
  type RequestRule,
  SCHEMA,
  SYSTEM_TURN,
  settings,
  TOOLS,
  USER_TURN,
} from './request.js';
import { compilePaths, DONE, each, type Format, note, OPAQUE, under } from './table.js';

const group = 'message';

export const ollama: Format<'ollama'> = {
  name: 'ollama',
  codecs: [ndjson],
  opening: /^\{"[^\n]*"done": ?false[^\n]*\}\r?\n/,
  paths: compilePaths(() => ({
    '': note('first', 'first'),
    ...each(
      'model created_at done_reason message.role message.images[] message.tool_calls[].id image',
      OPAQUE,
    ),
    ...each('response message.content', { is: 'text', channel: 'message.content', kind: 'answer', group }),
    ...each('thinking message.thinking', {
      is: 'text',
      channel: 'message.thinking',
      kind: 'reasoning',
      group,
    }),
    'message.tool_calls[].function.arguments': (at) => ({
      is: 'json',
      isInput: true,
      group,
      tool: at.parent?.get('name'),
    }),
    logprobs: { is: 'tokens', group, blank: '[]' },
    ...under(
      'logprobs[]',
      tokenPaths(() => group),
    ),
    context: { is: 'tokens', group, blank: '[]', ids: true, cumulative: true },
    done: (at) =>
      at.consult() === true ? [{ is: 'end', channel: '', undo: 'false' }, note(DONE)] : undefined,
  })),
  detects: (root) =>
    root.get('done')?.type === 'literal' &&
    ['message', 'response'].some((key) => root.get(key) !== undefined),
  block: (received) => {
    const first = received.frame('first');
    const message = { role: 'assistant', content: '' };
    // With no frame to go by, the ending suits both a chat and a generation.
    const text = {
      ...('response' in first ? {} : { message }),
      ...('message' in first ? {} : { response: '' }),
    };
    const { model = '', created_at } = first;
    return [{ data: { model, created_at, ...text, done: true, done_reason: 'content_filter' } }];
  },
  fail: (_, { message }) => [{ data: { error: message } }],
};

export const ollamaRequest: RequestFormat<'ollama'> = {
  name: 'ollama',
  route: /\/api\/(?:chat|generate|embed|embeddings)$/,
  detects: (root) =>
    hasAny(root, 'model') &&
    (hasAny(root, 'options keep_alive think format template raw context') ||
      (hasAny(root, 'prompt') && hasAny(root, 'system images'))),
  paths: compilePaths<RequestRule>(() => ({
    system: SYSTEM_TURN,
    ...each('prompt input[]', USER_TURN),
    ...under('messages[]', requestMessagePaths),
    'images[]': FILE,
    tools: TOOLS,
    format: SCHEMA,
    template: heldBy('system'),
    ...settings('options'),
    ...never('model context'),
  })),
  hasPrivateSource,
  refusal: ({ message }) => ({ error: message }),
};
