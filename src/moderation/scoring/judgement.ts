import { isRecord } from '../../core/shape.js';
import type { Judgement, LibraryHit } from './scorer.js';

function isWords(value: unknown): boolean {
  return Array.isArray(value) && value.every((word) => typeof word === 'string');
}

function isHit(value: unknown): boolean {
  return isRecord(value) && typeof value.library === 'string' && isWords(value.words);
}

/** What is wrong with a scorer's answer, if anything. Labels are not named: they could be echoed text. */
export function judgementProblem(value: unknown): string | undefined {
  if (typeof value !== 'object' || value === null) return 'a missing judgement';
  const { scores, riskWords, libraryHits, advice } = value as Record<keyof Judgement, unknown>;
  if (!isRecord(scores)) return 'a judgement without scores';
  for (const label in scores) {
    const score = scores[label];
    if (typeof score !== 'number' || !(score >= 0 && score <= 1)) return 'a score that is not from 0 to 1';
  }
  if (riskWords !== undefined && !isWords(riskWords)) return 'malformed riskWords';
  if (libraryHits !== undefined && !(Array.isArray(libraryHits) && libraryHits.every(isHit))) {
    return 'malformed libraryHits';
  }
  return advice === undefined || typeof advice === 'string' ? undefined : 'advice that is not a string';
}

/** The highest score for each label. Any label is kept, `__proto__` too. */
export function highestScores(entries: Iterable<readonly [string, number]>): Record<string, number> {
  const scores = new Map<string, number>();
  for (const [label, score] of entries) scores.set(label, Math.max(score, scores.get(label) ?? score));
  return Object.fromEntries(scores);
}

function joinHits(hits: readonly LibraryHit[]): LibraryHit[] {
  const byLibrary = new Map<string, Set<string>>();
  for (const { library, words } of hits) {
    const known = byLibrary.get(library) ?? new Set();
    for (const word of words) known.add(word);
    byLibrary.set(library, known);
  }
  return Array.from(byLibrary, ([library, words]) => ({ library, words: [...words] }));
}

/** The worst score for each category, every word once, and the advice that came with the worst score. */
export function worstOf(judgements: readonly Judgement[]): Judgement {
  const worst: Judgement = {
    scores: highestScores(judgements.flatMap(({ scores }) => Object.entries(scores))),
  };
  const riskWords = new Set(judgements.flatMap((judgement) => judgement.riskWords ?? []));
  if (riskWords.size > 0) worst.riskWords = [...riskWords];
  const hits = joinHits(judgements.flatMap((judgement) => judgement.libraryHits ?? []));
  if (hits.length > 0) worst.libraryHits = hits;
  let advisedScore = -1;
  for (const { scores, advice } of judgements) {
    const score = Math.max(0, ...Object.values(scores));
    if (advice === undefined || score <= advisedScore) continue;
    worst.advice = advice;
    advisedScore = score;
  }
  return worst;
}
