import {
  APICallError,
  generateText,
  InvalidResponseDataError,
  jsonSchema,
  streamText,
  wrapLanguageModel,
} from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { describe, expect, it } from 'vitest';
import { createAiSdkMiddleware, createScanner } from '../../src/index.js';
import { cursors, eventually } from '../support/upstream.js';
import { blockingScanner, CARD, defaultScanner, SSN } from '../support/wire.js';

const ENDING = {
  finishReason: { unified: 'stop', raw: 'stop' },
  usage: { inputTokens: {}, outputTokens: {} },
};
const FINISH = { type: 'finish', ...ENDING };
const PIECES = ['SSN 412-', '55-', '7301.'];
const LOGPROBS = { openai: { responseId: 'r', logprobs: PIECES.map((token) => ({ token })) } };
const tools = { save: { inputSchema: jsonSchema({ type: 'object' }) } };

const part = (kind, id, deltas, extra = {}) => [
  { type: `${kind}-start`, id, ...extra },
  ...deltas.map((delta) => ({ type: `${kind}-delta`, id, delta })),
  { type: `${kind}-end`, id },
];
const toolCall = (id, deltas) => [
  ...part('tool-input', id, deltas, { toolName: 'save' }),
  { type: 'tool-call', toolCallId: id, toolName: 'save', input: deltas.join('') },
];

/** The SDK's own timings have any digits. */
const withoutTimes = (value) =>
  JSON.stringify(value, (key, each) => (key === 'performance' ? undefined : each));

function wrap(mock, { scanner = defaultScanner, ...options } = {}) {
  return wrapLanguageModel({
    model: new MockLanguageModelV3(mock),
    middleware: createAiSdkMiddleware(scanner, options),
  });
}

function streaming(parts, { staysOpen = false, ...options } = {}) {
  const upstream = { isCancelled: false };
  const stream = new ReadableStream({
    start(controller) {
      for (const each of parts) controller.enqueue(each);
      if (!staysOpen) controller.close();
    },
    cancel() {
      upstream.isCancelled = true;
    },
  });
  return { upstream, model: wrap({ doStream: { stream } }, options) };
}

async function partsOut(parts, options?) {
  const output = [];
  for await (const each of (await streaming(parts, options).model.doStream({ prompt: [] })).stream)
    output.push(each);
  return output;
}

describe('wrapStream', () => {
  it('passes clean parts as they are', async () => {
    const parts = [
      { type: 'stream-start', warnings: [] },
      { type: 'response-metadata', timestamp: new Date(0) },
      ...part('reasoning', 'r', ['Let me', ' see']),
      ...part('text', 't', ['Hello', ' there']),
      ...toolCall('c', ['{"a":', '1}']),
      { ...FINISH, providerMetadata: { openai: { logprobs: [{ token: 'Hello' }] } } },
    ];
    expect(await partsOut(parts)).toEqual(parts);
  });

  it('redacts text, reasoning and tool input for streamText', async () => {
    const findings = [];
    const input = ['{"ssn":"412-55-730', '\\u0031","card":', `${CARD}}`];
    const parts = [
      ...part('reasoning', '0', PIECES),
      ...part('text', '0', PIECES),
      ...toolCall('c', input),
      FINISH,
    ];
    const { model } = streaming(parts, { onFinding: ({ entity }) => findings.push(entity) });
    const result = streamText({ model, tools, prompt: 'Hi' });
    let everything = '';
    for await (const each of result.fullStream) everything += withoutTimes(each);
    expect([await result.text, await result.reasoningText]).toEqual(['SSN <US_SSN>.', 'SSN <US_SSN>.']);
    expect((await result.toolCalls)[0].input).toEqual({ ssn: '<US_SSN>', card: '<CREDIT_CARD>' });
    expect(everything).not.toMatch(/412-|7301|4929/);
    expect(findings).toEqual(['US_SSN', 'US_SSN', 'US_SSN', 'CREDIT_CARD']);
  });

  it('finds a value that citations cut into several parts, and keeps interleaved parts apart', async () => {
    const source = { type: 'source', sourceType: 'url', id: 's', url: 'https://example.com/' };
    const cited = await partsOut([
      ...part('text', 'a', ['412-55']),
      source,
      ...part('text', 'b', ['-7301']),
      FINISH,
    ]);
    expect(cited.flatMap(({ delta }) => delta ?? [])).toEqual(['<US_SSN>', '']);
    const [a, b] = [part('text', 'a', ['412-55', '-7301']), part('text', 'b', ['one', 'two'])];
    const mixed = await partsOut(a.flatMap((each, at) => [each, b[at]]));
    expect(mixed.flatMap(({ delta }) => delta ?? [])).toEqual(['<US_SSN>', 'one', '', 'two']);
  });

  it('closes the side doors', async () => {
    const repeat = (text) => ({ router: { reasoning_details: [{ text }] } });
    const output = await partsOut([
      { type: 'raw', rawValue: { content: '412-' } },
      { type: 'reasoning-start', id: 'r', providerMetadata: repeat(PIECES[0]) },
      ...PIECES.map((delta) => ({
        type: 'reasoning-delta',
        id: 'r',
        delta,
        providerMetadata: repeat(delta),
      })),
      { type: 'reasoning-end', id: 'r', providerMetadata: { anthropic: { signature: CARD } } },
      { type: 'tool-call', toolCallId: 'c', toolName: 'save', input: `{"a":"${SSN}"}` },
      { type: 'tool-result', toolCallId: 'c', toolName: 'save', result: { id: SSN } },
      { type: 'source', sourceType: 'url', id: 's', url: 'https://example.com/', title: SSN },
      { type: 'file', mediaType: 'text/csv', data: btoa(SSN) },
      { type: 'error', error: new Error(`No ${SSN}`, { cause: { text: SSN } }) },
      { type: 'tool-input-delta', id: 'unfinished', delta: `{"a":"${SSN}` },
      { ...FINISH, providerMetadata: LOGPROBS },
    ]);
    const byType = Object.fromEntries(output.map((each) => [each.type, each]));
    const { message, stack, cause } = byType.error.error;
    expect(JSON.stringify([output, stack])).not.toMatch(/412-|55-|7301/);
    expect([message, cause, atob(byType.file.data.data ?? byType.file.data)]).toEqual([
      'No <US_SSN>',
      { text: '<US_SSN>' },
      '<US_SSN>',
    ]);
    expect(byType['reasoning-end'].providerMetadata.anthropic.signature).toBe(CARD);
    expect(byType.finish.providerMetadata).toEqual({ openai: { responseId: 'r' } });
  });

  it('keeps dates and bytes beside a redacted key, and scans past a long token', async () => {
    const rest = { when: new Date(0), bytes: Uint8Array.of(1), image: 'A'.repeat(70_000) };
    const result = (key, value) => ({
      type: 'tool-result',
      toolCallId: 'c',
      toolName: 'save',
      result: { ...rest, log: `${rest.image} ${value}`, [key]: 1 },
    });
    expect(await partsOut([result('ana@norvale.com', SSN)])).toEqual([result('<EMAIL_ADDRESS>', '<US_SSN>')]);
  });

  describe('when the provider fails its stream', () => {
    async function failure(thrown, options?) {
      const parts = part('text', 't', ['SSN ', '412-55']).slice(0, -1);
      const stream = new ReadableStream({
        pull: (controller) =>
          parts.length > 0 ? controller.enqueue(parts.shift()) : controller.error(thrown),
      });
      let text = '';
      try {
        for await (const { delta = '' } of (
          await wrap({ doStream: { stream } }, options).doStream({ prompt: [] })
        ).stream)
          text += delta;
      } catch (error) {
        await cursors.freed();
        return { text, error };
      }
    }

    it('redacts the error, and drops held text', async () => {
      const { text, error } = await failure(new InvalidResponseDataError({ data: { arguments: SSN } }));
      expect(InvalidResponseDataError.isInstance(error)).toBe(true);
      expect([text, error.data]).toEqual(['SSN ', { arguments: '<US_SSN>' }]);
      expect(error.message + error.stack).not.toContain(SSN);
    });

    it('passes an abort on as it is, whatever its stack matches', async () => {
      const scanner = createScanner({ recognizers: [{ entity: 'FILE', patterns: ['ai-sdk'] }] });
      const { reason } = AbortSignal.abort();
      expect((await failure(reason, { scanner })).error).toBe(reason);
    });
  });

  it('leaves reasoning alone with thinking: keep', async () => {
    const parts = part('reasoning', 'r', PIECES);
    expect(await partsOut(parts, { thinking: 'keep' })).toEqual(parts);
  });

  it('streams the answer past reasoning that was never ended, and cancels upstream', async () => {
    const parts = [...part('reasoning', 'r', ['maybe']).slice(0, -1), ...part('text', 't', ['Yes, ', '412'])];
    const { model, upstream } = streaming(parts, { staysOpen: true });
    for await (const { type } of (await model.doStream({ prompt: [] })).stream)
      if (type === 'text-delta') break;
    await eventually(() => expect(upstream.isCancelled).toBe(true));
    await cursors.freed();
  });

  it.each([
    ['text', part('text', 'b', [SSN, ' and'])],
    ['a tool call', toolCall('c', [`{"a":"${SSN}"}`])],
  ])('ends with content-filter when %s is blocked', async (_, blocked) => {
    const { model, upstream } = streaming([...part('text', 'a', ['It is ']), ...blocked], {
      scanner: blockingScanner,
      staysOpen: true,
    });
    const result = streamText({ model, tools, prompt: 'Hi' });
    expect([await result.text, await result.finishReason, await result.toolCalls]).toEqual([
      'It is ',
      'content-filter',
      [],
    ]);
    await eventually(() => expect(upstream.isCancelled).toBe(true));
    await cursors.freed();
  });

  it.each([
    [toolCall('c', ['{"a":"', 'x'.repeat(200)]), { maxBufferBytes: 100 }],
    [['a', 'b'].map((id) => ({ type: 'tool-input-delta', id, delta: '{' })), { maxChannels: 1 }],
    [['a', 'b'].map((id) => ({ type: 'text-delta', id, delta: 'x' })), { maxChannels: 1 }],
  ])('ends with an error part past a limit', async (parts, options) => {
    expect((await partsOut(parts, options)).slice(-2)).toMatchObject([
      { type: 'error', error: { code: 'LIMIT_EXCEEDED' } },
      { type: 'finish', finishReason: { unified: 'error' } },
    ]);
  });
});

describe('wrapGenerate', () => {
  function generate(content, options?) {
    const result = {
      ...ENDING,
      content,
      warnings: [],
      providerMetadata: LOGPROBS,
      response: { body: { content } },
    };
    return generateText({
      model: wrap({ doGenerate: result }, options),
      tools,
      prompt: 'Hi',
      include: { responseBody: true },
    });
  }
  const texts = PIECES.map((text) => ({ type: 'text', text }));

  it('redacts the content, and drops what repeats it', async () => {
    const result = await generate([
      { type: 'reasoning', text: SSN },
      ...texts,
      toolCall('c', [`{"a":"${SSN}"}`]).at(-1),
    ]);
    expect([result.text, result.reasoningText, result.toolCalls[0].input]).toEqual([
      'SSN <US_SSN>.',
      '<US_SSN>',
      { a: '<US_SSN>' },
    ]);
    expect(withoutTimes(result.steps)).not.toMatch(/412-|7301/);
  });

  it('keeps the body and logprobs of a clean result', async () => {
    const content = [{ type: 'text', text: 'Hello' }];
    const result = await generate(content);
    expect([result.text, result.response.body, result.providerMetadata]).toEqual([
      'Hello',
      { content },
      LOGPROBS,
    ]);
  });

  it('gives content-filter and nothing else for a block', async () => {
    const result = await generate(texts, { scanner: blockingScanner });
    expect([result.text, result.finishReason]).toEqual(['', 'content-filter']);
    expect(withoutTimes(result.steps)).not.toMatch(/412-|7301/);
  });

  it("redacts a provider's error, which stays one", async () => {
    const thrown = new APICallError({
      message: SSN,
      url: 'u',
      statusCode: 400,
      responseBody: `{"a":"${SSN}"}`,
    });
    const model = wrap({ doGenerate: () => Promise.reject(thrown) });
    const error = await generateText({ model, prompt: 'Hi' }).catch((error) => error);
    expect(APICallError.isInstance(error)).toBe(true);
    expect([error.message, error.responseBody, error.statusCode]).toEqual([
      '<US_SSN>',
      '{"a":"<US_SSN>"}',
      400,
    ]);
  });
});

it.for([
  ['length', 'Use <CREDIT_CARD>'],
  ['stop', 'Use 4532 7653 4385 267'],
])(
  'judges the end of a text by the finish reason %s, streamed and generated',
  async ([unified, redacted]) => {
    const [text, finishReason] = ['Use 4532 7653 4385 267', { unified, raw: unified }];
    const doGenerate = { ...ENDING, finishReason, content: [{ type: 'text', text }], warnings: [] };
    const generated = await generateText({ model: wrap({ doGenerate }), prompt: 'Hi' });
    const { model } = streaming([...part('text', '0', [text]), { ...FINISH, finishReason }]);
    expect([generated.text, await streamText({ model, prompt: 'Hi' }).text]).toEqual([redacted, redacted]);
  },
);
