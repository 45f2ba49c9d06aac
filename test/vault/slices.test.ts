import { AsyncLocalStorage } from 'node:async_hooks';
import { execFile } from 'node:child_process';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { afterEach, describe, expect, it } from 'vitest';
import { CASE_FLAGS } from '../../bench/request-cases.mjs';
import { atOnce, inSlices, isDue, pace } from '../../src/core/work.js';
import { Detector } from '../../src/detect/detector.js';
import { finding } from '../../src/detect/long-text.js';
import { createFetch, createScanner } from '../../src/index.js';
import { locateJson, locatingJson } from '../../src/json/parser.js';
import { addon } from '../../src/native.js';
import { markedTexts, recognizerSets, runs, toDefinition } from '../support/arbitraries.js';
import { EMAIL, KEY, PLACEHOLDERS, vaultOf } from './support.js';

const USUAL = { ...pace };
const WHOLE = { sliceMs: 1e9, pieceUnits: 1e7 };
afterEach(() => void Object.assign(pace, USUAL));

const pieceUnits = fc.integer({ min: 1, max: 24 });
const scanner = createScanner().with({ deny: { PROJECT: ['Blue Héron'] } });
const user = (content) => ({ role: 'user', content });
const base64 = (text) => Buffer.from(text).toString('base64');

const PARTS = [
  EMAIL,
  'ana%40norvale.com',
  'bo&#64;norvale.com',
  vaultOf().mask(EMAIL),
  'PHONE_NUMBER_k3f9a2bc7dq4',
  '(415) 867-5309',
  '4158675309',
  'SSN: 412557301',
  '412557301',
  '412-55-7301',
  '4539 1488 0343 6467',
  'password=Xk9#mP2vL',
  'Xk9#mP2vL',
  'Blue Heron',
  'Ysolde Marwick',
  'name,ssn\nA,412557302\n',
  'Please write to',
  'é😀中',
  '"',
  '\\',
  '. ',
];
const texts = fc
  .array(fc.tuple(fc.constantFrom(...PARTS), fc.constantFrom(' ', ' ', '\n', ', ', '')), { maxLength: 14 })
  .map((parts) => parts.flat().join(''));
const data = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    texts,
    fc.constantFrom(412557301, 4539148803436467, 7, null),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('ssn', 'note', EMAIL), tie('value')),
    tie('value').map((value) => JSON.stringify(value)),
  ),
})).value;
const messages = fc.oneof(
  texts.map(user),
  fc.array(texts, { maxLength: 3 }).map((parts) => user(parts.map((text) => ({ type: 'text', text })))),
  texts.map((text) => user([{ type: 'file', file: { file_data: `data:text/csv;base64,${base64(text)}` } }])),
  data.map((value) => ({ role: 'tool', tool_call_id: 'c', content: JSON.stringify(value) })),
  data.map((value) => ({
    role: 'assistant',
    tool_calls: [
      { id: 'c', type: 'function', function: { name: 'f', arguments: JSON.stringify({ value }) } },
    ],
  })),
);
const tools = fc.tuple(texts, texts).map(([description, choice]) => ({
  type: 'function',
  function: {
    name: 'f',
    description,
    parameters: { properties: { to: { enum: [choice], format: 'email' } } },
  },
}));
const inAscii = (json) =>
  json.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const bodies = fc
  .tuple(fc.array(messages, { minLength: 1, maxLength: 4 }), fc.array(tools, { maxLength: 2 }), fc.boolean())
  .map(([messages, tools, isAscii]) =>
    (isAscii ? inAscii : String)(JSON.stringify({ model: 'm', messages, tools })),
  );

const ner = {
  batching: { maxWaitMs: 0 },
  find: (asked) =>
    asked.map((text) =>
      Array.from(text.matchAll(/Ysolde Marwick/g), ({ 0: { length }, index }) => ({
        entity: 'PERSON',
        start: index,
        end: index + length,
        score: 1,
      })),
    ),
};

/** Upstream answers with all the placeholders that it got. The second request meets what the scope remembers. */
async function exchanges(requests, options) {
  const seen = { sent: [], answers: [], reports: [] };
  const send = createFetch(scanner, {
    mask: { key: KEY },
    onReport: ({ state, findings, counts }) => seen.reports.push({ state, findings, counts }),
    async fetch(_, { body }) {
      seen.sent.push(body);
      const content = (body.match(PLACEHOLDERS) ?? []).join(' ');
      return Response.json({ object: 'chat.completion', choices: [{ index: 0, message: { content } }] });
    },
    ...options,
  });
  for (const body of requests) {
    const response = await send('http://upstream.invalid/v1/chat/completions', { method: 'POST', body });
    seen.answers.push(await response.text());
  }
  return seen;
}

describe('however it is sliced', () => {
  it.for([
    ['', {}],
    [', with a model', { ner }],
  ])('a request has the same bytes, findings and counts%s', ([, options]) =>
    fc.assert(
      fc.asyncProperty(bodies, bodies, pieceUnits, async (first, second, units) => {
        Object.assign(pace, WHOLE);
        const whole = await exchanges([first, second], options);
        Object.assign(pace, { sliceMs: 0, pieceUnits: units });
        expect(await exchanges([first, second], options)).toEqual(whole);
        expect(whole.sent).toHaveLength(2);
      }),
      runs(60),
    ),
  );

  it('a text has the same findings', () => {
    const same = (detector, text, units) => {
      pace.pieceUnits = units;
      expect(atOnce(finding(detector, text))).toEqual(detector.find(text));
    };
    const catalogue = new Detector({ entities: ['all'] });
    fc.assert(
      fc.property(texts, pieceUnits, (text, units) => same(catalogue, text, units)),
      runs(500),
    );
    fc.assert(
      fc.property(recognizerSets, markedTexts, fc.integer({ min: 1, max: 5 }), (set, text, units) =>
        same(new Detector({ entities: [], recognizers: set.map(toDefinition) }), text, units),
      ),
      runs(200),
    );
  });

  it('JSON reads the same, also if it is cut off', () => {
    function nodesOf(root, read) {
      const nodes = [];
      for (let at = root; at !== undefined; at = at.following(root))
        nodes.push([at.start, at.end, at.key, at.isCut, ...read(at)]);
      return nodes;
    }
    const whole = (node) => [node.raw, node.type === 'string' && node.text];
    const inPieces = (node) => [
      atOnce(node.readingRaw()),
      node.type === 'string' && (atOnce(node.readingText()) ?? node.text),
    ];
    fc.assert(
      fc.property(bodies, fc.option(fc.nat(2000), { freq: 2 }), fc.boolean(), (json, cut, isBytes) => {
        const bytes = Buffer.from(json).subarray(0, cut ?? undefined);
        const source = isBytes
          ? { text: bytes.toString('latin1'), unit: 'bytes', bytes }
          : { text: bytes.toString(), unit: 'text' };
        pace.pieceUnits = 1;
        expect(nodesOf(atOnce(locatingJson(source, 0, true)), inPieces)).toEqual(
          nodesOf(locateJson(source, 0, true), whole),
        );
      }),
      runs(300),
    );
  });
});

describe('work in slices', () => {
  function* steps(count, step) {
    for (let at = 0; at < count; at++) {
      step();
      if (isDue()) yield;
    }
  }

  it('shares one slice of each turn, and keeps its own context', async () => {
    Object.assign(pace, { sliceMs: 0, pieceUnits: 1 });
    const storage = new AsyncLocalStorage();
    const order = [];
    const start = (name) => storage.run(name, () => inSlices(steps(2, () => order.push(storage.getStore()))));
    const all = Promise.all(['a', 'b', 'c'].map(start));
    for (let turn = 0; turn < 6; turn++) order.push(await nextTurn('.'));
    await all;
    expect(order.join('')).toBe('a.b.c.a.b.c.');
  });

  it('gives up a request whose client has left, and frees its cursor', async () => {
    Object.assign(pace, { sliceMs: 0, pieceUnits: 64 });
    const client = new AbortController();
    const before = addon.openCursors();
    let sent = 0;
    const send = createFetch(scanner, { mask: { key: KEY }, fetch: async () => Response.json(sent++) });
    const body = JSON.stringify({ model: 'm', messages: [user(`${EMAIL} `.repeat(500))] });
    const sending = send('http://upstream.invalid/v1/chat/completions', {
      method: 'POST',
      body,
      signal: client.signal,
    });
    while (addon.openCursors() <= before) await nextTurn();
    client.abort(new Error('left'));
    await expect(sending).rejects.toThrow('left');
    expect(addon.openCursors()).toBeLessThanOrEqual(before);
    expect(sent).toBe(0);
  });

  it('saves history of many values, and reads it again', async () => {
    const emails = Array.from({ length: 700 }, (_, at) => `customer${at}@norvale.com`).join(' ');
    let text: string | undefined;
    const send = createFetch(scanner, {
      mask: { key: KEY },
      async fetch(_, { body }) {
        text ??= JSON.parse(body).input;
        const output = [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] }];
        return Response.json({ id: 'resp_1', object: 'response', output });
      },
    });
    const post = (json) =>
      send('http://upstream.invalid/v1/responses', {
        method: 'POST',
        body: JSON.stringify({ model: 'm', ...json }),
      });
    await post({ input: emails });
    const { output } = await (await post({ input: 'Again.', previous_response_id: 'resp_1' })).json();
    expect(text).not.toContain('@');
    expect(output[0].content[0].text).toBe(emails);
  });
});

describe('under a heap of 256 MB', () => {
  const runCase = async (...given) =>
    JSON.parse((await promisify(execFile)(process.execPath, [...CASE_FLAGS, ...given])).stdout);
  /** What any open answer takes, and the noise of measuring. */
  const ALLOWANCE = 400_000;

  it.for(['5 MB CSV', '1.9 million numbers', '1.9 million numbers in a string'])(
    'the proxy masks %s',
    async (name) => {
      const { status, bytes, sent } = await runCase('stall', name);
      expect(status).toBe(200);
      // A placeholder is longer than any of their values.
      expect(sent).toBeGreaterThan(bytes);
    },
  );

  it.for(['proxy', 'shadow', 'fetch', 'model'])(
    'an open answer keeps the text at most once, and no media: %s',
    async (mode) => {
      const text = await runCase('kept', '1.1 MB of prose', mode);
      expect(text.keptBytes).toBeLessThan(text.bytes + ALLOWANCE);
      expect((await runCase('kept', 'a note and a 6 MB image', mode)).keptBytes).toBeLessThan(ALLOWANCE);
    },
  );
});
