// The first stage of a response that a model reads. It gives each chunk to a scout, and keeps it back until the
// model has answered all that the scout asked.

import { performance } from 'node:perf_hooks';
import { ownCopy, Passing, type Stage, type Stop } from '../core/stage.js';
import type { Questions, Round } from './questions.js';

/** Upstream is not read while this many bytes wait. */
const MAX_BACKLOG = 512 * 1024;
/** What a waiting chunk takes besides its bytes. */
const CHUNK_BYTES = 512;

export interface Rounds {
  readonly questions: Questions;
  /** Notes what the scout asks from now on. */
  startRound(): Round;
  /** The real redactor is about to need these answers. */
  use(round: Round): void;
}

interface Waiting {
  /** Set once the scout has read it. */
  round?: Round;
  bytes: number;
  scout(): void;
  pass(): void;
  next?: Waiting;
}

export class Lookahead<Chunk extends string | Uint8Array> extends Passing<Chunk> {
  private backlog = 0;
  private first: Waiting | undefined = undefined;
  private last: Waiting | undefined = undefined;
  /** The first that the scout has not read to its end. */
  private unread: Waiting | undefined = undefined;
  private awaitsNext = false;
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
    const own = ownCopy(chunk);
    this.take(
      own?.length ?? 0,
      () => this.scout.push(own),
      () => this.next.push(own),
    );
  }

  /** What came before a failure still gets its answers. */
  override end(stop?: Stop): void {
    if (this.isAborted) return;
    const pass = (): void => {
      this.scout.abort();
      this.next.end(stop);
    };
    this.take(0, () => stop === undefined && this.scout.end(), pass);
  }

  override abort(): void {
    this.isAborted = true;
    this.first = this.last = this.unread = undefined;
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

  private take(size: number, scout: () => void, pass: () => void): void {
    const waiting: Waiting = { bytes: size + CHUNK_BYTES, scout, pass };
    this.backlog += waiting.bytes;
    if (this.last === undefined) this.first = waiting;
    else this.last.next = waiting;
    this.last = waiting;
    if (this.unread !== undefined) return;
    this.unread = waiting;
    this.scoutOn();
  }

  private scoutOn(): void {
    while (this.unread !== undefined) {
      const round = this.rounds.startRound();
      this.unread.scout();
      const { working } = this.scout;
      if (working !== undefined) {
        void working.then(() => {
          this.scouted(round);
          this.scoutOn();
        });
        break;
      }
      this.scouted(round);
    }
    this.passAnswered();
  }

  private scouted(round: Round): void {
    const waiting = this.unread;
    if (waiting === undefined) return;
    waiting.round = round;
    this.unread = waiting.next;
    if (round.missing === 0) return;
    const since = performance.now();
    round.onAnswered = () => {
      if (this.isAborted) return;
      this.onWait(performance.now() - since);
      this.passAnswered();
    };
  }

  private passAnswered(): void {
    for (let waiting = this.first; waiting?.round?.missing === 0 && this.isNextIdle(); waiting = this.first) {
      this.first = waiting.next;
      if (this.first === undefined) this.last = undefined;
      this.backlog -= waiting.bytes;
      this.rounds.use(waiting.round);
      waiting.pass();
    }
    this.wake();
  }

  /** While it works, it needs the answers of the round that it has. */
  private isNextIdle(): boolean {
    const { working } = this.next;
    if (working === undefined || this.awaitsNext) return !this.awaitsNext;
    this.awaitsNext = true;
    void working.then(() => {
      this.awaitsNext = false;
      this.passAnswered();
    });
    return false;
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
