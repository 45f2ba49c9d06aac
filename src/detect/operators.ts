import { crypto } from '../core/built-ins.js';
import { CommitHorizonError, callbackFailed, describeType } from '../core/errors.js';
import { escapeJson } from '../core/offsets.js';
import { withDefaults } from '../core/shape.js';
import { JsonPlace } from '../native.js';
import { HASH_FIELDS, MASK_FIELDS, type Operator } from './options.js';
import type { ChannelFinding, OperatorFunction } from './types.js';

/** Where findings overlap, the strongest operator applies to their union. */
export const Strength = { keep: 0, edit: 1, block: 2 } as const;

export interface Action {
  /** The operator's type, or `function`. */
  name: string;
  strength: number;
  replace: OperatorFunction;
}

const NUMBER_REST = /[\d.eE+-]*/y;

function mask(value: string, keepLast: number, char: string): string {
  const characters = Array.from(value);
  // A value no longer than `keepLast` would leave whole.
  const hidden = characters.length > keepLast ? characters.length - keepLast : characters.length;
  return char.repeat(hidden) + characters.slice(hidden).join('');
}

function callOperator(operator: OperatorFunction, value: string, finding: ChannelFinding): string {
  let replacement: unknown;
  try {
    replacement = operator(value, finding);
  } catch (thrown) {
    throw callbackFailed('operator', finding.entity, thrown);
  }
  if (typeof replacement === 'string') return replacement;
  throw new CommitHorizonError(
    'CALLBACK_FAILED',
    `The operator for ${finding.entity} must return a string, returned ${describeType(replacement)}`,
  );
}

export function toAction(entity: string, operator: Operator = 'replace'): Action {
  const name =
    typeof operator === 'object' ? operator.type : typeof operator === 'string' ? operator : 'function';
  const edit = (replace: OperatorFunction): Action => ({ name, strength: Strength.edit, replace });
  if (typeof operator === 'function') return edit((value, finding) => callOperator(operator, value, finding));
  const spec = (typeof operator === 'string' ? { type: operator } : operator) as Extract<
    Operator,
    { type: string }
  >;
  switch (spec.type) {
    case 'replace': {
      const replacement = spec.value ?? `<${entity}>`;
      return edit(() => replacement);
    }
    case 'remove':
      return edit(() => '');
    case 'mask': {
      const { keepLast, char } = withDefaults(MASK_FIELDS, spec);
      return edit((value) => mask(value, keepLast, char));
    }
    case 'hash': {
      const { key, length } = withDefaults(HASH_FIELDS, spec);
      return edit(
        (value) =>
          `<${entity}:${crypto().createHmac('sha256', key).update(value).digest('hex').slice(0, length)}>`,
      );
    }
    case 'keep':
      return { name, strength: Strength.keep, replace: (value) => value };
    case 'block':
      return {
        name,
        strength: Strength.block,
        replace: () => {
          throw new CommitHorizonError('BLOCKED', `Blocked by a finding of ${entity}`);
        },
      };
  }
}

export function decodeJsonString(text: string): string {
  try {
    return text.includes('\\') ? JSON.parse(`"${text}"`) : text;
  } catch {
    return text;
  }
}

/** What takes the place of `text`, written so that JSON around it stays valid. Throws on a block. */
export function replacementFor(
  action: Action,
  text: string,
  finding: ChannelFinding,
  jsonPlace: number,
): string {
  if (jsonPlace === JsonPlace.inString) {
    const value = decodeJsonString(text);
    const replaced = action.replace(value, finding);
    return replaced === value ? text : escapeJson(replaced);
  }
  const replacement = action.replace(text, finding);
  if (replacement === text || !isJsonNumber(text, jsonPlace)) return replacement;
  // The sign before it may have left already.
  return jsonPlace === JsonPlace.inNumber ? '0' : JSON.stringify(replacement);
}

function isJsonNumber(text: string, jsonPlace: number): boolean {
  return (jsonPlace === JsonPlace.betweenValues || jsonPlace === JsonPlace.inNumber) && /^\d+$/.test(text);
}

/** True if the value was the start of a JSON number, whose rest cannot follow the string in its place. */
export const takesNumberRest = (text: string, jsonPlace: number): boolean =>
  jsonPlace === JsonPlace.betweenValues && isJsonNumber(text, jsonPlace);

/** The UTF-16 units from `start` that go on with a number. */
export function numberRestLength(text: string, start: number): number {
  NUMBER_REST.lastIndex = start;
  return NUMBER_REST.exec(text)![0].length;
}
