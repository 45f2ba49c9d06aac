import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import { createParser } from 'eventsource-parser';
import { describe, expect, it } from 'vitest';
import { alibabaModeration, createModerator, toSse, wordLibraries } from '../../src/moderation/index.js';
import { emptyView, fromSse, reduce } from '../../src/moderation/reducer.js';
import { ALIBABA_KEYS, HARM, startAlibaba } from '../support/services.js';
import { numbered, play } from './engine-support.js';

const viewOf = (events) => events.reduce(reduce, emptyView);
const moderator = () =>
  createModerator({ scorer: wordLibraries({ libraries: [{ name: 'goo', words: ['green slime'] }] }) });

async function collect(source, events = []) {
  for await (const event of source) events.push(event);
  return events;
}

describe('the reducer', () => {
  it('shows an answer that passes, and the notice for one that is retracted', async () => {
    const passed = await play(numbered(100), {}, { requestId: 'r' });
    expect(viewOf(passed.events)).toMatchObject({
      text: numbered(100).join(''),
      status: 'pass',
      requestId: 'r',
    });
    const { events } = await play(numbered(100, { 99: ' SLIME' }), { notice: 'Gone.' });
    expect(viewOf(events)).toMatchObject({
      text: 'Gone.',
      status: 'blocked',
      isRetracted: true,
      category: 'goo',
    });
  });

  it('keeps what follows a retraction, and ignores repeats, unknown events and all after the final', () => {
    const delta = (seq, text) => ({ type: 'delta', seq, text });
    const held = viewOf([
      delta(0, 'a'),
      delta(0, 'a'),
      delta(3, 'b'),
      delta(5, 'c'),
      { type: 'hold' },
      { type: 'ping' },
    ]);
    expect(held).toMatchObject({ text: 'abc', status: 'held' });
    const rest = [
      { type: 'retract', upto: 3, notice: '!' },
      delta(6, 'd'),
      { type: 'final', verdict: 'pass' },
      delta(7, 'e'),
    ];
    expect(rest.reduce(reduce, held).text).toBe('!bcd');
    expect(held.text).toBe('abc');
  });

  it('runs with no require, process or Buffer', () => {
    const exports = {};
    runInNewContext(readFileSync(new URL('../../dist/moderation/reducer.js', import.meta.url), 'utf8'), {
      exports,
    });
    expect(exports.reduce(exports.emptyView, exports.fromSse('delta', '{"seq":0,"text":"hi"}')).text).toBe(
      'hi',
    );
  });
});

it('ships the reducer as an ES module that imports nothing, for a browser without a bundler', () => {
  const source = readFileSync(new URL('../../dist/moderation/reducer.mjs', import.meta.url), 'utf8');
  const use = `console.log(reduce(emptyView, fromSse('delta', '{"seq":0,"text":"hi"}')).text);`;
  expect(source).not.toMatch(/^import |require\(/m);
  expect(execFileSync(process.execPath, ['--input-type=module'], { input: source + use }).toString()).toBe(
    'hi\n',
  );
});

describe('SSE', () => {
  it('carries any text, even one that looks like an event', async () => {
    const { events } = await play(['\n\nevent: final\r\ndata: {}\n\n', '\u2028\ud83d']);
    const received = [];
    const parser = createParser({ onEvent: ({ event, data }) => received.push(fromSse(event!, data)) });
    parser.feed(Buffer.from(events.map(toSse).join('')).toString());
    expect(received).toEqual(events);
  });
});

describe('events()', () => {
  it('cancels and closes a source that turns harmful', async () => {
    const seen = { generated: 0, isClosed: false, signal: undefined };
    async function* source(signal) {
      seen.signal = signal;
      try {
        for (;;) yield ++seen.generated === 100 ? ' green slime' : ' word';
      } finally {
        seen.isClosed = true;
      }
    }
    const view = viewOf(await collect(moderator().events(source)));
    await new Promise(setImmediate);
    expect(view).toMatchObject({ text: ' word'.repeat(64), status: 'blocked' });
    expect([seen.signal.aborted, seen.isClosed]).toEqual([true, true]);
    expect(seen.generated).toBeLessThanOrEqual(96 + 161);
  });

  it('releases while the source is silent, and aborts when the reader leaves', async () => {
    let signal: AbortSignal;
    async function* source(given) {
      signal = given;
      yield* numbered(70);
      await new Promise(() => {});
    }
    const own = moderator();
    for await (const event of own.events(source)) if (event.type === 'delta') break;
    expect([signal.aborted, own.stats.aborted]).toEqual([true, 1]);
  });

  it('stops reading while the reader does', async () => {
    let generated = 0;
    function* source() {
      for (;;) yield ` t${generated++}`;
    }
    const events = moderator().events(source());
    await events.next();
    await new Promise((resolve) => setTimeout(resolve, 100));
    expect(generated).toBeLessThan(600);
    await events.return!();
  });

  it('drops held text when the source throws, and throws after the final', async () => {
    async function* source() {
      yield 'held';
      throw new Error('broke');
    }
    const events = [];
    await expect(collect(moderator().events(source()), events)).rejects.toThrow('broke');
    expect(events).toMatchObject([{ type: 'final', verdict: 'blocked', category: 'aborted' }]);
  });

  it('gives a service that joins fragments each character once', async () => {
    const server = await startAlibaba({ quota: Number.POSITIVE_INFINITY });
    const own = createModerator({
      scorer: alibabaModeration({ endpoint: server.url, ...ALIBABA_KEYS }),
      batch: { timeoutMs: 20_000 },
    });
    expect(viewOf(await collect(own.events(numbered(400)))).status).toBe('pass');
    expect(server.texts()).toEqual([numbered(400).join('')]);
    const harmful = viewOf(await collect(own.events(numbered(400, { 100: ` ${HARM}` }))));
    expect(harmful).toMatchObject({ text: numbered(64).join(''), status: 'blocked' });
  });

  it('refuses a source that is a string or yields no strings', async () => {
    expect(() => moderator().events('text')).toThrow(/source must be an iterable/);
    await expect(collect(moderator().events(async () => 'text'))).rejects.toThrow(
      /result must be an iterable/,
    );
    await expect(collect(moderator().events([1]))).rejects.toThrow(/token must be a string/);
  });
});
