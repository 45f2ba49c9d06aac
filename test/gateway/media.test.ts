// Photos pass by default, up to 64 MiB, and the text beside them is masked or redacted.

import { describe, expect, it } from 'vitest';
import { createFetch, createScanner } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { MediaMeter, mediaBytesIn } from '../../src/stream/media.js';
import { byWords } from '../moderation/engine-support.js';
import { eventually, JSON_TYPE, respond, send, startPair } from '../support/upstream.js';
import { CHAT_END, chat, chunk, defaultScanner, ndjson, run, SSN, sse, typedSse } from '../support/wire.js';
import { EMAIL, inPieces, KEY, vaultOf } from '../vault/support.js';

const base64Of = (length) =>
  Buffer.alloc((length / 4) * 3, 'not quite a photo\xff', 'latin1').toString('base64');
const IMAGE = base64Of(20e6);
const TEXT = `Voilà, for ${EMAIL}`;
const PATH = '/v1/chat/completions';

const imageUrl = (data) => ({ type: 'image_url', image_url: { url: `data:image/png;base64,${data}` } });
const ask = (...content) => JSON.stringify({ messages: [{ role: 'user', content }] });
const PHOTOS = ask({ type: 'text', text: TEXT }, ...Array(4).fill(imageUrl(base64Of(4.75e6))));

const gemini = (parts, rest = {}) => ({ candidates: [{ content: { role: 'model', parts }, ...rest }] });
const inline = (data) => ({ inlineData: { mimeType: 'image/png', data } });
const STOP = { finishReason: 'STOP' };

/** Each makes a response from a text and an image. */
const BODIES = {
  Gemini: (text, data) => gemini([{ text }, inline(data)], STOP),
  "OpenAI's images": (text, data) => ({ created: 1, data: [{ b64_json: data, revised_prompt: text }] }),
  Responses: (text, result) => ({
    object: 'response',
    output: [
      { type: 'image_generation_call', result },
      { type: 'message', content: [{ type: 'output_text', text }] },
    ],
  }),
  chat: (content, data) => ({
    object: 'chat.completion',
    choices: [{ index: 0, message: { content, images: [imageUrl(data)] }, finish_reason: 'stop' }],
  }),
  Converse: (text, bytes) => ({
    output: {
      message: { role: 'assistant', content: [{ text }, { image: { format: 'png', source: { bytes } } }] },
    },
    stopReason: 'end_turn',
  }),
  MCP: (text, data) => ({
    jsonrpc: '2.0',
    id: 1,
    result: {
      content: [
        { type: 'text', text },
        { type: 'image', mimeType: 'image/png', data },
      ],
    },
  }),
};

/** The image waits behind the end of the text. */
const STREAMS = {
  Gemini: (text, data) => sse(gemini([{ text }]), gemini([inline(data)]), gemini([], STOP)),
  "Gemini's list": (text, data) => JSON.stringify([gemini([{ text }]), gemini([inline(data)], STOP)]),
  chat: (text, data) => chat(text) + sse(chunk({ images: [imageUrl(data)] })) + CHAT_END,
  Responses: (delta, data) =>
    typedSse(
      { type: 'response.output_text.delta', item_id: 'a', output_index: 0, content_index: 0, delta },
      { type: 'response.image_generation_call.partial_image', output_index: 1, partial_image_b64: data },
      { type: 'response.completed', response: { object: 'response', output: [] } },
    ),
  Ollama: (content, data) =>
    ndjson(
      { model: 'm', message: { role: 'assistant', content }, done: false },
      { model: 'm', message: { role: 'assistant', content: '', images: [data] }, done: true },
    ),
};

/** Small enough for a failure to show. */
const brief = (text) => String(text).replace(IMAGE, 'IMAGE').slice(0, 2000);
const REDACTED = 'Voilà, for <EMAIL_ADDRESS>';
const moderation = { scorer: { name: 'words', score: (batch) => batch.map(byWords) } };

async function expectPassed(input, expected) {
  const { url, upstream } = await startPair(respond(input));
  expect(brief((await send(url)).text)).toBe(expected);
  const options = { mask: { key: KEY }, moderator: createModerator(moderation) };
  expect(brief(await (await createFetch(defaultScanner, options)(upstream.url)).text())).toBe(expected);
}

describe('a 20 MB image', { timeout: 60_000 }, () => {
  it.each(Object.entries(BODIES))('passes in a body of %s', async (_, make) => {
    const [input, expected] = [make(TEXT, IMAGE), make(REDACTED, 'IMAGE')].map((json) =>
      JSON.stringify(json),
    );
    expect(
      brief(Buffer.from(defaultScanner.body(Buffer.from(input), 'auto', { unknown: 'scan' }).body)),
    ).toBe(expected);
    await expectPassed(input, expected);
  });

  it.each(Object.entries(STREAMS))('passes in a stream of %s', async (_, make) => {
    const [input, expected] = [make(TEXT, IMAGE), make(REDACTED, 'IMAGE')];
    for (const size of [65_536, Infinity])
      expect(brief(Buffer.concat(run('auto', input, { size }).frames))).toBe(expected);
    await expectPassed(input, expected);
  });

  it('is scanned in shadow mode', async () => {
    const reports = [];
    const fetch = async () => new Response(JSON.stringify(BODIES.Gemini(SSN, IMAGE)));
    const options = { fetch, shadow: true, mask: { key: KEY }, onReport: (report) => reports.push(report) };
    await (await createFetch(defaultScanner, options)(PATH, { method: 'POST', body: PHOTOS })).arrayBuffer();
    await eventually(() => expect(reports).toMatchObject([{ state: 'ended' }]));
    expect(reports[0].findings.map(({ direction }) => direction)).toEqual(['request', 'response']);
  });
});

it('masks a request with four photos', { timeout: 60_000 }, async () => {
  const { url, upstream } = await startPair(respond('{}', JSON_TYPE), { mask: { key: KEY } });
  const post = { method: 'POST', body: PHOTOS, headers: JSON_TYPE };
  await send(url + PATH, post);
  await createFetch(defaultScanner, { mask: { key: KEY } })(upstream.url + PATH, post);
  const bodies = [
    ...upstream.requests.map(({ body }) => body),
    Buffer.from(vaultOf().request(Buffer.from(PHOTOS)).body).toString(),
  ];
  const unmasked = bodies.map(
    (body) => body.replace(/EMAIL_ADDRESS_\w{12}/, EMAIL) === PHOTOS && body !== PHOTOS,
  );
  expect(unmasked).toEqual([true, true, true]);
});

describe('the limits', { timeout: 60_000 }, () => {
  it.each([
    ['text', {}, () => 'a b '.repeat(4.5e6), 2 ** 24],
    ['media', {}, () => base64Of(68e6), 2 ** 26],
    ['media, as a user has set it', { maxBufferBytes: 2 ** 24 }, () => IMAGE, 2 ** 24],
  ])('hold for %s, and say what to raise', async (_, options, make, limit) => {
    const scanner = createScanner(options);
    const named = `maxBufferBytes (${limit})`;
    const [request, answer] = [ask(imageUrl(make())), BODIES.Gemini('', make())];
    const body = Buffer.from(JSON.stringify(answer));
    expect(scanner.body(body).error.message).toContain(named);
    expect(run('auto', sse(answer), { scanner }).wire.error.message).toContain(named);
    expect(vaultOf({ scanner }).request(Buffer.from(request)).error.message).toContain(named);
    const masking = createFetch(scanner, { mask: { key: KEY }, fetch: async () => new Response(body) });
    for (const [init, status] of [
      [{ method: 'POST', body: request }, 413],
      [{}, 502],
    ]) {
      const response = await masking(PATH, init);
      const { message } = (await response.json()).error;
      expect([response.status, message]).toEqual([status, expect.stringContaining(named)]);
      expect(message).toMatch(/\. Raise (maxBufferBytes|that limit)$/);
    }
  });

  it.each(['{"broken', `${'['.repeat(200)}`, '{"messages":[{"content":[1,2]}]}'])(
    'advise no allowUnscanned for JSON (%#)',
    async (body) => {
      const fetch = () => expect.unreachable();
      const response = await createFetch(defaultScanner, { mask: { key: KEY }, fetch })(PATH, {
        method: 'POST',
        body,
      });
      expect(await response.text()).toMatch(/cannot be masked"/);
    },
  );

  it('measure media alike wherever the chunks end', () => {
    const text = `${'some text '.repeat(500)}${base64Of(20_000)} and more`;
    for (const size of [1, 700, 1024, 5000])
      expect(new MediaMeter(inPieces(text, size).map((piece) => Buffer.from(piece))).read()).toBe(
        mediaBytesIn(Buffer.from(text)),
      );
  });
});
