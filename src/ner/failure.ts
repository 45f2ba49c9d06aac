import { ServiceFailure, type ServiceName } from '../services/failure.js';

export function modelCalled(name: string | undefined): ServiceName {
  const subject = name === undefined ? 'The model for names' : `The model "${name}"`;
  return {
    subject,
    failure: (problem, fault, retryAfterMs) =>
      new ServiceFailure('NER_FAILED', subject, problem, fault, retryAfterMs),
  };
}
