import { type CommitHorizonError, optionError } from '../core/errors.js';
import { type Fields, findProblem, formatPath, type Problem } from '../core/shape.js';

export function invalidOption({ path, message }: Problem): CommitHorizonError {
  const subject = path.length > 0 ? `Option ${formatPath(path)}` : 'The options';
  return optionError('INVALID_OPTION', `${subject} ${message}`, path);
}

/** Returns `options` itself, or throws INVALID_OPTION. */
export function checkOptions<Options>(fields: Fields, options: unknown): Options {
  if (options === undefined) return {} as Options;
  const problem = findProblem({ kind: 'record', fields }, options);
  if (problem) throw invalidOption(problem);
  return options as Options;
}
