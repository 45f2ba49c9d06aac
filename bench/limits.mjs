// What one large exchange costs the others: the longest turn of the event loop, and the memory of unfinished uploads.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createFetch, createScanner } from '../dist/index.js';
import { createModerator } from '../dist/moderation/index.js';
import { printTable } from './measure.mjs';

const KEY = 'a key for the benchmark, 0123456789';
const MIB = 2 ** 20;
const CHUNK_BYTES = 64 * 1024;
const UPLOADS = 60;
const UPLOAD_BYTES = 15e6;

const event = (json) => `data: ${JSON.stringify(json)}\n\n`;
const chat = (delta, finish_reason = null) =>
  event({ id: 'c1', object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] });
const CHAT_END = `${chat({}, 'stop')}data: [DONE]\n\n`;

function heldCall() {
  const json = JSON.stringify({ text: `${'All is well here. '.repeat(55_555)}Write to ana@norvale.com` });
  const piece = (text) => chat({ tool_calls: [{ index: 0, function: { arguments: text } }] });
  return (
    json
      .match(/.{1,4}/g)
      .map(piece)
      .join('') + CHAT_END
  );
}

const image = () => Buffer.alloc(20e6, 'not quite a photo\xff', 'latin1').toString('base64');
const gemini = () => ({
  candidates: [
    {
      content: {
        parts: [{ text: 'For ana@norvale.com' }, { inlineData: { mimeType: 'image/png', data: image() } }],
      },
      finishReason: 'STOP',
    },
  ],
});
const imageUrl = () => ({ type: 'image_url', image_url: { url: `data:image/png;base64,${image()}` } });

const moderator = () =>
  createModerator({
    scorer: { name: 'nothing', score: async (batch) => batch.map(() => ({ scores: { harm: 0 } })) },
  });

const CASES = [
  ['A held 1 MB tool call', heldCall, () => ({})],
  ['  with a vault', heldCall, () => ({ mask: { key: KEY } })],
  ['  with a moderator', heldCall, () => ({ moderator: moderator() })],
  ['  with both', heldCall, () => ({ mask: { key: KEY }, moderator: moderator() })],
  ['  with a model for names', heldCall, () => ({ ner: { find: (texts) => texts.map(() => []) } })],
  ["A 20 MB image, Gemini's body", () => JSON.stringify(gemini()), () => ({})],
  ["  Gemini's stream", () => event(gemini()), () => ({})],
  ["  OpenAI's images", () => JSON.stringify({ created: 1, data: [{ b64_json: image() }] }), () => ({})],
  ['  a chat stream', () => chat({ content: 'Here.', images: [imageUrl()] }) + CHAT_END, () => ({})],
];

/** As a socket gives them: a chunk in each turn. */
async function* chunksOf(bytes) {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES)
    yield await nextTurn(bytes.subarray(at, at + CHUNK_BYTES));
}

/** Processor time leaves out what other programs take, and includes the collector's threads. */
async function longestTurn(work) {
  const cpuMs = () => Object.values(process.cpuUsage()).reduce((sum, part) => sum + part) / 1000;
  let [isDone, longest] = [false, 0];
  const done = work().finally(() => {
    isDone = true;
  });
  while (!isDone) {
    const [wall, cpu] = [performance.now(), cpuMs()];
    await nextTurn();
    longest = Math.max(longest, Math.min(performance.now() - wall, cpuMs() - cpu));
  }
  await done;
  return longest;
}

async function stallRow([input, bodyOf, optionsOf]) {
  const bytes = Buffer.from(bodyOf());
  const fetch = async () => new Response(ReadableStream.from(chunksOf(bytes)));
  const send = createFetch(createScanner(), { ...optionsOf(), fetch });
  // Node loads its `fetch` at the first use, which is a stall of its own.
  await new Response('').text();
  globalThis.gc();
  const longest = await longestTurn(async () => {
    const body = JSON.stringify({ messages: [{ role: 'user', content: 'I am ana@norvale.com' }] });
    const response = await send('http://127.0.0.1/v1/chat/completions', { method: 'POST', body });
    let size = 0;
    for await (const chunk of response.body) size += chunk.length;
    assert(Math.abs(size - bytes.length) < 100, `${input}: ${size} of ${bytes.length} bytes`);
  });
  return { input, 'longest turn, ms': Math.round(longest) };
}

/** Runs inside the proxy. */
const PROBE = `process.on('message', async () => {
  for (let pass = 0; pass < 2; pass++) await new Promise((done) => setTimeout(done, 50, gc()));
  process.send({ held: process.memoryUsage().arrayBuffers, peak: process.resourceUsage().maxRSS * 1024 });
});
process.channel.unref();`;

async function uploadRow() {
  // No upload ends, so upstream is never called.
  const proxy = fork(
    fileURLToPath(new URL('../dist/cli/main.js', import.meta.url)),
    ['proxy', '--mask', '--port', '0', '--upstream', 'http://upstream.invalid'],
    {
      execArgv: ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(PROBE)}`],
      env: { ...process.env, MASK_KEY: KEY },
      silent: true,
    },
  );
  try {
    const url = String(await once(proxy.stdout, 'data'))
      .trim()
      .split(' ')
      .at(-1);
    const bytes = Buffer.alloc(UPLOAD_BYTES, ' ');
    const headers = { 'content-type': 'application/json', 'content-length': UPLOAD_BYTES + 1 };
    let refused = 0;
    const upload = (resolve) =>
      request(url, { method: 'POST', headers }, ({ statusCode }) => {
        if (statusCode === 503) refused++;
        resolve();
      })
        .on('error', resolve)
        .write(bytes, resolve);
    await Promise.all(Array.from({ length: UPLOADS }, () => new Promise(upload)));
    await sleep(500);
    proxy.send('measure');
    const [{ held, peak }] = await once(proxy, 'message');
    return {
      input: `${UPLOADS} unfinished uploads of 15 MB`,
      refused,
      'MiB held': Math.round(held / MIB),
      'peak MiB resident': Math.round(peak / MIB),
    };
  } finally {
    proxy.kill('SIGKILL');
  }
}

export async function limitRows() {
  const rows = [];
  for (const each of CASES) rows.push(await stallRow(each));
  printTable('Stalls, through createFetch', rows);
  printTable("The proxy's budget", [await uploadRow()]);
}
