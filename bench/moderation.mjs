// The reference load on a virtual clock. The scorer does no work, so the CPU is the engine's, its batcher's and this driver's.
import { Moderator } from '../dist/moderation/moderator.js';
import { VirtualClock } from '../dist/moderation/replay/virtual-clock.js';
import { WireGate } from '../dist/moderation/wire/gate.js';
import { againstTarget, printTable } from './measure.mjs';

const STREAMS = 10_000;
const TOKENS = 700;
const TOKEN_MS = 20;
const SCORER_MS = 60;
const STRIDE = 32;
const TEXT = 'A garden pond does best with half a day of sun, and frogs will find it without help. '.repeat(
  40,
);
const JUDGEMENT = { scores: { hate: 0.001, violence: 0.002, 'self-harm': 0.001 } };
const USER_TURN = 'How do I keep a garden pond?';

const tokenAt = (index) => TEXT.slice(4 * index, 4 * index + 4);
const FRAMES = Array.from({ length: TOKENS }, (_, index) => {
  const choices = [{ index: 0, delta: { content: tokenAt(index) }, finish_reason: null }];
  return Buffer.from(`data: ${JSON.stringify({ id: 'c1', object: 'chat.completion.chunk', choices })}\n\n`);
});
const FRAME_ENDS = FRAMES.map((_, index) => Buffer.concat(FRAMES.slice(0, index + 1)).length);

/** Each opens a stream, which calls `left` with the count of tokens that have left so far. */
const INPUTS = {
  tokens(moderator, left) {
    const onEvent = (event) => event.type === 'delta' && left(event.seq + event.text.length / 4);
    const stream = moderator.stream(onEvent, { userTurn: USER_TURN });
    return { push: (index) => stream.push(tokenAt(index)), end: () => stream.end() };
  },
  frames(moderator, left) {
    let bytes = 0;
    const put = (output) => {
      bytes += output.length;
      left(FRAME_ENDS.indexOf(bytes) + 1);
    };
    const gate = new WireGate(
      moderator.engine,
      { userTurn: USER_TURN },
      { push: put, end() {}, abort() {}, ready() {} },
    );
    return { push: (index) => gate.push(FRAMES[index]), end: () => gate.end() };
  },
};

function usedBytes() {
  gc();
  gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function cpuMicroseconds(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

async function load(open, count) {
  const clock = new VirtualClock();
  const score = (batch) =>
    new Promise((resolve) => clock.after(SCORER_MS, () => resolve(batch.map(() => JUDGEMENT))));
  const moderator = new Moderator({ scorer: { name: 'idle', score } }, clock);
  const tokensByLag = new Float64Array(TOKENS);
  const empty = usedBytes();

  /** Streams start spread over one stride, and those of one millisecond share a timer. */
  function startGroup(size) {
    let generated = 0;
    const streams = Array.from({ length: size }, () => {
      let released = 0;
      return open(moderator, (upto) => {
        for (; released < upto; released++) tokensByLag[generated - 1 - released]++;
      });
    });
    const step = () => {
      generated++;
      for (const stream of streams) stream.push(generated - 1);
      if (generated < TOKENS) clock.after(TOKEN_MS, step);
      else for (const stream of streams) stream.end();
    };
    step();
  }
  const groups = STRIDE * TOKEN_MS;
  for (let group = 0; group < groups; group++) {
    clock.after(group, () => startGroup(Math.floor((count + group) / groups)));
  }

  // Memory is at its highest just before the first stream ends.
  let cpu = await cpuMicroseconds(() => clock.run((TOKENS - 2) * TOKEN_MS));
  const kibibytes = (usedBytes() - empty) / count / 1024;
  cpu += await cpuMicroseconds(() => clock.run());
  if (moderator.stats.pass !== count || moderator.stats.stalls > 0)
    throw new Error('The load did not run freely');

  let seen = 0;
  const lag = tokensByLag.findIndex((tokens) => {
    seen += tokens;
    return seen >= 0.95 * count * TOKENS;
  });
  const { calls, requests } = moderator.engine.panel.queues.scorer.usage;
  return { microseconds: cpu / count / TOKENS, kibibytes, lag, batch: requests / calls };
}

export async function moderationRows() {
  const rows = [];
  for (const [input, streams] of [
    ['tokens', STREAMS],
    ['frames', STREAMS / 10],
  ]) {
    const { microseconds, kibibytes, lag, batch } = await load(INPUTS[input], streams);
    // The targets are the engine's. Frames add the cost of reading and keeping them.
    const against = (value, target) =>
      input === 'tokens' ? againstTarget(value, '≤', target, '') : value.toFixed(2);
    rows.push({
      input,
      streams,
      'CPU µs a token': against(microseconds, 5),
      'KiB a stream': against(kibibytes, 32),
      'lag p95, tokens': against(lag, 2 * STRIDE + SCORER_MS / TOKEN_MS),
      'requests a call': batch,
    });
  }
  printTable(`Moderation: ${TOKENS} tokens at ${1000 / TOKEN_MS} a second, a ${SCORER_MS} ms scorer`, rows);
}
