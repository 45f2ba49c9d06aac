// What a later stage is told of a frame that leaves, so that it parses nothing again. All text is redacted.

import type { Item } from '../../formats/item.js';
import type { Format, TextKind } from '../../formats/table.js';
import { stringsIn } from '../../json/parser.js';
import type { ChannelEnd, Frame } from '../read/frame.js';
import { PendingText } from './pending.js';
import type { Step } from './progress.js';
import type { Replacements } from './render.js';

export interface WireDelta {
  channel: string;
  kind: TextKind;
  /** New text only, also in a cumulative stream. Whole tool arguments come as their JSON. */
  text: string;
  /** Texts of one kind and choice follow each other. */
  choice?: string;
  /** Set on whole tool arguments, to which nothing will be added. */
  isComplete?: true;
}

/** Text that is in no delta: an unknown field, a citation, a tool's name, a copy that differs. */
export interface SideText {
  /** The same in each frame that has text there. */
  place: string;
  text: string;
  isJson: boolean;
  /** A `piece` adds to the text in its place. A `string` may do so, or may be the same value again. */
  form: 'piece' | 'string' | 'whole';
  /** Set on the model's own text in a field for copies. In a stream with no deltas, it is all the text there is. */
  asDelta?: WireDelta;
}

export interface WireFrame {
  bytes: Uint8Array;
  deltas: WireDelta[];
  sideTexts: SideText[];
  ends: readonly ChannelEnd[];
  /** For a `Progress` that follows the frames as they reach the client. */
  step: Step;
}

/** The frame's bytes may be reused once it returns. */
export type FrameListener = (frame: WireFrame) => void;

/** Their values are no text, or another item has them too. */
const UNREAD = ['offset', 'source offset', 'file', 'tokens', 'call', 'end', 'lane'];

/** Their other strings are an application's events, such as a step's name, which its user is waiting to see. */
const APPLICATION_FORMATS = ['ag-ui', 'ai-sdk-ui'];

function formOf({ is }: Item, pending: PendingText | undefined, format: Format): SideText['form'] {
  if (format.hasNoDeltas || is === 'loose copy') return 'whole';
  if (pending !== undefined) return 'piece';
  const mayStream = is === 'token text' || (is === 'loose' && !APPLICATION_FORMATS.includes(format.name));
  return mayStream ? 'string' : 'whole';
}

export function describeFrame(
  frame: Frame,
  bytes: Uint8Array,
  replacements: Replacements | undefined,
  step: Step,
): WireFrame {
  const { items, format } = frame.plan;
  const texts = new Map<unknown, PendingText>();
  for (let pending = frame.pending; pending !== undefined; pending = pending.next) {
    if (pending instanceof PendingText) texts.set(pending.place, pending);
  }
  const deltas: WireDelta[] = [];
  const sideTexts: SideText[] = [];
  const deltaOf = ({ channel }: PendingText, text: string): WireDelta => ({
    channel: channel.name,
    kind: channel.kind,
    text,
    choice: format.isOneChoice ? '' : channel.group,
  });
  for (const item of items) {
    const value = frame.values[item.slot];
    if (!value || frame.exactCopies?.has(item) || item.role.isRequest) continue;
    const pending = texts.get(item);
    const json = replacements?.get(item);
    let text: string;
    if (pending !== undefined) text = pending.newText();
    else if (json === undefined) text = value;
    else text = item.hasJsonValue ? json : String(JSON.parse(json));
    if (pending !== undefined && !pending.isSide) {
      if (text !== '') deltas.push(deltaOf(pending, text));
    } else if (item.is === 'json') {
      const channel = item.channel === '' ? `${item.group}.arguments` : frame.nameOf(item);
      // Anthropic opens a call with empty arguments, and then streams the real ones.
      if (text !== '{}') deltas.push({ channel, kind: 'tool', text, isComplete: true });
    } else if (item.is === 'data' && pending === undefined) {
      sideTexts.push({ place: item.channel, text: stringsIn(text).join('\n'), isJson: false, form: 'whole' });
    } else if (!UNREAD.includes(item.is) && (item.is !== 'token text' || deltas.length === 0)) {
      const isCopy = item.is === 'copy';
      const isProse = isCopy && pending !== undefined && item.kind !== 'tool';
      sideTexts.push({
        place: pending?.channel.name ?? `${item.is} ${item.role.path ?? item.channel}`,
        text,
        isJson: (item.hasJsonValue && pending === undefined) || isCopy,
        form: formOf(item, pending, format),
        ...(isProse && { asDelta: deltaOf(pending, text) }),
      });
    }
  }
  const isCopyOfDelta = ({ text }: SideText): boolean => deltas.length === 1 && deltas[0]!.text === text;
  return {
    bytes,
    deltas,
    sideTexts: sideTexts.filter((side) => !isCopyOfDelta(side)),
    ends: frame.ends ?? [],
    step,
  };
}
