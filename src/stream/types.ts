import type { StreamCounts, VaultCounts, WireCounts } from '../core/counters.js';
import type { CommitHorizonError } from '../core/errors.js';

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
