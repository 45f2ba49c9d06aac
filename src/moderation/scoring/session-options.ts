import { type FieldsOf, SCORE, TEXT } from '../../core/shape.js';
import { BATCH_FIELDS, type BatchOptions } from '../../services/batch-options.js';
import type { LibraryHit, Scorer } from './scorer.js';

export interface SessionOptions {
  scorer: Scorer;
  batch?: BatchOptions;
  /** UTF-16 units of a session's earlier text that are joined to each fragment. Default 2000. */
  maxJoinedLength?: number;
  /** UTF-16 units in one fragment. A longer one is refused. Default 100,000. */
  maxContentLength?: number;
  /** A session that has had no call for this long starts afresh. Default 10 minutes. */
  ttlMs?: number;
  /** Beyond this, the session that has been idle longest is dropped. Default 10,000. */
  maxSessions?: number;
  /** By label, the confidence above which it blocks. `DEFAULT` covers the rest. Default 0.5. */
  thresholds?: Readonly<Record<string, number>>;
  /** Stand-in answers by label. `DEFAULT` covers the rest. */
  answers?: Readonly<Record<string, string>>;
  /** When the scorer fails, `closed` (the default) rejects the call and `open` lets the fragment pass. */
  onScorerFailure?: 'closed' | 'open';
}

export interface SessionCall {
  /** Omitted: the content is judged alone. */
  sessionId?: string;
  content: string;
}

export interface SessionResult {
  verdict: 'pass' | 'blocked';
  /** Every label that scored above 0, highest first. Confidence runs from 0 to 1. */
  labels: { label: string; confidence: number }[];
  riskWords: string[];
  libraryHits: LibraryHit[];
  /** If blocked: the worst label over its threshold. */
  category?: string;
  /** If blocked: what to show in place of the text. */
  answer?: string;
  /** The scorer failed, and `onScorerFailure` let the fragment pass. */
  unchecked?: true;
}

export interface SessionStats {
  calls: number;
  blocked: number;
  /** Calls that the scorer failed on, whether they were rejected or passed unchecked. */
  failures: number;
  failedOpen: number;
  expired: number;
  /** Sessions dropped for `maxSessions`. A phrase that spans the drop is not found. */
  evicted: number;
}

export const SESSION_FIELDS: FieldsOf<SessionOptions> = {
  scorer: { kind: 'instance' },
  batch: { kind: 'record', fields: BATCH_FIELDS },
  maxJoinedLength: { kind: 'number', min: 1, integer: true },
  maxContentLength: { kind: 'number', min: 1, integer: true },
  ttlMs: { kind: 'number', min: 1 },
  maxSessions: { kind: 'number', min: 1, integer: true },
  thresholds: { kind: 'map', value: SCORE },
  answers: { kind: 'map', value: TEXT },
  onScorerFailure: { kind: 'choice', values: ['closed', 'open'] },
};
