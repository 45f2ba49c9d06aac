// A real model beside paced streams and a growing conversation. NER_MODEL names it: a hub id or a folder.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { createFetch, createScanner, redactIterable } from '../dist/index.js';
import { localNer } from '../dist/ner/index.js';
import { againstTarget, printTable, summarize } from './measure.mjs';
import { modelAnswers, repeatTo, slices } from './samples.mjs';

const TOKEN_MS = 20;
const TOKEN_UNITS = 4;
const TOKENS = 600;
/** A load is sustained while 95% of tokens leave within this long after their sentence has ended. */
const MAX_DELAY_MS = 1000;
const LOADS = [1, 5, 10, 15, 20, 25, 30, 40, 60, 80];

// Findings stay, so that the output's length tells which tokens have left.
const keeping = createScanner({ operators: { DEFAULT: 'keep' } });

/** For each token: its lag, the length in time of its sentence, and its delay after that has ended. In ms. */
async function stream(ner, text, startDelay) {
  const tokens = slices(repeatTo(text, TOKENS * TOKEN_UNITS), TOKEN_UNITS);
  const start = performance.now() + startDelay;
  // By the schedule, so that slowing upstream down counts as lag.
  const dueAt = (unit) => start + Math.floor(unit / TOKEN_UNITS) * TOKEN_MS;
  async function* paced() {
    for (const [at, token] of tokens.entries()) {
      await sleep(Math.max(0, dueAt(at * TOKEN_UNITS) - performance.now()));
      yield token;
    }
  }
  const leftAt = [];
  let units = 0;
  for await (const piece of redactIterable(keeping, paced(), { ner })) {
    for (units += piece.length; leftAt.length * TOKEN_UNITS < units; ) leftAt.push(performance.now());
  }
  return Array.from(tokens.join('').matchAll(/.*?(?:[.!?]\s|\n|$)/gs), ({ 0: { length }, index }) => {
    const [first, end] = [Math.ceil(index / TOKEN_UNITS), Math.ceil((index + length) / TOKEN_UNITS)];
    return leftAt.slice(first, end).map((left, at) => ({
      lag: left - dueAt((first + at) * TOKEN_UNITS),
      sentence: (end - first) * TOKEN_MS,
      delay: Math.max(0, left - dueAt(index + length - 1)),
    }));
  }).flat();
}

async function withStall(work) {
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  stalls.enable();
  const result = await work();
  await sleep(5);
  stalls.disable();
  return [result, stalls.max / 1e6];
}

async function loadRow(ner, count, nextText) {
  const [cpu, started] = [process.cpuUsage(), performance.now()];
  const [streams, stall] = await withStall(() =>
    Promise.all(Array.from({ length: count }, (_, at) => stream(ner, nextText(), (1000 * at) / count))),
  );
  const { user, system } = process.cpuUsage(cpu);
  const [lag, sentence, delay] = ['lag', 'sentence', 'delay'].map((key) =>
    streams.flat().map((token) => token[key]),
  );
  const p95 = delay.sort((a, b) => a - b)[Math.floor(delay.length * 0.95)];
  const cores = (user + system) / 1000 / (performance.now() - started);
  return {
    streams: count,
    'lag p50 ms': againstTarget(summarize(lag).median, '≤', summarize(sentence).median + 100, ''),
    'after its sentence, p50': summarize(delay).median,
    p95,
    cores,
    'longest stall ms': againstTarget(stall, '≤', 20, ''),
    sustained: p95 <= MAX_DELAY_MS && cores <= 1 ? 'yes' : 'no',
  };
}

async function conversationRow(model, nextText) {
  const read = [];
  const ner = { ...model, find: (texts, signal) => read.push(...texts) && model.find(texts, signal) };
  const mask = { key: 'a key for the benchmark alone', responses: 'patterns' };
  const send = createFetch(createScanner(), { ner, mask, fetch: async () => Response.json({}) });
  const messages = [];
  const times = [];
  const [, stall] = await withStall(async () => {
    for (let turn = 0; turn < 50; turn++) {
      if (turn > 0) messages.push({ role: 'assistant', content: nextText().slice(0, 800) });
      messages.push({ role: 'user', content: nextText().slice(0, 200) });
      const started = performance.now();
      const body = JSON.stringify({ model: 'm', messages });
      const { ok } = await send('http://127.0.0.1/v1/chat/completions', { method: 'POST', body });
      if (!ok) throw new Error('A request was refused');
      times.push(performance.now() - started);
    }
  });
  return {
    'texts read': read.length,
    'of them twice': againstTarget(read.length - new Set(read).size, '≤', 0, ''),
    'ms a turn, first ten': summarize(times.slice(0, 10)).median,
    'last ten': summarize(times.slice(-10)).median,
    'longest stall ms': stall,
  };
}

export async function nameRows({ corpusDir }) {
  if (!process.env.NER_MODEL) return console.log('\nNames: skipped. Set NER_MODEL to a hub id or a folder.');
  const ner = await localNer({ model: process.env.NER_MODEL });
  const answers = modelAnswers(corpusDir);
  let taken = 0;
  // The cache must not answer for a text that comes round again.
  const nextText = () => {
    const text = answers[taken % answers.length];
    return ++taken <= answers.length ? text : text.replace(/(?=[.!?]\s|\n)/g, ` ${taken}th`);
  };
  for await (const _ of redactIterable(keeping, slices(nextText(), TOKEN_UNITS), { ner }));
  const rows = [];
  for (const count of LOADS) {
    rows.push(await loadRow(ner, count, nextText));
    if (rows.at(-1).sustained === 'no') break;
  }
  printTable(`${ner.name} on one thread, streams of 50 tokens a second`, rows);
  printTable('A masked conversation of 50 turns, 1,000 new characters each', [
    await conversationRow(ner, nextText),
  ]);
  await ner.close();
}
