import type { FormatDefinition } from './described/definition.js';
import { describedRequest } from './described/request.js';
import { describedFormat } from './described/response.js';
import { TOOLS } from './request.js';

const on = (...type: string[]) => ({ when: { type } });
const inMessages = (...paths: string[]): string[] => paths.map((path) => `messages[].${path}`);

const IDS = ['threadId', 'runId', 'parentRunId'];
const MESSAGE_IDS = inMessages(
  'id',
  'toolCallId',
  'encryptedValue',
  'toolCalls[].id',
  'toolCalls[].encryptedValue',
);

/** A `_CHUNK` event has no end, and only the first of a message or a call needs its id. */
const CHUNKS = { path: 'delta', key: 'messageId', settlesWhenIdle: true };

/** All but those with a delta. */
const WHOLE_EVENTS = [
  ...['RUN_*', 'STEP_*', 'STATE_*', 'ACTIVITY_*', 'SUBAGENT_*', 'MESSAGES_SNAPSHOT', 'CUSTOM', 'RAW'],
  ...['TOOL_CALL_RESULT', 'REASONING_ENCRYPTED_VALUE'],
  ...[
    'TEXT_MESSAGE',
    'TOOL_CALL',
    'REASONING',
    'REASONING_MESSAGE',
    'THINKING',
    'THINKING_TEXT_MESSAGE',
  ].flatMap((name) => [`${name}_START`, `${name}_END`]),
];

export const AG_UI = {
  name: 'ag-ui',
  detect: [
    {
      type: [
        'RUN_STARTED',
        'RUN_FINISHED',
        'RUN_ERROR',
        'STEP_STARTED',
        'STEP_FINISHED',
        'MESSAGES_SNAPSHOT',
      ],
    },
    {
      type: [
        'TEXT_MESSAGE_*',
        'TOOL_CALL_*',
        'REASONING_*',
        'THINKING_*',
        'STATE_*',
        'ACTIVITY_*',
        'SUBAGENT_*',
      ],
    },
    { type: 'CUSTOM', name: '*' },
    { type: 'RAW', event: '*' },
  ],
  deltas: [
    { ...on('TEXT_MESSAGE_CONTENT'), path: 'delta', key: 'messageId' },
    { ...on('TEXT_MESSAGE_CHUNK'), ...CHUNKS, channel: 'answer-chunks' },
    {
      ...on('REASONING_MESSAGE_CONTENT', 'THINKING_TEXT_MESSAGE_CONTENT'),
      path: 'delta',
      key: 'messageId',
      kind: 'reasoning',
    },
    { ...on('REASONING_MESSAGE_CHUNK'), ...CHUNKS, kind: 'reasoning', channel: 'reasoning-chunks' },
  ],
  tools: [
    { ...on('TOOL_CALL_START', 'TOOL_CALL_ARGS'), key: 'toolCallId', name: 'toolCallName', delta: 'delta' },
    {
      ...on('TOOL_CALL_CHUNK'),
      channel: 'tool-chunks',
      key: 'toolCallId',
      name: 'toolCallName',
      delta: 'delta',
    },
  ],
  ends: [
    { ...on('TEXT_MESSAGE_END'), channel: 'answer', key: 'messageId' },
    { ...on('REASONING_MESSAGE_END', 'THINKING_TEXT_MESSAGE_END'), channel: 'reasoning', key: 'messageId' },
    { ...on('TOOL_CALL_END'), channel: 'tool', key: 'toolCallId' },
  ],
  last: { type: ['RUN_FINISHED', 'RUN_ERROR'] },
  copies: inMessages('content', 'toolCalls[].function.arguments'),
  results: [{ ...on('TOOL_CALL_RESULT'), path: 'content' }],
  whole: [{ path: '$', ...on(...WHOLE_EVENTS) }],
  opaque: [
    ...IDS,
    ...MESSAGE_IDS,
    ...[
      'messageId',
      'parentMessageId',
      'toolCallId',
      'entityId',
      'subagentRunId',
      'encryptedValue',
      'timestamp',
    ],
    ...['id', 'toolCallId', 'responseSchema'].map((key) => `outcome.interrupts[].${key}`),
  ],
  files: [{ path: 'messages[].content[].source.value', mediaType: 'messages[].content[].source.mimeType' }],
  // A framework's own event repeats a delta, and may come before it.
  spellings: [
    { path: 'rawEvent', blank: '{}' },
    { ...on('RAW'), path: 'event', blank: '{}' },
  ],
  ahead: {
    type: [
      'RAW',
      'TEXT_MESSAGE_START',
      'TOOL_CALL_START',
      'REASONING_START',
      'REASONING_MESSAGE_START',
      'THINKING_START',
      'THINKING_TEXT_MESSAGE_START',
    ],
  },
  fail: ['{"type":"RUN_ERROR","message":"$message","code":"$code"}'],
  request: {
    detect: { threadId: '*', runId: '*', messages: '*' },
    turns: ['messages[]'],
    text: inMessages('content[]', 'content[].text'),
    arguments: inMessages('toolCalls[].function.arguments'),
    results: ['state', 'resume[].payload'],
    files: inMessages('content[].source.value', 'content[].data', 'content[].url').map((path) => ({
      path,
      when: {
        'messages[].role': ['user', 'tool'],
        'messages[].content[].type': ['binary', 'image', 'audio', 'video', 'document'],
      },
    })),
    never: [...IDS, ...MESSAGE_IDS, 'resume[].interruptId', ...inMessages('toolCalls[].function.name')],
  },
} as const satisfies FormatDefinition;

export const agUi = describedFormat(AG_UI);
export const agUiRequest = describedRequest(AG_UI.name, AG_UI.request, { tools: TOOLS });
