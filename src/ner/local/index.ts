import { resolve } from 'node:path';
import { withDefaults } from '../../core/shape.js';
import type { Finding } from '../../detect/types.js';
import { checkOptions, invalidOption } from '../../options/index.js';
import { checkTexts, type Ner } from '../model.js';
import { defaultCacheDir } from './files.js';
import { LOCAL_BATCHING, LOCAL_NER_FIELDS, type LocalNerOptions } from './options.js';
import { progressLine } from './progress.js';
import { sourceOf } from './source.js';
import { ModelThread } from './thread.js';

export { DEFAULT_MODEL, LOCAL_NER_FIELDS, type LocalNerOptions, type LocalNerProgress } from './options.js';

export interface LocalNer extends Ner {
  find(texts: readonly string[], signal?: AbortSignal): Promise<Finding[][]>;
  /** Rejects the calls under way and frees the model. An idle model does not keep the process alive. */
  close(): Promise<void>;
}

/** The model loads at its first call. */
export function openLocalNer(options?: LocalNerOptions): LocalNer {
  const {
    model,
    revision,
    cacheDir = defaultCacheDir(),
    entities,
    minScore,
    threads,
    batching,
    onProgress = progressLine(process.stderr),
  } = withDefaults(LOCAL_NER_FIELDS, checkOptions<LocalNerOptions>(LOCAL_NER_FIELDS, options));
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
    get entities() {
      return thread.entities;
    },
    batching: { ...LOCAL_BATCHING, ...batching },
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
