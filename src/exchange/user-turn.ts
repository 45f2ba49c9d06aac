import type { Readable } from 'node:stream';
import type { CommitHorizonError } from '../core/errors.js';
import type { RequestFormat } from '../formats/request.js';
import { chooseRequestFormat } from '../formats/requests.js';
import { lastUserText, parseJsonRequest, RequestWalk } from '../formats/walk-request.js';
import type { NamesExchange } from '../ner/exchange.js';
import type { Scanner } from '../scanner.js';
import { readWhole } from './names.js';
import { withoutValues } from './report/safe-text.js';

/** A larger request is passed on, and its response is judged without the user's turn. */
const MAX_REQUEST_BYTES = 16 * 1024 * 1024;
/** UTF-16 units. It is sent with every window, so a longer turn gives its start and its end. */
const MAX_TURN_LENGTH = 2000;

type Format = Pick<RequestFormat, 'paths'>;

/**
 * The user's turn in a request's body, with its findings replaced: a scorer may be a third party. `format` may be
 * the request's path, which shows it.
 */
export function userTurnOf(
  scanner: Scanner,
  body: string | Uint8Array | undefined,
  format: Format | string = '',
): string | undefined {
  let turn: string;
  try {
    const root = parseJsonRequest(body instanceof Uint8Array ? body : Buffer.from(body ?? ''));
    const table =
      typeof format === 'string' ? chooseRequestFormat(scanner.formats.requests, root, format) : format;
    turn = lastUserText(new RequestWalk(root, table, () => true));
  } catch {
    return undefined;
  }
  const redacted = withoutValues(scanner, turn);
  if (redacted.length <= MAX_TURN_LENGTH) return redacted || undefined;
  const half = MAX_TURN_LENGTH / 2;
  // The cuts may have parted surrogate pairs.
  return `${redacted.slice(0, half)}\n${redacted.slice(-half)}`.replace(/\p{Surrogate}/gu, '');
}

/** The same with a model's findings replaced too. If the model fails, the scorers get no turn. */
export async function readUserTurn(
  scanner: Scanner,
  names: NamesExchange | undefined,
  body: string | Uint8Array | undefined,
  format: Format | string,
): Promise<string | undefined> {
  try {
    return await readWhole(scanner, names, (reader) => userTurnOf(reader, body, format));
  } catch (thrown) {
    if ((thrown as CommitHorizonError).code !== 'NER_FAILED') throw thrown;
    return undefined;
  }
}

/** Copies a request's body while something else reads it. The result gives what has come, once. */
export function copyBody(request: Readable): () => string | undefined {
  let chunks: Buffer[] | undefined = [];
  let size = 0;
  request.on('data', (chunk: Buffer) => {
    size += chunk.length;
    if (size > MAX_REQUEST_BYTES) chunks = undefined;
    chunks?.push(chunk);
  });
  return () => {
    const body = chunks && Buffer.concat(chunks).toString();
    chunks = undefined;
    return body;
  };
}

/** Call it before `fetch` uses the body up. A form or a stream has no turn to find. */
export async function fetchBody(input: unknown, init: RequestInit | undefined): Promise<string | undefined> {
  const body = init?.body;
  if (typeof body === 'string') return body;
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body))
    return new TextDecoder().decode(body as Uint8Array);
  const isReadable = body == null && input instanceof Request && input.body !== null && !input.bodyUsed;
  return isReadable && /json|text\/plain/i.test(input.headers.get('content-type') ?? '')
    ? input.clone().text()
    : undefined;
}
