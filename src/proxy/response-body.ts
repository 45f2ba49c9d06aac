// An upstream's body, handed on once each turn of the event loop.
//
// A system call leaves the processor's caches cold for the code that follows it, and scanning one frame
// then takes many times as long. So a turn first reads every socket that is ready, then scans all that
// came, and then writes.

import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream';
import type { Stage } from '../core/stage.js';
import { blamed } from '../exchange/http.js';

/** In bytes. Past it, upstream is not read until the chunks have been taken. */
const MAX_WAITING = 16 * 1024;

type Result = IteratorResult<Uint8Array>;

let due: ResponseBody[] = [];

function handOnAll(): void {
  const bodies = due;
  due = [];
  for (const body of bodies) body.handOn();
}

/** For one reader at a time. Unlike Node's iterator, it gives what had come before a reset. */
export class ResponseBody implements AsyncIterableIterator<Uint8Array> {
  private chunks: Buffer[] = [];
  private bytes = 0;
  private ending: { error: unknown } | undefined = undefined;
  /** Takes the next chunk or, with none, the end. Undefined while the reader is not ready. */
  private reader: ((chunk: Uint8Array | undefined) => void) | undefined = undefined;
  private isDue = false;

  constructor(private readonly response: IncomingMessage) {
    response.on('data', (chunk: Buffer) => {
      this.chunks.push(chunk);
      this.bytes += chunk.length;
      if (this.bytes >= MAX_WAITING) response.pause();
      this.schedule();
    });
    finished(response, (error) => {
      this.ending = { error: error ? blamed(error) : undefined };
      this.schedule();
    });
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Result> {
    return new Promise((resolve, reject) =>
      this.read((value) => {
        if (value !== undefined) resolve({ done: false, value });
        else if (this.ending!.error) reject(this.ending!.error);
        else resolve({ done: true, value });
      }),
    );
  }

  feed(stage: Stage<Uint8Array>): void {
    const reader = (chunk: Uint8Array | undefined): void => {
      if (chunk === undefined) {
        stage.end(this.ending!.error ? this.ending : undefined);
        return;
      }
      try {
        stage.push(chunk);
        readWhenReady();
      } catch (error) {
        // The other streams of this turn must go on.
        stage.end({ error });
      }
    };
    const readWhenReady = (): void => {
      const wait = stage.ready();
      if (wait === undefined) this.read(reader);
      else void wait.then(() => this.read(reader));
    };
    readWhenReady();
  }

  handOn(): void {
    const { reader, chunks, ending, response } = this;
    this.isDue = false;
    this.reader = undefined;
    if (chunks.length > 0) {
      if (this.bytes >= MAX_WAITING) response.resume();
      this.chunks = [];
      this.bytes = 0;
      reader!(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks));
      return;
    }
    // A response that was paused keeps what it had taken in.
    reader!((ending!.error && response.readableLength > 0 && response.read()) || undefined);
  }

  private read(reader: (chunk: Uint8Array | undefined) => void): void {
    this.reader = reader;
    this.schedule();
  }

  private schedule(): void {
    if (this.isDue || this.reader === undefined || (this.bytes === 0 && this.ending === undefined)) return;
    this.isDue = true;
    if (due.push(this) === 1) setImmediate(handOnAll);
  }
}
