import { parseArgs } from 'node:util';
import { CommitHorizonError } from '../core/errors.js';
import { suggest } from '../core/suggest.js';

export const EXIT = { ok: 0, failed: 1, misuse: 2, blocked: 3 } as const;

export interface Flag {
  about: string;
  /** What the help calls the flag's value. A flag without one is a switch. */
  value?: string;
  /** The value is a comma-separated list, and giving the flag again adds to it. */
  list?: boolean;
}

/** By name. A switch that was given holds 'true'. */
export type FlagValues = Readonly<Record<string, string | undefined>>;

export interface Command {
  /** The operands as the usage line shows them: '', '[FILE]', 'FILE...' or '[FILE...]'. */
  operands: string;
  /** A paragraph for the help. */
  details?: string;
  flags: Readonly<Record<string, Flag>>;
  /** Whole command lines. */
  examples: readonly string[];
  /** Fails by throwing; the error's code decides the exit code. */
  run(flags: FlagValues, files: string[]): Promise<void>;
}

export function usageError(message: string): CommitHorizonError {
  return new CommitHorizonError('INVALID_ARGUMENT', message);
}

function checkOperandCount(name: string, operands: string, files: readonly string[]): void {
  const most = operands.includes('...') ? files.length : Number(operands !== '');
  if (files.length > most) {
    throw usageError(
      `${name} takes ${most === 0 ? 'no file' : 'one file'}; "${files[most]}" is one too many.`,
    );
  }
  if (files.length === 0 && /^\w/.test(operands)) {
    throw usageError(`${name} needs a file. See commit-horizon ${name} --help.`);
  }
}

export function parseCommandLine(
  name: string,
  command: Command,
  args: string[],
): { flags: FlagValues; files: string[] } {
  const options = Object.fromEntries(
    Object.entries(command.flags).map(([flag, { value }]) => [
      flag,
      { type: value ? 'string' : 'boolean' } as const,
    ]),
  );
  const { tokens, positionals } = parseArgs({ args, options, strict: false, tokens: true });
  const given = tokens.filter((token) => token.kind === 'option');
  if (given.some((token) => token.name === 'help' || token.name === 'h'))
    return { flags: { help: 'true' }, files: [] };

  const flags: Record<string, string> = {};
  for (const { name: key, rawName, value, inlineValue } of given) {
    if (!Object.hasOwn(command.flags, key)) {
      const known = Object.keys(command.flags).map((flag) => `--${flag}`);
      const hint = suggest(rawName, known) || ` See commit-horizon ${name} --help.`;
      throw usageError(`Unknown option ${rawName}.${hint}`);
    }
    const flag = command.flags[key]!;
    if (!flag.value && value !== undefined) throw usageError(`${rawName} takes no value.`);
    if (flag.value && (!value || (!inlineValue && value.startsWith('--')))) {
      throw usageError(`${rawName} needs a value: ${rawName} ${flag.value}`);
    }
    if (key in flags && !flag.list) throw usageError(`${rawName} is given twice.`);
    flags[key] = key in flags ? `${flags[key]},${value}` : (value ?? 'true');
  }
  checkOperandCount(name, command.operands, positionals);
  return { flags, files: positionals };
}

/** The flag's value as a number of at least `min`, or undefined if it was not given. */
export function numberFlag(flags: FlagValues, name: string, min: number): number | undefined {
  const text = flags[name];
  if (text === undefined) return undefined;
  if (/^\d*\.?\d+$/.test(text) && Number(text) >= min) return Number(text);
  throw usageError(`--${name} must be a number of at least ${min}, received "${text}".`);
}

/** The flag's value in lower case, or undefined if it was not given. */
export function choiceFlag<Choice extends string>(
  flags: FlagValues,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  const text = flags[name]?.toLowerCase();
  if (text === undefined || choices.includes(text as Choice)) return text as Choice | undefined;
  throw usageError(`--${name} must be one of ${choices.join(', ')}.${suggest(text, choices)}`);
}

const HELP_WIDTH = 100;

/** Breaks at spaces. A word longer than `width` stays whole. */
export function wrap(text: string, width: number): string[] {
  return text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g')) ?? [];
}

export function helpRows(rows: readonly (readonly string[])[]): string {
  const indent = Math.max(...rows.map(([term]) => term!.length)) + 4;
  const lineBreak = `\n${' '.repeat(indent)}`;
  return rows
    .map(([term, about]) => `  ${term}`.padEnd(indent) + wrap(about!, HELP_WIDTH - indent).join(lineBreak))
    .join('\n');
}

export function commandHelp(name: string, summary: string, command: Command): string {
  const flags = Object.entries(command.flags).map(([flag, { value, about }]) => [
    `--${flag} ${value ?? ''}`,
    // An option's help is in sentences, and a command's own is a phrase.
    about.replace(/\.$/, ''),
  ]);
  return [
    `${summary}.`,
    `Usage: commit-horizon ${name} [OPTIONS] ${command.operands}`.trim(),
    ...(command.details ? [command.details] : []),
    `Options:\n${helpRows([...flags, ['-h, --help', 'Show this help']])}`,
    `Examples:\n${command.examples.map((example) => `  ${example}`).join('\n')}`,
  ].join('\n\n');
}
