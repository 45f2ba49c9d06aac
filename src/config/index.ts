import { fileURLToPath } from 'node:url';
import { CommitHorizonError, type KeyPath, wrongArgument } from '../core/errors.js';
import { type Fields, findProblem, isRecord, looseKey, type RecordShape } from '../core/shape.js';
import { entityNames, presetNames } from '../detect/catalogue.js';
import type { Operator } from '../detect/options.js';
import type { Configured } from '../exchange/policy.js';
import { contradictionIn } from '../formats/described/check.js';
import type { Moderator } from '../moderation/moderator.js';
import type { Ner } from '../ner/model.js';
import { createSharingScanner } from '../scanner.js';
import { CONFIGURED, SCANNER_FIELDS, type ScannerOptions } from '../scanner-options.js';
import { formatField } from '../wire/options.js';
import { ConfigFile, type Section } from './file.js';
import { interpret } from './interpret.js';
import { readRegistry } from './recognizers.js';
import {
  type ConfigSections,
  configWith,
  REGISTRY_FIELDS,
  type RecognizerEntry,
  type RegistryKeys,
} from './shape.js';

export interface Config extends ConfigSections {
  scanner: ScannerOptions;
  /** Undefined if there is none, and so no section either. */
  file?: ConfigFile;
}

/** A section that is checked, but whose secrets the reader has no use for. */
export type UnusedSection = 'proxy' | 'proxy.mask' | 'proxy.routes' | 'operators';

export function pick<Picked>(settings: object, fields: Fields): Picked {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => Object.hasOwn(fields, key))) as Picked;
}

/** Presidio's stock file has disabled model recognizers, with settings that mean nothing here. */
function withoutDisabledClasses(settings: unknown): unknown {
  if (!isRecord(settings) || !Array.isArray(settings.recognizers)) return settings;
  const recognizers = settings.recognizers.map((entry: unknown) =>
    isRecord(entry) && entry.enabled === false && entry.type === 'predefined'
      ? { type: entry.type, enabled: false }
      : entry,
  );
  return { ...settings, recognizers };
}

function ownFormatNames(contents: unknown): string[] {
  const formats = isRecord(contents) && Array.isArray(contents.formats) ? contents.formats : [];
  return formats.flatMap((format: unknown) =>
    isRecord(format) && typeof format.name === 'string' ? [format.name] : [],
  );
}

/** A setting of the proxy's may have been written at the top. */
function checkNothingStrayed(file: ConfigFile, { fields }: RecordShape, contents: unknown): void {
  const isIn = (known: Fields, key: string): boolean =>
    Object.keys(known).some((name) => looseKey(name) === looseKey(key));
  const stray = Object.keys(isRecord(contents) ? contents : {}).find(
    (key) => !isIn(fields, key) && isIn((fields.proxy as RecordShape).fields, key),
  );
  if (stray === undefined) return;
  const advice =
    looseKey(stray) === 'mask'
      ? 'Write proxy: { mask: {} }. In code, pass mask: { key } to an adapter such as createFetch.'
      : `Write proxy: { ${stray}: ... }.`;
  throw file.mistake([stray], `belongs in the proxy section. ${advice}`);
}

function canonicalName(name: string): string {
  const known = [...entityNames(), ...presetNames()];
  return known.find((each) => each.toUpperCase() === name.toUpperCase()) ?? name;
}

function byUpperCaseEntity(file: Section, operators: Record<string, Operator>): Record<string, Operator> {
  const byEntity = new Map<string, Operator>();
  for (const [key, operator] of Object.entries(operators)) {
    if (byEntity.has(key.toUpperCase()))
      throw file.mistake(['operators', key], 'is set twice, in two spellings.');
    byEntity.set(key.toUpperCase(), operator);
  }
  return Object.fromEntries(byEntity);
}

/**
 * Compiles the options, so that a bad pattern or name is reported with its line. `recognizerPaths` has
 * each recognizer's place in the section, since a file's entries may be skipped, split or inherited.
 */
function checkCompiles(
  section: Section,
  options: ScannerOptions,
  recognizerPaths: readonly (KeyPath | undefined)[],
): void {
  try {
    createSharingScanner(options);
  } catch (error) {
    if (!(error instanceof CommitHorizonError) || error.path === undefined) throw error;
    let { path } = error;
    if (path[0] === 'recognizers') {
      const entry = recognizerPaths[path[1] as number];
      path = entry ? [...entry, ...path.slice(2)] : [];
    }
    throw section.mistake(path, `is refused. ${error.message}`);
  }
}

/** A route's recognizers and operators add to those of the `top`, and any other option replaces its own. */
export function scannerOptionsIn(
  section: Section,
  settings: object,
  top: ScannerOptions = {},
): ScannerOptions {
  const scanner = { ...top, ...pick<ScannerOptions>(settings, SCANNER_FIELDS) };
  const own = settings as { recognizers?: (string | RecognizerEntry)[] } & Pick<ScannerOptions, 'operators'>;
  const { predefined, custom } = readRegistry(
    section,
    own.recognizers ?? [],
    pick<RegistryKeys>(settings, REGISTRY_FIELDS),
  );
  if (predefined?.length === 0 && custom.length === 0 && !scanner.entities) {
    throw section.mistake(
      ['recognizers'],
      'enables nothing, so nothing would be redacted. To keep the default preset, set entities: [default].',
    );
  }
  if (predefined || scanner.entities) {
    scanner.entities = [...(scanner.entities ?? []), ...(predefined ?? [])].map(canonicalName);
  }
  if (own.recognizers)
    scanner.recognizers = [...(top.recognizers ?? []), ...custom.map(({ definition }) => definition)];
  if (own.operators) scanner.operators = { ...top.operators, ...byUpperCaseEntity(section, own.operators) };
  const inherited = top.recognizers?.map(() => undefined) ?? [];
  checkCompiles(section, scanner, [...inherited, ...custom.map(({ path }) => path)]);
  return scanner;
}

/** The whole file: the scanner's options, and the sections of the layers above it. */
export function readConfig(path: string | URL, unused: readonly UnusedSection[] = []): Config {
  const isFileUrl = path instanceof URL && path.protocol === 'file:';
  if (typeof path !== 'string' && !isFileUrl) throw wrongArgument('path', 'a string or a file: URL', path);
  const file = new ConfigFile(typeof path === 'string' ? path : fileURLToPath(path), unused);
  file.flattenAnalyzerFile();
  const contents = file.contents();
  if (contents === null) throw file.mistake([], 'is empty. For the defaults, write version: 1.');
  const shape = configWith(formatField(ownFormatNames(contents)));
  checkNothingStrayed(file, shape, contents);
  const settings = withoutDisabledClasses(interpret(file, shape, contents)) as Record<string, unknown>;
  const problem = findProblem(shape, settings) ?? contradictionIn((settings as ScannerOptions).formats);
  if (problem) throw file.mistake(problem.path, problem.message);

  const { proxy, moderation, ner } = settings as ConfigSections;
  return { scanner: scannerOptionsIn(file, settings), proxy, moderation, ner, file };
}

/** A section's code is loaded, and its secrets are read, only if an adapter applies it. */
function configuredIn({ file, moderation, ner }: Config): Configured {
  const configured: Configured = {};
  if (moderation !== undefined) {
    // Shadow adapters have their own, so that they cannot fill the queue of those that enforce.
    const moderators = new Map<boolean, Moderator>();
    configured.moderator = (isShadow) => {
      const { moderatorIn } = require('./moderation.js') as typeof import('./moderation.js');
      if (!moderators.has(isShadow)) moderators.set(isShadow, moderatorIn(file!, moderation));
      return moderators.get(isShadow)!;
    };
  }
  if (ner !== undefined) {
    let model: Ner | undefined;
    configured.ner = () => {
      const { nerIn } = require('./ner.js') as typeof import('./ner.js');
      model ??= nerIn(file!, ner);
      return model;
    };
  }
  return configured;
}

/**
 * Reads a YAML or JSON config file, or one of Presidio's recognizer files, as options for
 * `createScanner`. That scanner's adapters apply the file's `moderation` and `ner`. A mistake throws
 * INVALID_CONFIG with the file, line and key.
 */
export function loadConfig(path: string | URL): ScannerOptions {
  const config = readConfig(path, ['proxy']);
  const { scanner, moderation, ner } = config;
  return moderation === undefined && ner === undefined
    ? scanner
    : { ...scanner, [CONFIGURED]: configuredIn(config) };
}
