// Turns what a request asks for into a scanner and a view of the model. Names mean what they do in Presidio.

import { CommitHorizonError } from '../core/errors.js';
import { RecentMap } from '../core/recent-map.js';
import { suggest } from '../core/suggest.js';
import { entityNames, presetNames } from '../detect/catalogue.js';
import { CATALOGUE_MIN_SCORE } from '../detect/detector.js';
import type { RecognizerDefinition } from '../detect/options.js';
import { safeText } from '../exchange/report/safe-text.js';
import type { NamesView } from '../ner/exchange.js';
import { createSharingScanner, type Scanner } from '../scanner.js';
import type { ScannerOptions } from '../scanner-options.js';
import { adHocRecognizers, allowPatterns, entityOf } from './ad-hoc.js';
import { type AnalyzeRequest, isSameLanguage } from './analyze-request.js';

/** In each of two generations. Each scanner has its own cache of states. */
const KEPT_SCANNERS = 8;

/** What a stock Presidio finds and `default` does not. A client that names no entities relies on them. */
const STOCK_ENTITIES = [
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
const STOCK_PHONE_REGIONS = ['US', 'GB', 'DE', 'FR', 'IL', 'IN', 'CA', 'BR'];
/** It is not in the catalogue, where `all` would take every id out of a provider's answer. */
const UUID: RecognizerDefinition = {
  entity: 'UUID',
  patterns: [String.raw`\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b`],
  score: 0.5,
  context: ['uuid', 'guid'],
};
/** Presidio finds these with its model. */
const NEED_MODEL = ['PERSON', 'LOCATION', 'NRP', 'ORGANIZATION'];

/** What is known of the service's model. */
export interface ModelFacts {
  entities: readonly string[];
  /** Undefined if that is not known. */
  language: string | undefined;
}

export interface Selection {
  scanner: Scanner;
  /** Undefined if the model is not needed. */
  view: NamesView | undefined;
  /** An entity as the request spells it. */
  spell(entity: string): string;
}

const upper = (name: string): string => name.toUpperCase();

export class Selector {
  private readonly scanners = new RecentMap<Omit<Selection, 'spell'>>(KEPT_SCANNERS);
  private readonly builtIn = new Set([...entityNames(), ...presetNames()].map(upper));
  private readonly ofModel: readonly string[];
  /** For a request that names no entities. Keeping it keeps its compiled patterns. */
  readonly usual: Scanner;

  constructor(
    private readonly options: ScannerOptions,
    private readonly model: ModelFacts | undefined,
  ) {
    const found = model?.entities ?? [];
    // A street is a place too.
    this.ofModel = found.includes('STREET_ADDRESS') ? [...found, 'LOCATION'] : found;
    this.usual = this.select({ text: '' }).scanner;
  }

  /** All that a request may name. */
  get entities(): string[] {
    const own = [UUID, ...(this.options.recognizers ?? [])].map(({ entity }) => entity);
    return [...new Set([...entityNames(), ...own, ...this.ofModel])].sort();
  }

  select(request: AnalyzeRequest): Selection {
    const {
      text: _text,
      correlation_id: _id,
      context = [],
      score_threshold: threshold,
      allow_list = [],
      ...rest
    } = request;
    const isExact = request.allow_list_match !== 'regex';
    // A lower score needs more patterns, and a higher one only passes over their matches.
    const isLow = threshold !== undefined && threshold < (this.options.minScore ?? CATALOGUE_MIN_SCORE);
    const key = JSON.stringify([rest, isLow, isExact || allow_list]);
    let kept = this.scanners.get(key);
    if (kept === undefined) {
      kept = this.compile(request, isLow);
      this.scanners.set(key, kept);
    }
    let { scanner } = kept;
    const allowValues = isExact ? allow_list.filter((value) => value.trim() !== '') : [];
    if (allowValues.length > 0) scanner = scanner.with({ allowValues });
    if (threshold !== undefined || context.length > 0) scanner = scanner.withScoring(threshold, context);
    const spellings = (request.ad_hoc_recognizers ?? []).map((recognizer) => entityOf(recognizer)!);
    return {
      scanner,
      view: kept.view,
      spell: (entity) => spellings.find((name) => upper(name) === entity) ?? entity,
    };
  }

  private compile(request: AnalyzeRequest, isLow: boolean): Omit<Selection, 'spell'> {
    const { options } = this;
    const asked = request.entities?.length ? new Set(request.entities.map(upper)) : undefined;
    const stock = asked !== undefined || options.entities === undefined ? [UUID] : [];
    const recognizers = [...stock, ...(options.recognizers ?? []), ...adHocRecognizers(request)].filter(
      ({ entity }) => asked?.has(upper(entity)) ?? true,
    );
    for (const name of asked ?? []) this.checkFindable(name, recognizers, request.language);
    const scanner = createSharingScanner({
      ...options,
      operators: undefined,
      entities: asked
        ? [...asked].filter((name) => this.builtIn.has(name)).sort()
        : (options.entities ?? ['default', ...STOCK_ENTITIES]),
      recognizers,
      minScore: isLow ? 0 : options.minScore,
      phoneRegions: options.phoneRegions ?? STOCK_PHONE_REGIONS,
      allowPatterns: [...(options.allowPatterns ?? []), ...allowPatterns(request)],
    });
    const isWanted = (entity: string): boolean => asked?.has(entity) ?? true;
    const nameOf = (entity: string): string =>
      entity === 'STREET_ADDRESS' && !asked?.has(entity) ? 'LOCATION' : entity;
    const view: NamesView = (answer) =>
      answer
        .map((found) => ({ ...found, entity: nameOf(found.entity) }))
        .filter(({ entity }) => isWanted(entity));
    return { scanner, view: this.ofModel.some(isWanted) ? view : undefined };
  }

  /** An empty result would say that the text has none. */
  private checkFindable(
    name: string,
    recognizers: readonly RecognizerDefinition[],
    language: string | undefined,
  ): void {
    const refusal = (message: string): CommitHorizonError =>
      new CommitHorizonError('UNKNOWN_ENTITY', message);
    const { model } = this;
    if (this.ofModel.includes(name)) {
      if (isSameLanguage(model!.language, language)) return;
      throw refusal(
        `${name} cannot be found in the language "${language}": the model reads "${model!.language}". Start the service with a model for it`,
      );
    }
    if (this.builtIn.has(name) || recognizers.some(({ entity }) => upper(entity) === name)) return;
    if (!NEED_MODEL.includes(name))
      throw refusal(
        `No recognizer finds "${safeText(this.usual, name)}".${suggest(name, this.entities) || ' See GET /supportedentities.'}`,
      );
    const remedy = name === 'PERSON' || name === 'LOCATION' ? 'Start it with --ner default, or take' : 'Take';
    throw refusal(
      model === undefined
        ? `${name} needs a model, and the service has none. ${remedy} ${name} out of entities`
        : `The service's model does not find ${name}. Take it out of entities`,
    );
  }
}
