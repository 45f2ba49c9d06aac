// Holds the pieces of one plain text, as `WireGate` holds frames.

import type { Stage } from '../../core/pump.js';
import { type Engine, type Outcome, Review, type ReviewContext } from '../review/review.js';
import type { GateOutput } from './gate.js';
import type { Terms } from './held-frames.js';
import { ResponseTexts } from './texts.js';

export class TextGate implements Stage<string> {
  private readonly review: Review;
  private readonly texts: ResponseTexts;
  /** Oldest first. */
  private readonly held = new Map<Terms, string>();

  constructor(
    engine: Engine,
    context: ReviewContext,
    private readonly output: GateOutput<string>,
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

  ready(): Promise<void> {
    return this.review.ready();
  }

  end(): void {
    this.review.end();
  }

  abort(): void {
    this.review.abort();
  }

  private release(mayLeave: (terms: Terms) => boolean): void {
    for (const [terms, text] of this.held) {
      if (!mayLeave(terms)) return;
      this.held.delete(terms);
      this.output.put(text);
    }
  }

  private close({ closing, error }: Outcome): void {
    if (closing === 'pass') this.release(() => true);
    this.held.clear();
    if (error !== undefined) this.output.stop?.(error);
    this.output.close(error && { thrown: error });
  }
}
