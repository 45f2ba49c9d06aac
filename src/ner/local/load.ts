import { join } from 'node:path';
import type * as Ort from 'onnxruntime-node';
import { requireOptional } from '../../core/optional.js';
import { architectureOf } from './convert/bert.js';
import { nerFailed } from './failure.js';
import { readJson } from './files.js';
import type { Classifier } from './finder.js';
import type { Gate } from './gate.js';
import { mapLabels } from './labels.js';
import type { Settings } from './messages.js';
import { type Reporter, storeOf } from './store.js';
import { readVocabulary } from './vocabulary.js';

export interface LoadedModel extends Classifier {
  release(): Promise<void>;
}

/** What each known input holds at a token. There is no padding and no second sentence. */
const INPUTS = new Map<string, (id: number) => number>([
  ['input_ids', (id) => id],
  ['attention_mask', () => 1],
  ['token_type_ids', () => 0],
]);

async function openSession(ort: typeof Ort, path: string, threads: number): Promise<Ort.InferenceSession> {
  const session = await ort.InferenceSession.create(path, {
    intraOpNumThreads: threads,
    // The runtime's log of a failed run can quote token ids.
    logSeverityLevel: 4,
    // Threads that spin between runs would take cores from the server.
    extra: { session: { intra_op: { allow_spinning: '0' } } },
  }).catch((thrown: Error) => {
    throw nerFailed(`ONNX Runtime cannot load ${path}. Delete or replace that file. ${thrown.message}`);
  });
  const { inputNames } = session;
  if (inputNames.includes('input_ids') && inputNames.every((name) => INPUTS.has(name))) return session;
  await session.release();
  throw nerFailed(
    `${path} takes ${inputNames.join(', ')}. Choose a model that takes input_ids, and at most attention_mask and token_type_ids.`,
  );
}

async function logitsOf(ort: typeof Ort, session: Ort.InferenceSession, ids: readonly number[]) {
  const feeds = session.inputMetadata.map((input) => {
    const values = ids.map(INPUTS.get(input.name)!);
    const type = input.isTensor && input.type === 'int32' ? 'int32' : 'int64';
    return [input.name, new ort.Tensor(type as 'int64', values, [1, ids.length])];
  });
  const name = session.outputNames.includes('logits') ? 'logits' : session.outputNames[0]!;
  const output = (await session.run(Object.fromEntries(feeds), [name]))[name]!;
  if (output.type !== 'float32')
    throw nerFailed(`the model returns ${output.type}. Export it with float32 logits.`);
  return output.data as Float32Array;
}

/** In the worker: fetches and converts what is not cached, and opens the model. */
export async function loadModel(settings: Settings, gate: Gate, report: Reporter): Promise<LoadedModel> {
  const ort = await gate.through(() => requireOptional<typeof Ort>('onnxruntime-node', 'localNer'));
  const store = storeOf(settings.source, settings.cacheDir, report);
  await store.fetchSettings?.();
  const config = readJson(join(store.folder, 'config.json'));
  if (!config) throw nerFailed(`${store.folder} has no config.json. Set model to the folder that holds it.`);
  const labels = mapLabels(config.id2label, settings.entities);
  const vocabulary = readVocabulary(store.folder);
  const maxTokens = Number(config.max_position_embeddings ?? 512);
  if (!(Number.isInteger(maxTokens) && maxTokens > 2)) {
    throw nerFailed('max_position_embeddings in config.json is not a length. Correct it.');
  }
  const path = await store.graph(architectureOf(config));
  const session = await gate.through(() => openSession(ort, path, settings.threads));
  return {
    vocabulary,
    labels,
    maxTokens,
    run(ids) {
      if (gate.isCancelled) throw nerFailed('the call was aborted.');
      return gate.through(() => logitsOf(ort, session, ids));
    },
    release: () => gate.through(() => session.release()),
  };
}
