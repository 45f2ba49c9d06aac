import { describeType } from '../../core/errors.js';
import type { Problem } from '../../core/shape.js';
import type { ScoreRequest } from '../scoring/scorer.js';

/** It never holds scanned text. */
export interface Incident {
  /** A `retraction` is a block that also took back what the reader had seen. */
  type: 'block' | 'retraction';
  request_id: string;
  /** The scorer's label, or `scorer_failed` or `limit_exceeded`. */
  category: string;
  /** Absent after a failure. */
  score?: number;
  /** What found it. `policy`: an earlier score, under a policy that was set later. */
  check?: ScoreRequest['kind'] | 'policy';
  releasedTokens: number;
}

/** `watch`: a suspicious window stopped the watermark. `backlog`: generation had to wait for the scorer. */
export type StallReason = 'watch' | 'backlog';
export type Closing = 'pass' | 'blocked' | 'failed' | 'aborted';

export interface ModerationObserver {
  /** For each release, how far its oldest token was behind generation. */
  released?(lagTokens: number, lagSeconds: number): void;
  stalled?(reason: StallReason): void;
  retracted?(): void;
  /** A check failed, and `onScorerFailure: 'open'` let its text pass. */
  failedOpen?(): void;
  closed?(closing: Closing): void;
}

export interface ModerationStats extends Record<Closing, number> {
  stalls: number;
  retractions: number;
  failedOpen: number;
}

const EVENTS = ['released', 'stalled', 'retracted', 'failedOpen', 'closed'] as const;

export function observerProblem(observer: ModerationObserver | undefined): Problem | undefined {
  if (observer === undefined) return undefined;
  const given = EVENTS.filter((event) => observer[event] !== undefined);
  if (given.length > 0 && given.every((event) => typeof observer[event] === 'function')) return undefined;
  return { path: ['observer'], message: `needs one or more of the functions ${EVENTS.join(', ')}.` };
}

/** Counts what happens to a moderator's streams, and tells its owner. A fault in a callback changes no verdict. */
export class Monitor {
  readonly stats: ModerationStats = {
    pass: 0,
    blocked: 0,
    failed: 0,
    aborted: 0,
    stalls: 0,
    retractions: 0,
    failedOpen: 0,
  };
  readonly measuresLag: boolean;
  private hasWarned = false;

  constructor(
    private readonly observer: ModerationObserver = {},
    private readonly onIncident?: (incident: Incident) => unknown,
  ) {
    this.measuresLag = observer.released !== undefined;
  }

  released(lagTokens: number, lagSeconds: number): void {
    this.guard(() => this.observer.released?.(lagTokens, lagSeconds));
  }

  stalled(reason: StallReason): void {
    this.stats.stalls++;
    this.guard(() => this.observer.stalled?.(reason));
  }

  failedOpen(): void {
    this.stats.failedOpen++;
    this.guard(() => this.observer.failedOpen?.());
  }

  closed(closing: Closing, incident: Incident | undefined): void {
    this.stats[closing]++;
    this.guard(() => this.observer.closed?.(closing));
    if (incident?.type === 'retraction') {
      this.stats.retractions++;
      this.guard(() => this.observer.retracted?.());
    }
    if (incident) this.guard(() => this.onIncident?.(incident));
  }

  /** Runs a user's callback, which may be called from a batch that other streams wait for. */
  guard(call: () => unknown): void {
    try {
      const result = call();
      if (result instanceof Promise) result.catch((thrown) => this.warn(thrown));
    } catch (thrown) {
      this.warn(thrown);
    }
  }

  private warn(thrown: unknown): void {
    const what = thrown instanceof Error ? String(thrown) : describeType(thrown);
    if (!this.hasWarned)
      process.emitWarning(`onIncident, onStop or the observer threw: ${what}`, 'CommitHorizonWarning');
    this.hasWarned = true;
  }
}
