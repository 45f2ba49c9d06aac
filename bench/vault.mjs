// The round trip: a frame with a vault and without, the hold of restoring alone, and masking as requests grow.
import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createScanner } from '../dist/index.js';
import { againstTarget, measure, printTable } from './measure.mjs';
import { answerDeltas, chatRequest, PROSE_RECORDING, repeatTo } from './samples.mjs';
import { loadFrames } from './wire.mjs';

const scanner = createScanner();
const key = 'a key for the benchmark alone';
const digits = (index, length) =>
  String((index + 7) * 7919)
    .padStart(length, '1')
    .slice(-length);
const VALUES = [
  (index) => `customer${index}@norvale.com`,
  (index) => `SSN 412-55-${digits(index, 4)}`,
  (index) => `password: Tr0ub4dor&${index}x`,
  (index) => `+44 20 7946 ${digits(index, 4)}`,
  (index) => `api_key=Zk3f9a2Bc7dq4Xw8Lm${digits(index, 6)}`,
];
const valueAt = (index) => VALUES[index % VALUES.length](index);

function requestOf(prose, bytes, values) {
  const text = repeatTo(prose, bytes);
  const size = Math.floor(bytes / values);
  const message = (_, index) => `${valueAt(index)} ${text.slice(index * size, (index + 1) * size - 70)}`;
  return chatRequest(Array.from({ length: values }, message));
}

function filled(request, values, options) {
  // A scope of its own, so that nothing is cached.
  const vault = scanner.vault({ key, scope: randomUUID(), ...options });
  const { stats } = vault.request(request);
  if (stats.findings < values) throw new Error(`Only ${stats.findings} of ${values} values were masked`);
  return vault;
}

function send(frames, format, vault, afterPush) {
  const wire = scanner.wire(format, { vault });
  for (const bytes of frames) {
    wire.push(bytes);
    afterPush?.(wire);
  }
  wire.end();
  return frames.length;
}

function meanHold(corpusDir, vault) {
  const root = corpusDir ? join(corpusDir, 'streams') : join(PROSE_RECORDING, '../..');
  let [held, frames] = [0, 0];
  for (const format of readdirSync(root, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? entry.name : [],
  )) {
    for (const file of readdirSync(join(root, format))) {
      const recording = loadFrames(join(root, format, file), format).map(({ bytes }) => bytes);
      frames += send(recording, format, vault, (wire) => {
        held += wire.heldBytes;
      });
    }
  }
  return held / frames;
}

export function vaultRows({ corpusDir }) {
  const prose = answerDeltas(corpusDir).flat().join('');
  const [small, large] = [requestOf(prose, 100_000, 100), requestOf(prose, 1_000_000, 1000)];
  const vault = filled(small, 100);
  const frames = loadFrames(PROSE_RECORDING, 'openai-chat').map(({ bytes }) => bytes);
  const times = measure(
    { plain: () => send(frames, 'openai-chat'), vault: () => send(frames, 'openai-chat', vault) },
    { warmUpMs: 1000, durationMs: 3000 },
  );
  const requests = measure(
    {
      small: () => filled(small, 100) && 1,
      large: () => filled(large, 1000) && 1,
      empty: () => scanner.vault({ key }) && 1,
    },
    { warmUpMs: 1000, durationMs: 3000 },
  );
  printTable('The round trip', [
    {
      measure: 'a frame with a vault of 100 values, against none',
      µs: times.vault.median,
      result: againstTarget(times.vault.median / times.plain.median, '≤', 1.3),
    },
    {
      measure: "mean hold with responses: 'restore'",
      result: againstTarget(
        meanHold(corpusDir, filled(small, 100, { responses: 'restore' })),
        '≤',
        0.2,
        ' bytes',
      ),
    },
    { measure: 'an empty vault', µs: requests.empty.median },
    { measure: 'a request of 100 KB with 100 values', µs: requests.small.median },
    {
      measure: 'one of 1 MB with 1,000, against that',
      µs: requests.large.median,
      result: againstTarget(requests.large.median / requests.small.median, '≤', 12),
    },
  ]);
}
