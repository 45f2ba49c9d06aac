// The end of a chain of stages, for a reader that pulls.

import { drive, type Input, type Stage, type Stop } from './stage.js';

/** What writes to an outlet. */
export interface Writer<Chunk> {
  /** Called at the first read. */
  pipeTo(sink: Stage<Chunk>): void;
  /** The reader has left, or the stream has stopped early. */
  cancel(reason?: unknown): void | Promise<void>;
}

const DONE = { done: true, value: undefined } as const;

/** It is ready only while its reader waits, so nothing is read ahead. */
export class Outlet<Chunk> implements Stage<Chunk>, AsyncIterableIterator<Chunk> {
  private chunks: Chunk[] = [];
  private hasStarted = false;
  private isOver = false;
  /** For the reader, after the last chunk. */
  private failure: Stop | undefined = undefined;
  private cancelling: void | Promise<void> = undefined;
  private readers: (() => void)[] = [];
  private writers: (() => void)[] = [];

  constructor(private readonly writer?: Writer<Chunk>) {}

  push(chunk: Chunk): void {
    if (this.isOver) return;
    this.chunks.push(chunk);
    wake(this.readers);
  }

  end(stop?: Stop): void {
    if (this.isOver) return;
    this.failure = stop?.isTold ? undefined : stop;
    this.close(stop !== undefined, stop?.error);
  }

  abort(): void {
    if (!this.isOver) this.end({ error: new DOMException('The stream was given up', 'AbortError') });
  }

  ready(): Promise<void> | undefined {
    if (this.isOver || this.readers.length > 0) return undefined;
    return new Promise((resolve) => this.writers.push(resolve));
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<Chunk>> {
    while (this.chunks.length === 0 && !this.isOver) {
      const change = new Promise<void>((resolve) => this.readers.push(resolve));
      wake(this.writers);
      if (!this.hasStarted) {
        this.hasStarted = true;
        this.writer?.pipeTo(this);
      }
      await change;
    }
    if (this.chunks.length > 0) return { done: false, value: this.chunks.shift()! };
    await this.cancelling;
    const { failure } = this;
    this.failure = undefined;
    if (failure !== undefined) throw failure.error;
    return DONE;
  }

  async return(reason?: unknown): Promise<IteratorResult<Chunk>> {
    this.chunks = [];
    this.failure = undefined;
    if (!this.isOver) this.close(true, reason);
    await this.cancelling;
    return DONE;
  }

  async throw(thrown: unknown): Promise<IteratorResult<Chunk>> {
    await this.return(thrown);
    throw thrown;
  }

  private close(isEarly: boolean, reason: unknown): void {
    this.isOver = true;
    if (isEarly) this.cancelling = this.writer?.cancel(reason);
    wake(this.readers);
    wake(this.writers);
  }
}

function wake(waiters: (() => void)[]): void {
  for (const resolve of waiters) resolve();
  waiters.length = 0;
}

/** The output of the stage that `build` makes. `open` is called at the first read, and `close` on an early end. */
export function through<Chunk, Output>(
  open: () => Input<Chunk> | Promise<Input<Chunk>>,
  build: (sink: Stage<Output>) => Stage<Chunk>,
  close?: (reason: unknown) => void,
): Outlet<Output> {
  let cancel: (() => Promise<void>) | undefined;
  const outlet: Outlet<Output> = new Outlet({
    pipeTo() {
      cancel = drive(open(), stage);
    },
    cancel(reason) {
      const cancelling = cancel ? cancel() : stage.abort();
      close?.(reason);
      return cancelling;
    },
  });
  const stage = build(outlet);
  return outlet;
}

/** Reads to the end, and drops what comes, a failure too. */
export async function drain(chunks: AsyncIterable<unknown>): Promise<void> {
  try {
    for await (const _ of chunks);
  } catch {}
}
