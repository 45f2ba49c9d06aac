import type { Scanner } from '../../scanner.js';
import type { StreamOptions } from '../../stream/settings.js';
import type { WindowInfo } from '../../stream/types.js';
import { checkReplay, type RecordedFrame, type Recording } from '../recording.js';
import { type Summary, summarize } from '../statistics.js';

/** Recordings carry no clock, so time is reckoned from the text that has arrived. */
export const BYTES_PER_TOKEN = 4;

/** What a set of recognizers costs on the frames that carry answer or reasoning text. */
export interface Cost {
  holdBytes: Summary;
  /** Frames that could not leave as they arrived. */
  framesDelayed: number;
  delayMs: Summary;
  /** The wait of the frames that carry a tool's input. */
  toolDelayMs: Summary;
  findings: number;
  overflows: number;
}

/** The stream just after a frame has been pushed. */
export interface Step {
  frame: RecordedFrame;
  /** The open answer and reasoning channels. */
  windows: WindowInfo[];
  heldBytes: number;
  /** Frames that have left so far. */
  sent: number;
}

/** Tool input does not count: how long it waits depends on its mode more than on the recognizers. */
export function hasText({ deltas }: RecordedFrame): boolean {
  return deltas.some(({ kind }) => kind !== 'tool');
}

/** Pushes a recording through a real wire stream, frame by frame. */
export function replay(
  scanner: Scanner,
  recording: Recording,
  onStep: (step: Step) => void,
  options?: StreamOptions,
): Pick<Cost, 'findings' | 'overflows'> {
  const wire = scanner.wire(recording.format, { ...recording.options, ...options });
  const textChannels = new Set<string>();
  let [sent, pushed] = [0, 0];
  for (const frame of recording.frames) {
    for (const { channel, kind } of frame.deltas) if (kind !== 'tool') textChannels.add(channel);
    // With `splitFrames` a stream may add frames, which stand for none of the recording's.
    sent = Math.min(++pushed, sent + wire.push(frame.bytes).length);
    checkReplay(recording, wire);
    const windows = wire.windows().filter(({ channel }) => textChannels.has(channel));
    onStep({ frame, windows, heldBytes: windows.reduce((sum, { heldBytes }) => sum + heldBytes, 0), sent });
  }
  wire.end();
  checkReplay(recording, wire);
  return wire.stats;
}

export function measureCost(
  scanner: Scanner,
  recordings: readonly Recording[],
  tokensPerSecond: number,
): Cost {
  const msPerByte = 1000 / tokensPerSecond / BYTES_PER_TOKEN;
  const holds: number[] = [];
  const delays: number[] = [];
  const toolDelays: number[] = [];
  const counts = { framesDelayed: 0, findings: 0, overflows: 0 };
  for (const recording of recordings) {
    /** By frame, in bytes of text since the recording began. */
    const arrivals: number[] = [];
    let clock = 0;
    let departed = 0;
    const departUpTo = (sent: number): void => {
      for (; departed < Math.min(sent, arrivals.length); departed++) {
        const frame = recording.frames[departed]!;
        if (frame.deltas.length > 0)
          (hasText(frame) ? delays : toolDelays).push((clock - arrivals[departed]!) * msPerByte);
      }
    };
    const { findings, overflows } = replay(scanner, recording, ({ frame, heldBytes, sent }) => {
      for (const { text } of frame.deltas) clock += Buffer.byteLength(text);
      arrivals.push(clock);
      departUpTo(sent);
      if (!hasText(frame)) return;
      holds.push(heldBytes);
      if (sent < arrivals.length) counts.framesDelayed++;
    });
    departUpTo(arrivals.length);
    counts.findings += findings;
    counts.overflows += overflows;
  }
  return {
    holdBytes: summarize(holds),
    delayMs: summarize(delays),
    toolDelayMs: summarize(toolDelays),
    ...counts,
  };
}
