// What one exchange asks its model, and the answers as they come.

import { randomUUID } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import type { Answer, Judge } from './judge.js';

/** The questions that one step of a scout has raised. */
export class Round {
  readonly answers = new Map<string, Answer>();
  missing = 0;
  /** Why some answers will never come. */
  failure: CommitHorizonError | undefined = undefined;
  /** Called once, when `missing` comes down to 0. */
  onAnswered: (() => void) | undefined = undefined;
}

export class Questions {
  /** A vault's. */
  scope = '';
  private readonly id = randomUUID();
  /** By text: the rounds that wait for its answer. */
  private open = new Map<string, Set<Round>>();
  /** Those that are not in the batcher yet, from `next` on. */
  private unsent: [text: string, key: string][] = [];
  private next = 0;
  private sent = 0;

  constructor(private readonly judge: Judge) {}

  /** The model has enough of this exchange's to go on with. */
  get isFull(): boolean {
    return this.open.size >= 2 * this.judge.share;
  }

  cached(text: string): Answer | undefined {
    return this.judge.cached(this.judge.keyOf(this.scope, text));
  }

  ask(text: string, round: Round): void {
    if (round.answers.has(text) || this.open.get(text)?.has(round)) return;
    if (!this.open.has(text)) {
      const key = this.judge.keyOf(this.scope, text);
      const answer = this.judge.cached(key);
      if (answer !== undefined) {
        round.answers.set(text, answer);
        return;
      }
      this.open.set(text, new Set());
      this.unsent.push([text, key]);
    }
    this.open.get(text)!.add(round);
    round.missing++;
    this.send();
  }

  /** Gives up all that is open. Later questions are asked as usual. */
  cancel(failure = new CommitHorizonError('STREAM_CLOSED', 'The exchange was given up')): void {
    const rounds = new Set([...this.open.values()].flatMap((each) => [...each]));
    this.judge.release(this.id);
    this.open = new Map();
    this.unsent = [];
    this.next = this.sent = 0;
    for (const round of rounds) Object.assign(round, { failure, missing: 0 });
    for (const round of rounds) round.onAnswered?.();
  }

  private send(): void {
    for (; this.sent < this.judge.share && this.next < this.unsent.length; this.sent++) {
      const [text, key] = this.unsent[this.next++]!;
      this.judge.ask(this.id, text, key, (result) => this.receive(text, result));
    }
    if (this.next * 2 < this.unsent.length) return;
    this.unsent = this.unsent.slice(this.next);
    this.next = 0;
  }

  private receive(text: string, result: Answer | CommitHorizonError): void {
    if (result instanceof CommitHorizonError) {
      this.cancel(result);
      return;
    }
    const rounds = this.open.get(text)!;
    this.open.delete(text);
    this.sent--;
    this.send();
    for (const round of rounds) {
      round.answers.set(text, result);
      if (--round.missing === 0) round.onAnswered?.();
    }
  }
}
