import { type FieldsOf, listOf, SCORE, WORDS } from '../../options/shape.js';
import { LOCAL_ENTITIES, type LocalEntity } from './labels.js';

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
  entities?: readonly LocalEntity[];
  minScore?: number;
  /** Threads for one run of the model. Default 1. */
  threads?: number;
  /** Called while the first load downloads and converts. Default: a line on standard error. */
  onProgress?: (progress: LocalNerProgress) => void;
}

export const DEFAULT_MODEL = 'dslim/distilbert-NER';
export const DEFAULT_REVISION = 'dfa2838a127384aabb82ed7719e16dab84c42a2a';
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
    { kind: 'choice', values: LOCAL_ENTITIES },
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
};
