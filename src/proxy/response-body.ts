// An upstream's body, handed on once each turn of the event loop.
//
// A system call leaves the processor's caches cold for the code that follows it, and scanning one frame
// then takes many times as long. So a turn first reads every socket that is ready, then scans all that
// came, and then writes.

import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream';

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
  private ending: { error: Error | undefined } | undefined = undefined;
  private reader: { resolve(result: Result): void; reject(error: Error): void } | undefined = undefined;
  private isDue = false;

  constructor(private readonly response: IncomingMessage) {
    response.on('data', (chunk: Buffer) => {
      this.chunks.push(chunk);
      this.bytes += chunk.length;
      if (this.bytes >= MAX_WAITING) response.pause();
      this.schedule();
    });
    finished(response, (error) => {
      this.ending = { error: error ?? undefined };
      this.schedule();
    });
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.reader = { resolve, reject };
      this.schedule();
    });
  }

  handOn(): void {
    const { reader, chunks, ending, response } = this;
    this.isDue = false;
    this.reader = undefined;
    if (chunks.length > 0) {
      reader!.resolve({ done: false, value: chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks) });
      if (this.bytes >= MAX_WAITING) response.resume();
      this.chunks = [];
      this.bytes = 0;
      return;
    }
    // A response that was paused keeps what it had taken in.
    const value: Buffer | null = ending!.error && response.readableLength > 0 ? response.read() : null;
    if (value !== null) reader!.resolve({ done: false, value });
    else if (ending!.error) reader!.reject(ending!.error);
    else reader!.resolve({ done: true, value: undefined });
  }

  private schedule(): void {
    if (this.isDue || this.reader === undefined || (this.bytes === 0 && this.ending === undefined)) return;
    this.isDue = true;
    if (due.push(this) === 1) setImmediate(handOnAll);
  }
}
