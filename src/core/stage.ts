// A response passes through a chain of stages, each of which pushes to the next. The last is the sink that an adapter
// gives. All of it runs within one call to `push`, unless a stage has to wait for a model or a scorer.

/** Why a stream ends early. */
export interface Stop {
  error: unknown;
  /** The output says so in the provider's way. If not, the reader must get the error, or the answer would look whole. */
  isTold?: boolean | undefined;
}

/** Once a stage has ended the next one or was aborted, it ignores its input. */
export interface Stage<Chunk> {
  push(chunk: Chunk): void;
  /** No more input comes. A stage ends the next when it has passed on all it has, or has stopped by itself. */
  end(stop?: Stop): void;
  /** Drops what it holds, and aborts the next. */
  abort(): void;
  /** Undefined if it can take more now. The promise also resolves on an abort. */
  ready(): Promise<void> | undefined;
  /** Set while it is still reading, in slices, what it was given. */
  readonly working?: Promise<void> | undefined;
  /** Takes a chunk only if it is seen at once to go on with the text of the last one. */
  offer?(chunk: Chunk): boolean;
}

export const DISCARD: Stage<unknown> = { push() {}, end() {}, abort() {}, ready: () => undefined };

/** Passes everything on. A stage with one job overrides only that. */
export class Passing<Chunk, Output = Chunk> implements Stage<Chunk> {
  constructor(protected readonly next: Stage<Output>) {}

  push(chunk: Chunk): void {
    this.next.push(chunk as unknown as Output);
  }

  end(stop?: Stop): void {
    this.next.end(stop);
  }

  abort(): void {
    this.next.abort();
  }

  ready(): Promise<void> | undefined {
    return this.next.ready();
  }
}

/** Says how its input ends, before the next stage hears of it. */
export class Watching<Chunk> extends Passing<Chunk> {
  constructor(
    next: Stage<Chunk>,
    private readonly onEnd: (stop: Stop | undefined) => void,
    private readonly onAbort?: () => void,
  ) {
    super(next);
  }

  override end(stop?: Stop): void {
    this.onEnd(stop);
    super.end(stop);
  }

  override abort(): void {
    this.onAbort?.();
    super.abort();
  }
}

/** For a chunk that is kept past its `push`: its writer may reuse an array. */
export const ownCopy = <Chunk>(chunk: Chunk): Chunk =>
  chunk instanceof Uint8Array ? (new Uint8Array(chunk) as Chunk) : chunk;

/** Ready once both are. */
export const bothReady = (own: Promise<void> | undefined, next: Stage<never>): Promise<void> | undefined =>
  own === undefined ? next.ready() : own.then(() => next.ready());

/** One with `feed`, such as a socket, pushes its chunks itself, with no promise for each. */
export type Input<Chunk> = (AsyncIterable<Chunk> | Iterable<Chunk>) & {
  feed?: ((stage: Stage<Chunk>) => void) | undefined;
};

/**
 * Gives a stage its input, no faster than it can take it. The result aborts the stage and gives the input up. It
 * resolves once that is closed, unless a read is under way, which may never end.
 */
export function drive<Chunk>(
  input: Input<Chunk> | Promise<Input<Chunk>>,
  stage: Stage<Chunk>,
): () => Promise<void> {
  let isCancelled = false;
  let isReading = true;
  const read = async (): Promise<void> => {
    let stop: Stop | undefined;
    try {
      for await (const chunk of await input) {
        isReading = false;
        if (!isCancelled) stage.push(chunk);
        const wait = isCancelled ? undefined : stage.ready();
        if (wait !== undefined) await wait;
        if (isCancelled) return;
        isReading = true;
      }
    } catch (error) {
      stop = { error };
    }
    // A cancelled body ends like a whole one, but its held text must not be judged as it stands.
    if (!isCancelled) stage.end(stop);
  };
  const { feed } = input as Input<Chunk>;
  const reading = feed === undefined ? read() : void feed.call(input, stage);
  return async () => {
    isCancelled = true;
    stage.abort();
    if (!isReading) await reading;
  };
}
