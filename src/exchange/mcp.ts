// What a response needs to know of an MCP request.

import { isRecord } from '../core/shape.js';
import type { Exchange, HeaderMap } from './http.js';

const inSession = (headers: HeaderMap): boolean =>
  (headers['mcp-session-id'] ?? headers['mcp-protocol-version']) !== undefined;

/** The protocol has a client accept both. */
export const mayBeMcp = (headers: HeaderMap): boolean =>
  inSession(headers) || /^(?=.*application\/json).*text\/event-stream/.test(String(headers.accept));

function messageIn(body: string | Buffer | undefined): Record<string, unknown> {
  try {
    const message: unknown = body?.includes('"jsonrpc"') && JSON.parse(body.toString());
    return isRecord(message) ? message : {};
  } catch {
    return {};
  }
}

export function mcpRequestOf(headers: HeaderMap, body: string | Buffer | undefined): Exchange['mcp'] {
  if (!mayBeMcp(headers)) return undefined;
  const { id, method } = messageIn(body);
  if (typeof method === 'string' && (typeof id === 'string' || Number.isSafeInteger(id)))
    return { replyTo: { id: id as string | number, method } };
  return inSession(headers) ? {} : undefined;
}
