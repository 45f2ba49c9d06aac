// Requests that could stall the event loop, or stay in memory. Each runs in a process of its own:
//
//   node --expose-gc --max-old-space-size=256 bench/request-cases.mjs stall|kept NAME [MODE]
//
// It prints what happened as JSON. The benchmark shows the figures, and the tests check those that are no times.

import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { devNull } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createFetch, createScanner } from '../dist/index.js';
import { startProxy } from '../dist/proxy/index.js';

const MB = 1_000_000;
const KEY = 'a key for the benchmark, 0123456789';
const PROSE = 'The quarterly figures are in, and they’re better than we had planned for.\n';
const NOTE = 'Write to ana.lindqvist@norvale.com about it.';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const user = (content) => ({ role: 'user', content });
const chat = (messages, rest) => ({ path: '/v1/chat/completions', json: { model: 'm', messages, ...rest } });
const prose = (bytes) => PROSE.repeat(bytes / PROSE.length);
const numbers = () => times(1_900_000, (at) => at % 9973);

/** Each row of 61 bytes has three values. */
const csv = (bytes) =>
  `email,phone,ssn,plan\n${times(bytes / 61, (at) => {
    const [low, high] = [1000 + (at % 9000), 200 + Math.floor(at / 9000)];
    return `customer${at}@norvale.com,(415) ${high}-${low},${high}-55-${low},pro\n`;
  }).join('')}`;

function image(bytes) {
  const base64 = Buffer.alloc(bytes * 0.75, createHash('sha512').digest()).toString('base64');
  return { type: 'image_url', image_url: { url: `data:image/png;base64,${base64}` } };
}

const tool = (at) => ({
  type: 'function',
  function: {
    name: `tool_${at}`,
    description: `Looks up record ${at}.`,
    parameters: { type: 'object', properties: { id: { type: 'string', description: 'Its id.' } } },
  },
});

export const REQUESTS = {
  '1.1 MB of prose': () => chat([user(prose(1.1 * MB) + NOTE)]),
  '1.1 MB in 1,000 turns': () => chat(times(1000, (at) => user(`${prose(1100)}${at ? '' : NOTE}`))),
  'a note and a 6 MB image': () => chat([user([{ type: 'text', text: NOTE }, image(6 * MB)])]),
  '1 MB CSV': () => chat([user(csv(MB))]),
  '5 MB CSV': () => chat([user(csv(5 * MB))]),
  '1 MB CSV, kept as history': () => ({
    path: '/v1/responses',
    json: { model: 'm', conversation: 'c', input: csv(MB) },
  }),
  '3 MB CSV in base64': () => {
    const file_data = `data:text/csv;base64,${Buffer.from(csv(3 * MB)).toString('base64')}`;
    return chat([user([{ type: 'file', file: { filename: 'customers.csv', file_data } }])]);
  },
  '1.9 million numbers': () => ({
    path: '/v1beta/models/m:generateContent',
    json: {
      contents: [{ parts: [{ functionResponse: { name: 'f', response: { note: NOTE, rows: numbers() } } }] }],
    },
  }),
  '1.9 million numbers in an unknown field': () => chat([user(NOTE)], { rows: numbers() }),
  '1.9 million numbers in a string': () =>
    chat([{ role: 'tool', tool_call_id: 'c', content: JSON.stringify([NOTE, ...numbers()]) }]),
  '30,000 turns': () =>
    chat(times(30_000, (at) => ({ role: at % 2 ? 'assistant' : 'user', content: `Turn ${at}. ${NOTE}` }))),
  '20,000 tools': () => chat([user(NOTE)], { tools: times(20_000, tool) }),
  '40,000 turns on an unknown path': () => ({
    ...chat(times(40_000, (at) => user([{ type: 'text', text: `Turn ${at}.` }]))),
    path: '/gateway',
  }),
  '1.9 million strings in an unknown field': () =>
    chat([user(NOTE)], { rows: times(1_900_000, (at) => `a${at % 9973}`) }),
  '900,000 objects in an unknown field': () =>
    chat([user(NOTE)], { rows: times(900_000, (at) => ({ k1: `a${at % 9973}` })) }),
  '15 MB of prose': () => chat([user(prose(15 * MB) + NOTE)]),
  '64 MB of images': () => chat([user([{ type: 'text', text: NOTE }, ...times(4, () => image(16 * MB))])]),
};

const FRAME = `data: ${JSON.stringify({ object: 'chat.completion.chunk', choices: [{ index: 0, delta: { content: 'Yes. ' } }] })}\n\n`;
const SSE = { 'content-type': 'text/event-stream' };
const JSON_TYPE = { 'content-type': 'application/json' };

/** Each starts what masks, and gives a function that sends a request and resolves once its answer has begun. */
export const MODES = {
  proxy: () => throughProxy({}),
  shadow: () => throughProxy({ shadow: true }),
  fetch: () => throughFetch({}),
  model: () => throughFetch({ ner: { find: (texts) => texts.map(() => []) } }),
};

/** What upstream has got, and what ends the answers that are open. */
const upstream = { bytes: 0, ends: [] };

async function throughProxy(settings) {
  const server = createServer((incoming, response) => {
    incoming.on('data', ({ length }) => {
      upstream.bytes += length;
    });
    incoming.on('end', () => response.writeHead(200, SSE).write(FRAME));
    upstream.ends.push(() => response.end('data: [DONE]\n\n'));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const route = {
    prefix: '',
    upstream: `http://127.0.0.1:${server.address().port}`,
    scanner: {},
    mask: { key: KEY },
    ...settings,
  };
  const { url } = await startProxy({ port: 0, routes: [route], audit: { file: devNull } }, () => {});
  return async (path, body) => {
    const outgoing = request(url + path, { method: 'POST', headers: JSON_TYPE }).end(body);
    const [response] = await once(outgoing, 'response');
    return { status: response.statusCode, ended: once(response.resume(), 'end') };
  };
}

function throughFetch(options) {
  const answer = async (_, { body }) => {
    upstream.bytes += body.length;
    const start = (controller) => {
      controller.enqueue(Buffer.from(FRAME));
      upstream.ends.push(() => controller.close());
    };
    return new Response(new ReadableStream({ start }), { headers: SSE });
  };
  const scanner = createScanner();
  const send = createFetch(scanner, { mask: { key: KEY }, onReport() {}, fetch: answer, ...options });
  return async (path, body) => {
    const response = await send(`http://upstream.invalid${path}`, {
      method: 'POST',
      headers: JSON_TYPE,
      // As an SDK has it: a string of its own for each request.
      body: body.toString(),
    });
    return { status: response.status, ended: response.text() };
  };
}

const SCHEDULER = '/proc/thread-self/schedstat';
/** Where the system tells, the time that this thread has run, which other processes do not add to. */
const threadMs = existsSync(SCHEDULER)
  ? () => Number.parseInt(readFileSync(SCHEDULER, 'latin1'), 10) / 1e6
  : () => performance.now();

function bodyOf(name) {
  const { path, json } = REQUESTS[name]();
  return { path, body: Buffer.from(JSON.stringify(json)) };
}

async function finish(answers) {
  for (const end of upstream.ends.splice(0)) end();
  await Promise.all(answers.map(({ ended }) => ended));
}

/** Loads and compiles what the first request of a process would. */
async function warmUp(send) {
  await finish([await send(chat().path, Buffer.from(JSON.stringify(chat([user(csv(5000))]).json)))]);
  await sleep(100);
  upstream.bytes = 0;
}

async function stall(send, name, count = 1) {
  const { path, body } = bodyOf(name);
  gc();
  const start = threadMs();
  let [last, longestMs] = [start, 0];
  const timer = setInterval(() => {
    const now = threadMs();
    [last, longestMs] = [now, Math.max(longestMs, now - last)];
  }, 1);
  const answers = await Promise.all(times(Number(count), () => send(path, body)));
  await finish(answers);
  // Shadow mode goes on after the answer, until the thread is idle.
  for (let before = 0; last - before > 30; await sleep(300)) before = last;
  clearInterval(timer);
  return {
    status: answers[0].status,
    bytes: body.length,
    sent: upstream.bytes,
    longestMs,
    totalMs: last - start,
  };
}

async function memoryInUse() {
  for (let pass = 0; pass < 3; pass++) await sleep(20, gc());
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/** By the growth from a few open answers to more, which leaves out what a process keeps only once. */
async function kept(send, name) {
  const count = 4;
  const { path, body } = bodyOf(name);
  const answers = [];
  const inUse = [];
  while (inUse.length < 2) {
    for (let at = 0; at < count; at++) answers.push(await send(path, body));
    for (let before = 0; threadMs() - before > 30; await sleep(200)) before = threadMs();
    inUse.push(await memoryInUse());
  }
  await finish(answers);
  return { status: answers[0].status, bytes: body.length, keptBytes: (inUse[1] - inUse[0]) / count };
}

export const CASE_FLAGS = ['--expose-gc', '--max-old-space-size=256', fileURLToPath(import.meta.url)];

if (process.argv[1] === CASE_FLAGS.at(-1)) {
  const [what, name, mode = 'proxy', count] = process.argv.slice(2);
  const send = await MODES[mode]();
  await warmUp(send);
  console.log(JSON.stringify(await { stall, kept }[what](send, name, count)));
  process.exit();
}
