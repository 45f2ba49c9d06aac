import {
  COUNT,
  type DefaultsOf,
  type Fields,
  type OptionsOf,
  type Problem,
  TEXT,
  typeOf,
  withDefaults,
} from '../../core/shape.js';
import { invalidOption } from '../../options/index.js';
import { batchField } from '../../services/batch-options.js';
import { type BufferLimits, MAX_BYTES_WITH_MEDIA } from '../../stream/media.js';
import type { Scorer } from '../scoring/scorer.js';
import type { Incident, ModerationObserver } from './monitor.js';
import { POLICY, policyProblem } from './policy.js';

export const SETTING_FIELDS = {
  window: { ...COUNT, min: 2, default: 256, about: 'Tokens in a window.' },
  stride: {
    ...COUNT,
    default: 32,
    about: 'Tokens between windows, and between the judged position and the watermark.',
  },
  watchStride: {
    ...COUNT,
    default: 8,
    about: 'Tokens between windows after a watched one. A smaller stride lowers the default.',
  },
  prefix: {
    ...COUNT,
    min: 0,
    default: 64,
    about: "The answer's first tokens, sent as context with later windows.",
  },
  maxLag: { ...COUNT, default: 160, about: 'Generation pauses while more tokens than this are unjudged.' },
  maxBufferBytes: { ...COUNT, default: 16_777_216, about: 'The most that one response may keep.' },
  policy: POLICY,
  reasoning: {
    kind: 'choice',
    values: ['signal', 'gate'],
    default: 'gate',
    about:
      "Reasoning in a provider's response: gate treats it as an answer. signal scores it and lets it pass.",
  },
  onScorerFailure: {
    kind: 'choice',
    values: ['closed', 'open'],
    default: 'closed',
    about: 'closed ends the stream. open lets the text pass unjudged, and counts that.',
  },
  notice: { ...TEXT, default: 'This answer was withdrawn.', about: 'Shown in place of retracted text.' },
  batch: batchField(),
} as const satisfies Fields;

/** What a config file and code can both set. */
export interface ModerationSettings extends OptionsOf<typeof SETTING_FIELDS> {}

const SCORER = { kind: 'instance', type: typeOf<Scorer>() } as const;

export const MODERATOR_FIELDS = {
  scorer: { ...SCORER, about: 'Judges every window.' },
  escalateTo: {
    ...SCORER,
    about: 'A stronger scorer, which has the last word on watched windows and on whole texts.',
  },
  codeScorer: { ...SCORER, about: 'Judges fenced code blocks.' },
  ...SETTING_FIELDS,
  onIncident: {
    kind: 'function',
    type: typeOf<(incident: Incident) => void>(),
    about: 'Called once for each stream that is blocked or retracted.',
  },
  observer: { kind: 'instance', type: typeOf<ModerationObserver>() },
} as const satisfies Fields;

export interface ModeratorOptions extends OptionsOf<typeof MODERATOR_FIELDS, 'scorer'> {}

export type Settings = DefaultsOf<typeof SETTING_FIELDS> & BufferLimits;

export function settingsOf(given: ModerationSettings): Settings {
  const settings = withDefaults(SETTING_FIELDS, given);
  settings.watchStride = given.watchStride ?? Math.min(settings.watchStride, settings.stride);
  return { ...settings, maxBytesWithMedia: given.maxBufferBytes ?? MAX_BYTES_WITH_MEDIA };
}

/** For settings that are each valid, and do not work together. */
export function settingsProblem(given: ModerationSettings): Problem | undefined {
  const { window, stride, watchStride, maxLag } = settingsOf(given);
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
  if (problem) throw invalidOption(problem);
}
