// Where a stock Presidio finds more than the catalogue does by default. Its clients rely on that.

import { lazy } from '../core/lazy.js';
import { selectRecognizers } from '../detect/catalogue.js';
import { contextTest } from '../detect/context.js';
import { CATALOGUE_MIN_SCORE } from '../detect/detector.js';
import type { RecognizerDefinition } from '../detect/options.js';
import type { Rule } from '../detect/rules.js';

/** For a request that names no entities, beside `default`. */
export const STOCK_ENTITIES = [
  'CRYPTO',
  'DATE_TIME',
  'IP_ADDRESS',
  'MAC_ADDRESS',
  'MEDICAL_LICENSE',
  'UK_NHS',
  'URL',
  'US_BANK_NUMBER',
  'US_DRIVER_LICENSE',
  'US_PASSPORT',
];
export const STOCK_PHONE_REGIONS = ['US', 'GB', 'DE', 'FR', 'IL', 'IN', 'CA', 'BR'];
/** It is not in the catalogue, where `all` would take every id out of a provider's answer. */
export const UUID: RecognizerDefinition = {
  entity: 'UUID',
  patterns: [String.raw`\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b`],
  score: 0.5,
  context: ['uuid', 'guid'],
};
/** Presidio finds these with its model. */
export const NEED_MODEL = ['PERSON', 'LOCATION', 'NRP', 'ORGANIZATION'];

/** It takes single words as context, where the catalogue wants a phrase. */
const CONTEXT = new Map(
  Object.entries({
    US_BANK_NUMBER: ['bank*', 'account*', 'debit'],
    US_DRIVER_LICENSE: ['driver*', 'driving', 'licen*', 'lic', 'permit*', 'identification'],
    US_SSN: ['social'],
  }).map(([entity, words]) => [entity, contextTest(words)]),
);

const phonePatterns = (region: string): string[] =>
  selectRecognizers(['PHONE_NUMBER'], { phoneRegions: [region] })
    .flatMap(({ patterns = [] }) => patterns)
    .map((pattern) => (typeof pattern === 'string' ? pattern : pattern.regex));

/** The patterns that only a North American region brings. */
const northAmerican = lazy(() => {
  const elsewhere = phonePatterns('GB');
  return phonePatterns('US').filter((regex) => !elsewhere.includes(regex));
});

export function asInPresidio(rule: Rule): Rule {
  const { entity, native, score, hasContext } = rule;
  if (rule.pathOf !== undefined || hasContext === undefined) return rule;
  // Ten digits are a phone number there without any context.
  if (entity === 'PHONE_NUMBER' && northAmerican().includes(native.regex))
    return { ...rule, score: Math.max(score, CATALOGUE_MIN_SCORE) };
  const more = CONTEXT.get(entity);
  return more ? { ...rule, hasContext: (before) => hasContext(before) || more(before) } : rule;
}

const always = (): boolean => true;

/** As if these words, alone or in a row, stood before every match. */
export function inContext(words: readonly string[]): (rule: Rule) => Rule {
  const text = ` ${words.join(' ')} `;
  return (rule) => (words.length > 0 && rule.hasContext?.(text) ? { ...rule, hasContext: always } : rule);
}
