import type { Clock } from '../../services/clock.js';
import { scoringQueue } from '../scoring/queue.js';
import type { Judgement, ScoreRequest, ScoringQueue } from '../scoring/scorer.js';
import type { PolicyRules } from './policy.js';
import type { ModeratorOptions } from './settings.js';

export const ROLES = ['scorer', 'escalateTo', 'codeScorer'] as const;
export type Role = (typeof ROLES)[number];

type Done = (result: Judgement | Error) => void;

/** A moderator's scorers, each behind its batcher, and which of them judges what. */
export class Panel {
  readonly queues: { scorer: ScoringQueue } & Partial<Record<Role, ScoringQueue>>;

  constructor({ scorer, escalateTo, codeScorer, batch }: ModeratorOptions, clock: Clock) {
    // One batcher for a scorer with two roles, or it would get twice its rate limit.
    const scorers = new Set([scorer, escalateTo, codeScorer].filter((each) => each !== undefined));
    const batchers = new Map([...scorers].map((each) => [each, scoringQueue(each, batch, clock)]));
    this.queues = {
      scorer: batchers.get(scorer)!,
      escalateTo: escalateTo && batchers.get(escalateTo),
      codeScorer: codeScorer && batchers.get(codeScorer),
    };
  }

  /**
   * The first scorer reads whole texts too, and its blocks stand: a word library knows words that the
   * stronger scorer does not. `asker.rules` is read late, since the policy may change meanwhile.
   */
  judge(
    request: ScoreRequest,
    asker: { readonly rules: PolicyRules; mayFailOpen(error: Error): boolean },
    done: Done,
  ): void {
    const { scorer, escalateTo, codeScorer } = this.queues;
    if (request.kind === 'code' && codeScorer) codeScorer.submit(request, done);
    else if (!escalateTo || request.kind === 'reasoning') scorer.submit(request, done);
    else {
      scorer.submit(request, (first) => {
        const level = first instanceof Error ? undefined : asker.rules.apply(first.scores).level;
        const isSettled =
          first instanceof Error
            ? !asker.mayFailOpen(first)
            : level === 'block' || (level === 'pass' && request.kind === 'window');
        if (isSettled) done(first);
        // The stronger scorer has not seen the windows in between, so this one stands alone.
        else escalateTo.submit({ ...request, position: undefined }, done);
      });
    }
  }

  release(requestId: string): void {
    for (const queue of new Set(Object.values(this.queues))) queue?.release(requestId);
  }
}
