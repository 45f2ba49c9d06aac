import type { Shape } from '../../core/shape.js';
import type { Scorer } from '../scoring/scorer.js';
import { ALIBABA_SHAPE, type AlibabaModerationOptions, alibabaModeration } from './alibaba.js';
import { OPENAI_SHAPE, type OpenAiModerationOptions, openAiModeration } from './openai.js';
import { checkScorerOptions } from './settings.js';
import { TEI_SHAPE, type TeiClassifierOptions, teiClassifier } from './tei.js';
import { WORDS_SHAPE, type WordLibrariesOptions, wordLibraries } from './words.js';

export type { WordLibrary } from './words.js';
export type { AlibabaModerationOptions, OpenAiModerationOptions, TeiClassifierOptions, WordLibrariesOptions };
export { alibabaModeration, openAiModeration, teiClassifier, wordLibraries };

export type ScorerConfig =
  | ({ type: 'words' } & WordLibrariesOptions)
  | ({ type: 'openai' } & OpenAiModerationOptions)
  | ({ type: 'tei' } & TeiClassifierOptions)
  | ({ type: 'alibaba' } & AlibabaModerationOptions);

export const SCORER_SHAPE = {
  kind: 'tagged',
  variants: { words: WORDS_SHAPE, openai: OPENAI_SHAPE, tei: TEI_SHAPE, alibaba: ALIBABA_SHAPE },
} satisfies Shape;

const FACTORIES: Record<ScorerConfig['type'], (options: never) => Scorer> = {
  words: wordLibraries,
  openai: openAiModeration,
  tei: teiClassifier,
  alibaba: alibabaModeration,
};

/** The scorer that a config describes. */
export function createScorer(config: ScorerConfig): Scorer {
  const { type, ...options } = checkScorerOptions(SCORER_SHAPE, config);
  return FACTORIES[type](options as never);
}
