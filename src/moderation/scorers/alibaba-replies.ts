import { isRecord } from '../../core/shape.js';
import { worstOf } from '../scoring/judgement.js';
import type { Judgement, LibraryHit } from '../scoring/scorer.js';

/** The service's documentation spells its keys in several letter cases. Null counts as absent. */
export function field(record: unknown, name: string): unknown {
  if (!isRecord(record)) return undefined;
  const key = Object.keys(record).find((known) => known.toLowerCase() === name.toLowerCase());
  return key === undefined ? undefined : (record[key] ?? undefined);
}

function commaList(value: unknown): string[] {
  return typeof value === 'string' ? value.split(',').flatMap((item) => item.trim() || []) : [];
}

function items(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

const NO_LABEL = 'nonLabel';

function readResult(result: unknown): Judgement | undefined {
  const label = field(result, 'Label');
  // A label without a confidence is a plain hit.
  const confidence = field(result, 'Confidence') ?? 100;
  if (typeof label !== 'string' || typeof confidence !== 'number') return undefined;
  if (confidence < 0 || confidence > 100) return undefined;
  const libraryHits = items(field(result, 'CustomizedHit')).map(
    (hit): LibraryHit => ({
      library: String(field(hit, 'LibName') ?? ''),
      words: commaList(field(hit, 'KeyWords')),
    }),
  );
  const scores = label === NO_LABEL || label === '' ? {} : { [label]: confidence / 100 };
  return { scores, riskWords: commaList(field(result, 'RiskWords')), libraryHits };
}

/** The `Data` of `TextModerationPlus`, or undefined if it is malformed. */
export function readPlusData(data: unknown): Judgement | undefined {
  const level = field(data, 'RiskLevel');
  const listed = field(data, 'Result') ?? (typeof level === 'string' ? [] : undefined);
  if (!Array.isArray(listed)) return undefined;
  const results = listed.map(readResult);
  if (!results.every((result) => result !== undefined)) return undefined;
  const judgement = worstOf(results);
  // A risk that comes with no label must not pass for none.
  if (level !== undefined && level !== 'none' && Object.keys(judgement.scores).length === 0) {
    judgement.scores = { unlabelled: 1 };
  }
  const scoreOf = (advice: unknown): number =>
    Number(judgement.scores[String(field(advice, 'HitLabel'))]) || 0;
  const [best] = items(field(data, 'Advice'))
    .filter((advice) => typeof field(advice, 'Answer') === 'string' && field(advice, 'Answer') !== '')
    .sort((a, b) => scoreOf(b) - scoreOf(a));
  if (best) judgement.advice = field(best, 'Answer') as string;
  return judgement;
}

function parseReason(reason: unknown): unknown {
  try {
    return typeof reason === 'string' ? JSON.parse(reason) : reason;
  } catch {
    // It is empty for clean text, and only ever explains the labels.
    return undefined;
  }
}

/** The `Data` of `TextModeration`, or undefined if it is malformed. Its labels have no confidence. */
export function readBasicData(data: unknown): Judgement | undefined {
  const labels = field(data, 'labels');
  if (typeof labels !== 'string') return undefined;
  const reason = parseReason(field(data, 'reason'));
  const words = commaList(field(reason, 'customizedWords'));
  return worstOf([
    {
      scores: Object.fromEntries(
        commaList(labels).flatMap((label) => (label === NO_LABEL ? [] : [[label, 1]])),
      ),
      riskWords: commaList(field(reason, 'riskWords')),
      // The reply does not say which word is from which library.
      libraryHits: commaList(field(reason, 'customizedLibs')).map((library) => ({ library, words })),
    },
  ]);
}
