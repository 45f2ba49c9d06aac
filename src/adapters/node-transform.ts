import { finished, type Readable, Transform, type TransformCallback, type Writable } from 'node:stream';
import type { Stage, Stop } from '../core/stage.js';
import { Exchange } from '../exchange/exchange.js';
import { isAbort } from '../exchange/http.js';
import type { AdapterOptions } from '../exchange/options.js';
import { Policy } from '../exchange/policy.js';
import type { Scanner } from '../scanner.js';

class RedactingTransform extends Transform {
  private source: Readable | undefined = undefined;
  private destination: Writable | undefined = undefined;
  private readonly stage: Stage<Uint8Array>;
  private hasStopped = false;
  private sourceError: Error | undefined = undefined;
  /** For its reader, after the last chunk. */
  private failure: Error | undefined = undefined;
  private onFlushed: TransformCallback | undefined = undefined;
  /** They wait while its reader has enough to take. */
  private readonly writers: (() => void)[] = [];

  constructor(exchange: Exchange) {
    super();
    this.stage = exchange.stream({
      push: (chunk) => void this.push(chunk),
      end: (stop) => (stop === undefined ? this.onFlushed!() : this.stop(stop)),
      abort: () => this.giveRoom(),
      ready: () =>
        this.readableLength > this.readableHighWaterMark && !this.hasStopped && !this.destroyed
          ? this.waitForRoom()
          : undefined,
    });
    this.on('pipe', (source: Readable) => {
      this.source = source;
    });
  }

  override pipe<To extends NodeJS.WritableStream>(destination: To, options?: { end?: boolean }): To {
    this.destination = destination as unknown as Writable;
    return super.pipe(destination, options);
  }

  /** An error empties the buffer. So that of a broken source takes the way of the chunks, behind what they gave. */
  override destroy(error?: Error): this {
    const isSources = error && !isAbort(error) && this.source?.errored === error;
    if (!isSources || this.sourceError || this.hasStopped || this.destroyed || this.destination?.destroyed)
      return super.destroy(error);
    this.sourceError = error;
    this.destination?.once('close', () => this.destroy(error));
    // What it had received, while this was busy.
    const source = this.source!.unpipe(this);
    for (let chunk = source.read(); chunk !== null; chunk = source.read()) this.write(chunk);
    this.end();
    return this;
  }

  override read(size?: number): unknown {
    const chunk = super.read(size);
    if (this.failure !== undefined) this.failIfRead();
    return chunk;
  }

  override _transform(chunk: Buffer, _: BufferEncoding, done: TransformCallback): void {
    this.stage.push(chunk);
    const goOn = (): void => void (this.hasStopped || done());
    const wait = this.stage.ready();
    if (wait === undefined) goOn();
    else void wait.then(goOn);
  }

  override _read(size: number): void {
    this.giveRoom();
    super._read(size);
  }

  override _flush(done: TransformCallback): void {
    this.onFlushed = done;
    this.stage.end(this.sourceError && { error: this.sourceError });
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.stage.abort();
    // `pipe` alone would leave upstream running.
    if (!this.writableFinished) process.nextTick(() => this.source?.destroy());
    done(error);
  }

  private waitForRoom(): Promise<void> {
    return new Promise((resolve) => this.writers.push(resolve));
  }

  private giveRoom(): void {
    if (this.writers.length > 0) for (const resolve of this.writers.splice(0)) resolve();
  }

  private stop({ error, isTold }: Stop): void {
    this.hasStopped = true;
    this.stage.abort();
    if (isTold) this.endEarly(error as Error);
    else {
      this.failure = error as Error;
      this.failIfRead();
    }
  }

  /** Not in this tick: the last chunk is still on its way to the reader. */
  private failIfRead(): void {
    if (this.readableLength === 0) process.nextTick(() => this.destroy(this.failure));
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
  return new RedactingTransform(new Exchange(Policy.of('transform', scanner, options)));
}
