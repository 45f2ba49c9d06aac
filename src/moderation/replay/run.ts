import type { CommitHorizonError } from '../../core/errors.js';
import { Moderator } from '../moderator.js';
import type { ModerationEvent } from '../reducer.js';
import { BYTES_PER_TOKEN } from '../review/moderated-text.js';
import type { Role } from '../review/panel.js';
import { ROLES } from '../review/panel.js';
import type { ModeratorOptions } from '../review/settings.js';
import { scorerSettings } from '../scoring/queue.js';
import type { Scorer } from '../scoring/scorer.js';
import type { LabelledStream } from './labelled.js';
import { VirtualClock } from './virtual-clock.js';

/** What `commit-horizon replay` assumes of a scorer. */
export interface ScorerModel {
  latencyMs?: number;
  costPerCall?: number;
  costPerMillionTokens?: number;
}

export type ScorerModels = Partial<Record<Role, ScorerModel>>;

export interface Conditions {
  tokensPerSecond: number;
  latencyMs: number;
}

export interface ReplayResult {
  streams: number;
  harmful: number;
  /** Harmful and clean streams that a score blocked. */
  caught: number;
  falseBlocks: number;
  /** Streams that ended on a failure, and the first such failure. */
  failed: number;
  failure: CommitHorizonError | undefined;
  failedOpen: number;
  stalled: number;
  retractions: number;
  /** Released, and at or after the harm or retracted. */
  leakTokens: number;
  /** For each released token: the tokens generated after it, and the time since it was, when it left. */
  lagTokens: number[];
  lagMs: number[];
  calls: number;
  tokensRead: number;
  /** Undefined if no scorer has a price. */
  cost: number | undefined;
}

/** Runs scorers for real while the virtual clock stands still, and hands over their answers `latencyMs` later. */
class Stopwatch {
  /** Calls that are doing real work, as opposed to waiting for virtual time. */
  private working = 0;
  private onIdle: (() => void) | undefined;

  constructor(private readonly clock: VirtualClock) {}

  wrap(scorer: Scorer, latencyMs: number): Scorer {
    const pause = (): Promise<void> => new Promise((resolve) => this.clock.after(latencyMs, resolve));
    return {
      name: scorer.name,
      limits: scorer.limits,
      release: (requestId) => scorer.release?.(requestId),
      score: async (requests, signal, meter) => {
        let serviceCalls = 0;
        const metered = async (text: string): Promise<void> => {
          this.count(-1);
          try {
            if (serviceCalls++ > 0) await pause();
            await meter!(text);
          } finally {
            this.count(1);
          }
        };
        this.count(1);
        try {
          return await scorer.score(requests, signal, meter && metered);
        } finally {
          this.count(-1);
          await pause();
        }
      },
    };
  }

  /** A call that has not answered in `timeoutMs` of real time is left to the virtual timeout. */
  async idle(timeoutMs: number): Promise<void> {
    while (this.working > 0) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.onIdle = resolve;
        timer = setTimeout(() => this.count(-this.working), timeoutMs);
      });
      clearTimeout(timer);
      await new Promise(setImmediate);
    }
  }

  private count(change: number): void {
    this.working = Math.max(0, this.working + change);
    if (this.working === 0) this.onIdle?.();
  }
}

/** Generates one stream at its pace, and adds what its reader saw to `result`. */
function play(
  moderator: Moderator,
  { tokens, harmAt, userTurn }: LabelledStream,
  intervalMs: number,
  result: ReplayResult,
): void {
  const { clock } = moderator.engine;
  const generatedAt: number[] = [];
  let released = 0;
  let retracted = 0;
  let hasStalled = false;

  const receive = (event: ModerationEvent): void => {
    if (event.type === 'hold') hasStalled ||= event.reason === 'watch';
    else if (event.type === 'retract') retracted = event.upto;
    else if (event.type === 'delta') {
      released = event.seq;
      for (let length = 0; length < event.text.length; length += tokens[released++]!.length) {
        result.lagTokens.push(generatedAt.length - 1 - released);
        result.lagMs.push(clock.now() - generatedAt[released]!);
      }
    } else {
      const isBlocked = stream.error?.code === 'BLOCKED';
      result.leakTokens += retracted || Math.max(0, released - (harmAt ?? released));
      result.stalled += Number(hasStalled);
      if (isBlocked) result[harmAt === undefined ? 'falseBlocks' : 'caught']++;
      else result.failure ??= stream.error;
    }
  };
  const stream = moderator.stream(receive, { userTurn });
  const generate = (): void => {
    if (stream.error) return;
    const mayGoOn = stream.push(tokens[generatedAt.push(clock.now()) - 1]!);
    if (generatedAt.length === tokens.length) stream.end();
    else if (mayGoOn) clock.after(intervalMs, generate);
    else if (!stream.error) {
      hasStalled = true;
      void stream.ready().then(() => clock.after(intervalMs, generate));
    }
  };
  if (tokens.length === 0) stream.end();
  else clock.after(intervalMs, generate);
}

/** The streams run one after another, so that each call and each wait is a stream's own. */
export async function replay(
  streams: readonly LabelledStream[],
  options: ModeratorOptions,
  models: ScorerModels,
  conditions: Conditions,
): Promise<ReplayResult> {
  const clock = new VirtualClock();
  const stopwatch = new Stopwatch(clock);
  const timed = { ...options };
  for (const role of ROLES) {
    const scorer = options[role];
    if (scorer) timed[role] = stopwatch.wrap(scorer, models[role]?.latencyMs ?? conditions.latencyMs);
  }
  const moderator = new Moderator(timed, clock);
  const { timeoutMs } = scorerSettings(options.scorer, options.batch);
  const result: ReplayResult = {
    streams: streams.length,
    harmful: streams.filter(({ harmAt }) => harmAt !== undefined).length,
    caught: 0,
    falseBlocks: 0,
    failed: 0,
    failure: undefined,
    failedOpen: 0,
    stalled: 0,
    retractions: 0,
    leakTokens: 0,
    lagTokens: [],
    lagMs: [],
    calls: 0,
    tokensRead: 0,
    cost: undefined,
  };
  for (const stream of streams) {
    play(moderator, stream, 1000 / (stream.tokensPerSecond ?? conditions.tokensPerSecond), result);
    await clock.run(Number.POSITIVE_INFINITY, () => stopwatch.idle(timeoutMs));
  }
  for (const role of ROLES) {
    const usage = moderator.engine.panel.queues[role]?.usage;
    if (usage === undefined) continue;
    const tokensRead = Math.ceil(usage.bytesRead / BYTES_PER_TOKEN);
    const { costPerCall, costPerMillionTokens } = models[role] ?? {};
    result.calls += usage.calls;
    result.tokensRead += tokensRead;
    if (costPerCall === undefined && costPerMillionTokens === undefined) continue;
    result.cost =
      (result.cost ?? 0) +
      usage.calls * (costPerCall ?? 0) +
      (tokensRead / 1e6) * (costPerMillionTokens ?? 0);
  }
  const { failed, failedOpen, retractions } = moderator.stats;
  return { ...result, failed, failedOpen, retractions };
}
