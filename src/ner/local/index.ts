import { resolve } from 'node:path';
import type { FieldsOf } from '../../core/shape.js';
import type { Finding } from '../../detect/types.js';
import { checkOptions, invalidOption } from '../../options/index.js';
import { checkTexts, type Ner } from '../model.js';
import { defaultCacheDir } from './files.js';
import { DEFAULT_MIN_SCORE, DEFAULT_MODEL, LOCAL_NER_FIELDS, type LocalNerOptions } from './options.js';
import { progressLine } from './progress.js';
import { sourceOf } from './source.js';
import { ModelThread } from './thread.js';

export { DEFAULT_MODEL, LOCAL_NER_FIELDS, type LocalNerOptions, type LocalNerProgress } from './options.js';

export interface LocalNer extends Ner {
  find(texts: readonly string[], signal?: AbortSignal): Promise<Finding[][]>;
  /** Rejects the calls under way and frees the model. An idle model does not keep the process alive. */
  close(): Promise<void>;
}

const FIELDS: FieldsOf<LocalNerOptions> = { ...LOCAL_NER_FIELDS, onProgress: { kind: 'function' } };

/** The model loads at its first call. */
export function openLocalNer(options?: LocalNerOptions): LocalNer {
  const {
    model = DEFAULT_MODEL,
    revision,
    cacheDir = defaultCacheDir(),
    entities,
    minScore = DEFAULT_MIN_SCORE,
    threads = 1,
    batching,
    onProgress = progressLine(process.stderr),
  } = checkOptions<LocalNerOptions>(FIELDS, options);
  if (entities?.length === 0)
    throw invalidOption({ path: ['entities'], message: 'needs at least one entry.' });
  const source = sourceOf(model, revision);
  const thread = new ModelThread(
    { model, source, cacheDir: resolve(cacheDir), entities: entities?.slice(), minScore, threads },
    (progress) => {
      // Thrown from a message's listener, an error would end the process.
      try {
        onProgress(progress);
      } catch {}
    },
  );
  return {
    name: model,
    // Texts run one by one, so a larger batch would only delay its first text.
    batching: { maxBatchSize: 2, maxWaitMs: 0, concurrency: 2, timeoutMs: 30_000, retries: 1, ...batching },
    async find(texts, signal) {
      checkTexts(texts);
      return thread.find([...texts], signal);
    },
    close: () => thread.close(),
  };
}

/** Loads the model, and shows that it runs before any exchange depends on it. */
export const warmUp = (ner: LocalNer): Promise<unknown> => ner.find(['Hello.']);

/** Runs a token-classification model in a worker thread. The first use of a hub id downloads it. */
export async function localNer(options?: LocalNerOptions): Promise<LocalNer> {
  const ner = openLocalNer(options);
  try {
    await warmUp(ner);
  } catch (thrown) {
    await ner.close();
    throw thrown;
  }
  return ner;
}
