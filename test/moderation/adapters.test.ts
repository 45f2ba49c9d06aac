import { Readable } from 'node:stream';
import { generateText, streamText, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { describe, expect, it } from 'vitest';
import {
  createAiSdkMiddleware,
  createAwsPlugin,
  createFetch,
  createNodeTransform,
  createScanner,
  createWebTransform,
  loadConfig,
  redactIterable,
  redactResponse,
} from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { cli } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { readAll } from '../support/adapters.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import { eventually, JSON_TYPE, SSE } from '../support/upstream.js';
import { blockingScanner, CHAT_END, chat, chatText, defaultScanner, SSN, typedSse } from '../support/wire.js';
import { EMAIL, KEY, PLACEHOLDERS } from '../vault/support.js';
import { byWords } from './engine-support.js';

const save = scratchFiles();
const WORDS = 'moderation:\n  scorer: { type: words, libraries: [{ name: goo, words: [slime] }] }\n';
const configured = () => createScanner({ ...loadConfig(save(WORDS)) }).with({});
const words = (count) => Array(count).fill(' abc');
const HARMFUL = [...words(100), ' SL', 'IME', ...words(400)];
const ENDING = {
  finishReason: { unified: 'stop', raw: 'stop' },
  usage: { inputTokens: {}, outputTokens: {} },
};

function recording() {
  const requests = [];
  const score = (batch) => batch.map((request) => requests.push(request) && byWords(request));
  return { requests, moderator: createModerator({ scorer: { name: 'recorder', score } }) };
}

const bytesOf = (pieces) =>
  [...pieces.map((piece) => chat(piece)), CHAT_END].map((frame) => Buffer.from(frame));
const responseOf = (pieces) => new Response(ReadableStream.from(bytesOf(pieces)), { headers: SSE });

async function readChat(chunks) {
  const text = String((await readAll(chunks)).bytes);
  return { text: chatText(text), isBlocked: text.includes('content_filter') };
}

/** `answer` gives the pieces for a call's parameters. */
const modelOf = (scanner, options, answer) =>
  wrapLanguageModel({
    middleware: createAiSdkMiddleware(scanner, options),
    model: new MockLanguageModelV3({
      doGenerate: async (call) => ({
        content: [{ type: 'text', text: answer(call).join('') }],
        warnings: [],
        ...ENDING,
      }),
      doStream: async (call) => ({
        stream: ReadableStream.from([
          { type: 'stream-start', warnings: [] },
          { type: 'text-start', id: '0' },
          ...answer(call).map((delta) => ({ type: 'text-delta', id: '0', delta })),
          { type: 'text-end', id: '0' },
          { type: 'finish', ...ENDING },
        ]),
      }),
    }),
  });

const aiSdk = (run) => async (scanner, options, pieces) => {
  const result = await run({ model: modelOf(scanner, options, () => pieces), prompt: 'Hi' });
  return { text: await result.text, isBlocked: (await result.finishReason) === 'content-filter' };
};

const WITH_VAULT = {
  redactResponse: async (scanner, options, pieces) =>
    readChat((await redactResponse(scanner, responseOf(pieces), options)).body),
  createWebTransform: (scanner, options, pieces) =>
    readChat(responseOf(pieces).body.pipeThrough(createWebTransform(scanner, options))),
  createNodeTransform: (scanner, options, pieces) =>
    readChat(Readable.from(bytesOf(pieces)).pipe(createNodeTransform(scanner, options))),
  async redactIterable(scanner, options, pieces) {
    let text = '';
    try {
      for await (const piece of redactIterable(scanner, pieces, options)) text += piece;
      return { text, isBlocked: false };
    } catch ({ code }) {
      return { text, isBlocked: code === 'BLOCKED' };
    }
  },
};

const ADAPTERS = {
  ...WITH_VAULT,
  createFetch: async (scanner, options, pieces) =>
    readChat((await createFetch(scanner, { ...options, fetch: async () => responseOf(pieces) })('/')).body),
  streamText: aiSdk((call) => streamText({ ...call, onError() {} })),
  generateText: aiSdk(generateText),
};

describe.each(Object.entries(ADAPTERS))('%s', (name, run) => {
  it("applies the moderation of its scanner's config", async () => {
    const reports = [];
    const { text, isBlocked } = await run(configured(), { onReport: (each) => reports.push(each) }, HARMFUL);
    expect([isBlocked, text.includes('SL'), text === '']).toEqual([true, false, name === 'generateText']);
    await eventually(() => expect(reports).toMatchObject([{ state: 'blocked' }]));
  });

  it.each([[[]], [['Hi']], [[...words(400), ` ${SSN}`]]])(
    'passes clean text %#, redacted',
    async (pieces) => {
      const { requests, moderator } = recording();
      const text = pieces.join('').replace(SSN, '<US_SSN>');
      expect(await run(defaultScanner, { moderator }, pieces)).toEqual({ text, isBlocked: false });
      expect(JSON.stringify(requests)).not.toContain(SSN);
    },
  );

  it('switches it off with false', async () => {
    expect((await run(configured(), { moderator: false }, HARMFUL)).text).toBe(HARMFUL.join(''));
  });

  it('only reports it in shadow mode', async () => {
    const reports = [];
    const options = { shadow: true, onReport: (each) => reports.push(each) };
    expect((await run(configured(), options, HARMFUL)).text).toBe(HARMFUL.join(''));
    await eventually(() => expect(reports).toMatchObject([{ state: 'blocked' }]));
  });

  it('ends as blocked when redaction blocks', async () => {
    const { text, isBlocked } = await run(blockingScanner, { moderator: recording().moderator }, [
      `SSN ${SSN} `,
      ...words(9),
    ]);
    expect([isBlocked, text.includes('412')]).toEqual([true, false]);
  });

  it("keeps a model's names from the scorers", async () => {
    const { requests, moderator } = recording();
    const find = async (texts) =>
      texts.map((text) =>
        Array.from(text.matchAll(/Ada/g), ({ index }) => ({
          entity: 'PERSON',
          start: index,
          end: index + 3,
          score: 1,
        })),
      );
    const { text } = await run(defaultScanner, { moderator, ner: { find } }, ['Ask A', 'da now. ', 'Bye.']);
    expect([text, JSON.stringify(requests).includes('Ada')]).toEqual(['Ask <PERSON> now. Bye.', false]);
  });

  it('gives out nothing if the scorer fails', async () => {
    const scorer = { name: 'broken', score: () => Promise.reject(new Error('down')) };
    const moderator = createModerator({ scorer, batch: { retries: 0 } });
    const { text } = await run(defaultScanner, { moderator }, words(99)).catch(() => ({ text: '' }));
    expect(text).toBe('');
  });
});

it.each(
  Object.entries({
    createWebTransform: (scanner, source) =>
      ReadableStream.from(source).pipeThrough(createWebTransform(scanner)),
    createNodeTransform: (scanner, source) => Readable.from(source).pipe(createNodeTransform(scanner)),
    redactIterable,
  }),
)('%s cancels generation on a block', async (name, open) => {
  let isCancelled = false;
  async function* endless() {
    try {
      for (;;) yield name === 'redactIterable' ? ' SLIME' : Buffer.from(chat(' SLIME'));
    } finally {
      isCancelled = true;
    }
  }
  await readAll(open(configured(), endless()));
  await eventually(() => expect(isCancelled).toBe(true));
});

describe('scorers read placeholders, and the client its values', () => {
  it.each(Object.entries(WITH_VAULT))('%s', async (_, run) => {
    const { requests, moderator } = recording();
    const vault = defaultScanner.vault({ key: KEY });
    const placeholder = vault.mask(EMAIL);
    const { text } = await run(defaultScanner, { moderator, vault, userTurn: 'Who?' }, [
      'To ',
      ...placeholder,
    ]);
    expect([text, requests.at(-1)]).toMatchObject([
      `To ${EMAIL}`,
      { text: `To ${placeholder}`, userTurn: 'Who?' },
    ]);
  });

  it.each([streamText, generateText])('the AI SDK %#', async (run) => {
    const { requests, moderator } = recording();
    const echo = ({ prompt }) => ['To ', ...JSON.stringify(prompt).match(PLACEHOLDERS)[0]];
    const model = modelOf(defaultScanner, { moderator, mask: { key: KEY } }, echo);
    expect(await (await run({ model, prompt: `I am ${EMAIL}` })).text).toBe(`To ${EMAIL}`);
    expect(requests.at(-1).userTurn).toMatch(/^I am /);
    expect(JSON.stringify(requests)).not.toContain(EMAIL);
  });
});

describe('signed thinking, which a vault leaves unedited,', () => {
  const thinking = (...pieces) =>
    typedSse(
      { type: 'message_start', message: { type: 'message', role: 'assistant', content: [] } },
      { type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } },
      ...pieces.map((text) => ({
        type: 'content_block_delta',
        index: 0,
        delta: { type: 'thinking_delta', thinking: text },
      })),
      { type: 'content_block_stop', index: 0 },
      { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
      { type: 'message_stop' },
    );
  const through = async (stream) => {
    const fetch = async () => new Response(stream, { headers: SSE });
    const init = { method: 'POST', headers: JSON_TYPE, body: '{"messages":[]}' };
    return (await createFetch(configured(), { fetch, mask: { key: KEY } })('/v1/messages', init)).text();
  };

  it('is gated', async () => {
    const text = await through(thinking(...HARMFUL));
    expect([text.includes('SL'), text.includes('"refusal"')]).toEqual([false, true]);
  });

  it('leaves byte for byte if it passes', async () => {
    expect(await through(thinking(...words(200)))).toBe(thinking(...words(200)));
  });
});

it("a mistake in the config's section throws when an adapter is made", () => {
  const scanner = createScanner(loadConfig(save(`${WORDS}  strid: 4`)));
  for (const create of [createFetch, createAwsPlugin, createWebTransform, createAiSdkMiddleware])
    expect(() => create(scanner)).toThrow(/:3: moderation.strid is unknown/);
});

it('the command redact, which cannot moderate, says what to pass', async () => {
  const args = ['redact', '--format', 'text', '--config', save(WORDS), save(SSN, 'input.txt')];
  expect(await cli(args)).toMatchObject({ stdout: '', stderr: expect.stringContaining('--no-moderation') });
  expect(await cli([...args, '--no-moderation'])).toMatchObject({ stdout: '<US_SSN>' });
});

describeCorpus('recorded streams', () => {
  it('leave a gate behind a vault as they leave the vault alone', { timeout: 120_000 }, async () => {
    const moderator = createModerator({
      scorer: { name: 'none', score: (batch) => batch.map(byWords) },
      batch: { maxWaitMs: 0 },
    });
    for (const { name, bytes } of recordings()) {
      const through = async (options) => {
        const transform = createWebTransform(defaultScanner, {
          vault: defaultScanner.vault({ key: KEY }),
          ...options,
        });
        return String((await readAll(new Response(bytes).body.pipeThrough(transform))).bytes);
      };
      expect(await through({ moderator }), name).toBe(await through({}));
    }
  });
});
