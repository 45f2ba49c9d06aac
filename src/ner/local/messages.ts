import type { ErrorCode } from '../../core/errors.js';
import type { ModelEntity } from '../../detect/names.js';
import type { Finding } from '../../detect/types.js';
import type { LocalNerProgress } from './options.js';
import type { Source } from './source.js';

export interface Settings {
  /** As the user wrote it. */
  model: string;
  source: Source;
  cacheDir: string;
  entities?: readonly ModelEntity[];
  minScore: number;
  threads: number;
}

export interface WorkerData {
  settings: Settings;
  flags: Int32Array<SharedArrayBuffer>;
}

export type Request = readonly string[] | 'close';

/** Each list of texts gets one reply, after any progress. The first one loads the model. */
export type Reply =
  | { progress: LocalNerProgress }
  | { findings: Finding[][]; entities: ModelEntity[] }
  | { error: { code: ErrorCode; message: string } };
