// OpenAI's Responses API over a WebSocket. Its events are those of a stream. Responses with one `stream_id` come one
// after the other, and those with different ones side by side.

import type { JsonNode } from '../../json/node.js';
import { openaiResponses, TERMINAL, typeOf } from '../openai-responses.js';
import { responsesRequest } from '../openai-responses-request.js';
import { hasAny, openaiRefusal, stringOf } from '../request.js';
import { NOTICE } from './notice.js';
import { type Call, hasOnly, type Protocol, type Router } from './protocol.js';

/** These come between a response's events, and after its last. */
const NOT_OF_A_RESPONSE = /^(?!response\.)|^response\.(?:steer|inject)\./;

const streamIdOf = (root: JsonNode | undefined): string | undefined => stringOf(root?.get('stream_id'));

const route: Router = (root) => {
  const type = typeOf(root);
  if (type === '') return undefined;
  if (type !== 'error' && NOT_OF_A_RESPONSE.test(type)) return NOTICE;
  return {
    is: 'response',
    key: streamIdOf(root) ?? '',
    isLast: type === 'error' || TERMINAL.test(type),
    table: openaiResponses,
    name: type === 'response.created' ? stringOf(root.get('response')?.get('id')) : undefined,
  };
};

/** In an item, or in the event that ends its arguments. */
export function callsInEvent(root: JsonNode): Call[] {
  const call = root.get('item') ?? root;
  const input = call.get('arguments') ?? call.get('input') ?? call.get('action');
  return input === undefined ? [] : [{ id: call.get('call_id'), name: call.get('name'), input }];
}

export const responsesProtocol: Protocol = {
  route: /\/responses$/,
  detects: (root) => typeOf(root) === 'response.create' && hasAny(root, 'model input previous_response_id'),
  openRouter: () => route,
  request: responsesRequest,
  history: (root) => responsesRequest.history!(root, '', { headers: {} }),
  isMedia: (root) =>
    typeOf(root) === 'content_part_buffer.append' && hasOnly(root, 'type buffer_id stream_id data'),
  requestedKey: (root) => (typeOf(root) === 'response.create' ? (streamIdOf(root) ?? '') : undefined),
  callsIn: callsInEvent,
  refusal: (failure, status, cause) => ({
    type: 'error',
    status,
    ...openaiRefusal(failure, status),
    stream_id: streamIdOf(cause),
  }),
};
