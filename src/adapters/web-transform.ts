import type { Stage } from '../core/stage.js';
import { Exchange } from '../exchange/exchange.js';
import type { AdapterOptions } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';

/** A web stream for one streamed response: provider bytes in, redacted provider bytes out. */
export function createWebTransform(
  scanner: Scanner,
  options?: AdapterOptions,
): TransformStream<Uint8Array, Uint8Array> {
  let controller: TransformStreamDefaultController<Uint8Array>;
  let setOver!: () => void;
  const over = new Promise<void>((resolve) => {
    setOver = resolve;
  });
  const stage: Stage<Uint8Array> = new Exchange(Policy.of('transform', scanner, options)).stream({
    push(chunk) {
      try {
        controller.enqueue(chunk);
      } catch {
        // Once the input has ended, nothing else shows that the reader has left.
        stage.abort();
      }
    },
    end(stop) {
      setOver();
      if (stop === undefined) return;
      stage.abort();
      // Both fail the writable side, which makes the pipe cancel upstream.
      if (stop.isTold) controller.terminate();
      else controller.error(stop.error);
    },
    abort: setOver,
    // The stream asks for no more while its reader has some to take.
    ready: () => undefined,
  });
  const transformer = {
    start(own: typeof controller) {
      controller = own;
    },
    transform(chunk: Uint8Array) {
      stage.push(chunk);
      return stage.ready();
    },
    flush() {
      stage.end();
      return over;
    },
    cancel: () => stage.abort(),
  };
  return new TransformStream<Uint8Array, Uint8Array>(transformer);
}
