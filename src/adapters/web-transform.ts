import { isReadable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Stage } from '../core/stage.js';
import { Exchange } from '../exchange/exchange.js';
import { isAbort } from '../exchange/http.js';
import type { AdapterOptions } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';

const MAX_QUEUED_CHUNKS = 8;
const POLL_MS = 2;
/** A reader that takes nothing for this long may be gone, and timers must not keep the process for it. */
const PATIENCE_MS = 5000;

/**
 * The stream asks for no more input while its reader has some to take, but a long release needs no input, and an
 * error empties its queue. Nothing tells a transformer of a read, so this looks.
 */
class ReaderWatch {
  private isPatient = true;

  constructor(private readonly queued: () => number) {}

  /** Undefined if no more than so many chunks wait. */
  downTo(chunks: number): Promise<void> | undefined {
    return this.isPatient && this.queued() > chunks ? this.wait(chunks) : undefined;
  }

  private async wait(chunks: number): Promise<void> {
    for (let since = performance.now(); this.isPatient && this.queued() > chunks; ) {
      const before = this.queued();
      await sleep(POLL_MS);
      if (this.queued() < before) since = performance.now();
      this.isPatient &&= performance.now() - since < PATIENCE_MS;
    }
  }
}

/** A web stream for one streamed response: provider bytes in, redacted provider bytes out. */
export function createWebTransform(
  scanner: Scanner,
  options?: AdapterOptions,
): TransformStream<Uint8Array, Uint8Array> {
  let controller: TransformStreamDefaultController<Uint8Array>;
  let hasEnded = false;
  let setOver!: () => void;
  const over = new Promise<void>((resolve) => {
    setOver = resolve;
  });
  const reader = new ReaderWatch(() => -(controller.desiredSize ?? 0));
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
      const close = (): void => {
        setOver();
        if (stop === undefined) return;
        // Both fail the writable side, which makes the pipe cancel upstream.
        if (stop.isTold) controller.terminate();
        else controller.error(stop.error);
      };
      const reading = stop === undefined || stop.isTold ? undefined : reader.downTo(0);
      hasEnded = true;
      if (stop !== undefined) stage.abort();
      if (reading === undefined) close();
      else void reading.then(close);
    },
    abort: () => void (hasEnded || setOver()),
    ready: () => reader.downTo(MAX_QUEUED_CHUNKS),
  });
  const transformer = {
    start(own: typeof controller) {
      controller = own;
    },
    transform(chunk: Uint8Array) {
      stage.push(chunk);
      return hasEnded ? over : stage.ready();
    },
    flush() {
      stage.end();
      return over;
    },
    /** The reader has left or, if it is still there, the input has broken. It then gets the error once this resolves. */
    cancel(error: unknown) {
      if (!isReadable(stream.readable as never) || isAbort(error)) return stage.abort();
      stage.end({ error });
      return over;
    },
  };
  const stream: TransformStream<Uint8Array, Uint8Array> = new TransformStream(transformer);
  return stream;
}
