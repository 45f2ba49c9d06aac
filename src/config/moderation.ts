import { CommitHorizonError, type KeyPath } from '../core/errors.js';
import { type FieldsOf, findProblem, type RecordShape } from '../core/shape.js';
import { createModerator, type Moderator } from '../moderation/moderator.js';
import type { ScorerModel, ScorerModels } from '../moderation/replay/run.js';
import { ROLES, type Role } from '../moderation/review/panel.js';
import {
  MODERATOR_FIELDS,
  type ModerationSettings,
  type ModeratorOptions,
  SETTING_FIELDS,
  settingsProblem,
} from '../moderation/review/settings.js';
import { createScorer, SCORER_SHAPE, type ScorerConfig } from '../moderation/scorers/index.js';
import type { ConfigFile } from './file.js';
import { readConfig } from './index.js';
import { interpret } from './interpret.js';

interface Section extends ModerationSettings, Partial<Record<Role, ScorerConfig>> {
  replay?: ScorerModels;
}

const KEY = 'moderation';

const MODEL: RecordShape = {
  kind: 'record',
  fields: {
    latencyMs: { kind: 'number', min: 0, about: 'The time that a call takes. Default: --latency.' },
    costPerCall: { kind: 'number', min: 0 },
    costPerMillionTokens: { kind: 'number', min: 0 },
  } satisfies FieldsOf<ScorerModel>,
};

export const MODERATION_SECTION: RecordShape & { about: string } = {
  kind: 'record',
  about: 'A classifier gate after redaction, for the adapters, "commit-horizon proxy" and "replay".',
  fields: {
    scorer: { ...SCORER_SHAPE, about: MODERATOR_FIELDS.scorer.about },
    escalateTo: { ...SCORER_SHAPE, about: MODERATOR_FIELDS.escalateTo.about },
    codeScorer: { ...SCORER_SHAPE, about: MODERATOR_FIELDS.codeScorer.about },
    ...SETTING_FIELDS,
    replay: {
      kind: 'record',
      fields: Object.fromEntries(ROLES.map((role) => [role, MODEL])),
      about: 'The latency and prices that "commit-horizon replay" assumes.',
    },
  } satisfies FieldsOf<Section>,
  required: ['scorer'],
};

interface ModerationConfig {
  options: ModeratorOptions;
  models: ScorerModels;
}

/** `written` is what stands at `path`. */
export function readModerationSection(file: ConfigFile, written: unknown, path: KeyPath): ModerationConfig {
  const section = interpret(file, MODERATION_SECTION, written, path) as Section;
  const problem = findProblem(MODERATION_SECTION, section) ?? settingsProblem(section);
  if (problem) throw file.mistake([...path, ...problem.path], problem.message);

  const build = (role: Role) => {
    try {
      return section[role] && createScorer(section[role]);
    } catch (thrown) {
      if (!(thrown instanceof CommitHorizonError)) throw thrown;
      throw file.mistake([...path, role], `cannot be used. ${thrown.message}`);
    }
  };
  const { replay = {}, ...settings } = section;
  const scorers = {
    scorer: build('scorer')!,
    escalateTo: build('escalateTo'),
    codeScorer: build('codeScorer'),
  };
  return { options: { ...settings, ...scorers }, models: replay };
}

export function moderatorIn(file: ConfigFile, written: unknown): Moderator {
  return createModerator(readModerationSection(file, written, [KEY]).options);
}

export function readModerationConfig(path: string | URL): ModerationConfig {
  const { file, moderation } = readConfig(path, ['proxy', 'operators']);
  if (moderation === undefined) throw file!.mistake([], `has no "${KEY}" section.`);
  return readModerationSection(file!, moderation, [KEY]);
}

/**
 * Reads a config file's `moderation` section as options for `createModerator`. A mistake throws
 * INVALID_CONFIG with the file, line and key.
 */
export function loadModerationConfig(path: string | URL): ModeratorOptions {
  return readModerationConfig(path).options;
}
