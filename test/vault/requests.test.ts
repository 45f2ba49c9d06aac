import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { runs } from '../support/arbitraries.js';
import { describeCorpus, readJsonLines } from '../support/corpus.js';
import { blockingScanner, CARD, SSN } from '../support/wire.js';
import { EMAIL, maskRequest, PLACEHOLDERS, vaultOf } from './support.js';

const PASSWORD = 'Tr0ub4dor&3x';
const user = (content) => ({ role: 'user', content });
const placeholderOf = (value) => vaultOf().mask(value);

/** In each row, MASK stands where a value must be masked, LOWER where in lower case, and KEEP where it must not change. */
const ROWS = readJsonLines(join(__dirname, '../fixtures/requests.jsonl'));

describe.each(ROWS)('$format, $name', ({ format, request }) => {
  const written = JSON.stringify(request, null, 1);

  it.each([format, 'auto'])('is masked in its text and nowhere else, as %s', (named) => {
    const result = vaultOf().request(
      Buffer.from(written.replace(/MASK|LOWER|KEEP/g, EMAIL)),
      named ?? 'auto',
    );
    expect(Buffer.from(result.body).toString()).toBe(
      written
        .replaceAll('MASK', placeholderOf(EMAIL))
        .replaceAll('LOWER', placeholderOf(EMAIL).toLowerCase())
        .replaceAll('KEEP', EMAIL),
    );
    expect(result.format).toBe(format ?? undefined);
  });
});

describeCorpus('the recorded requests', () => {
  const root = join(process.env.CORPUS_DIR, 'requests');
  const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith('.json'));
  const TEXT_KEY =
    /^(?:text|content|prompt|system|instructions|reasoning_content|output|stdout|stderr|query|queries|command|code|title|snippet|context|input|city|pair|error|return_value)$/;
  const NOT_TEXT =
    /^(?:tools|toolConfig|outputConfig|parameters|reasoning_details|reasoningContent|reasoning)$/;

  it.each(files)('%s leaves byte for byte with no finding', (file) => {
    const bytes = readFileSync(join(root, file));
    const vault = vaultOf({ scanner: createScanner({ entities: ['US_SSN'] }) });
    expect(vault.request(bytes)).toMatchObject({ body: bytes, state: 'ended', stats: { findings: 0 } });
  });

  it.each(files)('%s loses each planted value, and nothing else changes', (file) => {
    const original = JSON.parse(readFileSync(join(root, file), 'utf8'));
    const plant = (value, text, key = '') => {
      if (NOT_TEXT.test(key)) return value;
      if (key === 'documentChar')
        return { ...value, start: value.start + text.length + 1, end: value.end + text.length + 1 };
      if (Array.isArray(value)) return value.map((item) => plant(item, text, key));
      if (typeof value === 'object' && value !== null)
        return Object.fromEntries(
          Object.entries(value).map(([name, item]) => [name, plant(item, text, name)]),
        );
      if (typeof value === 'string' && key === 'arguments')
        return JSON.stringify({ memo: text, ...JSON.parse(value) });
      return typeof value === 'string' && TEXT_KEY.test(key) ? `${text} ${value}` : value;
    };
    const { json, stats } = maskRequest(
      vaultOf({ scanner: createScanner({ entities: ['US_SSN'] }) }),
      plant(original, SSN),
    );
    expect(stats.findings).toBeGreaterThan(0);
    expect(json).toEqual(plant(original, placeholderOf(SSN)));
  });
});

describe('a conversation', () => {
  const said = fc
    .array(
      fc.constantFrom(`password: ${PASSWORD}`, PASSWORD, 'ssn 412557301', '412557301', EMAIL, CARD, 'and'),
      { maxLength: 3 },
    )
    .map((words) => words.join(' '));
  const data = fc.oneof(said, fc.constant(Number(CARD))).map((value) => JSON.stringify({ value }));
  const message = fc.oneof(
    said.map(user),
    fc.array(said, { maxLength: 2 }).map((parts) => user(parts.map((text) => ({ type: 'text', text })))),
    said.map((content) => ({ role: 'assistant', content })),
    data.map((json) => ({
      role: 'assistant',
      tool_calls: [{ id: 'c', function: { name: 'f', arguments: json } }],
    })),
    data.map((content) => ({ role: 'tool', tool_call_id: 'c', content })),
  );

  it('keeps the masked form of its first turns as it grows', () => {
    const property = fc.property(
      fc.array(message, { minLength: 2, maxLength: 8 }),
      said,
      said,
      (messages, system, note) => {
        const all = maskRequest(vaultOf(), { metadata: { note }, messages, system }).json;
        for (let count = 1; count < messages.length; count++) {
          const { json } = maskRequest(vaultOf(), { system, messages: messages.slice(0, count) });
          expect(json).toEqual({ system: all.system, messages: all.messages.slice(0, count) });
        }
      },
    );
    fc.assert(property, runs(300));
  });

  it('masks a value in later turns and in all of its own, and not in earlier ones', () => {
    const parts = [PASSWORD, `password: ${PASSWORD}`].map((text) => ({ type: 'text', text }));
    const messages = [user(PASSWORD), user(parts), { role: 'assistant', content: `Try ${PASSWORD}` }];
    const { json, stats } = maskRequest(vaultOf(), { messages });
    expect(json.messages[0].content).toBe(PASSWORD);
    expect(JSON.stringify(json.messages.slice(1))).not.toContain(PASSWORD);
    expect(stats.findings).toBe(3);
  });

  it('keeps its structure when a value is one of its words', () => {
    const scanner = createScanner({ entities: ['personal'] });
    const request = {
      messages: [user('username: content'), user([{ type: 'content', text: 'hi', content: 1 }])],
    };
    const { json } = maskRequest(vaultOf({ scanner }), request);
    expect(json.messages).toEqual([user(expect.stringMatching(PLACEHOLDERS)), request.messages[1]]);
  });
});

describe('a request', () => {
  it('has keys and numbers masked in data, where a key is context', () => {
    const input = {
      [EMAIL]: 1,
      card: Number(CARD),
      ssn: '412557301',
      nested: JSON.stringify({ password: 'a"b9Xk2zz' }),
    };
    const { json } = maskRequest(vaultOf(), {
      messages: [{ role: 'assistant', content: [{ type: 'tool_use', input }] }],
    });
    const masked = json.messages[0].content[0].input;
    expect(JSON.stringify(masked).match(PLACEHOLDERS)).toHaveLength(4);
    expect(JSON.parse(masked.nested).password).toMatch(/^PASSWORD_\w{12}$/);
  });

  it('moves the citations of an earlier answer, and empties its logprobs', () => {
    const text = `😀 ${EMAIL} says so`;
    const part = {
      type: 'output_text',
      text,
      annotations: [{ start_index: 18, end_index: 22 }],
      logprobs: [{ token: 'ana' }],
    };
    const [masked] = maskRequest(vaultOf(), { input: [{ role: 'assistant', content: [part] }] }).json.input[0]
      .content;
    const [{ start_index, end_index }] = masked.annotations;
    expect([...masked.text].slice(start_index, end_index).join('')).toBe('says');
    expect(masked.logprobs).toEqual([]);
  });

  it('reports findings by their path, and counts files', () => {
    const findings = [];
    const scanner = createScanner({ onFinding: (finding) => findings.push(finding) });
    const content = [
      { type: 'image_url', image_url: { url: 'x' } },
      { type: 'text', text: `To ${EMAIL}` },
    ];
    expect(maskRequest(vaultOf({ scanner }), { messages: [user(content)] }).stats).toEqual({
      findings: 1,
      unscannedFiles: 1,
    });
    expect(findings).toMatchObject([{ channel: 'request', path: '$.messages[0].content[1].text', start: 3 }]);
  });

  it.each([
    ['with a byte order mark', (text) => Buffer.from(`\ufeff${text}`)],
    ['in UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['with escapes and CRLF', (text) => Buffer.from(text.replace('é', '\\u00e9').replace('{', '{\r\n'))],
  ])('gives the same result %s', (_, save) => {
    const written = (value) => save(JSON.stringify({ messages: [user(`é ${value}`)] }));
    expect(vaultOf().request(written(EMAIL)).body).toEqual(written(placeholderOf(EMAIL)));
  });

  describe.each([
    ['openai-chat', { model: 'm', messages: [user('Hi')] }],
    ['no known format', { question: 'Hi' }],
  ])('in %s', (_, request) => {
    const digits = CARD.replace(/\D/g, '');
    const sent = (fields) => maskRequest(vaultOf(), { ...request, ...fields }).json;

    it.each([
      { metadata: { id: Number(digits) } },
      { metadata: { id: digits } },
      { metadata: { order: { id: `card:${digits}` } } },
      { customer: { id: Number(digits) } },
    ])('masks what a response would redact: %j', (fields) => {
      const response = Buffer.from(JSON.stringify({ object: 'chat.completion', choices: [], ...fields }));
      expect(String(createScanner().body(response).body)).toContain('<CREDIT_CARD>');
      expect(JSON.stringify(sent(fields))).not.toContain(digits);
    });

    const token = `Ab3/${digits}/Zq9xKt7Lm2Pw`;
    it.each([
      { steps: [{ id: `call:${digits}`, tool_call_id: `call:${digits}` }] },
      { signature: token },
      { next_page_token: token },
      { resumption: { token } },
      { metadata: { continuation_token: token } },
    ])('sends %j unchanged', (fields) => {
      expect(JSON.stringify(sent({ note: fields.signature ?? `call:${digits}` }))).not.toContain(digits);
      expect(sent(fields)).toEqual({ ...request, ...fields });
    });
  });

  it('masks both members of a key that stands twice', () => {
    const { body } = vaultOf().request(
      Buffer.from(`{"messages":[{"content":"${EMAIL}","content":"${SSN}"}]}`),
    );
    expect(String(body).match(PLACEHOLDERS)).toHaveLength(2);
  });

  it.each([
    [`{"messages":[{"content":"${EMAIL}"`, 'MALFORMED_FRAME', 'broken JSON'],
    [`to=${EMAIL}`, 'UNSCANNABLE', 'not JSON'],
    [Buffer.from(`{"prompt":"jos\xe9@norvale.com"}`, 'latin1'), 'UNSCANNABLE', 'not UTF-8'],
    ['{"model":"m","prompt":[1,2]}', 'UNSCANNABLE', 'token ids'],
    ['{"model":"text-embedding-3","input":[[1,2]]}', 'UNSCANNABLE', 'token ids'],
    [`{"prompt":"${'a '.repeat(2000)}"}`, 'LIMIT_EXCEEDED', 'maxBufferBytes (2000)'],
  ])('is refused if it cannot be masked: %#', (input, code, cause) => {
    const { body, state, error } = vaultOf({ scanner: createScanner({ maxBufferBytes: 2000 }) }).request(
      Buffer.from(input),
    );
    expect([state, error.code]).toEqual(['failed', code]);
    expect(JSON.parse(String(body)).error.message).toContain(cause);
    expect(String(body)).not.toContain('norvale');
  });

  it.each([
    ['openai-chat', { error: { type: 'content_filter', code: 'BLOCKED', param: null } }],
    ['anthropic', { type: 'error', error: { type: 'invalid_request_error' } }],
    ['gemini', { error: { code: 400, status: 'INVALID_ARGUMENT' } }],
    ['ollama', { error: 'Blocked by a finding of US_SSN' }],
    ['dashscope', { code: 'DataInspectionFailed' }],
  ])('is blocked in the error shape of %s', (format, shape) => {
    const { json, state } = maskRequest(
      vaultOf({ scanner: blockingScanner }),
      { messages: [user(SSN)] },
      format,
    );
    expect(state).toBe('blocked');
    expect(json).toMatchObject(shape);
  });
});

describe('a value with no context of its own', () => {
  const scanner = createScanner({ entities: ['default', 'personal'] });
  const lastOf = (...messages) =>
    maskRequest(vaultOf({ scanner }), { messages }).json.messages.at(-1).content;
  const assistant = (content) => ({ role: 'assistant', content });

  it.each([
    ['Thanks. What is your password?', PASSWORD, 'PASSWORD'],
    ['What is your SSN?', '536228145', 'US_SSN'],
    ['Please tell me your **date of birth**.', '14 March 1985', 'BIRTH_DATE'],
    ['And the CVV?', '737', 'CARD_SECURITY_CODE'],
  ])('is masked as the reply to "%s"', (question, reply, entity) => {
    expect(lastOf(assistant(question), user(reply))).toMatch(new RegExp(`^${entity}_\\w{12}$`));
  });

  it.each([
    ['Did you reset your password?', 'Thanks!'],
    ['Did you reset your password?', 'Yes, 2 times'],
    ['I have your SSN. How many tickets?', '537'],
  ])('stays after "%s": %s', (question, reply) => {
    expect(lastOf(assistant(question), user(reply))).toBe(reply);
  });

  it.each([
    ['password: Tr0ub&4d9x!', 'Tr0ub%264d9x%21'],
    ['password: Tr0ub&4d9x!', 'Tr0ub&amp;4d9x!'],
    ['password: Tr0ub&4d9x!', 'Tr0ub\\u00264d9x!'],
    ['password: Grüße4d9x!', 'Gr\\u00fc\\u00dfe4d9x!'],
    ['SSN 536-22-8145', '536228145'],
  ])('is masked where a tool echoes "%s" as %s', (said, echo) => {
    expect(lastOf(user(said), { role: 'tool', content: `got ${echo} back` })).toMatch(
      /^got [A-Z_]+_\w{12} back$/,
    );
  });

  it('is no part of a decimal', () => {
    const content = '{"price":250.75,"rate":1.250}';
    expect(lastOf(user('CVV 250'), { role: 'tool', content })).toBe(content);
  });
});
