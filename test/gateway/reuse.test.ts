// Connections to upstream that are kept between requests.

import { expect, it, onTestFinished } from 'vitest';
import { Upstream } from '../../src/proxy/upstream.js';
import { respond, startUpstream } from '../support/upstream.js';

async function start(handler) {
  const server = await startUpstream(handler);
  const upstream = new Upstream(new URL(server.url), 20_000, () => {});
  onTestFinished(() => upstream.close());
  async function post(body) {
    const request = { method: 'POST', target: '/', headers: {} };
    const response = await upstream.send(request, body, new AbortController().signal);
    for await (const _ of response.body);
    return response.status;
  }
  await Promise.all([1, 2, 3].map(() => post(Buffer.from('first'))));
  return { server, post };
}

async function* inChunks() {
  yield Buffer.from('sec');
  yield Buffer.from('ond');
}

const CLOSINGS = {
  closed: (socket) => socket.destroy(),
  reset: (socket) => socket.resetAndDestroy(),
  'closed with a 408': (socket) =>
    socket.write('HTTP/1.1 408 Timeout\r\nConnection: close\r\n\r\n') && socket.destroy(),
};

it.each(Object.entries(CLOSINGS))(
  'sends a request once, on a new connection, if upstream has %s the kept ones',
  async (_, close) => {
    for (const body of [Buffer.from('second'), inChunks()]) {
      const { server, post } = await start(respond('ok'));
      expect(server.sockets.size).toBe(3);
      // In the same turn, so that the closes are not yet seen.
      server.sockets.forEach(close);
      expect(await post(body)).toBe(200);
      expect(server.requests.slice(3)).toMatchObject([{ body: 'second' }]);
    }
  },
);

it('does not repeat a request that upstream may have acted on', async () => {
  const { server, post } = await start((response, { body }) =>
    body === 'first' ? response.end() : response.destroy(),
  );
  await expect(post(Buffer.from('second'))).rejects.toThrow('cannot be reached');
  expect(server.requests).toHaveLength(4);
});
