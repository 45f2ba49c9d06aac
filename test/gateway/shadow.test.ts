import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { generateText, streamText, wrapLanguageModel } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createAiSdkMiddleware, createFetch, redactIterable, redactResponse } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { auditLines, BYTE_ADAPTERS, EXCHANGES, exchange, readAll, scratchPath } from '../support/adapters.js';
import { describeCorpus, recordings } from '../support/corpus.js';
import {
  cursors,
  eventually,
  JSON_TYPE,
  latch,
  respond,
  SSE,
  send,
  stall,
  startPair,
  startRoute,
} from '../support/upstream.js';
import { blockingScanner, CARD, CHAT_END, chat, defaultScanner, SSN, samples } from '../support/wire.js';
import { EMAIL, KEY } from '../vault/support.js';

const ANSWER = chat('SSN 412-', '55-7301, card ', CARD) + CHAT_END;
const BLOCKING = { operators: { US_SSN: 'block' } };
const AUDIO = Buffer.from([0xff, 0xfb, 0x90, 0, 1, 2, 3]);
const verdictOf = ({ findings, state, error, counts, format, status }) => ({
  findings,
  state,
  error,
  counts,
  format,
  status,
});
const asking = (content) => ({
  method: 'POST',
  headers: JSON_TYPE,
  body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content }] }),
});

async function expectRehearsed(start, streams) {
  const handler = (response, { url }) => response.end(streams[url.slice(1)].bytes);
  const scanner = { entities: ['all'] };
  const [shadow, real] = [await start(handler, { scanner, shadow: true }), await start(handler, { scanner })];
  let findings = 0;
  for (const [index, { name, bytes }] of streams.entries()) {
    const passed = await exchange(shadow, `/${index}`);
    expect(passed.bytes.equals(bytes), name).toBe(true);
    expect(verdictOf(passed.report), name).toEqual(verdictOf((await exchange(real, `/${index}`)).report));
    findings += passed.report.findings.length;
  }
  expect(findings).toBeGreaterThan(0);
  await cursors.freed();
}

describe.each(Object.entries(BYTE_ADAPTERS))('%s in shadow mode', (_, start) => {
  it('passes every sample byte for byte, and reports what a real run does', () =>
    expectRehearsed(start, samples()));

  describeCorpus('on the corpus', () => {
    it('does the same for every recording', () => expectRehearsed(start, recordings(undefined)));
  });

  it('holds nothing back', async () => {
    const held = chat('SSN 412-55');
    const adapter = await start(stall(held), { shadow: true });
    for await (const chunk of (await adapter.call('/')).body) {
      expect(Buffer.from(chunk).toString()).toBe(held);
      break;
    }
    await eventually(() => expect(adapter.reports()).toMatchObject([{ state: 'aborted', shadow: true }]));
    await cursors.freed();
  });

  it.each([
    ['a block', ANSWER, 'BLOCKED'],
    ['a broken frame', `${chat('a')}data: {"choices":[{\n\n${ANSWER}`, 'MALFORMED_FRAME'],
  ])('goes on after %s', async (_, stream, code) => {
    const { bytes, error, report } = await exchange(
      await start(respond(stream, SSE), { shadow: true, scanner: BLOCKING }),
    );
    expect([String(bytes), error, report.error]).toEqual([
      stream,
      undefined,
      { code, message: expect.any(String), direction: 'response' },
    ]);
  });
});

describe.each(Object.entries(EXCHANGES))('an exchange through %s in shadow mode', (_, start) => {
  it('passes audio, and says whether its route would', async () => {
    const adapter = await start(respond(AUDIO, { 'content-type': 'audio/mpeg', etag: '"a"' }), {
      shadow: true,
      allowUnscanned: ['/speech'],
    });
    const [allowed, other] = [await exchange(adapter, '/speech'), await exchange(adapter, '/other')];
    expect([allowed.bytes, other.bytes, other.status, other.headers.get('etag')]).toEqual([
      AUDIO,
      AUDIO,
      200,
      '"a"',
    ]);
    expect(allowed.report).toMatchObject({ state: 'ended', counts: { unscannedBodies: 1 } });
    expect(other.report).toMatchObject({ state: 'failed', status: 502, error: { code: 'UNSCANNABLE' } });
  });

  it('passes a stream that breaks off as far as it came, and then fails', async () => {
    const opening = `${chat(`SSN ${SSN}. `, '412-')}data: {"cho`;
    const handler = (response) =>
      response.writeHead(200, SSE).write(opening, () => setTimeout(() => response.destroy(), 100));
    const { bytes, error, report } = await exchange(await start(handler, { shadow: true }));
    expect([String(bytes), error]).toEqual([opening, expect.any(Error)]);
    expect(report.error.code).toBe('UPSTREAM_FAILED');
    expect(verdictOf(report)).toEqual(verdictOf((await exchange(await start(handler))).report));
  });

  it.each([
    ['masked', `Mail ${EMAIL}`, 'ended'],
    ['blocked', `SSN ${SSN}`, 'blocked'],
  ])('sends a request that would be %s as it is, but for its scope', async (_, content, state) => {
    const options = { scanner: BLOCKING, mask: { key: KEY, scopeHeader: 'x-scope' } };
    const handler = respond(chat(CARD) + CHAT_END, SSE);
    const init = { ...asking(content), headers: { ...JSON_TYPE, 'x-scope': 'a' } };
    const shadow = await start(handler, { ...options, shadow: true });
    const { status, report } = await exchange(shadow, '/chat/completions', init);
    expect([status, report.state]).toEqual([200, state]);
    expect(shadow.upstream.requests).toMatchObject([{ body: init.body }]);
    expect(shadow.upstream.requests[0].headers).not.toHaveProperty('x-scope');
    expect(verdictOf(report)).toEqual(
      verdictOf((await exchange(await start(handler, options), '/chat/completions', init)).report),
    );
  });

  it.each([
    ['auto', [undefined, undefined]],
    ['redact', [undefined, true, undefined]],
  ])('with responses %s, counts no value from the request as a plain finding', async (responses, echoes) => {
    const adapter = await start(respond(chat(`${EMAIL} ${CARD}`) + CHAT_END, SSE), {
      shadow: true,
      mask: { key: KEY, responses },
    });
    const { report } = await exchange(adapter, '/', asking(EMAIL));
    expect(report.findings.map(({ echoesRequest }) => echoesRequest)).toEqual(echoes);
  });
});

describe('shadow mode', () => {
  it.each([
    [
      'a stream',
      (url, { body, ...init }) => [url, { ...init, body: new Blob([body]).stream(), duplex: 'half' }],
    ],
    ['a Request', (url, init) => [new Request(url, init)]],
  ])('reads a copy of a request that is %s', async (_, toArguments) => {
    const [onReport, onStop] = [vi.fn(), vi.fn()];
    const echo = async (input, init) => new Response(await new Request(input, init).text());
    const shadowFetch = createFetch(blockingScanner, {
      shadow: true,
      mask: { key: KEY },
      fetch: echo,
      onReport,
      onStop,
    });
    const response = await shadowFetch(...toArguments('http://127.0.0.1/', asking(SSN)));
    expect(await response.text()).toBe(asking(SSN).body);
    await eventually(() =>
      expect(onReport.mock.calls).toMatchObject([[{ error: { code: 'BLOCKED', direction: 'request' } }]]),
    );
    expect(onStop).not.toHaveBeenCalled();
  });

  it.each([() => {}, (body) => body.cancel()])(
    'reports a whole body that the client does not read (%#)',
    async (leave) => {
      const adapter = await EXCHANGES.createFetch(respond(`{"error":"${SSN}"}`, JSON_TYPE, 429), {
        shadow: true,
      });
      await leave((await adapter.call('/')).body);
      await eventually(() =>
        expect(adapter.reports()).toMatchObject([
          { state: 'ended', status: 429, findings: [{ entity: 'US_SSN' }] },
        ]),
      );
    },
  );

  it('sends a form, with headers that can be read only once', async () => {
    const adapter = await EXCHANGES.createFetch(respond('{}'), { shadow: true, mask: { key: KEY } });
    const body = new FormData();
    body.set('file', new Blob([SSN]));
    const { report } = await exchange(adapter, '/', {
      method: 'POST',
      body,
      headers: [['x-own', 'a']].values(),
    });
    expect(adapter.upstream.requests).toMatchObject([
      { headers: { 'x-own': 'a' }, body: expect.stringContaining(SSN) },
    ]);
    expect(report).toMatchObject({ status: 415, error: { code: 'UNSCANNABLE', direction: 'request' } });
  });

  it('does not wait for a scorer, and reports its verdict', async () => {
    const { open, opened } = latch();
    const score = (requests) => opened.then(() => requests.map(() => ({ scores: { bad: 1 } })));
    const onReport = vi.fn();
    const moderator = createModerator({ scorer: { name: 'slow', score } });
    const response = await redactResponse(defaultScanner, new Response(ANSWER), {
      shadow: true,
      moderator,
      onReport,
    });
    expect(await response.text()).toBe(ANSWER);
    expect(onReport).not.toHaveBeenCalled();
    open();
    await eventually(() => expect(onReport.mock.calls).toMatchObject([[{ state: 'blocked' }]]));
  });

  it('passes strings as they are', async () => {
    const onReport = vi.fn();
    const deltas: string[] = [];
    for await (const delta of redactIterable(blockingScanner, ['412-', '55-7301', ' and', ''], {
      shadow: true,
      onReport,
    }))
      deltas.push(delta);
    expect(deltas).toEqual(['412-', '55-7301', ' and', '']);
    expect(onReport.mock.calls).toMatchObject([[{ state: 'blocked', findings: [{ operator: 'block' }] }]]);
  });

  it.each([generateText, streamText])("leaves the AI SDK's $name alone", async (run) => {
    const text = `Card ${CARD}`;
    const ending = {
      finishReason: { unified: 'stop', raw: undefined },
      usage: { inputTokens: {}, outputTokens: {} },
    };
    const parts = [
      { type: 'text-start', id: '0' },
      { type: 'text-delta', id: '0', delta: text },
      { type: 'text-end', id: '0' },
      { type: 'finish', ...ending },
    ];
    const ask = async (shadow) => {
      const onReport = vi.fn();
      const inner = new MockLanguageModelV3({
        doGenerate: async () => ({ content: [{ type: 'text', text }], warnings: [], ...ending }),
        doStream: async () => ({ stream: ReadableStream.from(parts) }),
      });
      const middleware = createAiSdkMiddleware(defaultScanner, { shadow, onReport, mask: { key: KEY } });
      const answer = await (
        await run({
          model: wrapLanguageModel({ model: inner, middleware }),
          prompt: EMAIL,
          headers: { 'X-Request-Id': 'r1' },
        })
      ).text;
      await eventually(() => expect(onReport).toHaveBeenCalledOnce());
      const isSent = JSON.stringify([inner.doGenerateCalls, inner.doStreamCalls]).includes(EMAIL);
      return { answer, isSent, report: onReport.mock.calls[0][0] };
    };
    const [shadow, real] = [await ask(true), await ask(false)];
    expect(shadow).toMatchObject({ answer: text, isSent: true, report: { requestId: 'r1', state: 'ended' } });
    expect(real).toMatchObject({ answer: 'Card <CREDIT_CARD>', isSent: false });
    expect(shadow.report.findings.map(({ direction }) => direction)).toEqual(['request', 'response']);
    expect(verdictOf(shadow.report)).toEqual(verdictOf(real.report));
  });
});

describe('the proxy in shadow mode', () => {
  it('passes compressed bytes, scans them, and counts what it would have stopped', async () => {
    const body = gzipSync(ANSWER);
    const { url, upstream, log } = await startPair(respond(body, { ...SSE, 'content-encoding': 'gzip' }), {
      shadow: true,
      scanner: BLOCKING,
    });
    const response = await send(url, { headers: { 'accept-encoding': 'gzip, zstd', range: 'bytes=0-' } });
    expect([response.bytes, response.headers['content-encoding']]).toEqual([body, 'gzip']);
    expect(upstream.requests[0].headers).toMatchObject({ 'accept-encoding': 'gzip', range: 'bytes=0-' });
    await eventually(() => expect(log.at(-1)).toMatch(/^BLOCKED \(shadow\): /));
    expect((await send(`${url}/metrics`)).text).toContain(
      'commit_horizon_proxy_errors_total{code="BLOCKED"} 1',
    );
  });

  it('reports an upload that is answered and given up before its end', async () => {
    const server = createServer((_, response) => response.writeHead(401).end());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const file = await scratchPath('audit.jsonl');
    const route = { upstream: `http://127.0.0.1:${server.address().port}`, shadow: true, mask: { key: KEY } };
    const proxy = await startRoute({}, { ...route, audit: { file } }, () => {});
    onTestFinished(() => proxy.drain().then(() => server.close().closeAllConnections()));
    const outgoing = request(proxy.url, { method: 'POST' }).on('error', () => {});
    outgoing.write('{"a');
    await readAll((await once(outgoing, 'response'))[0]);
    outgoing.destroy();
    await eventually(() => expect(auditLines(file)).toMatchObject([{ status: 401 }]));
  });
});
