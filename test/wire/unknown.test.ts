import { describe, expect, it } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { withCode } from '../support/scanners.js';
import { JSON_TYPE, respond, SSE, startPair } from '../support/upstream.js';
import {
  CARD,
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  chunk,
  defaultScanner,
  ndjson,
  parseEvents,
  pushText,
  run,
  SSN,
  sse,
  toolChunk,
} from '../support/wire.js';

const scan = (input, options?) => run('auto', input, { unknown: 'scan', ...options });
const scanBody = (value, scanner = defaultScanner) =>
  JSON.parse(Buffer.from(scanner.body(Buffer.from(JSON.stringify(value)), 'auto', { unknown: 'scan' }).body));
const base64 = (text, encoding = 'utf8') => Buffer.from(text, encoding).toString('base64');
const TOKEN = ['Qm9vZk9x-', 'sk-', '7hTq2LmZx9Vb4NcRw8KdYp3FgJs6AeUo1XiB5tHnW'].join('');

async function through(body, type) {
  const fetch = async () => new Response(body, { headers: { 'content-type': type } });
  const response = await createFetch(defaultScanner, { fetch })('unused');
  return { status: response.status, text: await response.text() };
}

describe('text that streams in no known format', () => {
  const PIECES = ['Card 4111 ', '1111 ', '1111 ', '1111', ' ok'];
  const REDACTED = ['Card <CREDIT_CARD>', '', '', '', ' ok'];

  it.for([
    [
      'nested deltas',
      (text) => sse({ type: 'part-delta', index: 0, delta: { message: { content: { text } } } }),
    ],
    ['frames that count themselves', (text, at) => sse({ index: at + 1, token: { text } })],
    ['frames that count their tokens from 0', (text, index) => sse({ index, token: { text } })],
    ['JSON lines', (generatedText) => ndjson({ generatedText })],
    ['plain data', (text) => `event: output\ndata: ${text || '\n: '}\n\n`.replace('data: \n: ', 'data: ')],
    ['frames with pings between', (text) => sse({ text }, { type: 'ping' })],
    [
      'choices that interleave',
      (content, at) => sse({ index: 0, content }, { index: 1, content: `${at}. ` }),
    ],
    [
      'messages that interleave',
      (delta, at) => sse({ messageId: 'a', delta }, { messageId: 'b', delta: `${at}. ` }),
    ],
    ['a known field beside it', (thinking) => sse(chunk({ content: 'a ', thinking }))],
    ["an application's data parts", (data) => sse({ type: 'start-step' }, { type: 'data-textDelta', data })],
  ])('is redacted, with equal pieces too: %s', ([, frame]) => {
    const { wire, text } = scan(PIECES.map(frame).join(''));
    expect([text, wire.stats.findings, wire.stats.partialRedactions]).toEqual([
      REDACTED.map(frame).join(''),
      1,
      0,
    ]);
    expect(wire.stats.unknownFrames).toBeGreaterThanOrEqual(PIECES.length);
  });

  it('is redacted when each frame has all text so far', () => {
    const frames = (...texts) => sse(...texts.map((text) => ({ text: [text] })));
    expect(scan(frames('It is ', 'It is 412-', `It is ${SSN}`, `It is ${SSN}.`)).text).toBe(
      frames('It is ', 'It is <US_SSN>', 'It is <US_SSN>', 'It is <US_SSN>.'),
    );
  });

  it('is redacted when all text so far starts with the value', () => {
    const texts = ['4929', '4929 1827', '4929 1827 3645 5011', '4929 1827 3645 5011 is'];
    const { text, wire } = scan(sse(...texts.map((each) => ({ text: each }))));
    expect([parseEvents(text).map((each) => each.text), wire.stats.findings]).toEqual([
      [...Array(3).fill('<CREDIT_CARD>'), '<CREDIT_CARD> is'],
      1,
    ]);
  });

  it('keeps the first word of a record after one that ends in a value', () => {
    const records = (value) => ndjson({ text: `Contact ${value}` }, { text: 'Hello world' });
    expect(scan(records('ana@norvale.com')).text).toBe(records('<EMAIL_ADDRESS>'));
  });

  it('loses all but a short start in equal pieces that are whole messages', () => {
    for (const frame of [(message) => ({ message }), (data) => ({ type: 'data-note', data })]) {
      const { wire, text } = scan(sse(...PIECES.map(frame)));
      expect(text).toBe(sse(...['Card 4111 ', '<CREDIT_CARD>', '', '', ' ok'].map(frame)));
      expect(wire.stats.partialRedactions).toBe(1);
    }
  });

  it('does not hold the handshake of MCP', () => {
    const endpoint = 'event: endpoint\ndata: /messages?sessionId=abc123\n\n';
    expect(pushText(defaultScanner.wire('auto', { unknown: 'scan' }), endpoint)).toBe(endpoint);
  });

  it('hides no value when the pieces turn out to be whole messages', () => {
    const frames = (value) => sse({ text: 'Row 7' }, { text: value }, { text: '3 rows' });
    expect(scan(frames(SSN)).text).toBe(frames('<US_SSN>'));
  });

  it('loses all but a short start where its key does not look like text', () => {
    const frames = (...texts) => sse(...texts.map((q) => ({ q })));
    const { wire, text } = scan(frames('412-', '55-', '7301', ' ', SSN));
    expect(text).toBe(frames('412-', '<US_SSN>', '', ' ', '<US_SSN>'));
    expect(wire.stats).toMatchObject({ partialRedactions: 1, findings: 2, unknownFrames: 5 });
  });

  it.for([
    { jsonrpc: '2.0', id: 1, result: { content: [{ type: 'text', text: 'Done' }] } },
    { type: 'status', content: 'Searching' },
    { level: 'info', message: 'started' },
    { type: 'run.completed', output: 'Done' },
  ])('does not make a whole message wait: %j', (message) => {
    expect(pushText(defaultScanner.wire('auto', { unknown: 'scan' }), sse(message))).toBe(sse(message));
  });

  it('stops holding other frames once it has stopped', () => {
    const thought = sse(chunk({ thinking: 'maybe' }));
    expect(pushText(defaultScanner.wire('openai-chat'), thought + chat('Yes, '))).toBe(
      thought + chat('Yes, '),
    );
    const idle = sse({ text: 'maybe' }) + sse({ progress: 1 }).repeat(8);
    expect(pushText(defaultScanner.wire('auto', { unknown: 'scan' }), idle)).toBe(idle);
  });

  it('is refused with scan-bodies, which passes a body, and is logged once for each route', async () => {
    const handler = (response, { url }) =>
      (url.includes('embed') ? respond(`{"input":"${SSN}"}`, JSON_TYPE) : respond(sse({ text: 'a ' }), SSE))(
        response,
      );
    const strict = await startPair(handler, { unknown: 'scan-bodies' });
    expect(await (await fetch(`${strict.url}/embed`)).text()).toBe('{"input":"<US_SSN>"}');
    await expect(fetch(`${strict.url}/run`).then((response) => response.text())).rejects.toThrow();
    const { url, log } = await startPair(handler);
    for (const path of [
      '/v1/threads/thread_9x/runs',
      '/v1/threads/thread_7y/runs?key=k',
      '/completion',
      '/embed',
    ]) {
      await (await fetch(url + path)).text();
    }
    expect(log.map((line) => line.split(' ')[1])).toEqual(['/v1/threads/*/runs', '/completion']);
  });
});

it('has the proxy log once for each tool that it edited a call', async () => {
  const call = (name, text) =>
    sse(chunk({ tool_calls: [{ index: 0, function: { name, arguments: `{"a":"${text}"}` } }] }));
  const { url, log } = await startPair((response, { url }) => {
    const name = url.slice(1);
    respond(call(name, name === 'clean' ? 'hello' : SSN) + CHAT_END, SSE)(response);
  });
  for (const name of ['save', 'clean', 'save', 'send']) await (await fetch(`${url}/${name}`)).text();
  expect(log.map((line) => /^EDITED_CALL: the input of "(\w+)"/.exec(line)?.[1])).toEqual(['save', 'send']);
});

describe('values that no table knows', () => {
  it('take their key as context, but a count or a score stays a number', () => {
    const rest = { created: Number(CARD), ratio: Number(`0.${CARD}`), next_page_token: TOKEN.slice(9) };
    expect(scanBody({ ssn: '412557301', card: Number(CARD), ...rest })).toEqual({
      ssn: '<US_SSN>',
      card: '<CREDIT_CARD>',
      ...rest,
    });
  });

  it('are labelled by their key or the name of their pair, in arguments too', () => {
    const args = (a, b) => ({
      password: a,
      env: [
        { name: 'DB_PASSWORD', value: b },
        { name: 'PORT', value: 'x7Kq2m9Lp' },
      ],
    });
    const [given, redacted] = [
      args('made up "horse" 7', 'x7Kq2m9Lp'),
      args('<PASSWORD>', expect.stringMatching(/^<\w+>$/)),
    ];
    expect(scanBody(given)).toEqual(redacted);
    expect(JSON.parse(chatArguments(run('auto', sse(toolChunk(JSON.stringify(given)))).text))).toEqual(
      redacted,
    );
  });

  it('lose their word lists and token ids to an edit, in a short body and a long one', () => {
    for (const count of [1, 3000]) {
      const body = (text, tokens, words) => ({
        segments: Array.from({ length: count }, () => ({ id: 1, start: 0.5, end: 1.5, text, tokens })),
        words,
      });
      const words = ['4929', '1827', '3645', '5011'].map((word) => ({ word }));
      expect(scanBody(body(SSN, [412, 55], words))).toEqual(body('<US_SSN>', [], []));
      expect(scanBody(body('Hi', [7], [{ word: 'Hi' }]))).toEqual(body('Hi', [7], [{ word: 'Hi' }]));
    }
  });

  it.for([
    ['text/csv', 'utf8', ''],
    ['text/plain;charset=iso-8859-1', 'latin1', ''],
    ['text/csv', 'utf16le', '\ufeff'],
  ])('are redacted inside a file: %s in %s', ([mimeType, encoding, mark]) => {
    const files = (value) => {
      const blob = base64(`${mark}é,${value}\n`, encoding);
      return { resource: { mimeType, blob }, link: `data:${mimeType};base64,${blob}` };
    };
    expect(scanBody(files('josé@norvale.com'))).toEqual(files('<EMAIL_ADDRESS>'));
    const call = (value) => sse(toolChunk(JSON.stringify(files(value))));
    expect(run('openai-chat', call(SSN)).text).toBe(call('<US_SSN>'));
  });

  it('are no file if they only fit the alphabet of base64, and pass if they are huge', () => {
    const files = (value) => [
      { media_type: 'text/plain', data: `id\n${`${value}\n`.repeat(30)}` },
      { mimeType: 'application/zip', data: value },
    ];
    expect(scanBody(files(SSN))).toEqual(files('<US_SSN>'));
    const members = Object.fromEntries(Array.from({ length: 200_001 }, (_, at) => [`k${at}`, 1]));
    for (const huge of [{ b64_json: 'Ab'.repeat(3e6) }, members])
      expect(JSON.stringify(scanBody(huge)) === JSON.stringify(huge)).toBe(true);
  });

  it('stay apart as keys that are redacted alike', () => {
    const keys = { 'ana@norvale.com': 1, '<EMAIL_ADDRESS>_2': 2, 'bo@norvale.com': 3 };
    const redacted = { '<EMAIL_ADDRESS>': 1, '<EMAIL_ADDRESS>_2': 2, '<EMAIL_ADDRESS>_3': 3 };
    expect(scanBody(keys)).toEqual(redacted);
    expect(JSON.parse(chatArguments(run('auto', sse(toolChunk(JSON.stringify(keys)))).text))).toEqual(
      redacted,
    );
  });
});

describe('snapshots that differ from their deltas', () => {
  const DELTAS = [' Card ', '4929 1827 ', '3645 ', '5011', ' ok. '];
  const soFar = (at) => DELTAS.slice(0, at + 1).join('');

  it.for([
    ['trimmed', (at) => soFar(at).trim()],
    ['trimmed once', (at) => (at === 1 ? soFar(at).trim() : undefined)],
    ['a frame late', (at) => soFar(at - 1)],
    ['the trimmed delta', (at) => DELTAS[at].trim()],
    ['ahead, and then in step', (at) => soFar(at < 3 ? at + 1 : at)],
  ])('leak nothing and stall nothing: %s', ([, snapshot]) => {
    const wire = defaultScanner.wire('openai-chat');
    const frames = DELTAS.map((content, at) => chunk({ content }, { message: { content: snapshot(at) } }));
    const text = pushText(wire, sse(...frames));
    expect([chatText(text), text.match(/4929|1827|3645|5011/)]).toEqual([' Card <CREDIT_CARD> ok. ', null]);
  });

  it('keep a second reasoning field apart once it has differed', () => {
    const frame = (reasoning, text) => chunk({ reasoning, reasoning_details: [{ text }] });
    const { text } = run('auto', sse(frame(undefined, '4929 1827 '), frame('x ', '3645 5011')));
    expect(text).not.toMatch(/4929|5011/);
  });
});

describe('findings and errors', () => {
  const ARGS = { to: [{ ssn: '412557301' }], 'ana@norvale.com': { 'my note': `é\n${SSN}` } };
  const json = JSON.stringify(ARGS);

  it.for([
    ['openai-chat', sse(chunk({ tool_calls: [{ index: 0, function: { name: 'save' } }] }), toolChunk(json))],
    [
      'openai-responses',
      sse(
        { type: 'response.output_item.added', output_index: 1, item: { name: 'save', arguments: '' } },
        { type: 'response.function_call_arguments.delta', output_index: 1, delta: json },
      ),
    ],
    [
      'anthropic',
      sse(
        {
          type: 'content_block_start',
          index: 1,
          content_block: { type: 'tool_use', name: 'save', input: {} },
        },
        { type: 'content_block_delta', index: 1, delta: { partial_json: json } },
      ),
    ],
    [
      'gemini',
      sse({ candidates: [{ content: { parts: [{ functionCall: { args: ARGS, name: 'save' } }] } }] }),
    ],
    [
      'ollama',
      ndjson({ message: { tool_calls: [{ function: { name: 'save', arguments: ARGS } }] }, done: true }),
    ],
    [
      'ai-sdk-ui',
      sse(
        { type: 'tool-input-start', toolCallId: 'c', toolName: 'save' },
        { type: 'tool-input-delta', toolCallId: 'c', inputTextDelta: json },
      ),
    ],
  ])('name the tool and the path, with offsets into the value, in %s', ([format, input]) => {
    const findings = [];
    run(format, input, {
      onFinding: ({ tool, path, start, end }) => findings.push([tool, path, start, end]),
    });
    expect(findings).toEqual([
      ['save', '$.to[0].ssn', 0, 9],
      ['save', '$', 0, 15],
      ['save', '$.*["my note"]', 2, 13],
    ]);
  });

  it('give the number of the frame, however the bytes are split', () => {
    for (const size of [1, Number.POSITIVE_INFINITY]) {
      const { error } = run('openai-chat', `${chat('a ', 'b ')}\n\ndata: {,\n\n`, { size }).wire;
      expect([error, error.frame]).toEqual([withCode('MALFORMED_FRAME', '(frame 3)'), 3]);
    }
  });

  it.for([
    [chat('a'), 1],
    [chat('a') + CHAT_END, 0],
    [sse(chunk({}, { finish_reason: 'stop' }), chunk({ content: 'a' }, { index: 1 })), 1],
    [sse({ candidates: [{ content: { parts: [{ text: 'a' }] } }] }), 1],
    [sse({ candidates: [{ finishReason: 'STOP' }] }), 0],
    [ndjson({ response: 'a', done: false }), 1],
  ])('count a stream that is cut short: %j', ([input, cutShort]) => {
    expect(run('auto', input).wire.stats.cutShort).toBe(cutShort);
  });
});

describe('valid output', () => {
  it('is the input, if the operator returns its input', () => {
    const scanner = createScanner({ operators: { DEFAULT: (value) => value } });
    const input =
      chat(`{"a":${CARD},"b":"ana\\u0040norvale.com 412-`, '55-7301"}') +
      sse(toolChunk(`{"a":${CARD},"${SSN}":1}`));
    expect(run('openai-chat', input, { scanner })).toMatchObject({
      text: input,
      wire: { stats: { findings: 5 } },
    });
  });

  it.for([`-${CARD}.0`, `-${CARD}`, `${CARD}.0`])('is JSON for the number %s', (number) => {
    const json = `{"a":${number},"b":[${number}]}`;
    const answer = chatText(run('openai-chat', chat(...json) + CHAT_END).text);
    for (const redacted of [
      answer,
      defaultScanner.redact(json),
      chatArguments(run('auto', sse(toolChunk(json))).text),
    ]) {
      expect(Object.keys(JSON.parse(redacted))).toEqual(['a', 'b']);
      expect(redacted).not.toContain(CARD);
    }
  });
});

describe('bytes that are mislabelled or not UTF-8', () => {
  const latin1 = Buffer.from(chat('Mail jos\xe9', '@norvale.com') + CHAT_END, 'latin1');

  it.for(['text/event-stream', 'text/event-stream; charset=iso-8859-1'])(
    'hide no value under %s',
    async (type) => {
      expect(chatText((await through(latin1, type)).text)).toBe('Mail <EMAIL_ADDRESS>');
      const body = Buffer.from('{"to":"jos\xe9@norvale.com"}', 'latin1');
      expect((await through(body, type.replace('text/event-stream', 'application/json'))).text).toBe(
        '{"to":"<EMAIL_ADDRESS>"}',
      );
    },
  );

  it.for(['charset=utf-8, text/event-stream; charset=utf-8', "charset='utf_8'", 'charset=us-ascii'])(
    'are UTF-8 under %s',
    async (charset) => {
      expect(chatText((await through(chat('café '), `text/event-stream; ${charset}`)).text)).toBe('café ');
    },
  );

  it('are refused under a charset that is unknown', async () => {
    const { status, text } = await through(SSN, 'text/plain; charset=klingon');
    expect([status, JSON.parse(text).error.message]).toEqual([502, 'The declared charset is unknown']);
  });

  it.for(['Warning: slow\n', 'junk\n\n', '[warn] slow\nagain\n\n'])(
    'stay a stream after the junk %j',
    async (junk) => {
      const { text } = await through(junk + chat('412-', '55-7301') + CHAT_END, 'text/plain');
      expect(text).toBe(junk + chat('<US_SSN>', '') + CHAT_END);
    },
  );
});

it('moves citations that count from a Gemini part', () => {
  const body = (first, second, endIndex) => ({
    candidates: [
      {
        content: { parts: [{ text: `é ${first} ` }, { text: `${second} ok` }] },
        groundingMetadata: {
          groundingSupports: [{ segment: { partIndex: 1, startIndex: 0, endIndex, text: `${second} ok` } }],
        },
      },
    ],
  });
  expect(parseEvents(run('gemini', sse(body('ana@norvale.com', SSN, 14))).text)).toEqual([
    body('<EMAIL_ADDRESS>', '<US_SSN>', 11),
  ]);
});

it('edits and restores a frame that was matched by a shape more general than its own', () => {
  const scanner = createScanner();
  const delta = (id, text, status) => ({ type: 'text-delta', id, delta: text, status });
  run('auto', sse(delta('long-id', 'a ', 'not a constant')), { scanner });
  const stream = (...texts) =>
    sse(...Array(40).fill(delta('0', 'a', 'ok')), ...texts.map((text) => delta('0', text, 'ok')));
  const wire = scanner.wire('ai-sdk-ui');
  const early = pushText(wire, stream(' 412-'));
  // It makes the matcher outgrow its memory and forget every shape.
  run(
    'auto',
    sse(...Array.from({ length: 300 }, (_, at) => ({ type: 'start-step', [`${'k'.repeat(4000)}${at}`]: 1 }))),
    { scanner },
  );
  expect(early + pushText(wire, sse(delta('0', '55-7301 ok. ', 'ok')))).toBe(stream(' <US_SSN>', ' ok. '));
});
