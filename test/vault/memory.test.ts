import { setTimeout as sleep } from 'node:timers/promises';
import { streamText, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { describe, expect, it } from 'vitest';
import { createAiSdkMiddleware, createFetch, createScanner } from '../../src/index.js';
import { MemoryStore } from '../../src/vault/stores/memory.js';
import { startPair } from '../support/upstream.js';
import { defaultScanner, SSN } from '../support/wire.js';
import { ask, readOf, signingProvider } from './signing.js';
import { EMAIL, KEY, PLACEHOLDERS } from './support.js';

const user = (content) => ({ role: 'user', content });
const thinking = (text) => ({ type: 'thinking', thinking: text });
const text = (own) => ({ type: 'text', text: own });
const call = (input) => ({ type: 'tool_use', id: 'toolu_1', name: 'write', input });
const placeholdersIn = (request) => JSON.stringify(request).match(PLACEHOLDERS) ?? [];

function start(answer, { mask = {}, scanner = defaultScanner, ...options } = {}) {
  const provider = signingProvider(answer);
  const fetch = createFetch(scanner, {
    fetch: provider,
    ...(mask && { mask: { key: KEY, ...mask } }),
    ...options,
  });
  return { fetch, sent: () => provider.requests.at(-1).messages.map(readOf).join() };
}

describe.each([false, true])('streamed: %s', (stream) => {
  describe.each([
    ['with mask', {}],
    ['without mask', false],
  ])('a signed turn, %s,', (_, mask) => {
    const LIST = Array.from({ length: 6 }, (_, at) => `nora${at}@kelt.org`).join(', ');

    it.each([
      ['one value in its thinking', [thinking('Ask user@example.com.'), text('Done.')]],
      ['values that look alike once redacted', [thinking(LIST), text(`${SSN} and ${LIST}`)]],
      ['a number in a call', [thinking('Hm.'), call({ card: 4929182736455011 })]],
      ['a number in an answer that is JSON', [thinking('Hm.'), text('{"card":4929182736455011}')]],
      [
        'a replacement that the model wrote itself',
        [thinking('<EMAIL_ADDRESS> is a mark'), text('To nora@kelt.org')],
      ],
      [
        'one field in an answer and in a call',
        [
          thinking('Hm.'),
          text('{"to":"nora@kelt.org"}'),
          call({ to: 'nora2@kelt.org', cc: 'nora3@kelt.org' }),
        ],
      ],
      [
        'a value before a call, and a sentence after it',
        [thinking('Mail nora@kelt.org.'), call({ a: 1 }), thinking('Then check.')],
      ],
      [
        'one text that only starts like an edited one',
        [thinking('nora@kelt.org is one'), text('<EMAIL_ADDRESS> is a mark')],
      ],
      ['a value in a call', [thinking('Hm.'), call({ to: 'nora@kelt.org', body: `It is ${SSN}` })]],
      ['a value in an answer that is JSON', [thinking('Hm.'), text(`{"a":"${SSN}","b":["nora@kelt.org"]}`)]],
    ])('goes back as it was written, with %s', async (_, blocks) => {
      for (const operator of ['replace', 'mask']) {
        const scanner = createScanner({ operators: { DEFAULT: operator } });
        const { fetch } = start(() => structuredClone(blocks), {
          mask,
          scanner,
          tools: stream ? 'stream' : 'hold',
        });
        const messages = [user(`Hi ${operator} ${stream}`)];
        const content = await ask(fetch, messages, stream);
        expect(JSON.stringify(content)).not.toMatch(/user@example|nora\d?@|412-55/);
        await expect(
          ask(fetch, [...messages, { role: 'assistant', content }, user('Go on')], stream),
        ).resolves.toBeDefined();
      }
    });
  });

  it('gives a text nothing of a response whose signature it lacks', async () => {
    const { fetch, sent } = start(() => [thinking(`It is ${SSN}`), text(`It is ${SSN}`)]);
    const [, answer] = await ask(fetch, [user('Hi')], stream);
    await ask(fetch, [user('Hi'), { role: 'assistant', content: [answer] }, user('Go on')], stream);
    expect(sent()).not.toContain(SSN);
  });

  it.each([
    [{}, false],
    [{ allow: ['Gx7lantern44'] }, true],
    [{ operators: { PASSWORD: 'keep' } }, true],
  ])('asks the policy of today, %j, about a remembered value', async (options, isLeft) => {
    const mask = { store: new MemoryStore() };
    const answer = (request) => [text(`Use ${placeholdersIn(request)[0]} there.`)];
    await ask(start(answer, { mask }).fetch, [user('password: Gx7lantern44')], stream);
    const { fetch, sent } = start(answer, { mask, scanner: createScanner(options) });
    await ask(fetch, [user('So far: Gx7lantern44 worked.')], stream);
    expect(sent().includes('Gx7lantern44')).toBe(isLeft);
  });

  it('masks a plain word where we restored it, and nowhere else', async () => {
    const { fetch, sent } = start((request) => {
      const [placeholder] = placeholdersIn(request);
      return [
        text(`The app now signs in with ${placeholder}, so run npm test.`),
        call({ it: placeholder, script: 'test' }),
      ];
    });
    const content = await ask(fetch, [user('DB_PASSWORD=test')], stream);
    expect(content).toMatchObject([
      text('The app now signs in with test, so run npm test.'),
      { input: { it: 'test' } },
    ]);
    await ask(
      fetch,
      [user(`So far: ${content[0].text}`), { role: 'assistant', content }, user('test')],
      stream,
    );
    const prose = 'The app now signs in with *, so run npm test.';
    expect(sent().replace(PLACEHOLDERS, '*')).toBe(
      `["So far: ${prose}"],["${prose}",{"it":"*","script":"test"}],["test"]`,
    );
  });

  it.each([
    [
      'in pieces',
      'Sure, I have noted * for you.',
      (own) => [own.slice(0, 13), own.slice(13)].map((content) => ({ role: 'assistant', content })),
    ],
    ['in a transcript', 'Noted: *.', (own) => [user(`AI: ${own}`)]],
    ['at the start of a summary', '* was given.', (own) => [user(`Here is a summary:\n\n${own}`)]],
  ])('masks a restored word that comes back %s', async (_, answer, turnsOf) => {
    const { fetch, sent } = start((request) => [text(answer.replace('*', placeholdersIn(request)[0]))]);
    const [block] = await ask(fetch, [user('password: swordfish')], stream);
    expect(block.text).toContain('swordfish');
    await ask(fetch, turnsOf(block.text), stream);
    expect(sent()).not.toContain('swordfish');
  });

  it.each(['my-project', 'PostgreSQL', '12345678'])(
    "keeps the password %s from no other conversation's answer",
    async (value) => {
      const { fetch } = start(({ messages }) => [text(messages[0].content)]);
      await ask(fetch, [user(`DB_PASSWORD=${value}`)], stream);
      const system = { role: 'system', content: `Work in /home/me/${value}` };
      expect(await ask(fetch, [system, user('Where?')], stream)).toMatchObject([text(system.content)]);
    },
  );

  it('withholds a remembered password that only the system prompt has', async () => {
    const { fetch } = start(({ messages }) => [text(messages[0].content)]);
    const answerTo = (content) => ask(fetch, [{ role: 'system', content }, user('Hi')], stream);
    await answerTo('password: Zq8vLm2xTr');
    expect(await answerTo('Use Zq8vLm2xTr to log in')).toMatchObject([text('Use <PASSWORD> to log in')]);
  });

  it('gives no tool a placeholder that only signed thinking still has', async () => {
    let placeholder: string | undefined;
    const provider = signingProvider((request) => {
      placeholder ??= placeholdersIn(request)[0];
      return request.messages.length === 1 ? [thinking(`Write ${placeholder}`)] : [call({ to: placeholder })];
    });
    const withoutSignatures = async (url, init) => {
      const body = (await new Request(url, init).text()).replace(/,"signature":"[^"]*"/, '');
      return provider(url, { ...init, body });
    };
    const fetch = createFetch(defaultScanner, { fetch: withoutSignatures, mask: { key: KEY } });
    const content = await ask(fetch, [user(`Mail ${EMAIL}`)], stream);
    expect(content[0].thinking).toBe(`Write ${placeholder}`);
    const trimmed = [user('(trimmed)'), { role: 'assistant', content }, user('Go on')];
    await expect(ask(fetch, trimmed, stream)).rejects.toThrow(/stands for no value/);
  });

  it('restores no remembered value that the request lacks', async () => {
    let placeholder: string | undefined;
    const { fetch } = start((request) => {
      placeholder ??= placeholdersIn(request)[0];
      return [text(`It is ${placeholder}`)];
    });
    await ask(fetch, [user('DB_PASSWORD=Tr4vel9Kite')], stream);
    expect(await ask(fetch, [user('What is it?')], stream)).toMatchObject([text('It is <URL_PASSWORD>')]);
  });

  it('lets no restored value out that the store has not taken', async () => {
    const store = new MemoryStore();
    store.append = () => Promise.reject(new Error('down'));
    const stops = [];
    const { fetch } = start((request) => [text(`It is ${placeholdersIn(request)[0]}`)], {
      mask: { store },
      onStop: ({ code }) => stops.push(code),
    });
    await expect(ask(fetch, [user('DB_PASSWORD=test')], stream)).rejects.toThrow();
    expect(stops).toEqual(['STORE_FAILED']);
  });
});

it('sends nothing once the log of its scope is damaged, and names the record', async () => {
  const records = new Map();
  const store = {
    get: async (name) => records.get(name),
    set: async (name, value) => records.set(name, value),
  };
  await ask(start(() => [text('Ok')], { mask: { store } }).fetch, [user('DB_PASSWORD=Tr4vel9Kite')]);
  const [[name, log]] = records;
  records.set(name, log.replace(/.{4}(?=.{8}$)/, 'AAAA'));
  await expect(ask(start(() => [], { mask: { store } }).fetch, [user('Tr4vel9Kite')])).rejects.toMatchObject({
    status: 503,
    message: expect.stringContaining(`delete ${name}`),
  });
});

it('keeps a value that is still in use when the log of its scope is cut', async () => {
  const { fetch, sent } = start(() => [text('Ok')]);
  await ask(fetch, [user('DB_PASSWORD=Tr4vel9Kite')]);
  for (let round = 0; round < 12; round++) {
    const many = Array.from({ length: 60 }, (_, at) =>
      `DB_PASSWORD=Xk${round}y${at}z${'9Q'.repeat(900)}`.slice(0, 140),
    );
    for (let part = 0; part < 8; part++)
      await ask(fetch, [user(many.map((line) => `${line}${part}`).join('\n'))]);
    await ask(fetch, [user(`Round ${round}: try Tr4vel9Kite`)]);
    expect(sent()).not.toContain('Tr4vel9Kite');
  }
});

it('keeps a turn masked whose value the log has lost and learned again', async () => {
  const records = new Map();
  const store = {
    get: async (name) => records.get(name),
    set: async (name, value) => records.set(name, value),
  };
  const replica = () => start(() => [text('Ok')], { mask: { store } });
  const [first, label, bare] = [replica(), user('DB_PASSWORD=Tr4vel9Kite'), user('Try Tr4vel9Kite again')];
  await ask(first.fetch, [label]);
  const [log] = records.keys();
  await ask(first.fetch, [bare]);
  const masked = first.sent();
  expect(masked).not.toContain('Tr4vel9Kite');
  records.delete(log);
  await sleep(2);
  await ask(first.fetch, [label]);
  for (const { fetch, sent } of [first, replica()]) {
    await ask(fetch, [bare]);
    expect(sent()).toBe(masked);
  }
});

it('gives a signed turn back through a proxy with no mask', async () => {
  const provider = signingProvider(() => [thinking('Ask user@example.com.'), text('Done.')]);
  const { url } = await startPair(async (response, { body }) => {
    const answer = await provider('http://127.0.0.1', { method: 'POST', body });
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  const content = await ask(fetch, [user('Hi')], true, {}, url);
  expect(content[0].thinking).toBe('Ask <EMAIL_ADDRESS>.');
  await expect(
    ask(fetch, [user('Hi'), { role: 'assistant', content }, user('More')], true, {}, url),
  ).resolves.toHaveLength(2);
});

it.each([{ mask: { key: KEY } }, {}])(
  'gives signed reasoning back through the AI SDK, with %j',
  async (options) => {
    const prompts = [];
    const providerMetadata = { anthropic: { signature: `Signature${JSON.stringify(options).length}` } };
    const model = wrapLanguageModel({
      middleware: createAiSdkMiddleware(defaultScanner, options),
      model: new MockLanguageModelV3({
        async doStream({ prompt }) {
          prompts.push(prompt);
          const parts = [
            { type: 'reasoning-start', id: '0' },
            { type: 'reasoning-delta', id: '0', delta: `Ask ${EMAIL}.` },
            { type: 'reasoning-delta', id: '0', delta: '', providerMetadata },
            { type: 'reasoning-end', id: '0' },
            {
              type: 'finish',
              finishReason: { unified: 'stop' },
              usage: { inputTokens: {}, outputTokens: {} },
            },
          ];
          return { stream: ReadableStream.from(parts) };
        },
      }),
    });
    const { messages } = await streamText({ model, prompt: 'Hi' }).response;
    expect(messages[0].content[0].text).toBe('Ask <EMAIL_ADDRESS>.');
    await streamText({ model, messages: [user('Hi'), ...messages, user('More')] }).response;
    expect(prompts[1][1].content[0].text).toBe(`Ask ${EMAIL}.`);
  },
);
