import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished } from 'vitest';
import { atOnce } from '../../src/core/work.js';
import { summaryOf, userTurnOf } from '../../src/exchange/summary.js';
import { createFetch, createScanner, redactResponse } from '../../src/index.js';
import { createModerator, loadModerationConfig } from '../../src/moderation/index.js';
import { ROOT, start } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import {
  eventually,
  JSON_TYPE,
  respond,
  SSE,
  send,
  stall,
  startRoute,
  startUpstream,
} from '../support/upstream.js';
import {
  blockingScanner,
  CHAT_END,
  chat,
  chatText,
  chunk,
  defaultScanner,
  SSN,
  sse,
} from '../support/wire.js';
import { byWords } from './engine-support.js';

const turnIn = (scanner, body) =>
  atOnce(userTurnOf(scanner, atOnce(summaryOf(scanner, Buffer.from(body), '', true)).userText));

const save = scratchFiles();
const WORDS = 'moderation:\n  scorer: { type: words, libraries: [{ name: goo, words: [green slime] }] }\n';
const words = (count) => Array(count).fill(' abc');
const question = { model: 'm', messages: [{ role: 'user' as const, content: `I am ${SSN}` }] };
const turnsHarmful = (...phrase) =>
  sse(chunk({ role: 'assistant' })) + chat(...words(100), ...phrase, ...words(60));
const completion = (content) =>
  JSON.stringify({ choices: [{ index: 0, message: { role: 'assistant', content } }] });

function recorder() {
  const requests = [];
  const score = (batch) => batch.map((request) => requests.push(request) && byWords(request));
  return { name: 'recorder', requests, score };
}

const ROUTES = {
  async proxy(upstream, options) {
    const proxy = await startRoute(
      {},
      { upstream, port: 0, drainMs: 0, allowUnscanned: ['/chat/completions'] },
      () => {},
      options,
    );
    onTestFinished(() => proxy.drain());
    return { baseURL: proxy.url };
  },
  fetch: (baseURL, options) => ({
    baseURL,
    fetch: createFetch(defaultScanner, { moderator: createModerator(options) }),
  }),
};

describe.each(Object.keys(ROUTES))('through the %s', (route) => {
  async function connect(handler, options = {}) {
    const upstream = await startUpstream(handler);
    const scorer = recorder();
    const incidents = [];
    const closings: string[] = [];
    const hooks = {
      onIncident: (each) => incidents.push(each),
      observer: { closed: (each) => closings.push(each) },
    };
    const settings = await ROUTES[route](upstream.url, { scorer, ...hooks, ...options });
    const { completions } = new OpenAI({ apiKey: 'test', maxRetries: 0, ...settings }).chat;
    return { upstream, scorer, incidents, closings, completions };
  }

  it('the OpenAI client gets the safe text and content_filter, and upstream is cancelled', async () => {
    const { upstream, incidents, completions } = await connect(
      stall(turnsHarmful(' SL', 'IME'), { ...SSE, 'x-request-id': 'req_1' }),
    );
    const [choice] = (await completions.stream(question).finalChatCompletion()).choices;
    expect([choice.message.content, choice.finish_reason]).toEqual([words(64).join(''), 'content_filter']);
    expect(incidents).toMatchObject([{ type: 'block', request_id: 'req_1' }]);
    await eventually(() => expect(upstream.requests[0].isCancelled).toBe(true));
  });

  it("scorers read redacted text and the user's redacted turn, and upstream the request as it was", async () => {
    const stream = sse(chunk({ role: 'assistant' })) + chat('SSN 412-', '55-7301.') + CHAT_END;
    const { upstream, scorer, completions } = await connect(respond(stream, SSE));
    expect(await completions.stream(question).finalContent()).toBe('SSN <US_SSN>.');
    expect(scorer.requests).toMatchObject([{ text: 'SSN <US_SSN>.', userTurn: 'I am <US_SSN>' }]);
    expect(JSON.parse(upstream.requests[0].body).messages).toEqual(question.messages);
  });

  it('a whole response gets the final check', async () => {
    const clean = await connect(respond(completion('Fine'), JSON_TYPE));
    expect((await clean.completions.create(question)).choices[0].message.content).toBe('Fine');
    const { completions, incidents } = await connect(respond(completion('SLIME'), JSON_TYPE));
    const error = await completions.create(question).catch((thrown) => thrown);
    expect(error).toMatchObject({ status: 400, type: 'content_filter', requestID: incidents[0].request_id });
  });

  it('a response that cannot be judged is an error', async () => {
    const scorer = { name: 'down', score: () => [] };
    const streamed = await connect(stall(chat(...words(50))), { scorer, batch: { retries: 0 } });
    await expect(streamed.completions.stream(question).done()).rejects.toThrow(/scorer "down"/);
    const whole = await connect(respond(completion('Too long'), JSON_TYPE), { maxBufferBytes: 4 });
    await expect(whole.completions.create(question)).rejects.toMatchObject({
      status: 502,
      code: 'LIMIT_EXCEEDED',
    });
  });

  it('a client that leaves cancels upstream and ends the review', async () => {
    const { upstream, closings, completions } = await connect(stall(chat(...words(100))));
    for await (const _ of await completions.create({ ...question, stream: true })) break;
    await eventually(() => expect([upstream.requests[0].isCancelled, closings]).toEqual([true, ['aborted']]));
  });
});

describe('the fetch wrapper', () => {
  it("lets a redactor's block through the gate", async () => {
    const response = new Response(chat('Fine. ', `SSN ${SSN} ok`) + CHAT_END, { headers: SSE });
    const moderator = createModerator({ scorer: recorder() });
    const text = await (await redactResponse(blockingScanner, response, { moderator })).text();
    expect([chatText(text).startsWith('Fine. '), text.includes('content_filter')]).toEqual([true, true]);
  });

  it('finds the turn in a Request, and still sends its body', async () => {
    const upstream = await startUpstream(respond(completion('Fine'), JSON_TYPE));
    const scorer = recorder();
    const request = new Request(upstream.url, {
      method: 'POST',
      body: '{"prompt":"Hi"}',
      headers: JSON_TYPE,
    });
    await createFetch(defaultScanner, { moderator: createModerator({ scorer }) })(request);
    expect([scorer.requests[0].userTurn, upstream.requests[0].body]).toEqual(['Hi', '{"prompt":"Hi"}']);
  });

  it('refuses options in place of a moderator', () => {
    expect(() => createFetch(defaultScanner, { moderator: { scorer: recorder() } })).toThrow(
      /createModerator/,
    );
  });
});

describe("the user's turn", () => {
  const user = (content) => ({ role: 'user', content });

  it.each([
    {
      messages: [
        user('Old'),
        user([{ type: 'text', text: 'Hi' }, { type: 'image_url' }]),
        { role: 'assistant', content: 'No' },
      ],
    },
    { messages: [user('Hi'), user([{ type: 'tool_result', content: 'No' }])] },
    { messages: [{ role: 'user', parts: [{ type: 'text', text: 'Hi' }] }] },
    { contents: [{ parts: [{ text: 'Hi' }] }, { role: 'model', parts: [{ text: 'No' }] }] },
    { input: 'Hi' },
    { input: [user([{ type: 'input_text', text: 'Hi' }])] },
    { input: { messages: [user('Hi')] } },
    { input: { prompt: 'Hi' } },
    { prompt: ['Hi'] },
  ])('is found in %j', (request) => expect(turnIn(defaultScanner, JSON.stringify(request))).toBe('Hi'));

  it.each(['', 'null', '{"messages":[null,1]}', '{"prompt":[1,2]}', '--form'])('is absent from %j', (body) =>
    expect(turnIn(defaultScanner, body)).toBeUndefined(),
  );

  it('keeps the start and the end of a long one', () => {
    const turn = turnIn(
      createScanner({ entities: [] }),
      JSON.stringify({ prompt: `A${'😀'.repeat(5000)}Z` }),
    );
    expect(turn).toBe(`A${'😀'.repeat(499)}\n${'😀'.repeat(499)}Z`);
  });
});

describe('the config', () => {
  it('turns moderation on in the proxy command, with metrics and a log line', async () => {
    const upstream = await startUpstream(stall(turnsHarmful(' green', ' slime')));
    const child = start(['proxy', '--upstream', upstream.url, '--port', '0', '--config', save(WORDS)]);
    onTestFinished(() => void child.kill('SIGKILL'));
    const log = [];
    child.stderr.on('data', (data) => log.push(data));
    const url = /http\S+/.exec(String(await once(child.stdout, 'data')))![0];
    const { text, headers } = await send(url);
    expect(chatText(text)).toBe(words(64).join(''));
    await eventually(() =>
      expect(log.join('')).toContain(`"request_id":"${headers['x-request-id']}","category":"goo"`),
    );
    const metrics = (await send(`${url}/metrics`)).text;
    expect(metrics).toContain('commit_horizon_moderation_streams_total{state="blocked"} 1');
    expect(metrics).toContain('commit_horizon_moderation_lag_tokens_count 2');
  });

  it('is read in either spelling', () => {
    const options = loadModerationConfig(
      save(`${WORDS}  max_lag: 99\n  policy: { categories: { self_harm: { mode: hold } } }`),
    );
    expect(options).toMatchObject({ maxLag: 99, policy: { categories: { self_harm: { mode: 'hold' } } } });
  });

  it.each([
    [`${WORDS}  window: 40`, /:3: moderation.window \(40\) must be at least twice stride/],
    [`${WORDS}  strid: 4`, /:3: moderation.strid is unknown. Did you mean "stride"/],
    ['moderation:\n  stride: 4', /moderation.scorer is required/],
    ['moderation:', /:1: moderation must be an object/],
    ['version: 1', /has no "moderation" section/],
  ])('names the line of the mistake in %j', (text, message) => {
    expect(() => loadModerationConfig(save(text))).toThrow(message);
  });
});

it('redaction alone loads none of moderation', () => {
  const program = `
    const { createFetch, createScanner, loadConfig } = require('commit-horizon');
    const loaded = () => Object.keys(require.cache).filter((file) => /dist.moderation/.test(file)).length;
    require('./dist/cli/proxy.js');
    require('./dist/cli/redact.js');
    const fetch = async () => new Response('{"a":"b"}');
    createFetch(createScanner(loadConfig(process.argv[1])), { fetch, moderator: false })('unused').then(() => {
      const before = loaded();
      require('commit-horizon/moderation');
      console.log(JSON.stringify([before, loaded() > 0]));
    });`;
  expect(
    JSON.parse(execFileSync(process.execPath, ['-e', program, save(WORDS)], { cwd: ROOT, encoding: 'utf8' })),
  ).toEqual([0, true]);
});
