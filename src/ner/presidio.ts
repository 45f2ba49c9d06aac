import { type FieldsOf, listOf, type RecordShape, SCORE, WORDS } from '../core/shape.js';
import { MODEL_ENTITIES } from '../detect/names.js';
import type { Finding } from '../detect/types.js';
import { checkOptions } from '../options/index.js';
import { BATCH_FIELDS, type BatchOptions } from '../services/batch-options.js';
import { endpointShape, KEY, malformedReply, postJson, urlOf, wellFormed } from '../services/http.js';
import { modelCalled } from './failure.js';
import { checkTexts, type Ner } from './model.js';

export interface PresidioNerOptions {
  /** The analyzer's base URL. */
  url: string;
  /** Default `en`. */
  language?: string;
  /** Presidio's names. Default: PERSON and LOCATION. */
  entities?: readonly string[];
  /** Default 0.5. */
  minScore?: number;
  /** Sent as a bearer token, for a gateway in front of the analyzer. */
  apiKey?: string;
  /** Default: one text a call, eight calls at once. */
  batching?: BatchOptions;
}

export const PRESIDIO_SHAPE: RecordShape = {
  kind: 'record',
  fields: {
    url: endpointShape("The analyzer's base URL."),
    language: { ...WORDS, about: 'Default en.' },
    entities: listOf(WORDS, "Presidio's names. Default: PERSON and LOCATION."),
    minScore: { ...SCORE, about: 'Default 0.5.' },
    apiKey: KEY,
    batching: { kind: 'record', fields: BATCH_FIELDS },
  } satisfies FieldsOf<PresidioNerOptions>,
  required: ['url'],
};

/** Presidio's analyzer service as a model. It gets the text unredacted. */
export function presidioNer(options: PresidioNerOptions): Ner {
  checkOptions({ ner: PRESIDIO_SHAPE }, { ner: options ?? null });
  const { url, language = 'en', entities = MODEL_ENTITIES.slice(0, 2), minScore = 0.5, apiKey } = options;
  const party = modelCalled('presidio');
  const service = { party, url: urlOf(url, '/analyze', 'ner.url'), apiKey };

  async function analyze(text: string, signal: AbortSignal | undefined): Promise<Finding[]> {
    // It refuses an empty text.
    if (text.trim() === '') return [];
    const request = { text: wellFormed(text), language, entities, score_threshold: minScore };
    const results = await postJson(service, request, signal);
    if (!Array.isArray(results)) throw malformedReply(party);
    // Its offsets are code points.
    const units = [0];
    for (const character of text) units.push(units.at(-1)! + character.length);
    return results
      .map((result): Finding => {
        const { entity_type: entity, score, start, end } = Object(result);
        const [from, to] = [start, end].map((offset) =>
          Number.isInteger(offset) ? units[offset] : undefined,
        );
        if (from === undefined || to === undefined || typeof entity !== 'string' || typeof score !== 'number')
          throw malformedReply(party);
        return { entity, start: from, end: to, score };
      })
      .sort((a, b) => a.start - b.start);
  }

  return {
    name: 'presidio',
    batching: { maxBatchSize: 1, maxWaitMs: 0, concurrency: 8, ...options.batching },
    async find(texts, signal) {
      checkTexts(texts);
      const found: Finding[][] = [];
      for (const text of texts) found.push(await analyze(text, signal));
      return found;
    },
  };
}
