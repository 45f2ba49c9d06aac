// A vault's placeholders in a text. They are queued like findings, and no finding covers one.

import type { Respell } from '../core/edits.js';
import type { Action } from './operators.js';
import type { ChannelFinding, Finding, FindingPlace } from './types.js';

/** This many UTF-16 units of a finding beside a placeholder are punctuation that a pattern took in. */
const MAX_PUNCTUATION = 3;

/** A `withheld` value gets its entity's operator. No vault knows an `invented` one, and no request had it. */
export type Replacing = 'restored' | 'withheld' | 'invented';
/** One that is `left` is for a later stage, and an `unknown` one stays. */
export type RestoreAction = Replacing | 'left' | 'unknown';

export interface Placeholder {
  /** What it stands for, and the operator that applies where that is withheld. */
  readonly value: string;
  readonly operator: string;
  readonly isIssued: boolean;
  /** None of it has left, so it can be replaced. */
  readonly isHeld: boolean;
  /** As all of a JSON value there, it becomes a number. */
  isNumberAt(place: FindingPlace): boolean;
  restoreActionAt(place: FindingPlace): RestoreAction;
  /** What takes its place, encoded for the text around it. Throws for an `invented` one in a tool call. */
  write(restoreAction: Replacing, finding: ChannelFinding): string;
  /** For one edit that restores it. */
  respeller(): Respell | undefined;
}

export interface PlaceholderMatch extends Finding {
  action: Action;
  placeholder: Placeholder;
}

/** The parts of findings outside placeholders. Both lists are sorted, and neither overlaps itself. */
export function outsidePlaceholders<Found extends Finding>(
  findings: readonly Found[],
  placeholders: readonly PlaceholderMatch[],
): Found[] {
  const parts: Found[] = [];
  let first = 0;
  for (const found of findings) {
    while (first < placeholders.length && placeholders[first]!.end <= found.start) first++;
    let from = found.start;
    for (let at = first; at < placeholders.length && placeholders[at]!.start < found.end; at++) {
      const { start, end, placeholder } = placeholders[at]!;
      // Nothing is held for an unknown one, so a finding that ends inside it may have left before it shows.
      if (!placeholder.isHeld && (start < found.start || end > found.end)) continue;
      if (start - from > MAX_PUNCTUATION) parts.push({ ...found, start: from, end: start });
      from = end;
    }
    if (from === found.start) parts.push(found);
    else if (found.end - from > MAX_PUNCTUATION) parts.push({ ...found, start: from });
  }
  return parts;
}
