import { describe, expect, it } from 'vitest';
import { createScanner } from '../../src/index.js';
import { CARD, SSN } from '../support/wire.js';
import { EMAIL, maskRequest, PLACEHOLDERS, vaultOf } from './support.js';

const PASSWORD = 'Tr4vel9Kite';
const TOKEN = ['ghp', 'uWTjrmQYfD25Z3QnSwAkInVjymC9n7UY8gec'].join('_');
const MASKED = vaultOf().mask(EMAIL);
const user = (content) => ({ role: 'user', content });
const sent = (request, format?) => maskRequest(vaultOf(), request, format).json;
const base64 = (text, encoding?) => Buffer.from(text, encoding).toString('base64');

describe('a file', () => {
  const gemini = (mimeType, data) => ({ contents: [{ parts: [{ inlineData: { mimeType, data } }] }] });
  const responses = (part) => ({ input: [user([{ type: 'input_file', ...part }])] });
  const PLACES = {
    'a data: URL in chat': (data) => ({
      messages: [user([{ type: 'file', file: { file_data: `data:text/csv;base64,${data}` } }])],
    }),
    'raw file_data': (file_data) => responses({ filename: 'staff.csv', file_data }),
    'a type that says nothing': (data) =>
      responses({ file_data: `data:application/octet-stream;base64,${data}` }),
    'a variable of a prompt': (file_data) => ({
      prompt: { id: 'p', variables: { doc: { type: 'input_file', filename: 'a.py', file_data } } },
    }),
    Anthropic: (data) => ({
      messages: [user([{ type: 'document', source: { type: 'base64', media_type: 'text/plain', data } }])],
    }),
    Gemini: (data) => gemini('text/csv', data),
    "a Gemini tool's result": (data) => ({
      contents: [
        { parts: [{ functionResponse: { parts: [{ inlineData: { mimeType: 'text/csv', data } }] } }] },
      ],
    }),
    Bedrock: (bytes) => ({
      messages: [user([{ document: { format: 'md', name: 'a', source: { bytes } } }])],
    }),
    Interactions: (data) => ({ agent: 'a', input: [{ type: 'document', mime_type: 'text/csv', data }] }),
    'AG-UI': (value) => ({
      threadId: 't',
      runId: 'r',
      messages: [user([{ type: 'document', source: { type: 'data', value, mimeType: 'text/csv' } }])],
    }),
  };

  it.each(Object.entries(PLACES))('is masked if it is text: %s', (_, request) => {
    const { json, stats } = maskRequest(vaultOf(), request(base64(`é,${EMAIL}\n`)));
    expect(json).toEqual(request(base64(`é,${MASKED}\n`)));
    expect(stats).toEqual({ findings: 1, unscannedFiles: 0 });
  });

  it.each([
    ['latin1', 'é,'],
    ['utf16le', '\ufeffé,'],
  ])('stays in %s', (encoding, start) => {
    const request = (value) => gemini('text/csv', base64(start + value, encoding));
    expect(sent(request(EMAIL))).toEqual(request(MASKED));
  });

  it('is masked in a data: URL that is not base64', () => {
    const request = (value) =>
      responses({ file_data: `data:text/plain,${encodeURIComponent(`é ${value}`)}` });
    expect(sent(request(EMAIL))).toEqual(request(MASKED));
  });

  it.each([
    ['text/plain', base64(`\x89PNG\r\n\x1a\n\0\0\0\rIHDR ${EMAIL}`, 'latin1')],
    ['text/plain', base64(`%PDF-1.4 ${EMAIL}`)],
    ['text/plain; charset=utf-16', base64('\xff\xfe\0', 'latin1')],
    ['text/plain', '!!! not base64 !!!'],
    ['image/png', base64(EMAIL)],
  ])('is counted and left if it is not what %s says: %#', (type, data) => {
    const { json, stats } = maskRequest(vaultOf(), gemini(type, data));
    expect(json).toEqual(gemini(type, data));
    expect(stats).toEqual({ findings: 0, unscannedFiles: 1 });
  });
});

describe('a schema', () => {
  const withTool = (parameters) => ({
    messages: [user('Hi')],
    tools: [{ type: 'function', function: { name: 'f', parameters } }],
  });
  const masked = (schema) => sent(withTool(schema)).tools[0].function.parameters;

  it.each([
    { format: 'email', pattern: '@', type: 'string', enum: [EMAIL] },
    { type: 'string', enum: [EMAIL], format: 'email', maxLength: 20 },
    { format: 'email', enum: [EMAIL], type: 'string', pattern: '@' },
  ])('loses what a masked choice would not meet: %j', (to) => {
    const other = { type: 'string', format: 'email', default: EMAIL };
    expect(masked({ properties: { to, format: other }, required: ['to'] })).toEqual({
      properties: { to: { type: 'string', enum: [MASKED] }, format: { ...other, default: MASKED } },
      required: ['to'],
    });
  });

  it('takes a string for a number that is masked', () => {
    expect(masked({ type: 'integer', minimum: 1, const: Number(CARD.replace(/\D/g, '')) })).toEqual({
      type: ['string', 'number'],
      const: expect.stringMatching(PLACEHOLDERS),
    });
  });

  it('keeps words about secrets', () => {
    const password = { type: 'string', description: 'The password', enum: ['required', 'optional'] };
    const schema = { properties: { password, api_key: { $ref: '#/$defs/Key1' } }, required: ['password'] };
    expect(masked(schema)).toEqual(schema);
  });

  it('is masked inside a string', () => {
    const request = (schema) => ({
      messages: [user([{ text: 'Hi' }])],
      outputConfig: { textFormat: { structure: { jsonSchema: { schema: JSON.stringify(schema) } } } },
    });
    expect(sent(request({ title: 'é"', format: 'email', enum: [EMAIL] }))).toEqual(
      request({ title: 'é"', enum: [MASKED] }),
    );
  });

  it('of a tool comes before the system prompt, and never depends on it', () => {
    const request = (description, content) => ({
      system: content,
      messages: [],
      tools: [{ name: 'f', description }],
    });
    expect(sent(request(`password: ${PASSWORD}`, PASSWORD)).system).toMatch(PLACEHOLDERS);
    expect(sent(request(PASSWORD, `password: ${PASSWORD}`)).tools[0].description).toBe(PASSWORD);
  });

  it("of the answer has its values restored there, and a tool's has not", () => {
    const restored = (fields) => {
      const vault = vaultOf();
      maskRequest(vault, { messages: [user('Hi')], ...fields });
      return vault.restore(MASKED);
    };
    expect(restored({ response_format: { json_schema: { schema: { enum: [EMAIL] } } } })).toBe(EMAIL);
    expect(restored(withTool({ enum: [EMAIL] }))).not.toBe(EMAIL);
  });
});

it.each([
  {
    input: 'Hi',
    tools: [
      {
        type: 'mcp',
        server_url: `https://a.test/?token=${TOKEN}`,
        authorization: TOKEN,
        headers: { 'X-Key': TOKEN },
      },
      { type: 'shell', environment: { network_policy: { domain_secrets: [{ name: 'GH', value: TOKEN }] } } },
      { type: 'custom', name: 'f', format: { type: 'grammar', definition: 'password: "Xk2z9aLm"' } },
    ],
  },
  { messages: [], data_sources: [{ parameters: { authentication: { type: 'api_key', key: TOKEN } } }] },
  {
    contents: [],
    tools: [{ retrieval: { externalApi: { authConfig: { apiKeyConfig: { apiKeyString: TOKEN } } } } }],
  },
  {
    agent: 'a',
    input: 'Hi',
    environment: { env: { GH: TOKEN } },
    tools: [{ exa_ai_search_config: { api_key: TOKEN } }],
  },
  { input: [user([{ type: 'input_audio', audio_url: `https://a.test/a.wav?token=${TOKEN}` }])] },
  { messages: [user([{ type: 'video_url', video_url: { url: `https://a.test/a.mp4?token=${TOKEN}` } }])] },
])('keeps what is meant for the provider: %#', (request) => {
  expect(sent(request)).toEqual(request);
});

it("masks a filter's values with its key as context", () => {
  const filters = { type: 'in', key: 'ssn', value: ['536228145'] };
  expect(sent({ input: 'Hi', tools: [{ type: 'file_search', filters }] }).tools[0].filters).toEqual({
    ...filters,
    value: [expect.stringMatching(/^US_SSN_/)],
  });
});

it('restores the stop sequence that ended an answer', () => {
  const vault = vaultOf();
  maskRequest(vault, { system: '', messages: [], stop_sequences: [EMAIL] });
  expect(vault.restore(MASKED)).toBe(EMAIL);
});

describe('adjacent text parts', () => {
  const partsOf = (...texts) =>
    sent({ messages: [user(texts.map((text) => ({ type: 'text', text })))] }).messages[0].content.map(
      ({ text }) => text,
    );

  it.each([SSN, CARD, TOKEN])('hide %s wherever it is cut', (value) => {
    const whole = vaultOf().mask(`See ${value} now`);
    for (let at = 1; at < value.length; at++)
      expect(partsOf(`See ${value.slice(0, at)}`, `${value.slice(at)} now`).join('')).toBe(whole);
  });

  it('give each other context, and share known values', () => {
    expect(partsOf('My password: ', PASSWORD, ' or Tr4vel', '9Kite.').join('')).toMatch(
      /^My password: (PASSWORD_\w{12}) or \1\.$/,
    );
  });

  it("are joined across Bedrock's cache marker", () => {
    const content = [{ text: 'DB_PASSWORD=' }, { cachePoint: { type: 'default' } }, { text: PASSWORD }];
    const { json } = maskRequest(vaultOf(), { messages: [{ role: 'user', content }] }, 'bedrock-converse');
    expect(json.messages[0].content[2].text).toMatch(/PASSWORD_\w{12}$/);
  });

  it('do not glue a word to a value', () => {
    expect(partsOf('Write to', EMAIL, 'Thanks')).toEqual(['Write to', MASKED, 'Thanks']);
  });

  it('are joined wherever they cut a known value', () => {
    expect(partsOf(`${EMAIL} or an`, `${EMAIL.slice(2)}.`)).toEqual([`${MASKED} or ${MASKED}`, '.']);
  });

  it('are never left empty, and count a value once', () => {
    expect(partsOf('SSN 412-', '55-', '7301')).toEqual(['SSN ', vaultOf().mask(SSN), '\u2060']);
    const parts = ['SSN 412-55-', '7301'].map((text) => ({ text }));
    expect(maskRequest(vaultOf(), { contents: [{ parts }] }).stats.findings).toBe(1);
  });

  it('are not the texts of an embedding or a completion', () => {
    const request = { model: 'm', prompt: ['412-55-', '7301'] };
    expect(sent(request)).toEqual(request);
  });
});

describe('a field with limits', () => {
  it('has lower case in a label', () => {
    const { labels } = sent({ contents: [], labels: { owner: SSN, [`ssn-${SSN}`]: 'a' } });
    for (const text of Object.entries(labels).flat()) expect(text).toMatch(/^[a-z][a-z\d_-]{0,62}$/);
    expect(labels.owner).toBe(vaultOf().mask(SSN).toLowerCase());
  });

  it.each([10, 45, 58])('stays within its length after %d characters, and keeps values apart', (length) => {
    const keyOf = (email) =>
      sent({ messages: [], prompt_cache_key: `${'k'.repeat(length - 1)} ${email}` }).prompt_cache_key;
    const keys = ['a@b.io', 'a@b.io', 'c@b.io'].map(keyOf);
    expect(new Set(keys).size).toBe(2);
    for (const key of keys) expect(key).toMatch(/^[^@]{1,64}$/);
  });
});

describe('text to be spoken or drawn', () => {
  const text = `Write to ${EMAIL}`;

  it.each([
    { model: 'm', voice: 'alloy', input: text },
    { model: 'gpt-image-1', prompt: text },
    { contents: [{ parts: [{ text }] }], generationConfig: { responseModalities: ['AUDIO'] } },
  ])('gets the operator: %j', (request) => {
    expect(JSON.stringify(sent(request))).toBe(JSON.stringify(request).replace(EMAIL, '<EMAIL_ADDRESS>'));
  });

  it('loses a repeated value too, and has placeholders in its ids', () => {
    const request = { model: 'tts-1', input: `password: ${PASSWORD} again ${PASSWORD}`, user: EMAIL };
    expect(sent(request)).toMatchObject({ input: 'password: <PASSWORD> again <PASSWORD>', user: MASKED });
  });

  it('follows the operator that is set', () => {
    const scanner = createScanner({ operators: { EMAIL_ADDRESS: { type: 'replace', value: 'an address' } } });
    expect(maskRequest(vaultOf({ scanner }), { model: 'tts-1', input: text }).json.input).toBe(
      'Write to an address',
    );
  });

  it('keeps placeholders if a tool may need the values', () => {
    const request = { messages: [user(EMAIL)], modalities: ['audio'], tools: [{ function: { name: 'f' } }] };
    expect(sent(request).messages).toEqual([user(MASKED)]);
  });
});
