import { type FieldsOf, isRecord, type RecordShape, WORDS } from '../../core/shape.js';
import { endpointShape, malformedReply, postJson, urlOf } from '../../services/http.js';
import { scorerCalled } from '../scoring/failure.js';
import type { Judgement, ScoreRequest, Scorer } from '../scoring/scorer.js';
import { asDialogue, exchangeOf, judgeBatch } from './dialogue.js';
import { batchServiceFields, checkScorerOptions } from './settings.js';

export interface OpenAiModerationOptions {
  name?: string;
  apiKey: string;
  /** The base URL, as the official client takes it. Default `https://api.openai.com/v1`. */
  endpoint?: string;
  /** Default `omni-moderation-latest`. */
  model?: string;
  /** Whether the model reads the user's turn before the answer (`join`, the default) or not. */
  userTurn?: 'join' | 'omit';
  /** UTF-16 units. Default 8000. */
  maxTextLength?: number;
  /** Default 32. */
  maxBatchSize?: number;
}

const MAX_TEXT_LENGTH = 8000;

export const OPENAI_SHAPE: RecordShape = {
  kind: 'record',
  fields: {
    ...batchServiceFields(MAX_TEXT_LENGTH),
    endpoint: endpointShape('The base URL. Default https://api.openai.com/v1.'),
    model: { ...WORDS, about: 'Default omni-moderation-latest.' },
    userTurn: {
      kind: 'choice',
      values: ['join', 'omit'],
      about: "join (default) puts the user's turn before the answer.",
    },
  } satisfies FieldsOf<OpenAiModerationOptions>,
  required: ['apiKey'],
};

/** Scores with OpenAI's `POST /v1/moderations`. */
export function openAiModeration(options: OpenAiModerationOptions): Scorer {
  const {
    name = 'openai',
    apiKey,
    endpoint = 'https://api.openai.com/v1',
    model = 'omni-moderation-latest',
    userTurn = 'join',
    maxTextLength = MAX_TEXT_LENGTH,
    maxBatchSize = 32,
  } = checkScorerOptions(OPENAI_SHAPE, options);
  const party = scorerCalled(name);
  const service = {
    party,
    url: urlOf(endpoint, '/moderations'),
    apiKey,
    tooLong: /context_length_exceeded|string_above_max_length/,
  };

  function inputOf(request: ScoreRequest): string {
    const exchange = exchangeOf(request, maxTextLength >> 1);
    return userTurn === 'join' ? asDialogue(exchange) : exchange.answer;
  }

  function read(result: unknown): Judgement {
    const scores = isRecord(result) ? result.category_scores : undefined;
    // Null marks a category that the model lacks. The batcher checks the values.
    const entries = isRecord(scores) ? Object.entries(scores).filter(([, score]) => score !== null) : [];
    if (entries.length === 0) throw malformedReply(party);
    return { scores: Object.fromEntries(entries) as Judgement['scores'] };
  }

  return {
    name,
    limits: { maxTextLength, maxBatchSize },
    score(requests, signal) {
      const ask = async (asked: ScoreRequest[]): Promise<unknown> => {
        const reply = await postJson(service, { model, input: asked.map(inputOf) }, signal);
        return isRecord(reply) ? reply.results : undefined;
      };
      return judgeBatch(party, requests, ask, read);
    },
  };
}
