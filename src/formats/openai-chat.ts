import type { JsonNode } from '../json/node.js';
import { requestMessagePaths } from './chat-requests.js';
import {
  asDelta,
  choiceIndex,
  choiceLogprobs,
  finishReason,
  groupOf,
  inChoice,
  messagePaths,
} from './choices.js';
import { sse } from './codecs/codec.js';
import { hasPrivateSource } from './private-sources.js';
import {
  hasAny,
  heldBy,
  never,
  openaiIdPaths,
  openaiRefusal,
  prose,
  type RequestFormat,
  type RequestPaths,
  type RequestRule,
  SCHEMA,
  settings,
  TOOLS,
  USER_TURN,
} from './request.js';
import {
  compilePaths,
  DONE,
  each,
  type Failure,
  type Format,
  type JsonObject,
  note,
  OPAQUE,
  type OutFrame,
  type Paths,
  type Received,
  under,
  WHOLE,
} from './table.js';

const completionPaths: Paths = {
  ...each('id object model system_fingerprint service_tier obfuscation x_groq.id request_id', OPAQUE),
  ...each('error citations search_results', WHOLE),
  'error.failed_generation': { is: 'loose copy' },
  ...under('choices[]', {
    '': (at) => note(`choice.${choiceIndex(at)}`, 'first'),
    index: undefined,
    text: (at) => asDelta(inChoice(at, 'content', 'answer'), 'text'),
    finish_reason: finishReason,
    ...choiceLogprobs,
  }),
};

const hasChoices = (root: JsonNode): boolean => root.get('choices')?.type === 'array';

function choicesHave(root: JsonNode, key: string): boolean {
  return hasChoices(root) && root.get('choices')!.children.some((choice) => choice.get(key) !== undefined);
}

const isChat = (root: JsonNode): boolean => choicesHave(root, 'delta') || choicesHave(root, 'message');

/** `rest` is what a choice needs beside its reason. A client must get a role for each, too. */
function block(received: Received, object: string, rest: (isNew: boolean) => JsonObject): OutFrame[] {
  const seen = received.names('choice.');
  const { id = '', created = 0, model = '' } = received.frame(`choice.${seen[0]}`);
  const open = seen.length === 0 ? ['0'] : seen.filter((index) => !received.has(`${DONE}.${index}`));
  const finishes = open.map((index) => {
    const choice = { index: Number(index), ...rest(seen.length === 0), finish_reason: 'content_filter' };
    return { data: { id, object, created, model, choices: [choice] } };
  });
  return [...finishes, { data: '[DONE]' }];
}

/** Clients that check each chunk get one that they can read. Those that know `error` throw it. */
function fail(received: Received, { code, message }: Failure): OutFrame[] {
  const { id = '', model = '' } = received.frame(`choice.${received.names('choice.')[0]}`);
  // The AI SDK looks for `error` only in what is no chunk to it, and it knows no empty role.
  const choices = [{ index: 0, delta: { role: '' }, finish_reason: 'error' }];
  return [{ data: { error: { message, type: 'server_error', param: null, code }, id, model, choices } }];
}

export const openaiChat: Format<'openai-chat'> = {
  name: 'openai-chat',
  codecs: [sse],
  hasCopies: true,
  offsetUnit: 'codePoints',
  paths: compilePaths(() => ({
    ...completionPaths,
    ...under('choices[].delta', messagePaths(asDelta)),
    // Perplexity streams the message so far beside each delta.
    ...under(
      'choices[].message',
      messagePaths((target, field, { whole }) =>
        whole ? asDelta(target, field) : { is: 'copy', snapshot: true, ...target },
      ),
    ),
  })),
  groupOf,
  detects: isChat,
  accepts: hasChoices,
  block: (received) =>
    block(received, 'chat.completion.chunk', (isNew) => ({ delta: isNew ? { role: 'assistant' } : {} })),
  fail,
};

export const openaiCompletions: Format<'openai-completions'> = {
  name: 'openai-completions',
  codecs: [sse],
  paths: compilePaths(() => completionPaths),
  groupOf,
  detects: (root) => choicesHave(root, 'text') && !isChat(root),
  accepts: (root) => hasChoices(root) && !isChat(root),
  block: (received) => block(received, 'text_completion', () => ({ text: '', logprobs: null })),
  fail,
};

const requestPaths: RequestPaths = {
  ...openaiIdPaths('safety_identifier prompt_cache_key'),
  ...each('tools functions', TOOLS),
  ...settings('stop tool_choice function_call response_format data_sources'),
  ...never('model logit_bias prompt_cache_options cache_control'),
  // Of compatible servers.
  ...each('json_schema guided_json structured_outputs.json', SCHEMA),
  ...each('grammar guided_regex guided_grammar', { is: 'grammar' }),
  ...each('guided_choice structured_outputs.choice', heldBy('user')),
  ...settings('structured_outputs'),
};

export const chatRequest: RequestFormat<'openai-chat'> = {
  name: 'openai-chat',
  route: /\/chat\/completions$/,
  isRouteEnough: true,
  detects: (root) => hasAny(root, 'messages'),
  paths: compilePaths<RequestRule>(() => ({
    ...requestPaths,
    ...under('messages[]', requestMessagePaths),
    prediction: heldBy('assistant'),
  })),
  hasPrivateSource,
  refusal: openaiRefusal,
};

export const completionsRequest: RequestFormat<'openai-completions'> = {
  name: 'openai-completions',
  route: /\/completions$/,
  detects: (root) => hasAny(root, 'prompt'),
  paths: compilePaths<RequestRule>(() => ({ ...requestPaths, prompt: USER_TURN, ...prose('prompt[]') })),
  hasPrivateSource,
  refusal: openaiRefusal,
};

export const embeddingsRequest: RequestFormat<'openai-embeddings'> = {
  name: 'openai-embeddings',
  route: /\/embeddings$/,
  detects: (root) =>
    hasAny(root, 'input') &&
    (hasAny(root, 'encoding_format dimensions') || /embed/i.test(String(root.field('model')))),
  // Each text is a turn, so that its vector does not depend on those after it.
  paths: compilePaths<RequestRule>(() => ({ ...requestPaths, 'input[]': USER_TURN })),
  hasPrivateSource,
  refusal: openaiRefusal,
};
