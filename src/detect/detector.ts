import { atKey, CommitHorizonError } from '../core/errors.js';
import { suggest } from '../core/suggest.js';
import { atOnce } from '../core/work.js';
import { addon, type CandidateBatch, type EngineHandle, Register } from '../native.js';
import { AllowedValues } from './allowed-values.js';
import { entityNames, selectRecognizers } from './catalogue.js';
import { allowPatternTest, checkAllowPatterns, compile } from './compile.js';
import { exemptionsOf } from './exemptions.js';
import { FindingQueue } from './finding-queue.js';
import type { PendingFinding, Policy } from './findings.js';
import { LabelNames } from './label-names.js';
import { addingNames } from './long-text.js';
import { MODEL_ENTITIES, type NameSource } from './names.js';
import { type Action, toAction } from './operators.js';
import {
  DEFAULT_ENTITIES,
  type DetectionOptions,
  type Operator,
  type Overlay,
  type RecognizerDefinition,
} from './options.js';
import type { Provenance } from './provenance.js';
import { type Rule, toAllowance, toRules } from './rules.js';
import { leastHorizon, type PlaceholderSource, pushToAll, type Source } from './sources.js';
import { TermSource, Terms, termPatterns } from './terms.js';

export const CATALOGUE_MIN_SCORE = 0.4;

/** Throws unless the name, in any letter case, is the catalogue's, a model's or one of the scanner's own `entities`. */
export function checkEntityName(option: string, name: string, entities: Iterable<string>): void {
  const known = [...entities, ...entityNames(), ...MODEL_ENTITIES];
  if (known.some((entity) => entity.toUpperCase() === name.toUpperCase())) return;
  throw new CommitHorizonError(
    'UNKNOWN_ENTITY',
    `${option} names an unknown entity "${name}".${suggest(name, known)}`,
  );
}

/** By upper-case name. */
function operatorsByName(
  operators: DetectionOptions['operators'] = {},
  entities: Iterable<string>,
): [string, Operator][] {
  return Object.entries(operators).flatMap(([name, operator]) => {
    atKey(['operators', name], () => checkEntityName('operators', name, ['DEFAULT', ...entities]));
    return operator === undefined ? [] : [[name.toUpperCase(), operator]];
  });
}

function selectRules(options: DetectionOptions): Rule[] {
  const { entities = DEFAULT_ENTITIES, recognizers: own = [], minScore, phoneRegions } = options;
  const allowance = toAllowance(options);
  const rulesOf = (recognizers: readonly RecognizerDefinition[], isOwn: boolean): Rule[] =>
    recognizers.flatMap((recognizer, index) =>
      toRules(recognizer, {
        minScore: minScore ?? (isOwn ? 0 : CATALOGUE_MIN_SCORE),
        allowance,
        exemptions: isOwn ? [] : exemptionsOf(recognizer.entity, options.samples === 'keep'),
        translate: isOwn,
        path: isOwn ? ['recognizers', index] : undefined,
      }),
    );
  return [...rulesOf(selectRecognizers(entities, { phoneRegions }), false), ...rulesOf(own, true)];
}

const MIB = 1 << 20;
/** Measured on prose and code: this keeps the states that the catalogue's labels need. */
const CACHE_BYTES_PER_GUARD_CHARACTER = 3328;

/** What guards read after their words adds states, so the cache grows with their text. */
function cacheBytesFor(rules: readonly Rule[]): number {
  const guards = new Set(rules.flatMap(({ native }) => native.before.map(({ regex }) => regex)));
  const characters = [...guards].reduce((sum, { length }) => sum + length, 0);
  return Math.min(64 * MIB, Math.max(16 * MIB, characters * CACHE_BYTES_PER_GUARD_CHARACTER));
}

/** The addon copies its text, and the copy of a piece stays in the processor's cache. */
const PIECE_UNITS = 16_384;

const piecesOf = (text: string): string[] =>
  Array.from({ length: Math.ceil(text.length / PIECE_UNITS) }, (_, at) =>
    text.slice(at * PIECE_UNITS, (at + 1) * PIECE_UNITS),
  );

function termRules(deny: NonNullable<Overlay['deny']>): Rule[] {
  return Object.entries(deny).flatMap(([entity, terms = []]) =>
    termPatterns(terms).map((native) => ({
      native,
      entity,
      label: `deny.${entity}`,
      score: 1,
      minScore: 0,
      passesChecksum: undefined,
      isValid: undefined,
      hasContext: undefined,
      allowed: [],
      isDenied: true,
    })),
  );
}

let detectors = 0;
/** Overlays share their parent's rules. */
const labelNames = new WeakMap<readonly Rule[], LabelNames>();

/** A compiled set of recognizers. It keeps nothing of any text, so streams can share it. */
export class Detector implements Policy {
  /** Tells what one detector found clean from what another did. */
  readonly id = detectors++;
  /** The detector that compiled the engine: this one, unless this is an overlay. */
  readonly base: Detector;
  readonly engine: EngineHandle;
  readonly rules: readonly Rule[];
  readonly terms: Terms[];
  readonly allowedValues: AllowedValues | undefined;
  placeholders: PlaceholderSource | undefined = undefined;
  provenance: Provenance | undefined = undefined;
  names: NameSource | undefined;
  /** Longest match by entity, in UTF-8 bytes; Infinity if unbounded. */
  readonly spans: Map<string, number>;
  /** UTF-8 bytes that the fixed horizon holds: the longest match together with its guard. */
  fixedHold: number;
  private readonly operators: Map<string, Operator>;
  private readonly actions = new Map<string, Action>();
  /** What applies to a model's findings. */
  private readonly filters: Pick<DetectionOptions, 'allow' | 'allowPatterns' | 'minScore'>;
  private isListed: ((value: string) => boolean) | undefined = undefined;

  /** With a `parent`, the options are an overlay on that, whose engine is shared. */
  constructor(options: DetectionOptions & Overlay, cacheBytes?: number, parent?: Detector) {
    const { allowValues = [], deny = {} } = options;
    const rules = parent ? termRules(deny) : selectRules(options);
    this.base = parent?.base ?? this;
    this.names = parent?.names;
    this.filters = parent?.filters ?? {
      allow: options.allow?.slice(),
      allowPatterns: options.allowPatterns?.slice(),
      minScore: options.minScore,
    };
    this.spans = parent && rules.length === 0 ? parent.spans : new Map(parent?.spans);
    this.fixedHold = parent?.fixedHold ?? 0;
    this.terms = [...(parent?.terms ?? [])];
    this.allowedValues =
      allowValues.length > 0 ? new AllowedValues(allowValues, parent?.allowedValues) : parent?.allowedValues;
    const own = [...Object.keys(deny), ...(options.recognizers ?? []).map(({ entity }) => entity)];
    const operators = options.operators && operatorsByName(options.operators, [...this.spans.keys(), ...own]);
    this.operators = new Map([...(parent?.operators ?? []), ...(operators ?? [])]);
    checkAllowPatterns(options.allowPatterns ?? []);
    this.rules = parent?.rules ?? rules;
    this.engine = parent?.engine ?? this.compile(rules, cacheBytes ?? cacheBytesFor(rules));
    if (parent && rules.length > 0) this.terms.push(new Terms(this.compile(rules), rules));
  }

  /** It finds what the patterns of `base` do not. */
  get hasOwnSources(): boolean {
    return this.terms.length > 0 || this.placeholders !== undefined || this.names !== undefined;
  }

  /** All sources of one text but the patterns. They report to `queue`, and must be closed. */
  openSources(queue: FindingQueue, withNames = true): Source[] {
    const { placeholders, names, terms } = this;
    const sources: Source[] = [];
    if (placeholders !== undefined) sources.push(placeholders.open((match) => queue.addPlaceholder(match)));
    if (names !== undefined && withNames)
      sources.push(names.open(this, (segment) => queue.addSegment(segment)));
    for (const each of terms) sources.push(new TermSource(each, queue));
    return sources;
  }

  withPlaceholders(placeholders: PlaceholderSource, provenance?: Provenance): Detector {
    return Object.assign(new Detector({}, undefined, this), { placeholders, provenance });
  }

  withNames(names: NameSource | undefined): Detector {
    return names === undefined ? this : Object.assign(new Detector({}, undefined, this), { names });
  }

  /** The same compiled patterns, with other scores and context. `minScore` must not be lower than its own. */
  rescored(change: (rule: Rule) => Rule, minScore?: number): Detector {
    const rules = this.rules.map((rule) => ({ ...change(rule), minScore: minScore ?? rule.minScore }));
    const filters = { ...this.filters, minScore: minScore ?? this.filters.minScore };
    return Object.assign(new Detector({}, undefined, this), { rules, filters });
  }

  get minScore(): number {
    return this.filters.minScore ?? 0;
  }

  allows(value: string, entity: string): boolean {
    const { base, filters } = this;
    if (base.isListed === undefined) {
      const { values, patterns } = toAllowance(filters);
      const matches = allowPatternTest(patterns);
      base.isListed = (each) => values.has(addon.fold(each)) || matches(each);
    }
    return base.isListed(value) || this.allowedValues?.has(value, entity) === true;
  }

  actionFor(entity: string): Action {
    let action = this.actions.get(entity);
    if (action === undefined) {
      const operator = this.operators.get(entity.toUpperCase()) ?? this.operators.get('DEFAULT');
      // A user's function runs once for each finding.
      action = toAction(entity, this.names?.isScout && typeof operator === 'function' ? 'remove' : operator);
      this.actions.set(entity, action);
    }
    return action;
  }

  /** The findings in a text, but for a model's. One that `isCut` may end in the start of a value, which is one too. */
  find(text: string, isCut = false): PendingFinding[] {
    const candidates = addon.scan(this.engine, text.length > PIECE_UNITS ? piecesOf(text) : text);
    const placeholders = this.placeholders?.mayBeIn(text) ? this.placeholders : undefined;
    const isEmpty = candidates === undefined && this.terms.length === 0 && placeholders === undefined;
    if (isEmpty && (!isCut || addon.scanUnderway(this.engine, text) === undefined)) return [];
    const queue = new FindingQueue(this);
    if (candidates !== undefined) queue.add(candidates);
    for (const terms of this.terms) {
      const others = terms.scan(text);
      if (others !== undefined) queue.add(others, terms.rules);
    }
    if (isCut) queue.addCut(this.underway(text, queue));
    if (placeholders !== undefined)
      for (const match of placeholders.findIn(text)) queue.addPlaceholder(match);
    return queue.takeBefore(text.length);
  }

  /** The values that a text ends well into. */
  underway(text: string, queue?: FindingQueue): PendingFinding[] {
    const valuesIn = (batch: CandidateBatch | undefined, rules: readonly Rule[]): PendingFinding[] =>
      batch === undefined ? [] : (queue ?? new FindingQueue(this)).valuesUnderway(batch, rules);
    const found = valuesIn(addon.scanUnderway(this.engine, text), this.rules);
    for (const terms of this.terms) found.push(...valuesIn(terms.scanUnderway(text), terms.rules));
    return found;
  }

  /** What `find` has found in a text, merged with the model's findings. */
  addNames(found: PendingFinding[], text: string, label?: string): PendingFinding[] {
    return this.names === undefined ? found : atOnce(addingNames(this, found, text, label));
  }

  /** False for a key or a column's name that tells the patterns nothing of its value. */
  mayLabel(name: string): boolean {
    const { engine, rules } = this;
    if (!labelNames.has(rules)) labelNames.set(rules, new LabelNames(engine, rules));
    return labelNames.get(rules)!.mayLabel(name);
  }

  isClean(text: string): boolean {
    return this.find(text).length === 0;
  }

  /** It has no denied term and no placeholder. */
  isFreeOfTerms(text: string): boolean {
    return (
      !this.placeholders?.findIn(text).length && this.terms.every((terms) => terms.scan(text) === undefined)
    );
  }

  /** The UTF-16 units at the start of a text that no text after it could change. A model is not asked. */
  settledLength(text: string): number {
    const cursor = addon.open(this.engine);
    addon.pushAndHold(cursor, text);
    const settled = text.length - addon.registers[Register.unsettledUnits]!;
    addon.close(cursor);
    const sources = this.openSources(new FindingQueue(this), false);
    pushToAll(sources, text);
    for (const source of sources) source.close?.();
    return leastHorizon(sources, settled);
  }

  private compile(rules: readonly Rule[], cacheBytes?: number): EngineHandle {
    const compiled = compile(rules, cacheBytes);
    for (const [index, { entity }] of rules.entries()) {
      const span = compiled.spans[index]!;
      this.spans.set(entity, Math.max(span, this.spans.get(entity) ?? 0));
      this.fixedHold = Math.max(this.fixedHold, span + compiled.guardSpans[index]!);
    }
    return compiled.engine;
  }
}

let empty: Detector | undefined;

/** One that finds nothing. There is one for all its users, so that they share frame shapes. */
export function emptyDetector(): Detector {
  empty ??= new Detector({ entities: [] });
  return empty;
}

/** Weak, so that recognizers that no scanner uses any more are freed. */
const shared = new Map<string, WeakRef<Detector>>();

/** Compares options as JSON, so a recognizer must have no `validate` function. */
export function sharedDetector(options: DetectionOptions): Detector {
  const { entities, recognizers, minScore, phoneRegions, samples, allow, allowPatterns } = options;
  const patterns = { entities, recognizers, minScore, phoneRegions, samples, allow, allowPatterns };
  const names = (entities ?? DEFAULT_ENTITIES).map((name) => name.toUpperCase());
  const key = JSON.stringify({ ...patterns, entities: names });
  for (const [known, detector] of shared) if (detector.deref() === undefined) shared.delete(known);
  const base = shared.get(key)?.deref() ?? new Detector(patterns);
  shared.set(key, new WeakRef(base));
  const { operators, allowValues } = options;
  if (operators === undefined && allowValues === undefined) return base;
  return new Detector({ operators, allowValues, recognizers }, undefined, base);
}
