// Stands in for a provider, so that the examples run without a key. Set UPSTREAM_URL to use a real one.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

export const DELTAS = ['Your', ' card', ' 4111', ' 1111', ' 1111', ' 1111', ' is', ' on', ' file.'];

export async function upstreamUrl() {
  if (process.env.UPSTREAM_URL) return process.env.UPSTREAM_URL;
  const server = createServer(async (_, response) => {
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    send({ role: 'assistant' });
    for (const content of DELTAS) send(await sleep(20, { content }));
    send({}, 'stop');
    response.end('data: [DONE]\n\n');
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
