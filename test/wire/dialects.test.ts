// Streams as proxies and compatible servers bend them.

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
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
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';

/** Gives each finding another replacement, so that a second scan of a copy shows. */
function numberingScanner() {
  let count = 0;
  return createScanner({ operators: { US_SSN: () => `<"${++count}">` } });
}

describe("a provider's error that holds a value", () => {
  const errors = [
    (message) => ({ type: 'error', error: { type: 'invalid_request', message } }),
    (message) => ({ object: 'error', message }),
  ];

  it.each(['auto', 'anthropic', 'openai-chat', 'gemini'])('is redacted and passed on in %s', (format) => {
    for (const error of errors) {
      const { body } = createScanner().body(Buffer.from(JSON.stringify(error(SSN))), format);
      expect(JSON.parse(Buffer.from(body))).toEqual(error('<US_SSN>'));
      const { text } = run(format, sse(error(SSN)).trim(), { scanner: createScanner() });
      expect(text).toBe(sse(error('<US_SSN>')).trim());
    }
  });
});

describe('a delta that is repeated in an unknown field', () => {
  const frames = (...texts) =>
    sse(...texts.map((text) => chunk({ reasoning_content: text, thinking_blocks: [{ thinking: text }] })));

  it('gets the edits of the delta, also once its pieces are known to be clean alone', () => {
    const scanner = createScanner();
    for (let round = 0; round < 2; round++) {
      expect(run('auto', frames('412-', '55-', '7301', '.'), { scanner }).text).toBe(
        frames('<US_SSN>', '', '', '.'),
      );
    }
  });

  it('counts no second finding', () => {
    const { wire, text } = run('auto', frames(SSN), { scanner: numberingScanner() });
    expect([text, wire.stats.findings]).toEqual([frames('<"1">'), 1]);
  });

  it('is dropped with held text', () => {
    const wire = defaultScanner.wire('openai-chat');
    expect(pushText(wire, frames('a 412-55')) + Buffer.concat(wire.fail('reset'))).not.toContain('412');
  });
});

describe('logprobs and token ids that are out of step', () => {
  const spell = (token) => ({ content: [{ token, bytes: [...Buffer.from(token)] }] });

  it('go when they follow their text', () => {
    const start = chunk({ content: '412-' }, { logprobs: spell('412-') });
    for (const late of [{ logprobs: spell('55-7301') }, { token_ids: [7301] }]) {
      const input = sse(start, chunk({ content: '55-7301' }), chunk({}, late), chunk({ content: ' ok' }));
      expect(run('auto', input).text).not.toMatch(/412|7301/);
    }
  });

  it('go when a frame has both, ahead of the text', () => {
    const tokens = ['a.', ' 412', '-55', '-7301', ' b.', ' c.', ' d.'];
    const frames = tokens.map((token, i) =>
      chunk({ content: tokens[i - 3] ?? '' }, { logprobs: spell(token), token_ids: [i] }),
    );
    expect(run('auto', sse(...frames)).text).not.toMatch(/412|-55|7301/);
  });

  it('go when a token has only the first bytes of a character', () => {
    const half = chunk({ content: '' }, { logprobs: { content: [{ token: '', bytes: [239, 188] }] } });
    expect(run('auto', sse(half, chunk({ content: '４12-55-7301' }))).text).not.toContain('239');
  });

  it('go when the id stands in the delta', () => {
    const frame = (content, token_id) => chunk({ content, token_id }, { text: content });
    expect(run('auto', sse(frame('412-55', 17), frame('-7301', 18), frame('.', 13))).text).toBe(
      sse(frame('<US_SSN>', null), frame('', null), frame('.', 13)),
    );
  });
});

describe('tool calls that share an index', () => {
  it('are each scanned as JSON, however they are split', () => {
    const text = `{"a":${CARD},"b":"\\"}"} [{"c":"ana\\u0040norvale.com"}]{"d":"${SSN}`;
    const redacted = '{"a":"<CREDIT_CARD>","b":"\\"}"} [{"c":"<EMAIL_ADDRESS>"}]{"d":"<US_SSN>';
    const cuts = fc.uniqueArray(fc.integer({ min: 1, max: text.length - 1 }));
    const property = fc.property(cuts, (offsets) => {
      const edges = [0, ...offsets.sort((a, b) => a - b)];
      const input = sse(...edges.map((start, i) => toolChunk(text.slice(start, edges[i + 1]))));
      const { wire, output } = run('openai-chat', input + CHAT_END);
      expect([chatArguments(output), wire.stats.findings, wire.heldBytes]).toEqual([redacted, 3, 0]);
    });
    fc.assert(property, { seed: 4 });
  });

  it('do not add up to maxChannels under new indexes', () => {
    const input = sse(...Array.from({ length: 9 }, (_, index) => toolChunk('{}', index)));
    expect(run('openai-chat', input, { maxChannels: 2 }).text).toBe(input);
  });
});

describe('Responses', () => {
  const event = (type, rest) => ({ type: `response.${type}`, output_index: 0, ...rest });
  const message = (text) => ({
    type: 'message',
    content: [
      { type: 'output_text', text, annotations: [{ start_index: text.length - 2, end_index: text.length }] },
    ],
  });
  const response = (text, ...before) => ({
    object: 'response',
    output_text: text,
    output: [...before, message(text)],
  });

  it('repeat the same edits when the last event lists its items in another order', () => {
    const reasoning = { type: 'reasoning', content: [{ type: 'reasoning_text', text: 'Hm.' }] };
    const stream = (text) =>
      typedSse(
        event('output_text.delta', { delta: text }),
        event('completed', { response: response(text, reasoning) }),
      );
    const { wire, text } = run('auto', stream(`${SSN} ok`), { scanner: numberingScanner() });
    expect([text, wire.stats.findings]).toEqual([stream('<"1"> ok'), 1]);
  });

  it('count the output_text of a body once', () => {
    const { body, stats } = numberingScanner().body(Buffer.from(JSON.stringify(response(`${SSN} ok`))));
    expect([JSON.parse(Buffer.from(body)), stats.findings]).toEqual([response('<"1"> ok'), 1]);
  });

  it('count arguments that are an object once', () => {
    const stream = (query) => {
      const item = { type: 'tool_search_call', arguments: { query } };
      return typedSse(
        event('output_item.done', { item }),
        event('completed', { response: { output: [item] } }),
      );
    };
    const { wire, text } = run('auto', stream(SSN), { scanner: numberingScanner() });
    expect([text, wire.stats.findings]).toEqual([stream('<"1">'), 1]);
  });

  it('go on with a transcript after its audio', () => {
    const said = (delta) => event('audio.transcript.delta', { delta });
    const stream = (a, b) => typedSse(said(a), event('audio.done'), said(b));
    expect(run('auto', stream('412-55', '-7301')).text).toBe(stream('<US_SSN>', ''));
  });

  it('end a blocked stream with the arguments that were sent', () => {
    const input = typedSse(
      event('output_item.added', { item: { type: 'function_call', arguments: '' } }),
      event('function_call_arguments.delta', { delta: '{"a":1}' }),
      event('output_text.delta', { output_index: 1, delta: `${SSN} ok` }),
    );
    const last = parseEvents(run('auto', input, { scanner: blockingScanner }).text).at(-1);
    expect(last.response.output[0].arguments).toBe('{"a":1}');
  });
});

it('takes the path of a streamed Gemini argument as its context', () => {
  const recognizers = [{ entity: 'PIN', patterns: ['pin: (?P<value>[0-9]{4})'] }];
  const stream = (...partialArgs) =>
    sse({ candidates: [{ content: { parts: [{ functionCall: { partialArgs } }] } }] });
  const year = { jsonPath: '$.year', numberValue: 2024 };
  const input = stream(
    { jsonPath: '$.pin', stringValue: '1234' },
    { jsonPath: '$.a.pin', numberValue: 1234 },
    year,
  );
  expect(run('gemini', input, { scanner: createScanner({ entities: [], recognizers }) }).text).toBe(
    stream({ jsonPath: '$.pin', stringValue: '<PIN>' }, { jsonPath: '$.a.pin', stringValue: '<PIN>' }, year),
  );
});

describe('frames that several formats send', () => {
  it('are read by a table before auto knows the format', () => {
    const stream = (card) => sse({ type: 'data-order', data: { card } }, { type: 'start-step' });
    expect(run('auto', stream(Number(CARD))).text).toBe(stream('<CREDIT_CARD>'));
  });

  it('do not fail a chat that is under way, nor let another stream open as one', () => {
    const last = (text) => sse({ choices: [{ index: 0, text, finish_reason: 'stop' }] });
    const stream = (a, b) => sse(chunk({ content: a })) + last(b);
    expect(run('openai-chat', stream('412-55', '-7301')).text).toBe(stream('<US_SSN>', ''));
    expect(run('openai-chat', last('a')).wire.error.code).toBe('UNKNOWN_FORMAT');
    expect(run('openai-completions', last('a') + stream('b', 'c')).wire.error.code).toBe('UNKNOWN_FORMAT');
  });
});

describe('framing', () => {
  const lines = (end, ...texts) =>
    ndjson(...texts.map((response) => ({ response, done: false }))).replaceAll('\n', end);

  it.each(['ollama', 'auto'])('reads NDJSON with any line end in %s, a frame for each line', (format) => {
    const scanner = createScanner();
    for (const end of ['\r', '\r\n', '\n']) {
      for (const size of [1, Number.POSITIVE_INFINITY]) {
        const { frames } = run(format, lines(end, 'a ', '412-55', '-7301'), { scanner, size });
        expect(frames.map(String)).toEqual(['a ', '<US_SSN>', ''].map((text) => lines(end, text)));
      }
    }
  });

  it.each([',]', ',,{}]', ','])('refuses a Gemini array that goes on with %s, and closes it', (tail) => {
    const { wire, text } = run('gemini', `[{"candidates":[]}${tail}`);
    expect([wire.error.code, JSON.parse(text).at(-1).error.code]).toEqual(['MALFORMED_FRAME', 500]);
  });
});
