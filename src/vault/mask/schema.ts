// Masks the words and values of a JSON Schema. Its structure stays, and so does a name that has no value in it.

import type { Splice } from '../../core/edits.js';
import { isDue, type Work } from '../../core/work.js';
import type { JsonNode } from '../../json/node.js';

export interface SchemaMasks {
  /** `label` is the context of the node's value. */
  value(node: JsonNode, label: string | undefined): Work<Splice[]>;
  /** A property's name, wherever it stands. */
  name(text: string): string;
}

const NAME_LISTS = /^(?:required|property_?[oO]rdering)$/;

const STRUCTURE =
  /^(?:type|format|name|dependentRequired|discriminator|ref|\$(?:ref|id|schema|anchor|dynamic\w+))$/;
const BY_NAME = /^(?:properties|patternProperties|dependentSchemas|\$?defs|definitions)$/;
const CHOICES = /^(?:enum|const)$/;
const SAMPLES = /^(?:default|examples?)$/;
/** What a value met, and its placeholder would not. */
const CONSTRAINT = /^(?:format|pattern|m(?:in|ax)_?[lL]ength)$/;
const NUMBER_CONSTRAINT = /^(?:minimum|maximum|exclusiveM\w+|multipleOf)$/;

function* maskingValues(
  root: JsonNode,
  property: string | undefined,
  mask: SchemaMasks,
  edits: Splice[],
): Work {
  for (let at: JsonNode | undefined = root; at !== undefined; at = at.following(root, at.type === 'array')) {
    if (isDue()) yield;
    if (at.type === 'array' || at.type === 'literal') continue;
    // The choices of a property called `password` are words such as `required`, and no passwords.
    for (const edit of yield* mask.value(at, /\d/.test(at.raw) ? property : undefined)) edits.push(edit);
  }
}

/** Whether one of the choices is a number that has an edit. */
function hasLostNumber(choices: readonly JsonNode[], masked: readonly Splice[]): boolean {
  const starts = new Set(masked.map(({ start }) => start));
  return choices
    .flatMap((choice) => [choice, ...choice.children])
    .some(({ type, start }) => type === 'number' && starts.has(start));
}

/** Adds to `edits`, in no order. `property` is the name that the schema stands under. */
export function* maskingSchema(
  schema: JsonNode,
  mask: SchemaMasks,
  edits: Splice[],
  property?: string,
): Work {
  if (schema.type === 'string') {
    for (const edit of yield* mask.value(schema, undefined)) edits.push(edit);
    return;
  }
  const choices: JsonNode[] = [];
  for (let at = schema.type === 'object' ? schema.first : undefined; at !== undefined; at = at.next) {
    if (CHOICES.test(at.key!)) choices.push(at);
    if (isDue()) yield;
  }
  const before = edits.length;
  for (const choice of choices) yield* maskingValues(choice, property, mask, edits);
  const hasMasked = edits.length > before;
  const lostNumber = hasMasked && hasLostNumber(choices, edits.slice(before));
  const rename = (text: string, start: number, end: number): void => {
    const name = mask.name(text);
    if (name !== text) edits.push({ start, end, replacement: JSON.stringify(name) });
  };
  let previous: JsonNode | undefined;
  for (let member = schema.first; member !== undefined; previous = member, member = member.next) {
    if (isDue()) yield;
    const { key = '', start, end } = member;
    const isUnmet = hasMasked && (CONSTRAINT.test(key) || (lostNumber && NUMBER_CONSTRAINT.test(key)));
    // Each takes the comma on the side of the choices, which stay.
    if (isUnmet && member.raw !== '"enum"')
      edits.push(
        start < choices[0]!.start
          ? { start: member.keyStart, end: member.next!.keyStart, replacement: '' }
          : { start: previous!.end, end, replacement: '' },
      );
    else if (lostNumber && key === 'type') edits.push({ start, end, replacement: '["string","number"]' });
    else if (NAME_LISTS.test(key))
      for (let at = member.first; at !== undefined; at = at.next) {
        if (at.type === 'string') rename(at.text, at.start, at.end);
        if (isDue()) yield;
      }
    else if (CHOICES.test(key) || STRUCTURE.test(key)) continue;
    else if (SAMPLES.test(key)) yield* maskingValues(member, property, mask, edits);
    else if (!BY_NAME.test(key)) yield* maskingSchema(member, mask, edits, property);
    else
      for (let child = member.first; child !== undefined; child = child.next) {
        if (key === 'properties' && child.key !== undefined) rename(child.key, child.keyStart, child.keyEnd);
        yield* maskingSchema(child, mask, edits, child.key);
        if (isDue()) yield;
      }
  }
}
