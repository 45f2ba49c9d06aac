import { writeFileSync } from 'node:fs';
import { generateText, simulateReadableStream, streamText, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { describe, expect, it, vi } from 'vitest';
import { readConfig } from '../../src/config/index.js';
import { proxyPlanOf } from '../../src/config/proxy.js';
import {
  createAiSdkMiddleware,
  createFetch,
  createScanner,
  createWebTransform,
  loadConfig,
  redactIterable,
} from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { loadNer, presidioNer } from '../../src/ner/index.js';
import { BYTE_ADAPTERS, EXCHANGES, exchange, scratchPath } from '../support/adapters.js';
import {
  cursors,
  eventually,
  JSON_TYPE,
  latch,
  replay,
  respond,
  SSE,
  stall,
  startPair,
  startUpstream,
} from '../support/upstream.js';
import { CHAT_END, chat, chatText, defaultScanner, SSN } from '../support/wire.js';
import { KEY } from '../vault/support.js';
import { byList, NAME, PERSON, PLACE, redactText, standIn, startAnalyzer } from './support.js';

const STREAM = chat('Hello. Ask Yso', 'lde Marwick of ', `${PLACE}, SSN `, `${SSN}.`) + CHAT_END;
const REDACTED = 'Hello. Ask <PERSON> of <LOCATION>, SSN <US_SSN>.';
const CHAT = '/v1/chat/completions';

const completion = (content, rest = {}) =>
  JSON.stringify({ object: 'chat.completion', choices: [{ index: 0, message: { content, ...rest } }] });
const post = (...messages) => ({
  method: 'POST',
  headers: JSON_TYPE,
  body: JSON.stringify({ model: 'gpt', messages }),
});
const user = (content) => ({ role: 'user', content });

/** The option `ner` for that adapter. The proxy takes only what a config can describe. */
async function modelFor(adapter, url?) {
  const options = { url: url ?? (await startAnalyzer()).url, batching: { backoffMs: 1 } };
  return adapter === 'proxy' ? { type: 'presidio', ...options } : presidioNer(options);
}

const entitiesOf = ({ findings }) => findings.map(({ entity, direction }) => `${direction} ${entity}`);

describe.each(Object.entries(BYTE_ADAPTERS))('%s', (name, start) => {
  it('redacts a stream, and reports its names', async () => {
    const { bytes, report } = await exchange(await start(replay(STREAM), { ner: await modelFor(name) }));
    expect(chatText(bytes)).toBe(REDACTED);
    expect(entitiesOf(report)).toEqual(['response PERSON', 'response LOCATION', 'response US_SSN']);
    await cursors.freed();
  });

  it('passes a stream in shadow mode, and reports the same', async () => {
    const { bytes, report } = await exchange(
      await start(replay(STREAM), { ner: await modelFor(name), shadow: true }),
    );
    expect(String(bytes)).toBe(STREAM);
    expect([report.state, ...entitiesOf(report)]).toEqual([
      'ended',
      'response PERSON',
      'response LOCATION',
      'response US_SSN',
    ]);
    await cursors.freed();
  });

  it('ends a stream closed when the model is away, and cancels upstream', async () => {
    // It stays open, because the next server might get a port that was freed.
    const analyzer = await startUpstream((response) => response.destroy());
    const adapter = await start(stall(chat(`Ask ${NAME}. `, 'More. ')), {
      ner: await modelFor(name, analyzer.url),
    });
    const { bytes, report } = await exchange(adapter);
    expect(chatText(bytes)).toBe('');
    expect(String(bytes)).toContain('Check that it is running');
    expect(report.error.code).toBe('NER_FAILED');
    await eventually(() => expect(adapter.upstream.requests[0].isCancelled).toBe(true));
    await cursors.freed();
  });
});

describe.each(Object.entries(EXCHANGES))('%s', (name, start) => {
  const echo = (response, { body }) =>
    respond(chat(JSON.parse(body).messages.at(-1).content, ` Also ${PLACE}.`) + CHAT_END, SSE)(response);

  it('redacts a whole body, with its tool arguments', async () => {
    const call = (to) => ({
      tool_calls: [{ function: { name: 'send', arguments: JSON.stringify({ to }) } }],
    });
    const adapter = await start(respond(completion(`Ask ${NAME}.`, call(NAME)), JSON_TYPE), {
      ner: await modelFor(name),
    });
    expect(String((await exchange(adapter)).bytes)).toBe(completion('Ask <PERSON>.', call('<PERSON>')));
  });

  it.each([
    ['redact', '<LOCATION>'],
    ['patterns', PLACE],
    ['restore', PLACE],
  ])('masks the names in a request and restores them, with responses: %s', async (responses, place) => {
    const adapter = await start(echo, { ner: await modelFor(name), mask: { key: KEY, responses } });
    const { bytes, report } = await exchange(adapter, CHAT, post(user(`🙂 I am ${NAME}.`)));
    expect(adapter.upstream.requests[0].body.replace(PERSON, 'P')).toBe(post(user('🙂 I am P.')).body);
    expect(chatText(bytes)).toBe(`🙂 I am ${NAME}. Also ${place}.`);
    expect(entitiesOf(report).slice(0, 1)).toEqual(['request PERSON']);
  });

  it('refuses a request and a body that the model cannot judge, even on an allowed route', async () => {
    const ner = await modelFor(name, (await startUpstream(respond('{"error":"x"}', JSON_TYPE, 500))).url);
    for (const options of [{ mask: { key: KEY } }, {}]) {
      const adapter = await start(respond(completion(`Ask ${NAME}.`), JSON_TYPE), {
        ner,
        allowUnscanned: [CHAT],
        ...options,
      });
      const { status, bytes } = await exchange(adapter, CHAT, post(user(`I am ${NAME}.`)));
      expect([status, JSON.parse(bytes).error.code]).toEqual([503, 'NER_FAILED']);
      expect(adapter.upstream.requests).toHaveLength(options.mask ? 0 : 1);
    }
  });

  it('stops asking the model when the client leaves a request', async () => {
    const analyzer = await startUpstream(() => {});
    const adapter = await start(echo, { ner: await modelFor(name, analyzer.url), mask: { key: KEY } });
    const client = new AbortController();
    const sentences = Array.from({ length: 100 }, (_, at) => `Sentence ${at} is here. `).join('');
    const call = adapter.call(CHAT, { ...post(user(sentences)), signal: client.signal });
    await eventually(() => expect(analyzer.requests).toHaveLength(8));
    client.abort();
    await expect(call).rejects.toThrow(/abort/i);
    await eventually(() => expect(adapter.reports().map(({ state }) => state)).toEqual(['aborted']));
    expect([analyzer.requests.length, adapter.upstream.requests.length]).toEqual([8, 0]);
  });
});

describe('a conversation', () => {
  function connect(ner, mask = {}) {
    const sent: string[] = [];
    const upstream = async (_, { body }) => {
      sent.push(body);
      return new Response(completion('Noted.'), { headers: JSON_TYPE });
    };
    const send = createFetch(defaultScanner, {
      ner,
      fetch: upstream,
      mask: { key: KEY, responses: 'patterns', ...mask },
    });
    return { sent, ask: (messages) => send(`http://127.0.0.1${CHAT}`, post(...messages)) };
  }

  it('has each of its 50 turns read once, and masked the same ever after', async () => {
    const ner = standIn({ judge: (text) => (text.includes('Question 3 ') ? byList(text) : []) });
    const { sent, ask } = connect(ner);
    const messages: object[] = [];
    for (let turn = 0; turn < 50; turn++) {
      messages.push(user(`Question ${turn} is from ${NAME}`));
      await ask(messages);
      messages.push({ role: 'assistant', content: `Answer ${turn} is here` });
    }
    expect(ner.asked).toEqual(messages.slice(0, -1).map(({ content }) => content));
    for (const [turn, body] of sent.entries())
      expect(sent.at(-1).startsWith(body.slice(0, -2)), `turn ${turn}`).toBe(true);
    expect(sent.at(-1).match(PERSON)).toHaveLength(47);
  });

  it("masks a message's name, which may have no space", async () => {
    const { sent, ask } = connect(standIn());
    await ask([{ role: 'user', name: 'Ysolde_Marwick', content: `I am ${NAME}.` }]);
    expect(JSON.parse(sent[0]).messages[0].name).toMatch(new RegExp(`^${PERSON.source}$`));
  });

  it.each(['Ysolde', 'I-chen', 'Ysolde-Marwick'])(
    "asks the model about a message's name, %s",
    async (name) => {
      const ner = standIn();
      await connect(ner).ask([{ role: 'user', name, content: 'Hello.' }]);
      expect(ner.asked).toContain(`name: ${name}`);
    },
  );

  it("shares no answer with another scope's", async () => {
    const ner = standIn();
    for (const scope of ['a', 'a', 'b']) await connect(ner, { scope }).ask([user('The same words')]);
    expect(ner.asked).toHaveLength(2);
  });
});

it('gives a moderator no name, in the answer or in the turn', async () => {
  const seen: unknown[] = [];
  const score = (requests) => seen.push(...requests) && requests.map(() => ({ scores: {} }));
  const moderator = createModerator({ scorer: { name: 'none', score } });
  const adapter = await EXCHANGES.createFetch(replay(STREAM), { ner: standIn(), moderator });
  expect(chatText((await exchange(adapter, CHAT, post(user(`I am ${NAME}.`)))).bytes)).toBe(REDACTED);
  expect(seen.at(-1)).toMatchObject({ text: REDACTED, userTurn: 'I am <PERSON>.' });
});

describe('the AI SDK middleware', () => {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const finishReason = { unified: 'stop', raw: 'stop' };
  const answerTo = ({ prompt }) => `${prompt[0].content[0].text} Go to ${PLACE}.`;
  const wrap = (model, options = {}) =>
    wrapLanguageModel({
      model,
      middleware: createAiSdkMiddleware(defaultScanner, { ner: standIn(), ...options }),
    });

  it('masks a prompt, and redacts a result and a stream', async () => {
    const provider = new MockLanguageModelV3({
      doGenerate: async (params) => ({
        content: [{ type: 'text', text: answerTo(params) }],
        finishReason,
        usage,
        warnings: [],
      }),
      doStream: async (params) => {
        const deltas = answerTo(params)
          .match(/.{1,5}/g)
          .map((delta) => ({ type: 'text-delta', id: 't', delta }));
        const chunks = [
          { type: 'text-start', id: 't' },
          ...deltas,
          { type: 'text-end', id: 't' },
          { type: 'finish', finishReason, usage },
        ];
        return { stream: simulateReadableStream({ chunks }) };
      },
    });
    const call = {
      model: wrap(provider, { mask: { key: KEY, responses: 'redact' } }),
      prompt: `I am ${NAME}.`,
    };
    const expected = `I am ${NAME}. Go to <LOCATION>.`;
    expect([(await generateText(call)).text, await streamText(call).text]).toEqual([expected, expected]);
    expect(JSON.stringify([provider.doGenerateCalls, provider.doStreamCalls])).not.toContain('Marwick');
    await cursors.freed();
  });

  it("redacts a provider's error", async () => {
    const provider = new MockLanguageModelV3({
      doGenerate: () => Promise.reject(new Error(`Bad call for ${NAME}`)),
    });
    await expect(generateText({ model: wrap(provider), prompt: 'Hi' })).rejects.toThrow(
      'Bad call for <PERSON>',
    );
  });
});

describe('a model at fault', () => {
  const giving = (found) => (texts) =>
    texts.map(() => [{ entity: 'PERSON', start: 0, end: 2, score: 1, ...found }]);

  it.each([
    ['throws', () => Promise.reject(new TypeError(NAME)), 'threw TypeError. Check that it is running'],
    [
      'hangs',
      () => new Promise(() => {}),
      'did not answer within 20 ms. Check its load, or raise batching.timeoutMs',
    ],
    [
      'gives nothing',
      () => undefined,
      'gave no list of lists of findings for a batch of 1. Its find() must give',
    ],
    ['gives a flat list', () => [{}], 'gave no list of findings'],
    ['gives no entity', giving({ entity: `${NAME} ` }), 'no entity name'],
    ['gives no score', giving({ score: Number.NaN }), 'not from 0 to 1'],
    ['points past the text', giving({ end: 999 }), 'in UTF-16 units'],
    ['points into a character', giving({ end: 1 }), 'in UTF-16 units'],
  ])('that %s ends the stream closed, with the remedy', async (_, find, message) => {
    const ner = { find, batching: { timeoutMs: 20, backoffMs: 1 } };
    const error = await redactIterable(defaultScanner, [`🙂 ${NAME}. `], { ner })
      .next()
      .catch((thrown) => thrown);
    expect([error.code, error.message]).toEqual(['NER_FAILED', expect.stringContaining(message)]);
    expect(error.message).not.toContain('Marwick');
  });

  it('ends only the exchange whose text it fails on', async () => {
    const judge = (text) => (text.includes('poison') ? undefined : byList(text));
    const ner = standIn({ judge, batching: { maxWaitMs: 10 } });
    const results = await Promise.allSettled([redactText('poison', { ner }), redactText(NAME, { ner })]);
    expect(results).toMatchObject([{ reason: { code: 'NER_FAILED' } }, { value: '<PERSON>' }]);
  });

  it('refuses an exchange past maxQueued', async () => {
    const { open, opened } = latch();
    const ner = { find: (texts) => opened.then(() => texts.map(byList)), batching: { maxQueued: 1 } };
    const first = redactText(NAME, { ner });
    await expect(redactText(PLACE, { ner })).rejects.toMatchObject({
      code: 'NER_FAILED',
      message: expect.stringContaining('maxQueued'),
    });
    open();
    expect(await first).toBe('<PERSON>');
  });

  it.each([
    [Promise.resolve(), 'await localNer()'],
    [{}, 'no method find'],
    [{ find() {}, batching: { timeout: 1 } }, 'timeoutMs'],
  ])('is refused at once: %#', (ner, message) => {
    expect(() => createWebTransform(defaultScanner, { ner })).toThrow(message);
  });
});

describe('presidioNer', () => {
  it('turns code points into UTF-16 units, and asks only for names and places', async () => {
    const { url, requests } = await startAnalyzer();
    const text = `🙂🙂 é 李小龙 and ${NAME}`;
    expect(await presidioNer({ url }).find([text, ''])).toEqual([byList(text), []]);
    expect(requests.map((each) => [each.url, JSON.parse(each.body)])).toEqual([
      ['/analyze', { text, language: 'en', entities: ['PERSON', 'LOCATION'], score_threshold: 0.5 }],
    ]);
  });

  it.each(['{}', '[null]', '[{"entity_type":"PERSON","start":0,"end":99,"score":1}]', '<html>'])(
    'refuses the reply %s',
    async (reply) => {
      const { url } = await startUpstream(respond(reply));
      await expect(presidioNer({ url }).find(['Hi'])).rejects.toMatchObject({
        code: 'NER_FAILED',
        message: expect.stringContaining('format'),
      });
    },
  );
});

describe('a config file', () => {
  async function save(text) {
    const path = await scratchPath('config.yaml');
    writeFileSync(path, text);
    return path;
  }

  it('gives each route its model', async () => {
    const path = await save(`ner: { type: local, min_score: 0.7 }
proxy:
  upstream: http://127.0.0.1:1
  routes:
    - { prefix: /off, ner: off }
    - { prefix: /own, ner: { type: presidio, url: 'http://127.0.0.1:2' } }
`);
    expect((await proxyPlanOf(readConfig(path), {}, {})).routes.map(({ ner }) => ner)).toEqual([
      undefined,
      { type: 'presidio', url: 'http://127.0.0.1:2' },
      { type: 'local', minScore: 0.7 },
    ]);
  });

  it.each([
    ['ner:\n', 'ner'],
    ['ner: { type: presidio }', 'url'],
    ['ner:\n  type: local\n  modle: x', ':3'],
    ['version: 1', 'has no "ner" section'],
  ])('with a mistake is refused: %j', async (text, message) => {
    await expect(loadNer(await save(text))).rejects.toMatchObject({
      code: 'INVALID_CONFIG',
      message: expect.stringContaining(message),
    });
  });

  it("gives its model to the scanner's adapters, unless they switch it off", async () => {
    const path = await save(`ner: { type: presidio, url: '${(await startAnalyzer()).url}' }`);
    const scanner = createScanner(loadConfig(path));
    expect(await redactText(NAME, { scanner, ner: undefined })).toBe('<PERSON>');
    expect(await redactText(NAME, { scanner, ner: await loadNer(path) })).toBe('<PERSON>');
    expect(await redactText(NAME, { scanner, ner: false })).toBe(NAME);
  });

  it('lets no text pass if its model does not load', async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const scanner = createScanner(loadConfig(await save(`ner: { type: local, model: '${__dirname}' }`)));
    await expect(redactText(NAME, { scanner, ner: undefined })).rejects.toMatchObject({ code: 'NER_FAILED' });
    expect(warn).toHaveBeenCalledOnce();
    warn.mockRestore();
  });

  it("keeps the model's cache over a reload", async () => {
    const analyzer = await startAnalyzer();
    const ner = { type: 'presidio', url: analyzer.url };
    const { proxy, url, upstream } = await startPair(respond(completion(NAME), JSON_TYPE), { ner });
    await (await fetch(url)).text();
    await proxy.reload(() => ({
      routes: [{ prefix: '', scanner: {}, upstream: upstream.url, ner: { ...ner } }],
    }));
    expect(await (await fetch(url)).text()).toBe(completion('<PERSON>'));
    expect(analyzer.requests).toHaveLength(1);
  });
});
