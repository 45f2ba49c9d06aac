// Strings that come at one place, where nothing says whether each is a delta or all text so far.

import type { Detector } from '../../detect/detector.js';
import type { Format } from '../../formats/table.js';
import { extendsText } from '../read/cumulative.js';
import type { ChannelInfo } from './channel.js';
import { TextChannel } from './text-channel.js';

/** A piece like this is not repeated at the start of the next by chance. */
const TELLING = /\p{L}\s|.{16}/su;
const LETTER = /\p{L}/u;
/** Nor is one with a letter, this many times in a row. Digits do repeat in a value. */
const TELLING_GROWTHS = 3;
const MAX_UNDECIDED = 16;

/** Takes a piece, of which the channel has had the first `known` UTF-16 units. One that `isApart` starts a new text. */
export type TakePiece = (known: number, isApart?: boolean) => void;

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
    if (this.undecided === undefined) return super.isInValue;
    return super.isInValue || this.weigh(this.asDeltas) + this.weigh(this.latestPiece) > 0;
  }

  /**
   * Calls `take` now or, returning false, once it is known how to read the piece. A piece that equals the one
   * before is new, unless pieces have been all text so far.
   */
  read(text: string, take: TakePiece): boolean {
    const before = this.latestPiece;
    const repeats = before !== '' && extendsText(text, before);
    const grows = repeats && text.length > before.length;
    if (repeats && this.isCumulative) {
      take(before.length);
    } else if (grows || (repeats && this.undecided !== undefined)) {
      this.undecided ??= { texts: [before], takes: [] };
      const { texts, takes } = this.undecided;
      texts.push(text);
      takes.push(take);
      const isTelling =
        TELLING.test(before) || (LETTER.test(before) && new Set(texts).size > TELLING_GROWTHS);
      if ((grows && isTelling) || takes.length >= MAX_UNDECIDED) this.decide(true);
    } else {
      if (this.undecided !== undefined) this.decide(this.isBetterAsSnapshots(text));
      this.isCumulative = false;
      take(0);
    }
    this.latestPiece = text;
    return this.undecided === undefined;
  }

  override settle(isCut: boolean): void {
    if (this.undecided !== undefined) this.decide(this.isBetterAsSnapshots(''));
    super.settle(isCut);
  }

  /** The end of its text, if the undecided pieces are deltas. */
  private get asDeltas(): string {
    return (this.joined?.latestText ?? '') + this.undecided!.texts.slice(1).join('');
  }

  /** Whether the pieces show more of a value if each is read as all text so far. */
  private isBetterAsSnapshots(next: string): boolean {
    const weight = this.weigh(this.latestPiece);
    return weight === 2 || weight > this.weigh(this.asDeltas + next);
  }

  /** 2 for a text with a value, 1 for one that ends well into one. */
  private weigh(text: string): number {
    return this.detector.isClean(text) ? Math.min(1, this.detector.underway(text).length) : 2;
  }

  private decide(areSnapshots: boolean): void {
    const { texts, takes } = this.undecided!;
    this.undecided = undefined;
    this.isCumulative = areSnapshots;
    // What came before the first would hide a value that it starts with.
    const isApart = areSnapshots && this.received > texts[0]!.length && this.weigh(texts[0]!) === 0;
    for (const [at, take] of takes.entries()) {
      if (at === 0 && isApart) take(0, true);
      else take(areSnapshots ? texts[at]!.length : 0);
    }
  }
}
