// Holds the pieces of one plain text, as `WireGate` holds frames.

import { CommitHorizonError } from '../../core/errors.js';
import { bothReady, type Stage, type Stop } from '../../core/stage.js';
import { type Engine, type Outcome, Review, type ReviewContext } from '../review/review.js';
import type { Terms } from './held-frames.js';
import { ResponseTexts } from './texts.js';

export class TextGate implements Stage<string> {
  private readonly review: Review;
  private readonly texts: ResponseTexts;
  /** Oldest first. */
  private readonly held = new Map<Terms, string>();
  /** Why the input has ended early. */
  private stop: Stop | undefined = undefined;

  constructor(
    engine: Engine,
    context: ReviewContext,
    private readonly next: Stage<string>,
  ) {
    this.review = new Review(engine, context, {
      canRetract: false,
      held() {},
      advanced: () => this.release((terms) => this.texts.haveMet(terms)),
      closed: (outcome) => this.close(outcome),
    });
    this.texts = new ResponseTexts(this.review, false);
  }

  push(text: string): void {
    if (!this.review.isOpen) return;
    const terms = this.texts.addPlain(text);
    if (this.review.isOpen) this.held.set(terms, text);
    this.review.changed();
  }

  ready(): Promise<void> | undefined {
    return bothReady(this.review.ready(), this.next);
  }

  /** The last text of a redaction that has stopped must still pass. After any other failure, nothing does. */
  end(stop?: Stop): void {
    this.stop = stop;
    if (stop === undefined || stop.error instanceof CommitHorizonError) this.review.end();
    else this.review.abort();
  }

  abort(): void {
    this.stop = undefined;
    this.review.abort();
    this.next.abort();
  }

  private release(mayLeave: (terms: Terms) => boolean): void {
    for (const [terms, text] of this.held) {
      if (!mayLeave(terms)) return;
      this.held.delete(terms);
      this.next.push(text);
    }
  }

  private close({ closing, error }: Outcome): void {
    if (closing === 'pass') this.release(() => true);
    this.held.clear();
    const stop = error === undefined ? this.stop : { error };
    if (closing === 'pass' || stop !== undefined) this.next.end(stop);
  }
}
