import { CommitHorizonError } from '../core/errors.js';
import type { BatchSettings } from './batch-options.js';
import { Caller, type Outcome } from './caller.js';
import type { Clock } from './clock.js';
import { ServiceFailure } from './failure.js';
import type { Service } from './service.js';

/** A service that asks for a longer pause than this is taken to be down. */
const MAX_PAUSE_MS = 30_000;

type Done<Answer> = (result: Answer | Error) => void;

/** The unfinished jobs of one request id. Releasing it marks them all at once; queues skip them later. */
interface Owner<Request, Answer> {
  readonly id: string;
  isReleased: boolean;
  unfinished: number;
  /** How many of them are in `Batcher.queue`. */
  queued: number;
  /** For an ordered service, the jobs behind the one that is queued or under way. */
  backlog: Job<Request, Answer>[] | undefined;
}

interface Job<Request, Answer> {
  readonly request: Request;
  readonly done: Done<Answer>;
  readonly owner: Owner<Request, Answer>;
  /** Clock time at which it stops waiting for a fuller batch. */
  readonly dueAt: number;
  /** Shared by the pieces of one text, so that the rest are not sent once one has failed. */
  readonly whole: { hasFailed: boolean } | undefined;
  failures: number;
}

/** A full queue is no failure of the service, and never lets text pass. */
export const isSaturation = (error: Error): boolean =>
  error instanceof CommitHorizonError && error.code === 'LIMIT_EXCEEDED';

const isWanted = ({ owner }: { owner: { isReleased: boolean } }): boolean => !owner.isReleased;

/** Collects requests from many streams into calls of one service, and sees each through to an answer. */
export class Batcher<Request extends { requestId: string }, Answer> {
  private readonly caller: Caller<Request>;
  private readonly owners = new Map<string, Owner<Request, Answer>>();
  /** First attempts, oldest first, from `queueStart` on. `queued` of them are still wanted. */
  private queue: Job<Request, Answer>[] = [];
  private queueStart = 0;
  private queued = 0;
  /** Batches to try again. They go before the queue. */
  private readonly repeats: Job<Request, Answer>[][] = [];
  private unfinished = 0;
  private running = 0;
  private isDispatching = false;
  private wakeAt = Infinity;
  private cancelWake: (() => void) | undefined;

  constructor(
    private readonly service: Service<Request, Answer>,
    readonly settings: BatchSettings,
    private readonly clock: Clock,
  ) {
    this.caller = new Caller(service, settings, clock);
  }

  get usage(): Readonly<Caller<Request>['usage']> {
    return this.caller.usage;
  }

  /** Calls `done` once, never before returning: with a checked answer, or with the failure after all retries. */
  submit(request: Request, done: Done<Answer>): void {
    const { maxQueued, maxWaitMs } = this.settings;
    const owner = this.ownerOf(request.requestId);
    const now = this.clock.now();
    const job: Job<Request, Answer> = {
      request,
      done,
      owner,
      dueAt: now + maxWaitMs,
      whole: undefined,
      failures: 0,
    };
    if (this.unfinished >= maxQueued) {
      this.refuse(job);
      return;
    }
    const pieces = this.service.pieces?.of(request);
    if (pieces === undefined) this.admit(job);
    else for (const piece of this.divide(job, pieces)) this.admit(piece);
    this.schedule(now);
  }

  /** Drops the id's waiting requests without calling back. */
  release(requestId: string): void {
    const owner = this.owners.get(requestId);
    if (owner) {
      owner.isReleased = true;
      this.owners.delete(requestId);
      this.unfinished -= owner.unfinished;
      this.queued -= owner.queued;
      this.compact();
      if (this.unfinished === 0) this.sleep();
    }
    try {
      this.service.release?.(requestId);
    } catch {
      // The stream is over and has its verdict. A fault in the service's clean-up must not undo that.
    }
  }

  private ownerOf(id: string): Owner<Request, Answer> {
    let owner = this.owners.get(id);
    if (!owner) {
      owner = { id, isReleased: false, unfinished: 0, queued: 0, backlog: undefined };
      this.owners.set(id, owner);
    }
    return owner;
  }

  private count(owner: Owner<Request, Answer>, change: number): void {
    this.unfinished += change;
    owner.unfinished += change;
    if (owner.unfinished === 0) this.owners.delete(owner.id);
  }

  private refuse({ owner, done }: Job<Request, Answer>): void {
    const message = `${this.service.subject} has ${this.settings.maxQueued} requests waiting (maxQueued)`;
    this.count(owner, 1);
    this.clock.after(0, () => {
      if (owner.isReleased) return;
      this.count(owner, -1);
      done(new CommitHorizonError('LIMIT_EXCEEDED', message));
    });
  }

  private admit(job: Job<Request, Answer>): void {
    const { owner } = job;
    this.count(owner, 1);
    if (owner.backlog) {
      owner.backlog.push(job);
      return;
    }
    if (this.settings.ordered) owner.backlog = [];
    this.enqueue(job);
  }

  private enqueue(job: Job<Request, Answer>): void {
    this.queue.push(job);
    this.queued++;
    job.owner.queued++;
  }

  /** Drops taken and released jobs once they outnumber the rest, which is constant work for each. */
  private compact(): void {
    if (this.queue.length <= 2 * this.queued) return;
    this.queue = this.queued === 0 ? [] : this.queue.slice(this.queueStart).filter(isWanted);
    this.queueStart = 0;
  }

  /** Clock time of the next call; Infinity if that depends on a submission or an answer. */
  private nextCallAt(): number {
    if (this.running >= this.settings.concurrency) return Infinity;
    if (this.repeats.length > 0 || this.queued >= this.settings.maxBatchSize) return this.caller.readyAt;
    if (this.queued === 0) return Infinity;
    while (!isWanted(this.queue[this.queueStart]!)) this.queueStart++;
    return Math.max(this.queue[this.queueStart]!.dueAt, this.caller.readyAt);
  }

  private schedule(now: number): void {
    if (this.isDispatching) return;
    const at = Math.max(now, this.nextCallAt());
    if (at >= this.wakeAt) return;
    this.cancelWake?.();
    this.wakeAt = at;
    this.cancelWake = this.clock.after(at - now, () => {
      this.sleep();
      this.dispatch();
    });
  }

  private sleep(): void {
    this.cancelWake?.();
    this.cancelWake = undefined;
    this.wakeAt = Infinity;
  }

  private dispatch(): void {
    if (this.isDispatching) return;
    this.isDispatching = true;
    // The time stands still here, so work that the callbacks submit cannot keep the event loop.
    const now = this.clock.now();
    for (let calls = this.repeats.length + this.queued; calls > 0 && this.nextCallAt() <= now; calls--) {
      this.send(this.repeats.shift()?.filter(isWanted) ?? this.takeBatch());
    }
    this.isDispatching = false;
    this.schedule(this.clock.now());
  }

  private takeBatch(): Job<Request, Answer>[] {
    const batch: Job<Request, Answer>[] = [];
    while (this.queued > 0 && batch.length < this.settings.maxBatchSize) {
      const job = this.queue[this.queueStart++]!;
      if (!isWanted(job)) continue;
      this.queued--;
      job.owner.queued--;
      if (job.whole?.hasFailed) this.retire(job);
      else batch.push(job);
    }
    this.compact();
    return batch;
  }

  private send(batch: Job<Request, Answer>[]): void {
    if (batch.length === 0) return;
    this.running++;
    this.caller.call(
      batch.map((job) => job.request),
      () => batch.some(isWanted),
      (outcome) => {
        this.running--;
        this.receive(batch, outcome);
        this.dispatch();
      },
    );
  }

  private receive(batch: Job<Request, Answer>[], outcome: Outcome): void {
    if (outcome instanceof ServiceFailure) {
      this.recover(batch, outcome);
      return;
    }
    for (let index = 0; index < batch.length; index++) {
      const problem = this.service.problemWith(outcome[index], batch[index]!.request);
      if (problem === undefined) this.finish(batch[index]!, outcome[index] as Answer);
      else this.recover([batch[index]!], this.service.failure(`gave ${problem}`, 'unknown'));
    }
  }

  /** The jobs of a batch stay together or part, but never join others, so they have failed equally often. */
  private recover(batch: Job<Request, Answer>[], failure: ServiceFailure): void {
    const { fault, retryAfterMs } = failure;
    const { retries, backoffMs } = this.settings;
    const canWait = retryAfterMs <= MAX_PAUSE_MS;
    if (retryAfterMs > 0 && canWait) this.caller.pauseFor(retryAfterMs);
    const jobs = batch.filter(isWanted);
    const first = jobs[0];
    if (!first) return;

    if ((fault === 'busy' || fault === 'unknown') && first.failures < retries && canWait) {
      const wait = Math.min(backoffMs * 2 ** first.failures, Math.max(backoffMs, MAX_PAUSE_MS));
      for (const job of jobs) job.failures++;
      this.clock.after(wait, () => {
        if (jobs.some(isWanted)) this.repeats.push(jobs);
        this.dispatch();
      });
    } else if (batch.length > 1 && fault !== 'busy' && fault !== 'setup' && canWait) {
      // Halving finds the request that is to blame, and gets the others their answers.
      const half = jobs.length >> 1;
      this.repeats.push(jobs.slice(0, half), jobs.slice(half));
    } else if (fault !== 'length' || !this.shorten(first)) {
      for (const job of jobs) this.finish(job, failure);
    }
  }

  private shorten(job: Job<Request, Answer>): boolean {
    const smaller = this.service.pieces?.smaller(job.request) ?? [];
    if (smaller.length === 0) return false;
    const pieces = this.divide(job, smaller);
    if (job.owner.backlog) job.owner.backlog.unshift(...pieces);
    // Alone, since a piece that is still too long would fail another whole batch.
    else for (const piece of pieces) this.repeats.push([piece]);
    this.count(job.owner, pieces.length);
    this.retire(job);
    return true;
  }

  private retire({ owner }: Job<Request, Answer>): void {
    this.count(owner, -1);
    if (!owner.backlog) return;
    const next = owner.backlog.shift();
    if (next) this.enqueue(next);
    else owner.backlog = undefined;
  }

  private finish(job: Job<Request, Answer>, result: Answer | Error): void {
    if (!isWanted(job)) return;
    this.retire(job);
    try {
      job.done(result);
    } catch (thrown) {
      // Raised on its own, so that the rest of the batch still gets its answers.
      this.clock.after(0, () => {
        throw thrown;
      });
    }
  }

  /** Jobs that together answer for `job`: with their joined answers, or the first failure. */
  private divide(job: Job<Request, Answer>, requests: readonly Request[]): Job<Request, Answer>[] {
    const whole = { hasFailed: false };
    const answers = new Array<Answer>(requests.length);
    let missing = requests.length;
    return requests.map((request, index) => {
      const done: Done<Answer> = (result) => {
        if (whole.hasFailed) return;
        if (result instanceof Error) {
          whole.hasFailed = true;
          job.done(result);
          return;
        }
        answers[index] = result;
        if (--missing === 0) job.done(this.service.pieces!.join(answers));
      };
      return { ...job, request, done, whole, failures: 0 };
    });
  }
}
