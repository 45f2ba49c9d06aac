export type { Judgement, ScoreRequest, Scorer, ScorerLimits } from './scorer.js';
