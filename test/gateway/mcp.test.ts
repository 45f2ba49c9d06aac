import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import {
  CallToolRequestSchema,
  ElicitRequestSchema,
  ElicitResultSchema,
  ListToolsRequestSchema,
  LoggingMessageNotificationSchema,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { byWords } from '../moderation/engine-support.js';
import {
  eventually,
  JSON_TYPE,
  open,
  respond,
  SSE,
  send,
  stall,
  startPair,
  startRoute,
  startUpstream,
} from '../support/upstream.js';
import { CARD, SSN } from '../support/wire.js';
import { EMAIL, KEY, vaultOf } from '../vault/support.js';

const info = { name: 'test', version: '1' };
const BLOCKING = { scanner: { operators: { US_SSN: 'block' } } };
const scorer = { name: 'words', score: async (batch) => batch.map(byWords) };
const said = (text) => ({ content: [{ type: 'text', text }] });
const question = (message) => ({
  method: 'elicitation/create',
  params: { message, requestedSchema: { type: 'object', properties: {} } },
});

const ROUTES = {
  async proxy(upstream, { scanner = {}, moderation, ...settings }) {
    const proxy = await startRoute(
      scanner,
      { upstream, port: 0, drainMs: 0, ...settings },
      () => {},
      moderation,
    );
    onTestFinished(() => proxy.drain());
    return new StreamableHTTPClientTransport(new URL(`${proxy.url}/mcp`));
  },
  createFetch(upstream, { scanner, moderation, ...options }) {
    const fetch = createFetch(createScanner(scanner), {
      ...options,
      moderator: moderation && createModerator(moderation),
    });
    return new StreamableHTTPClientTransport(new URL(`${upstream}/mcp`), { fetch });
  },
};

describe.each(Object.entries(ROUTES))('an MCP session through the %s', (_, route) => {
  async function start(tool, { enableJsonResponse, outputSchema, ...options } = {}) {
    const server = new Server(info, { capabilities: { tools: {}, logging: {} } });
    server.setRequestHandler(CallToolRequestSchema, tool);
    server.setRequestHandler(ListToolsRequestSchema, () => ({
      tools: [{ name: 'f', inputSchema: { type: 'object' }, outputSchema }],
    }));
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse,
    });
    await server.connect(transport);
    const upstream = await startUpstream((response, { body }) =>
      transport.handleRequest(response.req, response, body ? JSON.parse(body) : undefined),
    );
    const client = new Client(info, { capabilities: { elicitation: { form: {}, url: {} } } });
    const heard = [];
    client.setRequestHandler(
      ElicitRequestSchema,
      ({ params }) => heard.push(params.message) && { action: 'accept', content: {} },
    );
    client.setNotificationHandler(
      LoggingMessageNotificationSchema,
      ({ params }) => void heard.push(params.data),
    );
    await client.connect(await route(upstream.url, options));
    onTestFinished(() => client.close());
    const call = (args = {}) =>
      client.callTool({ name: 'f', arguments: args }, undefined, { timeout: 20_000 });
    return { server, upstream, client, heard, call };
  }

  it.each([
    ['alone', {}],
    ['under moderation', { moderation: { scorer } }],
    ['under moderation that holds', { moderation: { scorer, policy: { mode: 'hold' } } }],
  ])('has a request from the server in mid-call, %s', async (_, options) => {
    const { call, heard, server, upstream } = await start(async (_, { sendRequest }) => {
      const { action } = await sendRequest(question(`Is it ${SSN}`), ElicitResultSchema);
      return { ...said(`${action} ${SSN}`), structuredContent: { value: SSN } };
    }, options);
    expect(await call()).toEqual({ ...said('accept <US_SSN>'), structuredContent: { value: '<US_SSN>' } });
    await eventually(() => expect(upstream.requests.map(({ method }) => method)).toContain('GET'));
    await server.sendLoggingMessage({ level: 'info', data: `Later ${SSN}` });
    await eventually(() => expect(heard).toEqual(['Is it <US_SSN>', 'Later <US_SSN>']));
  });

  it.each([
    ['result', async () => said(SSN), BLOCKING],
    ['result, as JSON,', async () => said(SSN), { ...BLOCKING, enableJsonResponse: true }],
    ['request', async (_, { sendRequest }) => sendRequest(question(SSN), ElicitResultSchema), BLOCKING],
    ['result, by moderation,', async () => said('SLIME'), { moderation: { scorer } }],
    [
      'request, by moderation,',
      async (_, { sendRequest }) => sendRequest(question('SLIME'), ElicitResultSchema),
      { moderation: { scorer } },
    ],
  ])('answers a call whose %s is blocked, and goes on', async (_, tool, options) => {
    const { call, heard, client } = await start(tool, options);
    expect(await call()).toEqual({ ...said(expect.stringMatching(/blocked/i)), isError: true });
    expect([heard, await client.ping()]).toEqual([[], {}]);
  });

  it.each([
    ['replace', 'EMAIL_ADDRESS@redacted.invalid'],
    ['mask', 'redacted@redacted.invalid'],
    ['remove', 'redacted@redacted.invalid'],
    [{ type: 'hash', key: KEY }, expect.stringMatching(/^EMAIL_ADDRESS\.\w{16}@redacted\.invalid$/)],
  ])("keeps a result within the tool's schema under %j", async (operator, email) => {
    const fields = {
      email: ['email', EMAIL],
      link: ['uri', `https://norvale.com/find?ssn=${SSN}`],
      birth_date: ['date', '1984-03-09'],
      ip: ['ipv4', '93.184.216.34'],
      api_key: ['uuid', ['9f86d081-884c-4d65', '9a2f-eaa0c55ad015'].join('-')],
    };
    const each = (get) => Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, get(field)]));
    const cards = { type: 'array', items: { type: 'integer' } };
    const structuredContent = { ...each(([, value]) => value), cards: [Number(CARD), 7] };
    const { call, client } = await start(async () => ({ content: [], structuredContent }), {
      outputSchema: {
        type: 'object',
        properties: { ...each(([format]) => ({ type: 'string', format })), cards },
      },
      scanner: { entities: ['default', 'BIRTH_DATE', 'IP_ADDRESS'], operators: { DEFAULT: operator } },
    });
    await client.listTools();
    const result = await call();
    expect(result.structuredContent).toMatchObject({ email, cards: [0, 7] });
    expect(JSON.stringify(result)).not.toMatch(/@norvale|7301|1984|93\.184|9f86d081/);
  });

  it("keeps an elicitation's URL and schema, and redacts its message", async () => {
    const url = `https://norvale.com/login?hint=${EMAIL}&token=${['5oYMY3MOuamgz9Ne', 'fuKVRQi1jYgL3eN3'].join('')}`;
    const signIn = { mode: 'url', elicitationId: 'e', url, message: SSN };
    const requestedSchema = { type: 'object', properties: { to: { type: 'string', enum: [EMAIL] } } };
    const form = { requestedSchema, message: SSN };
    const { call, client } = await start(async (_, { sendRequest }) => {
      for (const params of [signIn, form])
        await sendRequest({ method: 'elicitation/create', params }, ElicitResultSchema);
      throw new UrlElicitationRequiredError([signIn]);
    });
    const asked = [];
    client.setRequestHandler(
      ElicitRequestSchema,
      ({ params }) => asked.push(params) && { action: 'decline' },
    );
    const { elicitations } = await call().catch((error) => error);
    expect([...asked, ...elicitations]).toMatchObject(
      [signIn, form, signIn].map((params) => ({ ...params, message: '<US_SSN>' })),
    );
  });

  it('answers a call whose stream fails', async () => {
    const { call } = await start(async () => said('a'.repeat(5000)), { scanner: { maxBufferBytes: 4096 } });
    await expect(call()).rejects.toThrow('maxBufferBytes');
  });

  it.each([false, true])(
    'masks arguments and restores the result, with JSON responses %s',
    async (enableJsonResponse) => {
      const { call, upstream } = await start(async ({ params }) => said(params.arguments.to), {
        mask: { key: KEY },
        enableJsonResponse,
      });
      expect(await call({ to: EMAIL })).toEqual(said(EMAIL));
      expect(JSON.stringify(upstream.requests)).not.toContain(EMAIL);
    },
  );
});

describe('the proxy', () => {
  it("sends the headers of a session's silent stream at once", async () => {
    const { url } = await startPair((response) => response.writeHead(200, SSE).flushHeaders());
    const response = await open(url, { headers: { 'mcp-session-id': 's' } });
    expect(response.destroy().statusCode).toBe(200);
  });

  it("lets the older transport's endpoint through moderation", async () => {
    const endpoint = 'event: endpoint\ndata: /messages?sessionId=a1\n\n';
    const upstream = await startUpstream(stall(endpoint));
    const proxy = await startRoute({}, { upstream: upstream.url, port: 0, drainMs: 0 }, () => {}, { scorer });
    onTestFinished(() => proxy.drain());
    const response = await open(proxy.url);
    expect(String(await once(response, 'data'))).toBe(endpoint);
    response.destroy();
  });

  it('masks the headers that repeat arguments', async () => {
    const { url, upstream } = await startPair(respond('{}', JSON_TYPE), { mask: { key: KEY } });
    const mirrored = (value) => ({
      'mcp-param-to': value,
      'mcp-param-note': `=?base64?${btoa(` ${value}`)}?=`,
    });
    const body = JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { arguments: { to: EMAIL } },
    });
    await send(`${url}/mcp`, { method: 'POST', headers: mirrored(EMAIL), body });
    expect(upstream.requests[0].headers).toMatchObject(mirrored(vaultOf().mask(EMAIL)));
  });
});
