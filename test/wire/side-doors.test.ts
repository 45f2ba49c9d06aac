import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { withCode } from '../support/scanners.js';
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

describe('text outside the deltas', () => {
  const opening = chat('Hi. ');

  it.for([
    ['a comment', `: ${SSN}\n\n`],
    ['an id', `id: ${SSN}\n${opening}`],
    ['an event name', `event: ${SSN}\n${opening}`],
    ['an unknown field', `note ${SSN}\n${opening}`],
    ['plain data', `data: ping ${SSN}\n\n`],
    ['a key', sse(chunk({ [SSN]: 1 }))],
    ['a nested unknown value', sse(chunk({ x: [{ y: SSN }] }))],
    ['a key that a later one hides', `data: {"choices":[{"delta":{"content":"${SSN}","content":""}}]}\n\n`],
    ['an id that is an object', sse({ ...chunk({}), id: { x: SSN } })],
    ['content that is an object', sse(chunk({ content: { x: SSN } }))],
    ['content that is a list of strings', sse(chunk({ content: [SSN] }))],
    ['an index that is text', sse(chunk({ content: 'a ' }, { index: SSN }))],
    ['arguments that are an object', sse(toolChunk({ x: SSN }))],
    ["a tool's name", sse(chunk({ tool_calls: [{ function: { name: SSN } }] }))],
  ])('is redacted in %s', ([, frame]) => {
    const channels: string[] = [];
    const input = opening + frame.replace(SSN, 'clean') + frame + CHAT_END;
    const { wire, text } = run('openai-chat', input, { onFinding: ({ channel }) => channels.push(channel) });
    expect(text).toBe(input.replace(SSN, '<US_SSN>'));
    expect([wire.state, channels.length]).toEqual(['ended', 1]);
    expect(channels[0]).not.toContain(SSN);
  });

  it('is redacted where content is a number, or data is a JSON string', () => {
    expect(chatText(run('openai-chat', chat(Number(CARD))).text)).toBe('<CREDIT_CARD>');
    expect(run('openai-chat', opening + sse(`"a\\n${SSN}"`)).text).toBe(opening + sse('"a\\n<US_SSN>"'));
  });

  it('cannot be made to forge a frame by a replacement', () => {
    const scanner = createScanner({ operators: { US_SSN: () => '"\n\ndata: x' } });
    const { text } = run('openai-chat', `${chat(SSN)}: ${SSN}\n\n`, { scanner });
    expect(text).toBe(`${chat('"\n\ndata: x')}: "  data: x\n\n`);
  });

  it('leaves ids and signatures alone', () => {
    const input = sse({
      ...chunk({ reasoning_details: [{ signature: CARD }] }),
      id: CARD,
      created: Number(CARD),
    });
    expect(run('openai-chat', input).text).toBe(input);
  });

  it('leaves the data of a file alone, but not its address', () => {
    const files = (value) =>
      sse({ type: 'file', url: `data:image/png;base64,A+${CARD}/A` }, { type: 'file', url: `/a/${value}` });
    expect(run('ai-sdk-ui', files(CARD)).text).toBe(files('<CREDIT_CARD>'));
  });

  it('counts a string that frames echo once', () => {
    const cited = sse({ ...chunk({ content: 'a ' }), citations: [`see ${SSN}`] });
    const { wire, text } = run('openai-chat', cited.repeat(3));
    expect([text, wire.stats.findings]).toEqual([cited.replace(SSN, '<US_SSN>').repeat(3), 1]);
  });

  it('counts audio, or refuses it', () => {
    const input = opening + sse(chunk({ audio: { data: 'AAAA' } })).repeat(2);
    expect(run('openai-chat', input)).toMatchObject({ text: input, wire: { stats: { audioFrames: 2 } } });
    const refused = run('openai-chat', input, { audio: 'refuse' });
    expect(refused.wire.error).toEqual(withCode('UNSCANNABLE', 'audio'));
    expect(refused.text).not.toContain('AAAA');
  });
});

describe('copies that differ from their deltas', () => {
  it('are scanned as a text of their own when they run ahead', () => {
    const frames = (pairs) =>
      sse(...pairs.map(([content, soFar]) => chunk({ content }, { message: { content: soFar } })));
    const input = frames([
      ['a ', 'a 412-'],
      ['412-', 'a 412-55-'],
      ['55-', `a ${SSN}`],
      ['7301', `a ${SSN}`],
    ]);
    const all = 'a <US_SSN>';
    expect(run('openai-chat', input).text).toBe(
      frames([
        ['a ', all],
        ['<US_SSN>', all],
        ['', all],
        ['', all],
      ]),
    );
  });

  it('are scanned when they have the same length', () => {
    const events = (text) => [
      { type: 'response.output_text.delta', delta: 'abc-de-fghi' },
      { type: 'response.output_text.done', text },
      { type: 'response.completed', response: { output: [{ content: [{ text }] }] } },
    ];
    const { wire, text } = run('openai-responses', sse(...events(SSN)));
    expect([text, wire.stats.findings]).toEqual([sse(...events('<US_SSN>')), 1]);
  });

  it('are scanned across frames in a second reasoning field', () => {
    const frames = (...texts) =>
      sse(...texts.map((text) => chunk({ reasoning: 'x ', reasoning_details: [{ text }] })));
    expect(run('openai-chat', frames('412-', '55-7301')).text).toBe(frames('<US_SSN>', ''));
  });

  it("count no second finding in Groq's failed generation", () => {
    const error = (value) => sse({ error: { failed_generation: JSON.stringify({ a: `x\n${value}` }) } });
    for (const said of [`${SSN} is it! `, SSN, 'held']) {
      const { wire, text } = run('openai-chat', chat(said) + error(SSN));
      expect([text, wire.stats.findings]).toEqual([
        chat(said.replace(SSN, '<US_SSN>')) + error('<US_SSN>'),
        1,
      ]);
    }
  });
});

describe('logprobs and token ids', () => {
  const line = (content, token, rest = {}) => ({
    message: { content, ...rest },
    done: false,
    logprobs: token ? [{ token, bytes: [...Buffer.from(token)] }] : [],
  });
  const tokensOf = (text) => parseEvents(text).map(({ logprobs }) => logprobs[0]?.token);

  it('go only from the frames that were edited', () => {
    const input = ndjson(...['Hi', ' 412', '-55-7301', ' ok'].map((text) => line(text, text)));
    expect(tokensOf(run('ollama', input).text)).toEqual(['Hi', undefined, undefined, ' ok']);
  });

  it('go where they run ahead of their text', () => {
    const tokens = ['a.', ' 412', '-55', '-7301', ' b.', ' c.', ' d.'];
    const input = ndjson(...tokens.map((token, i) => line(tokens[i - 3] ?? '', token)));
    expect(run('ollama', input).text).not.toMatch(/412|-55|7301|52,49,50/);
  });

  it('go where they spell a tool call that comes later, in any form', () => {
    const call = { tool_calls: [{ function: { arguments: { a: `\n${SSN}` } } }] };
    const input = ndjson(line('', 'a:\\n412'), line('', '\\u002d55-7301'), line('', '', call));
    expect(run('ollama', input).text).not.toMatch(/412|7301/);
  });

  it('go in completions, vLLM and Gemini', () => {
    const legacy = (text) => ({
      choices: [{ text, logprobs: { tokens: [text], top_logprobs: [{ [text]: -1 }] } }],
    });
    const vllm = (content) => chunk({ content }, { token_ids: [7301] });
    const gemini = (text) => ({
      candidates: [
        {
          content: { parts: [{ text }] },
          logprobsResult: { chosenCandidates: [{ token: text, tokenId: 7301 }] },
        },
      ],
    });
    for (const frame of [legacy, vllm, gemini]) {
      const { wire, text } = run('auto', sse(frame('412-55'), frame('-7301')));
      expect([text.match(/412|7301/), wire.stats.findings]).toEqual([null, 1]);
    }
  });
});

describe('citations', () => {
  it('count code points in OpenAI formats', () => {
    const cite = (start_index, end_index) =>
      chunk({ annotations: [{ url_citation: { start_index, end_index } }] });
    const input = chat('😀 412-', '55-7301 😀 source') + sse(cite(16, 22), cite(0, 1), cite(4, 6));
    expect(parseEvents(run('openai-chat', input).text).slice(2)).toEqual([
      cite(13, 19),
      cite(0, 1),
      cite(2, 10),
    ]);
  });

  it.for(['0', 'msg_a1'])('move in an AI SDK part with the id %s', (id) => {
    const events = (delta, startIndex) =>
      sse(
        { type: 'text-delta', id, delta },
        { type: 'text-end', id, citations: [{ startIndex, endIndex: startIndex + 1 }] },
      );
    expect(run('ai-sdk-ui', events(`${SSN} a`, 12)).text).toBe(events('<US_SSN> a', 9));
  });

  it('count bytes in Gemini, whose excerpts may cut a value in two', () => {
    const frame = (text, ...segments) => ({
      candidates: [
        {
          content: { parts: [{ text }] },
          groundingMetadata: { groundingSupports: segments.map((segment) => ({ segment })) },
        },
      ],
    });
    const input = sse(
      frame('中 412-'),
      frame('55-7301 文', { endIndex: 10, text: '中 412-55' }, { startIndex: 16, endIndex: 19, text: '文' }),
      frame('', { startIndex: 0, endIndex: 1, text: SSN }),
    );
    const { wire, text } = run('gemini', input);
    expect(parseEvents(text).slice(1)).toEqual([
      frame(' 文', { endIndex: 12, text: '中 <US_SSN>' }, { startIndex: 13, endIndex: 16, text: '文' }),
      frame('', { startIndex: 0, endIndex: 1, text: '<US_SSN>' }),
    ]);
    expect(wire.stats.findings).toBe(1);
  });
});

describe('tool calls', () => {
  const redactArguments = (json, scanner = defaultScanner) =>
    chatArguments(
      run('openai-chat', sse(...[...json].map((char) => toolChunk(char))) + CHAT_END, { scanner }).text,
    );
  const nest = (value) => JSON.stringify({ a: JSON.stringify([JSON.stringify({ b: `é\n${value}` })]) });

  it.for([
    [`{ "a" : "x\\n${SSN}\\t", "b":1.50 }`, '{ "a" : "x\\n<US_SSN>\\t", "b":1.50 }'],
    ['{"a":"\\u0061na\\u0040norvale.com\\u0020"}', '{"a":"<EMAIL_ADDRESS>\\u0020"}'],
    ['{"ana@norvale.com":true}', '{"<EMAIL_ADDRESS>":true}'],
    [`{"a":[${CARD},4.929182736455011e15]}`, '{"a":["<CREDIT_CARD>","<CREDIT_CARD>"]}'],
    [`{"a":"${CARD}","a":1}`, '{"a":"<CREDIT_CARD>","a":1}'],
    [nest(SSN), nest('<US_SSN>')],
    [`print("${SSN}")`, 'print("<US_SSN>")'],
    [`{"a":"x\\n${SSN} and`, '{"a":"x\\n<US_SSN> and'],
    [`{ "a": "x\\n${SSN} and`, '{ "a": "x\\n<US_SSN> and'],
  ])('%s', ([json, redacted]) => {
    expect(redactArguments(json)).toBe(redacted);
  });

  it('stay valid whatever the replacement', () => {
    const scanner = createScanner({ operators: { US_SSN: () => '"\\\n' } });
    expect(redactArguments(nest(SSN), scanner)).toBe(nest('"\\\n'));
  });

  it("take a value's key as its context", () => {
    const recognizers = [{ entity: 'PIN', patterns: ['\\d{4}'], score: 0.2, context: ['pin'] }];
    const scanner = createScanner({ entities: [], recognizers, minScore: 0.4 });
    expect(redactArguments('{"pin":"1234","year":2024}', scanner)).toBe('{"pin":"<PIN>","year":2024}');
  });

  it('are held until complete, each by itself', () => {
    const wire = defaultScanner.wire('openai-chat');
    expect(pushText(wire, sse(toolChunk('{"a":'), toolChunk('"}"')))).toBe('');
    expect([wire.heldBytes, wire.windows()[0].channel]).toEqual([8, 'choices.0.tool_calls.0']);
    expect(chatArguments(pushText(wire, sse(toolChunk('}'), toolChunk('\n'))))).toBe('{"a":"}"}\n');
    expect(wire.windows()).toMatchObject([{ scanned: 10, released: 10, heldBytes: 0 }]);
    expect(pushText(wire, chat('Done. '))).toBe(chat('Done. '));
  });

  it('may interleave, or go on after the finish', () => {
    const finish = chunk({}, { finish_reason: 'tool_calls' });
    const frames = (a, b) =>
      sse(toolChunk(`{"a":"${a}`), toolChunk('{}', 1), finish, toolChunk(`${b}"}`), '[DONE]');
    expect(run('openai-chat', frames('412-55', '-7301')).text).toBe(frames('<US_SSN>', ''));
  });

  it('turn a streamed Gemini number into a string value', () => {
    const frame = (arg) =>
      sse({ candidates: [{ content: { parts: [{ functionCall: { partialArgs: [arg] } }] } }] });
    expect(run('gemini', frame({ jsonPath: '$.a', numberValue: Number(CARD) })).text).toBe(
      frame({ jsonPath: '$.a', stringValue: '<CREDIT_CARD>' }),
    );
  });
});

it('keeps an answer that is JSON valid, and sees a value behind an escape', () => {
  const answer = `{"a":"x\\n${SSN}\\nana@norvale.com\\"","b":${CARD}}`;
  expect(JSON.parse(chatText(run('openai-chat', chat(...answer) + CHAT_END).text))).toEqual({
    a: 'x\n<US_SSN>\n<EMAIL_ADDRESS>"',
    b: '<CREDIT_CARD>',
  });
});
