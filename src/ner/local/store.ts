import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Architecture, convert, FORMAT_VERSION } from './convert/bert.js';
import { download, type OnBytes } from './download.js';
import { nerFailed } from './failure.js';
import { withTemporary, writeAtomically } from './files.js';
import type { LocalNerProgress } from './options.js';
import type { Source } from './source.js';

export type Reporter = (step: LocalNerProgress['step'], file: string) => OnBytes;

/** Where a model's files are, and how those that are missing get there. */
export interface Store {
  /** Holds the config and the tokenizer. */
  folder: string;
  /** Comes before the weights, so that an unusable model is refused before the long download. */
  fetchSettings?(): Promise<void>;
  /** The path of the ONNX file to run. `architecture` is given if the weights can be converted. */
  graph(architecture: Architecture | undefined): Promise<string>;
}

const WEIGHTS = 'model.safetensors';
const CONVERTED = `converted-v${FORMAT_VERSION}.onnx`;
const ONNX_FILES = ['model.onnx', 'onnx/model_quantized.onnx', 'onnx/model.onnx'];

const firstIn = (folder: string, files: string[]): string | undefined =>
  files.map((file) => join(folder, file)).find((path) => existsSync(path));

function noGraph(model: string): Error {
  return nerFailed(
    `${model} has neither ${WEIGHTS} of a BERT or DistilBERT nor one of ${ONNX_FILES.join(', ')}. Export it to ONNX, or choose another model.`,
  );
}

function folderStore(folder: string, cacheDir: string, report: Reporter): Store {
  return {
    folder,
    async graph(architecture) {
      const weights = join(folder, WEIGHTS);
      if (!architecture || !existsSync(weights)) {
        const ready = firstIn(folder, ONNX_FILES);
        if (!ready) throw noGraph(folder);
        return ready;
      }
      const { size, mtimeMs } = statSync(weights);
      const key = createHash('sha256')
        .update(JSON.stringify([realpathSync(weights), size, mtimeMs]))
        .update(readFileSync(join(folder, 'config.json')))
        .digest('hex');
      const path = join(cacheDir, 'folders', key.slice(0, 32), CONVERTED);
      if (existsSync(path)) return path;
      await writeAtomically(path, (to) => convert(architecture, weights, to, report('convert', WEIGHTS)));
      return path;
    },
  };
}

function hubStore(model: string, revision: string, cacheDir: string, report: Reporter): Store {
  const folder = join(cacheDir, 'models', model, encodeURIComponent(revision));
  // The graph is written last, so with it the folder is complete.
  const cached = firstIn(folder, [CONVERTED, ...ONNX_FILES]);
  const keep = (file: string, onBytes: OnBytes = () => {}): Promise<boolean> =>
    writeAtomically(join(folder, file), (to) => download({ model, revision, file }, to, onBytes));

  /** The weights are four times the size of the graph, and are not kept. */
  const keepConverted = (architecture: Architecture): Promise<boolean> =>
    withTemporary(join(folder, WEIGHTS), async (weights) => {
      if (!(await download({ model, revision, file: WEIGHTS }, weights, report('download', WEIGHTS))))
        return false;
      return writeAtomically(join(folder, CONVERTED), (to) =>
        convert(architecture, weights, to, report('convert', WEIGHTS)),
      );
    });

  return {
    folder,
    async fetchSettings() {
      if (cached) return;
      if (!(await keep('config.json'))) {
        throw nerFailed(
          `the hub has no ${model} at revision ${revision}. Check both. For a folder, start the path with "./".`,
        );
      }
      await keep('tokenizer_config.json');
      if (!(await keep('tokenizer.json'))) await keep('vocab.txt');
    },
    async graph(architecture) {
      if (cached) return cached;
      if (architecture && (await keepConverted(architecture))) return join(folder, CONVERTED);
      for (const file of ONNX_FILES) {
        if (await keep(file, report('download', file))) return join(folder, file);
      }
      throw noGraph(model);
    },
  };
}

export function storeOf(source: Source, cacheDir: string, report: Reporter): Store {
  return 'folder' in source
    ? folderStore(source.folder, cacheDir, report)
    : hubStore(source.model, source.revision, cacheDir, report);
}
