import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { bufferedBytes } from '../../src/exchange/budget.js';
import { KEY, PATHS, piecesOf, placeholderIn, SCRIPTS, startGateway } from '../support/sockets.js';
import { eventually } from '../support/upstream.js';
import { SSN } from '../support/wire.js';

const EMAIL = 'ana@norvale.com';
const CARD = '4929 1827 3645 5466';
const { live } = SCRIPTS;
const typed = (text) => ({ realtimeInput: { text } });
const END = { realtimeInput: { activityEnd: {} } };
const isEnd = ({ realtimeInput }) => realtimeInput?.activityEnd;
const textIn = ({ messages }) => messages.map(({ realtimeInput }) => realtimeInput?.text ?? '').join('');
const shown = (text) => text.replace(/([A-Z_]+)_[a-z\d]{12}/g, '<$1>');

async function open(path = PATHS.live, settings = {}, entrance = 'library') {
  const gateway = await startGateway(entrance, { mask: { key: KEY }, ...settings });
  return { ...gateway, ...(await gateway.connect(path)) };
}

describe("a client's text in pieces", () => {
  it.each(['proxy', 'library'])('is masked alike at every split, through the %s', async (entrance) => {
    const { connect } = await open(PATHS.live, {}, entrance);
    const text = `Mail ${EMAIL} now. Is ${SSN} or ${CARD} mine? The password is Tr4vel9Kite`;
    const results = new Set();
    for (const size of [1, 2, 3, 4, 5, 7, 11, 13, 17, 29, 200]) {
      const { client, server } = await connect(PATHS.live);
      client.send(piecesOf(text, size).map(typed), END);
      results.add(textIn(await server.until(isEnd)));
      expect(server.messages).not.toContainEqual(typed(''));
    }
    expect([...results].map(shown)).toEqual([
      'Mail <EMAIL_ADDRESS> now. Is <US_SSN> or <CREDIT_CARD> mine? The password is <PASSWORD>',
    ]);
  });

  it('comes back whole in a call, and is reported once', async () => {
    const { client, server, reports } = await open();
    client.send(['I am a', 'na@norvale.co', 'm'].map(typed));
    await server.until(1);
    server.send(live.call('mail', { to: placeholderIn(server) }), live.answer([]));
    expect(live.inputOf((await client.until(live.isLast)).messages)).toEqual({ to: EMAIL });
    await eventually(() =>
      expect(reports[0].findings).toMatchObject([
        { entity: 'EMAIL_ADDRESS', direction: 'request', count: 1 },
      ]),
    );
  });

  it('leaves byte for byte if it is clean, and sound does not wait for it', async () => {
    const { client, server } = await open();
    const sound = JSON.stringify({ realtimeInput: { audio: { mimeType: 'audio/pcm', data: 'AAAA' } } });
    const pieces = piecesOf('Caf\\u00e9 no 4929 1827 36 is shut', 9).map(
      (text) => `{ "realtime_input": {"text": "${text}"} }`,
    );
    client.send(pieces.slice(0, 2), sound, pieces.slice(2));
    expect((await server.until(pieces.length + 1)).texts).toEqual([sound, ...pieces]);
  });

  it('does not wait at the end of a sentence, nor all through a long one', async () => {
    const { client, server } = await open();
    const talking = setInterval(() => client.send(typed('and so on ')), 5);
    client.send(typed('How are'), typed(' you?'));
    await server.until(10).finally(() => clearInterval(talking));
    expect(textIn(server)).toMatch(/^How are you\?and so on/);
  });

  it('has a value masked that only an earlier label gave away', async () => {
    const { client, server } = await open();
    client.send(live.say('password: Tr4vel9Kite'), piecesOf('Try Tr4vel9Kite again').map(typed), END);
    expect(shown(textIn(await server.until(isEnd)))).toBe('Try <PASSWORD> again');
  });

  it.each([
    [['Card 4929 1827 36', '45 5466 ok'], 'Card <CREDIT_CARD><CREDIT_CARD> ok'],
    [['Card 4929', ' 1827 3645 5466 ok'], 'Card 4929<CREDIT_CARD> ok'],
    [['My password is ', 'Tr4vel9Kite'], 'My password is <PASSWORD>'],
    [['password: Tr4vel', '9Kite'], 'password: <PASSWORD><PASSWORD>'],
    [[`I am ${EMAIL}`, 'Thanks'], 'I am <EMAIL_ADDRESS>Thanks'],
    [['Hello', EMAIL], 'Hello<EMAIL_ADDRESS>'],
    [[`I am ${EMAIL}.`], 'I am <EMAIL_ADDRESS>.'],
  ])('is masked across a silence in %j, and restored', async (pieces, masked) => {
    const { client, server } = await open();
    for (const [at, piece] of pieces.entries()) {
      client.send(typed(piece));
      await server.until(at + 1);
    }
    expect(shown(textIn(server))).toBe(masked);
    server.send(live.answer([textIn(server)]));
    expect(live.textOf((await client.until(live.isLast)).messages)).toBe(pieces.join(''));
  });

  it('is judged as it stands where the client ends it', async () => {
    const { client, server } = await open();
    const messages = [typed('Order 4929'), typed('1827'), END, ...live.say('Order 49291827')];
    client.send(messages);
    expect((await server.until(4)).messages).toEqual(messages);
  });

  it('still goes out when the client closes', async () => {
    const { client, server } = await open();
    client.send(piecesOf(`I am ${EMAIL}`).map(typed));
    client.socket.close(1000);
    await server.closed;
    expect(shown(textIn(server))).toBe('I am <EMAIL_ADDRESS>');
    await eventually(() => expect(bufferedBytes()).toBe(0));
  });

  it('is refused for a blocking value, of which nothing is sent', async () => {
    const { client, server } = await open(PATHS.live, { scanner: { operators: { US_SSN: 'block' } } });
    client.send(piecesOf(`Mine is ${SSN}`).map(typed));
    expect(await client.closed).toEqual([1008, expect.stringContaining('US_SSN')]);
    await server.closed;
    expect(server.texts).toEqual([]);
  });

  it('has all of a value masked that is longer than what may wait', async () => {
    const { client, server } = await open();
    const lines = Array.from({ length: 400 }, (_, at) =>
      `MIIEvQIBADANBgkqhkiG9w0BAQEFAASC${at}`.padEnd(64, 'Qx'),
    );
    const key = `-----BEGIN PRIVATE KEY-----\n${lines.join('\n')}\n-----END PRIVATE KEY-----`;
    client.send(piecesOf(`Use ${key} please`, 500).map(typed), END);
    expect(shown(textIn(await server.until(isEnd)))).toMatch(/^Use (?:<PRIVATE_KEY>)+ please$/);
  });

  it.each([
    [
      "Gemini's unfinished turn",
      PATHS.live,
      (text) => ({ clientContent: { turns: [{ role: 'user', parts: [{ text }] }] } }),
    ],
    [
      "Realtime's buffer of text",
      PATHS.realtime,
      (text, at) => ({ type: 'input_text_buffer.append', event_id: `e${at}`, text }),
    ],
    ['unknown JSON', '/speak', (text) => ({ payload: { input: { text } } })],
    ['plain text', '/speak', (text) => text],
  ])('is joined in %s', async (_, path, wrap) => {
    const { client, server } = await open(path);
    client.send(['Mine is 412', '-55', '-7301 ok'].map(wrap));
    await eventually(() => expect(server.texts.at(-1)).toContain(' ok'));
    expect(shown(server.texts.join())).toContain('Mine is <US_SSN>');
    expect(server.texts.join()).not.toMatch(/-55|7301|""/);
  });

  it('stays apart in an unknown protocol, where each message is whole', async () => {
    const { client, server } = await open('/chat');
    const texts = ['Hello', EMAIL, 'bob@norvale.com', 'thanks'];
    client.send(texts.map((text, id) => ({ id, text })));
    await server.until(4);
    server.send({ jsonrpc: '2.0', result: server.messages.map(({ text }) => text).join(' ') });
    expect(server.texts.join()).not.toContain('norvale');
    expect((await client.until(1)).messages[0].result).toBe(texts.join(' '));
  });

  it.each([{ mask: undefined }, { shadow: true }])('is not held with %j', async (settings) => {
    const { client, server } = await open(PATHS.live, settings);
    const messages = piecesOf(SSN).map(typed);
    client.send(messages);
    await Promise.race([server.until(3), sleep(400)]);
    expect(server.messages).toEqual(messages);
  });
});
