// node examples/node-http.mjs, then:
// curl -N -d '{"stream":true}' http://127.0.0.1:3000/v1/chat/completions
import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { createNodeTransform, createScanner } from 'commit-horizon';
import { upstreamUrl } from './fake-provider.mjs';

const scanner = createScanner();
const url = `${await upstreamUrl()}/v1/chat/completions`;
const { request: send } = url.startsWith('https:') ? https : http;

const server = http.createServer((request, response) => {
  const headers = { 'content-type': 'application/json', authorization: request.headers.authorization ?? '' };
  const outgoing = send(url, { method: 'POST', headers }, (upstream) => {
    response.writeHead(upstream.statusCode, {
      'content-type': upstream.headers['content-type'] ?? 'text/plain',
    });
    pipeline(upstream, createNodeTransform(scanner, { format: 'openai-chat' }), response, (error) => {
      if (error) console.error(`The stream stopped: ${error.code}`);
    });
  });
  outgoing.on('error', () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
  response.on('close', () => outgoing.destroy());
  request.pipe(outgoing);
});

server.listen(process.env.PORT ?? 3000, '127.0.0.1', () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
