// A message about the session itself, such as its settings, an error or the echo of an item. Nothing in it goes on in
// a later one.

import { wholeMessages } from '../codecs/codec.js';
import {
  compilePaths,
  DONE,
  END_ALL,
  each,
  type Format,
  note,
  OPAQUE,
  OPAQUE_VALUE,
  WHOLE,
} from '../table.js';
import type { Course } from './protocol.js';

const notice: Format = {
  name: 'notice',
  codecs: [wholeMessages],
  paths: compilePaths(() => ({
    '': [WHOLE, END_ALL, note(DONE)],
    ...each('event_id item_id previous_item_id response_id stream_id buffer_id error.event_id', OPAQUE),
    ...each('item.id item.call_id steer.id steer.previous_response_id toolCallCancellation.ids[]', OPAQUE),
    ...each('sessionResumptionUpdate setupComplete', OPAQUE_VALUE),
    session: { is: 'whole', isRequest: true },
    'session.id': OPAQUE,
    ...each('item.arguments item.output', { is: 'json', group: '', isEncoded: true }),
    'item.content[].audio': OPAQUE,
  })),
  isOneChoice: true,
  detects: () => true,
  block: () => [],
  fail: () => [],
};

export const NOTICE: Course = { is: 'aside', table: notice };
