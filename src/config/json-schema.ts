import { helpOf, type RecordShape, type Shape, variantOf } from '../core/shape.js';
import { FORMAT_NAME } from '../formats/described/shape.js';
import { NER_SECTION } from '../ner/described.js';
import { formatField } from '../wire/options.js';
import { MODERATION_SECTION } from './moderation.js';
import { configWith } from './shape.js';

type Schema = Record<string, unknown>;

const SECRET_SOURCES: Schema[] = Object.entries({
  env: 'The environment variable that holds the value.',
  file: "The file that holds the value, from this file's folder.",
}).map(([key, description]) => ({
  type: 'object',
  properties: { [key]: { type: 'string', description } },
  required: [key],
  additionalProperties: false,
}));

function fitsInFile(shape: Shape): boolean {
  return shape.kind !== 'function' && shape.kind !== 'instance';
}

function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

function recordSchema(shape: RecordShape, pointer: string): Schema {
  const properties: Record<string, Schema> = {};
  const snakeCased: Record<string, Schema> = {};
  for (const [name, field] of Object.entries(shape.fields).filter(([, field]) => fitsInFile(field))) {
    const fieldPointer = `${pointer}/properties/${name}`;
    properties[name] = schemaOf(field, fieldPointer);
    // As patterns, the second spellings validate without doubling an editor's completions.
    if (snakeCase(name) !== name) snakeCased[`^${snakeCase(name)}$`] = { $ref: fieldPointer };
  }
  return {
    type: 'object',
    properties,
    patternProperties: Object.keys(snakeCased).length > 0 ? snakeCased : undefined,
    required: shape.required,
    additionalProperties: false,
  };
}

function anyOf(shapes: readonly Shape[], pointer: string): Schema {
  return {
    anyOf: shapes.filter(fitsInFile).map((shape, index) => schemaOf(shape, `${pointer}/anyOf/${index}`)),
  };
}

function constraints(shape: Shape, pointer: string): Schema {
  switch (shape.kind) {
    case 'string': {
      const text = { type: 'string', pattern: shape.pattern?.source };
      return shape.secret ? { anyOf: [text, ...SECRET_SOURCES] } : text;
    }
    case 'number':
      return { type: shape.integer ? 'integer' : 'number', minimum: shape.min, maximum: shape.max };
    case 'boolean':
      return { type: 'boolean' };
    case 'choice':
      return { enum: shape.values };
    case 'list':
      return { type: 'array', items: schemaOf(shape.item, `${pointer}/items`) };
    case 'map':
      return {
        type: 'object',
        additionalProperties: schemaOf(shape.value, `${pointer}/additionalProperties`),
      };
    case 'record':
      return recordSchema(shape, pointer);
    case 'tagged':
      return anyOf(
        Object.keys(shape.variants).map((type) => variantOf(shape.variants, type)),
        pointer,
      );
    case 'either':
      return anyOf(shape.shapes, pointer);
    default:
      return {};
  }
}

/** Where each set of variants, each map's value and each record first stands. Many places share one. */
const firstPointers = new Map<object, string>();

function schemaOf(shape: Shape, pointer: string): Schema {
  const shared =
    shape.kind === 'tagged'
      ? shape.variants
      : shape.kind === 'map'
        ? shape.value
        : shape.kind === 'record'
          ? shape
          : undefined;
  if (shared !== undefined) {
    const first = firstPointers.get(shared) ?? pointer;
    firstPointers.set(shared, first);
    if (first !== pointer) return { description: helpOf(shape), $ref: first };
  }
  return { description: helpOf(shape), default: shape.default, ...constraints(shape, pointer) };
}

/**
 * The contents of config.schema.json; a test compares the two. To rewrite the file after a build:
 *
 *   node -p "JSON.stringify(require('./dist/config/json-schema.js').configSchema())" > config.schema.json
 *   npx biome format --write config.schema.json
 */
export function configSchema(): Schema {
  const { values, about, default: auto } = formatField([]);
  const config = configWith(
    { kind: 'either', shapes: [{ kind: 'choice', values }, FORMAT_NAME], about, default: auto },
    MODERATION_SECTION,
    NER_SECTION,
  );
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'commit-horizon configuration',
    ...schemaOf(config, '#'),
  };
}
