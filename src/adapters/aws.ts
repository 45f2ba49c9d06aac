// Two middlewares for a client of the AWS SDK: one before it signs a request, one before it reads the response.

import { type ParsedUrlQueryInput, parse, stringify } from 'node:querystring';
import { Readable } from 'node:stream';
import { asBuffer } from '../core/decode.js';
import { Outlet } from '../core/outlet.js';
import { Exchange } from '../exchange/exchange.js';
import { type HeaderMap, inLowerCase } from '../exchange/http.js';
import type { OptionsFor } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';

export interface AwsPluginOptions extends OptionsFor<'createAwsPlugin'> {}

/** For `client.middlewareStack.use`. Its types are the SDK's, which need not be installed. */
export interface AwsPlugin {
  applyToStack(stack: { add(middleware: never, options: never): void }): void;
}

interface HttpMessage {
  headers: HeaderMap;
  body?: string | Uint8Array | AsyncIterable<Uint8Array>;
}

interface Call {
  request: HttpMessage & { method?: string; path: string; query?: ParsedUrlQueryInput };
}

type Handler = (call: Call) => Promise<{ response: HttpMessage & { statusCode: number } }>;
/** `context` is the same for all of one command's middlewares and attempts. */
type Middleware = (next: Handler, context: object) => Handler;

const isWhole = (body: HttpMessage['body']): body is string | Uint8Array =>
  typeof body === 'string' || body instanceof Uint8Array;

/** The SDK's array warns if `Buffer.from` asks it for a string. */
const bytesOf = (body: string | Uint8Array): Buffer =>
  typeof body === 'string' ? Buffer.from(body) : asBuffer(body);

/** The SDK calls a reset a TimeoutError. */
const hasCallerLeft = (thrown: unknown): boolean => Object(thrown).name === 'AbortError';

/** A command's `abortSignal` is hidden from middleware. It closes the socket, which looks like a reset to the body. */
function wasClosedHere(body: Readable): boolean {
  const { socket } = body as { socket?: Readable };
  return socket?.destroyed === true && !socket.readableEnded && !socket.errored;
}

const toReadable = (body: NonNullable<HttpMessage['body']>): Readable =>
  Readable.from(isWhole(body) ? [bytesOf(body)] : body, { objectMode: false });

/** Unlike `Readable.from`, it lets a reader leave while the stream waits for upstream. */
function readableOf(outlet: Outlet<Uint8Array>): Readable {
  return new Readable({
    read() {
      outlet.next().then(
        ({ done, value }) => this.push(done ? null : value),
        (thrown) => this.destroy(thrown),
      );
    },
    destroy(error, done) {
      void outlet.return();
      done(error);
    },
  });
}

/** Gives the request what upstream is to get. Throws if it is refused. */
async function forwardInPlace(exchange: Exchange, request: Call['request']): Promise<void> {
  const { body: given } = request;
  const body = given
    ? { open: () => (isWhole(given) ? [bytesOf(given)] : toReadable(given)), isReusable: isWhole(given) }
    : undefined;
  const forward = await exchange.forward(body);
  if ('error' in forward) throw forward.error;
  request.headers = forward.headers ?? request.headers;
  if (forward.query !== undefined) request.query = { ...parse(forward.query) };
  if (forward.isChanged) request.headers['content-length'] = String((forward.body as Uint8Array).length);
  if (forward.body !== undefined && (forward.isChanged || body?.isReusable === false))
    request.body = isWhole(forward.body) ? forward.body : toReadable(forward.body);
}

/** Masks the requests of an AWS SDK client before they are signed, and redacts its responses. */
export function createAwsPlugin(scanner: Scanner, options?: AwsPluginOptions): AwsPlugin {
  const policy = Policy.of('createAwsPlugin', scanner, options);
  const commands = new WeakMap<object, { first: Exchange; attempts: number }>();

  const open = ({ method, path, query, headers }: Call['request'], earlier?: Exchange): Exchange =>
    new Exchange(policy, { method, path, query: stringify(query), headers: inLowerCase(headers) }, earlier);

  function openAttempt(context: object, request: Call['request']): Exchange {
    const command = commands.get(context);
    return command !== undefined && command.attempts++ === 0 ? command.first : open(request, command?.first);
  }

  const forward: Middleware = (next, context) => async (call) => {
    const exchange = open(call.request);
    commands.set(context, { first: exchange, attempts: 0 });
    try {
      await forwardInPlace(exchange, call.request);
      return await next(call);
    } catch (thrown) {
      exchange.fail(thrown, hasCallerLeft(thrown));
      throw thrown;
    }
  };

  const redact: Middleware = (next, context) => async (call) => {
    const exchange = openAttempt(context, call.request);
    const result = await next(call).catch((thrown) => {
      exchange.fail(thrown, hasCallerLeft(thrown));
      throw thrown;
    });
    const { response } = result;
    const upstream = new AbortController();
    const source =
      response.body instanceof Readable ? response.body : response.body && toReadable(response.body);
    if (source) {
      upstream.signal.addEventListener('abort', () => source.destroy());
      source.once('error', () => wasClosedHere(source) && upstream.abort());
    }
    const { status, headers, body } = await exchange.respond({
      status: response.statusCode,
      headers: inLowerCase(response.headers),
      body: source || undefined,
      upstream,
    });
    const redacted = body && (body instanceof Uint8Array ? toReadable(body) : readableOf(new Outlet(body)));
    Object.assign(response, { statusCode: status, headers, body: redacted });
    return result;
  };

  return {
    applyToStack(stack) {
      const add = stack.add.bind(stack) as (middleware: Middleware, options: object) => void;
      // The last of its step: after the SDK has written the length, and nearest to the socket.
      add(forward, { step: 'build', priority: 'low', name: 'commitHorizonMask' });
      add(redact, { step: 'deserialize', priority: 'low', name: 'commitHorizonRedact' });
    },
  };
}
