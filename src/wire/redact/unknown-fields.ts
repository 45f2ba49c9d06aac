// Values that no table knows. Strings that may stream form channels; the rest are scanned whole.

import type { Session } from '../../stream/session.js';
import { applyEdits } from '../../stream/whole.js';
import { isOpaque } from '../formats/unknown.js';
import { type JsonNode, stringsIn } from '../json/parser.js';
import { extendsText } from '../read/cumulative.js';
import { type Frame, mirrorsDelta } from '../read/frame.js';
import type { Item } from '../read/item.js';
import { ObjectKeys, type Origin } from './arguments.js';
import type { Channels } from './channels.js';
import { addPending, PendingExcerpt, PendingRespelling, PendingSettled, PendingText } from './pending.js';
import { TextChannel } from './text-channel.js';
import { MAX_LABELLED_LENGTH, type ValueScanner } from './values.js';

/** UTF-16 units on each side of the seam between two whole strings that are scanned joined. */
const SEAM = 96;
const MAX_PLACES = 256;
const MAX_CHOICES = 16;
/** A piece like this is not repeated at the start of the next by chance. */
const TELLING = /\p{L}\s|.{16}/su;
const STARTS_WITH_WORD = /^\p{L}+(?:[\s.,!?]|$)/u;
/** Equal strings may be the groups of a number, up to this many in a row. Then they are a constant. */
const MAX_REPEATS = 16;
const SPELLING_KEY = /^(?:token|word|text|content)$/;

const isSpelling = ({ key, type }: JsonNode): boolean =>
  key === undefined || (type === 'string' ? SPELLING_KEY.test(key) : !key.startsWith('top'));

export class UnknownFields {
  /** By place: its latest string, and the redacted end of all of them. */
  private places: Map<string, { latest: string; tail: string; repeats: number }> | undefined = undefined;

  /** A value ran through strings that repeat deltas. They were dropped if the deltas had it too. */
  private hasSpelledValue = false;
  private indexes: { first: number; latest: number; counts: boolean } | undefined = undefined;

  constructor(
    private readonly session: Session,
    private readonly values: ValueScanner,
    private readonly channels: Channels,
  ) {}

  /** Keys, lines and values that a table chose by, each with a finding. */
  takeFixed(frame: Frame): void {
    const objects = new Map<JsonNode, ObjectKeys>();
    for (const place of frame.fixed!) {
      const { object } = place;
      let text = this.redact(frame, place.text, undefined, '*');
      if (text === place.text) continue;
      if (object !== undefined) {
        if (!objects.has(object)) objects.set(object, this.cleanKeysOf(object));
        text = objects.get(object)!.nameFor(place.text, text);
      }
      addPending(
        frame,
        new PendingSettled(place, place.quoted ? JSON.stringify(text) : text.replace(/[\r\n]/g, ' ')),
      );
    }
  }

  takeLoose(frame: Frame, item: Item): void {
    const text = frame.values[item.slot]!;
    const { label, path } = item.role;
    if (text === '' || mirrorsDelta(frame, item)) return;
    let redacted = text;
    if (!item.wasClean(text, this.session.detector.id)) {
      if (isOpaque(label, text)) return;
      const { hits } = this.values;
      redacted = this.redact(frame, text, label, item.channel);
      if (this.values.hits === hits) item.remember(text, this.session.detector.id);
      if (redacted !== text) addPending(frame, new PendingSettled(item, JSON.stringify(redacted)));
    }
    if (path !== undefined) this.watchSeam(path, text, redacted, item.role.isSpelling);
  }

  takeData(frame: Frame, item: Item): void {
    const json = frame.values[item.slot]!;
    if (item.wasClean(json, this.session.detector.id)) return;
    const { values } = this;
    const { hits } = values;
    const origin: Origin = { channel: item.channel, counted: true, isUnknown: true };
    const redact = (): string => applyEdits(json, 0, values.editJson(json, origin, item.role.label)!);
    const redacted = values.once(`${item.role.label}\0${json}`, frame.number, redact);
    if (values.hits === hits) item.remember(json, this.session.detector.id);
    if (redacted !== json) addPending(frame, new PendingSettled(item, redacted));
  }

  takeFile(frame: Frame, item: Item): void {
    const base64 = frame.values[item.slot]!;
    const origin: Origin = { channel: item.channel, counted: true, isUnknown: true };
    const edits =
      this.values.editFile(base64, item.role.mediaType!, origin) ??
      this.values.editText(base64, undefined, origin);
    if (edits.length > 0)
      addPending(frame, new PendingSettled(item, JSON.stringify(applyEdits(base64, 0, edits))));
  }

  /** `stream` knows whether any text has been edited. */
  takeRespelling(frame: Frame, item: Item, stream: { readonly hasEdited: boolean }): void {
    const json = frame.values[item.slot]!;
    const { values, session } = this;
    const counted = session.stats.findings === 0 && session.heldBytes === 0;
    const origin: Origin = { channel: item.channel, counted, isUnknown: true, modelReads: 'nothing' };
    const { joiner, path } = item.role;
    const spelled = joiner === undefined ? '' : stringsIn(json, isSpelling).join(joiner);
    const hasValue =
      values.editText(spelled, undefined, origin).length > 0 ||
      (json.includes('"') && values.editJson(json, { ...origin, counted: false })!.length > 0);
    let inChannel: PendingText | undefined;
    // They may be ahead of their text, or have none.
    if (path !== undefined && spelled !== '') {
      const channel = this.channels.get(path, item, frame.plan.format, false);
      channel.isSide = true;
      inChannel = new PendingText(item, channel, channel.received, spelled + joiner, 0);
      this.channels.push(channel, inChannel.text, frame.number);
    }
    addPending(frame, new PendingRespelling(item, hasValue, inChannel, stream));
  }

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

  /** A string that may be a delta, or all text so far. False if it only repeats what a table knows. */
  takePiece(frame: Frame, item: Item, name: string, counted: boolean): boolean {
    const { channels, values } = this;
    const text = frame.values[item.slot]!;
    if (text === '' || mirrorsDelta(frame, item)) return false;
    const { format } = frame.plan;
    const original =
      format.hasCopies && text.length >= 16 ? channels.findByText(text, frame.number) : undefined;
    if (original !== undefined) {
      addPending(frame, new PendingText(item, original, 0, text, text.length));
      return false;
    }
    if (/^data:|^[\w+/]{256}/.test(text) && item.is === 'piece') {
      this.takeLoose(frame, item);
      return true;
    }
    const earlier = channels.find(name);
    // A record after one that ended in a value would lose its first word to that value.
    if (
      earlier instanceof TextChannel &&
      earlier.endsInValue &&
      STARTS_WITH_WORD.test(text) &&
      !text.startsWith(earlier.latestPiece)
    )
      channels.endOne(earlier, 'hard');
    const channel = channels.get(name, item, format, counted) as TextChannel;
    const { latestPiece } = channel;
    const isTelling = channel.received === latestPiece.length || TELLING.test(latestPiece);
    const isLikely =
      item.is === 'copy' || channel.isCumulative || (text.length > latestPiece.length && isTelling);
    channel.isSide = true;
    channel.isCumulative = latestPiece !== '' && isLikely && extendsText(text, latestPiece);
    channel.latestPiece = text;
    const known = channel.isCumulative ? latestPiece.length : 0;
    // The pieces may be whole messages, and one of them would hide a value at the edge of another.
    const own = values.find(text, item.role.label);
    channel.endsInValue = own.at(-1)?.end === text.length && /\s/.test(text);
    const edit = (findings: typeof own) =>
      values.apply(findings, text, {
        channel: channel.label,
        counted: channel.counted && (known === 0 || this.session.stats.findings === 0),
      });
    addPending(frame, new PendingExcerpt(item, channel, channel.received - known, text, known, own, edit));
    if (known < text.length) channels.push(channel, text.slice(known), frame.number);
    else channel.lastFrame = frame.number;
    return true;
  }

  /** Call when all channels have ended. */
  end(): void {
    if (this.hasSpelledValue && this.session.stats.findings === 0) this.session.stats.partialRedactions++;
    this.hasSpelledValue = false;
  }

  private cleanKeysOf(object: JsonNode): ObjectKeys {
    const keys = new ObjectKeys();
    for (const { key } of object.children) if (this.values.isClean(key!)) keys.nameFor(key!, key!);
    return keys;
  }

  private redact(frame: Frame, text: string, label: string | undefined, channel: string): string {
    const { values } = this;
    // A string that only its key makes a finding must not pass for the same string elsewhere.
    const key =
      label === undefined || text.length > MAX_LABELLED_LENGTH || !values.isClean(text)
        ? text
        : `${label}\0${text}`;
    return values.once(key, frame.number, () =>
      applyEdits(text, 0, values.editText(text, label, { channel, counted: true, modelReads: 'words' })),
    );
  }

  /** Whole strings are not held, so a value that runs through several at one place can only be counted. */
  private watchSeam(path: string, text: string, redacted: string, isSpelling = false): void {
    this.places ??= new Map();
    const place = this.places.get(path);
    if (place === undefined) {
      if (this.places.size < MAX_PLACES)
        this.places.set(path, { latest: text, tail: redacted.slice(-SEAM), repeats: 0 });
      return;
    }
    place.repeats = place.latest === text ? place.repeats + 1 : 0;
    if (place.repeats > MAX_REPEATS || (place.repeats > 0 && !/^[\d -]{1,8}$/.test(text))) return;
    const { tail } = place;
    const findings = this.session.detector.find(tail + redacted.slice(0, SEAM));
    const crosses = findings.some(({ start, end }) => start < tail.length && end > tail.length);
    if (crosses && isSpelling) this.hasSpelledValue = true;
    else if (crosses) this.session.stats.partialRedactions++;
    place.latest = text;
    place.tail = crosses ? '' : (tail + redacted).slice(-SEAM);
  }
}
