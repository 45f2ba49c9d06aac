// The first createScanner of a process.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { againstTarget, printTable, summarize } from './measure.mjs';

const PROGRAM = `
  const started = performance.now();
  const { createScanner } = require(${JSON.stringify(fileURLToPath(new URL('..', import.meta.url)))});
  const loaded = performance.now();
  createScanner({ entities: [process.argv[1]] });
  console.log(JSON.stringify([loaded - started, performance.now() - loaded]));`;

export function startupRows() {
  const rows = Object.entries({ default: 50, all: 500 }).map(([preset, limit]) => {
    const runs = Array.from({ length: 9 }, () =>
      JSON.parse(execFileSync(process.execPath, ['-e', PROGRAM, preset])),
    );
    const median = (index) => summarize(runs.map((run) => run[index])).median;
    return { preset, 'require ms': median(0), createScanner: againstTarget(median(1), '≤', limit, ' ms') };
  });
  printTable('Start-up, median of nine new processes', rows);
}
