import type { JsonNode } from '../json/node.js';
import { jsonArray, sse } from './codecs/codec.js';
import { hasPrivateSource } from './private-sources.js';
import {
  ARGUMENTS,
  FILE,
  GOOGLE_LABELS,
  hasAny,
  historyOf,
  messageTurn,
  never,
  prose,
  RESULT,
  type RequestFormat,
  type RequestPaths,
  type RequestRule,
  SYSTEM_TURN,
  settings,
  stringOf,
  TOOLS,
} from './request.js';
import {
  compilePaths,
  DONE,
  each,
  elementOf,
  type Format,
  fileRole,
  indexIn,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type Paths,
  type Role,
  type Target,
  type TextKind,
  under,
  WHOLE,
} from './table.js';

const indexOf = (at: JsonNode): number => indexIn(elementOf(at, 'candidates'), 'index');
const candidateOf = (at: JsonNode): string => `candidates.${indexOf(at)}`;

export function inCandidate(at: JsonNode, name: string, kind: TextKind): Target {
  const group = candidateOf(at);
  return { channel: `${group}.${name}`, kind, group };
}

const answer = (at: JsonNode): Target => inCandidate(at, 'text', 'answer');
const whole = (at: JsonNode): Role => ({
  is: 'json',
  isInput: at.key === 'args',
  group: candidateOf(at),
  tool: at.parent?.get('name'),
});
const partOf = (at: JsonNode): number => indexIn(at.parent, 'partIndex');
const argsOf = (at: JsonNode): Target => inCandidate(at, 'args', 'tool');

const offsets: Paths = {
  startIndex: (at) => ({ is: 'offset', edge: 'start', part: partOf(at), ...answer(at) }),
  endIndex: (at) => ({ is: 'offset', edge: 'end', part: partOf(at), ...answer(at) }),
};

export const groundingPaths: Paths = {
  '': WHOLE,
  'searchEntryPoint.sdkBlob': fileRole('application/json'),
  ...under('groundingSupports[].segment', {
    ...offsets,
    text: (at) => ({
      is: 'quote',
      part: partOf(at),
      range: [at.parent?.get('startIndex'), at.parent?.get('endIndex')],
      ...answer(at),
    }),
  }),
};

export const partPaths: Paths = {
  text: (at) => ({
    is: 'text',
    part: at.parent!.position,
    ...(at.parent?.field('thought') === true ? inCandidate(at, 'thought', 'reasoning') : answer(at)),
  }),
  'audioTranscription.text': (at) => ({ is: 'text', ...inCandidate(at, 'transcript', 'answer') }),
  functionCall: (at) => [
    { is: 'call', ...argsOf(at), tool: at.get('name') },
    ...(at.field('willContinue') === true ? [] : [{ is: 'end', channel: argsOf(at).channel } as const]),
  ],
  'executableCode.code': (at) => ({
    is: 'json',
    group: candidateOf(at),
    isInput: true,
    builtIn: 'code_execution',
  }),
  ...each('executableCode codeExecutionResult', (at) => [WHOLE, { is: 'call', ...argsOf(at) }]),
  ...each('functionCall.args functionResponse.response toolCall.args toolResponse.response', whole),
  ...under('functionCall.partialArgs[]', {
    '': (at) =>
      at.field('willContinue') === true
        ? undefined
        : { is: 'end', channel: argsOf(at).channel, key: at.get('jsonPath') },
    stringValue: (at) => ({ is: 'text', notJson: true, key: at.parent?.get('jsonPath'), ...argsOf(at) }),
    numberValue: (at) => ({
      is: 'json',
      group: candidateOf(at),
      channel: argsOf(at).channel,
      key: at.parent?.get('jsonPath'),
      isInput: true,
      isLaterCopy: true,
      keyIfString: 'stringValue',
    }),
  }),
  'inlineData.data': (at) => fileRole(String(at.parent?.field('mimeType'))),
  ...each('thoughtSignature functionCall.id executableCode.id codeExecutionResult.id', OPAQUE),
};

// `finishReason` ends nothing: some streams have STOP on every frame.
export const gemini: Format<'gemini'> = {
  name: 'gemini',
  codecs: [sse, jsonArray],
  opening: /^\[\s*\{\s*"(?:candidates|usageMetadata|promptFeedback|modelVersion|responseId)"/,
  offsetUnit: 'bytes',
  paths: compilePaths(() => ({
    ...each('responseId modelVersion createTime', OPAQUE),
    'promptFeedback.blockReason': [OPAQUE, note(`${DONE}.0`)],
    ...under('candidates[]', {
      '': (at) => note(`choice.${indexOf(at)}`, 'first'),
      ...each('index content.role continuationToken', OPAQUE),
      finishReason: (at) => (at.type === 'string' ? [OPAQUE, note(`${DONE}.${indexOf(at)}`)] : undefined),
      citationMetadata: WHOLE,
      ...under('groundingMetadata', groundingPaths),
      ...under('content.parts[]', partPaths),
      logprobsResult: (at) => ({ is: 'tokens', group: candidateOf(at), blank: '{}', cumulative: true }),
      'logprobsResult.chosenCandidates[].token': (at) => ({ is: 'token text', group: candidateOf(at) }),
      'logprobsResult.topCandidates': OPAQUE_VALUE,
      ...under('citationMetadata.citations[]', offsets),
      ...under('citationMetadata.citationSources[]', offsets),
    }),
  })),
  groupOf: (at) => (elementOf(at, 'candidates') ? candidateOf(at) : ''),
  detects: (root) =>
    ['candidates', 'promptFeedback', 'usageMetadata'].some((key) => root.get(key) !== undefined),
  block: (received) => {
    const seen = received.names('choice.');
    const { modelVersion, responseId } = received.frame(`choice.${seen[0]}`);
    // A chat's history drops a turn that has a chunk without parts.
    const content = { role: 'model', parts: [{ text: '' }] };
    const indexes = seen.length === 0 ? [0] : seen.map(Number);
    const finishReason = received.concern === 'safety' ? 'SAFETY' : 'SPII';
    const candidates = indexes.map((index) => ({ content, finishReason, index }));
    return [{ data: { candidates, modelVersion, responseId } }];
  },
  // Inside `data:`, since the client recognises a bare error only if it comes as a chunk of its own.
  fail: (_, { message }) => [{ data: { error: { code: 500, message, status: 'INTERNAL' } } }],
};

export const contentPaths: RequestPaths = {
  ...never('role'),
  ...under('parts[]', {
    ...prose('text'),
    ...each('functionCall.args toolCall.args executableCode.code', ARGUMENTS),
    ...each('functionResponse.response toolResponse.response codeExecutionResult.output', RESULT),
    ...each('inlineData.data fileData.fileUri', FILE),
    ...under('functionResponse.parts[]', each('inlineData.data fileData.fileUri', FILE)),
    ...never('thoughtSignature functionCall.id functionCall.name functionResponse.id functionResponse.name'),
    ...never('toolCall.id toolResponse.id executableCode.id codeExecutionResult.id'),
  }),
};

const requestPaths: RequestPaths = {
  ...under('systemInstruction', { ...contentPaths, '': SYSTEM_TURN }),
  ...under('contents[]', { ...contentPaths, '': messageTurn }),
  // Of an embedding.
  ...under('content', { ...contentPaths, '': messageTurn }),
  labels: GOOGLE_LABELS,
  tools: TOOLS,
  ...settings('toolConfig generationConfig'),
  ...never('model cachedContent safetySettings'),
};

export const geminiRequest: RequestFormat<'gemini'> = {
  name: 'gemini',
  route:
    /:(?:generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents)$|\/cachedContents(?:\/[^/]+)?$/,
  isRouteEnough: true,
  takesSnakeCase: true,
  detects: (root) => hasAny(root, 'contents generateContentRequest generate_content_request'),
  paths: compilePaths<RequestRule>(() => ({
    ...requestPaths,
    ...under('generateContentRequest', requestPaths),
    ...under('requests[]', requestPaths),
  })),
  hasPrivateSource,
  history: (root, path, { method }) => {
    if (method === 'DELETE') return historyOf({ removed: [/\/cachedContents\/([^/]+)$/.exec(path)?.[1]] });
    // Vertex has a project and a place before the cache's own name.
    const nameOf = (node: JsonNode | undefined): string | undefined => stringOf(node)?.split('/').at(-1);
    const cache = nameOf(root?.get('cachedContent') ?? root?.get('cached_content'));
    const isNew = root !== undefined && path.endsWith('/cachedContents');
    return historyOf({
      earlier: [cache],
      nameIn: isNew ? (response) => nameOf(response.get('name')) : undefined,
    });
  },
  refusal: ({ message }, code) => ({
    error: { code, message, status: code < 500 ? 'INVALID_ARGUMENT' : 'UNAVAILABLE' },
  }),
};
