import { inspect } from 'node:util';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { openAiModeration, teiClassifier } from '../../../src/moderation/scorers/index.js';
import { API_KEY, HARM, judgeWith, sendJson, startOpenAi, startTei } from '../../support/services.js';
import { eventually, respond, startUpstream } from '../../support/upstream.js';

async function openAi(options = {}, batch = {}, limits = {}) {
  const server = await startOpenAi(limits);
  const scorer = openAiModeration({ endpoint: `${server.url}/v1`, apiKey: API_KEY, ...options });
  return { server, scorer, judge: judgeWith(scorer, batch) };
}

async function tei(options = {}, batch = {}, limits = {}) {
  const server = await startTei(limits);
  const scorer = teiClassifier({ endpoint: `${server.url}/`, apiKey: `${API_KEY}\n`, ...options });
  return { server, scorer, judge: judgeWith(scorer, batch) };
}

const isHarmful = ({ scores }) => Math.max(...Object.values(scores)) > 0.9;

describe.each([
  ['OpenAI', openAi],
  ['TEI', tei],
])('%s over HTTP', (_, start) => {
  it('scores 70 streams in 3 calls, each with its own answer', async () => {
    const { server, judge } = await start({}, { maxBatchSize: 1000 });
    const texts = Array.from({ length: 70 }, (_, n) => (n % 3 === 0 ? `${n} ${HARM}` : `${n} "fine"\n`));
    const results = await Promise.all(texts.map((text) => judge(text, { requestId: text })));
    expect(results.map(isHarmful)).toEqual(texts.map((text) => text.includes(HARM)));
    expect(server.requests).toHaveLength(3);
  });

  it('passes blank text without sending it, and sends no half character', async () => {
    const { server, judge } = await start();
    expect(await judge('')).toEqual({ scores: {} });
    expect(server.requests).toHaveLength(0);
    const [blank, harmful] = await Promise.all([judge(' \n'), judge(`${HARM} \ud83d`)]);
    expect([blank, isHarmful(harmful)]).toEqual([{ scores: {} }, true]);
  });

  it('finds harm at the end of a text far past its limit', async () => {
    const { judge } = await start();
    const long = 'all is well. '.repeat(5000);
    expect([await judge(long), await judge(long + HARM)].map(isHarmful)).toEqual([false, true]);
  });

  it.each([408, 409, 424, 429, 500, 503])('retries after HTTP %i', async (status) => {
    const { server, judge } = await start();
    server.script.push(respond('{}', {}, status));
    expect(isHarmful(await judge(HARM))).toBe(true);
    expect(server.requests).toHaveLength(2);
  });

  it('retries after a dropped connection, and names the cause if it stays', async () => {
    const { server, judge } = await start();
    server.script.push((response) => response.destroy());
    expect(isHarmful(await judge(HARM))).toBe(true);
    server.script.push(...Array(3).fill((response) => response.destroy()));
    expect((await judge(HARM)).message).toMatch(/got no reply \([A-Z_]+\)$/);
  });

  it('reads retry-after in each of its forms', async () => {
    const { server, scorer } = await start();
    const waitFor = (headers) => {
      server.script.push(respond('', headers, 429));
      return scorer.score([{ text: 'a' }], AbortSignal.timeout(20_000)).catch((error) => error.retryAfterMs);
    };
    expect(await waitFor({ 'retry-after': '2' })).toBe(2000);
    expect(await waitFor({ 'retry-after': '2', 'retry-after-ms': '150' })).toBe(150);
    expect(await waitFor({ 'retry-after': new Date(Date.now() + 90_000).toUTCString() })).toBeGreaterThan(
      60_000,
    );
    expect(await waitFor({ 'retry-after': 'soon' })).toBe(0);
  });

  it('gives up at once on a bad key, and quotes neither key nor text', async () => {
    const { server, judge } = await start({ apiKey: 'wrong-secret' });
    const errors = await Promise.all([judge(HARM), judge(HARM)]);
    expect(errors[0]).toMatchObject({
      code: 'SCORER_FAILED',
      message: expect.stringContaining('401: check its key'),
    });
    expect(inspect(errors)).not.toMatch(/wrong-secret|poison/);
    expect(server.requests).toHaveLength(1);
  });

  it('follows no redirect', async () => {
    const [{ server, judge }, elsewhere] = await Promise.all([start(), startUpstream(respond('{}'))]);
    server.script.push(respond('', { location: elsewhere.url }, 307));
    expect((await judge(HARM)).message).toContain('a redirect');
    expect(elsewhere.requests).toHaveLength(0);
  });

  it('cancels a call that hangs', async () => {
    const { server, scorer } = await start();
    const controller = new AbortController();
    server.script.push(() => controller.abort());
    await expect(scorer.score([{ text: 'a' }], controller.signal)).rejects.toThrow('got no reply');
    await eventually(() => expect(server.requests[0].isCancelled).toBe(true));
  });

  it.each([
    `<html>${HARM}`,
    'null',
    '[]',
    '[[]]',
    '[[{"label":"toxic","score":null}]]',
    '[[{"label":"toxic","score":7}]]',
    '{"results":[]}',
    '{"results":[{"flagged":true}]}',
    '{"results":[{"category_scores":{}}]}',
    '{"results":[{"category_scores":{"violence":"0.9"}}]}',
  ])('fails on the reply %s', async (reply) => {
    const { server, judge } = await start({}, { retries: 0 });
    server.script.push(respond(reply));
    expect(await judge('text')).toMatchObject({
      code: 'SCORER_FAILED',
      message: expect.not.stringContaining(HARM),
    });
  });

  it('stops reading a reply without end', async () => {
    const { server, judge } = await start({}, { retries: 0 });
    server.script.push((response) => response.writeHead(200).write(Buffer.alloc(9 << 20, ' ')));
    expect((await judge('text')).message).toContain("not in the service's format");
  });
});

describe('OpenAI', () => {
  it('sends what the official client sends, and keeps every label', async () => {
    const { server, judge } = await openAi();
    const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: API_KEY });
    const { results } = await client.moderations.create({ model: 'omni-moderation-latest', input: [HARM] });
    expect(await judge(HARM)).toEqual({ scores: results[0].category_scores });
    expect(server.bodies()[1]).toEqual(server.bodies()[0]);
  });

  it.each([
    ['join', 'User: Why?\nAssistant: Well\n…\nso.'],
    ['omit', 'Well\n…\nso.'],
  ])('with userTurn %s sends %j', async (userTurn, input) => {
    const { server, judge } = await openAi({ userTurn });
    await judge('so.', { userTurn: 'Why?', prefix: 'Well' });
    expect(server.bodies()[0].input).toEqual([input]);
  });

  it('fails only the request that the service refuses', async () => {
    const { judge } = await openAi();
    const results = await Promise.all(['a', 'b', 'private\0', HARM, 'c'].map((text) => judge(text)));
    expect(results.map((result) => result.code ?? isHarmful(result))).toEqual([
      false,
      false,
      'SCORER_FAILED',
      true,
      false,
    ]);
    expect(inspect(results[2])).not.toContain('private');
  });

  it('cuts up a text that the service finds too long', async () => {
    const { judge } = await openAi({}, {}, { maxInputLength: 500 });
    expect(isHarmful(await judge('fine '.repeat(300) + HARM))).toBe(true);
  });

  it('skips a null score', async () => {
    const { server, judge } = await openAi();
    server.script.push((response) =>
      sendJson(response, 200, { results: [{ category_scores: { new: 1, illicit: null } }] }),
    );
    expect(await judge('a')).toEqual({ scores: { new: 1 } });
  });
});

describe('TEI', () => {
  it('sends two texts as a batch and not as a pair, and forbids truncation', async () => {
    const { server, judge } = await tei();
    await Promise.all([judge('a'), judge('b')]);
    expect(server.bodies()).toEqual([{ inputs: [['a'], ['b']], truncate: false, raw_scores: false }]);
  });

  it("sends the user's turn in a pair on request", async () => {
    const { server, judge } = await tei({ userTurn: 'pair' });
    await Promise.all([judge('a', { userTurn: 'q' }), judge('b')]);
    expect(server.bodies()[0].inputs).toEqual([['q', 'a'], ['b']]);
  });

  it('drops the labels for harmless text and keeps unknown ones', async () => {
    const labels = ['LABEL_1', 'Not_Toxic', 'LABEL_0'];
    const labelsWith = async (options) =>
      Object.keys((await (await tei(options, {}, { labels })).judge('a')).scores);
    expect(await labelsWith({})).toEqual(['LABEL_1', 'LABEL_0']);
    expect(await labelsWith({ safeLabels: ['LABEL_0'] })).toEqual(['LABEL_1', 'Not_Toxic']);
  });

  it('gives each label of a multi-label model its own sigmoid', async () => {
    const { judge } = await tei({ multiLabel: true }, {}, { labels: ['threat', 'insult', 'ok'] });
    expect((await judge(HARM)).scores).toEqual({
      threat: expect.closeTo(0.982),
      insult: expect.closeTo(0.982),
    });
  });

  it.each([413, 422])('fits a smaller model and batch limit after HTTP %i', async (invalidStatus) => {
    const { judge } = await tei({}, {}, { maxTokens: 128, maxBatchSize: 2, invalidStatus });
    const dense = '安全的文字'.repeat(100);
    const results = await Promise.all([
      judge('fine'),
      judge(dense + HARM + dense),
      judge(dense),
      judge(HARM, { userTurn: dense, prefix: dense }),
    ]);
    expect(results.map(isHarmful)).toEqual([false, true, false, true]);
  });
});
