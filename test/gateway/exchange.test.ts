// One table of cases, through every adapter and the proxy. Each also runs with a moderator and with a model.

import { describe, expect, it } from 'vitest';
import { createAiSdkMiddleware, createFetch, createWebTransform, redactResponse } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { byWords } from '../moderation/engine-support.js';
import { NAME, startAnalyzer } from '../ner/support.js';
import { BLOCKED, ENTRANCES } from '../support/entrances.js';
import { cursors, eventually, latch, SSE } from '../support/upstream.js';
import { CARD, CHAT_END, chat, defaultScanner, SSN } from '../support/wire.js';
import { EMAIL, inPieces, KEY, PLACEHOLDERS } from '../vault/support.js';

const TAKE_REQUESTS = ['createFetch', 'createAwsPlugin', 'createAiSdkMiddleware', 'proxy'];
const ADAPTERS_WITH_ON_STOP = Object.keys(ENTRANCES).filter((name) => !/proxy|Iterable/.test(name));
const SEE_HEADERS = ['createFetch', 'redactResponse', 'createAwsPlugin', 'proxy'];

/** Enough for a moderator and a model to let its start go. */
const LEAD = 'All is well here. '.repeat(40);
const BLOCKING = { operators: { US_SSN: 'block' } };
const MODERATION = { scorer: { name: 'words', score: (batch) => batch.map(byWords) } };
const ssn = (operator) => [{ direction: 'response', entity: 'US_SSN', operator, count: 1 }];

/** `text` is what the client reads or, with `atMost`, a start of that. `upstream` says how its answer ends. */
const CASES = {
  pass: { answer: 'All is well.', text: 'All is well.', report: { state: 'ended', findings: [] } },
  edit: {
    answer: `It is ${SSN}.`,
    text: 'It is <US_SSN>.',
    report: { state: 'ended', findings: ssn('replace') },
  },
  block: {
    settings: { scanner: BLOCKING },
    answer: `It is ${SSN}. ${LEAD}`,
    upstream: 'go on',
    atMost: 'It is ',
    ending: 'blocked',
    report: { state: 'blocked', error: { code: 'BLOCKED', direction: 'response' }, findings: ssn('block') },
  },
  'block whose onStop throws': {
    only: ADAPTERS_WITH_ON_STOP,
    settings: { scanner: BLOCKING, onStop: () => expect.unreachable() },
    answer: `It is ${SSN}. ${LEAD}`,
    upstream: 'go on',
    atMost: 'It is ',
    ending: 'blocked',
    report: { state: 'blocked' },
  },
  failure: {
    answer: `${LEAD}Pay ${CARD.slice(0, 12)}`,
    upstream: 'cut',
    atMost: `${LEAD}Pay `,
    ending: 'failed',
    report: { state: 'failed', error: { code: 'UPSTREAM_FAILED' } },
  },
  abort: { answer: LEAD, upstream: 'go on', atMost: LEAD, ending: 'left', report: { state: 'aborted' } },
  shadow: {
    settings: { shadow: true },
    answer: `It is ${SSN}.`,
    text: `It is ${SSN}.`,
    report: { state: 'ended', shadow: true, findings: ssn('replace') },
  },
  'shadow of a block': {
    settings: { shadow: true, scanner: BLOCKING },
    answer: `It is ${SSN}. ${LEAD}`,
    text: `It is ${SSN}. ${LEAD}`,
    report: { state: 'blocked', shadow: true },
  },
  report: {
    only: SEE_HEADERS,
    answer: 'Hi',
    text: 'Hi',
    report: { version: 1, status: 200, requestId: 'from-upstream', upstreamRequestId: 'from-upstream' },
  },
  mask: {
    only: TAKE_REQUESTS,
    settings: { mask: { key: KEY } },
    prompt: `Write to ${EMAIL}`,
    answer: ({ body }) => `Sent to ${body.match(PLACEHOLDERS)}.`,
    withheld: EMAIL,
    text: `Sent to ${EMAIL}.`,
    report: { state: 'ended', findings: [{ direction: 'request', entity: 'EMAIL_ADDRESS', count: 1 }] },
  },
  'shadow of a mask': {
    only: TAKE_REQUESTS,
    settings: { shadow: true, mask: { key: KEY } },
    prompt: `Write to ${EMAIL}`,
    answer: ({ body }) => String(body.includes(EMAIL)),
    text: 'true',
    report: { state: 'ended', findings: [{ direction: 'request', entity: 'EMAIL_ADDRESS', count: 1 }] },
  },
  model: {
    needs: 'a model',
    answer: `Ask ${NAME} today.`,
    text: 'Ask <PERSON> today.',
    report: { state: 'ended', findings: [{ direction: 'response', entity: 'PERSON', count: 1 }] },
  },
  'mask with a model': {
    only: TAKE_REQUESTS,
    needs: 'a model',
    settings: { mask: { key: KEY } },
    prompt: `Write to ${NAME}`,
    answer: ({ body }) => `Sent to ${body.match(PLACEHOLDERS)}.`,
    withheld: NAME,
    text: `Sent to ${NAME}.`,
    report: { state: 'ended', findings: [{ direction: 'request', entity: 'PERSON', count: 1 }] },
  },
  moderation: {
    needs: 'a moderator',
    answer: `It is SLIME. ${LEAD}`,
    upstream: 'go on',
    atMost: 'It is ',
    ending: 'blocked',
    report: { state: 'blocked', error: { code: 'BLOCKED' } },
  },
};

const EXTRAS = ['nothing else', 'a moderator', 'a model', 'a model and a moderator'];

async function read(pieces, onText) {
  const result = { text: '', ending: 'ended' };
  try {
    for await (const piece of pieces) {
      if (piece === BLOCKED) result.ending = 'blocked';
      else result.text += piece;
      if (onText() === 'leave') return { ...result, ending: 'left' };
    }
    return result;
  } catch {
    return { ...result, ending: 'failed' };
  }
}

describe.each(Object.entries(ENTRANCES))('%s', (entrance, start) => {
  const rows = Object.entries(CASES).flatMap(([name, row]) =>
    EXTRAS.filter((extra) => extra.includes(row.needs ?? '') && (row.only?.includes(entrance) ?? true)).map(
      (extra) => [name, extra, row],
    ),
  );

  it.each(rows)('%s, with %s', async (_, extra, row) => {
    const { answer, upstream: how = 'end', prompt = 'Hi', ending = 'ended' } = row;
    const hasText = latch();
    const { upstream, reports, ask } = await start(
      (request) => inPieces(typeof answer === 'string' ? answer : answer(request), 3),
      how === 'cut' ? hasText.opened : how,
      {
        ...row.settings,
        ...(extra.includes('moderator') && { moderation: MODERATION }),
        ...(extra.includes('model') && { ner: { type: 'presidio', url: (await startAnalyzer()).url } }),
      },
    );
    const result = await read(ask(prompt), () => hasText.open() ?? (ending === 'left' && 'leave'));

    expect(result).toEqual({ ending, text: row.text ?? row.atMost.slice(0, result.text.length) });
    if (row.withheld) expect(upstream.requests[0].body).not.toContain(row.withheld);
    if (how === 'go on') await eventually(() => expect(upstream.requests[0].isCancelled).toBe(true));
    await eventually(() => expect(reports()).toMatchObject([row.report]));
    await cursors.freed();
  });
});

describe('a reader that leaves after upstream has ended', () => {
  const response = () => new Response(chat('Ask Ysolde') + CHAT_END, { headers: SSE });
  const OPEN = {
    createWebTransform: async (options) =>
      response().body.pipeThrough(createWebTransform(defaultScanner, options)),
    redactResponse: async (options) => (await redactResponse(defaultScanner, response(), options)).body,
  };
  const WAITERS = {
    moderator: (wait) =>
      createModerator({ scorer: { name: 'slow', score: (batch) => wait(batch.map(byWords)) } }),
    ner: (wait) => ({ name: 'slow', find: (texts) => wait(texts.map(() => [])) }),
  };

  it.each(Object.keys(OPEN).flatMap((name) => Object.keys(WAITERS).map((option) => [name, option])))(
    'of %s, while its %s decides, is no failure',
    async (name, option) => {
      const [asked, left] = [latch(), latch()];
      const calls = [];
      const body = await OPEN[name]({
        [option]: WAITERS[option]((answer) => asked.open() ?? left.opened.then(() => answer)),
        onReport: ({ state }) => calls.push(state),
        onStop: ({ code }) => calls.push(code),
      });
      const reader = body.getReader();
      void reader.read();
      await asked.opened;
      const leaving = reader.cancel();
      left.open();
      await leaving;
      await eventually(() => expect(calls).toEqual([expect.stringMatching(/aborted|ended/)]));
    },
  );
});

it('files the report of an AI SDK call whose scope throws', async () => {
  const reports = [];
  const mask = { key: KEY, scope: () => expect.unreachable('no tenant') };
  const middleware = createAiSdkMiddleware(defaultScanner, {
    mask,
    onReport: (report) => reports.push(report),
  });
  await expect(middleware.wrapStream({ params: { prompt: [] } })).rejects.toThrow('no tenant');
  expect(reports).toMatchObject([{ state: 'failed' }]);
});

it('sends a request at once whose body is still coming, though a moderator wants its turn', async () => {
  const fetch = createFetch(defaultScanner, {
    moderator: createModerator(MODERATION),
    fetch: async () => new Response('Hi'),
  });
  const request = new Request('http://127.0.0.1', {
    method: 'POST',
    body: new ReadableStream(),
    duplex: 'half',
  });
  expect(await (await fetch(request)).text()).toBe('Hi');
});
