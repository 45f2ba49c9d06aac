import { describe, expect, it } from 'vitest';
import { addon } from '../../src/native.js';
import { NAME, standIn, startAnalyzer } from '../ner/support.js';
import { describeModel, realModel } from '../ner/support-local.js';
import {
  ENTRANCE_NAMES,
  KEY,
  PATHS,
  piecesOf,
  placeholderIn,
  SCRIPTS,
  startGateway,
  turn,
} from '../support/sockets.js';
import { cursors, eventually } from '../support/upstream.js';

const MASK = { mask: { key: KEY } };
const { live, realtime } = SCRIPTS;
const typed = (text) => ({ realtimeInput: { text } });
const failing = { batching: { maxWaitMs: 0, retries: 0 }, find: () => Promise.reject(new Error(NAME)) };

async function open(path, settings = {}) {
  const gateway = await startGateway('library', { ner: standIn({ turns: () => 3 }), ...settings });
  return { ...gateway, ...(await gateway.connect(path)) };
}

describe.each(Object.keys(SCRIPTS))('a model for names on %s', (name) => {
  const script = SCRIPTS[name];

  it.each(ENTRANCE_NAMES)('redacts a name at every split, through the %s', async (entrance) => {
    const ner = entrance === 'proxy' ? { type: 'presidio', url: (await startAnalyzer()).url } : standIn();
    const ends = await (await startGateway(entrance, { ner })).connect(PATHS[name]);
    for (const size of [1, 3, 8, 50]) {
      const answer = script.answer(piecesOf(`Hi. Ask ${NAME} today`, size), `resp_${size}`);
      expect(script.textOf(await turn(ends, script, script.say('Who?'), answer))).toBe(
        'Hi. Ask <PERSON> today',
      );
      expect(ends.client.texts.join()).not.toMatch(/Ysol|wick/);
    }
    const clean = script.answer(piecesOf('All is well. Bye'), 'resp_clean');
    expect(await turn(ends, script, script.say('And?'), clean)).toEqual(clean);
    const call = await turn(ends, script, script.say('Pay'), script.call('pay', { to: NAME }));
    expect(script.inputOf(call)).toEqual({ to: '<PERSON>' });
  });

  it('masks a name, and restores it in later turns', async () => {
    const ends = await open(PATHS[name], MASK);
    await turn(ends, script, script.say(`I am ${NAME}`), script.answer(['Noted.']));
    const placeholder = placeholderIn(ends.server, 'PERSON');
    const call = script.call('pay', { to: placeholder });
    expect(script.inputOf(await turn(ends, script, script.say('Pay', script.goOn), call))).toEqual({
      to: NAME,
    });
    const answer = script.answer(piecesOf(`Paid ${placeholder}.`), 'resp_3');
    expect(script.textOf(await turn(ends, script, script.result(`ok ${NAME}`), answer))).toBe(
      `Paid ${NAME}.`,
    );
    expect(ends.server.texts.join()).not.toContain('Ysolde');
    expect(ends.log).toEqual([]);
  });

  it('finds a name again in a later response, where the model misses it', async () => {
    const judge = (text) =>
      text.startsWith(NAME) ? [{ entity: 'PERSON', start: 0, end: 14, score: 1 }] : [];
    const ends = await open(PATHS[name], { ner: standIn({ judge }) });
    await turn(ends, script, script.say('Who?'), script.answer([`${NAME} is here.`]));
    const got = await turn(ends, script, script.say('And?'), script.answer([`Ask ${NAME}.`], 'resp_2'));
    expect(script.textOf(got)).toBe('Ask <PERSON>.');
  });

  it('goes on after a blocked response', async () => {
    const ends = await open(PATHS[name], { scanner: { operators: { PERSON: 'block' } } });
    const answer = script.answer([`It is ${NAME}. More `, 'and more.']);
    const sent = answer.findIndex((message) => script.textOf([message]) !== '') + 1;
    await turn(ends, script, script.say('Who?'), answer.slice(0, sent));
    ends.server.send(answer.slice(sent));
    expect(ends.client.texts.join()).not.toMatch(/Ysol|wick/);
    const next = script.answer(piecesOf('All is well.'), 'resp_2');
    expect(await turn(ends, script, script.say('Again'), next)).toEqual(next);
    expect(addon.openCursors()).toBe(0);
  });

  it('lets nothing unread through if it fails', async () => {
    const answering = await open(PATHS[name], { ner: failing });
    await turn(answering, script, script.say('Who?'), script.answer(piecesOf(`It is ${NAME}.`)));
    const asking = await open(PATHS[name], { ...MASK, ner: failing });
    asking.client.send(script.say(`I am ${NAME}`)[0]);
    for (const { log } of [answering, asking])
      await eventually(() => expect(log).toEqual([expect.stringMatching(/^NER_FAILED/)]));
    expect([...answering.client.texts, ...asking.server.texts, ...asking.log].join()).not.toMatch(
      /Ysol|wick/,
    );
  });

  it('reads all that came before the server closes', async () => {
    const { client, server } = await open(PATHS[name]);
    server.send(script.answer(piecesOf(`It is ${NAME}`)));
    server.socket.close(4000, `No ${NAME}`);
    expect(await client.closed).toEqual([4000, 'No <PERSON>']);
    expect(script.textOf(client.messages)).toBe('It is <PERSON>');
    await cursors.freed();
  });

  it('reports in shadow mode', async () => {
    const ends = await open(PATHS[name], { shadow: true });
    const answer = script.answer(piecesOf(`It is ${NAME}.`));
    expect(await turn(ends, script, script.say('Who?'), answer)).toEqual(answer);
    await eventually(() => expect(ends.reports[0]).toMatchObject({ findings: [{ entity: 'PERSON' }] }));
  });
});

describe('a model for names', () => {
  it.each([{}, MASK])("reads the user's speech, with %j", async (settings) => {
    const { client, server } = await open(PATHS.live, settings);
    client.send({ setup: { model: 'm' } });
    await server.until(1);
    const heard = (text) => ({ serverContent: { inputTranscription: { text } } });
    server.send(piecesOf(`I am ${NAME}`).map(heard), live.answer(['Hi.']));
    const { messages } = await client.until(live.isLast);
    const text = messages.map(({ serverContent }) => serverContent.inputTranscription?.text ?? '').join('');
    // With no private source, the client may see what its own user has said.
    expect(text).toBe(settings === MASK ? `I am ${NAME}` : 'I am <PERSON>');
  });

  it('reads the echo of an item, and an unknown protocol', async () => {
    const [known, unknown] = [await open(PATHS.realtime), await open('/chat')];
    known.server.send({ ...realtime.say(`I am ${NAME}`)[0], type: 'conversation.item.added' });
    unknown.server.send(piecesOf(`I am ${NAME}`));
    expect((await known.client.until(1)).texts[0]).toContain('I am <PERSON>');
    await eventually(() => expect(unknown.client.texts.join('')).toBe('I am <PERSON>'));
  });

  it("reads a client's text across its messages", async () => {
    const { client, server } = await open(PATHS.live, MASK);
    client.send(piecesOf(`Pay ${NAME} now.\n`).map(typed));
    await server.until(({ realtimeInput }) => realtimeInput.text.includes('\n'));
    expect(server.messages.map(({ realtimeInput }) => realtimeInput.text).join('')).toMatch(
      /^Pay PERSON_\w{12} now\.\n$/,
    );
  });
});

describeModel('a trained model on a socket', () => {
  const model = realModel();

  it('masks a name in pieces, and no piece of another word', async () => {
    const { client, server } = await open(PATHS.live, { ...MASK, ner: model.ner });
    const sentence = (name) => `Hello, please forward the delivery summary to ${name} tomorrow morning!`;
    client.send(piecesOf(sentence('Sarah Connor')).map(typed));
    await server.until(({ realtimeInput }) => realtimeInput.text.includes('!'));
    const text = server.messages.map(({ realtimeInput }) => realtimeInput.text).join('');
    expect(text).toBe(sentence(placeholderIn(server, 'PERSON')));
    server.send(live.answer(piecesOf(text)));
    expect(live.textOf((await client.until(live.isLast)).messages)).toBe(sentence('Sarah Connor'));
  });

  it('redacts a name in an answer, and leaves the events around it', async () => {
    const ends = await open(PATHS.realtime, { ner: model.ner });
    const clean = realtime.answer(piecesOf('The parcel has left.'));
    expect(await turn(ends, realtime, realtime.say('Hi'), clean)).toEqual(clean);
    const answer = realtime.answer(piecesOf('Please ask Sarah Connor today.'), 'resp_2');
    expect(realtime.textOf(await turn(ends, realtime, realtime.say('Who?'), answer))).toBe(
      'Please ask <PERSON> today.',
    );
  });
});
