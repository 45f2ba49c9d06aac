// The two handshakes of a WebSocket, and what passes between its sides besides messages.

import type { Agent, IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type * as ws from 'ws';
import { CommitHorizonError } from '../core/errors.js';
import { lazy } from '../core/lazy.js';
import { Share } from '../exchange/budget.js';
import { type HeaderMap, upstreamFailed, withoutHeaders } from '../exchange/http.js';
import { relay } from '../exchange/socket/relay.js';
import { Close, type SocketSession } from '../exchange/socket/session.js';
import { passPings } from './pings.js';
import { responseHeaders } from './target.js';

const loadWs = lazy((): typeof ws => require('ws'));

/** Each side has a handshake of its own. */
const OWN_HEADERS = ['key', 'accept', 'version', 'extensions'].map((name) => `sec-websocket-${name}`);
const PROTOCOL = 'sec-websocket-protocol';
/** A ping's or a pong's, besides its data. */
const MAX_FRAME_HEAD = 6;

/** A compressor would keep a window of text for each socket. A side that does not answer a close is dropped. */
const SETTINGS = { perMessageDeflate: false, autoPong: false, closeTimeout: 5000 };

/** The upstream has accepted. Its socket is paused. */
export interface Accepted {
  socket: ws.WebSocket;
  connection: Socket;
  headers: HeaderMap;
}

export interface Dialling {
  url: string;
  headers: HeaderMap;
  agent: Agent;
  maxPayload: number;
  timeout: { ms: number; error: CommitHorizonError };
  signal: AbortSignal;
}

/** Why a request is no opening handshake, if it is none. Upstream is then not asked. */
export function handshakeError({ method, headers }: IncomingMessage): CommitHorizonError | undefined {
  const isValid =
    method === 'GET' &&
    headers.upgrade!.toLowerCase() === 'websocket' &&
    headers['sec-websocket-version'] === '13' &&
    /^[+/\dA-Za-z]{22}==$/.test(headers['sec-websocket-key'] ?? '');
  const message = 'A WebSocket must be opened with GET, version 13 and a Sec-WebSocket-Key';
  return isValid ? undefined : new CommitHorizonError('INVALID_ARGUMENT', message);
}

/** Resolves to the upstream's response if that is a refusal. */
export function dial({
  url,
  headers,
  agent,
  maxPayload,
  timeout,
  signal,
}: Dialling): Promise<Accepted | IncomingMessage> {
  return new Promise((resolve, reject) => {
    const own = withoutHeaders(headers, [...OWN_HEADERS, 'content-length', 'transfer-encoding']);
    const socket = new (loadWs().WebSocket)(url, {
      ...SETTINGS,
      agent,
      maxPayload,
      headers: own as Record<string, string>,
    });
    const giveUp = (reason: unknown): void => {
      reject(reason);
      socket.terminate();
    };
    const timer = setTimeout(giveUp, timeout.ms, timeout.error);
    signal.addEventListener('abort', () => giveUp(signal.reason));
    socket.on('error', (thrown) => reject(upstreamFailed('The upstream cannot be reached', thrown)));
    socket.once('close', () => clearTimeout(timer));
    socket.once('unexpected-response', (_, response) => {
      response.once('close', () => socket.terminate());
      resolve(response);
    });
    socket.once('upgrade', (response) => {
      const accepted = { socket, connection: response.socket, headers: responseHeaders(response.headers) };
      // Whether the choice will do is for the client to say.
      delete response.headers[PROTOCOL];
      socket.once('open', () => {
        clearTimeout(timer);
        socket.pause();
        resolve(accepted);
      });
    });
  });
}

/** Undefined if the client has left, or its handshake is refused. */
function accept(
  request: IncomingMessage,
  { headers }: Accepted,
  maxPayload: number,
): ws.WebSocket | undefined {
  const handleProtocols = (): string | false => (headers[PROTOCOL] as string | undefined) ?? false;
  const server = new (loadWs().WebSocketServer)({
    ...SETTINGS,
    noServer: true,
    clientTracking: false,
    maxPayload,
    handleProtocols,
  });
  server.on('headers', (lines) => {
    const passed = withoutHeaders(headers, [...OWN_HEADERS, PROTOCOL, 'content-length']);
    for (const [name, values = []] of Object.entries(passed))
      for (const value of [values].flat()) lines.push(`${name}: ${value}`);
  });
  let client: ws.WebSocket | undefined;
  server.handleUpgrade(request, request.socket, Buffer.alloc(0), (socket) => {
    client = socket;
  });
  return client;
}

/** `ws` gathers a message out of sight, so its bytes are counted as they arrive. */
function countArriving(
  socket: ws.WebSocket,
  connection: Socket,
  onFull: (error: CommitHorizonError) => void,
): void {
  const share = new Share();
  let bytes = 0;
  const drop = (count: number): void => {
    bytes = Math.max(0, bytes - count);
    share.resize(bytes);
  };
  connection.prependListener('data', ({ length }: Buffer) => {
    if (bytes === 0) share.receiving(onFull);
    const error = share.tryToGrow(length);
    if (error === undefined) bytes += length;
    else onFull(error);
  });
  socket.on('message', () => drop(bytes));
  for (const event of ['ping', 'pong'])
    socket.on(event, ({ length }: Buffer) => drop(length + MAX_FRAME_HEAD));
  socket.once('close', () => share.close());
}

export interface Joining {
  session: SocketSession;
  maxPayload: number;
  timeoutMs: number;
  onUnknown(): void;
}

/** What the proxy can do to an open session. */
export interface OpenSocket {
  closed: Promise<unknown>;
  drain(): void;
  fail(error: CommitHorizonError): void;
}

/** Answers the client's handshake, and passes all between the two. Undefined if the client is gone. */
export function join(
  request: IncomingMessage,
  accepted: Accepted,
  { session, maxPayload, timeoutMs, onUnknown }: Joining,
): OpenSocket | undefined {
  const client = accept(request, accepted, maxPayload);
  const server = accepted.socket;
  if (client === undefined) return void server.terminate();
  const regulate = relay(session, client, server, { stallMs: timeoutMs, onUnknown });
  for (const [from, to, connection, direction] of [
    [client, server, request.socket, 'request'],
    [server, client, accepted.connection, 'response'],
  ] as const) {
    passPings(from, to, regulate);
    countArriving(from, connection, (error) => session.fail(error, direction));
  }
  const fail = (error: CommitHorizonError): void => {
    session.fail(error, 'response', Close.goingAway);
    if (session.isShadow) client.close(Close.goingAway, error.message);
  };
  request.socket.setTimeout(timeoutMs, () =>
    fail(new CommitHorizonError('UPSTREAM_FAILED', `The socket was silent for ${timeoutMs} ms`)),
  );
  server.resume();
  const closed = Promise.all(
    [client, server].map((socket) => new Promise((resolve) => socket.once('close', resolve))),
  );
  return { closed, drain: () => session.drain(), fail };
}
