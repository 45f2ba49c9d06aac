import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import { addon } from '../../src/native.js';
import { startProxy } from '../../src/proxy/index.js';

export const SSE = { 'content-type': 'text/event-stream' };
export const JSON_TYPE = { 'content-type': 'application/json' };

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

/** A loopback server that lasts for the current test. It keeps its requests and its open sockets. */
export async function startUpstream(handler) {
  const requests = [];
  const sockets = new Set();
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const seen = { method, url, headers, body: '', isCancelled: false, isFinished: false };
    requests.push(seen);
    response.on('close', () => {
      seen.isFinished = response.writableFinished;
      seen.isCancelled = !response.writableFinished;
    });
    incoming.on('data', (chunk) => {
      seen.body += chunk;
    });
    incoming.on('end', () => handler(response, seen));
  });
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, sockets, close };
}

export const respond =
  (body, headers = {}, status = 200) =>
  (response) =>
    response.writeHead(status, headers).end(body);

/** Sends the start of a body, and never the rest. */
export const stall =
  (start, headers: object = SSE, status = 200) =>
  (response) =>
    response.writeHead(status, headers).write(start);

/** Replays a recording one frame at a time. The last frame also waits for `gate`. */
export const replay =
  (recording, { paceMs = 0, headers = SSE as object, gate = undefined as unknown } = {}) =>
  async (response) => {
    const frames = String(recording).split(/(?<=\n\r?\n|\}\n(?=\{))/);
    response.writeHead(200, headers);
    for (const frame of frames.slice(0, -1)) {
      if (response.destroyed) return;
      response.write(frame);
      await sleep(paceMs);
    }
    await gate;
    response.end(frames.at(-1));
  };

/** A promise that the test resolves itself. */
export function latch() {
  let open = (_?: unknown) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A proxy in this process, with one route for all paths. */
export function startRoute(
  scanner,
  { port = 0, drainMs = 0, metrics = true, audit = undefined, ...route },
  log,
  moderation?,
) {
  return startProxy(
    { port, drainMs, metrics, audit, routes: [{ prefix: '', scanner, moderation, ...route }] },
    log,
  );
}

/** An upstream and a proxy before it, in this process, so that a test can count native state. */
export async function startPair(handler, { scanner = {}, basePath = '', ...settings } = {}) {
  const upstream = await startUpstream(handler);
  const log: string[] = [];
  const proxy = await startRoute(scanner, { upstream: upstream.url + basePath, ...settings }, (line) =>
    log.push(line),
  );
  onTestFinished(() => proxy.drain());
  return { upstream, proxy, log, url: proxy.url };
}

/** Sends a request as it is written, which `fetch` would not, and resolves at the response's headers. */
export async function open(url, { body, ...options } = {}) {
  // A reset after the headers fails the response, and must not be an uncaught error of the request too.
  const outgoing = request(url, { agent: false, ...options }).on('error', () => {});
  const [response] = await once(outgoing.end(body), 'response');
  return response;
}

export async function send(url, options?) {
  const response = await open(url, options);
  const bytes = Buffer.concat(await response.toArray());
  return { status: response.statusCode, headers: response.headers, bytes, text: bytes.toString() };
}

/** Waits on the native state of this process, which each test must leave freed. */
export const cursors = {
  opened: () => eventually(() => expect(addon.openCursors()).toBeGreaterThan(0)),
  freed: () => eventually(() => expect(addon.openCursors()).toBe(0)),
};
