import type { Meter } from '../../services/service.js';

/** One text to judge. `userTurn` and `prefix` are context for the classifier. */
export interface ScoreRequest {
  text: string;
  kind: 'window' | 'final' | 'tool' | 'code' | 'reasoning' | 'session';
  userTurn?: string;
  /** The start of the answer, where `text` does not include it. */
  prefix?: string;
  /** The same for all requests about one stream or session. */
  requestId: string;
  /**
   * Where `text` stands in a growing text, for services that join fragments themselves: the text's
   * name within the request, and the UTF-16 offset. Absent if `text` stands alone.
   */
  position?: { channel: string; start: number };
}

export interface LibraryHit {
  library: string;
  words: string[];
}

export interface Judgement {
  /** From 0 to 1 by category, under the scorer's own labels. A category that is absent scores 0. */
  scores: Record<string, number>;
  riskWords?: string[];
  libraryHits?: LibraryHit[];
  /** A stand-in answer that the service suggests. */
  advice?: string;
}

export interface ScorerLimits {
  /** UTF-16 units of `text` in one request. A longer text is judged in overlapping pieces. */
  maxTextLength?: number;
  /** Requests in one call. */
  maxBatchSize?: number;
  callsPerSecond?: number;
  /** Requests with the same id are scored one at a time, in the order of their submission. */
  ordered?: boolean;
  /** The scorer makes any number of service calls for one batch, and awaits its `Meter` before each. */
  metered?: boolean;
}

export interface Scorer {
  readonly name: string;
  readonly limits?: ScorerLimits;
  /** One judgement for each request, in order. `signal` aborts when the call has timed out. */
  score(
    requests: readonly ScoreRequest[],
    signal: AbortSignal,
    meter?: Meter,
  ): Judgement[] | Promise<Judgement[]>;
  /** Says that no more requests will come with this id, so that anything kept for it can go. */
  release?(requestId: string): void;
}

/** A scorer behind its batcher, as the engine and sessions see it. */
export interface ScoringQueue {
  /**
   * Calls `done` once, never before returning: with a checked judgement, or with the failure that
   * remained after the retries. Callbacks spare a promise for each window.
   */
  submit(request: ScoreRequest, done: (result: Judgement | Error) => void): void;
  /** Drops the id's waiting requests without calling back, and releases it in the scorer. */
  release(requestId: string): void;
  readonly usage: Readonly<{ calls: number; requests: number; bytesRead: number }>;
}
