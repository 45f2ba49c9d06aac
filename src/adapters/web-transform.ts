import type { Stage } from '../core/stage.js';
import type { AdapterOptions } from '../exchange/options.js';
import { createRelay } from '../exchange/relay.js';
import type { Scanner } from '../scanner.js';

export function toTransformStream<Chunk>(stage: Stage<Chunk>): TransformStream<Chunk, Chunk> {
  const { lookahead } = stage;
  const step = (controller: TransformStreamDefaultController<Chunk>, run: () => Chunk[]): void => {
    try {
      for (const chunk of run()) controller.enqueue(chunk);
    } catch (thrown) {
      stage.abort();
      controller.error(thrown);
      return;
    }
    if (stage.error === undefined) return;
    stage.abort();
    // Both fail the writable side, which makes the pipe cancel upstream.
    if (stage.hasToldClient) controller.terminate();
    else controller.error(stage.error);
  };
  const transformer = {
    transform(chunk: Chunk, controller: TransformStreamDefaultController<Chunk>) {
      if (lookahead === undefined) return step(controller, () => stage.push(chunk));
      lookahead.push(chunk, (own) => step(controller, () => stage.push(own)));
      return lookahead.ready();
    },
    flush(controller: TransformStreamDefaultController<Chunk>) {
      const end = (): void => step(controller, () => stage.end());
      return lookahead === undefined ? end() : lookahead.end(end);
    },
    cancel: () => stage.abort(),
  };
  return new TransformStream<Chunk, Chunk>(transformer);
}

/** A web stream for one streamed response: provider bytes in, redacted provider bytes out. */
export function createWebTransform(
  scanner: Scanner,
  options?: AdapterOptions,
): TransformStream<Uint8Array, Uint8Array> {
  return toTransformStream(createRelay(scanner, options));
}
