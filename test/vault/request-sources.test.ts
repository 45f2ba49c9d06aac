import { describe, expect, it } from 'vitest';
import { historyOfCall } from '../../src/adapters/ai-sdk/history.js';
import { atOnce, resultOf } from '../../src/core/work.js';
import { aiSdkPrompt } from '../../src/formats/ai-sdk.js';
import { choosingRequestFormat, REQUEST_FORMATS } from '../../src/formats/requests.js';
import { parsingRequest } from '../../src/formats/walk-request.js';

const parsed = (json) => json && atOnce(parsingRequest(Buffer.from(JSON.stringify(json))));
const user = (...content) => ({ role: 'user', content });

describe('a private source', () => {
  function isPrivate(request) {
    const root = parsed(request);
    const format = Array.isArray(request.prompt)
      ? aiSdkPrompt
      : atOnce(choosingRequestFormat(REQUEST_FORMATS, root, ''));
    return format.hasPrivateSource && atOnce(format.hasPrivateSource(root));
  }

  it.each([
    { input: 'Hi', tools: [{ type: 'file_search', vector_store_ids: ['vs_1'] }] },
    { input: 'Hi', tools: [{ type: 'mcp', server_url: 'https://a.test' }] },
    { input: 'Hi', tools: [{ type: 'code_interpreter', container: 'cntr_1' }] },
    { input: 'Hi', prompt: { id: 'pmpt_1' } },
    { input: [user({ type: 'input_file', file_id: 'file-1' })] },
    { input: [{ type: 'function_call_output', output: [{ type: 'input_file', file_id: 'file-1' }] }] },
    { messages: [], data_sources: [{ type: 'azure_search' }] },
    { messages: [], mcp_servers: [{ url: 'https://a.test' }] },
    { system: '', messages: [], container: { skills: [{ skill_id: 's' }] } },
    { contents: [{ parts: [{ file_data: { file_uri: 'gs://a/b' } }] }] },
    { contents: [], tools: [{ fileSearch: {} }] },
    { messages: [user({ document: { source: { s3Location: { uri: 's3://a/b' } } } })] },
    { input: { prompt: 'Hi' } },
    { agent: 'a', input: 'Hi' },
    { prompt: [], tools: [{ type: 'provider', id: 'openai.file_search', args: {} }] },
    { prompt: [user({ type: 'file', data: 'file-abc1' })] },
    { prompt: [user({ type: 'file', data: { type: 'reference', reference: { openai: 'f' } } })] },
  ])('is in %j', (request) => expect(isPrivate(request)).toBe(true));

  it.each([
    {
      input: 'Hi',
      tools: [{ type: 'web_search' }, { type: 'code_interpreter', container: { type: 'auto' } }],
    },
    {
      input: 'Hi',
      tools: [{ type: 'function', name: 'file_search', parameters: { properties: { file_id: {} } } }],
    },
    { input: [user({ type: 'input_file', file_id: null, file_url: 'https://a.test/a.pdf' })] },
    {
      system: '',
      mcp_servers: [],
      messages: [user({ type: 'tool_use', input: { file_id: 'f', type: 'mcp' } })],
    },
    { messages: [], metadata: { agent_id: 'a' } },
    {
      contents: [{ parts: [{ functionResponse: { response: { uri: 'gs://a/b' } } }] }],
      tools: [{ googleSearch: {} }],
    },
    { prompt: [user({ type: 'tool-result', output: { type: 'json', value: { fileId: 'f' } } })] },
  ])('is not in %j', (request) => expect(isPrivate(request)).toBe(false));

  it.each([{ question: 'Hi' }, { jsonrpc: '2.0' }, { threadId: 't', runId: 'r', messages: [] }])(
    'cannot be told in %j',
    (request) => expect(isPrivate(request)).toBeUndefined(),
  );
});

describe('history', () => {
  const NONE = { earlier: [], optional: [], extended: [], removed: [] };
  function historyOf(method, path, request?, headers = {}) {
    const root = parsed(request);
    const format = atOnce(choosingRequestFormat(REQUEST_FORMATS, root, path));
    return atOnce(resultOf(format.history(root, path, { method, headers })));
  }

  it('is named by references and compaction items', () => {
    const input = [
      { type: 'item_reference', id: 'a' },
      { id: 'b' },
      { id: 'message', ...user() },
      { type: 'compaction', id: 'unused', encrypted_content: 'c' },
      { type: 'compaction', id: 'd' },
    ];
    expect(historyOf('POST', '/v1/responses', { input }).earlier).toEqual(['a', 'b', 'c', 'd']);
  });

  it('is named by a thread and a compaction block', () => {
    const request = { model: 'm', messages: [user({ type: 'compaction', signature: 's' })] };
    const thread = { type: 'continue', previous_message_id: 'msg_1' };
    const { earlier, nameIn } = historyOf('POST', '/v1/messages', { ...request, thread });
    expect(earlier).toEqual(['msg_1', 's']);
    expect([{ id: 'a' }, { message: { id: 'a' } }].map((json) => nameIn(parsed(json)))).toEqual(['a', 'a']);
    expect(historyOf('POST', '/v1/messages', request).nameIn).toBeUndefined();
  });

  it('is named by an MCP session', () => {
    const headers = { 'mcp-session-id': 's' };
    expect(historyOf('POST', '/mcp', { jsonrpc: '2.0' }, headers)).toEqual({
      ...NONE,
      optional: ['s'],
      extended: ['s'],
    });
    expect(historyOf('DELETE', '/mcp', undefined, headers)).toEqual({ ...NONE, removed: ['s'] });
  });

  it.each([
    '/v1/responses/x',
    '/v1/conversations/x',
    '/v1beta/interactions/x',
    '/v1/messages/batches/x',
    '/v1beta/cachedContents/x',
  ])('is removed by a DELETE of %s', (path) => {
    expect(historyOf('DELETE', path)).toEqual({ ...NONE, removed: ['x'] });
    expect(historyOf('GET', path).removed).toEqual([]);
  });

  it('outlives a DELETE of one of its items', () => {
    expect(historyOf('DELETE', '/v1/conversations/x/items/x')).toEqual({ ...NONE, earlier: ['x'] });
  });

  it("is named by the parts of the AI SDK's prompt", () => {
    const part = (openai) => ({ type: 'text', providerOptions: { openai } });
    const prompt = [
      user(part({ itemId: 'a' }), part({ type: 'compaction', itemId: 'b', encryptedContent: 'c' })),
    ];
    expect(historyOfCall(prompt, {})).toEqual({ ...NONE, earlier: ['c', 'a'] });
    expect(historyOfCall(prompt, { store: false })).toEqual({ ...NONE, earlier: ['c'], optional: ['a'] });
  });
});
