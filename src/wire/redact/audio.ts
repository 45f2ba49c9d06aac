// Audio speaks its transcript, and cannot be edited. So it waits for the sentence that it may belong to, and is
// emptied from the first value on.

import type { Item } from '../../formats/item.js';
import type { StreamStats } from '../../stream/types.js';
import type { Frame, Pending } from '../read/frame.js';
import type { Channel } from './channel.js';
import type { Channels } from './channels.js';
import { addPending } from './pending.js';

/** Speech may have no transcript, or the end of one no full stop. Audio waits through this many frames without text. */
const PATIENCE = { forFirstText: 8, forMoreText: 32 };
const SENTENCE_END = /[.!?…。！？؟।\n]["'”’)\]]*\s*$/;

/** The text that some audio may speak: a channel up to `end`. */
interface Spoken {
  isKnown: boolean;
  channel: Channel | undefined;
  end: number;
}

export class PendingAudio implements Pending {
  next: Pending | undefined = undefined;

  constructor(
    readonly place: Item,
    private readonly spoken: Spoken,
    private readonly stream: { readonly hasEditedAnswer: boolean },
    private readonly stats: StreamStats,
  ) {}

  isReady(): boolean {
    const { isKnown, channel, end } = this.spoken;
    return isKnown && (channel === undefined || channel.judged >= end);
  }

  /** Another edit in its frame may be of a transcript that no table knows. A restored placeholder is no value. */
  replacement(isFrameEdited = false): string | undefined {
    const { isKnown, channel, end } = this.spoken;
    const isEdited = isFrameEdited || this.stream.hasEditedAnswer || channel?.touches(0, end) === true;
    const hasOnlyRestored = this.stats.findings === 0 && Boolean(this.stats.restored);
    return !isKnown || (isEdited && !hasOnlyRestored) ? this.place.role.blank : undefined;
  }
}

export class Audio {
  /** Of the audio that waits. */
  private spoken: Spoken | undefined = undefined;
  /** The numbers of the frames with the latest of that audio, and with the first audio since the latest text. */
  private waitsSince = 0;
  private textlessSince = 0;
  private latestText = -1;
  /** The first audio came before its text, so text that has come says nothing of the next audio. */
  private runsAhead: boolean | undefined = undefined;

  constructor(
    private readonly channels: Channels,
    private readonly stream: { readonly hasEditedAnswer: boolean },
    private readonly stats: StreamStats,
  ) {}

  take(frame: Frame, item: Item): void {
    let spoken: Spoken = { isKnown: true, channel: undefined, end: 0 };
    if (!item.role.isWhole) {
      this.textlessSince ||= frame.number;
      this.spoken ??= { isKnown: false, channel: undefined, end: 0 };
      this.waitsSince = frame.number;
      spoken = this.spoken;
    }
    addPending(frame, new PendingAudio(item, spoken, this.stream, this.stats));
  }

  /** Call after each frame that has JSON. */
  catchUp(frame: number): void {
    if (this.spoken === undefined) return;
    const channel = this.channels.latestAnswer;
    this.runsAhead ??= channel === undefined;
    if (channel !== undefined && channel.lastFrame !== this.latestText) {
      this.latestText = channel.lastFrame;
      this.textlessSince = frame;
    }
    const patience = channel === undefined ? PATIENCE.forFirstText : PATIENCE.forMoreText;
    const hasSentence =
      channel !== undefined &&
      (channel.hasEnded ||
        (SENTENCE_END.test(channel.joined?.recent.slice(-8) ?? '') &&
          !(this.runsAhead && channel.lastFrame < this.waitsSince)));
    if (hasSentence || frame - this.textlessSince >= patience) this.end();
  }

  /** No more text comes for the audio that waits. */
  end(): void {
    const { spoken } = this;
    if (spoken === undefined) return;
    const channel = this.channels.latestAnswer;
    spoken.isKnown = true;
    spoken.channel = channel;
    spoken.end = channel?.received ?? 0;
    this.spoken = undefined;
  }
}
