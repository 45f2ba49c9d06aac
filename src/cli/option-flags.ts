// Flags that stand for options, made from their declarations. `splitFrames` is `--split-frames`.

import { expectation, type Fields, findProblem, helpOf, type OptionsOf, type Shape } from '../core/shape.js';
import { choiceFlag, type Flag, type FlagValues, usageError } from './command.js';

const flagName = (key: string): string => key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);

const BOOLEANS = ['true', 'false'];

/** What is off unless asked for needs no value. */
const isSwitch = (shape: Shape): boolean => shape.default === false;

function valueNameOf(shape: Shape): string {
  switch (shape.kind) {
    case 'boolean':
      return BOOLEANS.join('|');
    case 'choice':
      return shape.values.join('|');
    case 'list':
      return 'A,B';
    case 'number':
      return 'N';
    default:
      return shape.valueName ?? 'VALUE';
  }
}

export function flagOf(shape: Shape): Flag {
  if (isSwitch(shape)) return { about: shape.about ?? '' };
  return { about: helpOf(shape) ?? '', value: valueNameOf(shape), list: shape.kind === 'list' };
}

export function flagsOf(fields: Fields): Record<string, Flag> {
  return Object.fromEntries(Object.entries(fields).map(([key, shape]) => [flagName(key), flagOf(shape)]));
}

function readFlag(flags: FlagValues, name: string, shape: Shape): unknown {
  const text = flags[name]!;
  switch (shape.kind) {
    case 'boolean':
      return choiceFlag(flags, name, BOOLEANS) === 'true';
    case 'choice':
      return choiceFlag(flags, name, shape.values.map(String));
    case 'list': {
      const items = text.split(/[\s,]+/).filter(Boolean);
      if (items.length > 0) return items;
      throw usageError(`--${name} needs at least one name.`);
    }
    case 'number':
      if (/^\d*\.?\d+$/.test(text) && !findProblem(shape, Number(text))) return Number(text);
      throw usageError(`--${name} must be ${expectation(shape)}, received "${text}".`);
    default:
      return text;
  }
}

/** Only the options whose flags were given, so that they can be laid over a config's. */
export function optionsFromFlags<F extends Fields>(fields: F, flags: FlagValues): OptionsOf<F> {
  const given = Object.entries(fields).filter(([key]) => flags[flagName(key)] !== undefined);
  return Object.fromEntries(
    given.map(([key, shape]) => [key, readFlag(flags, flagName(key), shape)]),
  ) as OptionsOf<F>;
}
