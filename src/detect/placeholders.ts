// What a detector knows of a vault. Placeholders are one more source of matches, and no finding covers one.

import type { Action } from './operators.js';
import type { ChannelFinding, Finding, FindingPlace } from './types.js';

/** This many UTF-16 units of a finding beside a placeholder are punctuation that a pattern took in. */
const MAX_PUNCTUATION = 3;

/** A `withheld` value gets its entity's operator. One that is `left` is restored by a later stage. */
export type Fate = 'restored' | 'withheld' | 'left' | 'unknown';

export interface Placeholder {
  /** What it stands for, and the operator that applies where that is withheld. */
  readonly value: string;
  readonly operator: string;
  readonly isIssued: boolean;
  /** Its value was a JSON number. */
  readonly isNumber: boolean;
  fateAt(place: FindingPlace): Fate;
  /** What takes its place, escaped for the JSON around it. */
  write(fate: 'restored' | 'withheld', finding: ChannelFinding): string;
}

export interface PlaceholderMatch extends Finding {
  action: Action;
  placeholder: Placeholder;
}

/** Follows one text. Offsets are its UTF-16 units. */
export interface PlaceholderReader {
  /** No issued placeholder that has yet to be reported starts before it. */
  readonly horizon: number;
  /** True if it has nothing to say: no placeholder, and no start of one. */
  push(text: string): boolean;
  /** Judges what it holds, and then a last text, as they stand. */
  settle(text?: string): void;
}

export interface PlaceholderSource {
  /** If not, placeholders are only kept from being findings. */
  readonly restores: boolean;
  open(report: (match: PlaceholderMatch) => void): PlaceholderReader;
  /** False if a complete text has none. */
  mayBeIn(text: string): boolean;
  /** True if a JSON string that starts so may have to become a number. */
  mayBeNumber(start: string): boolean;
  /** From an offset in a masked document of the request, in code points, to one in the client's own. */
  offsetInDocument(document: number, offset: number, edge: 'start' | 'end'): number;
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
