// The channels of one response, and the rules for where each one's text ends.
//
// An end is certain only once the provider has said that the text is complete, or the model has gone on
// after closing it. At any other end ordinary text leaves, and text that is well into a value waits: for
// more of itself, or for the outcome. If that is a cut, or there is none, the start of the value is redacted.

import { tooManyChannels } from '../../core/errors.js';
import { type Item, NO_SLOT } from '../../formats/item.js';
import type { Outcome } from '../../formats/outcome.js';
import type { EndKind, Format, TextKind } from '../../formats/table.js';
import type { Counted, Session } from '../../stream/session.js';
import type { WindowInfo } from '../../stream/types.js';
import type { Frame } from '../read/frame.js';
import type { Channel, ChannelInfo } from './channel.js';
import { FileChannel } from './file-channel.js';
import { JoinedText } from './joined-text.js';
import { PieceChannel } from './piece-channel.js';
import { TextChannel } from './text-channel.js';
import type { ToolPolicy } from './tools/policy.js';
import { ToolChannel } from './tools/tool-channel.js';
import type { ValueScanner } from './values.js';

/** Nothing marks the end of text that no table knows. It settles after this many frames without it. */
const MAX_IDLE_FRAMES = 8;
/** The start of a value holds all frames behind it, so it waits through this many at most. */
const MAX_WAITING_FRAMES = 64;
/** The same for a string that is most likely whole, such as an order's number. */
const MAX_FRAMES_FOR_WHOLE = 16;
/** UTF-16 units. Whole strings that read as one word for longer are no start of a value. */
const MAX_JOINED_HOLD = 256;
/** Windows that stay open for a part that may follow. */
const MAX_ENDED_PARTS = 64;

/** `a.b` and `a.b:key` are under `a.b` and `a`. A key is text, so nothing is under a name with one. */
export function isUnder(name: string, prefix: string): boolean {
  if (prefix === '' || name === prefix) return true;
  return name.startsWith(prefix) && '.:'.includes(name[prefix.length]!) && !prefix.includes(':');
}

/** Whether an answer or a reasoning is over, now that frame number `frame` brings text of another kind. */
function isOver(channel: TextChannel, kind: TextKind, frame: number): boolean {
  if (channel.kind === 'reasoning') return channel.lastFrame !== frame;
  return kind === 'tool' && !/[\d@]/.test(channel.joined!.held);
}

/** No frame will mark the end of its text or of its wait, so it settles after a number of frames. */
const countsFrames = (channel: Channel): boolean =>
  channel.isSide ||
  (channel instanceof TextChannel && channel.settlesWhenIdle) ||
  (channel.isWaiting && (channel.isClosed || channel.kind === 'reasoning'));

export class Channels {
  /** The frame on which ends are noted, if any. */
  frame: Frame | undefined = undefined;
  /** Some text that settles when it is idle, as side text does, has not settled. */
  hasIdleEnds = false;
  /** The response has said that its latest text was cut off, so copies of that may be too. */
  isCut = false;
  private readonly open = new Map<string, Channel>();
  /** The latest that closed, in a format whose copies may still come. */
  private closed: Map<string, Channel> | undefined = undefined;
  /** By `partsKeyOf`: the last text that closed, whose JoinedText the next goes on in. */
  private lastParts: Map<string, TextChannel> | undefined = undefined;
  /** Answers, reasoning and side texts with text since they last settled, and closed calls that wait. */
  private unsettled: Channel[] = [];
  private format: Format | undefined = undefined;
  private cutFrame = 0;
  private lastTool: ToolChannel | undefined = undefined;

  constructor(
    private readonly session: Session,
    private readonly values: ValueScanner,
    private readonly policy: ToolPolicy,
  ) {}

  /** Open or closed. */
  find(name: string): Channel | undefined {
    return this.open.get(name) ?? this.closed?.get(name);
  }

  /** A channel whose whole text this is, and which had it before frame number `frame`. */
  findByText(text: string, frame: number): Channel | undefined {
    for (const channels of [this.open, this.closed]) {
      for (const channel of channels?.values() ?? []) {
        const fits = channel.received === text.length && channel.lastFrame < frame;
        if (fits && channel.isStartOf(text, false)) return channel;
      }
    }
    return undefined;
  }

  /** The call of that choice whose arguments are under way. */
  unfinishedTool(group: string): Channel | undefined {
    const last = this.lastTool;
    return last?.group === group && !last.isClosed && last.isInCall ? last : undefined;
  }

  /** The answer or transcript that had text last. */
  get latestAnswer(): TextChannel | undefined {
    let latest: TextChannel | undefined;
    const consider = (channel: Channel): void => {
      const isAnswer =
        channel instanceof TextChannel && channel.kind === 'answer' && channel.counted === true;
      if (isAnswer && channel.lastFrame > (latest?.lastFrame ?? -1)) latest = channel;
    };
    this.open.forEach(consider);
    this.lastParts?.forEach(consider);
    return latest;
  }

  /** The open channel of that name, or a new one for the item's text. */
  get(name: string, item: Item, format: Format, counted: Counted = true): Channel {
    const existing = this.open.get(name);
    if (existing !== undefined) return existing;
    const info = this.infoFor(name, item, counted);
    if (item.kind !== 'tool' || item.is === 'token text')
      return this.add(new TextChannel(info, format), format);
    const policy = item.role.isResult ? undefined : this.policy;
    const path = item.role.notJson ? name.slice(info.label.length + 1) : undefined;
    return this.add(new ToolChannel(info, format, this.session, this.values, policy, path), format);
  }

  /** The same for text that no table knows to be deltas. */
  getPieces(name: string, item: Item, format: Format, counted: Counted): PieceChannel {
    const existing = this.open.get(name);
    if (existing instanceof PieceChannel) return existing;
    if (existing !== undefined) this.close(existing);
    return this.add(
      new PieceChannel(this.infoFor(name, item, counted), format, this.session.detector),
      format,
    );
  }

  /** The same for a file in base64. */
  getFile(name: string, item: Item, format: Format): Channel {
    const existing = this.open.get(name);
    if (existing !== undefined) return existing;
    const info = this.infoFor(name, item, true);
    return this.add(new FileChannel(info, format, item.role.mediaType!, this.session, this.values), format);
  }

  /** More text of that channel would end no other, and no channel counts frames. */
  isSteady(channel: Channel): boolean {
    if (this.hasIdleEnds || this.isCut || channel.hasEnded || channel.isSide || channel.counted !== true)
      return false;
    for (const { kind, isSide } of this.unsettled) if (kind !== channel.kind || isSide) return false;
    return true;
  }

  /** Frame number `frame` has left an open text well into a value. */
  awaitsRestOfValue(frame: number): boolean {
    return this.unsettled.some((channel) => {
      const isWhole = channel instanceof PieceChannel && channel.patience !== undefined;
      const isOver = isWhole || channel.isClosed || channel.outcome !== undefined;
      return channel.lastFrame === frame && !isOver && channel.isInValue;
    });
  }

  /** Adds text that frame number `frame` brought. */
  push(channel: Channel, text: string, frame: number): void {
    if (channel.hasEnded || channel.lastFrame < 0) this.resume(channel);
    if (this.isCut && !channel.isSide && frame > this.cutFrame) this.isCut = false;
    channel.lastFrame = frame;
    channel.push(text);
    if (channel.kind !== 'tool' || !(channel instanceof ToolChannel)) return;
    if (!channel.isInCall) this.noteEnd(channel, true);
    if (!channel.isInCall || !channel.isHeld) this.moveOn(channel.group, 'tool', frame, true);
  }

  /**
   * Most formats mark no end of a text, so it settles when its choice sends a later kind of thing.
   * An answer that stops in what looks like a value waits until the call after it is complete.
   */
  moveOn(group: string, kind: TextKind, frame: number, isComplete = false): void {
    const { unsettled } = this;
    for (let at = unsettled.length - 1; at >= 0; at--) {
      const channel = unsettled[at]!;
      // A text of the same kind ends nothing: it may go on from a closed part, or be a copy of this call.
      if (channel.kind === kind && !channel.isSide) continue;
      const isSameChoice = this.isSameChoice(channel, group);
      if (channel.isClosed) {
        if (isSameChoice || this.format!.groupOf === undefined) this.settle(channel);
      } else if (!isSameChoice || channel.isWaiting) {
        // Only its own next text or an end tells more.
      } else if (channel.isSide) {
        // The rest of the frame may still bring more of it.
        channel.idleFrames = MAX_IDLE_FRAMES;
      } else if (isComplete || isOver(channel as TextChannel, kind, frame)) {
        // A model chooses to call a tool, but a budget may have stopped its reasoning.
        this.guessEnd(
          channel,
          channel.kind === 'reasoning' && channel.lastFrame !== frame ? 'cut' : undefined,
        );
      }
    }
  }

  /** Call after each frame that has JSON, while `hasIdleEnds`. */
  settleIdle(frame: number): void {
    const counting = this.unsettled.filter(countsFrames);
    this.hasIdleEnds = counting.length > 0;
    for (const channel of counting) {
      channel.idleFrames = channel.lastFrame === frame ? 0 : channel.idleFrames + 1;
      const patience = channel instanceof PieceChannel ? channel.patience : undefined;
      const isWhole = patience !== undefined && channel.outcome === 'complete';
      const hasWaited = channel.idleFrames >= (isWhole ? MAX_FRAMES_FOR_WHOLE : MAX_WAITING_FRAMES);
      const isEndless = patience !== undefined && channel.received - channel.judged > MAX_JOINED_HOLD;
      if (hasWaited || isEndless || patience === 'none') this.settleGuessed(channel);
      else if (channel.idleFrames >= MAX_IDLE_FRAMES) this.guessEnd(channel, 'cut');
      else if (patience === 'in value') this.guessEnd(channel, undefined);
    }
  }

  /** Takes what a frame says of the texts of one choice or, with no `group`, of all. */
  conclude(group: string, outcome: Outcome, frame: number): void {
    if (outcome === 'cut') {
      this.isCut = true;
      this.cutFrame = frame;
    }
    for (const channel of this.open.values()) {
      if (channel.outcome === 'cut' || (group !== '' && !this.isSameChoice(channel, group))) continue;
      channel.outcome = outcome === 'cut' && this.hasGivenWay(channel, frame) ? 'complete' : outcome;
    }
    for (let at = this.unsettled.length - 1; at >= 0; at--) {
      const channel = this.unsettled[at]!;
      if (!channel.isClosed || (group !== '' && !this.isSameChoice(channel, group))) continue;
      if (channel.outcome !== 'cut') channel.outcome = outcome;
      if (channel.isWaiting) this.settle(channel);
    }
  }

  /** Ends the channels under a prefix. The end of all of them, or of a choice, has no outcome to wait for. */
  end(prefix: string, kind: EndKind): void {
    const how = kind === 'pause' ? 'soft' : kind;
    const isLast = how === 'soft' || (prefix === '' && (how === 'hard' || how === 'stops'));
    if (kind === 'stops' || kind === 'pause') {
      for (const channel of this.open.values()) channel.outcome ??= 'cut';
    }
    for (const channel of how === 'ended parts' ? [] : this.open.values()) {
      if (!isUnder(channel.name, prefix)) continue;
      if (isLast && how !== 'soft') this.close(channel);
      else this.endOne(channel, how);
    }
    for (const channel of this.unsettled.slice()) {
      const hasEnded = channel.isSide
        ? this.isSameChoice(channel, prefix) || (isLast && prefix === '')
        : how !== 'part' && channel.isClosed && isUnder(channel.name, prefix);
      if (!hasEnded) continue;
      if (isLast) this.settleGuessed(channel);
      else this.guessEnd(channel, undefined);
    }
  }

  /** An end that the provider has sent. Whether the text was cut off there may show only later. */
  endOne(channel: Channel, how: EndKind): void {
    if (channel.isClosed) return;
    if (how === 'soft') {
      // Some servers finish a choice before its last arguments.
      if (channel instanceof ToolChannel || channel.hasEnded) return;
      this.noteEnd(channel, false);
      this.settle(channel);
    } else if (how === 'part' && channel.kind !== 'tool') {
      this.retire(channel);
    } else if (channel.outcome === undefined && channel.isInValue) {
      this.retire(channel);
      this.wait(channel);
    } else {
      this.close(channel);
    }
  }

  /** Ends a channel for good, and judges its text now. */
  close(channel: Channel): void {
    if (!channel.isClosed) this.retire(channel);
    this.settle(channel);
  }

  cutOff(): void {
    for (const channel of this.open.values()) channel.cutOff();
    for (const channel of this.unsettled) channel.cutOff();
    for (const channel of this.lastParts?.values() ?? []) channel.cutOff();
    this.open.clear();
    this.unsettled = [];
    this.closed = this.lastParts = this.lastTool = undefined;
  }

  get hasHalfSentCall(): boolean {
    return [...this.open.values()].some((channel) => channel instanceof ToolChannel && channel.isHalfSent);
  }

  describeTools(): WindowInfo[] {
    return [...this.open.values()].flatMap((channel) =>
      channel instanceof ToolChannel ? [channel.describe()] : [],
    );
  }

  /** In a whole response, only the last text can have been cut. */
  private hasGivenWay({ kind, group, lastFrame, isWaiting, isSide }: Channel, frame: number): boolean {
    if (lastFrame !== frame || isSide) return false;
    const isLater = (other: Channel): boolean =>
      other.kind !== 'reasoning' && other.lastFrame === frame && this.isSameChoice(other, group);
    return isWaiting || (kind === 'reasoning' && this.unsettled.some(isLater));
  }

  private infoFor(name: string, item: Item, counted: Counted): ChannelInfo {
    const hasKey = item.kind === 'tool' && item.is !== 'token text' && item.keySlot !== NO_SLOT;
    const label = item.role.path !== undefined || hasKey ? item.channel : name;
    return { name, label, group: item.group, kind: item.kind, counted };
  }

  private add<Added extends Channel>(channel: Added, format: Format): Added {
    const { maxChannels } = this.session.settings;
    if (this.open.size >= maxChannels) throw tooManyChannels(maxChannels);
    this.open.set(channel.name, channel);
    this.format = format;
    return channel;
  }

  private isSameChoice(channel: Channel, group: string): boolean {
    return channel.group === group || channel.group === '' || this.format?.isOneChoice === true;
  }

  /** Channels with the same key are successive parts of one text, so a value may run from one into the next. */
  private partsKeyOf({ isSide, name, kind, group }: Channel): string {
    return isSide || kind === 'tool' ? name : this.format?.isOneChoice ? kind : `${kind} ${group}`;
  }

  private resume(channel: Channel): void {
    if (channel instanceof ToolChannel) {
      // A complete call closes when the next starts, so that calls in a row do not add up to `maxChannels`.
      const last = this.lastTool;
      this.lastTool = channel;
      const isDone = last?.group === channel.group && !last.isInCall && last.name === last.label;
      if (isDone && !this.format?.mayBeCumulative) this.endOne(last, 'hard');
      return;
    }
    if (channel instanceof TextChannel && channel.joined === undefined) this.joinToLastPart(channel);
    if (channel.kind !== 'tool' && !channel.isClosed) this.unsettled.push(channel);
    this.hasIdleEnds ||= countsFrames(channel);
  }

  private joinToLastPart(text: TextChannel): void {
    const key = this.lastParts && this.partsKeyOf(text);
    const before = this.lastParts?.get(key!);
    const follows = before?.counted === text.counted;
    text.joined = follows ? before.joined! : new JoinedText(this.session, text.counted);
    if (!follows) return;
    this.lastParts!.delete(key!);
    this.forget(before);
    before.joined = undefined;
  }

  /** Where a text seems to be over. `ifNoMore` is its outcome should it have to wait, and get no other. */
  private guessEnd(channel: Channel, ifNoMore: Outcome | undefined): void {
    if (channel.isWaiting) {
      // A string that waited for the next at its place has been left behind.
      if (channel instanceof PieceChannel && !channel.isClosed) channel.outcome ??= ifNoMore;
    } else if (channel.isInValue) {
      if (!channel.isClosed) channel.outcome ??= ifNoMore;
      this.wait(channel);
    } else {
      this.settleGuessed(channel);
    }
  }

  private wait(channel: Channel): void {
    channel.isWaiting = this.hasIdleEnds = true;
    if (!this.unsettled.includes(channel)) this.unsettled.push(channel);
  }

  /** Strings that came at one place may be separate texts, so their next one gets a channel of its own. */
  private settleGuessed(channel: Channel): void {
    const isOver = channel instanceof FileChannel || (channel instanceof PieceChannel && !channel.patience);
    if (channel.isClosed || isOver) this.close(channel);
    else this.endOne(channel, 'soft');
  }

  private settle(channel: Channel): void {
    channel.isWaiting = false;
    channel.settle(channel.outcome === 'cut');
    this.forget(channel);
  }

  /** No more text will come under its name. */
  private retire(channel: Channel): void {
    this.noteEnd(channel, true);
    if (channel instanceof TextChannel) this.keepForNextPart(channel);
    else if (channel instanceof ToolChannel && channel.isInCall)
      this.moveOn(channel.group, 'tool', channel.lastFrame, true);
    channel.isClosed = channel.hasEnded = true;
    this.open.delete(channel.name);
    if (!this.format?.hasCopies) return;
    this.closed ??= new Map();
    if (this.closed.set(channel.name, channel).size > this.session.settings.maxChannels) {
      this.closed.delete(this.closed.keys().next().value!);
    }
  }

  /** Keeps its JoinedText open for the part that may follow. */
  private keepForNextPart(channel: TextChannel): void {
    if (channel.joined === undefined) return;
    this.lastParts ??= new Map();
    const { lastParts } = this;
    const key = this.partsKeyOf(channel);
    const oldest =
      lastParts.has(key) || lastParts.size < MAX_ENDED_PARTS ? key : lastParts.keys().next().value!;
    const replaced = lastParts.get(oldest);
    if (replaced !== undefined) {
      replaced.joined!.close(replaced.outcome === 'cut');
      this.forget(replaced);
      lastParts.delete(oldest);
    }
    lastParts.set(key, channel);
  }

  private forget(channel: Channel): void {
    const at = this.unsettled.indexOf(channel);
    if (at >= 0) this.unsettled.splice(at, 1);
  }

  private noteEnd({ name, kind, isSide }: Channel, isFinal: boolean): void {
    if (this.frame === undefined || isSide) return;
    this.frame.ends ??= [];
    this.frame.ends.push({ channel: name, kind, isFinal });
  }
}
