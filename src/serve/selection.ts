// Turns what a request asks for into a scanner and a view of the model. Names mean what they do in Presidio.

import { CommitHorizonError } from '../core/errors.js';
import { RecentMap } from '../core/recent-map.js';
import { suggest } from '../core/suggest.js';
import { entityNames, presetNames, selectRecognizers } from '../detect/catalogue.js';
import { CATALOGUE_MIN_SCORE } from '../detect/detector.js';
import type { RecognizerDefinition } from '../detect/options.js';
import { safeText } from '../exchange/report/safe-text.js';
import type { NamesView } from '../ner/exchange.js';
import { createSharingScanner, type Scanner } from '../scanner.js';
import type { ScannerOptions } from '../scanner-options.js';
import { adHocRecognizers, allowPatterns, entityOf } from './ad-hoc.js';
import { type AnalyzeRequest, isSameLanguage } from './analyze-request.js';
import { asInPresidio, inContext, NEED_MODEL, STOCK_ENTITIES, STOCK_PHONE_REGIONS, UUID } from './stock.js';

/** In each of two generations. Each scanner has its own cache of states. */
const KEPT_SCANNERS = 8;

/** What is known of the service's model. */
export interface ModelFacts {
  entities: readonly string[];
  /** Undefined if that is not known. */
  language: string | undefined;
}

interface Compiled {
  /** For all but URLs. */
  scanner: Scanner;
  /** A finding is named after its longest match, so a URL would hide the card in it. */
  urls: Scanner | undefined;
  /** Undefined if the model is not needed. */
  view: NamesView | undefined;
}

export interface Selection extends Compiled {
  /** An entity as the request spells it. */
  spell(entity: string): string;
  /** The same in metrics and reports, to which a request must not add names. */
  file(entity: string): string;
}

const upper = (name: string): string => name.toUpperCase();

export class Selector {
  private readonly scanners = new RecentMap<Compiled>(KEPT_SCANNERS);
  private readonly builtIn = new Set([...entityNames(), ...presetNames()].map(upper));
  private readonly ofModel: readonly string[];
  /** All that a request may name. */
  readonly entities: readonly string[];
  /** For a request that names no entities. Keeping it keeps its compiled patterns. */
  private readonly usual: Compiled;

  constructor(
    private readonly options: ScannerOptions,
    private readonly model: ModelFacts | undefined,
  ) {
    const found = model?.entities ?? [];
    // A street is a place too.
    this.ofModel = found.includes('STREET_ADDRESS') ? [...found, 'LOCATION'] : found;
    const own = [UUID, ...(options.recognizers ?? [])].map(({ entity }) => entity);
    this.entities = [...new Set([...entityNames(), ...own, ...this.ofModel])].sort();
    this.usual = this.select({ text: '' });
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
    const allowValues = isExact ? allow_list.filter((value) => value.trim() !== '') : [];
    const forRequest = (compiled: Scanner): Scanner => {
      const scanner = allowValues.length > 0 ? compiled.with({ allowValues }) : compiled;
      return threshold === undefined && context.length === 0
        ? scanner
        : scanner.rescored(inContext(context), threshold);
    };
    const spellings = new Map(
      (request.ad_hoc_recognizers ?? []).map((recognizer) => [
        upper(entityOf(recognizer)!),
        entityOf(recognizer)!,
      ]),
    );
    return {
      scanner: forRequest(kept.scanner),
      urls: kept.urls && forRequest(kept.urls),
      view: kept.view,
      spell: (entity) => spellings.get(entity) ?? entity,
      file: (entity) => (spellings.has(entity) && !this.entities.includes(entity) ? 'AD_HOC' : entity),
    };
  }

  private compile(request: AnalyzeRequest, isLow: boolean): Compiled {
    const { options } = this;
    const asked = request.entities?.length ? new Set(request.entities.map(upper)) : undefined;
    const stock = asked !== undefined || options.entities === undefined ? [UUID] : [];
    const recognizers = [...stock, ...(options.recognizers ?? []), ...adHocRecognizers(request)].filter(
      ({ entity }) => asked?.has(upper(entity)) ?? true,
    );
    for (const name of asked ?? []) this.checkFindable(name, recognizers, request);
    const names = asked
      ? [...asked].filter((name) => this.builtIn.has(name)).sort()
      : (options.entities ?? ['default', ...STOCK_ENTITIES]);
    const entities = selectRecognizers(names).map(({ entity }) => entity);
    const common = {
      ...options,
      operators: undefined,
      minScore: isLow ? 0 : options.minScore,
      phoneRegions: options.phoneRegions ?? STOCK_PHONE_REGIONS,
      allowPatterns: [...(options.allowPatterns ?? []), ...allowPatterns(request)],
    };
    const scanner = createSharingScanner({
      ...common,
      entities: entities.filter((name) => name !== 'URL'),
      recognizers,
    });
    const urls = entities.includes('URL')
      ? createSharingScanner({ ...common, entities: ['URL'], recognizers: [] })
      : undefined;
    const isWanted = (entity: string): boolean => asked?.has(entity) ?? true;
    const nameOf = (entity: string): string =>
      entity === 'STREET_ADDRESS' && !asked?.has(entity) ? 'LOCATION' : entity;
    const view: NamesView = (answer) =>
      answer
        .map((found) => ({ ...found, entity: nameOf(found.entity) }))
        .filter(({ entity }) => isWanted(entity));
    return {
      scanner: scanner.rescored(asInPresidio),
      urls,
      view: this.ofModel.some(isWanted) ? view : undefined,
    };
  }

  /** An empty result would say that the text has none. */
  private checkFindable(
    name: string,
    recognizers: readonly RecognizerDefinition[],
    { language, ad_hoc_recognizers = [] }: AnalyzeRequest,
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
    if (ad_hoc_recognizers.some((recognizer) => upper(entityOf(recognizer)!) === name))
      throw refusal(`The recognizer of an entity has another supported_language than "${language}"`);
    if (!NEED_MODEL.includes(name))
      throw refusal(
        `No recognizer finds "${safeText(this.usual.scanner, name)}".${suggest(name, this.entities) || ' See GET /supportedentities.'}`,
      );
    const remedy = name === 'PERSON' || name === 'LOCATION' ? 'Start it with --ner default, or take' : 'Take';
    throw refusal(
      model === undefined
        ? `${name} needs a model, and the service has none. ${remedy} ${name} out of entities`
        : `The service's model does not find ${name}. Take it out of entities`,
    );
  }
}
