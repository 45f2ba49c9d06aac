// What is particular to Bedrock, Cohere, Gemini Interactions, MCP and AG-UI.

import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { blockingScanner, defaultScanner, parseEvents, pushText, run, SSN, sse } from '../support/wire.js';
import { EMAIL, maskRequest, vaultOf } from '../vault/support.js';

const PASSWORD = 'Tr0ub4dor3';
const KEPT = 'ana@norvale.com';

/** `say` gives the text and `at` an offset after its value. */
const BODIES = {
  'bedrock-converse': (say) => ({
    output: {
      message: {
        role: 'assistant',
        content: [
          { reasoningContent: { reasoningText: { text: say, signature: KEPT } } },
          { toolUse: { toolUseId: KEPT, name: 'f', input: { a: say } } },
          { citationsContent: { content: [{ text: say }] } },
        ],
      },
    },
    stopReason: 'tool_use',
    trace: { guardrail: { modelOutput: [say] } },
  }),
  'bedrock-invoke': (say) => ({ results: [{ outputText: say, completionReason: 'FINISH' }] }),
  cohere: (say) => ({
    id: KEPT,
    finish_reason: 'COMPLETE',
    message: {
      role: 'assistant',
      content: [{ type: 'text', text: `😀${say}ok` }],
      citations: [{ start: say.length + 1, end: say.length + 3, text: 'ok' }],
      tool_plan: say,
      tool_calls: [{ id: KEPT, function: { name: 'f', arguments: JSON.stringify({ a: say }) } }],
    },
  }),
  'gemini-interactions': (say) => ({
    status: 'completed',
    steps: [
      { type: 'thought', signature: KEPT, summary: [{ text: say }] },
      {
        type: 'model_output',
        content: [say, `é${say}`].map((text) => ({
          text,
          annotations: [{ start_index: 0, end_index: Buffer.byteLength(text) }],
        })),
      },
      { type: 'function_call', id: KEPT, name: 'f', arguments: { a: say } },
    ],
  }),
  mcp: (say) => ({
    jsonrpc: '2.0',
    id: KEPT,
    result: {
      content: [
        { type: 'text', text: JSON.stringify({ a: say }) },
        { type: 'resource', resource: { mimeType: 'text/plain', blob: btoa(say) } },
        { type: 'image', mimeType: 'image/png', data: btoa(SSN) },
      ],
      structuredContent: { a: say },
      nextCursor: KEPT,
    },
  }),
  'ag-ui': (say) => ({ type: 'MESSAGES_SNAPSHOT', messages: [{ id: KEPT, content: say }] }),
};

describe.each(Object.entries(BODIES))('a whole response of %s', (format, body) => {
  it.each([format, 'auto'])('is redacted as %s', (named) => {
    const result = defaultScanner.body(Buffer.from(JSON.stringify(body(`SSN ${SSN}. `))), named);
    expect([result.format, JSON.parse(Buffer.from(result.body))]).toEqual([format, body('SSN <US_SSN>. ')]);
  });
});

describe('bedrock-invoke', () => {
  it("takes each model's whole response and request by its own table", () => {
    const body = (text) => ({ type: 'message', content: [{ type: 'text', text }], id: KEPT });
    const result = defaultScanner.body(Buffer.from(JSON.stringify(body(SSN))), 'bedrock-invoke');
    expect([result.format, JSON.parse(Buffer.from(result.body))]).toEqual([
      'bedrock-invoke',
      body('<US_SSN>'),
    ]);
    const content = (text) => [
      { type: 'thinking', thinking: KEPT, signature: 's' },
      { type: 'text', text },
    ];
    const request = (text) => ({
      anthropic_version: 'v',
      messages: [{ role: 'assistant', content: content(text) }],
    });
    expect(maskRequest(vaultOf(), request(EMAIL), 'bedrock-invoke').json).toEqual(
      request(vaultOf().mask(EMAIL)),
    );
  });
});

describe('a Converse request', () => {
  const placeholder = vaultOf().mask(SSN);

  it("keeps a document's name within its characters", () => {
    const request = (name) => ({ messages: [{ content: [{ document: { name } }] }] });
    expect(maskRequest(vaultOf(), request(SSN)).json).toEqual(request(placeholder.replaceAll('_', '-')));
  });

  it("to count tokens is masked inside the base64 of a model's body", () => {
    const request = (prompt) => ({ input: { invokeModel: { body: btoa(JSON.stringify({ prompt })) } } });
    expect(maskRequest(vaultOf(), request(SSN), 'bedrock-converse').json).toEqual(request(placeholder));
  });
});

describe('a Cohere citation', () => {
  const content = (text) => ({ type: 'content-delta', index: 0, delta: { message: { content: { text } } } });
  const citation = (start, text) => ({
    type: 'citation-start',
    delta: { message: { citations: { start, end: start + text.length, text, type: 'TEXT_CONTENT' } } },
  });

  it('loses a value that only the answer shows to be one', () => {
    const stream = (value) => sse(content(`😀 password: ${value}`), citation(12, value));
    expect(run('auto', stream(PASSWORD)).text).toBe(stream('<PASSWORD>'));
  });

  it('stays as it is in a block with no edit', () => {
    const body = (value) => ({
      finish_reason: 'COMPLETE',
      message: {
        role: 'assistant',
        content: [{ text: `Mail ${value} now. ` }, { text: 'The quick brown fox' }],
        citations: [{ start: 10, end: 15, text: 'brown', content_index: 1 }],
      },
    });
    expect(
      JSON.parse(Buffer.from(defaultScanner.body(Buffer.from(JSON.stringify(body(EMAIL)))).body)),
    ).toEqual(body('<EMAIL_ADDRESS>'));
  });

  it('in a request loses the part of a value that it quotes', () => {
    const request = (value, text) => ({
      messages: [
        { role: 'assistant', citations: [{ start: 2, end: 2 + text.length, text }], content: `😀 ${value}` },
      ],
    });
    const placeholder = vaultOf().mask(SSN);
    expect(maskRequest(vaultOf(), request(SSN, SSN.slice(0, -1))).json).toEqual(
      request(placeholder, placeholder),
    );
  });

  it('moves with the text of a request', () => {
    const request = (value) => ({
      messages: [
        {
          role: 'assistant',
          content: `${value} ok`,
          citations: [{ start: value.length + 1, end: value.length + 3 }],
        },
      ],
    });
    expect(maskRequest(vaultOf(), request(SSN)).json).toEqual(request(vaultOf().mask(SSN)));
  });
});

describe('AG-UI', () => {
  const PIECES = ['SSN 412-', '55-', '7301.'];
  const REDACTED = ['SSN <US_SSN>', '', '.'];
  const START = { type: 'RUN_STARTED' };
  const content = (delta, messageId = 'a') => ({ type: 'TEXT_MESSAGE_CONTENT', messageId, delta });

  it.for([
    [
      'chunks that interleave',
      (delta) =>
        [content(delta), content('x ', 'b')].map((event) => ({ ...event, type: 'TEXT_MESSAGE_CHUNK' })),
    ],
    ['messages that interleave', (delta) => [content(delta), content('x ', 'b')]],
    [
      'a call and a state between deltas',
      (delta, at) => [
        content(delta),
        { type: 'TOOL_CALL_ARGS', toolCallId: `${at}`, delta: '{}' },
        { type: 'STATE_SNAPSHOT', snapshot: { at } },
      ],
    ],
    [
      'chunks that name their message once',
      (delta, at) => [{ type: 'TEXT_MESSAGE_CHUNK', delta, ...(at === 0 && { messageId: 'a' }) }],
    ],
    [
      'chunks of a call',
      (delta, at) => [
        { type: 'TOOL_CALL_CHUNK', delta, ...(at === 0 && { toolCallId: 'a', toolCallName: 'f' }) },
      ],
    ],
  ])('is redacted with %s', ([, events]) => {
    const { text, wire } = run('auto', sse(START, ...PIECES.flatMap(events)));
    expect([text, wire.stats.partialRedactions]).toEqual([sse(START, ...REDACTED.flatMap(events)), 0]);
  });

  it("drops a framework's events that have a piece of a value, also those before their delta", () => {
    const events = PIECES.flatMap((piece, at) => [
      { type: 'RAW', event: { chunk: { q: piece } } },
      ...(at === 0 ? [{ type: 'TEXT_MESSAGE_START', messageId: 'a', rawEvent: { q: piece } }] : []),
      { ...content(piece), rawEvent: { soFar: PIECES.slice(0, at + 1).join('') } },
    ]);
    const clean = { type: 'RAW', event: { q: 'start' } };
    for (const size of [1, Infinity]) {
      const { text, wire } = run('auto', sse(START, clean, { type: 'STEP_STARTED' }, ...events), { size });
      expect(text).not.toMatch(/412|55|7301/);
      expect([parseEvents(text)[1], wire.stats.partialRedactions]).toEqual([clean, 0]);
    }
  });

  it.each(['reasoning_content', 'q'])("holds a value that only a framework's events stream, in %s", (key) => {
    const events = (pieces) =>
      pieces.map((piece, at) => ({ ...content(`word${at} `), rawEvent: { [key]: piece } }));
    const { text } = run('auto', sse(START, ...events([' card 4929 1827', ' 364', '5 5011 ok '])));
    expect(text).toBe(sse(START, ...events([' card <CREDIT_CARD>', '', ' ok '])));
  });

  it("edits a patch's value by its path, and its path as a snapshot's key, and holds neither", () => {
    const patch = (value, key) =>
      sse(
        { type: 'STATE_SNAPSHOT', snapshot: { users: { [key]: { seen: 1 } } } },
        {
          type: 'STATE_DELTA',
          delta: [
            { op: 'add', path: '/user/password', value },
            { op: 'remove', path: `/users/${key}/seen` },
          ],
        },
      );
    expect(pushText(defaultScanner.wire(), patch(PASSWORD, EMAIL))).toBe(
      patch('<PASSWORD>', '<EMAIL_ADDRESS>'),
    );
  });

  it('keeps a raw event that stops in a number waiting through other events', () => {
    const stream = sse(
      START,
      { type: 'RAW', event: { c: PIECES[0] } },
      { type: 'STEP_STARTED' },
      ...PIECES.map((piece) => content(piece)),
    );
    expect(run('auto', stream).text).not.toContain('412');
  });

  it('lets a message in chunks go once another has gone on for a while', () => {
    const chunk = (messageId, delta) => ({ type: 'TEXT_MESSAGE_CHUNK', messageId, delta });
    const stream = sse(
      chunk('a', 'Ask bob'),
      chunk('b', '@alice.smith '),
      ...Array(8).fill(chunk('b', 'so, ')),
    );
    expect(pushText(defaultScanner.wire(), stream)).toBe(stream);
  });

  it("masks an activity's data, which is no file", () => {
    const request = (to) => ({
      threadId: 't',
      runId: 'r',
      messages: [{ role: 'activity', content: { data: { to }, url: to } }],
    });
    expect(maskRequest(vaultOf(), request(EMAIL)).json).toEqual(request(vaultOf().mask(EMAIL)));
  });

  it('gives a snapshot the replacement that its message got', () => {
    let count = 0;
    const scanner = createScanner({ operators: { US_SSN: () => `#${++count}` } });
    const stream = (text) =>
      sse(content(text), { type: 'TEXT_MESSAGE_END', messageId: 'a' }, BODIES['ag-ui'](text));
    expect(run('auto', stream(SSN), { scanner }).text).toBe(stream('#1'));
  });
});

describe('MCP', () => {
  const result = (text) => ({
    jsonrpc: '2.0',
    id: 4,
    result: { content: [{ type: 'text', text }], structuredContent: { text } },
  });
  const log = (data) => ({ jsonrpc: '2.0', method: 'notifications/message', params: { data } });
  const blocked = (input, options = {}) =>
    parseEvents(run('auto', sse(input), { scanner: blockingScanner, ...options }).text);

  it('counts a value once in a result and its structured copy', () => {
    const { text, wire } = run('auto', sse(result(SSN)));
    expect([text, wire.stats.findings]).toEqual([sse(result('<US_SSN>')), 1]);
  });

  it('answers the request whose stream is blocked', () => {
    const toolError = { id: 4, result: { isError: true } };
    expect(blocked(result(SSN))).toMatchObject([toolError]);
    expect(blocked(log(SSN), { replyTo: { id: 4, method: 'tools/call' } })).toMatchObject([toolError]);
    expect(blocked(log(SSN), { replyTo: { id: 'r' } })).toMatchObject([
      { id: 'r', error: { data: { code: 'BLOCKED' } } },
    ]);
  });

  it("gives a sampled tool call its tool's mode", () => {
    const input = sse({
      jsonrpc: '2.0',
      id: 1,
      method: 'sampling/createMessage',
      params: { messages: [{ content: [{ type: 'tool_use', name: 'f', input: { a: SSN } }] }] },
    });
    expect(run('auto', input, { tools: { f: 'pass' } }).text).toBe(input);
    expect(run('auto', input, { tools: 'stream' }).text).toBe(input.replace(SSN, '<US_SSN>'));
  });

  it("does not take A2A's pieces for whole messages", () => {
    const pieces = (...texts) =>
      sse(...texts.map((text) => ({ jsonrpc: '2.0', id: 1, result: { artifact: { parts: [{ text }] } } })));
    expect(run('auto', pieces('412-')).wire.error.code).toBe('UNKNOWN_FORMAT');
    expect(run('auto', pieces('412-', '55-7301'), { unknown: 'scan' }).text).toBe(pieces('<US_SSN>', ''));
  });
});

it("moves the annotations in a completed interaction's steps", () => {
  const stream = (text) =>
    sse(
      { event_type: 'step.delta', index: 0, delta: { type: 'text', text } },
      { event_type: 'step.stop', index: 0 },
      {
        event_type: 'interaction.completed',
        interaction: {
          steps: [{ content: [{ text, annotations: [{ start_index: 0, end_index: text.length }] }] }],
        },
      },
    );
  expect(run('auto', stream(`${SSN} ok`)).text).toBe(stream('<US_SSN> ok'));
});
