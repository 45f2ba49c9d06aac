// The store takes what a request needs, and fails once the response has something to remember.

import { afterEach, describe, expect, it, vi } from 'vitest';
import { createFetch } from '../../src/index.js';
import { MemoryStore } from '../../src/vault/stores/memory.js';
import { byWords } from '../moderation/engine-support.js';
import { ENTRANCES } from '../support/entrances.js';
import { eventually, JSON_TYPE, SSE } from '../support/upstream.js';
import { defaultScanner, parseEvents, typedSse } from '../support/wire.js';
import { inPieces, KEY, PLACEHOLDERS } from './support.js';

/** A plain word is remembered only once it has been restored. */
const WORD = 'swordfish';
const PROMPT = `DB_PASSWORD=${WORD}`;
const LEAD = 'All is well here. '.repeat(40);
const MESSAGE = 'The store of vaults failed with Error';
const MODERATION = { scorer: { name: 'words', score: (batch) => batch.map(byWords) } };

function breakStore() {
  for (const write of ['set', 'append'])
    vi.spyOn(MemoryStore.prototype, write).mockRejectedValue(new Error('down'));
}

afterEach(() => vi.restoreAllMocks());

describe.each(['createFetch', 'createAwsPlugin', 'createAiSdkMiddleware', 'proxy'])('%s', (entrance) => {
  it.each([
    ['nothing else', {}],
    ['a moderator', { moderation: MODERATION }],
  ])('tells its client, with %s', async (_, settings) => {
    const { ask, reports, upstream } = await ENTRANCES[entrance](
      ({ body }) => {
        breakStore();
        return inPieces(`${LEAD}It is ${body.match(PLACEHOLDERS)}. ${LEAD}`);
      },
      'go on',
      { ...settings, mask: { key: KEY } },
    );
    let text = '';
    const reading = (async () => {
      for await (const piece of ask(PROMPT)) text += piece;
    })();
    await expect(reading).rejects.toThrow(MESSAGE);
    expect(text).toBe(`${LEAD}It is `.slice(0, text.length));
    await eventually(() => expect(upstream.requests[0].isCancelled).toBe(true));
    await eventually(() =>
      expect(reports()).toMatchObject([{ state: 'failed', error: { code: 'STORE_FAILED' } }]),
    );
  });
});

/** What the client gets if the store fails from the chunk `breaksAt` on. It rejects if the stream is cut. */
async function received(path, request, headers, chunksFor, breaksAt) {
  async function provider(url, init) {
    const [placeholder] = (await new Request(url, init).text()).match(PLACEHOLDERS);
    async function* chunks() {
      for (const [at, chunk] of chunksFor(placeholder).entries()) {
        if (at === breaksAt) breakStore();
        yield Buffer.from(chunk);
      }
    }
    return new Response(ReadableStream.from(chunks()), { headers });
  }
  const fetch = createFetch(defaultScanner, { fetch: provider, mask: { key: KEY } });
  const response = await fetch(`http://127.0.0.1${path}`, {
    method: 'POST',
    headers: JSON_TYPE,
    body: JSON.stringify(request),
  });
  return response.text();
}

it('ends a response of the Responses API under its id, and repeats nothing that is not saved', async () => {
  const at = { output_index: 0, content_index: 0, item_id: 'm' };
  const numbered = (...events) =>
    events.map((event, sequence_number) => typedSse({ ...event, sequence_number }));
  const chunksFor = (placeholder) => {
    const [created, first, second, ...rest] = numbered(
      { type: 'response.created', response: { id: 'resp_1', object: 'response', output: [] } },
      { type: 'response.output_text.delta', ...at, delta: 'Well, ' },
      { type: 'response.output_text.delta', ...at, delta: 'it is ' },
      { type: 'response.output_text.delta', ...at, delta: `${placeholder}. ` },
      { type: 'response.completed', response: { id: 'resp_1', status: 'completed', output: [] } },
    );
    return [created, first, second, rest.join('')];
  };
  const request = { model: 'm', input: PROMPT, stream: true };
  const output = await received('/v1/responses', request, SSE, chunksFor, 3);
  expect(output).not.toContain(WORD);
  expect(parseEvents(output)).toMatchObject([
    { type: 'response.created', sequence_number: 0 },
    { delta: 'Well, ', sequence_number: 1 },
    { delta: 'it is ', sequence_number: 2 },
    { type: 'error', code: 'STORE_FAILED', message: MESSAGE, sequence_number: 3 },
    { type: 'response.failed', response: { id: 'resp_1', status: 'failed' }, sequence_number: 4 },
  ]);
});

it.each([
  ['no element', false],
  ['an element', true],
])("closes Gemini's array after %s", async (_, hasLead) => {
  const element = (text, finishReason?) => ({
    candidates: [{ content: { parts: [{ text }] }, finishReason }],
  });
  const lead = hasLead ? [element('Well, '), element('it is ')] : [];
  const chunksFor = (placeholder) =>
    [...lead, element(`${placeholder}. `), element('Bye', 'STOP')]
      .map((each, at) => `${at === 0 ? '[' : ','}${JSON.stringify(each)}`)
      .concat(']');
  const request = { contents: [{ role: 'user', parts: [{ text: PROMPT }] }] };
  const output = await received('/v1beta/models/m:streamGenerateContent', request, JSON_TYPE, chunksFor, 0);
  expect(JSON.parse(output)).toEqual([
    ...lead,
    { error: { code: 500, message: MESSAGE, status: 'INTERNAL' } },
  ]);
});
