import type { KeyPath } from '../core/errors.js';
import { findProblem, formatPath, looseKey } from '../core/shape.js';
import { type CatalogueEntry, catalogue } from '../detect/catalogue.js';
import { type PatternDefinition, RECOGNIZER, type RecognizerDefinition } from '../detect/options.js';
import type { Section } from './file.js';
import type { RecognizerEntry, RegistryKeys } from './shape.js';

/** A definition, with the place in the file that it came from. */
export interface PlacedRecognizer {
  definition: RecognizerDefinition;
  path: KeyPath;
}

export interface Registry {
  /** The entities of Presidio's predefined recognizers; undefined if the file lists none. */
  predefined: string[] | undefined;
  custom: PlacedRecognizer[];
}

/** The values of Python's `re` flags. */
export const IGNORE_CASE = 2;
const INLINE_FLAGS = { m: 8, s: 16, x: 64 };
/** UNICODE, and ASCII as the `regex` and `re` modules number it. RE2's classes are always ASCII. */
const CHARACTER_SET_FLAGS = 32 | 128 | 256;
const KNOWN_FLAGS = IGNORE_CASE | INLINE_FLAGS.m | INLINE_FLAGS.s | INLINE_FLAGS.x | CHARACTER_SET_FLAGS;
export const PRESIDIO_DEFAULT_FLAGS = IGNORE_CASE | INLINE_FLAGS.m | INLINE_FLAGS.s;

/** Presidio's classes whose names do not begin their entity's name. */
const CLASS_ENTITIES = new Map([
  ['nhs', 'UK_NHS'],
  ['sgfin', 'SG_NRIC_FIN'],
  ['uslicense', 'US_DRIVER_LICENSE'],
]);

const PREDEFINED_KEYS: readonly string[] = [
  'name',
  'className',
  'type',
  'enabled',
  'version',
  'context',
  'countryCode',
  'supportedEntity',
  'supportedEntities',
  'supportedLanguage',
  'supportedLanguages',
] satisfies (keyof RecognizerEntry)[];

function isPredefined(entry: RecognizerEntry): boolean {
  if (entry.type) return entry.type === 'predefined';
  const isClass = entry.className !== undefined || /^\w+Recognizer$/.test(entry.name ?? '');
  return isClass && Object.keys(entry).every((key) => PREDEFINED_KEYS.includes(key));
}

function builtInOfClass(className: string): CatalogueEntry | undefined {
  const stem = looseKey(className).replace(/recognizer$/, '');
  const wanted = looseKey(CLASS_ENTITIES.get(stem) ?? stem);
  const candidates = catalogue().filter(({ entity }) => looseKey(entity).startsWith(wanted));
  return candidates.length === 1
    ? candidates[0]
    : candidates.find(({ entity }) => looseKey(entity) === wanted);
}

/** Whether a registry's filter, if it has one, lets this language or country through. */
function admits(filter: readonly string[] | undefined, code: string | undefined): boolean {
  return !filter || !code || filter.some((admitted) => admitted.toLowerCase() === code.toLowerCase());
}

/** The context words of all the entry's languages, or undefined if the registry admits none of them. */
function contextOf(entry: RecognizerEntry, registry: RegistryKeys): string[] | undefined {
  const stated = [entry.supportedLanguage ?? [], entry.supportedLanguages ?? []].flat();
  const admitted = stated
    .map((item) => (typeof item === 'string' ? { language: item, context: [] } : item))
    .filter(({ language }) => admits(registry.supportedLanguages, language));
  if (stated.length > 0 && admitted.length === 0) return undefined;
  return [...new Set([...(entry.context ?? []), ...admitted.flatMap(({ context }) => context ?? [])])];
}

/** Presidio has a list for recognizers of several entities, and gives a pattern the first of it. */
function withOneEntity(file: Section, entry: RecognizerEntry, path: KeyPath): RecognizerEntry {
  const { supportedEntities, ...rest } = entry;
  if (supportedEntities === undefined) return entry;
  const at = [...path, 'supportedEntities'];
  if (entry.supportedEntity !== undefined || entry.entity !== undefined)
    throw file.mistake(at, 'names the entity a second time. Keep one.');
  const [first, ...others] = supportedEntities;
  if (first === undefined) throw file.mistake(at, 'must name an entity.');
  if (others.length > 0) file.warn(at, `has several entities, but a recognizer has one: ${first}.`);
  return { ...rest, supportedEntity: first };
}

function predefinedEntry(file: Section, entry: RecognizerEntry, path: KeyPath): CatalogueEntry {
  const extra = Object.keys(entry).find((key) => !PREDEFINED_KEYS.includes(key));
  if (extra)
    throw file.mistake([...path, extra], 'cannot be set on a predefined recognizer. Use type: custom.');
  const className = entry.className ?? entry.name;
  if (className === undefined) throw file.mistake([...path, 'name'], 'is required.');
  const builtIn = builtInOfClass(className);
  if (!builtIn) {
    throw file.mistake(
      path,
      `names ${className}, which has no counterpart here: only patterns can be streamed. Remove it, or set enabled: false.`,
    );
  }
  if (entry.supportedEntity !== undefined && entry.supportedEntity.toUpperCase() !== builtIn.entity) {
    throw file.mistake(
      [...path, 'supportedEntity'],
      `cannot rename ${builtIn.entity}. To change its placeholder, give it a replace operator.`,
    );
  }
  return builtIn;
}

/** What goes before a pattern, for all flags but `IGNORE_CASE`. */
export function inlineFlags(flags: number): string {
  const letters = Object.entries(INLINE_FLAGS).flatMap(([letter, bit]) => (flags & bit ? letter : []));
  return letters.length > 0 ? `(?${letters.join('')})` : '';
}

function withFlags(definition: RecognizerDefinition, flags: number): RecognizerDefinition {
  const prefix = inlineFlags(flags);
  const patterns = definition.patterns?.map((pattern): string | PatternDefinition =>
    typeof pattern === 'string' ? prefix + pattern : { ...pattern, regex: prefix + pattern.regex },
  );
  return { ignoreCase: (flags & IGNORE_CASE) !== 0, ...definition, ...(patterns && { patterns }) };
}

function customDefinitions(
  file: Section,
  entry: RecognizerEntry,
  registryFlags: number | undefined,
  path: KeyPath,
): RecognizerDefinition[] {
  if (entry.entity !== undefined && entry.supportedEntity !== undefined) {
    throw file.mistake([...path, 'supportedEntity'], 'and entity mean the same. Keep one.');
  }
  if (entry.className !== undefined) throw file.mistake([...path, 'className'], 'needs type: predefined.');
  const own = Object.entries(entry).filter(([key]) => Object.hasOwn(RECOGNIZER.fields, key));
  const entity = (entry.entity ?? entry.supportedEntity)?.toUpperCase();
  const stated = { ...Object.fromEntries(own), entity } as RecognizerDefinition;
  const problem = findProblem(RECOGNIZER, stated, path);
  if (problem) throw file.mistake(problem.path, problem.message);

  const defaultFlags = entry.supportedEntity === undefined ? undefined : PRESIDIO_DEFAULT_FLAGS;
  const flags = entry.globalRegexFlags ?? registryFlags ?? defaultFlags;
  const definition = flags === undefined ? stated : withFlags(stated, flags);
  if (entry.denyListScore === undefined || !definition.denyList?.length) return [definition];
  const { patterns, denyList, ...rules } = definition;
  const terms = { ...rules, denyList, score: entry.denyListScore };
  return patterns?.length ? [{ ...rules, patterns }, terms] : [terms];
}

function checkFlags(file: Section, flags: number | undefined, path: KeyPath): void {
  if (flags === undefined || (flags <= KNOWN_FLAGS && (flags & ~KNOWN_FLAGS) === 0)) return;
  throw file.mistake(
    [...path, 'globalRegexFlags'],
    'has a flag that RE2 lacks. Add up 2 (ignore case), 8 (multiline), 16 (dot-all) and 64 (verbose).',
  );
}

/** Turns a file's `recognizers`, ours and Presidio's alike, into what the API takes. */
export function readRegistry(
  file: Section,
  entries: readonly (string | RecognizerEntry)[],
  keys: RegistryKeys,
): Registry {
  checkFlags(file, keys.globalRegexFlags, []);
  const registry: Registry = { predefined: undefined, custom: [] };
  const otherLanguages: string[] = [];
  for (const [index, item] of entries.entries()) {
    const path = ['recognizers', index];
    const entry: RecognizerEntry = typeof item === 'string' ? { name: item, type: 'predefined' } : item;
    if (isPredefined(entry)) registry.predefined ??= [];
    if (entry.enabled === false || !admits(keys.supportedCountries, entry.countryCode)) continue;
    const context = contextOf(entry, keys);
    if (!context) {
      otherLanguages.push(entry.name ?? formatPath(path));
    } else if (isPredefined(entry)) {
      const { entity, presets } = predefinedEntry(file, withOneEntity(file, entry, path), path);
      const country = presets.find((preset) => preset.length === 2);
      if (admits(keys.supportedCountries, country)) registry.predefined?.push(entity);
      if (context.length > 0) file.warn(path, `sets context words, but ${entity} keeps its built-in ones.`);
    } else {
      checkFlags(file, entry.globalRegexFlags, path);
      const withContext = withOneEntity(file, context.length > 0 ? { ...entry, context } : entry, path);
      const definitions = customDefinitions(file, withContext, keys.globalRegexFlags, path);
      registry.custom.push(...definitions.map((definition) => ({ definition, path })));
    }
  }
  if (otherLanguages.length > 0)
    file.warn(['supportedLanguages'], `leaves out ${otherLanguages.join(', ')}.`);
  return registry;
}
