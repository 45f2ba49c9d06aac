import { AsyncLocalStorage } from 'node:async_hooks';
import { execFile } from 'node:child_process';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { afterEach, describe, expect, it } from 'vitest';
import { CASE_FLAGS } from '../../bench/request-cases.mjs';
import { patching } from '../../src/core/rewrite.js';
import { atOnce, inSlices, isDue, pace } from '../../src/core/work.js';
import { Detector } from '../../src/detect/detector.js';
import { finding } from '../../src/detect/long-text.js';
import { choosingRequestFormat, REQUEST_FORMATS } from '../../src/formats/requests.js';
import { parsingRequest } from '../../src/formats/walk-request.js';
import { createFetch } from '../../src/index.js';
import { locateJson, locatingJson } from '../../src/json/parser.js';
import { editsOfString } from '../../src/json/string-edits.js';
import { addon } from '../../src/native.js';
import { markedTexts, recognizerSets, runs, toDefinition } from '../support/arbitraries.js';
import { bodies, exchanges, scanner, texts, user } from './requests.js';
import { EMAIL, KEY } from './support.js';

const USUAL = { ...pace };
const WHOLE = { sliceMs: 1e9, pieceUnits: 1e7 };
afterEach(() => void Object.assign(pace, USUAL));

const pieceUnits = fc.integer({ min: 1, max: 24 });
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

  it('a long string keeps the spelling of all that is not edited', () => {
    const spelled = fc.constantFrom(
      'a',
      'All is well here. '.repeat(4),
      'é',
      '\\u00e9',
      '’',
      '😀',
      '\\ud83d\\ude00',
      '\\n',
      '\\\\',
      '\\/',
    );
    fc.assert(
      fc.property(fc.array(fc.tuple(spelled, fc.boolean()), { minLength: 20, maxLength: 60 }), (parts) => {
        const bytes = Buffer.from(`"${parts.map(([part]) => part).join('')}"`);
        let end = 0;
        const edits = parts.flatMap(([part, isEdited]) => {
          const start = end;
          end += JSON.parse(`"${part}"`).length;
          return isEdited ? [{ start, end, replacement: '"' }] : [];
        });
        pace.pieceUnits = 1;
        const node = locateJson({ text: bytes.toString('latin1'), unit: 'bytes', bytes });
        expect(String(atOnce(patching(bytes, atOnce(editsOfString(node, edits)))))).toBe(
          `"${parts.map(([part, isEdited]) => (isEdited ? '\\"' : part)).join('')}"`,
        );
      }),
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

  it.for([
    ['openai-chat', { type: 'text', text: 'Done.' }],
    ['anthropic', { type: 'tool_result', content: 'Done.' }],
  ])('tells %s by the last of 40,000 messages', ([format, last]) => {
    const messages = [...Array(40_000).fill(user([{ type: 'text', text: 'Go on.' }])), user([last])];
    const root = atOnce(parsingRequest(Buffer.from(JSON.stringify({ model: 'm', messages }))));
    expect(atOnce(choosingRequestFormat(REQUEST_FORMATS, root, '/gateway')).name).toBe(format);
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

  it.for(['1.9 million strings in an unknown field', '900,000 objects in an unknown field'])(
    'the proxy refuses %s',
    async (name) => expect(await runCase('stall', name)).toMatchObject({ status: 413, sent: 0 }),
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
