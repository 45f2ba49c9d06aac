// Text that a format sends again: snapshots, `done` events, whole arguments and citations.

import { applyEdits } from '../../core/edits.js';
import { measure } from '../../core/offsets.js';
import { atOnce, isLong, type Work } from '../../core/work.js';
import type { Item } from '../../formats/item.js';
import { isSameJson, type Origin } from '../../json/document.js';
import { extendsText } from '../read/cumulative.js';
import { type Frame, isCopyOfDelta } from '../read/frame.js';
import type { Channel } from './channel.js';
import type { Channels } from './channels.js';
import {
  addPending,
  PendingDeferred,
  PendingOffset,
  PendingPartialCopy,
  PendingQuote,
  PendingSettled,
} from './pending.js';
import { PieceChannel } from './piece-channel.js';
import { TextChannel } from './text-channel.js';
import { ToolChannel } from './tools/tool-channel.js';
import type { UnknownFields } from './unknown-fields.js';
import type { ValueScanner } from './values.js';

/** A snapshot is lined up with its channel by this many UTF-16 units at its end. */
const ALIGNED_UNITS = 24;

/** The item's text stands at `start` in the channel. What goes beyond the text so far is new. */
export type TakeText = (frame: Frame, item: Item, channel: Channel, start: number) => void;

/** The strings at one place of one frame are one copy. */
const nameOfCopy = (frame: Frame, item: Item): string => `${frame.number} ${item.role.path ?? item.channel}`;

export class Copies {
  /** The channels of one frame's copies that stand under another name, for the citations beside them. */
  private moved: { frame: number; channels: Map<string, Channel> } | undefined = undefined;

  constructor(
    private readonly values: ValueScanner,
    private readonly channels: Channels,
    private readonly unknown: UnknownFields,
    private readonly takeText: TakeText,
  ) {}

  takeCopy(frame: Frame, item: Item): void {
    const text = frame.values[item.slot]!;
    if (text === '') return;
    if (item.role.snapshot && this.takeSnapshot(frame, item, text)) return;
    const { channels } = this;
    const { snapshot, final, mayBeMoved } = item.role;
    const name = frame.nameOf(item);
    let channel = channels.find(name);
    let isStart = channel?.isStartOf(text, false) === true;
    const original = mayBeMoved && !isStart ? channels.findByText(text, frame.number) : undefined;
    if (original !== undefined || (channel === undefined && !snapshot)) {
      channel = original ?? channels.get(name, item, frame.plan.format);
      // It has all of the text, or none yet.
      isStart = true;
    }
    // A snapshot may not run ahead of its channel: the deltas would bring the same text again.
    const mayGrow = !snapshot && !channel?.isClosed;
    if (channel === undefined || !isStart || !(mayGrow || text.length === channel.received))
      channel = this.channelOfCopies(item, text, frame);
    if (channel.name !== name && !snapshot) {
      if (this.moved?.frame !== frame.number) this.moved = { frame: frame.number, channels: new Map() };
      this.moved.channels.set(name, channel);
    }
    this.takeText(frame, item, channel, 0);
    if (final) channels.endOne(channel, channel.kind === 'answer' && !channel.isSide ? 'part' : 'hard');
  }

  /** Whole tool arguments, which may repeat their deltas. Returns true if they do. */
  takeJson(frame: Frame, item: Item, tool: string | undefined, values = this.values): boolean {
    const { channels } = this;
    const json = frame.values[item.slot]!;
    const deltas = item.channel === '' ? undefined : channels.find(frame.nameOf(item));
    const streamed = deltas instanceof ToolChannel ? deltas.text : '';
    if (deltas !== undefined) channels.close(deltas);
    if (deltas instanceof ToolChannel) deltas.catchUp();
    const wasEdited = deltas !== undefined && deltas.changes.length > 0;
    const channel = item.channel || `${item.group || '*'}.arguments`;
    // The AI SDK's models give arguments as a string of JSON.
    const given = item.role.isEncoded && json.startsWith('"') ? (JSON.parse(json) as string) : json;
    const isExactCopy = deltas !== undefined && isSameJson(streamed, given);
    const { isInput, hasSchema, label } = item.role;
    const isCopy = item.role.isCopy || streamed !== '' || wasEdited;
    const counted = !isCopy || nameOfCopy(frame, item);
    const origin: Origin = { channel, counted, tool, isInput, hasSchema, isCut: channels.isCut };
    const redacting = (): Work<string> => values.redactingArguments(given, origin, label);
    const asJson = (text: string): string | undefined =>
      text === given ? undefined : given === json ? text : JSON.stringify(text);
    let redacted: string;
    if (isExactCopy) {
      redacted = wasEdited ? deltas.rewrite(streamed, 0) : given;
    } else if (given === '{}') {
      redacted = given;
    } else if (item.role.keyIfString !== undefined) {
      const path = frame.keyOf(item) ?? '';
      redacted = applyEdits(
        json,
        0,
        values.editJson(json, { ...origin, path: values.reportable(path) }, path)!,
      );
    } else if (item.role.hasLaterCopies) {
      redacted = values.once(
        () => `${channel}\0${given}`,
        frame.number,
        () => atOnce(redacting()),
      );
    } else if (values.deferred?.takes(isLong(given))) {
      const pending = new PendingDeferred(item);
      addPending(frame, pending);
      values.deferred.add(pending.settling(redacting(), asJson));
      return false;
    } else {
      redacted = atOnce(redacting());
    }
    const replacement = asJson(redacted);
    if (replacement !== undefined) addPending(frame, new PendingSettled(item, replacement));
    return isExactCopy;
  }

  /** A string that may repeat the answer in a form of its own. */
  takeLooseCopy(frame: Frame, item: Item): void {
    const text = frame.values[item.slot]!;
    const original = this.channels.findByText(text, Number.POSITIVE_INFINITY);
    if (original !== undefined) {
      this.takeText(frame, item, original, 0);
      return;
    }
    if (text === '') return;
    const { isInput } = item.role;
    const origin: Origin = { channel: 'repeat', counted: nameOfCopy(frame, item), isInput, isCut: false };
    this.unknown.takeWhole(frame, item, 'repeat', (own) =>
      applyEdits(own, 0, this.values.editArguments(own, origin, false)),
    );
  }

  takeCitation(frame: Frame, item: Item): void {
    const { channels, values } = this;
    const value = frame.values[item.slot]!;
    const name = frame.nameOf(item);
    const moved = this.moved?.frame === frame.number ? this.moved.channels.get(name) : undefined;
    const channel = moved ?? channels.find(name) ?? channels.get(name, item, frame.plan.format);
    const base = item.role.part ? startOfPart(frame, channel, item.role.part) : 0;
    if (item.is === 'offset') {
      addPending(frame, new PendingOffset(item, channel, base, Number(value)));
      return;
    }
    // It may quote a part of a value, which is no finding of its own.
    const counted = channel.changes.length === 0 && channel.judged === channel.received;
    const [from, to] = item.rangeSlots!.map((slot) => base + (Number(frame.values[slot]) || 0));
    const edits = values.editText(value, undefined, { channel: item.channel, counted });
    addPending(frame, new PendingQuote(item, channel, value, from!, to!, edits));
  }

  /** False if it is all of a call's input so far, which is judged whole and so cannot cut a value. */
  private takeSnapshot(frame: Frame, item: Item, text: string): boolean {
    const { channels, values } = this;
    const name = `${item.channel}.copy`;
    const [channel, own] = [channels.find(item.channel), channels.find(name)];
    if (item.kind === 'tool') {
      // With no deltas beside them, they may be the deltas.
      const isDelta = channel === undefined && own instanceof ToolChannel && own.isInCall;
      if (!isDelta || (own.received === own.latestCopy.length && extendsText(text, own.latestCopy)))
        return false;
      this.takeText(frame, item, own, own.received);
      return true;
    }
    const goesOn = own instanceof PieceChannel && !own.isClosed && extendsText(text, own.latestPiece);
    if (!goesOn && channel instanceof TextChannel) {
      if (text.length === channel.received && channel.isStartOf(text, true)) {
        this.takeText(frame, item, channel, 0);
        return true;
      }
      // Trimmed, late or only the last delta: its end may be the start of a value that the deltas finish.
      const [inCopy, inChannel] = channel.align(text, ALIGNED_UNITS) ?? [];
      if (inCopy !== undefined) {
        const origin: Origin = { channel: name, counted: nameOfCopy(frame, item) };
        const edit = (findings: ReturnType<ValueScanner['find']>) => values.apply(findings, text, origin);
        addPending(
          frame,
          new PendingPartialCopy(
            item,
            channel,
            inChannel! - inCopy,
            text,
            text.length,
            inCopy === 0 ? values.find(text, undefined) : values.findAll(text, undefined, origin),
            edit,
            inCopy,
          ),
        );
        return true;
      }
    }
    if (!isCopyOfDelta(frame, item))
      this.unknown.pieces.take(frame, item, name, channel === undefined || name);
    return true;
  }

  /** Copies that differ from their deltas are scanned as a channel of their own. */
  private channelOfCopies(item: Item, text: string, frame: Frame): Channel {
    const name = `${item.channel}.copy`;
    let channel = this.channels.find(name);
    if (
      channel === undefined ||
      !(channel.isClosed ? text === channel.latestCopy : extendsText(text, channel.latestCopy))
    ) {
      if (channel !== undefined) this.channels.close(channel);
      channel = this.channels.get(name, item, frame.plan.format, `${frame.number} ${name}`);
    }
    channel.latestCopy = text;
    channel.isSide = true;
    return channel;
  }
}

/** Where a frame's part starts in its channel, in the format's unit. 0 if no part of the frame precedes it. */
function startOfPart(frame: Frame, channel: Channel, part: number): number {
  const texts = frame.plan.deltas.filter((delta) => delta.channel === channel.name);
  if (!texts.some(({ role }) => role.part! < part)) return 0;
  const rest = texts.filter(({ role }) => role.part! >= part).map(({ slot }) => frame.values[slot]);
  return channel.size - measure(rest.join(''), frame.plan.format.offsetUnit);
}
