import { describe, expect, it } from 'vitest';
import { createFetch } from '../../src/index.js';
import { JSON_TYPE, respond, startUpstream } from '../support/upstream.js';
import { CHAT_END, chat, defaultScanner } from '../support/wire.js';
import { KEY } from '../vault/support.js';
import { NAME, redactBytes, standIn } from './support.js';

/** A model that knows a name only after "Ask". */
const judge = (text) =>
  Array.from(text.matchAll(/(?<=Ask )Ysolde(?: Marwick)?/g), ({ 0: name, index }) => ({
    entity: 'PERSON',
    start: index,
    end: index + name.length,
    score: 0.9,
  }));

const frame = (value) => `data: ${JSON.stringify(value)}\n\n`;
const callFrame = (piece) =>
  frame({
    object: 'chat.completion.chunk',
    choices: [{ index: 0, delta: { tool_calls: [{ index: 0, function: piece }] } }],
  });
const completion = (message) =>
  JSON.stringify({ object: 'chat.completion', choices: [{ index: 0, message }] });

async function sentUpstream(messages) {
  const upstream = await startUpstream(respond(completion({ content: 'Done.' }), JSON_TYPE));
  const fetch = createFetch(defaultScanner, { ner: standIn({ judge }), mask: { key: KEY } });
  const body = JSON.stringify({ model: 'gpt', messages });
  await (
    await fetch(`${upstream.url}/v1/chat/completions`, { method: 'POST', headers: JSON_TYPE, body })
  ).text();
  return upstream.requests[0].body;
}

const PAIRS = [
  [NAME, `Ask ${NAME}`],
  ['ysolde_marwick.pdf', `Ask ${NAME}`],
  ['for Ysolde', 'Ask Ysolde'],
];

describe.each([...PAIRS, ...PAIRS.map((pair) => pair.toReversed())])(
  'the fields %j and %j',
  (first, second) => {
    const input = JSON.stringify({ first, second });

    async function expectBothFound(response, size = Infinity) {
      const { text, report } = await redactBytes(response, { ner: standIn({ judge }), size });
      expect(text).not.toMatch(/ysolde/i);
      expect([report.state, report.findings.length]).toEqual(['ended', 2]);
    }

    it.each([1, 50, Infinity])("both lose the name in a call's streamed arguments, in chunks of %d", (size) =>
      expectBothFound(
        callFrame({ name: 'file', arguments: input.slice(0, 9) }) +
          callFrame({ arguments: input.slice(9) }) +
          CHAT_END,
        size,
      ),
    );

    it('both lose it in a call that arrives in one frame', () =>
      expectBothFound(
        frame({
          candidates: [
            {
              content: { parts: [{ functionCall: { name: 'file', args: { first, second } } }] },
              finishReason: 'STOP',
            },
          ],
        }),
      ));

    it('both lose it in a whole body', async () => {
      const call = {
        id: 'c',
        type: 'function',
        function: { name: 'file', arguments: JSON.stringify({ second }) },
      };
      const upstream = await startUpstream(
        respond(completion({ content: first, tool_calls: [call] }), JSON_TYPE),
      );
      const reports: object[] = [];
      const fetch = createFetch(defaultScanner, {
        ner: standIn({ judge }),
        onReport: (report) => reports.push(report),
      });
      expect(await (await fetch(`${upstream.url}/v1/chat/completions`)).text()).not.toMatch(/ysolde/i);
      expect(reports[0].findings).toHaveLength(2);
    });

    it('both lose it in one turn of a request', async () => {
      const content = [
        { type: 'text', text: `${first}\n` },
        { type: 'text', text: second },
      ];
      expect(await sentUpstream([{ role: 'user', content }])).not.toMatch(/ysolde/i);
      expect(await sentUpstream([{ role: 'tool', tool_call_id: 'c', content: input }])).not.toMatch(
        /ysolde/i,
      );
    });
  },
);

it('a name in a later turn leaves an earlier turn as it went out', async () => {
  const messages = [
    { role: 'user', content: NAME },
    { role: 'assistant', content: 'Yes?' },
    { role: 'user', content: `Ask ${NAME}` },
  ];
  expect(JSON.parse(await sentUpstream(messages)).messages.map(({ content }) => content)).toEqual([
    NAME,
    'Yes?',
    expect.stringMatching(/^Ask PERSON_/),
  ]);
});

it("a stream's text gives the same result whether or not a later name shares its chunk", async () => {
  const stream = chat(`${NAME} left. `, `Ask ${NAME}.`) + CHAT_END;
  const [whole, split] = await Promise.all(
    [Infinity, 1].map((size) => redactBytes(stream, { ner: standIn({ judge }), size })),
  );
  expect(whole.text).toBe(split.text);
});
