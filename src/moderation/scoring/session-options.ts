import { COUNT, type Fields, type OptionsOf, SCORE, TEXT, typeOf } from '../../core/shape.js';
import { batchField } from '../../services/batch-options.js';
import type { LibraryHit, Scorer } from './scorer.js';

export const SESSION_FIELDS = {
  scorer: { kind: 'instance', type: typeOf<Scorer>() },
  batch: batchField(),
  maxJoinedLength: {
    ...COUNT,
    default: 2000,
    about: "UTF-16 units of a session's earlier text that are joined to each fragment.",
  },
  maxContentLength: {
    ...COUNT,
    default: 100_000,
    about: 'UTF-16 units in one fragment. A longer one is refused.',
  },
  ttlMs: {
    kind: 'number',
    min: 1,
    default: 600_000,
    about: 'A session that has had no call for this long starts afresh.',
  },
  maxSessions: {
    ...COUNT,
    default: 10_000,
    about: 'Beyond this, the session that has been idle longest is dropped.',
  },
  thresholds: {
    kind: 'map',
    value: SCORE,
    about: 'By label, the confidence above which it blocks. DEFAULT covers the rest, and is 0.5 unless set.',
  },
  answers: { kind: 'map', value: TEXT, about: 'Stand-in answers by label. DEFAULT covers the rest.' },
  onScorerFailure: {
    kind: 'choice',
    values: ['closed', 'open'],
    default: 'closed',
    about: 'When the scorer fails, closed rejects the call and open lets the fragment pass.',
  },
} as const satisfies Fields;

export interface SessionOptions extends OptionsOf<typeof SESSION_FIELDS, 'scorer'> {}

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
