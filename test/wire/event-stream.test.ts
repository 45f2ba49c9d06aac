import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { runs } from '../support/arbitraries.js';
import {
  awsEvent,
  awsEvents,
  converse,
  EVENT_STREAM,
  header,
  invoke,
  message,
  uint32,
  withCrc,
} from '../support/event-stream.js';
import { withCode } from '../support/scanners.js';
import { blockingScanner, defaultScanner, run, SSN } from '../support/wire.js';

const START = { messageStart: { role: 'assistant' } };
const STOP = { messageStop: { stopReason: 'end_turn' } };
const delta = (text, contentBlockIndex = 0) => ({
  contentBlockDelta: { contentBlockIndex, delta: { text } },
});
const textOf = (bytes) =>
  awsEvents(bytes)
    .map((event) => event.contentBlockDelta?.delta.text ?? '')
    .join('');
const lastOf = (bytes) => awsEvents(bytes).at(-1);
const EXCEPTION = { modelStreamErrorException: { message: expect.any(String) } };

describe.each([
  ['bedrock-converse', converse],
  ['bedrock-invoke', invoke],
])('%s', (format, write) => {
  const deltas = fc.array(
    fc.oneof(fc.string({ unit: 'grapheme', maxLength: 5 }), fc.constantFrom('412-', '55-7301', ' ')),
  );
  const named = fc.constantFrom(format, 'auto');
  const size = fc.integer({ min: 1, max: 400 });

  it('gives valid frames with the text of a whole redaction, for every split', () => {
    const property = fc.property(deltas, named, size, fc.boolean(), (texts, name, size, splitFrames) => {
      const { wire, output } = run(name, write(START, ...texts.map(delta), STOP), { size, splitFrames });
      expect([wire.state, wire.format, textOf(output)]).toEqual([
        'ended',
        format,
        defaultScanner.redact(texts.join('')),
      ]);
    });
    fc.assert(property, runs(300));
  });

  const whole = write(START, delta('It is 412-'), delta('55-'), delta('7301.'), STOP);

  it('fails closed when any bit is wrong', () => {
    const property = fc.property(
      fc.nat(whole.length * 8 - 1),
      size,
      fc.constantFrom('fail', 'scan'),
      (bit, size, unknown) => {
        const broken = Buffer.from(whole);
        broken[bit >> 3] ^= 1 << (bit & 7);
        const { wire, output } = run(format, broken, { size, unknown });
        expect([wire.state, lastOf(output)]).toEqual(['failed', EXCEPTION]);
        expect(textOf(output)).not.toMatch(/\d/);
      },
    );
    fc.assert(property, runs(1000));
    expect(
      run(format, Buffer.concat([Buffer.from('d'), whole.subarray(1)]), { unknown: 'scan' }).wire.state,
    ).toBe('failed');
  });

  it('fails when it is cut inside a frame, and counts a cut between two', () => {
    const edges = [];
    for (let at = 0; at < whole.length; at += whole.readUInt32BE(at)) edges.push(at);
    for (let end = 1; end < whole.length; end++) {
      const { wire, output } = run('auto', whole.subarray(0, end));
      if (edges.includes(end)) expect(wire.stats.cutShort).toBe(1);
      else
        expect([wire.error, lastOf(output)]).toEqual([withCode('MALFORMED_FRAME', 'cut short'), EXCEPTION]);
    }
  });

  it.each([
    [2 ** 24 + 1, 0, 'LIMIT_EXCEEDED', 'maxBufferBytes'],
    [2 ** 31, 0, 'LIMIT_EXCEEDED', 'longer than'],
    [2 ** 20, 2 ** 19, 'LIMIT_EXCEEDED', 'longer than'],
    [0, 0, 'MALFORMED_FRAME', 'shorter'],
    [40, 30, 'MALFORMED_FRAME', 'shorter'],
  ])('refuses the lengths %i and %i at their prelude', (length, headers, code, cause) => {
    const wire = defaultScanner.wire(format, { maxBufferBytes: 2 ** 24 });
    wire.push(Buffer.concat([write(START), withCrc(Buffer.concat([uint32(length), uint32(headers)]))]));
    expect(wire.error).toEqual(withCode(code, cause));
  });

  it('ends in its own way or fails, whatever a valid frame holds', () => {
    const headers = fc.oneof(
      fc.uint8Array({ maxLength: 12 }),
      fc.constantFrom('chunk', 'metadata').map((name) => header(':event-type', name)),
    );
    const payload = fc.oneof(
      fc.json(),
      fc.string(),
      fc.base64String().map((bytes) => JSON.stringify({ bytes })),
    );
    const property = fc.property(headers, payload, (head, body) => {
      const input = Buffer.concat([write(START), message([head], body)]);
      const wire = defaultScanner.wire(format);
      const output = Buffer.concat([...wire.push(input), ...(wire.error ? [] : wire.end())]);
      if (wire.error)
        expect([wire.error.code, lastOf(output)]).toEqual([
          expect.stringMatching(/MALFORMED|UNKNOWN|UNSCAN/),
          EXCEPTION,
        ]);
      else expect(awsEvents(output.subarray(0, write(START).length))).toEqual([START]);
    });
    fc.assert(property, runs(500));
  });

  it('packs and restores the frames of a long call', () => {
    const input = (text) => ({
      contentBlockDelta: { contentBlockIndex: 0, delta: { toolUse: { input: text } } },
    });
    const call = (value) =>
      write(START, input('{"a":"'), ...Array(6000).fill(input('abc ')), input(`${value}"}`), STOP);
    expect(run(format, call(SSN), { size: 4096 }).output.equals(call('<US_SSN>'))).toBe(true);
  });

  it("takes a guardrail's trace for a copy, and empties what it matched", () => {
    const trace = (value, match) => ({
      metadata: {
        usage: {},
        trace: {
          guardrail: {
            modelOutput: [`password: ${value}`],
            outputAssessments: { g: [{ piiEntities: [{ match }] }] },
          },
        },
      },
    });
    const stream = (text, ...rest) => write(START, delta(text), STOP, trace(...rest));
    for (const text of ['password: {PASSWORD}', 'password: Tr0ub4dor3']) {
      const { output, wire } = run('auto', stream(text, 'Tr0ub4dor3', 'Tr0ub4dor3'));
      expect([lastOf(output), wire.stats.findings]).toEqual([trace('<PASSWORD>', ''), 1]);
    }
  });

  it("passes upstream's exception, scanned, also as the first frame", () => {
    const exception = (text) =>
      message(
        [header(':exception-type', 'validationException'), header(':message-type', 'exception')],
        JSON.stringify({ message: text }),
      );
    for (const before of [write(), write(START)])
      expect(run('auto', Buffer.concat([before, exception(SSN)])).output).toEqual(
        Buffer.concat([before, exception('<US_SSN>')]),
      );
  });
});

describe('a frame', () => {
  it('keeps its other headers, of any type, when it is edited', () => {
    const others = [
      Buffer.from('\x01t\x00\x01n\x05aaaaaaaa\x01u\x09bbbbbbbbbbbbbbbb', 'latin1'),
      header('region', 'north'),
    ];
    const frame = (text) => awsEvent('contentBlockDelta', delta(text).contentBlockDelta, ...others);
    expect(run('auto', frame(SSN)).output).toEqual(frame('<US_SSN>'));
  });

  it('keeps the rest of a chunk that is written another way', () => {
    const frame = (outputText) =>
      awsEvent('chunk', `{ "p": "ab", "bytes": "${btoa(JSON.stringify({ outputText }))}", "more": 1 }`);
    expect(run('auto', frame(SSN)).output).toEqual(frame('<US_SSN>'));
  });

  it.each([
    ['a header', message([header(':message-type', 'error'), header(':error-message', SSN)], '')],
    ["a chunk's other member", awsEvent('chunk', { bytes: btoa('{}'), note: SSN })],
  ])('with a value in %s fails the stream', (_, frame) => {
    const { wire, output } = run('auto', frame);
    expect([wire.error, awsEvents(output)]).toEqual([withCode('UNSCANNABLE', 'outside'), [EXCEPTION]]);
  });
});

describe('a model that no table knows', () => {
  const pieces = (...texts) => invoke(...texts.map((text) => ({ generations: [{ text }] })));

  it('has its text told by its keys', () => {
    const { wire, output } = run('auto', pieces('It is 412-', '55-', '7301.'));
    expect([output, wire.stats.unknownFrames]).toEqual([pieces('It is <US_SSN>', '', '.'), 3]);
  });

  it('is blocked with an exception', () => {
    expect(lastOf(run('auto', pieces(`${SSN}. `), { scanner: blockingScanner }).output)).toEqual(EXCEPTION);
  });
});

describe.each([
  ["an agent's text", awsEvent('chunk', { bytes: btoa(`It is ${SSN}`) })],
  ["another service's event", awsEvent('PayloadPart', { content: btoa(SSN) })],
])('%s', (_, bytes) => {
  it('is refused, unless its route is allowed', async () => {
    const fetch = async () =>
      Object.defineProperty(new Response(bytes, { headers: EVENT_STREAM }), 'url', {
        value: 'http://127.0.0.1/a',
      });
    expect(run('auto', bytes, { unknown: 'scan' }).wire.state).toBe('failed');
    expect((await createFetch(createScanner(), { fetch })('unused')).status).toBe(502);
    const passed = await createFetch(defaultScanner, { fetch, allowUnscanned: ['/a'] })('unused');
    expect(Buffer.from(await passed.arrayBuffer())).toEqual(bytes);
  });
});
