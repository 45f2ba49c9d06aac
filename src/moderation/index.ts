export { loadModerationConfig } from '../config/moderation.js';
export type { BatchOptions } from '../services/batch-options.js';
export type { Fault as ScorerFault } from '../services/failure.js';
export { createModerator, type Moderator } from './moderator.js';
export { type ModerationEvent, toSse } from './reducer.js';
export type { ModeratedStream, ModerationOptions } from './review/event-stream.js';
export type { Incident, ModerationObserver, ModerationStats } from './review/monitor.js';
export type { CategoryPolicy, Policy } from './review/policy.js';
export type { ModeratorOptions } from './review/settings.js';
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
export { ScorerFailure } from './scoring/failure.js';
export type { Judgement, ScoreRequest, Scorer, ScorerLimits } from './scoring/scorer.js';
export type { SessionCall, SessionOptions, SessionResult, SessionStats } from './scoring/session-options.js';
export { createSessions, type Sessions } from './scoring/sessions.js';
export type { WireModerationOptions } from './wire/gate.js';
