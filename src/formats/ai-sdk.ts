// The Vercel AI SDK's parts, as a UI message stream sends them and as a model gives them to middleware.

import type { JsonNode } from '../json/node.js';
import { ndjson, sse } from './codecs/codec.js';
import { hasPrivateSource } from './private-sources.js';
import {
  ARGUMENTS,
  FILE,
  GOOGLE_LABELS,
  heldBy,
  messageTurn,
  NEVER,
  never,
  openaiIdPaths,
  PROSE,
  prose,
  RESULT,
  type RequestPaths,
  type RequestRule,
  type RequestTable,
  SYSTEM_TURN,
  settings,
  stringOf,
  TOOLS,
} from './request.js';
import {
  compilePaths,
  DONE,
  END_ALL,
  each,
  type Format,
  fileRole,
  isInside,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type OutFrame,
  type Paths,
  type ReadOptions,
  type Received,
  type Role,
  type Roles,
  rootOf,
  type Target,
  under,
  WHOLE,
} from './table.js';
import { isDeltaEvent } from './unknown.js';

const PART_EDGE = /^(text|reasoning)-(start|end)$/;
const COMMON_ID = /^((txt|text|reasoning)-)?\d{1,2}$/;
const OWN_TYPES = /^((start|finish)-step|(text|reasoning)-(start|delta|end)|tool-(in|out)put-[a-z]+)$/;
const COMMON_TYPES =
  /^(start|finish|abort|(reasoning-)?file|message-metadata|source-[a-z]+|data-.+|tool-approval-[a-z]+)$/;
/** What a provider needs back unchanged. Any other id may be a person's. */
const OPAQUE_METADATA =
  /^(?:signature|thought_?[sS]ignature)$|[eE]ncrypted_?(?:[cC]ontent|[iI]ndex)$|^(?:redactedData|(?:item|response|request|toolCall|call|file|container)(?:Id|_id))$/;
const GROUP = 'message';

const typeOf = (at: JsonNode): string => String(rootOf(at).field('type'));

function partOf(at: JsonNode): Target {
  const channel = typeOf(at).startsWith('reasoning') ? 'reasoning' : 'text';
  const part = { channel, kind: channel === 'text' ? 'answer' : 'reasoning', group: GROUP } as const;
  const id = rootOf(at).get('id');
  // Either way the name is the same. An id that many streams use is cheaper as part of the frame's shape.
  if (id?.type === 'string' && COMMON_ID.test(id.text))
    return { ...part, channel: `${channel}:${id.consult()}` };
  return { ...part, key: id };
}

function callOf(at: JsonNode): Target {
  const root = rootOf(at);
  return {
    channel: 'tool',
    kind: 'tool',
    group: GROUP,
    key: root.get('toolCallId') ?? root.get('id'),
    tool: root.get('toolName'),
  };
}

function eventRoles(root: JsonNode): Roles {
  const type = typeOf(root);
  if (type === 'start-step') return note('step');
  // In a merged stream, another stream's part may be open.
  if (type === 'finish-step') return [{ is: 'end', channel: '', how: 'ended parts' }, note('step', 'forget')];
  if (type === 'finish' || type === 'abort') return [WHOLE, END_ALL, note(`${DONE}.0`)];
  if (type === 'tool-input-start') return [WHOLE, { is: 'call', ...callOf(root) }];
  if (!PART_EDGE.test(type)) return isDeltaEvent(root) || type === 'custom' ? undefined : WHOLE;
  const { channel, key, kind } = partOf(root);
  if (type.endsWith('-start')) return [WHOLE, { is: 'note', name: channel, key, keep: 'name' }];
  return [
    WHOLE,
    { is: 'end', channel, key, how: kind === 'answer' ? 'part' : 'hard' },
    { is: 'note', name: channel, key, keep: 'forget' },
  ];
}

function metadataRoles(at: JsonNode): Roles {
  if (!isInside(at, 'providerMetadata')) return undefined;
  // They are the answer's, so its findings are theirs.
  if (at.key === 'logprobs' && at.size > 0) return { is: 'loose tokens', blank: 'null' };
  if (at.type !== 'string') return undefined;
  if (OPAQUE_METADATA.test(at.key ?? '')) return OPAQUE;
  // Some providers repeat a part's first fragment in the metadata of its start.
  const isFragment =
    /^(text|reasoning)-start$/.test(typeOf(at)) && /^(text|summary|content)$/.test(at.key ?? '');
  return isFragment ? { is: 'tokens', group: GROUP, blank: '""', ids: true } : undefined;
}

const fileOf = (at: JsonNode): Role | undefined =>
  typeOf(at).endsWith('file') ? fileRole(String(rootOf(at).field('mediaType'))) : undefined;

const data: Role = { is: 'json', group: 'data' };

const commonPaths: Paths = {
  type: (at) => (OWN_TYPES.test(typeOf(at)) ? OPAQUE : undefined),
  ...each('id toolCallId approvalId', OPAQUE),
  ...under('citations[]', {
    startIndex: (at) => ({ is: 'offset', edge: 'start', ...partOf(at) }),
    endIndex: (at) => ({ is: 'offset', edge: 'end', ...partOf(at) }),
  }),
};

const openParts = (received: Received, ...kinds: string[]): OutFrame[] =>
  kinds.flatMap((kind) => received.names(`${kind}:`).map((id) => ({ data: { type: `${kind}-end`, id } })));

const DONE_FRAME: OutFrame = { data: '[DONE]' };

export const aiSdkUi: Format<'ai-sdk-ui'> = {
  name: 'ai-sdk-ui',
  codecs: [sse],
  paths: compilePaths(() => ({
    ...commonPaths,
    '': eventRoles,
    ...each('messageId sourceId finishReason signature', OPAQUE),
    delta: (at) => ({ is: 'text', ...partOf(at) }),
    inputTextDelta: (at) => ({ is: 'text', ...callOf(at) }),
    input: (at) => ({ is: 'json', isInput: true, ...callOf(at) }),
    inputSchemaInput: (at) => ({ is: 'json', isInput: true, isLaterCopy: true, ...callOf(at) }),
    output: data,
    // An application streams its own texts as parts such as `data-textDelta`.
    data: (at) => (isDeltaEvent(rootOf(at)) || at.type === 'string' ? undefined : data),
    url: (at) => (fileOf(at)?.is === 'audio' ? { is: 'audio' } : undefined),
  })),
  otherwise: metadataRoles,
  detects: (root) =>
    OWN_TYPES.test(typeOf(root)) || (typeOf(root) === 'error' && root.get('errorText') !== undefined),
  accepts: (root) => COMMON_TYPES.test(typeOf(root)),
  block: (received) => [
    ...openParts(received, 'reasoning', 'text'),
    ...(received.has('step') ? [{ data: { type: 'finish-step' } }] : []),
    { data: { type: 'finish', finishReason: 'content-filter' } },
    DONE_FRAME,
  ],
  fail: (_, { message }) => [{ data: { type: 'error', errorText: message } }, DONE_FRAME],
};

function modelEventRoles(root: JsonNode): Roles {
  const type = typeOf(root);
  // A generated result has whole parts.
  if (type === 'text' || type === 'reasoning') return [WHOLE, { is: 'end', channel: type, how: 'part' }];
  const edge = /^tool-input-(start|end)$/.exec(type)?.[1];
  if (edge === undefined) return eventRoles(root);
  const seen: Role = {
    is: 'note',
    name: 'tool-input',
    key: root.get('id'),
    keep: edge === 'start' ? 'name' : 'forget',
  };
  return [seen, ...[eventRoles(root) ?? []].flat()];
}

function modelText(at: JsonNode, { keepThinking }: ReadOptions): Roles {
  const type = typeOf(at);
  if (type === 'tool-input-delta') return { is: 'text', ...callOf(at) };
  if (!/^(text|reasoning)(-delta)?$/.test(type)) return undefined;
  if (!type.startsWith('reasoning')) return { is: 'text', ...partOf(at) };
  const metadata = rootOf(at).get('providerMetadata');
  if (keepThinking) return OPAQUE;
  // A stream's signature comes after its text.
  return { is: 'text', isSigned: type !== 'reasoning' || metadata !== undefined, ...partOf(at) };
}

function modelEnding(received: Received, unified: string, ...before: OutFrame[]): OutFrame[] {
  const finish = { type: 'finish', finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} } };
  return [...openParts(received, 'reasoning', 'text', 'tool-input'), ...before, { data: finish }];
}

/** The middleware writes each part as a line of JSON. */
export const aiSdkModel: Format = {
  name: 'ai-sdk-model',
  codecs: [ndjson],
  hasCopies: true,
  paths: compilePaths(() => ({
    ...commonPaths,
    '': modelEventRoles,
    ...each('delta text', modelText),
    input: (at) => ({ is: 'json', isEncoded: true, isInput: true, ...callOf(at) }),
    result: data,
    data: (at) => (at.type === 'string' ? fileOf(at) : undefined),
    'data.data': fileOf,
    structuredOutputText: { is: 'loose copy' },
    ...each('finishReason modelId', OPAQUE_VALUE),
  })),
  otherwise: metadataRoles,
  detects: () => true,
  block: (received) => modelEnding(received, 'content-filter'),
  fail: (received) => modelEnding(received, 'error', { data: { type: 'error' } }),
};

const isSigned = (part: JsonNode): boolean =>
  part.get('providerOptions')?.children.some((each) => stringOf(each.get('signature'))) === true;

/** From version 7 on, `data` is an object that says in which form it has the file. */
const filePaths: RequestPaths = {
  data: (at) => (at.get('text') ? undefined : FILE),
  url: FILE,
  ...prose('data.text'),
  ...settings('providerOptions'),
};

const openaiOptionPaths: RequestPaths = {
  instructions: SYSTEM_TURN,
  ...openaiIdPaths('safetyIdentifier promptCacheKey'),
  ...never('conversation'),
};

/** The parameters of a call, as middleware gets them. */
export const aiSdkPrompt: RequestTable = {
  paths: compilePaths<RequestRule>(() => ({
    tools: TOOLS,
    ...settings('responseFormat stopSequences providerOptions prompt[].providerOptions'),
    ...under('providerOptions.openai', openaiOptionPaths),
    ...under('providerOptions.azure', openaiOptionPaths),
    ...each('providerOptions.google.labels providerOptions.vertex.labels', GOOGLE_LABELS),
    ...never('prompt[].role providerOptions.gateway.byok'),
    'prompt[]': messageTurn,
    ...under('prompt[].content[]', {
      '': (at) => (at.field('type') === 'reasoning' && isSigned(at) ? NEVER : PROSE),
      ...prose('text'),
      ...filePaths,
      input: ARGUMENTS,
      output: heldBy('tool'),
      'output.value': (at) => (at.parent?.field('type') === 'content' ? undefined : RESULT),
      ...under('output.value[]', { ...filePaths, ...prose('text') }),
      ...settings('output.providerOptions'),
      ...never('type toolCallId toolName approvalId'),
    }),
  })),
  hasPrivateSource,
};
