// A socket's message beside the same event as an SSE frame, and the memory of a long session. Both go through an
// exchange, as in the adapters and the proxy, and neither through a network.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { DISCARD } from '../dist/core/stage.js';
import { Exchange } from '../dist/exchange/exchange.js';
import { Policy } from '../dist/exchange/policy.js';
import { SocketSession } from '../dist/exchange/socket/session.js';
import { createScanner } from '../dist/index.js';
import { againstTarget, measure, printTable } from './measure.mjs';
import { modelAnswers, slices } from './samples.mjs';

const MESSAGES = 100_000;

function responsesEvents(text, id) {
  const place = {
    item_id: `msg_68b1f0c2a9d48190b7e3c5d6f7a8b9c0d1e2f3a4b5c6${id}`,
    output_index: 0,
    content_index: 0,
  };
  const item = {
    id: place.item_id,
    type: 'message',
    role: 'assistant',
    content: [{ type: 'output_text', text }],
  };
  const response = { id: `resp_68b1f0c2a9d48190b7e3c5d6f7a8b9c0d1e2f3a4b5c6${id}`, object: 'response' };
  return [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [] } },
    { type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } },
    ...slices(text, 4).map((delta) => ({ type: 'response.output_text.delta', ...place, delta })),
    { type: 'response.output_text.done', ...place, text },
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: { ...response, status: 'completed', output: [item] } },
  ].map((event, at) => ({ ...event, sequence_number: at }));
}

const realtimeEvents = (text, id) =>
  responsesEvents(text, id).map(({ type, sequence_number, ...event }) => ({
    type: type.replace('completed', 'done'),
    event_id: `event_E6U11sxBUSqysB6D0${1000 + sequence_number}`,
    ...(!event.response && { response_id: `resp_E6U11sxBUSqysB6D0${id}` }),
    ...event,
    ...(event.response && { response: { ...event.response, id: `resp_E6U11sxBUSqysB6D0${id}` } }),
  }));

const geminiContents = (text) => slices(text, 24).map((piece) => ({ parts: [{ text: piece }] }));

const PROTOCOLS = {
  Responses: { path: '/v1/responses', messages: responsesEvents, frames: responsesEvents },
  Realtime: { path: '/v1/realtime', messages: realtimeEvents, frames: responsesEvents },
  'Gemini Live': {
    path: '/ws/Service.BidiGenerateContent',
    messages: (text) => [
      ...geminiContents(text).map((modelTurn) => ({ serverContent: { modelTurn } })),
      { serverContent: { turnComplete: true } },
    ],
    frames: (text) => [
      ...geminiContents(text).map((content) => ({ candidates: [{ content }] })),
      { candidates: [{ finishReason: 'STOP' }] },
    ],
  },
};

const asMessage = (event) => Buffer.from(JSON.stringify(event));
const asFrame = (event) =>
  Buffer.from(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);

async function openSession(policy, path) {
  const session = new SocketSession(policy, { path });
  const seen = { count: 0 };
  const peer = {
    send: () => seen.count++,
    close(code, reason) {
      throw new Error(`Closed with ${code}: ${reason}`);
    },
  };
  session.start({ client: peer, server: peer, onMoved() {} }, session.opening.forward(undefined));
  while (session.serverBacklog > 0) await nextTurn();
  return { session, seen };
}

async function timeRow(name, { path, messages, frames }, scanner, texts) {
  const policy = Policy.of('createSocketRelay', scanner, {});
  const { session, seen } = await openSession(policy, path);
  const sent = texts.flatMap((text, at) => messages(text, 1000 + at).map(asMessage));
  const streams = texts.map((text, at) => frames(text, 1000 + at).map(asFrame));
  const { socket, sse } = measure(
    {
      socket() {
        seen.count = 0;
        for (const message of sent) session.serverSent(message, false);
        if (seen.count !== sent.length) throw new Error('Messages are missing');
        return sent.length;
      },
      sse() {
        for (const stream of streams) {
          const stage = new Exchange(policy).stream(DISCARD);
          for (const frame of stream) stage.push(frame);
          stage.end();
        }
        return sent.length;
      },
    },
    { warmUpMs: 1500, durationMs: 1500 },
  );
  return {
    protocol: name,
    'µs a message': socket.median,
    'µs a frame': sse.median,
    ratio: againstTarget(socket.median / sse.median, '≤', 1.2),
  };
}

/** Each turn has a masked question, some of the user's audio, its echo and an answer. */
async function memoryRow(scanner, texts) {
  const policy = Policy.of('createSocketRelay', scanner, {
    mask: { key: 'a key for the benchmark alone' },
    onReport() {},
  });
  const { session, seen } = await openSession(policy, PROTOCOLS.Realtime.path);
  const audio = asMessage({
    type: 'input_audio_buffer.append',
    audio: Buffer.alloc(4800, 7).toString('base64'),
  });
  let turn = 0;
  async function memoryAfter(count) {
    for (; seen.count < count; turn++) {
      const item = {
        id: `item_${turn}`,
        type: 'message',
        role: 'user',
        content: [{ type: 'input_text', text: `Mail ana@norvale.com about case ${turn}` }],
      };
      for (let piece = 0; piece < 10; piece++) session.clientSent(audio, false);
      session.clientSent(asMessage({ type: 'conversation.item.create', item }), false);
      while (session.clientBacklog > 0) await nextTurn();
      const events = [
        { type: 'conversation.item.added', item },
        ...realtimeEvents(texts[turn % texts.length].slice(0, 200), turn),
      ];
      for (const event of events) session.serverSent(asMessage(event), false);
    }
    for (let round = 0; round < 3; round++) await nextTurn().then(() => globalThis.gc());
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / 2 ** 20;
  }
  const [early, late] = [await memoryAfter(MESSAGES / 5), await memoryAfter(MESSAGES)];
  return {
    'MiB after 20,000 messages': early,
    'after 100,000': late,
    ratio: againstTarget(late / early, '≤', 1.1),
  };
}

export async function socketRows({ corpusDir } = {}) {
  const scanner = createScanner();
  const texts = modelAnswers(corpusDir)
    .slice(0, 100)
    .map((text) => text.toWellFormed());
  const rows = [];
  for (const [name, protocol] of Object.entries(PROTOCOLS))
    rows.push(await timeRow(name, protocol, scanner, texts));
  printTable("A server's message beside an SSE frame, on model answers", rows);
  printTable('One Realtime session with mask, heap and native memory', [await memoryRow(scanner, texts)]);
}
