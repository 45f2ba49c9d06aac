// The bytes of AWS's `application/vnd.amazon.eventstream`. A frame is its length, the length of its headers,
// a CRC of those two, the headers, a payload, and a CRC of all that. Numbers are big-endian.

import { Buffer } from 'node:buffer';
import { zlib } from '../../core/built-ins.js';
import { CommitHorizonError } from '../../core/errors.js';
import { locateJson } from '../../json/parser.js';
import { latin1View } from './envelope.js';

export const PRELUDE_BYTES = 12;
const CRC_BYTES = 4;
/** The protocol's limits, in bytes. */
const MAX_HEADERS = 128 * 1024;
const MAX_PAYLOAD = 24 * 1024 * 1024;
/** Bytes of a header's value, by its type. Bytes and strings have their length before them. */
const SIZED = -1;
const VALUE_BYTES = [0, 0, 1, 2, 4, 8, SIZED, SIZED, 8, 16];
const STRING_TYPE = 7;
const MAX_KNOWN_HEADERS = 32;
const USUAL_HEADER = /^:(?:event|content|message|exception)-type [A-Za-z/]{1,48}$/;
const USUAL_CHUNK = /^\{"bytes":"([A-Za-z\d+/]*={0,2})"(?:,"p":"[A-Za-z\d]*")?\}$/;
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;
const CHUNK_START = '{"bytes":"';

/** The event that holds a model's own event, in base64. */
export const CHUNK = 'chunk';
/** Clients skip an event that they do not know. */
export const KEEP_ALIVE = 'keepAlive';
export const EXCEPTION = 'modelStreamErrorException';

interface Headers {
  bytes: Uint8Array;
  /** Undefined for an exception. */
  event: string | undefined;
  /** Those that not every frame has, one a line. */
  unusual: string;
}

export interface Message {
  event: string | undefined;
  /** The payload or, in a chunk, what its base64 holds. */
  json: Uint8Array;
  /** The frame's other text, which cannot be edited. Usually none. */
  outside: string;
  /** Where `json` or its base64 stands, in bytes of the frame. */
  start: number;
  end: number;
}

const malformed = (why: string): CommitHorizonError => new CommitHorizonError('MALFORMED_FRAME', why);

const uint32 = (bytes: Uint8Array, at: number): number =>
  ((bytes[at]! << 24) | (bytes[at + 1]! << 16) | (bytes[at + 2]! << 8) | bytes[at + 3]!) >>> 0;

/** A view costs a third of what `subarray` does on a Buffer. */
const view = (bytes: Uint8Array, start: number, end: number): Uint8Array =>
  new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start);

const hasCrc = (bytes: Uint8Array, start: number, end: number): boolean =>
  zlib().crc32(view(bytes, start, end)) === uint32(bytes, end);

/** No text starts so, and every frame's length does. */
export const mayStartMessage = (byte: number): boolean => byte <= 1;

export const hasPrelude = (bytes: Uint8Array, at = 0): boolean => hasCrc(bytes, at, at + 8);

/** In bytes, from a whole prelude at `at`. */
export function frameLength(bytes: Uint8Array, at = 0): number {
  if (!hasPrelude(bytes, at)) throw malformed("A frame's prelude has a wrong CRC");
  const length = uint32(bytes, at);
  const headers = uint32(bytes, at + 4);
  const payload = length - PRELUDE_BYTES - headers - CRC_BYTES;
  if (payload < 0) throw malformed('A frame is shorter than its headers');
  if (headers <= MAX_HEADERS && payload <= MAX_PAYLOAD) return length;
  throw new CommitHorizonError('LIMIT_EXCEEDED', 'A frame is longer than an AWS event may be');
}

/**
 * Tells Bedrock's streams from other binary data, by a Latin-1 `head` of at most `maxLength` bytes. They start with
 * one of `events`, a chunk of JSON or an error; other services' streams, and its agents' chunks, hold no JSON.
 * `whole` stands until more bytes have come.
 */
export function messageSniffer(events: Iterable<string>, maxLength: number) {
  const opening = new RegExp(
    `:event-type\\x07..(?:${[...events, KEEP_ALIVE].join('|')}|${CHUNK}.*"bytes": ?"e[wy])|:message-type\\x07..e(?:xception|rror)`,
    's',
  );
  return (head: string, contentType: string): 'stream' | 'whole' | 'binary' => {
    // A first frame is seldom as long as 64 KiB.
    const isLikely = contentType.includes('eventstream') || '\0\0'.startsWith(head.slice(0, 2));
    if (head.length < PRELUDE_BYTES) return isLikely ? 'whole' : 'binary';
    const prelude = Buffer.from(head.slice(0, PRELUDE_BYTES), 'latin1');
    if (!hasPrelude(prelude)) return 'binary';
    const length = Math.min(prelude.readUInt32BE(), maxLength);
    return opening.test(head.slice(0, length)) ? 'stream' : head.length < length ? 'whole' : 'binary';
  };
}

function parseHeaders(bytes: Buffer): Headers {
  const headers: Headers = { bytes, event: undefined, unusual: '' };
  for (let at = 0; at < bytes.length; ) {
    const typeAt = at + 1 + bytes[at]!;
    const size = VALUE_BYTES[bytes[typeAt]!];
    const start = typeAt + (size === SIZED ? 3 : 1);
    const end = start + (size === SIZED ? (bytes[typeAt + 1]! << 8) | bytes[typeAt + 2]! : size!);
    if (!(end <= bytes.length)) throw malformed("A frame's headers are broken");
    const name = bytes.toString('utf8', at + 1, typeAt);
    const value = size === SIZED ? bytes.toString('utf8', start, end) : '';
    if (name === ':event-type') headers.event = value;
    if (!USUAL_HEADER.test(`${name} ${value}`)) headers.unusual += `${name}: ${value}\n`;
    at = end;
  }
  return headers;
}

/** A service has a few sets of headers. The latest comes first. */
const knownHeaders: Headers[] = [];

function standsIn(frame: Uint8Array, end: number, { bytes }: Headers): boolean {
  if (bytes.length !== end - PRELUDE_BYTES) return false;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] !== frame[PRELUDE_BYTES + at]) return false;
  return true;
}

function headersOf(frame: Uint8Array, end: number): Headers {
  for (const known of knownHeaders) if (standsIn(frame, end, known)) return known;
  const headers = parseHeaders(Buffer.from(view(frame, PRELUDE_BYTES, end)));
  if (headers.unusual === '' && knownHeaders.unshift(headers) > MAX_KNOWN_HEADERS) knownHeaders.pop();
  return headers;
}

function openChunk({ event, json, outside, start }: Message): Message {
  const text = latin1View(json);
  let base64 = USUAL_CHUNK.exec(text)?.[1];
  let [from, to] = [CHUNK_START.length, CHUNK_START.length + (base64?.length ?? 0)];
  if (base64 === undefined) {
    const node = locateJson({ text, unit: 'bytes' })?.get('bytes');
    if (node?.type !== 'string' || !BASE64.test(node.text)) throw malformed('A chunk has no base64');
    [base64, from, to] = [node.text, node.start + 1, node.end - 1];
    outside += text.slice(0, from) + text.slice(to);
  }
  return { event, json: Buffer.from(base64, 'base64'), outside, start: start + from, end: start + to };
}

/** For a frame that `unsealMessage` has passed. */
export function readMessage(frame: Uint8Array): Message {
  const start = PRELUDE_BYTES + uint32(frame, 4);
  const end = frame.length - CRC_BYTES;
  const { event, unusual } = headersOf(frame, start);
  const message = { event, json: view(frame, start, end), outside: unusual, start, end };
  return event === CHUNK ? openChunk(message) : message;
}

/** Checks a frame whose prelude has been checked, and gives its JSON. */
export function unsealMessage(frame: Uint8Array, scanner: { isClean(text: string): boolean }): Uint8Array {
  if (frame.length < PRELUDE_BYTES || frame.length < uint32(frame, 0))
    throw malformed('A frame is cut short');
  if (!hasCrc(frame, 0, frame.length - CRC_BYTES)) throw malformed('A frame has a wrong CRC');
  const { json, outside } = readMessage(frame);
  if (outside === '' || scanner.isClean(outside)) return json;
  throw new CommitHorizonError(
    'UNSCANNABLE',
    'A frame has a value outside its JSON, where it cannot be edited',
  );
}

function seal(headerBytes: number, parts: readonly Uint8Array[]): Uint8Array {
  const frame = Buffer.concat([Buffer.alloc(PRELUDE_BYTES), ...parts, Buffer.alloc(CRC_BYTES)]);
  const end = frame.length - CRC_BYTES;
  frame.writeUInt32BE(frame.length, 0);
  frame.writeUInt32BE(headerBytes, 4);
  frame.writeUInt32BE(zlib().crc32(view(frame, 0, 8)), 8);
  frame.writeUInt32BE(zlib().crc32(view(frame, 0, end)), end);
  return frame;
}

const toBase64 = (json: Uint8Array | string): string => Buffer.from(json).toString('base64');

/** The frame with other JSON, and so with another length and CRCs. Every other byte stays. */
export function rewriteMessage(frame: Uint8Array, json: Uint8Array): Uint8Array {
  const { event, start, end } = readMessage(frame);
  return seal(uint32(frame, 4), [
    frame.subarray(PRELUDE_BYTES, start),
    event === CHUNK ? Buffer.from(toBase64(json)) : json,
    frame.subarray(end, -CRC_BYTES),
  ]);
}

/** `name` is an event's, or `EXCEPTION`. */
export function writeMessage(name: string, json: string): Uint8Array {
  const kind = name === EXCEPTION ? 'exception' : 'event';
  const fields = { [`:${kind}-type`]: name, ':content-type': 'application/json', ':message-type': kind };
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([key, value]) => [
      Buffer.of(key.length),
      Buffer.from(key),
      Buffer.of(STRING_TYPE, 0, value.length),
      Buffer.from(value),
    ]),
  );
  const payload = name === CHUNK ? JSON.stringify({ bytes: toBase64(json) }) : json;
  return seal(headers.length, [headers, Buffer.from(payload)]);
}
