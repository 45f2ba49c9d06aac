// What a protocol over a WebSocket says beside its tables: which response each message belongs to, and how the client
// is told that something was refused.

import type { MayBeWork } from '../../core/work.js';
import type { JsonNode } from '../../json/node.js';
import type { History, RequestTable } from '../request.js';
import type { Failure, Format, JsonObject } from '../table.js';
import type { Piece } from './pieces.js';

/** In a `short` one, text that is well into a value waits for its rest. After a `long` one, only the stream goes on. */
export type Silence = 'short' | 'long' | 'last';

/** Where a message of the server's goes. Those with one `key` are read as one stream, until one `isLast`. */
export interface Course {
  /**
   * A `response` is the model's, and is an exchange. An `aside` is not, such as the echo of an item or the transcript
   * of the user's speech.
   */
  is: 'response' | 'aside';
  /** Undefined for a message that stands alone. */
  key?: string;
  isLast?: boolean;
  /** Undefined for the fallback. */
  table: Format | undefined;
  /** For a stream that may never have a last message: the silence after which its held text is settled. */
  pauseMs?: number;
  /** It is the last message, unless more comes within this time. */
  lastUnlessMs?: number | undefined;
  /** The key of a stream that this message counts as a silence of. */
  silences?: { key: string; how: Silence } | undefined;
  /** The provider's name for the response, or for the session so far. History may be kept under it. */
  name?: string | undefined;
  /** It only repeats that the latest response is over, so it is left out if we have ended that ourselves. */
  trails?: boolean;
}

/** For the messages of one session, in their order. Undefined for one that the protocol does not have. */
export type Router = (
  root: JsonNode,
  isOpen: (key: string) => boolean,
) => Course | 'answers our cancel' | undefined;

/** A call to one of the client's tools. */
export interface Call {
  id: JsonNode | undefined;
  name: JsonNode | undefined;
  input: JsonNode | undefined;
}

export interface Protocol {
  /** The paths of its URLs. */
  route: RegExp;
  /** True for a message, of either side, that only this protocol opens with. */
  detects(root: JsonNode): boolean;
  openRouter(): Router;
  request: RequestTable;
  history?(root: JsonNode): MayBeWork<History>;
  /** The client's message is nothing but a piece of sound or video. */
  isMedia(root: JsonNode): boolean;
  /** What the client's message has of a text that may go on in the next. */
  pieceIn?(root: JsonNode): Piece | undefined;
  /** The client's message says that such a text is complete. */
  endsText?(root: JsonNode): boolean;
  /**
   * Only for a protocol whose session is nothing but requests: the key of the response that a message asks for. Such
   * a session loses nothing if it is closed between them.
   */
  requestedKey?(root: JsonNode): string | undefined;
  /** Those that a message of either side has. */
  callsIn(root: JsonNode): readonly Call[];
  /** The message that tells the client. `cause` is the one that failed. Without it, the socket is closed. */
  refusal?(failure: Failure, status: number, cause: JsonNode | undefined): JsonObject;
  /** The message that has the server give up the response with that key. */
  cancel?(key: string): JsonObject;
}

/** Speech has long gaps between its words. */
export const SPEECH_PAUSE_MS = 2000;

/** `keys` has spaces between them. */
export const hasOnly = (node: JsonNode, keys: string): boolean =>
  node.type === 'object' && node.children.every(({ key }) => keys.split(' ').includes(key!));
