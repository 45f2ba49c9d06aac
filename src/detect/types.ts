import type { ChecksumSpec } from './checksums/index.js';

/**
 * Conditions on the text around a match, as RE2 patterns. Every guard listed must hold.
 * Guards before a match may have any length and cost no hold. Guards after it must be bounded.
 */
export interface Guards {
  precededBy?: string | readonly string[];
  notPrecededBy?: string | readonly string[];
  followedBy?: string | readonly string[];
  notFollowedBy?: string | readonly string[];
}

/** What a recognizer states for all its patterns, and a pattern may state for itself. */
export interface MatchRules extends Guards {
  /** From 0 to 1. Default 1. */
  score?: number;
  /** Applies to the pattern and its guards. */
  ignoreCase?: boolean;
  checksum?: ChecksumSpec;
  /** Gets the value with its typography folded to ASCII; `false` rejects it. */
  validate?: (value: string) => boolean;
  /** Words that raise the score when they stand shortly before a match. `card*` is a stem. */
  context?: readonly string[];
}

/** A pattern's guards add to its recognizer's. Its other rules replace the recognizer's. */
export interface PatternDefinition extends MatchRules {
  /** RE2 syntax. A group named `value` narrows what is redacted. */
  regex: string;
  name?: string;
}

export interface AllowRules {
  /** Values that are never findings. */
  allow?: readonly string[];
  /** RE2 patterns; a value that one matches in full is never a finding. */
  allowPatterns?: readonly string[];
}

export interface RecognizerDefinition extends MatchRules, AllowRules {
  entity: string;
  name?: string;
  description?: string;
  patterns?: readonly (string | PatternDefinition)[];
  /** Terms that are findings wherever they stand as whole words. */
  denyList?: readonly string[];
}

/** Offsets are UTF-16 units of the original text; `end` is exclusive. */
export interface Finding {
  entity: string;
  start: number;
  end: number;
  score: number;
}

export interface ChannelFinding extends Finding {
  channel: string;
  /** In a tool call: the tool's name. */
  tool?: string;
  /** In JSON: the path of the string, number or key's object. The offsets then count in its decoded text. */
  path?: string;
}

export type FindingPlace = Omit<ChannelFinding, keyof Finding>;

export type OperatorFunction = (value: string, finding: ChannelFinding) => string;

export type Operator =
  | 'replace'
  | 'remove'
  | 'mask'
  | 'keep'
  | 'block'
  | { type: 'replace'; value?: string }
  | { type: 'mask'; keepLast?: number; char?: string }
  | { type: 'hash'; key: string; length?: number }
  | { type: 'remove' | 'keep' | 'block' }
  | OperatorFunction;

/** Longest possible match, in UTF-8 bytes of the folded text. */
export type Span = number | 'unbounded';

/** What `scanner.with` lays over a scanner, as for one request. */
export interface Overlay {
  /** Values that are no finding, however they are written. */
  allowValues?: readonly string[];
  /** By entity: terms to find as whole words, in any letter case, with or without accents. */
  deny?: Readonly<Record<string, readonly string[]>>;
  operators?: DetectionOptions['operators'];
}

export interface DetectionOptions extends AllowRules {
  /** Values that are no finding: by their digits for cards and phones, in any letter case for emails. */
  allowValues?: readonly string[];
  /** Entity or preset names. Omitted: the preset `default`. `[]`: none. */
  entities?: readonly string[];
  /** Your own recognizers, on top of `entities`. */
  recognizers?: readonly RecognizerDefinition[];
  /** Matches that score less are ignored. Omitted: 0.4 for the catalogue, 0 for your own recognizers. */
  minScore?: number;
  /** Regions whose national phone formats need no context word. Default US, GB and CA. */
  phoneRegions?: readonly string[];
  /** `keep` leaves reserved domains, placeholder addresses, 555-01xx numbers and test cards. Default `redact`. */
  samples?: 'redact' | 'keep';
  /** By entity name; `DEFAULT` covers the others. */
  operators?: Readonly<Record<string, Operator>>;
}
