import { selectRecognizers } from '../../detect/catalogue.js';
import { DEFAULT_ENTITIES } from '../../detect/options.js';
import type { Span } from '../../detect/types.js';
import { createScanner, type Scanner } from '../../scanner.js';
import type { ScannerOptions } from '../../scanner-options.js';
import { DEFAULT_SETTINGS } from '../../stream/settings.js';
import type { Progress } from '../output.js';
import type { Traffic } from '../recording.js';
import { mask, type SavedRequest, timeMasking } from '../saved-request.js';
import type { Summary } from '../statistics.js';
import { type Cost, hasText, measureCost } from './replay.js';

export const STATISTICS = ['max', 'p99', 'mean'] as const;

export interface Budget {
  bytes: number;
  statistic: (typeof STATISTICS)[number];
}

export interface SetCost extends Cost {
  maxSpan: Span;
}

export interface RecognizerCost extends SetCost {
  entity: string;
}

export interface BudgetPlan extends Budget {
  drop: string[];
  keep: string[];
  /** The option `entities` that keeps them. */
  entities: string[];
  /** Measured with only the kept recognizers. */
  result: SetCost;
}

/** Requests hold nothing back, so what counts is what is masked in them. */
export interface RequestCost {
  files: { name: string; format: string; bytes: number }[];
  findings: number;
  maskMs: Summary;
  /** Those that find anything alone, with the most first. */
  recognizers: { entity: string; findings: number }[];
}

/** The output of `tune --json`. */
export interface Report {
  recordings: { name: string; format: string; frames: number }[];
  textFrames: number;
  toolFrames: number;
  horizon: string;
  tokensPerSecond: number;
  /** Costliest first. */
  recognizers: RecognizerCost[];
  set: SetCost;
  budget?: BudgetPlan;
  requests?: RequestCost;
}

/** Scanners for parts of a config. Operators do not change the hold, and `block` would end a replay. */
export class Subsets {
  readonly whole: Scanner;
  private readonly builtIn: string[];

  constructor(readonly options: ScannerOptions) {
    this.whole = createScanner({ ...options, operators: undefined });
    this.builtIn = selectRecognizers(options.entities ?? DEFAULT_ENTITIES).map(({ entity }) => entity);
  }

  /** The config's `entities` without some. Its own recognizers must be taken out of `recognizers`. */
  namesWithout(dropped: readonly string[]): string[] {
    const names = this.options.entities ?? DEFAULT_ENTITIES;
    const kept = names.filter((name) => !dropped.includes(name.toUpperCase()));
    const left = kept.every((name) => name.startsWith('-')) && !names[0]?.startsWith('-') ? [] : kept;
    const stillIn = selectRecognizers(left).map(({ entity }) => entity);
    return [...left, ...dropped.filter((entity) => stillIn.includes(entity)).map((entity) => `-${entity}`)];
  }

  only(entities: readonly string[]): Scanner {
    return createScanner({
      ...this.options,
      operators: undefined,
      entities: this.builtIn.filter((entity) => entities.includes(entity)),
      recognizers: this.options.recognizers?.filter(({ entity }) => entities.includes(entity)),
    });
  }
}

/**
 * Drops the recognizers that are over budget alone, then the costliest of the rest until those
 * fit together. Each remainder is measured, because holds overlap and do not add up.
 */
function planBudget(
  budget: Budget,
  subsets: Subsets,
  recognizers: readonly RecognizerCost[],
  costOf: (entities: string[]) => SetCost,
): BudgetPlan {
  const hold = (cost: Cost): number => cost.holdBytes[budget.statistic];
  const ranked = recognizers.toSorted((a, b) => hold(b) - hold(a));
  const entities = ranked.map(({ entity }) => entity);
  for (let dropped = ranked.filter((cost) => hold(cost) > budget.bytes).length; ; dropped++) {
    const keep = entities.slice(dropped);
    const result = costOf(keep);
    if (hold(result) <= budget.bytes || keep.length === 0) {
      const drop = entities.slice(0, dropped);
      return { ...budget, drop, keep: keep.sort(), entities: subsets.namesWithout(drop), result };
    }
  }
}

const countMasked = (scanner: Scanner, requests: readonly SavedRequest[]): number =>
  requests.reduce((sum, request) => sum + mask(scanner, request), 0);

function measureRequests(
  whole: Scanner,
  requests: readonly SavedRequest[],
  recognizers: RequestCost['recognizers'],
): RequestCost {
  return {
    files: requests.map(({ name, format, bytes }) => ({ name, format, bytes: bytes.length })),
    findings: countMasked(whole, requests),
    maskMs: timeMasking(whole, requests),
    recognizers: recognizers.filter(({ findings }) => findings > 0).sort((a, b) => b.findings - a.findings),
  };
}

export function buildReport(
  subsets: Subsets,
  { recordings, requests }: Traffic,
  { tokensPerSecond, budget }: { tokensPerSecond: number; budget: Budget | undefined },
  progress: Progress,
): Report {
  const costOf = (scanner: Scanner, status: string): SetCost => {
    progress.show(status);
    return { maxSpan: scanner.maxSpan, ...measureCost(scanner, recordings, tokensPerSecond) };
  };
  const set = costOf(subsets.whole, 'Replaying the whole set');
  const recognizers: RecognizerCost[] = [];
  const inRequests: RequestCost['recognizers'] = [];
  for (const [index, { entity }] of subsets.whole.recognizers.entries()) {
    const alone = subsets.only([entity]);
    const status = `Measuring ${index + 1} of ${subsets.whole.recognizers.length}: ${entity}`;
    recognizers.push({ entity, ...costOf(alone, status) });
    inRequests.push({ entity, findings: countMasked(alone, requests) });
  }
  recognizers.sort((a, b) => b.holdBytes.mean - a.holdBytes.mean || b.holdBytes.max - a.holdBytes.max);
  const frames = recordings.flatMap((recording) => recording.frames);
  return {
    recordings: recordings.map(({ name, format, frames }) => ({ name, format, frames: frames.length })),
    textFrames: frames.filter(hasText).length,
    toolFrames: frames.filter((frame) => frame.deltas.length > 0 && !hasText(frame)).length,
    horizon: subsets.options.horizon ?? DEFAULT_SETTINGS.horizon,
    tokensPerSecond,
    recognizers,
    set,
    requests: requests.length > 0 ? measureRequests(subsets.whole, requests, inRequests) : undefined,
    budget:
      budget &&
      planBudget(budget, subsets, recognizers, (keep) =>
        costOf(subsets.only(keep), `Trying ${keep.length} recognizers`),
      ),
  };
}
