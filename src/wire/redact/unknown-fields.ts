// Values that no table knows. Strings that may stream form channels; the rest are scanned whole.

import { applyEdits } from '../../core/edits.js';
import type { Item } from '../../formats/item.js';
import { isTextType } from '../../formats/table.js';
import { ObjectKeys, type Origin } from '../../json/document.js';
import { isOpaque } from '../../json/fields.js';
import { MAX_LABELLED_LENGTH } from '../../json/labels.js';
import type { JsonNode } from '../../json/node.js';
import { stringsIn } from '../../json/parser.js';
import type { Counted, Session } from '../../stream/session.js';
import { type Frame, isCopyOfDelta } from '../read/frame.js';
import type { Channels } from './channels.js';
import type { LogprobGroup } from './pending.js';
import { addPending, PendingLooseTokens, PendingSettled, PendingText } from './pending.js';
import { Pieces } from './pieces.js';
import { Seams } from './seams.js';
import type { ValueScanner } from './values.js';

const TOKEN_TEXT_KEY = /^(?:token|word|text|content)$/;

const isTokenText = ({ key, type }: JsonNode): boolean =>
  key === undefined || (type === 'string' ? TOKEN_TEXT_KEY.test(key) : !key.startsWith('top'));

export class UnknownFields {
  readonly pieces: Pieces;
  private seams: Seams | undefined = undefined;

  constructor(
    private readonly session: Session,
    private readonly values: ValueScanner,
    private readonly channels: Channels,
  ) {
    this.pieces = new Pieces(values, channels);
  }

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

  /** A `loose` or `data` value that changes nothing, however often it comes again. */
  isConstant(frame: Frame, item: Item): boolean {
    const text = frame.values[item.slot]!;
    const { label, path } = item.role;
    const isLoose = item.is === 'loose';
    if (!item.wasClean(text, this.session.detector.id))
      return isLoose && (text === '' || isOpaque(label, text));
    return (
      path === undefined ||
      (isLoose && this.seams?.isConstant(this.pieces.nameOf(frame, item), text) === true)
    );
  }

  takeLoose(frame: Frame, item: Item): void {
    const text = frame.values[item.slot]!;
    const { label } = item.role;
    if (text === '' || isCopyOfDelta(frame, item)) return;
    if (this.isConstant(frame, item)) return;
    const wasClean = item.wasClean(text, this.session.detector.id);
    this.takeWhole(frame, item, !item.role.isInTokens, (own) => {
      if (wasClean && own === text) return own;
      const { hits } = this.values;
      const redacted = this.redact(frame, own, label, item.channel);
      if (this.values.hits === hits) item.remember(own, this.session.detector.id);
      return redacted;
    });
  }

  /** A string that `redact` judges by itself, unless a value runs through it and others at its place. */
  takeWhole(frame: Frame, item: Item, counted: Counted, redact: (text: string) => string): void {
    const text = frame.values[item.slot]!;
    const seams = item.role.path === undefined ? undefined : this.getSeams();
    const name = seams === undefined ? '' : this.pieces.nameOf(frame, item);
    if (seams?.takeIfJoined(frame, item, name, counted)) return;
    const redacted = redact(text.slice(seams?.restOfValue(name, text)));
    if (redacted !== text) addPending(frame, new PendingSettled(item, JSON.stringify(redacted)));
    seams?.watch(frame, item, name, redacted, counted);
  }

  takeData(frame: Frame, item: Item): void {
    const json = frame.values[item.slot]!;
    // Among the pieces of a text, one that is all digits may be written as a number.
    const name = item.role.path === undefined ? undefined : this.pieces.nameOf(frame, item);
    if (name !== undefined && (item.role.isText || this.channels.find(name) !== undefined)) {
      this.pieces.take(frame, item, name, true);
      return;
    }
    if (item.wasClean(json, this.session.detector.id)) return;
    const { values } = this;
    const { hits } = values;
    const origin: Origin = { channel: item.channel, counted: true, isUnknown: true };
    const redact = (): string => applyEdits(json, 0, values.editJson(json, origin, item.role.label)!);
    const redacted = values.once(() => `${item.role.label}\0${json}`, frame.number, redact);
    if (values.hits === hits) item.remember(json, this.session.detector.id);
    if (redacted !== json) addPending(frame, new PendingSettled(item, redacted));
  }

  takeFile(frame: Frame, item: Item): void {
    const base64 = frame.values[item.slot]!;
    const { mediaType, isWhole } = item.role;
    if (!isWhole && isTextType(mediaType!) && base64 !== '') {
      const name = `${this.pieces.nameOf(frame, item)} ${mediaType}`;
      const channel = this.channels.getFile(name, item, frame.plan.format);
      addPending(frame, new PendingText(item, channel, channel.received, base64, 0));
      this.channels.push(channel, base64, frame.number);
      return;
    }
    const origin: Origin = { channel: item.channel, counted: true, isUnknown: true };
    const edits = this.values.editFileOrText(base64, mediaType!, origin);
    if (edits.length > 0)
      addPending(frame, new PendingSettled(item, JSON.stringify(applyEdits(base64, 0, edits))));
  }

  /** `stream` knows whether any text has been edited. `ids` is the text that token ids may spell. */
  takeLooseTokens(
    frame: Frame,
    item: Item,
    stream: { readonly hasEdited: boolean },
    ids: LogprobGroup | undefined,
  ): void {
    const json = frame.values[item.slot]!;
    const { values } = this;
    const counted = `${item.channel} ${frame.number}`;
    const origin: Origin = { channel: item.channel, counted, isUnknown: true, modelReads: 'nothing' };
    const { joiner, path, label } = item.role;
    const words = joiner === undefined ? '' : stringsIn(json, isTokenText).join(joiner);
    const hasValue =
      values.editText(words, undefined, origin).length > 0 ||
      (json.includes('"') && values.editJson(json, { ...origin, counted: false }, label)!.length > 0);
    let inChannel: PendingText | undefined;
    // They may be ahead of their text, or have none.
    if (path !== undefined && words !== '') {
      const channel = this.channels.get(path, item, frame.plan.format, false);
      channel.isSide = true;
      inChannel = new PendingText(item, channel, channel.received, words + joiner, 0);
      this.channels.push(channel, inChannel.text, frame.number);
    }
    addPending(frame, new PendingLooseTokens(item, hasValue, inChannel, ids, stream));
  }

  /** A string that may be a delta, or all text so far. False if it is nothing that a table lacks. */
  takePiece(frame: Frame, item: Item): boolean {
    const { channels, values } = this;
    const text = frame.values[item.slot]!;
    if (text === '' || isCopyOfDelta(frame, item)) return false;
    const original =
      frame.plan.format.hasCopies && text.length >= 16 ? channels.findByText(text, frame.number) : undefined;
    const name = this.pieces.nameOf(frame, item);
    // Its own channel knows whether it sends all text so far.
    if (original !== undefined && (original.name !== name || original.isClosed)) {
      addPending(frame, new PendingText(item, original, 0, text, text.length));
      return false;
    }
    const { isResult } = item.role;
    const isJson = isResult && /^\s*[{[]/.test(text);
    const edits = isJson ? values.editJson(text, { channel: item.channel, counted: true }) : undefined;
    if (edits?.length)
      addPending(frame, new PendingSettled(item, JSON.stringify(applyEdits(text, 0, edits))));
    if (edits !== undefined) return false;
    if (/^data:|^[\w+/]{256}/.test(text)) this.takeLoose(frame, item);
    else this.takeInLane(frame, item, name);
    return !isResult;
  }

  /** An id that seems to tell texts apart may be new in each frame, so the first pieces of all are watched as one. */
  private takeInLane(frame: Frame, item: Item, name: string): void {
    const path = item.role.path!.slice(0, item.role.path!.indexOf(':') + 1);
    const isFirst = name !== path && this.channels.find(name) === undefined;
    this.pieces.take(frame, item, name, true);
    if (!isFirst) return;
    const seams = this.getSeams();
    const [place, copy] = [`${path} firsts`, 'firsts'];
    if (!seams.takeIfJoined(frame, item, place, copy))
      seams.watch(frame, item, place, frame.values[item.slot]!, copy);
  }

  private getSeams(): Seams {
    this.seams ??= new Seams(this.session, this.channels, this.pieces);
    return this.seams;
  }

  private cleanKeysOf(object: JsonNode): ObjectKeys {
    const keys = new ObjectKeys();
    for (const { key } of object.children) if (this.values.isClean(key!)) keys.nameFor(key!, key!);
    return keys;
  }

  private redact(frame: Frame, text: string, label: string | undefined, channel: string): string {
    const { values } = this;
    // A string that only its key makes a finding must not pass for the same string elsewhere.
    const keyOf = (): string =>
      label === undefined || text.length > MAX_LABELLED_LENGTH || !values.isClean(text)
        ? text
        : `${label}\0${text}`;
    return values.once(keyOf, frame.number, () =>
      applyEdits(
        text,
        0,
        values.editArguments(text, { channel, counted: true, modelReads: 'words' }, false, label),
      ),
    );
  }
}
