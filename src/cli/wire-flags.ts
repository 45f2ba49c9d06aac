import type { Config } from '../config/index.js';
import { checkOptions } from '../options/index.js';
import { WIRE_FIELDS, type WireOptions } from '../wire/index.js';
import { choiceFlag, type Flag, type FlagValues, usageError } from './command.js';

/** The flags of every command that reads a provider's bytes. */
export const WIRE_FLAGS = {
  tools: {
    value: 'MODE',
    list: true,
    about: 'Tool calls: hold (default), stream or pass; or by name, as in stream,write_file=pass',
  },
  'split-frames': { about: 'Send the safe start of a long frame at once' },
  thinking: { value: 'MODE', about: "redact (default), or keep Anthropic's thinking unscanned" },
  audio: {
    value: 'MODE',
    about: 'redact (default) empties it once its transcript has had a value; pass; refuse',
  },
  incremental: { value: 'BOOL', about: 'DashScope: true or false (default: detected)' },
  unknown: { value: 'MODE', about: 'For a response in no known format: fail, scan or scan-bodies' },
} satisfies Record<string, Flag>;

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
  const incremental = choiceFlag(flags, 'incremental', ['true', 'false']);
  const options = {
    tools: flags.tools === undefined ? proxy?.tools : toolsFlag(flags.tools),
    splitFrames: flags['split-frames'] === undefined ? proxy?.splitFrames : true,
    thinking: choiceFlag(flags, 'thinking', ['redact', 'keep']),
    audio: choiceFlag(flags, 'audio', ['redact', 'pass', 'refuse']),
    incremental: incremental && incremental === 'true',
    unknown: choiceFlag(flags, 'unknown', ['fail', 'scan', 'scan-bodies']),
  };
  return checkOptions(
    WIRE_FIELDS,
    Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
  );
}
