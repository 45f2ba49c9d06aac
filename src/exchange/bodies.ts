// Reading the bodies of requests and responses, and writing those of replies.

import { bufferExceeded } from '../core/errors.js';
import type { Writer } from '../core/outlet.js';
import { joiningBytes } from '../core/rewrite.js';
import { drive, type Input, type Stage, Watching } from '../core/stage.js';
import { bulkUnits, inSlices } from '../core/work.js';
import { isPastBudget, type Share } from './budget.js';
import { blamed } from './http.js';

export type Chunks = AsyncIterableIterator<Uint8Array> & Pick<Input<Uint8Array>, 'feed'>;

export async function* iterate(input: Input<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield* input;
}

/** Closes chunks that no one will read. It does not wait: a stream's copy is closed only when the original is. */
export const letGo = (chunks: AsyncIterator<unknown> | undefined): void =>
  void chunks?.return?.().catch(() => {});

/** In slices, if that is more than a step. */
export const joined = (chunks: readonly Uint8Array[]): Buffer | Promise<Buffer> =>
  chunks.reduce((sum, { length }) => sum + length, 0) > bulkUnits()
    ? inSlices(joiningBytes(chunks))
    : Buffer.concat(chunks);

/** `seen` gets the chunks, also if they pass the limit. Past the budget it loses them, and a read may be under way. */
export async function readUpTo(
  chunks: AsyncIterator<Uint8Array>,
  limit: number,
  share: Share,
  seen: Uint8Array[] = [],
): Promise<Buffer> {
  async function read(): Promise<Buffer> {
    for (let size = 0; size <= limit; size += seen.at(-1)!.length) {
      const { done, value } = await chunks.next();
      if (done) return joined(seen.splice(0));
      share.grow(value.length);
      seen.push(value);
    }
    throw bufferExceeded('The request', limit);
  }
  try {
    return await new Promise<Buffer>((resolve, reject) => {
      share.receiving(reject);
      read().then(resolve, reject);
    });
  } catch (thrown) {
    if (isPastBudget(thrown)) {
      seen.length = 0;
      share.close();
    }
    throw thrown;
  } finally {
    share.received();
  }
}

/** `kept` gets the chunks that pass, or none if they are more than the limit or the budget allows. */
export async function* keeping(
  input: Input<Uint8Array>,
  limit: number,
  share: Share,
  kept: Uint8Array[],
): AsyncGenerator<Uint8Array> {
  let size = 0;
  const giveUp = (): void => {
    size = Number.POSITIVE_INFINITY;
    kept.length = 0;
    share.close();
  };
  share.receiving(giveUp);
  for await (const chunk of input) {
    size += chunk.length;
    if (size <= limit && share.tryToGrow(chunk.length) === undefined) kept.push(chunk);
    else giveUp();
    yield chunk;
  }
  share.received();
}

/** The chunks that were read ahead, then the rest. Leaving it does not close the rest. */
export function resume(seen: Uint8Array[], rest: AsyncIterator<Uint8Array> & Pick<Chunks, 'feed'>): Chunks {
  let first = seen.length > 0 ? Buffer.concat(seen.splice(0)) : undefined;
  const takeFirst = (): Uint8Array => {
    const value = first!;
    first = undefined;
    return value;
  };
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next: () => (first === undefined ? rest.next() : Promise.resolve({ value: takeFirst(), done: false })),
    feed:
      rest.feed &&
      ((stage) => {
        if (first !== undefined) stage.push(takeFirst());
        rest.feed!(stage);
      }),
  };
}

/** A response's body whose failures are upstream's, unless the client has left. */
export function blaming(body: AsyncIterable<Uint8Array>, upstream: AbortController): Chunks {
  const chunks = body[Symbol.asyncIterator]();
  const rethrow = (thrown: unknown): never => {
    throw blamed(thrown, upstream.signal.aborted);
  };
  return resume([], { next: () => chunks.next().catch(rethrow) });
}

/** A reply's body. Upstream's abort means that the client has left, unless the exchange `hasStopped` by itself. */
export function writerOf(
  upstream: AbortController,
  input: Input<Uint8Array>,
  build: (sink: Stage<Uint8Array>) => Stage<Uint8Array>,
  hasStopped = (): boolean => false,
): Writer<Uint8Array> {
  const { signal } = upstream;
  let cancel: (() => Promise<void>) | undefined;
  const release = (): void => {
    upstream.abort();
    void cancel?.();
  };
  return {
    cancel(reason) {
      upstream.abort(reason);
      void cancel?.();
    },
    pipeTo(sink) {
      if (signal.aborted) return sink.end({ error: signal.reason });
      signal.addEventListener('abort', () => {
        if (hasStopped()) return;
        sink.end({ error: signal.reason });
        release();
      });
      // The stage that has stopped is still in its call.
      cancel = drive(input, build(new Watching(sink, (stop) => stop && queueMicrotask(release))));
    },
  };
}
