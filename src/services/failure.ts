import { CommitHorizonError, describeThrown, type ErrorCode, wrongArgument } from '../core/errors.js';

/**
 * What a failed call says about trying again.
 * - `busy`: the service as a whole is slow or away. Retry.
 * - `unknown`: retry, and if that fails, look for one request that is to blame.
 * - `request`: one of the requests was refused. Find it.
 * - `length`: one of the texts was too long. Find it and cut it up.
 * - `setup`: the key, address or model is wrong. Give up.
 */
export type Fault = 'busy' | 'unknown' | 'request' | 'length' | 'setup';

const FAULTS: readonly Fault[] = ['busy', 'unknown', 'request', 'length', 'setup'];

/** `problem` continues `subject`. It must hold nothing that a service wrote: they echo their input. */
export class ServiceFailure extends CommitHorizonError {
  readonly retryAfterMs: number;

  constructor(
    code: ErrorCode,
    subject: string,
    problem: string,
    readonly fault: Fault,
    retryAfterMs = 0,
  ) {
    super(code, `${subject} ${problem}`);
    if (!FAULTS.includes(fault)) throw wrongArgument('fault', `one of ${FAULTS.join(', ')}`, fault);
    // A header that is missing, or holds a date, gives NaN.
    this.retryAfterMs = Math.max(0, Number(retryAfterMs) || 0);
  }
}

/** A scorer or a model, as errors name it. */
export interface ServiceName {
  /** Such as `The scorer "words"`. */
  readonly subject: string;
  failure(problem: string, fault: Fault, retryAfterMs?: number): ServiceFailure;
}

/** What was thrown is left out, even as `cause`: its message may quote the text. */
export function toFailure(named: ServiceName, thrown: unknown): ServiceFailure {
  if (thrown instanceof ServiceFailure) return thrown;
  const isMisuse = thrown instanceof CommitHorizonError && thrown.code === 'INVALID_ARGUMENT';
  const kind = isMisuse ? `INVALID_ARGUMENT (${thrown.message})` : describeThrown(thrown);
  return named.failure(`threw ${kind}`, 'unknown');
}
