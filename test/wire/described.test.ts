import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { readConfig } from '../../src/config/index.js';
import { AG_UI } from '../../src/formats/ag-ui.js';
import { TEXT_MODELS } from '../../src/formats/bedrock-invoke.js';
import { COHERE } from '../../src/formats/cohere.js';
import { GEMINI_INTERACTIONS } from '../../src/formats/gemini-interactions.js';
import { createFetch, createScanner, loadConfig } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { cli } from '../cli/support.js';
import { scratchFiles } from '../config/support.js';
import { byWords } from '../moderation/engine-support.js';
import { withCode } from '../support/scanners.js';
import { respond, SSE, send, startPair } from '../support/upstream.js';
import {
  defaultScanner,
  ndjson,
  parseEvents,
  pushText,
  run,
  SSN,
  samples,
  serialize,
  sse,
} from '../support/wire.js';
import { plant } from '../support/wire-plant.js';
import { EMAIL, KEY, PLACEHOLDERS } from '../vault/support.js';

const save = scratchFiles();
const [, YAML] = /^```yaml\n(.*?)^```/ms.exec(
  readFileSync(new URL('../../docs/formats.md', import.meta.url), 'utf8'),
);
const options = loadConfig(save(YAML));
const scanner = createScanner(options);

const say = (words, line = 'a') => ({ acme: 'say', line, words });
const call = (rest) => ({ acme: 'call', ref: 7, ...rest });
const BYE = { acme: 'bye' };

describe('the format of the manual', () => {
  const stream = ([a, b], value) =>
    sse(
      say(`It is ${a}`),
      say('Hello ', 'b'),
      { ...say(b), seal: SSN },
      { acme: 'over', line: 'a' },
      call({ tool: 'mail' }),
      call({ json: `{"to":"${a}` }),
      call({ json: `${b}"}` }),
      { ...BYE, all: `It is ${value}` },
    );
  const input = stream(['412-', '55-7301'], SSN);
  const expected = stream(['<US_SSN>', ''], '<US_SSN>');

  it('takes at most 20 lines', () => {
    expect(YAML.trimEnd().split('\n').length).toBeLessThanOrEqual(20);
  });

  it.each(['auto', 'acme'])('is redacted as %s, at every size', (format) => {
    for (const size of [1, 7, Infinity]) {
      const { wire, text } = run(format, input, { scanner: scanner.with({}), size });
      expect([text, wire.format, wire.stats]).toMatchObject([
        expected,
        'acme',
        { findings: 2, cutShort: 0, unknownFrames: 0 },
      ]);
    }
  });

  it("is no other scanner's", () => {
    expect(run('auto', input).wire.error.code).toBe('UNKNOWN_FORMAT');
    expect(() => defaultScanner.wire('acme')).toThrow(withCode('UNKNOWN_FORMAT'));
  });

  it('lets a text go at its end, and has modes by tool', () => {
    const ended = sse(say('word'), { acme: 'over', line: 'a' });
    expect(pushText(scanner.wire(), ended)).toBe(ended);
    expect(run('auto', input, { scanner, tools: { mail: 'pass' } }).wire.stats).toMatchObject({
      findings: 1,
      passedCalls: 1,
    });
  });

  it('ends in its own frames, with the message as text', () => {
    const blocking = createScanner({ ...options, operators: { US_SSN: 'block' } });
    expect(parseEvents(run('auto', input, { scanner: blocking }).text).at(-1)).toEqual({
      ...BYE,
      why: 'filtered',
    });
    expect(String(Buffer.concat(scanner.wire('acme').fail('a "b"\n')))).toBe(
      sse({ acme: 'oops', why: 'a "b"\n' }),
    );
  });

  it('is masked and restored by the proxy of a config that names it', async () => {
    const config = readConfig(save(`${YAML}proxy: { format: acme, mask: { key: '${KEY}' } }\n`));
    const echo = (response, { body }) =>
      respond(sse(...[...body.match(PLACEHOLDERS)[0]].map((piece) => say(piece)), BYE), SSE)(response);
    const { url, upstream } = await startPair(echo, { scanner: config.scanner, ...config.proxy });
    const { text } = await send(`${url}/v2/ask`, {
      method: 'POST',
      body: JSON.stringify({ history: [{ words: EMAIL }], account: EMAIL }),
    });
    expect(JSON.parse(upstream.requests[0].body)).toEqual({
      history: [{ words: expect.stringMatching(PLACEHOLDERS) }],
      account: EMAIL,
    });
    expect(
      parseEvents(text)
        .map(({ words = '' }) => words)
        .join(''),
    ).toBe(EMAIL);
  });

  it('is moderated, streamed or whole', async () => {
    const moderator = createModerator({
      scorer: { name: 'words', score: async (batch) => batch.map(byWords) },
    });
    const through = (body) =>
      createFetch(scanner, { moderator, format: 'acme', fetch: async () => new Response(body) })('unused');
    expect(parseEvents(await (await through(sse(say('SL'), say('IME'), BYE))).text())).toEqual([
      { ...BYE, why: 'filtered' },
    ]);
    expect((await through(JSON.stringify(say('SLIME')))).status).toBe(400);
  });

  it('is read by the commands', async () => {
    const args = ['--config', save(YAML), '--format', 'acme', save(input, 'a.sse')];
    expect((await cli(['redact', ...args])).stdout).toBe(expected);
    expect((await cli(['tune', ...args])).code).toBe(0);
  });
});

describe('a description', () => {
  const base = { name: 'x', detect: { x: '*' } };
  const scannerWith = (rest, more = {}) => createScanner({ formats: [{ ...base, ...rest }], ...more });

  it.each([AG_UI, COHERE, GEMINI_INTERACTIONS])("of $name works from a user's file", (definition) => {
    const own = createScanner(
      loadConfig(
        save(JSON.stringify({ formats: [{ ...definition, name: 'own' }, ...TEXT_MODELS] }), 'own.json'),
      ),
    );
    const [sample] = samples(definition.name);
    const input = serialize(
      plant(sample, parseEvents(sample.bytes), ['412-', '55-', '7301']).events,
      sample.bytes,
    );
    const { wire, text } = run('auto', input, { scanner: own });
    expect([wire.format, text]).toEqual(['own', run('auto', input).text]);
  });

  it("may take a built-in's name", () => {
    const input = ndjson({ x: 1, t: '412-' }, { x: 1, t: '55-7301' });
    const own = scannerWith({ name: 'ollama', framing: 'ndjson', deltas: [{ path: 't' }] });
    expect(run('ollama', input, { scanner: own }).text).toBe(
      ndjson({ x: 1, t: '<US_SSN>' }, { x: 1, t: '' }),
    );
  });

  it('chooses by the name of an event, and repeats a value of the first frame', () => {
    const own = scannerWith({
      detect: { $event: ['open', 'piece'] },
      deltas: [{ when: { $event: 'piece' }, path: 't' }],
      fail: [{ event: 'error', data: '{"run":"$first.run.id","code":"$code"}' }, '[DONE]'],
    });
    const opening = `event: open\n${sse({ run: { id: 5 } })}`;
    const { text } = run('auto', `${opening}event: piece\n${sse({ t: '412-' })}${sse('{')}`, {
      scanner: own,
    });
    expect(text).toBe(
      `${opening}event: piece\n${sse({ t: '' })}event: error\n${sse({ run: 5, code: 'MALFORMED_FRAME' }, '[DONE]')}`,
    );
  });

  it('keys and ends the elements of a list one by one', () => {
    const own = scannerWith({
      deltas: [{ path: 'x[].t', key: 'x[].index' }],
      ends: [{ when: { 'x[].over': true }, key: 'x[].index' }],
    });
    const stream = (a, b) =>
      sse(
        {
          x: [
            { index: 0, t: a },
            { index: 1, t: 'hi', over: true },
          ],
        },
        { x: [{ index: 0, t: b, over: true }] },
      );
    for (let round = 0; round < 2; round++)
      expect(pushText(own.wire(), stream('412-', '55-7301'))).toBe(stream('<US_SSN>', ''));
  });

  it.each([
    [
      'a key in the first frame only',
      { deltas: [{ path: 't', key: 'id' }] },
      (t, at) => [{ x: 1, t, id: ['a', undefined, ''][at] }],
    ],
    ['a list where it has a string', { deltas: [{ path: 'words' }] }, (t) => [{ x: 1, words: [t] }]],
    [
      'calls that have the same key in two choices',
      { tools: [{ key: ['x[].n', 'x[].calls[].n'], delta: 'x[].calls[].t' }] },
      (t) => [t, 'so '].map((t, n) => ({ x: [{ n, calls: [{ n: 0, t }] }] })),
    ],
  ])('follows a text with %s', (_, rules, frames) => {
    const stream = (...pieces) => sse(...pieces.flatMap(frames));
    expect(run('auto', stream('SSN 412-', '55-', '7301'), { scanner: scannerWith(rules) }).text).toBe(
      stream('SSN <US_SSN>', '', ''),
    );
  });

  it('chooses afresh by a value inside one that it takes whole', () => {
    const own = scannerWith({ opaque: ['x', { path: 'y', when: { 'x.kind': 'id' } }] });
    const stream = (value) => sse({ x: { kind: 'id' }, y: SSN }, { x: { kind: 'text' }, y: value });
    expect(run('auto', stream(SSN), { scanner: own }).text).toBe(stream('<US_SSN>'));
  });

  it('with no frames for a failure cuts the stream', async () => {
    const moderator = createModerator({
      scorer: { name: 'words', score: async (batch) => batch.map(byWords) },
    });
    const fetch = async () => new Response(sse({ x: 1, t: 'SLIME' }, { x: 1, t: `${SSN}. ` }));
    for (const [own, more] of [
      [scannerWith({}, { operators: { US_SSN: 'block' } }), {}],
      [scannerWith({}), { moderator }],
    ])
      await expect((await createFetch(own, { fetch, ...more })('unused')).text()).rejects.toThrow();
  });

  it.each([
    ['deltas: [{ path: t }]\nopaque: [t]', 5, 'opaque[0] has the same path as deltas[0]'],
    ['deltas: [{ path: a.t }]\nopaque: [a]', 5, 'opaque[0] overlaps deltas[0]'],
    ['opaque: [$]', 4, 'opaque[0] must be a path inside'],
    ['deltas: [{ path: a..b }]', 4, 'deltas[0].path must be a path'],
    ['deltas: [{ path: t, key: t }]', 4, 'deltas[0].key must stand beside'],
    ['deltas: [{ path: t, key: "a[].id" }]', 4, 'deltas[0].key lies in a list'],
    [
      'deltas:\n- { path: t }\n- { path: u, kind: reasoning, channel: answer }',
      6,
      'deltas[1] has the kind reasoning',
    ],
    [
      'deltas: [{ path: t }]\nends: [{ when: { a: b }, channel: anser }]',
      5,
      'ends[0].channel has no deltas or tools. Did you mean "answer"',
    ],
    ['deltas: [{ path: t }]\nends: [{ when: { a: b }, key: id }]', 5, 'ends[0].key is set, but'],
    ['citations: [{ start: a, end: b }]', 4, 'citations[0].channel has no deltas'],
    ['tools: [{ key: id }]', 4, 'tools[0] needs name or delta or input'],
    ['deltas: [{ path: $.t }]', 4, 'deltas[0].path must be a path'],
    ['deltas: [{ path: a.0.t }]', 4, 'deltas[0].path must be a path'],
    ['deltas: [{ path: t }]\nopaque: [{ path: t, when: { x: y } }]', 5, 'opaque[0] has the same path'],
    ['framing: ndjson\nlast: { $event: a }', 5, 'last has $event'],
    [`fail: ['{"a":"$mesage"}']`, 4, 'fail[0] has a blank other than'],
    ['last: {}', 4, 'last needs a path'],
    ['last: { a: [] }', 4, 'last has an empty list'],
    ['ahead: { a: b }', 4, 'ahead needs spellings'],
    ['spellings: [{ path: a, blank: none }]', 4, 'spellings[0].blank must be JSON'],
    ["fail: ['{a}']", 4, 'fail[0] must be a JSON object'],
    ["framing: ndjson\nblock: [{ event: e, data: '{}' }]", 5, 'block[0].event is set, but ndjson'],
    ['request: { turns: [a] }', 4, 'request needs route or detect'],
    ['request: { route: /a, text: [t], never: [t] }', 4, 'request.never[0] has the same path as text[0]'],
    ['delta: []', 4, 'delta is unknown. Did you mean "deltas"'],
  ])('is refused with %j', (lines, line, message) => {
    const path = save(`formats:\n  - name: x\n    detect: { x: y }\n${lines.replace(/^/gm, '    ')}\n`);
    expect(() => loadConfig(path)).toThrow(`${path}:${line}: formats[0].${message}`);
  });

  it('is refused in code by its key', () => {
    expect(() => createScanner({ formats: [base, base] })).toThrow(
      withCode('INVALID_OPTION', /^Option formats\[1\].name is that of an earlier/),
    );
    expect(() => scannerWith({ name: 'auto' })).toThrow(withCode('INVALID_OPTION', /formats\[0\].name/));
  });
});
