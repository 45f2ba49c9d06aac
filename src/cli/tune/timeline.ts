import type { ChannelFinding, Finding } from '../../detect/types.js';
import type { Scanner } from '../../scanner.js';
import type { Recording } from '../recording.js';
import { replay, type Step } from './replay.js';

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
  findings: Finding[];
}

/**
 * Blanks findings unit for unit, which keeps the offsets. The stream's findings can start late, after
 * an overflow, and the whole text's can miss one at a seam, so both count. A channel's name is left
 * out: it may be the model's text.
 */
function conceal(scanner: Scanner, track: Track, isOnly: boolean): Timeline['channels'][number] {
  const { index, kind, text } = track;
  const found = [...scanner.scan(text), ...track.findings].sort((a, b) => a.start - b.start);
  const findings: Timeline['channels'][number]['findings'] = [];
  let concealed = '';
  for (const { start, end, entity } of found) {
    if (start >= concealed.length) findings.push([start, end, entity]);
    concealed = (concealed + text.slice(concealed.length, start)).padEnd(end, '•');
    findings.at(-1)![1] = concealed.length;
  }
  const label = isOnly ? kind : `${index + 1}: ${kind}`;
  return { label, text: concealed + text.slice(concealed.length), findings };
}

/** A value may run on from one part into the next. */
function findAcrossParts(scanner: Scanner, parts: readonly Track[]): void {
  const found = scanner.scan(parts.map(({ text }) => text).join(''));
  let base = 0;
  for (const { text, findings } of parts) {
    for (const { start, end, ...rest } of found) {
      if (end <= base || start >= base + text.length) continue;
      findings.push({ ...rest, start: Math.max(0, start - base), end: Math.min(text.length, end - base) });
    }
    base += text.length;
  }
}

export function buildTimeline(scanner: Scanner, recording: Recording): Timeline {
  const tracks: Track[] = [];
  /** By channel. One that ends gives up its name, which some formats use again. */
  const open = new Map<string, Track>();
  const frames: Timeline['frames'] = [];
  const reported: ChannelFinding[] = [];
  const fileFindings = (): void => {
    for (const finding of reported.splice(0)) {
      const track = open.get(finding.channel);
      if (track !== undefined && finding.end <= track.text.length) track.findings.push(finding);
    }
  };

  const onStep = ({ frame, windows, heldBytes, sent }: Step): void => {
    for (const { channel, kind, text } of frame.deltas) {
      if (kind === 'tool') continue;
      if (!open.has(channel)) {
        tracks.push({ index: tracks.length, kind, text: '', released: 0, hasOpened: false, findings: [] });
        open.set(channel, tracks.at(-1)!);
      }
      open.get(channel)!.text += text;
    }
    fileFindings();
    const marks: Mark[] = [];
    for (const [channel, track] of open) {
      const window = windows.find((each) => each.channel === channel);
      // With no window, the channel has ended, or its first frames still wait to be read.
      track.hasOpened ||= window !== undefined || sent > frames.length;
      const hasEnded = frame.ends.some((end) => end.isFinal && end.channel === channel);
      if (hasEnded) open.delete(channel);
      if (track.released === track.text.length) continue;
      const released = window && !hasEnded ? window.released : track.hasOpened ? track.text.length : 0;
      track.released = Math.min(released, track.text.length);
      marks.push([track.index, track.text.length, track.released]);
    }
    frames.push([heldBytes, sent, marks]);
  };

  replay(scanner, recording, onStep, { onFinding: (finding) => reported.push(finding) });
  fileFindings();
  for (const kind of ['answer', 'reasoning'])
    findAcrossParts(
      scanner,
      tracks.filter((track) => track.kind === kind),
    );
  frames.push([0, frames.length, tracks.map(({ index, text }) => [index, text.length, text.length])]);
  const channels = tracks.map((track) => conceal(scanner, track, tracks.length === 1));
  return { name: recording.name, channels, frames };
}
