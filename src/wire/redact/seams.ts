// Strings that are whole as a rule are judged one by one, and leave at once. Still a value may run from one into
// the next at its place. So each place keeps the end of its strings, and becomes a channel of pieces once a value
// crosses a seam there, or a string stops well into one.

import type { Item } from '../../formats/item.js';
import { namesNoText } from '../../formats/unknown.js';
import type { Counted, Session } from '../../stream/session.js';
import type { Frame } from '../read/frame.js';
import type { Channels } from './channels.js';
import { addPending, PendingText } from './pending.js';
import type { PieceChannel } from './piece-channel.js';
import { type Pieces, startsAnew } from './pieces.js';

/** UTF-16 units on each side of a seam that are scanned joined. */
const SEAM = 96;
/** How much of a string's end shows whether it stops in a value, and how long a value is followed. */
const END = 512;
const MAX_VALUE = 8192;
const MAX_PLACES = 256;
/** Equal strings this short may be pieces of a value, up to this many in a row. Otherwise they are a constant. */
const REPEATABLE = /^(?:[\d -]{1,8}|.{1,2})$/s;
const LONGEST_REPEATABLE = 8;
const MAX_REPEATS = 16;

interface Place {
  /** Its latest string as it came, and how often in a row that has come again. */
  latest: string;
  repeats: number;
  /** The end of its strings, redacted. */
  tail: string;
  /** Those of them that stand in the frame of that number, which has not left. */
  frame: number;
  unsent: [item: Item, text: string][];
  /** As it came, with its context: the value that the latest string ended in. */
  value: string | undefined;
  isJoined: boolean;
}

export class Seams {
  private readonly places = new Map<string, Place>();

  constructor(
    private readonly session: Session,
    private readonly channels: Channels,
    private readonly pieces: Pieces,
  ) {}

  /** True for a string that its place has had just before, and that cannot be a piece once more. */
  isConstant(name: string, text: string): boolean {
    const place = this.places.get(name);
    if (place?.latest !== text || place.isJoined) return false;
    return text.length > LONGEST_REPEATABLE || place.repeats > MAX_REPEATS || !REPEATABLE.test(text);
  }

  /** Takes a string whose place has become a channel. False if it has not. */
  takeIfJoined(frame: Frame, item: Item, name: string, counted: Counted): boolean {
    const place = this.places.get(name);
    if (!place?.isJoined) return false;
    const text = frame.values[item.slot]!;
    const channel = this.channels.find(name);
    // The string that seemed to stop in a value has come again, so it is a constant and need not wait.
    if (text === place.latest && !REPEATABLE.test(text) && channel?.outcome === 'complete') {
      this.channels.close(channel);
      place.isJoined = false;
      return false;
    }
    place.latest = text;
    place.frame = frame.number;
    this.setPatience(this.pieces.take(frame, item, name, counted), frame, item);
    return true;
  }

  /** The UTF-16 units at the start of a string that are the rest of a value, whose start was one already. */
  restOfValue(name: string, text: string): number {
    const place = this.places.get(name);
    const value = place?.value;
    if (value === undefined || text.startsWith(place!.latest)) return 0;
    const { detector } = this.session;
    if (startsAnew(text, detector.find(text.slice(0, END)))) return 0;
    const found = detector
      .find(value + text)
      .find(({ start, end }) => start < value.length && end > value.length);
    return found === undefined ? 0 : found.end - value.length;
  }

  /** Call with each string of a place that is no channel, and what is left of it once it is redacted. */
  watch(frame: Frame, item: Item, name: string, redacted: string, counted: Counted): void {
    const text = frame.values[item.slot]!;
    const place = this.placeFor(name);
    place.repeats = place.latest === text ? place.repeats + 1 : 0;
    if (place.repeats > MAX_REPEATS || (place.repeats > 0 && !REPEATABLE.test(text))) return;
    const before = place.latest;
    place.latest = text;
    if (place.frame !== frame.number && place.unsent.length > 0) place.unsent = [];
    place.frame = frame.number;
    place.value =
      redacted === text || redacted.at(-1) === text.at(-1)
        ? undefined
        : this.valueAtEnd(place, text, redacted);
    const crosses = this.crossesSeam(place.tail, redacted);
    const joins = crosses || this.mustWait(redacted, item);
    if (joins && redacted === text && before !== '' && text.startsWith(before)) {
      // It may be all text so far, which its channel must tell.
      place.latest = before;
      this.join(frame, item, name, place, counted);
      this.takeIfJoined(frame, item, name, counted);
      return;
    }
    place.tail += redacted;
    place.unsent.push([item, redacted]);
    if (joins) {
      const channel = this.join(frame, item, name, place, counted);
      // Its own lane says what becomes of it, if it does not go on in another.
      if (item.is === 'piece' && !crosses) channel.outcome = 'complete';
    }
    place.tail = place.tail.slice(-SEAM);
    if (place.unsent.length > 2 * SEAM) place.unsent = place.unsent.slice(-SEAM);
  }

  /** The place that has been quiet for longest makes room. */
  private placeFor(name: string): Place {
    const { places } = this;
    let place = places.get(name);
    if (place !== undefined) return place;
    place = { latest: '', repeats: 0, tail: '', frame: -1, unsent: [], value: undefined, isJoined: false };
    if (places.size >= MAX_PLACES) {
      const byAge = [...places].sort(([, a], [, b]) => a.frame - b.frame);
      for (const [old, { isJoined }] of byAge.slice(0, MAX_PLACES / 2)) {
        const channel = isJoined ? this.channels.find(old) : undefined;
        if (channel !== undefined) this.channels.close(channel);
        places.delete(old);
      }
    }
    places.set(name, place);
    return place;
  }

  private valueAtEnd({ value = '' }: Place, text: string, redacted: string): string | undefined {
    const all = redacted === '' ? value + text : text;
    return all.length <= MAX_VALUE ? all : all.slice(-MAX_VALUE);
  }

  private crossesSeam(tail: string, text: string): boolean {
    if (tail === '') return false;
    const found = this.session.detector.find(tail + text.slice(0, SEAM), text.length <= SEAM);
    return found.some(({ start, end }) => start < tail.length && end > tail.length);
  }

  private mustWait(text: string, { role }: Item): boolean {
    // A framework's own event may stream a text that no delta has.
    const mayStream = !role.isWhole || (role.isInTokens === true && !namesNoText(role.label));
    const mayGoOn = mayStream || (role.mayBeCut === true && this.channels.isCut);
    return mayGoOn && this.session.detector.underway(text.slice(-END)).length > 0;
  }

  /** What has left is only context. The strings of this frame can still be edited. */
  private join(frame: Frame, item: Item, name: string, place: Place, counted: Counted): PieceChannel {
    const { channels } = this;
    const channel = channels.getPieces(name, item, frame.plan.format, counted);
    const unsentLength = place.unsent.reduce((sum, [, text]) => sum + text.length, 0);
    const sent = place.tail.slice(0, Math.max(0, place.tail.length - unsentLength));
    channel.patience = 'in value';
    if (sent !== '' && this.session.detector.isClean(sent)) {
      channels.push(channel, sent, frame.number);
      channels.endOne(channel, 'soft');
    }
    for (const [each, text] of place.unsent) {
      addPending(frame, new PendingText(each, channel, channel.received, text, 0));
      channels.push(channel, text, frame.number);
    }
    channel.latestPiece = place.latest;
    place.isJoined = true;
    place.unsent = [];
    this.setPatience(channel, frame, item);
    return channel;
  }

  private setPatience(channel: PieceChannel, frame: Frame, { role, slot }: Item): void {
    const text = frame.values[slot]!;
    const all = channel.joined?.latestText ?? text;
    channel.patience = frame.plan.format.hasNoDeltas ? 'none' : 'in value';
    if (this.channels.isCut && role.mayBeCut) channel.outcome = 'cut';
    // A field that is nothing but a number or a token is whole too.
    else if (role.isWhole || ((text.length >= 8 || text === all) && !/\s/.test(all)))
      channel.outcome = 'complete';
  }
}
