// What a JSON value is, by its key and its neighbours, where no format's table says. Requests and responses
// share these rules: what a response passes must go back unmasked, and what it redacts must not go out.

import { wordSet } from '../core/word-set.js';
import type { JsonNode } from './node.js';

/** These two sets are matched against a key's last word. */
const MEASURE_WORDS =
  wordSet(`tokens count index duration time timestamp created at ms ns second seconds n logprob
  logprobs prob probability score seed cost offset`);
const ENUM_WORDS =
  wordSet(`type status reason role modality category probability severity tier phase geo provider
  mode language format`);

/** A token that says where to go on, and grants no access. One with any other name may be a credential. */
const CONTINUATION_KEY =
  /(?:continuation|continue|resumption|resume|page|pagination|sync|fallback_?credit|widget_?context)_?token$/i;
const OPAQUE_KEY =
  /(?:signature|cursor)$|^encrypted_?(?:content|index|value|stdout)$|^(?:embedding|b64_json|obfuscation)$/i;
const ID_KEY = /^(?:id|model)$|(?:call|use|request|response|message|file|item|thread|run|model)_?id$/i;
const ID = /^(?=.*[A-Za-z])[\w.:/-]+$/;
const LEAST_BINARY_LENGTH = 256;
const BINARY = /^(?=.{0,64}[A-Z])(?=.{0,64}[a-z])[A-Za-z\d+/]+={0,2}$/;
/** Where a file or its address stands. */
const FILE_PLACE = /^(?:file_?data|(?:file|image|audio|video|document|gcs)_?ur[il])$/i;
const FILE_START = /^(?:data:|[a-z][a-z\d+.-]*:\/\/)/i;
/** A score, a price or a part of a vector. */
const FRACTION = /^-?\d{1,3}[.e]/i;
export const FILE_KEY = /^(?:data|blob|bytes|base64)$/;
export const PAIR_VALUE_KEY = /^[vV]alue$/;
export const MEDIA_TYPE_KEYS = ['mimeType', 'mime_type', 'mediaType', 'media_type'];

export const lastWord = (key: string): string =>
  /(?:[A-Z]?[a-z]+|[A-Z]+)$/.exec(key.slice(-32))?.[0].toLowerCase() ?? '';

export const namesContinuation = (key: string): boolean => CONTINUATION_KEY.test(key.slice(-32));

/** A signature or a continuation token, which an edit would void. */
export function isOpaque(key: string | undefined, text: string): boolean {
  if (key === undefined || text.length < 24) return false;
  const fits = namesContinuation(key)
    ? /[a-z]/i.test(text)
    : OPAQUE_KEY.test(key.slice(-32)) && /[A-Z]/.test(text);
  return fits && !/[^\w+/=.-]/.test(text);
}

/** A continuation token whose name is split over two keys, as in `resumption: { token }`. */
export function isNestedToken(at: JsonNode): boolean {
  if (at.key !== 'token' || at.type !== 'string') return false;
  const key = `${at.parent!.key}_token`;
  return namesContinuation(key) && isOpaque(key, String(at.consult()));
}

/** A number under this key counts or times something, and a client needs it as a number. */
export const isMeasure = (key: string | undefined): boolean =>
  key !== undefined && (MEASURE_WORDS.has(lastWord(key)) || key === 'sequence_number');

/**
 * Whether a string or a number is scanned. The response walker asks the parts of this rule one by one, since
 * it decides by keys once for a frame's shape, and by values for each frame.
 */
export function isText(at: JsonNode, label: string | undefined): boolean {
  return at.type === 'number'
    ? !(FRACTION.test(at.raw) || isMeasure(label))
    : !(isOpaque(label, at.text) || isNestedToken(at));
}

export const isId = (text: string): boolean => ID.test(text);

export const isWord = (text: string): boolean => /^[A-Za-z_]{1,48}$/.test(text);

/** One of a provider's few names for something, such as a safety rating. */
export const isConstant = (key: string | undefined, text: string): boolean =>
  isWord(text) && ENUM_WORDS.has(lastWord(key ?? ''));

function isInMetadata({ parent }: JsonNode): boolean {
  return parent !== undefined && (parent.key === 'metadata' || isInMetadata(parent));
}

/**
 * The exception for requests: an id, a constant or binary data, which the provider could not use if it were masked.
 * `metadata` has none, since the provider only stores it.
 */
export function isReadByProvider(at: JsonNode, label: string | undefined): boolean {
  if (at.type !== 'string' || isInMetadata(at)) return false;
  const { key = '', text } = at;
  // A private key in base64 starts with its dashes.
  if (at.end - at.start > LEAST_BINARY_LENGTH && BINARY.test(text) && !text.startsWith('LS0tLS1'))
    return mediaTypeBeside(at) === undefined;
  return (
    (ID_KEY.test(key.slice(-32)) && ID.test(text)) || (isConstant(label, text) && !PAIR_VALUE_KEY.test(key))
  );
}

/** In a request: a file, or the address that the provider fetches one from. */
export function isFile(at: JsonNode): boolean {
  if (at.type !== 'string') return false;
  const key = (at.key === 'url' ? at.parent!.key : at.key) ?? '';
  if (!FILE_PLACE.test(key) || isInMetadata(at)) return false;
  return FILE_START.test(at.text) || (/data$/i.test(key) && /^[\w+/]{8,}={0,2}$/.test(at.text));
}

/** An edit would void the signature that stands in it. */
export const isSignedReasoning = (at: JsonNode): boolean =>
  /reasoning|thinking/i.test(at.key ?? '') && isOpaque('signature', String(at.field('signature')));

/** The media type beside a file's base64. */
export function mediaTypeBeside(at: JsonNode): string | undefined {
  if (at.type !== 'string' || !FILE_KEY.test(at.key ?? '')) return undefined;
  return MEDIA_TYPE_KEYS.map((key) => at.textBeside(key)).find(Boolean);
}

/**
 * Word lists, logprobs and token ids hold a text again, in pieces that no pattern can match. `blank` is the JSON
 * that empties one, and `joiner` stands between its pieces.
 */
export function tokensAt(at: JsonNode): { blank: string; joiner: string } | undefined {
  const { key = '', type } = at;
  if (key === 'id' && type === 'number' && at.parent!.key === 'token') return { blank: '0', joiner: '' };
  if (at.size === 0) return undefined;
  if (/logprobs$/i.test(key)) return { blank: 'null', joiner: '' };
  if (type !== 'array') return undefined;
  if (key === 'words') return { blank: '[]', joiner: ' ' };
  const isTokens =
    /token_?ids$|^(?:top_tokens|completion_probabilities|output_ids)$/i.test(key) ||
    (key === 'tokens' && at.first!.type !== 'object');
  return isTokens ? { blank: '[]', joiner: '' } : undefined;
}
