import { CommitHorizonError } from '../errors.js';
import type { ScannerOptions } from '../scanner-options.js';
import type { StreamOptions } from '../stream/types.js';
import { type Fields, findProblem, formatPath, isRecord } from './shape.js';
import { SCANNER_FIELDS, STREAM_FIELDS } from './shapes.js';

/** Returns `options` itself, or throws INVALID_OPTION. */
export function checkOptions<Options>(fields: Fields, options: unknown): Options {
  if (options === undefined) return {} as Options;
  const problem = findProblem({ kind: 'record', fields }, options);
  if (!problem) return options as Options;
  const subject = problem.path.length > 0 ? `Option ${formatPath(problem.path)}` : 'The options';
  throw new CommitHorizonError('INVALID_OPTION', `${subject} ${problem.message}`);
}

export function checkScannerOptions(options: unknown): ScannerOptions {
  return checkOptions(SCANNER_FIELDS, options);
}

/** Options named in `extraNames` belong to the caller, and pass unchecked. */
export function checkStreamOptions(options: unknown, extraNames: readonly string[] = []): StreamOptions {
  if (extraNames.length === 0 || !isRecord(options)) return checkOptions(STREAM_FIELDS, options);
  const extras = Object.fromEntries(extraNames.map((name) => [name, { kind: 'any' } as const]));
  return checkOptions({ ...STREAM_FIELDS, ...extras }, options);
}
