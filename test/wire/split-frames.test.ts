import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { FrameDecoder } from '../../src/wire/index.js';
import { runs } from '../support/arbitraries.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import {
  blockingScanner,
  CHAT_END,
  chat,
  chatText,
  chunk,
  defaultScanner,
  parseEvents,
  pushText,
  run,
  SSN,
  sse,
} from '../support/wire.js';

const gemini = (text, part = {}, candidate = {}) => ({
  candidates: [{ content: { parts: [{ text, ...part }] }, ...candidate }],
});
const geminiText = (stream) =>
  parseEvents(stream).map(({ candidates }) => candidates[0].content.parts[0].text);

describe('a long frame', () => {
  it('leaves at once, and its live end moves to the next', () => {
    const wire = defaultScanner.wire('gemini', { splitFrames: true });
    const step = (frame) => geminiText(pushText(wire, sse(frame)));
    expect(step(gemini('Please write to ana'))).toEqual(['Please write to ']);
    expect(step(gemini('@norvale.com or call me'))).toEqual(['<EMAIL_ADDRESS> or call ']);
    expect(step(gemini(' now', {}, { finishReason: 'STOP' }))).toEqual(['me']);
    expect(geminiText(Buffer.concat(wire.end()))).toEqual([' now']);
  });

  it.for([
    ['a signature', gemini('Please write to ana', { thoughtSignature: 'c2ln' })],
    [
      'logprobs',
      chunk(
        { content: 'Please write to ana' },
        { logprobs: { content: [{ token: 'Please write to ana' }] } },
      ),
    ],
    ['audio', chunk({ audio: { transcript: 'Please write to ana', data: 'QUJD' } })],
    [
      "a block's start",
      { type: 'content_block_start', content_block: { type: 'text', text: 'Please write to ana' } },
    ],
    ['a citation', chunk({ content: 'Please write to ana', annotations: [{ type: 'url_citation' }] })],
  ])('waits if it has %s', ([, frame]) => {
    expect(pushText(defaultScanner.wire('auto', { splitFrames: true }), sse(frame))).toBe('');
  });

  it('gives the text of the whole for any split, in a JSON array too', () => {
    const words = fc.constantFrom(SSN, 'ana@norvale.com', ' some words ', ' ', '😀', 'ok');
    const property = fc.property(
      fc.array(words, { minLength: 1, size: 'medium' }),
      fc.integer({ min: 1, max: 30 }),
      (parts, size) => {
        const whole = parts.join('');
        const deltas = whole.match(new RegExp(`.{1,${size}}`, 'g'));
        const streamed = run('auto', deltas.map((delta) => `${chat(delta)}: ping\n\n`).join('') + CHAT_END, {
          splitFrames: true,
          size: 50,
        });
        const listed = run('auto', JSON.stringify(deltas.map((delta) => gemini(delta))), {
          splitFrames: true,
        });
        expect([chatText(streamed.text), geminiText(listed.text).join('')]).toEqual(
          Array(2).fill(defaultScanner.redact(whole)),
        );
      },
    );
    fc.assert(property, runs(300));
  });

  it('loses its live end in a block or a failure', () => {
    const blocked = run('auto', chat('The number is 412-', '55-7301 ok'), {
      splitFrames: true,
      scanner: blockingScanner,
    });
    const broken = run('auto', `${chat('The number is 412-55')}data: {,\n\n`, { splitFrames: true });
    expect([chatText(blocked.text), chatText(broken.text)]).toEqual(Array(2).fill('The number is '));
  });
});

describeCorpus('on a recorded Gemini answer', () => {
  it('the client is at most 10 characters behind on average', () => {
    const { bytes } = recordings('gemini').find(({ name }) => name === 'gemini/long-text.sse');
    const wire = defaultScanner.wire('gemini', { splitFrames: true });
    let behind = 0;
    const lags = new FrameDecoder('gemini').push(bytes).map((frame) => {
      behind +=
        geminiText(Buffer.from(frame.bytes)).join('').length -
        geminiText(pushText(wire, frame.bytes)).join('').length;
      return behind;
    });
    // The last frame finishes the answer, so it leaves whole when the stream ends.
    const mean = lags.slice(0, -1).reduce((sum, lag) => sum + lag) / (lags.length - 1);
    expect(mean).toBeLessThanOrEqual(10);
  });
});
