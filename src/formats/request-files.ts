// Finds the files in a request, and reads those that are text.

import { isUtf8 } from 'node:buffer';
import { Transcoder } from '../core/decode.js';
import { MEDIA_TYPE_KEYS } from '../json/fields.js';
import type { JsonNode } from '../json/parser.js';
import { isTextType } from './table.js';

export interface TextFile {
  text: string;
  /** The string of the request that has this text in place of the file's. */
  write(text: string): string;
}

const DATA_URL = /^data:([^,]{0,256}?)(; ?base64)?,/i;
const BASE64 = /^[\w+/\r\n-]*={0,2}\s*$/;
const URL_START = /^[a-z][a-z\d+.-]*:\/\//i;
const CONTENT_KEY = /^(?:url|data|bytes)$/;
const NAME_KEYS = ['filename', 'fileName', 'file_name', 'displayName', 'display_name', 'format'];
const TEXT_NAME =
  /(?:^|\.)(?:txt|text|[ct]sv|md|markdown|html?|xml|jsonl?|ndjson|ya?ml|toml|ini|env|log|sql|eml|vcf|ics)$/i;
const MEDIA = /^\s*(?:image|audio|video|font)\b|\/pdf\b/i;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what text lacks
const CONTROL = /[\x00-\x08\x0e-\x1a\x1c-\x1f]/g;
/** So much of a file's start shows whether it is text. Random bytes have five times this share of controls. */
const SAMPLE_LENGTH = 4096;
const MAX_CONTROL_SHARE = 0.02;
/** Any shorter word passes for text in base64. */
const LEAST_LENGTH = 12;

export const isTextName = (name: unknown): boolean => typeof name === 'string' && TEXT_NAME.test(name);

/** The string with the content or the address of the file at this node. */
export function contentOf(at: JsonNode): JsonNode | undefined {
  if (at.type === 'string') return at;
  const inner = at.children.find(({ key = '' }) => key === 'source' || CONTENT_KEY.test(key));
  return inner && contentOf(inner);
}

/** What a request says of a file stands beside its content, or one level up. */
function said({ parent }: JsonNode, keys: readonly string[]): string | undefined {
  const nodes = [parent, parent?.parent].flatMap((holder) => keys.map((key) => holder?.get(key)));
  return nodes.find((node) => node?.type === 'string')?.text;
}

const looksLikeText = (sample: string): boolean =>
  !sample.startsWith('%PDF-') && (sample.match(CONTROL)?.length ?? 0) <= sample.length * MAX_CONTROL_SHARE;

/** The string is said to be a text file, and is neither encoded nor an address. */
export function isBareText(at: JsonNode): boolean {
  const { text } = at;
  if (!isTextType(said(at, MEDIA_TYPE_KEYS) ?? '') || DATA_URL.test(text) || URL_START.test(text))
    return false;
  return !BASE64.test(text) || !/[A-Za-z]/.test(text);
}

/** Undefined unless it is text. One whose type says nothing, such as `application/octet-stream`, may be. */
export function readTextFile(at: JsonNode): TextFile | undefined {
  const [head = '', inUrl, base64Mark] = DATA_URL.exec(at.text) ?? [];
  const mediaType = inUrl || (said(at, MEDIA_TYPE_KEYS) ?? '');
  const isSaidToBeText = isTextType(mediaType) || isTextName(said(at, NAME_KEYS));
  if (!isSaidToBeText && (MEDIA.test(mediaType) || at.text.length < LEAST_LENGTH)) return undefined;
  const content = at.text.slice(head.length);
  const isBase64 = head === '' || base64Mark !== undefined;
  const bytes = isBase64 ? fromBase64(content, isSaidToBeText) : fromPercents(content);
  const file = bytes && decode(bytes, mediaType, isSaidToBeText);
  if (file === undefined || !looksLikeText(file.text.slice(0, SAMPLE_LENGTH))) return undefined;
  const spell = (edited: Buffer): string =>
    isBase64 ? edited.toString(/[_-]/.test(content) ? 'base64url' : 'base64') : toPercents(edited);
  return { text: file.text, write: (text) => head + spell(file.encode(text)) };
}

function fromBase64(content: string, isSaidToBeText: boolean): Buffer | undefined {
  // An image is not decoded whole. UTF-16 has controls among its bytes, and starts with its mark.
  const start = Buffer.from(content.slice(0, SAMPLE_LENGTH), 'base64').toString('latin1');
  const mayBeText = isSaidToBeText || looksLikeText(start) || /^(?:\xff\xfe|\xfe\xff)/.test(start);
  return mayBeText && BASE64.test(content) && /[A-Za-z]/.test(content)
    ? Buffer.from(content, 'base64')
    : undefined;
}

function fromPercents(content: string): Buffer {
  const view = Buffer.from(content).toString('latin1');
  const byteOf = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));
  return Buffer.from(view.replace(/%([\da-f]{2})/gi, byteOf), 'latin1');
}

const toPercents = (bytes: Buffer): string =>
  bytes
    .toString('latin1')
    .replace(/[^\w.~-]/g, (byte) => `%${Buffer.from(byte, 'latin1').toString('hex').toUpperCase()}`);

function decode(
  bytes: Buffer,
  mediaType: string,
  isSaidToBeText: boolean,
): { text: string; encode(text: string): Buffer } | undefined {
  const transcoder = new Transcoder(mediaType, true);
  let utf8: Buffer;
  try {
    utf8 = Buffer.concat([transcoder.push(bytes), transcoder.push()]);
  } catch {
    return undefined;
  }
  if (isUtf8(utf8))
    return { text: utf8.toString(), encode: (text) => transcoder.encodeBack(Buffer.from(text)) };
  // Latin-1 gives each byte back as it was, whatever the code page.
  return isSaidToBeText
    ? { text: bytes.toString('latin1'), encode: (text) => Buffer.from(text, 'latin1') }
    : undefined;
}
