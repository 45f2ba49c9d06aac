// However a text is cut into tokens, interrupted or ended, no more of a value leaves than its short start.

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { runs } from '../support/arbitraries.js';
import {
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  chunk,
  defaultScanner,
  pushText,
  run,
  sse,
  toolChunk,
} from '../support/wire.js';
import { STREAMS, streamOf } from '../support/wire-endings.js';

/** Each with the length at which it is well under way. They use only characters that no frame has by itself. */
const VALUES = [
  ['4532 7653 4385 2676', 9],
  ['4444333322225559', 8],
  ['433-55-7228', 6],
  ['zqzz.xq@qzxw.zx', 8],
  [['AK', 'IAZQ77XXQ4ZZJ5QXWJ'].join(''), 12],
  [['gh', 'p_ZQ77XXQ4ZZJ5QXWJZQ57XXQ4ZZJ6QXWJ3342ZQXW'].join(''), 12],
] as const;
const scan = (input) => run('auto', input, { unknown: 'scan' });

/** The characters of the values in a stream's JSON values, less those that an empty text has. */
function countMarked(text) {
  const values = text.replace(/"(?:\w*_id|\w+)":(?:"i\d+")?|<[A-Z_]+>/g, '');
  return values.match(/[2-8zqxZQXWJ@]/g)?.length ?? 0;
}

const tokensOf = (text, sizes) => {
  const tokens = [];
  for (let at = 0; at < text.length; at += tokens.at(-1).length)
    tokens.push(text.slice(at, at + sizes[tokens.length % sizes.length]));
  return tokens;
};

const anyCase = fc.record({
  value: fc.constantFrom(...VALUES),
  before: fc.constantFrom('', 'It is '),
  sizes: fc.oneof(
    fc.constant([1]),
    fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 4 }),
  ),
  pause: fc.option(fc.nat(), { nil: undefined }),
  cut: fc.nat(),
});

describe.for(Object.entries(STREAMS))('%s', ([, stream]) => {
  const uncertainEnds = ['limit', 'error', 'broken'].filter(
    (ending) => ending === 'broken' || stream[ending],
  );
  const leaked = (text, { sizes, pause }, ending) => {
    const tokens = tokensOf(text, sizes);
    const pauseAt = pause === undefined ? undefined : pause % tokens.length;
    const { wire, text: output } = scan(streamOf(stream, tokens, ending, pauseAt));
    const blank = scan(
      streamOf(
        stream,
        tokens.map(() => '.'),
        ending,
        pauseAt,
      ),
    ).text;
    expect(wire.error).toBeUndefined();
    return (countMarked(output) - countMarked(blank)) / (stream.copies ?? 1);
  };

  it('lets out none of a whole value, or only its short start across a pause', () => {
    const property = fc.property(anyCase, fc.constantFrom('complete', ...uncertainEnds), (given, ending) => {
      const [value, underway] = given.value;
      const mayLeave = stream.isLoose || given.pause !== undefined ? value.slice(0, underway - 1) : '';
      expect(leaked(`${given.before}${value} ok`, given, ending)).toBeLessThanOrEqual(countMarked(mayLeave));
    });
    fc.assert(property, runs(40));
  });

  it('lets out no more than a short start where the text is cut off', () => {
    const property = fc.property(anyCase, fc.constantFrom(...uncertainEnds), (given, ending) => {
      const [value, underway] = given.value;
      const start = value.slice(0, underway + (given.cut % (value.length - underway)));
      const mayLeave = stream.isLoose || given.pause !== undefined ? value.slice(0, underway - 1) : '';
      expect(leaked(`It is ${start}`, given, ending)).toBeLessThanOrEqual(countMarked(mayLeave));
    });
    fc.assert(property, runs(40));
  });

  it('leaves ordinary text as it is at every end, and any text at a certain one', () => {
    const isUntouched = (text, ending) => {
      const input = streamOf(stream, tokensOf(text, [3]), ending);
      return scan(input).output.equals(Buffer.from(input));
    };
    for (const ending of uncertainEnds) {
      for (const text of [
        'It was built in 2019',
        'Nevertheless',
        'Pay 270.75',
        'See https://',
        'call getUserName',
      ])
        expect([text, ending, isUntouched(text, ending)]).toEqual([text, ending, true]);
    }
    expect(isUntouched('The order is 45327653', 'complete')).toBe(true);
  });
});

describe('a text that is cut off', () => {
  const LIMIT = sse(chunk({}, { finish_reason: 'length' }), '[DONE]');
  const cutText = (text, scanner = defaultScanner) =>
    chatText(run('auto', chat(text) + LIMIT, { scanner }).text);

  it.for([
    ['Use 4532 765', 'Use 4532 765'],
    ['Use 4532 7653 ', 'Use <CREDIT_CARD> '],
    ['SSN 433-5', 'SSN 433-5'],
    ['SSN 433-55', 'SSN <US_SSN>'],
    ['SSN 43355722', 'SSN <CREDIT_CARD>'],
    ['Write to ana.lopez', 'Write to ana.lopez'],
    ['Write to ana.lopez@', 'Write to <EMAIL_ADDRESS>'],
    ['Write to ana@norvale.com.', 'Write to <EMAIL_ADDRESS>.'],
    ['Run ssh root@10', 'Run ssh root@10'],
    ...['At 1735689600', 'x = 0.123456789', 'commit a3f5c9e1b2', 'model opus-4-20250514'].map((text) => [
      text,
      text,
    ]),
    ['aws_secret_access_key = Zq7xW3kLm9', 'aws_secret_access_key = <AWS_SECRET_ACCESS_KEY>'],
    ['IBAN DE89 3704 0044 05', 'IBAN <IBAN_CODE>'],
    ['Call +44 20 7946 0', 'Call <PHONE_NUMBER>'],
    ['postgres://app:sunshine', 'postgres://app:<URL_PASSWORD>'],
    ['https://hooks.slack.com/', 'https://hooks.slack.com/'],
    ['{"card":4532765343852', '{"card":"<CREDIT_CARD>"'],
  ])('%s', ([text, redacted]) => {
    expect(cutText(text)).toBe(redacted);
  });

  it("follows the scanner's own patterns, terms, allow lists and operators", () => {
    const recognizers = [{ entity: 'BADGE', patterns: ['EMP-\\d{8}'] }];
    const scanner = createScanner({
      recognizers,
      allow: ['help@norvale.com'],
      operators: { US_SSN: 'keep' },
    });
    const texts = ['EMP-12', 'EMP-123456', 'help@norvale.com', 'SSN 733-05'];
    expect(texts.map((text) => cutText(text, scanner))).toEqual(['EMP-12', '<BADGE>', ...texts.slice(2)]);
    const denying = scanner.with({ deny: { PROJECT: ['Project Falcon'] } });
    expect(['Project', 'Project Falco'].map((text) => cutText(text, denying))).toEqual([
      'Project',
      '<PROJECT>',
    ]);
  });

  it('counts as a finding, in a whole response too', () => {
    const body = (content) =>
      JSON.stringify({ choices: [{ message: { content }, finish_reason: 'length' }] });
    const { body: redacted, stats } = defaultScanner.body(
      Buffer.from(body('Use 4532 7653 4385 267')),
      'auto',
    );
    expect([Buffer.from(redacted).toString(), stats.findings]).toEqual([body('Use <CREDIT_CARD>'), 1]);
    const other = (completion) => JSON.stringify({ completion, stop_reason: 'max_tokens' });
    const unknown = defaultScanner.body(Buffer.from(other('Use 4532 7653 43')), 'auto', { unknown: 'scan' });
    expect(Buffer.from(unknown.body).toString()).toBe(other('Use <CREDIT_CARD>'));
  });

  it.for(['hold', 'stream'])('is seen in JSON that is left open, under %s', (tools) => {
    for (const [json, redacted] of [
      ['{"id":"45327653","card":"4532 7653 4385 267', '{"id":"45327653","card":"<CREDIT_CARD>'],
      ['{"card":453276534385267', '{"card":"<CREDIT_CARD>"'],
      ['{"ssn":"43355', '{"ssn":"43355'],
      // Seven digits under this key are a whole number that has lost its leading zeros.
      ['{"ssn":"7335572', '{"ssn":"<US_SSN>'],
      ['{"ssn":"733557', '{"ssn":"733557'],
      ['{"note":"we will see', '{"note":"we will see'],
    ]) {
      const input = sse(...[...json].map((char) => toolChunk(char))) + CHAT_END;
      expect(chatArguments(run('auto', input, { tools }).text)).toBe(redacted);
    }
  });

  it('is of one choice only, and a stop sequence is no reason', () => {
    const choice = (index, content, rest) => chunk({ content }, { index, ...rest });
    const frames = (first) =>
      sse(
        choice(1, 'Order 45327653'),
        choice(0, first, { finish_reason: 'length' }),
        choice(1, '', { finish_reason: 'stop', stop_reason: '###' }),
      );
    expect(run('auto', frames('Order 45327653')).text).toBe(frames('Order <CREDIT_CARD>'));
  });
});

describe('a whole response that was cut off', () => {
  const redact = (value) =>
    JSON.parse(
      Buffer.from(defaultScanner.body(Buffer.from(JSON.stringify(value)), 'auto', { unknown: 'scan' }).body),
    );
  const thinking = { type: 'thinking', thinking: 'It is 45327653', signature: 's' };
  const message = (block) => ({ type: 'message', content: [thinking, block], stop_reason: 'max_tokens' });

  it.for([
    (text) => message({ type: 'text', text }),
    (text) => message({ type: 'tool_use', name: 'pay', input: { order: '45327653', text } }),
    (content) => ({ content, stop: true, stop_type: 'limit' }),
  ])('loses the start of a value at its very end, and nowhere else', (body) => {
    expect(redact(body('Use 4532 7653 4385 267'))).toEqual(body('Use <CREDIT_CARD>'));
  });

  it("is not an error's own message", () => {
    const error = { type: 'error', error: { type: 'not_found_error', message: 'No order 45327653' } };
    expect(redact(error)).toEqual(error);
  });
});

describe('strings that are no text', () => {
  const flows = (frames) => {
    const wire = defaultScanner.wire('auto', { unknown: 'scan' });
    const outputs = frames.map((frame) => pushText(wire, sse(frame)));
    const longest = Math.max(
      ...outputs
        .map((each) => (each === '' ? 'x' : ' '))
        .join('')
        .split(' ')
        .map(({ length }) => length),
    );
    return [outputs.join('') + Buffer.concat(wire.end()) === sse(...frames), longest <= 16];
  };
  const many = (frame) => Array.from({ length: 2000 }, (_, at) => frame(at));

  it.for([
    [
      'a constant UUID',
      () => ({ ...chunk({ content: 'so ' }), session: '550e8400-e29b-41d4-a716-446655440000' }),
    ],
    ['a constant key-like name', () => ({ ...chunk({ content: 'so ' }), served: 'sonnet-4@20250514' })],
    [
      'a date in the first frame',
      (at) => ({ ...chunk({ content: 'so ' }), served: at ? undefined : '20250115' }),
    ],
    ['records with numbers', (at) => ({ order: `${40001201 + 7 * at}`, name: `x${at}` })],
  ])('leave unchanged and stall nothing: %s', ([, frame]) => {
    expect(flows(many(frame))).toEqual([true, true]);
  });
});

describe('the start of a value that waits', () => {
  it('holds an answer for a bounded number of frames, and its rest is redacted if that comes later', () => {
    const wire = defaultScanner.wire('openai-chat');
    const early = pushText(wire, sse(chunk({ reasoning: 'It is 4532 7653' })) + chat('so ').repeat(70));
    expect([chatText(early, 'reasoning'), chatText(early)]).toEqual([
      'It is <CREDIT_CARD>',
      'so '.repeat(70),
    ]);
    expect(chatText(pushText(wire, sse(chunk({ reasoning: ' 4385 2676 now. ' }))), 'reasoning')).toBe(
      ' now. ',
    );
  });

  it('leaves as it is if the model goes on to a call, or if it is an id in a field of its own', () => {
    for (const input of [
      chat('Order 45327653') + sse(toolChunk('{}'), chunk({}, { finish_reason: 'tool_calls' }), '[DONE]'),
      sse({ ...chunk({ content: 'Hi ' }), order: '45327653' }) + chat('so ').repeat(70) + CHAT_END,
      sse({ order: '45327653' }),
    ])
      expect(scan(input).text).toBe(input);
    const first = sse({ ...chunk({ content: 'Hi ' }), trace_id: '45327653' });
    expect(pushText(defaultScanner.wire('openai-chat'), first)).toBe(first);
  });
});
