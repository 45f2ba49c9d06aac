// Streams of each format around any tokens, with each way of ending. Written from the providers' documentation.

import { converse, invoke } from './event-stream.js';
import { chunk, ndjson, sse, typedSse } from './wire.js';

const times = (count, frame) => Array(count).fill(frame);
const chatEnd = (reason) => [chunk({}, { finish_reason: reason }), '[DONE]'];

/** `delta` makes a frame of a token. An ending gets the whole text, and `between` interrupts the text. */
const inChat = (delta, between = [chunk({})]) => ({
  write: sse,
  delta,
  between,
  complete: () => chatEnd('stop'),
  limit: () => chatEnd('length'),
  error: () => [{ error: { message: 'Overloaded' } }, '[DONE]'],
});

const anthropicEnd = (stop_reason) => () => [
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 9 } },
  { type: 'message_stop' },
];
const inAnthropic = (type, key, write = typedSse) => ({
  write,
  start: [{ type: 'message_start', message: { id: 'm', content: [] } }],
  delta: (text) => ({ type: 'content_block_delta', index: 0, delta: { type, [key]: text } }),
  between: [{ type: 'ping' }],
  complete: anthropicEnd('end_turn'),
  limit: anthropicEnd('max_tokens'),
  error: () => [{ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }],
});

function inResponses(stem, field, item, ids = { output_index: 0 }) {
  const end = (status) => (text) => [
    { type: `response.${stem}.done`, ...ids, content_index: 0, [field]: text },
    { type: 'response.output_item.done', ...ids, item: item(text) },
    { type: `response.${status}`, response: { id: 'r', status, output: [item(text)] } },
  ];
  return {
    write: typedSse,
    delta: (delta) => ({ type: `response.${stem}.delta`, ...ids, content_index: 0, delta }),
    between: [{ type: 'response.output_text.delta', item_id: 'b', output_index: 1, delta: 'Hi. ' }],
    copies: 4,
    complete: end('completed'),
    limit: end('incomplete'),
    error: () => [{ type: 'error', code: 'server_error', message: 'Failed' }],
  };
}
const message = (text) => ({ type: 'message', content: [{ type: 'output_text', text }] });

const converseEnd = (stopReason) => () => [
  { contentBlockStop: { contentBlockIndex: 0 } },
  { messageStop: { stopReason } },
  { metadata: { usage: { inputTokens: 1 } } },
];
const inConverse = (delta, write = converse) => ({
  write,
  start: [{ messageStart: { role: 'assistant' } }],
  delta: (text) => ({ contentBlockDelta: { contentBlockIndex: 0, delta: delta(text) } }),
  complete: converseEnd('end_turn'),
  limit: converseEnd('max_tokens'),
});

const inAgUi = (delta, closing = []) => ({
  write: sse,
  start: [{ type: 'RUN_STARTED', threadId: 't', runId: 'r' }],
  delta,
  between: [{ type: 'STATE_DELTA', delta: [{ op: 'replace', path: '/step', value: 1 }] }],
  complete: () => [...closing, { type: 'RUN_FINISHED', threadId: 't', runId: 'r' }],
  error: () => [...closing, { type: 'RUN_ERROR', message: 'Failed' }],
});

const uiEnd = (kind, last) => () => [
  { type: `${kind}-end`, id: '0' },
  { type: 'finish-step' },
  last,
  '[DONE]',
];
const inUi = (kind) => ({
  write: sse,
  start: [{ type: 'start-step' }, { type: `${kind}-start`, id: '0' }],
  delta: (delta) => ({ type: `${kind}-delta`, id: '0', delta }),
  between: [{ type: 'data-progress', data: { step: 1 } }],
  complete: uiEnd(kind, { type: 'finish', finishReason: 'stop' }),
  limit: uiEnd(kind, { type: 'finish', finishReason: 'length' }),
  error: uiEnd(kind, { type: 'abort' }),
});

const unknown = (delta, between = [{ type: 'ping' }]) => ({
  write: sse,
  delta,
  between,
  complete: () => ['[DONE]'],
  limit: () => [{ finish_reason: 'length' }, '[DONE]'],
  error: () => [{ error: { message: 'Failed' } }],
});

const stepsEnd = (status) => (text) => {
  const content = [text.slice(0, -6), text.slice(-6)].map((part) => ({ type: 'text', text: part }));
  return [
    { event_type: 'step.stop', index: 0 },
    { event_type: 'interaction.completed', interaction: { status, steps: [{ content }] } },
  ];
};

const byReason = (write, frame, complete, limit) => ({
  write,
  delta: (text) => frame(text, null),
  complete: () => [frame('', complete)],
  limit: () => [frame('', limit)],
});

let serial = 0;

/**
 * By name. In those marked `isLoose`, strings are whole as a rule and wait for nothing, so the short start of a
 * value may leave even where no ending is in doubt.
 */
export const STREAMS = {
  'chat content': inChat((content) => chunk({ content })),
  'chat content as numbers': inChat((text) => chunk({ content: /^[1-9]\d{0,8}$/.test(text) ? +text : text })),
  'chat content as an object': inChat((text) => chunk({ content: { text } })),
  'chat reasoning': inChat((reasoning) => chunk({ reasoning }), [chunk({ content: 'Hm. ' })]),
  'chat reasoning as an object': inChat((text) => chunk({ reasoning_content: { text } })),
  'chat messages': inChat((content) => ({
    choices: [{ index: 0, message: { role: 'assistant', content } }],
  })),
  'chat custom tool': inChat((input) => chunk({ tool_calls: [{ index: 0, custom: { input } }] })),
  'chat unknown text field': inChat((thinking) => chunk({ thinking }), [chunk({ content: 'Hm. ' })]),
  'chat unknown field': { ...inChat((record_field) => chunk({ record_field })), isLoose: true },
  completions: byReason(
    sse,
    (text, finish_reason) => ({ choices: [{ text, finish_reason }] }),
    'stop',
    'length',
  ),
  'responses text': inResponses('output_text', 'text', message),
  'responses text by item_id': inResponses('output_text', 'text', message, { item_id: 'a' }),
  'responses reasoning': inResponses('reasoning_text', 'text', (text) => ({
    type: 'reasoning',
    content: [{ type: 'reasoning_text', text }],
  })),
  'responses custom tool': inResponses('custom_tool_call_input', 'input', (input) => ({
    type: 'custom_tool_call',
    name: 'note',
    input,
  })),
  'anthropic text': inAnthropic('text_delta', 'text'),
  'anthropic thinking': inAnthropic('thinking_delta', 'thinking'),
  'anthropic unknown field': { ...inAnthropic('record_delta', 'record_field'), isLoose: true },
  gemini: byReason(
    sse,
    (text, reason) => ({
      candidates: [{ content: { parts: [{ text }] }, finishReason: reason ?? undefined }],
    }),
    'STOP',
    'MAX_TOKENS',
  ),
  ollama: byReason(
    ndjson,
    (response, done_reason) => ({ response, done: !!done_reason, done_reason }),
    'stop',
    'length',
  ),
  dashscope: byReason(
    sse,
    (text, reason) => ({ output: { text, finish_reason: `${reason}` } }),
    'stop',
    'length',
  ),
  'ai-sdk text': inUi('text'),
  'ai-sdk reasoning': inUi('reasoning'),
  cohere: {
    write: typedSse,
    delta: (text) => ({ type: 'content-delta', index: 0, delta: { message: { content: { text } } } }),
    complete: () => [{ type: 'message-end', delta: { finish_reason: 'COMPLETE' } }],
    limit: () => [
      { type: 'content-end', index: 0 },
      { type: 'message-end', delta: { finish_reason: 'MAX_TOKENS' } },
    ],
  },
  interactions: {
    write: sse,
    delta: (text) => ({ event_type: 'step.delta', index: 0, delta: { type: 'text', text } }),
    copies: 2,
    complete: stepsEnd('completed'),
    limit: stepsEnd('incomplete'),
    error: () => [{ event_type: 'error', error: { message: 'Failed' } }],
  },
  'ag-ui content': inAgUi(
    (delta) => ({ type: 'TEXT_MESSAGE_CONTENT', messageId: 'm', delta }),
    [{ type: 'TEXT_MESSAGE_END', messageId: 'm' }],
  ),
  'ag-ui chunks': inAgUi((delta) => ({ type: 'TEXT_MESSAGE_CHUNK', messageId: 'm', delta })),
  'ag-ui unknown field': {
    ...inAgUi((record_field) => ({ type: 'TEXT_MESSAGE_CONTENT', messageId: 'm', delta: '', record_field })),
    isLoose: true,
  },
  'converse text': inConverse((text) => ({ text })),
  'converse reasoning': inConverse((text) => ({ reasoningContent: { text } })),
  'converse tool result': inConverse((text) => ({ toolResult: [{ text }] })),
  'converse citation': {
    ...inConverse((text) => ({ citation: { sourceContent: [{ text }] } })),
    isLoose: true,
  },
  'invoke anthropic': { ...inAnthropic('text_delta', 'text', invoke), error: undefined },
  'invoke nova': inConverse((text) => ({ text }), invoke),
  'invoke titan': byReason(
    invoke,
    (outputText, completionReason) => ({ outputText, completionReason }),
    'FINISH',
    'LENGTH',
  ),
  'invoke llama': byReason(
    invoke,
    (generation, stop_reason) => ({ generation, generation_token_count: 1, stop_reason }),
    'stop',
    'length',
  ),
  'invoke mistral': byReason(
    invoke,
    (text, stop_reason) => ({ outputs: [{ text, stop_reason }] }),
    'stop',
    'length',
  ),
  'invoke mistral chat': byReason(
    invoke,
    (content, stop_reason) => ({ choices: [{ index: 0, message: { content }, stop_reason }] }),
    'stop',
    'length',
  ),
  'unknown text key': unknown((text) => ({ text })),
  'unknown text with a done event': {
    ...unknown((text) => ({ text })),
    limit: () => [{ type: 'text.done' }, { finish_reason: 'length' }],
    complete: () => [{ stop: true, stop_type: 'eos' }],
  },
  'unknown numbers': unknown((text) => ({
    type: 'x.delta',
    delta: /^[1-9]\d{0,8}$/.test(text) ? +text : text,
  })),
  'unknown other key': { ...unknown((record_field) => ({ record_field })), isLoose: true },
  'unknown messages': { ...unknown((message) => ({ message })), isLoose: true },
  'unknown items by id': unknown((delta) => ({ item_id: 'a', delta }), [{ item_id: 'b', delta: 'built\n' }]),
  'unknown items by index': unknown(
    (delta) => ({ event: { item_id: `i${serial++}`, output_index: 0, delta } }),
    [{ event: { item_id: 'b', output_index: 1, delta: 'built\n' } }],
  ),
  'unknown ids that are always new': {
    ...unknown((delta) => ({ item_id: `i${serial++}`, delta })),
    isLoose: true,
  },
};

/** With `pauseAt`, other frames come before that token. */
export function streamOf({ write, start = [], delta, between = [], ...endings }, tokens, ending, pauseAt) {
  const frames = tokens.flatMap((token, at) => [
    ...(at === pauseAt ? times(12, between).flat() : []),
    delta(token),
  ]);
  return write(...start, ...frames, ...(endings[ending]?.(tokens.join('')) ?? []));
}
