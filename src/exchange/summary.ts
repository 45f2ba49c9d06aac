// What a response needs to know of its request. It is taken while the request is parsed, and nothing else is kept.

import { detached } from '../core/detached.js';
import type { Work } from '../core/work.js';
import type { RequestTable } from '../formats/request.js';
import { choosingRequestFormat } from '../formats/requests.js';
import type { ReplyTo } from '../formats/table.js';
import { lastUserText, parsingRequest, RequestWalk } from '../formats/walk-request.js';
import type { JsonNode } from '../json/node.js';
import type { Scanner } from '../scanner.js';
import type { HeaderMap } from './http.js';
import { takingOutValues } from './report/safe-text.js';

/** UTF-16 units. It is sent with every window, so a longer turn gives its start and its end. */
const MAX_TURN_LENGTH = 2000;

export interface RequestSummary {
  /** The last user message, for moderation. If it `isMasked`, a model has read it already. */
  userText?: string | undefined;
  isMasked?: boolean;
  /** Of a JSON-RPC request. */
  replyTo?: ReplyTo | undefined;
}

export const inMcpSession = (headers: HeaderMap): boolean =>
  (headers['mcp-session-id'] ?? headers['mcp-protocol-version']) !== undefined;

/** The protocol has a client accept both. */
export const mayBeMcp = (headers: HeaderMap): boolean =>
  inMcpSession(headers) || /^(?=.*application\/json).*text\/event-stream/.test(String(headers.accept));

export function replyToOf(root: JsonNode): ReplyTo | undefined {
  if (root.get('jsonrpc') === undefined) return undefined;
  const [id, method] = [root.field('id'), root.field('method')];
  const hasId = typeof id === 'string' || Number.isSafeInteger(id);
  if (!hasId || typeof method !== 'string') return undefined;
  return { id: typeof id === 'string' ? detached(id) : (id as number), method: detached(method) };
}

/** `format` may be the request's path, which shows that. */
export function* choosingTable(
  { formats }: Scanner,
  root: JsonNode,
  format: RequestTable | string,
): Work<RequestTable> {
  return typeof format === 'string' ? yield* choosingRequestFormat(formats.requests, root, format) : format;
}

/** Of a request that is not masked. One that cannot be read has none. */
export function* summaryOf(
  scanner: Scanner,
  body: Uint8Array,
  format: RequestTable | string,
  wantsUserText: boolean,
  parsed?: JsonNode,
): Work<RequestSummary> {
  try {
    const root = parsed ?? (yield* parsingRequest(body));
    const replyTo = replyToOf(root);
    if (!wantsUserText) return { replyTo };
    const walk = yield* RequestWalk.of(root, yield* choosingTable(scanner, root, format), () => true);
    return { replyTo, userText: yield* lastUserText(walk) };
  } catch {
    return {};
  }
}

/** The user's text with its findings replaced: a scorer may be a third party. */
export function* userTurnOf(scanner: Scanner, text: string | undefined): Work<string | undefined> {
  if (!text) return undefined;
  const redacted = yield* takingOutValues(scanner, text);
  if (redacted.length <= MAX_TURN_LENGTH) return detached(redacted);
  const half = MAX_TURN_LENGTH / 2;
  return `${redacted.slice(0, half)}\n${redacted.slice(-half)}`.replace(/\p{Surrogate}/gu, '');
}
