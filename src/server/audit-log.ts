// Writes reports as JSON lines. No stream ever waits for it: what does not fit is dropped, and counted.

import { close, constants, open, write } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CommitHorizonError, systemReason } from '../core/errors.js';
import { unicodeEscape } from '../core/escapes.js';
import type { Report } from '../exchange/report/report.js';

const STDOUT = 1;
/** Without O_NONBLOCK, a pipe that no one reads would take a thread that DNS and zlib need. */
const APPEND = constants.O_WRONLY | constants.O_APPEND | constants.O_CREAT | (constants.O_NONBLOCK ?? 0);
const MAX_WAITING_BYTES = 4 * 1024 * 1024;
/** A pipe takes this much in one piece, so replicas can share one. A longer line goes alone. */
const BATCH_BYTES = 4096;
const RETRY_MS = 10;
const FLUSH_MS = 2000;
const NOTICE_INTERVAL_MS = 10_000;

/** In ASCII, so that no reader finds a line break or a terminal's command in it. */
function toLine(report: Report): string {
  return `${JSON.stringify(report).replace(/[^ -~]/g, unicodeEscape)}\n`;
}

export class AuditLog {
  private descriptor = STDOUT;
  /** Files that were replaced, and may have a write under way. */
  private readonly replaced: number[] = [];
  private readonly waiting: string[] = [];
  private waitingBytes = 0;
  private writing: Promise<void> | undefined = undefined;
  /** A failed write left the start of a line in the file. */
  private isTorn = false;
  private hasGivenUp = false;
  private unnoticed = { lines: 0, cause: '' };
  private noticeTimer: NodeJS.Timeout | undefined = undefined;

  constructor(
    private readonly log: (line: string) => void,
    private readonly onLost: (() => void) | undefined,
  ) {}

  /** Later lines go to `file`, or for `-` to standard output. If that fails, they go where they went. */
  async open(file: string): Promise<void> {
    const descriptor =
      file === '-'
        ? STDOUT
        : await promisify(open)(file, APPEND, 0o640).catch((thrown) => {
            const cause =
              thrown.code === 'ENXIO' ? 'it is a socket, or a pipe with no reader' : systemReason(thrown);
            throw new CommitHorizonError('INVALID_OPTION', `Cannot open the audit file ${file}: ${cause}.`);
          });
    if (this.descriptor !== STDOUT) this.replaced.push(this.descriptor);
    this.descriptor = descriptor;
    if (this.writing === undefined) this.closeReplaced();
  }

  add(report: Report): void {
    const line = toLine(report);
    if (this.waitingBytes + line.length > MAX_WAITING_BYTES) {
      this.lose(1, 'it is too slow');
      return;
    }
    this.waiting.push(line);
    this.waitingBytes += line.length;
    this.writing ??= this.writeAll();
  }

  /** Before the process ends. */
  async flush(): Promise<void> {
    await Promise.race([this.writing, sleep(FLUSH_MS, undefined, { ref: false })]);
    this.hasGivenUp = true;
    this.lose(this.waiting.splice(0).length, 'it is too slow');
    this.notice();
  }

  private async writeAll(): Promise<void> {
    const { waiting } = this;
    while (waiting.length > 0) {
      let [count, size] = [1, waiting[0]!.length];
      while (count < waiting.length && size + waiting[count]!.length <= BATCH_BYTES)
        size += waiting[count++]!.length;
      await this.writeLines(waiting.splice(0, count).join(''));
      this.waitingBytes -= size;
      this.closeReplaced();
    }
    this.writing = undefined;
  }

  private async writeLines(lines: string): Promise<void> {
    let { descriptor } = this;
    let rest = lines;
    while (rest !== '') {
      const text = this.isTorn ? '\n' : rest;
      try {
        const { bytesWritten } = await promisify(write)(descriptor, text);
        if (!this.isTorn) rest = rest.slice(bytesWritten);
        this.isTorn = false;
      } catch (thrown) {
        const isSlow = (thrown as NodeJS.ErrnoException).code === 'EAGAIN';
        const isInLine = rest !== lines && lines[lines.length - rest.length - 1] !== '\n';
        if (!isSlow || this.hasGivenUp) {
          this.isTorn ||= isInLine;
          this.lose(rest.split('\n').length - 1, isSlow ? 'it is too slow' : systemReason(thrown));
          return;
        }
        await sleep(RETRY_MS);
        if (descriptor === this.descriptor) continue;
        // A reload has named another file, which gets the line whole.
        descriptor = this.descriptor;
        rest = lines.slice(lines.lastIndexOf('\n', lines.length - rest.length - 1) + 1);
      }
    }
  }

  private closeReplaced(): void {
    for (const descriptor of this.replaced.splice(0)) close(descriptor, () => {});
  }

  private lose(lines: number, cause: string): void {
    if (lines === 0) return;
    for (let line = 0; line < lines; line++) this.onLost?.();
    this.unnoticed = { lines: this.unnoticed.lines + lines, cause };
    if (this.noticeTimer === undefined || this.hasGivenUp) this.notice();
  }

  /** The first loss is logged at once, and later ones together. */
  private notice(): void {
    const { lines, cause } = this.unnoticed;
    clearTimeout(this.noticeTimer);
    this.noticeTimer = lines === 0 ? undefined : setTimeout(() => this.notice(), NOTICE_INTERVAL_MS).unref();
    this.unnoticed.lines = 0;
    if (lines > 0)
      this.log(`AUDIT_LOST: The audit log lost ${lines} line${lines === 1 ? '' : 's'}: ${cause}`);
  }
}
