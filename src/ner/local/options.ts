import { COUNT, type Fields, type OptionsOf, SCORE, typeOf, WORDS } from '../../core/shape.js';
import { MODEL_ENTITIES } from '../../detect/names.js';
import { batchField } from '../../services/batch-options.js';

export interface LocalNerProgress {
  model: string;
  step: 'download' | 'convert';
  file: string;
  /** Bytes of `file` so far. The last report of a step has `done` equal to `total`. */
  done: number;
  /** Unknown while a server that gave no length is still sending. */
  total?: number;
}

/** Uncased, because people type names in lower case, and the cased models then find almost none. */
export const DEFAULT_MODEL = 'dslim/bert-base-NER-uncased';
export const DEFAULT_REVISION = '301540b48433e31000058882c971ddd7bc726547';

/** Texts run one by one, so a larger batch would only delay its first text. */
export const LOCAL_BATCHING = {
  maxBatchSize: 2,
  maxWaitMs: 0,
  concurrency: 2,
  timeoutMs: 30_000,
  retries: 1,
};

export const LOCAL_NER_FIELDS = {
  model: { ...WORDS, default: DEFAULT_MODEL, about: 'A Hugging Face id (owner/name), or a folder.' },
  revision: {
    kind: 'string',
    pattern: /^\w[\w./-]*$/,
    expected: 'a commit, tag or branch',
    about:
      'A commit, tag or branch on the hub. It is fetched once, so a cached branch does not move. Default: a fixed commit of the default model, else main.',
  },
  cacheDir: {
    ...WORDS,
    about:
      'Where models are kept. Default: $COMMIT_HORIZON_CACHE, else commit-horizon in $XDG_CACHE_HOME or ~/.cache.',
  },
  entities: {
    kind: 'list',
    item: { kind: 'choice', values: MODEL_ENTITIES },
    about: 'What to find. Default: each one that the model has a label for.',
  },
  minScore: { ...SCORE, default: 0.5, about: 'Findings that score less are dropped.' },
  threads: { ...COUNT, max: 256, default: 1, about: 'Threads for one run of the model.' },
  batching: {
    ...batchField(LOCAL_BATCHING),
    about: 'Default: two texts a call, two calls at once, 30 s for each and one retry.',
  },
  onProgress: {
    kind: 'function',
    type: typeOf<(progress: LocalNerProgress) => void>(),
    about: 'Called while the first load downloads and converts. Default: a line on standard error.',
  },
} as const satisfies Fields;

export interface LocalNerOptions extends OptionsOf<typeof LOCAL_NER_FIELDS> {}
