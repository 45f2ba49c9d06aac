// node examples/hono.mjs, then:
// curl -N -d '{"stream":true}' http://127.0.0.1:3000/v1/chat/completions
import { serve } from '@hono/node-server';
import { createScanner, prometheusObserver, redactResponse } from 'commit-horizon';
import { Hono } from 'hono';
import client from 'prom-client';
import { upstreamUrl } from './fake-provider.mjs';

const scanner = createScanner({ observer: prometheusObserver(client) });
const url = `${await upstreamUrl()}/v1/chat/completions`;
const app = new Hono();

app.post('/v1/chat/completions', async ({ req }) => {
  const headers = { 'content-type': 'application/json', authorization: req.header('authorization') ?? '' };
  const upstream = await fetch(url, {
    method: 'POST',
    headers,
    body: await req.text(),
    signal: req.raw.signal,
  });
  return redactResponse(scanner, upstream);
});

app.get('/metrics', async (context) => context.text(await client.register.metrics()));

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`Listening on http://127.0.0.1:${port}`);
});
