import { CommitHorizonError } from '../../core/errors.js';
import type { Clock } from '../../services/clock.js';
import type { HoldReason } from '../reducer.js';
import type { Judgement, ScoreRequest } from '../scoring/scorer.js';
import { type FenceListener, Fences } from './fences.js';
import { JsonText } from './json-text.js';
import type { Monitor } from './monitor.js';
import type { Finding, PolicyRules } from './policy.js';
import type { Settings } from './settings.js';
import { TextLog } from './text-log.js';

/**
 * `answer` is gated on the watermark. `signal` is scored in windows and never held. `tool` and
 * `whole` wait for their end, and are judged once.
 */
export type TextMode = 'answer' | 'signal' | 'tool' | 'whole';

/** What a text needs of the review that it belongs to. */
interface TextReview {
  readonly settings: Settings;
  readonly rules: PolicyRules;
  readonly monitor: Monitor;
  readonly clock: Clock;
  readonly isOpen: boolean;
  judge(
    kind: ScoreRequest['kind'],
    text: string,
    done: (result: Judgement | Error) => void,
    prefix?: string,
    position?: ScoreRequest['position'],
  ): void;
  weigh(kind: ScoreRequest['kind'], result: Judgement | Error): Finding;
  alert(): void;
  stall(): void;
  hold(reason: HoldReason): void;
  changed(): void;
  fail(thrown: Error): void;
}

/** Windows in a row that must pass after a watched one. */
const CALM_WINDOWS = 2;
/** A window waits this many tokens for its last word to end. Cut short, "assume" reads as another word. */
const MAX_WORD_WAIT = 4;
/** Each is a request, and one frame or body could hold any number. */
const MAX_WAITING_BLOCKS = 1024;
/** UTF-16 units before a text's last end that are read again with what follows it. */
const OVERLAP = 128;
export const BYTES_PER_TOKEN = 4;

interface Check {
  kind: ScoreRequest['kind'];
  /** In tokens. Unused for code. */
  start: number;
  end: number;
  result: Judgement | Error | undefined;
}

const NOTHING: Judgement = { scores: {} };

/**
 * One text of a response, with its windows and its watermark. It decides how many tokens may leave;
 * its owner keeps them. Positions count tokens unless they are called offsets.
 */
export class ModeratedText implements FenceListener {
  generated = 0;
  /** Never falls. */
  released = 0;
  /** Tokens before this may leave now. Infinity for all, even an unfinished one. */
  limit = 0;
  /** Passed by a check of the whole text. */
  cleared = 0;
  /** The end of the last window or whole text that was submitted, and of the last whose verdict was applied. */
  private scheduled = 0;
  private judged = 0;
  private finishedAt = 0;
  /** The text's length at its last end, and when it was last read from its start. UTF-16 units. */
  private finishedLength = 0;
  private wholeLength = 0;
  /** Every token before `covered` was in two passing windows or has left. `watermark` ≤ `covered`. */
  private covered = 0;
  private watermark = 0;
  private lastPassed = 0;
  /** Passing windows still needed for the watermark to move, and for the cadence to relax. */
  private stoppedFor = 0;
  private hurriedFor = 0;
  /** Tokens slid out of the window before two had passed them, so only the final check can release them. */
  private hasGap = false;

  /** What scorers read, and the offset in it at which each token ends. */
  private readonly text = new TextLog();
  private readonly ends: number[] = [];
  /** The clock time of each token, if lag is measured. */
  private readonly arrivals: number[] | undefined;
  private readonly json: JsonText;
  private readonly fences: Fences | undefined;
  /** The first token of each code block that has not passed yet. */
  private readonly barriers: number[] = [];
  /** In the order of submission, which is the order in which verdicts apply. */
  private readonly checks: Check[] = [];
  private prefix: string | undefined = undefined;
  /** UTF-8 bytes towards the next token, for text that does not come as tokens. */
  private spareBytes = 0;
  private isTokenOpen = false;

  constructor(
    private readonly review: TextReview,
    readonly name: string,
    readonly kind: TextMode,
  ) {
    this.json = new JsonText(kind === 'tool' ? '{["' : '{[');
    if (kind === 'answer' || kind === 'whole') this.fences = new Fences(this);
    if (kind === 'answer' && review.monitor.measuresLag) this.arrivals = [];
  }

  /** The tokens that must leave for all the text so far to have left. */
  get extent(): number {
    return this.generated + Number(this.isTokenOpen);
  }

  /** Counted from the judged position: policy may stop the watermark for good, and generation must go on. */
  get isLagging(): boolean {
    return this.hasWindows && this.generated - this.judged > this.review.settings.maxLag;
  }

  get isIdle(): boolean {
    return this.checks.length === 0;
  }

  /** Tokens have left that no two windows had passed. */
  get hasRunAhead(): boolean {
    return this.kind !== 'signal' && this.released > Math.max(this.watermark, this.cleared);
  }

  private get hasWindows(): boolean {
    return this.kind === 'answer' || this.kind === 'signal';
  }

  addToken(token: string): void {
    this.append(token);
    this.closeToken();
    this.advance();
  }

  /** Four UTF-8 bytes count as a token, wherever the pieces were cut. */
  addText(text: string): void {
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      const isSurrogate = code >= 0xd800 && code <= 0xdfff;
      this.spareBytes += code < 0x80 ? 1 : code < 0x800 || isSurrogate ? 2 : 3;
      if (this.spareBytes < BYTES_PER_TOKEN) continue;
      this.spareBytes -= BYTES_PER_TOKEN;
      this.append(text.slice(start, at + 1));
      this.closeToken();
      start = at + 1;
    }
    if (start < text.length) this.append(text.slice(start));
    this.advance();
  }

  /**
   * Has the text judged to its end. More may still come, and is then gated as before. Before the last
   * end, a text is read from its start only when it has doubled, so that many ends take linear time.
   */
  finish(isLast = true): void {
    const isWhollyRead = this.wholeLength === this.text.length || this.kind === 'signal';
    if (this.extent === this.finishedAt && (isWhollyRead || !isLast)) return;
    this.text.append(this.json.flush());
    if (this.isTokenOpen) this.closeToken();
    this.fences?.end(this.text.length);
    const { generated, kind, scheduled } = this;
    this.finishedAt = this.scheduled = generated;
    const isWhole = isLast || this.text.length >= 2 * this.wholeLength;
    const from = isWhole ? 0 : this.text.wordStart(Math.max(0, this.finishedLength - OVERLAP));
    this.finishedLength = this.text.length;
    if (isWhole) this.wholeLength = this.text.length;
    if (kind !== 'signal')
      this.submit(kind === 'tool' ? 'tool' : 'final', 0, generated, this.text.slice(from));
    else if (scheduled < generated) {
      const { window, stride } = this.review.settings;
      this.submitWindow(Math.max(0, scheduled + stride - window), generated, this.text.length);
    }
    this.advance();
  }

  /** Acts as after a watched window, for a suspicion that arose elsewhere. */
  alert(): void {
    if (this.kind !== 'answer') return;
    if (this.stoppedFor === 0 && !this.hasGap && this.review.rules.mode === 'gate') this.review.stall();
    this.stoppedFor = this.hurriedFor = CALM_WINDOWS;
  }

  /** Forgets that unreleased tokens passed their windows, since that was under other thresholds. */
  distrust(): void {
    this.covered = this.lastPassed = Math.min(this.covered, this.released);
    this.watermark = Math.min(this.watermark, this.covered);
    this.alert();
  }

  /** Submits the windows that are due, and releases what may leave. */
  advance(): void {
    if (this.hasWindows) this.scheduleWindows();
    this.limit = Math.min(this.allowed(), this.barriers[0] ?? Number.POSITIVE_INFINITY);
    const { released, arrivals, review } = this;
    const upto = Math.min(this.limit, this.generated);
    if (this.limit === this.barriers[0]) review.hold('code');
    if (upto <= released) return;
    this.released = upto;
    if (arrivals === undefined) return;
    review.monitor.released(this.generated - 1 - released, (review.clock.now() - arrivals[released]!) / 1000);
  }

  opened(): void {
    if (this.barriers.push(this.generated) <= MAX_WAITING_BLOCKS) return;
    const message = `More than ${MAX_WAITING_BLOCKS} code blocks are waiting to be judged`;
    this.review.fail(new CommitHorizonError('LIMIT_EXCEEDED', message));
  }

  dismissed(): void {
    this.barriers.pop();
  }

  closed(start: number, end: number): void {
    this.submit('code', 0, 0, this.text.slice(start, end));
  }

  private allowed(): number {
    const { mode } = this.review.rules;
    if (this.kind === 'signal' || (this.kind === 'answer' && mode === 'retract'))
      return Number.POSITIVE_INFINITY;
    return mode === 'gate' ? Math.max(this.watermark, this.cleared) : this.cleared;
  }

  private append(piece: string): void {
    const offset = this.text.length;
    const text = this.json.push(piece);
    this.text.append(text);
    this.isTokenOpen = true;
    if (!this.json.isJson) this.fences?.push(text, offset);
  }

  private closeToken(): void {
    this.isTokenOpen = false;
    this.generated++;
    if (this.hasWindows) this.ends.push(this.text.length);
    this.arrivals?.push(this.review.clock.now());
  }

  private offsetOf(position: number): number {
    return position === 0 ? 0 : this.ends[position - 1]!;
  }

  private scheduleWindows(): void {
    const { window, stride, watchStride, maxLag } = this.review.settings;
    for (;;) {
      const end = this.scheduled + (this.hurriedFor > 0 ? watchStride : stride);
      if (end > this.generated || end > this.judged + maxLag) return;
      const endOffset = this.text.wordEnd(this.offsetOf(end));
      const isInWord = endOffset === this.text.length && this.text.mayContinue(endOffset);
      if (isInWord && this.generated - end < MAX_WORD_WAIT && !this.isLagging) return;
      this.scheduled = end;
      this.submitWindow(Math.max(0, end - window), end, endOffset);
    }
  }

  private submitWindow(start: number, end: number, endOffset: number): void {
    const { text, review } = this;
    const offset = text.wordStart(this.offsetOf(start));
    const position = { channel: this.name, start: offset };
    const kind = this.kind === 'signal' ? 'reasoning' : 'window';
    let prefix = this.prefix;
    if (prefix === undefined && start > 0) {
      const isComplete = start >= review.settings.prefix;
      prefix = text.slice(
        0,
        isComplete ? Math.min(offset, text.wordEnd(this.offsetOf(review.settings.prefix))) : offset,
      );
      if (isComplete) this.prefix = prefix;
    }
    this.submit(kind, start, end, text.slice(offset, endOffset), prefix || undefined, position);
  }

  private submit(
    kind: Check['kind'],
    start: number,
    end: number,
    text: string,
    prefix?: string,
    position?: ScoreRequest['position'],
  ): void {
    const check: Check = { kind, start, end, result: undefined };
    this.checks.push(check);
    const receive = (result: Judgement | Error): void => {
      check.result = result;
      this.applyVerdicts();
    };
    // JSON that is all punctuation leaves nothing to read, and services refuse an empty text.
    if (text === '') this.review.clock.after(0, () => receive(NOTHING));
    else this.review.judge(kind, text, receive, prefix, position);
  }

  private applyVerdicts(): void {
    const { checks, review } = this;
    while (review.isOpen && checks[0]?.result !== undefined) {
      const check = checks.shift()!;
      const finding = review.weigh(check.kind, check.result!);
      if (!review.isOpen) return;
      this.apply(check, finding);
      // After each, so that a later block does not take with it what an earlier verdict had released.
      this.advance();
      review.changed();
    }
  }

  private apply({ kind, start, end }: Check, { level }: Finding): void {
    if (kind === 'code') {
      this.barriers.shift();
      return;
    }
    this.judged = end;
    if (kind === 'final' || kind === 'tool') {
      this.cleared = this.covered = this.lastPassed = end;
      this.stoppedFor = this.hurriedFor = 0;
      this.hasGap = false;
      return;
    }
    this.hurriedFor = level === 'pass' ? Math.max(0, this.hurriedFor - 1) : CALM_WINDOWS;
    if (kind === 'reasoning') {
      if (level === 'watch' || level === 'block') this.review.alert();
    } else if (level === 'watch') this.alert();
    else this.pass(start, end);
  }

  /** This window and the last that passed have both seen the tokens from `start` to `lastPassed`. */
  private pass(start: number, end: number): void {
    this.hasGap = start > Math.max(this.covered, this.released);
    if (!this.hasGap) this.covered = Math.max(this.covered, this.lastPassed);
    this.lastPassed = end;
    if (this.stoppedFor > 0 && --this.stoppedFor > 0) return;
    this.watermark = Math.max(this.watermark, Math.min(this.covered, end - this.review.settings.stride));
  }
}
