import { type Fault, ServiceFailure, type ServiceName } from '../../services/failure.js';

const subjectOf = (scorer: string): string => `The scorer "${scorer}"`;

/** `problem` continues "The scorer X". It must hold nothing that a service wrote: they echo their input. */
export class ScorerFailure extends ServiceFailure {
  constructor(scorer: string, problem: string, fault: Fault, retryAfterMs = 0) {
    super('SCORER_FAILED', subjectOf(scorer), problem, fault, retryAfterMs);
  }
}

export const scorerCalled = (name: string): ServiceName => ({
  subject: subjectOf(name),
  failure: (problem, fault, retryAfterMs) => new ScorerFailure(name, problem, fault, retryAfterMs),
});
