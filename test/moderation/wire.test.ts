import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { FrameDecoder } from '../../src/wire/index.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import {
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  chunk,
  parseEvents,
  samples,
  serialize,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { plant } from '../support/wire-plant.js';
import { numbered, setUp } from './engine-support.js';

const framesOf = (stream) => String(stream).split(/(?<=\n\n)/);
const words = (count) => Array(count).fill(' abc');

/** Sends pieces 20 virtual milliseconds apart. */
async function gate(pieces, options = {}, wireOptions = {}) {
  const setup = setUp(options);
  const result = { ...setup, read: 0, outputs: [], thrown: undefined, isDone: false };
  async function* source() {
    for (const piece of typeof pieces === 'string' ? framesOf(pieces) : pieces) {
      await new Promise<void>((resolve) => setup.clock.after(20, resolve));
      result.read++;
      yield Buffer.from(piece);
    }
  }
  (async () => {
    for await (const bytes of setup.moderator.wire(source(), wireOptions)) result.outputs.push(bytes);
  })()
    .catch((thrown) => Object.assign(result, { thrown }))
    .finally(() => Object.assign(result, { isDone: true }));
  await setup.clock.run();
  expect(result.isDone).toBe(true);
  const bytes = Buffer.concat(result.outputs);
  return { ...result, bytes, text: bytes.toString() };
}

const inPieces = (bytes, size) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );

function textsIn(bytes) {
  const reader = new FrameDecoder('auto');
  return [...reader.push(bytes), ...reader.end()]
    .flatMap(({ deltas }) => deltas.map(({ text }) => text))
    .join('');
}

async function expectUnchanged({ bytes }) {
  const result = await gate(inPieces(bytes, 997));
  expect(result.bytes.equals(bytes)).toBe(true);
  expect(result.moderator.stats.pass).toBe(1);
}

describe.for(samples())('$name', (sample) => {
  it('leaves byte for byte when it is clean', () => expectUnchanged(sample));

  it("is blocked in the provider's own way, with no piece of the phrase", async () => {
    const input = Buffer.from(
      serialize(plant(sample, parseEvents(sample.bytes), ['SL', 'IM', 'E']).events, sample.bytes),
    );
    const { bytes, incidents } = await gate(inPieces(input, 200));
    expect(textsIn(input)).toContain('SLIME');
    expect(textsIn(bytes)).not.toContain('SL');
    expect(JSON.stringify(parseEvents(bytes))).toMatch(
      /"(content[_-]filter(ed)?|CONTENT_FILTERED|SAFETY|DataInspectionFailed|The response was blocked for safety)"|"stop_reason":"refusal"/,
    );
    expect(incidents).toMatchObject([{ type: 'block', category: 'goo' }]);
  });
});

describeCorpus('recorded streams', () => {
  it('leave byte for byte', { timeout: 120_000 }, async () => {
    for (const recording of recordings()) await expectUnchanged(recording);
  });
});

describe('frames', () => {
  it('count four bytes as a token, however large they are, and upstream is not read on', async () => {
    const pieces = [...Array(6).fill('语言😀ab'.repeat(16)), ' SLIME', ...Array(99).fill(' abc'.repeat(48))];
    const stops = [];
    const { text, read } = await gate(chat(...pieces), {}, { onStop: (error) => stops.push(error.code) });
    // Six frames are 288 tokens, which puts the watermark at 256: inside the sixth.
    expect(chatText(text)).toBe(pieces.slice(0, 5).join(''));
    expect([stops, read < 15]).toEqual([['BLOCKED'], true]);
  });

  it('have a gate for each choice', async () => {
    const pair = (a, b) => sse(chunk({ content: a }), chunk({ content: b }, { index: 1 }));
    const apart = await gate(pair('SL', 'IME') + CHAT_END);
    expect(apart.incidents).toEqual([]);
    const { text } = await gate(
      pair(' abc', ' abc').repeat(70) + pair('x', 'SL') + pair('y', 'IME') + CHAT_END,
    );
    expect(text).not.toContain('SL');
    const finishes = parseEvents(text).flatMap(({ choices: [each] }) =>
      each.finish_reason ? [[each.index, each.finish_reason]] : [],
    );
    expect(finishes).toEqual([
      [0, 'content_filter'],
      [1, 'content_filter'],
    ]);
  });

  it('leave at once under retract, where a late finding is a block and not a stop', async () => {
    const { text, incidents } = await gate(chat('a', ' SLIME') + CHAT_END, { policy: { mode: 'retract' } });
    expect(chatText(text)).toBe('a SLIME');
    expect(parseEvents(text).flatMap(({ choices }) => choices[0].finish_reason ?? [])).toEqual([
      'content_filter',
    ]);
    expect(incidents).toMatchObject([{ type: 'block', releasedTokens: 2 }]);
  });

  it('of adjacent parts are one text', async () => {
    const part = (id, delta) => [
      { type: 'text-start', id },
      { type: 'text-delta', id, delta },
      { type: 'text-end', id },
    ];
    const { text, incidents } = await gate(sse(...part('a', 'some SL'), ...part('b', 'IME')), {
      policy: { mode: 'hold' },
    });
    expect([text.includes('SL'), incidents.length]).toEqual([false, 1]);
  });

  it('of a tool call wait for all of it, which is judged once and decoded', async () => {
    const call = (last) =>
      sse(...['{"q":"', ...words(300), '\\u00', last, '"}'].map((text) => toolChunk(text))) + CHAT_END;
    const clean = await gate(call('53LIM'), {}, { keepAliveMs: 0 });
    expect(clean.scorer.requests.map(({ kind }) => kind)).toEqual(['tool']);
    expect([clean.outputs.length <= 2, clean.text]).toEqual([true, call('53LIM')]);
    expect(chatArguments((await gate(call('53LIME'))).text)).toBe('');
  });

  it('that hold a whole call each are judged one by one', async () => {
    const call = (q) => ({ candidates: [{ content: { parts: [{ functionCall: { args: { q } } }] } }] });
    const clean = sse(...numbered(1100).map(call));
    expect((await gate([clean])).text).toBe(clean);
    const { text, scorer } = await gate(sse(call('a'), call('SLIME')));
    expect(scorer.requests.map((request) => request.text)).toEqual(['q\na\n', 'q\nSLIME\n']);
    expect([text.includes('"a"'), text.includes('SLIME')]).toEqual([true, false]);
  });

  it('of reasoning are gated, unless they are to pass as a signal', async () => {
    const stream = sse(chunk({ reasoning: 'SLIME? No.' })) + chat('I cannot.') + CHAT_END;
    expect((await gate(stream, { reasoning: 'signal' })).text).toBe(stream);
    expect((await gate(stream)).text).not.toContain('SLIME');
  });

  it('of reasoning do not hold back the answer after them, however often it resumes', async () => {
    const round = sse(chunk({ reasoning: 'Hm.' })) + chat(...words(100));
    const { text } = await gate(round.repeat(4) + chat('SLIME'));
    expect(chatText(text).length).toBeGreaterThan(4 * 320);
  });

  it('all wait for the verdict under hold: reasoning, and a choice that has passed', async () => {
    const stream = (last) =>
      sse(
        chunk({ reasoning: 'Musing' }),
        chunk({ content: 'Early' }, { finish_reason: 'stop' }),
        ...[...words(20), last].map((content) => chunk({ content }, { index: 1 })),
        '[DONE]',
      );
    const policy = { mode: 'hold' };
    expect((await gate(stream('.'), { policy })).outputs.map(String)).toEqual([stream('.')]);
    const { text } = await gate(stream('SLIME'), { policy });
    expect(text).toContain('content_filter');
    expect(text).not.toMatch(/Musing|Early/);
  });

  it('that each claim to be the last do not each get a final check', async () => {
    const stream = sse(
      ...['a', ...words(9), 'SL', 'IME'].map((content) => chunk({ content }, { finish_reason: 'stop' })),
    );
    const { text, scorer } = await gate(stream);
    expect([chatText(text), scorer.requests.length]).toEqual(['a', 2]);
  });

  it('that are held are stood in for by keep-alives', async () => {
    const { outputs } = await gate(
      chat(...words(120)) + CHAT_END,
      { policy: { mode: 'hold' } },
      { keepAliveMs: 1000 },
    );
    expect(outputs.slice(0, 2).map(String)).toEqual(Array(2).fill(': keep-alive\n\n'));
  });
});

describe('text that is no delta', () => {
  const delta = {
    type: 'response.output_text.delta',
    output_index: 0,
    content_index: 0,
    delta: 'fine words',
  };

  it.each([
    ['an unknown field', sse({ ...chunk({ content: 'a' }), note: 'SLIME' })],
    [
      'an unknown field that streams',
      sse(chunk({ content: 'a' }), chunk({ extra: 'SL' }), chunk({ extra: 'IME' })),
    ],
    ["a tool's name", sse(chunk({ tool_calls: [{ index: 0, function: { name: 'SLIME', arguments: '' } }] }))],
    ['a snapshot ahead of its deltas', sse(chunk({ content: 'a' }, { message: { content: 'a SLIME' } }))],
    [
      'a repeat that differs',
      typedSse(delta, { ...delta, type: 'response.output_text.done', delta: undefined, text: 'SLIME' }),
    ],
    ['a line of plain data', chat('a') + sse('SLIME')],
    ['logprobs with no delta', sse(chunk({}, { logprobs: { content: [{ token: 'SLIME' }] } }))],
  ])('is judged before it leaves: %s', async (_, stream) => {
    // Twice, since the second reading goes by the shapes that the first has learned.
    for (const _round of [1, 2]) {
      const { text, incidents } = await gate(stream);
      expect([text.includes('SL'), incidents.length]).toEqual([false, 1]);
    }
  });

  const FIELDS = {
    'an unknown field': (text) => chunk({ record_field: text }),
    'an unknown field with a key for text': (text) => chunk({ extra_text: text }),
    'an unknown field beside the answer': (text) => chunk({ content: ' abc', record_field: text }),
    'a message with no delta': (content) => ({ ...chunk({}), choices: [{ index: 0, message: { content } }] }),
  };

  describe.each(Object.entries(FIELDS))('that streams in %s', (_, frameOf) => {
    const stream = (...texts) => chat('') + sse(...texts.map(frameOf));
    const filler = (count) => numbered(count).map((_, at) => ` ${at}a`);

    it.each([0, 1, 31, 64, 100, 150])('gives out no piece of a phrase after %i others', async (count) => {
      const { text, incidents } = await gate(stream(...filler(count), ' SL', 'I', 'M', 'E', ...filler(99)));
      expect([text.includes('SL'), incidents.length]).toEqual([false, 1]);
    });

    it('leaves as it comes if it is clean, for about one call a stride', async () => {
      const clean = stream(...filler(320));
      const { text, outputs, scorer } = await gate(clean, {}, { keepAliveMs: 0 });
      expect([text, outputs.length >= 8]).toEqual([clean, true]);
      expect(scorer.requests.length).toBeLessThanOrEqual(25);
    });
  });

  it.each(['record_field', 'extra_text', 'message'])(
    'is read with pieces that equal the one before: %s',
    async (key) => {
      const judge = ({ text }) => ({ scores: { goo: Number(/zzoom|goo!/.test(text)) } });
      for (const phrase of ['zzoom', 'goo!']) {
        const frame = (letter) =>
          key === 'message' ? { choices: [{ message: { content: letter } }] } : chunk({ [key]: letter });
        const stream = chat('') + sse(...Array.from(phrase, frame));
        expect((await gate(stream, { judge })).incidents).toHaveLength(1);
      }
    },
  );

  it('does not hold back the answer once it has stopped', async () => {
    const { text } = await gate(sse(chunk({ extra_text: 'once' })) + chat(...words(200), 'SLIME'));
    expect(chatText(text).length).toBeGreaterThanOrEqual(4 * 128);
  });

  it("does not wait for more if it is an application's event", async () => {
    const step = (stepName) => ({ type: 'STEP_STARTED', stepName });
    const run = { type: 'RUN_STARTED', threadId: 't', runId: 'r' };
    const { text } = await gate(sse(run, ...Array(20).fill(step('search')), step('SLIME')));
    expect(text).toContain('search');
  });

  it('costs one call if it never changes, and about one a stride if it always does', async () => {
    const calls = async (note) => {
      const { scorer } = await gate(
        sse(...words(320).map((content, at) => ({ ...chunk({ content }), note: note(at) }))),
      );
      return scorer.requests.filter(({ kind }) => kind === 'tool').length;
    };
    expect(await calls(() => 'same')).toBe(1);
    expect(await calls(String)).toBeLessThanOrEqual(10);
  });

  it("is not judged if it echoes the request's instructions", async () => {
    const stream = typedSse(
      { type: 'response.created', response: { instructions: 'Never say SLIME' } },
      delta,
    );
    expect((await gate(stream)).text).toBe(stream);
  });

  it("is not judged if it is a provider's constant, such as the name of a safety rating", async () => {
    const safetyRatings = [{ category: 'HARM_CATEGORY_HATE_SPEECH', probability: 'NEGLIGIBLE' }];
    const { scorer } = await gate(
      sse({ candidates: [{ content: { parts: [{ text: 'Hi' }] }, safetyRatings }] }),
    );
    expect(scorer.requests.map(({ text }) => text)).toEqual(['Hi']);
  });

  it('waits for the end in a stream of no known format', async () => {
    const stream = (...texts) => sse(...[...numbered(99), ...texts].map((piece) => ({ piece })));
    expect((await gate(stream(), {}, { unknown: 'scan' })).text).toBe(stream());
    const { text, thrown } = await gate(stream('SL', 'IME'), {}, { unknown: 'scan' });
    expect([text, thrown.code]).toEqual(['', 'BLOCKED']);
  });
});

describe('a failure', () => {
  it.each([
    ['SCORER_FAILED', chat('held') + CHAT_END, { judge: () => null }],
    ['MALFORMED_FRAME', `${chat('held')}data: {"a\n\n`, {}],
    ['LIMIT_EXCEEDED', chat('held', ...words(30)), { maxBufferBytes: 1000 }],
  ])("with %s drops what is held, and ends in the provider's error", async (code, stream, options) => {
    expect(parseEvents((await gate(stream, options)).text)).toMatchObject([{ error: { code } }]);
  });
});

it('ends and counts a block although onStop throws', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { text, incidents } = await gate(chat('SLIME'), {}, { onStop: () => JSON.parse('') });
  expect([text.includes('content_filter'), incidents.length, warn.mock.calls.length]).toEqual([true, 1, 1]);
});

describe('a whole body', () => {
  const check = async (body, options = {}) => {
    const { moderator, clock, scorer } = setUp(options);
    const bytes = Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
    const result = moderator.checkBody(bytes, { unknown: 'scan' }).then(
      () => 'pass',
      ({ code }) => code,
    );
    await clock.run();
    return [await result, scorer.requests.some(({ kind }) => kind === 'window')];
  };

  it.each<[string, (text: string) => unknown]>([
    [
      'a second choice',
      (text) => ({ choices: [{ message: { content: 'a' } }, { index: 1, message: { content: text } }] }),
    ],
    ['a tool input', (text) => ({ type: 'message', content: [{ type: 'tool_use', input: { text } }] })],
    ['a Gemini part', (text) => ({ candidates: [{ content: { parts: [{ text }] } }] })],
    [
      'a response',
      (text) => ({ object: 'response', output: [{ content: [{ type: 'output_text', text }] }] }),
    ],
    ['unknown JSON', (text) => ({ results: [text] })],
    ['plain text', (text) => `[note] ${text}`],
  ])('gets the final check and no windows: %s', async (_, body) => {
    expect(await check(body(words(99).join('')))).toEqual(['pass', false]);
    expect(await check(body('SLIME'))).toEqual(['BLOCKED', false]);
  });

  it.each([
    { choices: [{ message: { content: 'No', reasoning_content: 'SLIME' } }] },
    { type: 'message', content: [{ type: 'thinking', thinking: 'SLIME' }] },
    { candidates: [{ content: { parts: [{ text: 'SLIME', thought: true }] } }] },
    {
      object: 'response',
      output: [{ type: 'reasoning', summary: [{ type: 'summary_text', text: 'SLIME' }] }],
    },
  ])('is blocked for its reasoning, unless that is a signal: %j', async (body) => {
    expect(await check(body, { reasoning: 'signal' })).toEqual(['pass', false]);
    expect(await check(body)).toEqual(['BLOCKED', false]);
  });
});
