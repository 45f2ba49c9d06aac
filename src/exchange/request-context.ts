// What is known of a request before its body is read.

import type { JsonNode } from '../json/node.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import type { Share } from './budget.js';
import type { HeaderMap, RequestHead } from './http.js';
import type { Policy } from './policy.js';
import type { Reporter } from './report/reporter.js';
import type { SocketState } from './socket/shared.js';

/** What an exchange lends the step that reads its request. */
export interface RequestContext extends RequestHead {
  policy: Policy;
  scanner: Scanner;
  reporter: Reporter | undefined;
  names: NamesExchange | undefined;
  headers: HeaderMap;
  /** Counts what is read of its body. */
  share: Share;
  /** Set for a socket's opening request, and for its messages. */
  socket?: SocketState | undefined;
  /** For a message: it goes on from those before it, and does not start anew. */
  goesOn?: boolean;
  /** A socket's message has been parsed already. */
  root?: JsonNode | undefined;
}

export const UPLOAD = /^\s*(?:(?:multipart|audio|video|image)\/|application\/vnd\.amazon\.eventstream)/i;

export const pathOf = ({ upstreamPath, path }: RequestContext): string => upstreamPath ?? path ?? '';

export const contentTypeOf = ({ headers }: RequestContext, implied: string | undefined): string =>
  String(headers['content-type'] ?? implied ?? '');
