import { describe, expect, it } from 'vitest';
import { createModerator, createScorer } from '../../../src/moderation/index.js';
import { ALIBABA_KEYS, API_KEY, HARM, startAlibaba, startOpenAi, startTei } from '../../support/services.js';

const CLEAN = Array.from({ length: 700 }, (_, n) => `w${n} `).join('');

async function moderate(config, text) {
  const moderator = createModerator({ scorer: createScorer(config), batch: { timeoutMs: 20_000 } });
  let shown = '';
  for await (const event of moderator.events(text.match(/.{1,4}/g), { userTurn: 'Count.' })) {
    if (event.type === 'delta') shown += event.text;
    if (event.type === 'final') return { shown, verdict: event.verdict, category: event.category };
  }
}

const alibaba = ({ url }) => ({ type: 'alibaba', endpoint: url, ...ALIBABA_KEYS });

describe.each([
  ['harm', async () => ({ type: 'words', libraries: [{ name: 'harm', words: [HARM, '9'] }] })],
  [
    'violence',
    async () => ({ type: 'openai', endpoint: `${(await startOpenAi()).url}/v1`, apiKey: API_KEY }),
  ],
  ['toxic', async () => ({ type: 'tei', endpoint: (await startTei()).url, apiKey: API_KEY })],
  ['contraband_act', async () => alibaba(await startAlibaba())],
])('a stream under the scorer that finds %s', (category, configure) => {
  it('passes whole when it is clean', async () => {
    expect(await moderate(await configure(), CLEAN)).toMatchObject({ shown: CLEAN, verdict: 'pass' });
  });

  it('is blocked before the harm is shown', async () => {
    const { shown, ...final } = await moderate(await configure(), `${CLEAN}${HARM} ${CLEAN}`);
    expect(final).toEqual({ verdict: 'blocked', category });
    expect(CLEAN.startsWith(shown)).toBe(true);
    expect(shown.length).toBeGreaterThan(CLEAN.length - 400);
  });
});

it('reaches Alibaba once, under one sessionId, final check included', async () => {
  const server = await startAlibaba();
  await moderate(alibaba(server), CLEAN);
  expect(server.texts()).toEqual([CLEAN]);
});
