// What a detector knows of a model. Its answers are in before a text is scanned, so it is one more synchronous source.

import type { Policy } from './findings.js';
import type { Finding } from './types.js';

export const MODEL_ENTITIES = ['PERSON', 'LOCATION', 'STREET_ADDRESS'] as const;
export type ModelEntity = (typeof MODEL_ENTITIES)[number];

/** A part of a text that the model has judged, with the findings inside it. In UTF-16 units. */
export interface JudgedSegment {
  start: number;
  end: number;
  findings: readonly Finding[];
}

/** Follows one text. */
export interface NameReader {
  /** The end of the last segment that was reported, in UTF-16 units. */
  readonly horizon: number;
  push(text: string): void;
  /** Judges what it holds as it stands. */
  settle(): void;
}

export interface NameSource {
  /** A scout finds nothing. It runs ahead to collect the model's questions, and its output is dropped. */
  readonly isScout: boolean;
  /** `label` is the key that the text stands under. */
  open(policy: Policy, report: (segment: JudgedSegment) => void, label?: string): NameReader;
  /** For a name in a log, such as a JSON path: `*` takes the place of each name that was found. */
  hiddenIn(name: string): string;
}
