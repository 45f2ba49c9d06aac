import { CommitHorizonError, tooManyChannels } from '../../core/errors.js';
import { type CumulativeCopy, FRAME_OVERHEAD, type Frame, type FrameSink } from './frame.js';

/** A text this long is not repeated at the start of the next by chance. */
const TELLING_LENGTH = 16;
/** Nor is a shorter one, this many times. */
const TELLING_GROWTHS = 2;

/** Comparing slices is much faster than `startsWith` on long texts. */
export const extendsText = (text: string, earlier: string): boolean =>
  text.slice(0, earlier.length) === earlier;

/** A frame's text by channel. */
function textsOf({ plan, values }: Frame): Map<string, string> {
  const texts = new Map<string, string>();
  for (const { is, channel, slot } of plan.items) {
    if (is === 'text' && values[slot] !== '') texts.set(channel, (texts.get(channel) ?? '') + values[slot]);
  }
  return texts;
}

function contradiction(was: string, is: string): CommitHorizonError {
  return new CommitHorizonError(
    'MALFORMED_FRAME',
    `The stream was read as ${was}, but a later frame is ${is}; check the option incremental`,
  );
}

/** For a format whose frames carry either deltas or all text so far: holds frames until they show which. */
export class CumulativeGate {
  heldBytes = 0;
  private held: Frame[] = [];
  private growths = 0;
  /** By channel: its latest text, or in an incremental stream its text so far while that is short. */
  private readonly latest = new Map<string, string | undefined>();

  constructor(
    private incremental: boolean | undefined,
    private readonly sink: FrameSink,
  ) {}

  accept(frame: Frame): void {
    if (this.incremental !== undefined) {
      this.pass(frame);
      return;
    }
    const isFirstText = this.latest.size === 0;
    const shown = this.observe(frame);
    // Until there is a second text, both plans are the same.
    if (isFirstText && this.latest.size === 0) {
      this.sink.accept(frame);
      return;
    }
    frame.own(false);
    this.held.push(frame);
    this.heldBytes += frame.bytes.length + FRAME_OVERHEAD;
    if (shown !== undefined) this.decide(shown);
  }

  /** It must see the frames of that channel. */
  isWatching(channel: string): boolean {
    return !this.incremental || !this.latest.has(channel) || this.latest.get(channel) !== undefined;
  }

  /** If the frames never showed their mode, takes the reading that hides no finding. */
  end(): void {
    if (this.held.length === 0) return;
    const joined = new Map<string, string>();
    for (const [channel, text] of this.held.flatMap((frame) => [...textsOf(frame)])) {
      joined.set(channel, (joined.get(channel) ?? '') + text);
    }
    const isClean = (text: string | undefined): boolean => this.sink.detector.isClean(text ?? '');
    this.decide([...this.latest.values()].every(isClean) && ![...joined.values()].every(isClean));
  }

  private observe(frame: Frame): boolean | undefined {
    for (const [channel, text] of textsOf(frame)) {
      const earlier = this.latest.get(channel);
      this.remember(channel, text);
      if (earlier === undefined) continue;
      if (!extendsText(text, earlier)) return true;
      if (text.length === earlier.length) continue;
      if (++this.growths >= TELLING_GROWTHS || earlier.length >= TELLING_LENGTH) return false;
    }
    return undefined;
  }

  private remember(channel: string, text: string | undefined): void {
    if (this.latest.set(channel, text).size > this.sink.maxChannels)
      throw tooManyChannels(this.sink.maxChannels);
  }

  private decide(incremental: boolean): void {
    const held = this.held;
    this.incremental = incremental;
    this.held = [];
    this.heldBytes = 0;
    this.latest.clear();
    for (const frame of held) this.pass(frame);
  }

  private pass(frame: Frame): void {
    if (this.incremental) this.checkIncremental(frame);
    else this.markCopies(frame);
    this.sink.accept(frame);
  }

  /** A provider's mode shows within its first frames, so a channel is watched only while it is short. */
  private checkIncremental({ plan, values }: Frame): void {
    for (const { is, channel, slot } of plan.items) {
      const earlier = is === 'text' ? this.latest.get(channel) : undefined;
      if (is !== 'text' || (earlier === undefined && this.latest.has(channel))) continue;
      const text = values[slot]!;
      if (
        earlier &&
        earlier.length >= TELLING_LENGTH &&
        text.length > earlier.length &&
        extendsText(text, earlier)
      ) {
        throw contradiction('incremental', 'cumulative');
      }
      const soFar = (earlier ?? '') + text;
      this.remember(channel, soFar.length > 1024 ? undefined : soFar);
    }
  }

  private markCopies(frame: Frame): void {
    const { plan, values } = frame;
    const cumulativeCopies: (CumulativeCopy | undefined)[] = [];
    const origins = new Map<string, number>();
    for (const { is, channel, slot } of plan.items) {
      if (is !== 'text') continue;
      const origin = origins.get(channel) ?? 0;
      origins.set(channel, origin + values[slot]!.length);
      cumulativeCopies[slot] = {
        origin,
        known: Math.max(0, (this.latest.get(channel)?.length ?? 0) - origin),
      };
    }
    for (const [channel, text] of textsOf(frame)) {
      if (!extendsText(text, this.latest.get(channel) ?? ''))
        throw contradiction('cumulative', 'incremental');
      this.remember(channel, text);
    }
    frame.cumulativeCopies = cumulativeCopies;
  }
}
