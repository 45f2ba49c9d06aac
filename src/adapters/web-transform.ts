import { setTimeout as sleep } from 'node:timers/promises';
import type { Stage } from '../core/stage.js';
import { Exchange } from '../exchange/exchange.js';
import type { AdapterOptions } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';

const MAX_QUEUED_CHUNKS = 8;
const POLL_MS = 2;
/** A reader that takes nothing for this long may be gone, and timers must not keep the process for it. */
const PATIENCE_MS = 5000;

/**
 * The stream asks for no more input while its reader has some to take, but a long release needs no input. Nothing
 * tells a transformer of a read, so this looks.
 */
function readinessOf(queued: () => number): () => Promise<void> | undefined {
  let isPatient = true;
  const isFull = (): boolean => isPatient && queued() > MAX_QUEUED_CHUNKS;
  async function wait(): Promise<void> {
    for (const since = performance.now(); isFull(); isPatient &&= performance.now() - since < PATIENCE_MS)
      await sleep(POLL_MS);
  }
  return () => (isFull() ? wait() : undefined);
}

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
    ready: readinessOf(() => -(controller.desiredSize ?? 0)),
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
