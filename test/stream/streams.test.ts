import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { cut, pushAll } from '../support/arbitraries.js';
import { scannerOf, withCode } from '../support/scanners.js';

const ssn = createScanner({ entities: ['US_SSN'] });
const delta = (text, channel = 'answer') => [{ channel, text }];
const frameIds = (released) => released.map(({ frame }) => frame);
const textOf = (released) => released.flatMap(({ deltas }) => deltas.map(({ text }) => text)).join('');

describe('the adaptive horizon', () => {
  it('holds only what could still match', () => {
    const stream = ssn.text();
    expect(stream.push('né 123 45')).toBe('né ');
    expect(stream.heldBytes).toBe(6);
    expect(stream.windows()).toEqual([
      { channel: 'text', scanned: 9, released: 3, heldBytes: 6, pendingEdits: 0 },
    ]);
    expect(stream.push(' 6789')).toBe('');
    expect(stream.push(' and so')).toBe('<US_SSN> and so');
    expect(stream.heldBytes).toBe(0);
  });

  it('releases a match at once if nothing can change it', () => {
    expect(scannerOf('TK-\\d\\d').text().push('TK-12')).toBe('<X>');
  });

  it('does not hold for a start inside a finished match', () => {
    expect(scannerOf('"[^"]*"').text().push('"a" b')).toBe('<X> b');
  });

  it('makes a high surrogate wait for its partner', () => {
    const stream = ssn.text();
    expect([stream.push('a\ud83d'), stream.push('\ude00'), stream.push('\ud83d'), stream.end()]).toEqual([
      'a',
      '😀',
      '',
      '\ud83d',
    ]);
  });
});

describe('the fixed horizon', () => {
  it('holds the span and the guard, rounded back to a character', () => {
    const stream = scannerOf({ patterns: ['\\d{3}'], notFollowedBy: 'xy' }, { horizon: 'fixed' }).text();
    expect(stream.push('abcdefgh')).toBe('abc');
    expect(stream.push('中文')).toBe('defgh');
    expect(stream.heldBytes).toBe(6);
  });

  it('holds an unbounded set to the end under buffer, and maxHoldBytes under emit', () => {
    const scanner = scannerOf('\\d+', { horizon: 'fixed', maxHoldBytes: 4 });
    const buffering = scanner.text();
    expect([buffering.push('ab 12 cdef'), buffering.end()]).toEqual(['', 'ab <X> cdef']);
    expect(buffering.stats.overflows).toBe(1);
    expect(scanner.text({ onHoldOverflow: 'emit' }).push('ab 12 cdef')).toBe('ab <X> ');
  });
});

describe('overflow', () => {
  const emit = { maxHoldBytes: 16, onHoldOverflow: 'emit' };
  const tagged = `<${'a'.repeat(40)}>`;

  it('keeps holding under buffer, and counts each episode once', () => {
    const stream = scannerOf('<a+>', { maxHoldBytes: 16 }).text();
    expect(pushAll(stream, cut(`${tagged} ${tagged}`, [3]))).toBe('<X> <X>');
    expect(stream.stats).toEqual({ findings: 2, overflows: 2, partialRedactions: 0 });
  });

  it('redacts the rest of a match whose start has left', () => {
    const stream = scannerOf('<a+>', emit).text();
    expect(pushAll(stream, cut(`${tagged} b`, [1]))).toBe(`<${'a'.repeat(24)}<X> b`);
    expect(stream.stats).toEqual({ findings: 1, overflows: 1, partialRedactions: 1 });
  });

  it('writes one replacement for a known match that keeps growing', () => {
    const stream = scannerOf('u/\\w+', emit).text();
    expect(pushAll(stream, cut(`u/${'a'.repeat(20_000)} b`, [7]))).toBe('<X> b');
    expect(stream.stats).toMatchObject({ findings: 1, partialRedactions: 1 });
  });

  it('redacts findings inside the text that it forces out', () => {
    const stream = scannerOf({ patterns: ['BEGIN[^!]*END', '\\d{4}'] }, emit).text();
    const filler = 'z'.repeat(40);
    expect(pushAll(stream, cut(`BEGIN 1234 ${filler}`, [2]))).toBe(`BEGIN <X> ${filler}`);
    expect(stream.stats).toMatchObject({ findings: 1, partialRedactions: 0 });
  });

  it('still validates a late match, and redacts one whose start is too far back to check', () => {
    const scanner = scannerOf({ patterns: ['<a+>'], validate: () => false }, emit);
    expect(pushAll(scanner.text(), cut(tagged, [1]))).toBe(tagged);
    expect(pushAll(scanner.text(), cut(`<${'a'.repeat(20_000)}>`, [5]))).toMatch(/a<X>$/);
  });

  it('fails past maxBufferBytes, after returning what was safe', () => {
    const stream = scannerOf('\\d+', { maxHoldBytes: 8, maxBufferBytes: 32 }).text();
    expect(stream.push(`safe ${'1'.repeat(33)}`)).toBe('safe ');
    expect(stream).toMatchObject({
      state: 'failed',
      error: withCode('LIMIT_EXCEEDED', /maxBufferBytes/),
      heldBytes: 0,
    });
  });
});

describe('frames', () => {
  it('puts the replacement where the value starts; later frames keep their place', () => {
    const stream = ssn.frames();
    const edit = (start, end, replacement) => ({
      channel: 'answer',
      start,
      end,
      entity: 'US_SSN',
      replacement,
    });
    expect(stream.push('a', delta('is 412-'))).toEqual([]);
    expect(stream.push('b', delta('55-'))).toEqual([]);
    expect(stream.push('ping')).toEqual([]);
    expect(stream.push('c', delta('7301 ok'))).toEqual([
      { frame: 'a', deltas: delta('is <US_SSN>'), edits: [edit(3, 7, '<US_SSN>')] },
      { frame: 'b', deltas: delta(''), edits: [edit(7, 10, '')] },
      { frame: 'ping', deltas: [], edits: [] },
      { frame: 'c', deltas: delta(' ok'), edits: [edit(10, 14, '')] },
    ]);
  });

  it('does not join channels, and lets an ended one stop blocking the queue', () => {
    const stream = ssn.frames();
    stream.push(1, delta('412-55-', 'reasoning'));
    expect(stream.push(2, delta('7301 ok'))).toEqual([]);
    expect(textOf(stream.endChannel('reasoning'))).toBe('412-55-7301 ok');
    expect(stream.endChannel('never seen')).toEqual([]);
  });

  it('counts a match across the seam of a resumed channel as partial', () => {
    const stream = ssn.frames();
    const released = [
      ...stream.push(1, delta('412-55-')),
      ...stream.endChannel('answer'),
      ...stream.push(2, delta('7301.')),
      ...stream.end(),
    ];
    expect(textOf(released)).toBe('412-55-<US_SSN>.');
    expect(stream.stats).toMatchObject({ findings: 1, partialRedactions: 1 });
  });

  it('reports a finding at the seam once', () => {
    const stream = scannerOf('ab\\b').frames();
    const released = [
      ...stream.push(1, delta('ab')),
      ...stream.endChannel('answer'),
      ...stream.push(2, delta(' c')),
      ...stream.end(),
    ];
    expect(textOf(released)).toBe('<X> c');
    expect(stream.stats).toMatchObject({ findings: 1, partialRedactions: 0 });
  });

  it('copies what it holds', () => {
    const stream = ssn.frames();
    const reused = delta('a 41');
    stream.push(1, reused);
    reused[0].text = 'changed';
    expect(textOf(stream.end())).toBe('a 41');
  });

  it('limits open channels, not ended ones', () => {
    const stream = ssn.frames({ maxChannels: 2 });
    for (const channel of 'abcde') {
      expect(
        frameIds([...stream.push(channel, delta('41', channel)), ...stream.endChannel(channel)]),
      ).toEqual([channel]);
    }
    stream.push(1, delta('safe 41', 'x'));
    stream.push(2, delta('41', 'y'));
    expect(textOf(stream.push(3, delta('unscanned', 'z')))).toBe('safe ');
    expect(stream.error).toEqual(withCode('LIMIT_EXCEEDED', /maxChannels/));
  });

  it('bounds the frames that wait behind a held one', () => {
    const stream = ssn.frames({ maxHoldBytes: 50, maxBufferBytes: 100 });
    stream.push(0, delta('41'));
    let pushed = 0;
    while (stream.state === 'open' && pushed++ < 1000) stream.push(pushed);
    expect([pushed, stream.error.code]).toEqual([99, 'LIMIT_EXCEEDED']);
  });
});

describe('endings and misuse', () => {
  it('judges held text as it stands at the end, and drops it on abort', () => {
    expect(pushAll(ssn.text(), ['412-55'])).toBe('412-55');
    const stream = ssn.text();
    stream.push('412-55');
    stream.abort();
    expect(stream).toMatchObject({ state: 'aborted', heldBytes: 0, error: undefined });
    expect(stream.windows()).toEqual([]);
    expect(() => stream.end()).toThrow(withCode('STREAM_CLOSED', /aborted/));
  });

  it('refuses use after the end', () => {
    const [text, frames] = [ssn.text(), ssn.frames()];
    text.end();
    frames.end();
    text.abort();
    expect(text.state).toBe('ended');
    for (const call of [
      () => text.push('a'),
      () => text.end(),
      () => frames.push(1),
      () => frames.endChannel('a'),
    ]) {
      expect(call).toThrow(withCode('STREAM_CLOSED', /ended/));
    }
  });

  it('refuses a wrong argument and stays usable', () => {
    const [text, frames] = [ssn.text(), ssn.frames()];
    const calls = [
      () => ssn.scan(undefined),
      () => ssn.redact(42),
      () => text.push(Buffer.from('a')),
      () => frames.push(1, 'a'),
      () => frames.push(1, [null]),
      () => frames.push(1, [{ channel: 'a' }]),
      () => frames.endChannel(0),
    ];
    for (const call of calls) expect(call).toThrow(withCode('INVALID_ARGUMENT', /must be .*, received/));
    expect(text.push('ok')).toBe('ok');
    expect(frames.end()).toEqual([]);
  });

  it('suggests the nearest entity or option', () => {
    expect(() => createScanner({ entities: ['email'] })).toThrow(
      withCode('UNKNOWN_ENTITY', /"EMAIL_ADDRESS"/),
    );
    expect(() => ssn.text({ maxHoldByte: 1 })).toThrow(withCode('INVALID_OPTION', /"maxHoldBytes"/));
  });
});
