/**
 * Called for each JSON document that a string holds around an edit, from the innermost on, with the edit's range as
 * the document spells it. It may give the replacement, spelled for that document.
 */
export type Respell = (before: string, written: string, after: string) => string | undefined;

/** Offsets are UTF-16 units. */
export interface Splice {
  start: number;
  end: number;
  replacement: string;
  /** The replacement is a restored value that was a JSON number. */
  isNumber?: boolean;
  respell?: Respell | undefined;
}

/**
 * Writes edits, sorted by their start, into `text`, which starts at `offset` in their channel. One that
 * starts before the text or inside an earlier one only removes its part: its replacement stands elsewhere.
 */
export function applyEdits(text: string, offset: number, edits: readonly Splice[]): string {
  let result = '';
  let copied = 0;
  for (const { start, end, replacement } of edits) {
    if (start - offset >= copied) result += text.slice(copied, start - offset) + replacement;
    copied = Math.max(copied, end - offset);
  }
  return result + text.slice(copied);
}
