import { describeType, type KeyPath } from './errors.js';
import { suggest } from './suggest.js';

export type Fields = Readonly<Record<string, Shape>>;

export interface RecordShape {
  kind: 'record';
  fields: Fields;
  required?: readonly string[];
  /** At least one of these fields must be present and not an empty list. */
  needsOneOf?: readonly string[];
}

interface Declaration {
  /** The help text. It names the default only if `default` cannot, as when that depends on another option. */
  about?: string;
  default?: unknown;
  /** Follows the error for a value of another type. */
  advice?: string;
  /** For a string that has a flag: what the help calls its value, such as `URL`. */
  valueName?: string;
  /** `typeOf<T>()`, for a TypeScript type that `kind` does not imply or that has a name. */
  type?: unknown;
}

/**
 * An option's one declaration. Its type, default, check, schema entry and flag are all made from it.
 * Write a group of them `as const satisfies Fields`, so that `OptionsOf` sees the literals.
 */
export type Shape = Declaration &
  (
    | RecordShape
    | { kind: 'boolean' | 'function' | 'any' }
    | { kind: 'string'; pattern?: RegExp; expected?: string; secret?: true; isPath?: true }
    | { kind: 'number'; min: number; max?: number; integer?: true }
    | { kind: 'choice'; values: readonly (string | number)[] }
    | { kind: 'list'; item: Shape; max?: number }
    | { kind: 'map'; value: Shape }
    /** A record whose `type` field selects its other fields. */
    | { kind: 'tagged'; variants: Readonly<Record<string, RecordShape>> }
    /** Alternatives of different JavaScript types. */
    | { kind: 'either'; shapes: readonly Shape[] }
    /** A live object, such as a class instance, whose members are its owner's business. Not for config files. */
    | { kind: 'instance' }
  );

export const typeOf = <Type>(): Type => undefined as Type;

/** The type of the values that a shape accepts. A record, function or instance must state its `type`. */
export type ValueOf<S> = S extends { type: infer Type }
  ? Type
  : S extends { kind: 'either'; shapes: readonly (infer Alternative)[] }
    ? SingleValueOf<Alternative>
    : SingleValueOf<S>;

type SingleValueOf<S> = S extends { type: infer Type }
  ? Type
  : S extends { kind: 'choice'; values: readonly (infer Value)[] }
    ? Value
    : S extends { kind: 'list'; item: infer Item }
      ? readonly ValueOf<Item>[]
      : S extends { kind: 'map'; value: infer Value }
        ? { readonly [key: string]: ValueOf<Value> }
        : S extends { kind: infer Kind extends keyof Primitives }
          ? Primitives[Kind]
          : never;

interface Primitives {
  string: string;
  number: number;
  boolean: boolean;
}

/** The options that `F` declares. Those named in `Needed` are required. */
export type OptionsOf<F, Needed extends keyof F = never> = {
  -readonly [Key in keyof F as Exclude<Key, Needed>]?: ValueOf<F[Key]>;
} & { -readonly [Key in keyof F as Extract<Key, Needed>]: ValueOf<F[Key]> };

/** The options of `F` that have a default. */
export type DefaultsOf<F> = {
  -readonly [Key in keyof F as F[Key] extends { default: unknown } ? Key : never]: ValueOf<F[Key]>;
};

/** For a type that is written out: one shape for each key, so that the compiler reports an option that has no check. */
export type FieldsOf<T> = { readonly [Key in keyof T]-?: Shape };

export const TEXT = { kind: 'string' } as const;
export const WORDS = { kind: 'string', pattern: /\S/u, expected: 'a string that is not blank' } as const;
export const SCORE = { kind: 'number', min: 0, max: 1 } as const;
export const COUNT = { kind: 'number', min: 1, integer: true } as const;
/** Node's timers overflow past 31 bits. */
export const MILLISECONDS = { kind: 'number', min: 0, max: 2 ** 31 - 1, integer: true } as const;

export const listOf = <const Item extends Shape, About extends string | undefined = undefined>(
  item: Item,
  about?: About,
) => ({ kind: 'list', item, about: about as NoInfer<About> }) as const;

/** A copy of `given` with the default of each option that it omits or has as `undefined`. */
export function withDefaults<F extends Fields, Given extends object>(
  fields: F,
  given: Given,
): Given & DefaultsOf<F> {
  const filled = { ...given } as Record<string, unknown>;
  for (const key in fields) {
    const value = (given as Record<string, unknown>)[key] ?? fields[key]!.default;
    if (value !== undefined) filled[key] = value;
  }
  return filled as Given & DefaultsOf<F>;
}

export const defaultsOf = <F extends Fields>(fields: F): DefaultsOf<F> => withDefaults(fields, {});

/** The same options, for a place where their defaults differ. One that is not in `defaults` keeps its own. */
export function replaceDefaults(fields: Fields, defaults: object): Fields {
  const replaced = Object.entries(defaults).map(([key, value]) => [key, { ...fields[key], default: value }]);
  return { ...fields, ...Object.fromEntries(replaced) };
}

/** The same options, for a place that inherits what it omits. */
export function withoutDefaults(fields: Fields): Fields {
  const defaulted = Object.keys(defaultsOf(fields));
  return replaceDefaults(fields, Object.fromEntries(defaulted.map((key) => [key, undefined])));
}

/** What `--help` and the JSON Schema say about an option. */
export function helpOf({ about, default: value }: Shape): string | undefined {
  if (value === undefined) return about;
  const shown = typeof value === 'string' && !/\s/.test(value) ? value : JSON.stringify(value);
  return `${about ?? ''} Default: ${shown}`.trim();
}

export interface Problem {
  path: KeyPath;
  /** Continues a sentence whose subject is the path. Ends with its own punctuation. */
  message: string;
}

export function formatPath(path: KeyPath): string {
  return path
    .map((step, index) => (typeof step === 'number' ? `[${step}]` : index === 0 ? step : `.${step}`))
    .join('');
}

/** A Map, Set, RegExp or Promise has no keys to read, so it would pass for an empty object. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Whether `value` has the JavaScript type that `shape` calls for. */
export function hasTypeOf(shape: Shape, value: unknown): boolean {
  switch (shape.kind) {
    case 'record':
    case 'map':
    case 'tagged':
      return isRecord(value);
    case 'any':
      return true;
    case 'instance':
      return typeof value === 'object' && value !== null && !Array.isArray(value);
    case 'list':
      return Array.isArray(value);
    case 'choice':
      return typeof value === typeof shape.values[0];
    case 'either':
      return shape.shapes.some((alternative) => hasTypeOf(alternative, value));
    default:
      return typeof value === shape.kind;
  }
}

export function expectation(shape: Shape): string {
  switch (shape.kind) {
    case 'boolean':
      return 'true or false';
    case 'function':
      return 'a function';
    case 'string':
      return shape.expected ?? 'a string';
    case 'number': {
      if (shape.min === shape.max) return String(shape.min);
      const range =
        shape.max === undefined ? `of at least ${shape.min}` : `from ${shape.min} to ${shape.max}`;
      return `${shape.integer ? 'a whole number' : 'a number'} ${range}`;
    }
    case 'choice': {
      const values = shape.values.map((value) => JSON.stringify(value)).join(', ');
      return shape.values.length > 1 ? `one of ${values}` : values;
    }
    case 'list':
      return 'an array';
    case 'either':
      return shape.shapes.map(expectation).join(', or ');
    default:
      return 'an object';
  }
}

export const classOf = (value: unknown): string =>
  Object.prototype.toString.call(value).slice('[object '.length, -1);

/** Strings are not echoed: an option may hold a key or a person's name. Nor is a number in the place of another type. */
function received(shape: Shape, value: unknown): string {
  if (typeof value === 'number' && !hasTypeOf(shape, value)) return 'a number';
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (typeof value === 'string') return value.trim() === '' ? 'a blank string' : 'a string';
  if (value instanceof RegExp) return 'a RegExp (pass its source)';
  if (typeof value !== 'object' || value === null || Array.isArray(value) || isRecord(value)) {
    return describeType(value);
  }
  return `a ${classOf(value)}`;
}

function mismatch(shape: Shape, value: unknown, path: KeyPath): Problem {
  const rest = shape.advice ? `. ${shape.advice}` : `, received ${received(shape, value)}.`;
  return { path, message: `must be ${expectation(shape)}${rest}` };
}

/** A key with its letter case and word separators removed: `on_hold_overflow` equals `onHoldOverflow`. */
export function looseKey(key: string): string {
  return key.replace(/[-_]/g, '').toLowerCase();
}

export function unknownKey(key: string, known: readonly string[], path: KeyPath): Problem {
  const respelled = known.find((name) => looseKey(name) === looseKey(key));
  const hint = respelled ? ` Did you mean "${respelled}"?` : suggest(key, known);
  return { path: [...path, key], message: `is unknown.${hint || ` Known here: ${known.join(', ')}.`}` };
}

function recordProblem(
  shape: RecordShape,
  value: Record<string, unknown>,
  path: KeyPath,
): Problem | undefined {
  for (const key of Object.keys(value)) {
    if (!Object.hasOwn(shape.fields, key) && value[key] !== undefined) {
      return unknownKey(key, Object.keys(shape.fields), path);
    }
  }
  for (const key in shape.fields) {
    if (value[key] === undefined) continue;
    const problem = findProblem(shape.fields[key]!, value[key], [...path, key]);
    if (problem) return problem;
  }
  const missing = shape.required?.find((key) => value[key] === undefined);
  if (missing) return { path: [...path, missing], message: 'is required.' };
  const isFilled = (key: string): boolean =>
    value[key] !== undefined && (value[key] as unknown[]).length !== 0;
  if (shape.needsOneOf && !shape.needsOneOf.some(isFilled)) {
    return { path, message: `needs ${shape.needsOneOf.join(' or ')}, with at least one entry.` };
  }
  return undefined;
}

/** The record that a tagged value with this `type` must be. */
export function variantOf(variants: Readonly<Record<string, RecordShape>>, type: unknown): RecordShape {
  const variant = typeof type === 'string' && Object.hasOwn(variants, type) ? variants[type] : undefined;
  const tag: Shape = { kind: 'choice', values: variant ? [type as string] : Object.keys(variants) };
  return {
    kind: 'record',
    ...variant,
    fields: {
      type: tag,
      ...(variant?.fields ?? Object.assign({}, ...Object.values(variants).map((v) => v.fields))),
    },
    required: ['type', ...(variant?.required ?? [])],
  };
}

function firstProblem(
  shape: Shape,
  entries: Iterable<[string | number, unknown]>,
  path: KeyPath,
): Problem | undefined {
  for (const [key, item] of entries) {
    const problem = findProblem(shape, item, [...path, key]);
    if (problem) return problem;
  }
  return undefined;
}

/** The first way in which `value` departs from `shape`. A field that is `undefined` counts as omitted. */
export function findProblem(shape: Shape, value: unknown, path: KeyPath = []): Problem | undefined {
  if (!hasTypeOf(shape, value)) return mismatch(shape, value, path);
  switch (shape.kind) {
    case 'string':
      if (shape.pattern?.test(value as string) !== false) return undefined;
      return (value as string).trim() === ''
        ? mismatch(shape, value, path)
        : { path, message: `must be ${expectation(shape)}.` };
    case 'number': {
      const number = value as number;
      const inRange = number >= shape.min && number <= (shape.max ?? Number.MAX_SAFE_INTEGER);
      return inRange && (!shape.integer || Number.isInteger(number))
        ? undefined
        : mismatch(shape, value, path);
    }
    case 'choice':
      if (shape.values.includes(value as string | number)) return undefined;
      return {
        path,
        message: `must be ${expectation(shape)}.${suggest(String(value), shape.values.map(String))}`,
      };
    case 'list':
      if ((value as unknown[]).length > (shape.max ?? Number.POSITIVE_INFINITY)) {
        return { path, message: `has more than the limit of ${shape.max} entries.` };
      }
      return firstProblem(shape.item, (value as unknown[]).entries(), path);
    case 'map': {
      const entries = Object.entries(value as object).filter(([, item]) => item !== undefined);
      return firstProblem(shape.value, entries, path);
    }
    case 'record':
      return recordProblem(shape, value as Record<string, unknown>, path);
    case 'tagged': {
      const record = value as Record<string, unknown>;
      return recordProblem(variantOf(shape.variants, record.type), record, path);
    }
    case 'either':
      return findProblem(shape.shapes.find((alternative) => hasTypeOf(alternative, value))!, value, path);
    default:
      return undefined;
  }
}
