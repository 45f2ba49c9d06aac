import { once } from 'node:events';
import { systemReason } from '../core/errors.js';
import { EXIT } from './command.js';

const PROGRESS_INTERVAL_MS = 200;
const CLEAR_LINE = '\r\x1b[K';

/** `commit-horizon redact | head` is not a failure. A full disk is. */
export function exitQuietlyOnClosedPipe(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE' || error.code === 'ECONNRESET') process.exit(EXIT.ok);
    console.error(`commit-horizon: Cannot write the output: ${systemReason(error)}.`);
    process.exit(EXIT.failed);
  });
}

/** Writes to standard output, and waits while the reader is behind. */
export async function write(data: string | Uint8Array): Promise<void> {
  if (data.length > 0 && !process.stdout.write(data)) await once(process.stdout, 'drain');
}

export function print(text: string): Promise<void> {
  return write(`${text}\n`);
}

/** Aligned columns: the first to the left, the figures to the right. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0]!) : cell.padStart(widths[column]!);
  return rows.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** A status line on standard error, shown only on a terminal and only once the work has taken a while. */
export class Progress {
  private shownAt = performance.now();
  private visible = false;

  constructor(private readonly terminal: NodeJS.WriteStream = process.stderr) {}

  show(status: string): void {
    if (!this.terminal.isTTY || performance.now() - this.shownAt < PROGRESS_INTERVAL_MS) return;
    this.shownAt = performance.now();
    this.visible = true;
    // A line that wraps could not be overwritten.
    this.terminal.write(CLEAR_LINE + status.slice(0, (this.terminal.columns || 80) - 1));
  }

  clear(): void {
    if (this.visible) this.terminal.write(CLEAR_LINE);
    this.visible = false;
  }
}

/** Runs `work` with a status line, which is gone before a result or an error is printed. */
export async function withProgress<Result>(
  work: (progress: Progress) => Result | Promise<Result>,
): Promise<Result> {
  const progress = new Progress();
  try {
    return await work(progress);
  } finally {
    progress.clear();
  }
}
