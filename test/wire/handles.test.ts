// What a client needs unchanged: continuation tokens, and the input of a tool that passes.
import { describe, expect, it } from 'vitest';
import { chunk, defaultScanner, run, SSN, sse } from '../support/wire.js';

const TOKEN = ['5oYMY3MOuamgz9Ne', 'fuKVRQi1jYgL3eN3', 'F34Ue1K3BbTY0lRq'].join('');
const HEX = ['9f86d081884c7d65', '9a2feaa0c55ad015'].join('');

function whole(json, options = {}) {
  const { body, stats } = defaultScanner.body(Buffer.from(JSON.stringify(json)), 'auto', {
    unknown: 'scan',
    ...options,
  });
  return { json: JSON.parse(Buffer.from(body).toString()), stats };
}

describe.for([TOKEN, HEX])('the token %#', (token) => {
  const stop_details = { fallback_credit_token: token, resumption: { token } };

  it.for([
    { type: 'message_delta', delta: { stop_details } },
    { type: 'message', content: [], stop_details },
    { candidates: [{ groundingMetadata: { googleMapsWidgetContextToken: token } }] },
    { event_type: 'step.delta', index: 0, delta: { result: [{ widget_context_token: token }] } },
    { type: 'finish', providerMetadata: { a: { fallbackCreditToken: token, resumption: { token } } } },
    { ...chunk({}), stop_details, resume_token: token },
    { resumptionToken: token, next_page_token: token },
  ])('reaches the client, streamed and whole, in %j', (event) => {
    const { text, wire } = run('auto', sse(event), { unknown: 'scan' });
    expect([text, wire.stats.findings, whole(event).json]).toEqual([sse(event), 0, event]);
  });

  it.for(['access_token', 'api_token', 'refreshToken', 'session_token', 'token'])(
    'is a key under %s',
    (key) => {
      const event = { ...chunk({}), auth: { [key]: token } };
      expect(run('auto', sse(event)).text + JSON.stringify(whole(event).json)).not.toContain(token);
    },
  );
});

it("scans text under a token's name", () => {
  const event = { ...chunk({}), resume_token: `It is ${SSN}, as you know`, resumption: { token: SSN } };
  expect(run('auto', sse(event)).text).not.toContain(SSN);
});

describe("the Responses API's own tools", () => {
  const streamOf = (item) =>
    sse(
      { type: 'response.output_item.added', output_index: 0, item },
      { type: 'response.output_item.done', output_index: 0, item },
      { type: 'response.completed', response: { output: [item] } },
    );

  it.for([
    [
      'computer',
      {
        actions: [
          { type: 'click', x: 4, y: 9 },
          { type: 'type', text: SSN },
        ],
      },
    ],
    ['computer', { action: { type: 'keypress', keys: [SSN] }, pending_safety_checks: [] }],
    ['web_search', { action: { type: 'find_in_page', url: 'https://norvale.com', pattern: SSN } }],
    ['file_search', { queries: [SSN], results: null }],
    ['local_shell', { action: { type: 'exec', command: ['ls'], env: { ID: SSN }, user: 'app' } }],
    ['local_shell', { action: { command: ['ls'], working_directory: `/home/${SSN}` } }],
    ['shell', { action: { commands: [`echo ${SSN}`], timeout_ms: 100 } }],
    ['apply_patch', { operation: { type: 'update_file', path: `${SSN}.txt`, diff: '+a' } }],
    ['apply_patch', { operation: { type: 'delete_file', path: `${SSN}.txt` } }],
    ['code_interpreter', { code: `print("${SSN}")`, outputs: null }],
    ['tool_search', { arguments: { query: SSN }, execution: 'client' }],
    ['program', { type: 'program', code: `f("${SSN}")`, fingerprint: TOKEN }],
    ['future', { task: { steps: [SSN] }, depth: 2 }],
  ])('have all input of %s under `tools`, and count it once', ([tool, members]) => {
    const item = { type: `${tool}_call`, id: 'i', status: 'completed', ...members };
    const input = streamOf(item);
    const tools = [];
    const held = run('auto', input, { onFinding: (finding) => tools.push(finding.tool) });
    expect([held.text, tools]).toEqual([input.replaceAll(SSN, '<US_SSN>'), [tool]]);
    const options = { tools: { [tool]: 'pass' } };
    const stats = { findings: 0, passedCalls: 1 };
    expect(run('auto', input, options)).toMatchObject({ text: input, wire: { stats } });
    const json = { object: 'response', output: [item] };
    expect(whole(json, options)).toMatchObject({ json, stats });
  });

  it.for([
    { type: 'web_search_call', action: { query: 'a', sources: [{ url: `https://norvale.com/${SSN}` }] } },
    { type: 'file_search_call', results: [{ text: SSN, attributes: { type: 'a_call', query: SSN } }] },
    { type: 'code_interpreter_call', outputs: [{ type: 'logs', logs: SSN }] },
    { type: 'computer_call', pending_safety_checks: [{ id: 'a', message: SSN }] },
    { type: 'mcp_call', name: 'f', output: SSN, error: SSN },
    { type: 'program_output', result: SSN },
  ])('have their results scanned under pass: $type', (item) => {
    expect(run('auto', streamOf(item), { tools: 'pass' }).text).not.toContain(SSN);
  });

  it("read an input's key as its context", () => {
    expect(run('auto', streamOf({ type: 'future_call', ssn: '412557301' })).text).not.toContain('7301');
  });
});
