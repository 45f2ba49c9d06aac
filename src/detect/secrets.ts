import { catalogue } from './catalogue.js';

/** A user's own entity says what it is only by its name. */
const SECRET_NAME = /(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$/i;

let secrets: Set<string> | undefined;

export function isSecret(entity: string): boolean {
  secrets ??= new Set(
    catalogue().flatMap((entry) => (entry.presets.includes('secrets') ? entry.entity : [])),
  );
  return secrets.has(entity) || SECRET_NAME.test(entity);
}

export const isLabelledSecret = (entity: string): boolean => entity === 'PASSWORD' || entity === 'API_KEY';
