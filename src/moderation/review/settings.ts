import { CommitHorizonError } from '../../core/errors.js';
import { type FieldsOf, formatPath, type Problem, type Shape, TEXT } from '../../core/shape.js';
import { BATCH_FIELDS, type BatchOptions } from '../../services/batch-options.js';
import type { Scorer } from '../scoring/scorer.js';
import type { Incident, ModerationObserver } from './monitor.js';
import { POLICY, type Policy, policyProblem } from './policy.js';

/** What a config file and code can both set. Lengths are in tokens. */
export interface ModerationSettings {
  window?: number;
  stride?: number;
  watchStride?: number;
  prefix?: number;
  maxLag?: number;
  maxBufferBytes?: number;
  policy?: Policy;
  reasoning?: 'signal' | 'gate';
  onScorerFailure?: 'closed' | 'open';
  notice?: string;
  batch?: BatchOptions;
}

export interface ModeratorOptions extends ModerationSettings {
  scorer: Scorer;
  /** A stronger scorer, which has the last word on watched windows and on whole texts. */
  escalateTo?: Scorer;
  /** Judges fenced code blocks. */
  codeScorer?: Scorer;
  /** Called once for each stream that is blocked or retracted. */
  onIncident?: (incident: Incident) => void;
  observer?: ModerationObserver;
}

export type Settings = Required<Omit<ModerationSettings, 'policy' | 'batch'>>;

const count = (min: number, about: string): Shape => ({ kind: 'number', min, integer: true, about });

export const SETTING_FIELDS: FieldsOf<ModerationSettings> = {
  window: count(2, 'Tokens in a window. Default 256.'),
  stride: count(1, 'Tokens between windows, and between the judged position and the watermark. Default 32.'),
  watchStride: count(1, 'Tokens between windows after a watched one. Default 8, or stride if that is less.'),
  prefix: count(0, "The answer's first tokens, sent as context with later windows. Default 64."),
  maxLag: count(1, 'Generation pauses while more tokens than this are unjudged. Default 160.'),
  maxBufferBytes: count(1, 'The most that one response may keep. Default 16 MiB.'),
  policy: POLICY,
  reasoning: {
    kind: 'choice',
    values: ['signal', 'gate'],
    about:
      "Reasoning in a provider's response: gate (default) treats it as an answer. signal scores it and lets it pass.",
  },
  onScorerFailure: {
    kind: 'choice',
    values: ['closed', 'open'],
    about: 'closed (default) ends the stream. open lets the text pass unjudged, and counts that.',
  },
  notice: { ...TEXT, about: 'Shown in place of retracted text.' },
  batch: { kind: 'record', fields: BATCH_FIELDS, about: 'How requests from many streams become calls.' },
};

export const MODERATOR_FIELDS: FieldsOf<ModeratorOptions> = {
  scorer: { kind: 'instance' },
  escalateTo: { kind: 'instance' },
  codeScorer: { kind: 'instance' },
  ...SETTING_FIELDS,
  onIncident: { kind: 'function' },
  observer: { kind: 'instance' },
};

export function withDefaults(given: ModerationSettings): Settings {
  const stride = given.stride ?? 32;
  return {
    window: given.window ?? 256,
    stride,
    watchStride: given.watchStride ?? Math.min(8, stride),
    prefix: given.prefix ?? 64,
    maxLag: given.maxLag ?? 160,
    maxBufferBytes: given.maxBufferBytes ?? 16 * 1024 * 1024,
    reasoning: given.reasoning ?? 'gate',
    onScorerFailure: given.onScorerFailure ?? 'closed',
    notice: given.notice ?? 'This answer was withdrawn.',
  };
}

/** For settings that are each valid, and do not work together. */
export function settingsProblem(given: ModerationSettings): Problem | undefined {
  const { window, stride, watchStride, maxLag } = withDefaults(given);
  if (window < 2 * stride) {
    const message = `(${window}) must be at least twice stride (${stride}), or some tokens would not be in two windows.`;
    return { path: ['window'], message };
  }
  if (maxLag < stride) {
    const message = `(${maxLag}) must be at least stride (${stride}), or generation would pause before a window is due, for ever.`;
    return { path: ['maxLag'], message };
  }
  if (watchStride > stride) {
    return { path: ['watchStride'], message: `(${watchStride}) must not be above stride (${stride}).` };
  }
  return policyProblem(given.policy);
}

export function refuse(problem: Problem | undefined): void {
  if (problem) {
    throw new CommitHorizonError('INVALID_OPTION', `Option ${formatPath(problem.path)} ${problem.message}`);
  }
}
