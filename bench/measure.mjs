const quantile = (sorted, share) => sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];

export function summarize(values) {
  const sorted = Float64Array.from(values).sort();
  const mean = sorted.reduce((sum, value) => sum + value, 0) / sorted.length;
  return { mean, median: quantile(sorted, 0.5), p99: quantile(sorted, 0.99), max: sorted.at(-1) };
}

/**
 * Times cases side by side. Each case is a function that does a batch of work and returns how many
 * frames it handled. Cases take turns, so that a busy machine slows them alike. A frame is too short
 * to time alone: the median and p99, in microseconds per frame, are over batches.
 */
export function measure(cases, options) {
  const turns = takeTurns(cases, options);
  let turn = turns.next();
  while (!turn.done) turn = turns.next(turn.value());
  return turn.value;
}

/** The same, for cases that may return a promise. */
export async function measureAsync(cases, options) {
  const turns = takeTurns(cases, options);
  let turn = turns.next();
  while (!turn.done) turn = turns.next(await turn.value());
  return turn.value;
}

/** For work that must start afresh: each case prepares untimed, and returns the work. Gives medians in milliseconds. */
export function measurePrepared(cases, rounds = 9) {
  const entries = Object.entries(cases).map(([name, prepare]) => ({ name, prepare, samples: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const { prepare, samples } of entries) {
      const work = prepare();
      const started = performance.now();
      work();
      samples.push(performance.now() - started);
    }
  }
  return Object.fromEntries(entries.map(({ name, samples }) => [name, summarize(samples).median]));
}

// A quick case runs several batches in its turn, or it would only ever be timed with the processor's
// caches emptied by a slow one.
const TURN_MS = 5;

function* takeTurns(cases, { warmUpMs = 300, durationMs = 1000, minRounds = 5 } = {}) {
  const entries = Object.entries(cases).map(([name, run]) => ({ name, run, samples: [] }));
  for (const record of [false, true]) {
    const until = performance.now() + (record ? durationMs : warmUpMs);
    for (let round = 0; round < (record ? minRounds : 1) || performance.now() < until; round++) {
      for (const { run, samples } of entries) {
        const turnEnds = performance.now() + TURN_MS;
        do {
          const started = performance.now();
          const frames = yield run;
          if (record) samples.push(((performance.now() - started) * 1000) / frames);
        } while (performance.now() < turnEnds);
      }
    }
  }
  return Object.fromEntries(entries.map(({ name, samples }) => [name, summarize(samples)]));
}

/** A ratio with its target, such as `1.62× (≤ 2 ok)`. */
export function againstTarget(value, comparison, target, unit = '×') {
  const met = comparison === '≤' ? value <= target : value >= target;
  return `${value.toFixed(2)}${unit} (${comparison} ${target} ${met ? 'ok' : 'MISSED'})`;
}

/** Prints rows of objects under a title, with their keys as headings. */
export function printTable(title, rows) {
  const headings = [...new Set(rows.flatMap(Object.keys))];
  const format = (cell) =>
    typeof cell === 'number' && !Number.isInteger(cell) ? cell.toFixed(3) : `${cell ?? ''}`;
  const lines = [headings, ...rows.map((row) => headings.map((heading) => format(row[heading])))];
  const widths = headings.map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  console.log(`\n${title}`);
  for (const line of lines) {
    console.log(`  ${line.map((cell, column) => cell.padEnd(widths[column])).join('  ')}`.trimEnd());
  }
}
