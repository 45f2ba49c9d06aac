export type { BatchOptions } from './batcher.js';
export { loadModerationConfig } from './config.js';
export { createModerator, type Moderator } from './moderator.js';
export type { Incident, ModerationObserver, ModerationStats } from './monitor.js';
export type { CategoryPolicy, Policy } from './policy.js';
export { type ModerationEvent, toSse } from './reducer.js';
export type { Judgement, ScoreRequest, Scorer, ScorerLimits } from './scorer.js';
export {
  type AlibabaModerationOptions,
  alibabaModeration,
  createScorer,
  type OpenAiModerationOptions,
  openAiModeration,
  type ScorerConfig,
  type TeiClassifierOptions,
  teiClassifier,
  type WordLibrariesOptions,
  type WordLibrary,
  wordLibraries,
} from './scorers/index.js';
export type { SessionCall, SessionOptions, SessionResult, SessionStats } from './session-options.js';
export { createSessions, type Sessions } from './sessions.js';
export type { ModeratorOptions } from './settings.js';
export type { ModeratedStream, ModerationOptions } from './stream.js';
export type { WireModerationOptions } from './wire-gate.js';
