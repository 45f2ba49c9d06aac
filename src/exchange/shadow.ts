// Shadow mode. Everything passes at once and unchanged, and a copy takes the way that enforcing would.

import { CommitHorizonError } from '../core/errors.js';
import { drain, Outlet, through, type Writer } from '../core/outlet.js';
import { drive, ownCopy, Passing, type Stage, type Stop } from '../core/stage.js';
import { MAX_BYTES_WITH_MEDIA } from '../stream/media.js';
import { iterate, letGo } from './bodies.js';
import { Share } from './budget.js';
import type { RequestBody, UpstreamResponse } from './http.js';

/** The most that waits for a copy's reader, which may wait for a scorer, or start after a whole body has come. */
const MAX_BACKLOG_BYTES = MAX_BYTES_WITH_MEDIA;
/** What a waiting chunk takes besides its bytes. */
const CHUNK_BYTES = 128;
/** Scanning takes the event loop, so a request gets this long to leave first. */
const HEAD_START_MS = 50;
/** How much of a whole body is read ahead of its reader, and for how long after that has left. */
const READ_AHEAD_BYTES = 1024 * 1024;
const READ_ON_MS = 200;

type Chunk = string | Uint8Array;

const costOf = (chunk: Chunk): number => (chunk?.length ?? 0) + CHUNK_BYTES;

const ignore = (): void => {};

/** The masking of a request's copy, for which only the scanning of the response's copy waits. */
export class Shadow {
  private masking: Promise<void> | undefined = undefined;
  private start = ignore;
  /** The real body, if its copy comes only as that is read. */
  private passing: Outlet<Uint8Array> | undefined = undefined;

  get hasMasking(): boolean {
    return this.masking !== undefined;
  }

  /** Runs `mask` soon, or once the real request has had its answer. That fails too if its body cannot be read. */
  maskCopy(mask: () => Promise<unknown>): void {
    const started = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, HEAD_START_MS);
      this.start = () => resolve(clearTimeout(timer));
    });
    this.masking = started.then(mask).then(ignore, ignore);
  }

  /** Returns what must be sent in place of a body that can be read only once. */
  maskCopyOf(
    body: RequestBody | undefined,
    mask: (chunks: AsyncIterator<Uint8Array> | undefined) => Promise<unknown>,
  ): AsyncIterable<Uint8Array> | undefined {
    const copy = body && !body.isReusable ? new ShadowCopy<Uint8Array>() : undefined;
    const chunks = copy?.chunks ?? (body && iterate(body.open()));
    this.passing = copy && through(body!.open, (sink: Stage<Uint8Array>) => copy.before(sink));
    this.maskCopy(() => mask(chunks).finally(() => letGo(chunks)));
    return this.passing;
  }

  masked(): Promise<void> | undefined {
    this.start();
    return this.masking;
  }

  /** Enforcing masks first, so what the request's copy shows comes first in the report too. */
  afterMasking(step: () => void): void {
    if (this.masking === undefined) step();
    else this.masking = this.masked()!.then(step);
  }

  /** No one reads the real body any more, so it is read here for as long as masking needs. */
  requestFailed(step: () => void): void {
    const { passing, masking } = this;
    if (passing) void Promise.race([drain(passing), masking]).then(() => letGo(passing));
    this.afterMasking(step);
  }
}

/** An outlet that counts what waits in it. */
class Backlog<Kept extends Chunk> extends Outlet<Kept> {
  private bytes = 0;
  private readonly share = new Share();

  /** Call before each `push`. Returns why there is no room. */
  reserve(chunk: Kept): CommitHorizonError | undefined {
    if (this.bytes > MAX_BACKLOG_BYTES)
      return new CommitHorizonError('LIMIT_EXCEEDED', 'Scanning fell 64 MiB behind in shadow mode');
    this.bytes += costOf(chunk);
    return this.share.tryToGrow(costOf(chunk));
  }

  override async next(): Promise<IteratorResult<Kept>> {
    const result = await super.next();
    if (result.done) return result;
    this.bytes -= costOf(result.value);
    this.share.count(-costOf(result.value));
    return result;
  }

  override return(reason?: unknown): Promise<IteratorResult<Kept>> {
    this.share.close();
    return super.return(reason);
  }
}

/** A copy of a stream that passes by. The stream never waits for the copy's reader. */
export class ShadowCopy<Kept extends Chunk> {
  readonly chunks: Backlog<Kept> = new Backlog({ pipeTo() {}, cancel: () => this.close() });
  private isOpen = true;

  constructor(private readonly onFull: (error: CommitHorizonError) => void = () => {}) {}

  /** The stage that the stream must pass. */
  before(next: Stage<Kept>): Stage<Kept> {
    let hasEnded = false;
    return {
      push: (chunk) => {
        if (this.isOpen) this.keep(chunk);
        next.push(chunk);
      },
      end: (stop) => {
        hasEnded = true;
        // A whole body is scanned at its end, so its last bytes get a turn to leave first. The reader then waits
        // for another, so that the report is there when it is done, unless that waits for a model or a scorer.
        setImmediate(() => this.chunks.end(stop));
        setImmediate(() => next.end(stop));
      },
      abort: () => {
        if (!hasEnded) this.chunks.abort();
        next.abort();
      },
      ready: () => next.ready(),
    };
  }

  private keep(chunk: Kept): void {
    const error = this.chunks.reserve(chunk);
    if (error !== undefined) {
      this.onFull(error);
      this.chunks.end({ error });
      return;
    }
    // The chunk is its reader's, who may change it.
    this.chunks.push(ownCopy(chunk));
  }

  private close(): void {
    this.isOpen = false;
  }
}

/** Keeps reading into its backlog while there is room, and to the end once its reader has left. */
class ReadAhead extends Passing<Uint8Array> {
  private bytes = 0;
  private hasEnded = false;
  private onDone: (() => void) | undefined = undefined;

  override push(chunk: Uint8Array): void {
    this.bytes += chunk.length;
    if (this.bytes >= READ_AHEAD_BYTES) this.onDone?.();
    super.push(chunk);
  }

  override end(stop?: Stop): void {
    this.hasEnded = true;
    this.onDone?.();
    super.end(stop);
  }

  override ready(): Promise<void> | undefined {
    return this.bytes < READ_AHEAD_BYTES ? undefined : super.ready();
  }

  /** Calls `cancel` at the end, or when the time or the room is used up. */
  readOn(cancel: () => void): void {
    const timer = setTimeout(cancel, READ_ON_MS);
    this.onDone = () => {
      clearTimeout(timer);
      cancel();
    };
    if (this.hasEnded || this.bytes >= READ_AHEAD_BYTES) this.onDone();
  }
}

const looksWhole = ({ status, headers }: UpstreamResponse): boolean =>
  status >= 300 ||
  headers['content-length'] !== undefined ||
  /^application\/json/i.test(String(headers['content-type']));

/** Enforcing reads a whole body whether or not the client does, so shadow mode must too. */
export function readingAheadIfWhole(
  response: UpstreamResponse,
  body: Writer<Uint8Array>,
): Writer<Uint8Array> {
  if (!looksWhole(response)) return body;
  const buffer = new Outlet<Uint8Array>();
  const ahead = new ReadAhead(buffer);
  body.pipeTo(ahead);
  return {
    pipeTo: (sink) => void drive(buffer, sink),
    cancel(reason) {
      void buffer.return();
      ahead.readOn(() => body.cancel(reason));
    },
  };
}
