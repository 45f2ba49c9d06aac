// What a response needs to know of its request. It is taken while the request is parsed, and nothing else is kept.

import type { RequestFormat } from '../formats/request.js';
import { chooseRequestFormat } from '../formats/requests.js';
import type { ReplyTo } from '../formats/table.js';
import { lastUserText, parseJsonRequest, RequestWalk } from '../formats/walk-request.js';
import type { JsonNode } from '../json/parser.js';
import type { Scanner } from '../scanner.js';
import type { HeaderMap } from './http.js';
import { withoutValues } from './report/safe-text.js';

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
  return hasId && typeof method === 'string' ? { id: id as string | number, method } : undefined;
}

/** Of a request that is not masked. `format` may be its path, which shows that. One that cannot be read has none. */
export function summaryOf(
  { formats }: Scanner,
  body: Uint8Array,
  format: Pick<RequestFormat, 'paths'> | string,
  wantsUserText: boolean,
): RequestSummary {
  try {
    const root = parseJsonRequest(body);
    const replyTo = replyToOf(root);
    if (!wantsUserText) return { replyTo };
    const table = typeof format === 'string' ? chooseRequestFormat(formats.requests, root, format) : format;
    return { replyTo, userText: lastUserText(new RequestWalk(root, table, () => true)) };
  } catch {
    return {};
  }
}

/** The user's text with its findings replaced: a scorer may be a third party. */
export function userTurnOf(scanner: Scanner, text: string | undefined): string | undefined {
  if (!text) return undefined;
  const redacted = withoutValues(scanner, text);
  if (redacted.length <= MAX_TURN_LENGTH) return redacted;
  const half = MAX_TURN_LENGTH / 2;
  return `${redacted.slice(0, half)}\n${redacted.slice(-half)}`.replace(/\p{Surrogate}/gu, '');
}
