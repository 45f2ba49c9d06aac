import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import { CommitHorizonError, describeThrown, systemCode } from '../../core/errors.js';
import { retryAfterMs } from '../../services/http.js';
import { nerFailed } from './failure.js';
import { askHub, type HubAnswer, type HubFile } from './hub.js';

export type OnBytes = (done: number, total?: number) => void;

const TIMING = {
  stallMs: 60_000,
  /** Before each try in a row that gets no further. */
  waitsMs: [500, 1000, 2000, 4000, 8000],
};
/** A machine that is offline should learn so soon. */
const RETRIES_BEFORE_FIRST_BYTE = 2;
const MAX_RETRY_AFTER_MS = 60_000;
const BUSY = [408, 429, 500, 502, 503, 504];
const DISK_CODES = ['ENOSPC', 'EDQUOT', 'EFBIG', 'EIO'];
const REMEDY = 'Try again, set HF_ENDPOINT to a mirror, or set model to a folder that holds its files.';

/** A failure that another try may not have. */
class Setback {
  constructor(
    readonly error: CommitHorizonError,
    readonly waitMs = 0,
  ) {}
}

function refusal({ model, file }: HubFile, status: number): CommitHorizonError {
  const remedy =
    status === 401 || status === 403
      ? 'Check the id, and set HF_TOKEN if the model is private or gated. For a folder, start the path with "./".'
      : REMEDY;
  return nerFailed(`the hub answered ${status} for ${file} of ${model}. ${remedy}`);
}

const failed = ({ model, file }: HubFile, reason: string): CommitHorizonError =>
  nerFailed(`the download of ${file} of ${model} failed (${reason}). ${REMEDY}`);

async function hasHash(path: string, size: number, expected: string): Promise<boolean> {
  const hash = expected.length === 64 ? createHash('sha256') : createHash('sha1').update(`blob ${size}\0`);
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest('hex') === expected;
}

const isCompressed = ({ headers }: IncomingMessage): boolean => headers['content-encoding'] === 'gzip';

/** One file, over as many tries as it takes. */
class Transfer {
  /** How much of it is on the disk. */
  done = 0;
  private total: number | undefined = undefined;
  private hash: string | undefined = undefined;
  /** Shows that a later part is of the same file. Without it, a try starts over. */
  private version: string | undefined = undefined;

  constructor(
    private readonly wanted: HubFile,
    private readonly path: string,
    private readonly onBytes: OnBytes,
    private readonly stallMs: number,
  ) {}

  /** False if the hub has no such file. */
  async attempt(): Promise<boolean | Setback> {
    const { wanted, stallMs } = this;
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(), stallMs);
    try {
      const canResume = this.version !== undefined && this.done !== this.total;
      const answer = await askHub(wanted, canResume ? this.done : 0, stop.signal);
      const { statusCode: status = 0, headers } = answer.response;
      if (status === 404 && this.done === 0) return false;
      if (BUSY.includes(status)) return new Setback(refusal(wanted, status), retryAfterMs(headers));
      if (status === 200) this.begin(answer);
      else if (!canResume || (status !== 206 && status !== 416)) throw refusal(wanted, status);
      else if (!this.isContinuedBy(answer)) {
        this.version = undefined;
        return new Setback(failed(wanted, 'the file changed meanwhile'));
      }
      await this.save(answer.response, () => timer.refresh());
      return this.done < (this.total ?? 0) ? new Setback(failed(wanted, 'it was cut short')) : true;
    } catch (thrown) {
      return this.setbackOf(thrown, stop.signal.aborted);
    } finally {
      clearTimeout(timer);
      stop.abort();
    }
  }

  async check(): Promise<void> {
    const { wanted, path, done, hash } = this;
    if (hash !== undefined && !(await hasHash(path, done, hash)))
      throw failed(wanted, "its hash is not the hub's");
    this.onBytes(done, done);
  }

  private begin({ response, hash, size }: HubAnswer): void {
    // With an encoding, lengths and ranges count other bytes than the file's.
    const { etag, 'content-length': length } = isCompressed(response) ? {} : response.headers;
    this.done = 0;
    this.total = size ?? (length === undefined ? undefined : Number(length));
    this.hash = hash;
    this.version = isCompressed(response) ? undefined : (hash ?? etag);
  }

  private isContinuedBy({ response, hash }: HubAnswer): boolean {
    const { etag, 'content-range': range } = response.headers;
    const isNext = range?.startsWith(`bytes ${this.done}-`) === true && !isCompressed(response);
    return isNext && (hash ?? etag) === this.version;
  }

  private async save(response: IncomingMessage, onChunk: () => void): Promise<void> {
    const output = await open(this.path, this.done === 0 ? 'w' : 'a');
    try {
      for await (const chunk of isCompressed(response)
        ? pipeline(response, createGunzip(), () => {})
        : response) {
        if (this.done + chunk.length > (this.total ?? Infinity))
          throw failed(this.wanted, 'it is longer than the hub says');
        await output.writeFile(chunk);
        this.done += chunk.length;
        onChunk();
        if (this.done !== this.total) this.onBytes(this.done, this.total);
      }
      await output.sync();
    } finally {
      await output.close();
    }
  }

  /** Throws what no other try would mend. */
  private setbackOf(thrown: unknown, hasStalled: boolean): Setback {
    const { wanted } = this;
    const isOwn = thrown instanceof CommitHorizonError;
    // The caller words a failure of the disk.
    if (isOwn ? thrown.code === 'NER_FAILED' : (thrown as NodeJS.ErrnoException).path) throw thrown;
    if (hasStalled) return new Setback(failed(wanted, `nothing came for ${this.stallMs} ms`));
    // Of others' errors only a code is quoted: a message may hold the token or the endpoint's password.
    const reason = isOwn ? thrown.message : (systemCode(thrown) ?? describeThrown(thrown));
    if (DISK_CODES.includes(reason)) throw failed(wanted, reason);
    return new Setback(failed(wanted, reason));
  }
}

/** Saves a file of the hub at `path`. Returns false, and writes nothing, if the hub has no such file. */
export async function download(
  wanted: HubFile,
  path: string,
  onBytes: OnBytes,
  { stallMs, waitsMs } = TIMING,
): Promise<boolean> {
  const transfer = new Transfer(wanted, path, onBytes, stallMs);
  for (let retries = 0, furthest = 0; ; retries++) {
    const outcome = await transfer.attempt();
    if (outcome === true) await transfer.check();
    if (typeof outcome === 'boolean') return outcome;
    if (transfer.done > furthest) [retries, furthest] = [0, transfer.done];
    if (retries >= (furthest > 0 ? waitsMs.length : RETRIES_BEFORE_FIRST_BYTE)) throw outcome.error;
    await sleep(Math.max(waitsMs[retries]!, Math.min(outcome.waitMs, MAX_RETRY_AFTER_MS)));
  }
}
