// What OpenAI's and Azure's Realtime APIs send of a response, or of the transcript of the user's speech. An item is
// known by its id, since the events of the conversation repeat it with no index.

import { randomUUID } from 'node:crypto';
import type { JsonNode } from '../../json/node.js';
import { tokenPaths } from '../choices.js';
import { wholeMessages } from '../codecs/codec.js';
import { typeOf } from '../openai-responses.js';
import {
  asObject,
  compilePaths,
  DONE,
  END_ALL,
  each,
  elementOf,
  type Format,
  indexIn,
  type JsonObject,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  type OutFrame,
  type Paths,
  type Received,
  type Role,
  type Roles,
  rootOf,
  routingId,
  type Target,
  under,
  WHOLE,
} from '../table.js';

const FINAL = /\.(?:done|completed|retrieved)$/;
export const LAST_EVENT = /^response\.done$|_transcription\.(?:completed|failed)$|\.retrieved$/;
const AUDIO_DELTA = /[._]audio\.delta$/;
/** Of those that are known. Any other event's delta has a channel of its own. */
const CONTENT_EVENT = /(?:text|transcript|transcription|content_part)\.[a-z]+$/;
/** A translation session streams the user's words beside the model's, which they give way to. */
const SOURCE_DELTA = 'session.input_transcript.delta';

export const newEventId = (): string => `event_${randomUUID().replaceAll('-', '').slice(0, 21)}`;

const content = (index: number, key: JsonNode | undefined): Target => ({
  channel: `content.${index}`,
  kind: 'answer',
  group: '',
  key,
});

const input = (key: JsonNode | undefined): Target => ({ channel: 'arguments', kind: 'tool', group: '', key });

function eventTarget(at: JsonNode): Target {
  const [root, type] = [rootOf(at), typeOf(at)];
  const key = root.get('item_id');
  if (type.includes('_arguments.')) return { ...input(key), tool: root.get('name') };
  if (type === SOURCE_DELTA) return { channel: 'source', kind: 'reasoning', group: '' };
  if (CONTENT_EVENT.test(type)) return content(indexIn(root, 'content_index'), key);
  return { ...content(0, key), channel: /([a-z_]{1,64})\.[a-z]+$/.exec(type)?.[1] ?? 'other' };
}

const copy = (at: JsonNode, target: Target): Role => ({
  is: 'copy',
  final: FINAL.test(typeOf(at)),
  ...target,
});

function inContent(at: JsonNode): Role {
  const part = elementOf(at, 'content')!;
  return copy(at, content(part.position, part.parent!.parent!.get('id')));
}

const itemPaths: Paths = {
  '': (at) =>
    at.get('name') ? [WHOLE, { is: 'call', ...input(at.get('id')), tool: at.get('name') }] : WHOLE,
  ...each('id object type status role call_id approval_request_id content[].type', OPAQUE),
  ...each('content[].text content[].transcript', inContent),
  'content[].audio': { is: 'audio' },
  arguments: (at) => copy(at, { ...input(at.parent!.get('id')), tool: at.parent!.get('name') }),
  output: { is: 'json', group: '', isEncoded: true, hasLaterCopies: true },
};

function eventRoles(root: JsonNode): Roles {
  const type = typeOf(root);
  if (LAST_EVENT.test(type)) return [END_ALL, note(DONE)];
  if (type === 'response.created') return note('response', 'last');
  if (type.startsWith('response.output_item.'))
    return { is: 'note', name: 'item', key: root.get('item')?.get('id'), keep: 'last' };
  return type === 'response.content_part.added'
    ? { is: 'note', name: `part.${indexIn(root, 'content_index')}`, key: root.get('item_id'), keep: 'last' }
    : undefined;
}

/** An item as the client has it so far. */
function receivedItem(received: Received, id: string): JsonObject {
  const event = received.frame(`item:${id}`);
  const item = asObject(event.item);
  if (event.type === 'response.output_item.done') return item;
  const parts = received.names('part.').filter((name) => name.endsWith(`:${id}`));
  if (parts.length > 0)
    item.content = parts.map((name) => {
      const part = asObject(received.frame(`part.${name}`).part);
      return { ...part, ['transcript' in part ? 'transcript' : 'text']: received.text(`content.${name}`) };
    });
  if (typeof item.arguments === 'string') item.arguments = received.text(`arguments:${id}`);
  return { ...item, status: 'incomplete' };
}

/** Nothing for what is no response's. */
function ending(received: Received, details: JsonObject): OutFrame[] {
  const unsent = received.unsent();
  const id = asObject(unsent.response).id ?? unsent.response_id;
  if (!received.has('response') && id === undefined) return [];
  const response = {
    object: 'realtime.response',
    id,
    ...asObject(received.frame('response').response),
    status: details.type,
    status_details: details,
    output: received.names('item:').map((name) => receivedItem(received, name)),
  };
  return [{ data: { type: 'response.done', event_id: newEventId(), response } }];
}

export const realtimeEvents: Format = {
  name: 'openai-realtime',
  codecs: [wholeMessages],
  hasCopies: true,
  isOneChoice: true,
  endingsRepeatText: true,
  otherwise: (at) => (at.parent?.key === 'response' ? { is: 'whole', isRequest: true } : undefined),
  paths: compilePaths(() => ({
    '': eventRoles,
    ...each('event_id previous_item_id call_id obfuscation', OPAQUE),
    ...each('response_id item_id', routingId),
    type: (at) => (/^[a-z_.]+$/.test(String(at.consult())) ? OPAQUE : undefined),
    ...under('response', {
      ...each('id object status conversation_id', OPAQUE),
      usage: OPAQUE_VALUE,
      ...under('output[]', itemPaths),
    }),
    ...under('item', itemPaths),
    'part.type': OPAQUE,
    'part.audio': { is: 'audio' },
    ...each('part.text part.transcript', (at) => copy(at, eventTarget(at))),
    delta: (at) =>
      AUDIO_DELTA.test(typeOf(at))
        ? { is: 'audio' }
        : { is: 'text', settlesWhenIdle: typeOf(at) === SOURCE_DELTA, ...eventTarget(at) },
    ...each('text transcript arguments', (at) =>
      FINAL.test(typeOf(at)) ? copy(at, eventTarget(at)) : undefined,
    ),
    logprobs: (at) => {
      const tokens: Role = { is: 'tokens', group: '', blank: '[]' };
      return FINAL.test(typeOf(at)) ? [tokens, OPAQUE_VALUE] : tokens;
    },
    ...under(
      'logprobs[]',
      tokenPaths(() => ''),
    ),
  })),
  detects: () => true,
  block: (received) => ending(received, { type: 'incomplete', reason: 'content_filter' }),
  fail: (received, { code, message }) =>
    ending(received, { type: 'failed', error: { type: 'server_error', code, message } }),
};
