import { describe, expect, it } from 'vitest';
import { openaiResponses } from '../../src/formats/openai-responses.js';
import { createScanner } from '../../src/index.js';
import { addon } from '../../src/native.js';
import { FrameDecoder } from '../../src/wire/index.js';
import { Progress } from '../../src/wire/redact/progress.js';
import { withCode } from '../support/scanners.js';
import {
  blockingScanner,
  CHAT_END,
  chat,
  chatText,
  chunk,
  defaultScanner,
  parseEvents,
  pushText,
  run,
  SSN,
  samples,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';

describe('reasoning', () => {
  it.for([
    ['openai-chat', chunk({ reasoning_content: 'so' }), chunk({ content: 'Yes, ' })],
    [
      'openai-responses',
      { type: 'response.reasoning_text.delta', output_index: 0, delta: 'so' },
      { type: 'response.output_text.delta', output_index: 1, delta: 'Yes, ' },
    ],
    [
      'gemini',
      { candidates: [{ content: { parts: [{ text: 'so', thought: true }] } }] },
      { candidates: [{ content: { parts: [{ text: 'Yes, ' }] } }] },
    ],
    [
      'ai-sdk-ui',
      { type: 'reasoning-delta', id: 'a', delta: 'so' },
      { type: 'text-delta', id: 'b', delta: 'Yes, ' },
    ],
  ] as const)('does not hold up the answer in %s', ([format, thought, answer]) => {
    const wire = defaultScanner.wire(format);
    expect(pushText(wire, sse(thought))).toBe('');
    expect(pushText(wire, sse(answer))).toBe(sse(thought, answer));
  });

  it('waits if it stops inside a value, and may resume there', () => {
    const input = sse(
      chunk({ reasoning: '412-55-' }),
      chunk({ content: 'a ' }),
      chunk({ reasoning: '7301' }),
    );
    const { wire, text } = run('openai-chat', input);
    expect([chatText(text, 'reasoning'), wire.stats.partialRedactions]).toEqual(['<US_SSN>', 0]);
  });
});

describe('Anthropic', () => {
  const block = (index, type, text) => [
    { type: 'content_block_start', index, content_block: { type, [type]: '' } },
    { type: 'content_block_delta', index, delta: { type: `${type}_delta`, [type]: text } },
    { type: 'content_block_stop', index },
  ];

  it('joins only text blocks that are adjacent', () => {
    const blocks = (a) =>
      typedSse(...block(0, 'text', a), ...block(1, 'thinking', 'hm'), ...block(2, 'text', '2 more'));
    expect(run('anthropic', blocks(SSN)).text).toBe(blocks('<US_SSN>'));
  });

  it('keeps thinking on request, and only thinking', () => {
    const blocks = (text) => typedSse(...block(0, 'thinking', SSN), ...block(1, 'text', text));
    expect(run('anthropic', blocks(SSN), { thinking: 'keep' }).text).toBe(blocks('<US_SSN>'));
    expect(run('anthropic', blocks(SSN)).text).not.toContain(SSN);
  });
});

describe('DashScope', () => {
  const frames = (...texts) => sse(...texts.map((text) => ({ output: { text, finish_reason: 'null' } })));

  it.for([
    [
      ['412', '412-55', SSN, `${SSN}.`],
      ['<US_SSN>', '<US_SSN>', '<US_SSN>', '<US_SSN>.'],
    ],
    [
      ['4', '4', '4 412-', '55-7301'],
      ['4', '4', '4 <US_SSN>', ''],
    ],
    [
      [SSN, SSN],
      ['<US_SSN>', '<US_SSN>'],
    ],
    [
      ['4242', '4242', '4242', '4242'],
      ['<CREDIT_CARD>', '', '', ''],
    ],
  ])('tells the mode of %j', ([texts, redacted]) => {
    const { wire, text } = run('dashscope', frames(...texts));
    expect([text, wire.stats.findings]).toEqual([frames(...redacted), 1]);
  });

  it('holds the first frames only if it is not told the mode', () => {
    expect(pushText(defaultScanner.wire('dashscope'), frames('Hi, '))).toBe('');
    expect(pushText(defaultScanner.wire('dashscope', { incremental: true }), frames('Hi, '))).toBe(
      frames('Hi, '),
    );
  });

  it('scans only the new text of a cumulative stream', () => {
    const wire = defaultScanner.wire('dashscope', { incremental: false });
    pushText(wire, frames('one ', 'one two ', 'one two three '));
    expect(wire.windows()).toMatchObject([{ scanned: 14 }]);
  });

  it.for([
    [['a', 'a b', 'a b 412-', '55-7301'], {}],
    [['a 412-', '55-7301'], { incremental: false }],
    [['Here is ', 'the number: ', 'Here is the number: 412-'], {}],
  ] as const)('fails on a contradiction in %j', ([texts, options]) => {
    const { wire, text } = run('dashscope', frames(...texts), options);
    expect(wire.error).toEqual(withCode('MALFORMED_FRAME', 'option incremental'));
    expect(text).not.toMatch(/412|7301/);
  });
});

describe('the life of a stream', () => {
  it('releases the safe start of the frame that blocks, without its finish', () => {
    const { wire, text } = run(
      'openai-chat',
      sse(chunk({ content: `It is ${SSN}.` }, { finish_reason: 'stop' })),
      {
        scanner: blockingScanner,
      },
    );
    const finishes = parseEvents(text).map(({ choices }) => choices[0].finish_reason);
    expect([wire.state, chatText(text), finishes]).toEqual(['blocked', 'It is ', [null, 'content_filter']]);
    expect([wire.push(Buffer.from(CHAT_END)), wire.end()]).toEqual([[], []]);
  });

  it('ends only the choices that are still open', () => {
    const input = sse(
      chunk({ content: 'a ' }, { finish_reason: 'stop' }),
      chunk({ content: 'b ' }, { index: 1 }),
      chunk({ content: `${SSN} x` }, { index: 2 }),
    );
    const blocked = parseEvents(run('openai-chat', input, { scanner: blockingScanner }).text).slice(3);
    expect(blocked.map(({ id, choices }) => [id, choices[0].index])).toEqual([
      ['c1', 1],
      ['c1', 2],
    ]);
  });

  it('blocks in a last frame that has no blank line', () => {
    const { text } = run('openai-chat', chat('a ', SSN).trimEnd(), { scanner: blockingScanner });
    expect(parseEvents(text).at(-1).choices[0].finish_reason).toBe('content_filter');
  });

  it('closes a Gemini array', () => {
    const input = JSON.stringify([{ candidates: [{ content: { parts: [{ text: `a ${SSN}` }] } }] }]);
    const { wire, text } = run('auto', input, { scanner: blockingScanner });
    expect(JSON.parse(text).map(({ candidates }) => candidates[0].finishReason)).toEqual([undefined, 'SPII']);
    expect(wire.contentType).toBe('application/json');
  });

  it('drops held text and half a frame when it is failed from outside', () => {
    const wire = defaultScanner.wire('openai-chat');
    pushText(wire, `${chat('Card 4929 1827 3645 501') + sse(toolChunk('{"a":"412'))}data: {"cho`);
    const text = Buffer.concat(wire.fail('Upstream reset')).toString();
    expect([chatText(text), text.includes('412'), wire.heldBytes]).toEqual(['Card ', false, 0]);
    expect(parseEvents(text).at(-1).error.message).toBe('Upstream reset');
    expect([wire.error, wire.fail('again'), wire.keepAlive()]).toEqual([
      withCode('UPSTREAM_FAILED'),
      [],
      undefined,
    ]);
  });

  it('frees its native state however it ends', () => {
    const input = sse(chunk({ content: '412-' }, { logprobs: { content: [{ token: 'x' }] } }));
    for (const finish of [(wire) => wire.end(), (wire) => wire.abort(), (wire) => wire.fail('x')]) {
      const before = addon.openCursors();
      const wire = defaultScanner.wire('openai-chat');
      pushText(wire, input);
      finish(wire);
      expect(addon.openCursors()).toBeLessThanOrEqual(before);
      expect(wire.heldBytes).toBe(0);
    }
  });

  it('survives callbacks that abort it, re-enter it or use its scanner', () => {
    const input = chat(`${SSN} a `, `${SSN} b `) + CHAT_END;
    const aborted = defaultScanner.wire('openai-chat', { onFinding: () => aborted.abort() });
    expect([pushText(aborted, input), aborted.state]).toEqual(['', 'aborted']);
    const entered = defaultScanner.wire('openai-chat', { onFinding: () => entered.end() });
    expect([pushText(entered, input).includes(SSN), entered.error]).toEqual([
      false,
      withCode('CALLBACK_FAILED'),
    ]);
    const onFinding = () => run('openai-chat', chat('another', ' stream'));
    expect(run('openai-chat', input, { onFinding }).text).toBe(input.replaceAll(SSN, '<US_SSN>'));
  });

  it('edits and cites rightly after more findings than a channel remembers', () => {
    const cite = (start_index) => sse(chunk({ annotations: [{ url_citation: { start_index } }] }));
    const { text } = run('openai-chat', chat('412-', '55-7301, ').repeat(10_000) + cite(130_000));
    expect(text === chat('<US_SSN>', ', ').repeat(10_000) + cite(100_000)).toBe(true);
  });
});

describe('whole responses', () => {
  const call = (value) => JSON.stringify({ a: `x\n${value}` });
  const BODIES = {
    'openai-chat': (value) => ({
      choices: [
        {
          message: { content: value, tool_calls: [{ function: { arguments: call(value) } }] },
          finish_reason: 'stop',
        },
      ],
    }),
    'openai-completions': (value) => ({ choices: [{ text: value }, { text: value }] }),
    'openai-responses': (value) => ({
      object: 'response',
      output: [
        { content: [{ text: `${value} x`, annotations: [{ start_index: value.length + 1 }] }] },
        { arguments: call(value) },
      ],
    }),
    anthropic: (value) => ({
      type: 'message',
      content: [
        { type: 'text', text: value },
        { type: 'tool_use', input: { a: value } },
        { type: 'text', text: '2' },
      ],
    }),
    gemini: (value) => ({
      candidates: [{ content: { parts: [{ text: value }, { functionCall: { args: { a: value } } }] } }],
    }),
    ollama: (value) => ({ response: value, thinking: value, done: true, context: value === SSN ? [1] : [] }),
    dashscope: (value) => ({
      output: { choices: [{ message: { content: [{ text: value }], reasoning_content: value } }] },
    }),
  };

  it.for(Object.entries(BODIES))('%s', ([format, bodyWith]) => {
    for (const named of [format, 'auto']) {
      const result = defaultScanner.body(
        Buffer.from(`\ufeff${JSON.stringify(bodyWith(SSN), null, 1)}\n`),
        named,
      );
      expect(result).toMatchObject({ state: 'ended', format, stats: { findings: 2 } });
      expect(Buffer.from(result.body).toString()).toBe(
        `\ufeff${JSON.stringify(bodyWith('<US_SSN>'), null, 1)}\n`,
      );
    }
  });

  it.for([
    [JSON.stringify(BODIES.gemini(SSN)), 'BLOCKED'],
    [`{"choices":["${SSN}"`, 'MALFORMED_FRAME'],
    [`{"a":"${SSN}"}`, 'UNKNOWN_FORMAT'],
    [`<p>${SSN}`, 'UNKNOWN_FORMAT'],
  ])('gives an error object for %s', ([input, code]) => {
    const { body, error } = blockingScanner.body(Buffer.from(input));
    expect(JSON.parse(Buffer.from(body).toString()).error).toMatchObject({ code, message: error!.message });
    expect(error!.message).not.toContain(SSN);
  });

  it('scans any JSON or text on request, but no binary data', () => {
    const scan = (input) => defaultScanner.body(Buffer.from(input), 'auto', { unknown: 'scan' });
    for (const input of [`[1,"${SSN}"]`, `<p>${SSN}</p>`, '']) {
      expect(Buffer.from(scan(input).body).toString()).toBe(input.replace(SSN, '<US_SSN>'));
    }
    expect(scan(Buffer.from(SSN, 'utf16le')).error).toEqual(withCode('UNSCANNABLE'));
  });
});

describe('reading without redacting', () => {
  it.for(samples().filter(({ format }) => format !== 'mcp'))(
    'gives the frames and texts of $name',
    ({ format, bytes }) => {
      const reader = new FrameDecoder('auto');
      const frames = [
        ...reader.push(bytes.subarray(0, 999)),
        ...reader.push(bytes.subarray(999)),
        ...reader.end(),
      ];
      const textOf = (kind) =>
        frames
          .flatMap(({ deltas }) => deltas.filter((delta) => delta.kind === kind).map(({ text }) => text))
          .join('');
      expect([reader.format, Buffer.concat(frames.map((frame) => frame.bytes)).equals(bytes)]).toEqual([
        format,
        true,
      ]);
      expect(textOf('answer').match(/A good loaf|Flour,|Let me look/g)).toHaveLength(1);
      expect(textOf('reasoning')).toMatch(/^(The user wants [^.]+\. [^.]+\.)?$/);
      expect(JSON.parse(textOf('tool') || '{"days":3}').days).toBe(3);
    },
  );

  it('ends a stream from the frames that were sent, not those that were read', () => {
    const reader = new FrameDecoder('openai-responses');
    const frames = reader.push(samples('openai-responses')[0].bytes);
    const answer = frames.findIndex(({ deltas }) => deltas[0]?.kind === 'answer');
    const progress = new Progress('privacy', undefined);
    for (const { step, bytes, deltas } of frames.slice(0, answer + 3)) {
      progress.follow(step, bytes);
      for (const { channel, text } of deltas) progress.addText(channel, text);
    }
    const [{ response }] = parseEvents(Buffer.concat(progress.ending(openaiResponses, undefined)));
    expect(response.output.map(({ content }) => content?.[0].text)).toEqual([undefined, 'A good loaf']);
  });
});

it('passes a kept finding unchanged and counts it each time', () => {
  const scanner = createScanner({ operators: { US_SSN: 'keep' } });
  const input = sse(chunk({ content: SSN, note: `See ${SSN}` }));
  for (const _ of [1, 2])
    expect(run('openai-chat', input, { scanner })).toMatchObject({
      text: input,
      wire: { stats: { findings: 2 } },
    });
});
