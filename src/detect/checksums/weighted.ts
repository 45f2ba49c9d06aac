import { CommitHorizonError } from '../../core/errors.js';
import {
  COUNT,
  type FieldsOf,
  findProblem,
  formatPath,
  listOf,
  type RecordShape,
  TEXT,
} from '../../core/shape.js';
import { type Check, compact } from './algorithms.js';

/** A weighted sum over a value's letters and digits. Separators and letter case are ignored. */
export interface WeightedChecksum {
  /** Whole numbers, applied from the left and repeated as needed. */
  weights: readonly number[];
  /** A whole number, at least 2. */
  modulus: number;
  /** What the sum over all characters must leave. Default 0. Not with `checkCharacters`. */
  remainder?: number;
  /** The check character for each remainder, `modulus` in all; `-` where none is valid. */
  checkCharacters?: string;
  /** Index of the check character; the sum covers what precedes it. Default: the last. */
  checkAt?: number;
  /** A character's value is its index here. Default: 0 to 9, then A to Z. */
  alphabet?: string;
}

export const WEIGHTED_CHECKSUM: RecordShape = {
  kind: 'record',
  fields: {
    weights: listOf(
      { kind: 'number', min: -1e9, max: 1e9, integer: true },
      'From the left, repeated as needed.',
    ),
    modulus: { kind: 'number', min: 2, integer: true },
    remainder: { kind: 'number', min: 0, integer: true, about: 'What the sum must leave. Default 0.' },
    checkCharacters: { ...TEXT, about: 'The check character for each remainder; "-" where none is valid.' },
    checkAt: { ...COUNT, about: 'Index of the check character. Default: the last.' },
    alphabet: {
      kind: 'string',
      pattern: /[\s\S]{2}/u,
      expected: 'a string of at least two characters',
      about: "A character's value is its index here. Default: 0 to 9, then A to Z.",
    },
  } satisfies FieldsOf<WeightedChecksum>,
  required: ['weights', 'modulus'],
  needsOneOf: ['weights'],
};

const BASE_36 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ';

/** What a shape cannot say: how the fields bear on each other. */
function conflictIn({ modulus, remainder, checkCharacters, checkAt }: WeightedChecksum): string | undefined {
  if (checkCharacters === undefined) {
    if (checkAt !== undefined) return 'checkAt needs checkCharacters';
    return (remainder ?? 0) < modulus ? undefined : 'remainder must be below the modulus';
  }
  if (remainder !== undefined) return 'remainder cannot be combined with checkCharacters';
  if (checkCharacters.length === modulus) return undefined;
  return `checkCharacters must be a string of ${modulus} characters, one for each remainder`;
}

function checkSpec(spec: WeightedChecksum): void {
  const problem = findProblem(WEIGHTED_CHECKSUM, spec);
  const mistake = problem ? `${formatPath(problem.path)} ${problem.message}` : conflictIn(spec);
  if (mistake === undefined) return;
  throw new CommitHorizonError(
    'INVALID_OPTION',
    `checksum${problem?.path.length === 0 ? '' : '.'}${mistake}`,
  );
}

export function weightedCheck(spec: WeightedChecksum): Check {
  checkSpec(spec);
  const { modulus, remainder = 0, checkAt } = spec;
  const weights = [...spec.weights];
  const alphabet = spec.alphabet?.toUpperCase() ?? BASE_36;
  const checkCharacters = spec.checkCharacters?.toUpperCase();

  return (value) => {
    const text = compact(value);
    const summed = checkCharacters ? (checkAt ?? text.length - 1) : text.length;
    if (summed < 1 || summed > text.length) return false;
    let sum = 0;
    for (let i = 0; i < summed; i++) {
      const worth = alphabet.indexOf(text[i]!);
      if (worth < 0) return false;
      sum += worth * weights[i % weights.length]!;
    }
    const left = ((sum % modulus) + modulus) % modulus;
    return checkCharacters ? text[summed] === checkCharacters[left] : left === remainder;
  };
}
