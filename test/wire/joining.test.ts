// Text that is spelled, copied or cut in another way than by its deltas.

import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import {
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
  typedSse,
} from '../support/wire.js';

const scan = (input, options?) => run('auto', input, { unknown: 'scan', ...options });
const base64 = (text, encoding = 'utf8') => Buffer.from(text, encoding).toString('base64');

describe('pieces that start with the one before', () => {
  it.for([
    ['4', '44', '43', '33322225559'],
    ['4', '444333322225559'],
    ['44', '44', '3333', '2222', '5', '55', '9'],
  ])('are deltas if that shows a value: %j', (texts) => {
    const output = parseEvents(scan(sse(...[...texts, ' ok'].map((text) => ({ text })))).text);
    expect(output.map(({ text }) => text).join('')).toBe('<CREDIT_CARD> ok');
  });

  it.for(['text', 'record_field'])('are all text so far if that does, under %s', (key) => {
    const text = 'It is 4532 7653 4385 2676 ok';
    for (const from of [0, 6]) {
      const frames = [...text.slice(from)].map((_, at) => ({ [key]: text.slice(from, from + at + 1) }));
      const output = parseEvents(scan(sse(...frames)).text).map((frame) => frame[key]);
      expect([output.at(-1), output.filter((each) => /4532 7653/.test(each))]).toEqual([
        'It is <CREDIT_CARD> ok'.slice(from),
        [],
      ]);
    }
  });

  it("are the deltas of a call that streams in a choice's message", () => {
    const frame = (text) => ({ choices: [{ message: { tool_calls: [{ function: { arguments: text } }] } }] });
    const output = parseEvents(scan(sse(...[...'{"a":"433-55-7228"}'].map(frame))).text);
    const joined = output.map(({ choices }) => choices[0].message.tool_calls[0].function.arguments).join('');
    expect(joined).toBe('{"a":"<US_SSN>"}');
  });
});

describe('whole strings at one place', () => {
  const scanBody = (value) =>
    JSON.parse(
      Buffer.from(defaultScanner.body(Buffer.from(JSON.stringify(value)), 'auto', { unknown: 'scan' }).body),
    );

  it('lose all of a value that runs through the texts of one list', () => {
    const body = (...texts) => ({ segments: texts.map((text) => ({ text })) });
    expect(scanBody(body('a@norvale.com, SSN 4', '12-', '55-7301 ok'))).toEqual(
      body('<EMAIL_ADDRESS>, SSN <US_SSN>', '', ' ok'),
    );
  });

  it('are left apart in a list of other things, and as records', () => {
    expect(scanBody({ codes: ['4532', '7653', '4385', '2676'] }).codes).toEqual([
      '4532',
      '7653',
      '4385',
      '2676',
    ]);
    const records = (...emails) => sse(...emails.map((email) => ({ email })));
    expect(scan(records('a@norvale.com', 'b@norvale.com', 'n/a')).text).toBe(
      records('<EMAIL_ADDRESS>', '<EMAIL_ADDRESS>', 'n/a'),
    );
  });
});

it('joins the deltas of a described format that are numbers', () => {
  const formats = [{ name: 'acme', detect: { acme: '*' }, deltas: [{ path: 'words' }] }];
  const frames = (...texts) => sse(...texts.map((words) => ({ acme: 'say', words })));
  const scanner = createScanner({ formats });
  expect(run('acme', frames(7, ' SSN ', 412, '-', 55, '-', 7301, ' ', 8), { scanner }).text).toBe(
    frames(7, ' SSN ', '<US_SSN>', '', '', '', '', ' ', 8),
  );
});

describe('a text file over several frames', () => {
  const frames = (pieces) =>
    sse(
      ...pieces.map((data) => ({
        candidates: [{ content: { parts: [{ inlineData: { mimeType: 'text/csv', data } }] } }],
      })),
      { candidates: [{ finishReason: 'STOP' }] },
    );
  const filesOf = (text) =>
    parseEvents(text).flatMap(({ candidates }) => candidates[0].content?.parts[0].inlineData.data ?? []);

  it.for(['utf8', 'utf16le'])('is redacted wherever its bytes or its base64 are cut, in %s', (encoding) => {
    const file = (value) => Buffer.from(`\ufeffné,${value}\n`, encoding);
    const [bytes, whole] = [file(SSN), file(SSN).toString('base64')];
    for (let at = 2; at < bytes.length; at++) {
      const cuts = [
        [bytes.subarray(0, at), bytes.subarray(at)].map((part) => part.toString('base64')),
        [whole.slice(0, at), whole.slice(at)],
      ];
      for (const pieces of cuts) {
        const output = Buffer.concat(
          filesOf(run('gemini', frames(pieces)).text).map((data) => Buffer.from(data, 'base64')),
        );
        expect([at, output.toString(encoding)]).toEqual([at, file('<US_SSN>').toString(encoding)]);
      }
    }
  });

  it('stays two files if they are two, and as it is if it is clean', () => {
    const files = (value) => frames([base64('row 7'), base64(`${value}\n`), base64('end')]);
    expect(run('gemini', files(SSN)).text).toBe(files('<US_SSN>'));
    expect(run('gemini', files('clean')).text).toBe(files('clean'));
  });
});

describe('audio', () => {
  const [said, sound] = [
    (transcript) => chunk({ audio: { transcript } }),
    (data) => chunk({ audio: { data } }),
  ];
  const stream = (...parts) =>
    sse(...parts.map((part) => (/^[A-Z]{4}$|^$/.test(part) ? sound(part) : said(part)))) + CHAT_END;

  it.for([
    [
      ['Hi. ', 'AAAA', `It is ${SSN}. `, 'BBBB', 'Bye. ', 'CCCC'],
      ['Hi. ', 'AAAA', 'It is <US_SSN>. ', '', 'Bye. ', ''],
    ],
    [
      ['It is ', 'AAAA', 'BBBB', `${SSN}. `],
      ['It is ', '', '', '<US_SSN>. '],
    ],
    [
      ['AAAA', 'Hi. ', 'BBBB', `It is ${SSN}. `],
      ['AAAA', 'Hi. ', '', 'It is <US_SSN>. '],
    ],
  ])('is emptied from the sentence with a value on: %j', ([given, redacted]) => {
    expect(run('auto', stream(...given)).text).toBe(stream(...redacted));
    expect(run('auto', stream(...given), { audio: 'pass' }).text.match(/[A-C]{4}/g)).toEqual(
      given.join().match(/[A-C]{4}/g),
    );
  });

  it('is emptied in a whole response, and in the Responses API', () => {
    const body = (transcript, data) =>
      JSON.stringify({ choices: [{ message: { audio: { data, transcript } } }] });
    expect(Buffer.from(defaultScanner.body(Buffer.from(body(SSN, 'AAAA')), 'auto').body).toString()).toBe(
      body('<US_SSN>', ''),
    );
    const events = (text, data) =>
      typedSse(
        { type: 'response.audio.delta', delta: data },
        { type: 'response.audio.transcript.delta', delta: text },
      );
    expect(run('auto', events(`${SSN}. `, 'AAAA')).text).toBe(events('<US_SSN>. ', ''));
  });

  it('flows after a whole sentence, and if no transcript comes', () => {
    for (const frames of [sse(said('Hi! '), sound('AAAA')), sse(sound('AAAA')).repeat(12)])
      expect(pushText(defaultScanner.wire('openai-chat'), frames)).toBe(frames);
  });
});

describe('token ids', () => {
  const PLACES = {
    known: (content, ids) => chunk({ content }, { token_ids: ids }),
    unknown: (text, ids) => ({ text, output_ids: ids }),
  };

  it.for(Object.entries(PLACES))('wait for as many texts as they may be ahead: %s', ([, frame]) => {
    const texts = ['Her ', 'number ', 'is ', '412-', '55-7301', ' ok. '];
    const ids = [[901, 902, 903, 904], [905], [906], [], [], []];
    expect(scan(sse(...texts.map((text, at) => frame(text, ids[at])))).text).not.toMatch(/90[45]/);
    const late = [[], [], [], [901], [902], [903]];
    expect(
      scan(sse(...texts.map((text, at) => frame(text, late[at])), frame('Bye ', [904]))).text,
    ).not.toMatch(/90[1-4]/);
  });

  it.for(Object.entries(PLACES))('wait for nothing while each text has one: %s', ([, frame]) => {
    const frames = sse(frame('Hi ', [901]), frame('there ', [902]));
    expect(pushText(defaultScanner.wire('auto', { unknown: 'scan' }), frames)).toContain('901');
  });
});

describe('a copy in a form of its own', () => {
  const snapshot = (...texts) => ({
    type: 'MESSAGES_SNAPSHOT',
    messages: texts.map((content) => ({ role: 'user', content })),
  });
  const findings = (...events) => scan(sse(...events)).wire.stats.findings;
  const FOUR = snapshot(`${SSN} and a@norvale.com.`, 'And b@norvale.com.', 'Again b@norvale.com.');

  it('counts each value that is new, and none that its text or an earlier copy had', () => {
    const delta = (text) => ({ type: 'TEXT_MESSAGE_CONTENT', messageId: 'm', delta: text });
    expect([
      findings(FOUR),
      findings(FOUR, FOUR),
      findings(delta(`It is ${SSN}. `), FOUR),
      findings(delta(SSN), FOUR),
    ]).toEqual([4, 4, 4, 4]);
  });
});

describe('a citation after more edits than a channel remembers', () => {
  const LINES = 10_000;
  const line = (at) => `${SSN} word${at} `;
  const text = Array.from({ length: LINES }, (_, at) => line(at)).join('');
  const cite = (word) => ({
    start_index: text.indexOf(`${word} `),
    end_index: text.indexOf(`${word} `) + word.length,
    title: word,
  });
  const deltas = text.match(/(?:\S+ ){1,200}/g);

  it.for([
    [
      ['word5', 'word9990', 'word6', 'word9995', 'word7', 'word8'],
      ['word9990', 'word9995'],
    ],
    [['word5', 'word6'], []],
  ])('is right or is dropped: %j', ([words, kept]) => {
    const annotations = words.map((word) => ({ type: 'url_citation', url_citation: cite(word) }));
    const output = run('auto', chat(...deltas) + sse(chunk({ annotations })) + CHAT_END).text;
    const left = parseEvents(output).flatMap(({ choices }) => choices[0].delta.annotations ?? []);
    const answer = chatText(output);
    expect(
      left.map(({ url_citation: at }) => [at.title, answer.slice(at.start_index, at.end_index)]),
    ).toEqual(kept.map((word) => [word, word]));
  });

  it('goes with its event if it has one, and is right beside a copy of the text', () => {
    const at = { output_index: 0, content_index: 0 };
    const part = { type: 'output_text', text, annotations: [cite('word5')] };
    const { text: output, wire } = run(
      'auto',
      typedSse(
        ...deltas.map((delta) => ({ type: 'response.output_text.delta', ...at, delta })),
        { type: 'response.output_text.annotation.added', ...at, annotation: cite('word5') },
        { type: 'response.content_part.done', ...at, part },
      ),
    );
    const { text: copy, annotations } = parseEvents(output).at(-1).part;
    expect([
      output.includes('annotation.added'),
      copy.slice(annotations[0].start_index, annotations[0].end_index),
      wire.stats.findings,
    ]).toEqual([false, 'word5', LINES]);
  });
});
