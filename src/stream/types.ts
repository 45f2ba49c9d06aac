import type { StreamCounts, VaultCounts, WireCounts } from '../core/counters.js';
import type { CommitHorizonError } from '../core/errors.js';
import type { ChannelFinding } from '../detect/types.js';

/** Set on the scanner, and overridden for one stream in its factory. */
export interface StreamOptions {
  /** `adaptive` holds only text that could still match; `fixed` always holds the longest span. */
  horizon?: 'adaptive' | 'fixed';
  /** A channel that holds more than this counts an overflow. Default 1024. */
  maxHoldBytes?: number;
  /** On overflow, `buffer` keeps holding and `emit` releases the oldest text. */
  onHoldOverflow?: 'buffer' | 'emit';
  /** A stream that buffers more than this fails. Default 16 MiB. */
  maxBufferBytes?: number;
  /** A stream with more channels open at once fails. Default 1024. */
  maxChannels?: number;
  onFinding?: (finding: ChannelFinding) => void;
}

/** `value` is the text as written; of a partial redaction, the part that had not left. */
export type FindingSink = (finding: ChannelFinding, operator: string, value: string) => void;

export interface StreamSettings extends Required<Omit<StreamOptions, 'onFinding'>> {
  onFinding: StreamOptions['onFinding'];
  /** For an exchange's report. It is the one callback that gets the value. */
  audit: FindingSink | undefined;
}

export type StreamState = 'open' | 'ended' | 'blocked' | 'failed' | 'aborted';

export interface StreamStats extends StreamCounts, Partial<VaultCounts> {
  findings: number;
}

export interface WireStats extends StreamStats, WireCounts {}

/** Offsets are UTF-16 units of the channel's original text. */
export interface Edit {
  channel: string;
  start: number;
  end: number;
  entity: string;
  replacement: string;
}

export interface WindowInfo {
  channel: string;
  /** UTF-16 units received. */
  scanned: number;
  /** The commit horizon: UTF-16 units that can no longer change. */
  released: number;
  heldBytes: number;
  pendingEdits: number;
}

/** What the text, frame and wire streams have in common. */
export interface RedactionStream {
  /** UTF-8 bytes of text held behind the horizon, over all channels. */
  readonly heldBytes: number;
  readonly stats: Readonly<StreamStats>;
  readonly state: StreamState;
  /** Why the stream is `failed` or `blocked`. */
  readonly error: CommitHorizonError | undefined;
  windows(): WindowInfo[];
  /** Drops what is held and frees native state. */
  abort(): void;
}
