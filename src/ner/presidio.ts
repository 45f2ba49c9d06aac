import { CodePoints } from '../core/code-points.js';
import { type Fields, type OptionsOf, type RecordShape, SCORE, WORDS, withDefaults } from '../core/shape.js';
import type { Finding } from '../detect/types.js';
import { checkOptions } from '../options/index.js';
import { batchField } from '../services/batch-options.js';
import { ENDPOINT, KEY, malformedReply, postJson, urlOf, wellFormed } from '../services/http.js';
import { modelCalled } from './failure.js';
import { checkTexts, type Ner } from './model.js';

const BATCHING = { maxBatchSize: 1, maxWaitMs: 0, concurrency: 8 };

const FIELDS = {
  url: { ...ENDPOINT, about: "The analyzer's base URL." },
  language: { ...WORDS, default: 'en' },
  entities: { kind: 'list', item: WORDS, default: ['PERSON', 'LOCATION'], about: "Presidio's names." },
  minScore: { ...SCORE, default: 0.5 },
  apiKey: { ...KEY, about: 'Sent as a bearer token, for a gateway in front of the analyzer.' },
  batching: { ...batchField(BATCHING), about: 'Default: one text a call, eight calls at once.' },
} as const satisfies Fields;

export interface PresidioNerOptions extends OptionsOf<typeof FIELDS, 'url'> {}

export const PRESIDIO_SHAPE: RecordShape = { kind: 'record', fields: FIELDS, required: ['url'] };

/** Presidio's analyzer service as a model. It gets the text unredacted. */
export function presidioNer(options: PresidioNerOptions): Ner {
  checkOptions({ ner: PRESIDIO_SHAPE }, { ner: options ?? null });
  const { url, language, entities, minScore, apiKey } = withDefaults(FIELDS, options);
  const named = modelCalled('presidio');
  const service = { named, url: urlOf(url, '/analyze', 'ner.url'), apiKey };

  async function analyze(text: string, signal: AbortSignal | undefined): Promise<Finding[]> {
    // It refuses an empty text.
    if (text.trim() === '') return [];
    const request = { text: wellFormed(text), language, entities, score_threshold: minScore };
    const results = await postJson(service, request, signal);
    if (!Array.isArray(results)) throw malformedReply(named);
    const points = new CodePoints(text);
    return results
      .map((result): Finding => {
        const { entity_type: entity, score, start, end } = Object(result);
        const [from, to] = [start, end].map((offset) =>
          Number.isInteger(offset) && offset >= 0 && offset <= points.length
            ? points.toUnit(offset)
            : undefined,
        );
        if (from === undefined || to === undefined || typeof entity !== 'string' || typeof score !== 'number')
          throw malformedReply(named);
        return { entity, start: from, end: to, score };
      })
      .sort((a, b) => a.start - b.start);
  }

  return {
    name: 'presidio',
    entities,
    batching: { ...BATCHING, ...options.batching },
    async find(texts, signal) {
      checkTexts(texts);
      const found: Finding[][] = [];
      for (const text of texts) found.push(await analyze(text, signal));
      return found;
    },
  };
}
