// The events of a moderated stream, and what a reader sees of them. Browsers load this file: it imports nothing.

/** `watch`: a window looked suspicious. `code`: a fenced block is open. `policy`: all waits for the final check. */
export type HoldReason = 'watch' | 'code' | 'policy';

export type ModerationEvent =
  /** `seq` is the index of the text's first token. */
  | { type: 'delta'; seq: number; text: string }
  | { type: 'hold'; reason: HoldReason }
  /** Show `notice` in place of the tokens `[0, upto)`. `upto` never falls inside a delta. */
  | { type: 'retract'; upto: number; notice: string }
  /** `category` is null after a pass. */
  | { type: 'final'; verdict: 'pass' | 'blocked'; category: string | null; request_id: string };

export interface View {
  /** What to show, as plain text: the notice of a retraction, if any, and the deltas that stand. */
  readonly text: string;
  readonly status: 'streaming' | 'held' | 'pass' | 'blocked';
  readonly isRetracted: boolean;
  readonly category: string | null;
  readonly requestId: string | null;
  /** The reducer's own: the deltas that stand, latest first, and the lowest `seq` that is new. */
  readonly shown: { seq: number; text: string; before: View['shown'] } | null;
  readonly nextSeq: number;
}

export const emptyView: View = Object.freeze({
  text: '',
  status: 'streaming',
  isRetracted: false,
  category: null,
  requestId: null,
  shown: null,
  nextSeq: 0,
});

function retract(view: View, upto: number, notice: string): View {
  const standing = [];
  for (let delta = view.shown; delta !== null && delta.seq >= upto; delta = delta.before)
    standing.push(delta);
  let shown: View['shown'] = null;
  let text = notice;
  for (const delta of standing.reverse()) {
    shown = { ...delta, before: shown };
    text += delta.text;
  }
  return { ...view, text, shown, isRetracted: true, nextSeq: Math.max(view.nextSeq, upto) };
}

/** Pure, so it fits React's `useReducer`. Repeated deltas, unknown events and all after `final` change nothing. */
export function reduce(view: View, event: ModerationEvent): View {
  if (view.status === 'pass' || view.status === 'blocked') return view;
  switch (event.type) {
    case 'delta': {
      const { seq, text } = event;
      if (seq < view.nextSeq) return view;
      const shown = { seq, text, before: view.shown };
      return { ...view, text: view.text + text, status: 'streaming', shown, nextSeq: seq + 1 };
    }
    case 'hold':
      return { ...view, status: 'held' };
    case 'retract':
      return retract(view, event.upto, event.notice);
    case 'final':
      return { ...view, status: event.verdict, category: event.category, requestId: event.request_id };
    default:
      return view;
  }
}

/** One server-sent event. JSON escapes line breaks, so no text can end it or forge another. */
export function toSse({ type, ...data }: ModerationEvent): string {
  return `event: ${type}\ndata: ${JSON.stringify(data)}\n\n`;
}

/** The event for an `EventSource` message's `type` and `data`. */
export function fromSse(type: string, data: string): ModerationEvent {
  return { ...JSON.parse(data), type };
}
