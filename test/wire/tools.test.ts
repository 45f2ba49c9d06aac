import Anthropic from '@anthropic-ai/sdk';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { addon } from '../../src/native.js';
import { runs } from '../support/arbitraries.js';
import { withCode } from '../support/scanners.js';
import { SSE } from '../support/upstream.js';
import {
  blockingScanner,
  CARD,
  CHAT_END,
  chatArguments,
  chunk,
  defaultScanner,
  ndjson,
  parseEvents,
  pushText,
  run,
  SSN,
  samples,
  serialize,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { plant } from '../support/wire-plant.js';

const named = (name, index = 0) =>
  chunk({
    role: 'assistant',
    tool_calls: [{ index, id: 'c', type: 'function', function: { name, arguments: '' } }],
  });
const chatCall = (pieces, name = 'save') =>
  sse(named(name), ...pieces.map((piece) => toolChunk(piece))) + CHAT_END;
const anthropicCall = (pieces) =>
  typedSse(
    { type: 'message_start', message: { id: 'm', role: 'assistant', content: [], usage: {} } },
    {
      type: 'content_block_start',
      index: 0,
      content_block: { type: 'tool_use', id: 't', name: 'save', input: {} },
    },
    ...pieces.map((partial_json) => ({
      type: 'content_block_delta',
      index: 0,
      delta: { type: 'input_json_delta', partial_json },
    })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  );

const word = fc.constantFrom(
  ...[
    SSN,
    '412557301',
    '4929 1827 3645 5011',
    'ana@norvale.com',
    'x7Kq2m9Lp',
    'made up horse 7',
    'password: ',
    'ssn ',
    btoa(SSN),
  ],
  ...[
    'text/csv',
    `data:text/plain;base64,${btoa(SSN)}`,
    'data:',
    'DB_PASSWORD',
    'word '.repeat(60),
    'word '.repeat(200),
    '<US_SSN>',
  ],
  ...[' ', ' ', '\n', '"', '\\', '{', '[', 'é', '😀', 'ok', '%20', '1'],
);
const text = fc.array(word, { maxLength: 4 }).map((words) => words.join(''));
const key = fc.oneof(
  fc.constantFrom(
    'a',
    'ssn',
    'password',
    'name',
    'value',
    'data',
    'mimeType',
    SSN,
    '536-22-8145',
    '<US_SSN>',
  ),
  text,
);
const spell = (value, step) =>
  JSON.stringify(value).replace(/\\.[0-9a-f]{0,4}|[a-z@é]/g, (char, at) =>
    step > 0 && char.length === 1 && at % step === 0
      ? `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`
      : char,
  );
const string = (texts) => fc.tuple(texts, fc.nat(5)).map(([value, step]) => spell(value, step));
const space = fc.constantFrom('', '', ' ', '\n ');
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: string(text), weight: 4 },
    fc.constantFrom(CARD, `-${CARD}.0`, '412557301', '1.5e3', '0', 'true', 'null'),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => `[${items.join(', ')}]`),
    tie('object'),
    string(tie('object')),
  ),
  object: fc
    .array(fc.tuple(string(key), space, tie('value'), space), { maxLength: 4 })
    .map(
      (members) => `{${members.map(([name, gap, value, end]) => `${name}:${gap}${value}${end}`).join(',')}}`,
    ),
}));
const sizes = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 });

function cut(json, lengths) {
  const pieces = [];
  for (let at = 0; at < json.length; at += pieces.at(-1).length)
    pieces.push(json.slice(at, at + lengths[pieces.length % lengths.length]));
  return pieces;
}

function outcome(pieces, tools, scanner = defaultScanner) {
  const findings = [];
  const { wire, text: output } = run('openai-chat', chatCall(pieces), {
    tools,
    scanner,
    onFinding: (each) => findings.push(JSON.stringify(each)),
  });
  return { json: chatArguments(output), findings: findings.sort(), stats: wire.stats, held: wire.heldBytes };
}

describe('streamed arguments', () => {
  it('equal the held ones, with the same findings, for any JSON and any split', () => {
    const cursors = addon.openCursors();
    const property = fc.property(object, sizes, (json, lengths) => {
      const held = outcome([json], 'hold');
      expect(outcome(cut(json, lengths), 'stream')).toEqual(held);
      JSON.parse(held.json);
    });
    fc.assert(property, runs(1500));
    expect(addon.openCursors()).toBeLessThanOrEqual(cursors);
  });

  it('are parsed by the official clients', async () => {
    const serving = (body) => ({
      apiKey: 'test',
      baseURL: 'http://127.0.0.1',
      fetch: async () => new Response(body, { headers: SSE }),
    });
    const request = { model: 'm', max_tokens: 9, messages: [] };
    const property = fc.asyncProperty(object, sizes, async (json, lengths) => {
      const expected = JSON.parse(outcome([json], 'hold').json);
      const redact = (stream) => run('auto', stream(cut(json, lengths)), { tools: 'stream' }).output;
      const { choices } = await new OpenAI(serving(redact(chatCall))).chat.completions
        .stream(request)
        .finalChatCompletion();
      const { content } = await new Anthropic(serving(redact(anthropicCall))).messages
        .stream(request)
        .finalMessage();
      expect([JSON.parse(choices[0].message.tool_calls[0].function.arguments), content[0].input]).toEqual([
        expected,
        expected,
      ]);
    });
    await fc.assert(property, runs(100));
  });

  it('leave as they are judged', () => {
    const wire = defaultScanner.wire('openai-chat', { tools: 'stream' });
    const pieces = ['{"pa', 'th":', '12', ', "text":"Hello, ', 'an', 'a@norvale.com', ' and\\', 'n', '"}'];
    expect(pieces.map((piece) => chatArguments(pushText(wire, sse(toolChunk(piece)))))).toEqual([
      '',
      '{"path":',
      '',
      '12, "text":"Hello, ',
      '',
      '',
      '<EMAIL_ADDRESS>',
      ' and\\n',
      '"}',
    ]);
  });

  it('wait while a key may make a finding a part of a longer value', () => {
    const wire = defaultScanner.wire('openai-chat', { tools: 'stream' });
    const pieces = ['{"password":"', 'ana@norvale.com', ' and', ' 7', '"}'];
    const left = pieces.map((piece) => chatArguments(pushText(wire, sse(toolChunk(piece)))));
    expect(left).toEqual(['{"password":"', '', '', '', '<PASSWORD>"}']);
  });

  it.for([
    `{"a":"x\\n${SSN} and`,
    `{"a":"x\\q${SSN}"}`.replace('q', 'q '),
    '{"a": 4929 1827 3645 5011}',
    '{"ssn": 412 55 7301}',
    '{"ssn":412557301',
    '{"name":"ssn" "value":"412557301"}',
    `{"a":"he said "${SSN}" ok"}`,
    `{a: '${SSN}'}`,
    `{"${SSN}`,
    `{"a":1]${SSN}`,
    `{"a":1} ${SSN}`,
    `print("${SSN}")`,
    '"412-55-730\\u0031"',
    CARD,
  ])('leak nothing when they are not JSON: %s', (input) => {
    for (const size of [1, 3, 100]) {
      const { json, stats } = outcome(cut(input, [size]), 'stream');
      expect([json.match(/412|7301|4929|5011/), stats.findings]).toEqual([null, 1]);
    }
  });

  it('stay unfinished after a block', () => {
    const { json } = outcome([...`{"a":"It is ${SSN}","b":1}`], 'stream', blockingScanner);
    expect(json).toBe('{"a":"It is ');
  });

  it("stay open for Anthropic's client after a block", () => {
    const { text: output } = run('auto', anthropicCall(['{"a":"b",', `"c":"${SSN}"}`]), {
      tools: 'stream',
      scanner: blockingScanner,
    });
    expect(
      parseEvents(output)
        .map(({ type }) => type)
        .slice(-3),
    ).toEqual(['content_block_delta', 'message_delta', 'message_stop']);
  });

  it('wait only briefly for the name of a value', () => {
    const wire = defaultScanner.wire('openai-chat', { tools: 'stream' });
    const start = `{"value":"on","content":"${'word '.repeat(300)}`;
    expect(chatArguments(pushText(wire, sse(toolChunk(start))))).toBe(start);
  });

  it.for(['hold', 'stream'])('hide no short word at their cut-off end, nor a password, under %s', (tools) => {
    expect(
      outcome(['{"a":Zoe'], tools, defaultScanner.with({ deny: { PERSON: ['Zoe'] } })).json,
    ).not.toContain('Zoe');
    expect(outcome([...'{"password":"hunter2secret"}'], tools).json).toBe('{"password":"<PASSWORD>"}');
  });

  it('are judged whole by moderation', async () => {
    const texts = [];
    const score = async (batch) =>
      batch.map((request) => ({
        scores: { bad: texts.push(request.text) && Number(request.text.includes('SLIME')) },
      }));
    const fetch = async () => new Response(chatCall(['{"a":"some SL', 'IME here', '"}']));
    const moderator = createModerator({ scorer: { name: 'words', score } });
    const response = await createFetch(defaultScanner, { fetch, moderator, tools: 'stream' })('unused');
    expect([chatArguments(await response.text()), texts.includes('a\nsome SLIME here\n')]).toEqual([
      '',
      true,
    ]);
  });
});

describe.for(samples().filter(({ name }) => /tool|ollama\/chat/.test(name)))('in $name', (stream) => {
  const input = serialize(
    plant(stream, parseEvents(stream.bytes), ['412-', '55-', '7301']).events,
    stream.bytes,
  );
  const held = run('auto', input);

  it('stream gives what hold gives', () => {
    const { text: output, wire } = run('auto', input, { tools: 'stream' });
    expect([output, wire.stats]).toEqual([held.text, held.wire.stats]);
  });

  it('pass by name leaves the call and its copies, and nothing else', () => {
    const findings = [];
    run('auto', input, { onFinding: ({ tool }) => tool && findings.push(tool) });
    const { text: output, wire } = run('auto', input, { tools: { [findings[0]]: 'pass' } });
    expect(wire.stats).toMatchObject({ passedCalls: 1, findings: held.wire.stats.findings - 1 });
    expect([/a\\+n<US_SSN>/.test(output), /a\\+n412-/.test(output), output.includes('SSN 412')]).toEqual([
      false,
      true,
      false,
    ]);
    expect(run('auto', input, { tools: { other: 'pass' } }).text).toBe(held.text);
  });
});

describe('modes', () => {
  const json = `{"a":"${SSN}"}`;

  it('are the strictest that could apply until the tool is named', () => {
    const input = sse(toolChunk(json.slice(0, 9)), named('save'), toolChunk(json.slice(9)));
    expect(run('auto', input, { tools: { '*': 'pass', send: 'stream' } }).text).not.toContain('7301');
    expect(run('auto', input, { tools: { '*': 'pass' } }).text).toBe(input);
  });

  it('follow the name of each call that shares an index', () => {
    const input = sse(named('save'), toolChunk(json), named('send'), toolChunk(json));
    expect(chatArguments(run('auto', input, { tools: { save: 'pass' } }).text)).toBe(
      `${json}{"a":"<US_SSN>"}`,
    );
  });

  it("cover a provider's own tool and a body, but no tool's result", () => {
    const patch = sse(
      { type: 'response.output_item.added', item: { type: 'apply_patch_call' } },
      { type: 'response.apply_patch_call_operation_diff.delta', delta: SSN },
    );
    expect(run('auto', patch, { tools: { apply_patch: 'pass' } }).text).toBe(patch);
    const body = ndjson({
      message: { tool_calls: [{ function: { name: 'save', arguments: { a: SSN } } }] },
      done: true,
    });
    expect(
      Buffer.from(defaultScanner.body(Buffer.from(body), 'auto', { tools: 'pass' }).body).toString(),
    ).toBe(body);
    for (const result of [
      { type: 'tool-output-available', output: SSN },
      { type: 'response.shell_call_output_content.delta', delta: { stdout: SSN } },
    ]) {
      expect(run('auto', sse(result), { tools: 'pass' }).text).not.toContain(SSN);
    }
  });

  it.for([
    ['an unfinished call', [named('save'), toolChunk('{"a":"x'), named('send')]],
    ['a finished call, before the next is named', [named('save'), toolChunk('{}')]],
    ['the last piece of a name', [named('remote_'), named('save')]],
  ])('do not spill from %s', ([, before]) => {
    expect(
      run('auto', sse(...before, toolChunk(json)), { tools: { save: 'pass', '*': 'stream' } }).text,
    ).not.toContain(SSN);
  });

  it("pass the whole input of a provider's own tool", () => {
    const input = sse({
      type: 'response.output_item.done',
      item: { type: 'web_search_call', action: { query: SSN } },
    });
    expect(run('auto', input, { tools: { web_search: 'pass' } })).toMatchObject({
      text: input,
      wire: { stats: { passedCalls: 1 } },
    });
    expect(run('auto', input).text).toBe(input.replace(SSN, '<US_SSN>'));
  });

  it('are checked', () => {
    expect(() => defaultScanner.wire('auto', { tools: { a: 'strem' } })).toThrow(
      withCode('INVALID_OPTION', '"stream"'),
    );
  });
});

it('takes entities away with a minus', () => {
  const entitiesOf = (...entities) => createScanner({ entities }).recognizers.map(({ entity }) => entity);
  const withoutEmail = entitiesOf('default').filter((entity) => entity !== 'EMAIL_ADDRESS');
  expect([entitiesOf('default', '-EMAIL_ADDRESS'), entitiesOf('-email_address')]).toEqual([
    withoutEmail,
    withoutEmail,
  ]);
  expect(() => entitiesOf('-EMAIL')).toThrow(withCode('UNKNOWN_ENTITY'));
});

describe.each([
  ['chat', chatCall],
  ['Anthropic', anthropicCall],
])('a held call in %s that stops the stream at its end', (_, callOf) => {
  const failing = createScanner({
    operators: {
      US_SSN() {
        throw new Error('no');
      },
    },
  });

  it.each([`{"a":"It is ${SSN}, and`, `It is ${SSN}, and no JSON`])('sends none of %s', (input) => {
    for (const [scanner, code] of [
      [blockingScanner, 'BLOCKED'],
      [failing, 'CALLBACK_FAILED'],
    ]) {
      const { wire, text } = run('auto', callOf([input]), { scanner });
      expect(wire.error.code).toBe(code);
      expect(text).not.toContain('It is');
    }
  });
});
