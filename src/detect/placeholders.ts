// A vault's placeholders in a text. They are queued like findings, and no finding covers one.

import type { Action } from './operators.js';
import type { ChannelFinding, Finding, FindingPlace } from './types.js';

/** This many UTF-16 units of a finding beside a placeholder are punctuation that a pattern took in. */
const MAX_PUNCTUATION = 3;

/** A `withheld` value gets its entity's operator. One that is `left` is restored by a later stage. */
export type RestoreAction = 'restored' | 'withheld' | 'left' | 'unknown';

export interface Placeholder {
  /** What it stands for, and the operator that applies where that is withheld. */
  readonly value: string;
  readonly operator: string;
  readonly isIssued: boolean;
  /** Its value was a JSON number. */
  readonly isNumber: boolean;
  restoreActionAt(place: FindingPlace): RestoreAction;
  /** What takes its place, escaped for the JSON around it. */
  write(restoreAction: 'restored' | 'withheld', finding: ChannelFinding): string;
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
      if (!placeholder.isIssued && (start < found.start || end > found.end)) continue;
      if (start - from > MAX_PUNCTUATION) parts.push({ ...found, start: from, end: start });
      from = end;
    }
    if (from === found.start) parts.push(found);
    else if (found.end - from > MAX_PUNCTUATION) parts.push({ ...found, start: from });
  }
  return parts;
}
