import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { FrameDecoder, WIRE_FORMATS } from '../../src/wire/index.js';
import { describeCorpus, readJsonLines, recordings } from '../support/corpus.js';
import { defaultScanner, numbersScanner, parseEvents, run, samples, serialize } from '../support/wire.js';
import { plant, withoutSpellings } from '../support/wire-plant.js';

const PIECES = ['412-', '55-', '7301'];
const REDACTED = ['<US_SSN>', '', ''];
/** The first and last piece, as text and as the bytes of logprobs. */
const TRACES = ['412-', '7301', '52,49,50,45', '55,51,48,49'];

function streamSuite(streams) {
  it.for(streams)('leaves $name byte for byte', ({ format, bytes }) => {
    for (const named of [format, 'auto']) {
      for (const size of [1, 7, Infinity]) {
        const { wire, output } = run(named, bytes, { scanner: numbersScanner, size });
        expect([wire.state, wire.format, wire.heldBytes, output.equals(bytes)]).toEqual([
          'ended',
          format,
          0,
          true,
        ]);
      }
    }
    expect(run(format, bytes).output.equals(bytes)).toBe(true);
  });

  it.for(streams)('redacts a value in every channel and copy of $name', (stream) => {
    const original = parseEvents(stream.bytes);
    const { events, findings } = plant(stream, original, PIECES);
    const expected = withoutSpellings(plant(stream, original, REDACTED).events);
    if (!/error-failed/.test(stream.name)) expect(findings).toBeGreaterThan(0);
    // The second run meets frame shapes that the first has taught the scanner.
    for (const size of [7, Infinity]) {
      const { wire, text } = run('auto', serialize(events, stream.bytes), { size });
      expect(withoutSpellings(parseEvents(text))).toEqual(expected);
      expect(TRACES.filter((trace) => text.includes(trace) && !stream.bytes.includes(trace))).toEqual([]);
      expect(wire.stats).toMatchObject({ findings, partialRedactions: 0 });
      expect(text).not.toMatch(/"context":\[\d/);
    }
  });

  it.for(streams)('gives every copy in $name the replacement of its deltas', (stream) => {
    const { events, findings } = plant(stream, parseEvents(stream.bytes), PIECES);
    let calls = 0;
    const scanner = createScanner({ entities: ['US_SSN'], operators: { US_SSN: () => `[#${++calls}]` } });
    const { text } = run(stream.format, serialize(events, stream.bytes), { scanner });
    expect(new Set(text.match(/\[#\d+\]/g)).size).toBe(findings);
  });
}

describe('sample streams', () => {
  it('cover every format', () => {
    expect(new Set(samples().map(({ format }) => format))).toEqual(new Set(WIRE_FORMATS));
  });
  streamSuite(samples());
});

describeCorpus('recorded streams', () => {
  streamSuite(recordings());

  function holds(scanner) {
    return recordings('openai-chat')
      .flatMap(({ bytes }) => {
        const wire = scanner.wire('openai-chat');
        return new FrameDecoder('openai-chat').push(bytes).map((frame) => {
          wire.push(frame.bytes);
          return wire.heldBytes;
        });
      })
      .sort((a, b) => a - b);
  }
  const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

  it('hold little text, even counting tool arguments', () => {
    const entities = [
      'CREDIT_CARD',
      'US_SSN',
      'IBAN_CODE',
      'EMAIL_ADDRESS',
      'URL',
      'PHONE_NUMBER',
      'IP_ADDRESS',
    ];
    const all = holds(createScanner({ entities }));
    expect(mean(holds(numbersScanner))).toBeLessThanOrEqual(0.5);
    expect(mean(all)).toBeLessThanOrEqual(6);
    expect(all[Math.floor(all.length * 0.99)]).toBeLessThanOrEqual(40);
  });
});

describe('reported faults', () => {
  it.for(readJsonLines(join(__dirname, '../fixtures/streams.jsonl')))('$format: $kind', (row) => {
    for (const size of [1, 2, 7, 64, Infinity]) {
      const { wire, text } = run(row.format, row.input, { scanner: defaultScanner, size, ...row.options });
      for (const part of row.absent) expect(text).not.toContain(part);
      for (const part of row.present) expect(text).toContain(part);
      expect([wire.state, wire.stats.findings]).toEqual(['ended', row.findings]);
    }
  });
});
