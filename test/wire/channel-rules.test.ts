// One file of cases for all that follows the channel rules. A part is "type id delta". `waiting` is how
// many parts have not left before the stream's finish.

import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { PartStage } from '../../src/adapters/ai-sdk/parts.js';
import { DISCARD } from '../../src/core/stage.js';
import { Exchange } from '../../src/exchange/exchange.js';
import { Policy } from '../../src/exchange/policy.js';
import { aiSdkModel } from '../../src/formats/ai-sdk.js';
import { createFetch } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { readJsonLines } from '../support/corpus.js';
import { defaultScanner, parseEvents, pushText, sse } from '../support/wire.js';

function modelPart(step) {
  const [, type, id, delta] = /^(\S+) (\S+)(?: (.*))?$/.exec(step)!;
  return { type, id, delta, toolName: type === 'tool-input-start' ? 'save' : undefined };
}

function uiPart(step) {
  const { type, id, delta, toolName } = modelPart(step);
  return type.startsWith('tool')
    ? { type, toolCallId: id, inputTextDelta: delta, toolName }
    : { type, id, delta };
}

const FINISH = { type: 'finish' };
const deltasOf = (parts) => parts.flatMap((part) => part.delta ?? part.inputTextDelta ?? []);

describe.for(readJsonLines(join(__dirname, '../fixtures/channel-rules.jsonl')))('$kind', (row) => {
  const expected = [row.deltas, row.waiting, row.partialRedactions];

  it('in a wire stream', () => {
    const wire = defaultScanner.wire('ai-sdk-ui');
    const early = parseEvents(pushText(wire, sse(...row.parts.map(uiPart))));
    const all = [...early, ...parseEvents(pushText(wire, sse(FINISH)))];
    expect([deltasOf(all), row.parts.length - early.length, wire.stats.partialRedactions]).toEqual(expected);
  });

  it('in the middleware', () => {
    const reports = [];
    const all = [];
    const exchange = new Exchange(new Policy(defaultScanner, { onReport: (given) => reports.push(given) }));
    const sink = { ...DISCARD, push: (part) => all.push(part) };
    const stage = new PartStage(sink, (next) => exchange.stream(next, { table: aiSdkModel }));
    for (const step of row.parts) stage.push(modelPart(step));
    const waiting = row.parts.length - all.length;
    stage.push(FINISH);
    stage.end();
    expect([deltasOf(all), waiting, reports[0].counts.partialRedactions ?? 0]).toEqual(expected);
  });

  it('under moderation, whose scorer reads the redacted text', async () => {
    let read = '';
    const score = async (batch) =>
      batch.map(({ text }) => {
        read += `${text}\n`;
        return { scores: {} };
      });
    const moderator = createModerator({ scorer: { name: 'notes', score }, reasoning: 'gate' });
    const fetch = async () => new Response(sse(...row.parts.map(uiPart), FINISH));
    const response = await createFetch(defaultScanner, { fetch, moderator })('unused');
    expect(deltasOf(parseEvents(await response.text()))).toEqual(row.deltas);
    for (const word of row.deltas.join(' ').match(/<\w+>|[a-z]{3,}/g) ?? []) expect(read).toContain(word);
    expect(read).not.toMatch(/7301|5011|ana@/);
  });
});
