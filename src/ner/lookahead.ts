// The input of one stream, between its scout and its real redactor.

import { performance } from 'node:perf_hooks';
import { Pump } from '../core/pump.js';
import type { Lookahead } from '../core/stage.js';
import type { Questions, Round } from './questions.js';

/** Upstream is not read while this many bytes wait. */
const MAX_BACKLOG = 512 * 1024;
/** What a waiting chunk takes besides its bytes. */
const CHUNK_BYTES = 512;

interface Readers<Chunk> {
  scout(chunk: Chunk): Round;
  scoutEnd(): Round;
  /** The real redactor is about to need these answers. */
  use(round: Round): void;
  waited(milliseconds: number): void;
}

interface Step {
  round: Round;
  bytes: number;
  run(): void;
  next?: Step;
}

const sizeOf = (chunk: unknown): number =>
  typeof chunk === 'string' || chunk instanceof Uint8Array ? chunk.length : 0;

export class InputQueue<Chunk> implements Lookahead<Chunk> {
  backlog = 0;
  private first: Step | undefined = undefined;
  private last: Step | undefined = undefined;
  private isAborted = false;
  private waiters: (() => void)[] = [];
  private pump: Pump<Chunk, unknown> | undefined = undefined;

  constructor(
    private readonly questions: Questions,
    private readonly readers: Readers<Chunk>,
  ) {}

  push(chunk: Chunk, run: (chunk: Chunk, round: Round) => void): void {
    if (this.isAborted) return;
    // Its writer may reuse an array.
    const own = chunk instanceof Uint8Array ? (new Uint8Array(chunk) as Chunk) : chunk;
    const round = this.readers.scout(own);
    this.add(round, sizeOf(own), () => run(own, round));
  }

  end(run: (round: Round) => void): Promise<void> {
    if (this.isAborted) return Promise.resolve();
    const round = this.readers.scoutEnd();
    this.add(round, 0, () => run(round));
    return this.until(() => this.first === undefined);
  }

  ready(): Promise<void> {
    return this.until(() => this.backlog < MAX_BACKLOG && !this.questions.isFull);
  }

  async *paced(source: AsyncIterable<Chunk> | Iterable<Chunk>): AsyncGenerator<Chunk> {
    const steps = new Pump<Chunk, [round: Round, ...chunk: Chunk[]]>(
      () => this.finishing(source),
      (pump) => ({
        push: (input) => this.push(input, (chunk, round) => pump.put([round, chunk])),
        ready: () => this.ready(),
        end: () => void this.end((round) => pump.put([round])).then(() => pump.close()),
        abort: () => pump.close(),
      }),
    );
    this.pump = steps;
    if (this.isAborted) return;
    for await (const [round, ...chunk] of steps) {
      this.readers.use(round);
      yield* chunk;
    }
  }

  abort(): void {
    this.isAborted = true;
    this.first = this.last = undefined;
    this.backlog = 0;
    this.questions.cancel();
    this.pump?.close();
    this.wake();
  }

  /** What came before a source's failure still gets its answers. */
  private async *finishing(source: AsyncIterable<Chunk> | Iterable<Chunk>): AsyncGenerator<Chunk> {
    try {
      yield* source;
    } catch (thrown) {
      await this.until(() => this.first === undefined);
      throw thrown;
    }
  }

  private add(round: Round, size: number, run: () => void): void {
    const step: Step = { round, bytes: size + CHUNK_BYTES, run };
    this.backlog += step.bytes;
    if (this.last === undefined) this.first = step;
    else this.last.next = step;
    this.last = step;
    if (round.missing === 0) {
      this.drain();
      return;
    }
    const since = performance.now();
    round.onAnswered = () => {
      if (this.isAborted) return;
      this.readers.waited(performance.now() - since);
      this.drain();
    };
  }

  private drain(): void {
    for (let step = this.first; step?.round.missing === 0; step = this.first) {
      this.first = step.next;
      if (this.first === undefined) this.last = undefined;
      this.backlog -= step.bytes;
      // With a pump, the redactor reads later, and may still be at an earlier step.
      if (this.pump === undefined) this.readers.use(step.round);
      step.run();
    }
    this.wake();
  }

  private async until(isSo: () => boolean): Promise<void> {
    while (!this.isAborted && !isSo()) await new Promise<void>((resolve) => this.waiters.push(resolve));
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
