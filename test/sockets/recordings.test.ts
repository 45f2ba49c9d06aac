import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { describeCorpus, readJsonLines } from '../support/corpus.js';
import { KEY, PATHS, startGateway } from '../support/sockets.js';
import { cursors, eventually } from '../support/upstream.js';

const VALUES = ['412-55-7301', 'ana.holt@norvale.com', '4929 1827 3645 5011'];
const SENT_TEXT = /^(?:text|content|instructions|output|description)$/;

const pathOf = (name) =>
  /gemini/.test(name) ? PATHS.live : /responses/.test(name) ? PATHS.responses : PATHS.realtime;
const sentBy = (rows, side) =>
  rows.filter(({ direction }) => direction === side).map(({ message }) => message);

/** Each side waits for what the recording has before its next message, but for what the other may hold. */
async function replay({ client, server }, rows, isBinary) {
  let fromClient = 0;
  for (const { direction, message } of rows) {
    if (direction === 'client') {
      client.send(message);
      await server.until(++fromClient);
    } else server.send(isBinary ? Buffer.from(JSON.stringify(message)) : message);
  }
  await client.until(rows.length - fromClient);
}

const mapStrings = (json, change) =>
  JSON.parse(JSON.stringify(json), (key, value) => (typeof value === 'string' ? change(value, key) : value));

/** The objects and keys that hold the deltas of each text, in their order. */
function deltasIn(rows) {
  const texts = new Map();
  let turn = 0;
  for (const message of sentBy(rows, 'server')) {
    const { type = '', item_id, serverContent } = message;
    const said = serverContent?.outputTranscription;
    if (type === 'response.created' || message.toolCall) turn++;
    if (!said && !(type.endsWith('.delta') && !type.endsWith('audio.delta'))) continue;
    const name = `${type} ${item_id} ${type.startsWith('conversation') || turn}`;
    texts.set(name, [...(texts.get(name) ?? []), said ? [said, 'text'] : [message, 'delta']]);
  }
  return [...texts.values()];
}

/** Puts the value in each of the server's texts and their copies, cut at other places. */
function plantInServer(recorded, value, random) {
  const rows = structuredClone(recorded);
  const copies = new Map();
  const planted = [];
  for (const places of deltasIn(rows)) {
    const old = places.map(([holder, key]) => holder[key]).join('');
    const text = old.startsWith('{') ? JSON.stringify({ note: `see ${value}` }) : `It is ${value} now.`;
    const cuts = [0, ...places.slice(1).map(() => random() % text.length), text.length].sort((a, b) => a - b);
    for (const [at, [holder, key]] of places.entries()) holder[key] = text.slice(cuts[at], cuts[at + 1]);
    copies.set(old.trim(), text);
    planted.push(text);
  }
  const plant = (text, key) =>
    key === 'qbf_note' ? value : key === 'delta' ? text : (copies.get(text.trim()) ?? text);
  return {
    planted,
    rows: rows.map((row) =>
      row.direction === 'server' && !row.message.serverContent ? mapStrings(row, plant) : row,
    ),
  };
}

const textsIn = (messages) =>
  deltasIn(messages.map((message) => ({ direction: 'server', message }))).map((places) =>
    places.map(([holder, key]) => holder[key]).join(''),
  );

describeCorpus('recorded sessions', () => {
  const folder = join(process.env.CORPUS_DIR, 'websockets');
  describe.each(readdirSync(folder).filter((name) => name.endsWith('.jsonl')))('%s', (name) => {
    const recorded = readJsonLines(join(folder, name));
    const isBinary = name.startsWith('gemini');

    it.each([
      ['proxy', pathOf(name), {}],
      ['proxy', pathOf(name), { mask: { key: KEY } }],
      ['library', '/own/path', { mask: { key: KEY } }],
      ['library', pathOf(name), { shadow: true, mask: { key: KEY } }],
    ])('passes message for message through the %s at %s with %j', async (entrance, path, settings) => {
      const { connect, reports, log } = await startGateway(entrance, settings);
      const ends = await connect(path);
      await replay(ends, recorded, isBinary);
      expect(ends.server.texts).toEqual(sentBy(recorded, 'client').map((each) => JSON.stringify(each)));
      expect(ends.client.texts).toEqual(sentBy(recorded, 'server').map((each) => JSON.stringify(each)));
      expect(new Set(ends.client.binary)).toEqual(new Set([isBinary]));
      ends.client.socket.close(1000);
      await ends.server.closed;
      await cursors.freed();
      expect(log.filter((line) => !line.startsWith('SHADOW'))).toEqual([]);
      if (entrance === 'proxy') return;
      const count = (test) => sentBy(recorded, 'server').filter(test).length;
      const ended = count(
        ({ type, serverContent }) =>
          /^response\.(done|completed)$/.test(type) || serverContent?.generationComplete,
      );
      await eventually(() => expect(reports.length).toBeGreaterThanOrEqual(ended));
      // Gemini's call ends a response only if the model is then silent for a while.
      expect(reports.length).toBeLessThanOrEqual(ended + count(({ toolCall }) => toolCall));
      expect(reports.filter(({ state }) => state !== 'ended')).toEqual([]);
      expect(
        reports.flatMap(({ counts }) => Object.keys(counts)).filter((each) => each !== 'audioFrames'),
      ).toEqual([]);
    });

    it('lets no planted value through in either direction', async () => {
      const { connect } = await startGateway('proxy', { mask: { key: KEY, responses: 'redact' } });
      const numbers = fc.infiniteStream(fc.nat());
      const property = fc.asyncProperty(
        fc.constantFrom(...VALUES),
        fc.constantFrom(...VALUES),
        numbers,
        async (sent, answered, stream) => {
          const { rows, planted } = plantInServer(recorded, answered, () => stream.next().value);
          const plant = (text, key) => (SENT_TEXT.test(key) && text ? `${text} Also ${sent} here.` : text);
          const both = rows.map((row) => (row.direction === 'client' ? mapStrings(row, plant) : row));
          const { client, server } = await connect(pathOf(name));
          await replay({ client, server }, both, isBinary);
          const unmask = (text) => text.replace(/(?:US_SSN|EMAIL_ADDRESS|CREDIT_CARD)_[a-z\d]{12}/g, sent);
          expect(server.texts.join()).not.toContain(sent);
          expect(server.texts.map(unmask)).toEqual(
            sentBy(both, 'client').map((each) => JSON.stringify(each)),
          );
          expect(client.texts.join()).not.toContain(answered);
          expect(textsIn(client.messages).map((text) => text.replace(/<[A-Z_]+>/, answered))).toEqual(
            planted,
          );
          client.socket.close();
        },
      );
      await fc.assert(property, { seed: 28, numRuns: 12 });
    });
  });
});
