import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { runs } from '../support/arbitraries.js';
import { withCode } from '../support/scanners.js';
import {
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
} from '../support/wire.js';

const SPLIT = chat('SSN 412-', '55-7301', ' é😀') + CHAT_END;
const REDACTED = chat('SSN <US_SSN>', '', ' é😀') + CHAT_END;

describe('SSE as servers send it', () => {
  it.for([
    ['LF', (text) => text],
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['a byte order mark', (text) => `\ufeff${text}`],
    ['a byte order mark on each line', (text) => text.replaceAll('data:', '\ufeffdata:')],
    ['indented fields', (text) => text.replaceAll('data:', '  data:')],
    ['no space', (text) => text.replaceAll('data: ', 'data:')],
    ['several data lines', (text) => text.replaceAll('"delta":', '\n: why not\ndata: "delta":\ndata\ndata:')],
    [
      'comments and fields',
      (text) => text.replaceAll('data:', ': ping\n\nid: 7\nretry: 10\nevent: x\ndata:'),
    ],
    ['extra blank lines', (text) => `\n\r\n${text.replaceAll('\n\n', '\n\n\n')}`],
    ['no last blank line', (text) => text.replace(CHAT_END, '').trimEnd()],
    ['an escaped key', (text) => text.replaceAll('"content"', '"c\\u006fntent"')],
  ] as const)('%s', ([, respell]) => {
    for (const format of ['openai-chat', 'auto']) {
      for (const size of [1, 2, 3, 7, 100, Infinity]) {
        expect(run(format, respell(SPLIT), { size }).text).toBe(respell(REDACTED));
      }
    }
  });

  it('returns each frame whole, in an array of its own', () => {
    const input = SPLIT.replaceAll('\n', '\r\n');
    expect(run('openai-chat', input, { size: 1 }).frames.map(String)).toEqual(
      REDACTED.replaceAll('\n', '\r\n').split(/(?<=\r\n\r\n)/),
    );
  });

  it('changes only the affected value in an edited frame', () => {
    const frame = (text) =>
      `data:{ "x" : "\\u003c\\/", "n":1.50,"choices":[{"delta":{"content":"${text}"}} ] }\r\n\r\n`;
    expect(run('openai-chat', frame(SSN)).text).toBe(frame('<US_SSN>'));
  });

  it('passes lone surrogates and invalid UTF-8 unchanged', () => {
    const input = Buffer.from(chat('a\ud83d', '\udc00\udc00', 'b???', 'c???') + CHAT_END);
    for (const bad of [
      [0xff, 0xc0, 0xa2],
      [0xed, 0xa0, 0x80],
    ])
      input.set(bad, input.indexOf('???'));
    expect(run('openai-chat', input).output).toEqual(input);
  });

  it('gives the result of the whole text for every split into deltas and chunks', () => {
    const words = fc.constantFrom(
      SSN,
      'ana@norvale.com',
      '4929 1827 3645 5011',
      ' ',
      ' ',
      '\n',
      'é',
      '😀',
      '"',
      '\\',
      'ok',
    );
    const cuts = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
    fc.assert(
      fc.property(
        fc.array(words),
        cuts,
        fc.integer({ min: 1, max: 400 }),
        fc.boolean(),
        (parts, sizes, size, fixed) => {
          const text = parts.join('');
          const deltas: string[] = [];
          for (let at = 0; at < text.length; at += deltas.at(-1)!.length) {
            deltas.push(text.slice(at, at + sizes[deltas.length % sizes.length]));
          }
          const horizon = fixed ? 'fixed' : 'adaptive';
          const result = run('openai-chat', chat(...deltas) + CHAT_END, { size, horizon });
          expect(chatText(result.text)).toBe(defaultScanner.redact(text));
          expect(result.wire.stats.findings).toBe(defaultScanner.scan(text).length);
        },
      ),
      runs(300),
    );
  });
});

describe('bad input', () => {
  function expectFailure(result, code, message) {
    expect([result.wire.state, result.wire.error]).toEqual(['failed', withCode(code, message)]);
    expect(result.text).not.toMatch(/412|7301/);
    expect(() => result.wire.push(Buffer.from('x'))).toThrow(result.wire.error);
  }

  it.for([
    'data: {"choices":[{"delta":{"content":"7301"}}\n\n',
    'data: {"choices":[{"delta":{"content":"7301',
    'data: {"a":"7301"} {"b":1}\n\n',
    'data: {"a":"7301\ndata: "}\n\n',
    'data: [DONE] 7301\n\n',
    '{"a":"7301\n',
  ])('fails on broken JSON, and keeps what was safe: %j', (broken) => {
    const result = run('openai-chat', chat('Safe, ', 'and 412-55-') + broken);
    expectFailure(result, 'MALFORMED_FRAME', 'broken JSON');
    expect(chatText(result.text)).toBe('Safe, and ');
    expect(parseEvents(result.text).at(-1).error.code).toBe('MALFORMED_FRAME');
  });

  it.for(samples())('refuses $name under every other format', ({ format, bytes }) => {
    for (const other of new Set(samples().map((sample) => sample.format))) {
      if (other === format) continue;
      const { wire, text } = run(other, bytes);
      expect(wire.error, other).toEqual(
        withCode('UNKNOWN_FORMAT', `Expected ${other}, but a frame is ${format}`),
      );
      expect(text).not.toMatch(/lour|loaf|user/);
    }
  });

  it.for(['auto', 'openai-chat', 'ollama'])('refuses what no format knows under %s', (format) => {
    const events = sse({ token: '412-55-' }, { token: '7301' });
    expectFailure(run(format, events), 'UNKNOWN_FORMAT', 'The stream is');
    expectFailure(run(format, `My number is ${SSN}\n`), 'UNKNOWN_FORMAT', 'The stream is');
    const wire = defaultScanner.wire(format);
    wire.push(Buffer.from(events.repeat(100)));
    expect(wire.state).toBe('failed');
  });

  it('refuses an HTML page at its first byte', () => {
    const wire = defaultScanner.wire('gemini');
    wire.push(Buffer.from('\n<'));
    expect(wire.error).toEqual(withCode('UNKNOWN_FORMAT', 'HTML'));
  });

  it('lets a stream open with a frame that no format knows', () => {
    expect(run('auto', sse({ trace: SSN }) + SPLIT).text).toBe(sse({ trace: '<US_SSN>' }) + REDACTED);
  });

  it('scans each string of an unknown stream on request', () => {
    for (const stream of [
      sse({ a: [SSN] }, SSN),
      `{"a":"${SSN}"}\n{"b":1}\n`,
      `[{"a":"${SSN}"}]`,
      `${SSN}\n`,
    ]) {
      const { wire, text } = run('auto', stream, { unknown: 'scan', size: 5 });
      expect([wire.state, wire.format, text]).toEqual([
        'ended',
        undefined,
        stream.replaceAll(SSN, '<US_SSN>'),
      ]);
    }
  });

  it.for([
    ['auto', `{\n  "error": {\n\n    "message": "bad ${SSN}"\n  }\n}\n`],
    ['gemini', `[{"error":{"code":400,"message":"bad ${SSN}"}}]`],
    ['gemini', `{\n  "error": {"code": 400, "message": "bad ${SSN}"}\n}`],
    ['ollama', `{"error":"bad ${SSN}"}\n`],
    ['anthropic', `event: error\ndata: {"type":"error","error":{"message":"bad ${SSN}"}}\n\n`],
    ['openai-responses', sse({ type: 'error', message: `bad ${SSN}` })],
    ['ai-sdk-ui', sse({ type: 'error', errorText: `bad ${SSN}` })],
    ['dashscope', `event:error\ndata:{"code":"X","message":"bad ${SSN}","request_id":"r"}\n\n`],
  ])("scans a provider's error under %s and passes it on", ([format, error]) => {
    const { wire, text } = run(format, error, { size: 3 });
    expect([wire.state, text]).toEqual(['ended', error.replace(SSN, '<US_SSN>')]);
  });

  it('stops at its limits', () => {
    const limit = (input, options, message) =>
      expectFailure(run('openai-chat', input, options), 'LIMIT_EXCEEDED', message);
    limit(sse(`{"choices":${'['.repeat(100_000)}`), {}, 'nested more than 128');
    for (const size of [64, Infinity]) {
      limit(
        chat('. ', `${SSN} `.repeat(200)),
        { maxBufferBytes: 1024, size },
        'A frame passed maxBufferBytes',
      );
    }
    limit(chat('412-') + ': ping\n\n'.repeat(200), { maxBufferBytes: 1024 }, 'maxBufferBytes');
    const choices = [0, 1, 2].map((index) => chunk({ content: '412-' }, { index }));
    limit(sse(...choices), { maxChannels: 2 }, 'maxChannels');
  });

  it('throws at once on misuse', () => {
    const scanner = createScanner({ entities: [] });
    expect(() => scanner.wire('open-ai-chat')).toThrow(
      withCode('UNKNOWN_FORMAT', 'Did you mean "openai-chat"'),
    );
    expect(() => scanner.wire(1)).toThrow(withCode('INVALID_ARGUMENT'));
    expect(() => scanner.wire('auto', { thinkng: 'keep' })).toThrow(withCode('INVALID_OPTION', '"thinking"'));
    expect(() => scanner.wire('auto', { audio: 'refus' })).toThrow(withCode('INVALID_OPTION', '"refuse"'));
    expect(() => scanner.wire('auto', { incremental: 1 })).toThrow(withCode('INVALID_OPTION'));
    expect(() => scanner.body('{}')).toThrow(withCode('INVALID_ARGUMENT'));
    const wire = scanner.wire();
    expect(() => wire.push('data: x')).toThrow(withCode('INVALID_ARGUMENT', 'Uint8Array'));
    expect(wire.end()).toEqual([]);
    expect(() => pushText(wire, 'x')).toThrow(withCode('STREAM_CLOSED'));
  });
});
