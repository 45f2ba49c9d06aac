// Time and hold per frame for each wire format, beside decoding the frame and calling JSON.parse.
//
//   node bench/wire.mjs [CORPUS_DIR]

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { crc32 } from 'node:zlib';
import { createScanner } from '../dist/index.js';
import { FrameDecoder, WIRE_FORMATS } from '../dist/wire/index.js';
import { againstTarget, measure, printTable, summarize } from './measure.mjs';
import { modelAnswers, repeatTo, slices } from './samples.mjs';

const SAMPLES = fileURLToPath(new URL('../test/fixtures/streams', import.meta.url));
const TARGETS = { 'openai-chat': 0.5, 'openai-responses': 0.75, anthropic: 0.9, gemini: 1.5 };
/** The characters of a provider's usual delta, and the target for real answers cut so. */
const ANSWERS = {
  'openai-chat': [4, 0.25],
  'openai-responses': [4, 0.4],
  anthropic: [12, 0.65],
  gemini: [240, 1.6],
};
const TIMES = { warmUpMs: 700, durationMs: 700 };
const decoder = new TextDecoder();

/** In an array of its own, with the place of its JSON, so that the baseline need not look for it. */
function toFrame(bytes) {
  const text = decoder.decode(bytes);
  return { bytes: new Uint8Array(bytes), start: text.indexOf('{'), end: text.lastIndexOf('}') + 1 };
}

export function loadFrames(path, format) {
  const reader = new FrameDecoder(format);
  return [...reader.push(readFileSync(path)), ...reader.end()].map(({ bytes }) => toFrame(bytes));
}

function decodeAndParse(streams) {
  let count = 0;
  for (const frames of streams) {
    for (const { bytes, start, end } of frames) {
      const text = decoder.decode(bytes);
      if (start < 0 || JSON.parse(text.slice(start, end))) count++;
    }
  }
  return count;
}

/** The least that a client of Bedrock does: it checks both CRCs, and parses no header. */
function checkAndParse(streams) {
  let count = 0;
  for (const frames of streams) {
    for (const { bytes } of frames) {
      const numbers = new DataView(bytes.buffer);
      const end = bytes.length - 4;
      for (const at of [8, end])
        if (crc32(bytes.subarray(0, at)) !== numbers.getUint32(at)) throw new Error('Wrong CRC');
      const event = JSON.parse(decoder.decode(bytes.subarray(12 + numbers.getUint32(4), end)));
      if (!event.bytes || JSON.parse(decoder.decode(Buffer.from(event.bytes, 'base64')))) count++;
    }
  }
  return count;
}

/** Opening and ending each stream are part of the time. */
function redact(open, streams, afterPush) {
  let count = 0;
  for (const frames of streams) {
    const wire = open();
    for (const { bytes } of frames) {
      wire.push(bytes);
      afterPush?.(wire);
    }
    wire.end();
    if (wire.state !== 'ended') throw wire.error;
    count += frames.length;
  }
  return count;
}

/** Held text after each frame. Tool arguments are left out: they are held whole, whatever the patterns. */
function measureHold(open, streams) {
  const holds = [];
  redact(open, streams, (wire) => {
    const texts = wire
      .windows()
      .filter(({ channel }) => !/tool|arg|input|code|diff|function_call/.test(channel));
    holds.push(texts.reduce((bytes, { heldBytes }) => bytes + heldBytes, 0));
  });
  return summarize(holds);
}

function timeRow(label, target, cases) {
  const { wire, parse } = measure(cases, TIMES);
  const ratio = wire.median / parse.median;
  return {
    format: label,
    'µs median': wire.median,
    'µs p99': wire.p99,
    'decode + parse µs': parse.median,
    ratio: target === undefined ? ratio : againstTarget(ratio, '≤', target),
  };
}

function measureRow(label, target, open, streams) {
  const parse = label.startsWith('bedrock') ? checkAndParse : decodeAndParse;
  const row = timeRow(label, target, { wire: () => redact(open, streams), parse: () => parse(streams) });
  const { mean, p99 } = measureHold(open, streams);
  return { ...row, 'hold mean': mean, 'hold p99': p99 };
}

/** Each stream gets one frame in its turn, so that its state has left the processor's caches. */
function measureInTurns(label, target, open, streams) {
  const inTurns = (take) => {
    let count = 0;
    for (let at = 0; at < streams[0].length; at++)
      for (const [index, frames] of streams.entries()) count += take(frames[at], index) ? 1 : 0;
    return count;
  };
  return timeRow(label, target, {
    wire() {
      const wires = streams.map(open);
      const count = inTurns(({ bytes }, index) => wires[index].push(bytes));
      for (const wire of wires) wire.end();
      return count;
    },
    parse: () => inTurns(({ bytes, start, end }) => JSON.parse(decoder.decode(bytes).slice(start, end))),
  });
}

/** The frames of a stream that each have one delta of its answer, with that text. */
function answerIn(frames, format) {
  const reader = new FrameDecoder(format);
  return frames
    .flatMap(({ bytes }) => reader.push(bytes))
    .flatMap(({ deltas }, at) =>
      deltas.length === 1 && deltas[0].kind === 'answer' ? { at, ...deltas[0] } : [],
    );
}

/** A stream with its answer's deltas repeated, so that opening it and its other frames weigh little. */
function lengthened(frames, answer) {
  const middle = answer.length > 2 ? answer.slice(1, -1) : answer;
  const added = repeatTo(middle, 1000).map(({ at }) => frames[at]);
  return frames.toSpliced(middle[0].at, 0, ...added);
}

/** Writes texts in the frame of a recorded delta. */
function framerOf(frames, answer) {
  const parts = answer
    .map(({ at, text }) => decoder.decode(frames[at].bytes).split(JSON.stringify(text)))
    .findLast((each, at) => each.length === 2 && at < answer.length / 2);
  return (text) => toFrame(Buffer.from(parts.join(JSON.stringify(text.toWellFormed()))));
}

/** Each format's recordings have its dialects, tools and logprobs. The other rows are one plain answer after another. */
export async function wireRows({ corpusDir } = {}) {
  const scanner = createScanner();
  const roots = corpusDir ? ['streams', 'more-streams'].map((name) => join(corpusDir, name)) : [];
  const texts = modelAnswers(corpusDir).slice(0, 100);
  const rows = [];
  for (const format of WIRE_FORMATS) {
    const folder = [...roots, SAMPLES].map((root) => join(root, format)).find(existsSync);
    const files = readdirSync(folder);
    const streams = files.map((file) => loadFrames(join(folder, file), format));
    const open = () => scanner.wire(format);
    rows.push(measureRow(`${format}, recordings`, TARGETS[format], open, streams));
    const plain = streams
      .filter((_, at) => !files[at].includes('cumulative'))
      .map((frames) => [frames, answerIn(frames, format)]);
    const [frames, answer] = plain.reduce((most, each) => (each[1].length > most[1].length ? each : most));
    if (answer.length === 0) continue;
    if (ANSWERS[format] === undefined) {
      rows.push(measureRow(`${format}, long answer`, 1, open, [lengthened(frames, answer)]));
      continue;
    }
    const [size, target] = ANSWERS[format];
    const frameOf = framerOf(frames, answer);
    const answers = texts.map((text) => slices(text, size).map(frameOf));
    rows.push(measureRow(`${format}, real answers`, target, open, answers));
    if (format !== 'openai-chat') continue;
    const vault = scanner.vault({ key: 'a key for the benchmark alone' });
    vault.mask('Write to ana@norvale.com about SSN 412-55-7301.');
    rows.push(measureRow('the same with a vault', 0.35, () => scanner.wire(format, { vault }), answers));
    const many = repeatTo(texts, 1000).map((text) => slices(repeatTo(text, 400), size).map(frameOf));
    rows.push(measureInTurns('the same, 1,000 streams in turns', 0.6, open, many));
  }
  printTable('wire.push, one frame a push, default preset (hold in bytes)', rows);
  return rows;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await wireRows({ corpusDir: process.argv[2] });
