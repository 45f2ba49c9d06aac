import { type Config, readConfig, type UnusedSection } from '../config/index.js';
import { SCANNER_FIELDS } from '../scanner-options.js';
import { WIRE_FORMATS, type WireFormat } from '../wire/index.js';
import { choiceFlag, type Flag, type FlagValues, wrap } from './command.js';
import { flagOf, optionsFromFlags } from './option-flags.js';

const { entities, horizon } = SCANNER_FIELDS;

/** The flags of every command that builds a scanner. */
export const SCANNER_FLAGS = {
  config: {
    value: 'FILE',
    about: 'A YAML or JSON config, or a Presidio recognizer file. Flags replace its settings',
  },
  entities: flagOf(entities),
  horizon: flagOf(horizon),
} satisfies Record<string, Flag>;

/** The config file, if there is one, with the flags laid over its scanner options. */
export function configFromFlags(flags: FlagValues, unused: readonly UnusedSection[]): Config {
  const config: Config = flags.config === undefined ? { scanner: {} } : readConfig(flags.config, unused);
  return { ...config, scanner: { ...config.scanner, ...optionsFromFlags({ entities, horizon }, flags) } };
}

export type InputFormat = WireFormat | 'auto' | 'text';

export const FORMAT_FLAG: Flag = { value: 'NAME', about: 'auto (default), text, or a provider format' };
export const FORMAT_LIST = wrap(`Provider formats: ${WIRE_FORMATS.join(', ')}.`, 90).join('\n');
export const PLAIN_TEXT_ADVICE = ' For plain text, use --format text.';

export function formatFromFlags(
  flags: FlagValues,
  { scanner }: Config,
  others: readonly string[] = [],
): InputFormat {
  const own = scanner.formats?.map(({ name }) => name) ?? [];
  return (
    choiceFlag<InputFormat>(flags, 'format', ['auto', 'text', ...others, ...WIRE_FORMATS, ...own]) ?? 'auto'
  );
}
