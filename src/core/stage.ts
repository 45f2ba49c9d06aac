import { CommitHorizonError } from './errors.js';

/** Keeps a stage's input back until a model has answered all that the stage will ask about it. */
export interface Lookahead<Chunk> {
  /** What waits, in bytes. */
  readonly backlog: number;
  /** `run` is to give the chunk to the stage. Such calls come in order, at once if nothing need wait. */
  push(chunk: Chunk, run: (chunk: Chunk) => void): void;
  /** `run` is to end the stage. Resolves after that, or after an abort. */
  end(run: () => void): Promise<void>;
  /** Resolves when it can take more. */
  ready(): Promise<void>;
  /** In place of the three above: the chunks of a source, each when the stage may have it. */
  paced(source: AsyncIterable<Chunk> | Iterable<Chunk>): AsyncIterable<Chunk>;
}

/** A synchronous step that an adapter drives. */
export interface Stage<Chunk, Output = Chunk> {
  push(chunk: Chunk): Output[];
  end(): Output[];
  /** What tells the client that the source has broken off, if the stage can. */
  fail?(message: string): Output[];
  abort(): void;
  /** Why it stopped early. The adapter sends what it was last given, and cancels upstream. */
  readonly error: CommitHorizonError | undefined;
  /** The output tells the client of the stop. If not, the adapter must fail, or the answer would look whole. */
  readonly hasToldClient?: boolean;
  /** If set, all input must come through it. Aborting the stage aborts it too. */
  readonly lookahead?: Lookahead<Chunk> | undefined;
}

/** Runs a stage over a source. `upstream` is aborted unless the source was read to its end. */
export async function* drive<Chunk, Output>(
  stage: Stage<Chunk, Output>,
  source: AsyncIterable<Chunk> | Iterable<Chunk>,
  upstream?: AbortController,
): AsyncGenerator<Output, void, undefined> {
  let last: Output[] = [];
  let isComplete = false;
  try {
    for await (const chunk of stage.lookahead?.paced(source) ?? source) {
      upstream?.signal.throwIfAborted();
      last = stage.push(chunk);
      if (stage.error !== undefined) break;
      for (const output of last) yield output;
    }
    // A cancelled body ends like a whole one, but its held text must not be judged as it stands.
    upstream?.signal.throwIfAborted();
    isComplete = stage.error === undefined;
    if (isComplete) last = stage.end();
  } catch (thrown) {
    if (upstream?.signal.aborted || !(thrown instanceof CommitHorizonError) || !stage.fail) throw thrown;
    last = stage.fail(thrown.message);
  } finally {
    stage.abort();
    if (!isComplete) upstream?.abort();
  }
  yield* last;
  if (stage.error !== undefined && !stage.hasToldClient) throw stage.error;
}
