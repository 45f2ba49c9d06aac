// Rules for `messages[]` in a request, which OpenAI's chat, Ollama and DashScope have in common.

import { isUnsignedFormat } from './choices.js';
import {
  ARGUMENTS,
  FILE,
  messageTurn,
  NEVER,
  never,
  prose,
  type RequestPaths,
  type RequestRule,
  stringOf,
} from './request.js';
import { each, elementOf, under } from './table.js';

const inContent =
  (edge: 'start' | 'end'): RequestRule =>
  (at) => ({ is: 'offset', edge, into: elementOf(at, 'messages')?.get('content') });

const PERSON_NAME: RequestRule = { is: 'limited', limit: { length: 64 } };

export const requestMessagePaths: RequestPaths = {
  '': messageTurn,
  ...prose(
    'content[] content[].text content[].refusal parts[].text refusal reasoning reasoning_content thinking',
  ),
  ...each('tool_calls[].function.arguments tool_calls[].custom.input function_call.arguments', ARGUMENTS),
  // A tool's message has the tool's name there, and any other a person's.
  name: (at) => (/^(?:tool|function)$/.test(String(at.parent?.field('role'))) ? NEVER : PERSON_NAME),
  // One that had its values restored is masked back to what was signed.
  'reasoning_details[]': (at) =>
    (stringOf(at.get('signature')) && !isUnsignedFormat(at)) || at.get('data') ? NEVER : undefined,
  ...never('reasoning_details[].signature reasoning_details[].id'),
  'annotations[].url_citation.start_index': inContent('start'),
  'annotations[].url_citation.end_index': inContent('end'),
  ...never('role tool_call_id tool_name function_call.name audio.id cache_control extra_content'),
  ...under('tool_calls[]', never('id type function.name custom.name extra_content')),
  ...under('content[]', {
    ...never('type signature cache_control prompt_cache_breakpoint file.file_id input_audio.format'),
    ...each('image_url input_audio.data file.file_data image audio video', FILE),
  }),
  'images[]': FILE,
};
