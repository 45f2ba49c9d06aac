import { finished, type Readable, Transform, type TransformCallback, type Writable } from 'node:stream';
import type { Stage } from '../core/stage.js';
import type { AdapterOptions } from '../exchange/options.js';
import { createRelay } from '../exchange/relay.js';
import type { Scanner } from '../scanner.js';

class RedactingTransform extends Transform {
  private source: Readable | undefined = undefined;
  private destination: Writable | undefined = undefined;

  constructor(private readonly relay: Stage<Uint8Array>) {
    super();
    this.on('pipe', (source: Readable) => {
      this.source = source;
    });
  }

  override pipe<To extends NodeJS.WritableStream>(destination: To, options?: { end?: boolean }): To {
    this.destination = destination as unknown as Writable;
    return super.pipe(destination, options);
  }

  override _transform(chunk: Buffer, _: BufferEncoding, done: TransformCallback): void {
    const { relay } = this;
    if (relay.lookahead === undefined) {
      this.step(() => relay.push(chunk), done);
      return;
    }
    relay.lookahead.push(chunk, (own) =>
      this.step(
        () => relay.push(own),
        (error) => error && this.destroy(error),
      ),
    );
    void relay.lookahead.ready().then(() => relay.error ?? done());
  }

  override _flush(done: TransformCallback): void {
    const end = (): void => this.step(() => this.relay.end(), done);
    if (this.relay.lookahead === undefined) end();
    else void this.relay.lookahead.end(end);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.relay.abort();
    // `pipe` alone would leave upstream running.
    if (!this.writableFinished) process.nextTick(() => this.source?.destroy());
    done(error);
  }

  private step(run: () => Uint8Array[], done: TransformCallback): void {
    let error: Error | undefined;
    try {
      for (const chunk of run()) this.push(chunk);
      error = this.relay.error;
    } catch (thrown) {
      error = thrown as Error;
    }
    if (error !== undefined) this.relay.abort();
    if (error !== undefined && error === this.relay.error && this.relay.hasToldClient) this.endEarly(error);
    else done(error);
  }

  /** An error makes `pipeline` destroy the destination, so it waits until that has sent the ending. */
  private endEarly(error: Error): void {
    const destroy = (): void => void this.destroy(error);
    // The client has been told, so a caller with no error listener must not crash.
    this.on('error', () => {});
    this.once('end', () =>
      setImmediate(() => {
        if (this.destination?.writableEnded) finished(this.destination, { readable: false }, destroy);
        else destroy();
      }),
    );
    this.push(null);
  }
}

/** A Node stream for one streamed response: provider bytes in, redacted provider bytes out. */
export function createNodeTransform(scanner: Scanner, options?: AdapterOptions): Transform {
  return new RedactingTransform(createRelay(scanner, options));
}
