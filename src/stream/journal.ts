// What an exchange is told of its response, so that it can recognise that when it comes back in a request.

import type { Placeholder } from '../detect/placeholders.js';
import type { ChannelFinding } from '../detect/types.js';

/** UTF-16 units before a value that tell its place. */
export const LEAD_LENGTH = 24;

/** A value as the provider wrote it, and as the client got it. They are the same if it was left. */
export interface JournalEdit {
  /** Its text's number. Texts are numbered in their order, and may be edited in another. */
  text: number;
  /** What stands before it in the client's text. It is shorter than `LEAD_LENGTH` only at that text's start. */
  lead: string;
  /** Of the JSON value that is its text, if it is one. */
  path?: string;
  original: string;
  /** The provider's value was a JSON number. */
  isNumber?: true;
  replacement: string;
  entity: string;
  /** Set if it was a placeholder that got this value back. */
  value?: string;
}

/** What a later request may answer without repeating it: a call by its id, with its input as JSON, or the end of a message. */
export type Said = { id: string; name: string; input: string } | { prose: string };

/** A `signature` stands beside what must come back as it was. An `item` or a `compaction` stands for history. */
export interface HistoryName {
  kind: 'signature' | 'item' | 'compaction';
  name: string;
  /** For an item that is complete. */
  said?: Said | undefined;
}

export interface Journal {
  /** How many texts have a number. */
  texts: number;
  edited(edit: JournalEdit): void;
  /** A frame's strings by which it may come back. */
  named(names: readonly HistoryName[]): void;
}

export const leadOf = (text: string, start: number): string =>
  text.slice(Math.max(0, start - LEAD_LENGTH), start);

/** Follows the edits of one text, in their order. */
export class EditTrail {
  /** Where the last edit ends in the provider's text, and how the client's ends there. */
  private end = 0;
  private tail = '';

  private readonly text: number;

  constructor(
    private readonly journal: Journal,
    private readonly isNumber = false,
  ) {
    this.text = journal.texts++;
  }

  /** `before` is the lead in the provider's text. */
  add(finding: ChannelFinding, before: string, original: string, replacement: string, value?: string): void {
    const gap = finding.start - this.end;
    const lead = gap >= before.length ? before : before.slice(before.length - Math.max(0, gap));
    const edit: JournalEdit = {
      text: this.text,
      lead: gap >= LEAD_LENGTH ? lead : (this.tail + lead).slice(-LEAD_LENGTH),
      original,
      replacement,
      entity: finding.entity,
      ...(finding.path !== undefined && { path: finding.path }),
      ...(this.isNumber && { isNumber: true }),
      ...(value !== undefined && { value }),
    };
    this.end = finding.end;
    this.tail = (edit.lead + replacement).slice(-LEAD_LENGTH);
    this.journal.edited(edit);
  }

  /** `replacement` is undefined if it stays, which it may do only until a later stage restores it. */
  addPlaceholder(
    finding: ChannelFinding,
    before: string,
    original: string,
    placeholder: Placeholder,
    replacement: string | undefined,
  ): void {
    const action = placeholder.restoreActionAt(finding);
    const written =
      action === 'left' && placeholder.value !== '' ? placeholder.write('restored', finding) : replacement;
    const isRestored = action === 'left' || action === 'restored';
    if (written !== undefined)
      this.add(finding, before, original, written, isRestored ? placeholder.value : undefined);
  }
}
