import type { Scanner } from '../scanner.js';

const REMEDIES = {
  moderation:
    'Pass moderator: createModerator(loadModerationConfig(file)) to createFetch, redactResponse or createAwsPlugin.',
  ner: 'Pass ner: await loadNer(file), from commit-horizon/ner, to the adapter.',
};

const warnedOf = new Set<string>();

/** For an adapter that was not given what a section of its scanner's config file describes. */
export function warnOfUnread(scanner: Scanner, section: keyof typeof REMEDIES): void {
  const unread = scanner.unreadSections;
  if (!unread?.[section]) return;
  const warning = `The ${section} section of ${unread.file} is not applied: loadConfig reads only the scanner's options. ${REMEDIES[section]}`;
  if (!warnedOf.has(warning)) process.emitWarning(warning, 'CommitHorizonWarning');
  warnedOf.add(warning);
}
