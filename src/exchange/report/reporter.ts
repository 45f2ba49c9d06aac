import { COUNTERS } from '../../core/counters.js';
import type { CommitHorizonError } from '../../core/errors.js';
import { timed, type Work } from '../../core/work.js';
import type { ChannelFinding } from '../../detect/types.js';
import type { Scanner } from '../../scanner.js';
import { guardObserver, type Observer } from '../../stream/observer.js';
import { REQUEST_CHANNEL } from '../../vault/mask/request.js';
import type { WireStream } from '../../wire/index.js';
import { FindingTally } from './findings.js';
import type { Report, ReportCount, ReportedFinding, ReportOptions } from './report.js';
import { safePath, safeText } from './safe-text.js';

/** What the exchange is filed under, and the status of its reply. */
interface Filing {
  requestId: string;
  upstreamId: string | undefined;
  status: number | undefined;
}

const NO_OBSERVER = guardObserver({ closed() {} });

const rounded = (milliseconds: number): number => Math.round(milliseconds * 1000) / 1000;

const failedCallbacks = new WeakSet<object>();

/** A fault in logging must not cut an answer. */
async function deliver(onReport: (report: Report) => void, report: Report): Promise<void> {
  try {
    await onReport(report);
  } catch (thrown) {
    if (!failedCallbacks.has(onReport))
      process.emitWarning(`onReport threw: ${thrown}`, 'CommitHorizonWarning');
    failedCallbacks.add(onReport);
  }
}

/** Gathers the report of one exchange. */
export class Reporter {
  /** Its streams and vaults report here, and to the scanner's own observer. */
  readonly scanner: Scanner;
  /** What a stop is blamed on. */
  direction: ReportedFinding['direction'] = 'request';
  format: string | undefined = undefined;
  private stream: { wire: WireStream; isGated: boolean } | undefined = undefined;
  private readonly time = new Date().toISOString();
  private readonly response: FindingTally;
  private request: FindingTally;
  private readonly counts: Report['counts'] = {};
  private error: Report['error'] = undefined;
  private holdMs = 0;
  private processingMs = 0;
  private isFinished = false;

  constructor(
    scanner: Scanner,
    private readonly options: ReportOptions,
    private readonly path: string | undefined,
  ) {
    this.scanner = scanner.audited(this.alongside(scanner.observer ?? NO_OBSERVER), this.found.bind(this));
    this.request = new FindingTally('request', options.fingerprintKey);
    this.response = new FindingTally('response', options.fingerprintKey);
  }

  /** Its report would say nothing. */
  get isBlank(): boolean {
    const { error, request, response, counts } = this;
    return error === undefined && request.isEmpty && response.isEmpty && Object.keys(counts).length === 0;
  }

  /** For a request that is sent once more. */
  takeRequestOf(earlier: Reporter): void {
    this.request = earlier.request;
    this.format = earlier.stream?.wire.format ?? earlier.format;
  }

  /** With `isGated`, moderation may still hold what the stream has released. */
  follow(wire: WireStream, isGated: boolean): void {
    this.stream = { wire, isGated };
  }

  count(name: ReportCount, amount = 1): void {
    if (amount > 0) this.counts[name] = (this.counts[name] ?? 0) + amount;
  }

  /** For work that no stream measures. */
  timed<Result>(work: Work<Result>): Work<Result> {
    return timed(work, (milliseconds) => {
      this.processingMs += milliseconds;
    });
  }

  /** The first stop is the cause of any other. */
  stopped({ code, message }: CommitHorizonError): void {
    this.error ??= { code, message, direction: this.direction };
  }

  /** Only the first call counts. A stop outranks `state`. */
  finish(state: 'ended' | 'aborted', { requestId, upstreamId, status }: Filing): void {
    if (this.isFinished) return;
    this.isFinished = true;
    const { scanner, options, error } = this;
    const hide = (text: string): string => this.request.values.hiddenIn(this.response.values.hiddenIn(text));
    const clean = (text: string): string => safeText(scanner, text, hide);
    const path = this.path === undefined ? undefined : hide(safePath(scanner, this.path));
    const report: Report = {
      version: 1,
      time: this.time,
      requestId: clean(requestId),
      upstreamRequestId: upstreamId && clean(upstreamId),
      route: options.route === undefined ? path : clean(options.route),
      path,
      shadow: options.shadow ?? false,
      format: this.stream?.wire.format ?? this.format,
      status,
      state: this.outcome(state),
      error,
      findings: [...this.request.list(clean), ...this.response.list(clean)],
      counts: { ...this.counts },
      holdMs: rounded(this.holdMs),
      processingMs: rounded(this.processingMs),
    };
    const present = Object.entries(report).filter(([, value]) => value !== undefined);
    void deliver(options.onReport!, Object.fromEntries(present) as Report);
  }

  private outcome(state: 'ended' | 'aborted'): Report['state'] {
    const { error, stream } = this;
    if (error !== undefined) return error.code === 'BLOCKED' ? 'blocked' : 'failed';
    // A client that leaves after the last frame has missed nothing.
    return stream?.isGated === false && stream.wire.isFinished ? 'ended' : state;
  }

  private found(finding: ChannelFinding, operator: string, value: string): void {
    const direction = finding.channel === REQUEST_CHANNEL ? 'request' : 'response';
    const mayEcho = direction === 'response' && this.options.shadow === true;
    const isEcho = mayEcho && this.request.values.entityOf(value) !== undefined;
    this[direction].add(finding, operator, value, isEcho);
  }

  private alongside(observer: Required<Observer>): Required<Observer> {
    const counting = COUNTERS.map(({ name, event }) => [
      event,
      (): void => {
        observer[event]();
        this.count(name);
      },
    ]);
    return {
      ...observer,
      ...Object.fromEntries(counting),
      processed: (seconds: number, heldBytes: number): void => {
        observer.processed(seconds, heldBytes);
        this.processingMs += seconds * 1000;
      },
      held: (seconds: number): void => {
        observer.held(seconds);
        this.holdMs = Math.max(this.holdMs, seconds * 1000);
      },
    };
  }
}
