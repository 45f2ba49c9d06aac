// Moderation for the adapters that drive a stage. A gate lets text go whenever a scorer has answered, so this stage
// is its own look-ahead: that takes the input, and has the driver call `push` or `end` when there is output to fetch.

import type { CommitHorizonError } from '../core/errors.js';
import { type Stage as Gate, Pump } from '../core/pump.js';
import type { Lookahead, Stage } from '../core/stage.js';
import type { GateOutput } from '../moderation/wire/gate.js';

export interface GatedSteps<Chunk> {
  redacting: Stage<Chunk>;
  /** The gate is pushed what `redacting` gives. */
  openGate(output: GateOutput<Chunk>): Gate<Chunk>;
  /** Scorers must see placeholders, so with a vault a stage after the gate restores them. */
  restoring: Stage<Chunk> | undefined;
  /** Told if the gate blocks or fails. */
  onStop?: ((error: CommitHorizonError) => void) | undefined;
}

export class GatedStage<Chunk> implements Stage<Chunk> {
  error: CommitHorizonError | undefined = undefined;
  hasToldClient = false;
  readonly lookahead: Lookahead<Chunk>;
  private readonly gate: Gate<Chunk>;
  private readonly released: Chunk[] = [];
  private gateError: CommitHorizonError | undefined = undefined;
  /** Set once the gate has closed. */
  private closing: { isTold: boolean } | undefined = undefined;
  /** What `redacting` threw, which is the driver's to meet. */
  private fault: { thrown: unknown } | undefined = undefined;
  private hasInputEnded = false;
  private hasRestoredAll = false;
  private isDue = false;
  /** The driver has had the last output, or has left. */
  private isOver = false;
  private callPush: (() => void) | undefined = undefined;
  private callEnd: (() => void) | undefined = undefined;
  private setOver!: () => void;
  private readonly over = new Promise<void>((resolve) => {
    this.setOver = resolve;
  });

  constructor(private readonly steps: GatedSteps<Chunk>) {
    this.gate = steps.openGate({
      put: (chunk) => {
        this.released.push(chunk);
        this.schedule();
      },
      stop: (error) => {
        this.gateError = error;
      },
      close: (failure) => {
        this.closing = { isTold: failure === undefined };
        this.schedule();
      },
    });
    this.lookahead = {
      get backlog() {
        return steps.redacting.lookahead?.backlog ?? 0;
      },
      push: (chunk, run) => this.accept(chunk, run),
      end: (run) => this.finish(run),
      ready: () => this.ready(),
      paced: (source) =>
        new Pump<Chunk, Chunk>(
          () => source,
          (pump) => ({
            push: (chunk) => this.accept(chunk, (own) => pump.put(own)),
            ready: () => this.ready(),
            end: () => void this.finish(() => {}).then(() => pump.close()),
            abort: () => pump.close(),
          }),
        ),
    };
  }

  /** What the gate has released. The look-ahead has had the chunk. */
  push(): Chunk[] {
    if (this.fault) throw this.fault.thrown;
    const { closing, gateError, steps } = this;
    const { redacting, restoring } = steps;
    const released = this.released.splice(0);
    if (this.error !== undefined) return [];
    const output = restoring
      ? released.flatMap((chunk) => (restoring.error === undefined ? restoring.push(chunk) : []))
      : released;
    if (closing && restoring !== undefined && restoring.error === undefined && !this.hasRestoredAll) {
      this.hasRestoredAll = true;
      output.push(...restoring.end());
    }
    if (restoring?.error !== undefined) this.stop(restoring.error, restoring.hasToldClient);
    else if (closing && gateError !== undefined) {
      this.stop(gateError, closing.isTold);
      steps.onStop?.(gateError);
    } else if (closing && redacting.error !== undefined) this.stop(redacting.error, redacting.hasToldClient);
    return output;
  }

  end(): Chunk[] {
    return this.push();
  }

  abort(): void {
    this.leave();
    this.steps.redacting.abort();
    this.gate.abort();
    this.steps.restoring?.abort();
  }

  private accept(chunk: Chunk, run: (chunk: Chunk) => void): void {
    const { redacting } = this.steps;
    this.callPush = () => run(chunk);
    const read = (own: Chunk): void => this.redact(() => redacting.push(own), false);
    if (redacting.lookahead === undefined) read(chunk);
    else redacting.lookahead.push(chunk, read);
  }

  private finish(run: () => void): Promise<void> {
    const { redacting } = this.steps;
    this.callEnd = run;
    const end = (): void => this.redact(() => redacting.end(), true);
    if (redacting.lookahead === undefined) end();
    else void redacting.lookahead.end(end);
    return this.over;
  }

  private async ready(): Promise<void> {
    await this.steps.redacting.lookahead?.ready();
    await this.gate.ready();
    if (this.hasInputEnded || this.closing) await this.over;
  }

  /** The last output of a redactor that stops must still pass the gate. */
  private redact(step: () => Chunk[], isLast: boolean): void {
    if (this.hasInputEnded || this.closing) return;
    try {
      for (const chunk of step()) this.gate.push(chunk);
      this.hasInputEnded = isLast || this.steps.redacting.error !== undefined;
      if (this.hasInputEnded) this.gate.end();
    } catch (thrown) {
      this.fault = { thrown };
      this.gate.abort();
    }
  }

  /** In a turn of its own, since the driver may abort the steps that are at work now. */
  private schedule(): void {
    if (this.isDue) return;
    this.isDue = true;
    queueMicrotask(() => {
      this.isDue = false;
      if (this.isOver) return;
      const isLast = this.closing !== undefined;
      (isLast ? (this.callEnd ?? this.callPush) : this.callPush)?.();
      if (isLast) this.leave();
    });
  }

  private stop(error: CommitHorizonError, isTold = false): void {
    this.error = error;
    this.hasToldClient = isTold;
  }

  private leave(): void {
    this.isOver = true;
    this.setOver();
  }
}
