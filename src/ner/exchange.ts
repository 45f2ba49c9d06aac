// The model is asynchronous, and the redactors are not. So each input is read twice. A scout, which is the same
// redactor with no callbacks, goes first and notes what it would ask the model. Once that is answered, the real one
// gets the input, and finds each answer waiting. For that, no question may depend on an earlier answer.

import { performance } from 'node:perf_hooks';
import { CommitHorizonError } from '../core/errors.js';
import type { Stage } from '../core/stage.js';
import { inSlices, type Signal, type Work } from '../core/work.js';
import type { NameSource } from '../detect/names.js';
import type { Observer } from '../stream/observer.js';
import { type Answer, judgeOf } from './judge.js';
import { KnownNames } from './known-names.js';
import { Lookahead } from './lookahead.js';
import type { Ner } from './model.js';
import { Questions, Round } from './questions.js';
import { openReader } from './reader.js';

/** Another reading of a model's answers. In it, every place counts, also a country or a large city alone. */
export type NamesView = (answer: Answer) => Answer;

export interface NamesOptions {
  view?: NamesView | undefined;
  /** Those of earlier exchanges on the same socket. */
  known?: KnownNames | undefined;
  /** The model has read this text among its neighbours, so no part of it is read alone. */
  readText?: string | undefined;
}

/** One request and its response, as a model reads them. */
export class NamesExchange {
  readonly questions: Questions;
  readonly known: KnownNames;
  /** For the real redactor. */
  readonly source: NameSource;
  readonly scout: NameSource;
  /** A scout that has the answers. It reports nothing, but makes the names in them known. */
  private readonly learner: NameSource;
  private asking = new Round();
  private answered = new Round();

  constructor(ner: Ner, { view, known = new KnownNames(), readText }: NamesOptions = {}) {
    const isRead = (text: string): boolean => readText?.includes(text) === true;
    const answerTo = (text: string): Answer =>
      isRead(text) ? [] : (view?.(this.answerTo(text)) ?? this.answerTo(text));
    const note = (text: string): Answer => {
      // A scout that pauses may hear of a failure before it has asked all.
      if (this.asking.failure === undefined && !isRead(text)) this.questions.ask(text, this.asking);
      return [];
    };
    this.known = known;
    this.questions = new Questions(judgeOf(ner));
    this.scout = {
      isScout: true,
      open: (...rest) => openReader({ ask: note }, ...rest),
      hiddenIn: (name) => name,
    };
    this.source = {
      isScout: false,
      open: (...rest) => openReader({ ask: answerTo, known, hasAllPlaces: view !== undefined }, ...rest),
      hiddenIn: (name) => known.hiddenIn(name),
    };
    this.learner = {
      ...this.scout,
      open: (policy, report, label) =>
        this.source.open(policy, (segment) => report({ ...segment, findings: [] }), label),
    };
  }

  /** Runs `work` as a scout, and again when the model has answered. `observer` is told of the wait. */
  async whole<Result>(
    work: (names: NameSource) => Work<Result>,
    observer: Observer | undefined,
    signal?: Signal,
  ): Promise<Result> {
    const round = await inSlices(this.collecting(work(this.scout)), signal);
    if (round.missing > 0) {
      const since = performance.now();
      await new Promise<void>((resolve) => {
        round.onAnswered = resolve;
      });
      observer?.held?.((performance.now() - since) / 1000);
    }
    this.answered = round;
    try {
      return await inSlices(work(this.source), signal);
    } finally {
      this.answered = new Round();
    }
  }

  /** As `whole`, for what has no earlier and later: a name in any of its texts is found in all of them. */
  unordered<Result>(
    work: (names: NameSource) => Work<Result>,
    observer: Observer | undefined,
    signal?: Signal,
  ): Promise<Result> {
    return this.whole((names) => (names.isScout ? work(names) : this.learningFirst(work)), observer, signal);
  }

  /** Puts `scout`, which reads with `this.scout`, before a stage that reads with `this.source`. */
  lookahead<Chunk extends string | Uint8Array>(
    scout: Stage<Chunk>,
    next: Stage<Chunk>,
    observer: Observer | undefined,
  ): Stage<Chunk> {
    return new Lookahead(this, scout, next, (milliseconds) => observer?.held?.(milliseconds / 1000));
  }

  use(round: Round): void {
    this.answered = round;
  }

  startRound(): Round {
    this.asking = new Round();
    return this.asking;
  }

  private *learningFirst<Result>(work: (names: NameSource) => Work<Result>): Work<Result> {
    const hasNames = [...this.answered.answers.values()].some(({ length }) => length > 0);
    if (hasNames) yield* this.collecting(work(this.learner));
    return yield* work(this.source);
  }

  private *collecting(work: Work<unknown>): Work<Round> {
    const round = this.startRound();
    try {
      yield* work;
    } catch {
      // The real redactor meets the same fault, and reports it.
    } finally {
      this.asking = new Round();
    }
    return round;
  }

  private answerTo(text: string): Answer {
    const { answers, failure } = this.answered;
    const answer = answers.get(text) ?? this.questions.cached(text);
    if (answer !== undefined) return answer;
    throw failure ?? new CommitHorizonError('INTERNAL', 'A text reached the redactor before the model');
  }
}
