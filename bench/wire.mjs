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
import { SEVEN } from './samples.mjs';

const SAMPLES = fileURLToPath(new URL('../test/fixtures/streams', import.meta.url));
/** Formats whose streams have few frames, and one with an answer: in the corpus, and in the samples. */
const SHORT_RECORDINGS = {
  'gemini-interactions': ['search-annotations.sse', 'thought-text-tool.sse'],
  'ag-ui': ['text.sse', 'reasoning-text-tool.sse'],
  'bedrock-converse': ['text-tool.bin', 'reasoning-text-tool.bin'],
  'bedrock-invoke': ['anthropic-text.bin', 'anthropic.bin'],
};
const TARGETS = {
  'openai-chat': 0.35,
  'openai-responses': 0.6,
  anthropic: 0.6,
  gemini: 0.9,
  'ai-sdk-ui': 0.9,
};
const decoder = new TextDecoder();

/** Each frame in an array of its own, with the place of its JSON, so that the baseline need not look for it. */
export function loadFrames(path, format) {
  const reader = new FrameDecoder(format);
  return [...reader.push(readFileSync(path)), ...reader.end()].map((frame) => {
    const bytes = new Uint8Array(frame.bytes);
    const text = decoder.decode(bytes);
    return { bytes, start: text.indexOf('{'), end: text.lastIndexOf('}') + 1 };
  });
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
function redact(scanner, format, streams, afterPush) {
  let count = 0;
  for (const frames of streams) {
    const wire = scanner.wire(format);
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
function measureHold(scanner, format, streams) {
  const holds = [];
  redact(scanner, format, streams, (wire) => {
    const texts = wire
      .windows()
      .filter(({ channel }) => !/tool|arg|input|code|diff|function_call/.test(channel));
    holds.push(texts.reduce((bytes, { heldBytes }) => bytes + heldBytes, 0));
  });
  return summarize(holds);
}

function measureRow(scanner, label, format, streams, target = TARGETS[format] ?? 1) {
  const { wire, parse } = measure(
    {
      wire: () => redact(scanner, format, streams),
      parse: () => (format.startsWith('bedrock') ? checkAndParse : decodeAndParse)(streams),
    },
    { warmUpMs: 1500, durationMs: 1500 },
  );
  const hold = measureHold(scanner, format, streams);
  return {
    format: label,
    frames: streams.flat().length,
    'µs median': wire.median,
    'µs p99': wire.p99,
    'decode + parse µs': parse.median,
    // MCP has no deltas, and so no target.
    ratio:
      format === 'mcp' ? wire.median / parse.median : againstTarget(wire.median / parse.median, '≤', target),
    'hold mean': hold.mean,
    'hold p99': hold.p99,
  };
}

/** A stream with its answer's deltas repeated, so that opening it and its other frames weigh little. */
function lengthened(frames, format, count = 1000) {
  const reader = new FrameDecoder(format);
  const isAnswer = frames
    .flatMap(({ bytes }) => reader.push(bytes))
    .map(({ deltas }) => deltas[0]?.kind === 'answer');
  const deltas = frames.filter((_, at) => isAnswer[at]);
  return frames.toSpliced(
    isAnswer.indexOf(true),
    0,
    ...Array.from({ length: count }, (_, at) => deltas[at % deltas.length]),
  );
}

/** The first row is a plain answer from OpenAI. The others cover all streams of a format, dialects and tools included. */
export async function wireRows({ corpusDir } = {}) {
  const scanner = createScanner();
  const roots = corpusDir ? ['streams', 'more-streams'].map((name) => join(corpusDir, name)) : [];
  const folderOf = (format) => [...roots, SAMPLES].map((root) => join(root, format)).find(existsSync);
  const load = (format, file) => loadFrames(join(folderOf(format), file), format);
  const answer = load('openai-chat', corpusDir ? 'openai-long-text.sse' : 'prose.sse');
  const rows = [measureRow(scanner, 'openai-chat, plain answer', 'openai-chat', [answer])];
  for (const format of WIRE_FORMATS) {
    const streams = readdirSync(folderOf(format)).map((file) => load(format, file));
    rows.push(measureRow(scanner, format, format, streams));
    const long = SHORT_RECORDINGS[format]?.[corpusDir ? 0 : 1];
    if (long)
      rows.push(
        measureRow(scanner, `${format}, long answer`, format, [lengthened(load(format, long), format)]),
      );
    if (format !== 'openai-chat') continue;
    rows.push(
      measureRow(createScanner({ entities: SEVEN }), `${format}, seven recognizers`, format, streams, 0.6),
    );
  }
  printTable('wire.push, one frame a push, default preset (hold in bytes)', rows);
  return rows;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await wireRows({ corpusDir: process.argv[2] });
