import type { ServiceName } from './failure.js';

/** Waits for the rate limit, counts one service call that reads `text`, and restarts the timeout. */
export type Meter = (text: string) => Promise<void>;

/** How a request that is too long is asked in parts. */
export interface Pieces<Request, Answer> {
  /** Undefined if it fits the service's stated limit. */
  of(request: Request): Request[] | undefined;
  /** For one that the service has found too long. None if it cannot shrink. */
  smaller(request: Request): Request[];
  join(answers: Answer[]): Answer;
}

/** What a batcher calls. */
export interface Service<Request, Answer> extends ServiceName {
  /** What its answers are called, in the plural. */
  readonly answers: string;
  readonly pieces?: Pieces<Request, Answer>;
  /** One answer for each request, in order, or a promise of them. */
  call(requests: readonly Request[], signal: AbortSignal, meter?: Meter): unknown;
  /** What is wrong with an answer, to follow "gave". */
  problemWith(answer: unknown, request: Request): string | undefined;
  bytesOf(request: Request): number;
  release?(requestId: string): void;
}
