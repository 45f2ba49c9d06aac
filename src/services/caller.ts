import type { BatchSettings } from './batch-options.js';
import type { Clock } from './clock.js';
import { type ServiceFailure, toFailure } from './failure.js';
import type { Meter, Service } from './service.js';

/** Timers fire late. Calls may catch up by this much, and are spaced so that the limit still holds. */
const CATCH_UP_MS = 10;

/** One unchecked answer for each request, or why there are none. */
export type Outcome = readonly unknown[] | ServiceFailure;

/** Makes a service's calls: paces, times and counts them. */
export class Caller<Request> {
  readonly usage = { calls: 0, requests: 0, bytesRead: 0 };
  private readonly interval: number;
  /** Clock time from which the next service call may start. */
  private nextCallAt = -Infinity;
  private lastTurn = Promise.resolve(true);
  /** A signal is costly to make, so one serves until a call takes it past its own return. */
  private controller = new AbortController();

  constructor(
    private readonly service: Service<Request, unknown>,
    private readonly settings: BatchSettings,
    private readonly clock: Clock,
  ) {
    this.interval = (1000 + CATCH_UP_MS) / settings.callsPerSecond;
  }

  /** Clock time from which the next batch may start. */
  get readyAt(): number {
    return this.nextCallAt;
  }

  pauseFor(milliseconds: number): void {
    this.nextCallAt = Math.max(this.nextCallAt, this.clock.now() + milliseconds);
  }

  /** Calls `finish` once. A metered service is stopped at its next call when `isWanted` says no. */
  call(requests: readonly Request[], isWanted: () => boolean, finish: (outcome: Outcome) => void): void {
    const { service, settings, clock, controller } = this;
    let isOver = false;
    let cancelTimeout: (() => void) | undefined;
    const end = (outcome: Outcome): void => {
      if (isOver) return;
      isOver = true;
      cancelTimeout?.();
      finish(outcome);
    };
    const startTimeout = (): void => {
      cancelTimeout?.();
      cancelTimeout = clock.after(settings.timeoutMs, () => {
        controller.abort();
        end(service.failure(`did not answer within ${settings.timeoutMs} ms`, 'busy'));
      });
    };
    let isPacing = false;
    const meter: Meter = async (text) => {
      cancelTimeout?.();
      isPacing = true;
      const mayCall = await this.takeTurn(text, () => !isOver && isWanted());
      isPacing = false;
      if (!isOver) startTimeout();
      if (!mayCall) throw service.failure('was no longer needed', 'setup');
    };

    this.usage.requests += requests.length;
    if (!settings.metered) this.count(requests.reduce((sum, request) => sum + service.bytesOf(request), 0));
    let answer: unknown;
    try {
      answer = service.call(requests, controller.signal, settings.metered ? meter : undefined);
    } catch (thrown) {
      end(toFailure(service, thrown));
      return;
    }
    if (Array.isArray(answer)) {
      end(this.check(answer, requests.length));
      return;
    }
    this.controller = new AbortController();
    if (!isPacing) startTimeout();
    Promise.resolve(answer).then(
      (answers) => end(this.check(answers, requests.length)),
      (thrown) => end(toFailure(service, thrown)),
    );
  }

  /** First come, first served: a text of many calls must not starve behind new requests. */
  private takeTurn(text: string, isWanted: () => boolean): Promise<boolean> {
    const { clock } = this;
    this.lastTurn = this.lastTurn.then(async () => {
      while (isWanted() && this.nextCallAt > clock.now()) {
        await new Promise<void>((wake) => clock.after(this.nextCallAt - clock.now(), wake));
      }
      if (!isWanted()) return false;
      this.count(Buffer.byteLength(text));
      return true;
    });
    return this.lastTurn;
  }

  private count(bytes: number): void {
    this.usage.calls++;
    this.usage.bytesRead += bytes;
    if (this.interval === 0) return;
    this.nextCallAt = Math.max(this.nextCallAt, this.clock.now() - CATCH_UP_MS) + this.interval;
  }

  private check(answers: unknown, expected: number): Outcome {
    if (Array.isArray(answers) && answers.length === expected) return answers;
    const got = Array.isArray(answers)
      ? `${answers.length} ${this.service.answers}`
      : `no list of ${this.service.answers}`;
    return this.service.failure(`gave ${got} for a batch of ${expected}`, 'unknown');
  }
}
