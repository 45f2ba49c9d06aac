import { ZERO_STREAM_COUNTS, ZERO_VAULT_COUNTS, ZERO_WIRE_COUNTS } from '../core/counters.js';
import type { Splice } from '../core/edits.js';
import { asOwnError, bufferExceeded, CommitHorizonError, callbackFailed } from '../core/errors.js';
import { type Detector, emptyDetector } from '../detect/detector.js';
import type { PendingFinding } from '../detect/findings.js';
import { numberRestLength, replacementFor, Strength, takesNumberRest } from '../detect/operators.js';
import { leavingOf, type ToolInput } from '../detect/provenance.js';
import type { ChannelFinding, FindingPlace } from '../detect/types.js';
import type { DeferredWork } from './deferred.js';
import { EditTrail, leadOf } from './journal.js';
import { resolvePlaceholder } from './restoring.js';
import type { FindingSink, StreamSettings } from './settings.js';
import { Tally } from './tally.js';
import type { RedactionStream, StreamState, StreamStats, WindowInfo, WireStats } from './types.js';
import { Window, type WindowHost } from './window.js';

/** False for an exact copy of counted text. A string names a copy that may have other findings too. */
export type Counted = boolean | string;

const ZERO_STATS = { findings: 0, ...ZERO_STREAM_COUNTS };
const ZERO_VAULT_STATS = { ...ZERO_STATS, ...ZERO_VAULT_COUNTS };
const ZERO_WIRE_STATS = { ...ZERO_STATS, ...ZERO_WIRE_COUNTS };
const ZERO_WIRE_VAULT_STATS = { ...ZERO_VAULT_STATS, ...ZERO_WIRE_COUNTS };

/**
 * One stream's lifecycle, limits and open windows. A stream's call runs as:
 *
 *   if (!session.enter()) return nothing;
 *   try { ...push to windows... } catch (thrown) { session.stop(thrown); }
 *   return session.leave() ? whatIsSafe : nothing;
 */
export class Session implements WindowHost {
  state: StreamState = 'open';
  error: CommitHorizonError | undefined = undefined;
  /** Total over the open windows, kept by them. */
  heldBytes = 0;
  /** Its texts may come again in copies, whose findings are not new. */
  hasCopies = false;
  /** Set if its stream can pause. */
  deferred: DeferredWork | undefined = undefined;
  private tally: Tally | undefined = undefined;
  protected readonly open = new Set<Window>();
  private busy = false;

  constructor(
    readonly detector: Detector,
    readonly settings: StreamSettings,
    public stats: StreamStats = { ...(detector.placeholders ? ZERO_VAULT_STATS : ZERO_STATS) },
  ) {}

  /** Call before anything is counted. Copying an object is much quicker than adding keys to one. */
  countFrames(): WireStats {
    const stats = { ...(this.detector.placeholders ? ZERO_WIRE_VAULT_STATS : ZERO_WIRE_STATS) };
    this.stats = stats;
    return stats;
  }

  /** For text that is not scanned: a session that only restores, and counts here. Undefined without a vault. */
  onlyRestoring(): Session | undefined {
    const { placeholders } = this.detector;
    if (placeholders === undefined) return undefined;
    const session = new Session(emptyDetector().withPlaceholders(placeholders), this.settings, this.stats);
    session.report = this.report.bind(this);
    return session;
  }

  /** Throws on misuse. False if the stream is blocked, so the call returns nothing. */
  enter(): boolean {
    if (this.state === 'open' && !this.busy) {
      this.busy = true;
      return true;
    }
    if (this.busy) {
      throw new CommitHorizonError('REENTRANT_CALL', 'A callback called the stream that is running it');
    }
    if (this.state === 'blocked') return false;
    throw (
      this.error ?? new CommitHorizonError('STREAM_CLOSED', `The stream has ${this.state}; start a new one`)
    );
  }

  /** False if a callback aborted the stream, so the call returns nothing. */
  leave(): boolean {
    this.busy = false;
    if (this.state === 'open') return true;
    this.closeWindows();
    return this.state !== 'aborted';
  }

  /** Ends the stream as blocked or failed. Text behind each window's horizon is dropped. */
  stop(thrown: unknown): void {
    if (this.state !== 'open') return;
    this.error = asOwnError(thrown);
    this.state = this.error.code === 'BLOCKED' ? 'blocked' : 'failed';
    for (const window of this.open.values()) window.cutOff();
  }

  /** Judges all held text as it stands. Throws like `Window.push`. */
  finish(): void {
    for (const window of this.open.values()) window.settle();
    if (this.state === 'open') this.state = 'ended';
  }

  abort(): void {
    if (this.state !== 'open') return;
    this.state = 'aborted';
    if (!this.busy) this.closeWindows();
  }

  openWindow(channel: string): Window {
    const window = new Window(this, channel);
    this.open.add(window);
    return window;
  }

  /**
   * The host for a window over a copy, which the session does not track. Only with a name in `copy` are its new
   * findings reported.
   */
  unreported(copy?: string): WindowHost {
    const { detector } = this;
    const settings = this.settings.journal ? { ...this.settings, journal: undefined } : this.settings;
    const stats = { ...ZERO_STATS };
    const report: FindingSink = (...found) => copy !== undefined && this.report(...found, copy);
    return { detector, settings, stats, heldBytes: 0, report, checkBuffer: this.checkBuffer.bind(this) };
  }

  /** Settles a window for good. Its edits can still be taken. */
  closeWindow(window: Window): void {
    window.settle();
    window.close();
    this.open.delete(window);
  }

  windows(): WindowInfo[] {
    return Array.from(this.open.values(), (window) => window.describe());
  }

  /** Edits for a complete value. Throws on a blocking finding. */
  scanValue(text: string, channel: string): Splice[] {
    const { detector } = this;
    return this.edit(detector.addNames(detector.find(text), text), text, { channel }, true);
  }

  /** For the edits of one text. */
  openTrail(counted: Counted, isNumber = false): EditTrail | undefined {
    return counted && this.settings.journal ? new EditTrail(this.settings.journal, isNumber) : undefined;
  }

  /** Runs the operators of a text's findings. If they come in parts, those share a `trail`. */
  edit(
    findings: readonly PendingFinding[],
    text: string,
    place: FindingPlace,
    counted: Counted,
    input?: ToolInput,
    trail = this.openTrail(counted),
  ): Splice[] {
    const edits: Splice[] = [];
    const copy = typeof counted === 'string' ? counted : undefined;
    for (const found of findings) {
      const { entity, start, end, score, action, jsonPlace, placeholder } = found;
      const finding = { entity, ...place, start, end, score };
      const value = text.slice(start, end);
      if (placeholder !== undefined) {
        const resolved = resolvePlaceholder(placeholder, finding, counted === true ? this : undefined);
        if (resolved !== undefined) edits.push({ start, end, ...resolved });
        trail?.addPlaceholder(finding, leadOf(text, start), value, placeholder, resolved?.replacement);
        continue;
      }
      const leaving = leavingOf(this.detector, found, value, input);
      if (counted && leaving === undefined) this.report(finding, action.name, value, copy);
      else if (counted && leaving === 'made up')
        this.report({ ...finding, isLeft: true }, 'keep', value, copy);
      if (action.strength === Strength.keep) continue;
      const replacement = leaving ? value : replacementFor(action, value, finding, jsonPlace);
      const rest = takesNumberRest(value, jsonPlace) ? numberRestLength(text, end) : 0;
      if (replacement !== value) edits.push({ start, end: end + rest, replacement });
      trail?.add(finding, leadOf(text, start), value, replacement);
    }
    return edits;
  }

  /** Throws if the stream buffers more than `maxBufferBytes`. */
  checkBuffer(bytes: number, what: string): void {
    if (bytes > this.settings.maxBufferBytes) throw bufferExceeded(what, this.settings.maxBufferBytes);
  }

  report(finding: ChannelFinding, operator: string, value: string, copy?: string): void {
    // A callback has aborted the stream, and the call that is under way gives nothing.
    if (this.state === 'aborted') return;
    if (this.hasCopies) this.tally ??= new Tally();
    if (this.tally?.add(value, copy) !== false) this.announce(finding, operator, value);
  }

  protected announce(finding: ChannelFinding, operator: string, value: string): void {
    this.stats.findings++;
    this.settings.audit?.(finding, operator, value);
    try {
      this.settings.onFinding?.(finding);
    } catch (thrown) {
      throw callbackFailed('onFinding callback', finding.entity, thrown);
    }
  }

  private closeWindows(): void {
    for (const window of this.open.values()) window.close();
    this.open.clear();
  }
}

/** The members that every stream exposes, read from its session. */
export abstract class SessionStream implements RedactionStream {
  constructor(protected readonly session: Session) {}

  get heldBytes(): number {
    return this.session.heldBytes;
  }

  get stats(): Readonly<StreamStats> {
    return this.session.stats;
  }

  get state(): StreamState {
    return this.session.state;
  }

  get error(): CommitHorizonError | undefined {
    return this.session.error;
  }

  windows(): WindowInfo[] {
    return this.session.windows();
  }

  abort(): void {
    this.session.abort();
  }
}
