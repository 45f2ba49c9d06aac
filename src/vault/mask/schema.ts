// Masks the words and values of a JSON Schema. Its names and structure stay.

import type { Splice } from '../../core/edits.js';
import type { JsonNode } from '../../json/parser.js';

/** `label` is the context of the node's value. */
type Mask = (node: JsonNode, label: string | undefined) => Splice[];

const STRUCTURE =
  /^(?:type|format|name|required|dependentRequired|property_?[oO]rdering|discriminator|ref|\$(?:ref|id|schema|anchor|dynamic\w+))$/;
const BY_NAME = /^(?:properties|patternProperties|dependentSchemas|\$?defs|definitions)$/;
const CHOICES = /^(?:enum|const)$/;
const SAMPLES = /^(?:default|examples?)$/;
/** What a value met, and its placeholder would not. */
const CONSTRAINT = /^(?:format|pattern|m(?:in|ax)_?[lL]ength)$/;
const NUMBER_CONSTRAINT = /^(?:minimum|maximum|exclusiveM\w+|multipleOf)$/;

function maskValues(node: JsonNode, property: string | undefined, mask: Mask): Splice[] {
  if (node.type === 'array') return node.children.flatMap((child) => maskValues(child, property, mask));
  if (node.type === 'literal') return [];
  // The choices of a property called `password` are words such as `required`, and no passwords.
  return mask(node, /\d/.test(node.raw) ? property : undefined);
}

/** `property` is the name that the schema stands under. The edits are in no order. */
export function maskSchema(schema: JsonNode, mask: Mask, property?: string): Splice[] {
  if (schema.type === 'string') return mask(schema, undefined);
  const members: JsonNode[] = [];
  for (let child = schema.first; child !== undefined; child = child.next) members.push(child);
  const choices = members.filter(({ key = '' }) => CHOICES.test(key));
  const masked = choices.flatMap((choice) => maskValues(choice, property, mask));
  const lostNumber = choices
    .flatMap((choice) => [choice, ...choice.children])
    .some(({ type, start }) => type === 'number' && masked.some((edit) => edit.start === start));
  const others = members.flatMap((member, at): Splice[] => {
    const { key = '', start, end } = member;
    const isUnmet = CONSTRAINT.test(key) || (lostNumber && NUMBER_CONSTRAINT.test(key));
    // Each takes the comma on the side of the choices, which stay.
    if (masked.length > 0 && isUnmet && member.raw !== '"enum"')
      return start < choices[0]!.start
        ? [{ start: member.keyStart, end: members[at + 1]!.keyStart, replacement: '' }]
        : [{ start: members[at - 1]!.end, end, replacement: '' }];
    if (lostNumber && key === 'type') return [{ start, end, replacement: '["string","number"]' }];
    if (CHOICES.test(key) || STRUCTURE.test(key)) return [];
    if (SAMPLES.test(key)) return maskValues(member, property, mask);
    if (BY_NAME.test(key)) return member.children.flatMap((child) => maskSchema(child, mask, child.key));
    return maskSchema(member, mask, property);
  });
  return [...masked, ...others];
}
