import { describe, expect, it, vi } from 'vitest';
import { Detector } from '../../src/detect/detector.js';
import { wholeMessages } from '../../src/formats/codecs/codec.js';
import { BUILT_IN_FORMATS } from '../../src/formats/index.js';
import { Session } from '../../src/stream/session.js';
import { DEFAULT_SETTINGS } from '../../src/stream/settings.js';
import { createWireStream, readingOf } from '../../src/wire/index.js';
import { blockingScanner, CARD, chunk, parseEvents, run, SSN, samples, sse } from '../support/wire.js';

const redacting = new Detector({});
const blocking = new Detector({ operators: { US_SSN: 'block' } }, undefined, redacting);

function open(format, { detector = redacting, ...options } = {}) {
  const settings = { ...readingOf(BUILT_IN_FORMATS, format, options), codec: wholeMessages };
  const wire = createWireStream(new Session(detector, DEFAULT_SETTINGS), settings);
  const texts = (arrays) => arrays.map((array) => Buffer.from(array).toString());
  const send = (message) => {
    const bytes = Buffer.from(typeof message === 'string' ? message : JSON.stringify(message));
    const output = texts(wire.push(bytes));
    bytes.fill('#');
    return output;
  };
  const sendAll = (messages) => [
    ...messages.flatMap((message) => (wire.state === 'open' ? send(message) : [])),
    ...(wire.state === 'open' ? texts(wire.end()) : []),
  ];
  return { wire, send, sendAll };
}

const delta = (text) => ({
  type: 'response.output_text.delta',
  item_id: 'm',
  output_index: 0,
  content_index: 0,
  delta: text,
});
const CREATED = { type: 'response.created', response: { id: 'r', object: 'response', output: [] } };
const parsed = (messages) => messages.map((message) => JSON.parse(message));

describe('a stream of whole messages', () => {
  it.each(['openai-responses', 'auto'])('holds and edits a value that spans messages, as %s', (format) => {
    const { send } = open(format);
    expect(parsed(send(CREATED))).toEqual([CREATED]);
    expect(send(delta(`Pay ${CARD.slice(0, 6)}`))).toEqual([]);
    expect(send(delta(CARD.slice(6)))).toEqual([]);
    expect(parsed(send(delta(' now. ')))).toEqual(['Pay <CREDIT_CARD>', '', ' now. '].map(delta));
  });

  it.each(samples().filter(({ name }) => name.endsWith('.sse')))(
    'gives what events give for $name',
    ({ format, bytes }) => {
      const events = parseEvents(bytes);
      expect(parsed(open(format).sendAll(events))).toEqual(parseEvents(run(format, sse(...events)).output));
    },
  );

  it('parses only the first message of a shape', () => {
    const parse = vi.spyOn(wholeMessages, 'open');
    const messages = ['One. ', 'Two. ', `${SSN}. `, 'Four. '].map(delta);
    const output = open('openai-responses', { detector: new Detector({ entities: ['US_SSN'] }) }).sendAll(
      messages,
    );
    expect(parsed(output)[2]).toEqual(delta('<US_SSN>. '));
    expect(parse).toHaveBeenCalledTimes(1);
    parse.mockRestore();
  });

  it('keeps the line breaks of a message', () => {
    const written = (text) => JSON.stringify(delta(text), null, 2);
    expect(open('auto').sendAll([written(`${SSN}. `)])).toEqual([written('<US_SSN>. ')]);
  });

  it.each([
    ['half a message', JSON.stringify(delta('Hi. ')).slice(0, -1)],
    ['text after a known shape', `${JSON.stringify(delta('Hi. '))} ${SSN}`],
    ['two messages in one', JSON.stringify(delta('Hi. ')).repeat(2)],
  ])('fails on %s', (_, message) => {
    const { wire, sendAll } = open('openai-responses');
    const output = sendAll([CREATED, delta('Hi. '), message]);
    expect(wire.error.code).toBe('MALFORMED_FRAME');
    expect(parsed(output).map(({ type }) => type)).toContain('response.failed');
    expect(output.join()).not.toContain(SSN);
  });

  it('redacts a message of plain text', () => {
    const output = open('openai-responses').sendAll([CREATED, delta('Hi. '), `SSN ${SSN}. `]);
    expect(output.at(-1)).toBe('SSN <US_SSN>. ');
  });

  it('ends a block in the messages that events would have', () => {
    const events = [CREATED, delta('Hi. '), delta(`${SSN}. `)];
    const output = parsed(open('openai-responses', { detector: blocking }).sendAll(events));
    expect(output.at(-1).type).toBe('response.incomplete');
    expect(output).toEqual(
      parseEvents(run('openai-responses', sse(...events), { scanner: blockingScanner }).output),
    );
  });

  it("takes and writes a chat's last marker", () => {
    const { wire, sendAll } = open('openai-chat');
    expect(sendAll([chunk({ content: 'Hi' }), '[DONE]']).at(-1)).toBe('[DONE]');
    expect(wire.stats.cutShort).toBe(0);
    expect(
      open('openai-chat', { detector: blocking })
        .sendAll([chunk({ content: `${SSN}. ` })])
        .at(-1),
    ).toBe('[DONE]');
  });

  it('has no keep-alive, and never joins messages after a long hold', () => {
    const { wire, send } = open('anthropic');
    expect(wire.keepAlive()).toBeUndefined();
    const text = (each) => ({
      type: 'content_block_delta',
      index: 0,
      delta: { type: 'text_delta', text: each },
    });
    send(text(CARD.slice(0, 8)));
    for (let count = 0; count < 5000; count++) send(' ');
    expect(send(text(`${CARD.slice(8)}. `))).toHaveLength(5002);
  });
});
