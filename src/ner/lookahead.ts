// The first stage of a response that a model reads. It gives each chunk to a scout, and keeps it back until the
// model has answered all that the scout asked.

import { performance } from 'node:perf_hooks';
import { Passing, type Stage, type Stop } from '../core/stage.js';
import { type Questions, Round } from './questions.js';

/** Upstream is not read while this many bytes wait. */
const MAX_BACKLOG = 512 * 1024;
/** What a waiting chunk takes besides its bytes. */
const CHUNK_BYTES = 512;

export interface Rounds {
  readonly questions: Questions;
  /** Notes what the scout asks during `work`. */
  collect(work: () => void): Round;
  /** The real redactor is about to need these answers. */
  use(round: Round): void;
}

interface Waiting {
  round: Round;
  bytes: number;
  pass(): void;
  next?: Waiting;
}

export class Lookahead<Chunk extends string | Uint8Array> extends Passing<Chunk> {
  private backlog = 0;
  private first: Waiting | undefined = undefined;
  private last: Waiting | undefined = undefined;
  private isAborted = false;
  private waiters: (() => void)[] = [];

  constructor(
    private readonly rounds: Rounds,
    private readonly scout: Stage<Chunk>,
    next: Stage<Chunk>,
    private readonly onWait: (milliseconds: number) => void,
  ) {
    super(next);
  }

  override push(chunk: Chunk): void {
    if (this.isAborted) return;
    // Its writer may reuse an array.
    const own = chunk instanceof Uint8Array ? (new Uint8Array(chunk) as Chunk) : chunk;
    const round = this.rounds.collect(() => this.scout.push(own));
    this.add(round, own?.length ?? 0, () => this.next.push(own));
  }

  /** What came before a failure still gets its answers. */
  override end(stop?: Stop): void {
    if (this.isAborted) return;
    const round = stop === undefined ? this.rounds.collect(() => this.scout.end()) : new Round();
    this.scout.abort();
    this.add(round, 0, () => this.next.end(stop));
  }

  override abort(): void {
    this.isAborted = true;
    this.first = this.last = undefined;
    this.rounds.questions.cancel();
    this.scout.abort();
    this.next.abort();
    this.wake();
  }

  override ready(): Promise<void> | undefined {
    const isFull = !this.isAborted && (this.backlog >= MAX_BACKLOG || this.rounds.questions.isFull);
    if (!isFull) return this.next.ready();
    return new Promise<void>((resolve) => this.waiters.push(resolve)).then(() => this.ready());
  }

  private add(round: Round, size: number, pass: () => void): void {
    const waiting: Waiting = { round, bytes: size + CHUNK_BYTES, pass };
    this.backlog += waiting.bytes;
    if (this.last === undefined) this.first = waiting;
    else this.last.next = waiting;
    this.last = waiting;
    if (round.missing === 0) {
      this.passAnswered();
      return;
    }
    const since = performance.now();
    round.onAnswered = () => {
      if (this.isAborted) return;
      this.onWait(performance.now() - since);
      this.passAnswered();
    };
  }

  private passAnswered(): void {
    for (let waiting = this.first; waiting?.round.missing === 0; waiting = this.first) {
      this.first = waiting.next;
      if (this.first === undefined) this.last = undefined;
      this.backlog -= waiting.bytes;
      this.rounds.use(waiting.round);
      waiting.pass();
    }
    this.wake();
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
