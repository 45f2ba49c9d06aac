// A redactor that may leave a call with long work undone. The frames that the parser delivers meanwhile wait unread,
// so each is still read after all that came before it has been judged.

import { isDue, type Work } from '../../core/work.js';
import { DeferredWork } from '../../stream/deferred.js';
import { isHuge } from '../../stream/media.js';
import type { Frame } from '../read/frame.js';
import { Redactor } from './redactor.js';

export class PausingRedactor extends Redactor {
  /** The number of the frame that the work under way belongs to, if any. */
  frameAtWork: number | undefined = undefined;
  /** Its owner must run `resuming` before it gives more input. */
  isPaused = false;
  private waiting: (Frame | (() => void))[] = [];

  /** Until this is called, it never pauses. */
  allowPauses(): void {
    this.session.deferred = new DeferredWork();
  }

  override accept(frame: Frame): void {
    // Parsing a huge frame has taken enough of this turn.
    this.isPaused ||= isHuge(frame.bytes) && !frame.isBorrowed && this.session.deferred !== undefined;
    if (!this.isPaused) {
      this.read(frame);
      return;
    }
    this.endRun();
    frame.own(false);
    this.waiting.push(frame);
  }

  /** Runs the step after all frames so far. */
  inTurn(step: () => void): void {
    if (this.isPaused) this.waiting.push(step);
    else this.take(step);
  }

  *resuming(): Work {
    const deferred = this.session.deferred!;
    for (let at = 0; this.isPaused; at++) {
      if (!deferred.isEmpty) {
        yield* deferred.finishing();
        if (!this.isBehind) this.drain();
      }
      const next = this.waiting[at];
      if (next === undefined) this.stopWaiting();
      else if (typeof next === 'function') this.take(next);
      else {
        if (isHuge(next.bytes) || isDue(next.bytes.length)) yield;
        this.read(next);
      }
    }
  }

  override cutOff(): void {
    super.cutOff();
    this.stopWaiting();
  }

  override discard(): void {
    this.stopWaiting();
    super.discard();
  }

  private read(frame: Frame): void {
    this.frameAtWork = frame.number;
    try {
      super.accept(frame);
    } catch (thrown) {
      // A frame that is half read must leave only by way of a stop.
      this.stopWaiting();
      throw thrown;
    }
    this.pauseForWork();
  }

  private take(step: () => void): void {
    this.frameAtWork = undefined;
    step();
    this.pauseForWork();
  }

  private pauseForWork(): void {
    if (this.session.deferred?.isEmpty !== false) return;
    this.isPaused = true;
    this.endRun();
  }

  private stopWaiting(): void {
    this.session.deferred?.drop();
    this.isPaused = false;
    this.waiting = [];
  }
}
