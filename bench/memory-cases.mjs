// Inputs that could take far more memory than their size. Each runs in a process of its own:
//
//   node --expose-gc --max-old-space-size=256 bench/memory-cases.mjs NAME
//
// It prints what happened as JSON. The benchmark shows the figures, and the tests check the outcomes.

import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { createFetch, createScanner } from '../dist/index.js';
import { createModerator } from '../dist/moderation/index.js';

const scanner = createScanner();
const sse = (event) => `data: ${JSON.stringify(event)}\n\n`;
const noise = (seed, length) => createHash('sha1').update(`${seed}`).digest('base64url').slice(0, length);
const chat = (delta, at = 0) =>
  sse({
    id: 'chatcmpl-Bq7Zr4Lw2Xn9Kd5Tf8Hs1Vy3Mc6Pj',
    object: 'chat.completion.chunk',
    created: 1_750_000_000,
    model: 'model-2026-01-01',
    system_fingerprint: 'fp_7d3a91c05e',
    choices: [{ index: 0, delta, logprobs: null, finish_reason: null }],
    obfuscation: noise(at, 1 + (at % 14)),
  });
const chatCall = (text, at, index = 0) =>
  chat({ tool_calls: [{ index, function: { arguments: text } }] }, at);

/** By format: the frame for one piece of a call's arguments. Ollama and legacy completions stream none. */
export const CALL_FRAMES = {
  'openai-chat': chatCall,
  'openai-responses': (delta, at) =>
    `event: response.function_call_arguments.delta\n${sse({
      type: 'response.function_call_arguments.delta',
      sequence_number: at,
      item_id: `fc_${'68a1c3e5'.repeat(6)}`,
      output_index: 0,
      delta,
      obfuscation: noise(at, 12),
    })}`,
  anthropic: (partial_json) =>
    `event: content_block_delta\n${sse({ type: 'content_block_delta', index: 0, delta: { type: 'input_json_delta', partial_json } })}`,
  gemini: (stringValue) => {
    const partialArgs = [{ jsonPath: '$.text', stringValue, willContinue: true }];
    const parts = [{ functionCall: { partialArgs, willContinue: true } }];
    return sse({
      candidates: [{ content: { role: 'model', parts } }],
      usageMetadata: { trafficType: 'ON_DEMAND' },
    });
  },
  dashscope: (text, at) => {
    const message = { role: 'assistant', tool_calls: [{ index: 0, function: { arguments: text } }] };
    const output = { choices: [{ message, finish_reason: 'null' }] };
    return `id:${at}\nevent:result\n${sse({ output, usage: { output_tokens: at }, request_id: 'r' })}`;
  },
  'ai-sdk-ui': (inputTextDelta) =>
    sse({ type: 'tool-input-delta', toolCallId: 'call_Zr4Lw2Xn9Kd5', inputTextDelta }),
};

function argumentsOf(bytes) {
  let text = '';
  for (let at = 0; text.length < bytes; at++)
    text += `${noise(at, 2 + (at % 5))
      .toLowerCase()
      .replace(/[^a-z]/g, 'e')} `;
  return JSON.stringify({ text });
}

/** Chunks of frames that carry the text in deltas of `size` bytes. */
function* inDeltas(text, frameOf, size = 4) {
  for (let at = 0; at < text.length; ) {
    let chunk = '';
    for (const end = Math.min(text.length, at + 100 * size); at < end; at += size)
      chunk += frameOf(text.slice(at, at + size), at / size);
    yield Buffer.from(chunk);
  }
}

function mebibytesInUse() {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 2 ** 20;
}

/** Sends chunks through `createFetch`. `held` is the memory in use when the last has been read. */
async function relay(chunks, type, options) {
  const [sent, received] = [createHash('sha1'), createHash('sha1')];
  const before = mebibytesInUse();
  const iterator = chunks[Symbol.iterator]();
  let [next, held, longest, lastTick] = [iterator.next(), 0, 0, performance.now()];
  const timer = setInterval(() => {
    longest = Math.max(longest, performance.now() - lastTick);
    lastTick = performance.now();
  }, 1);
  const pull = async (controller) => {
    await new Promise(setImmediate);
    if (next.done) return controller.close();
    const { value } = next;
    next = iterator.next();
    if (next.done) {
      held = mebibytesInUse() - before;
      lastTick = performance.now();
    }
    sent.update(value);
    controller.enqueue(value);
  };
  const fetch = async () => new Response(new ReadableStream({ pull }), { headers: { 'content-type': type } });
  const response = await createFetch(scanner, { ...options, fetch, keepAliveMs: 0 })('unused');
  for await (const chunk of response.body) received.update(chunk);
  await new Promise((resolve) => setTimeout(resolve, 5));
  clearInterval(timer);
  return { outcome: sent.digest('hex') === received.digest('hex') ? 'passed' : 'changed', held, longest };
}

function pushAll(chunks) {
  const wire = scanner.wire('openai-chat');
  const start = performance.now();
  let balance = 0;
  const count = (frames) => {
    for (const frame of frames) balance -= frame.length;
  };
  for (const chunk of chunks) {
    balance += chunk.length;
    if (wire.state === 'open') count(wire.push(chunk));
  }
  if (wire.state === 'open') count(wire.end());
  return {
    outcome: wire.error?.code ?? (balance === 0 ? 'passed' : 'changed'),
    longest: performance.now() - start,
  };
}

function besideOtherStreams() {
  const others = Array.from({ length: 100 }, () => scanner.wire('openai-chat'));
  const words = ['Some', ' words ', 'go', ' here '].map((content) => Buffer.from(chat({ content })));
  const wire = scanner.wire('openai-chat');
  const json = argumentsOf(100_000);
  const before = mebibytesInUse();
  for (let at = 0; at < json.length - 4; at += 4) {
    wire.push(Buffer.from(chatCall(json.slice(at, at + 4), at)));
    for (const other of others) other.push(words[(at / 4) % words.length]);
  }
  return { held: mebibytesInUse() - before, outcome: wire.error?.code ?? 'passed' };
}

function* embeddings(encode) {
  const vector = Float32Array.from({ length: 1536 }, (_, at) => Math.sin(at) / 30);
  const embedding = encode(vector);
  yield Buffer.from('{"object":"list","data":[');
  for (let index = 0; index < 2048; index++) {
    yield Buffer.from(
      `${index > 0 ? ',' : ''}{"object":"embedding","index":${index},"embedding":${embedding}}`,
    );
  }
  yield Buffer.from('],"model":"m","usage":{"total_tokens":9}}');
}

const passing = { name: 'passing', score: async (batch) => batch.map(() => ({ scores: {} })) };
const list = (item, count) => `[${`${item},`.repeat(count - 1)}${item}]`;
const frameWith = (json) => Buffer.from(`data: {"choices":[{"delta":{"content":"a "}}],"extra":${json}}\n\n`);

export const CASES = {
  ...Object.fromEntries(
    Object.entries(CALL_FRAMES).flatMap(([format, frameOf]) => {
      const call = (options) =>
        relay(inDeltas(argumentsOf(1_000_000), frameOf), 'text/event-stream', options);
      const moderated = () =>
        call({ moderator: createModerator({ scorer: passing, policy: { mode: 'hold' } }) });
      return [
        [`1 MB call, ${format}`, call],
        [`1 MB call, ${format}, moderation's hold`, moderated],
      ];
    }),
  ),
  '10 MB call, streamed': () =>
    relay(inDeltas(argumentsOf(10_000_000), chatCall, 40), 'text/event-stream', { tools: 'stream' }),
  '100 KB call beside 100 streams': besideOtherStreams,
  'a held word, then 5 MB of newlines': () =>
    pushAll([Buffer.from(chat({ content: 'word' })), Buffer.alloc(5e6, '\n')]),
  '5 MB of newlines': () => pushAll([Buffer.from(chat({ content: 'word ' })), Buffer.alloc(5e6, '\n')]),
  'an event of a million lines': () =>
    pushAll([Buffer.from(`${chat({ content: 'word ' })}${':x\n'.repeat(1e6)}\n`)]),
  'a frame of a million strings': () => pushAll([frameWith(list('"a"', 1e6))]),
  'a frame of a million choices': () => pushAll([Buffer.from(`data: {"choices":${list('{}', 1e6)}}\n\n`)]),
  'a frame past the value limit': () => pushAll([frameWith(list('0', 2_000_001))]),
  '2,048 embeddings as numbers': () =>
    relay(
      embeddings((vector) => JSON.stringify([...vector])),
      'application/json',
    ),
  '2,048 embeddings as base64': () =>
    relay(
      embeddings((vector) => `"${Buffer.from(vector.buffer).toString('base64')}"`),
      'application/json',
    ),
};

export const CASE_FLAGS = ['--expose-gc', '--max-old-space-size=256', fileURLToPath(import.meta.url)];

if (process.argv[1] === CASE_FLAGS.at(-1)) {
  // Code is loaded at first use, and is no memory that a case holds.
  await relay([Buffer.from(chat({ content: 'Hello.' }))], 'text/event-stream');
  const result = await CASES[process.argv[2]]();
  console.log(JSON.stringify({ ...result, peak: process.resourceUsage().maxRSS / 1024 }));
}
