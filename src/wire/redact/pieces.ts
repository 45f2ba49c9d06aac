// Strings that may be pieces of one text, though no table says so. They may also be whole messages, and one of
// those would hide a value at the edge of the next. So each is scanned by itself as well as in their channel.

import type { PendingFinding } from '../../detect/findings.js';
import type { Item } from '../../formats/item.js';
import type { Counted } from '../../stream/session.js';
import type { Frame } from '../read/frame.js';
import type { Channels } from './channels.js';
import { addPending, PendingPartialCopy, PendingReading } from './pending.js';
import { PieceChannel, type TakePiece } from './piece-channel.js';
import type { ValueScanner } from './values.js';

const STARTS_WITH_WORD = /^(?:(?:\p{Lu}\p{Ll}*|\p{Ll}+)(?![\p{L}\p{N}_-])|\p{Lo})/u;
const MAX_CHOICES = 16;

/** After a string that ended in a value, this one is a new text and not the rest of that value. */
export const startsAnew = (text: string, own: readonly { start: number }[]): boolean =>
  own[0]?.start === 0 || STARTS_WITH_WORD.test(text);

export class Pieces {
  private indexes: { first: number; latest: number; counts: boolean } | undefined = undefined;

  constructor(
    private readonly values: ValueScanner,
    private readonly channels: Channels,
  ) {}

  /** The channel of a piece. A frame's `index` tells texts apart, unless it counts the frames. */
  nameOf(frame: Frame, item: Item): string {
    const key = frame.keyOf(item);
    if (key === undefined) return item.role.path!;
    const index = Number(key);
    if (!Number.isInteger(index)) return item.role.path! + key;
    this.indexes ??= { first: index, latest: index, counts: false };
    const { indexes } = this;
    const goesUp = index === indexes.latest + 1;
    // Choices start at 0, and are few.
    indexes.counts ||=
      goesUp && ((indexes.first > 0 && indexes.latest === indexes.first) || index >= MAX_CHOICES);
    if (!indexes.counts) indexes.latest = index;
    return item.role.path! + indexes.latest;
  }

  /** A string that may be a delta, or all text so far. */
  take(frame: Frame, item: Item, name: string, counted: Counted): PieceChannel {
    const { channels, values } = this;
    const text = frame.values[item.slot]!;
    const own = values.find(text, item.role.label);
    const earlier = channels.find(name);
    if (earlier instanceof PieceChannel && earlier.endsInValue && !earlier.isClosed) {
      // A bare value may be one token of a longer one, whose rest looks like a word.
      const mayBeRecord =
        own[0]?.start === 0 || earlier.patience !== undefined || /\s/.test(earlier.latestPiece);
      if (mayBeRecord && startsAnew(text, own) && !text.startsWith(earlier.latestPiece))
        channels.close(earlier);
    }
    const channel = channels.getPieces(name, item, frame.plan.format, counted);
    const reading = new PendingReading(item);
    const take: TakePiece = (known, isApart) => {
      const latestFrame = Math.max(frame.number, channel.lastFrame);
      if (isApart) channels.push(channel, '\n', latestFrame);
      // A snapshot has its findings again in each frame.
      const origin = {
        channel: channel.label,
        counted: channel.counted === true && known === 0 ? true : `${name} ${frame.number}`,
      };
      const edit = (findings: PendingFinding[]) => values.apply(findings, text, origin);
      reading.isKnown = true;
      addPending(
        frame,
        new PendingPartialCopy(item, channel, channel.received - known, text, known, own, edit),
      );
      if (known < text.length) channels.push(channel, text.slice(known), latestFrame);
    };
    channel.endsInValue = own.at(-1)?.end === text.length;
    if (!channel.read(text, take)) {
      addPending(frame, reading);
      channels.push(channel, '', frame.number);
    }
    channel.lastFrame = frame.number;
    return channel;
  }
}
