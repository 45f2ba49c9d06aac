import type { Config } from '../config/index.js';
import { checkOptions } from '../options/index.js';
import { WIRE_FIELDS, type WireOptions } from '../wire/index.js';
import { type Flag, type FlagValues, usageError } from './command.js';
import { flagsOf, optionsFromFlags } from './option-flags.js';

/** The flags of every command that reads a provider's bytes. */
export const WIRE_FLAGS: Record<string, Flag> = {
  ...flagsOf(WIRE_FIELDS),
  tools: { value: 'MODE', list: true, about: `${WIRE_FIELDS.tools.about} Example: stream,write_file=pass` },
};

function toolsFlag(text: string): unknown {
  const entries = text.split(',').map((entry) => {
    const [, name = '*', mode] = /^\s*(?:(.+?)\s*=)?\s*(\w+)\s*$/.exec(entry) ?? [];
    if (mode === undefined) throw usageError(`--tools takes a mode or NAME=MODE, received "${entry}".`);
    return [name, mode];
  });
  return Object.fromEntries(entries);
}

/** Only the options that are set. `tools` and `splitFrames` may come from the config's `proxy` section. */
export function wireOptionsFromFlags(flags: FlagValues, { proxy }: Config): WireOptions {
  const options = optionsFromFlags(WIRE_FIELDS, flags);
  const tools = flags.tools === undefined ? proxy?.tools : toolsFlag(flags.tools);
  const splitFrames = options.splitFrames ?? proxy?.splitFrames;
  const entries = Object.entries({ ...options, tools, splitFrames });
  return checkOptions(WIRE_FIELDS, Object.fromEntries(entries.filter(([, value]) => value !== undefined)));
}
