// The end of a long wait: its frames leave in slices, as the reader takes them, and add up to what one call gives.

import { PassThrough, pipeline, Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { afterEach, describe, expect, it } from 'vitest';
import { pace } from '../../src/core/work.js';
import { Exchange } from '../../src/exchange/exchange.js';
import { Policy } from '../../src/exchange/policy.js';
import {
  createAiSdkMiddleware,
  createFetch,
  createNodeTransform,
  createScanner,
  createWebTransform,
} from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { SLICE_FRAMES } from '../../src/stream/pacer.js';
import { byWords } from '../moderation/engine-support.js';
import { byList, NAME, standIn } from '../ner/support.js';
import { cursors, eventually, latch, respond, SSE, send, startPair } from '../support/upstream.js';
import {
  blockingScanner,
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  chunk,
  defaultScanner,
  run,
  SSN,
  sse,
  toolChunk,
} from '../support/wire.js';
import { EMAIL, inPieces, KEY, vaultOf } from '../vault/support.js';

const argumentsOf = (last) => JSON.stringify({ text: `${'All is well here. '.repeat(3000)}${last}` });
const framesOf = (json) =>
  inPieces(json, 4)
    .map((piece) => sse(toolChunk(piece)))
    .join('');
const CALL = framesOf(argumentsOf(EMAIL)) + CHAT_END;
const REDACTED = argumentsOf('<EMAIL_ADDRESS>');
const SLICE_BYTES = SLICE_FRAMES * sse(toolChunk('four')).length;

const moderator = () => createModerator({ scorer: { name: 'words', score: (batch) => batch.map(byWords) } });
const SETUPS = {
  alone: () => ({}),
  'with a vault': () => ({ vault: vaultOf() }),
  'with a moderator': () => ({ moderator: moderator() }),
  'with both': () => ({ vault: vaultOf(), moderator: moderator() }),
  'with a model': () => ({ ner: { name: 'none', find: async (texts) => texts.map(() => []) } }),
};

async function turns(count) {
  for (let turn = 0; turn < count; turn++) await nextTurn();
}

/** Gives all of the input at once, and notes the most bytes that leave in one turn. */
function start(input, options = {}, scanner = defaultScanner) {
  const ended = latch();
  const seen = { text: '', mostInTurn: 0, full: undefined as unknown, ended: ended.opened };
  let inTurn = 0;
  const stage = new Exchange(new Policy(scanner, options)).stream({
    push(bytes) {
      if (inTurn === 0) setImmediate(() => (inTurn = 0));
      inTurn += bytes.length;
      seen.mostInTurn = Math.max(seen.mostInTurn, inTurn);
      seen.text += bytes;
    },
    end: ended.open,
    abort() {},
    ready: () => seen.full,
  });
  stage.push(Buffer.from(input));
  stage.end();
  return { seen, stage };
}

describe.each(Object.entries(SETUPS))('a held tool call, %s', (_, setUp) => {
  it('leaves in slices', async () => {
    const { seen } = start(CALL, setUp());
    expect(await seen.ended).toBeUndefined();
    expect(chatArguments(seen.text)).toBe(REDACTED);
    expect(seen.text.endsWith(CHAT_END)).toBe(true);
    expect(seen.mostInTurn).toBeLessThan(4 * SLICE_BYTES);
  });

  it('waits for its reader, and stops if that leaves', async () => {
    const { seen, stage } = start(CALL, setUp());
    const room = latch();
    seen.full = room.opened;
    await eventually(() => expect(seen.text).not.toBe(''));
    await turns(100);
    const { length } = seen.text;
    expect(length).toBeLessThan(4 * SLICE_BYTES);
    stage.abort();
    room.open();
    await stage.ready();
    await turns(10);
    expect(seen.text.length).toBe(length);
    await cursors.freed();
  });
});

it.each([
  ['is complete', CALL, defaultScanner],
  ['is cut off', framesOf(argumentsOf(EMAIL).slice(0, -2)), defaultScanner],
  ['is blocked', framesOf(argumentsOf(SSN)) + CHAT_END, blockingScanner],
  ['comes before a block', framesOf(argumentsOf('')) + chat(`It is ${SSN}. `) + CHAT_END, blockingScanner],
  ['breaks', `${framesOf(argumentsOf(EMAIL).slice(0, -2))}data: {"broken\n\n`, defaultScanner],
])('gives what wire.push gives for a call that %s', async (_, input, scanner) => {
  const { seen } = start(input, {}, scanner);
  const { wire, frames } = run('auto', input, { scanner });
  expect((await seen.ended)?.error?.code).toBe(wire.error?.code);
  expect(seen.text === Buffer.concat(frames).toString()).toBe(true);
  expect(seen.mostInTurn).toBeLessThan(4 * SLICE_BYTES);
});

describe('a long call that is judged in slices', () => {
  const USUAL = { ...pace };
  afterEach(() => void Object.assign(pace, USUAL));
  const LONG = `${'All is well here. '.repeat(20)}`;
  const json = (last) => JSON.stringify({ text: LONG + last, more: [EMAIL, 1] });
  const whole = (text, index = 0) => sse(toolChunk(text, index));
  const callPart = (last, more = [EMAIL]) => ({
    functionCall: { name: 'save', args: { text: LONG + last, more } },
  });
  const gemini = (...parts) => ({ candidates: [{ content: { role: 'model', parts } }] });
  const INPUTS = {
    'is complete': framesOf(json(EMAIL)) + chat(`Then ${EMAIL}. `) + CHAT_END,
    'has many values': framesOf(json(`${EMAIL} `.repeat(150))) + CHAT_END,
    'has a value to block': chat('Before. ') + framesOf(json(SSN)) + chat('After. ') + CHAT_END,
    'is cut off': framesOf(json(SSN).slice(0, -4)) + CHAT_END,
    'ends with the input': framesOf(json(SSN).slice(0, -4)),
    'is no JSON': framesOf(`${LONG}${SSN} ${EMAIL}`) + CHAT_END,
    'shares its frame with others': whole(`${json(EMAIL)} {"a":"${EMAIL}"} ${json(SSN)} `) + CHAT_END,
    'ends in the last frame': sse(chunk(toolChunk(json(SSN)).choices[0].delta, { finish_reason: 'stop' })),
    'comes whole': sse(
      gemini({ text: 'Saving. ' }),
      gemini(callPart(EMAIL), callPart(SSN)),
      gemini({ text: EMAIL }),
    ),
    'comes whole and clean, with logprobs': sse({
      candidates: [
        {
          ...gemini(callPart('', [])).candidates[0],
          logprobsResult: { chosenCandidates: [{ token: 'All' }] },
        },
      ],
    }),
    'is followed by another': whole(json(EMAIL)) + whole(json(SSN), 1) + CHAT_END,
    'is followed by a broken frame': `${framesOf(json(EMAIL))}data: {"broken\n\n${CHAT_END}`,
  };
  const failing = createScanner({
    operators: {
      US_SSN() {
        throw new Error('no');
      },
    },
  });

  it.each(Object.entries(INPUTS))('gives what wire.push gives if it %s', async (_, input) => {
    for (const scanner of [defaultScanner, blockingScanner, failing]) {
      const { wire, text } = run('auto', input, { scanner });
      Object.assign(pace, { sliceMs: 0, pieceUnits: 16 });
      const { seen, stage } = start(input, {}, scanner);
      expect(stage.working).toBeDefined();
      expect((await seen.ended)?.error?.message).toBe(wire.error?.message);
      expect(seen.text).toBe(text);
      Object.assign(pace, USUAL);
    }
    await cursors.freed();
  });

  it.each([
    ['a model', {}],
    ['a model and a moderator', { moderator: moderator() }],
  ])('has its names found by %s, as has the text after it', async (_, options) => {
    Object.assign(pace, { sliceMs: 0, pieceUnits: 16 });
    const ner = standIn({ judge: byList });
    const chunks = [framesOf(json(NAME)), chat(`Ask ${NAME}. `), CHAT_END].map((text) => Buffer.from(text));
    const transform = createNodeTransform(defaultScanner, { ner, ...options });
    const text = String(Buffer.concat(await Readable.from(chunks).pipe(transform).toArray()));
    expect(chatArguments(text)).toBe(json('<PERSON>').replace(EMAIL, '<EMAIL_ADDRESS>'));
    expect(chatText(text)).toBe('Ask <PERSON>. ');
  });

  it('is given up with its reader', async () => {
    Object.assign(pace, { sliceMs: 0, pieceUnits: 16 });
    const { seen, stage } = start(INPUTS['is complete']);
    await turns(5);
    const { working } = stage;
    expect(working).toBeDefined();
    stage.abort();
    await working;
    expect(seen.text).toBe('');
    await cursors.freed();
  });
});

describe.each(['alone', 'with a vault', 'with a model'])(
  'if upstream breaks after a long call, %s',
  (setUp) => {
    const broken = new Error('reset');
    async function* source() {
      yield Buffer.from(framesOf(argumentsOf(EMAIL)));
      yield Buffer.from(chat('Saved. '.repeat(5000)));
      yield Buffer.from(chat('Done. '));
      yield Buffer.from(chat('It is 412-55'));
      await nextTurn();
      throw broken;
    }
    const TRANSFORMS = {
      web: (options) =>
        ReadableStream.from(source()).pipeThrough(createWebTransform(defaultScanner, options)),
      node: (options) =>
        pipeline(Readable.from(source()), createNodeTransform(defaultScanner, options), () => {}),
    };

    it.each(Object.entries(TRANSFORMS))(
      'a slow reader of the %s transform gets it, and then the error',
      async (_, open) => {
        let text = '';
        const read = async () => {
          for await (const bytes of open(SETUPS[setUp]())) {
            text += bytes;
            await turns(20);
          }
        };
        await expect(read()).rejects.toBe(broken);
        expect(chatArguments(text) === REDACTED).toBe(true);
        expect(text).toContain('Done. ');
        expect(text).not.toContain('412');
      },
    );

    it('the node transform does not outlive a destination that pipeline destroys', async () => {
      const transform = createNodeTransform(defaultScanner, SETUPS[setUp]());
      pipeline(Readable.from(source()), transform, new PassThrough().resume(), () => {});
      await eventually(() => expect(transform.errored).toBe(broken));
      await cursors.freed();
    });
  },
);

it('does not count frames that may leave as held', async () => {
  const call = (index) =>
    inPieces(argumentsOf(''), 4)
      .map((piece) => sse(toolChunk(piece, index)))
      .join('');
  const { seen } = start([0, 1, 2, 3].map(call).join('') + CHAT_END, { maxBufferBytes: 2 ** 20 });
  expect(await seen.ended).toBeUndefined();
});

it('moderates side text that stands behind a slice', async () => {
  const input = framesOf(argumentsOf('')) + sse({ ...chunk({}), note: 'SLIME, all of it' }) + CHAT_END;
  const { seen } = start(input, { moderator: moderator() });
  expect((await seen.ended).error.code).toBe('BLOCKED');
  expect(seen.text).not.toContain('SLIME');
});

it('fills neither transform while no one reads', async () => {
  const node = Readable.from([Buffer.from(CALL)]).pipe(createNodeTransform(defaultScanner));
  await turns(100);
  expect(node.readableLength).toBeLessThan(4 * SLICE_BYTES);
  expect(chatArguments(Buffer.concat(await node.toArray()))).toBe(REDACTED);

  const { readable, writable } = createWebTransform(defaultScanner);
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  let isWritten = false;
  void writer.write(Buffer.from(CALL)).then(() => {
    isWritten = true;
    return writer.close();
  });
  const { value } = await reader.read();
  await turns(100);
  expect(isWritten).toBe(false);
  reader.releaseLock();
  expect(chatArguments(Buffer.concat([value, ...(await Readable.fromWeb(readable).toArray())]))).toBe(
    REDACTED,
  );
});

it('reaches the clients of the proxy, createFetch and the AI SDK whole', async () => {
  const { url, upstream } = await startPair(respond(CALL, SSE), { mask: { key: KEY } });
  expect(chatArguments((await send(url)).text)).toBe(REDACTED);
  expect(chatArguments(await (await createFetch(defaultScanner)(upstream.url)).text())).toBe(REDACTED);

  const parts = [
    { type: 'tool-input-start', id: '0', toolName: 'write' },
    ...inPieces(argumentsOf(EMAIL), 16).map((delta) => ({ type: 'tool-input-delta', id: '0', delta })),
    { type: 'tool-input-end', id: '0' },
  ];
  const model = wrapLanguageModel({
    model: new MockLanguageModelV3({ doStream: async () => ({ stream: ReadableStream.from(parts) }) }),
    middleware: createAiSdkMiddleware(defaultScanner),
  });
  const received = await Readable.fromWeb((await model.doStream({ prompt: [] })).stream, {
    objectMode: true,
  }).toArray();
  expect(received.map(({ delta }) => delta ?? '').join('')).toBe(REDACTED);
  expect(received.at(-1).type).toBe('tool-input-end');
});
