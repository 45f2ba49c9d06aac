// Strings that come at one place, where nothing says whether each is a delta or all text so far.

import type { Detector } from '../../recognizers/detector.js';
import type { Format } from '../formats/table.js';
import { extendsText } from '../read/cumulative.js';
import type { ChannelInfo } from './channel.js';
import { TextChannel } from './text-channel.js';

/** A piece like this is not repeated at the start of the next by chance. */
const TELLING = /\p{L}\s|.{16}/su;
const LETTER = /\p{L}/u;

/** Takes a piece, of which the channel has had the first `known` UTF-16 units. */
export type TakePiece = (known: number) => void;

export class PieceChannel extends TextChannel {
  override isSide = true;
  latestPiece = '';
  /** That piece ends in a value of its own. */
  endsInValue = false;
  /** For strings that are whole as a rule: what may hold their frame. Unset, anything that could start a value. */
  patience: 'in value' | 'none' | undefined = undefined;
  private isCumulative = false;
  /** `1` and then `11` may be three digits or two, so such pieces wait until later ones tell. */
  private undecided: { texts: string[]; takes: TakePiece[] } | undefined = undefined;

  constructor(
    info: ChannelInfo,
    format: Format,
    private readonly detector: Detector,
  ) {
    super(info, format);
  }

  override get isInValue(): boolean {
    const { undecided } = this;
    if (undecided === undefined) return super.isInValue;
    return super.isInValue || this.weigh(undecided.texts.join('')) + this.weigh(this.latestPiece) > 0;
  }

  /**
   * Calls `take` now or, returning false, once it is known how to read the piece. A piece that equals the one
   * before is new, unless pieces have been all text so far. A snapshot `isLikelyAll` of it.
   */
  read(text: string, isLikelyAll: boolean, take: TakePiece): boolean {
    const before = this.latestPiece;
    const repeats = before !== '' && extendsText(text, before);
    const grows = repeats && text.length > before.length;
    const isFirst = this.received === before.length;
    const isTelling = TELLING.test(before) || (LETTER.test(before) && (isFirst || isLikelyAll));
    const isAll = repeats && (this.isCumulative || (grows && isTelling));
    if (!isAll && !LETTER.test(before) && (grows || (repeats && this.undecided !== undefined))) {
      this.undecided ??= { texts: [before], takes: [] };
      this.undecided.texts.push(text);
      this.undecided.takes.push(take);
      this.latestPiece = text;
      if (this.undecided.takes.length < 16) return false;
      this.decide(true);
      return true;
    }
    if (this.undecided !== undefined) this.decide(isAll || this.isBetterAsSnapshots(text));
    this.isCumulative = isAll;
    this.latestPiece = text;
    take(isAll ? before.length : 0);
    return true;
  }

  override settle(isCut: boolean): void {
    if (this.undecided !== undefined) this.decide(this.isBetterAsSnapshots(''));
    super.settle(isCut);
  }

  /** The reading that hides no value. */
  private isBetterAsSnapshots(next: string): boolean {
    return this.weigh(this.latestPiece) > this.weigh(this.undecided!.texts.join('') + next);
  }

  /** 2 for a text with a value, 1 for one that ends well into one. */
  private weigh(text: string): number {
    return this.detector.isClean(text) ? Math.min(1, this.detector.underway(text).length) : 2;
  }

  private decide(areSnapshots: boolean): void {
    const { texts, takes } = this.undecided!;
    this.undecided = undefined;
    this.isCumulative = areSnapshots;
    for (const [at, take] of takes.entries()) take(areSnapshots ? texts[at]!.length : 0);
  }
}
