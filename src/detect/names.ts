// What a detector knows of a model. Its answers are in before a text is scanned, so it is one more synchronous source.

import type { JudgedSegment, Policy } from './findings.js';
import type { Source } from './sources.js';

export const MODEL_ENTITIES = ['PERSON', 'LOCATION', 'STREET_ADDRESS'] as const;
export type ModelEntity = (typeof MODEL_ENTITIES)[number];

export interface NameSource {
  /** A scout finds nothing. It runs ahead to collect the model's questions, and its output is dropped. */
  readonly isScout: boolean;
  /** `label` is the key that the text stands under. */
  open(policy: Policy, report: (segment: JudgedSegment) => void, label?: string): Source;
  /** For a name in a log, such as a JSON path: `*` takes the place of each name that was found. */
  hiddenIn(name: string): string;
}
