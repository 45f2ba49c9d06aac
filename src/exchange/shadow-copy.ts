import { CommitHorizonError } from '../core/errors.js';
import { watching } from './http.js';

/** The most that waits for a reader that is behind, such as one that waits for a scorer. */
export const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;
/** What a waiting chunk takes besides its bytes. */
const CHUNK_BYTES = 128;

export const fellBehind = (): CommitHorizonError =>
  new CommitHorizonError('LIMIT_EXCEEDED', 'Scanning fell 16 MiB behind in shadow mode');

/** Scanning takes the event loop, so a request gets this long to leave first. */
const HEAD_START_MS = 50;

/** Resolves when a request's copy may be scanned: soon, or once the real one has been `answered`. */
export function afterHeadStart(answered: PromiseLike<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const start = (): void => {
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(start, HEAD_START_MS);
    answered.then(start, start);
  });
}

/** A copy of a body that is passing by. Its writer never waits for its reader. */
export class ShadowCopy implements AsyncIterableIterator<Uint8Array> {
  private backlog: Uint8Array[] = [];
  private backlogBytes = 0;
  /** Set once nothing more is taken. It comes after the backlog. */
  private ending: 'done' | { thrown: unknown } | undefined = undefined;
  private wake: (() => void) | undefined = undefined;

  constructor(private readonly onFull?: (error: CommitHorizonError) => void) {}

  [Symbol.asyncIterator](): this {
    return this;
  }

  push(chunk: Uint8Array): void {
    if (this.ending !== undefined) return;
    if (this.backlogBytes > MAX_BACKLOG_BYTES) {
      const error = fellBehind();
      this.onFull?.(error);
      this.fail(error);
      return;
    }
    // The chunk is its consumer's, who may change it.
    this.backlog.push(new Uint8Array(chunk));
    this.backlogBytes += chunk.length + CHUNK_BYTES;
    this.wake?.();
  }

  /** A whole body is scanned at its end, so its last bytes get a turn to leave first. */
  end(): void {
    this.ending ??= 'done';
    setImmediate(() => this.wake?.());
  }

  fail(thrown: unknown): void {
    this.ending ??= { thrown };
    this.wake?.();
  }

  /** The same chunks, for their real reader. */
  taking(body: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    return watching(body, {
      read: (chunk) => this.push(chunk),
      ended: () => this.end(),
      failed: (thrown) => {
        this.fail(thrown);
        throw thrown;
      },
    });
  }

  async next(): Promise<IteratorResult<Uint8Array>> {
    while (this.backlog.length === 0 && this.ending === undefined) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    if (this.backlog.length > 0) return { done: false, value: Buffer.concat(this.take()) };
    if (this.ending !== 'done') throw this.ending!.thrown;
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<Uint8Array>> {
    this.take();
    this.fail(new DOMException('The copy was given up', 'AbortError'));
    return { done: true, value: undefined };
  }

  private take(): Uint8Array[] {
    this.backlogBytes = 0;
    return this.backlog.splice(0);
  }
}
