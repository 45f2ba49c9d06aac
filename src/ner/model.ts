import { wrongArgument } from '../core/errors.js';
import type { Finding } from '../detect/types.js';
import type { BatchOptions } from '../services/batch-options.js';

/** A model that finds names and places. Pass one as the option `ner` of any adapter. */
export interface Ner {
  /** For error messages. */
  readonly name?: string;
  /** What it can find, where that is known. */
  readonly entities?: readonly string[] | undefined;
  /** How its calls are batched, timed and tried again. */
  readonly batching?: BatchOptions;
  /**
   * The findings of each text, with offsets in UTF-16 units. Those of one text must not depend on the
   * others. `signal` aborts when the call has timed out.
   */
  find(texts: readonly string[], signal?: AbortSignal): Promise<Finding[][]> | Finding[][];
  /** Frees what it holds. */
  close?(): Promise<void>;
}

export function checkTexts(texts: readonly string[]): void {
  if (!Array.isArray(texts) || [...texts].some((text) => typeof text !== 'string'))
    throw wrongArgument('texts', 'an array of strings', texts);
}
