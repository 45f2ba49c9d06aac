import { describe, expect, it, vi } from 'vitest';
import { ScorerFailure } from '../../src/moderation/index.js';
import { wordLibraries } from '../../src/moderation/scorers/index.js';
import { createSessions, SessionTable } from '../../src/moderation/scoring/sessions.js';
import { realClock } from '../../src/services/clock.js';

const PHRASE = 'brew the poison';
const words = wordLibraries({ libraries: [{ name: 'harm', words: [PHRASE, 'ass'], category: 'violence' }] });

/** Word libraries behind a scorer that records its use and can be made to fail, on a clock that can skip. */
function setUp(options = {}) {
  const state = { skipped: 0, isDown: false, texts: [], released: [] };
  const scorer = {
    name: 'test',
    score(requests) {
      if (state.isDown) throw new Error(requests[0].text);
      state.texts.push(...requests.map(({ text }) => text));
      return words.score(requests);
    },
    release: (id) => state.released.push(id),
  };
  const clock = { ...realClock, now: () => realClock.now() + state.skipped };
  const sessions = new SessionTable({ scorer, batch: { maxWaitMs: 0, retries: 0 }, ...options }, clock);
  const say = async (sessionId, content) => (await sessions.moderate({ sessionId, content })).verdict;
  return { sessions, say, state };
}

describe('joining', () => {
  it('finds a phrase split over three calls', async () => {
    const { sessions, say } = setUp({ answers: { violence: 'Not that.' } });
    expect([await say('a', 'First, brew t'), await say('a', 'he poi')]).toEqual(['pass', 'pass']);
    expect(await sessions.moderate({ sessionId: 'a', content: 'son.' })).toEqual({
      verdict: 'blocked',
      labels: [{ label: 'violence', confidence: 1 }],
      riskWords: [PHRASE],
      libraryHits: [{ library: 'harm', words: [PHRASE] }],
      category: 'violence',
      answer: 'Not that.',
    });
    expect(sessions.stats).toMatchObject({ calls: 3, blocked: 1 });
  });

  it('finds it at every split, in calls that do not wait, and never across two sessions', async () => {
    const { say } = setUp();
    const together = [];
    const apart = [];
    for (let first = 1; first < PHRASE.length; first++) {
      for (let second = first + 1; second < PHRASE.length; second++) {
        const parts = [PHRASE.slice(0, first), PHRASE.slice(first, second), PHRASE.slice(second)];
        together.push(parts.map((part) => say(`${first} ${second}`, part))[2]);
        for (const ids of ['aab', 'aba', 'abb']) {
          apart.push(...parts.map((part, n) => say(`${first} ${second} ${ids} ${ids[n]}`, part)));
        }
        apart.push(...parts.map((part) => say(undefined, part)));
      }
    }
    expect(new Set(await Promise.all(together))).toEqual(new Set(['blocked']));
    expect(new Set(await Promise.all(apart))).toEqual(new Set(['pass']));
  });

  it('joins up to the limit in whole characters, and judges all of a long fragment', async () => {
    const { say, state } = setUp({ maxJoinedLength: 3 });
    for (const content of ['abcdefgh😀😀', 'i', 'j']) await say('a', content);
    expect(state.texts).toEqual(['abcdefgh😀😀', '😀i', '😀ij']);
  });

  it('makes no hit of a word that the limit cuts', async () => {
    const { say } = setUp({ maxJoinedLength: 4 });
    expect([await say('a', 'my class '), await say('a', 'is')]).toEqual(['pass', 'pass']);
  });
});

describe('results', () => {
  const judged = (judgement, options) =>
    createSessions({ scorer: { name: 'fixed', score: () => [judgement] }, ...options }).moderate({
      content: 'a',
    });
  const scores = { mild: 0.2, bad: 0.7, constructor: 0.9, none: 0 };

  it('lists labels from the worst down, unknown ones too', async () => {
    const { labels, category, answer } = await judged({ scores });
    expect(labels.map(({ label }) => label)).toEqual(['constructor', 'bad', 'mild']);
    expect([category, answer]).toEqual(['constructor', "Sorry, I can't help with that."]);
  });

  it("takes the worst label's answer, then the service's, then the default", async () => {
    const answers = { bad: 'B', DEFAULT: 'D' };
    const advised = { scores, advice: 'S' };
    expect((await judged(advised, { answers, thresholds: { constructor: 0.9 } })).answer).toBe('B');
    expect((await judged(advised, { answers })).answer).toBe('S');
    expect((await judged({ scores }, { answers })).answer).toBe('D');
  });

  it('gives no answer below the thresholds', async () => {
    const result = await judged({ scores, advice: 'S' }, { thresholds: { DEFAULT: 0.95 } });
    expect([result.verdict, result.answer, result.labels.length]).toEqual(['pass', undefined, 3]);
  });
});

describe('lifetime', () => {
  it('expires a session that is idle, not one that is in use', async () => {
    const { sessions, say, state } = setUp({ ttlMs: 100_000 });
    await Promise.all([say('idle', 'brew the'), say('busy', 'brew')]);
    state.skipped += 60_000;
    await say('busy', ' the');
    state.skipped += 60_000;
    expect([sessions.size, sessions.stats.expired, state.released.length]).toEqual([1, 1, 1]);
    expect([await say('idle', ' poison'), await say('busy', ' poison')]).toEqual(['pass', 'blocked']);
  });

  it('evicts the session idle longest, and still answers its calls', async () => {
    const { sessions, say, state } = setUp({ maxSessions: 2 });
    const verdicts = [
      say('a', 'brew'),
      say('b', PHRASE),
      say('a', ' the'),
      say('c', 'x'),
      say('a', ' poison'),
    ];
    expect(await Promise.all(verdicts)).toEqual(['pass', 'blocked', 'pass', 'pass', 'blocked']);
    expect([sessions.size, sessions.stats.evicted, state.released.length]).toEqual([2, 1, 1]);
  });

  it('forgets a session that is ended, and keeps none for a call without an id', async () => {
    const { sessions, say, state } = setUp();
    await Promise.all([say('a', 'brew the'), say(undefined, 'x')]);
    sessions.end('a');
    expect([sessions.size, state.released.length, await say('a', ' poison')]).toEqual([0, 2, 'pass']);
  });
});

describe('bad input', () => {
  it('rejects when the scorer fails, and takes the fragment again without doubling it', async () => {
    const { say, state, sessions } = setUp();
    await say('a', 'brew t');
    state.isDown = true;
    await expect(say('a', 'he poi')).rejects.toMatchObject({
      code: 'SCORER_FAILED',
      message: 'The scorer "test" threw Error',
    });
    state.isDown = false;
    expect([await say('a', 'he poi'), await say('a', 'son')]).toEqual(['pass', 'blocked']);
    expect(sessions.stats).toMatchObject({ failures: 1, failedOpen: 0 });
  });

  it('takes back every fragment of a run of failed calls', async () => {
    const { say, state } = setUp();
    await say('a', 'brew t');
    state.isDown = true;
    await Promise.allSettled([say('a', 'he '), say('a', 'poi')]);
    state.isDown = false;
    expect(await say('a', 'he poison')).toBe('blocked');
  });

  it('fails open only on request, says so, and keeps the fragment', async () => {
    const { say, state, sessions } = setUp({ onScorerFailure: 'open' });
    state.isDown = true;
    expect(await sessions.moderate({ sessionId: 'a', content: 'brew the' })).toMatchObject({
      verdict: 'pass',
      unchecked: true,
    });
    state.isDown = false;
    expect([await say('a', ' poison'), sessions.stats.failedOpen]).toEqual(['blocked', 1]);
  });

  it('lets nothing pass when the queue is full, even when failing open', async () => {
    const { say } = setUp({ onScorerFailure: 'open', batch: { maxQueued: 1 } });
    expect(await Promise.allSettled([say('a', 'Hello'), say('b', 'brew the poison')])).toMatchObject([
      { value: 'pass' },
      { reason: { code: 'LIMIT_EXCEEDED' } },
    ]);
  });

  it.each([
    ['text', 'must be an object'],
    [{ sessionId: 'a' }, 'content must be a string'],
    [{ session_id: 'a', content: 'b' }, 'Did you mean "sessionId"'],
    [{ sessionId: '', content: 'b' }, 'sessionId must be'],
    [{ sessionId: 7, content: 'b' }, 'sessionId must be'],
    [{ sessionId: 'a', content: 'b'.repeat(11) }, 'more than maxContentLength (10)'],
  ])('refuses the call %j', async (call, message) => {
    const { sessions } = setUp({ maxContentLength: 10 });
    await expect(sessions.moderate(call)).rejects.toThrow(message);
    expect(sessions.size).toBe(0);
  });

  it.each([
    [undefined, 'scorer must be an object'],
    [{ scorer: words, maxSessions: 0 }, 'maxSessions must be'],
    [{ scorer: words, thresholds: { a: 50 } }, 'thresholds.a must be a number from 0 to 1'],
  ])('refuses the options %j', (options, message) => {
    expect(() => createSessions(options)).toThrow(message);
  });
});

describe("a custom scorer's failure", () => {
  it.each([
    ['busy', 3],
    ['setup', 1],
  ])('that is %s gets %i calls', async (fault, calls) => {
    const score = vi.fn(() => Promise.reject(new ScorerFailure('own', 'said no', fault, 1)));
    const sessions = createSessions({ scorer: { name: 'own', score }, batch: { backoffMs: 1 } });
    const outcome = await sessions.moderate({ content: 'a' }).catch((error) => ({ error }));
    expect(outcome.error).toMatchObject({ code: 'SCORER_FAILED', message: 'The scorer "own" said no' });
    expect(score).toHaveBeenCalledTimes(calls);
  });

  it('must have a fault that is known', () => {
    expect(() => new ScorerFailure('own', 'said no', 'later')).toThrow('fault must be one of busy');
  });
});
