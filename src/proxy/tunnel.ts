// A WebSocket in shadow mode, which refuses nothing.

import type { ClientRequest, IncomingMessage } from 'node:http';
import { type Duplex, pipeline } from 'node:stream';
import { type HeaderMap, withoutHeaders } from '../exchange/http.js';

function headOf({ statusCode, statusMessage }: IncomingMessage, headers: HeaderMap): Buffer {
  const lines = Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value) => `${name}: ${value}\r\n`),
  );
  return Buffer.from(`HTTP/1.1 ${statusCode} ${statusMessage}\r\n${lines.join('')}\r\n`, 'latin1');
}

/** Joins the client's connection to upstream's, or gives the client upstream's refusal. */
export function tunnel(outgoing: ClientRequest, client: Duplex): void {
  const close = (thrown: unknown): void => void (thrown && client.destroy());
  outgoing.on('error', close);
  outgoing.on('upgrade', (response, socket, head) => {
    socket.setTimeout(0);
    client.write(Buffer.concat([headOf(response, response.headers), head]));
    client.once('close', () => socket.destroy());
    socket.once('close', () => client.end());
    client.pipe(socket.on('error', close)).pipe(client);
  });
  outgoing.on('response', (response) => {
    const headers = withoutHeaders(response.headers, ['transfer-encoding', 'keep-alive']);
    client.resume().write(headOf(response, { ...headers, connection: 'close' }));
    pipeline(response, client, () => client.destroy());
  });
  outgoing.once('socket', () => outgoing.end());
}
