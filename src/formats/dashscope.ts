import { requestMessagePaths } from './chat-requests.js';
import { asDelta, choiceLogprobs, finishReason, groupOf, inChoice, messagePaths } from './choices.js';
import { sse } from './codecs/codec.js';
import { hasPrivateSource } from './private-sources.js';
import {
  hasAny,
  heldBy,
  never,
  type RequestFormat,
  type RequestRule,
  settings,
  TOOLS,
  USER_TURN,
} from './request.js';
import {
  compilePaths,
  each,
  type Format,
  note,
  OPAQUE,
  type OutFrame,
  type Received,
  under,
} from './table.js';

function error(received: Received, status: number, code: string, message: string): OutFrame[] {
  const { request_id = '' } = received.frame('first');
  const lines = [`id:${received.frameCount + 1}`, 'event:error', `:HTTP_STATUS/${status}`];
  return [{ lines, data: { code, message, request_id } }];
}

export const dashscope: Format<'dashscope'> = {
  name: 'dashscope',
  codecs: [sse],
  mayBeCumulative: true,
  paths: compilePaths(() => ({
    '': note('first', 'first'),
    request_id: OPAQUE,
    ...under('output', {
      text: (at) => asDelta(inChoice(at, 'text', 'answer'), 'text'),
      finish_reason: finishReason,
      session_id: OPAQUE,
      'audio.data': { is: 'audio' },
      ...under('choices[]', {
        finish_reason: finishReason,
        ...choiceLogprobs,
        ...under('message', { ...messagePaths(asDelta), 'content[].audio.data': { is: 'audio' } }),
      }),
    }),
  })),
  groupOf,
  detects: (root) => ['text', 'choices'].some((key) => root.get('output')?.get(key) !== undefined),
  accepts: (root) => ['request_id', 'code', 'message'].every((key) => root.get(key) !== undefined),
  block: (received) =>
    error(received, 400, 'DataInspectionFailed', 'The output holds content that is not allowed.'),
  fail: (received, { message }) => error(received, 500, 'InternalError', message),
};

export const dashscopeRequest: RequestFormat<'dashscope'> = {
  name: 'dashscope',
  route: /\/api\/v1\/(?:services|apps)\//,
  detects: (root) =>
    hasAny(root.get('input'), 'messages') ||
    ((hasAny(root, 'model') || !hasAny(root, 'parameters')) && hasAny(root.get('input'), 'prompt texts')),
  paths: compilePaths<RequestRule>(() => ({
    ...under('input.messages[]', requestMessagePaths),
    'input.history[]': { is: 'turn', by: 'user', isFirst: true },
    'input.history[].bot': heldBy('assistant'),
    ...each('input.prompt input.texts[]', USER_TURN),
    'parameters.tools': TOOLS,
    ...settings('parameters'),
    ...never('model'),
  })),
  // An app has its id in the URL, and names no model.
  *hasPrivateSource(root) {
    return !hasAny(root, 'model') || (yield* hasPrivateSource(root));
  },
  refusal: ({ code, message }, status) => ({
    code: code === 'BLOCKED' ? 'DataInspectionFailed' : status < 500 ? 'InvalidParameter' : 'InternalError',
    message,
    request_id: '',
  }),
};
