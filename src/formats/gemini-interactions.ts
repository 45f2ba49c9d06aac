import type { FormatDefinition } from './described/definition.js';
import { describedRequest } from './described/request.js';
import { describedFormat } from './described/response.js';
import { hasPrivateSource } from './private-sources.js';
import { GOOGLE_LABELS, historyOf, type RequestFormat, settings, stringOf, TOOLS } from './request.js';

const ROUTE = /\/v1(?:alpha|beta)?\d*\/(?:.+\/)?interactions(?:\/([^/]+)(?:\/cancel)?)?$/;
/** Where a step or a piece of one stands. */
const STEPS = ['step', 'delta', 'steps[]', 'interaction.steps[]'];

const annotations = (at: string, key: string) => ({
  start: `${at}.annotations[].start_index`,
  end: `${at}.annotations[].end_index`,
  key,
});
const inputBy = (by: 'assistant' | 'call' | 'tool', ...types: string[]) =>
  ({ path: 'input[]', when: { 'input[].type': types }, by }) as const;
const SERVER_TOOLS = [
  'code_execution',
  'google_search',
  'google_maps',
  'url_context',
  'file_search',
  'mcp_server_tool',
];

export const GEMINI_INTERACTIONS = {
  name: 'gemini-interactions',
  detect: [
    { event_type: 'interaction.*' },
    // Early versions have `content` for `step`.
    { event_type: ['step.*', 'content.*'], index: '*' },
    { object: 'interaction' },
    { status: '*', 'steps[].type': ['user_input', 'model_output', 'thought', 'function_call'] },
  ],
  deltas: [
    ...['delta.text', 'step.content[].text'].map((path) => ({ path, key: 'index' })),
    ...['delta.content.text', 'step.summary[].text'].map((path) => ({
      path,
      key: 'index',
      kind: 'reasoning' as const,
    })),
    { path: 'steps[].content[].text', key: 'steps[].content[]' },
    { path: 'outputs[].text', key: 'outputs[]' },
    { path: 'steps[].summary[].text', kind: 'reasoning' },
  ],
  tools: [
    { when: { 'delta.type': 'arguments_delta' }, key: 'index', delta: 'delta.arguments' },
    ...['step', 'delta'].map((at) => ({ key: 'index', name: `${at}.name`, input: `${at}.arguments` })),
    ...['steps[]', 'outputs[]', 'interaction.steps[]'].map((at) => ({
      name: `${at}.name`,
      input: `${at}.arguments`,
    })),
  ],
  ends: [{ when: { event_type: ['step.stop', 'content.stop'] }, key: 'index' }],
  last: { event_type: ['interaction.completed', 'interaction.complete'] },
  citations: [
    annotations('delta', 'index'),
    annotations('steps[].content[]', 'steps[].content[]'),
    annotations('interaction.steps[].content[]', 'interaction.steps[]'),
    annotations('outputs[]', 'outputs[]'),
  ],
  offsetUnit: 'bytes',
  copies: ['interaction.steps[].content[].text', 'interaction.steps[].summary[].text', 'output_text'],
  whole: ['interaction', 'step', 'metadata', 'delta.result', 'delta.annotations'],
  opaque: [
    ...['event_id', 'interaction_id', 'previous_interaction_id'],
    ...['id', 'model', 'created', 'updated', 'continuation_token'].flatMap((key) => [
      key,
      `interaction.${key}`,
    ]),
    ...STEPS.flatMap((at) => [`${at}.id`, `${at}.call_id`, `${at}.signature`]),
  ],
  // It has no status for a filter.
  fail: [
    { event: 'error', data: '{"event_type":"error","error":{"code":"$code","message":"$message"}}' },
    { event: 'done', data: '[DONE]' },
  ],
  request: {
    detect: [
      { previous_interaction_id: '*' },
      ...['system_instruction', 'generation_config', 'agent'].map((key) => ({ input: '*', [key]: '*' })),
      { 'input[].type': ['user_input', 'model_output', 'thought', 'function_result'] },
    ],
    turns: [
      { path: 'system_instruction', by: 'system' },
      inputBy('assistant', 'model_output', 'thought'),
      inputBy('call', 'function_call', ...SERVER_TOOLS.map((tool) => `${tool}_call`)),
      inputBy('tool', 'function_result', ...SERVER_TOOLS.map((tool) => `${tool}_result`)),
      'input[]',
    ],
    text: ['input[].text', 'input[].content[]', 'input[].content[].text', 'input[].summary[].text'],
    arguments: ['input[].arguments'],
    results: [{ path: 'input[].result', when: { 'input[].type': 'function_result' } }],
    files: ['input[]', 'input[].content[]'].flatMap((at) => [`${at}.data`, `${at}.uri`]),
    never: [
      ...['model', 'agent', 'safety_settings'],
      ...['previous_interaction_id', 'cached_content', 'continuation_token'],
      ...['id', 'call_id', 'name', 'server_name', 'signature'].map((key) => `input[].${key}`),
    ],
    refusal: '{"error":{"code":"$status","message":"$message"}}',
  },
} as const satisfies FormatDefinition;

export const geminiInteractions = describedFormat(GEMINI_INTERACTIONS);

export const interactionsRequest: RequestFormat<'gemini-interactions'> = {
  ...describedRequest(GEMINI_INTERACTIONS.name, GEMINI_INTERACTIONS.request, {
    tools: TOOLS,
    labels: GOOGLE_LABELS,
    ...settings('response_format generation_config agent_config environment webhook_config'),
  }),
  route: ROUTE,
  hasPrivateSource,
  history: (root, path, { method }) =>
    method === 'DELETE'
      ? historyOf({ removed: [ROUTE.exec(path)?.[1]] })
      : historyOf({
          earlier: [ROUTE.exec(path)?.[1], stringOf(root?.get('previous_interaction_id'))],
          optional: [stringOf(root?.get('cached_content'))?.split('/').at(-1)],
          nameIn:
            root?.get('input') && root.field('store') !== false
              ? (response) => stringOf((response.get('interaction') ?? response).get('id'))
              : undefined,
        }),
};
