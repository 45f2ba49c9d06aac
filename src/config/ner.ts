import type { KeyPath } from '../core/errors.js';
import { findProblem } from '../core/shape.js';
import { createNer, NER_SECTION, type NerConfig, startNer } from '../ner/described.js';
import type { Ner } from '../ner/model.js';
import type { ConfigFile } from './file.js';
import { readConfig } from './index.js';
import { interpret } from './interpret.js';

/** `written` is what stands at `path`. It loads no model. */
export function readNerSection(file: ConfigFile, written: unknown, path: KeyPath): NerConfig {
  const section = interpret(file, NER_SECTION, written, path);
  const problem = findProblem(NER_SECTION, section);
  if (problem) throw file.mistake([...path, ...problem.path], problem.message);
  return section as NerConfig;
}

export function nerIn(file: ConfigFile, written: unknown): Ner {
  return startNer(readNerSection(file, written, ['ner']));
}

/** The model in a config file's `ner` section. A mistake rejects with INVALID_CONFIG, with the file, line and key. */
export async function loadNer(path: string | URL): Promise<Ner> {
  const { file, ner } = readConfig(path, ['proxy', 'operators']);
  if (ner === undefined) throw file!.mistake([], 'has no "ner" section.');
  return createNer(readNerSection(file!, ner, ['ner']));
}
