import {
  type Fields,
  isRecord,
  type OptionsOf,
  type RecordShape,
  WORDS,
  withDefaults,
} from '../../core/shape.js';
import { ENDPOINT, KEY, malformedReply, postJson, urlOf } from '../../services/http.js';
import { scorerCalled } from '../scoring/failure.js';
import type { Judgement, ScoreRequest, Scorer } from '../scoring/scorer.js';
import { asDialogue, exchangeOf, judgeBatch } from './dialogue.js';
import { checkScorerOptions, MAX_BATCH_SIZE, MAX_TEXT_LENGTH, NAME } from './settings.js';

const FIELDS = {
  name: { ...NAME, default: 'openai' },
  apiKey: KEY,
  maxTextLength: { ...MAX_TEXT_LENGTH, default: 8000 },
  maxBatchSize: MAX_BATCH_SIZE,
  endpoint: {
    ...ENDPOINT,
    default: 'https://api.openai.com/v1',
    about: 'The base URL, as the official client takes it.',
  },
  model: { ...WORDS, default: 'omni-moderation-latest' },
  userTurn: {
    kind: 'choice',
    values: ['join', 'omit'],
    default: 'join',
    about: "join puts the user's turn before the answer.",
  },
} as const satisfies Fields;

export interface OpenAiModerationOptions extends OptionsOf<typeof FIELDS, 'apiKey'> {}

export const OPENAI_SHAPE: RecordShape = { kind: 'record', fields: FIELDS, required: ['apiKey'] };

/** Scores with OpenAI's `POST /v1/moderations`. */
export function openAiModeration(options: OpenAiModerationOptions): Scorer {
  const { name, apiKey, endpoint, model, userTurn, maxTextLength, maxBatchSize } = withDefaults(
    FIELDS,
    checkScorerOptions(OPENAI_SHAPE, options),
  );
  const named = scorerCalled(name);
  const service = {
    named,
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
    if (entries.length === 0) throw malformedReply(named);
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
      return judgeBatch(named, requests, ask, read);
    },
  };
}
