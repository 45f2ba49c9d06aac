// What an adapter masks beside the body.

import { describe, expect, it } from 'vitest';
import { createAiSdkMiddleware, createAwsPlugin, createFetch, createScanner } from '../../src/index.js';
import { SSN } from '../support/wire.js';
import { EMAIL, KEY, vaultOf } from './support.js';

const scanner = createScanner({ entities: ['default', 'network', '-URL'] });
const mask = { key: KEY };
const MASKED = vaultOf().mask(EMAIL);
const TOKEN = ['ghp', 'uWTjrmQYfD25Z3QnSwAkInVjymC9n7UY8gec'].join('_');
const URL_OF_CHAT = 'http://provider.test/v1/chat/completions';
const BODY = JSON.stringify({ model: 'm', messages: [{ role: 'user', content: `Use ${TOKEN}` }] });

async function fetched(input, init?) {
  let sent: Request;
  const fetch = async (...given: [string]) => {
    sent = new Request(...given);
    return Response.json({});
  };
  await (await createFetch(scanner, { mask, fetch })(input, init)).text();
  return { url: sent.url, headers: Object.fromEntries(sent.headers), body: await sent.text() };
}

describe('createFetch', () => {
  const query = (value) => `?key=${TOKEN}&a=b%2fc+d&user=${encodeURIComponent(value)}&access=${TOKEN}&flag`;
  const headers = (value) => ({
    authorization: `Bearer ${TOKEN}`,
    'x-upstream': TOKEN,
    cookie: `user=${EMAIL}`,
    'x-forwarded-for': '93.184.216.34',
    'x-user': value,
    'x-metadata': JSON.stringify({ user: value }),
    baggage: `user.email=${value},a=b`,
  });
  const init = { method: 'POST', headers: headers(EMAIL), body: BODY };

  it.each([
    ['a string', (url) => [url, init]],
    ['a URL', (url) => [new URL(url), init]],
    ['a Request', (url) => [new Request(url, init)]],
    ['a Request with no body', (url) => [new Request(url, { headers: init.headers })]],
  ])('masks personal values and no secrets in the query and headers of %s', async (_, given) => {
    const sent = await fetched(...(given(URL_OF_CHAT + query(EMAIL)) as [string]));
    expect(sent).toMatchObject({ url: URL_OF_CHAT + query(MASKED), headers: headers(MASKED) });
    expect(sent.body).not.toContain(TOKEN);
  });

  it.each([
    ['ssn=412557301', /^ssn=US_SSN_\w{12}$/],
    [`q=SSN+${SSN}`, /^q=SSN%20US_SSN_\w{12}$/],
    ['u=ana+shop@norvale.com', /^u=EMAIL_ADDRESS_\w{12}$/],
    [`q=write+to+${encodeURIComponent(EMAIL)}`, /^q=write%20to%20EMAIL_ADDRESS_\w{12}$/],
    [EMAIL, /^EMAIL_ADDRESS_\w{12}$/],
    ['a=%zz&=&b', /^a=%zz&=&b$/],
    [`user=${EMAIL}&X-Amz-Signature=ab12`, /^user=ana@/],
  ])('sends the query %s', async (given, expected) => {
    expect((await fetched(`${URL_OF_CHAT}?${given}`)).url.split('?')[1]).toMatch(expected);
  });

  it.each(['/v1/images/generations', '/v1/videos', '/v1beta/models/imagen-4:predict'])(
    'gives the operator to the text of %s',
    async (path) => {
      const body = JSON.stringify({ prompt: EMAIL });
      const sent = await fetched(`http://provider.test${path}`, { method: 'POST', body });
      expect(sent.body).toBe('{"prompt":"<EMAIL_ADDRESS>"}');
    },
  );
});

it('the AWS plugin masks the query and headers before they are signed', async () => {
  const middlewares = [];
  createAwsPlugin(scanner, { mask }).applyToStack({ add: (middleware) => middlewares.push(middleware) });
  const request = {
    method: 'GET',
    path: '/a',
    query: { user: EMAIL, n: ['1', '2'] },
    headers: { 'X-User': EMAIL },
  };
  await middlewares[0](async () => ({}), {})({ request });
  expect(request).toMatchObject({ query: { user: MASKED, n: ['1', '2'] }, headers: { 'x-user': MASKED } });
});

it("the AI SDK middleware masks a call's files, tools, schema, options and headers", async () => {
  const bytes = (text) => new TextEncoder().encode(text);
  const paramsWith = (value, format) => ({
    prompt: [
      {
        role: 'user',
        content: [
          { type: 'file', mediaType: 'text/csv', data: bytes(value) },
          {
            type: 'file',
            mediaType: 'application/octet-stream',
            filename: 'a.csv',
            data: { type: 'data', data: bytes(value) },
          },
          { type: 'file', mediaType: 'text/plain', data: { type: 'text', text: value } },
          {
            type: 'file',
            mediaType: 'image/png',
            data: bytes(EMAIL),
            providerOptions: { anthropic: { title: value } },
          },
          { type: 'file', mediaType: 'text/csv', data: new URL(`https://a.test/?token=${TOKEN}`) },
          { type: 'reasoning', text: value, providerOptions: { anthropic: { signature: '' } } },
        ],
      },
    ],
    tools: [
      { type: 'function', name: 'f', description: value, inputSchema: { ...format, enum: [value] } },
      { type: 'provider', id: 'openai.mcp', name: 'm', args: { authorization: TOKEN } },
    ],
    responseFormat: { type: 'json', schema: { const: value, ...format } },
    stopSequences: [value],
    providerOptions: {
      openai: { promptCacheKey: value },
      anthropic: { mcpServers: [{ authorizationToken: TOKEN }] },
    },
    headers: { 'X-User': value, Authorization: TOKEN },
  });
  let sent: unknown;
  const doGenerate = async (params?) => {
    sent = params;
    return { content: [] };
  };
  await createAiSdkMiddleware(scanner, { mask }).wrapGenerate({
    params: paramsWith(EMAIL, { format: 'email' }),
    model: { provider: 'p', doGenerate, doStream: doGenerate },
    doGenerate,
  });
  expect(sent).toStrictEqual(paramsWith(MASKED, {}));
});
