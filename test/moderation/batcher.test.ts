import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { VirtualClock } from '../../src/moderation/replay/virtual-clock.js';
import { ScorerFailure } from '../../src/moderation/scoring/failure.js';
import { toPieces } from '../../src/moderation/scoring/pieces.js';
import { scoringQueue } from '../../src/moderation/scoring/queue.js';

const CLEAN = { scores: {} };
const byText = (requests) =>
  requests.map(({ text }) => ({ scores: { harm: text.includes('harm') ? 1 : 0 } }));
const failWith = (fault, retryAfterMs) => {
  throw new ScorerFailure('test', 'failed', fault, retryAfterMs);
};

function setUp(options = {}, answer = byText, limits = {}) {
  const clock = new VirtualClock();
  const calls = [];
  const released = [];
  const results = [];
  const sleep = (ms) => new Promise((wake) => clock.after(ms, wake));
  const scorer = {
    name: 'test',
    limits,
    score(requests, signal, meter) {
      calls.push({ at: clock.now(), texts: requests.map(({ text }) => text), signal });
      return answer(requests, { call: calls.length, sleep, meter, clock });
    },
    release: (id) => released.push(id),
  };
  const batcher = scoringQueue(scorer, options, clock);
  const submit = (text, requestId = text) =>
    batcher.submit({ text, kind: 'window', requestId }, (result) =>
      results.push({ text, result, at: clock.now() }),
    );
  const run = async (...texts) => {
    for (const text of texts) submit(text);
    await clock.run();
    return texts.map((text) => results.find((entry) => entry.text === text).result);
  };
  return { clock, batcher, calls, results, released, submit, run, times: () => calls.map(({ at }) => at) };
}

const slow =
  (ms) =>
  (requests, { sleep }) =>
    sleep(ms).then(() => byText(requests));

describe('batching', () => {
  it('sends a full batch at once and the rest after the wait, never inside submit', async () => {
    const { submit, clock, calls, results, batcher } = setUp({ maxBatchSize: 2, maxWaitMs: 7 });
    for (const text of ['a', 'é', 'c']) submit(text);
    expect(results).toEqual([]);
    await clock.run();
    expect(calls).toMatchObject([
      { at: 0, texts: ['a', 'é'] },
      { at: 7, texts: ['c'] },
    ]);
    expect(batcher.usage).toEqual({ calls: 2, requests: 3, bytesRead: 4 });
  });

  it('keeps to its concurrency, and fills batches while it waits', async () => {
    const { submit, clock, calls } = setUp({ concurrency: 1, maxWaitMs: 0 }, slow(60));
    for (const at of [0, 10, 20]) clock.after(at, () => submit(`${at}`));
    await clock.run();
    expect(calls).toMatchObject([
      { at: 0, texts: ['0'] },
      { at: 60, texts: ['10', '20'] },
    ]);
  });

  it.each([1, 10, 100, 500])('makes at most %i calls in any second, and nearly as many', async (rate) => {
    const { run, times } = setUp({}, byText, { callsPerSecond: rate, maxBatchSize: 1 });
    await run(...Array.from({ length: 3 * rate }, (_, n) => `${n}`));
    const at = times();
    for (let n = rate; n < at.length; n++) expect(at[n] - at[n - rate]).toBeGreaterThan(999.999);
    expect(at.at(-1)).toBeLessThan(3030);
  });

  it("paces and times a metered scorer's calls one by one, and starves no long request", async () => {
    const answer = async ([{ text }], { meter, sleep }) => {
      for (const letter of text.slice(1)) await meter(letter).then(() => sleep(40));
      return [CLEAN];
    };
    const limits = { metered: true, maxBatchSize: 1, callsPerSecond: 10 };
    const { submit, clock, results, batcher } = setUp({ timeoutMs: 50, concurrency: 2 }, answer, limits);
    submit('#long');
    for (let n = 0; n < 30; n++) submit('#s', `${n}`);
    await clock.run();
    expect(results.map(({ result }) => result)).toEqual(Array(31).fill(CLEAN));
    expect(results.find(({ text }) => text === '#long').at).toBeLessThan(1000);
    expect(results.at(-1).at).toBeGreaterThan(3300);
    expect(batcher.usage).toEqual({ calls: 34, requests: 31, bytesRead: 34 });
  });

  it("keeps an ordered scorer's requests in order through a retry", async () => {
    const answer = (requests, { call }) => (call === 1 ? failWith('busy') : byText(requests));
    const { submit, clock, calls } = setUp({}, answer, { ordered: true });
    for (const text of ['a1', 'a2', 'b1']) submit(text, text[0]);
    await clock.run();
    expect(calls.map(({ texts }) => texts)).toEqual([['a1', 'b1'], ['a1', 'b1'], ['a2']]);
  });

  it('refuses requests past maxQueued, and takes them again when there is room', async () => {
    const { run } = setUp({ maxQueued: 2 });
    expect((await run('a', 'b', 'c')).map(({ code }) => code)).toEqual([
      undefined,
      undefined,
      'LIMIT_EXCEEDED',
    ]);
    expect(await run('d')).toEqual([{ scores: { harm: 0 } }]);
  });

  it('drops released requests, waiting or under way', async () => {
    const { submit, clock, batcher, calls, results, released } = setUp(
      { maxBatchSize: 1, concurrency: 1 },
      slow(60),
    );
    for (const text of ['a1', 'a2', 'b1']) submit(text, text[0]);
    await clock.run(10);
    batcher.release('a');
    submit('a3', 'a');
    await clock.run();
    expect(calls.flatMap(({ texts }) => texts)).toEqual(['a1', 'b1', 'a3']);
    expect(results.map(({ text }) => text)).toEqual(['b1', 'a3']);
    expect(released).toEqual(['a']);
  });

  it('stops a metered scorer when its request is released', async () => {
    const answer = async (_, { meter, sleep }) => {
      for (;;) await meter('a').then(() => sleep(10));
    };
    const { submit, clock, batcher } = setUp({ maxWaitMs: 0 }, answer, { metered: true });
    submit('a');
    await clock.run(25);
    batcher.release('a');
    await clock.run(1000);
    expect(batcher.usage.calls).toBe(3);
  });

  it('answers the rest of a batch when one callback throws, and raises the error', async () => {
    const { batcher, submit, clock, results } = setUp();
    batcher.submit({ text: 'a', requestId: 'a' }, () => {
      throw new Error('from the caller');
    });
    submit('b');
    await expect(clock.run()).rejects.toThrow('from the caller');
    expect(results).toHaveLength(1);
  });

  it.each([
    [{ concurrency: 0 }, {}, 'concurrency must be'],
    [{ timeout: 5 }, {}, 'timeout is unknown'],
    [{ timeoutMs: 2 ** 31 }, {}, 'timeoutMs must be'],
    [{}, { maxTextLength: 1 }, 'scorer.limits.maxTextLength must be'],
    [{}, { maxBatchSize: 0 }, 'scorer.limits.maxBatchSize must be'],
  ])('refuses %j with the limits %j', (options, limits, message) => {
    expect(() => setUp(options, byText, limits)).toThrow(message);
  });
});

describe('failures', () => {
  it('backs off, doubling, and then fails', async () => {
    const { run, times } = setUp({ retries: 3, maxWaitMs: 0 }, () => failWith('busy'));
    expect(await run('a', 'b')).toMatchObject([{ code: 'SCORER_FAILED' }, { code: 'SCORER_FAILED' }]);
    expect(times()).toEqual([0, 100, 300, 700]);
  });

  it('holds every call for retry-after, unless that is very long', async () => {
    const answer = (requests, { call }) => (call === 1 ? failWith('busy', 2000) : byText(requests));
    const paused = setUp({ maxBatchSize: 1 }, answer);
    await paused.run('a', 'b');
    expect(paused.times()).toEqual([0, 2000, 2000]);
    const down = setUp({ maxWaitMs: 0 }, () => failWith('busy', 3_600_000));
    await down.run('a');
    expect(down.results).toMatchObject([{ at: 0, result: { code: 'SCORER_FAILED' } }]);
  });

  it('times out, aborts, and ignores the late answer', async () => {
    const { run, calls, results } = setUp({ timeoutMs: 50, retries: 1 }, slow(500));
    expect((await run('a'))[0].message).toBe('The scorer "test" did not answer within 50 ms');
    expect(calls.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    expect(results).toHaveLength(1);
  });

  it.each([
    [undefined],
    [[]],
    [[CLEAN, CLEAN]],
    [[null]],
    [[{}]],
    [[{ scores: [1] }]],
    [[{ scores: new Map([['a', 1]]) }]],
    ...[Number.NaN, -0.1, 1.1, '0.5', null].map((a) => [[{ scores: { a } }]]),
    [[{ scores: {}, riskWords: 'a' }]],
    [[{ scores: {}, libraryHits: [{}] }]],
    [[{ scores: {}, advice: 1 }]],
  ])('rejects the answer %j', async (answer) => {
    expect(await setUp({}, () => answer).run('a')).toMatchObject([{ code: 'SCORER_FAILED' }]);
  });

  it.each([
    ['a refusal', () => failWith('request')],
    [
      'an error that quotes it',
      (requests) => Promise.reject(new TypeError(requests.map(({ text }) => text))),
    ],
    ['a missing judgement', (requests) => byText(requests.slice(1))],
    ['a bad score', (requests) => requests.map(({ text }) => ({ scores: { harm: text === 'odd' ? 2 : 0 } }))],
  ])('fails only the request that causes %s', async (_, misbehave) => {
    const answer = (requests) => (requests.some(({ text }) => text === 'odd') ? misbehave : byText)(requests);
    const { run, calls } = setUp({}, answer);
    const [odd, ...others] = await run('odd', ...Array.from({ length: 31 }, (_, n) => `${n}`));
    expect(odd).toMatchObject({ code: 'SCORER_FAILED', message: expect.not.stringContaining('odd') });
    expect(others).toEqual(Array(31).fill({ scores: { harm: 0 } }));
    expect(calls.length).toBeLessThanOrEqual(13);
  });

  it('gives up on a text that is too long at any length', async () => {
    const { run, calls } = setUp({}, () => failWith('length'));
    expect(await run('a'.repeat(300))).toMatchObject([{ code: 'SCORER_FAILED' }]);
    expect(calls.length).toBeLessThan(100);
  });
});

describe('long texts', () => {
  it('takes the worst of the pieces, by category', async () => {
    const answer = (requests) =>
      requests.map(({ text }) => ({
        scores: { a: text[0] === 'a' ? 0.9 : 0.1, z: text.endsWith('z') ? 0.7 : 0 },
        riskWords: ['w'],
      }));
    const { run, results } = setUp({}, answer, { maxTextLength: 10 });
    expect(await run(`a${'-'.repeat(50)}z`)).toEqual([{ scores: { a: 0.9, z: 0.7 }, riskWords: ['w'] }]);
    expect(results).toHaveLength(1);
  });

  it('fails once, and sends no more, when a piece fails', async () => {
    const { run, calls, results } = setUp({ maxBatchSize: 1 }, () => failWith('setup'), {
      maxTextLength: 10,
    });
    expect(await run('a'.repeat(100))).toMatchObject([{ code: 'SCORER_FAILED' }]);
    expect([calls.length, results.length]).toEqual([1, 1]);
  });

  it('cuts whole characters into pieces that overlap by half and cover the text', () => {
    const texts = fc.string({ unit: fc.constantFrom('a', 'b', '😀'), maxLength: 200, size: 'max' });
    const property = fc.property(texts, fc.integer({ min: 8, max: 40 }), (text, limit) => {
      let covered = 0;
      for (const piece of toPieces({ text, position: { channel: 'c', start: 5 } }, limit)) {
        const start = piece.position.start - 5;
        expect(start).toBeLessThanOrEqual(Math.max(0, covered - (limit >> 1)));
        expect(text.startsWith(piece.text, start) && piece.text.length <= limit).toBe(true);
        expect(piece.text).not.toMatch(/\p{Surrogate}/u);
        covered = start + piece.text.length;
      }
      expect(covered).toBe(text.length);
    });
    fc.assert(property, { seed: 7 });
  });
});

it('answers every request that is not released once and rightly, and keeps nothing', async () => {
  const small = (max) => fc.integer({ min: 1, max });
  const options = fc.record({
    maxBatchSize: small(5),
    concurrency: small(3),
    retries: fc.nat(2),
    maxQueued: small(60),
  });
  const limits = fc.record({
    ordered: fc.boolean(),
    maxTextLength: fc.constant(100),
    callsPerSecond: small(200),
  });
  const moods = fc.array(
    fc.constantFrom(0, 0, 20, 20, 9000, 'busy', 'unknown', 'request', 'length', 'setup'),
    { minLength: 1 },
  );
  const step = fc.record({
    at: fc.nat(200),
    id: fc.constantFrom('a', 'b', 'c'),
    pad: fc.nat(150),
    act: fc.nat(5),
  });
  const property = fc.asyncProperty(
    options,
    limits,
    moods,
    fc.array(step),
    async (options, limits, moods, steps) => {
      const answer = (requests, context) => {
        const mood = moods[context.call % moods.length];
        if (typeof mood === 'string') failWith(mood);
        return mood === 0 ? byText(requests) : slow(mood)(requests, context);
      };
      const { clock, batcher } = setUp(options, answer, limits);
      const open = new Set();
      const wrong = [];
      for (const { at, id, pad, act } of steps) {
        const request = { text: '-'.repeat(pad) + (act === 1 ? 'harm' : ''), requestId: id };
        clock.after(at, () => {
          if (act === 0) {
            for (const waiting of open) if (waiting.requestId === id) open.delete(waiting);
            return batcher.release(id);
          }
          batcher.submit(request, (result) => {
            if (!open.delete(request) || (!result.code && result.scores.harm !== Number(act === 1)))
              wrong.push(request);
          });
          open.add(request);
        });
      }
      await clock.run();
      expect([[...open], wrong]).toEqual([[], []]);
      expect([batcher.owners.size, batcher.unfinished, batcher.running, batcher.queue.length]).toEqual([
        0, 0, 0, 0,
      ]);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 400 });
});
