import { Item } from '../../formats/item.js';
import { isTextKey } from '../../formats/unknown.js';
import type { Frame, Pending } from '../read/frame.js';
import { type Channels, isUnder } from './channels.js';
import { LogprobGroup, PendingText } from './pending.js';

const MAX_FRAMES_AHEAD = 8;
/** Token ids are taken to be at most this many texts ahead, as they are while a server looks for a stop sequence. */
const MAX_IDS_AHEAD = 32;
/** Those in a field that no table knows may have no text, and wait through this many frames without any. */
const MAX_TEXTLESS_FRAMES = 8;
/** The group of such ids. */
const UNKNOWN = '*';

/** How many token ids the JSON has, if it is one or a list of them. */
export const countIds = (json: string): number =>
  /^\[?[\d\s,]+\]?$/.test(json) ? json.split(',').length : 0;

/** One of its strings of tokens is prose that stops in a number or an address. */
const mayStartValue = ({ plan, values }: Frame): boolean =>
  plan.items.some(({ role: { isInTokens, label }, slot }) => {
    const end = isInTokens ? values[slot]!.slice(-64) : '';
    return /\d\W?$|@\S*$/.test(end) && (end.includes(' ') || isTextKey(label));
  });

/** A frame's pending texts and tool calls in one group or in all, in their order. */
function pendingTexts(frame: Frame, group?: string): Pending[] {
  const texts: Pending[] = [];
  for (let pending = frame.pending; pending !== undefined; pending = pending.next) {
    const { place } = pending;
    const isText =
      place instanceof Item &&
      (place.is === 'text' ||
        place.is === 'copy' ||
        place.is === 'json' ||
        (place.is === 'piece' && group === UNKNOWN));
    if (isText && (group === undefined || group === UNKNOWN || place.group === group)) texts.push(pending);
  }
  return texts.reverse();
}

/**
 * Ties logprobs to the text that they spell. Mostly that is their frame's delta. Where it is not,
 * they also wait for the next text, and their tokens are scanned as a channel of their own.
 */
export class Logprobs {
  /** By group. */
  private readonly waiting = new Map<string, LogprobGroup[]>();
  private hasRunAhead = false;
  /** By group: how many more token ids than texts have come. Each text has used up one at least. */
  private readonly idsAhead = new Map<string, number>();
  private areIdsOutOfStep = false;
  private textlessFrames = 0;
  private followedFrame = -1;
  /** By group, for the frame of that number. Its logprobs and token ids spell the same text. */
  private tied: Map<string, LogprobGroup> | undefined = undefined;
  private tiedFrame = -1;
  /** For the frames that are ahead of their text, since the last that was not. */
  private ahead: LogprobGroup | undefined = undefined;
  /** How many more frames with no text those wait through. */
  private patience = 0;

  constructor(private readonly channels: Channels) {}

  /** If not, a frame without tokens changes nothing here. */
  get isWaiting(): boolean {
    return this.ahead !== undefined || this.waiting.size > 0 || this.idsAhead.size > 0;
  }

  /** Call when a frame has brought text or a tool call, before its own logprobs. */
  follow(frame: Frame, group: string): void {
    const ids = this.idsAhead.get(group);
    if (ids !== undefined) this.idsAhead.set(group, Math.max(-2, ids - 1));
    if (this.waiting.has(group)) this.resolve(group, pendingTexts(frame, group));
  }

  /** For token ids in a field that no table knows, which may spell any text. Call after the frame's texts. */
  tieUnknownIds(frame: Frame, count: number): LogprobGroup {
    const tied = new LogprobGroup();
    this.followUnknown(frame);
    this.followedFrame = frame.number;
    tied.texts.push(...pendingTexts(frame, UNKNOWN));
    if (this.textlessFrames < MAX_TEXTLESS_FRAMES) this.awaitIds(UNKNOWN, tied, count);
    return tied;
  }

  /** Once for each frame, after its texts and before its own ids. */
  private followUnknown(frame: Frame): void {
    if (!this.idsAhead.has(UNKNOWN) || frame.number === this.followedFrame) return;
    this.followedFrame = frame.number;
    this.textlessFrames = pendingTexts(frame, UNKNOWN).length > 0 ? 0 : this.textlessFrames + 1;
    if (this.textlessFrames === 0) this.follow(frame, UNKNOWN);
    else if (this.textlessFrames === MAX_TEXTLESS_FRAMES && this.waiting.has(UNKNOWN))
      this.resolve(UNKNOWN, []);
  }

  /** Call after each frame that has JSON. */
  catchUp(frame: Frame | undefined, isLast = false): void {
    if (frame !== undefined) this.followUnknown(frame);
    const { ahead } = this;
    if (ahead === undefined || (frame?.plan.isAhead && !isLast)) return;
    const texts = frame ? pendingTexts(frame) : [];
    if (texts.length === 0 && !isLast && this.patience-- > 0) return;
    for (const text of texts) ahead.texts.push(text);
    this.patience = 0;
    ahead.awaitedTexts = 0;
    this.ahead = undefined;
  }

  /** `frame` is the one that has the end, if any. */
  end(prefix: string, frame: Frame | undefined): void {
    if (prefix === '') this.catchUp(frame, true);
    for (const group of this.waiting.keys()) if (isUnder(group, prefix)) this.resolve(group, []);
  }

  tie(item: Item, frame: Frame): LogprobGroup {
    if (frame.plan.isAhead) {
      if (mayStartValue(frame)) this.patience = MAX_FRAMES_AHEAD;
      this.ahead ??= Object.assign(new LogprobGroup(), { awaitedTexts: 1 });
      return this.ahead;
    }
    if (frame.number !== this.tiedFrame) this.tied = undefined;
    this.tiedFrame = frame.number;
    if (frame.plan.tokenFieldCount === 1) return this.findTexts(item, frame);
    this.tied ??= new Map();
    const tied = this.tied.get(item.group) ?? this.findTexts(item, frame);
    this.tied.set(item.group, tied);
    return tied;
  }

  private findTexts({ group }: Item, frame: Frame): LogprobGroup {
    let tokens = '';
    let tokenItem: Item | undefined;
    let ids = 0;
    for (const item of frame.plan.items) {
      if (item.group !== group) continue;
      if (item.role.ids && !item.role.cumulative)
        ids = Math.max(ids, 1, item.role.isRaw ? countIds(frame.values[item.slot]!) : 0);
      if (item.is !== 'token text') continue;
      tokens += frame.values[item.slot];
      tokenItem = item;
    }
    const tied = new LogprobGroup();
    let text = '';
    for (const pending of pendingTexts(frame, group)) {
      tied.texts.push(pending);
      if (pending instanceof PendingText) text += pending.text;
    }
    // A token with no text may still have the first bytes of a character.
    const hasTokens = tokenItem !== undefined;
    if (!hasTokens && ids > 0) this.awaitIds(group, tied, ids);
    else if (hasTokens && (text === '' || tokens !== text)) this.await(group, tied, 1);
    if (tokenItem === undefined || tokens === '') return tied;
    this.hasRunAhead ||= tied.isOutOfStep;
    if (!this.hasRunAhead) return tied;
    const channel = this.channels.get(`${group}.logprobs`, tokenItem, frame.plan.format, false);
    tied.texts.push(new PendingText(tokenItem, channel, channel.received, tokens, 0));
    this.channels.push(channel, tokens, frame.number);
    return tied;
  }

  /** Nothing shows which text ids spell, so they wait for as many texts as they may be ahead. */
  private awaitIds(group: string, tied: LogprobGroup, count: number): void {
    const hasText = tied.texts.length > 0;
    const before = this.idsAhead.get(group) ?? (hasText ? -1 : 0);
    const ahead = Math.min(MAX_IDS_AHEAD, Math.max(hasText ? 0 : 1, before + count));
    // One id for each text, from the first on, is as near to proof as there is.
    const isLate = this.idsAhead.has(group)
      ? before < -1
      : tied.texts.some((text) => (text as PendingText).start > 0);
    this.areIdsOutOfStep ||= ahead > 0 || isLate;
    this.idsAhead.set(group, ahead);
    if (this.areIdsOutOfStep) this.await(group, tied, ahead);
  }

  private await(group: string, tied: LogprobGroup, texts: number): void {
    tied.isOutOfStep = true;
    tied.awaitedTexts = texts;
    if (texts > 0 && !this.waiting.get(group)?.push(tied)) this.waiting.set(group, [tied]);
  }

  /** With no `texts`, none will come. */
  private resolve(group: string, texts: readonly Pending[]): void {
    const waiting = this.waiting.get(group)!;
    for (const tied of waiting) {
      tied.awaitedTexts = texts.length === 0 ? 0 : tied.awaitedTexts - 1;
      for (const text of texts) tied.texts.push(text);
    }
    const left = waiting.filter(({ awaitedTexts }) => awaitedTexts > 0);
    if (left.length > 0) this.waiting.set(group, left);
    else this.waiting.delete(group);
  }
}
