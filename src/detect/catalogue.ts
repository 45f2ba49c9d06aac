// Reads the built-in recognizers from recognizers/*.json and turns entity and preset names into definitions.
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import type { CountryCode } from 'libphonenumber-js';
import { atKey, CommitHorizonError } from '../core/errors.js';
import { lazy } from '../core/lazy.js';
import { suggest } from '../core/suggest.js';
import { CARD_CHECKS } from './checksums/banking.js';
import { GRAMMAR_FRAGMENTS, PLACES, type Place } from './labels/grammar.js';
import type * as values from './labels/values.js';
import type { Guards, PatternDefinition, RecognizerDefinition } from './options.js';
import { type PhoneRule, phoneValidator, resolveRegions } from './phone.js';
import { SHIELD } from './rules.js';

type Fragments = Readonly<Record<string, string>>;

interface CataloguePattern extends Partial<PatternDefinition> {
  phone?: PhoneRule;
  /** In place of a checksum, for a match that is not one whole card number. */
  check?: keyof typeof CARD_CHECKS;
  /** The kind of labelled value. With no `regex`, it may stand in any place of the grammar. */
  value?: values.ValueKind;
  /** How sure the place of a `value` with a `regex` is. Default `loose`. */
  place?: Place;
  /** Never a finding. It shows an exemption the text just after a value. */
  shield?: boolean;
}

type ExpandedPattern = CataloguePattern & PatternDefinition;

/** Text with each finding between « and ». A list is joined, so that no file holds a whole key. */
type Example = string | readonly string[];

export interface CatalogueEntry extends Omit<RecognizerDefinition, 'patterns'> {
  description: string;
  presets: readonly string[];
  /** Pieces of pattern that this entry uses as `{{name}}`, on top of the shared ones. */
  fragments?: Fragments;
  /** An entity that keeps the labels it shares with this one, when both are selected. */
  yieldsTo?: string;
  patterns: readonly (string | CataloguePattern)[];
  examples: { match: readonly Example[]; noMatch: readonly Example[] };
}

const DIRECTORY = join(__dirname, '..', '..', 'recognizers');
const GUARDS = ['precededBy', 'notPrecededBy', 'followedBy', 'notFollowedBy'] as const;
const DERIVED_PRESETS = ['all', 'bounded'];
/** Presidio finds these with a language model. */
const PRESIDIO_MODEL_ENTITIES = ['PERSON', 'LOCATION', 'ORGANIZATION', 'NRP'];

// `join` and an encoding given by name each add work for every file, which shows in start-up.
const AS_TEXT = { encoding: 'utf8' } as const;
const readJson = <T>(file: string): T => JSON.parse(readFileSync(DIRECTORY + sep + file, AS_TEXT)) as T;

let entries: readonly CatalogueEntry[] | undefined;
let sharedFragments: Fragments | undefined;

export function catalogue(): readonly CatalogueEntry[] {
  entries ??= readdirSync(DIRECTORY)
    .filter((file) => file.endsWith('.json'))
    .sort()
    .map((file) => readJson<CatalogueEntry>(file));
  return entries;
}

/** By entity and name. Most patterns of an entry share their long guards. */
const expansions = new Map<string, string>();

function expandFragment(name: string, entry: CatalogueEntry): string {
  sharedFragments ??= { ...GRAMMAR_FRAGMENTS, ...readJson<Fragments>(join('shared', 'fragments.json')) };
  const fragment = entry.fragments?.[name] ?? sharedFragments[name];
  if (fragment === undefined) {
    throw new CommitHorizonError('INVALID_PATTERN', `${entry.entity} uses the unknown fragment "${name}"`);
  }
  return `(?:${expand(fragment, entry)})`;
}

function expand(source: string, entry: CatalogueEntry): string {
  return source.replace(/\{\{([\w-]+)\}\}/g, (_, name: string) => {
    const key = `${entry.entity} ${name}`;
    if (!expansions.has(key)) expansions.set(key, expandFragment(name, entry));
    return expansions.get(key)!;
  });
}

function expandGuards<T extends Guards>(rules: T, entry: CatalogueEntry): T {
  const guards: Guards = {};
  for (const kind of GUARDS) {
    const sources = rules[kind];
    if (sources === undefined) continue;
    guards[kind] = [sources].flat().map((source) => expand(source, entry));
  }
  return { ...rules, ...guards };
}

/** One pattern for each place of the grammar, behind the label's guards. */
function inEveryPlace(label: CataloguePattern): ExpandedPattern[] {
  return PLACES.map((place) => {
    const guards = GUARDS.map((kind) => [kind, [label[kind] ?? [], place[kind] ?? []].flat()]);
    return { ...label, ...place, ...Object.fromEntries(guards) };
  });
}

function patternsOf(entry: CatalogueEntry): ExpandedPattern[] {
  return entry.patterns.flatMap((pattern) => {
    if (typeof pattern === 'string') return { regex: expand(pattern, entry) };
    const guarded = expandGuards(pattern, entry);
    return pattern.regex === undefined
      ? inEveryPlace(guarded)
      : { ...guarded, regex: expand(pattern.regex, entry) };
  });
}

/** The guards behind which the entry takes a value in any place. */
function labelsOf(entry: CatalogueEntry): string[] {
  return entry.patterns.flatMap((pattern) =>
    typeof pattern === 'string' || pattern.regex ? [] : (expandGuards(pattern, entry).precededBy ?? []),
  );
}

const loadValues = lazy((): typeof values => require('./labels/values.js'));

function valueCheck(kind: values.ValueKind, place: Place): (value: string) => boolean {
  loadValues.soon();
  return (value) => loadValues().isValue(kind, place, value);
}

function toDefinition(
  entry: CatalogueEntry,
  selected: readonly CatalogueEntry[],
  regions: readonly CountryCode[],
): RecognizerDefinition {
  const { presets: _presets, fragments: _fragments, examples: _examples, yieldsTo, ...rules } = entry;
  const patterns = patternsOf(entry).flatMap(
    ({ phone, check, value, place = 'loose', shield, ...pattern }) => {
      if (shield) return { ...pattern, validate: SHIELD };
      if (check) return { ...pattern, validate: CARD_CHECKS[check] };
      if (value) return { ...pattern, validate: valueCheck(value, place) };
      const validator = phone ? phoneValidator(phone, regions) : {};
      return validator ? { ...pattern, ...validator } : [];
    },
  );
  const guarded = expandGuards(rules, entry);
  const yielded = selected.filter(({ entity }) => entity === yieldsTo).flatMap(labelsOf);
  return {
    ...guarded,
    notPrecededBy: [guarded.notPrecededBy ?? [], yielded].flat(),
    patterns,
    allowPatterns: entry.allowPatterns?.map((source) => expand(source, entry)),
  };
}

/** Whether no repeat is open-ended. A test holds this to the engine's spans. */
function isBounded(entry: CatalogueEntry): boolean {
  const operators = (regex: string): string => regex.replace(/\\./g, 'x').replace(/\[[^\]]*\]/g, 'x');
  return patternsOf(entry).every(({ regex }) => !/[*+]|,\}/.test(operators(regex)));
}

export function isInPreset(entry: CatalogueEntry, preset: string): boolean {
  if (preset === 'bounded') return entry.presets.includes('default') && isBounded(entry);
  return preset === 'all' || entry.presets.includes(preset);
}

export const entityNames = (): string[] => catalogue().map((entry) => entry.entity);

export function presetNames(): string[] {
  return [...new Set([...DERIVED_PRESETS, ...catalogue().flatMap((entry) => entry.presets)])].sort();
}

function entriesNamed(name: string): CatalogueEntry[] {
  const [entity, preset] = [name.toUpperCase(), name.toLowerCase()];
  const found = catalogue().filter((entry) => entry.entity === entity || isInPreset(entry, preset));
  if (found.length > 0) return found;
  const hint = PRESIDIO_MODEL_ENTITIES.includes(entity)
    ? ' Patterns cannot find names or places; a model can (see ner, which has its own entities), or put those you know in a denyList.'
    : suggest(name, [...entityNames(), ...presetNames()]);
  throw new CommitHorizonError('UNKNOWN_ENTITY', `Unknown entity or preset "${name}".${hint}`);
}

/** The recognizers that these entity and preset names stand for, each once, in the order named. `-NAME` takes some away. */
export function selectRecognizers(
  names: readonly string[],
  options: { phoneRegions?: readonly string[] } = {},
): RecognizerDefinition[] {
  const regions = resolveRegions(options.phoneRegions);
  const chosen = new Set(names[0]?.startsWith('-') ? entriesNamed('default') : []);
  for (const [index, name] of names.entries()) {
    for (const entry of atKey(['entities', index], () => entriesNamed(name.replace(/^-/, ''))))
      chosen[name.startsWith('-') ? 'delete' : 'add'](entry);
  }
  const selected = [...chosen];
  return selected.map((entry) => toDefinition(entry, selected, regions));
}
