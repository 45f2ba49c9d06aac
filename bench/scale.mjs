// Many streams, hostile text, and one very long stream.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { createScanner } from '../dist/index.js';
import { againstTarget, measure, printTable } from './measure.mjs';
import { answerDeltas, flat, PROSE_RECORDING, repeatTo, slices } from './samples.mjs';
import { loadFrames } from './wire.mjs';

const STREAMS = 10_000;
const scanner = createScanner();
const kinds = {
  text: () => ({ open: () => scanner.text(), inputs: answerDeltas().flat() }),
  wire: () => ({
    open: () => scanner.wire('openai-chat'),
    // Without the first frame and the ending, so that they can be repeated.
    inputs: loadFrames(PROSE_RECORDING, 'openai-chat')
      .slice(1, -3)
      .map(({ bytes }) => bytes),
  }),
};

/** Pushes one frame to each stream in turn. Each stream is at a different place in the answer. */
function interleave(count, { open, inputs }) {
  const streams = Array.from({ length: count }, open);
  let round = 0;
  return () => {
    for (let pushed = 0; pushed < STREAMS; round++) {
      for (let index = 0; index < count; index++, pushed++)
        streams[index].push(inputs[(round + index) % inputs.length]);
    }
    return STREAMS;
  };
}

function memoryInUse() {
  globalThis.gc();
  globalThis.gc();
  return process.memoryUsage();
}

// Run in a process of its own, so that no freed memory is there to be reused.
function printBytesPerStream(kind) {
  const { open, inputs } = kinds[kind]();
  // Each stream stops in mid-answer, at a point where it holds no frame.
  const openInMidAnswer = () => {
    const stream = open();
    for (let at = 0; at < 100 || stream.heldBytes > 0; at++) stream.push(inputs[at % inputs.length]);
    return stream;
  };
  const first = Array.from({ length: STREAMS }, openInMidAnswer);
  const before = memoryInUse();
  const second = Array.from({ length: STREAMS }, openInMidAnswer);
  const after = memoryInUse();
  console.log((after.rss - before.rss) / STREAMS);
  for (const stream of [...first, ...second]) stream.abort();
}

export function interleavedRows() {
  const rows = Object.entries(kinds).map(([kind, load]) => {
    const subject = load();
    const { one, many } = measure(
      { one: interleave(1, subject), many: interleave(STREAMS, subject) },
      { warmUpMs: 1000, durationMs: 3000 },
    );
    // A small young generation keeps the collector's own growth out of the resident size.
    const flags = ['--expose-gc', '--max-semi-space-size=1'];
    const bytes = Number(execFileSync(process.execPath, [...flags, fileURLToPath(import.meta.url), kind]));
    return {
      stream: kind,
      'µs, one': one.median,
      'µs, 10,000': many.median,
      ratio: againstTarget(many.median / one.median, '≤', 2),
      'resident, each': againstTarget(bytes / 1024, '≤', 4, ' KiB'),
    };
  });
  printTable('10,000 interleaved streams', rows);
}

export function hostileRows() {
  const noise = (length, encoding) =>
    createHash('shake256', { outputLength: length }).digest(encoding).slice(0, length);
  const inputs = {
    hex: (length) => noise(length, 'hex'),
    base64: (length) => noise(length, 'base64'),
    digits: (length) => noise(length, 'hex').replace(/[a-f]/g, (letter) => letter.charCodeAt(0) % 10),
    'a@a@a@': (length) => repeatTo('a@', length),
    '1 1 1 1': (length) => repeatTo('1 ', length),
    'one word': (length) => repeatTo('a', length),
    'one URL': (length) => `https://example.com/${repeatTo('a/', length)}`,
  };
  const withUrls = createScanner({ entities: ['default', 'URL'] });
  const ways = {
    whole: (text) => () => withUrls.redact(text) && 1,
    streamed(text) {
      const deltas = slices(text, 4);
      return () => {
        const stream = withUrls.text();
        for (const delta of deltas) stream.push(delta);
        stream.end();
        return 1;
      };
    },
  };
  const rows = Object.entries(inputs).map(([name, make]) => {
    const [short, long] = [200_000, 2_000_000].map((length) => flat(make(length)));
    const cells = Object.entries(ways).flatMap(([way, prepare]) => {
      const times = measure(
        { short: prepare(short), long: prepare(long) },
        { warmUpMs: 100, durationMs: 1000 },
      );
      return [
        [`${way} ns/byte`, (times.long.median * 1000) / long.length],
        [way, againstTarget(times.long.median / times.short.median, '≤', 12)],
      ];
    });
    return { input: name, ...Object.fromEntries(cells) };
  });
  printTable('Ten times the input (200 kB, 2 MB), default preset and URL', rows);
}

export function longStreamRows() {
  const rows = Object.entries(kinds).map(([kind, load]) => {
    const { open, inputs } = load();
    // Text goes in as whole answers with a finding each; as single tokens a gigabyte takes minutes.
    const pieces = kind === 'text' ? slices(`${inputs.join('')} SSN 412-55-7301. `, 200) : inputs;
    const stream = open();
    let sent = 0;
    const residentAfter = (bytes) => {
      while (sent < bytes) {
        for (const piece of pieces) {
          stream.push(piece);
          sent += piece.length;
        }
      }
      return memoryInUse().rss / 2 ** 20;
    };
    const [early, late] = [residentAfter(1e8), residentAfter(1e9)];
    stream.end();
    return {
      stream: kind,
      'MiB resident at 0.1 GB': early,
      'at 1 GB': late,
      ratio: againstTarget(late / early, '≤', 1.05),
    };
  });
  printTable('One stream of 1 GB', rows);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) printBytesPerStream(process.argv[2]);
