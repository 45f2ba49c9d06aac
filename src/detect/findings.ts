import type { AllowedValues } from './allowed-values.js';
import type { Action } from './operators.js';
import type { Placeholder } from './placeholders.js';
import type { Rule } from './rules.js';
import type { Finding } from './types.js';

/** The union of overlapping matches, named after the best of them. */
export interface PendingFinding extends Finding {
  action: Action;
  /** UTF-16 units of the match that gives the name. */
  nameLength: number;
  /** Of the first character. */
  jsonPlace: number;
  /** Forced out while a guard was undecided. */
  unsure: boolean;
  /** Set if it is no finding, but a vault's placeholder. */
  placeholder?: Placeholder;
  isModels?: true;
}

/** A part of a text that the model has judged, with the findings inside it. In UTF-16 units. */
export interface JudgedSegment {
  start: number;
  end: number;
  findings: readonly Finding[];
}

/** What a scanner does with a match. */
export interface Policy {
  readonly rules: readonly Rule[];
  readonly allowedValues: AllowedValues | undefined;
  actionFor(entity: string): Action;
  /** For a model's findings: the least score, and whether an allow list has one. */
  readonly minScore: number;
  allows(value: string, entity: string): boolean;
}
