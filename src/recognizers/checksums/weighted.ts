import { CommitHorizonError } from '../../errors.js';
import { suggest } from '../../suggest.js';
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

const KEYS = ['weights', 'modulus', 'remainder', 'checkCharacters', 'checkAt', 'alphabet'];
const BASE_36 = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ';

function demand(holds: boolean, mistake: string): void {
  if (!holds) throw new CommitHorizonError('INVALID_OPTION', `checksum.${mistake}`);
}

const isWhole = (value: number, min: number): boolean => Number.isSafeInteger(value) && value >= min;

function checkSpec(spec: WeightedChecksum): void {
  for (const key of Object.keys(spec)) {
    if (!KEYS.includes(key)) demand(false, `${key} is not an option.${suggest(key, KEYS)}`);
  }
  const { weights, modulus, remainder, checkCharacters, checkAt, alphabet } = spec;
  demand(
    Array.isArray(weights) && weights.length > 0 && weights.every(Number.isSafeInteger),
    'weights must be a list of whole numbers',
  );
  demand(isWhole(modulus, 2), 'modulus must be a whole number, at least 2');
  demand(
    alphabet === undefined || (typeof alphabet === 'string' && alphabet.length > 1),
    'alphabet must be a string of at least two characters',
  );
  if (checkCharacters === undefined) {
    demand(checkAt === undefined, 'checkAt needs checkCharacters');
    demand(
      remainder === undefined || (isWhole(remainder, 0) && remainder < modulus),
      'remainder must be a whole number below the modulus',
    );
    return;
  }
  demand(remainder === undefined, 'remainder cannot be combined with checkCharacters');
  demand(
    typeof checkCharacters === 'string' && checkCharacters.length === modulus,
    `checkCharacters must be a string of ${modulus} characters, one for each remainder`,
  );
  demand(checkAt === undefined || isWhole(checkAt, 1), 'checkAt must be a whole number, at least 1');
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
