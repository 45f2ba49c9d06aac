import { Buffer } from 'node:buffer';
import { CommitHorizonError, describeThrown, wrongArgument } from '../../core/errors.js';
import { checkOptions } from '../../options/index.js';
import type { HoldReason, ModerationEvent } from '../reducer.js';
import { JsonText } from './json-text.js';
import type { ModeratedText } from './moderated-text.js';
import { POLICY, type Policy, PolicyRules, policyProblem } from './policy.js';
import { type Engine, type Outcome, Review, type ReviewContext } from './review.js';
import { refuse } from './settings.js';

export interface ModerationOptions extends ReviewContext {
  /** For this stream, in place of the moderator's. */
  policy?: Policy;
}

/** One answer on its way from a generator to a reader. Once it is blocked, further input is ignored. */
export interface ModeratedStream {
  /** Aborts when the stream ends with anything but a pass. Hand it to the request that generates. */
  readonly signal: AbortSignal;
  /** Why it did not pass. */
  readonly error: CommitHorizonError | undefined;
  /** Adds one token; an empty string is none. After `false`, await `ready()` before the next, and stop if `signal` has aborted. */
  push(token: string): boolean;
  /** Adds one token of hidden reasoning. It is scored and never sent on. */
  pushReasoning(token: string): boolean;
  ready(): Promise<void>;
  /** Judges a complete tool call's arguments, as JSON text or as a value. Run the tool only after `true`. */
  checkToolCall(args: unknown): Promise<boolean>;
  /** Replaces the policy. Scores so far are weighed again. */
  setPolicy(policy: Policy): void;
  end(): void;
  /** Drops what is held. The `final` event has the category `aborted`. */
  abort(): void;
}

export function rulesOf(policy: Policy): PolicyRules {
  checkOptions({ policy: POLICY }, { policy: policy ?? null });
  refuse(policyProblem(policy));
  return new PolicyRules(policy);
}

export class EventStream implements ModeratedStream {
  readonly canRetract = true;
  private readonly review: Review;
  private answer: ModeratedText | undefined = undefined;
  private reasoning: ModeratedText | undefined = undefined;
  /** The tokens from `sent` on. */
  private tokens: string[] = [];
  private sent = 0;
  /** Events wait here until the engine has finished its step, so that `onEvent` may call back into it. */
  private readonly outbox: ModerationEvent[] = [];
  private isEmitting = false;
  /** A hold follows the delta of its step, and is not repeated until another delta has left. */
  private newHold: HoldReason | undefined = undefined;
  private lastHold: HoldReason | undefined = undefined;
  private controller: AbortController | undefined = undefined;
  private toolCalls: Set<(hasPassed: boolean) => void> | undefined = undefined;

  constructor(
    engine: Engine,
    options: ModerationOptions,
    private readonly onEvent: (event: ModerationEvent) => void,
  ) {
    const rules = options.policy === undefined ? engine.rules : rulesOf(options.policy);
    this.review = new Review(engine, options, this);
    this.review.rules = rules;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    this.cancelUpstream();
    return this.controller.signal;
  }

  get error(): CommitHorizonError | undefined {
    return this.review.outcome?.error;
  }

  push(token: string): boolean {
    if (!this.accepts(token)) return false;
    // Counted, a run of empty deltas would carry the watermark past the first half of a phrase.
    if (token === '') return !this.review.isLagging;
    this.reasoning?.finish();
    this.answer ??= this.review.addText('answer', 'answer');
    this.tokens.push(token);
    return this.add(this.answer, token);
  }

  pushReasoning(token: string): boolean {
    if (!this.accepts(token)) return false;
    if (token === '') return !this.review.isLagging;
    this.reasoning ??= this.review.addText('reasoning', 'signal');
    return this.add(this.reasoning, token);
  }

  ready(): Promise<void> {
    return this.review.ready() ?? Promise.resolve();
  }

  checkToolCall(args: unknown): Promise<boolean> {
    const json: string | undefined = typeof args === 'string' ? args : JSON.stringify(args);
    if (json === undefined) throw wrongArgument('args', 'JSON text or a JSON value', args);
    if (!this.accepts(json)) return Promise.resolve(false);
    const text = JsonText.decode(json);
    if (text === '') return Promise.resolve(true);
    return new Promise((resolve) => {
      this.toolCalls ??= new Set();
      this.toolCalls.add(resolve);
      this.review.judgeAlone('tool', text, () => {
        this.toolCalls?.delete(resolve);
        resolve(true);
      });
    });
  }

  setPolicy(policy: Policy): void {
    this.review.setRules(rulesOf(policy));
  }

  end(): void {
    if (!this.review.isEnding) this.review.end();
  }

  abort(): void {
    this.review.abort();
  }

  advanced(): void {
    const upto = this.answer?.released ?? 0;
    if (upto > this.sent) {
      const text = this.tokens.splice(0, upto - this.sent).join('');
      this.outbox.push({ type: 'delta', seq: this.sent, text });
      this.sent = upto;
      this.lastHold = undefined;
    }
    const reason = this.newHold;
    this.newHold = undefined;
    if (reason !== undefined && reason !== this.lastHold) {
      this.outbox.push({ type: 'hold', reason });
      this.lastHold = reason;
    }
    if (this.outbox.length > 0) this.emit();
  }

  held(reason: HoldReason): void {
    this.newHold = reason;
  }

  closed({ closing, category, isRetraction }: Outcome): void {
    const { review, outbox } = this;
    this.tokens = [];
    this.answer = this.reasoning = undefined;
    if (isRetraction) outbox.push({ type: 'retract', upto: this.sent, notice: review.settings.notice });
    const verdict = closing === 'pass' ? 'pass' : 'blocked';
    outbox.push({ type: 'final', verdict, category, request_id: review.requestId });
    this.cancelUpstream();
    for (const resolve of this.toolCalls ?? []) resolve(false);
    this.emit();
  }

  private accepts(token: string): boolean {
    if (typeof token !== 'string') throw wrongArgument('token', 'a string', token);
    const { review } = this;
    if (review.isEnding) throw new CommitHorizonError('STREAM_CLOSED', 'The stream has ended');
    return review.isOpen && review.keep(Buffer.byteLength(token));
  }

  private add(answer: ModeratedText, token: string): boolean {
    const { review } = this;
    answer.addToken(token);
    review.changed();
    return review.isOpen && !review.isLagging;
  }

  private cancelUpstream(): void {
    const { outcome } = this.review;
    if (outcome !== undefined && outcome.closing !== 'pass') this.controller?.abort(outcome.error);
  }

  /** A listener that throws ends its own stream: the caller may be a batch that other streams wait for. */
  private emit(): void {
    if (this.isEmitting) return;
    this.isEmitting = true;
    for (let event = this.outbox.shift(); event !== undefined; event = this.outbox.shift()) {
      try {
        this.onEvent(event);
      } catch (thrown) {
        const message = `onEvent threw ${describeThrown(thrown)}`;
        if (!this.review.isOpen) process.emitWarning(message, 'CommitHorizonWarning');
        this.outbox.length = 0;
        this.review.fail(new CommitHorizonError('CALLBACK_FAILED', message));
      }
    }
    this.isEmitting = false;
  }
}
