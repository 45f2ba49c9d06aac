// One model as all exchanges share it: its batcher, and the answers that it has given.

import { hash, randomBytes } from 'node:crypto';
import { CommitHorizonError } from '../core/errors.js';
import { RecentMap } from '../core/recent-map.js';
import type { Finding } from '../detect/types.js';
import { batchSettings } from '../services/batch-options.js';
import { Batcher, isSaturation } from '../services/batcher.js';
import { realClock } from '../services/clock.js';
import { ServiceFailure, type ServiceName } from '../services/failure.js';
import { modelCalled } from './failure.js';
import type { Ner } from './model.js';

/** The cache has two generations of this many answers. That is about 10 MB of prose each. */
const GENERATION = 100_000;
/** The most texts that one exchange has in the batcher, so that a long request does not hold up the streams. */
const MAX_SHARE = 32;
const NONE: readonly Finding[] = [];
const ENTITY = /^[A-Za-z][\w-]{0,63}$/;

export type Answer = readonly Finding[];

interface Question {
  text: string;
  requestId: string;
}

const splitsPair = (text: string, at: number): boolean => at > 0 && text.codePointAt(at - 1)! > 0xffff;

function problemWith(answer: unknown, { text }: Question): string | undefined {
  if (!Array.isArray(answer)) return 'no list of findings for a text';
  if (answer.length > 4 * text.length) return 'more findings than a text can have';
  for (const found of answer) {
    const { entity, start, end, score } = Object(found) as Finding;
    if (typeof entity !== 'string' || !ENTITY.test(entity)) return 'a finding with no entity name';
    if (!(typeof score === 'number' && score >= 0 && score <= 1)) return 'a score that is not from 0 to 1';
    const isInside =
      Number.isInteger(start) && Number.isInteger(end) && start >= 0 && start < end && end <= text.length;
    if (!isInside || splitsPair(text, start) || splitsPair(text, end))
      return "offsets that are not the text's, in UTF-16 units";
  }
  return undefined;
}

export class Judge {
  readonly share: number;
  private readonly named: ServiceName;
  private readonly batcher: Batcher<Question, Answer>;
  /** The cache holds no text, and nothing by which a guess at one could be checked. */
  private readonly secret = randomBytes(24).toString('base64');
  private readonly cache = new RecentMap<Answer>(GENERATION);

  constructor(ner: Ner) {
    const named = modelCalled(ner.name);
    const settings = batchSettings(ner.batching);
    const call = async (questions: readonly Question[], signal: AbortSignal): Promise<unknown> => {
      try {
        return await ner.find(
          questions.map(({ text }) => text),
          signal,
        );
      } catch (thrown) {
        const isOwn = thrown instanceof CommitHorizonError && thrown.code === 'NER_FAILED';
        throw isOwn && !(thrown instanceof ServiceFailure)
          ? named.failure(`failed: ${thrown.message}`, 'busy')
          : thrown;
      }
    };
    const bytesOf = ({ text }: Question): number => Buffer.byteLength(text);
    this.named = named;
    this.batcher = new Batcher(
      { ...named, answers: 'lists of findings', call, problemWith, bytesOf },
      settings,
      realClock,
    );
    this.share = Math.min(MAX_SHARE, settings.maxBatchSize * settings.concurrency);
  }

  /** Scopes share no answers, so one tenant cannot time what another has sent. */
  keyOf(scope: string, text: string): string {
    // An HMAC object costs several times as much, and a cut digest cannot be extended.
    const keyed = Buffer.from(`${this.secret}${scope.length}:${scope}${text}`, 'utf16le');
    return hash('sha256', keyed, 'base64').slice(0, 22);
  }

  cached(key: string): Answer | undefined {
    return this.cache.get(key);
  }

  /** Calls `done` once, never before returning, unless the id is released first. */
  ask(
    requestId: string,
    text: string,
    key: string,
    done: (result: Answer | CommitHorizonError) => void,
  ): void {
    this.batcher.submit({ text, requestId }, (result) => {
      if (result instanceof Error) return done(this.withRemedy(result));
      const answer =
        result.length === 0
          ? NONE
          : result.map(({ entity, start, end, score }) => ({ entity, start, end, score }));
      this.cache.set(key, answer);
      done(answer);
    });
  }

  release(requestId: string): void {
    this.batcher.release(requestId);
  }

  /** A full queue gets this code too: a route in `allowUnscanned` would pass what exceeds a limit. */
  private withRemedy(error: Error): CommitHorizonError {
    const { message } = error;
    const remedy = isSaturation(error)
      ? 'Add replicas or threads, or raise batching.maxQueued'
      : / did not answer within /.test(message)
        ? 'Check its load, or raise batching.timeoutMs'
        : message.startsWith(`${this.named.subject} gave `)
          ? 'Its find() must give a list of { entity, start, end, score } for each text'
          : message.endsWith('.')
            ? undefined
            : 'Check that it is running and set up right';
    return new CommitHorizonError('NER_FAILED', remedy ? `${message}. ${remedy}` : message);
  }
}

const judges = new WeakMap<Ner, Judge>();

export function judgeOf(ner: Ner): Judge {
  if (!judges.has(ner)) judges.set(ner, new Judge(ner));
  return judges.get(ner)!;
}
