// Large requests, each under a heap of 256 MB: how long the event loop stands still, and what an open answer keeps.
import { execFileSync } from 'node:child_process';
import { againstTarget, printTable } from './measure.mjs';
import { CASE_FLAGS, MODES, REQUESTS } from './request-cases.mjs';

const MAX_STALL_MS = 50;
const run = (...given) => JSON.parse(execFileSync(process.execPath, [...CASE_FLAGS, ...given]));
const inMiB = (bytes) => (bytes / 2 ** 20).toFixed(2);

export function requestRows() {
  const stalls = [
    ...Object.keys(REQUESTS).map((input) => [input, 'proxy', '1']),
    ...['shadow', 'fetch', 'model'].map((mode) => ['1 MB CSV', mode, '1']),
    ['1 MB CSV', 'proxy', '4'],
  ].map(([input, mode, count]) => {
    const { status, longestMs, totalMs } = run('stall', input, mode, count);
    const longest = againstTarget(longestMs, '≤', MAX_STALL_MS, ' ms');
    return {
      input,
      mode,
      'at once': count,
      status,
      'longest stall': longest,
      'ms in all': Math.round(totalMs),
    };
  });
  printTable('Masking large requests', stalls);
  const kept = ['1.1 MB of prose', '1.1 MB in 1,000 turns', 'a note and a 6 MB image'].flatMap((input) =>
    Object.keys(MODES).map((mode) => {
      const { bytes, keptBytes } = run('kept', input, mode);
      return { input, mode, 'MiB sent': inMiB(bytes), 'MiB kept': inMiB(keptBytes) };
    }),
  );
  printTable('What an open answer keeps of its request', kept);
}
