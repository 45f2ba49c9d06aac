import { CommitHorizonError, describeType, wrongArgument } from '../errors.js';
import { suggest } from '../suggest.js';
import { FORMATS, WIRE_FORMATS, type WireFormat } from './formats/index.js';
import type { Format } from './table.js';

export interface WireOptions {
  /** DashScope: whether frames carry deltas or all text so far. By default the first frames show it. */
  incremental?: boolean;
  /** Anthropic refuses an edited thinking block on the next turn. `keep` passes thinking unscanned. */
  thinking?: 'redact' | 'keep';
  /** Audio cannot be inspected. `pass` counts it in `stats.audioFrames`; `refuse` fails the stream. */
  audio?: 'pass' | 'refuse';
  /** For a response that no format knows: `scan` scans each of its strings alone. Default `fail`. */
  unknown?: 'fail' | 'scan';
}

export interface WireSettings extends Required<Omit<WireOptions, 'incremental'>> {
  incremental: boolean | undefined;
}

export const WIRE_OPTION_NAMES: readonly (keyof WireOptions)[] = [
  'incremental',
  'thinking',
  'audio',
  'unknown',
];

function choose<Value extends string>(name: string, value: unknown, choices: readonly Value[]): Value {
  if (value === undefined) return choices[0]!;
  if (choices.includes(value as Value)) return value as Value;
  const hint = typeof value === 'string' ? suggest(value, choices) : '';
  throw new CommitHorizonError('INVALID_OPTION', `${name} must be "${choices.join('" or "')}".${hint}`);
}

export function resolveWireOptions({ incremental, thinking, audio, unknown }: WireOptions): WireSettings {
  if (incremental !== undefined && typeof incremental !== 'boolean') {
    throw new CommitHorizonError(
      'INVALID_OPTION',
      `incremental must be true or false, received ${describeType(incremental)}`,
    );
  }
  return {
    incremental,
    thinking: choose('thinking', thinking, ['redact', 'keep']),
    audio: choose('audio', audio, ['pass', 'refuse']),
    unknown: choose('unknown', unknown, ['fail', 'scan']),
  };
}

/** Undefined for `auto`. */
export function resolveFormat(name: WireFormat | 'auto'): Format | undefined {
  if (typeof name !== 'string') throw wrongArgument('format', 'a string', name);
  const format = FORMATS.find((candidate) => candidate.name === name);
  if (format !== undefined || name === 'auto') return format;
  const names = ['auto', ...WIRE_FORMATS];
  throw new CommitHorizonError(
    'UNKNOWN_FORMAT',
    `Unknown format "${name}".${suggest(name, names)} The formats are ${names.join(', ')}.`,
  );
}
