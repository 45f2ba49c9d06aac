// What a field that no table knows is taken to be, by its key and its neighbours.

import type { JsonNode } from '../json/parser.js';
import { OPAQUE, type Role, type Roles, WHOLE } from './table.js';

const words = (list: string): Set<string> => new Set(list.split(/\s+/));

/** By a key's last word. */
const TEXT_WORDS =
  words(`text content delta token piece chunk fragment word value v data answer reply response
  completion generation output result refusal thinking thought thoughts reasoning summary plan transcript
  transcription translation arguments args input json markdown stdout stderr`);
const MEASURE_WORDS =
  words(`tokens count index duration time timestamp created at ms ns second seconds n logprob
  logprobs prob probability score seed cost offset`);

const ENUM_WORDS =
  words(`type status reason role modality category probability severity tier phase geo provider
  mode language format`);

/** A token that says where to go on, and opens nothing. One with any other name may be a credential. */
const CONTINUATION_KEY =
  /(?:continuation|continue|resumption|resume|page|pagination|sync|fallback_?credit|widget_?context)_?token$/i;
const OPAQUE_KEY =
  /(?:signature|cursor)$|^encrypted_?(?:content|index|value|stdout)$|^(?:embedding|b64_json|obfuscation)$/i;
const ID_KEY = /^(?:id|model)$|(?:call|use|request|response|message|file|item|thread|run|model)_?id$/i;
const LEAST_BINARY_LENGTH = 256;
const BINARY = /^(?=.{0,64}[A-Z])(?=.{0,64}[a-z])[A-Za-z\d+/]+={0,2}$/;
/** A score, a price or a part of a vector. */
export const FRACTION = /^-?\d{1,3}[.e]/i;
export const FILE_KEY = /^(?:data|blob|bytes|base64)$/;
export const PAIR_VALUE_KEY = /^[vV]alue$/;
export const PAIR_NAME_KEYS = ['name', 'key', 'Name', 'Key', 'path'];
export const MEDIA_TYPE_KEYS = ['mimeType', 'mime_type', 'mediaType', 'media_type'];
const EVENT_KEYS = ['type', 'event', 'event_type', 'object'];
const DELTA_EVENT = /delta|chunk|token|stream/i;
const LAST_EVENT = /(?:^|[._ -])(?:done|completed?|end|stop|finish(?:ed)?|final)$/i;
const WHOLE_EVENT = /(?:^|[._ -])(?:status|progress|log|info|notification|warning|snapshot)$/i;

const lastWord = (key: string): string =>
  /(?:[A-Z]?[a-z]+|[A-Z]+)$/.exec(key.slice(-32))?.[0].toLowerCase() ?? '';

const namesContinuation = (key: string): boolean => CONTINUATION_KEY.test(key.slice(-32));

/** A signature or a continuation token: an edit would void it, and it is no text. */
export function isOpaque(key: string | undefined, text: string): boolean {
  if (key === undefined || text.length < 24) return false;
  const fits = namesContinuation(key)
    ? /[a-z]/i.test(text)
    : OPAQUE_KEY.test(key.slice(-32)) && /[A-Z]/.test(text);
  return fits && !/[^\w+/=.-]/.test(text);
}

/** The same in two steps, as in `resumption: { token }`. */
function isNestedToken(at: JsonNode): boolean {
  if (at.key !== 'token' || at.type !== 'string') return false;
  const key = `${at.parent!.key}_token`;
  return namesContinuation(key) && isOpaque(key, String(at.consult()));
}

/** A number under this key counts or times something, and a client needs it as a number. */
export const isMeasure = (key: string | undefined): boolean =>
  key !== undefined && (MEASURE_WORDS.has(lastWord(key)) || key === 'sequence_number');

/** One of a provider's few names for something, such as a safety rating. It is no text of the model's. */
export const isConstant = (key: string | undefined, text: string, isRequest: boolean): boolean =>
  /^[A-Za-z_]{1,48}$/.test(text) && (isRequest || ENUM_WORDS.has(lastWord(key ?? '')));

/** In a request: an id, one of a service's names for something, a count, a signature or binary data. */
export function isPlainlyNoText(at: JsonNode, label: string | undefined): boolean {
  if (at.type === 'number') return FRACTION.test(at.raw) || isMeasure(label) || at.key === 'id';
  const isLong = at.end - at.start > LEAST_BINARY_LENGTH;
  const { text } = at;
  // A private key in base64 starts with its dashes.
  if (isLong && BINARY.test(text) && !text.startsWith('LS0tLS1')) return mediaTypeBeside(at) === undefined;
  const isId = ID_KEY.test(at.key?.slice(-32) ?? '') && /^(?=.*[A-Za-z])[\w.:/-]+$/.test(text);
  return (
    isId || isOpaque(label, text) || (isConstant(label, text, false) && !PAIR_VALUE_KEY.test(at.key ?? ''))
  );
}

/** An edit would void the signature that stands in it. */
export const isSignedReasoning = (at: JsonNode): boolean =>
  /reasoning|thinking/i.test(at.key ?? '') && isOpaque('signature', String(at.field('signature')));

/** The media type beside a file's base64. */
export function mediaTypeBeside(at: JsonNode): string | undefined {
  if (at.type !== 'string' || !FILE_KEY.test(at.key ?? '')) return undefined;
  return MEDIA_TYPE_KEYS.map((key) => at.textBeside(key)).find(Boolean);
}

/** The key that is a member's context. For the value of a pair, that is the pair's name. */
export function labelOf(at: JsonNode): string | undefined {
  if (!PAIR_VALUE_KEY.test(at.key ?? '') || at.size > 0) return at.key;
  return PAIR_NAME_KEYS.map((key) => at.textBeside(key)).find(Boolean) ?? at.key;
}

/** Word lists, logprobs and token ids spell a text that stands elsewhere, where no pattern can match. */
export function respellingOf(at: JsonNode): (Role & { is: 'respelling' }) | undefined {
  const { key = '', type } = at;
  if (key === 'id' && type === 'number' && at.parent!.key === 'token')
    return { is: 'respelling', blank: '0', joiner: '' };
  if (at.size === 0) return undefined;
  if (/logprobs$/i.test(key)) return { is: 'respelling', blank: 'null', joiner: '' };
  if (type !== 'array') return undefined;
  if (key === 'words') return { is: 'respelling', blank: '[]', joiner: ' ' };
  const isTokens =
    /token_?ids$|^(?:top_tokens|completion_probabilities|output_ids)$/i.test(key) ||
    (key === 'tokens' && at.first!.type !== 'object');
  return isTokens ? { is: 'respelling', blank: '[]', joiner: '' } : undefined;
}

const eventNames = (root: JsonNode): string[] =>
  EVENT_KEYS.flatMap((key) => (root.get(key)?.type === 'string' ? [String(root.field(key))] : []));

export const isDeltaEvent = (root: JsonNode): boolean =>
  eventNames(root).some((name) => DELTA_EVENT.test(name));

export const isTextKey = (key = ''): boolean => TEXT_WORDS.has(lastWord(key));

/** True if the strings at this place in successive frames may be pieces of one text. */
export function mayStream(key: string | undefined, parentKey: string | undefined, root: JsonNode): boolean {
  if (key === undefined) return true;
  // A message is whole, unless something says that it is not.
  if (key === 'message' || key === 'msg') return DELTA_EVENT.test(parentKey ?? '') || isDeltaEvent(root);
  return isTextKey(key) && !namesContinuation(key);
}

/** The same for lines of plain data, by the name of their event. MCP's `endpoint` must not wait. */
export const mayStreamLines = (eventName: string | undefined): boolean =>
  eventName === undefined || eventName === 'message' || DELTA_EVENT.test(eventName) || isTextKey(eventName);

export function unknownRole(at: JsonNode): Role | undefined {
  if (isNestedToken(at)) return OPAQUE;
  const mediaType = mediaTypeBeside(at);
  return mediaType === undefined
    ? respellingOf(at)
    : mediaType.startsWith('audio/')
      ? { is: 'audio' }
      : { is: 'file', mediaType };
}

/** The roles of a whole frame in no known format. */
export function unknownEventRoles(root: JsonNode): Roles {
  // A2A streams an artifact in pieces.
  const result = root.get('result');
  if (result?.get('artifact') ?? result?.get('artifactUpdate')) return undefined;
  if (root.get('jsonrpc') !== undefined || eventNames(root).some((name) => WHOLE_EVENT.test(name)))
    return WHOLE;
  return eventNames(root).some((name) => LAST_EVENT.test(name))
    ? { is: 'end', channel: '', how: 'block' }
    : undefined;
}
