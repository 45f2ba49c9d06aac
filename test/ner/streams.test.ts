import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createScanner, redactIterable } from '../../src/index.js';
import { Questions } from '../../src/ner/questions.js';
import { runs } from '../support/arbitraries.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import { cursors, eventually, latch } from '../support/upstream.js';
import {
  CARD,
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  defaultScanner,
  parseEvents,
  run,
  SSN,
  samples,
  serialize,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { plant } from '../support/wire-plant.js';
import { byHash, byList, NAME, PLACE, redactBytes, redactText, standIn } from './support.js';

// The cache would hide a question that the scout has failed to ask.
const unscouted = vi.spyOn(Questions.prototype, 'cached');
beforeEach(() => void unscouted.mockClear());
afterEach(() => {
  expect(unscouted.mock.calls).toEqual([]);
});

const PIECES = [
  NAME,
  PLACE,
  'José Ñandú',
  '李小龙',
  SSN,
  CARD,
  'ana@norvale.com',
  'Dr. ',
  '. ',
  '!" ',
  '\n',
  '。',
  ', ',
  ' ',
  ' ',
  'and then',
  '🙂',
  '\\n',
  '"',
  'x'.repeat(90),
  'we met at noon '.repeat(9),
];
const texts = fc
  .array(fc.constantFrom(...PIECES), { maxLength: 40, size: 'max' })
  .map((pieces) => pieces.join(''));
const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
const delays = fc.array(fc.nat(6), { minLength: 1 });

function cycling(values) {
  let at = 0;
  return () => values[at++ % values.length];
}

function split(text, sizes) {
  const next = cycling(sizes);
  const pieces: string[] = [];
  for (let at = 0; at < text.length; at += pieces.at(-1).length) pieces.push(text.slice(at, at + next()));
  return pieces;
}

const late = (turns, judge) => standIn({ judge, turns: cycling(turns), batching: { maxBatchSize: 2 } });

describe('with a model that answers late and out of order', () => {
  it('every split of a text gives the same result', () =>
    fc.assert(
      fc.asyncProperty(
        texts,
        cuts,
        delays,
        fc.constantFrom(byList, byHash),
        fc.constantFrom('adaptive', 'fixed'),
        async (text, sizes, turns, judge, horizon) => {
          const whole = await redactText(text, { ner: standIn({ judge }) });
          expect(await redactText(split(text, sizes), { ner: late(turns, judge), horizon })).toBe(whole);
          expect(
            chatText(
              (
                await redactBytes(chat(...split(text, sizes)) + CHAT_END, {
                  ner: late(turns, judge),
                  size: sizes[0] * 9,
                })
              ).text,
            ),
          ).toBe(whole);
        },
      ),
      runs(150),
    ));

  it('no word leaves before the model has answered for it, even on overflow', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.constantFrom(' ', ' ', ' ', '. ', '\n'), { maxLength: 200, size: 'max' }),
        cuts,
        delays,
        async (gaps, sizes, turns) => {
          const text = gaps.map((gap, at) => `w${at}w${gap}`).join('');
          const ner = late(turns, byList);
          let output = '';
          for await (const piece of redactIterable(defaultScanner, split(text, sizes), {
            ner,
            maxHoldBytes: 8,
            onHoldOverflow: 'emit',
          })) {
            output += piece;
            for (const word of piece.match(/w\d+w/g) ?? []) expect(ner.answered.join()).toContain(word);
          }
          expect(output).toBe(text);
        },
      ),
      runs(60),
    ));

  it('streamed tool arguments are the same for every split, and stay JSON', () =>
    fc.assert(
      fc.asyncProperty(
        fc.dictionary(
          fc.constantFrom('a', 'password', 'ssn', NAME),
          fc.oneof(texts, fc.array(texts, { maxLength: 2 }), fc.nat()),
          { noNullPrototype: true },
        ),
        cuts,
        delays,
        fc.constantFrom(byList, byHash),
        async (input, sizes, turns, judge) => {
          const json = JSON.stringify(input);
          const redact = async (pieces, tools) => {
            const stream = sse(...pieces.map((piece) => toolChunk(piece))) + CHAT_END;
            const { text, report } = await redactBytes(stream, { ner: late(turns, judge), tools, size: 200 });
            expect(report.error).toBeUndefined();
            return chatArguments(text);
          };
          const held = await redact([json], 'hold');
          // Held arguments also lose a name that the model finds only further on, as `byHash` may.
          const expected = judge === byList ? held : await redact([json], 'stream');
          expect(await redact(split(json, sizes), 'stream')).toBe(expected);
          for (const output of [held, expected])
            expect(Object.keys(JSON.parse(output))).toHaveLength(Object.keys(input).length);
        },
      ),
      runs(60),
    ));
});

const denying = defaultScanner.with({ deny: { PERSON: [NAME] } });

function everyFormat(streams) {
  it.for(streams)('$name', async (stream) => {
    const { bytes } = stream;
    const clean = await redactBytes(bytes, { size: 301 });
    expect(clean.bytes.equals(run('auto', bytes).output)).toBe(true);

    const planted = serialize(plant(stream, parseEvents(bytes), ['Yso', 'lde Mar', 'wick']).events, bytes);
    const { bytes: output, report } = await redactBytes(planted, { size: 97 });
    const expected = run('auto', planted, { scanner: denying });
    expect(parseEvents(output)).toEqual(parseEvents(expected.output));
    expect(report.findings.reduce((sum, { count }) => sum + count, 0)).toBe(expected.wire.stats.findings);

    for (const options of [{ tools: 'hold' }, { tools: 'stream', splitFrames: true }]) {
      const [whole, chunked] = [
        await redactBytes(planted, { ...options, ner: standIn({ judge: byHash }) }),
        await redactBytes(planted, { ...options, ner: late([3, 0, 1], byHash), size: 211 }),
      ];
      expect([whole.report.error, chunked.report.error]).toEqual([undefined, undefined]);
      expect(chunked.bytes.equals(whole.bytes)).toBe(true);
    }
  });
}

describe('a name in each channel of a sample goes as a denied term would:', () => everyFormat(samples()));
describeCorpus('a name in each channel of a recording goes as a denied term would:', () =>
  everyFormat(recordings()),
);

describe('findings', () => {
  it('have the right offsets around emoji, accents and CJK', async () => {
    expect(await redactText(split(`🙂é José Ñandú 👨‍👩‍👧 我叫李小龙。${PLACE}🙂`, [1]))).toBe(
      '🙂é <PERSON> 👨‍👩‍👧 我叫<PERSON>。<LOCATION>🙂',
    );
  });

  it.each([0, 3, 7, 11, 200, 250])(
    'are found after 10,000 words with no sentence end, and %i units more',
    async (extra) => {
      const before = `${'Word '.repeat(10_000)}${'x'.repeat(extra)} `;
      const ner = standIn();
      const output = await redactText(split(`${before}${NAME} ${'Word '.repeat(80)}`, [7]), { ner });
      expect(output.slice(before.length)).toMatch(/^(<PERSON> ){1,2}(Word ){80}$/);
      expect(Math.max(...ner.asked.map(({ length }) => length))).toBeLessThanOrEqual(384);
    },
  );

  it('are whole where a cut of a long sentence falls in one', async () => {
    for (let length = 236; length < 262; length++) {
      const before = `${'Word '.repeat(60).slice(0, length).trimEnd()} `;
      expect(await redactText(`${before}${NAME} ${'Word '.repeat(20)}`)).not.toMatch(/Ys|lde|Mar|ick/);
    }
  });

  it('are found again where the model misses them, as whole words', async () => {
    const judge = (text) => (/^I am/.test(text) && !text.includes('Ask') ? byList(text) : []);
    expect(await redactText(`I am ${NAME}. Ask ${NAME}, not ${NAME}son.`, { ner: standIn({ judge }) })).toBe(
      `I am <PERSON>. Ask <PERSON>, not ${NAME}son.`,
    );
  });

  it.each([
    [
      { operators: { PERSON: { type: 'mask', keepLast: 4 }, LOCATION: 'keep' } },
      `**********wick of ${PLACE}`,
    ],
    [{ allow: [NAME] }, `${NAME} of <LOCATION>`],
    [{ allowValues: [PLACE] }, `<PERSON> of ${PLACE}`],
    [{ allowPatterns: ['Ysolde .*'] }, `${NAME} of <LOCATION>`],
    [{ minScore: 0.95 }, `${NAME} of ${PLACE}`],
  ])('follow %j', async (options, expected) => {
    const scanner = createScanner({ entities: ['US_SSN'], ...options });
    expect(await redactText(`${NAME} of ${PLACE}`, { scanner })).toBe(expected);
  });

  it('run each callback once', async () => {
    const [operator, onFinding] = [vi.fn(() => 'X'), vi.fn()];
    const scanner = createScanner({ entities: ['US_SSN'], operators: { DEFAULT: operator }, onFinding });
    expect(await redactText(`${NAME} has ${SSN}.`, { scanner })).toBe('X has X.');
    expect([operator.mock.calls.length, onFinding.mock.calls.length]).toEqual([2, 2]);
    expect(onFinding.mock.calls[0]).toEqual([
      { entity: 'PERSON', channel: 'text', start: 0, end: 14, score: 0.9 },
    ]);
  });

  it('can block', async () => {
    const scanner = createScanner({ entities: [], operators: { PERSON: 'block' } });
    const { text, report } = await redactBytes(chat('Fine. Ask ', NAME, ' now. More. ') + CHAT_END, {
      scanner,
    });
    expect([chatText(text), report.state]).toEqual(['Fine. Ask ', 'blocked']);
  });

  it.each([
    [`{"a":"Dear\\n${NAME}","b":"Jos\\u00e9 \\u00d1and\\u00fa"}`, '{"a":"Dear\\n<PERSON>","b":"<PERSON>"}'],
    ['Result: "\\ud83d\\ude00\\u674e\\u5c0f\\u9f99\\"', 'Result: "\\ud83d\\ude00<PERSON>\\"'],
    ['<td>&lt;Jos&eacute;&nbsp;&Ntilde;and&#250;&gt;</td>', '<td>&lt;<PERSON>&gt;</td>'],
    ['?q=Jos%C3%A9%20%C3%91and%C3%BA&r=100%', '?q=<PERSON>&r=100%'],
  ])('are read with escapes decoded, at every split: %s', async (text, expected) => {
    for (let at = 0; at < text.length; at++)
      expect(await redactText([text.slice(0, at), text.slice(at)])).toBe(expected);
  });

  it('are found again as a login or in a query, unless they are one word', async () => {
    const text = `${NAME} of ${PLACE}. See ysolde_marwick.pdf, ?q=YSOLDE+MARWICK, quillhaven, ysolde marwicks.`;
    expect(await redactText(text)).toBe(
      '<PERSON> of <LOCATION>. See <PERSON>.pdf, ?q=<PERSON>, quillhaven, ysolde marwicks.',
    );
  });

  it('run from one block of an answer into the next', async () => {
    const block = (text, index) => [
      { type: 'content_block_start', index, content_block: { type: 'text', text: '' } },
      { type: 'content_block_delta', index, delta: { type: 'text_delta', text } },
      { type: 'content_block_stop', index },
    ];
    const stream = typedSse(
      { type: 'message_start', message: { content: [] } },
      ...['Ask Ysolde ', 'Mar', 'wick now'].flatMap(block),
      { type: 'message_stop' },
    );
    const { text } = await redactBytes(stream);
    expect(
      parseEvents(text)
        .map(({ delta }) => delta?.text ?? '')
        .join(''),
    ).toBe('Ask <PERSON> now');
  });

  it("keep a name that is a key out of the report's paths, and leave ids unread", async () => {
    const ner = standIn();
    const { text, report } = await redactBytes(
      sse({ ...toolChunk(JSON.stringify({ [NAME]: { ssn: SSN } })), model: 'claude-4', note: `By ${NAME}` }) +
        CHAT_END,
      { ner },
    );
    expect(text + JSON.stringify(report)).not.toContain('Marwick');
    expect(ner.asked).toEqual([`note: By ${NAME}`, NAME]);
  });
});

describe('the pace', () => {
  it('lets a sentence leave while the source is silent', async () => {
    const { open, opened } = latch();
    async function* source() {
      yield `Hello ${NAME}. And`;
      await opened;
    }
    const stream = redactIterable(defaultScanner, source(), { ner: standIn() });
    expect((await stream.next()).value).toBe('Hello <PERSON>. ');
    open();
    expect((await stream.next()).value).toBe('And');
    await stream.return();
  });

  it('batches the sentences of many streams', async () => {
    const ner = standIn({ batching: { maxWaitMs: 20 } });
    const find = vi.spyOn(ner, 'find');
    await Promise.all(Array.from({ length: 20 }, (_, at) => redactText(`Stream ${at} is here. `, { ner })));
    expect(find.mock.calls.map(([batch]) => batch.length)).toEqual([20]);
  });

  it.each([
    ['sentences', (at) => `Sentence ${at} is here. `, 70],
    ['digits behind one', (at) => (at === 0 ? 'One sentence. ' : '1\n'.repeat(500)), 400],
  ])('stops reading %s while the model is saturated', async (_, deltaAt, most) => {
    const { open, opened } = latch();
    let read = 0;
    function* source() {
      while (read < 1000) yield deltaAt(read++);
    }
    const ner = { find: (batch) => opened.then(() => batch.map(() => [])) };
    const stream = redactIterable(defaultScanner, source(), { ner });
    const first = stream.next();
    await sleep(50);
    expect(read).toBeLessThan(most);
    open();
    await first;
    for await (const _ of stream);
    expect(read).toBe(1000);
  });

  it('ends the source, and frees all, when the reader leaves', async () => {
    let isClosed = false;
    async function* source() {
      try {
        for (let at = 0; ; at++) yield await nextTurn(`Sentence ${at} is here. `);
      } finally {
        isClosed = true;
      }
    }
    for await (const _ of redactIterable(defaultScanner, source(), { ner: standIn() })) break;
    await eventually(() => expect(isClosed).toBe(true));
    await cursors.freed();
  });

  it('gives what was judged before the source failed', async () => {
    async function* source() {
      yield `Hello ${NAME}. Ask Ysol`;
      throw new RangeError('cut');
    }
    const stream = redactIterable(defaultScanner, source(), { ner: standIn({ turns: () => 5 }) });
    expect((await stream.next()).value).toBe('Hello <PERSON>. ');
    await expect(stream.next()).rejects.toThrow(RangeError);
  });

  it("counts the model's delay as hold, and not as processing", async () => {
    const { open, opened } = latch();
    const now = vi.spyOn(performance, 'now');
    const offset = performance.now();
    const ner = { find: (batch) => opened.then(() => batch.map(() => [])), batching: { maxWaitMs: 0 } };
    const redacting = redactBytes(chat('One. ') + CHAT_END, { ner });
    await sleep(20);
    now.mockReturnValue(offset + 3_600_000);
    open();
    const { report } = await redacting;
    now.mockRestore();
    expect([report.holdMs > 3_000_000, report.processingMs < 3_000_000]).toEqual([true, true]);
  });
});
