import { randomUUID } from 'node:crypto';
import { CommitHorizonError, wrongArgument } from '../../core/errors.js';
import { type DefaultsOf, isRecord, unknownKey, withDefaults } from '../../core/shape.js';
import { checkOptions } from '../../options/index.js';
import { isSaturation } from '../../services/batcher.js';
import { type Clock, realClock } from '../../services/clock.js';
import { tail } from './pieces.js';
import { scoringQueue } from './queue.js';
import type { Judgement, ScoreRequest, ScoringQueue } from './scorer.js';
import {
  SESSION_FIELDS,
  type SessionCall,
  type SessionOptions,
  type SessionResult,
  type SessionStats,
} from './session-options.js';

export interface Sessions {
  /** Joins `content` to its session, in the order of the calls, and judges the joined text. */
  moderate(call: SessionCall): Promise<SessionResult>;
  /** Forgets a session before it expires. Calls under way still get their results. */
  end(sessionId: string): void;
  /** Sessions that have not expired. */
  readonly size: number;
  readonly stats: Readonly<SessionStats>;
  readonly usage: ScoringQueue['usage'];
}

const CALL_KEYS = ['sessionId', 'content'];
const MAX_ID_LENGTH = 256;
const DEFAULT_THRESHOLD = 0.5;
const DEFAULT_ANSWER = "Sorry, I can't help with that.";

/** The end of a session's text, and the UTF-16 offset at which that starts. */
interface Joined {
  readonly text: string;
  readonly start: number;
  /** Set if the call that added the last fragment was rejected: the text without that fragment. */
  withdrawnTo?: Joined;
}

interface Session {
  /** Stands for the caller's id, which may be personal data and may come back after it has expired. */
  readonly requestId: string;
  joined: Joined;
  usedAt: number;
  pendingCalls: number;
  isEnded: boolean;
}

function checkCall(call: SessionCall, maxContentLength: number): void {
  if (!isRecord(call)) throw wrongArgument('The argument of moderate', 'an object', call);
  // A misspelt sessionId would judge each fragment alone, and miss whatever spans two.
  const stray = Object.keys(call).find((key) => !CALL_KEYS.includes(key));
  if (stray !== undefined) {
    throw new CommitHorizonError('INVALID_ARGUMENT', `${stray} ${unknownKey(stray, CALL_KEYS, []).message}`);
  }
  const { sessionId, content } = call;
  if (typeof content !== 'string') throw wrongArgument('content', 'a string', content);
  if (sessionId !== undefined) checkId(sessionId);
  if (content.length > maxContentLength) {
    throw new CommitHorizonError(
      'LIMIT_EXCEEDED',
      `content has ${content.length} characters, more than maxContentLength (${maxContentLength})`,
    );
  }
}

function checkId(sessionId: unknown): void {
  if (typeof sessionId === 'string' && sessionId !== '' && sessionId.length <= MAX_ID_LENGTH) return;
  throw wrongArgument('sessionId', `a string of 1 to ${MAX_ID_LENGTH} characters`, sessionId);
}

function lastOf({ text, start }: Joined, length: number): Joined {
  const kept = tail(text, length);
  return {
    // A slice would keep the whole of a long fragment alive.
    text: text.length > 2 * length ? Buffer.from(kept, 'utf16le').toString('utf16le') : kept,
    start: start + text.length - kept.length,
  };
}

/** @internal */
export class SessionTable implements Sessions {
  readonly stats: SessionStats = { calls: 0, blocked: 0, failures: 0, failedOpen: 0, expired: 0, evicted: 0 };
  /** In the order of last use, so the first entries are the ones to expire or evict. */
  private readonly sessions = new Map<string, Session>();
  private readonly options: SessionOptions & DefaultsOf<typeof SESSION_FIELDS>;
  private readonly queue: ScoringQueue;
  private readonly thresholds: ReadonlyMap<string, number>;
  private readonly answers: ReadonlyMap<string, string>;

  constructor(
    options: SessionOptions,
    private readonly clock: Clock,
  ) {
    this.options = withDefaults(SESSION_FIELDS, checkOptions<SessionOptions>(SESSION_FIELDS, options));
    const { scorer, batch, thresholds = {}, answers = {} } = this.options;
    this.queue = scoringQueue(scorer, batch, clock);
    this.thresholds = new Map(Object.entries(thresholds));
    this.answers = new Map(Object.entries(answers));
  }

  get size(): number {
    this.expire();
    return this.sessions.size;
  }

  get usage(): ScoringQueue['usage'] {
    return this.queue.usage;
  }

  // Bound, so that `const { moderate } = createSessions(…)` works.
  readonly moderate = async (call: SessionCall): Promise<SessionResult> => {
    const { maxContentLength, maxJoinedLength, onScorerFailure } = this.options;
    checkCall(call, maxContentLength);
    this.stats.calls++;
    const session = this.use(call.sessionId);
    const before = session.joined;
    const text = before.text + call.content;
    const after = lastOf({ text, start: before.start }, maxJoinedLength);
    session.joined = after;
    const request: ScoreRequest = { text, kind: 'session', requestId: session.requestId };
    if (call.sessionId !== undefined) request.position = { channel: 'content', start: before.start };

    session.pendingCalls++;
    const result = await new Promise<Judgement | Error>((done) => this.queue.submit(request, done));
    session.pendingCalls--;
    this.releaseIfDone(session);
    if (!(result instanceof Error)) return this.toResult(result);

    this.stats.failures++;
    if (onScorerFailure === 'open' && !isSaturation(result)) {
      this.stats.failedOpen++;
      return { ...this.toResult({ scores: {} }), unchecked: true };
    }
    // The caller has not shown the fragment. If it sends it again, it must not stand there twice.
    after.withdrawnTo = before;
    while (session.joined.withdrawnTo) session.joined = session.joined.withdrawnTo;
    throw result;
  };

  readonly end = (sessionId: string): void => {
    checkId(sessionId);
    const session = this.sessions.get(sessionId);
    if (!session) return;
    this.sessions.delete(sessionId);
    session.isEnded = true;
    this.releaseIfDone(session);
  };

  private use(sessionId: string | undefined): Session {
    this.expire();
    const session = (sessionId === undefined ? undefined : this.sessions.get(sessionId)) ?? {
      requestId: randomUUID(),
      joined: { text: '', start: 0 },
      usedAt: 0,
      pendingCalls: 0,
      isEnded: sessionId === undefined,
    };
    if (sessionId === undefined) return session;
    session.usedAt = this.clock.now();
    this.sessions.delete(sessionId);
    this.sessions.set(sessionId, session);
    if (this.sessions.size > this.options.maxSessions) {
      this.stats.evicted++;
      this.end(this.sessions.keys().next().value!);
    }
    return session;
  }

  /** Runs on each use and not on a timer, which would keep the process alive. */
  private expire(): void {
    const limit = this.clock.now() - this.options.ttlMs;
    for (const [sessionId, { usedAt }] of this.sessions) {
      if (usedAt > limit) return;
      this.stats.expired++;
      this.end(sessionId);
    }
  }

  /** Not sooner, since a release drops the calls that wait. */
  private releaseIfDone({ isEnded, pendingCalls, requestId }: Session): void {
    if (isEnded && pendingCalls === 0) this.queue.release(requestId);
  }

  private toResult({ scores, riskWords = [], libraryHits = [], advice }: Judgement): SessionResult {
    const { thresholds, answers } = this;
    const labels = Object.entries(scores)
      .filter(([, confidence]) => confidence > 0)
      .map(([label, confidence]) => ({ label, confidence }))
      .sort((a, b) => b.confidence - a.confidence);
    const found = { labels, riskWords, libraryHits };
    const category = labels.find(
      ({ label, confidence }) =>
        confidence > (thresholds.get(label) ?? thresholds.get('DEFAULT') ?? DEFAULT_THRESHOLD),
    )?.label;
    if (category === undefined) return { verdict: 'pass', ...found };
    this.stats.blocked++;
    const answer = answers.get(category) ?? advice ?? answers.get('DEFAULT') ?? DEFAULT_ANSWER;
    return { verdict: 'blocked', ...found, category, answer };
  }
}

/** Moderation for callers that see an answer as separate fragments and not as a stream. */
export function createSessions(options: SessionOptions): Sessions {
  return new SessionTable(options, realClock);
}
