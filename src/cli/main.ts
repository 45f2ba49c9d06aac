#!/usr/bin/env node
import { CommitHorizonError, type ErrorCode } from '../core/errors.js';
import { suggest } from '../core/suggest.js';
import { type Command, commandHelp, EXIT, helpRows, parseCommandLine, usageError } from './command.js';
import { exitQuietlyOnClosedPipe, print } from './output.js';

/** Loaded on use, so that a command does not pay for the others' imports. */
const COMMANDS: Record<string, { summary: string; load: () => Promise<{ command: Command }> }> = {
  redact: {
    summary: 'Redact a provider stream, JSON, JSON Lines or plain text',
    load: () => import('./redact.js'),
  },
  proxy: {
    summary: 'Redact responses and mask requests as a reverse proxy',
    load: () => import('./proxy.js'),
  },
  serve: {
    summary: "Redact on request, with Presidio's API or for any JSON",
    load: () => import('./serve.js'),
  },
  check: { summary: 'Validate a config file', load: () => import('./check.js') },
  explain: { summary: "Show each recognizer's longest possible match", load: () => import('./explain.js') },
  tune: {
    summary: 'Measure the text that each recognizer holds back',
    load: () => import('./tune/index.js'),
  },
  replay: {
    summary: 'Compare moderation settings on labelled streams',
    load: () => import('./replay.js'),
  },
  bench: { summary: 'Measure microseconds per frame and request', load: () => import('./bench.js') },
};

const MISUSE: readonly ErrorCode[] = [
  'INVALID_ARGUMENT',
  'INVALID_OPTION',
  'INVALID_PATTERN',
  'INVALID_CONFIG',
  'UNKNOWN_ENTITY',
];

const HELP = `Removes personal data from streamed LLM responses without buffering them.

Usage: commit-horizon COMMAND [OPTIONS]

Commands:
${helpRows(Object.entries(COMMANDS).map(([name, { summary }]) => [name, summary]))}

Options:
${helpRows([
  ['-h, --help', 'Show this help; after a command, its options and examples'],
  ['-v, --version', 'Show the version'],
])}

Examples:
  commit-horizon redact response.sse
  echo 'Card 4111 1111 1111 1111' | commit-horizon redact --format text
  commit-horizon tune recordings/*.sse --budget 16 --html report.html

Exit codes:
${helpRows([
  [String(EXIT.ok), 'Done, or the reader closed the pipe'],
  [String(EXIT.failed), 'The input could not be read or scanned, or the output not written'],
  [String(EXIT.misuse), 'A mistake in the arguments or the config'],
  [String(EXIT.blocked), 'A block operator ended the stream'],
])}`;

async function run([name, ...args]: string[]): Promise<void> {
  if (name === undefined) {
    process.exitCode = EXIT.misuse;
    return console.error(HELP);
  }
  if (name === '--version' || name === '-v') return print(require('../../package.json').version);
  if (name === 'help' && args[0] !== undefined) return run([args[0], '--help']);
  if (name === '--help' || name === '-h' || name === 'help') return print(HELP);
  if (!Object.hasOwn(COMMANDS, name)) {
    const hint = suggest(name, Object.keys(COMMANDS)) || ' See commit-horizon --help.';
    throw usageError(`Unknown command "${name}".${hint}`);
  }
  const { summary, load } = COMMANDS[name]!;
  const { command } = await load();
  const { flags, files } = parseCommandLine(name, command, args);
  return flags.help ? print(commandHelp(name, summary, command)) : command.run(flags, files);
}

function exitCodeOf(error: unknown): number {
  if (!(error instanceof CommitHorizonError)) return EXIT.failed;
  if (error.code === 'BLOCKED') return EXIT.blocked;
  return MISUSE.includes(error.code) ? EXIT.misuse : EXIT.failed;
}

exitQuietlyOnClosedPipe();
run(process.argv.slice(2)).catch((error: unknown) => {
  console.error(`commit-horizon: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = exitCodeOf(error);
});
