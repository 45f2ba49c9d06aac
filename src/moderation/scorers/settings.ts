import { type Fields, type Shape, WORDS } from '../../core/shape.js';
import { checkOptions } from '../../options/index.js';
import { KEY } from '../../services/http.js';
import { MIN_PIECE_LENGTH } from '../scoring/pieces.js';

export const NAME: Shape = { ...WORDS, about: 'Names the scorer in errors. Default: its type.' };

/** The options that the services with a bearer key and a batch of texts have in common. */
export function batchServiceFields(defaultTextLength: number) {
  const about = `A longer text is judged in overlapping pieces. Default ${defaultTextLength}.`;
  return {
    name: NAME,
    apiKey: KEY,
    maxTextLength: { kind: 'number', min: MIN_PIECE_LENGTH, integer: true, about },
    maxBatchSize: {
      kind: 'number',
      min: 1,
      integer: true,
      about: 'The most texts that the service takes in a call. Default 32.',
    },
  } satisfies Fields;
}

export function checkScorerOptions<Options>(shape: Shape, options: Options): Options {
  checkOptions({ scorer: shape }, { scorer: options ?? null });
  return options;
}
