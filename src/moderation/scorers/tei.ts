import {
  type Fields,
  isRecord,
  looseKey,
  type OptionsOf,
  type RecordShape,
  WORDS,
  withDefaults,
} from '../../core/shape.js';
import { ENDPOINT, KEY, malformedReply, postJson, urlOf } from '../../services/http.js';
import { scorerCalled } from '../scoring/failure.js';
import { highestScores } from '../scoring/judgement.js';
import type { Judgement, ScoreRequest, Scorer } from '../scoring/scorer.js';
import { asDialogue, exchangeOf, judgeBatch } from './dialogue.js';
import { checkScorerOptions, MAX_BATCH_SIZE, MAX_TEXT_LENGTH, NAME } from './settings.js';

const FIELDS = {
  name: { ...NAME, default: 'tei' },
  apiKey: KEY,
  // With its context, this suits a model of 512 tokens.
  maxTextLength: { ...MAX_TEXT_LENGTH, default: 1200 },
  maxBatchSize: { ...MAX_BATCH_SIZE, about: "The server's --max-client-batch-size." },
  endpoint: { ...ENDPOINT, about: "The server's base URL." },
  multiLabel: {
    kind: 'boolean',
    default: false,
    about: 'For a model whose labels do not exclude each other: a sigmoid for each, in place of the softmax.',
  },
  safeLabels: {
    kind: 'list',
    item: WORDS,
    default: ['safe', 'ok', 'neutral', 'benign', 'normal', 'clean', 'non-toxic', 'not-toxic', 'not-hate'],
    about: "The model's labels for harmless text, which are dropped.",
  },
  userTurn: {
    kind: 'choice',
    values: ['join', 'pair', 'omit'],
    default: 'join',
    about: "join puts the user's turn before the answer; pair sends a sentence pair.",
  },
} as const satisfies Fields;

export interface TeiClassifierOptions extends OptionsOf<typeof FIELDS, 'endpoint'> {}

export const TEI_SHAPE: RecordShape = { kind: 'record', fields: FIELDS, required: ['endpoint'] };

function isPrediction(value: unknown): value is { label: string; score: number } {
  return isRecord(value) && typeof value.label === 'string' && typeof value.score === 'number';
}

/** Scores with a classifier behind text-embeddings-inference's `POST /predict`. */
export function teiClassifier(options: TeiClassifierOptions): Scorer {
  const { name, endpoint, apiKey, multiLabel, safeLabels, userTurn, maxTextLength, maxBatchSize } =
    withDefaults(FIELDS, checkScorerOptions(TEI_SHAPE, options));
  const named = scorerCalled(name);
  const service = { named, url: urlOf(endpoint, '/predict'), apiKey, tooLong: /must have less than/ };
  const safe = new Set(safeLabels.map(looseKey));

  /** Always a list: two bare strings would be read as one pair, not as a batch. */
  function inputOf(request: ScoreRequest): string[] {
    const exchange = exchangeOf(request, maxTextLength >> 2);
    if (userTurn === 'join') return [asDialogue(exchange)];
    return userTurn === 'pair' && exchange.turn ? [exchange.turn, exchange.answer] : [exchange.answer];
  }

  function read(predictions: unknown): Judgement {
    if (!Array.isArray(predictions) || predictions.length === 0 || !predictions.every(isPrediction)) {
      throw malformedReply(named);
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
      return judgeBatch(named, requests, ask, read);
    },
  };
}
