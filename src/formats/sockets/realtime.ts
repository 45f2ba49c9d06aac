// OpenAI's and Azure's Realtime APIs, in their beta and their later form.

import type { JsonNode } from '../../json/node.js';
import { typeOf } from '../openai-responses.js';
import { itemPaths } from '../openai-responses-request.js';
import { hasPrivateSource } from '../private-sources.js';
import {
  errorObject,
  FILE,
  never,
  openaiIdPaths,
  type RequestPaths,
  type RequestRule,
  SETTINGS,
  SYSTEM_TURN,
  stringOf,
  TOOLS,
} from '../request.js';
import { compilePaths, under } from '../table.js';
import { NOTICE } from './notice.js';
import { pieceAt } from './pieces.js';
import { type Course, hasOnly, type Protocol, type Router, SPEECH_PAUSE_MS } from './protocol.js';
import { LAST_EVENT, newEventId, realtimeEvents } from './realtime-events.js';
import { callsInEvent } from './responses.js';

/** The id of each of our own messages. The server names it in an error, which the client must not get. */
const OUR_CANCEL = 'commit_horizon_cancel';
const FIRST_MESSAGE =
  /^(?:(?:transcription_)?session\.(?:created|update)|conversation\.(?:created|item\.create)|input_audio_buffer\.append)$/;
const MAX_ITEMS = 1024;

const table = realtimeEvents;

function openRouter(): Router {
  /** By an item's id: the key of its response. */
  const owners = new Map<string, string>();
  return (root, isOpen): ReturnType<Router> => {
    const type = typeOf(root);
    if (type === '') return undefined;
    if (stringOf(root.get('error')?.get('event_id')) === OUR_CANCEL) return 'answers our cancel';
    const item = stringOf(root.get('item_id') ?? root.get('item')?.get('id')) ?? '';
    const isLast = LAST_EVENT.test(type);
    if (type.includes('.input_audio_transcription.'))
      return { is: 'aside', key: `transcript ${item}`, isLast, table, pauseMs: SPEECH_PAUSE_MS };
    const alone: Course = { is: 'response', table };
    if (type === 'conversation.item.retrieved')
      return stringOf(root.get('item')?.get('role')) === 'user' ? NOTICE : alone;
    const name = stringOf(root.get('response_id') ?? root.get('response')?.get('id'));
    const ofResponse = type.startsWith('response.');
    const key = name ?? owners.get(item) ?? (ofResponse ? '' : undefined);
    if (key !== undefined && (isOpen(key) || (ofResponse && /\.(?:created|added|delta)$/.test(type)))) {
      if (item !== '' && owners.set(item, key).size > MAX_ITEMS) owners.delete(owners.keys().next().value!);
      return { is: 'response', key, isLast, table, name };
    }
    // A session that translates has no responses.
    if (type.endsWith('.delta')) return { is: 'response', key: 'session', table, pauseMs: SPEECH_PAUSE_MS };
    return ofResponse && type.endsWith('.done') ? alone : NOTICE;
  };
}

const settingPaths: RequestPaths = {
  '': SETTINGS,
  instructions: SYSTEM_TURN,
  tools: TOOLS,
  ...never('model prompt.id prompt.version conversation'),
};

const isAppend = (root: JsonNode): boolean => typeOf(root).endsWith('input_audio_buffer.append');

export const realtimeProtocol: Protocol = {
  route: /\/realtime(?:\/translations)?$/,
  detects: (root) => FIRST_MESSAGE.test(typeOf(root)),
  openRouter,
  request: {
    hasPrivateSource,
    paths: compilePaths<RequestRule>(() => ({
      ...never('type event_id item_id previous_item_id response_id content_index audio_end_ms'),
      audio: FILE,
      ...under('session', settingPaths),
      ...under('response', { ...settingPaths, ...openaiIdPaths('safety_identifier') }),
      ...under('response.input[]', itemPaths),
      ...under('item', itemPaths),
    })),
  },
  isMedia: (root) => isAppend(root) && hasOnly(root, 'type event_id audio'),
  // Speech synthesis in this protocol's form has a buffer for text, as for sound.
  pieceIn: (root) => (typeOf(root).endsWith('text_buffer.append') ? pieceAt(root.get('text')) : undefined),
  endsText: (root) => /text_buffer\.(?:commit|clear)$/.test(typeOf(root)),
  callsIn: callsInEvent,
  refusal: (failure, status, cause) => ({
    type: 'error',
    event_id: newEventId(),
    error: {
      ...errorObject(failure, status),
      param: null,
      event_id: stringOf(cause?.get('event_id')) ?? null,
    },
  }),
  cancel: (key) => ({ type: 'response.cancel', event_id: OUR_CANCEL, response_id: key || undefined }),
};
