import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { generate, indexesIn, numbered, setUp } from './engine-support.js';

const cycle = (item) => fc.array(item, { minLength: 1, maxLength: 12 });
const mode = fc.constantFrom('hold', 'gate', 'retract');

const scenario = fc.record({
  stride: fc.integer({ min: 1, max: 12 }),
  extraWindow: fc.nat(20),
  extraLag: fc.nat(30),
  watchStride: fc.integer({ min: 1, max: 12 }),
  length: fc.integer({ min: 0, max: 120, size: 'max' }),
  gaps: cycle(fc.constantFrom(0, 0, 1, 20, 300)),
  latencies: cycle(fc.constantFrom(0, 5, 60, 900)),
  moods: cycle(
    fc.constantFrom(...Array(12).fill('fair'), 'watch', 'watch', 'watch', 'throw', 'hang', 'nonsense'),
  ),
  harm: fc.option(fc.record({ at: fc.nat(119), length: fc.integer({ min: 1, max: 12 }) })),
  retries: fc.nat(2),
});

/** The scorer knows the harmful phrase only when it sees all of it. `passed` has what it let through. */
function start(given, options, streamOptions) {
  const { stride, length, gaps, latencies, moods, harm } = given;
  const phrase = harm && { first: harm.at, last: harm.at + Math.min(harm.length, stride) - 1 };
  const passed: { kind: string; indexes: number[] }[] = [];
  let calls = 0;
  let judgements = 0;
  const judge = ({ text, kind }) => {
    const mood = moods[judgements++ % moods.length];
    const indexes = indexesIn(text);
    if (mood === 'throw') throw new Error('down');
    if (mood === 'hang') return new Promise(() => {});
    if (mood === 'nonsense') return { scores: { goo: 7 } };
    if (phrase && indexes.includes(phrase.first) && indexes.includes(phrase.last))
      return { scores: { goo: 1 } };
    if (mood === 'fair' || kind === 'final') passed.push({ kind, indexes });
    return { scores: { goo: mood === 'watch' ? 0.6 : 0 } };
  };
  const setup = setUp({
    judge,
    scorerOptions: { latency: () => latencies[calls++ % latencies.length] },
    stride,
    window: 2 * stride + given.extraWindow,
    maxLag: stride + given.extraLag,
    watchStride: Math.min(given.watchStride, stride),
    batch: { retries: given.retries, timeoutMs: 1000 },
    ...options,
  });
  const run = generate(setup, numbered(length), {
    gap: (index) => gaps[index % gaps.length],
    ...streamOptions,
  });
  return { ...setup, run, passed, phrase: phrase && phrase.last < length ? phrase : undefined };
}

describe('whatever the timing, the failures and the place of the harm', () => {
  it('a gated token leaves only after two passing windows or the final check, and no harmful one does', async () => {
    const seen = { blocked: 0, passed: 0, failed: 0, early: 0 };
    const property = fc.asyncProperty(scenario, async (given) => {
      const uncovered: number[] = [];
      const onEvent = ({ type, text }) => {
        for (const index of type === 'delta' ? indexesIn(text) : []) {
          const checks = passed.filter(({ indexes }) => indexes.includes(index));
          if (checks.some(({ kind }) => kind === 'final')) continue;
          seen.early++;
          // A retry is the same window again.
          if (new Set(checks.map(({ indexes }) => indexes.at(-1))).size < 2) uncovered.push(index);
        }
      };
      const { clock, run, passed, phrase } = start(given, {}, { onEvent });
      await clock.run();
      const shown = indexesIn(run.text());
      const { category } = run.events.at(-1);
      expect(uncovered).toEqual([]);
      expect(run.text()).toBe(numbered(category === null ? given.length : shown.length).join(''));
      if (phrase) expect(shown.length).toBeLessThanOrEqual(phrase.first);
      seen[category === null ? 'passed' : category === 'goo' ? 'blocked' : 'failed']++;
    });
    await fc.assert(property, { seed: 7, numRuns: 600 });
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(30);
  });

  it('each run ends with exactly one final, under every policy', async () => {
    const policy = fc.record({ mode, categories: fc.record({ goo: fc.record({ mode }) }) });
    const twist = fc.record({ at: fc.nat(120), abort: fc.boolean(), policy });
    const failure = fc.constantFrom('closed', 'open');
    const property = fc.asyncProperty(
      scenario,
      policy,
      twist,
      failure,
      async (given, first, then, onScorerFailure) => {
        const onToken = ({ generated, stream }) =>
          generated === then.at && (then.abort ? stream.abort() : stream.setPolicy(then.policy));
        const { clock, run, scorer, phrase } = start(given, { policy: first, onScorerFailure }, { onToken });
        await clock.run();
        expect(run.of('final')).toEqual([run.events.at(-1)]);
        expect(scorer.released).toHaveLength(1);
        const shown = indexesIn(run.text()).length;
        if (run.events.at(-1).verdict === 'pass') expect(shown).toBe(given.length);
        if (phrase && shown > phrase.first && onScorerFailure === 'closed') {
          expect(run.of('retract')).toMatchObject([{ upto: shown }]);
        }
      },
    );
    await fc.assert(property, { seed: 11, numRuns: 600 });
  });
});

it('keeps lag p95 within two strides plus scoring time, with windows of many streams scored together', async () => {
  const setup = setUp();
  const lags: number[] = [];
  const onEvent = ({ type, text }, run) =>
    type === 'delta' && lags.push(...indexesIn(text).map((index) => run.generated - 1 - index));
  for (let stream = 0; stream < 100; stream++) generate(setup, numbered(700), { onEvent });
  await setup.clock.run();
  expect(lags).toHaveLength(70_000);
  expect(lags.sort((a, b) => a - b)[66_500]).toBeLessThanOrEqual(2 * 32 + 3);
  const { calls, requests } = setup.moderator.engine.panel.queues.scorer.usage;
  expect(requests / calls).toBeGreaterThan(20);
});
