import { once } from 'node:events';
import { connect } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { OpenAIRealtimeWS } from 'openai/realtime/ws';
import { ResponsesWS } from 'openai/resources/responses/ws';
import { expect, it, onTestFinished } from 'vitest';
import { certificateFor, hasOpenssl } from '../support/certificate.js';
import { KEY, piecesOf, placeholderIn, SCRIPTS, startSocketServer, watch } from '../support/sockets.js';
import { latch, startRoute } from '../support/upstream.js';
import { SSN } from '../support/wire.js';

const EMAIL = 'ana@norvale.com';
const QUESTION = `Look up ${EMAIL}`;
const RESULT = `Her SSN is ${SSN}`;
const ANSWER = `${EMAIL} has ${SSN}.`;

/** A model that calls a tool with the address that it is given, and then repeats the result. */
async function startModel(script, asksForAnswer) {
  const ends = [];
  const upstream = await startSocketServer((socket) => {
    const end = watch(socket);
    let turn = 0;
    ends.push(end);
    socket.on('message', (data) => {
      const message = JSON.parse(data);
      if (message.setup) end.send(Buffer.from('{"setupComplete":{}}'));
      if (!asksForAnswer(message)) return;
      const email = placeholderIn(end);
      const answer = () => script.answer(piecesOf(`${email} has ${placeholderIn(end, 'US_SSN')}.`));
      end.send(turn++ === 0 ? script.call('look', { email }) : answer());
    });
  });
  const log = [];
  const proxy = await startRoute({}, { upstream: upstream.url, mask: { key: KEY } }, (line) =>
    log.push(line),
  );
  onTestFinished(async () => {
    await proxy.drain();
    expect(ends[0].texts.join()).not.toMatch(/norvale|7301/);
    expect(log.filter((line) => !line.includes('shutting down'))).toEqual([]);
  });
  return proxy.url;
}

/** OpenAI's Realtime client speaks only TLS. */
async function behindTls(url) {
  const { cert, key } = certificateFor('IP:127.0.0.1');
  const server = createTlsServer({ cert, key }, (socket) => {
    const plain = connect(Number(new URL(url).port), '127.0.0.1');
    plain
      .on('error', () => {})
      .pipe(socket.on('error', () => {}))
      .pipe(plain);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { baseURL: `https://127.0.0.1:${server.address().port}/v1`, ca: cert };
}

const isCreate = ({ type }) => type === 'response.create';

it.skipIf(!hasOpenssl)("OpenAI's Responses socket holds a session with a call", async () => {
  const { baseURL, ca } = await behindTls(await startModel(SCRIPTS.responses, isCreate));
  const socket = new ResponsesWS(new OpenAI({ apiKey: 'dummy', baseURL }), { ca });
  const ask = async (request) => {
    socket.send({ type: 'response.create', model: 'm', store: false, ...request });
    return (await socket.emitted('response.completed')).response;
  };
  const { id, output } = await ask({ input: QUESTION });
  expect(JSON.parse(output[0].arguments)).toEqual({ email: EMAIL });
  const input = [{ type: 'function_call_output', call_id: output[0].call_id, output: RESULT }];
  expect((await ask({ previous_response_id: id, input })).output[0].content[0].text).toBe(ANSWER);
  socket.close();
});

it.skipIf(!hasOpenssl)("OpenAI's Realtime socket holds a session with a call", async () => {
  const { baseURL, ca } = await behindTls(await startModel(SCRIPTS.realtime, isCreate));
  const socket = new OpenAIRealtimeWS(
    { model: 'm', options: { ca } },
    new OpenAI({ apiKey: 'dummy', baseURL }),
  );
  await once(socket.socket, 'open');
  const ask = async (messages) => {
    for (const message of messages) socket.send(message);
    return (await socket.emitted('response.done')).response.output[0];
  };
  expect(JSON.parse((await ask(SCRIPTS.realtime.say(QUESTION))).arguments)).toEqual({ email: EMAIL });
  expect((await ask(SCRIPTS.realtime.result(RESULT))).content[0].text).toBe(ANSWER);
  socket.close();
});

it("Google's Live client holds a session with a call", async () => {
  const baseUrl = await startModel(SCRIPTS.live, (message) => message.clientContent ?? message.toolResponse);
  const [call, done] = [latch(), latch()];
  let text = '';
  const onmessage = (message) => {
    text += message.text ?? '';
    if (message.toolCall) call.open(message.toolCall.functionCalls[0]);
    if (message.serverContent?.turnComplete) done.open();
  };
  const { live } = new GoogleGenAI({ apiKey: 'dummy', httpOptions: { baseUrl } });
  const session = await live.connect({ model: 'm', callbacks: { onmessage } });
  session.sendClientContent({ turns: QUESTION });
  const { id, name, args } = await call.opened;
  expect(args).toEqual({ email: EMAIL });
  session.sendToolResponse({ functionResponses: { id, name, response: { output: RESULT } } });
  await done.opened;
  expect(text).toBe(ANSWER);
  session.close();
});
