import { randomUUID } from 'node:crypto';
import type { KeyPath } from '../core/errors.js';
import { hasTypeOf, isRecord, looseKey, type RecordShape, type Shape, variantOf } from '../core/shape.js';
import { type ConfigFile, readText } from './file.js';

/** YAML 1.1 spellings too, since Presidio's files are read that way. */
const BOOLEANS = new Map([
  ['true', true],
  ['yes', true],
  ['on', true],
  ['false', false],
  ['no', false],
  ['off', false],
]);
const DECIMAL = /^[-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i;
const SHELL_VARIABLE = /^\$(?:\{.*\}|[A-Z_][A-Z\d_]*)$/;

/** Passes the check of every secret, be it a key or a store's URL. Nobody can guess it, and it leads nowhere. */
const unusedSecret = (): string => `redis://${randomUUID()}.invalid`;

function secretIn(file: ConfigFile, name: string, path: KeyPath): string {
  try {
    return readText(file.resolve(name)).trim();
  } catch (thrown) {
    throw file.mistake(path, `is refused. ${(thrown as Error).message}`);
  }
}

function secretOf(file: ConfigFile, value: unknown, path: KeyPath): unknown {
  if (typeof value === 'string' && SHELL_VARIABLE.test(value)) {
    throw file.mistake(path, 'is not expanded. To read an environment variable, write { env: NAME }.');
  }
  if (!isRecord(value)) return value;
  const name = value.env ?? value.file;
  if (typeof name !== 'string' || Object.keys(value).length !== 1) {
    throw file.mistake(
      path,
      'must be a string, or { env: NAME } to read an environment variable, or { file: PATH }.',
    );
  }
  if (file.unused.some((section) => `${path.join('.')}.`.startsWith(`${section}.`))) return unusedSecret();
  const secret = 'env' in value ? process.env[name] : secretIn(file, name, path);
  if (secret) return secret;
  throw file.mistake(
    path,
    'env' in value
      ? `reads the environment variable ${name}, which is not set or empty.`
      : `reads ${name}, which is empty.`,
  );
}

function interpretRecord(file: ConfigFile, shape: RecordShape, value: object, path: KeyPath): unknown {
  const names = Object.keys(shape.fields);
  const entries = new Map<string, unknown>();
  for (const [key, item] of Object.entries(value)) {
    const name = names.find((known) => looseKey(known) === looseKey(key));
    if (name === undefined) {
      entries.set(key, item);
      continue;
    }
    if (entries.has(name)) throw file.mistake([...path, key], 'is set twice, in two spellings.');
    const field = shape.fields[name]!;
    if (field.kind === 'function')
      throw file.mistake([...path, key], 'is a function, so only code can set it.');
    if (field.kind === 'instance') throw file.mistake([...path, key], 'can only be set in code.');
    // A heading whose entries are all commented out.
    const isEmpty = item === null && ['list', 'map', 'record'].includes(field.kind);
    // One that lists required keys, even none, is a switch, and must not go off that way without a word.
    const empty = field.kind === 'record' && field.required ? {} : undefined;
    entries.set(name, isEmpty ? empty : interpret(file, field, item, [...path, name]));
  }
  return Object.fromEntries([...entries].filter(([, item]) => item !== undefined));
}

/**
 * Gives a file's text the types and key spellings that `shape` calls for. What does not fit is
 * returned as it is, for `findProblem` to describe.
 */
export function interpret(file: ConfigFile, shape: Shape, value: unknown, path: KeyPath = []): unknown {
  const text = typeof value === 'string' ? value : '';
  switch (shape.kind) {
    case 'string':
      if (shape.isPath && text.trim() !== '') return file.resolve(text);
      return shape.secret ? secretOf(file, value, path) : value;
    case 'boolean':
      return BOOLEANS.get(text.toLowerCase()) ?? value;
    case 'number':
      return DECIMAL.test(text) ? Number(text.replaceAll('_', '')) : value;
    case 'choice':
      return shape.values.find((choice) => looseKey(String(choice)) === looseKey(text)) ?? value;
    case 'list':
      if (!Array.isArray(value)) return value;
      return value.map((item, index) => interpret(file, shape.item, item, [...path, index]));
    case 'map':
      if (!isRecord(value)) return value;
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, interpret(file, shape.value, item, [...path, key])]),
      );
    case 'record':
      return isRecord(value) ? interpretRecord(file, shape, value, path) : value;
    case 'tagged': {
      if (!isRecord(value)) return value;
      const type = Object.entries(value).find(([key]) => looseKey(key) === 'type')?.[1];
      return interpretRecord(file, variantOf(shape.variants, String(type).toLowerCase()), value, path);
    }
    case 'either': {
      const readings = shape.shapes.filter(
        (alternative) => typeof value === 'string' || hasTypeOf(alternative, value),
      );
      for (const alternative of readings) {
        const reading = interpret(file, alternative, value, path);
        if (hasTypeOf(alternative, reading)) return reading;
      }
      return value;
    }
    default:
      return value;
  }
}
