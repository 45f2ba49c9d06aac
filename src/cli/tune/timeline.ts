import type { Scanner } from '../../scanner.js';
import type { Recording } from '../recording.js';
import { replay } from './replay.js';

/** Offsets are UTF-16 units of the channel's text. */
type Mark = [channel: number, scanned: number, released: number];

/** What the page needs to show a recording frame by frame. It holds no text of any finding. */
export interface Timeline {
  name: string;
  channels: { label: string; text: string; findings: [start: number, end: number, entity: string][] }[];
  /** After each frame: bytes held, frames sent, and the channels that moved. */
  frames: [heldBytes: number, sent: number, marks: Mark[]][];
}

interface Track {
  index: number;
  kind: string;
  text: string;
  released: number;
  hasOpened: boolean;
}

/** Blanks findings unit for unit, which keeps the offsets. A channel's name is left out: it may be the model's text. */
function conceal(
  scanner: Scanner,
  { index, kind, text }: Track,
  isOnly: boolean,
): Timeline['channels'][number] {
  const findings = scanner.scan(text);
  let concealed = '';
  for (const { start, end } of findings)
    concealed += text.slice(concealed.length, start) + '•'.repeat(end - start);
  return {
    label: isOnly ? kind : `${index + 1}: ${kind}`,
    text: concealed + text.slice(concealed.length),
    findings: findings.map(({ start, end, entity }) => [start, end, entity]),
  };
}

export function buildTimeline(scanner: Scanner, recording: Recording): Timeline {
  const tracks = new Map<string, Track>();
  const holding = new Set<string>();
  const frames: Timeline['frames'] = [];
  replay(scanner, recording, ({ frame, windows, heldBytes, sent }) => {
    for (const { channel, kind, text } of frame.deltas) {
      if (kind === 'tool') continue;
      const track = tracks.get(channel) ?? {
        index: tracks.size,
        kind,
        text: '',
        released: 0,
        hasOpened: false,
      };
      track.text += text;
      tracks.set(channel, track);
      holding.add(channel);
    }
    const marks = Array.from(holding, (channel): Mark => {
      const track = tracks.get(channel)!;
      const window = windows.find((open) => open.channel === channel);
      // With no window, the channel has ended, or its first frames still wait to be read.
      track.hasOpened ||= window !== undefined || sent > frames.length;
      track.released = window?.released ?? (track.hasOpened ? track.text.length : 0);
      if (track.released === track.text.length) holding.delete(channel);
      return [track.index, track.text.length, track.released];
    });
    frames.push([heldBytes, sent, marks]);
  });
  const all = [...tracks.values()];
  frames.push([0, frames.length, all.map(({ index, text }) => [index, text.length, text.length])]);
  return {
    name: recording.name,
    channels: all.map((track) => conceal(scanner, track, all.length === 1)),
    frames,
  };
}
