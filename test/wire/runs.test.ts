// A frame leaves by the general path or by a native run. Nothing that a caller can see may tell which.

import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { createScanner } from '../../src/index.js';
import { readingOf } from '../../src/wire/options.js';
import { FrameDecoder } from '../../src/wire/reader.js';
import { Dispatcher } from '../../src/wire/redact/dispatcher.js';
import { createWireStream } from '../../src/wire/stream.js';
import { runs } from '../support/arbitraries.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import { converse } from '../support/event-stream.js';
import {
  blockingScanner,
  CARD,
  CHAT_END,
  chat,
  chunk,
  defaultScanner,
  ndjson,
  parseEvents,
  SSN,
  samples,
  serialize,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { findChannels } from '../support/wire-plant.js';

let observed = [];
const observedScanner = createScanner({
  observer: {
    processed: (_, heldBytes) => observed.push(heldBytes),
    held: () => observed.push('held'),
    overflow: () => observed.push('overflow'),
  },
});
const vault = defaultScanner.vault({ key: 'a made-up key for testing runs' });
const OWN_SSN = vault.mask(SSN);
const [, EMAIL, NUMBER] = /^(\S+) \{"card":"(\S+)"\}$/.exec(vault.mask(`ana@norvale.com {"card":${CARD}}`));
const restoring = defaultScanner.vault({ key: 'a made-up key for testing runs', responses: 'restore' });
restoring.mask('ana@norvale.com');

const SETUPS = {
  default: [defaultScanner],
  blocking: [blockingScanner, { tools: 'stream' }],
  observed: [observedScanner, { tools: 'stream' }],
  vault: [defaultScanner, { vault, tools: 'stream' }],
  'only restoring': [defaultScanner, { vault: restoring }],
  terms: [defaultScanner.with({ deny: { PROJECT: ['blue heron'] } })],
  'terms and a vault': [
    defaultScanner.with({ deny: { PROJECT: ['the AI use', 'é é', 'plain words, come'] } }),
    { vault, tools: 'stream', maxHoldBytes: 40 },
  ],
  'terms twice': [defaultScanner.with({ deny: { A: ['blue heron'] } }).with({ deny: { B: ['two three'] } })],
  fixed: [createScanner({ entities: ['US_SSN'], horizon: 'fixed' })],
  'a short hold': [observedScanner, { maxHoldBytes: 6, onHoldOverflow: 'emit', tools: 'stream' }],
  'a small buffer': [defaultScanner, { maxBufferBytes: 24_000, maxHoldBytes: 6 }],
};

/** All that a caller sees. `windows()` makes a run catch up, so it is asked only at every `lookEvery`th push. */
function transcript(
  format,
  chunks,
  { setup = 'default', lookEvery = 0, failAt = -1, harm = 'reset' },
  withoutRuns,
) {
  const [scanner, { tools, ...options } = {}] = Array.isArray(setup) ? setup : SETUPS[setup];
  const seen = [];
  const session = scanner.openSession({
    ...options,
    onFinding: (finding) => seen.push([finding, wire.heldBytes, wire.windows()]),
  });
  const wire = createWireStream(session, { ...readingOf(scanner.formats, format, { tools }), withoutRuns });
  const released = [];
  observed = seen;
  const note = (frames) => {
    const texts = frames.map((frame) => Buffer.from(frame).toString('latin1'));
    seen.push([texts, wire.heldBytes, wire.state, wire.error?.message, wire.isFinished, { ...wire.stats }]);
    return texts;
  };
  for (const [at, bytes] of chunks.entries()) {
    if (wire.state !== 'open') break;
    const own = new Uint8Array(bytes);
    const harms = at === failAt && harm;
    if (harms === 'damage') own[own.length >> 1] = 0;
    if (harms === 'abort') wire.abort();
    const frames =
      harms === 'reset' ? wire.fail('Upstream has reset') : harms === 'abort' ? [] : wire.push(own);
    const texts = note(frames);
    for (const [index, frame] of frames.entries())
      if (frame.buffer !== own.buffer) released.push([frame, texts[index]]);
    own.fill(0x23);
    if (at % lookEvery === 0) seen.push(wire.windows());
  }
  if (wire.state === 'open') note(wire.end());
  for (const [frame, text] of released) if (Buffer.from(frame).toString('latin1') !== text) seen.push('lost');
  return seen.map((each) => JSON.stringify(each));
}

function expectSame(format, chunks, how = {}) {
  const [withRuns, without] = [false, true].map((off) => transcript(format, chunks, how, off));
  const at = without.findIndex((step, index) => step !== withRuns[index]);
  expect([at, withRuns[at], withRuns.length]).toEqual([-1, without[at], without.length]);
  expect(withRuns).not.toContain('"lost"');
}

function framesOf(format, bytes) {
  const decoder = new FrameDecoder(format);
  return [...decoder.push(bytes), ...decoder.end()].map((frame) => frame.bytes);
}

function cutBy(sizes, whole) {
  const pieces = [];
  for (let at = 0; at < whole.length; at += pieces.at(-1).length)
    pieces.push(whole.slice(at, at + sizes[pieces.length % sizes.length]));
  return pieces;
}

const WORDS = [
  ...[` SSN ${SSN} `, ` ${CARD}`, ' 4929182736455012 ', ' bo@norvale.com ', ' password: Zk9xTq27 '],
  ...[` ${EMAIL} `, EMAIL.toLowerCase(), ` E${EMAIL.slice(1).toLowerCase()}`, `{"card":"${NUMBER}"}`],
  ...[' US_SSN_k3f9a2bc7dq4 ', '\\nemail_address', ' Blue Heron ', ' the', ' AI', ' use', ' em', ' A', '"'],
  ...['\n', '\\', ' é', '中文', '😀', '&#49;', '%40', 'a,b\n1,2\n', '[', 'x'.repeat(90), ' one two three.'],
  ...[` ${OWN_SSN.toLowerCase()}`, ` ${OWN_SSN.toLowerCase().replaceAll('_', '')}`, ' us', ' ema', ' eM'],
  ...[' US', ' IP4', '_', 'CREDIT', '\\_CARD', ` ${'API'.repeat(30)}`, ' ÉA'],
];
const how = fc.record({
  setup: fc.constantFrom(...Object.keys(SETUPS)),
  lookEvery: fc.constantFrom(0, 0, 1, 7),
  failAt: fc.oneof(fc.constant(-1), fc.nat(120)),
  harm: fc.constantFrom('reset', 'abort', 'damage'),
});
const sizes = (max) => fc.array(fc.integer({ min: 1, max }), { minLength: 1, maxLength: 5 });
/** Undefined for one frame a push. */
const chunking = fc.option(fc.oneof(sizes(400), sizes(30_000)), { nil: undefined, freq: 2 });
const chunksOf = (format, bytes, cuts) => (cuts ? cutBy(cuts, bytes) : framesOf(format, bytes));
const prose = fc
  .array(fc.constantFrom(...WORDS), { minLength: 3, maxLength: 40 })
  .map((words) => words.join(''));

const LEAD = 'Some plain words come first. '.repeat(10);
const responses = (type, deltas) =>
  typedSse(
    ...deltas.map((delta, at) => ({ type, sequence_number: at, item_id: 'm', output_index: 0, delta })),
    { type: 'response.output_text.done', output_index: 0, content_index: 0, text: deltas.join('') },
  );
/** From a text and a way to cut it. */
const STREAMS = {
  chat: ['openai-chat', (text, cut) => chat(...cut(text)) + CHAT_END],
  'chat with constants': [
    'openai-chat',
    (text, cut) =>
      sse(
        ...cut(text).map((reasoning, at) => ({
          ...chunk({ content: '', reasoning }),
          provider: at < 30 ? 'Acme' : SSN,
          region: '12',
        })),
      ) + chat(...cut(text)),
  ],
  'tool arguments': [
    'openai-chat',
    (text, cut) =>
      sse(...cut(JSON.stringify({ a: LEAD + text, b: LEAD + text })).map((each) => toolChunk(each))),
  ],
  'tool input that is no JSON': [
    'openai-responses',
    (text, cut) => responses('response.custom_tool_call_input.delta', cut(LEAD + text)),
  ],
  responses: ['openai-responses', (text, cut) => responses('response.output_text.delta', cut(text))],
  'AG-UI with raw events': [
    'ag-ui',
    (text, cut) =>
      sse(
        { type: 'TEXT_MESSAGE_START', messageId: 'm', rawEvent: { model: 'a model' } },
        ...cut(text).map((delta, at) => ({
          type: 'TEXT_MESSAGE_CONTENT',
          messageId: 'm',
          delta,
          rawEvent: { text: at === 20 ? SSN : delta, model: 'the same model' },
        })),
      ),
  ],
  ollama: [
    'ollama',
    (text, cut) => ndjson(...cut(text).map((response) => ({ model: 'm', response, done: false }))),
  ],
  bedrock: [
    'bedrock-converse',
    (text, cut) =>
      converse(
        ...cut(text).map((piece) => ({
          contentBlockDelta: { contentBlockIndex: 0, delta: { text: piece } },
        })),
      ),
  ],
  dashscope: [
    'dashscope',
    (text, cut) =>
      sse(
        ...cut(`Hello. ${LEAD.repeat(4)}${text}`).map((piece) => ({
          output: { text: piece },
          request_id: 'r',
        })),
      ),
  ],
};

describe.for(Object.keys(STREAMS))('a run of %s', (name) => {
  const [format, write] = STREAMS[name];

  it('takes most frames of plain text', () => {
    const frames = framesOf(format, Buffer.from(write(LEAD.repeat(20), (text) => cutBy([4], text))));
    const accept = vi.spyOn(Dispatcher.prototype, 'accept');
    transcript(format, frames, { setup: 'vault' }, false);
    const general = accept.mock.calls.length;
    accept.mockRestore();
    expect(general).toBeLessThan(frames.length * (name === 'chat with constants' ? 0.6 : 0.2));
  });

  it('gives what the general path gives', () => {
    const property = fc.property(
      prose,
      fc.oneof(sizes(9), sizes(300)),
      chunking,
      how,
      (text, deltas, cuts, way) => {
        const bytes = Buffer.from(write(text, (whole) => cutBy(deltas, whole)));
        expectSame(format, chunksOf(format, bytes, cuts), way);
      },
    );
    fc.assert(property, runs(150));
  });
});

it.for([100, 700, 1000, 2500])('holds a word of %i letters as the general path does', (length) => {
  for (const [format, write] of [STREAMS.chat, STREAMS.responses, STREAMS['AG-UI with raw events']])
    for (const rest of ['', ' and more', '@norvale.com now']) {
      const bytes = Buffer.from(
        write(`${LEAD}${'é1'.repeat(2)}${'ab'.repeat(length / 2)}${rest}`, (text) => cutBy([4, 3], text)),
      );
      for (const failAt of [-1, 100]) expectSame(format, framesOf(format, bytes), { failAt });
    }
});

it('gives the same at every split of a stream', () => {
  const bytes = Buffer.from(chat(...cutBy([5], `Write to ${EMAIL}, é, about ${SSN} soon.`)) + CHAT_END);
  for (let at = 1; at < bytes.length; at++)
    expectSame('openai-chat', [bytes.subarray(0, at), bytes.subarray(at)], { setup: 'vault' });
});

it('does not take a key for a copy of its delta', () => {
  const format = { name: 'keyed', detect: { id: '*', text: '*' }, deltas: [{ path: 'text', key: 'id' }] };
  const bytes = Buffer.from(sse(...['a ', 'a ', 'a ', 'b ', 'c '].map((text) => ({ id: text, text }))));
  expectSame('keyed', cutBy([bytes.length / 5], bytes), {
    setup: [createScanner({ formats: [format] })],
    lookEvery: 1,
  });
});

it('empties the raw events that follow an edited frame in a run', () => {
  const deltas = ['One ', 'two ', `SSN ${SSN} and a wo`, 'r', 'd ', 'more ', 'words '];
  const bytes = Buffer.from(STREAMS['AG-UI with raw events'][1]('', () => deltas));
  expectSame('ag-ui', framesOf('ag-ui', bytes));
});

it('ends where a callback aborts the stream', () => {
  const wire = defaultScanner.wire('openai-chat', { onFinding: () => wire.abort() });
  expect(wire.push(Buffer.from(chat(...cutBy([4], `${LEAD} SSN ${SSN} ${LEAD}`))))).toEqual([]);
  expect([wire.state, wire.heldBytes]).toEqual(['aborted', 0]);
});

it('reports nothing more once a callback has aborted the stream', () => {
  const text = `Ask ana@norvale.com or bo@norvale.com, ${LEAD} or cy@norvale.com now.`;
  for (const size of [2, 5, 500]) {
    const onFinding = vi.fn(() => wire.abort());
    const wire = defaultScanner.wire('openai-chat', { onFinding });
    wire.push(Buffer.from(chat(...cutBy([size], text))));
    expect([onFinding.mock.calls.length, wire.stats.findings]).toEqual([1, 1]);
  }
});

it('holds the quote of a number with the start of its placeholder', () => {
  const text = `${LEAD}{"card":"${NUMBER}"}`;
  for (let size = 1; size < 10; size++) {
    const bytes = Buffer.from(chat(...cutBy([size], text)) + CHAT_END);
    expectSame('openai-chat', framesOf('openai-chat', bytes), { setup: 'vault' });
  }
});

function suite(streams) {
  it.for(streams)('$name', ({ format, bytes }) => {
    expectSame(format, framesOf(format, bytes));
    const original = parseEvents(bytes).slice(0, 200);
    const property = fc.property(
      prose,
      fc.nat(),
      sizes(9),
      chunking,
      how,
      (text, start, lengths, cuts, way) => {
        const events = structuredClone(original);
        for (const deltas of findChannels(format, events))
          for (const [at, piece] of cutBy(lengths, text.slice(0, 80)).entries()) {
            const place = deltas[(start % deltas.length) + at];
            if (place !== undefined) place.holder[place.key] = piece;
          }
        const planted = Buffer.from(serialize(events, bytes));
        expectSame(format, cutBy(cuts ?? [250], planted), way);
      },
    );
    fc.assert(property, runs(6));
  });
}

describe('the samples, with values planted, leave alike with runs and without:', () => suite(samples()));
describeCorpus('the recordings, with values planted, leave alike with runs and without:', () =>
  suite(recordings()),
);
