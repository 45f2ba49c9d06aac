import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { createScanner, createSocketRelay } from '../../src/index.js';
import { createModerator } from '../../src/moderation/index.js';
import { eventually, startRoute } from './upstream.js';

export const KEY = 'a made-up key for sockets';
export const PATHS = {
  responses: '/v1/responses',
  realtime: '/v1/realtime?model=m',
  live: '/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent',
};

/** A socket that keeps what it gets. */
export function watch(socket) {
  const end = {
    socket,
    texts: [] as string[],
    binary: [] as boolean[],
    closed: new Promise((resolve) => socket.on('close', (code, reason) => resolve([code, String(reason)]))),
    get messages() {
      return end.texts.map((text) => JSON.parse(text));
    },
    send(...messages) {
      for (const message of messages.flat())
        socket.send(
          typeof message === 'string' || Buffer.isBuffer(message) ? message : JSON.stringify(message),
        );
    },
    async until(test) {
      const has = () => (typeof test === 'number' ? end.texts.length >= test : end.messages.some(test));
      while (!has()) await once(socket, 'message', { signal: AbortSignal.timeout(10_000) });
      return end;
    },
  };
  socket.on('error', () => {});
  socket.on('message', (data, isBinary) => {
    end.texts.push(String(data));
    end.binary.push(isBinary);
  });
  return end;
}

export const ofType = (type) => (message) => message.type === type;

export async function startSocketServer(onSocket, options = {}, server = createServer()) {
  const sockets = new WebSocketServer({ server, ...options }).on('connection', onSocket);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets.clients) socket.terminate();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, sockets };
}

const ENTRANCES = {
  async proxy(upstream, { scanner = {}, moderation, ...settings }, { log, reports }) {
    const proxy = await startRoute(scanner, { upstream, ...settings }, (line) => log.push(line), moderation);
    onTestFinished(() => proxy.drain());
    return { ...proxy, reports };
  },
  library(upstream, { scanner = {}, moderation, ...settings }, { log, reports }) {
    const relay = createSocketRelay(createScanner(scanner), {
      moderator: moderation && createModerator(moderation),
      onStop: ({ code, message }) => log.push(`${code}: ${message}`),
      onReport: (report) => reports.push(report),
      ...settings,
    });
    return startSocketServer((client, request) =>
      relay(client, new WebSocket(upstream + request.url), request),
    );
  },
};

export const ENTRANCE_NAMES = Object.keys(ENTRANCES);

/** An upstream, with the proxy or a gateway of the library's before it. `connect` gives both ends of a session. */
export async function startGateway(entrance, settings = {}, serverOptions = {}) {
  const accepted = [];
  const upstream = await startSocketServer(
    (socket, request) => accepted.push(Object.assign(watch(socket), { request })),
    serverOptions,
  );
  const seen = { log: [] as string[], reports: [] };
  const gateway = await ENTRANCES[entrance](upstream.url, settings, seen);
  async function connect(path, protocols = [], options = {}) {
    const client = watch(new WebSocket(gateway.url + path, protocols, options));
    onTestFinished(() => client.socket.terminate());
    await once(client.socket, 'open');
    await eventually(() => expect(accepted).not.toEqual([]));
    return { client, server: accepted.shift() };
  }
  return { ...seen, gateway, upstream, url: gateway.url, connect };
}

/** Sends the client's messages, and then the server's, and gives what the client got of those. */
export async function turn({ client, server }, script, sent, answer) {
  const before = server.texts.length;
  client.texts.length = 0;
  client.send(sent);
  await server.until(before + sent.length);
  server.send(typeof answer === 'function' ? answer() : answer);
  return (await client.until(script.isLast)).messages;
}

/** Each protocol's messages, for a user's text, for an answer in pieces, and for a call and its result. */
export const SCRIPTS = {
  responses: {
    say: (text, more = {}) => [{ type: 'response.create', model: 'm', store: false, input: text, ...more }],
    answer(pieces, id = 'resp_1', lane = {}) {
      const text = pieces.join('');
      const place = { item_id: `msg_${id}`, output_index: 0, content_index: 0 };
      const item = (content, status) => ({
        id: place.item_id,
        type: 'message',
        role: 'assistant',
        status,
        content,
      });
      const done = item([{ type: 'output_text', text, annotations: [] }], 'completed');
      return [
        { type: 'response.created', response: { id, object: 'response', status: 'in_progress', output: [] } },
        { type: 'response.output_item.added', output_index: 0, item: item([], 'in_progress') },
        {
          type: 'response.content_part.added',
          ...place,
          part: { type: 'output_text', text: '', annotations: [] },
        },
        ...pieces.map((delta) => ({ type: 'response.output_text.delta', ...place, delta })),
        { type: 'response.output_text.done', ...place, text },
        { type: 'response.output_item.done', output_index: 0, item: done },
        {
          type: 'response.completed',
          response: { id, object: 'response', status: 'completed', output: [done] },
        },
      ].map((event, at) => ({ ...event, sequence_number: at, ...lane }));
    },
    call(name, input, id = 'resp_c') {
      const item = {
        id: 'fc_1',
        type: 'function_call',
        call_id: 'call_1',
        name,
        arguments: JSON.stringify(input),
      };
      const place = { item_id: item.id, output_index: 0 };
      return [
        { type: 'response.created', response: { id, object: 'response', status: 'in_progress', output: [] } },
        { type: 'response.output_item.added', output_index: 0, item: { ...item, arguments: '' } },
        ...item.arguments
          .match(/.{1,5}/g)
          .map((delta) => ({ type: 'response.function_call_arguments.delta', ...place, delta })),
        { type: 'response.function_call_arguments.done', ...place, arguments: item.arguments },
        { type: 'response.output_item.done', output_index: 0, item },
        {
          type: 'response.completed',
          response: { id, object: 'response', status: 'completed', output: [item] },
        },
      ];
    },
    result: (output) =>
      SCRIPTS.responses.say([{ type: 'function_call_output', call_id: 'call_1', output }], {
        previous_response_id: 'resp_c',
      }),
    goOn: { previous_response_id: 'resp_1' },
    textOf: (messages) =>
      messages
        .filter(ofType('response.output_text.delta'))
        .map(({ delta }) => delta)
        .join(''),
    inputOf: (messages) =>
      JSON.parse(messages.find(ofType('response.function_call_arguments.done')).arguments),
    isLast: ({ type }) => /^response\.(completed|incomplete|failed)$/.test(type),
  },
  realtime: {
    say: (text) => [
      {
        type: 'conversation.item.create',
        event_id: 'mine',
        item: { type: 'message', role: 'user', content: [{ type: 'input_text', text }] },
      },
      { type: 'response.create' },
    ],
    answer(pieces, id = 'resp_1') {
      const text = pieces.join('');
      const place = { response_id: id, item_id: `item_${id}`, output_index: 0, content_index: 0 };
      const item = (content, status) => ({
        id: place.item_id,
        type: 'message',
        role: 'assistant',
        status,
        content,
      });
      const done = item([{ type: 'output_text', text }], 'completed');
      return [
        {
          type: 'response.created',
          response: { id, object: 'realtime.response', status: 'in_progress', output: [] },
        },
        {
          type: 'response.output_item.added',
          response_id: id,
          output_index: 0,
          item: item([], 'in_progress'),
        },
        { type: 'response.content_part.added', ...place, part: { type: 'text', text: '' } },
        ...pieces.map((delta) => ({ type: 'response.output_text.delta', ...place, delta })),
        { type: 'response.output_text.done', ...place, text },
        { type: 'conversation.item.done', item: done },
        {
          type: 'response.done',
          response: { id, object: 'realtime.response', status: 'completed', output: [done] },
        },
      ].map((event, at) => ({ type: event.type, event_id: `event_${id}x${at}`, ...event }));
    },
    call: (name, input, id = 'resp_c') =>
      SCRIPTS.responses
        .call(name, input, id)
        .map((event) =>
          event.response
            ? { ...event, type: event.type.replace('completed', 'done') }
            : { ...event, response_id: id, call_id: 'call_1', name },
        ),
    result: (output) => [
      { type: 'conversation.item.create', item: { type: 'function_call_output', call_id: 'call_1', output } },
      { type: 'response.create' },
    ],
    textOf: (messages) => SCRIPTS.responses.textOf(messages),
    inputOf: (messages) => SCRIPTS.responses.inputOf(messages),
    isLast: ofType('response.done'),
  },
  live: {
    say: (text) => [{ clientContent: { turns: [{ role: 'user', parts: [{ text }] }], turnComplete: true } }],
    answer: (pieces) => [
      ...pieces.map((text) => ({ serverContent: { modelTurn: { parts: [{ text }] } } })),
      { serverContent: { generationComplete: true } },
      { serverContent: { turnComplete: true }, usageMetadata: { totalTokenCount: 9 } },
    ],
    call: (name, args) => [{ toolCall: { functionCalls: [{ id: 'call_1', name, args }] } }],
    result: (output) => [
      { toolResponse: { functionResponses: [{ id: 'call_1', name: 'run', response: { output } }] } },
    ],
    textOf: (messages) =>
      messages.map(({ serverContent }) => serverContent?.modelTurn?.parts[0].text ?? '').join(''),
    inputOf: (messages) => messages.find(({ toolCall }) => toolCall).toolCall.functionCalls[0].args,
    isLast: ({ serverContent, toolCall }) => serverContent?.turnComplete ?? toolCall,
  },
};

export const piecesOf = (text, size = 4) => text.match(new RegExp(`[^]{1,${size}}`, 'gu'));
export const placeholderIn = (end, entity = 'EMAIL_ADDRESS') =>
  new RegExp(`${entity}_[a-z\\d]{12}`).exec(end.texts.join())[0];
