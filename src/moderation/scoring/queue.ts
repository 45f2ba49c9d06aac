// A scorer as the batcher sees it.

import { type FieldsOf, isRecord, TEXT } from '../../core/shape.js';
import { checkOptions } from '../../options/index.js';
import {
  BATCH_FIELDS,
  type BatchOptions,
  type BatchSettings,
  batchSettings,
} from '../../services/batch-options.js';
import { Batcher } from '../../services/batcher.js';
import type { Clock } from '../../services/clock.js';
import type { Service } from '../../services/service.js';
import { scorerCalled } from './failure.js';
import { judgementProblem, worstOf } from './judgement.js';
import { MIN_PIECE_LENGTH, toPieces, toSmaller } from './pieces.js';
import type { Judgement, ScoreRequest, Scorer, ScorerLimits, ScoringQueue } from './scorer.js';

const LIMIT_FIELDS: FieldsOf<ScorerLimits> = {
  maxTextLength: { kind: 'number', min: MIN_PIECE_LENGTH, integer: true },
  maxBatchSize: BATCH_FIELDS.maxBatchSize,
  callsPerSecond: BATCH_FIELDS.callsPerSecond,
  ordered: { kind: 'boolean' },
  metered: { kind: 'boolean' },
};

const SCORER_FIELDS: FieldsOf<Scorer> = {
  name: TEXT,
  limits: { kind: 'record', fields: LIMIT_FIELDS },
  score: { kind: 'function' },
  release: { kind: 'function' },
};

/** Checks a scorer and its options, and fills in the defaults. */
export function scorerSettings(scorer: Scorer, options: BatchOptions | undefined): BatchSettings {
  // A scorer may be a class instance with members of its own.
  const { name, limits = {}, score, release } = scorer ?? ({} as Scorer);
  checkOptions(
    { scorer: { kind: 'record', fields: SCORER_FIELDS, required: ['name', 'score'] } },
    { scorer: isRecord(scorer) ? { name, limits, score, release } : (scorer ?? null) },
  );
  return batchSettings(options, limits);
}

export function scoringQueue(scorer: Scorer, options: BatchOptions | undefined, clock: Clock): ScoringQueue {
  const settings = scorerSettings(scorer, options);
  const limit = scorer.limits?.maxTextLength ?? Infinity;
  const service: Service<ScoreRequest, Judgement> = {
    ...scorerCalled(scorer.name),
    answers: 'judgements',
    pieces: {
      of: (request) => (request.text.length <= limit ? undefined : toPieces(request, limit)),
      smaller: toSmaller,
      join: worstOf,
    },
    call: (requests, signal, meter) => scorer.score(requests, signal, meter),
    problemWith: judgementProblem,
    bytesOf: ({ text, userTurn, prefix }) =>
      Buffer.byteLength(text) +
      (userTurn ? Buffer.byteLength(userTurn) : 0) +
      (prefix ? Buffer.byteLength(prefix) : 0),
    release: (requestId) => scorer.release?.(requestId),
  };
  return new Batcher(service, settings, clock);
}
