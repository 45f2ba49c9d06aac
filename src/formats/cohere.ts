import type { FormatDefinition } from './described/definition.js';
import { describedRequest } from './described/request.js';
import { describedFormat } from './described/response.js';
import { hasPrivateSource } from './private-sources.js';
import { type RequestFormat, settings, TOOLS } from './request.js';

/** A stream has one part of each kind where a whole response has a list. */
const message = (path: string): string[] => [`delta.message.${path.replace('[]', '')}`, `message.${path}`];

const citation = (at: string) => ({ start: `${at}.start`, end: `${at}.end`, text: `${at}.text` });
const otherCitations = (at: string) =>
  Object.entries({ reasoning: 'THINKING_CONTENT', plan: 'PLAN' }).map(([channel, type]) => ({
    ...citation(at),
    channel,
    when: { [`${at}.type`]: type },
  }));
const WHOLE_CITATION = 'message.citations[]';

const cited = (into: string) => ({ ...citation('messages[].citations[]'), into });

export const COHERE = {
  name: 'cohere',
  detect: [
    { type: ['message-start', 'message-end'], delta: '*' },
    { type: ['content-*', 'tool-plan-delta', 'tool-call-*', 'citation-start'], 'delta.message': '*' },
    { type: ['content-end', 'tool-call-end', 'citation-end'], index: '*' },
    { 'message.role': 'assistant', finish_reason: '*' },
  ],
  deltas: [
    { path: 'delta.message.content.text' },
    { path: 'message.content[].text', key: 'message.content[]' },
    ...message('content[].thinking').map((path) => ({ path, kind: 'reasoning' as const })),
    ...message('tool_plan').map((path) => ({ path, kind: 'reasoning' as const, channel: 'plan' })),
  ],
  tools: [
    {
      key: 'index',
      name: 'delta.message.tool_calls.function.name',
      delta: 'delta.message.tool_calls.function.arguments',
    },
    { name: 'message.tool_calls[].function.name', input: 'message.tool_calls[].function.arguments' },
  ],
  ends: [{ when: { type: 'tool-call-end' }, channel: 'tool', key: 'index' }],
  last: { type: 'message-end' },
  citations: [
    ...message('citations[]').flatMap(otherCitations),
    // In a stream, a citation's `content_index` is not the `index` of its text.
    citation('delta.message.citations'),
    {
      ...citation(WHOLE_CITATION),
      key: `${WHOLE_CITATION}.content_index`,
      when: { [`${WHOLE_CITATION}.content_index`]: '*' },
    },
    { ...citation(WHOLE_CITATION), key: 'message.content[]' },
  ],
  whole: ['delta.message.citations', 'delta.error', 'prompt'],
  opaque: ['id', 'logprobs.token_ids', 'logprobs.logprobs', ...['role', 'tool_calls[].id'].flatMap(message)],
  spellings: ['logprobs'],
  // Cohere has no finish reason for a filter.
  fail: [
    {
      event: 'message-end',
      data: '{"type":"message-end","delta":{"finish_reason":"ERROR","error":"$message"}}',
    },
    '[DONE]',
  ],
  request: {
    route: '/v2/chat',
    detect: [
      'documents',
      'citation_options',
      'safety_mode',
      'messages[].tool_plan',
      'messages[].citations',
    ].map((path) => ({ 'messages[].role': '*', [path]: '*' })),
    turns: ['messages[]'],
    text: [
      'messages[].content[]',
      'messages[].content[].text',
      'messages[].content[].thinking',
      'messages[].tool_plan',
    ],
    arguments: ['messages[].tool_calls[].function.arguments'],
    results: [
      'documents[].data',
      'documents[].id',
      ...['content[].document.data', 'content[].document.id', 'citations[].sources[].id'].map(
        (path) => `messages[].${path}`,
      ),
    ],
    offsets: [cited('messages[].content'), cited('messages[].content[].text')],
    files: ['messages[].content[].image_url'],
    never: [
      'model',
      'messages[].tool_call_id',
      'messages[].tool_calls[].id',
      'messages[].tool_calls[].function.name',
    ],
    refusal: '{"message":"$message","code":"$code"}',
  },
} as const satisfies FormatDefinition;

export const cohere = describedFormat(COHERE);
export const cohereRequest: RequestFormat<'cohere'> = {
  ...describedRequest(COHERE.name, COHERE.request, {
    tools: TOOLS,
    ...settings('response_format stop_sequences'),
  }),
  hasPrivateSource,
};
