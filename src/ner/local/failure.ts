import { CommitHorizonError } from '../../core/errors.js';

export function nerFailed(message: string): CommitHorizonError {
  return new CommitHorizonError('NER_FAILED', `localNer: ${message}`);
}
