import { now } from '../core/built-ins.js';
import { COUNTERS, type CounterEvent, type CounterName, STATS_COUNTERS } from '../core/counters.js';
import { CommitHorizonError, type ErrorCode } from '../core/errors.js';
import type { Detector } from '../detect/detector.js';
import type { ChannelFinding } from '../detect/types.js';
import { Session } from './session.js';
import type { StreamSettings } from './settings.js';
import type { StreamState } from './types.js';
import type { Window } from './window.js';

/** Receives a scanner's measurements. Every method is optional, and none is given scanned text. */
export interface Observer extends CounterMethods {
  /** After each call on a stream: the time spent inside it, and the bytes of text held now. */
  processed?(seconds: number, heldBytes: number): void;
  /** Text that was held back has left, after this long. */
  held?(seconds: number): void;
  finding?(entity: string): void;
  /** A value in a request got a placeholder. */
  masked?(entity: string): void;
  /** Once for each stream. `code` is the error's, if the stream was blocked or failed. */
  closed?(state: Exclude<StreamState, 'open'>, code: ErrorCode | undefined): void;
}

/** Each is called whenever its counter goes up by one. */
type CounterMethods = { [Event in CounterEvent]?: () => void };

const EVENTS = [
  'processed',
  'held',
  'finding',
  'masked',
  ...COUNTERS.map(({ event }) => event),
  'closed',
] as const;
/** Held deltas that a channel times one by one. Later ones share the last mark. */
const MAX_MARKS = 256;

/** A copy of the observer that has every method and never throws: a fault in metrics must not cut an answer. */
export function guardObserver(observer: Observer): Required<Observer> {
  const given = EVENTS.filter((event) => observer[event] !== undefined);
  if (given.length === 0 || given.some((event) => typeof observer[event] !== 'function')) {
    throw new CommitHorizonError(
      'INVALID_OPTION',
      `Option observer must have one or more of the methods ${EVENTS.join(', ')}.`,
    );
  }
  let hasWarned = false;
  const guard = (event: (typeof EVENTS)[number]) => {
    const method = observer[event] as ((first?: unknown, second?: unknown) => void) | undefined;
    return (first?: unknown, second?: unknown): void => {
      try {
        method?.call(observer, first, second);
      } catch (thrown) {
        if (!hasWarned)
          process.emitWarning(`The observer's ${event}() threw: ${thrown}`, 'CommitHorizonWarning');
        hasWarned = true;
      }
    };
  };
  return Object.fromEntries(EVENTS.map((event) => [event, guard(event)])) as Required<Observer>;
}

/** A held delta: where it ends in its channel, in UTF-16 units, and when it came, in milliseconds. */
interface Mark {
  end: number;
  since: number;
}

/**
 * A session that reports to an observer. Every call on a stream runs between `enter` and `leave`, so
 * a scanner with no observer runs none of this, and waiting between calls is never processing time.
 */
export class ObservedSession extends Session {
  private enteredAt = 0;
  private isInCall = false;
  /** What the observer has been told of each of STATS_COUNTERS. */
  private readonly reported = STATS_COUNTERS.map(() => 0);
  private total = 0;
  /** Oldest first. */
  private readonly marks = new Map<Window, Mark[]>();
  /** Bytes held outside the windows: tool arguments, which wait until they are complete. */
  private toolBytes = 0;
  private toolsSince = 0;

  constructor(
    detector: Detector,
    settings: StreamSettings,
    private readonly observer: Required<Observer>,
  ) {
    super(detector, settings);
  }

  override enter(): boolean {
    if (!super.enter()) return false;
    this.isInCall = true;
    this.enteredAt = now();
    return true;
  }

  override leave(): boolean {
    const leftAt = now();
    const { observer, state } = this;
    if (state === 'open' || state === 'ended') this.timeHolds(leftAt);
    const result = super.leave();
    this.isInCall = false;
    observer.processed((leftAt - this.enteredAt) / 1000, state === 'open' ? this.heldBytes : 0);
    this.reportCounters();
    if (state !== 'open') observer.closed(state, this.error?.code);
    return result;
  }

  override abort(): void {
    const closesNow = this.state === 'open' && !this.isInCall;
    super.abort();
    if (closesNow) this.observer.closed('aborted', undefined);
  }

  protected override announce(finding: ChannelFinding, operator: string, value: string): void {
    this.observer.finding(finding.entity);
    super.announce(finding, operator, value);
  }

  private reportCounters(): void {
    const { observer, reported } = this;
    const stats: { [Name in CounterName]?: number } = this.stats;
    // Counters only grow, and adding them up is quicker than looking each one up.
    let total = 0;
    for (const name in stats) total += stats[name as CounterName]!;
    if (total === this.total) return;
    this.total = total;
    for (const [at, { name, event }] of STATS_COUNTERS.entries())
      for (; reported[at]! < (stats[name] ?? 0); reported[at]!++) observer[event]();
  }

  private timeHolds(time: number): void {
    for (const [window, marks] of this.marks) {
      const { released } = window;
      while (marks.length > 0 && marks[0]!.end <= released) {
        this.observer.held((time - marks.shift()!.since) / 1000);
      }
      if (marks.length === 0 && !this.open.has(window)) this.marks.delete(window);
    }
    const toolBytes = this.heldBytes === 0 ? 0 : this.heldBytes - this.markHeldText(time);
    if (toolBytes < this.toolBytes) this.observer.held((time - this.toolsSince) / 1000);
    if (toolBytes < this.toolBytes || this.toolBytes === 0) this.toolsSince = time;
    this.toolBytes = toolBytes;
  }

  /** Returns the bytes that the windows hold. */
  private markHeldText(time: number): number {
    let bytes = 0;
    for (const window of this.open.values()) {
      const { scanned, released, heldBytes } = window;
      bytes += heldBytes;
      if (released === scanned) continue;
      const marks = this.marks.get(window);
      if (marks === undefined) this.marks.set(window, [{ end: scanned, since: time }]);
      else if (marks.length === MAX_MARKS) marks.at(-1)!.end = scanned;
      else if ((marks.at(-1)?.end ?? 0) < scanned) marks.push({ end: scanned, since: time });
    }
    return bytes;
  }
}
