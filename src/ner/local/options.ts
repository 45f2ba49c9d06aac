import { type FieldsOf, listOf, SCORE, WORDS } from '../../core/shape.js';
import { MODEL_ENTITIES, type ModelEntity } from '../../detect/names.js';
import { BATCH_FIELDS, type BatchOptions } from '../../services/batch-options.js';

export interface LocalNerProgress {
  model: string;
  step: 'download' | 'convert';
  file: string;
  /** Bytes of `file` so far. The last report of a step has `done` equal to `total`. */
  done: number;
  /** Unknown while a server that gave no length is still sending. */
  total?: number;
}

export interface LocalNerOptions {
  /** A Hugging Face id (`owner/name`), or a folder. */
  model?: string;
  /** A commit, tag or branch on the hub. It is fetched once, so a cached branch does not move. */
  revision?: string;
  /** Default: `$COMMIT_HORIZON_CACHE`, else `commit-horizon` in `$XDG_CACHE_HOME` or `~/.cache`. */
  cacheDir?: string;
  /** Default: each one that the model has a label for. */
  entities?: readonly ModelEntity[];
  minScore?: number;
  /** Threads for one run of the model. Default 1. */
  threads?: number;
  /** Default: two texts a call, two calls at once, 30 s for each and one retry. */
  batching?: BatchOptions;
  /** Called while the first load downloads and converts. Default: a line on standard error. */
  onProgress?: (progress: LocalNerProgress) => void;
}

/** Uncased, because people type names in lower case, and the cased models then find almost none. */
export const DEFAULT_MODEL = 'dslim/bert-base-NER-uncased';
export const DEFAULT_REVISION = '301540b48433e31000058882c971ddd7bc726547';
export const DEFAULT_MIN_SCORE = 0.5;

export const LOCAL_NER_FIELDS: FieldsOf<Omit<LocalNerOptions, 'onProgress'>> = {
  model: { ...WORDS, about: `A Hugging Face id (owner/name), or a folder. Default ${DEFAULT_MODEL}.` },
  revision: {
    kind: 'string',
    pattern: /^\w[\w./-]*$/,
    expected: 'a commit, tag or branch',
    about: 'A commit, tag or branch on the hub. Default: a fixed commit of the default model, else main.',
  },
  cacheDir: {
    ...WORDS,
    about: 'Where models are kept. Default: $COMMIT_HORIZON_CACHE, else commit-horizon in the user cache.',
  },
  entities: listOf(
    { kind: 'choice', values: MODEL_ENTITIES },
    'What to find. Default: each one that the model has a label for.',
  ),
  minScore: { ...SCORE, about: `Findings that score less are dropped. Default ${DEFAULT_MIN_SCORE}.` },
  threads: {
    kind: 'number',
    min: 1,
    max: 256,
    integer: true,
    about: 'Threads for one run of the model. Default 1.',
  },
  batching: { kind: 'record', fields: BATCH_FIELDS },
};
