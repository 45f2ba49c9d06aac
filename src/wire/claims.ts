import type { Edit } from '../stream/types.js';
import type { Channel } from './channel.js';
import type { FixedText, Item } from './reading.js';

/** A value in a queued frame that may have to change. The frame leaves when all its claims are ready. */
export abstract class Claim {
  next: Claim | undefined = undefined;

  constructor(readonly place: Item | FixedText) {}

  abstract isReady(): boolean;
  /** The JSON that takes the value's place, or undefined if it stays. Only once ready. */
  abstract replacement(): string | undefined;
}

/** A delta, or a copy that starts at `start` too. Offsets are UTF-16 units of the channel. */
export class TextClaim extends Claim {
  constructor(
    place: Item,
    readonly channel: Channel,
    readonly start: number,
    readonly text: string,
    /** Earlier frames brought some of the text. */
    readonly isCopy: boolean,
  ) {
    super(place);
  }

  isReady(): boolean {
    return this.channel.judged >= this.start + this.text.length;
  }

  isEdited(): boolean {
    return this.channel.touches(this.start, this.start + this.text.length);
  }

  redacted(): string {
    return this.isEdited() ? this.channel.rewrite(this.text, this.start) : this.text;
  }

  replacement(): string | undefined {
    return this.isEdited() ? JSON.stringify(this.redacted()) : undefined;
  }
}

/** A whole value that has been redacted already. */
export class SettledClaim extends Claim {
  constructor(
    place: Item | FixedText,
    private readonly json: string,
  ) {
    super(place);
  }

  isReady(): boolean {
    return true;
  }

  replacement(): string {
    return this.json;
  }
}

export class OffsetClaim extends Claim {
  constructor(
    private readonly item: Item,
    private readonly channel: Channel,
    private readonly offset: number,
  ) {
    super(item);
  }

  isReady(): boolean {
    return this.channel.hasJudged(this.offset);
  }

  replacement(): string | undefined {
    const moved = this.channel.move(this.offset, this.item.role.edge!);
    return moved === this.offset ? undefined : String(moved);
  }
}

/** An excerpt of a channel by byte offsets. It may cut a value in two, where scanning it would miss that. */
export class QuoteClaim extends Claim {
  constructor(
    private readonly item: Item,
    private readonly channel: Channel,
    private readonly text: string,
    /** What scanning the excerpt alone gave, in case its offsets are wrong. */
    private readonly ownEdits: readonly Edit[],
  ) {
    super(item);
  }

  isReady(): boolean {
    return this.channel.hasJudged(this.item.role.to!);
  }

  replacement(): string | undefined {
    const from = this.item.role.from!;
    const bytes = Buffer.from(this.text);
    const unitsBefore = (offset: number): number =>
      bytes.toString('utf8', 0, Math.max(0, offset - from)).length;
    const fits = bytes.length === this.item.role.to! - from;
    const inherited = (fits ? this.channel.changesBetween(from, from + bytes.length) : []).map((change) => ({
      start: unitsBefore(change.from),
      end: unitsBefore(change.to),
      replacement: change.from < from ? '' : change.replacement,
    }));
    const edits = [...inherited, ...this.ownEdits].sort((a, b) => a.start - b.start);
    if (edits.length === 0) return undefined;
    let redacted = '';
    let at = 0;
    for (const { start, end, replacement } of edits) {
      if (start >= at) redacted += this.text.slice(at, start) + replacement;
      at = Math.max(at, end);
    }
    return JSON.stringify(redacted + this.text.slice(at));
  }
}

/** Logprobs or token ids. They cannot be edited, so they go if the text that they spell is edited. */
export class SpellingClaim extends Claim {
  /** The texts that it may spell. */
  readonly witnesses: Claim[] = [];
  /** It may be ahead of its text, so the group's next text is a witness too. */
  awaitsText = false;

  constructor(
    readonly item: Item,
    private readonly stream: { readonly hasEditedText: boolean },
  ) {
    super(item);
  }

  isReady(): boolean {
    return !this.awaitsText && this.witnesses.every((witness) => witness.isReady());
  }

  replacement(): string | undefined {
    const isExposed =
      this.awaitsText ||
      (this.item.role.cumulative && this.stream.hasEditedText) ||
      this.witnesses.some((witness) => !(witness instanceof TextClaim) || witness.isEdited());
    return isExposed ? this.item.role.blank : undefined;
  }
}
