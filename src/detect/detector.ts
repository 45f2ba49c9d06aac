import { atKey, CommitHorizonError } from '../core/errors.js';
import { suggest } from '../core/suggest.js';
import { addon, type CandidateBatch, type EngineHandle, Register } from '../native.js';
import { AllowedValues } from './allowed-values.js';
import { entityNames, selectRecognizers } from './catalogue.js';
import { allowPatternTest, checkAllowPatterns, compile } from './compile.js';
import { exemptionsOf } from './exemptions.js';
import { FindingQueue, type PendingFinding, type Policy } from './findings.js';
import { MODEL_ENTITIES, type NameSource } from './names.js';
import { type Action, toAction } from './operators.js';
import {
  DEFAULT_ENTITIES,
  type DetectionOptions,
  type Operator,
  type Overlay,
  type RecognizerDefinition,
} from './options.js';
import type { PlaceholderSource } from './placeholders.js';
import { type Rule, toAllowance, toRules } from './rules.js';
import { termPatterns, withoutAccents } from './terms.js';

const CATALOGUE_MIN_SCORE = 0.4;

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
const CACHE_BYTES_PER_GUARD_CHARACTER = 5120;

/** Each word of a label is a path in the guards' automaton, so its states grow with their text. */
function cacheBytesFor(rules: readonly Rule[]): number {
  const guards = new Set(rules.flatMap(({ native }) => native.before.map(({ regex }) => regex)));
  const characters = [...guards].reduce((sum, { length }) => sum + length, 0);
  return Math.min(128 * MIB, Math.max(16 * MIB, characters * CACHE_BYTES_PER_GUARD_CHARACTER));
}

/** An engine beside the scanner's own. */
export interface Source {
  engine: EngineHandle;
  rules: readonly Rule[];
  /** The text as that engine must get it, with the same offsets. */
  prepare(text: string): string;
}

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

/** A compiled set of recognizers. It keeps nothing of any text, so streams can share it. */
export class Detector implements Policy {
  /** Tells what one detector found clean from what another did. */
  readonly id = detectors++;
  /** The detector that compiled the engine: this one, unless this is an overlay. */
  readonly base: Detector;
  readonly engine: EngineHandle;
  readonly rules: readonly Rule[];
  readonly otherSources: Source[];
  readonly allowedValues: AllowedValues | undefined;
  placeholders: PlaceholderSource | undefined = undefined;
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
    this.otherSources = [...(parent?.otherSources ?? [])];
    this.allowedValues =
      allowValues.length > 0 ? new AllowedValues(allowValues, parent?.allowedValues) : parent?.allowedValues;
    const own = [...Object.keys(deny), ...(options.recognizers ?? []).map(({ entity }) => entity)];
    const operators = options.operators && operatorsByName(options.operators, [...this.spans.keys(), ...own]);
    this.operators = new Map([...(parent?.operators ?? []), ...(operators ?? [])]);
    checkAllowPatterns(options.allowPatterns ?? []);
    this.rules = parent?.rules ?? rules;
    this.engine = parent?.engine ?? this.compile(rules, cacheBytes ?? cacheBytesFor(rules));
    if (parent && rules.length > 0)
      this.otherSources.push({ engine: this.compile(rules), rules, prepare: withoutAccents });
  }

  /** It finds what the patterns of `base` do not. */
  get hasOwnSources(): boolean {
    return this.otherSources.length > 0 || this.placeholders !== undefined || this.names !== undefined;
  }

  withPlaceholders(placeholders: PlaceholderSource): Detector {
    return Object.assign(new Detector({}, undefined, this), { placeholders });
  }

  withNames(names: NameSource | undefined): Detector {
    return names === undefined ? this : Object.assign(new Detector({}, undefined, this), { names });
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
    const candidates = addon.scan(this.engine, text);
    const placeholders = this.placeholders?.mayBeIn(text) ? this.placeholders : undefined;
    const isEmpty = candidates === undefined && this.otherSources.length === 0 && placeholders === undefined;
    if (isEmpty && (!isCut || addon.scanUnderway(this.engine, text) === undefined)) return [];
    const queue = new FindingQueue(this);
    if (candidates !== undefined) queue.add(candidates);
    for (const { engine, rules, prepare } of this.otherSources) {
      const others = addon.scan(engine, prepare(text));
      if (others !== undefined) queue.add(others, rules);
    }
    if (isCut) queue.addCut(this.underway(text, queue));
    placeholders?.open((match) => queue.addPlaceholder(match)).settle(text);
    return queue.takeBefore(text.length);
  }

  /** The values that a text ends well into. */
  underway(text: string, queue?: FindingQueue): PendingFinding[] {
    const valuesIn = (batch: CandidateBatch | undefined, rules: readonly Rule[]): PendingFinding[] =>
      batch === undefined ? [] : (queue ?? new FindingQueue(this)).valuesUnderway(batch, rules);
    const found = valuesIn(addon.scanUnderway(this.engine, text), this.rules);
    for (const { engine, rules, prepare } of this.otherSources)
      found.push(...valuesIn(addon.scanUnderway(engine, prepare(text)), rules));
    return found;
  }

  /** What `find` has found in a text, merged with the model's findings. */
  addNames(found: PendingFinding[], text: string, label?: string): PendingFinding[] {
    if (this.names === undefined) return found;
    const queue = new FindingQueue(this);
    queue.addAgain(found);
    const reader = this.names.open(this, (segment) => queue.addSegment(segment), label);
    reader.push(text);
    reader.settle();
    return queue.takeBefore(text.length);
  }

  isClean(text: string): boolean {
    return this.find(text).length === 0;
  }

  /** No source but the scanner's own patterns finds anything. */
  isFreeOfTerms(text: string): boolean {
    let hasPlaceholder = false;
    const note = (): void => {
      hasPlaceholder = true;
    };
    this.placeholders?.open(note).settle(text);
    return (
      !hasPlaceholder &&
      this.otherSources.every(({ engine, prepare }) => addon.scan(engine, prepare(text)) === undefined)
    );
  }

  /** The UTF-16 units at the start of a text that no text after it could change. */
  settledLength(text: string): number {
    const lengths = [{ engine: this.engine, prepare: String }, ...this.otherSources].map(
      ({ engine, prepare }) => {
        const cursor = addon.open(engine);
        addon.pushAndHold(cursor, prepare(text));
        const unsettled = addon.registers[Register.unsettledUnits]!;
        addon.close(cursor);
        return text.length - unsettled;
      },
    );
    const reader = this.placeholders?.open(() => {});
    reader?.push(text);
    return Math.min(...lengths, reader?.horizon ?? text.length);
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
