// 1,000 streams at once through the proxy, on loopback. The proxy has a process of its own, so that its
// CPU time is known; this one is the upstream and the clients, and checks every output.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { againstTarget, printTable, summarize } from './measure.mjs';
import { answerDeltas, repeatTo } from './samples.mjs';

const FILE = fileURLToPath(import.meta.url);
const STREAMS = 1000;
const MODES = ['scanning off', 'scanning', 'scanning and metrics'];
const TARGETS = { scanning: 1.15, 'scanning and metrics': 1.25 };
/** Paced frames cost a read and a write each, as a model's do. Unpaced ones arrive many to a read. */
const LOADS = [
  { name: 'warm-up', frames: 40, paceMs: 50, rounds: 2, isShown: false },
  { name: '10 frames/s a stream', frames: 40, paceMs: 100, rounds: 5, isShown: true },
  { name: 'unpaced', frames: 200, paceMs: 0, rounds: 3, isShown: true },
];

const median = (values) => summarize(values).median;

export const frame = (content) =>
  `data: {"id":"chatcmpl-load","object":"chat.completion.chunk","created":1767225600,"model":"gpt-4.1-mini","choices":[{"index":0,"delta":{"content":${JSON.stringify(content)}},"logprobs":null,"finish_reason":null}]}\n\n`;

/** Each client's text names it, and has an address of its own that is cut across frames. */
const deltasOf = (client, prose) => [
  ...prose.slice(0, 10),
  ...[` Client ${client}`, ' is', ` user${client}`, '@exa', 'mple', '.com', ' today. '],
  ...prose.slice(17),
];

async function serveProxy(mode, upstream) {
  const { startProxy } = await import('../dist/proxy/index.js');
  const { Exchange } = await import('../dist/exchange/exchange.js');
  if (mode === 'scanning off')
    Exchange.prototype.respond = async ({ status, headers, body }) => ({
      status,
      headers,
      body: { pipeTo: (sink) => body.feed(sink) },
    });
  const routes = [{ prefix: '', upstream, scanner: {} }];
  const { url } = await startProxy({ port: 0, metrics: mode.endsWith('metrics'), routes }, console.error);
  process.on('message', () => process.send({ ...process.cpuUsage(), rss: process.memoryUsage.rss() }));
  process.on('disconnect', () => process.exit());
  process.send(url);
}

async function usageOf(proxy) {
  proxy.send('usage');
  const [{ user, system, rss }] = await once(proxy, 'message');
  return { cpu: user + system, rss, now: performance.now() };
}

/** Measures from the moment when all streams are open to the end of the last. */
async function runLoad({ upstream, proxy, url }, scripts, paceMs) {
  const responses = [];
  const allOpen = new Promise((resolve) => {
    let open = 0;
    upstream.removeAllListeners('request').on('request', (request, response) => {
      responses[Number(request.url.slice(1))] = response;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(frame(''));
      if (++open === STREAMS) resolve();
    });
  });
  const clients = await Promise.all(
    scripts.map((_, client) =>
      once(get(`${url}/${client}`, { signal: AbortSignal.timeout(120_000) }), 'response'),
    ),
  );
  await allOpen;
  const outputs = Promise.all(clients.map(([response]) => text(response)));
  const before = await usageOf(proxy);
  for (let at = 0; at < scripts[0].length; at++) {
    for (const [client, response] of responses.entries()) response.write(scripts[client][at]);
    if (paceMs > 0) await sleep(before.now + (at + 1) * paceMs - performance.now());
  }
  for (const response of responses) response.end('data: [DONE]\n\n');
  return { outputs: await outputs, before, after: await usageOf(proxy) };
}

export function answerOf(stream) {
  const frames = stream.split('\n\n');
  assert.deepEqual(frames.splice(-2), ['data: [DONE]', '']);
  return frames.map((each) => JSON.parse(each.slice('data: '.length)).choices[0].delta.content).join('');
}

export async function proxyLoad() {
  const { createScanner } = await import('../dist/index.js');
  const scanner = createScanner();
  const prose = answerDeltas().flat();
  const upstream = createServer();
  await once(upstream.listen({ port: 0, host: '127.0.0.1', backlog: STREAMS }), 'listening');
  const proxies = [];
  for (const mode of MODES) {
    const proxy = fork(FILE, [mode, `http://127.0.0.1:${upstream.address().port}`]);
    proxies.push({ mode, upstream, proxy, url: (await once(proxy, 'message'))[0] });
  }
  const rows = [];
  for (const { name, frames, paceMs, rounds, isShown } of LOADS) {
    const deltas = Array.from({ length: STREAMS }, (_, client) => deltasOf(client, repeatTo(prose, frames)));
    const scripts = deltas.map((each) => each.map(frame));
    const runs = proxies.map(() => []);
    // In turns, since the machine's speed drifts by more than scanning costs.
    for (let round = 0; round < rounds; round++)
      for (const [at, entrant] of proxies.entries()) {
        const { outputs, before, after } = await runLoad(entrant, scripts, paceMs);
        for (const [client, output] of outputs.entries()) {
          const sent = deltas[client].join('');
          assert.equal(answerOf(output), at === 0 ? sent : scanner.redact(sent));
          assert.equal(output.includes('@exa'), at === 0);
        }
        runs[at].push({ cpu: after.cpu - before.cpu, ms: after.now - before.now, rss: after.rss });
      }
    for (const [at, mode] of isShown ? MODES.entries() : []) {
      const ratio = median(runs[at].map(({ cpu }, round) => cpu / runs[0][round].cpu));
      rows.push({
        load: name,
        proxy: mode,
        'frames/s': Math.round((STREAMS * frames * 1000) / median(runs[at].map(({ ms }) => ms))),
        'CPU µs/frame': median(runs[at].map(({ cpu }) => cpu)) / (STREAMS * frames),
        'CPU ratio':
          paceMs > 0 && TARGETS[mode] ? againstTarget(ratio, '≤', TARGETS[mode]) : `${ratio.toFixed(2)}×`,
        'RSS MiB': Math.round(runs[at].at(-1).rss / 2 ** 20),
      });
    }
  }
  for (const { proxy } of proxies) {
    proxy.disconnect();
    await once(proxy, 'exit');
  }
  upstream.close();
  const title = `The proxy with ${STREAMS} streams at once and the default preset; every output was checked`;
  printTable(title, rows);
}

if (process.argv[1] === FILE) await (process.send ? serveProxy(...process.argv.slice(2)) : proxyLoad());
