// Sends each value of a frame to be scanned, and leaves on the frame what is pending for those that may change.

import { CommitHorizonError } from '../../core/errors.js';
import { type Item, NO_SLOT } from '../../formats/item.js';
import type { EndKind } from '../../formats/table.js';
import type { Session } from '../../stream/session.js';
import type { WireStats } from '../../stream/types.js';
import type { WireOptions } from '../options.js';
import { type Frame, findFieldCopy, followsDelta, NO_COPY } from '../read/frame.js';
import type { Plan } from '../read/plan.js';
import { Audio } from './audio.js';
import type { Channel } from './channel.js';
import { Channels } from './channels.js';
import { Copies } from './copies.js';
import { countIds, Logprobs } from './logprobs.js';
import { addPending, PendingSettled, PendingText, PendingTokens } from './pending.js';
import { TextChannel } from './text-channel.js';
import { hasOwnMode, ToolPolicy } from './tools/policy.js';
import { ToolChannel } from './tools/tool-channel.js';
import { UnknownFields } from './unknown-fields.js';
import { ValueScanner } from './values.js';

export class Dispatcher {
  readonly values: ValueScanner;
  readonly channels: Channels;
  /** A frame has left with an edited answer; with edited text or tool arguments; with any edit. */
  hasEditedAnswer = false;
  hasEditedText = false;
  hasEdited = false;
  /** Frames note their ends and copies, for a listener. */
  describes = false;
  private readonly unknown: UnknownFields;
  private copies: Copies | undefined = undefined;
  private logprobs: Logprobs | undefined = undefined;
  private audio: Audio | undefined = undefined;
  private readonly policy: ToolPolicy;
  /** Some field that should be a copy of another has differed from it, and has a channel of its own. */
  private hasForks = false;
  /** By channel, the key of its latest `lane`. */
  private lanes: Map<string, string> | undefined = undefined;
  private lastItem: Item | undefined = undefined;
  private lastKey: string | undefined = undefined;
  private lastChannel: Channel | undefined = undefined;

  constructor(
    private readonly session: Session,
    private readonly options: WireOptions,
    private readonly stats: WireStats,
  ) {
    session.hasCopies = true;
    this.values = new ValueScanner(session, (tool) => hasOwnMode(options.tools, tool));
    const { base, placeholders } = session.detector;
    // With nothing to find but placeholders, nothing else need be held.
    const tools = options.tools ?? (placeholders && base.rules.length === 0 ? 'stream' : 'hold');
    this.policy = new ToolPolicy(tools, session, stats);
    this.channels = new Channels(session, this.values, this.policy);
    this.unknown = new UnknownFields(session, this.values, this.channels);
  }

  accept(frame: Frame): void {
    const { items, verdict } = frame.plan;
    const { channels, unknown } = this;
    let isUnknown = (verdict === 'unclaimed' || verdict === 'alien') && items.length > 0;
    if (this.describes) channels.frame = frame;
    if (frame.fixed !== undefined) unknown.takeFixed(frame);
    for (; frame.handled < items.length; frame.handled++) {
      const item = items[frame.handled]!;
      if (item.is === 'text') this.takeDelta(frame, item);
      else if (item.is === 'loose') unknown.takeLoose(frame, item);
      else if (item.is !== 'piece') this.takeOther(frame, item);
      else if (unknown.takePiece(frame, item)) isUnknown = true;
    }
    if (isUnknown) this.stats.unknownFrames++;
    if (verdict !== 'none') this.logprobs?.catchUp(frame);
    if (channels.hasIdleEnds && verdict !== 'none') channels.settleIdle(frame.number);
    if (verdict !== 'none') this.audio?.catchUp(frame.number);
    channels.frame = undefined;
  }

  /** Frames like the last one, with other text in `delta`, would only add that to its channel. */
  isSteady(frame: Frame, delta: Item, channel: Channel): boolean {
    if (
      this.logprobs?.isWaiting ||
      this.empties(frame.plan) ||
      this.audio ||
      this.hasForks ||
      delta !== this.lastItem
    )
      return false;
    for (const item of frame.plan.items) {
      if (item === delta || item.is === 'lane' || item === frame.plan.spelling || followsDelta(frame, item))
        continue;
      if (item.is === 'text' ? item.toolSlot !== NO_SLOT : !this.unknown.isConstant(frame, item))
        return false;
    }
    return this.channels.isSteady(channel);
  }

  /** Every frame of that plan that leaves from now on loses its `spelling`. */
  empties({ spelling }: Plan): boolean {
    return spelling !== undefined && this.hasEditedText;
  }

  end(prefix: string, how: EndKind, frame?: Frame): void {
    this.channels.end(prefix, how);
    this.logprobs?.end(prefix, frame);
    this.policy.forget(prefix);
    if (prefix === '') this.audio?.end();
  }

  private takeDelta(frame: Frame, item: Item): void {
    const text = frame.values[item.slot]!;
    if (item.toolSlot !== NO_SLOT) this.startCall(frame, item);
    if (text === '' || ((frame.plan.hasFieldCopies || this.hasForks) && this.takeFieldCopy(frame, item)))
      return;
    const key = frame.keyOf(item);
    let channel = this.lastChannel;
    if (channel === undefined || item !== this.lastItem || key !== this.lastKey || channel.isClosed) {
      channel = this.lastChannel = this.channelOf(frame, item);
      this.lastItem = item;
      this.lastKey = key;
    }
    const origin = frame.cumulativeCopies?.[item.slot]?.origin;
    this.takeText(
      frame,
      item,
      channel,
      origin === undefined ? channel.received : Math.min(origin, channel.received),
    );
  }

  private takeLane(frame: Frame, item: Item): void {
    const key = frame.keyOf(item)!;
    this.lanes ??= new Map();
    if (key === '' || this.lanes.get(item.channel) === key) return;
    this.lanes.set(item.channel, key);
    this.lastItem = undefined;
  }

  private nameOf(frame: Frame, item: Item): string {
    const key = item.role.inheritsKey || frame.keyOf(item) === '' ? this.lanes?.get(item.channel) : undefined;
    return key === undefined ? frame.nameOf(item) : `${item.channel}:${key}`;
  }

  private channelOf(frame: Frame, item: Item): Channel {
    const { channels } = this;
    const { format } = frame.plan;
    const name = this.nameOf(frame, item);
    let channel =
      (item.role.mayContinue && channels.unfinishedTool(item.group)) || channels.get(name, item, format);
    // Without indexes, reasoning and the answer after it have the same name.
    if (channel.kind !== item.kind && channel.received > 0) {
      channels.close(channel);
      channel = channels.get(name, item, format);
    }
    if (channel instanceof TextChannel) {
      channel.field ??= item.role.field;
      channel.settlesWhenIdle ||= item.role.settlesWhenIdle === true;
      channel.isSigned ||= item.role.isSigned === true;
    }
    return channel;
  }

  /** A channel's text may stand in several fields. False if this one is to be taken as its delta. */
  private takeFieldCopy(frame: Frame, item: Item): boolean {
    const { channels } = this;
    const main = channels.find(item.channel);
    const forkName = `${item.channel}.${item.role.field}`;
    const isForked = this.hasForks && channels.find(forkName)?.isClosed === false;
    const distance = isForked
      ? NO_COPY
      : findFieldCopy(frame, item, main instanceof TextChannel ? main.field : undefined);
    if (distance === undefined) return false;
    this.hasForks ||= distance === NO_COPY;
    const channel = channels.get(distance === NO_COPY ? forkName : item.channel, item, frame.plan.format);
    this.takeText(frame, item, channel, channel.received - (distance === NO_COPY ? 0 : distance));
    return true;
  }

  /** The item's text stands at `start` in the channel. What goes beyond the text so far is new. */
  private takeText(frame: Frame, item: Item, channel: Channel, start: number): void {
    const text = frame.values[item.slot]!;
    const known = channel.received - start;
    if (known < text.length && !channel.isSide) this.channels.moveOn(item.group, item.kind, frame.number);
    addPending(frame, new PendingText(item, channel, start, text, known));
    if (known >= text.length) return;
    this.channels.push(channel, known === 0 ? text : text.slice(known), frame.number);
    this.logprobs?.follow(frame, item.group);
  }

  private startCall(frame: Frame, item: Item): void {
    const tool = frame.toolOf(item);
    // A Responses item is repeated while later text streams.
    if (item.is !== 'copy') this.channels.moveOn(item.group, 'tool', frame.number);
    if (!tool || item.channel === '') return;
    const name = this.nameOf(frame, item);
    this.policy.name(name, tool);
    const channel =
      (item.role.mayContinue && this.channels.unfinishedTool(item.group)) || this.channels.find(name);
    if (channel instanceof ToolChannel) channel.rename(tool);
  }

  private takeJson(frame: Frame, item: Item, copies: Copies): void {
    const { channels, policy } = this;
    const json = frame.values[item.slot]!;
    const name = frame.nameOf(item);
    const tool = frame.toolOf(item) ?? policy.toolOf(name);
    // Anthropic opens a call with empty arguments.
    if (!item.role.isLaterCopy) channels.moveOn(item.group, 'tool', frame.number, json !== '{}');
    if (tool && item.keySlot !== NO_SLOT) policy.name(name, tool);
    const deltas = channels.find(name);
    const isNew = deltas === undefined && json !== '{}' && !item.role.isLaterCopy;
    const passes = item.role.isInput === true && policy.modeOf(tool, isNew) === 'pass';
    const values = passes ? policy.restorer?.values : this.values;
    if (values === undefined) {
      if (deltas !== undefined) channels.close(deltas);
    } else if (copies.takeJson(frame, item, tool, values) && this.describes) {
      frame.exactCopies = (frame.exactCopies ?? new Set()).add(item);
    }
    this.logprobs?.follow(frame, item.group);
  }

  private takeOther(frame: Frame, item: Item): void {
    switch (item.is) {
      case 'end':
        this.end(frame.nameOf(item), item.role.how ?? 'hard', frame);
        break;
      case 'lane':
        this.takeLane(frame, item);
        break;
      case 'call':
        this.startCall(frame, item);
        break;
      case 'data':
        this.unknown.takeData(frame, item);
        break;
      case 'file':
        this.unknown.takeFile(frame, item);
        break;
      case 'loose tokens':
        this.takeLooseTokens(frame, item);
        break;
      case 'tokens':
        if (item === frame.plan.spelling) break;
        this.logprobs ??= new Logprobs(this.channels);
        addPending(frame, new PendingTokens(item, this.logprobs.tie(item, frame), this));
        break;
      case 'audio':
        this.takeAudio(frame, item);
        break;
      case 'outcome':
        this.channels.conclude(item.group, item.role.outcome!, frame.number);
        break;
      case 'source offset':
        this.takeSourceOffset(frame, item);
        break;
      case 'token text':
        break;
      default:
        this.takeCopy(frame, item);
    }
  }

  private takeLooseTokens(frame: Frame, item: Item): void {
    const { path, label = '' } = item.role;
    const count = path === undefined || /prompt|input/i.test(label) ? 0 : countIds(frame.values[item.slot]!);
    if (count > 0) this.logprobs ??= new Logprobs(this.channels);
    const ids = count > 0 ? this.logprobs!.tieUnknownIds(frame, count) : undefined;
    this.unknown.takeLooseTokens(frame, item, this, ids);
  }

  private takeAudio(frame: Frame, item: Item): void {
    const { audio } = this.options;
    this.stats.audioFrames++;
    if (audio === 'refuse') {
      throw new CommitHorizonError('UNSCANNABLE', 'The response has audio, which cannot be inspected');
    }
    if (audio === 'pass') return;
    this.audio ??= new Audio(this.channels, this, this.stats);
    this.audio.take(frame, item);
  }

  private takeSourceOffset(frame: Frame, item: Item): void {
    const { document, edge } = item.role;
    const offset = Number(frame.values[item.slot]);
    const moved = this.session.detector.placeholders?.offsetInDocument(document!, offset, edge!) ?? offset;
    if (moved !== offset) addPending(frame, new PendingSettled(item, String(moved)));
  }

  private takeCopy(frame: Frame, item: Item): void {
    this.copies ??= new Copies(this.values, this.channels, this.unknown, this.takeText.bind(this));
    const { copies } = this;
    if (item.is === 'copy') {
      if (item.toolSlot !== NO_SLOT) this.startCall(frame, item);
      copies.takeCopy(frame, item);
    } else if (item.is === 'loose copy') {
      copies.takeLooseCopy(frame, item);
    } else if (item.is !== 'json') {
      copies.takeCitation(frame, item);
    } else {
      this.takeJson(frame, item, copies);
    }
  }
}
