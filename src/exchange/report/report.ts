import type { CounterName } from '../../core/counters.js';
import type { ErrorCode } from '../../core/errors.js';
import { type Fields, type OptionsOf, TEXT, typeOf } from '../../core/shape.js';
import type { StreamState } from '../../stream/types.js';

/** The findings of one entity in one place. */
export interface ReportedFinding {
  direction: 'request' | 'response';
  entity: string;
  /** The operator's type, `function` for your own, or `placeholder` for a masked value. */
  operator: string;
  /** Absent, with the rest of the place, past the most places that a report lists. */
  channel?: string;
  tool?: string;
  path?: string;
  /** With `fingerprintKey`: the same for the same value. */
  fingerprint?: string;
  /** In shadow mode: the request had this value, so with masking the model would not have seen it. */
  echoesRequest?: true;
  count: number;
}

export type ReportCount = CounterName | 'unscannedFiles' | 'unscannedBodies';

/** One exchange. In shadow mode it says what enforcing would have done. It never holds a value. */
export interface Report {
  version: 1;
  /** When the exchange began, in ISO 8601. */
  time: string;
  /** The option of that name, the request's `x-request-id`, upstream's id, or a new one. */
  requestId: string;
  upstreamRequestId?: string;
  /** The option of that name or the proxy's prefix; otherwise `path`. */
  route?: string;
  /** The URL's path, with `*` for each segment that is no plain word. */
  path?: string;
  shadow: boolean;
  /** The response's or, if no format knows that, the request's. */
  format?: string;
  /** The HTTP status for the client. */
  status?: number;
  state: Exclude<StreamState, 'open'>;
  /** Why it was blocked or failed, and whether that was the request or the response. */
  error?: { code: ErrorCode; message: string; direction: ReportedFinding['direction'] };
  findings: ReportedFinding[];
  /** Those that are not 0. */
  counts: Partial<Record<ReportCount, number>>;
  /** The longest that any text was held. */
  holdMs: number;
  /** Time spent on scanning and editing, in both directions. */
  processingMs: number;
}

export const REPORT_FIELDS = {
  shadow: {
    kind: 'boolean',
    default: false,
    about: 'Passes everything at once and unchanged. Reports and metrics say what would have happened.',
  },
  onReport: {
    kind: 'function',
    type: typeOf<(report: Report) => void>(),
    about: 'Called once for each exchange, when it is over.',
  },
  // Values are easy to guess, so the key must not be.
  fingerprintKey: {
    kind: 'string',
    pattern: /^[\s\S]{16,}$/u,
    expected: 'a secret of at least 16 characters',
    secret: true,
    about: 'Gives each finding in a report a keyed hash of its value.',
  },
  requestId: { ...TEXT, about: 'For the report.' },
  route: { ...TEXT, about: 'For the report.' },
} as const satisfies Fields;

export interface ReportOptions extends OptionsOf<typeof REPORT_FIELDS> {}
