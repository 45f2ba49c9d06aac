import { applyEdits, type Splice } from '../../core/edits.js';
import { CommitHorizonError } from '../../core/errors.js';
import { measure } from '../../core/offsets.js';
import type { Work } from '../../core/work.js';
import type { PendingFinding } from '../../detect/findings.js';
import type { Item } from '../../formats/item.js';
import type { Frame, Pending } from '../read/frame.js';
import type { FixedText } from '../read/plan.js';
import type { Channel } from './channel.js';

export function addPending(frame: Frame, pending: Pending): void {
  pending.next = frame.pending;
  frame.pending = pending;
  frame.awaited = undefined;
}

/** A delta, or a copy that starts at `start` too. Offsets are UTF-16 units of the channel. */
export class PendingText implements Pending {
  readonly place: Item;
  readonly channel: Channel;
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** How much of the text its channel had before. */
  readonly known: number;
  next: Pending | undefined;

  constructor(place: Item, channel: Channel, start: number, text: string, known: number) {
    this.place = place;
    this.channel = channel;
    this.start = start;
    this.end = start + text.length;
    this.text = text;
    this.known = known;
    this.next = undefined;
    if (known > 0) channel.queuedCopies++;
  }

  isReady(): boolean {
    return this.channel.judged >= this.end;
  }

  isEdited(): boolean {
    return this.channel.touches(this.start, this.end);
  }

  /** Its text stands beside the model's own. */
  get isSide(): boolean {
    return this.channel.isSide;
  }

  get isLoneDelta(): boolean {
    return this.known === 0 && this.next === undefined;
  }

  /** What it added to its channel, redacted. */
  newText(): string {
    const text = this.text.slice(this.known);
    return text !== '' && this.isEdited() ? this.channel.rewrite(text, this.start + this.known) : text;
  }

  replacement(): string | undefined {
    return this.isEdited() ? JSON.stringify(this.channel.rewrite(this.text, this.start)) : undefined;
  }
}

/** A delta that has lost its end to a later frame, or gained that of an earlier one. */
export class PendingMoved extends PendingText {
  override get isLoneDelta(): boolean {
    return false;
  }

  override replacement(): string {
    return JSON.stringify(this.newText());
  }
}

/**
 * A string that, from `from` on, is a copy of a channel's text. It gets that channel's edits, and those of its
 * own other findings.
 */
export class PendingPartialCopy extends PendingText {
  private redacted: string | undefined = undefined;

  constructor(
    place: Item,
    channel: Channel,
    start: number,
    text: string,
    known: number,
    private readonly findings: readonly PendingFinding[],
    private readonly edit: (findings: PendingFinding[]) => Splice[],
    private readonly from = 0,
  ) {
    super(place, channel, start, text, known);
  }

  override get isSide(): boolean {
    return true;
  }

  override get isLoneDelta(): boolean {
    return false;
  }

  override newText(): string {
    return this.known === 0 || this.from > 0 ? this.redact() : super.newText();
  }

  override replacement(): string | undefined {
    return this.redact() === this.text ? undefined : JSON.stringify(this.redact());
  }

  private redact(): string {
    if (this.redacted !== undefined) return this.redacted;
    const { channel, start, text, from } = this;
    const own = this.findings.filter(
      (found) => found.start < from || !channel.hasFound(start + found.start, start + found.end),
    );
    const inherited = channel.changesBetween(start + from, this.end).map((change) => ({
      start: Math.max(from, change.start - start),
      end: change.end - start,
      replacement: change.start < start + from ? '' : change.replacement,
    }));
    this.redacted = applyEdits(
      text,
      0,
      [...inherited, ...this.edit(own)].sort((a, b) => a.start - b.start),
    );
    return this.redacted;
  }
}

/** A piece that may be a delta or all text so far. It gets a PendingText once its channel can tell which. */
export class PendingReading implements Pending {
  next: Pending | undefined = undefined;
  isKnown = false;

  constructor(readonly place: Item) {}

  isReady(): boolean {
    return this.isKnown;
  }

  replacement(): string | undefined {
    return this.isKnown ? undefined : '""';
  }
}

/** A whole value that has been redacted already. */
export class PendingSettled implements Pending {
  next: Pending | undefined = undefined;

  constructor(
    readonly place: Item | FixedText,
    private readonly json: string,
  ) {}

  isReady(): boolean {
    return true;
  }

  replacement(): string {
    return this.json;
  }
}

/** A whole value that deferred work redacts. */
export class PendingDeferred implements Pending {
  next: Pending | undefined = undefined;
  private result: { json: string | undefined } | undefined = undefined;

  constructor(readonly place: Item) {}

  /** `asJson` gives what takes the value's place, if it has changed. */
  *settling(redacting: Work<string>, asJson: (redacted: string) => string | undefined): Work {
    this.result = { json: asJson(yield* redacting) };
  }

  isReady(): boolean {
    return this.result !== undefined;
  }

  isEdited(): boolean {
    return this.result === undefined || this.result.json !== undefined;
  }

  /** Throws if the stream has stopped first, so that its frame does not leave. */
  replacement(): string | undefined {
    if (this.result === undefined) throw new CommitHorizonError('INTERNAL', 'A value was not judged');
    return this.result.json;
  }
}

/** In place of an offset that can no longer be moved: the citation around it goes. */
export const LOST = 'lost';

export class PendingOffset implements Pending {
  next: Pending | undefined = undefined;

  constructor(
    readonly place: Item,
    private readonly channel: Channel,
    /** Where the offset counts from, in the format's unit. */
    private readonly base: number,
    private readonly offset: number,
  ) {}

  isReady(): boolean {
    return this.channel.hasJudged(this.base + this.offset);
  }

  replacement(): string | undefined {
    const { channel, base, offset } = this;
    if (channel.hasLost(base) || channel.hasLost(base + offset)) return LOST;
    const moved = Math.max(0, channel.move(base + offset, this.place.role.edge!) - channel.move(base, 'end'));
    return moved === this.offset ? undefined : String(moved);
  }
}

/**
 * A quote of a channel by offsets in the format's unit. It may cut a value in two, where scanning it would miss
 * that.
 */
export class PendingQuote implements Pending {
  next: Pending | undefined = undefined;

  constructor(
    readonly place: Item,
    private readonly channel: Channel,
    private readonly text: string,
    private readonly from: number,
    private readonly to: number,
    /** What scanning the quote alone gave, in case its offsets are wrong. */
    private readonly ownEdits: readonly Splice[],
  ) {}

  isReady(): boolean {
    return this.channel.hasJudged(this.to);
  }

  replacement(): string | undefined {
    const { from, text, channel } = this;
    if (channel.hasLost(from, this.to)) return LOST;
    // Offsets only go up, so each character is measured once.
    let measured = 0;
    let units = 0;
    const unitsBefore = (offset: number): number => {
      while (measured < offset - from && units < text.length) {
        const character = String.fromCodePoint(text.codePointAt(units)!);
        measured += measure(character, channel.unit);
        units += character.length;
      }
      return units;
    };
    const fits = measure(text, channel.unit) === this.to - from;
    const inherited = (fits ? channel.changesBetween(from, this.to, true) : []).map((change) => ({
      start: unitsBefore(change.from),
      end: unitsBefore(change.to),
      replacement: change.from < from ? '' : change.replacement,
    }));
    const edits = [...inherited, ...this.ownEdits].sort((a, b) => a.start - b.start);
    return edits.length === 0 ? undefined : JSON.stringify(applyEdits(this.text, 0, edits));
  }
}

/** What one frame's logprobs and token ids may spell, in one group. */
export class LogprobGroup {
  readonly texts: Pending[] = [];
  /** They may be ahead of their text, so this many of the group's next texts count too. */
  awaitedTexts = 0;
  /** They do not spell their frame's text, so they may spell an earlier one. */
  isOutOfStep = false;
  private readyCount = 0;
  private wasEdited: boolean | undefined = undefined;

  isReady(): boolean {
    while (this.texts[this.readyCount]?.isReady()) this.readyCount++;
    return this.awaitedTexts === 0 && this.readyCount === this.texts.length;
  }

  /** Only once ready, or after the stream has stopped. */
  isEdited(): boolean {
    this.wasEdited ??= this.texts.some(
      (text) => !(text instanceof PendingText || text instanceof PendingDeferred) || text.isEdited(),
    );
    return this.awaitedTexts > 0 || this.wasEdited;
  }
}

/** Logprobs or token ids. They cannot be edited, so they go if the text that they spell is edited. */
export class PendingTokens implements Pending {
  next: Pending | undefined = undefined;

  constructor(
    readonly place: Item,
    private readonly group: LogprobGroup,
    private readonly stream: { readonly hasEditedText: boolean },
  ) {}

  isReady(): boolean {
    return this.group.isReady();
  }

  replacement(): string | undefined {
    const { cumulative, blank } = this.place.role;
    const looksBack = cumulative || this.group.isOutOfStep;
    return (looksBack && this.stream.hasEditedText) || this.group.isEdited() ? blank : undefined;
  }
}

/** Tokens in a field that no table knows, where nothing says which text they spell. */
export class PendingLooseTokens implements Pending {
  next: Pending | undefined = undefined;

  constructor(
    readonly place: Item,
    private readonly holdsValue: boolean,
    /** Its words, in a channel with those of other frames. */
    private readonly words: PendingText | undefined,
    private readonly ids: LogprobGroup | undefined,
    private readonly stream: { readonly hasEdited: boolean },
  ) {}

  isReady(): boolean {
    return (this.words?.isReady() ?? true) && (this.ids?.isReady() ?? true);
  }

  replacement(): string | undefined {
    return this.holdsValue || this.words?.isEdited() || this.ids?.isEdited() || this.stream.hasEdited
      ? this.place.role.blank
      : undefined;
  }
}
