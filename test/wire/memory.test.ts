import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CALL_FRAMES, CASE_FLAGS } from '../../bench/memory-cases.mjs';
import { createFetch } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { FrameQueue } from '../../src/stream/frame-queue.js';
import { runs } from '../support/arbitraries.js';
import { withCode } from '../support/scanners.js';
import {
  blockingScanner,
  CHAT_END,
  chat,
  chatArguments,
  defaultScanner,
  pushText,
  run,
  SSN,
  sse,
  toolChunk,
} from '../support/wire.js';

const runCase = (name) => JSON.parse(execFileSync(process.execPath, [...CASE_FLAGS, name]));

describe('under a heap of 256 MB', () => {
  it.for([
    ...Object.keys(CALL_FRAMES).flatMap((format) => [
      `1 MB call, ${format}`,
      `1 MB call, ${format}, moderation's hold`,
    ]),
    '100 KB call beside 100 streams',
  ])('%s passes, and holds less than 16 MiB', (name) => {
    const { outcome, held } = runCase(name);
    expect(outcome).toBe('passed');
    expect(held).toBeLessThan(16);
  });

  it('a streamed call of 10 MB passes in flat memory', () => {
    const { outcome, held } = runCase('10 MB call, streamed');
    expect([outcome, held < 4]).toEqual(['passed', true]);
  });

  it.for([
    ['a held word, then 5 MB of newlines', 'LIMIT_EXCEEDED'],
    ['5 MB of newlines', 'passed'],
    ['a frame of a million strings', 'passed'],
    ['a frame of a million choices', 'LIMIT_EXCEEDED'],
    ['a frame past the value limit', 'LIMIT_EXCEEDED'],
    ['an event of a million lines', 'LIMIT_EXCEEDED'],
    ['2,048 embeddings as numbers', 'passed'],
    ['2,048 embeddings as base64', 'passed'],
  ])('%s gives %s', ([name, outcome]) => {
    expect(runCase(name).outcome).toBe(outcome);
  });
});

describe('a long wait', () => {
  const pieces = (value) => [...`{"a":"${'word '.repeat(900)}${value} x"}`].map((text) => toolChunk(text));

  it('ends for each call when it is complete, and for the answer when the first starts', () => {
    const wire = defaultScanner.wire('openai-chat');
    const answer = chat('I will write the files.');
    expect(pushText(wire, answer + sse(toolChunk('{"a":"')))).toBe(answer);
    pushText(wire, sse(toolChunk('"}')));
    for (let index = 1; index < 30; index++) {
      const call = sse(
        ...`{"a":"${'word '.repeat(2000)}"}`.match(/.{1,4}/g).map((text) => toolChunk(text, index)),
      );
      expect(pushText(wire, call) === call).toBe(true);
    }
  });

  it('edits frames that were packed, and drops them in a block', () => {
    const input = sse(...pieces(SSN)).replaceAll('\n\ndata', '\n\n: ping\n\ndata') + CHAT_END;
    const { text } = run('openai-chat', input, { size: 1000 });
    expect(chatArguments(text)).toBe(chatArguments(sse(...pieces('<US_SSN>'))));
    expect(text.match(/: ping/g)).toEqual(input.match(/: ping/g));
    expect(chatArguments(run('openai-chat', input, { scanner: blockingScanner }).text)).toBe('');
  });

  it('counts against the limit, however well it packs', () => {
    const { wire } = run('openai-chat', chat('word') + `: ${'a '.repeat(4000)}\n\n`.repeat(3000), {
      maxBufferBytes: 2 ** 20,
    });
    expect(wire.error).toEqual(withCode('LIMIT_EXCEEDED', 'maxBufferBytes'));
  });

  it('keeps its order, whichever entries can be packed', () => {
    const entry = (id, packs) => ({ id, packs, next: undefined, cost: 0 });
    const keeper = {
      keep: () => 1,
      pack: ({ id, packs }) => (packs ? [[id], Buffer.alloc(3000, id)] : undefined),
      unpack: ([id], bytes) => entry(Buffer.alloc(3000, id).equals(bytes) ? id : -1, true),
    };
    const steps = fc.array(fc.constantFrom('pack', 'pack', 'pack', 'keep', 'shift'), {
      maxLength: 300,
      size: 'max',
    });
    const property = fc.property(steps, (actions) => {
      const queue = new FrameQueue(keeper);
      let [pushed, shifted] = [0, 0];
      for (const action of [...actions, ...actions.map(() => 'shift')]) {
        if (action !== 'shift') queue.push(entry(pushed++, action === 'pack'));
        else if (shifted < pushed) {
          expect(queue.first.id).toBe(shifted++);
          queue.shift();
        }
      }
      expect([queue.first, queue.bytes]).toEqual([undefined, 0]);
    });
    fc.assert(property, runs(50));
  });
});

describe('a long body in no known format', () => {
  const body = (value) =>
    JSON.stringify(
      {
        id: 1,
        data: {
          ssn: Array(400).fill(value),
          rows: Array(200).fill({ a: [value.length > 9 ? value : 'x', 0.5] }),
        },
      },
      null,
      1,
    );
  const through = (text, scanner = defaultScanner) =>
    createFetch(scanner, { fetch: async () => new Response(text), maxBufferBytes: 2000 })('unused');

  it('is redacted in pieces that keep their keys as context', async () => {
    expect(await (await through(body('412557301'))).text()).toBe(body('<US_SSN>'));
  });

  it('breaks off at a block or at broken JSON', async () => {
    const clean = body('abc');
    await expect(
      (await through(clean.replace(/0\.5\s*\]\s*\}\s*\]/, `"${SSN}"]}]`), blockingScanner)).text(),
    ).rejects.toEqual(withCode('BLOCKED'));
    await expect((await through(clean.slice(0, -3))).text()).rejects.toEqual(withCode('MALFORMED_FRAME'));
  });
});

it('has a scorer read steps that reuse a part id in linear time', async () => {
  const unitsRead = async (steps) => {
    let units = 0;
    const score = async (batch) =>
      batch.map(({ text }) => {
        units += text.length;
        return { scores: {} };
      });
    const step = sse(
      { type: 'start-step' },
      { type: 'text-start', id: '0' },
      {
        type: 'text-delta',
        id: '0',
        delta: 'One more step of the plan is done, and the next one starts now. ',
      },
      { type: 'text-end', id: '0' },
      { type: 'finish-step' },
    );
    let length = 0;
    for await (const bytes of createModerator({ scorer: { name: 'counting', score } }).wire(
      Array(steps).fill(Buffer.from(step)),
    ))
      length += bytes.length;
    expect(length).toBe(steps * step.length);
    return units;
  };
  expect((await unitsRead(1000)) / (await unitsRead(100))).toBeLessThan(11);
});
