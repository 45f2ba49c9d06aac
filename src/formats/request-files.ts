// Finds the files in a request, and reads those that are text.

import { isUtf8 } from 'node:buffer';
import { BASE64, hasBase64Form } from '../core/base64.js';
import { Transcoder } from '../core/decode.js';
import { encoding, joiningBytes } from '../core/rewrite.js';
import { asWork, bulkUnits, isDue, type Work } from '../core/work.js';
import { MEDIA_TYPE_KEYS } from '../json/fields.js';
import type { JsonNode } from '../json/node.js';
import { isTextType } from './table.js';

export interface TextFile {
  text: string;
  /** The JSON string of the request that has this text in place of the file's. */
  writing(text: string): Work<string>;
}

const DATA_URL = /^data:([^,]{0,256}?)(; ?base64)?,/i;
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
export function* readingTextFile(at: JsonNode): Work<TextFile | undefined> {
  const [head = '', inUrl, base64Mark] = DATA_URL.exec(at.text) ?? [];
  const mediaType = inUrl || (said(at, MEDIA_TYPE_KEYS) ?? '');
  const isSaidToBeText = isTextType(mediaType) || isTextName(said(at, NAME_KEYS));
  if (!isSaidToBeText && (MEDIA.test(mediaType) || at.text.length < LEAST_LENGTH)) return undefined;
  const content = at.text.slice(head.length);
  const isBase64 = head === '' || base64Mark !== undefined;
  const bytes = isBase64 ? yield* fromBase64(content, isSaidToBeText) : fromPercents(content);
  if (isDue(content.length)) yield;
  const file = bytes && decode(bytes, mediaType, isSaidToBeText);
  if (file === undefined || !looksLikeText(file.text.slice(0, SAMPLE_LENGTH))) return undefined;
  if (isDue(content.length)) yield;
  const alphabet = content.includes('_') || content.includes('-') ? 'base64url' : 'base64';
  return {
    text: file.text,
    *writing(text) {
      const edited = yield* file.encoding(text);
      // Whole groups of three bytes, so that only the last piece is padded.
      const step = 3 * bulkUnits();
      let written = JSON.stringify(head).slice(0, -1);
      for (let at = 0; at < edited.length; at += step) {
        const piece = edited.subarray(at, at + step);
        written += isBase64 ? piece.toString(alphabet) : toPercents(piece);
        if (isDue(piece.length)) yield;
      }
      return `${written}"`;
    },
  };
}

function* fromBase64(content: string, isSaidToBeText: boolean): Work<Buffer | undefined> {
  // An image is not decoded whole. UTF-16 has controls among its bytes, and starts with its mark.
  const start = Buffer.from(content.slice(0, SAMPLE_LENGTH), 'base64').toString('latin1');
  const mayBeText = isSaidToBeText || looksLikeText(start) || /^(?:\xff\xfe|\xfe\xff)/.test(start);
  return mayBeText && (yield* hasBase64Form(content)) && /[A-Za-z]/.test(content)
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
): { text: string; encoding(text: string): Work<Buffer> } | undefined {
  const transcoder = new Transcoder(mediaType, true);
  let utf8: Buffer;
  try {
    utf8 = Buffer.concat([transcoder.push(bytes), transcoder.push()]);
  } catch {
    return undefined;
  }
  if (isUtf8(utf8))
    return {
      text: utf8.toString(),
      *encoding(text) {
        const parts: Uint8Array[] = [];
        yield* encoding(text, parts);
        return transcoder.encodeBack(yield* joiningBytes(parts));
      },
    };
  // Latin-1 gives each byte back as it was, whatever the code page.
  return isSaidToBeText
    ? { text: bytes.toString('latin1'), encoding: (text) => asWork(() => Buffer.from(text, 'latin1')) }
    : undefined;
}
