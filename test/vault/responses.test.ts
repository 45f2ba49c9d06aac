import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { cut, pieceSizes, runs } from '../support/arbitraries.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import {
  CARD,
  CHAT_END,
  chat,
  chatArguments,
  chatText,
  chunk,
  defaultScanner,
  numbersScanner,
  parseEvents,
  pushText,
  run,
  SSN,
  samples,
  serialize,
  sse,
  toolChunk,
  typedSse,
} from '../support/wire.js';
import { plant, withoutSpellings } from '../support/wire-plant.js';
import { EMAIL, inPieces, maskRequest, PLACEHOLDERS, vaultOf } from './support.js';

const MODES = ['hold', 'stream', 'pass'];
const call = (pieces, name = 'send') =>
  sse(
    chunk({ tool_calls: [{ index: 0, function: { name, arguments: '' } }] }),
    ...pieces.map((piece) => toolChunk(piece)),
  ) + CHAT_END;
const bodyOf = (vault, response, options = {}) =>
  JSON.parse(
    Buffer.from(
      defaultScanner.body(Buffer.from(JSON.stringify(response)), 'auto', { vault, ...options }).body,
    ).toString(),
  );

/** Anthropic's and Bedrock's thinking, and reasoning that OpenRouter may sign, keep their placeholders. */
const isSigned = ({ bytes }) =>
  /"thinking_delta"|"reasoningContent"|"compaction_delta"|"reasoning_details":\[\{(?![^}]*"format":(?:null|"unknown"))/.test(
    bytes,
  );

function restoresEveryChannel(streams) {
  it.each(streams.filter((stream) => !isSigned(stream)))(
    '$name reads as if it had had the value',
    (stream) => {
      const { format, bytes } = stream;
      const original = parseEvents(bytes);
      for (const tools of MODES) {
        const vault = vaultOf({ scanner: numbersScanner });
        const placeholder = vault.mask(SSN);
        const pieces = [placeholder.slice(0, 3), placeholder.slice(3, 11), placeholder.slice(11)];
        const { events, findings } = plant(stream, original, pieces);
        const { wire, text } = run(format, serialize(events, bytes), {
          scanner: numbersScanner,
          vault,
          tools,
          size: 61,
        });
        expect(wire.error).toBeUndefined();
        expect(text).not.toContain(placeholder.slice(11));
        expect(wire.stats.restored).toBeGreaterThanOrEqual(findings);
        expect(withoutSpellings(parseEvents(text))).toEqual(withoutSpellings(expected(stream, original)));
      }
    },
  );

  it.each(streams)('$name leaves byte for byte with no placeholder in it', ({ format, bytes }) => {
    const vault = vaultOf({ responses: 'restore' });
    vault.mask(`${EMAIL} {"card": ${CARD}}`);
    expect(run(format, bytes, { vault, size: 7 }).output.equals(bytes)).toBe(true);
  });
}

/** All of the value stands in the first of its deltas. */
const expected = (stream, original) => plant(stream, original, [SSN, '', '']).events;

describe('the samples', () => restoresEveryChannel(samples()));
describeCorpus('the recordings', () => restoresEveryChannel(recordings()));

describe('tool arguments', () => {
  const SECRET = 'a"b\\c9Xk2';
  const leaf = fc.constantFrom(EMAIL, `to ${EMAIL}.`, SECRET, Number(CARD), `no ${CARD}`, 'plain', 7, null);
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      leaf,
      leaf,
      fc.array(tie('value'), { maxLength: 2 }),
      tie('object'),
      tie('object').map((each) => JSON.stringify(each)),
    ),
    object: fc.dictionary(fc.constantFrom('a', 'value', 'password', EMAIL), tie('value'), {
      maxKeys: 3,
      noNullPrototype: true,
    }),
  }));

  it.each(MODES)('come back as the client had them, under %s, for any JSON and any split', (tools) => {
    const property = fc.property(object, pieceSizes, (input, sizes) => {
      const vault = vaultOf();
      const tool_calls = [{ function: { arguments: JSON.stringify(input) } }];
      const messages = [
        { role: 'user', content: `password='${SECRET}'` },
        { role: 'assistant', tool_calls },
      ];
      const masked = maskRequest(vault, { messages }).json.messages[1].tool_calls[0].function.arguments;
      expect(masked).not.toMatch(/norvale|9Xk2|4929/);
      const { wire, text } = run('openai-chat', call(cut(masked, sizes)), { vault, tools });
      expect(chatArguments(text)).toBe(JSON.stringify(input));
      expect(wire.stats).toMatchObject({ findings: 0, restored: masked.match(PLACEHOLDERS)?.length ?? 0 });
    });
    fc.assert(property, runs(300));
  });

  it('are restored and not otherwise scanned under pass, streamed or whole', () => {
    const vault = vaultOf();
    const input = { to: vault.mask(EMAIL), ssn: SSN };
    const { wire, text } = run('openai-chat', call(inPieces(JSON.stringify(input))), {
      vault,
      tools: 'pass',
    });
    expect(JSON.parse(chatArguments(text))).toEqual({ to: EMAIL, ssn: SSN });
    expect(wire.stats.passedCalls).toBe(1);
    const message = { type: 'message', content: [{ type: 'tool_use', name: 'send', input }] };
    expect(bodyOf(vault, message, { tools: 'pass' }).content[0].input).toEqual({ to: EMAIL, ssn: SSN });
    expect(bodyOf(vault, message).content[0].input).toEqual({ to: EMAIL, ssn: '<US_SSN>' });
  });

  it('are not held when a response is only restored', () => {
    const wire = defaultScanner.wire('openai-chat', { vault: vaultOf({ responses: 'restore' }) });
    const frame = sse(toolChunk(`{"to":"${SSN}`));
    expect(pushText(wire, frame)).toBe(frame);
    wire.abort();
  });
});

describe('which values are restored', () => {
  function answers(messages, options = {}, tool = 'send') {
    const vault = vaultOf(options);
    maskRequest(vault, { messages });
    const placeholder = vaultOf().mask(EMAIL);
    return [
      chatText(run('auto', chat(...inPieces(placeholder)) + CHAT_END, { vault }).text),
      JSON.parse(chatArguments(run('auto', call([`{"to":"${placeholder}"}`], tool), { vault }).text)).to,
    ];
  }
  const system = { role: 'system', content: `Escalate to ${EMAIL}` };
  const user = { role: 'user', content: EMAIL };
  const earlierCall = {
    role: 'assistant',
    tool_calls: [{ function: { arguments: JSON.stringify({ to: EMAIL }) } }],
  };

  it.each([
    ['only the system prompt has it', [system], {}, ['<EMAIL_ADDRESS>', EMAIL]],
    ['a call has repeated it', [system, earlierCall], {}, ['<EMAIL_ADDRESS>', EMAIL]],
    ['the user has it too', [system, user], {}, [EMAIL, EMAIL]],
    ['system is among the roles', [system], { restoreRoles: ['system'] }, [EMAIL, EMAIL]],
    [
      'its role is not',
      [{ role: 'tool', content: EMAIL }],
      { restoreRoles: ['user'] },
      ['<EMAIL_ADDRESS>', EMAIL],
    ],
    ['the tool is not listed', [user], { restoreTools: ['other'] }, [EMAIL, '<EMAIL_ADDRESS>']],
    [
      'its entity is never restored',
      [user],
      { neverRestore: ['EMAIL_ADDRESS'] },
      ['<EMAIL_ADDRESS>', '<EMAIL_ADDRESS>'],
    ],
    ['the request does not have it', [], { responses: 'redact' }, Array(2).fill(vaultOf().mask(EMAIL))],
  ])('when %s', (_, messages, options, result) => {
    expect(answers(messages, options)).toEqual(result);
  });

  it('is not decided by the shapes that another stream has taught', () => {
    const scanner = createScanner();
    const vault = vaultOf({ scanner });
    const stream = sse({ ...chunk({ content: 'a' }), [vault.mask(EMAIL)]: 1 }).repeat(2) + CHAT_END;
    expect(run('openai-chat', stream, { scanner }).text).toBe(stream);
    expect(run('openai-chat', stream, { scanner, vault }).text.split(EMAIL)).toHaveLength(3);
    expect(
      run('openai-chat', stream, { scanner, vault: vaultOf({ scanner, responses: 'redact' }) }).text,
    ).toBe(stream);
  });
});

describe('signed thinking', () => {
  const vault = vaultOf();
  const thought = `${vault.mask(EMAIL)} or ${SSN}`;
  const stream = typedSse(
    { type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } },
    ...inPieces(thought).map((thinking) => ({
      type: 'content_block_delta',
      index: 0,
      delta: { type: 'thinking_delta', thinking },
    })),
    { type: 'message_stop' },
  );
  const reasoning = (format) =>
    sse(
      ...inPieces(thought).map((text) => chunk({ reasoning: text, reasoning_details: [{ text, format }] })),
    ) + CHAT_END;
  const details = (text) =>
    parseEvents(text)
      .map(({ choices }) => choices[0].delta.reasoning_details?.[0].text ?? '')
      .join('');

  it('is left alone with thinking: keep', () => {
    expect(run('anthropic', stream, { vault, thinking: 'keep' }).text).toBe(stream);
    expect(details(run('auto', reasoning('anthropic-claude-v1'), { vault, thinking: 'keep' }).text)).toBe(
      thought,
    );
  });

  it('is redacted, and gets no value', () => {
    const redacted = thought.replace(SSN, '<US_SSN>');
    const { text } = run('anthropic', stream, { vault });
    expect(
      parseEvents(text)
        .map(({ delta }) => delta?.thinking ?? '')
        .join(''),
    ).toBe(redacted);
    expect(details(run('auto', reasoning('google-gemini-v1'), { vault }).text)).toBe(redacted);
  });

  it('is not reasoning that has no signature', () => {
    expect(details(run('auto', reasoning('unknown'), { vault }).text)).toBe(`${EMAIL} or <US_SSN>`);
  });
});

it("moves a citation into the client's own document, and back in the next request", () => {
  const data = `😀 Write to ${EMAIL}. We open at nine.`;
  const document = (text) => ({ type: 'document', source: { type: 'text', data: text } });
  const messages = [{ role: 'user', content: [document('Other'), document(data)] }];
  const vault = vaultOf();
  const seen = [...maskRequest(vault, { messages }).json.messages[0].content[1].source.data];
  const citation = {
    cited_text: seen.slice(2, -17).join(''),
    document_index: 1,
    start_char_index: 2,
    end_char_index: seen.length - 17,
  };
  const answer = {
    type: 'message',
    role: 'assistant',
    content: [{ type: 'text', text: 'Yes', citations: [citation] }],
  };
  const { content } = bodyOf(vault, answer);
  const [{ cited_text, start_char_index, end_char_index }] = content[0].citations;
  expect([cited_text, [...data].slice(start_char_index, end_char_index).join('')]).toEqual(
    Array(2).fill(`Write to ${EMAIL}.`),
  );
  const event = { type: 'content_block_delta', index: 0, delta: { type: 'citations_delta', citation } };
  expect(
    parseEvents(run('anthropic', typedSse(event, event), { vault }).text).map(({ delta }) => delta.citation),
  ).toEqual(Array(2).fill(content[0].citations[0]));
  const next = maskRequest(vaultOf(), { messages: [...messages, { role: 'assistant', content }] }).json;
  expect(next.messages[1].content).toEqual(answer.content);
});
