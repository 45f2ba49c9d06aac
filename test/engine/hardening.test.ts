import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { addon } from '../../src/native.js';
import { cut, pushAll } from '../support/arbitraries.js';
import { scannerOf, withCode } from '../support/scanners.js';

const built = (path) => JSON.stringify(fileURLToPath(new URL(`../../${path}`, import.meta.url)));
const PRELUDE = `
  const { createScanner } = require(${built('dist/index.js')});
  const { addon } = require(${built('dist/native.js')});
  const collect = async () => { for (let i = 0; i < 4; i++) { gc(); await new Promise(setImmediate); } };
  const external = addon.externalBytes;`;

/** Runs the body of an async function in a new process that can collect garbage. */
const inProcess = (body) =>
  JSON.parse(
    execFileSync(process.execPath, [
      '--expose-gc',
      '-e',
      `${PRELUDE} (async () => { ${body} })().then((result) => console.log(JSON.stringify(result)));`,
    ]),
  );

describe('limits', () => {
  it.each([
    ['pattern size', ['a'.repeat(2 ** 20 + 1)], /limit of 1 MiB/],
    ['program size', ['\\pL{1000}'.repeat(4)], /limit of 32 MiB/],
    ['pattern count', Array.from({ length: 4097 }, (_, index) => `a${index}`), /limit of 4096 patterns/],
  ])('refuse too large a %s', (_name, patterns, message) => {
    expect(() => scannerOf({ patterns })).toThrow(withCode('INVALID_PATTERN', message));
  });

  it('do not include the nesting of a pattern, which is walked without recursion', () => {
    expect(scannerOf(`${'(a'.repeat(900)}${')'.repeat(900)}`).maxSpan).toBe(900);
  });
});

describe('a pattern whose DFA explodes', () => {
  it('stays within its cache and stays correct', () => {
    const result = inProcess(`
      const bits = require('node:crypto').createHash('shake256', { outputLength: 150000 }).digest();
      const text = Array.from(bits, (byte) => (byte < 3 ? 'c ' : 'ab'[byte & 1])).join('');
      const pattern = '[ab]*a[ab]{20}c';
      const scanner = createScanner({ entities: [], recognizers: [{ entity: 'X', patterns: [pattern] }] });
      const stream = scanner.text();
      const start = external();
      let output = '', peak = 0, emptied = 0, last = 0;
      for (let at = 0; at < text.length; at += 500) {
        output += stream.push(text.slice(at, at + 500));
        const used = external() - start;
        if (used < last / 2) emptied++;
        peak = Math.max(peak, last = used);
      }
      const expected = text.replace(new RegExp('\\\\b' + pattern, 'g'), '<X>');
      return { same: output + stream.end() === expected, findings: stream.stats.findings, peak, emptied };`);
    expect(result.same).toBe(true);
    expect(result.findings).toBeGreaterThan(100);
    expect(result.emptied).toBeGreaterThan(1);
    expect(result.peak).toBeLessThan(17 * 2 ** 20);
  });
});

describe('native memory', () => {
  it('is freed at once by every ending', () => {
    const scanner = scannerOf('\\d+', { operators: { X: 'block' }, maxHoldBytes: 4, maxBufferBytes: 8 });
    const endings = {
      ended: (stream) => stream.end(),
      aborted: (stream) => stream.abort(),
      blocked: (stream) => stream.push('1 '),
      failed: (stream) => stream.push('123456789'),
    };
    for (const [state, end] of Object.entries(endings)) {
      const stream = scanner.text();
      const before = addon.openCursors();
      end(stream);
      expect([stream.state, addon.openCursors()]).toEqual([state, before - 1]);
    }
  });

  it('is told to V8, and collected when streams and scanners are abandoned', () => {
    const result = inProcess(`
      createScanner();
      await collect();
      const start = external();
      let streams = Array.from({ length: 200 }, () => createScanner({ entities: ['EMAIL_ADDRESS'] }).text());
      streams.forEach((stream) => stream.push('a'.repeat(20000)));
      const held = { cursors: addon.openCursors(), bytes: external() - start };
      streams = undefined;
      await collect();
      return { held, cursors: addon.openCursors(), bytes: external() - start };`);
    expect(result.held.cursors).toBe(200);
    expect(result.held.bytes).toBeGreaterThan(200 * 20_000 * 2);
    expect(result.cursors).toBe(0);
    expect(result.bytes).toBeLessThan(result.held.bytes / 100);
  });

  it.each(['a+1', 'a+', 'a+\\b'])(
    'does not grow by a record per start while %s holds an endless word',
    (pattern) => {
      const stream = scannerOf({ patterns: [pattern], notFollowedBy: 'z' }).text();
      const start = addon.externalBytes();
      for (let round = 0; round < 500; round++) stream.push('a'.repeat(1000));
      expect((addon.externalBytes() - start) / stream.heldBytes).toBeLessThan(20);
      stream.abort();
    },
  );

  it('refuses a wrong handle instead of crashing', () => {
    const { engine } = addon.compile([]);
    const cursor = addon.open(engine);
    const calls = [
      () => addon.compile([{ regex: 1 }, null]),
      () => addon.scan(cursor, 'a'),
      () => addon.pushAndHold(engine, 'a'),
      () => addon.pushAndReturn(cursor, 1),
      () => addon.release(cursor, 5),
      () => addon.release(cursor, -1),
      () => addon.open({}),
      () => addon.close(cursor) ?? addon.settle(cursor),
    ];
    for (const call of calls) expect(call).toThrow(/expected|wrong/i);
  });
});

describe('callbacks that re-enter', () => {
  it('may use the scanner and its other streams', () => {
    const nested = (value) =>
      value === '12' ? scanner.redact('34') + pushAll(scanner.text(), ['5', '6']) : value[0];
    const validate = (value) => value !== '12' || pushAll(scanner.text(), ['long enough 7']) !== '';
    const scanner = scannerOf({ patterns: ['\\d\\d'], validate }, { operators: { X: nested } });
    expect(pushAll(scanner.text(), cut('a 12 b 12 9', [4]))).toBe('a 35 b 35 9');
    expect(scanner.redact('a 12 b 12')).toBe('a 35 b 35');
  });

  it('fail their own stream if they push to it', () => {
    const stream = scannerOf('\\d').text({ onFinding: () => stream.push('x') });
    expect(stream.push('a 1 b')).toBe('a ');
    expect(stream.error).toEqual(withCode('CALLBACK_FAILED'));
  });

  it('may abort their own stream', () => {
    const stream = scannerOf('\\d').text({ onFinding: () => stream.abort() });
    const before = addon.openCursors();
    expect(stream.push('a 1 b 2')).toBe('');
    expect([stream.state, addon.openCursors()]).toEqual(['aborted', before - 1]);
  });
});

describe('worker threads', () => {
  it('scan side by side, and can be terminated in mid-stream', async () => {
    const source = `${PRELUDE}
      const scanner = createScanner();
      const frame = Buffer.from('data: {"choices":[{"index":0,"delta":{"content":"SSN 412-55-7301 or 41"}}]}\\n\\n');
      const [text, wire] = [scanner.text(), scanner.wire('openai-chat')];
      require('node:worker_threads').parentPort.postMessage(text.push('SSN 412-55-7301, '));
      for (;;) { text.push('mail ana@norvale.com 41'); wire.push(frame); scanner.text().push('abandoned'); }`;
    const workers = Array.from({ length: 4 }, () => new Worker(source, { eval: true }));
    const messages = await Promise.all(workers.map((worker) => once(worker, 'message')));
    expect(messages.flat()).toEqual(Array(4).fill('SSN <US_SSN>, '));
    expect(await Promise.all(workers.map((worker) => worker.terminate()))).toEqual([1, 1, 1, 1]);
    expect(createScanner().redact('412-55-7301')).toBe('<US_SSN>');
  });
});
