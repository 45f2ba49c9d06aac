// A codec is all that depends on a framing: where a frame's JSON stands, and how a frame is written.

import { Buffer } from 'node:buffer';
import { type Envelope, openDocument, openElement, openEvent } from './envelope.js';
import { KEEP_ALIVE, readMessage, rewriteMessage, writeMessage } from './event-stream.js';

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
  /** What clients skip between frames. */
  readonly filler: string | Uint8Array;
  /** Ends a frame that the input left open. */
  readonly terminator: string;
  /** Follows the last frame. */
  readonly closing: string;
  /** Separates a frame's JSON from its framing. Throws if it starts like JSON and does not parse. */
  open(frame: Uint8Array): Envelope;
  /** A frame around a payload. `fields` are SSE lines such as `event: error`, or the name of an AWS event. */
  wrap(payload: string, fields: readonly string[], isFirst: boolean): string | Uint8Array;
}

export const sse: Codec = {
  contentType: 'text/event-stream',
  isMultiline: false,
  filler: ': keep-alive\n\n',
  terminator: '\n\n',
  closing: '',
  open: openEvent,
  wrap: (payload, fields) => `${[...fields, `data: ${payload}`].join('\n')}\n\n`,
};

export const ndjson: Codec = {
  ...sse,
  contentType: 'application/x-ndjson',
  filler: ' ',
  terminator: '\n',
  wrap: (payload) => `${payload}\n`,
};

/** One JSON array whose elements are the frames. */
export const jsonArray: Codec = {
  contentType: 'application/json',
  isMultiline: true,
  filler: ' ',
  terminator: '',
  closing: ']',
  open: openElement,
  wrap: (payload, _, isFirst) => `${isFirst ? '[' : ','}${payload}`,
};

/** AWS's binary frames. */
export const eventStream: Codec = {
  contentType: 'application/vnd.amazon.eventstream',
  isMultiline: true,
  get filler() {
    return writeMessage(KEEP_ALIVE, '{}');
  },
  terminator: '',
  closing: '',
  open(frame) {
    const { event, json } = readMessage(frame);
    const envelope = openDocument(json);
    if (envelope.root !== undefined) envelope.root.event = event;
    return envelope;
  },
  wrap: (payload, [name]) => writeMessage(name!, payload),
};

export const CODECS: readonly Codec[] = [sse, ndjson, jsonArray, eventStream];

/** The bytes that a frame's shape and offsets are of: all of it, or the JSON of a binary one. */
export const contentOf = (codec: Codec | undefined, frame: Uint8Array): Uint8Array =>
  codec === eventStream ? readMessage(frame).json : frame;

/** A response that was not streamed, as one frame. */
export const wholeBody: Codec = { ...jsonArray, closing: '', open: openDocument, wrap: (payload) => payload };

/** Writes sorted patches into a frame. Every other byte stays. */
export function patchFrame(codec: Codec, frame: Uint8Array, patches: readonly Patch[]): Uint8Array {
  const content = contentOf(codec, frame);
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
  return codec === eventStream ? rewriteMessage(frame, Buffer.concat(pieces)) : Buffer.concat(pieces);
}
