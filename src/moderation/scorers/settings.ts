import { COUNT, type Shape, WORDS } from '../../core/shape.js';
import { checkOptions } from '../../options/index.js';
import { MIN_PIECE_LENGTH } from '../scoring/pieces.js';

export const NAME = { ...WORDS, about: 'Names the scorer in errors.' } as const;

export const MAX_TEXT_LENGTH = {
  ...COUNT,
  min: MIN_PIECE_LENGTH,
  about: 'UTF-16 units. A longer text is judged in overlapping pieces.',
} as const;

export const MAX_BATCH_SIZE = {
  ...COUNT,
  default: 32,
  about: 'The most texts that the service takes in a call.',
} as const;

export function checkScorerOptions<Options>(shape: Shape, options: Options): Options {
  checkOptions({ scorer: shape }, { scorer: options ?? null });
  return options;
}
