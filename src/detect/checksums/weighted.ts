import { CommitHorizonError } from '../../core/errors.js';
import {
  COUNT,
  type Fields,
  findProblem,
  formatPath,
  listOf,
  type OptionsOf,
  type RecordShape,
  TEXT,
} from '../../core/shape.js';
import { type Check, compact } from './algorithms.js';

const FIELDS = {
  weights: listOf(
    { kind: 'number', min: -1e9, max: 1e9, integer: true },
    'Whole numbers, applied from the left and repeated as needed.',
  ),
  modulus: { ...COUNT, min: 2, about: 'A whole number, at least 2.' },
  remainder: {
    ...COUNT,
    min: 0,
    default: 0,
    about: 'What the sum over all characters must leave. Not with checkCharacters.',
  },
  checkCharacters: { ...TEXT, about: 'The check character for each remainder; "-" where none is valid.' },
  checkAt: {
    ...COUNT,
    about: 'Index of the check character; the sum covers what precedes it. Default: the last.',
  },
  alphabet: {
    kind: 'string',
    pattern: /[\s\S]{2}/u,
    expected: 'a string of at least two characters',
    about: "A character's value is its index here. Default: 0 to 9, then A to Z.",
  },
} as const satisfies Fields;

/** A weighted sum over a value's letters and digits. Separators and letter case are ignored. */
export interface WeightedChecksum extends OptionsOf<typeof FIELDS, 'weights' | 'modulus'> {}

export const WEIGHTED_CHECKSUM: RecordShape = {
  kind: 'record',
  fields: FIELDS,
  required: ['weights', 'modulus'],
  needsOneOf: ['weights'],
};

const BASE_36 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ';

/** What a shape cannot say: how the fields bear on each other. */
function conflictIn({ modulus, remainder, checkCharacters, checkAt }: WeightedChecksum): string | undefined {
  if (checkCharacters === undefined) {
    if (checkAt !== undefined) return 'checkAt needs checkCharacters';
    return remainder === undefined || remainder < modulus ? undefined : 'remainder must be below the modulus';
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
  const { modulus, remainder = FIELDS.remainder.default, checkAt } = spec;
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
