// Bedrock's Converse. A stream's events have their name in a header, and Nova's own have it as their one key.

import type { JsonNode } from '../json/node.js';
import { eventStream } from './codecs/codec.js';
import { EXCEPTION } from './codecs/event-stream.js';
import { hasPrivateSource } from './private-sources.js';
import {
  ARGUMENTS,
  FILE,
  hasAny,
  heldBy,
  LATER_TOOLS,
  messageTurn,
  NEVER,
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
  END_ALL,
  each,
  type Failure,
  type Format,
  indexIn,
  isInside,
  type JsonObject,
  note,
  OPAQUE,
  type OutFrame,
  type PathRule,
  type Paths,
  type Received,
  type Role,
  type Roles,
  rootOf,
  type Target,
  under,
  WHOLE,
} from './table.js';

export const CONVERSE_EVENTS =
  'messageStart contentBlockStart contentBlockDelta contentBlockStop messageStop metadata'.split(' ');
const group = 'content';
const REASONING = 'content.reasoning';

/** Citations split a sentence over blocks, and Nova has a block for each delta, so all share one channel. */
const text: Role = { is: 'text', channel: 'content.text', kind: 'answer', group };

/** A stream's signature comes after its text. */
const reasoning: PathRule = (at, { whole, keepThinking }) => {
  const isSigned = !whole || hasAny(at.parent, 'signature');
  return isSigned && keepThinking
    ? OPAQUE
    : { is: 'text', channel: REASONING, kind: 'reasoning', group, isSigned };
};

const indexAround = (at: JsonNode | undefined): JsonNode | undefined =>
  at && (at.get('contentBlockIndex') ?? indexAround(at.parent));

const callOf = (at: JsonNode): Target => ({
  channel: 'content.input',
  kind: 'tool',
  group,
  key: indexAround(at),
});

const sourceOffset =
  (edge: 'start' | 'end'): PathRule =>
  (at, { hasVault }) =>
    hasVault ? { is: 'source offset', edge, document: indexIn(at.parent, 'documentIndex') } : undefined;

const RESULT_PART: Role = { is: 'part', isResult: true };

const citationPaths: Paths = {
  '': WHOLE,
  'sourceContent[].text': { is: 'part' },
  'location.documentChar.start': sourceOffset('start'),
  'location.documentChar.end': sourceOffset('end'),
};

/** A guardrail's trace has the whole answer as the model wrote it. */
export const tracePaths: Paths = { '': WHOLE, 'guardrail.modelOutput[]': { is: 'loose copy' } };

/** It also has each value that the guardrail matched, without the context that makes it a finding here. */
export const guardrailMatch = (at: JsonNode): Roles =>
  at.key === 'match' && isInside(at, 'guardrail') ? { is: 'loose tokens', blank: '""' } : undefined;

/** Its keys tell an event, so that a frame's shape need not have its headers. */
function eventRoles(event: JsonNode): Roles {
  const key = event.get('contentBlockIndex');
  if (hasAny(event, 'delta start')) return { is: 'note', name: 'block', key, keep: 'first' };
  if (key !== undefined)
    return [
      { is: 'end', channel: callOf(event).channel, key },
      { is: 'end', channel: REASONING, how: 'part' },
      { is: 'note', name: 'block', key, keep: 'forget' },
    ];
  if (hasAny(event, 'role')) return note('message');
  if (hasAny(event, 'stopReason')) return [WHOLE, END_ALL, note(`${DONE}.0`)];
  return hasAny(event, 'usage metrics') ? [WHOLE, END_ALL, note(DONE)] : WHOLE;
}

export const eventPaths: Paths = {
  '': eventRoles,
  ...each('p role stopReason contentBlockIndex start.toolUse.toolUseId start.toolResult.toolUseId', OPAQUE),
  'start.toolUse': (at) => ({ is: 'call', ...callOf(at), tool: at.get('name') }),
  ...under('delta', {
    text,
    'reasoningContent.text': reasoning,
    'toolUse.input': (at) => ({ is: 'text', ...callOf(at) }),
    'toolResult[].json': { is: 'json', group },
    'toolResult[].text': RESULT_PART,
    ...under('citation', citationPaths),
    ...each('reasoningContent.signature reasoningContent.redactedContent image.source.bytes', OPAQUE),
  }),
  ...under('trace', tracePaths),
};

export const messagePaths: Paths = under('output.message.content[]', {
  ...each('text citationsContent.content[].text', text),
  'reasoningContent.reasoningText.text': reasoning,
  'toolUse.input': (at) => ({ is: 'json', isInput: true, group, tool: at.parent?.get('name') }),
  'toolResult.content[].json': { is: 'json', group },
  'toolResult.content[].text': RESULT_PART,
  ...under('citationsContent.citations[]', citationPaths),
  ...each('toolUse.toolUseId toolResult.toolUseId image.source.bytes video.source.bytes', OPAQUE),
  ...each('reasoningContent.reasoningText.signature reasoningContent.redactedContent', OPAQUE),
});

export const isConverseBody = (root: JsonNode): boolean =>
  hasAny(root, 'stopReason') && hasAny(root.get('output'), 'message');

export function blockEvents(received: Received): [name: string, data: JsonObject][] {
  const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
  const events: [string, JsonObject][] = received.has('message')
    ? []
    : [['messageStart', { role: 'assistant' }]];
  // A client takes a block that has stopped for a whole call.
  for (const index of received.hasHalfSentCall ? [] : received.names('block:'))
    events.push(['contentBlockStop', { contentBlockIndex: Number(index) }]);
  if (!received.has(`${DONE}.0`)) events.push(['messageStop', { stopReason: 'content_filtered' }]);
  return [...events, ['metadata', { usage, metrics: { latencyMs: 0 } }]];
}

/** The SDK takes a stream that only stops for a success. */
export const exception = (_: Received, { message }: Failure): OutFrame[] => [
  { lines: [EXCEPTION], data: { message } },
];

export const bedrockConverse: Format<'bedrock-converse'> = {
  name: 'bedrock-converse',
  codecs: [eventStream],
  isOneChoice: true,
  paths: compilePaths(() => ({ ...eventPaths, ...messagePaths })),
  otherwise: guardrailMatch,
  detects: (root) => CONVERSE_EVENTS.includes(rootOf(root).event ?? '') || isConverseBody(root),
  accepts: (root) => root.size === 2 && hasAny(root, 'message Message'),
  block: (received) => blockEvents(received).map(([name, data]) => ({ lines: [name], data })),
  fail: exception,
};

const citedOffset =
  (edge: 'start' | 'end'): RequestRule =>
  (at) => ({ is: 'offset', edge, into: indexIn(at.parent, 'documentIndex') });

const sourcePaths: RequestPaths = {
  ...prose('text guardContent.text.text document.source.text document.source.content[].text'),
  ...prose('searchResult.content[].text'),
  document: (at) => ({ is: 'document', text: at.get('source')?.get('text') }),
  'document.name': { is: 'limited', limit: { length: 200, spelling: 'hyphens' } },
  ...each('image video audio guardContent.image document.source.bytes document.source.s3Location', FILE),
  ...never('cachePoint'),
};

const requestPaths: RequestPaths = {
  system: SYSTEM_TURN,
  ...under('system[]', sourcePaths),
  'messages[]': messageTurn,
  ...under('messages[].content[]', {
    ...sourcePaths,
    'toolUse.input': ARGUMENTS,
    toolResult: heldBy('tool'),
    ...under('toolResult.content[]', { ...sourcePaths, json: RESULT }),
    ...prose('citationsContent.content[].text'),
    'citationsContent.citations[].location.documentChar.start': citedOffset('start'),
    'citationsContent.citations[].location.documentChar.end': citedOffset('end'),
    'reasoningContent.reasoningText': (at) => (stringOf(at.get('signature')) ? NEVER : undefined),
    ...never('reasoningContent.redactedContent toolUse.toolUseId toolUse.name toolResult.toolUseId'),
    ...each('toolAddition toolRemoval', LATER_TOOLS),
  }),
  promptVariables: { is: 'turn', by: 'user', isFirst: true },
  requestMetadata: { is: 'limited', by: 'system', limit: { length: 256 } },
  ...under('additionalModelRequestFields', each('system metadata documents', heldBy('system'))),
  ...each('toolConfig additionalModelRequestFields.tools', TOOLS),
  ...settings('outputConfig inferenceConfig additionalModelRequestFields'),
  ...never('messages[].role guardrailConfig additionalModelResponseFieldPaths'),
};

export const bedrockRefusal: RequestFormat['refusal'] = ({ code, message }) => ({ message, code });

/** Its blocks have no `type`: their one key names their kind. */
const isOwnBlock = (block: JsonNode | undefined): boolean =>
  block?.type === 'object' && !hasAny(block, 'type');

export const converseRequest: RequestFormat<'bedrock-converse'> = {
  name: 'bedrock-converse',
  route: /\/model\/.+\/(?:converse|converse-stream|count-tokens)$/,
  isRouteEnough: true,
  detects: (root) => !hasAny(root, 'model') && isOwnBlock(root.get('messages')?.first?.get('content')?.first),
  paths: compilePaths<RequestRule>(() => ({
    ...requestPaths,
    ...under('input.converse', requestPaths),
    'input.invokeModel.body': { is: 'encoded' },
  })),
  // Only a stored prompt, which the URL names, needs no messages.
  *hasPrivateSource(root) {
    return !hasAny(root, 'messages input') || (yield* hasPrivateSource(root));
  },
  refusal: bedrockRefusal,
};
