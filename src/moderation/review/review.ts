import { randomUUID } from 'node:crypto';
import { CommitHorizonError } from '../../core/errors.js';
import { isSaturation } from '../../services/batcher.js';
import type { Clock } from '../../services/clock.js';
import { sizeError } from '../../stream/media.js';
import type { HoldReason } from '../reducer.js';
import type { Judgement, ScoreRequest } from '../scoring/scorer.js';
import { ModeratedText, type TextMode } from './moderated-text.js';
import type { Closing, Incident, Monitor } from './monitor.js';
import type { Panel } from './panel.js';
import type { Finding, PolicyRules } from './policy.js';
import type { Settings } from './settings.js';

/** What all the reviews of one moderator share. */
export interface Engine {
  readonly settings: Settings;
  readonly rules: PolicyRules;
  readonly panel: Panel;
  readonly monitor: Monitor;
  readonly clock: Clock;
}

export interface ReviewContext {
  /** What the user asked, as context for the scorer. */
  userTurn?: string;
  /** Names the stream in its `final` event and its incident. Default: a random UUID. */
  requestId?: string;
}

export interface Outcome {
  closing: Closing;
  /** Null after a pass. */
  category: string | null;
  error: CommitHorizonError | undefined;
  /** What the reader has seen must be taken back. */
  isRetraction: boolean;
}

/** The owner of the text, which sends it on. */
export interface ReviewListener {
  readonly canRetract: boolean;
  /** A text may have released more. */
  advanced(): void;
  held(reason: HoldReason): void;
  /** Called once, and last. */
  closed(outcome: Outcome): void;
}

type Block = Extract<Finding, { level: 'block' }>;

const PASS: Finding = { level: 'pass' };

/** The moderation of one response: its texts, its policy and its one verdict. */
export class Review {
  readonly settings: Settings;
  readonly monitor: Monitor;
  readonly clock: Clock;
  readonly requestId: string;
  rules: PolicyRules;
  outcome: Outcome | undefined = undefined;
  isEnding = false;
  /** Scorers keep state by this id, so it must be unique, which a caller's id need not be. */
  private readonly id = randomUUID();
  private readonly panel: Panel;
  private readonly userTurn: string | undefined;
  private texts: ModeratedText[] = [];
  /** The highest score so far by category, to weigh again when the policy changes. */
  private readonly peaks: Record<string, number> = Object.create(null);
  private keptBytes = 0;
  private keptMedia = 0;
  private sideChecks = 0;
  /** Reasoning looked suspicious, so an answer that starts later starts watched. */
  private isAlerted = false;
  private wasLagging = false;
  private waiters: (() => void)[] = [];

  constructor(
    engine: Engine,
    context: ReviewContext,
    private readonly listener: ReviewListener,
  ) {
    ({ settings: this.settings, monitor: this.monitor, clock: this.clock } = engine);
    ({ rules: this.rules, panel: this.panel } = engine);
    this.userTurn = context.userTurn || undefined;
    this.requestId = context.requestId ?? this.id;
  }

  get isOpen(): boolean {
    return this.outcome === undefined;
  }

  get isLagging(): boolean {
    return this.wasLagging;
  }

  addText(name: string, kind: TextMode): ModeratedText {
    const text = new ModeratedText(this, name, kind);
    this.texts.push(text);
    if (this.isAlerted) text.alert();
    if (kind === 'answer' && this.rules.mode === 'hold') this.hold('policy');
    return text;
  }

  /**
   * Counts bytes that the response keeps, and the media among them, or with negative counts has freed. False if the
   * review is over.
   */
  keep(bytes: number, media = 0): boolean {
    this.keptBytes += bytes;
    this.keptMedia += media;
    const error = sizeError(this.settings, 'Moderation', this.keptBytes, this.keptMedia);
    if (error !== undefined) this.fail(error);
    return this.isOpen;
  }

  judge(
    kind: ScoreRequest['kind'],
    text: string,
    done: (result: Judgement | Error) => void,
    prefix?: string,
    position?: ScoreRequest['position'],
  ): void {
    if (!this.isOpen) return;
    this.panel.judge(
      { text, kind, userTurn: this.userTurn, prefix, requestId: this.id, position },
      this,
      done,
    );
  }

  /** Judges a text that belongs to no text. `passed` is not called if the review ends first. */
  judgeAlone(kind: ScoreRequest['kind'], text: string, passed: () => void): void {
    this.sideChecks++;
    this.judge(kind, text, (result) => {
      this.sideChecks--;
      this.weigh(kind, result);
      if (this.isOpen) passed();
      this.changed();
    });
  }

  /** Counts the failure if so. */
  mayFailOpen(error: Error): boolean {
    if (this.settings.onScorerFailure === 'closed' || isSaturation(error)) return false;
    this.monitor.failedOpen();
    return true;
  }

  /** Applies the policy to a scorer's answer, which may end the review. */
  weigh(kind: ScoreRequest['kind'], result: Judgement | Error): Finding {
    if (result instanceof Error) {
      if (!this.mayFailOpen(result)) this.fail(result);
      return PASS;
    }
    const { scores } = result;
    const finding = this.rules.apply(scores);
    // A model may think about something harmful, and then decline.
    if (kind === 'reasoning') return finding;
    for (const category in scores) {
      if (scores[category]! > (this.peaks[category] ?? 0)) this.peaks[category] = scores[category]!;
    }
    if (finding.level === 'block') this.block(finding, kind);
    return finding;
  }

  setRules(rules: PolicyRules): void {
    if (!this.isOpen) return;
    const before = this.rules;
    this.rules = rules;
    const finding = rules.apply(this.peaks);
    if (finding.level === 'block') {
      this.block(finding, 'policy');
      return;
    }
    if (rules.mode === 'hold' && before.mode !== 'hold') this.hold('policy');
    for (const text of this.texts) {
      if (finding.level === 'watch') text.distrust();
      text.advance();
    }
    this.changed();
  }

  alert(): void {
    this.isAlerted = true;
    for (const text of this.texts) text.alert();
  }

  stall(): void {
    this.monitor.stalled('watch');
    this.hold('watch');
  }

  hold(reason: HoldReason): void {
    if (this.isOpen) this.listener.held(reason);
  }

  /** Call after any input or verdict. */
  changed(): void {
    if (this.isOpen) this.listener.advanced();
    if (!this.isOpen) return;
    if (this.isEnding && this.sideChecks === 0 && this.texts.every((text) => text.isIdle)) {
      this.close({ closing: 'pass', category: null, error: undefined, isRetraction: false });
      return;
    }
    const isLagging = !this.isEnding && this.texts.some((text) => text.isLagging);
    if (isLagging === this.wasLagging) return;
    this.wasLagging = isLagging;
    if (isLagging) this.monitor.stalled('backlog');
    else this.wake();
  }

  /** Undefined if generation may go on. The promise also resolves when the review is over. */
  ready(): Promise<void> | undefined {
    const mustWait = this.wasLagging || (this.isEnding && this.isOpen);
    return mustWait ? new Promise((resolve) => this.waiters.push(resolve)) : undefined;
  }

  end(): void {
    this.isEnding = true;
    for (const text of this.texts) text.finish();
    this.changed();
  }

  fail(thrown: Error): void {
    const error =
      thrown instanceof CommitHorizonError
        ? thrown
        : new CommitHorizonError('SCORER_FAILED', 'A scorer failed');
    const category = error.code.toLowerCase();
    this.close({ closing: 'failed', category, error, isRetraction: this.mustRetract(false) }, { category });
  }

  abort(): void {
    this.close({
      closing: 'aborted',
      category: 'aborted',
      error: undefined,
      isRetraction: this.mustRetract(false),
    });
  }

  private block({ category, score, mode }: Block, check: Incident['check']): void {
    // A whole text's score does not say where the harm is, and a `retract` category stopped nothing.
    const isRetraction = this.mustRetract(check === 'final' || check === 'policy' || mode === 'retract');
    const error = new CommitHorizonError('BLOCKED', 'The response was blocked by moderation');
    this.close({ closing: 'blocked', category, error, isRetraction }, { category, score, check });
  }

  private mustRetract(isAllInDoubt: boolean): boolean {
    if (!this.listener.canRetract) return false;
    return isAllInDoubt ? this.releasedTokens() > 0 : this.texts.some((text) => text.hasRunAhead);
  }

  private releasedTokens(): number {
    return this.texts.reduce((sum, text) => sum + (text.kind === 'answer' ? text.released : 0), 0);
  }

  private close(outcome: Outcome, cause?: Pick<Incident, 'category' | 'score' | 'check'>): void {
    if (!this.isOpen) return;
    this.outcome = outcome;
    const incident: Incident | undefined =
      cause || outcome.isRetraction
        ? {
            type: outcome.isRetraction ? 'retraction' : 'block',
            request_id: this.requestId,
            category: outcome.category!,
            ...cause,
            releasedTokens: this.releasedTokens(),
          }
        : undefined;
    this.texts = [];
    this.wasLagging = false;
    this.panel.release(this.id);
    this.listener.closed(outcome);
    this.monitor.closed(outcome.closing, incident);
    this.wake();
  }

  private wake(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}
