import { describe, expect, it } from 'vitest';
import { createScorer, wordLibraries } from '../../../src/moderation/scorers/index.js';

const scoreWith = (libraries) => {
  const scorer = wordLibraries({ libraries });
  const score = (text, more = {}) => scorer.score([{ text, kind: 'final', requestId: 'a', ...more }])[0];
  return Object.assign(score, { scorer });
};
const rude = () => scoreWith([{ name: 'rude', words: ['ass', 'go to hell', '混蛋'] }]);
const at = (start, kind = 'window') => ({ kind, position: { channel: 'c', start } });

describe('word libraries', () => {
  it('reports overlapping hits from every library, with the worst score of a category', () => {
    const score = scoreWith([
      { name: 'a', words: ['pipe bomb'], category: 'violence', score: 0.9 },
      { name: 'b', words: ['bomb', 'bomb recipe'], category: 'violence', score: 0.4 },
      { name: '__proto__', words: ['pipe bomb'] },
    ]);
    const { scores, ...found } = score('😀 é Pipe bomb recipe, and a bomb');
    expect(new Map(Object.entries(scores))).toEqual(
      new Map([
        ['violence', 0.9],
        ['__proto__', 1],
      ]),
    );
    expect(found.riskWords.sort()).toEqual(['Pipe bomb', 'bomb', 'bomb recipe']);
    expect(found.libraryHits).toHaveLength(3);
    expect(found.libraryHits).toContainEqual({ library: 'b', words: ['bomb recipe', 'bomb'] });
  });

  it.each(['ASS', 'ａｓｓ', 'a\u200bss', 'go to\n  hell', 'go\u00a0to hell', '你这个混蛋啊'])(
    'finds %j',
    (text) => {
      expect(rude()(text).scores).toEqual({ rude: 1 });
    },
  );

  it.each(['', 'a class assistant', 'go to hello'])('passes %j', (text) => {
    expect(rude()(text)).toEqual({ scores: {} });
  });

  it('can heed letter case', () => {
    const score = scoreWith([{ name: 'codes', words: ['Atlas'], ignoreCase: false }]);
    expect([score('atlas').scores, score('Atlas').scores]).toEqual([{}, { codes: 1 }]);
  });

  it("does not judge the user's turn or the cut end of the prefix", () => {
    expect(rude()('No.', { userTurn: 'go to hell', prefix: 'My ass' }).scores).toEqual({});
  });

  it('makes no hit of a word that any pair of window edges cuts', () => {
    const text = 'the class assistant will pass';
    const score = rude();
    for (let start = 0; start < text.length; start++) {
      for (let end = start + 1; end <= text.length; end++) {
        score(text.slice(0, end), at(0));
        // Twice, as a retry would.
        for (const _ of [1, 2]) expect(score(text.slice(start, end), at(start)).scores).toEqual({});
      }
    }
  });

  it('finds a whole word at the start of a window, and at the end once it is known to end', () => {
    const score = rude();
    expect(score('you ass', at(0)).scores).toEqual({});
    expect(score('ass, you', at(4)).riskWords).toEqual(['ass']);
    expect(score('you ass', at(0, 'final')).scores).toEqual({ rude: 1 });
    expect(score('你混蛋', at(0)).riskWords).toEqual(['混蛋']);
  });

  it('counts a word at an edge whose other side it has not seen, or has released', () => {
    const score = rude();
    score('the class is', at(0));
    expect(score('ass is', { ...at(6), requestId: 'b' }).scores).toEqual({ rude: 1 });
    score.scorer.release('a');
    expect(score('ass is', at(6)).scores).toEqual({ rude: 1 });
  });

  it('takes 20,000 words', () => {
    const score = scoreWith([{ name: 'big', words: Array.from({ length: 20_000 }, (_, n) => `w${n * 7}x`) }]);
    expect(score('w8x w139993x').riskWords).toEqual(['w139993x']);
  });
});

describe('createScorer', () => {
  const endpoint = 'http://127.0.0.1:1';

  it('builds each type', () => {
    const configs = [
      { type: 'words', libraries: [{ name: 'a', words: ['b'] }] },
      { type: 'openai', endpoint, apiKey: 'k' },
      { type: 'tei', endpoint, name: 'small' },
      { type: 'alibaba', endpoint, accessKeyId: 'i', accessKeySecret: 'k' },
    ];
    expect(configs.map((config) => createScorer(config).name)).toEqual([
      'words',
      'openai',
      'small',
      'alibaba',
    ]);
  });

  it.each([
    [undefined, 'scorer must be an object'],
    [{ type: 'opnai' }, 'Did you mean "openai"'],
    [{ type: 'words', libraries: [] }, 'needs libraries'],
    [{ type: 'words', libraries: [{ name: 'a', words: [] }] }, 'libraries[0] needs words'],
    [
      { type: 'words', libraries: [{ name: 'a', words: ['\u200b'] }] },
      'words[0] must be a string that is not blank',
    ],
    [{ type: 'openai', endpoint }, 'apiKey is required'],
    [{ type: 'openai', endpoint, apiKey: 'hidden\nkey' }, 'apiKey must be a key'],
    [{ type: 'tei', endpoint: '127.0.0.1:1' }, 'endpoint must be an http'],
    [{ type: 'tei', endpoint: 'http://me:hidden@127.0.0.1:1' }, 'without a user'],
    [{ type: 'tei', endpoint: 'http://127.0.0.1:hidden' }, 'invalid host or port'],
    [{ type: 'alibaba', endpoint, accessKeyId: 'i' }, 'accessKeySecret is required'],
  ])('refuses %j', (config, message) => {
    expect(() => createScorer(config)).toThrow(message);
    expect(() => createScorer(config)).toThrow(
      expect.objectContaining({ code: 'INVALID_OPTION', message: expect.not.stringContaining('hidden') }),
    );
  });
});
