// A codec is all that depends on a framing: where a frame's JSON stands, and how a frame is written.
// Code outside this folder asks a codec what it does, and never which one it is.

import { Buffer } from 'node:buffer';
import type { JsonNode } from '../../json/node.js';
import { type Envelope, openDocument, openElement, openEvent, openMessage } from './envelope.js';
import { KEEP_ALIVE, readMessage, rewriteMessage, unsealMessage, writeMessage } from './event-stream.js';

/** New text for a range of the bytes that `contentOf` gives. */
export interface Patch {
  start: number;
  end: number;
  text: string;
}

export interface Codec {
  readonly contentType: string;
  /** A line break does not end a frame. */
  readonly isMultiline: boolean;
  /** A frame's own text shows where it ends, so a shape can be matched before the frame is cut out. */
  readonly isInline: boolean;
  /** Only the transport shows where a frame ends: each array of bytes, in or out, is exactly one. */
  readonly isDelimited: boolean;
  /** Its one frame is a whole response. */
  readonly isWhole: boolean;
  /** The frames are the elements of one JSON array, and the first has its opening bracket. */
  readonly isList: boolean;
  /** A payload may be any bytes, so one that no format knows cannot be scanned as text. */
  readonly isBinary: boolean;
  /** Ends a frame that the input left open. */
  readonly terminator: string;
  /** Follows the last frame. */
  readonly closing: string;
  /** Checks a frame as it came, and gives its content. Text that cannot be edited must pass `scanner`. */
  unseal(frame: Uint8Array, scanner: { isClean(text: string): boolean }): Uint8Array;
  /** The bytes that the shape and offsets of a checked frame refer to. */
  contentOf(frame: Uint8Array): Uint8Array;
  /** The same frame around other content. */
  withContent(frame: Uint8Array, content: Uint8Array): Uint8Array;
  /** Separates a frame's JSON from its framing. Throws if it starts like JSON and does not parse. */
  open(frame: Uint8Array): Envelope;
  /** Whether the framing alone shows a frame to be a keep-alive, or the provider's error. */
  isFiller(json: JsonNode): boolean;
  isError(json: JsonNode): boolean;
  /** A frame around a payload. `fields` are SSE lines such as `event: error`, or the name of an AWS event. */
  wrap(payload: string, fields: readonly string[], isFirst: boolean): string | Uint8Array;
  /** What clients skip between frames, if anything. `event` is the SSE frame that a format has for this. */
  filler(event: string | undefined): string | Uint8Array | undefined;
}

export const sse: Codec = {
  contentType: 'text/event-stream',
  isMultiline: false,
  isInline: true,
  isDelimited: false,
  isWhole: false,
  isList: false,
  isBinary: false,
  terminator: '\n\n',
  closing: '',
  unseal: (frame) => frame,
  contentOf: (frame) => frame,
  withContent: (_, content) => content,
  open: openEvent,
  isFiller: () => false,
  isError: () => false,
  wrap: (payload, fields) => `${[...fields, `data: ${payload}`].join('\n')}\n\n`,
  filler: (event) => event ?? ': keep-alive\n\n',
};

export const ndjson: Codec = {
  ...sse,
  contentType: 'application/x-ndjson',
  terminator: '\n',
  wrap: (payload) => `${payload}\n`,
  filler: () => ' ',
};

/** One JSON array whose elements are the frames. */
export const jsonArray: Codec = {
  ...ndjson,
  contentType: 'application/json',
  isMultiline: true,
  isList: true,
  terminator: '',
  closing: ']',
  open: openElement,
  wrap: (payload, _, isFirst) => `${isFirst ? '[' : ','}${payload}`,
};

/** AWS's binary frames. */
export const eventStream: Codec = {
  ...sse,
  contentType: 'application/vnd.amazon.eventstream',
  isMultiline: true,
  isInline: false,
  isBinary: true,
  terminator: '',
  unseal: unsealMessage,
  contentOf: (frame) => readMessage(frame).json,
  withContent: rewriteMessage,
  open(frame) {
    const { event, json } = readMessage(frame);
    const envelope = openDocument(json);
    if (envelope.root !== undefined) envelope.root.event = event;
    return envelope;
  },
  isFiller: ({ size }) => size === 0,
  isError: ({ event }) => event === undefined,
  wrap: (payload, [name]) => writeMessage(name!, payload),
  filler: () => writeMessage(KEEP_ALIVE, '{}'),
};

/** The text messages of a WebSocket. It has pings of its own, and a client would parse any filler. */
export const wholeMessages: Codec = {
  ...sse,
  contentType: 'application/json',
  isMultiline: true,
  isInline: false,
  isDelimited: true,
  terminator: '',
  open: openMessage,
  wrap: (payload) => payload,
  filler: () => undefined,
};

/** A response that was not streamed. */
export const wholeBody: Codec = { ...wholeMessages, isWhole: true, open: openDocument };

/** Those that a stream can have. */
export const CODECS: readonly Codec[] = [sse, ndjson, jsonArray, eventStream, wholeMessages];

/** Writes sorted patches into a frame. Every other byte stays. */
export function patchFrame(codec: Codec, frame: Uint8Array, patches: readonly Patch[]): Uint8Array {
  const content = codec.contentOf(frame);
  const pieces: Uint8Array[] = [];
  let at = 0;
  for (const { start, end, text } of patches) {
    // It lies inside a value that was replaced as a whole.
    if (start < at) continue;
    // A line break in JSON text is only white space, but it would end a line of the framing.
    pieces.push(
      content.subarray(at, start),
      Buffer.from(codec.isMultiline ? text : text.replace(/[\r\n]/g, '')),
    );
    at = end;
  }
  pieces.push(content.subarray(at));
  return codec.withContent(frame, Buffer.concat(pieces));
}
