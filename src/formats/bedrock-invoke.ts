// Bedrock's InvokeModel. Requests, responses and the events in a stream's chunks are the model's own, so the
// first of them picks a table.

import type { JsonNode } from '../json/node.js';
import { anthropic, anthropicRequest } from './anthropic.js';
import {
  bedrockConverse,
  bedrockRefusal,
  blockEvents,
  CONVERSE_EVENTS,
  converseRequest,
  eventPaths,
  exception,
  guardrailMatch,
  isConverseBody,
  messagePaths,
  tracePaths,
} from './bedrock-converse.js';
import { eventStream } from './codecs/codec.js';
import { CHUNK } from './codecs/event-stream.js';
import type { FormatDefinition } from './described/definition.js';
import { describedRequest } from './described/request.js';
import { describedFormat } from './described/response.js';
import { chatRequest, completionsRequest, openaiChat, openaiCompletions } from './openai-chat.js';
import { hasPrivateSource } from './private-sources.js';
import { detecting, hasAny, type RequestFormat, settings } from './request.js';
import { blockFor, compilePaths, type Format, once, under } from './table.js';

const name = 'bedrock-invoke' as const;

export const TEXT_MODELS: readonly FormatDefinition[] = [
  {
    name: 'titan',
    detect: [{ outputText: '*' }, { 'results[].outputText': '*' }],
    deltas: [{ path: 'outputText' }, { path: 'results[].outputText', key: 'results[]' }],
    last: { completionReason: '*' },
    block: ['{"outputText":"","index":0,"completionReason":"CONTENT_FILTERED"}'],
  },
  {
    name: 'llama',
    detect: { generation: '*', generation_token_count: '*' },
    deltas: [{ path: 'generation' }],
    last: { stop_reason: '*' },
    block: ['{"generation":"","stop_reason":"content_filtered"}'],
  },
  {
    name: 'mistral',
    detect: { 'outputs[].text': '*' },
    deltas: [{ path: 'outputs[].text', key: 'outputs[]' }],
    last: { 'outputs[].stop_reason': '*' },
    block: ['{"outputs":[{"text":"","stop_reason":"content_filtered"}]}'],
  },
];

const nova: Format = {
  ...bedrockConverse,
  paths: compilePaths(() =>
    Object.assign({ ...messagePaths }, ...CONVERSE_EVENTS.map((event) => under(event, eventPaths))),
  ),
  detects: (root) => hasAny(root, CONVERSE_EVENTS.join(' ')) && root.first?.type === 'object',
  block: (received) => blockEvents(received).map(([event, data]) => ({ data: { [event]: data } })),
};

const TRACE = compilePaths(() => tracePaths);
const textModels = TEXT_MODELS.map(describedFormat);

/** Other services send JSON like a text model's, so a whole one must say why it stopped. */
const isBody = (root: JsonNode): boolean =>
  textModels.some((model) => model.detects(root)) &&
  [root, root.get('results')?.first, root.get('outputs')?.first].some((node) =>
    hasAny(node, 'stop_reason completionReason'),
  );

const common = {
  name,
  codecs: [eventStream],
  detects: (root) =>
    root.event === CHUNK ||
    isBody(root) ||
    isConverseBody(root) ||
    [anthropic, openaiChat, openaiCompletions].some(
      (format) => root.event === undefined && format.detects(root),
    ),
  accepts: bedrockConverse.accepts,
  otherwise: guardrailMatch,
  keepAlive: undefined,
  fail: exception,
} satisfies Partial<Format>;

function inChunks(model: Format): Format<typeof name> {
  return {
    ...model,
    ...common,
    paths: once(() => ({
      ...model.paths(),
      members: new Map(model.paths().members).set('amazon-bedrock-trace', TRACE()),
    })),
    block: (received) =>
      model
        .block(received)
        .flatMap(({ data }) => (typeof data === 'string' ? [] : [{ lines: [CHUNK], data }])),
  };
}

const MODELS = [anthropic, openaiChat, openaiCompletions, nova, ...textModels].map((model) => ({
  model,
  format: inChunks(model),
}));

/** For a model that no table knows. */
const otherModel: Format<typeof name> = {
  ...common,
  paths: compilePaths(() => under('amazon-bedrock-trace', tracePaths)),
  isOneChoice: true,
  block: (received) => exception(received, blockFor(received)),
};

export const bedrockInvoke: Format<typeof name> = {
  ...otherModel,
  variantFor: (root) =>
    MODELS.find(({ model }) => model.detects(root) || (model === nova && isConverseBody(root)))?.format ??
    otherModel,
};

const textRequest = describedRequest(
  name,
  {
    detect: { inputText: '*' },
    turns: ['inputText'],
    files: ['inputImage'],
  },
  settings('textGenerationConfig'),
);

const route = /\/model\/.+\/invoke(?:-with-response-stream)?$/;

export const invokeRequest: RequestFormat<typeof name> = {
  ...textRequest,
  route,
  refusal: bedrockRefusal,
  hasPrivateSource,
  *variantFor(root) {
    const model = yield* detecting<RequestFormat>(
      [converseRequest, anthropicRequest, chatRequest, completionsRequest],
      root,
    );
    return { ...invokeRequest, paths: (model ?? textRequest).paths };
  },
};
