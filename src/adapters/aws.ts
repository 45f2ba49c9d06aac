// Two middlewares for a client of the AWS SDK: one before it signs a request, one before it reads the response.

import { Readable } from 'node:stream';
import { asBuffer } from '../core/decode.js';
import { type ClientOptions, checkClient } from '../exchange/client-options.js';
import { type HeaderMap, inLowerCase, isRouteAllowed } from '../exchange/http.js';
import { MASK_OPTIONS } from '../exchange/mask/options.js';
import type { ClientRequest } from '../exchange/mask/request.js';
import { ShadowCopy } from '../exchange/shadow-copy.js';
import { Transit } from '../exchange/transit.js';
import type { Scanner } from '../scanner.js';

export type AwsPluginOptions = ClientOptions;

/** For `client.middlewareStack.use`. Its types are the SDK's, which need not be installed. */
export interface AwsPlugin {
  applyToStack(stack: { add(middleware: never, options: never): void }): void;
}

interface HttpMessage {
  headers: HeaderMap;
  body?: string | Uint8Array | AsyncIterable<Uint8Array>;
}

interface Call {
  request: HttpMessage & { path: string };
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

const toReadable = (body: NonNullable<HttpMessage['body']>): Readable =>
  Readable.from(isWhole(body) ? [bytesOf(body)] : body, { objectMode: false });

/** Masks the requests of an AWS SDK client before they are signed, and redacts its responses. */
export function createAwsPlugin(scanner: Scanner, given?: AwsPluginOptions): AwsPlugin {
  const { policy, allowUnscanned } = checkClient(scanner, given, { mask: MASK_OPTIONS });
  const { vaults } = policy;
  const commands = new WeakMap<object, { transit: Transit; attempts: number }>();

  const transitFor = ({ path, headers }: Call['request']): Transit =>
    new Transit(policy, { path, headers: inLowerCase(headers) });

  function transitForAttempt(context: object, request: Call['request']): Transit {
    const command = commands.get(context);
    if (command === undefined) return transitFor(request);
    return command.attempts++ === 0 ? command.transit : command.transit.again();
  }

  const toClientRequest = ({ path, headers, body }: Call['request']): ClientRequest => ({
    path,
    headers: inLowerCase(headers),
    body: body ? toReadable(body)[Symbol.asyncIterator]() : undefined,
    mayPassUnscanned: isRouteAllowed(allowUnscanned, path),
  });

  function rehearse(transit: Transit, request: Call['request']): void {
    const { headers, body } = request;
    if (body && !isWhole(body)) {
      const copy = new ShadowCopy();
      request.body = toReadable(copy.taking(body));
      transit.rehearse({ ...toClientRequest({ ...request, body: undefined }), body: copy });
    } else transit.rehearse(toClientRequest(request));
    request.headers = vaults!.withoutScope(headers);
  }

  async function maskInPlace(transit: Transit, request: Call['request']): Promise<void> {
    const { body } = request;
    const masked = await transit.mask(toClientRequest(request));
    if ('error' in masked) throw masked.error;
    request.headers = masked.headers;
    if (masked.isChanged) request.headers['content-length'] = String((masked.body as Uint8Array).length);
    if (masked.isChanged || (body && !isWhole(body)))
      request.body = isWhole(masked.body) ? masked.body : toReadable(masked.body);
  }

  const mask: Middleware = (next, context) => async (call) => {
    const transit = transitFor(call.request);
    commands.set(context, { transit, attempts: 0 });
    try {
      await (transit.isShadow ? rehearse : maskInPlace)(transit, call.request);
      return await next(call);
    } catch (thrown) {
      transit.fail(thrown, hasCallerLeft(thrown));
      throw thrown;
    }
  };

  const redact: Middleware = (next, context) => async (call) => {
    const transit = transitForAttempt(context, call.request);
    const result = await next(call).catch((thrown) => {
      transit.fail(thrown, hasCallerLeft(thrown));
      throw thrown;
    });
    const { response } = result;
    const { path, body: sent } = call.request;
    const upstream = new AbortController();
    const source =
      response.body instanceof Readable ? response.body : response.body && toReadable(response.body);
    if (source) upstream.signal.addEventListener('abort', () => source.destroy());
    const { status, headers, body } = await transit.respond(
      {
        status: response.statusCode,
        headers: inLowerCase(response.headers),
        body: source || undefined,
        mayPassUnscanned: isRouteAllowed(allowUnscanned, path),
        upstream,
      },
      transit.needsBody && isWhole(sent) ? bytesOf(sent).toString() : undefined,
    );
    const redacted = body && toReadable(body);
    // A reader that leaves may do so while the stream waits for upstream.
    if (redacted) {
      const destroy = redacted._destroy.bind(redacted);
      redacted._destroy = (error, done) => {
        if (!redacted.readableEnded) upstream.abort();
        destroy(error, done);
      };
    }
    Object.assign(response, { statusCode: status, headers, body: redacted });
    return result;
  };

  return {
    applyToStack(stack) {
      const add = stack.add.bind(stack) as (middleware: Middleware, options: object) => void;
      // The last of its step: after the SDK has written the length, and nearest to the socket.
      if (vaults) add(mask, { step: 'build', priority: 'low', name: 'commitHorizonMask' });
      add(redact, { step: 'deserialize', priority: 'low', name: 'commitHorizonRedact' });
    },
  };
}
