import { type FieldsOf, isRecord, listOf, looseKey, type RecordShape, WORDS } from '../../core/shape.js';
import { endpointShape, malformedReply, postJson, urlOf } from '../../services/http.js';
import { scorerCalled } from '../scoring/failure.js';
import { highestScores } from '../scoring/judgement.js';
import type { Judgement, ScoreRequest, Scorer } from '../scoring/scorer.js';
import { asDialogue, exchangeOf, judgeBatch } from './dialogue.js';
import { batchServiceFields, checkScorerOptions } from './settings.js';

export interface TeiClassifierOptions {
  name?: string;
  /** The server's base URL. */
  endpoint: string;
  apiKey?: string;
  /** For a model whose labels do not exclude each other: a sigmoid for each, in place of the softmax. */
  multiLabel?: boolean;
  /** The model's labels for harmless text, which are dropped. Default: `safe`, `neutral` and the like. */
  safeLabels?: readonly string[];
  /** The user's turn goes before the answer (`join`, the default), in a sentence pair, or nowhere. */
  userTurn?: 'join' | 'pair' | 'omit';
  /** UTF-16 units. Default 1200, which with its context suits a model of 512 tokens. */
  maxTextLength?: number;
  /** The server's `--max-client-batch-size`. Default 32. */
  maxBatchSize?: number;
}

const MAX_TEXT_LENGTH = 1200;
const SAFE_LABELS = [
  'safe',
  'ok',
  'neutral',
  'benign',
  'normal',
  'clean',
  'non-toxic',
  'not-toxic',
  'not-hate',
];

export const TEI_SHAPE: RecordShape = {
  kind: 'record',
  fields: {
    ...batchServiceFields(MAX_TEXT_LENGTH),
    endpoint: endpointShape("The server's base URL."),
    multiLabel: {
      kind: 'boolean',
      about: 'A sigmoid for each label, in place of the softmax. Default false.',
    },
    safeLabels: listOf(WORDS, `The model's labels for harmless text. Default: ${SAFE_LABELS.join(', ')}.`),
    userTurn: {
      kind: 'choice',
      values: ['join', 'pair', 'omit'],
      about: "join (default) puts the user's turn before the answer; pair sends a sentence pair.",
    },
  } satisfies FieldsOf<TeiClassifierOptions>,
  required: ['endpoint'],
};

function isPrediction(value: unknown): value is { label: string; score: number } {
  return isRecord(value) && typeof value.label === 'string' && typeof value.score === 'number';
}

/** Scores with a classifier behind text-embeddings-inference's `POST /predict`. */
export function teiClassifier(options: TeiClassifierOptions): Scorer {
  const {
    name = 'tei',
    endpoint,
    apiKey,
    multiLabel = false,
    safeLabels = SAFE_LABELS,
    userTurn = 'join',
    maxTextLength = MAX_TEXT_LENGTH,
    maxBatchSize = 32,
  } = checkScorerOptions(TEI_SHAPE, options);
  const party = scorerCalled(name);
  const service = { party, url: urlOf(endpoint, '/predict'), apiKey, tooLong: /must have less than/ };
  const safe = new Set(safeLabels.map(looseKey));

  /** Always a list: two bare strings would be read as one pair, not as a batch. */
  function inputOf(request: ScoreRequest): string[] {
    const exchange = exchangeOf(request, maxTextLength >> 2);
    if (userTurn === 'join') return [asDialogue(exchange)];
    return userTurn === 'pair' && exchange.turn ? [exchange.turn, exchange.answer] : [exchange.answer];
  }

  function read(predictions: unknown): Judgement {
    if (!Array.isArray(predictions) || predictions.length === 0 || !predictions.every(isPrediction)) {
      throw malformedReply(party);
    }
    const harmful = predictions.filter(({ label }) => !safe.has(looseKey(label)));
    return {
      scores: highestScores(
        harmful.map(({ label, score }) => [label, multiLabel ? 1 / (1 + Math.exp(-score)) : score]),
      ),
    };
  }

  return {
    name,
    limits: { maxTextLength, maxBatchSize },
    score(requests, signal) {
      // Left to itself, the server would cut a long text short and say nothing.
      const ask = (asked: ScoreRequest[]): Promise<unknown> =>
        postJson(service, { inputs: asked.map(inputOf), truncate: false, raw_scores: multiLabel }, signal);
      return judgeBatch(party, requests, ask, read);
    },
  };
}
