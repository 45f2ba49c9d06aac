import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { MemoryStore } from '../../src/vault/stores/memory.js';
import {
  ENTRANCE_NAMES,
  KEY,
  ofType,
  PATHS,
  piecesOf,
  placeholderIn,
  SCRIPTS,
  startGateway,
  turn,
} from '../support/sockets.js';
import { cursors, eventually } from '../support/upstream.js';
import { SSN } from '../support/wire.js';

const EMAIL = 'ana@norvale.com';
const MASK = { mask: { key: KEY } };
const BLOCKING = { scanner: { operators: { US_SSN: 'block' } } };
const { responses, realtime, live } = SCRIPTS;

const flagging = (word) => ({
  scorer: {
    name: 'words',
    score: async (inputs) => inputs.map(({ text }) => ({ scores: { harm: text.includes(word) ? 1 : 0 } })),
  },
});

describe.each(ENTRANCE_NAMES)('through the %s', (entrance) => {
  describe.each(Object.keys(SCRIPTS))('%s', (name) => {
    const script = SCRIPTS[name];
    const open = async (settings) => {
      const gateway = await startGateway(entrance, settings);
      return { ...gateway, ends: await gateway.connect(PATHS[name]) };
    };

    it('redacts a value at every split, with its copies', async () => {
      const { ends } = await open({});
      const text = `Hers is ${SSN}, or ${EMAIL}`;
      for (let size = 1; size < 14; size++) {
        const got = await turn(
          ends,
          script,
          script.say('Hi'),
          script.answer(piecesOf(text, size), `resp_${size}`),
        );
        expect(script.textOf(got)).toBe('Hers is <US_SSN>, or <EMAIL_ADDRESS>');
        expect(ends.client.texts.join()).not.toMatch(/7301|norvale/);
      }
    });

    it('restores in a later turn what an earlier one had, in calls and answers', async () => {
      const { ends, log } = await open(MASK);
      await turn(ends, script, script.say(`I am ${EMAIL}`), script.answer(['Noted.']));
      const placeholder = placeholderIn(ends.server);
      const call = await turn(
        ends,
        script,
        script.say('Mail me', script.goOn),
        script.call('mail', { to: placeholder }),
      );
      expect(script.inputOf(call)).toEqual({ to: EMAIL });
      const answer = script.answer(piecesOf(`Sent to ${placeholder}.`), 'resp_3');
      expect(script.textOf(await turn(ends, script, script.result(`ok ${EMAIL}`), answer))).toBe(
        `Sent to ${EMAIL}.`,
      );
      expect(ends.server.texts.join()).not.toContain(EMAIL);
      expect(log).toEqual([]);
    });

    it('reads a bare result with its call, and a bare reply with its question', async () => {
      const { ends } = await open(MASK);
      await turn(ends, script, script.say('Go'), script.call('run', { command: 'printenv DB_PASSWORD' }));
      await turn(ends, script, script.result('xK9mPq2vLw7z'), script.answer(piecesOf('What is your SSN?')));
      await turn(ends, script, script.say('412557301', script.goOn), script.answer(['Thanks.'], 'resp_3'));
      expect(ends.server.texts.join()).not.toMatch(/xK9mPq2vLw7z|412557301/);
    });

    it.each([
      ['a blocking value', BLOCKING, `Hers is ${SSN} and more`],
      ['the moderator', { moderation: flagging('venom') }, `Take ${'the venom '.repeat(30)}`],
      [
        'a moderator that holds',
        { moderation: { ...flagging('venom'), policy: { mode: 'hold' } } },
        'The venom.',
      ],
    ])('ends a response for %s in its own way, and goes on', async (_, settings, text) => {
      const { ends, log } = await open(settings);
      const got = await turn(ends, script, script.say('Hi'), script.answer(piecesOf(text)));
      expect(ends.client.texts.join()).not.toMatch(/7301|venom/);
      expect(got.at(-1)).toMatchObject(
        {
          responses: {
            type: 'response.incomplete',
            response: { id: 'resp_1', incomplete_details: { reason: 'content_filter' } },
          },
          realtime: {
            type: 'response.done',
            response: { id: 'resp_1', status_details: { reason: 'content_filter' } },
          },
          live: {
            serverContent: { turnComplete: true, turnCompleteReason: expect.stringMatching(/^GENERATED/) },
          },
        }[name],
      );
      await sleep(30);
      expect(ends.client.messages.filter(script.isLast)).toHaveLength(1);
      const next = script.answer(piecesOf('All is well.'), 'resp_2');
      expect(await turn(ends, script, script.say('Again'), next)).toEqual(next);
      expect(log.filter((line) => line.startsWith('BLOCKED'))).toHaveLength(1);
    });

    it('refuses a message with a blocking value, and sends none of it', async () => {
      const { ends } = await open({ ...MASK, ...BLOCKING });
      ends.client.send(script.say(`Mine is ${SSN}`)[0]);
      if (name === 'live')
        expect(await ends.client.closed).toEqual([1008, expect.stringContaining('US_SSN')]);
      else {
        expect((await ends.client.until(1)).messages).toMatchObject([
          { type: 'error', error: { code: 'BLOCKED' } },
        ]);
        expect(script.textOf(await turn(ends, script, script.say('Hi'), script.answer(['Hello.'])))).toBe(
          'Hello.',
        );
      }
      expect(ends.server.texts.join()).not.toContain('Mine');
    });

    it('redacts the start of a value when the server vanishes, and fails the response', async () => {
      const { ends, log } = await open({});
      ends.server.send(script.answer(['Card ', '4929 1827 36', 'x']).slice(0, name === 'live' ? 2 : 5));
      await ends.client.until((message) => script.textOf([message]) !== '');
      ends.server.socket.terminate();
      expect(await ends.client.closed).toEqual([1011, "The upstream's socket broke off"]);
      expect(ends.client.texts.join()).not.toContain('4929');
      expect(script.isLast(ends.client.messages.at(-1))).toBe(true);
      expect(log).toEqual([expect.stringMatching(/^UPSTREAM_FAILED: The upstream's socket broke off/)]);
      await cursors.freed();
    });

    it('lets go of all when the client vanishes', async () => {
      const { ends } = await open(MASK);
      ends.server.send(script.answer(['Card ', '4929 1827 36', 'x']).slice(0, name === 'live' ? 2 : 5));
      await cursors.opened();
      ends.client.socket.terminate();
      expect(await ends.server.closed).toEqual([1006, '']);
      await cursors.freed();
    });
  });

  it.each(['responses', 'realtime'])(
    'keeps apart the responses of %s that are open at once',
    async (name) => {
      const script = SCRIPTS[name];
      const { client, server } = await (await startGateway(entrance)).connect(PATHS[name]);
      const texts = {
        a: `One has ${SSN} as hers. Some plain words follow it.`,
        b: `Plain words lead to ${EMAIL} and on.`,
      };
      const isOf = (id) => (message) => (message.stream_id ?? message.response_id) === id;
      const property = fc.asyncProperty(fc.infiniteStream(fc.boolean()), async (picks) => {
        const queues = Object.entries(texts).map(([id, text]) =>
          script.answer(piecesOf(text, 3), id, { stream_id: id }),
        );
        const count = queues.flat().length;
        client.texts.length = 0;
        while (queues.flat().length > 0) server.send(queues[Number(picks.next().value)].splice(0, 1));
        const { messages } = await client.until(count);
        expect(script.textOf(messages.filter(isOf('a')))).toBe(texts.a.replace(SSN, '<US_SSN>'));
        expect(script.textOf(messages.filter(isOf('b')))).toBe(texts.b.replace(EMAIL, '<EMAIL_ADDRESS>'));
      });
      await fc.assert(property, { seed: 28, numRuns: 25 });
    },
  );

  it('lets one response pass another that holds text, and cancels only the one that is blocked', async () => {
    const { client, server } = await (await startGateway(entrance, BLOCKING)).connect(PATHS.realtime);
    const held = realtime.answer(['It is 412-55-', '7301 and', ' more'], 'held');
    const other = realtime.answer(piecesOf('Nothing here.'), 'other');
    server.send(held.slice(0, 4), other.slice(0, 5));
    await client.until(({ delta }) => delta === 'Noth' || delta === 'ing ');
    server.send(held[4]);
    const [cancel] = (await server.until(1)).messages;
    expect(cancel).toMatchObject({ type: 'response.cancel', response_id: 'held' });
    server.send(
      held.slice(5),
      { type: 'error', error: { code: 'response_cancel_not_active', event_id: cancel.event_id } },
      other.slice(5),
    );
    const { messages } = await client.until(({ response }) => response?.status === 'completed');
    expect(messages.filter(({ response_id }) => response_id === 'other')).toEqual(
      other.filter(({ response_id }) => response_id),
    );
    expect(messages.filter(realtime.isLast).map(({ response }) => response.status)).toEqual([
      'incomplete',
      'completed',
    ]);
    expect(messages.filter(ofType('error'))).toEqual([]);
  });

  it("names the lane in a blocked response's ending, and in a refusal", async () => {
    const { client, server } = await (await startGateway(entrance, { ...MASK, ...BLOCKING })).connect(
      PATHS.responses,
    );
    client.send(responses.say(SSN, { stream_id: 'a' }));
    await client.until(1);
    server.send(responses.answer([`It is ${SSN}.`], 'resp_1', { stream_id: 'b' }));
    const { messages } = await client.until(responses.isLast);
    expect([messages[0], messages.at(-1)]).toMatchObject([
      { status: 400, stream_id: 'a' },
      { stream_id: 'b' },
    ]);
  });

  it('redacts the start of a value where the user interrupts', async () => {
    const { connect } = await startGateway(entrance);
    const openai = await connect(PATHS.realtime);
    const cut = JSON.stringify(realtime.answer(['Card ', '4929 1827 36']));
    openai.server.send(
      JSON.parse(
        cut
          .replace('response","status":"completed', 'response","status":"cancelled')
          .replaceAll('"completed"', '"incomplete"'),
      ),
    );
    const gemini = await connect(PATHS.live);
    gemini.server.send(live.answer(['Card ', '4929 1827 36']).slice(0, 2), {
      serverContent: { interrupted: true },
    });
    expect(realtime.textOf((await openai.client.until(realtime.isLast)).messages)).toBe('Card <CREDIT_CARD>');
    expect(openai.client.texts.join()).not.toContain('4929');
    expect(live.textOf((await gemini.client.until(3)).messages)).toBe('Card <CREDIT_CARD>');
  });

  it("empties the model's audio from a value on, and not for what the user has said", async () => {
    const { client, server } = await (await startGateway(entrance)).connect(PATHS.live);
    const audio = {
      serverContent: { modelTurn: { parts: [{ inlineData: { mimeType: 'audio/pcm', data: 'AAAA' } }] } },
    };
    const said = (key, text) => ({ serverContent: { [key]: { text } } });
    server.send(piecesOf(`Mine is ${SSN}`).map((text) => said('inputTranscription', text)));
    server.send(
      said('outputTranscription', 'Thank you. '),
      audio,
      said('outputTranscription', `It is ${SSN}.`),
      audio,
      live.answer([]),
    );
    const contents = (await client.until(live.isLast)).messages.map(({ serverContent }) => serverContent);
    expect(contents.map(({ inputTranscription }) => inputTranscription?.text ?? '').join('')).toBe(
      'Mine is <US_SSN>',
    );
    expect(contents.flatMap(({ modelTurn }) => modelTurn?.parts[0].inlineData.data ?? [])).toEqual([
      'AAAA',
      '',
    ]);
  });

  it('gives a call at once, though the words before it may go on as a value', async () => {
    const { client, server } = await (await startGateway(entrance)).connect(PATHS.live);
    server.send(
      { serverContent: { inputTranscription: { text: 'Order 4929 1827 36' } } },
      live.call('look', { id: 1 }),
    );
    expect(live.inputOf((await client.until(live.isLast)).messages)).toEqual({ id: 1 });
  });

  it("masks a session's settings, and restores the echo of an item", async () => {
    const { client, server } = await (await startGateway(entrance, MASK)).connect(PATHS.realtime);
    const tools = [{ type: 'mcp', server_label: 'crm', authorization: 'Bearer xK9mPq2vLw7zR4tY8uB3' }];
    const audio = { input: { transcription: { prompt: `Expect ${SSN}` } } };
    client.send(
      { type: 'session.update', session: { instructions: `Never say ${SSN}`, tools, audio } },
      realtime.result(JSON.stringify({ to: EMAIL })),
    );
    const [{ session }, { item }] = (await server.until(3)).messages;
    expect(server.texts.join()).not.toMatch(/7301|norvale/);
    expect(session.tools).toEqual(tools);
    server.send(
      { type: 'session.updated', session: { instructions: session.instructions } },
      { type: 'conversation.item.added', item },
    );
    expect((await client.until(2)).messages).toMatchObject([
      { session: { instructions: 'Never say <US_SSN>' } },
      { item: { output: JSON.stringify({ to: EMAIL }) } },
    ]);
  });

  describe('an unknown protocol', () => {
    it.each([
      ['JSON', (text) => ({ kind: 'chunk', text }), ({ messages }) => messages.map(({ text }) => text)],
      ['plain text', (text) => text, ({ texts }) => texts],
    ])('has its %s joined, and its last word released after a pause', async (_, wrap, read) => {
      const { client, server } = await (await startGateway(entrance, MASK)).connect('/chat');
      client.send(wrap(`I am\n${EMAIL}`));
      expect(read(await server.until(1))[0]).toMatch(/^I am\nEMAIL_ADDRESS_/);
      const pieces = piecesOf(`[1] For ${placeholderIn(server)} it is\n${SSN} today`, 5);
      server.send(pieces.map(wrap));
      await eventually(() => expect(read(client).join('')).toBe(`[1] For ${EMAIL} it is\n<US_SSN> today`));
    });

    it.each(['client', 'server'])(
      'is closed when the %s sends bytes, unless its path is allowed',
      async (side) => {
        const { connect, log } = await startGateway(entrance, { allowUnscanned: ['/sound'] });
        const other = side === 'client' ? 'server' : 'client';
        const bytes = Buffer.from(`\0${SSN}`);
        const [refused, allowed] = [await connect('/chat'), await connect('/sound')];
        refused[side].send(bytes);
        expect(await refused.client.closed).toEqual([1003, expect.stringContaining('allowUnscanned')]);
        expect(refused[other].texts).toEqual([]);
        expect(log).toEqual([expect.stringMatching(/^UNSCANNABLE/)]);
        allowed[side].send(bytes);
        expect((await allowed[other].until(1)).texts).toEqual([String(bytes)]);
      },
    );
  });

  describe('bad input', () => {
    it("closes the session for the server's broken JSON", async () => {
      const { client, server } = await (await startGateway(entrance)).connect(PATHS.responses);
      server.send(
        responses.answer(['It is 412-55-']).slice(0, 4),
        `{"type":"response.output_text.delta","delta":"7301`,
      );
      expect(await client.closed).toEqual([1007, "The upstream's message is broken JSON"]);
      expect(client.texts.join()).not.toMatch(/412|7301/);
      expect(client.messages.at(-1).type).toBe('response.failed');
      expect(await server.closed).toEqual([1001, '']);
    });

    it("refuses the client's broken JSON", async () => {
      const { client, server } = await (await startGateway(entrance, MASK)).connect(PATHS.responses);
      client.send(`{"input":"${SSN}`, responses.say('Hi'));
      expect((await client.until(1)).messages).toMatchObject([{ error: { code: 'MALFORMED_FRAME' } }]);
      expect((await server.until(1)).messages).toEqual(responses.say('Hi'));
    });

    it.each(['client', 'server'])(
      "closes the session for a message of the %s's past the limit",
      async (side) => {
        const { connect, log } = await startGateway(entrance, {
          ...MASK,
          scanner: { maxBufferBytes: 20_000, maxHoldBytes: 100 },
        });
        const ends = await connect(PATHS.responses);
        ends[side].send(responses.say('word '.repeat(5000)));
        expect((await ends.client.closed)[0]).toBe(1009);
        await ends.server.closed;
        expect([ends.client.texts, ends.server.texts]).toEqual([[], []]);
        expect(log).toEqual([expect.stringMatching(/^LIMIT_EXCEEDED/)]);
      },
    );

    it('reads the server no faster than the client reads, and loses nothing', async () => {
      const { client, server } = await (await startGateway(entrance)).connect(PATHS.realtime);
      client.socket.pause();
      const message = { type: 'rate_limits.updated', note: 'word '.repeat(20_000) };
      for (let count = 0; count < 400; count++) server.send(message);
      await sleep(700);
      expect(server.socket.bufferedAmount).toBeGreaterThan(10e6);
      client.socket.resume();
      await client.until(400);
    });

    it("restores the server's reason for a close, and masks the client's", async () => {
      const { connect } = await startGateway(entrance, MASK);
      const [first, second] = [await connect(PATHS.live), await connect(PATHS.live)];
      first.client.send(live.say(`I am ${EMAIL}`));
      first.server.socket.close(4001, `No user ${placeholderIn(await first.server.until(1))}`);
      second.client.send(live.say('password: Tr4vel9Kite'));
      second.client.socket.close(4002, 'Tr4vel9Kite failed');
      expect(await first.client.closed).toEqual([4001, `No user ${EMAIL}`]);
      expect(await second.server.closed).toEqual([
        4002,
        `${placeholderIn(second.server, 'PASSWORD')} failed`,
      ]);
    });

    it('drops the reason for a close if that has a blocking value', async () => {
      const { connect } = await startGateway(entrance, { ...MASK, ...BLOCKING });
      const [first, second] = [await connect(PATHS.live), await connect(PATHS.live)];
      first.server.socket.close(4001, `Bad input ${SSN}`);
      second.client.socket.close(4002, `I am ${SSN}`);
      expect([await first.client.closed, await second.server.closed]).toEqual([
        [4001, ''],
        [4002, ''],
      ]);
    });

    it('passes close codes on, with no value in their reasons', async () => {
      const { connect } = await startGateway(entrance, MASK);
      const [first, second] = [await connect(PATHS.live), await connect(PATHS.live)];
      first.server.socket.close(4001, `Bad input ${SSN}`);
      second.client.send(live.say('Bye'));
      second.client.socket.close(4002, `I am ${EMAIL}`);
      expect(await first.client.closed).toEqual([4001, 'Bad input <US_SSN>']);
      expect(await second.server.closed).toEqual([
        4002,
        expect.stringMatching(/^I am EMAIL_ADDRESS_\w{12}$/),
      ]);
      expect(second.server.messages).toEqual(live.say('Bye'));
    });
  });

  it('changes nothing in shadow mode, and says what it would have done', async () => {
    const { connect, log, reports } = await startGateway(entrance, { ...MASK, ...BLOCKING, shadow: true });
    const ends = await connect(PATHS.realtime);
    const [sent, answer] = [realtime.say(`I am ${EMAIL}`), realtime.answer(piecesOf(`It is ${SSN} now`))];
    expect(await turn(ends, realtime, sent, answer)).toEqual(answer);
    ends.server.send(Buffer.from([0]), 'still here');
    await ends.client.until(answer.length + 2);
    expect(ends.server.messages).toEqual(sent);
    if (entrance === 'proxy')
      return eventually(() => expect(log.join()).toMatch(/BLOCKED \(shadow\).*UNSCANNABLE \(shadow\)/));
    await eventually(() => expect(reports.map(({ state }) => state)).toEqual(['blocked', 'failed']));
    expect(reports[0]).toMatchObject({
      shadow: true,
      findings: [{ direction: 'request' }, { direction: 'response' }],
    });
  });
});

describe('reports', () => {
  it("are one for each response, with its own request's findings", async () => {
    const { connect, reports } = await startGateway('library', MASK);
    const { client, server } = await connect(PATHS.responses);
    client.send(responses.say(EMAIL, { stream_id: 'a' }), responses.say(`SSN ${SSN}`, { stream_id: 'b' }));
    await server.until(2);
    server.send(
      responses.answer(['Hi'], 'resp_b', { stream_id: 'b' }),
      responses.answer(['Hi'], 'resp_a', { stream_id: 'a' }),
    );
    await eventually(() =>
      expect(reports).toMatchObject([
        {
          requestId: 'resp_b',
          format: 'openai-responses',
          findings: [{ entity: 'US_SSN', direction: 'request' }],
        },
        { requestId: 'resp_a', findings: [{ entity: 'EMAIL_ADDRESS' }] },
      ]),
    );
  });

  it("count the user's audio, and have the findings of a transcript that outlasts the response", async () => {
    const { connect, reports } = await startGateway('library', MASK);
    const ends = await connect(PATHS.realtime);
    const heard = (stage, fields) => ({
      type: `conversation.item.input_audio_transcription.${stage}`,
      item_id: 'u',
      ...fields,
    });
    const sound = { type: 'input_audio_buffer.append', audio: 'AAAA' };
    await turn(
      ends,
      realtime,
      [sound, sound],
      [heard('delta', { delta: 'It is 412-55' }), ...realtime.answer(['Hi.'])],
    );
    ends.server.send(heard('delta', { delta: '-7301' }), heard('completed', { transcript: `It is ${SSN}` }));
    await eventually(() =>
      expect(reports).toMatchObject([
        { counts: { audioFrames: 2 }, findings: [{ entity: 'US_SSN', count: 1 }] },
      ]),
    );
    expect(ends.server.messages).toEqual([sound, sound]);
    expect(ends.client.texts.join()).not.toMatch(/412|7301/);
  });
});

describe('history', () => {
  it('goes on in another socket, from a store that has each value once', async () => {
    const memory = new MemoryStore();
    let stored = 0;
    const store = {
      get: (name) => memory.get(name),
      set(name, value, ttl) {
        stored += value.length;
        return memory.set(name, value, ttl);
      },
    };
    const { connect } = await startGateway('library', { mask: { key: KEY, store } });
    const first = await connect(PATHS.responses);
    const sizes = [];
    for (let at = 1; at <= 60; at++) {
      const more = { store: true, previous_response_id: at > 1 ? `resp_${at - 1}` : undefined };
      const before = stored;
      await turn(
        first,
        responses,
        responses.say(`user${at}@norvale.com`, more),
        responses.answer(['Ok.'], `resp_${at}`),
      );
      sizes.push(stored - before);
    }
    expect(sizes[59]).toBeLessThan(1.1 * sizes[29]);
    const answer = responses.answer([placeholderIn(first.server)], 'resp_x');
    const got = await turn(
      await connect(PATHS.responses),
      responses,
      responses.say('Who?', { previous_response_id: 'resp_60' }),
      answer,
    );
    expect(responses.textOf(got)).toBe('user1@norvale.com');
  });

  it("goes on in Gemini's resumed session", async () => {
    const { connect } = await startGateway('proxy', MASK);
    const first = await connect(PATHS.live);
    const update = { sessionResumptionUpdate: { newHandle: 'handle-1', resumable: true } };
    await turn(first, live, live.say(`I am ${EMAIL}`), [update, ...live.answer(['Ok.'])]);
    const setup = { setup: { model: 'm', session_resumption: { handle: 'handle-1' } } };
    const got = await turn(
      await connect(PATHS.live),
      live,
      [setup],
      live.answer([placeholderIn(first.server)]),
    );
    expect(live.textOf(got)).toBe(EMAIL);
  });
});

describe("Gemini's turns", () => {
  const said = (text) => ({ serverContent: { outputTranscription: { text } } });
  const heard = (text) => ({ serverContent: { inputTranscription: { text } } });
  const [call, done] = [live.call('run', {}), live.answer([])];
  const textIn = ({ messages }, key) =>
    messages.map(({ serverContent }) => serverContent?.[key]?.text ?? '').join('');
  async function open(settings = {}) {
    const gateway = await startGateway('library', settings);
    return { ...gateway, ...(await gateway.connect(PATHS.live)) };
  }

  it('go on after a call that comes within a value', async () => {
    const { client, server } = await open();
    server.send(said('card 4111 1111 1111'), call, said(' 1111 ok.'), done);
    expect(textIn(await client.until(5), 'outputTranscription')).toBe('card <CREDIT_CARD> ok.');
  });

  it('are moderated across a call', async () => {
    const { client, server } = await open({ moderation: flagging('forbidden slime') });
    server.send(said('add forbidden'), call, said(' slime now.'), done);
    await client.until(({ serverContent }) => serverContent?.turnComplete);
    expect(client.texts.join()).not.toContain('slime');
  });

  it('end whole at a call that the model waits for', async () => {
    const { client, server, reports } = await open();
    server.send(said('Looking up order 41112222'), call);
    expect(textIn(await client.until(2), 'outputTranscription')).toBe('Looking up order 41112222');
    await eventually(() => expect(reports).toMatchObject([{ state: 'ended', findings: [], counts: {} }]));
    expect(reports[0].counts).toEqual({});
  });

  it('restore the values of a result that comes at once', async () => {
    const { client, server } = await open(MASK);
    client.send(live.say('Hi'));
    await server.until(1);
    server.send(said('One'), said(' moment'), call);
    await client.until(3);
    client.send(live.result(EMAIL));
    await server.until(2);
    server.send(piecesOf(`, it is ${placeholderIn(server)}.`).map(said), done);
    await client.until(({ serverContent }) => serverContent?.turnComplete);
    expect(textIn(client, 'outputTranscription')).toBe(`One moment, it is ${EMAIL}.`);
  });

  it.each([
    ['an interruption', [said('So'), { serverContent: { interrupted: true } }, done[1]]],
    ['a call', call],
    ['a whole turn', live.answer(['Go on.'])],
  ])("do not end the user's value at %s", async (_, between) => {
    const { client, server } = await open();
    server.send(heard('card 4111'), between, heard(' 1111 1111 1111 ok.'));
    await client.until((message) => JSON.stringify(message).includes('ok.'));
    expect(textIn(client, 'inputTranscription')).toBe('card 4111<CREDIT_CARD> ok.');
  });

  it('hide the rest of a value that the user says while the model speaks', async () => {
    const { client, server } = await open();
    for (const group of ['card 4929', ' 1827', ' 3645', ' 5466', ' ok.'])
      server.send(heard(group), said('Well. '));
    await client.until((message) => JSON.stringify(message).includes('ok.'));
    expect(textIn(client, 'inputTranscription')).toMatch(/^card 4929(?: ?<CREDIT_CARD>)+ ok\.$/);
  });

  it("let the user's last word go first, and file it with the answer", async () => {
    const { client, server, reports } = await open();
    const messages = [heard('SSN'), heard(' hello'), ...live.answer(['Hi.'])];
    server.send(messages);
    expect((await client.until(5)).messages).toEqual(messages);
    await eventually(() => expect(reports).toHaveLength(1));
    expect(reports[0].counts).toEqual({});
  });
});

describe('a pause well into a value', () => {
  const heard = (text) => ({ serverContent: { inputTranscription: { text } } });
  const heardIn = ({ messages }) =>
    messages.map(({ serverContent }) => serverContent.inputTranscription?.text ?? '').join('');
  const open = async (path) => (await startGateway('library')).connect(path);

  it.each([
    [' is late.', 'Order 4929 1827 is late.'],
    [' 3645 5466 is late.', 'Order <CREDIT_CARD> is late.'],
    [undefined, 'Order <CREDIT_CARD>'],
  ])('waits for %j in an unknown protocol', async (rest, text) => {
    const { client, server } = await open('/chat');
    server.send(['Order', ' 49', '29', ' 18', '27'].map((text) => ({ text })));
    await sleep(900);
    if (rest) server.send({ text: rest });
    expect((await client.until(rest ? 6 : 5)).messages.map(({ text }) => text).join('')).toBe(text);
  });

  it.each([
    [[{ text: 'Order 4929 1827' }, { over: true }], '<CREDIT_CARD>'],
    [[{ message: 'Order 4929 1827' }], '<CREDIT_CARD>'],
    [[{ text: 'Order 4929 1827', done: true }], '4929 1827'],
    [[{ text: 'Order 4929 1827' }, { type: 'done' }], '4929 1827'],
    [[{ text: 'Order 4929 1827' }, { finish_reason: 'stop' }], '4929 1827'],
    [[{ text: 'Order 4929 1827' }, { finish_reason: 'length' }], '<CREDIT_CARD>'],
    [[{ order: '49291827' }], '49291827'],
  ])('does not keep back what may end a turn, and heeds what that says, in %j', async (messages, shown) => {
    const { client, server } = await open('/chat');
    server.send(messages);
    await Promise.race([client.until(messages.length), sleep(3000)]);
    expect(client.texts).toHaveLength(messages.length);
    expect(client.texts[0]).toContain(shown);
  });

  it("waits in the user's speech, while the model's passes", async () => {
    const { client, server } = await open(PATHS.live);
    server.send(heard('Order 4929 1827'), live.answer(['Yes? '])[0]);
    await client.until((message) => live.textOf([message]) === 'Yes? ');
    await sleep(2200);
    server.send(heard(' is late.'));
    expect(heardIn(await client.until(3))).toBe('Order 4929 1827 is late.');
  });

  it("is over before the model's turn is", async () => {
    const { client, server } = await open(PATHS.live);
    server.send(heard('Card 4929 1827'), live.answer(['Yes?']));
    expect(heardIn(await client.until(live.isLast))).toBe('Card <CREDIT_CARD>');
  });
});

it('closes an unknown protocol that is refused, though no more comes', async () => {
  const { client, server } = await (await startGateway('proxy', { unknown: 'fail' })).connect('/other');
  server.send({ text: 'hi there.' });
  expect([await client.closed, client.texts]).toEqual([[1011, expect.stringContaining('format')], []]);
});

it("reports a client's message that is refused", async () => {
  const { connect, reports } = await startGateway('library', MASK);
  (await connect(PATHS.realtime)).client.send('{"type":');
  await eventually(() =>
    expect(reports).toMatchObject([{ state: 'failed', error: { code: 'MALFORMED_FRAME' } }]),
  );
});

it("masks a value in the name of a schema's property, and restores it in the call", async () => {
  const { client, server } = await (await startGateway('library', MASK)).connect(PATHS.responses);
  const parameters = {
    type: 'object',
    properties: { [EMAIL]: { type: 'boolean' }, to: {} },
    required: [EMAIL, 'to'],
  };
  client.send(responses.say('Hi', { tools: [{ type: 'function', name: 'run', parameters }] }));
  const name = placeholderIn(await server.until(1));
  expect(server.texts[0]).toContain(JSON.stringify(parameters).replaceAll(EMAIL, name));
  server.send(responses.call('run', { [name]: true }));
  expect(responses.inputOf((await client.until(responses.isLast)).messages)).toEqual({ [EMAIL]: true });
});
